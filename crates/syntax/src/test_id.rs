//! The identity of a test, as a test runner reports it.

use std::fmt;

use serde::{Deserialize, Serialize};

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
