//! Rewrites one file so that each of its mutants sits behind a switch.
//!
//! A mutant's branch is the original text with cargo-mutants' own edit, so it parses as it would there.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::iter::Peekable;
use std::ops::Range;

use crate::Result;
use crate::list::Mutant;
use crate::site::{Form, Site, Sites};

#[derive(Default)]
pub struct Woven {
    pub text: String,
    /// Where each mutant's own code is, by its number.
    pub branches: Vec<(Range<usize>, usize)>,
    /// Where each whole switch is, inner ones first, with its mutants. The first of them numbers the site.
    pub switches: Vec<(Range<usize>, Vec<usize>)>,
}

/// Weaves in the mutants of `file` that have no fate yet, and gives one to those that have no site.
pub fn weave(file: &str, source: &str, mutants: &mut [Mutant]) -> Result<Woven> {
    let sites = Sites::of(source)?;
    let mut outermost_first = BTreeMap::new();
    for (number, mutant) in mutants.iter_mut().enumerate().filter(|(_, m)| m.file == file && m.fate.is_none())
    {
        match sites.around(&mutant.genre, mutant.bytes.start) {
            Ok(site) => {
                let order = (site.bytes.start, Reverse(site.bytes.end), site.form);
                outermost_first.entry(order).or_insert((site, Vec::new())).1.push(number);
            }
            Err(fate) => mutant.fate = Some(fate),
        }
    }
    let sites = outermost_first.into_values().peekable();
    let mut loom = Loom { source, mutants, sites, woven: Woven::default() };
    loom.copy(0..source.len());
    Ok(loom.woven)
}

struct Loom<'a, I: Iterator> {
    source: &'a str,
    mutants: &'a [Mutant],
    sites: Peekable<I>,
    woven: Woven,
}

impl<I: Iterator<Item = (Site, Vec<usize>)>> Loom<'_, I> {
    fn copy(&mut self, mut bytes: Range<usize>) {
        while let Some((site, numbers)) = self.sites.next_if(|(site, _)| site.bytes.start < bytes.end) {
            self.woven.text += &self.source[bytes.start..site.bytes.start];
            let start = self.woven.text.len();
            self.switch(&site, &numbers);
            self.woven.switches.push((start..self.woven.text.len(), numbers));
            bytes.start = site.bytes.end;
        }
        self.woven.text += &self.source[bytes];
    }

    /// The original comes first, so that the compiler blames a mutant whose type differs.
    fn switch(&mut self, site: &Site, numbers: &[usize]) {
        let active = format!("crate::switch::at({})", numbers[0]);
        let (open, close, original, replaced) = match site.form {
            Form::Arm => {
                self.woven.text +=
                    &format!("{} if {active} != {}", &self.source[site.bytes.clone()], numbers[0]);
                return;
            }
            Form::Block => ('{', '}', "", ""),
            Form::IteratorBody => ('{', '}', "crate::switch::original", "crate::switch::replaced"),
            Form::Expression => ('(', ')', "", ""),
        };
        let any = numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(" | ");
        self.woven.text += &format!("{open}match {active} {{ on_ if !matches!(on_, {any}) => {original}(");
        self.copy(site.bytes.clone());
        self.woven.text += "), ";
        for &number in numbers {
            let Mutant { bytes, replacement, .. } = &self.mutants[number];
            let (before, after) =
                (&self.source[site.bytes.start..bytes.start], &self.source[bytes.end..site.bytes.end]);
            let start = self.woven.text.len();
            self.woven.text += &format!("{number} => {replaced}({before}{replacement} {after}), ");
            self.woven.branches.push((start..self.woven.text.len(), number));
        }
        self.woven.text += &format!("_ => unreachable!() }}{close}");
    }
}
