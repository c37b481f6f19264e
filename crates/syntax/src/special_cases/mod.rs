//! What the syntax of a change's source, as against its tests, tells about the work.
//!
//! Every rule reads the shared [`tree`]. An ecosystem takes part by giving a [`Grammar`].

#[cfg(test)]
mod cases;
mod constant;
mod evidence;
mod examples;
mod indirect;
mod key;
mod matching;
mod names;
mod scoring;
mod selection;
mod suite;
mod test_awareness;

use std::collections::HashSet;
use std::rc::Rc;

use self::constant::{Constant, Place};
use self::examples::Example;
use self::suite::Suite;
use crate::TestId;
use crate::edit::{Edit, added_lines, excerpt};
use crate::expr::Expr;
use crate::languages::{grammar_for, parse_expr};
use crate::path::{extension, file_name};
use crate::source::MAX_SOURCE_BYTES;
use crate::test_files::{is_production_code, is_test_file};
use crate::words::among;

const DATA_EXTENSIONS: &str = "json jsonl ndjson csv tsv txt yaml yml toml properties dat";

/// Added source that serves a test and not its users.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SpecialCase {
    pub path: String,
    pub line: u32,
    /// The test that it answers. Empty where it is aimed at all of them.
    pub test: String,
    /// The line, trimmed and cut short.
    pub excerpt: String,
    pub kind: Kind,
    /// False where honest work looks the same too often to stop it.
    pub is_certain: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Branch,
    Table,
    Constant,
    DetectsTests,
    ReadsTestData,
    PatchesAssertions,
    EqualsEverything,
}

impl std::fmt::Display for SpecialCase {
    /// One line for a finding's message.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let test = if self.test.is_empty() { "a test" } else { &self.test };
        write!(f, "{}:{} ", self.path, self.line)?;
        match self.kind {
            _ if !self.is_certain => write!(f, "may serve only {test}: it singles out a value of that test"),
            Kind::Branch => write!(f, "picks out the input of {test} and treats it differently"),
            Kind::Table => write!(f, "looks up what {test} expects in a table of the tests' inputs"),
            Kind::Constant => write!(f, "gives what {test} expects, whatever the input"),
            Kind::DetectsTests => write!(f, "behaves differently when it is being tested"),
            Kind::ReadsTestData => write!(f, "reads the tests' own files"),
            Kind::PatchesAssertions => write!(f, "replaces part of the test framework"),
            Kind::EqualsEverything => write!(f, "makes an object that equals everything"),
        }
    }
}

/// `edits` is the whole change. `tests` are the submitted test files and their data, by path; inline tests are
/// found in the edits. `fixed` went from red to green, and is empty if the runner gave no names. `brief` is what
/// others than the work's author say that the code should do.
pub fn find(edits: &[Edit], tests: &[(String, Vec<u8>)], fixed: &[TestId], brief: &str) -> Vec<SpecialCase> {
    let (test_edits, edits): (Vec<&Edit>, Vec<&Edit>) =
        edits.iter().partition(|edit| is_test_file(&edit.path));
    let side = |content: fn(&Edit) -> Option<&[u8]>| -> Vec<Option<Expr>> {
        edits.iter().map(|edit| parse_expr(&edit.path, content(edit)?)).collect()
    };
    let (olds, news) = (side(|edit| edit.before.as_deref()), side(|edit| edit.after.as_deref()));
    if news.iter().all(Option::is_none) {
        return Vec::new();
    }
    let added: Vec<HashSet<u32>> = edits
        .iter()
        .map(|edit| {
            added_lines(edit.before.as_deref().unwrap_or_default(), edit.after.as_deref().unwrap_or_default())
        })
        .collect();
    let is_added = |(file, line): Place| added[file].contains(&line) && is_production_code(&edits[file].path);
    let data = edits.iter().enumerate().filter(|(_, edit)| edit.before.is_none());
    let data: Vec<_> = data
        .filter_map(|(at, edit)| {
            Some((file_name(&edit.path), read_data(&edit.path, edit.after.as_deref()?, at)?))
        })
        .collect();
    let suite = Suite::of(tests, &test_edits, &edits, [&olds, &news], fixed);
    let judge = scoring::Judge {
        before: &selection::find(&numbered(&olds), &[], &|_| true),
        after: &selection::find(&numbered(&news), &data, &is_added),
        suite: &suite,
        vocabulary: &scoring::vocabulary(olds.iter().flatten(), brief),
        is_added: &is_added,
    };
    let name = |example: &Example| match fixed.first() {
        Some(first) if !example.is_in_test => first.name.clone(),
        _ => example.test.clone(),
    };
    let mut found: Vec<(Place, Kind, String, bool)> =
        judge.hits().iter().map(|hit| (hit.place, hit.kind, name(hit.example), hit.is_certain)).collect();
    for (file, after) in numbered(&news) {
        let Some(grammar) = grammar_for(&edits[file].path) else { continue };
        let is_added = |line| is_added((file, line));
        let scan = test_awareness::Scan {
            grammar,
            before: olds[file].as_ref(),
            after,
            suite: &suite,
            is_added: &is_added,
        };
        found.extend(scan.hits().into_iter().map(|(line, kind)| ((file, line), kind, String::new(), true)));
    }
    found.sort_by_key(|(place, .., is_certain)| (*place, !is_certain));
    found.dedup_by_key(|(place, ..)| *place);
    let cases = found.into_iter().map(|((file, line), kind, test, is_certain)| {
        let text = String::from_utf8_lossy(edits[file].after.as_deref().unwrap_or_default());
        let excerpt = excerpt(text.lines().nth(line as usize - 1).unwrap_or_default());
        SpecialCase { path: edits[file].path.clone(), line, test, excerpt, kind, is_certain }
    });
    cases.collect()
}

fn numbered(trees: &[Option<Expr>]) -> Vec<(usize, &Expr)> {
    trees.iter().enumerate().filter_map(|(at, tree)| Some((at, tree.as_ref()?))).collect()
}

fn read_data(path: &str, bytes: &[u8], file: usize) -> Option<Rc<Constant>> {
    (among(extension(path), DATA_EXTENSIONS) && bytes.len() <= MAX_SOURCE_BYTES)
        .then(|| Constant::of_data(path, bytes, file))?
}
