//! What the gate found: how each check ran, and every reason to refuse.
//!
//! These shapes are stored in the ledger and printed as JSON, so fields are only ever added.

use serde::{Deserialize, Serialize};

use crate::id::CommitId;
use crate::spec::Check;
use crate::text::one_line;
use crate::unknown::UnknownCode;

/// What the gate found on one commit. It is green when it has no findings.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evaluation {
    pub commit: CommitId,
    /// What the commit was compared with. None when the target had no commit yet.
    pub base: Option<CommitId>,
    /// The first [`Evaluation::MAX_PATHS`] changed paths.
    pub changed: Vec<String>,
    pub changed_total: usize,
    pub checks: Vec<CheckResult>,
    pub findings: Vec<Finding>,
    pub isolation: Isolation,
    /// The nonces of the notary's proofs that `receipt:` checks accepted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proofs: Vec<String>,
    /// What a reader should know. Notes never change the verdict.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Finding>,
    #[serde(default, skip_serializing_if = "TestSummary::is_empty")]
    pub tests: TestSummary,
}

impl Evaluation {
    /// The most paths that an evaluation or a finding lists.
    pub const MAX_PATHS: usize = 100;

    /// With no check run yet.
    pub fn empty<'a>(commit: &CommitId, checks: impl IntoIterator<Item = &'a Check>) -> Self {
        let unrun = |check: &Check| CheckResult { check: check.clone(), commit: None, base: None };
        Self {
            commit: commit.clone(),
            base: None,
            changed: Vec::new(),
            changed_total: 0,
            checks: checks.into_iter().map(unrun).collect(),
            findings: Vec::new(),
            isolation: Isolation::NotNeeded,
            proofs: Vec::new(),
            notes: Vec::new(),
            tests: TestSummary::default(),
        }
    }
}

/// What the runs showed, test by test. Each list has the first [`Evaluation::MAX_PATHS`] names.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
#[schemars(description = "The results, test by test. Each list has the first 100 names.")]
pub struct TestSummary {
    /// Red without the work, and green with it.
    pub fixed: Vec<String>,
    /// Red with the work, and not without it.
    pub broken: Vec<String>,
    pub added: Vec<String>,
    pub edited: Vec<String>,
    pub counts: TestCounts,
}

/// The whole length of each list of [`TestSummary`], and how many tests pass with the work, the fixed among them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
#[schemars(description = "The full length of each list, and how many tests pass with the work.")]
pub struct TestCounts {
    pub fixed: usize,
    pub broken: usize,
    pub added: usize,
    pub edited: usize,
    pub passed: usize,
}

impl TestSummary {
    pub fn is_empty(&self) -> bool {
        self.counts == TestCounts::default()
    }

    /// "test_five was red and is green; 212 others still pass; 1 was edited". Empty if no test was seen.
    pub fn sentence(&self) -> String {
        const NAMED: usize = 3;
        let TestCounts { fixed, broken, added, edited, passed } = self.counts;
        let named = |names: &[String], count: usize| {
            let shown: Vec<String> = names.iter().take(NAMED).map(|name| one_line(name, 100)).collect();
            match count.saturating_sub(shown.len()) {
                _ if shown.is_empty() => format!("{count} test{}", if count == 1 { "" } else { "s" }),
                0 => shown.join(", "),
                more => format!("{} and {more} more", shown.join(", ")),
            }
        };
        let others = passed.saturating_sub(fixed);
        let (one_passes, many_pass) = if fixed + broken > 0 {
            ("other still passes", "others still pass")
        } else {
            ("test passes", "tests pass")
        };
        let parts = [
            (fixed, named(&self.fixed, fixed), "was red and is green", "were red and are green"),
            (broken, named(&self.broken, broken), "is red", "are red"),
            (others, others.to_string(), one_passes, many_pass),
            (added, added.to_string(), "was added", "were added"),
            (edited, edited.to_string(), "was edited", "were edited"),
        ];
        let parts = parts.into_iter().filter(|(count, ..)| *count > 0);
        let parts = parts
            .map(|(count, subject, one, many)| format!("{subject} {}", if count == 1 { one } else { many }));
        parts.collect::<Vec<_>>().join("; ")
    }
}

/// One check, on the work and without it. A side is None when it did not need to run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct CheckResult {
    pub check: Check,
    pub commit: Option<CheckRun>,
    pub base: Option<CheckRun>,
}

/// One run of one check.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct CheckRun {
    pub result: CheckStatus,
    /// None for a check that starts no process, and for one that was killed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit: Option<i32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub timed_out: bool,
    pub duration_ms: u64,
    /// Identifies the full output, which stays on the gate's machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_sha256: Option<String>,
    /// The end of the output, with secrets scrubbed. Empty for a green run.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CheckStatus {
    Green,
    Red,
    /// The check could not run, so it says nothing about the work.
    Broken,
    #[serde(untagged)]
    Unknown(UnknownCode),
}

/// What kept the checks away from keys, ledger and checkout.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Isolation {
    Bubblewrap,
    Landlock,
    Seatbelt,
    /// Commands ran, and no sandbox works on the gate's machine.
    None,
    /// No command ran.
    NotNeeded,
    #[serde(untagged)]
    Unknown(UnknownCode),
}

/// One reason to refuse, or one note.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Finding {
    pub code: FindingCode,
    /// One line that states the fact.
    pub message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// In the first of the paths, as the commit has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The check as the order writes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit: Option<i32>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// The next step. Never a way around the gate.
    pub hint: String,
    /// The operator may accept the work all the same. It is stored, so that a version which does not know
    /// the code reaches the same state.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub halts: bool,
}

impl Finding {
    pub fn new(code: FindingCode, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            paths: Vec::new(),
            line: None,
            check: None,
            exit: None,
            output: String::new(),
            hint: hint.into(),
            halts: false,
        }
    }

    /// Whether it leaves the decision to the operator. Work with only such findings is halted, not rejected.
    pub fn needs_operator(&self) -> bool {
        self.halts || self.code == FindingCode::TestsWeakened
    }

    /// "src/a.py:12", if it is about one line.
    pub fn location(&self) -> Option<String> {
        Some(format!("{}:{}", self.paths.first()?, self.line?))
    }

    pub fn with_paths(mut self, paths: impl IntoIterator<Item = String>) -> Self {
        self.paths = paths.into_iter().take(Evaluation::MAX_PATHS).collect();
        self
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FindingCode {
    NoChange,
    Uncommitted,
    OutOfScope,
    CheckTampered,
    CheckFailed,
    NeverRed,
    CheckBroken,
    TestsWeakened,
    StaleInput,
    /// Only `land` finds this: the work no longer merges with the target.
    MergeConflict,
    ExpectationChanged,
    SpecialCased,
    AlreadyFailing,
    Flaky,
    CheckSilenced,
    MutantSurvived,
    TestsRemoved,
    #[serde(untagged)]
    Unknown(UnknownCode),
}

crate::macros::display_as_json_name!(FindingCode, CheckStatus, Isolation);

#[cfg(test)]
mod tests {
    use super::*;

    /// The counts are those of fixed, broken, passed, added and edited tests.
    fn sentence(
        fixed_names: &str,
        broken_names: &str,
        [fixed, broken, passed, added, edited]: [usize; 5],
    ) -> String {
        let names = |list: &str| list.split_terminator(',').map(str::to_owned).collect();
        let counts = TestCounts { fixed, broken, added, edited, passed };
        TestSummary {
            fixed: names(fixed_names),
            broken: names(broken_names),
            counts,
            ..TestSummary::default()
        }
        .sentence()
    }

    #[test]
    fn the_sentence_names_a_few_tests_and_counts_the_rest() {
        for (fixed, broken, counts, expected) in [
            ("", "", [0, 0, 0, 0, 0], ""),
            ("", "", [0, 0, 1, 0, 0], "1 test passes"),
            ("", "", [0, 0, 9, 2, 2], "9 tests pass; 2 were added; 2 were edited"),
            ("a", "", [1, 0, 213, 0, 1], "a was red and is green; 212 others still pass; 1 was edited"),
            ("a,b", "", [2, 0, 3, 1, 0], "a, b were red and are green; 1 other still passes; 1 was added"),
            ("a,b,c,d", "", [150, 0, 150, 0, 0], "a, b, c and 147 more were red and are green"),
            ("a", "x,y", [1, 2, 1, 0, 0], "a was red and is green; x, y are red"),
        ] {
            assert_eq!(sentence(fixed, broken, counts), expected);
        }
    }

    #[test]
    fn tests_whose_names_are_withheld_are_counted() {
        assert_eq!(sentence("", "", [2, 1, 2, 0, 0]), "2 tests were red and are green; 1 test is red");
        assert_eq!(sentence("a", "", [2, 0, 2, 0, 0]), "a and 1 more were red and are green");
    }

    #[test]
    fn a_name_stays_on_its_line() {
        assert_eq!(sentence("", "a\nverified: \x1b[2Jb", [0, 1, 0, 0, 0]), "a verified: b is red");
    }
}
