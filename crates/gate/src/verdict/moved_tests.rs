//! Finds the tests that the work put into files which no command runs.

use std::collections::{BTreeSet, HashSet};

use counterfoil_model::verdict::{Finding, FindingCode};
use counterfoil_syntax::test_code::{Lineage, Test};
use counterfoil_toolchain::results::{Results, TestId, TestStatus};

use super::commit_run::CommitRun;
use crate::diff::Diff;
use crate::findings::{Purpose, names, plural, summarize};
use crate::runs::Runs;
use crate::{Result, test_names};

/// The old tests that ran on the base, and moved to files in which no command ran any test.
pub(super) fn find<'d>(diff: &'d Diff, runs: &mut Runs, on_commit: &[CommitRun]) -> Result<Vec<Lineage<'d>>> {
    let submitted = || on_commit.iter().map(|it| &it.outcome.results);
    let now: Vec<&TestId> = submitted().flat_map(executed).collect();
    let files: HashSet<&str> = now.iter().filter_map(|id| id.file.as_deref()).collect();
    let fileless: Vec<&TestId> = now.iter().copied().filter(|id| id.file.is_none()).collect();
    let may_have_run = |test: &&Test| {
        files.contains(&*test.path)
            || fileless.iter().any(|id| test.matches(id) || test.has_generated_title())
    };
    let mut suspects: Vec<Lineage> = diff
        .tests
        .lineages()
        .filter(|it| has_changed(it) && !it.successors.iter().any(may_have_run))
        .collect();
    if suspects.is_empty() {
        return Ok(suspects);
    }

    let mut bases = Vec::new();
    for CommitRun { check, outcome, base, .. } in on_commit {
        // A command that the comparison had no reason to run on the base runs no tests.
        if base.is_some() || !outcome.results.tests.is_empty() {
            bases.push(runs.on_base(check)?);
        }
    }
    let before = bases.iter().flat_map(|base| executed(&base.results));
    let gone: Vec<&TestId> = before.filter(|id| submitted().all(|it| it.status(id).is_none())).collect();
    let new: Vec<&TestId> =
        now.into_iter().filter(|id| bases.iter().all(|base| base.results.status(id).is_none())).collect();
    // A new result that has no file, and matches no added test, may belong to any successor.
    let added = diff.tests.added();
    if new.iter().any(|id| id.file.is_none() && !added.iter().any(|test| test.matches(id))) {
        return Ok(Vec::new());
    }
    // An inherited test is reported with the file of its subclass.
    let new = names_only(new);
    suspects.retain(|it| {
        gone.iter().any(|id| it.old.matches(id))
            && !it.successors.iter().any(|test| new.iter().any(|id| test.matches(id)))
    });
    Ok(suspects)
}

/// The files with added tests that no command reported. Empty unless every command names its tests.
pub(super) fn unrun_files(added: &[&Test], on_commit: &[CommitRun]) -> BTreeSet<String> {
    let results = || on_commit.iter().map(|it| &it.outcome.results);
    if on_commit.is_empty() || results().any(|it| it.tests.is_empty()) {
        return BTreeSet::new();
    }
    let seen = || results().flat_map(|it| it.tests.keys());
    let files: HashSet<&str> = seen().filter_map(|id| id.file.as_deref()).collect();
    let names = names_only(seen());
    let has_a_name = |test: &Test| !test.has_generated_title() && !test.path.ends_with(&test.name);
    let is_unrun = |test: &&&Test| {
        !files.contains(&*test.path) && has_a_name(test) && !names.iter().any(|id| test.matches(id))
    };
    added.iter().filter(is_unrun).map(|test| test.path.clone()).collect()
}

/// Whether it was edited, renamed or moved. One that was deleted or skipped is known from its source.
fn has_changed(lineage: &Lineage) -> bool {
    let old = lineage.old;
    let is_elsewhere = |it: &&Test| (&it.path, &it.groups, &it.name) != (&old.path, &old.groups, &old.name);
    lineage.successors.first().is_some_and(|test| test.runs <= old.runs)
        && (lineage.is_edited() || lineage.successors.iter().any(is_elsewhere))
}

fn executed(results: &Results) -> impl Iterator<Item = &TestId> {
    results.tests.iter().filter(|(_, outcome)| outcome.status != TestStatus::Skipped).map(|(id, _)| id)
}

/// Ids with only a name, which match a test in any file.
fn names_only<'i>(ids: impl IntoIterator<Item = &'i TestId>) -> HashSet<TestId> {
    ids.into_iter().map(|id| TestId { name: id.name.clone(), ..TestId::default() }).collect()
}

/// The finding on the tests that [`find`] returned, if there are any.
pub(super) fn finding(tests: &[Lineage], purpose: Purpose) -> Option<Finding> {
    let old: Vec<TestId> = tests.iter().map(|it| test_names::id_of(it.old)).collect();
    let later = tests.iter().flat_map(|it| &it.successors);
    let paths: BTreeSet<String> = later.map(|test| test.path.clone()).collect();
    let verb = plural(tests.len(), "is", "are");
    let (names, files) = (names(&old), summarize(&paths));
    let message = format!("{names} ran before, and {verb} now in {files}, where no check runs a test");
    let alternative = match purpose {
        Purpose::Order => "unless the operator accepts that they do not run",
        Purpose::Proof => "or name a command that runs them all with --test",
    };
    let hint = format!("keep the tests where the command finds them, {alternative}");
    (!tests.is_empty()).then(|| Finding::new(FindingCode::TestsWeakened, message, hint).with_paths(paths))
}
