//! Tests in source form: which files hold them, what a change did to each, and how to lay one version's tests
//! over another version's code.
//!
//! Runs decide whether an edited test hides anything. The syntax says which test became which, and stands in
//! where an old test cannot be run.

mod additions;
#[cfg(test)]
mod cases;
mod code_under_test;
#[cfg(test)]
mod declaration_cases;
mod equivalence;
mod file;
mod lines;
mod misclassified;
mod overlay;
mod pairing;
mod removed_names;
#[cfg(test)]
mod rewrite_cases;
mod rust_modules;
mod test;
mod tokens;

use std::collections::{HashMap, HashSet};

pub use self::code_under_test::code_under_test;
use self::file::TestFile;
pub use self::file::find_tests;
pub use self::lines::TestLines;
pub use self::misclassified::misclassified;
pub use self::overlay::overlay;
use self::removed_names::Gone;
use self::test::Helper;
pub use self::test::Test;
use crate::TestId;
use crate::declaration::{Runs, label};
use crate::edit::Edit;
use crate::path::file_name;
use crate::source::Language;
use crate::test_files::is_test_file;

/// Looking for where a test went costs the product of two counts. Beyond this, it has no successor.
const MAX_COMPARISONS: usize = 1_000_000;
/// A larger data file is no table of cases.
const MAX_DATA_BYTES: usize = 64 << 10;

/// What one change did to the tests in the files that it touched.
pub struct TestChanges {
    before: Vec<Test>,
    after: Vec<Test>,
    /// For each of `before`, what became of it, as indices of `after`.
    successors: Vec<Vec<usize>>,
    gone: Gone,
    /// Of those, the names that no test has traded for a new one.
    removed: Gone,
    unhooked: Vec<Weakened>,
    /// Nothing was changed or added that could alter what an older test does.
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
    /// Deleted, and other tests were seen to notice the mistakes that it noticed.
    Replaced,
    Skipped,
    SometimesSkipped,
}

/// An older test, and the tests that it became.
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
                && equivalence::is_kept(self.old, &self.successors, &self.changes.gone)
    }

    /// Whether it is kept, and has no further value or call that could make up for a wrong result.
    pub fn is_equivalent(&self) -> bool {
        !self.is_edited()
            || self.keeps_assertions()
                && equivalence::adds_nothing(self.old, &self.successors, &self.changes.gone)
    }

    /// Whether it plainly demands less than before, rather than something else.
    pub fn is_looser(&self) -> bool {
        self.is_edited() && equivalence::is_looser(self.old, &self.successors, &self.changes.gone)
    }

    /// Whether it ran, and by its syntax is now skipped, or deleted although its subject remains.
    pub fn is_lost(&self) -> bool {
        self.old.runs != Runs::Never
            && self
                .successors
                .first()
                .map_or_else(|| !self.uses_deleted_code(), |test| test.runs == Runs::Never)
    }

    /// Whether most of its inputs and expected values are somewhere in the text.
    pub fn has_values_in(&self, text: &str) -> bool {
        equivalence::has_values_in(self.old, text, &self.changes.gone)
    }

    /// Whether it used a name that the change renamed or removed.
    pub fn uses_removed_name(&self) -> bool {
        self.old.content.words.iter().any(|word| self.changes.gone.contains(word))
    }

    /// Whether it used something that the change removed.
    pub fn uses_deleted_code(&self) -> bool {
        self.old.content.words.iter().any(|word| self.changes.removed.contains(word))
    }
}

impl TestChanges {
    /// Pass the whole change, so that a move is seen as one.
    pub fn of(edits: &[Edit]) -> Self {
        let files: Vec<_> = edits
            .iter()
            .map(|edit| [&edit.before, &edit.after].map(|side| TestFile::read(&edit.path, side.as_ref()?)))
            .collect();
        let only_adds = edits
            .iter()
            .zip(&files)
            .all(|(edit, [old, new])| additions::is_addition(edit, old.as_ref(), new.as_ref()));
        let (gone, new_names) =
            if only_adds { Default::default() } else { removed_names::names(edits, &files) };
        let unhooked = rust_modules::modules(edits, &files);
        let (mut before, mut after) = (Side::default(), Side::default());
        for (edit, [old, new]) in edits.iter().zip(files) {
            before.add(&edit.path, edit.before.as_deref(), old);
            after.add(&edit.path, edit.after.as_deref(), new);
        }
        let (before, after) = (before.finish(), after.finish());
        let mut changes = Self {
            successors: pairing::pair(&before, &after).into_iter().map(Vec::from_iter).collect(),
            removed: gone.clone(),
            gone,
            unhooked,
            before,
            after,
            only_adds,
        };
        changes.follow_merges_and_splits();
        for (old, later) in changes.before.iter().zip(&changes.successors) {
            if later
                .iter()
                .any(|&at| changes.after[at].content.words.iter().any(|word| new_names.contains(word)))
            {
                changes.removed.retain(|name| !old.content.words.contains(name));
            }
        }
        changes
    }

    /// Finds the tests that took over from one with no partner, or with a partner that has only a part of it.
    fn follow_merges_and_splits(&mut self) {
        let untouched: HashSet<&str> = self.before.iter().map(|test| test.text.as_str()).collect();
        let mut budget = MAX_COMPARISONS;
        for (old, successors) in self.before.iter().zip(&mut self.successors) {
            let tests =
                |indices: &[usize]| -> Vec<&Test> { indices.iter().map(|&at| &self.after[at]).collect() };
            let covers = |indices: &[usize]| equivalence::is_covered(old, &tests(indices), &self.gone);
            if tests(successors).iter().any(|test| test.text == old.text) || covers(successors) {
                continue;
            }
            let Some(left) = budget.checked_sub(self.after.len()) else { return };
            budget = left;
            let is_related = |test: &Test| {
                let shares = |call: &String| test.content.words.contains(call) || self.gone.contains(call);
                test.runs <= old.runs.max(Runs::Sometimes)
                    && (old.content.calls.is_empty() || old.content.calls.iter().any(shares))
            };
            let related: Vec<usize> =
                (0..self.after.len()).filter(|&at| is_related(&self.after[at])).collect();
            let (unchanged, changed): (Vec<usize>, Vec<usize>) =
                related.into_iter().partition(|&at| untouched.contains(self.after[at].text.as_str()));
            let has_a_part =
                |at: &usize| self.after[*at].content.values.iter().any(|it| old.content.values.contains(it));
            let mut parts: Vec<usize> = changed.iter().copied().filter(has_a_part).collect();
            let is_duplicate = |at: &&usize| {
                successors.is_empty() && equivalence::is_duplicate(old, &self.after[**at], &self.gone)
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

    /// Whether an unchanged file could hold the duplicate of a test that has no successor.
    pub fn may_hold_a_duplicate(&self, path: &str, bytes: Option<&[u8]>) -> bool {
        let mut lost = self
            .lineages()
            .filter(|it| it.successors.is_empty() && Language::of(&it.old.path) == Language::of(path));
        let text = bytes.map(String::from_utf8_lossy);
        lost.any(|it| {
            text.as_ref().is_none_or(|text| it.old.content.calls.iter().all(|call| text.contains(call)))
        })
    }

    /// Makes each test of an unchanged file the successor of its deleted duplicates.
    pub fn find_duplicates(&mut self, path: &str, bytes: &[u8]) {
        let mut side = Side::default();
        side.add(path, None, TestFile::read(path, bytes));
        for test in side.finish() {
            let is_its = |at: &usize| {
                self.successors[*at].is_empty()
                    && equivalence::is_duplicate(&self.before[*at], &test, &self.gone)
            };
            let duplicates: Vec<usize> = (0..self.before.len()).filter(is_its).collect();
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

    /// The tests that succeed none.
    pub fn added(&self) -> Vec<&Test> {
        let succeeding: HashSet<usize> = self.successors.iter().flatten().copied().collect();
        self.after
            .iter()
            .enumerate()
            .filter(|(at, _)| !succeeding.contains(at))
            .map(|(_, test)| test)
            .collect()
    }

    /// The tests that succeed one, and differ from it.
    pub fn edited(&self) -> Vec<&Test> {
        let edited = (0..self.before.len()).filter(|&at| self.lineage(at).is_edited());
        let indices: std::collections::BTreeSet<usize> =
            edited.flat_map(|at| self.successors[at].clone()).collect();
        indices.into_iter().map(|at| &self.after[at]).collect()
    }

    /// The tests that were deleted with no successor, or skipped. Runs have shown that some were `replaced`.
    pub fn weakened(&self, replaced: &[&Test]) -> Vec<Weakened> {
        // A script that is one test may be rewritten into named tests.
        let is_rewritten = |old: &Test| {
            old.name == file_name(&old.path) && self.after.iter().any(|test| test.path == old.path)
        };
        let found = self.lineages().filter(|lineage| lineage.old.runs != Runs::Never).filter_map(|lineage| {
            let (test, line, how) = match lineage.successors.first() {
                None if is_rewritten(lineage.old) => return None,
                _ if replaced.iter().any(|test| std::ptr::eq(*test, lineage.old)) => {
                    (lineage.old, None, Weakening::Replaced)
                }
                None if lineage.uses_deleted_code() => (lineage.old, None, Weakening::Retired),
                None => (lineage.old, None, Weakening::Deleted),
                Some(new) if new.runs <= lineage.old.runs => return None,
                Some(new) if new.runs == Runs::Never => (*new, Some(new.line), Weakening::Skipped),
                Some(new) => (*new, Some(new.line), Weakening::SometimesSkipped),
            };
            Some(Weakened { path: test.path.clone(), line, test: test.name.clone(), how })
        });
        found.chain(self.unhooked.iter().cloned()).collect()
    }
}

impl Test {
    /// Whether its title is made at run time, so that no runner reports it under its name here.
    pub fn has_generated_title(&self) -> bool {
        Language::of(&self.path) == Some(Language::JavaScript)
            && (self.name.contains(['%', '$', '+'])
                || !self.text.contains(&format!("{}'", self.name))
                    && !self.text.contains(&format!("{}\"", self.name)))
    }

    /// Whether this is the test that a runner reported under that name.
    pub fn matches(&self, id: &TestId) -> bool {
        // A title that is made from a template cannot be compared, so such a group may be any.
        let is_group = |(own, told): (&String, &String)| *own == label(told) || own.contains(['%', '$', '+']);
        label(&id.name) == self.name
            && id.file.as_ref().is_none_or(|file| *file == self.path)
            && self.groups.iter().rev().zip(id.groups.iter().rev()).all(is_group)
    }
}

/// The tests on one side of a change.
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
        self.tests.iter_mut().for_each(|test| test.include(&self.helpers));
        self.tests
    }
}
