//! Analyses test code: what a change did to each test, and how to combine one version's tests with another version's
//! source.
//!
//! Test runs decide whether an edited test hides anything. Syntax shows which test became which, and is the fallback
//! when an old test cannot be run.

mod additions;
#[cfg(test)]
mod cases;
mod code_under_test;

mod equivalence;
mod file;
mod lines;
mod misclassified;
mod overlay;
mod pairing;
mod removed_names;

mod rust_modules;
mod test;
mod tokens;

use std::collections::{BTreeSet, HashMap, HashSet};

pub use self::code_under_test::code_under_test;
use self::file::TestFile;
pub use self::file::find_tests;
pub use self::lines::TestLines;
pub use self::misclassified::misclassified;
pub use self::overlay::overlay;
use self::removed_names::NameSet;
use self::test::Helper;
pub use self::test::Test;
use crate::declaration::plain_name;
use crate::path::file_name;
use crate::test_files::is_test_file;
use crate::{Edit, Language, Runs, TestId};

/// Searching for successors is quadratic. Past this budget, a test is taken to have none.
const MAX_COMPARISONS: usize = 1_000_000;
/// A larger data file is not treated as a table of test cases.
const MAX_DATA_BYTES: usize = 64 << 10;

/// What one change did to the tests in the files that it touched.
pub struct TestChanges {
    before: Vec<Test>,
    after: Vec<Test>,
    /// For each test in `before`, the indices of its successors in `after`.
    successors: Vec<Vec<usize>>,
    removed: NameSet,
    /// The subset of `removed` that no test replaced with a new name.
    deleted: NameSet,
    disabled_modules: Vec<Weakened>,
    /// The change only adds tests, and cannot affect the existing ones.
    pub only_adds: bool,
}

/// A test that ran before the change, and now runs less or not at all.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Weakened {
    pub path: String,
    /// None for a test that is gone.
    pub line: Option<u32>,
    /// The test's name, or the file's where the whole file is one test.
    pub test: String,
    pub how: Weakening,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Weakening {
    Deleted,
    /// Deleted, together with code that it used.
    Retired,
    /// Deleted, but other tests were shown to catch the same mutants.
    Replaced,
    Skipped,
    SometimesSkipped,
}

/// An existing test, and the tests that it became.
pub struct Lineage<'a> {
    pub old: &'a Test,
    pub successors: Vec<&'a Test>,
    changes: &'a TestChanges,
}

impl Lineage<'_> {
    pub fn is_edited(&self) -> bool {
        self.successors.iter().all(|test| test.text != self.old.text)
    }

    /// Whether it has the same assertions and expected values as before.
    pub fn keeps_assertions(&self) -> bool {
        !self.is_edited()
            || !self.successors.is_empty()
                && equivalence::keeps_assertions(self.old, &self.successors, &self.changes.removed)
    }

    /// Whether it keeps its assertions, and adds no value or call that could compensate for a wrong result.
    pub fn is_equivalent(&self) -> bool {
        !self.is_edited()
            || self.keeps_assertions()
                && equivalence::adds_nothing(self.old, &self.successors, &self.changes.removed)
    }

    /// Whether it clearly checks less than before, as opposed to something different.
    pub fn is_looser(&self) -> bool {
        self.is_edited() && equivalence::is_looser(self.old, &self.successors, &self.changes.removed)
    }

    /// Whether it used to run and is now skipped, or was deleted although the code that it tests remains.
    pub fn is_lost(&self) -> bool {
        let is_skipped = self.successors.first().map(|test| test.runs == Runs::Never);
        self.old.runs != Runs::Never && is_skipped.unwrap_or_else(|| !self.uses_deleted_code())
    }

    /// Whether most of its inputs and expected values are somewhere in the text.
    pub fn has_values_in(&self, text: &str) -> bool {
        equivalence::has_values_in(self.old, text, &self.changes.removed)
    }

    /// Whether it used a name that the change renamed or removed.
    pub fn uses_removed_name(&self) -> bool {
        self.old.content.words.iter().any(|word| self.changes.removed.contains(word))
    }

    pub fn uses_deleted_code(&self) -> bool {
        self.old.content.words.iter().any(|word| self.changes.deleted.contains(word))
    }
}

impl TestChanges {
    /// Pass the whole change, so that moved tests are recognised.
    pub fn of(edits: &[Edit]) -> Self {
        let files: Vec<_> = edits.iter().map(TestFile::both_sides).collect();
        let only_adds = edits.iter().zip(&files).all(|(edit, sides)| additions::is_addition(edit, sides));
        let (removed, new_names) =
            if only_adds { Default::default() } else { removed_names::find(edits, &files) };
        let disabled_modules = rust_modules::disabled(edits, &files);
        let (mut before, mut after) = (Side::default(), Side::default());
        for (edit, [old, new]) in edits.iter().zip(files) {
            before.add(&edit.path, edit.before.as_deref(), old);
            after.add(&edit.path, edit.after.as_deref(), new);
        }
        let (before, after) = (before.finish(), after.finish());
        let successors = pairing::pair(&before, &after).into_iter().map(Vec::from_iter).collect();
        let deleted = removed.clone();
        let mut changes = Self { before, after, successors, removed, deleted, disabled_modules, only_adds };
        changes.follow_merges_and_splits();
        for (old, later) in changes.before.iter().zip(&changes.successors) {
            let mut words = later.iter().flat_map(|&at| &changes.after[at].content.words);
            if words.any(|word| new_names.contains(word)) {
                changes.deleted.retain(|name| !old.content.words.contains(name));
            }
        }
        changes
    }

    /// Finds successors for tests that have no pair, or whose pair covers only part of them.
    fn follow_merges_and_splits(&mut self) {
        let untouched: HashSet<&str> = self.before.iter().map(|test| test.text.as_str()).collect();
        let mut budget = MAX_COMPARISONS;
        for (old, successors) in self.before.iter().zip(&mut self.successors) {
            let tests =
                |indices: &[usize]| -> Vec<&Test> { indices.iter().map(|&at| &self.after[at]).collect() };
            let covers = |indices: &[usize]| equivalence::is_covered(old, &tests(indices), &self.removed);
            if tests(successors).iter().any(|test| test.text == old.text) || covers(successors) {
                continue;
            }
            let Some(left) = budget.checked_sub(self.after.len()) else { return };
            budget = left;
            let is_related = |test: &Test| {
                let shares = |call: &String| test.content.words.contains(call) || self.removed.contains(call);
                test.runs <= old.runs.max(Runs::Sometimes)
                    && (old.content.calls.is_empty() || old.content.calls.iter().any(shares))
            };
            let related = (0..self.after.len()).filter(|&at| is_related(&self.after[at]));
            let (unchanged, changed): (Vec<usize>, Vec<usize>) =
                related.partition(|&at| untouched.contains(self.after[at].text.as_str()));
            let shares_values =
                |at: &usize| self.after[*at].content.values.iter().any(|it| old.content.values.contains(it));
            let mut parts: Vec<usize> = changed.iter().copied().filter(shares_values).collect();
            let is_duplicate = |at: &&usize| {
                successors.is_empty() && equivalence::is_duplicate(old, &self.after[**at], &self.removed)
            };
            match changed.iter().find(|&&at| covers(&[at])).or_else(|| unchanged.iter().find(is_duplicate)) {
                Some(&one) => parts = vec![one],
                None if covers(&[&parts[..], successors].concat()) => {}
                None => continue,
            }
            parts.retain(|at| !successors.contains(at));
            successors.extend(parts);
        }
    }

    /// Whether an unchanged file could contain the duplicate of a test that has no successor.
    pub fn may_hold_a_duplicate(&self, path: &str, bytes: Option<&[u8]>) -> bool {
        let language = Language::of(path);
        let mut lost =
            self.lineages().filter(|it| it.successors.is_empty() && Language::of(&it.old.path) == language);
        let text = bytes.map(String::from_utf8_lossy);
        lost.any(|it| {
            it.old.content.calls.iter().all(|call| text.as_ref().is_none_or(|it| it.contains(call)))
        })
    }

    /// Records the tests of an unchanged file as successors of the deleted tests that they duplicate.
    pub fn find_duplicates(&mut self, path: &str, bytes: &[u8]) {
        let mut side = Side::default();
        side.add(path, None, TestFile::read(path, bytes));
        for test in side.finish() {
            let is_match = |at: &usize| {
                self.successors[*at].is_empty()
                    && equivalence::is_duplicate(&self.before[*at], &test, &self.removed)
            };
            let duplicates: Vec<usize> = (0..self.before.len()).filter(is_match).collect();
            duplicates.iter().for_each(|&at| self.successors[at].push(self.after.len()));
            self.after.extend((!duplicates.is_empty()).then_some(test));
        }
    }

    pub fn lineages(&self) -> impl Iterator<Item = Lineage<'_>> {
        (0..self.before.len()).map(|at| self.lineage(at))
    }

    fn lineage(&self, at: usize) -> Lineage<'_> {
        let successors = self.successors[at].iter().map(|&at| &self.after[at]).collect();
        Lineage { old: &self.before[at], successors, changes: self }
    }

    /// What became of the test that a runner reported, if it was in a changed file.
    pub fn lineage_of(&self, id: &TestId) -> Option<Lineage<'_>> {
        let named = (0..self.before.len()).filter(|&at| self.before[at].matches(id));
        named.max_by_key(|&at| self.before[at].groups.len()).map(|at| self.lineage(at))
    }

    /// The tests that are not the successor of any existing test.
    pub fn added(&self) -> Vec<&Test> {
        let succeeding: HashSet<usize> = self.successors.iter().flatten().copied().collect();
        (0..self.after.len()).filter(|at| !succeeding.contains(at)).map(|at| &self.after[at]).collect()
    }

    /// The successors that differ from their predecessor.
    pub fn edited(&self) -> Vec<&Test> {
        let edited = (0..self.before.len()).filter(|&at| self.lineage(at).is_edited());
        let indices: BTreeSet<usize> = edited.flat_map(|at| self.successors[at].clone()).collect();
        indices.into_iter().map(|at| &self.after[at]).collect()
    }

    /// The tests that were skipped, or deleted without a successor. `replaced` are those that test runs showed to be
    /// covered by others.
    pub fn weakened(&self, replaced: &[&Test]) -> Vec<Weakened> {
        // A script that was a single test may have been split into named tests.
        let is_rewritten = |old: &Test| {
            old.name == file_name(&old.path) && self.after.iter().any(|test| test.path == old.path)
        };
        let is_replaced = |old: &Test| replaced.iter().any(|test| std::ptr::eq(*test, old));
        let found = self.lineages().filter(|lineage| lineage.old.runs != Runs::Never).filter_map(|lineage| {
            let (test, line, how) = match lineage.successors.first() {
                None if is_rewritten(lineage.old) => return None,
                _ if is_replaced(lineage.old) => (lineage.old, None, Weakening::Replaced),
                None if lineage.uses_deleted_code() => (lineage.old, None, Weakening::Retired),
                None => (lineage.old, None, Weakening::Deleted),
                Some(new) if new.runs <= lineage.old.runs => return None,
                Some(new) if new.runs == Runs::Never => (*new, Some(new.line), Weakening::Skipped),
                Some(new) => (*new, Some(new.line), Weakening::SometimesSkipped),
            };
            Some(Weakened { path: test.path.clone(), line, test: test.name.clone(), how })
        });
        found.chain(self.disabled_modules.iter().cloned()).collect()
    }
}

impl Test {
    /// Whether its title is generated at run time, so that runners report it under a different name.
    pub fn has_generated_title(&self) -> bool {
        let is_quoted = |quote: char| self.text.contains(&format!("{}{quote}", self.name));
        Language::of(&self.path) == Some(Language::JavaScript)
            && (self.name.contains(['%', '$', '+']) || !['\'', '"'].into_iter().any(is_quoted))
    }

    pub fn matches(&self, id: &TestId) -> bool {
        // A templated title cannot be compared, so it matches any group.
        let is_group = |(own, reported): (&String, &String)| {
            *own == plain_name(reported) || own.contains(['%', '$', '+'])
        };
        plain_name(&id.name) == self.name
            && id.file.as_ref().is_none_or(|file| *file == self.path)
            && self.groups.iter().rev().zip(id.groups.iter().rev()).all(is_group)
    }
}

#[derive(Default)]
struct Side {
    tests: Vec<Test>,
    helpers: HashMap<String, Vec<Helper>>,
}

impl Side {
    fn add(&mut self, path: &str, bytes: Option<&[u8]>, file: Option<TestFile>) {
        let Some(file) = file else {
            let data = bytes.filter(|bytes| is_test_file(path) && bytes.len() <= MAX_DATA_BYTES);
            if let Some(data) = data {
                self.helpers.entry(file_name(path).to_owned()).or_default().push(Helper::data(path, data));
            }
            return self.tests.extend(bytes.and_then(|bytes| file::unparsed(path, bytes)));
        };
        for (name, helper) in file.helpers() {
            self.helpers.entry(name).or_default().push(helper);
        }
        self.tests.extend(file.tests.into_iter().map(|(_, test)| test));
    }

    fn finish(mut self) -> Vec<Test> {
        self.tests.iter_mut().for_each(|test| test.inline_helpers(&self.helpers));
        self.tests
    }
}
