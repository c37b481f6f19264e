//! The attempts that engines have made on an order, and how much of its budget they have used.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::attempt::{Attempt, Failure};
use crate::event::EventRef;
use crate::policy::{self, Policy};

/// An order keeps this many of its latest attempts. The ledger has them all.
const KEPT: usize = 20;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordedAttempt {
    #[serde(flatten)]
    pub attempt: Attempt,
    #[serde(flatten)]
    pub mark: EventRef,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effort {
    pub attempts: Vec<RecordedAttempt>,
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
        *count += u32::from(!attempt.failure.is_some_and(Failure::is_provider_error));
        self.time_ms = self.time_ms.saturating_add(attempt.duration_ms);
        self.attempts.push(RecordedAttempt { attempt, mark });
        self.attempts.drain(..self.attempts.len().saturating_sub(KEPT));
        self.is_current = true;
    }

    /// Resets the budget, after the order's author or the operator has intervened.
    pub(crate) fn renew(&mut self) {
        *self = Self { attempts: std::mem::take(&mut self.attempts), ..Self::default() };
    }

    /// Call it when the order changes state.
    pub(crate) fn on_transition(&mut self, was_halted: bool, is_halted: bool) {
        if was_halted && !is_halted {
            return self.renew();
        }
        // A final failure stays current through the halt that it causes.
        self.is_current &= is_halted && self.given_up().is_some();
        self.spent_on_review = 0;
    }

    /// The latest attempt, if the order has not changed state since.
    pub fn current(&self) -> Option<&RecordedAttempt> {
        self.attempts.last().filter(|_| self.is_current)
    }

    pub fn given_up(&self) -> Option<&RecordedAttempt> {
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
