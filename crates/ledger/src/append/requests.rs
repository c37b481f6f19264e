//! Turns an action that only the operator may take into a request to the operator.

use counterfoil_local::outside::new_id;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, Event, RequestKind};
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::item::Item;
use serde_json::Value;

use super::append;
use crate::delivery::Delivery;
use crate::draft::{self, Decide, EventDraft};
use crate::session::{Session, SigningIdentity};

/// Records an action that may be reserved for the operator. Inside an agent's host, such an action becomes a
/// request.
pub fn append_or_request(session: &Session, intent: &Value, decide: Decide) -> Result<Delivery<Event>> {
    if session.caller.host.is_none() {
        return append(session, &session.identity()?, Some(intent), decide);
    }
    let agent = session.hosted_agent()?;
    let identity =
        agent.as_ref().map_or_else(|| session.gate_identity(), |agent| session.identity_of(agent))?;
    let may_try = agent.is_some() || matches!(decide(&mut EventDraft::new()?)?, Action::Enrol { .. });
    match may_try.then(|| append(session, &identity, Some(intent), decide)) {
        None | Some(Ok(Delivery::Recorded(Event { action: Action::Ask { .. }, .. }))) => {}
        Some(Err(error)) if error.code == ErrorCode::OperatorOnly => {}
        Some(appended) => return appended,
    }
    Err(ask_operator(session, &identity, intent, decide)?)
}

/// Asks the operator to take an action, and returns the error that reports the request.
pub fn ask_operator(
    session: &Session,
    identity: &SigningIdentity,
    intent: &Value,
    decide: Decide,
) -> Result<Error> {
    let operator = session.team()?.operator().clone();
    draft::dry_run(session, &operator, decide)?;
    let kind = RequestKind::Act { act: Box::new(decide(&mut EventDraft::new()?)?) };
    let waiting = session.index().fresh(&operator, 1000)?.into_iter().filter_map(Item::into_request);
    // Each attempt to add a member generates a new key here, but is still the same request.
    let newcomer = |kind: &RequestKind| match kind {
        RequestKind::Act { act } => match &**act {
            Action::Enrol { member } if session.holds_key(member) => Some((member.name.clone(), member.role)),
            _ => None,
        },
        _ => None,
    };
    let is_same = |other: &RequestKind| {
        *other == kind || (newcomer(other).is_some() && newcomer(other) == newcomer(&kind))
    };
    let id = match waiting.into_iter().find(|request| is_same(&request.kind)) {
        Some(same) => same.id,
        None => append_request(session, identity, intent, "", &|draft| {
            Ok(RequestKind::Act { act: Box::new(decide(draft)?) })
        })?
        .recorded_or(ErrorCode::NeedsOperator)?,
    };
    let message = format!("only the operator can do that, so it is now request {id}");
    let hint = format!(
        "{operator} answers at a terminal with foil approve {id}; to wait for the answer: foil wait {id}"
    );
    Ok(Error::new(ErrorCode::NeedsOperator, message).hint(hint).detail("id", id))
}

pub fn append_request(
    session: &Session,
    by: &SigningIdentity,
    intent: &Value,
    note: &str,
    kind: &dyn Fn(&mut EventDraft) -> Result<RequestKind>,
) -> Result<Delivery<Id>> {
    let request = new_id(IdKind::Request)?;
    let ask = |draft: &mut EventDraft| {
        Ok(Action::Ask { request: request.clone(), note: note.into(), kind: kind(draft)? })
    };
    append(session, by, Some(intent), &ask)?.and_then(|event| match event.action {
        Action::Ask { request, .. } => Ok(request),
        _ => Err(Error::new(ErrorCode::IdempotencyConflict, "that key was used for something else")),
    })
}
