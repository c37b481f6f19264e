//! The outcome of each test in one run of a command, across all the runners that it started.

mod unresolved;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

pub use counterfoil_syntax::TestId;
use serde::{Deserialize, Serialize};

/// Ordered so that if a test is reported twice, the greater status wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TestStatus {
    /// Skipped, ignored, marked as to-do, or expected to fail.
    Skipped,
    Passed,
    /// It failed because a module, a name or a signature that it uses does not exist. In a compiled
    /// language it would not have built.
    Unresolved,
    Failed,
}

impl TestStatus {
    pub fn is_red(self) -> bool {
        matches!(self, Self::Failed | Self::Unresolved)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestOutcome {
    pub status: TestStatus,
    /// One line on why it failed or was skipped. May be empty.
    pub message: String,
}

impl TestOutcome {
    /// A failure is unresolved if its message says so.
    pub(crate) fn new(status: TestStatus, message: String) -> Self {
        let is_unresolved = status == TestStatus::Failed && unresolved::is_unresolved(&message);
        Self { status: if is_unresolved { TestStatus::Unresolved } else { status }, message }
    }
}

/// Tests that could not be compiled, imported or collected, and so have no outcomes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoadError {
    /// A file relative to the repository's root, a package or a target.
    pub place: String,
    pub message: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Results {
    #[serde(with = "pairs")]
    pub tests: BTreeMap<TestId, TestOutcome>,
    pub load_errors: Vec<LoadError>,
    /// A runner with per-test results ran, though it may have found no test.
    #[serde(default)]
    pub is_recorded: bool,
    /// A runner started, and never reached its summary.
    pub is_unfinished: bool,
    /// A runner stopped at a failure, and left tests unrun.
    pub stopped_early: bool,
    /// A runner failed for a reason other than a test, such as a coverage threshold or a crash in a hook.
    pub has_other_failure: bool,
}

impl Results {
    pub fn status(&self, test: &TestId) -> Option<TestStatus> {
        self.tests.get(test).map(|outcome| outcome.status)
    }

    pub fn red(&self) -> impl Iterator<Item = &TestId> {
        self.tests.iter().filter(|(_, outcome)| outcome.status.is_red()).map(|(test, _)| test)
    }

    pub fn passed(&self) -> impl Iterator<Item = &TestId> {
        self.tests.iter().filter(|(_, outcome)| outcome.status == TestStatus::Passed).map(|(test, _)| test)
    }

    pub fn has_red(&self) -> bool {
        self.red().next().is_some() || !self.load_errors.is_empty()
    }

    pub(crate) fn add(&mut self, test: TestId, outcome: TestOutcome) {
        self.is_recorded = true;
        match self.tests.entry(test) {
            Entry::Occupied(old) if old.get().status >= outcome.status => {}
            entry => _ = entry.insert_entry(outcome),
        }
    }

    pub(crate) fn add_load_error(&mut self, place: String, message: String) {
        self.is_recorded = true;
        if self.load_errors.iter().all(|other| other.place != place) {
            self.load_errors.push(LoadError { place, message });
        }
    }
}

/// Serialises the map as a list of pairs, since JSON keys must be strings.
mod pairs {
    use super::*;

    type Tests = BTreeMap<TestId, TestOutcome>;

    pub fn serialize<S: serde::Serializer>(tests: &Tests, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(tests)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Tests, D::Error> {
        Vec::deserialize(from).map(BTreeMap::from_iter)
    }
}
