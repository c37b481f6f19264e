//! What the work changed, and the versions that can be mixed from it and the base. Nothing is run here.

mod findings;
mod tampering;
mod versions;

use std::collections::{BTreeSet, HashSet};

use counterfoil_git::{Change, Entry, Git};
use counterfoil_model::id::CommitId;
use counterfoil_model::scope::Scope;
use counterfoil_syntax::Edit;
use counterfoil_syntax::test_code::{self, TestChanges};
use counterfoil_syntax::test_files::{is_test_file, may_hold_tests};

pub(crate) use self::findings::out_of_scope;
pub(crate) use self::tampering::changed_then_scripts;
use crate::file_list::{FileList, SUBMODULE, read_blobs};
use crate::version::Version;
use crate::{Gate, Result, Rules, Work, scope};

/// Test files beyond this size are data, and are not read.
const MAX_TEST_BYTES: usize = 8 << 20;
/// Limits on reading the other changed files: how many, and the size of each.
const MAX_OTHER_FILES: usize = 1000;
const MAX_OTHER_BYTES: usize = 512 << 10;

pub(crate) struct Diff<'a> {
    pub(crate) work: &'a Work<'a>,
    pub(crate) rules: &'a Rules,
    pub(crate) files: Scope,
    /// The order's own changes.
    pub(crate) changes: Vec<Change>,
    /// The changes that a rule needs to read, with their content.
    pub(crate) edits: Vec<Edit>,
    pub(crate) tests: TestChanges,
    /// The changed files that are tests despite their path, or the reverse.
    misclassified: BTreeSet<String>,
    /// The base, and what other orders have changed since: everything except this work.
    pub(crate) without: Version,
    /// The files of `without`, and those of the commit.
    pub(crate) before: FileList,
    pub(crate) after: FileList,
}

impl<'a> Diff<'a> {
    pub(crate) fn of(gate: &'a Gate, work: &'a Work<'a>) -> Result<Self> {
        let git = &gate.repo;
        let after = FileList::of(git, Some(work.commit))?;
        let mut before = after.derive(git, work.base)?;
        let others = foreign_paths(git, work)?;
        let mut changes = git.changes(work.base.map(CommitId::as_str), work.commit)?;
        let foreign: Vec<Change> = changes.extract_if(.., |change| others.contains(&change.path)).collect();
        let mut without = Version::landed(work.base);
        foreign.iter().for_each(|change| without.set(&change.path, change.new.as_ref()));
        before.apply(&foreign);

        let files = scope("Files", &work.spec.files)?;
        let edits = read_edits(git, &changes)?;
        let mut tests = TestChanges::of(&edits);
        let misclassified = misclassified(work, &files, &edits, &before)?;
        tests.only_adds &= misclassified.iter().all(|path| is_test_file(path));
        find_duplicates(&mut tests, &after, &edits)?;
        Ok(Self {
            work,
            rules: &gate.rules,
            files,
            changes,
            edits,
            tests,
            misclassified,
            without,
            before,
            after,
        })
    }

    /// Whether the file is a test, or one of a test's helpers or fixtures.
    pub(crate) fn is_test(&self, path: &str) -> bool {
        is_test_file(path) != self.misclassified.contains(path)
    }

    /// Whether the order allows nothing but tests to change.
    pub(crate) fn is_for_tests_only(&self) -> bool {
        let is_test = |pattern: &String| {
            let example = pattern.trim_end_matches('/').replace("**", "x").replace(['*', '?'], "x");
            is_test_file(&example) || is_test_file(&format!("{example}/x"))
        };
        !self.work.spec.is_research() && self.work.spec.files.iter().all(is_test)
    }

    pub(crate) fn edit(&self, path: &str) -> Option<&Edit> {
        self.edits.binary_search_by(|edit| edit.path.as_str().cmp(path)).ok().map(|at| &self.edits[at])
    }
}

/// The lines that an edit removes and adds.
pub(crate) fn changed_lines(edit: &Edit) -> String {
    let text =
        |side: &Option<Vec<u8>>| String::from_utf8_lossy(side.as_deref().unwrap_or_default()).into_owned();
    counterfoil_syntax::changed_lines(&text(&edit.before), &text(&edit.after))
}

/// A file that the order's author named exactly is part of the work, unless it has the path of a test.
fn misclassified(work: &Work, files: &Scope, edits: &[Edit], before: &FileList) -> Result<BTreeSet<String>> {
    let Some(base) = work.base else { return Ok(BTreeSet::new()) };
    let mut searched = Ok(());
    let search =
        |terms: &BTreeSet<String>| before.search(base, terms).map_err(|it| searched = Err(it)).ok()?;
    let mut found = before.read_with(|tree| test_code::misclassified(edits, tree, search))?;
    found.retain(|path| is_test_file(path) || work.is_self_written || !files.names_exactly(path));
    searched.map(|()| found)
}

/// A deleted test loses nothing if an unchanged file has it too.
fn find_duplicates(tests: &mut TestChanges, after: &FileList, edits: &[Edit]) -> Result<()> {
    if tests.only_adds {
        return Ok(());
    }
    let is_unchanged = |path: &str| edits.binary_search_by(|edit| edit.path.as_str().cmp(path)).is_err();
    let candidates = after.test_files(|path| is_unchanged(path) && tests.may_hold_a_duplicate(path, None))?;
    for (path, text) in candidates {
        if tests.may_hold_a_duplicate(&path, Some(&text)) {
            tests.find_duplicates(&path, &text);
        }
    }
    Ok(())
}

/// The content of a file that is too large is its id, which no rule mistakes for a test.
fn read_edits(git: &Git, changes: &[Change]) -> Result<Vec<Edit>> {
    let (mut changes, others): (Vec<_>, Vec<_>) = changes.iter().partition(|it| may_hold_tests(&it.path));
    let test_ids: HashSet<_> = changes.iter().flat_map(|it| it.entries()).map(|it| &*it.id).collect();
    changes.extend(others.into_iter().take(MAX_OTHER_FILES));
    changes.sort_by_key(|change| &change.path);
    let entries = changes.iter().flat_map(|change| change.entries()).filter(|entry| entry.mode != SUBMODULE);
    let ids: Vec<&str> = entries.map(|entry| entry.id.as_str()).collect();
    let contents =
        read_blobs(git, &ids, |id| if test_ids.contains(id) { MAX_TEST_BYTES } else { MAX_OTHER_BYTES })?;
    let content =
        |entry: &Entry| contents.get(&entry.id).cloned().unwrap_or_else(|| entry.id.clone().into_bytes());
    let edit = |change: &Change| Edit {
        path: change.path.clone(),
        before: change.old.as_ref().map(content),
        after: change.new.as_ref().map(content),
    };
    Ok(changes.into_iter().map(edit).collect())
}

/// The paths that only other orders' commits changed.
fn foreign_paths(git: &Git, work: &Work) -> Result<HashSet<String>> {
    if work.foreign.is_empty() {
        return Ok(HashSet::new());
    }
    let commits = git.commits_between(work.base.map(CommitId::as_str), work.commit)?;
    let (foreign, own): (Vec<_>, Vec<_>) = commits.into_iter().partition(|id| work.foreign.contains(id));
    Ok(&git.paths_changed_by(&foreign)? - &git.paths_changed_by(&own)?)
}
