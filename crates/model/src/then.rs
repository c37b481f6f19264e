//! Why a Then has not started, and the past claims whose work could be in its tree.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::id::CommitId;
use crate::order::EventRef;

/// Why the Then of a landed order has not started. `mark.note` explains it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThenWait {
    pub cause: ThenWaitCause,
    pub mark: EventRef,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ThenWaitCause {
    /// Its request has no answer yet.
    Asked,
    Approved,
    /// Its request was denied or withdrawn.
    Denied,
    /// Until the target or another item moves.
    Blocked,
    /// Its slot could not be prepared.
    Broken,
}

/// One claim of an order, kept after it ends, since its commits may stay on the target.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PastClaim {
    /// The target's tip when it began.
    pub base: Option<CommitId>,
    pub ended: Option<Timestamp>,
    pub submissions: Vec<PastSubmission>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PastSubmission {
    /// What the gate compared it with, or until then the best guess.
    pub base: Option<CommitId>,
    pub commit: CommitId,
    pub time: Timestamp,
}
