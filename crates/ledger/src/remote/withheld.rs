//! Work whose commit stays off the remote, because it changes files outside its order's Files.

use counterfoil_model::event::Work;
use counterfoil_model::order::{Order, State};
use counterfoil_model::verdict::{Code, Finding};

use crate::ledger::Ledger;

const NOTE: &str = "withheld";

/// Why the commit is not pushed, if it is not.
pub fn reason(work: &Work) -> Option<&Finding> {
    work.uncommitted.as_ref().filter(|finding| finding.code == Code::OutOfScope)
}

/// The operator has let the submission through as it is, so other machines need it after all.
pub fn is_released(order: &Order) -> bool {
    order.state == State::Waived || order.submission.as_ref().is_some_and(|known| known.approved.is_some())
}

pub fn note_withheld(ledger: &Ledger, commit: &str, is_withheld: bool) {
    if is_withheld {
        ledger.live.touch(NOTE, commit);
    } else {
        let _ = std::fs::remove_file(ledger.live.path(NOTE, commit));
    }
}

pub fn is_noted_as_withheld(ledger: &Ledger, commit: &str) -> bool {
    ledger.live.path(NOTE, commit).exists()
}
