//! What each kind of act needs of the remote.

use counterfoil_model::event::{Act, Step, Wish};
use counterfoil_model::id::Id;

/// Whether the act has to be known to stand before its command may go on. These never wait in the outbox.
pub(crate) fn is_exclusive(act: &Act) -> bool {
    match act {
        // Somebody acts on the answer, and two machines must not both do so.
        Act::Claim { .. }
        | Act::Order { claim: Some(_), .. }
        | Act::Use { .. }
        | Act::Land { .. }
        | Act::ThenStarted { .. }
        // These rest on what their author saw just now.
        | Act::Answer { .. }
        | Act::Amend { .. }
        | Act::Arrived { .. }
        | Act::KeepWork { .. }
        | Act::Import { .. }
        // These change who may do what.
        | Act::Init { .. }
        | Act::Enrol { .. }
        | Act::Rotate { .. }
        | Act::Revoke { .. }
        | Act::Policy { .. }
        | Act::Repair { .. }
        | Act::Leave { .. }
        | Act::Settle
        | Act::Unknown => true,
        Act::Order { claim: None, .. }
        | Act::Repin { .. }
        | Act::Submit { .. }
        | Act::Verdict { .. }
        | Act::Review { .. }
        | Act::LandFailed { .. }
        | Act::ThenHeld { .. }
        | Act::ThenFinished { .. }
        | Act::Recheck { .. }
        | Act::Attempt { .. }
        | Act::Halt { .. }
        | Act::Route { .. }
        | Act::Requeue { .. }
        | Act::Release { .. }
        | Act::Resume { .. }
        | Act::Force { .. }
        | Act::Send { .. }
        | Act::Read { .. }
        | Act::Done { .. }
        | Act::Refuse { .. }
        | Act::Cancel { .. }
        | Act::Ask { .. }
        | Act::Ack { .. }
        | Act::Raise { .. }
        | Act::Clear { .. } => false,
    }
}

/// The items that an act of the outbox makes or moves.
pub fn subjects(act: &Act) -> Vec<&Id> {
    match act {
        Act::Order { orders, .. } => orders.iter().map(|filing| &filing.id).collect(),
        Act::Send { letter } => vec![&letter.id],
        Act::Ask { request, wish: Wish::Permission { then: Some(then), .. }, .. } => {
            vec![request, &then.order]
        }
        Act::Read { message: id }
        | Act::Done { message: id, .. }
        | Act::Cancel { subject: id, .. }
        | Act::Ask { request: id, .. }
        | Act::Ack { alarm: id, .. }
        | Act::Submit { order: id, .. }
        | Act::Verdict { order: id, .. }
        | Act::Review { order: id, .. }
        | Act::LandFailed { order: id, .. }
        | Act::ThenHeld { order: id, .. }
        | Act::ThenFinished { order: id, .. }
        | Act::Recheck { order: id, .. } => vec![id],
        _ => bound_to_claim(act).into_iter().collect(),
    }
}

/// The order of an act that names no claim, and yet means only the one that its author knew of.
pub(crate) fn bound_to_claim(act: &Act) -> Option<&Id> {
    match act {
        Act::Repin { order, .. }
        | Act::Attempt { order, .. }
        | Act::Halt { order, .. }
        | Act::Route { order, .. }
        | Act::Requeue { order, .. }
        | Act::Release { order }
        | Act::Resume { order }
        | Act::Force { order, .. }
        | Act::Refuse { subject: order, .. } => Some(order),
        _ => None,
    }
}

/// The order and the commit that another machine will have to judge.
pub fn work(act: &Act) -> Option<(&Id, &str)> {
    match act {
        Act::Submit { order, work, .. } | Act::Force { order, step: Step::Submit { work }, .. } => {
            Some((order, &work.commit))
        }
        _ => None,
    }
}
