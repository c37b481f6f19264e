//! Items that events have changed, and whose rows are not written yet.
//!
//! An order is changed by five events or more. In a replay, only its last state needs rows.

use std::collections::HashMap;

use counterfoil_model::id::Id;
use counterfoil_model::item::Item;
use counterfoil_model::team::MemberName;

const MAX_CHANGES: usize = 512;

#[derive(Default)]
pub struct Pending {
    /// In the order of their first change, which is the order that new items are numbered in.
    pub changes: Vec<Change>,
    positions: HashMap<Id, usize>,
    /// The table of links may be out of date.
    pub has_links: bool,
}

pub struct Change {
    /// The item as it is in the rows, if it has any.
    pub stored: Option<Item>,
    pub item: Item,
    pub operator: MemberName,
    pub time_ms: i64,
}

impl Pending {
    pub fn item(&self, id: &Id) -> Option<&Item> {
        Some(&self.changes[*self.positions.get(id)?].item)
    }

    /// If the item is already pending, it keeps its position and its stored state.
    pub fn add(&mut self, change: Change) {
        self.has_links |= change.stored.iter().chain([&change.item]).any(|item| !item.links().is_empty());
        let position = *self.positions.entry(change.item.id().clone()).or_insert(self.changes.len());
        match self.changes.get_mut(position) {
            Some(earlier) => *earlier = Change { stored: earlier.stored.take(), ..change },
            None => self.changes.push(change),
        }
    }

    pub fn is_full(&self) -> bool {
        self.changes.len() >= MAX_CHANGES
    }
}
