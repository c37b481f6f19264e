//! What each kind of action needs from the remote.

use counterfoil_model::event::{Action, ForcedStep, RequestKind, SubmittedWork};
use counterfoil_model::id::Id;

/// Whether the remote must accept the action before its command continues. These never wait in the outbox.
pub(crate) fn is_exclusive(action: &Action) -> bool {
    match action {
        // Somebody acts on the answer, and two machines must not both do so.
        Action::Claim { .. }
        | Action::Order { claim: Some(_), .. }
        | Action::Use { .. }
        | Action::Land { .. }
        | Action::ThenStarted { .. }
        // These depend on what their author has just seen.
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

/// The items that a queued action creates or changes.
pub fn subjects(action: &Action) -> Vec<&Id> {
    match action {
        Action::Order { orders, .. } => orders.iter().map(|filing| &filing.id).collect(),
        Action::Send { content } => vec![&content.id],
        Action::Ask { request, kind: RequestKind::Permission { then: Some(then), .. }, .. } => {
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
        _ => bound_to_claim(action).into_iter().collect(),
    }
}

/// The order, for an action that names no claim but applies only to the claim that its author knew of.
pub(crate) fn bound_to_claim(action: &Action) -> Option<&Id> {
    match action {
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

/// The order and the work that another machine will have to judge.
pub fn work(action: &Action) -> Option<(&Id, &SubmittedWork)> {
    match action {
        Action::Submit { order, work, .. }
        | Action::Force { order, step: ForcedStep::Submit { work }, .. } => Some((order, work)),
        _ => None,
    }
}
