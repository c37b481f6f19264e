//! Counts and names the tests of a verdict.

use std::collections::{BTreeSet, HashSet};

use counterfoil_model::text::{one_line, scrub};
use counterfoil_model::verdict::{Evaluation, TestCounts, TestSummary};
use counterfoil_syntax::test_code::{Test, TestChanges};
use counterfoil_toolchain::results::TestId;

use super::commit_run::CommitRun;
use crate::test_names::{self, function};

/// What the runs showed. An added or edited test counts only if a check ran it.
pub(super) fn of(on_commit: &[CommitRun], fixed: &BTreeSet<TestId>, changes: &TestChanges) -> TestSummary {
    let results = || on_commit.iter().map(|it| &it.outcome.results);
    let seen: BTreeSet<&TestId> = results().flat_map(|results| results.tests.keys()).collect();
    // Subtests are counted with their test. Parameter rows have no parent, and each counts.
    let names = |ids: BTreeSet<&TestId>| -> Vec<String> {
        let parents: HashSet<_> = ids.iter().filter(|id| id.case.is_none()).map(|id| function(id)).collect();
        let is_counted = |id: &&TestId| id.case.is_none() || !parents.contains(&function(id));
        test_names::distinct(ids.into_iter().filter(is_counted))
    };
    let is_seen = |test: &&Test| {
        let is_generated = |id: &TestId| test.has_generated_title() && id.file.as_ref() == Some(&test.path);
        seen.iter().any(|id| test.matches(id) || is_generated(id))
    };
    let were_run = |tests: &[&Test]| {
        test_names::distinct(&Vec::from_iter(tests.iter().copied().filter(is_seen).map(test_names::id_of)))
    };
    let passed = names(results().flat_map(|results| results.passed()).collect()).len();
    let broken = on_commit.iter().flat_map(|it| &it.broken).collect();
    let (added, edited) = (were_run(&changes.added()), were_run(&changes.edited()));
    let lists = [names(fixed.iter().collect()), names(broken), added, edited];
    let [fixed, broken, added, edited] = lists.each_ref().map(Vec::len);
    let counts = TestCounts { fixed, broken, added, edited, passed };
    let shown = |names: Vec<String>| {
        names.iter().take(Evaluation::MAX_PATHS).map(|name| one_line(&scrub(name), 200)).collect()
    };
    let [fixed, broken, added, edited] = lists.map(shown);
    TestSummary { fixed, broken, added, edited, counts }
}
