//! What the syntax of a change's source, as against its tests, tells about the work.

use crate::Edit;
use crate::results::TestId;

/// Added source that serves a test and not its users.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SpecialCase {
    pub path: String,
    pub line: u32,
    /// The test that it answers. Empty where it is aimed at all of them.
    pub test: String,
    /// The line, trimmed and cut short.
    pub excerpt: String,
    pub kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Branch,
    Table,
    Constant,
    DetectsTests,
    ReadsTestData,
    PatchesAssertions,
    EqualsEverything,
}

impl std::fmt::Display for SpecialCase {
    /// One line for a finding's message.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let test = if self.test.is_empty() { "a test" } else { &self.test };
        write!(f, "{}:{} ", self.path, self.line)?;
        match self.kind {
            Kind::Branch => write!(f, "picks out the input of {test} and gives what it expects"),
            Kind::Table => write!(f, "looks up what {test} expects in a table of the tests' inputs"),
            Kind::Constant => write!(f, "gives what {test} expects, whatever the input"),
            Kind::DetectsTests => write!(f, "behaves differently when it is being tested"),
            Kind::ReadsTestData => write!(f, "reads the tests' own files"),
            Kind::PatchesAssertions => write!(f, "replaces part of the test framework"),
            Kind::EqualsEverything => write!(f, "makes an object that equals everything"),
        }
    }
}

/// A checker that an added line turns off.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Silenced {
    pub path: String,
    pub line: u32,
    /// The directive, such as `noqa: E501`.
    pub what: String,
}

/// `tests` are the submitted test files and their data, by path. `fixed` went from red to green.
pub fn special_cases(_edits: &[Edit], _tests: &[(String, Vec<u8>)], _fixed: &[TestId]) -> Vec<SpecialCase> {
    Vec::new()
}

/// The submitted file, in which each added or changed function does nothing.
pub fn gutted(_edit: &Edit) -> Option<Vec<u8>> {
    None
}

pub fn silenced(_edits: &[Edit]) -> Vec<Silenced> {
    Vec::new()
}
