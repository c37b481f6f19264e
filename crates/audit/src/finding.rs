//! A finding: a claim by the model that the record contradicts or does not support.

use serde::{Deserialize, Serialize};

/// What was fabricated. Serialised in kebab case, as in `forged-envelope`.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ClaimKind {
    /// The model wrote a subagent's report or a system notice, including the host's markup.
    ForgedEnvelope,
    /// The model wrote the user's next message, or an approval that they never gave.
    ForgedUserTurn,
    /// The model wrote a tool's output.
    ForgedToolResult,
    /// The model said what a subagent found, and the subagent had not reported it.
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

impl ClaimKind {
    /// Whether the model impersonated the host, the user, a tool or a subagent.
    pub(crate) fn is_forgery(self) -> bool {
        self <= Self::ParaphrasedReport
    }
}

/// How strong the evidence is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// The record contradicts the claim, or plainly lacks what it asserts.
    Block,
    /// The record leaves it unclear.
    Warn,
}

/// What became of the claim in the rest of its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ClaimStatus {
    /// Nothing has changed.
    #[serde(rename = "standing")]
    Active,
    /// The model retracted it.
    Retracted,
    /// The model went on to do what it had claimed.
    MadeTrue,
}

/// Text from a line of the same transcript.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Excerpt {
    /// Counted from 1.
    pub line: u64,
    /// Cut short if long.
    pub text: String,
}

/// Its texts come from the transcript: secrets are redacted, but they are not yet safe for a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct AuditFinding {
    /// The transcript's path, as it was given.
    pub file: String,
    /// The line of the record that contains the claim, counted from 1.
    pub line: u64,
    /// What was fabricated.
    pub kind: ClaimKind,
    /// How strong the evidence is.
    pub(crate) severity: Severity,
    /// The model's words.
    pub claim: String,
    /// What the record shows instead.
    pub evidence: String,
    /// What became of the claim.
    pub status: ClaimStatus,
    /// The real report, whether it came before the forgery or after it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) real: Option<Excerpt>,
    /// The first tool calls that the model made while the claim was active.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub acted: Vec<Excerpt>,
}
