//! One run of an engine on an order.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::duration::rough;
use crate::id::CommitId;
use crate::unknown::UnknownCode;

/// Stored in the ledger, so fields are only ever added.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub engine: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_review: bool,
    pub duration_ms: u64,
    /// In millionths of a US dollar, if the engine reports it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_micro_usd: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// The failure in the engine's own words, scrubbed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// What the engine left, or what it reviewed.
    pub commit: CommitId,
    /// What it started from.
    pub base: Option<CommitId>,
    /// The ledger path of its report.
    pub report: Option<String>,
    /// It failed, and the budget has no room for another.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_last: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Failure {
    Auth,
    Quota,
    RateLimit,
    /// The provider cannot be reached, or answers with an error of its own.
    Unavailable,
    Timeout,
    Crash,
    Empty,
    #[serde(untagged)]
    Unknown(UnknownCode),
}

crate::macros::display_as_json_name!(Failure);

impl Failure {
    /// The provider failed, which is not the order's fault and does not count as an attempt.
    pub fn is_provider_error(self) -> bool {
        matches!(self, Self::Auth | Self::Quota | Self::RateLimit | Self::Unavailable)
    }
}

impl fmt::Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "on {} in {}", self.engine, rough(Duration::from_millis(self.duration_ms)))?;
        if let Some(cost) = self.cost_micro_usd {
            write!(f, ", ${:.4}", cost as f64 / 1e6)?;
        }
        self.failure.map_or(Ok(()), |failure| write!(f, ": {failure}: {}", self.detail))
    }
}
