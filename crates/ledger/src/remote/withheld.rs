//! Work whose commit stays off the remote, because it changes files outside its order's Files.

use counterfoil_model::event::SubmittedWork;
use counterfoil_model::id::CommitId;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::verdict::{Finding, FindingCode};

use crate::ledger::Ledger;

const NOTE: &str = "withheld";

/// Why the commit is not pushed, if it is not.
pub fn reason(work: &SubmittedWork) -> Option<&Finding> {
    work.uncommitted.as_ref().filter(|finding| finding.code == FindingCode::OutOfScope)
}

/// The operator has let the submission through as it is, so other machines need it after all.
pub fn is_released(order: &Order) -> bool {
    order.state == OrderState::Waived
        || order.submission.as_ref().is_some_and(|known| known.approved.is_some())
}

pub fn note_withheld(ledger: &Ledger, commit: &CommitId, is_withheld: bool) {
    if is_withheld {
        ledger.local.touch(NOTE, commit);
    } else {
        let _ = std::fs::remove_file(ledger.local.path(NOTE, commit));
    }
}

pub fn is_noted_as_withheld(ledger: &Ledger, commit: &str) -> bool {
    ledger.local.path(NOTE, commit).exists()
}
