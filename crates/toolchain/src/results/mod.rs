//! Each test's outcome in one run of a command, whichever runners that command started.

mod events;
mod finished;
pub(crate) mod junit;
mod recorder;
mod reports;
mod unresolved;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use events::Titles;
pub(crate) use finished::Finished;
pub use recorder::Recorder;
pub(crate) use recorder::{Hooks, Recording};

/// Names one test in the same way in every run and in every checkout.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TestId {
    /// From the repository's root, where the runner tells.
    pub file: Option<String>,
    /// What else tells it from its namesakes, outermost first: package, target, modules, classes or suites.
    pub groups: Vec<String>,
    /// The function's name or the title, as the source has it.
    pub name: String,
    /// One row of a parameterized test, or a subtest.
    pub case: Option<String>,
}

impl fmt::Display for TestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.case.as_ref().map_or(Ok(()), |case| write!(f, "[{case}]"))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Passed,
    Failed,
    /// It failed because a module, a name or a signature that it uses does not exist. In a compiled
    /// language it would not have built.
    Unresolved,
    /// Skipped, ignored, to do, or expected to fail.
    Skipped,
}

impl Status {
    pub fn is_red(self) -> bool {
        matches!(self, Self::Failed | Self::Unresolved)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    pub status: Status,
    /// One line on why it is red or was skipped. It may be empty.
    pub message: String,
}

impl Outcome {
    /// A failure is unresolved if its message says so.
    pub(crate) fn new(status: Status, message: String) -> Self {
        let is_unresolved = status == Status::Failed && unresolved::is_unresolved(&message);
        Self { status: if is_unresolved { Status::Unresolved } else { status }, message }
    }

    /// Of two reports of one test, the one with the higher rank holds.
    fn rank(&self) -> u8 {
        match self.status {
            Status::Skipped => 0,
            Status::Passed => 1,
            Status::Unresolved => 2,
            Status::Failed => 3,
        }
    }
}

/// Tests that could not be compiled, imported or collected, and so have no outcomes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoadError {
    /// A file from the repository's root, a package or a target.
    pub place: String,
    pub message: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Results {
    #[serde(with = "pairs")]
    pub tests: BTreeMap<TestId, Outcome>,
    pub load_errors: Vec<LoadError>,
    /// A runner with per-test results ran, though it may have found no test.
    #[serde(default)]
    pub is_recorded: bool,
    /// A runner started, and never reached its summary.
    pub is_unfinished: bool,
    /// A runner stopped at a failure, and left tests unrun.
    pub stopped_early: bool,
    /// A runner failed for a reason that is no test's, such as a coverage threshold or a crash in a hook.
    pub has_other_failure: bool,
}

impl Results {
    pub fn status(&self, test: &TestId) -> Option<Status> {
        self.tests.get(test).map(|outcome| outcome.status)
    }

    pub fn red(&self) -> impl Iterator<Item = &TestId> {
        self.tests.iter().filter(|(_, outcome)| outcome.status.is_red()).map(|(test, _)| test)
    }

    pub fn passed(&self) -> impl Iterator<Item = &TestId> {
        self.tests.iter().filter(|(_, outcome)| outcome.status == Status::Passed).map(|(test, _)| test)
    }

    /// Whether a test is red or could not be loaded.
    pub fn has_red(&self) -> bool {
        self.red().next().is_some() || !self.load_errors.is_empty()
    }

    pub(crate) fn add(&mut self, test: TestId, outcome: Outcome) {
        self.is_recorded = true;
        match self.tests.entry(test) {
            Entry::Occupied(old) if old.get().rank() >= outcome.rank() => {}
            entry => drop(entry.insert_entry(outcome)),
        }
    }

    pub(crate) fn add_load_error(&mut self, error: LoadError) {
        self.is_recorded = true;
        if self.load_errors.iter().all(|other| other.place != error.place) {
            self.load_errors.push(error);
        }
    }
}

/// A map as a list, since JSON's keys are strings.
mod pairs {
    use super::*;

    pub fn serialize<S: serde::Serializer>(
        tests: &BTreeMap<TestId, Outcome>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        to.collect_seq(tests)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(
        from: D,
    ) -> Result<BTreeMap<TestId, Outcome>, D::Error> {
        Vec::deserialize(from).map(BTreeMap::from_iter)
    }
}
