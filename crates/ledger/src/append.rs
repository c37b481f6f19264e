//! The one way to add an event. Whether the ledger is shared makes no difference to the caller.

use counterfoil_local::outside::new_id;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, Event, RequestKind};
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::item::Item;
use counterfoil_model::team::MemberName;
use counterfoil_model::{describe, text};
use serde_json::Value;

use crate::delivery::Delivery;
use crate::draft::{Decide, EventDraft, Intent};
use crate::remote::Remote;
use crate::session::{Session, SigningIdentity};
use crate::{draft, sharing};

/// Records one event, or returns the one that a repeated command recorded.
///
/// On a shared ledger `decide` may run several times.
pub fn append(
    session: &Session,
    by: &SigningIdentity,
    intent: Intent,
    decide: Decide,
) -> Result<Delivery<Event>> {
    let lock = session.store.lock()?;
    if let Some(first) = find_repeat(session, &by.name, intent)? {
        return Ok(first);
    }
    if let Some(remote) = Remote::of(&session.paths)? {
        return sharing::write_shared(session, lock, remote, by, (intent, decide));
    }
    let (event, contents) = draft::compose(session, &new_id(IdKind::Event)?, by, intent, decide)?;
    let appended = session.store.append(&lock, &event, contents, &by.signer)?;
    session.has_written.set(true);
    // The event is durable by now, and `doctor` reports a mirror that cannot be written.
    let _ = session.mirror().follow(&appended.before, &appended.changes);
    Ok(Delivery::Recorded(event))
}

/// Records an act of the caller's that needs no files and no look at the state.
pub fn append_action(session: &Session, act: Action) -> Result<Delivery<Event>> {
    append(session, &session.identity()?, Some(&serde_json::to_value(&act)?), &|_| Ok(act.clone()))
}

/// Records an act that may be the operator's alone. Inside an agent's host it is asked for instead.
pub fn append_or_request(session: &Session, intent: &Value, decide: Decide) -> Result<Delivery<Event>> {
    if session.caller.host.is_none() {
        return append(session, &session.identity()?, Some(intent), decide);
    }
    let hand = session
        .hosted_agent()?
        .map_or_else(|| session.gate_identity(), |agent| session.identity_of(&agent))?;
    let is_agent = session.hosted_agent()?.is_some();
    let may_try = is_agent || matches!(decide(&mut EventDraft::new()?)?, Action::Enrol { .. });
    match may_try.then(|| append(session, &hand, Some(intent), decide)) {
        Some(Ok(delivery))
            if !matches!(delivery, Delivery::Recorded(Event { action: Action::Ask { .. }, .. })) =>
        {
            Ok(delivery)
        }
        Some(Err(error)) if error.code != ErrorCode::OperatorOnly => Err(error),
        _ => Err(ask_operator(session, &hand, intent, decide)?),
    }
}

/// Asks the operator to do an act, and returns the error that says so.
pub fn ask_operator(
    session: &Session,
    hand: &SigningIdentity,
    intent: &Value,
    decide: Decide,
) -> Result<Error> {
    let operator = session.team()?.operator().clone();
    draft::dry_run(session, &operator, decide)?;
    let wish = RequestKind::Act { act: Box::new(decide(&mut EventDraft::new()?)?) };
    let waiting = session.index().fresh(&operator, 1000)?.into_iter().filter_map(Item::into_request);
    // Each try at adding a member makes a new key here, and is still the same request.
    let newcomer = |wish: &RequestKind| match wish {
        RequestKind::Act { act } => match &**act {
            Action::Enrol { member } if session.holds_key(member) => Some((member.name.clone(), member.role)),
            _ => None,
        },
        _ => None,
    };
    let is_same = |other: &RequestKind| {
        *other == wish || (newcomer(other).is_some() && newcomer(other) == newcomer(&wish))
    };
    let id = match waiting.into_iter().find(|request| is_same(&request.wish)) {
        Some(same) => same.id,
        None => append_request(session, hand, intent, "", &|draft| {
            Ok(RequestKind::Act { act: Box::new(decide(draft)?) })
        })?
        .recorded_or(ErrorCode::NeedsOperator)?,
    };
    let message = format!("only the operator can do that, so it is now request {id}");
    let hint =
        format!("{operator} answers at a terminal with foil approve {id}; to hear of it: foil wait {id}");
    Ok(Error::new(ErrorCode::NeedsOperator, message).hint(hint).detail("id", id))
}

pub fn append_request(
    session: &Session,
    by: &SigningIdentity,
    intent: &Value,
    note: &str,
    wish: &dyn Fn(&mut EventDraft) -> Result<RequestKind>,
) -> Result<Delivery<Id>> {
    let request = new_id(IdKind::Request)?;
    let ask = |draft: &mut EventDraft| {
        Ok(Action::Ask { request: request.clone(), note: note.into(), wish: wish(draft)? })
    };
    append(session, by, Some(intent), &ask)?.and_then(|event| match event.action {
        Action::Ask { request, .. } => Ok(request),
        _ => Err(Error::new(ErrorCode::IdempotencyConflict, "that key was used for something else")),
    })
}

/// The event that this very command made before, under its idempotency key.
pub fn find_repeat(session: &Session, actor: &MemberName, intent: Intent) -> Result<Option<Delivery<Event>>> {
    let Some(wanted) = draft::idempotency(session, actor, intent)? else { return Ok(None) };
    let owner = wanted.owner.as_ref().unwrap_or(actor);
    let commit = session.index().commit_with_key(owner, &wanted.key)?;
    let recorded = commit.as_ref().map(|commit| session.store.signed_event(commit)).transpose()?;
    let Some(event) =
        recorded.map(|signed| signed.event).or_else(|| sharing::queued_with_key(session, actor, &wanted))
    else {
        return Ok(None);
    };
    if event.idempotency.as_ref() != Some(&wanted) {
        let key = text::one_line(&wanted.key, 60);
        let message =
            format!("the key \"{key}\" was used for something else: {}", describe::act(&event.action));
        return Err(Error::new(ErrorCode::IdempotencyConflict, message).hint("a new command needs a new key"));
    }
    if commit.is_some() {
        Ok(Some(Delivery::Recorded(event)))
    } else {
        sharing::queued_again(session, &event).map(Some)
    }
}
