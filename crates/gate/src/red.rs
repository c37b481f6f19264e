//! No green without a red: which tests the work turned, and whether a failure to import or compile was all.

use std::collections::HashSet;

use counterfoil_model::spec::Check;
use counterfoil_syntax::test_code::Test;
use counterfoil_toolchain::outcome::RunOutcome;
use counterfoil_toolchain::results::{Results, TestId, TestStatus};

use crate::Error;
use crate::bench::Ran;
use crate::difference::Difference;
use crate::listing::Listing;
use crate::runs::{Place, Runs};

/// What one check shows of the work.
pub(crate) enum Red {
    /// It fails without the work. These are its tests that do, if it names any.
    Seen(Vec<TestId>),
    /// It passes without the work.
    None,
    /// These tests do not load without the work, and they pass however little its code does.
    Hollow(Vec<TestId>),
}

#[derive(Clone, Copy)]
pub(crate) struct Control<'c> {
    pub(crate) difference: &'c Difference<'c>,
    pub(crate) check: &'c Check,
    pub(crate) submitted: &'c Ran,
    pub(crate) without: &'c Ran,
    pub(crate) touched: &'c [&'c Test],
}

impl Control<'_> {
    /// `old_tests` is the base's tests on the commit, where that run was made.
    pub(crate) fn red(&self, runs: &mut Runs, old_tests: Option<&Results>) -> Result<Red, Error> {
        let before = &self.without.results;
        let (mut failed, mut unresolved): (Vec<TestId>, Vec<TestId>) =
            self.turned(old_tests).into_iter().partition(|id| before.status(id) == Some(TestStatus::Failed));
        unresolved.extend(self.unloaded());
        if !failed.is_empty() {
            failed.extend(unresolved);
            return Ok(Red::Seen(failed));
        }
        if unresolved.is_empty() {
            // A failure that the commit shares is not one that the work turned.
            let is_turned =
                self.without.reading != RunOutcome::Green && self.submitted.reading == RunOutcome::Green;
            let is_by_test = before.red().next().is_some() && matches!(self.check, Check::Test { .. });
            return Ok(if is_turned && !is_by_test { Red::Seen(Vec::new()) } else { Red::None });
        }
        let Some(gutted) = self.difference.gutted() else {
            // With no code changed, a test that only moved was missed by the base's settings, and was never red.
            let has_moved = |id: &TestId| {
                let is_new_file =
                    |file: &String| self.difference.edit(file).is_some_and(|it| it.before.is_none());
                id.file.as_ref().is_some_and(is_new_file) && !self.touched.iter().any(|test| test.matches(id))
            };
            unresolved.retain(|id| !has_moved(id));
            return Ok(if unresolved.is_empty() { Red::None } else { Red::Seen(unresolved) });
        };
        let ran = runs.on(&gutted, Place::Gutted, self.check)?;
        let (hollow, pinning): (Vec<TestId>, Vec<TestId>) =
            unresolved.into_iter().partition(|id| ran.results.status(id) == Some(TestStatus::Passed));
        Ok(if pinning.is_empty() { Red::Hollow(hollow) } else { Red::Seen(pinning) })
    }

    /// The tests that are red without the work, and pass. One that was renamed passes under its old name.
    pub(crate) fn turned(&self, old_tests: Option<&Results>) -> Vec<TestId> {
        let passes = |id: &&TestId| {
            self.submitted.results.status(id).or_else(|| old_tests?.status(id)) == Some(TestStatus::Passed)
        };
        self.without.results.red().filter(passes).cloned().collect()
    }

    /// The passing tests that could not even be tried without the work.
    fn unloaded(&self) -> Vec<TestId> {
        // Any other check meets the base with the base's tests, where a new test is missing whatever it tests.
        if !self.without.is_partial() && !matches!(self.check, Check::Test { .. }) {
            return Vec::new();
        }
        let known: HashSet<_> = self.without.results.tests.keys().map(function).collect();
        let absent = self.submitted.results.passed().filter(|id| !known.contains(&function(id)));
        let (touched, others): (Vec<TestId>, Vec<TestId>) =
            absent.cloned().partition(|id| self.touched.iter().any(|test| test.matches(id)));
        // One test that does not compile takes its whole package with it.
        if touched.is_empty() { others } else { touched }
    }

    /// For work on tests alone, which has no code to take away: its tests must fail once all the code is gutted.
    pub(crate) fn red_with_all_gutted(&self, runs: &mut Runs, after: &Listing) -> Result<Red, Error> {
        let is_own = |id: &&TestId| self.touched.iter().any(|test| test.matches(id));
        let own: Vec<TestId> = self.submitted.results.passed().filter(is_own).cloned().collect();
        let gutted = if own.is_empty() { None } else { self.difference.all_gutted(after)? };
        let Some(gutted) = gutted else { return Ok(Red::None) };
        let ran = runs.on(&gutted, Place::Gutted, self.check)?;
        let notices = |id: &TestId| match ran.results.status(id) {
            Some(status) => status.is_red(),
            None => self.touched.iter().any(|test| test.matches(id) && test.asserts()),
        };
        Ok(if own.iter().any(notices) { Red::Seen(Vec::new()) } else { Red::Hollow(own) })
    }
}

/// A test, whichever of its rows or subtests is meant.
pub(crate) fn function(id: &TestId) -> (&Option<String>, &[String], &str) {
    (&id.file, &id.groups, &id.name)
}
