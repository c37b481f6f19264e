//! What the work changed, and every finding that follows from that alone. Nothing is run here.

use std::collections::HashSet;

use counterfoil_git::{Change, Entry, Git};
use counterfoil_model::scope::Scope;
use counterfoil_model::verdict::Finding;
use counterfoil_toolchain::{Edit, Tree, scripts, tests};

use crate::listing::{Listing, MAX_SOURCE_BYTES, SUBMODULE, blobs};
use crate::version::{Content, Version};
use crate::{Error, Rules, Work, findings, scope, tree_check};

pub(crate) struct Difference<'a> {
    pub(crate) work: &'a Work<'a>,
    pub(crate) rules: &'a Rules,
    pub(crate) files: Scope,
    pub(crate) protected: Scope,
    /// The order's own changes.
    pub(crate) changes: Vec<Change>,
    /// Those of them that a rule needs to read, with their content.
    edits: Vec<Edit>,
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

        let (files, protected) =
            (scope("Files", &work.spec.files)?, scope("policy `protect`", &rules.protect)?);
        let read =
            |path: &str| tests::may_hold_tests(path) || tests::is_test_file(path) || protected.contains(path);
        let edits = edits(git, changes.iter().filter(|change| read(&change.path)).collect())?;
        Ok(Self { work, rules, files, protected, changes, edits, without, before })
    }

    /// `no-change`, `out-of-scope`, `check-tampered` and `tests-weakened`.
    pub(crate) fn findings(&self, after: &Listing) -> Result<Vec<Finding>, Error> {
        let spec = self.work.spec;
        let mut found = Vec::new();
        if spec.is_research() && self.work.report.is_none_or(tree_check::is_blank) {
            found.push(findings::no_report());
        } else if !spec.is_research() && self.changes.is_empty() {
            found.push(findings::no_change(self.work));
        }
        // Research lands no commit, so even a lockfile's change would be lost.
        let always = scope(
            "policy `always-in-scope`",
            if spec.is_research() { &[] } else { &self.rules.always_in_scope },
        )?;
        let paths = self.changes.iter().map(|change| &change.path);
        let outside: Vec<String> =
            paths.filter(|p| !self.files.contains(p) && !always.contains(p)).cloned().collect();
        if !outside.is_empty() {
            found.push(findings::out_of_scope(spec, outside));
        }
        let tampered = self.tampered(after)?;
        if !tampered.is_empty() {
            found.push(findings::tampered(tampered));
        }
        let weakened = tests::weakened(&self.edits);
        if !weakened.is_empty() {
            found.push(findings::weakened(&weakened));
        }
        Ok(found)
    }

    /// The base with the submitted tests laid over it, for one `test:` check.
    pub(crate) fn with_tests(&self, command: &str, after: &Listing) -> Result<Version, Error> {
        let scripts = after.consult(|tree| scripts::executed(command, &Manifests(tree)))?;
        let mut version = self.without.clone();
        for change in &self.changes {
            let is_test_script = scripts.contains(&change.path) && is_test_script(change, command);
            if is_test_script || tests::is_test_file(&change.path) {
                version.lay(change);
            } else if let (Some(entry), Some(content)) =
                (&change.new, self.edit(&change.path).and_then(tests::overlay))
            {
                version.laid.insert(change.path.clone(), Some((entry.mode, Content::Made(content))));
            }
        }
        Ok(version)
    }

    pub(crate) fn edit(&self, path: &str) -> Option<&Edit> {
        self.edits.binary_search_by(|edit| edit.path.as_str().cmp(path)).ok().map(|at| &self.edits[at])
    }
}

/// Whether a script that a `test:` check starts is the test, rather than the program under test.
fn is_test_script(change: &Change, command: &str) -> bool {
    let name = change.path.rsplit('/').next().unwrap_or_default().to_lowercase();
    let mut words = name.split(|c: char| !c.is_alphabetic());
    let named_so = words.any(|word| ["test", "tests", "check", "checks", "spec"].contains(&word));
    // In `sh greet.sh | grep hello`, the command itself does the testing.
    let mut words = command.split(|c: char| c.is_whitespace() || "|;&(".contains(c));
    let judges_itself = command.contains("$(") || words.any(|word| ["grep", "diff", "cmp"].contains(&word));
    named_so || change.old.is_none() && !judges_itself
}

/// Shows every script as empty, so that only those are found that a command starts itself, or
/// through `npm run`, `make` and the like. What a test script starts in turn is what it tests.
struct Manifests<'a>(&'a dyn Tree);

impl Tree for Manifests<'_> {
    /// What a pattern takes in is a test only if its name says so.
    fn files_at(&self, _: &str) -> Vec<String> {
        Vec::new()
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        let name = path.rsplit('/').next().unwrap_or_default().to_lowercase();
        let is_manifest = ["package.json", "makefile", "gnumakefile", "justfile"].contains(&name.as_str());
        self.0.read(path).map(|content| if is_manifest { content } else { Vec::new() })
    }
}

/// Sorted by path. A file too large to be source reads as its id, which no rule takes for a test.
fn edits(git: &Git, mut changes: Vec<&Change>) -> Result<Vec<Edit>, Error> {
    changes.sort_by_key(|change| &change.path);
    let entries = changes.iter().flat_map(|change| [&change.old, &change.new]).flatten();
    let ids: Vec<&str> =
        entries.filter(|entry| entry.mode != SUBMODULE).map(|entry| entry.id.as_str()).collect();
    let contents = blobs(git, &ids, MAX_SOURCE_BYTES)?;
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

#[cfg(test)]
mod cases {
    use super::*;

    #[test]
    fn a_script_is_the_test_if_it_is_named_so_or_new_and_not_itself_tested() {
        for (path, is_new, command, expected) in [
            ("ci/self-check.sh", false, "sh ci/self-check.sh | grep ok", true),
            ("prove.sh", true, "sh prove.sh", true),
            ("greet.sh", false, "sh greet.sh", false),
            ("greet.sh", true, "sh greet.sh|grep hi", false),
            ("greet.sh", true, "test $(sh greet.sh) = hi", false),
        ] {
            let entry = Entry { mode: 0o100_644, id: String::new() };
            let change =
                Change { path: path.into(), old: (!is_new).then(|| entry.clone()), new: Some(entry) };
            assert_eq!(is_test_script(&change, command), expected, "{command}");
        }
    }
}
