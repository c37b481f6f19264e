//! Finds an item by an id as people type it.

use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::Event;
use counterfoil_model::id::{self, IdKind};
use counterfoil_model::item::Item;
use counterfoil_model::order::Order;
use counterfoil_model::text::one_line;

use crate::ledger::{Ledger, wrong_kind};
use crate::remote::{self, Outbox, SyncState};

/// Finds an order, message or request by its id, or the start of it.
pub fn find(ledger: &Ledger, typed: &str) -> Result<Item> {
    let prefix = typed_id(typed)?;
    let unknown = || {
        Error::new(ErrorCode::UnknownId, format!("nothing in the ledger has the id {prefix}"))
            .hint("it was never recorded, whatever anyone says; foil inbox and foil log list what was")
    };
    match &ledger.index().ids_starting(&prefix)?[..] {
        [id] => ledger.item(id),
        [] => Err(still_queued(ledger, &prefix)
            .or_else(|| not_fetched(ledger, &prefix))
            .unwrap_or_else(unknown)),
        _ => Err(Error::new(ErrorCode::AmbiguousId, format!("several ids start with {prefix}"))
            .hint("type more of it")),
    }
}

pub fn find_order(ledger: &Ledger, typed: &str) -> Result<Order> {
    let item = find(ledger, typed)?;
    let id = item.id().clone();
    item.into_order().ok_or_else(|| wrong_kind(&id, IdKind::Order))
}

/// Normalises a pasted id: removes quotes, and converts it to lower case.
pub fn typed_id(typed: &str) -> Result<String> {
    let prefix = typed.trim_matches(|c: char| !c.is_ascii_alphanumeric()).to_lowercase();
    if IdKind::of(&prefix).is_none() {
        return Err(Error::new(ErrorCode::UnknownId, format!("\"{}\" is not an id", one_line(typed, 60)))
            .hint("ids look like o-7f3k2a9x (order), m-… (message), q-… (request) or a-… (alarm)"));
    }
    if prefix.len() < id::MIN_TYPED {
        let message = format!("{} is too short for an id", one_line(&prefix, 60));
        let hint = format!("type at least its first {} characters", id::MIN_TYPED);
        return Err(Error::new(ErrorCode::UnknownId, message).hint(hint));
    }
    Ok(one_line(&prefix, 60))
}

/// Why an id is not in the ledger, if the event that makes it is in the outbox.
fn still_queued(ledger: &Ledger, prefix: &str) -> Option<Error> {
    let named = |event: Event| {
        remote::subjects(&event.action).into_iter().find(|id| id.as_str().starts_with(prefix)).cloned()
    };
    let id = Outbox::of(&ledger.paths).entries().find_map(|entry| named(entry.event))?;
    let error = Error::new(ErrorCode::StillQueued, format!("{id} is queued here, and has reached nobody"));
    Some(error.hint("foil sync pushes it").detail("id", id).detail("state", "queued"))
}

/// While the remote is unreachable, an id that is not here may still exist.
fn not_fetched(ledger: &Ledger, id: &str) -> Option<Error> {
    let (error, _) = SyncState::of(&ledger.paths).fetch_error.filter(|_| ledger.is_shared())?;
    let message = format!("this machine has not heard of {id}, and {error}");
    Some(Error::from(error).with_message(message))
}
