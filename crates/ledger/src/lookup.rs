//! Finding an item by an id as people type it.

use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id;
use counterfoil_model::id::IdKind;
use counterfoil_model::item::Item;
use counterfoil_model::order::Order;
use counterfoil_model::text::one_line;

use crate::ledger::{Ledger, wrong_kind};
use crate::sharing;

/// Finds an order, message or request by its id, or the start of it.
pub fn find(ledger: &Ledger, typed: &str) -> Result<Item> {
    let prefix = typed_id(typed)?;
    match &ledger.index().ids_starting(&prefix)?[..] {
        [id] => ledger.item(id),
        [] => Err(sharing::still_queued(ledger, &prefix)
            .or_else(|| sharing::not_fetched(ledger, &prefix))
            .unwrap_or_else(|| {
                Error::new(ErrorCode::UnknownId, format!("nothing in the ledger has the id {prefix}")).hint(
                    "it was never recorded, whatever anyone says; foil inbox and foil log list what was",
                )
            })),
        _ => Err(Error::new(ErrorCode::AmbiguousId, format!("several ids start with {prefix}"))
            .hint("type more of it")),
    }
}

pub fn find_order(ledger: &Ledger, typed: &str) -> Result<Order> {
    let item = find(ledger, typed)?;
    let id = item.id().clone();
    item.into_order().ok_or_else(|| wrong_kind(&id, IdKind::Order))
}

/// An id as people paste it, out of its quotes and in lower case.
pub fn typed_id(typed: &str) -> Result<String> {
    let prefix = typed.trim_matches(|c: char| !c.is_ascii_alphanumeric()).to_lowercase();
    if IdKind::of(&prefix).is_none() {
        return Err(Error::new(ErrorCode::UnknownId, format!("\"{}\" is not an id", one_line(typed, 60)))
            .hint("ids look like o-7f3k2a9x (order), m-… (message), q-… (request) or a-… (alarm)"));
    }
    if prefix.len() < id::MIN_TYPED {
        return Err(Error::new(
            ErrorCode::UnknownId,
            format!("{} is too short for an id", one_line(&prefix, 60)),
        )
        .hint(format!("type at least its first {} characters", id::MIN_TYPED)));
    }
    Ok(one_line(&prefix, 60))
}
