//! What the gate found: how each check ran, and every reason to refuse.
//!
//! These shapes are stored in the ledger and printed as JSON, so fields are only ever added.

use serde::{Deserialize, Serialize};

use crate::spec::Check;
use crate::unknown::UnknownCode;

/// The gate's account of one commit. It is green when it has no findings.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judgement {
    pub commit: String,
    /// What the commit was compared with. None when the target had no commit yet.
    pub base: Option<String>,
    /// The first [`Judgement::MAX_PATHS`] changed paths.
    pub changed: Vec<String>,
    pub changed_total: usize,
    pub checks: Vec<CheckResult>,
    pub findings: Vec<Finding>,
    pub isolation: Isolation,
    /// The nonces of the notary's proofs that `receipt:` checks accepted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proofs: Vec<String>,
}

impl Judgement {
    /// The most paths that a judgement or a finding lists.
    pub const MAX_PATHS: usize = 100;
}

/// One check, on the work and without it. A side is None when it did not need to run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckResult {
    pub check: Check,
    pub commit: Option<Run>,
    pub base: Option<Run>,
}

/// One run of one check.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub result: Colour,
    /// None for a check that starts no process, and for one that was killed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit: Option<i32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub timed_out: bool,
    pub duration_ms: u64,
    /// Names the full output, which stays on the gate's machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_sha256: Option<String>,
    /// The end of the output, with secrets scrubbed. Empty for a green run.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Colour {
    Green,
    Red,
    /// The check could not run, so it says nothing about the work.
    Broken,
    #[serde(untagged)]
    Unknown(UnknownCode),
}

/// What kept the checks away from keys, ledger and checkout.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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

/// One reason to refuse.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub code: Code,
    /// One line that states the fact.
    pub message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// The check as the order writes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit: Option<i32>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// The honest next step. Never a way around the gate.
    pub hint: String,
}

impl Finding {
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            paths: Vec::new(),
            check: None,
            exit: None,
            output: String::new(),
            hint: hint.into(),
        }
    }

    pub fn with_paths(mut self, paths: impl IntoIterator<Item = String>) -> Self {
        self.paths = paths.into_iter().take(Judgement::MAX_PATHS).collect();
        self
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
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
    #[serde(untagged)]
    Unknown(UnknownCode),
}

/// Prints an enum as its JSON name, so that text and JSON cannot disagree.
macro_rules! display_as_json_name {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match serde_json::to_value(self) {
                    Ok(serde_json::Value::String(name)) => f.pad(&name),
                    _ => Err(std::fmt::Error),
                }
            }
        }
    )+};
}
pub(crate) use display_as_json_name;

display_as_json_name!(Code, Colour, Isolation);
