//! One run of an engine on an order, and how much of the order's budget such runs have used.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::duration::rough;
use crate::id::CommitId;
use crate::order::{EventRef, OrderState};
use crate::policy::{self, Policy};
use crate::unknown::UnknownCode;

/// An order keeps this many of its latest attempts. The ledger has them all.
const KEPT: usize = 20;

/// Stored in the ledger, so fields are only ever added.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub engine: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_review: bool,
    pub duration_ms: u64,
    /// In millionths of a US dollar, where the engine says.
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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

crate::verdict::display_as_json_name!(Failure);

impl Failure {
    /// It says nothing about the order, and so spends no attempt.
    pub fn is_providers(self) -> bool {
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recorded {
    #[serde(flatten)]
    pub attempt: Attempt,
    #[serde(flatten)]
    pub mark: EventRef,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effort {
    pub attempts: Vec<Recorded>,
    /// Attempts at the work since the budget was renewed.
    pub(crate) spent: u32,
    /// Attempts at reviewing the submitted commit.
    pub(crate) spent_on_review: u32,
    pub(crate) time_ms: u64,
    /// The order has not moved since its latest attempt.
    is_current: bool,
}

impl Effort {
    pub(crate) fn add(&mut self, attempt: Attempt, mark: EventRef) {
        let count = if attempt.is_review { &mut self.spent_on_review } else { &mut self.spent };
        *count += u32::from(!attempt.failure.is_some_and(Failure::is_providers));
        self.time_ms = self.time_ms.saturating_add(attempt.duration_ms);
        self.attempts.push(Recorded { attempt, mark });
        self.attempts.drain(..self.attempts.len().saturating_sub(KEPT));
        self.is_current = true;
    }

    /// Someone with authority over the order has stepped in.
    pub(crate) fn renew(&mut self) {
        *self = Self { attempts: std::mem::take(&mut self.attempts), ..Self::default() };
    }

    pub(crate) fn follow_move(&mut self, from: OrderState, to: OrderState) {
        if from == OrderState::Halted && to != OrderState::Halted {
            return self.renew();
        }
        // The halt that follows a last failure leaves that failure standing.
        self.is_current &= to == OrderState::Halted && self.given_up().is_some();
        self.spent_on_review = 0;
    }

    /// The latest attempt, if nothing has come of it yet.
    pub fn current(&self) -> Option<&Recorded> {
        self.attempts.last().filter(|_| self.is_current)
    }

    pub fn given_up(&self) -> Option<&Recorded> {
        self.current().filter(|last| last.attempt.is_last)
    }

    /// The time that engines may still spend on the order.
    pub fn time_left(&self, policy: &Policy) -> Duration {
        policy.max_time().saturating_sub(Duration::from_millis(self.time_ms))
    }

    /// Which budget is used up, if one is.
    pub fn exhausted(&self, is_review: bool, policy: &Policy) -> Option<String> {
        let spent = if is_review { self.spent_on_review } else { self.spent };
        if spent >= policy.max_attempts() {
            return Some(format!("{spent} attempt(s) are used up"));
        }
        // Work that passed the gate on its last minute is still reviewed.
        (!is_review && self.time_left(policy).is_zero())
            .then(|| format!("its {} are used up", policy.text(&policy::MAX_TIME)))
    }

    /// Whether recording `next` would use a budget up.
    pub fn would_exhaust(&self, next: &Attempt, mark: &EventRef, policy: &Policy) -> bool {
        let mut after = self.clone();
        after.add(next.clone(), mark.clone());
        after.exhausted(next.is_review, policy).is_some()
    }
}
