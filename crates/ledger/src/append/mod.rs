//! The one way to add an event. Whether the ledger is shared makes no difference to the caller.

mod requests;
mod shared;

use counterfoil_local::outside::new_id;
use counterfoil_model::error::Result;
use counterfoil_model::event::{Action, Event};
use counterfoil_model::id::IdKind;
use counterfoil_model::log::OrLog;

pub use self::requests::{append_or_request, append_request, ask_operator};
use crate::delivery::Delivery;
use crate::draft::{self, Decide, Intent};
pub use crate::idempotency::find_repeat;
use crate::remote::Remote;
use crate::session::{Session, SigningIdentity};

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
        return shared::append(session, lock, remote, by, (intent, decide));
    }
    let (event, contents) = draft::compose(session, &new_id(IdKind::Event)?, by, intent, decide)?;
    let (before, changes) = session.store.append(&lock, &event, contents, &by.signer)?;
    session.has_written.set(true);
    // The event is already durable, and `doctor` reports a mirror that cannot be written.
    session.mirror().apply(&before, &changes).or_log("update the mirror");
    Ok(Delivery::Recorded(event))
}

/// Shorthand for [`append`] as the caller, with an action that has no files and does not depend on the state.
pub fn append_action(session: &Session, action: Action) -> Result<Delivery<Event>> {
    append(session, &session.identity()?, Some(&serde_json::to_value(&action)?), &|_| Ok(action.clone()))
}
