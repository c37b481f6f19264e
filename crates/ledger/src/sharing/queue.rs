//! Writing an event to a shared ledger, and what a command is told when it has to wait.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use counterfoil_local::disk;
use counterfoil_local::io_error::IoContext;
use counterfoil_local::outside::new_id;
use counterfoil_model::describe;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, Event, Idempotency};
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::team::{MemberName, Role};

use super::batch;
use super::batch::{Own, claims_of};
use super::exchange::Exchange;
use crate::delivery::Delivery;
use crate::draft::{Decide, Intent};
use crate::ledger::Ledger;
use crate::lookup::typed_id;
use crate::remote::{Contact, Outbox, QueuedEvent, Remote};
use crate::session::{Session, SigningIdentity};
use crate::store::Lock;
use crate::{append, draft, remote};

/// An exclusive step tries the remote again unless its own command has only just waited for it in vain.
const JUST_NOW: Duration = Duration::from_secs(1);

/// Returns the event once the remote has it or it is in the outbox.
pub(crate) fn write_shared(
    session: &Session,
    lock: Lock,
    remote: Remote,
    by: &SigningIdentity,
    (intent, decide): (Intent, Decide),
) -> Result<Delivery<Event>> {
    let (id, outbox) = (new_id(IdKind::Event)?, Outbox::of(&session.paths));
    let (event, contents, claims) = session.store.ahead(&lock, |ahead| {
        for entry in outbox.entries() {
            let _ = ahead.suppose(&entry.event)?;
        }
        let (event, contents) = draft::compose(session, &id, by, intent, decide)?;
        let claims = claims_of(session, &event.action)?;
        ahead.suppose(&event)?.map(|()| (event, contents, claims))
    })?;
    let is_exclusive = remote::is_exclusive(&event.action);
    let ledger = session.team()?.ledger;
    let entry =
        (!is_exclusive).then(|| outbox.add(&ledger, (&event, &contents), claims, &by.signer)).transpose()?;
    session.has_written.set(true);
    drop(lock);

    let own = Own { id: &id, by, exclusive: is_exclusive.then_some((intent, decide)) };
    let deliver = || {
        let mut exchange = Exchange::begin(session, remote)?;
        exchange.is_settling = event.action == Action::Settle;
        session.refresh()?;
        match exchange.contact.resting(if is_exclusive { JUST_NOW } else { Duration::MAX }) {
            _ if recorded(session, &own)?.is_some() => Ok(()),
            Some(trouble) => Err(trouble.error()),
            None => exchange.deliver(Some(&own)),
        }
    };
    let failure = deliver().err();
    match (recorded(session, &own), failure) {
        (Ok(Some(event)), _) => Ok(Delivery::Recorded(event)),
        (_, failure) if entry.is_some_and(|(path, _)| path.exists()) => {
            Ok(Delivery::queued(&event, failure.as_ref()))
        }
        (_, Some(error)) if error.code == ErrorCode::Offline => {
            let message =
                format!("only the remote can decide \"{}\", and {error}", describe::act(&event.action));
            Err(error.with_message(message))
        }
        (Err(error), _) | (_, Some(error)) => Err(error),
        (Ok(None), None) => {
            Err(Error::new(ErrorCode::Undelivered, "the event was taken out of the outbox, unrecorded")
                .hint("foil status says why"))
        }
    }
}

/// The command's own event, or the one that a twin with the same idempotency key made, from the ledger.
pub fn recorded(session: &Session, own: &Own) -> Result<Option<Event>> {
    match (session.index().commit_of(own.id)?, own.exclusive) {
        (Some(commit), _) => Ok(Some(session.store.signed_event(&commit)?.event)),
        (None, Some((intent, _))) => {
            append::find_repeat(session, &own.by.name, intent)?.map(Delivery::recorded).transpose()
        }
        (None, None) => Ok(None),
    }
}

/// The event of the outbox that has this idempotency key.
pub(crate) fn queued_with_key(ledger: &Ledger, actor: &MemberName, wanted: &Idempotency) -> Option<Event> {
    let owner = |key: &Idempotency, actor: &MemberName| key.owner.clone().unwrap_or_else(|| actor.clone());
    Outbox::of(&ledger.paths).entries().map(|entry| entry.event).find(|event| {
        let key = event.idempotency.as_ref();
        key.is_some_and(|key| key.key == wanted.key && owner(key, &event.actor) == owner(wanted, actor))
    })
}

/// What a repeat of a command is told while its event still waits.
pub(crate) fn queued_again(ledger: &Ledger, event: &Event) -> Result<Delivery<Event>> {
    let trouble = Contact::of(&ledger.paths).trouble().map(|trouble| trouble.error());
    Outbox::of(&ledger.paths).sync().map(|()| Delivery::queued(event, trouble.as_ref()))
}

/// Why an id is not in the ledger, if the event that makes it is in the outbox.
pub(crate) fn still_queued(ledger: &Ledger, prefix: &str) -> Option<Error> {
    let named = |event: Event| {
        remote::subjects(&event.action).into_iter().find(|id| id.as_str().starts_with(prefix)).cloned()
    };
    let id = Outbox::of(&ledger.paths).entries().find_map(|entry| named(entry.event))?;
    let error = Error::new(ErrorCode::StillQueued, format!("{id} is queued here, and has reached nobody"));
    Some(error.hint("foil sync pushes it").detail("id", id).detail("state", "queued"))
}

/// The items that an event of the outbox is about to make or move.
pub fn queued_subjects(ledger: &Ledger) -> BTreeSet<Id> {
    let subjects = |event: Event| remote::subjects(&event.action).into_iter().cloned().collect::<Vec<_>>();
    Outbox::of(&ledger.paths).entries().flat_map(|entry| subjects(entry.event)).collect()
}

/// Oldest first.
pub fn queued(ledger: &Ledger) -> Vec<QueuedEvent> {
    Outbox::of(&ledger.paths).entries().map(|entry| entry.listed()).collect()
}

/// Puts back the events that the outbox has lost, from those of a backup, and counts them. One whose
/// alarm was acknowledged stays lost, since it may have been done again.
pub fn restore_lost_events(ledger: &Ledger, copies: &[PathBuf]) -> Result<usize> {
    let (_lock, mut restored) = (ledger.store.lock()?, 0);
    for lost in Outbox::of(&ledger.paths).lost() {
        let Some(copy) = copies.iter().find(|copy| copy.file_name() == lost.path.file_name()) else {
            continue;
        };
        if !batch::has_arrived(ledger, &lost.event)? && !ledger.index().is_acknowledged(&lost.alarm())? {
            disk::put(&lost.path, &[&std::fs::read(copy).at("read", copy)?]).at("write", &lost.path)?;
            restored += 1;
        }
    }
    Ok(restored)
}

/// Takes an event out of the outbox, for when the remote will never accept it. Its file is kept.
pub fn withdraw(session: &Session, typed: &str) -> Result<QueuedEvent> {
    let (prefix, actor, outbox) = (typed_id(typed)?, session.actor()?, Outbox::of(&session.paths));
    let mut exchange = Exchange::begin(session, session.remote()?)?;
    // A push that broke off may have delivered it after all.
    exchange.fetch()?;
    let lock = session.store.lock()?;
    let entries = exchange.packer.sift(session, &lock)?;
    let entry =
        entries.iter().find(|entry| entry.event.id.as_str().starts_with(&prefix)).ok_or_else(|| {
            Error::new(ErrorCode::UnknownId, format!("no event {prefix} is queued"))
                .hint("foil remote show lists them")
        })?;
    let listed = entry.listed();
    if actor.name != listed.actor && actor.role != Role::Operator {
        return Err(Error::new(
            ErrorCode::NotYours,
            format!("only {} or the operator can withdraw it", listed.actor),
        ));
    }
    let cause = format!("{} withdrew \"{}\" by {}", actor.name, listed.summary, listed.actor);
    outbox.set_aside(entry.path(), &cause).map(|_| listed)
}
