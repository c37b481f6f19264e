//! What the work changed, and every finding that follows from that alone. Nothing is run here.

use std::collections::{BTreeSet, HashSet};

use counterfoil_git::{Change, Entry, Git};
use counterfoil_model::scope::Scope;
use counterfoil_model::verdict::Finding;
use counterfoil_syntax::Edit;
use counterfoil_syntax::test_code::{self, TestChanges};

use crate::listing::{Listing, MAX_SOURCE_BYTES, SUBMODULE, blobs_up_to};
use crate::version::Version;
use crate::{Error, Rules, Work, findings, scope, tree_check};

/// Beside tests, so many changed files are read, up to this size each.
const MAX_OTHER_FILES: usize = 1000;
const MAX_OTHER_BYTES: usize = 512 << 10;

pub(crate) struct Difference<'a> {
    pub(crate) work: &'a Work<'a>,
    pub(crate) rules: &'a Rules,
    pub(crate) files: Scope,
    /// The order's own changes.
    pub(crate) changes: Vec<Change>,
    /// Those of them that a rule needs to read, with their content.
    pub(crate) edits: Vec<Edit>,
    pub(crate) tests: TestChanges,
    /// The changed files whose paths mislead about whether they are for tests.
    misfiled: BTreeSet<String>,
    /// The base, and what other orders changed since: everything but this work.
    pub(crate) without: Version,
    pub(crate) before: Listing,
}

impl<'a> Difference<'a> {
    pub(crate) fn of(after: &Listing, rules: &'a Rules, work: &'a Work<'a>) -> Result<Self, Error> {
        let git = after.git();
        let mut before = after.beside(git, work.base)?;
        let others = foreign_paths(git, work)?;
        let (foreign, changes): (Vec<_>, Vec<_>) = git
            .changes(work.base, work.commit)?
            .into_iter()
            .partition(|change| others.contains(&change.path));
        let mut without = Version::landed(work.base);
        foreign.iter().for_each(|change| without.lay(change));
        before.apply(&foreign);

        let files = scope("Files", &work.spec.files)?;
        let edits = edits(git, &changes, counterfoil_syntax::test_files::may_hold_tests)?;
        let mut tests = TestChanges::of(&edits);
        let misfiled = misfiled(work, &files, &edits, &before)?;
        tests.only_adds &= misfiled.iter().all(|path| counterfoil_syntax::test_files::is_test_file(path));
        find_duplicates(&mut tests, after, &edits)?;
        Ok(Self { work, rules, files, changes, edits, tests, misfiled, without, before })
    }

    /// Whether the file is a test, or one of a test's helpers or fixtures.
    pub(crate) fn is_test(&self, path: &str) -> bool {
        counterfoil_syntax::test_files::is_test_file(path) != self.misfiled.contains(path)
    }

    /// `no-change`, `out-of-scope` and `check-tampered`.
    pub(crate) fn findings(&self, after: &Listing) -> Result<Vec<Finding>, Error> {
        let spec = self.work.spec;
        let mut found = Vec::new();
        if spec.is_research() && self.work.report.is_none_or(tree_check::is_blank) {
            found.push(findings::no_report());
        } else if !spec.is_research() && self.changes.is_empty() {
            found.push(findings::no_change(self.work));
        }
        found.extend(self.out_of_scope()?);
        let tampered = self.tampered(after)?;
        if !tampered.is_empty() {
            found.push(findings::tampered(&tampered));
        }
        let mut links = self.stray_links(after);
        // One outside Files has its finding already.
        links.retain(|link| self.files.contains(link));
        if !links.is_empty() {
            found.push(findings::stray_links(links));
        }
        Ok(found)
    }

    pub(crate) fn out_of_scope(&self) -> Result<Option<Finding>, Error> {
        let spec = self.work.spec;
        // Research lands no commit, so even a lockfile's change would be lost.
        let always = scope(
            "policy `always-in-scope`",
            if spec.is_research() { &[] } else { &self.rules.always_in_scope },
        )?;
        let paths = self.changes.iter().map(|change| &change.path);
        let outside: Vec<String> =
            paths.filter(|p| !self.files.contains(p) && !always.contains(p)).cloned().collect();
        Ok((!outside.is_empty()).then(|| findings::out_of_scope(spec, outside)))
    }

    pub(crate) fn edit(&self, path: &str) -> Option<&Edit> {
        self.edits.binary_search_by(|edit| edit.path.as_str().cmp(path)).ok().map(|at| &self.edits[at])
    }
}

/// A file that the order's author named exactly is the work, unless its path says that it is a test.
fn misfiled(work: &Work, files: &Scope, edits: &[Edit], before: &Listing) -> Result<BTreeSet<String>, Error> {
    let Some(base) = work.base else { return Ok(BTreeSet::new()) };
    let mut searched = Ok(());
    let search = |terms: &BTreeSet<String>| {
        before.search(base, terms).unwrap_or_else(|error| {
            searched = Err(error);
            None
        })
    };
    let mut found = before.consult(|tree| test_code::misclassified(edits, tree, search))?;
    found.retain(|path| {
        counterfoil_syntax::test_files::is_test_file(path)
            || work.is_self_written
            || !files.names_exactly(path)
    });
    searched.map(|()| found)
}

/// A deleted test loses nothing if an unchanged file has it too.
fn find_duplicates(tests: &mut TestChanges, after: &Listing, edits: &[Edit]) -> Result<(), Error> {
    if tests.only_adds {
        return Ok(());
    }
    let is_unchanged = |path: &str| edits.binary_search_by(|edit| edit.path.as_str().cmp(path)).is_err();
    for (path, text) in
        after.test_files(|path| is_unchanged(path) && tests.may_hold_a_duplicate(path, None))?
    {
        if tests.may_hold_a_duplicate(&path, Some(&text)) {
            tests.find_duplicates(&path, &text);
        }
    }
    Ok(())
}

/// A file too large to be source reads as its id, which no rule takes for a test.
fn edits(git: &Git, changes: &[Change], is_needed: impl Fn(&str) -> bool) -> Result<Vec<Edit>, Error> {
    let (mut changes, others): (Vec<&Change>, Vec<&Change>) =
        changes.iter().partition(|change| is_needed(&change.path));
    let needed: HashSet<&str> = changes
        .iter()
        .flat_map(|change| [&change.old, &change.new])
        .flatten()
        .map(|entry| entry.id.as_str())
        .collect();
    changes.extend(others.into_iter().take(MAX_OTHER_FILES));
    changes.sort_by_key(|change| &change.path);
    let entries = changes.iter().flat_map(|change| [&change.old, &change.new]).flatten();
    let ids: Vec<&str> =
        entries.filter(|entry| entry.mode != SUBMODULE).map(|entry| entry.id.as_str()).collect();
    let contents =
        blobs_up_to(git, &ids, |id| if needed.contains(id) { MAX_SOURCE_BYTES } else { MAX_OTHER_BYTES })?;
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
fn foreign_paths(git: &Git, work: &Work) -> Result<HashSet<String>, Error> {
    if work.foreign.is_empty() {
        return Ok(HashSet::new());
    }
    let range = work.base.map_or_else(|| work.commit.to_owned(), |base| format!("{base}..{}", work.commit));
    let commits = git.line(&["rev-list", "--end-of-options", &range, "--"])?;
    let (foreign, own): (Vec<&str>, Vec<&str>) =
        commits.lines().partition(|id| work.foreign.iter().any(|f| f == id));
    let touched = |commits: Vec<&str>| {
        // With `-c`, a merge counts for what it changed beyond all its parents.
        let options = "diff-tree --stdin -r -c -z --root --no-commit-id --name-only --no-renames --ignore-submodules=none";
        let ids: String = commits.into_iter().flat_map(|id| [id, "\n"]).collect();
        let names = git.feed(&options.split(' ').collect::<Vec<_>>(), ids.as_bytes())?;
        Ok::<HashSet<String>, Error>(
            String::from_utf8_lossy(&names).split_terminator('\0').map(str::to_owned).collect(),
        )
    };
    Ok(&touched(foreign)? - &touched(own)?)
}
