//! Recognises a repeated command by its idempotency key.

use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Event, Idempotency};
use counterfoil_model::team::MemberName;
use counterfoil_model::{describe, text};

use crate::delivery::Delivery;
use crate::draft::{self, Intent};
use crate::ledger::Ledger;
use crate::remote::{Outbox, RemoteError, SyncState};
use crate::session::Session;

/// The event that an earlier run of this command made with the same idempotency key.
pub fn find_repeat(session: &Session, actor: &MemberName, intent: Intent) -> Result<Option<Delivery<Event>>> {
    let Some(wanted) = draft::idempotency(session, actor, intent)? else { return Ok(None) };
    let owner = wanted.owner.as_ref().unwrap_or(actor);
    let commit = session.index().commit_with_key(owner, &wanted.key)?;
    let recorded = commit.as_ref().map(|commit| session.store.signed_event(commit)).transpose()?;
    let Some(event) =
        recorded.map(|signed| signed.event).or_else(|| queued_with_key(session, actor, &wanted))
    else {
        return Ok(None);
    };
    if event.idempotency.as_ref() != Some(&wanted) {
        let key = text::one_line(&wanted.key, 60);
        let message =
            format!("the key \"{key}\" was used for something else: {}", describe::action(&event.action));
        return Err(Error::new(ErrorCode::IdempotencyConflict, message).hint("a new command needs a new key"));
    }
    if commit.is_some() {
        return Ok(Some(Delivery::Recorded(event)));
    }
    let failure = SyncState::of(&session.paths).last_error().map(RemoteError::error);
    Outbox::of(&session.paths).sync().map(|()| Some(Delivery::queued(&event, failure.as_ref())))
}

/// The queued event that has this idempotency key.
fn queued_with_key(ledger: &Ledger, actor: &MemberName, wanted: &Idempotency) -> Option<Event> {
    let owner = |key: &Idempotency, actor: &MemberName| key.owner.clone().unwrap_or_else(|| actor.clone());
    Outbox::of(&ledger.paths).entries().map(|entry| entry.event).find(|event| {
        let key = event.idempotency.as_ref();
        key.is_some_and(|key| key.key == wanted.key && owner(key, &event.actor) == owner(wanted, actor))
    })
}
