//! Work whose commit stays off the remote, because it changes files outside its order's Files.

use counterfoil_local::live::LocalState;
use counterfoil_local::{StateKind, disk};
use counterfoil_model::event::SubmittedWork;
use counterfoil_model::id::CommitId;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::verdict::{Finding, FindingCode};

/// Why the commit is not pushed, if it is not.
pub fn reason(work: &SubmittedWork) -> Option<&Finding> {
    work.uncommitted.as_ref().filter(|finding| finding.code == FindingCode::OutOfScope)
}

/// Whether the operator has accepted the submission as it is, so that other machines need the commit after
/// all.
pub fn is_released(order: &Order) -> bool {
    order.state == OrderState::Waived
        || order.submission.as_ref().is_some_and(|known| known.approved.is_some())
}

pub fn note_withheld(local: &LocalState, commit: &CommitId, is_withheld: bool) {
    if is_withheld {
        local.touch(StateKind::Withheld, commit);
    } else {
        disk::discard(&local.path(StateKind::Withheld, commit));
    }
}

pub fn is_noted_as_withheld(local: &LocalState, commit: &str) -> bool {
    local.path(StateKind::Withheld, commit).exists()
}
