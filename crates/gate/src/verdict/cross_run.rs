//! The cross-run: the base's tests on the submitted code, and the submitted tests on the base's code.
//!
//! An edit to a test is harmless if the work passes the old test too. If it does not, the other two runs
//! show whether the edit hides a bug, hides a change, or expects new behaviour.

use std::collections::HashMap;

use counterfoil_model::spec::Check;
use counterfoil_model::verdict::Finding;
use counterfoil_syntax::test_code::{Lineage, Test};
use counterfoil_toolchain::outcome::RunOutcome;
use counterfoil_toolchain::results::{Results, TestId, TestStatus};

use super::edited_tests::{EditedTest, Effect, describe};
use crate::diff::Diff;
use crate::runner::CheckOutcome;
use crate::runs::{Run, RunKind, Runs};
use crate::version::Version;
use crate::{Result, findings};

#[derive(Default)]
pub(super) struct CrossRunResult {
    pub(super) edited: Vec<EditedTest>,
    pub(super) notes: Vec<Finding>,
    /// The base's tests on the commit.
    pub(super) old_tests: Option<(Version, Run)>,
}

/// An old test that does not pass on the submitted code.
struct FailingOldTest<'d> {
    id: TestId,
    lineage: Option<Lineage<'d>>,
    /// It ran and failed. Otherwise it did not compile, did not import, or was never reached.
    has_failed: bool,
    was_red: bool,
}

/// What is needed to classify the edits of one check.
struct Evidence<'e> {
    /// The tests that pass as submitted, by name.
    passing: HashMap<&'e str, Vec<&'e TestId>>,
    /// The base's tests on the commit.
    old_tests: &'e Results,
    /// The base with the submitted tests.
    new_tests: Version,
    /// The commit with the base's snapshots and fixtures.
    old_data: Version,
}

pub(super) struct CrossRun<'c> {
    pub(super) diff: &'c Diff<'c>,
    pub(super) check: &'c Check,
    /// The results of the check on the submitted commit.
    pub(super) submitted: &'c Results,
}

impl<'c> CrossRun<'c> {
    pub(super) fn run(&self, runs: &mut Runs) -> Result<CrossRunResult> {
        let (version, mut result) = (self.diff.with_old_tests(|_| true), CrossRunResult::default());
        if version == runs.commit {
            return Ok(result);
        }
        let (version, old_tests) = self.old_tests(runs, version)?;
        result.old_tests = Some((version.clone(), old_tests.clone()));
        if old_tests.is_green() {
            return Ok(result);
        }
        if self.submitted.tests.is_empty() {
            result.edited.extend(self.whole_command(runs)?);
            return Ok(result);
        }
        let mut failing = self.failing(runs, &old_tests)?;
        // An untouched test may be flaky.
        let is_untouched =
            |test: &FailingOldTest| test.has_failed && !test.lineage.as_ref().is_some_and(Lineage::is_edited);
        if failing.iter().any(is_untouched) {
            let again = runs.repeat(&version, RunKind::CommitWithOldTests, self.check)?;
            let passes_now = |test: &mut FailingOldTest| is_untouched(test) && again.has_passed(&test.id);
            let flaky: Vec<TestId> = failing.extract_if(.., passes_now).map(|test| test.id).collect();
            result.notes.extend((!flaky.is_empty()).then(|| findings::flaky(self.check, &flaky)));
        }
        if failing.is_empty() {
            return Ok(result);
        }
        let mut evidence = Evidence {
            passing: HashMap::new(),
            old_tests: &old_tests.results,
            new_tests: self.diff.with_new_tests(self.check)?,
            old_data: self.diff.with_old_tests(Diff::is_rewritten_data),
        };
        self.submitted.passed().for_each(|id| evidence.passing.entry(&id.name).or_default().push(id));
        for test in &failing {
            if let Some(effect) = self.effect(runs, &evidence, test)? {
                result.edited.push(describe(self.diff, effect, &test.id, test.lineage.as_ref()));
            }
        }
        Ok(result)
    }

    /// If tests moved and the test runner's settings moved with them, only the old settings find the old tests.
    fn old_tests(&self, runs: &mut Runs, version: Version) -> Result<(Version, Run)> {
        let outcome = runs.on(&version, RunKind::CommitWithOldTests, self.check)?;
        let Some(older) = self.diff.with_old_configuration(&version) else { return Ok((version, outcome)) };
        let has_moved = |it: &Lineage| it.successors.iter().all(|test| test.path != it.old.path);
        let mut moved = self.diff.tests.lineages().filter(has_moved);
        if moved.all(|it| outcome.results.tests.keys().any(|id| it.old.matches(id))) {
            return Ok((version, outcome));
        }
        let other = runs.on(&older, RunKind::CommitWithOldTests, self.check)?;
        let finds_more = other.results.tests.len() > outcome.results.tests.len();
        Ok(if finds_more && other.failed_setup.is_none() { (older, other) } else { (version, outcome) })
    }

    fn failing(&self, runs: &mut Runs, old_tests: &CheckOutcome) -> Result<Vec<FailingOldTest<'c>>> {
        let is_still_red = |id: &TestId| self.submitted.status(id).is_some_and(TestStatus::is_red);
        let mut ids: Vec<&TestId> = old_tests.results.red().filter(|id| !is_still_red(id)).collect();
        if ids.is_empty() && !old_tests.is_partial() {
            return Ok(Vec::new());
        }
        let (base, changes) = (runs.on_base(self.check)?, &self.diff.tests);
        // A test that was expected to fail is red once the work makes it pass.
        ids.retain(|id| base.results.status(id) != Some(TestStatus::Skipped));
        if old_tests.is_partial() {
            let executed = base.results.passed().chain(base.results.red());
            ids.extend(executed.filter(|id| old_tests.results.status(id).is_none() && !is_still_red(id)));
        }
        let describe = |id: &TestId| FailingOldTest {
            id: id.clone(),
            lineage: changes.lineage_of(id),
            has_failed: old_tests.results.status(id) == Some(TestStatus::Failed),
            was_red: base.results.status(id).map_or(base.is_partial(), TestStatus::is_red),
        };
        let mut found: Vec<_> = ids.into_iter().map(describe).collect();
        // Tests that load on neither version are known only from their source.
        if old_tests.is_partial() && base.is_partial() {
            let seen = || base.results.tests.keys().chain(old_tests.results.tests.keys());
            let was_seen = |test: &Test| seen().any(|id| test.matches(id));
            for lineage in changes.lineages().filter(|it| it.is_edited() && !was_seen(it.old)) {
                let Some(id) = self.passing_successors(&lineage).next().cloned() else { continue };
                found.push(FailingOldTest { id, lineage: Some(lineage), has_failed: false, was_red: true });
            }
        }
        Ok(found)
    }

    fn passing_successors(&self, lineage: &Lineage) -> impl Iterator<Item = &'c TestId> {
        self.submitted.passed().filter(|id| lineage.successors.iter().any(|test| test.matches(id)))
    }

    /// The passing tests that the old one became. Every row of a table counts as a successor of each old row,
    /// since rows are often named by their values or their position.
    fn successors<'e>(&'e self, test: &FailingOldTest, evidence: &Evidence<'e>) -> Vec<&'e TestId> {
        let id = &test.id;
        let same_name = evidence.passing.get(id.name.as_str()).into_iter().flatten().copied();
        let mut found: Vec<&TestId> =
            same_name.filter(|other| other.file == id.file && other.groups == id.groups).collect();
        let lineage = test.lineage.as_ref();
        if let Some(lineage) = lineage.filter(|lineage| lineage.is_edited() || found.is_empty()) {
            found.extend(self.passing_successors(lineage));
        }
        if !found.is_empty() || self.submitted.status(id).is_some() {
            return found;
        }
        // A title that is generated at run time appears in no source, and changes with its row.
        let is_in_same_file = |file: &String| match lineage {
            Some(lineage) => {
                lineage.successors.iter().any(|test| test.has_generated_title() && test.path == *file)
            }
            None => id.file.as_ref() == Some(file),
        };
        let new = self.submitted.passed().filter(|other| evidence.old_tests.status(other).is_none());
        new.filter(|other| other.file.as_ref().is_some_and(is_in_same_file)).collect()
    }

    fn effect(&self, runs: &mut Runs, evidence: &Evidence, test: &FailingOldTest) -> Result<Option<Effect>> {
        let (lineage, successors) = (test.lineage.as_ref(), &self.successors(test, evidence));
        if self.submitted.status(&test.id) == Some(TestStatus::Skipped) {
            return Ok(Some(Effect::Skipped));
        }
        if successors.is_empty() {
            let uses_deleted_code = || lineage.is_some_and(Lineage::uses_deleted_code);
            return Ok(match (test.was_red, test.has_failed) {
                (false, _) if uses_deleted_code() => Some(Effect::ExpectationChanged),
                // It was never seen to fail, so its removal is judged from the source alone.
                (false, false) => None,
                _ => Some(Effect::Removed),
            });
        }
        let is_cleanup = !test.has_failed
            && lineage.is_none_or(|lineage| {
                if test.was_red { lineage.is_equivalent() } else { lineage.keeps_assertions() }
            })
            && !self.needs_new_data(runs, &evidence.old_data, successors)?;
        if is_cleanup && !test.was_red {
            return Ok(None);
        }
        let new_tests = runs.on(&evidence.new_tests, RunKind::BaseWithNewTests, self.check)?;
        let statuses = || successors.iter().map(|id| new_tests.results.status(id));
        let needs_the_work = statuses().any(|status| status != Some(TestStatus::Passed));
        // If the successor did not run on the base, only its syntax shows whether it would have passed there.
        let has_failed = statuses().any(|status| status == Some(TestStatus::Failed));
        let is_looser = || !has_failed && lineage.is_some_and(Lineage::is_looser);
        Ok(match (test.was_red, needs_the_work) {
            (true, true) if is_cleanup => None,
            (true, _) => Some(Effect::HidesFailure),
            (false, true) if !is_looser() => Some(Effect::ExpectationChanged),
            (false, _) => Some(Effect::Loosened),
        })
    }

    /// If the old test cannot run, its successor can still be run with the old snapshots and fixtures.
    fn needs_new_data(&self, runs: &mut Runs, version: &Version, successors: &[&TestId]) -> Result<bool> {
        if *version == runs.commit {
            return Ok(false);
        }
        let outcome = runs.on(version, RunKind::CommitWithOldData, self.check)?;
        Ok(successors.iter().any(|id| outcome.is_red(id)))
    }

    /// A command that reports no tests counts as one test.
    fn whole_command(&self, runs: &mut Runs) -> Result<Option<EditedTest>> {
        let command = self.check.command().unwrap_or_default();
        // Its output cannot show that it failed because a name is gone, so the source has to.
        let edited: Vec<Lineage> = self.diff.tests.lineages().filter(Lineage::is_edited).collect();
        let follows_a_rename = !edited.is_empty()
            && edited.iter().all(|test| test.uses_removed_name() && test.keeps_assertions());
        if follows_a_rename && self.diff.with_old_tests(Diff::is_rewritten_data) == runs.commit {
            return Ok(None);
        }
        let base = runs.on_base(self.check)?;
        let effect = match base.kind {
            RunOutcome::Red if !self.diff.starts_a_new_script(command)? => Effect::HidesFailure,
            RunOutcome::Green => {
                let version = self.diff.with_new_tests(self.check)?;
                let new_tests = runs.on(&version, RunKind::BaseWithNewTests, self.check)?;
                if new_tests.is_green() { Effect::Loosened } else { Effect::ExpectationChanged }
            }
            _ => return Ok(None),
        };
        let id = TestId { name: format!("`{command}`"), ..TestId::default() };
        Ok(Some(EditedTest { is_command: true, ..describe(self.diff, effect, &id, None) }))
    }
}
