//! Items that events have changed, and whose rows are not written yet.
//!
//! An order is changed by five events or more. In a replay, only its last state needs rows.

use std::collections::HashMap;

use counterfoil_model::id::Id;
use counterfoil_model::item::Item;
use counterfoil_model::team::MemberName;

const MOST: usize = 512;

#[derive(Default)]
pub struct Pending {
    /// In the order of their first change, which is the order that new items are numbered in.
    changes: Vec<Change>,
    places: HashMap<Id, usize>,
    /// The table of links may be out of date.
    pub has_links: bool,
}

pub struct Change {
    /// What the rows say, if there are any.
    pub stored: Option<Item>,
    pub item: Item,
    pub operator: MemberName,
    pub time_ms: i64,
}

impl Pending {
    pub fn item(&self, id: &Id) -> Option<&Item> {
        Some(&self.changes[*self.places.get(id)?].item)
    }

    /// An earlier change to the same item keeps its place, and what it found stored.
    pub fn add(&mut self, change: Change) {
        self.has_links |= change.stored.iter().chain([&change.item]).any(|item| !item.links().is_empty());
        let place = *self.places.entry(change.item.id().clone()).or_insert(self.changes.len());
        match self.changes.get_mut(place) {
            Some(earlier) => *earlier = Change { stored: earlier.stored.take(), ..change },
            None => self.changes.push(change),
        }
    }

    pub fn is_full(&self) -> bool {
        self.changes.len() >= MOST
    }

    pub(crate) fn into_changes(self) -> Vec<Change> {
        self.changes
    }
}
