//! What each kind of act needs of the remote.

use counterfoil_model::event::{Action, ForcedStep, RequestKind};
use counterfoil_model::id::{CommitId, Id};

/// Whether the act has to be known to stand before its command may go on. These never wait in the outbox.
pub(crate) fn is_exclusive(act: &Action) -> bool {
    match act {
        // Somebody acts on the answer, and two machines must not both do so.
        Action::Claim { .. }
        | Action::Order { claim: Some(_), .. }
        | Action::Use { .. }
        | Action::Land { .. }
        | Action::ThenStarted { .. }
        // These rest on what their author saw just now.
        | Action::Answer { .. }
        | Action::Amend { .. }
        | Action::Arrived { .. }
        | Action::KeepWork { .. }
        | Action::Import { .. }
        // These change who may do what.
        | Action::Init { .. }
        | Action::Enrol { .. }
        | Action::Rotate { .. }
        | Action::Revoke { .. }
        | Action::Policy { .. }
        | Action::Repair { .. }
        | Action::Leave { .. }
        | Action::Settle
        | Action::Unknown => true,
        Action::Order { claim: None, .. }
        | Action::Repin { .. }
        | Action::Submit { .. }
        | Action::Verdict { .. }
        | Action::Review { .. }
        | Action::LandFailed { .. }
        | Action::ThenHeld { .. }
        | Action::ThenFinished { .. }
        | Action::Recheck { .. }
        | Action::Attempt { .. }
        | Action::Halt { .. }
        | Action::Route { .. }
        | Action::Requeue { .. }
        | Action::Release { .. }
        | Action::Resume { .. }
        | Action::Force { .. }
        | Action::Send { .. }
        | Action::Read { .. }
        | Action::Done { .. }
        | Action::Refuse { .. }
        | Action::Cancel { .. }
        | Action::Ask { .. }
        | Action::Ack { .. }
        | Action::Raise { .. }
        | Action::Clear { .. } => false,
    }
}

/// The items that an act of the outbox makes or moves.
pub fn subjects(act: &Action) -> Vec<&Id> {
    match act {
        Action::Order { orders, .. } => orders.iter().map(|filing| &filing.id).collect(),
        Action::Send { letter } => vec![&letter.id],
        Action::Ask { request, wish: RequestKind::Permission { then: Some(then), .. }, .. } => {
            vec![request, &then.order]
        }
        Action::Read { message: id }
        | Action::Done { message: id, .. }
        | Action::Cancel { subject: id, .. }
        | Action::Ask { request: id, .. }
        | Action::Ack { alarm: id, .. }
        | Action::Submit { order: id, .. }
        | Action::Verdict { order: id, .. }
        | Action::Review { order: id, .. }
        | Action::LandFailed { order: id, .. }
        | Action::ThenHeld { order: id, .. }
        | Action::ThenFinished { order: id, .. }
        | Action::Recheck { order: id, .. } => vec![id],
        _ => bound_to_claim(act).into_iter().collect(),
    }
}

/// The order of an act that names no claim, and yet means only the one that its author knew of.
pub(crate) fn bound_to_claim(act: &Action) -> Option<&Id> {
    match act {
        Action::Repin { order, .. }
        | Action::Attempt { order, .. }
        | Action::Halt { order, .. }
        | Action::Route { order, .. }
        | Action::Requeue { order, .. }
        | Action::Release { order }
        | Action::Resume { order }
        | Action::Force { order, .. }
        | Action::Refuse { subject: order, .. } => Some(order),
        _ => None,
    }
}

/// The order and the commit that another machine will have to judge.
pub fn work(act: &Action) -> Option<(&Id, &CommitId)> {
    match act {
        Action::Submit { order, work, .. }
        | Action::Force { order, step: ForcedStep::Submit { work }, .. } => Some((order, &work.commit)),
        _ => None,
    }
}
