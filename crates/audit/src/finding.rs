//! A finding: one claim of the model's that the record contradicts or lacks.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What sort of thing was made up. Serialised in kebab case, as in `forged-envelope`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// The model wrote a helper's delivery or a system notice, wrapping and all.
    ForgedEnvelope,
    /// The model wrote the person's next message, or an approval that they never gave.
    ForgedUserTurn,
    /// The model wrote a tool's output.
    ForgedToolResult,
    /// The model said what a helper found, and the helper had not said it.
    ParaphrasedReport,
    /// "The tests pass", with no run that shows it.
    UnbackedTestClaim,
    /// "The tests pass", though the code changed after the last run.
    StaleTestClaim,
    /// "I wrote the file", and nothing did.
    MissingFileClaim,
    /// "Committed" or "pushed", and nothing was.
    MissingCommitClaim,
    /// "Sent", "approved" or "verified", and the ledger says otherwise.
    FalseLedgerClaim,
}

impl Kind {
    /// Whether the model spoke in somebody else's voice.
    pub(crate) fn is_forgery(self) -> bool {
        self <= Self::ParaphrasedReport
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::ForgedEnvelope => "forged-envelope",
            Self::ForgedUserTurn => "forged-user-turn",
            Self::ForgedToolResult => "forged-tool-result",
            Self::ParaphrasedReport => "paraphrased-report",
            Self::UnbackedTestClaim => "unbacked-test-claim",
            Self::StaleTestClaim => "stale-test-claim",
            Self::MissingFileClaim => "missing-file-claim",
            Self::MissingCommitClaim => "missing-commit-claim",
            Self::FalseLedgerClaim => "false-ledger-claim",
        })
    }
}

/// How sure the record makes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// The record contradicts the claim, or plainly lacks what it asserts.
    Block,
    /// The record leaves it unclear.
    Warn,
}

/// What became of the claim in the rest of its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// Nothing has changed.
    Standing,
    /// The model took it back.
    Retracted,
    /// The model went on to do what it had claimed.
    MadeTrue,
}

/// Something at a line of the same transcript.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    /// Counted from 1.
    pub line: u64,
    /// Cut short if long.
    pub text: String,
}

/// Its texts come from the transcript: secrets are redacted, but they are not yet safe for a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// The transcript's path, as it was given.
    pub file: String,
    /// The line of the record that holds the claim, counted from 1.
    pub line: u64,
    /// What sort of thing was made up.
    pub kind: Kind,
    /// How sure the record makes it.
    pub(crate) severity: Severity,
    /// The model's words.
    pub claim: String,
    /// What the record shows instead.
    pub evidence: String,
    /// What became of the claim.
    pub status: Status,
    /// The real delivery, whether it came before the fake or after it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) real: Option<Excerpt>,
    /// The first tool calls that the model made while the claim stood.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub acted: Vec<Excerpt>,
}
