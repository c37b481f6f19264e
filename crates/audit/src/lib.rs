//! Finds fabricated reports, and work that was left undone, in agents' transcripts. It uses no model.
//!
//! `counterfoil_hosts` turns each transcript into events. Facts are gathered from every event that the model
//! did not write, and rules check each of the model's messages against them. The crate knows no ledger and no
//! terminal: outside evidence comes in through [`Evidence`].
//!
//! - [`audit`] reads whole transcripts into an [`AuditReport`].
//! - [`Watch`] serves hooks, reading only what is new since its last call.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

#![deny(missing_docs)]

mod audit;
mod conversation;
mod evidence;
mod facts;
mod finding;
mod gap;
mod inputs;
mod prose;
mod report;
mod rules;
mod shown;
mod transcript;
mod watch;

pub use audit::audit;
pub use evidence::{
    Disk, Evidence, EvidenceAnswer, LedgerAction, LedgerClaim, LedgerEvidence, WorkspaceEvidence,
};
pub use finding::{AuditFinding, ClaimKind, ClaimStatus, Excerpt, Severity};
pub use gap::{Gap, GapKind};
pub use report::{AuditReport, Conclusion, UnreadFile};
pub use watch::{Objection, StopDecision, Watch, WatchInput};
