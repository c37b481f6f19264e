//! Appends to a shared ledger. An exclusive event is decided by its push, and any other goes to the outbox first.

use std::time::Duration;

use counterfoil_local::outside::new_id;
use counterfoil_model::describe;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, Event};
use counterfoil_model::id::IdKind;

use crate::delivery::Delivery;
use crate::draft::{self, Decide, Intent};
use crate::remote::{self, Outbox, Remote};
use crate::session::{Session, SigningIdentity};
use crate::sharing::{Exchange, OwnEvent, claims_of};
use crate::store::Lock;

/// An exclusive event skips the remote only if it failed this recently, which means during the same command.
const JUST_NOW: Duration = Duration::from_secs(1);

/// Returns the event once the remote has it or it is in the outbox.
pub(super) fn append(
    session: &Session,
    lock: Lock,
    remote: Remote,
    by: &SigningIdentity,
    (intent, decide): (Intent, Decide),
) -> Result<Delivery<Event>> {
    let (id, outbox) = (new_id(IdKind::Event)?, Outbox::of(&session.paths));
    let (event, contents, claims) = session.store.speculate(&lock, |speculation| {
        for entry in outbox.entries() {
            // One that the rules refuse is returned to its author when the outbox is pushed.
            let _ = speculation.apply(&entry.event)?;
        }
        let (event, contents) = draft::compose(session, &id, by, intent, decide)?;
        let claims = claims_of(session, &event.action)?;
        speculation.apply(&event)?.map(|()| (event, contents, claims))
    })?;
    let is_exclusive = remote::is_exclusive(&event.action);
    let ledger = session.team()?.ledger;
    let entry =
        (!is_exclusive).then(|| outbox.add(&ledger, (&event, &contents), claims, &by.signer)).transpose()?;
    session.has_written.set(true);
    drop(lock);

    let own = OwnEvent { id: &id, by, exclusive: is_exclusive.then_some((intent, decide)) };
    let deliver = || {
        let mut exchange = Exchange::begin(session, remote)?;
        exchange.is_settling = event.action == Action::Settle;
        session.refresh()?;
        match exchange.state.backoff_error(if is_exclusive { JUST_NOW } else { Duration::MAX }) {
            _ if own.recorded(session)?.is_some() => Ok(()),
            Some(error) => Err(error.error()),
            None => exchange.deliver(Some(&own)),
        }
    };
    let failure = deliver().err();
    match (own.recorded(session), failure) {
        (Ok(Some(event)), _) => Ok(Delivery::Recorded(event)),
        (_, failure) if entry.is_some_and(|(path, _)| path.exists()) => {
            Ok(Delivery::queued(&event, failure.as_ref()))
        }
        (_, Some(error)) if error.code == ErrorCode::Offline => {
            let message =
                format!("only the remote can decide \"{}\", and {error}", describe::action(&event.action));
            Err(error.with_message(message))
        }
        (Err(error), _) | (_, Some(error)) => Err(error),
        (Ok(None), None) => {
            Err(Error::new(ErrorCode::Undelivered, "the event left the outbox without being recorded")
                .hint("foil status shows why"))
        }
    }
}
