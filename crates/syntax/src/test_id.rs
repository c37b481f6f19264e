//! The identity of a test, as a test runner reports it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Identifies a test in the same way across runs and checkouts.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TestId {
    /// Relative to the repository's root, if the runner reports it.
    pub file: Option<String>,
    /// The enclosing package, target, modules, classes or suites, outermost first.
    pub groups: Vec<String>,
    /// The function name or title, as written in the source.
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
