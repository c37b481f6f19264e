//! Tracks which changes each member has been shown, so that none wakes `foil wait` twice.

use counterfoil_ledger::{Ledger, Session};
use counterfoil_local::StateKind;
use counterfoil_local::live::NewsCursor;
use counterfoil_model::error::Result;
use counterfoil_model::id::Id;
use counterfoil_model::item::Item;
use counterfoil_model::team::MemberName;

const MAX_SEEN: usize = 200;

/// The agent's items that have changed since the agent last saw them.
pub(crate) fn unseen(ledger: &Ledger, agent: &MemberName) -> Result<Vec<Id>> {
    let seen: NewsCursor = ledger.local.load(StateKind::Seen, agent);
    let news = ledger.index().news(agent, agent, seen.all)?.into_iter();
    Ok(news
        .filter(|(id, position)| seen.items.get(id).is_none_or(|seen| seen < position))
        .map(|(id, _)| id)
        .collect())
}

/// Notes that the caller has been shown this version of an item, so that it does not wake a later wait.
pub fn mark_seen(session: &Session, item: &Item) {
    let item = item.clone();
    session.note_after_output(move |session| save_seen(session, &item));
}

fn save_seen(session: &Session, item: &Item) {
    let (Some(actor), Ok(head)) = (session.known_actor(), session.index().head()) else { return };
    // It may have changed again already, and that change is still unseen.
    if session.item(item.id()).ok().as_ref() != Some(item) {
        return;
    }
    let mut seen: NewsCursor = session.local.load(StateKind::Seen, &actor.name);
    if seen.items.len() >= MAX_SEEN && unseen(session, &actor.name).is_ok_and(|ids| ids.is_empty()) {
        seen = NewsCursor { all: head.position, offers: seen.offers, ..NewsCursor::default() };
    }
    seen.items.insert(item.id().clone(), head.position);
    session.local.save(StateKind::Seen, &actor.name, &seen);
}
