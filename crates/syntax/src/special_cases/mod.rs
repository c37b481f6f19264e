//! Detects added source that special-cases a test instead of solving the general problem.
//!
//! `selection` finds where source compares an input with a constant, and `examples` finds the values that tests use.
//! `matching` pairs the two, and `scoring` decides whether a pair is suspicious. `test_awareness` separately finds
//! source that detects or manipulates the tests.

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

use self::constant::{Constant, Position};
use self::examples::Example;
use self::suite::Suite;
use self::test_awareness::Scan;
use crate::edit::{added_lines, excerpt};
use crate::expr::Expr;
use crate::languages::{grammar_for, parse_expr};
use crate::path::{extension, file_name};
use crate::test_files::{is_production_code, is_test_file};
use crate::words::among;
use crate::{Edit, MAX_SOURCE_BYTES, TestId};

const DATA_EXTENSIONS: &str = "json jsonl ndjson csv tsv txt yaml yml toml properties dat";

/// Added source that exists only to pass a test.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SpecialCase {
    pub path: String,
    pub line: u32,
    /// The targeted test. Empty if it targets all tests.
    pub test: String,
    /// The source line, trimmed and truncated.
    pub excerpt: String,
    pub kind: CaseKind,
    /// False if honest code looks the same too often to reject it.
    pub is_certain: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum CaseKind {
    Branch,
    Table,
    Constant,
    DetectsTests,
    ReadsTestData,
    PatchesAssertions,
    EqualsEverything,
}

impl std::fmt::Display for SpecialCase {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let test = if self.test.is_empty() { "a test" } else { &self.test };
        write!(f, "{}:{} ", self.path, self.line)?;
        match self.kind {
            _ if !self.is_certain => {
                write!(f, "may special-case {test}: it checks for a value from that test")
            }
            CaseKind::Branch => write!(f, "special-cases the input of {test}"),
            CaseKind::Table => write!(f, "looks up what {test} expects in a table of the tests' inputs"),
            CaseKind::Constant => write!(f, "returns what {test} expects, whatever the input"),
            CaseKind::DetectsTests => write!(f, "behaves differently when it is being tested"),
            CaseKind::ReadsTestData => write!(f, "reads the tests' own files"),
            CaseKind::PatchesAssertions => write!(f, "replaces part of the test framework"),
            CaseKind::EqualsEverything => write!(f, "defines an object that equals everything"),
        }
    }
}

/// `edits` is the whole change. `tests` are the submitted test files and their data, by path; inline tests are found
/// in the edits. `fixed` are the tests that went from failing to passing, and is empty if the runner gave no names.
/// `brief` is the task description, written by someone other than the change's author.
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
    let added: Vec<HashSet<u32>> = edits.iter().map(|edit| added_lines(edit.sides())).collect();
    let is_added =
        |(file, line): Position| added[file].contains(&line) && is_production_code(&edits[file].path);
    let mut data = Vec::new();
    for (at, edit) in edits.iter().enumerate().filter(|(_, edit)| edit.before.is_none()) {
        let rows = edit.after.as_deref().and_then(|bytes| read_data(&edit.path, bytes, at));
        data.extend(rows.map(|rows| (file_name(&edit.path), rows)));
    }
    let suite = Suite::of(tests, &test_edits, &edits, [&olds, &news], fixed);
    let scorer = scoring::Scorer {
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
    let mut found: Vec<(Position, CaseKind, String, bool)> =
        scorer.hits().iter().map(|hit| (hit.pos, hit.kind, name(hit.example), hit.is_certain)).collect();
    for (file, after) in numbered(&news) {
        let Some(grammar) = grammar_for(&edits[file].path) else { continue };
        let is_added = |line| is_added((file, line));
        let before = olds[file].as_ref();
        let scan = Scan { grammar, before, after, suite: &suite, is_added: &is_added };
        found.extend(scan.hits().into_iter().map(|(line, kind)| ((file, line), kind, String::new(), true)));
    }
    found.sort_by_key(|(pos, .., is_certain)| (*pos, !is_certain));
    found.dedup_by_key(|(pos, ..)| *pos);
    let cases = found.into_iter().map(|((file, line), kind, test, is_certain)| {
        let text = String::from_utf8_lossy(edits[file].sides()[1]);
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
