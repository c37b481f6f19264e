//! No green without a red: which tests the work fixed, and whether they only failed to import or compile before.

use std::collections::HashSet;

use counterfoil_model::spec::Check;
use counterfoil_syntax::test_code::Test;
use counterfoil_toolchain::results::{Results, TestId, TestStatus};

use crate::Result;
use crate::diff::Diff;
use crate::runner::CheckOutcome;
use crate::runs::{RunKind, Runs};
use crate::test_names::function;

/// What one check shows about the work.
pub(super) enum Red {
    /// It fails without the work. These are its failing tests, if it reports any.
    Seen(Vec<TestId>),
    /// It passes without the work.
    None,
    /// These tests do not load without the work, but they pass even if its code does nothing.
    Vacuous(Vec<TestId>),
}

/// One check that passes with the work, and its run without the work.
#[derive(Clone, Copy)]
pub(super) struct RedCheck<'c> {
    pub(super) diff: &'c Diff<'c>,
    pub(super) check: &'c Check,
    pub(super) submitted: &'c CheckOutcome,
    pub(super) without: &'c CheckOutcome,
    /// The tests that the work added or edited.
    pub(super) touched: &'c [&'c Test],
}

impl RedCheck<'_> {
    /// `old_tests` has the results of the base's tests on the commit, if they were run.
    pub(super) fn red(&self, runs: &mut Runs, old_tests: Option<&Results>) -> Result<Red> {
        let before = &self.without.results;
        let (mut failed, mut unresolved): (Vec<_>, Vec<_>) =
            self.fixed(old_tests).into_iter().partition(|id| before.status(id) == Some(TestStatus::Failed));
        unresolved.extend(self.not_loaded());
        if !failed.is_empty() {
            failed.extend(unresolved);
            return Ok(Red::Seen(failed));
        }
        if unresolved.is_empty() {
            // A failure that the commit has too is not one that the work fixed.
            let is_fixed = !self.without.is_green() && self.submitted.is_green();
            let is_by_test = before.red().next().is_some() && matches!(self.check, Check::Test { .. });
            return Ok(if is_fixed && !is_by_test { Red::Seen(Vec::new()) } else { Red::None });
        }
        let Some(gutted) = self.diff.gutted() else {
            // With no code changed, a test that only moved was missed by the base's settings, and was never red.
            let is_new_file = |file: &String| self.diff.edit(file).is_some_and(|it| it.before.is_none());
            unresolved.retain(|id| !id.file.as_ref().is_some_and(is_new_file) || self.is_touched(id));
            return Ok(if unresolved.is_empty() { Red::None } else { Red::Seen(unresolved) });
        };
        let outcome = runs.on(&gutted, RunKind::Gutted, self.check)?;
        let (vacuous, meaningful): (Vec<_>, Vec<_>) =
            unresolved.into_iter().partition(|id| outcome.has_passed(id));
        Ok(if meaningful.is_empty() { Red::Vacuous(vacuous) } else { Red::Seen(meaningful) })
    }

    pub(super) fn is_touched(&self, id: &TestId) -> bool {
        self.touched.iter().any(|test| test.matches(id))
    }

    /// The tests that are red without the work, and pass with it. A renamed one passes under its old name.
    pub(super) fn fixed(&self, old_tests: Option<&Results>) -> Vec<TestId> {
        let passes = |id: &&TestId| {
            self.submitted.results.status(id).or_else(|| old_tests?.status(id)) == Some(TestStatus::Passed)
        };
        self.without.results.red().filter(passes).cloned().collect()
    }

    /// The passing tests that did not even load without the work.
    fn not_loaded(&self) -> Vec<TestId> {
        // Any other check runs on the base with the base's tests, where a new test is missing whatever it tests.
        if !self.without.is_partial() && !matches!(self.check, Check::Test { .. }) {
            return Vec::new();
        }
        let known: HashSet<_> = self.without.results.tests.keys().map(function).collect();
        let absent = self.submitted.results.passed().filter(|id| !known.contains(&function(id)));
        let (touched, others): (Vec<_>, Vec<_>) = absent.cloned().partition(|id| self.is_touched(id));
        // One test that does not compile keeps its whole package from loading.
        if touched.is_empty() { others } else { touched }
    }

    /// Work on tests alone has no code to take away. Instead, its tests must fail once all the code is gutted.
    pub(super) fn red_with_all_gutted(&self, runs: &mut Runs) -> Result<Red> {
        let own: Vec<TestId> =
            self.submitted.results.passed().filter(|id| self.is_touched(id)).cloned().collect();
        let gutted = if own.is_empty() { None } else { self.diff.all_gutted()? };
        let Some(gutted) = gutted else { return Ok(Red::None) };
        let outcome = runs.on(&gutted, RunKind::Gutted, self.check)?;
        let detects = |id: &TestId| match outcome.results.status(id) {
            Some(status) => status.is_red(),
            None => self.touched.iter().any(|test| test.matches(id) && test.asserts()),
        };
        Ok(if own.iter().any(detects) { Red::Seen(Vec::new()) } else { Red::Vacuous(own) })
    }
}
