//! Writing an event to a shared ledger, and what a command is told when it has to wait.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use counterfoil_model::describe;
use counterfoil_model::error::ErrorCode;
use counterfoil_model::event::{Act, Event, Idempotency};
use counterfoil_model::id::{Id, Kind};
use counterfoil_model::team::Role;

use super::batch::{Own, claims_of};
use super::contact::Contact;
use super::exchange::Exchange;
use super::outbox::{Outbox, Queued};
use super::{Remote, acts};
use crate::error::{At, Class, Error, Result};
use crate::identity::Hand;
use crate::ledger::Lock;
use crate::session::{Foil, typed_id};
use crate::write::{Decide, Intent};
use crate::{disk, new_id};

/// An exclusive step tries the remote again unless its own command has only just waited for it in vain.
const JUST_NOW: Duration = Duration::from_secs(1);

impl Foil {
    /// Returns the event once the remote has it. One that is in the outbox instead is the error `queued`.
    pub(crate) fn write_shared(
        &self,
        lock: Lock,
        remote: Remote,
        by: &Hand,
        (intent, decide): (Intent, Decide),
    ) -> Result<Event> {
        let (id, outbox) = (new_id(Kind::Event)?, Outbox::of(&self.site));
        let (event, contents, claims) = self.ledger.ahead(&lock, |ahead| {
            for entry in outbox.entries() {
                let _ = ahead.suppose(&entry.event)?;
            }
            let (event, contents) = self.compose(&id, by, intent, decide)?;
            let claims = claims_of(self, &event.act)?;
            ahead.suppose(&event)?.map(|()| (event, contents, claims))
        })?;
        let is_exclusive = acts::is_exclusive(&event.act);
        let ledger = self.team()?.ledger;
        let entry = (!is_exclusive)
            .then(|| outbox.add(&ledger, (&event, &contents), claims, &by.signer))
            .transpose()?;
        self.has_written.set(true);
        drop(lock);

        let own = Own { id: &id, by, exclusive: is_exclusive.then_some((intent, decide)) };
        let deliver = || {
            let mut exchange = Exchange::begin(self, remote)?;
            exchange.is_settling = event.act == Act::Settle;
            self.refresh()?;
            match exchange.contact.resting(if is_exclusive { JUST_NOW } else { Duration::MAX }) {
                _ if self.recorded(&own)?.is_some() => Ok(()),
                Some(trouble) => Err(trouble.error()),
                None => exchange.deliver(Some(&own)),
            }
        };
        let failure = deliver().err();
        match (self.recorded(&own), failure) {
            (Ok(Some(event)), _) => Ok(event),
            (_, failure) if entry.is_some_and(|(path, _)| path.exists()) => {
                Err(queued(&event, failure.as_ref()))
            }
            (_, Some(error)) if error.code == ErrorCode::Offline => {
                let message =
                    format!("only the remote can decide \"{}\", and {error}", describe::act(&event.act));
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
    pub(super) fn recorded(&self, own: &Own) -> Result<Option<Event>> {
        match (self.index().commit_of(own.id)?, own.exclusive) {
            (Some(commit), _) => Ok(Some(self.ledger.signed_event(&commit)?.event)),
            (None, Some((intent, _))) => self.repeated(&own.by.name, intent),
            (None, None) => Ok(None),
        }
    }

    /// The event of the outbox that has this idempotency key.
    pub(crate) fn queued_with_key(&self, actor: &str, wanted: &Idempotency) -> Option<Event> {
        let owner = |key: &Idempotency, actor: &str| key.owner.clone().unwrap_or_else(|| actor.into());
        Outbox::of(&self.site).entries().map(|entry| entry.event).find(|event| {
            let key = event.idempotency.as_ref();
            key.is_some_and(|key| key.key == wanted.key && owner(key, &event.actor) == owner(wanted, actor))
        })
    }

    /// What a repeat of a command is told while its event still waits.
    pub(crate) fn queued_again(&self, event: &Event) -> Error {
        let trouble = Contact::of(&self.site).trouble().map(|trouble| trouble.error());
        Outbox::of(&self.site).sync().err().unwrap_or_else(|| queued(event, trouble.as_ref()))
    }

    /// Why an id is not in the ledger, if the event that makes it is in the outbox.
    pub(crate) fn still_queued(&self, prefix: &str) -> Option<Error> {
        let named = |event: Event| {
            acts::subjects(&event.act).into_iter().find(|id| id.as_str().starts_with(prefix)).cloned()
        };
        let id = Outbox::of(&self.site).entries().find_map(|entry| named(entry.event))?;
        let error =
            Error::new(ErrorCode::StillQueued, format!("{id} is queued here, and has reached nobody"));
        Some(error.hint("foil sync pushes it").detail("id", id).detail("state", "queued"))
    }

    /// The items that an event of the outbox is about to make or move.
    pub(crate) fn queued_subjects(&self) -> BTreeSet<Id> {
        let subjects = |event: Event| acts::subjects(&event.act).into_iter().cloned().collect::<Vec<_>>();
        Outbox::of(&self.site).entries().flat_map(|entry| subjects(entry.event)).collect()
    }

    /// Oldest first.
    pub fn queued(&self) -> Vec<Queued> {
        Outbox::of(&self.site).entries().map(|entry| entry.listed()).collect()
    }

    /// Puts back the events that the outbox has lost, from those of a backup, and counts them. One whose
    /// alarm was acknowledged stays lost, since it may have been done again.
    pub(crate) fn restore_lost_events(&self, copies: &[PathBuf]) -> Result<usize> {
        let (_lock, mut restored) = (self.ledger.lock()?, 0);
        for lost in Outbox::of(&self.site).lost() {
            let Some(copy) = copies.iter().find(|copy| copy.file_name() == lost.path.file_name()) else {
                continue;
            };
            if !self.has_arrived(&lost.event)? && !self.index().is_acknowledged(&lost.alarm())? {
                disk::put(&lost.path, &[&std::fs::read(copy).at("read", copy)?]).at("write", &lost.path)?;
                restored += 1;
            }
        }
        Ok(restored)
    }

    /// Takes an event out of the outbox, for when the remote will never accept it. Its file is kept.
    pub fn withdraw(&self, typed: &str) -> Result<Queued> {
        let (prefix, actor, outbox) = (typed_id(typed)?, self.actor()?, Outbox::of(&self.site));
        let mut exchange = Exchange::begin(self, self.remote()?)?;
        // A push that broke off may have delivered it after all.
        exchange.fetch()?;
        let lock = self.ledger.lock()?;
        let entries = exchange.packer.sift(self, &lock)?;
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
}

fn queued(event: &Event, failure: Option<&Error>) -> Error {
    let cause = failure.map_or("the remote does not have it yet", |error| &error.message);
    let stuck = failure.filter(|error| error.class() != Class::CannotTell);
    let next = stuck.map_or("the next foil command that reaches the remote pushes it", |error| &error.hint);
    let ids = acts::subjects(&event.act);
    let error = Error::new(
        ErrorCode::Queued,
        format!("\"{}\" waits in the outbox: {cause}", describe::act(&event.act)),
    )
    .hint(format!("nobody else can see it yet; {next}"))
    .detail("state", "queued")
    .detail("event", &event.id)
    .detail("id", ids.first())
    .detail("ids", &ids);
    match &event.act {
        Act::Send { letter } => error.detail("pointer", format!("foil read {}", letter.id.as_str())),
        _ => error,
    }
}

/// For a write whose command has its answer either way.
pub(crate) fn or_queued<T>(written: Result<T>) -> Result<()> {
    written.map(drop).or_else(|error| if error.code == ErrorCode::Queued { Ok(()) } else { Err(error) })
}
