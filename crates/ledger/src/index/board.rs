//! The questions that only the board asks. Each reads a bounded stretch of one SQL index.

use counterfoil_model::error::Result;
use counterfoil_model::item::Item;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::MemberName;
use jiff::Timestamp;
use rusqlite::params;

use super::Index;
use super::open::Rank;
use super::query::bound;

impl Index {
    /// A stretch of the orders in a state that were touched since a time, the latest first.
    pub fn latest_orders(
        &self,
        state: OrderState,
        since: Timestamp,
        skip: usize,
        limit: usize,
    ) -> Result<Vec<Order>> {
        let sql = "SELECT json FROM items WHERE kind = 'order' AND state = ? AND touched_ms >= ?
                   ORDER BY touched_ms DESC, number DESC LIMIT ? OFFSET ?";
        let wanted = params![state.to_string(), since.as_millisecond(), bound(limit), bound(skip)];
        Ok(self.records(sql, wanted)?.into_iter().filter_map(Item::into_order).collect())
    }

    fn first_of_rank(&self, holder: &str, rank: Rank, limit: usize) -> Result<Vec<Item>> {
        let sql = "SELECT json FROM items WHERE is_open AND holder = ? AND rank = ? ORDER BY number LIMIT ?";
        self.records(sql, params![holder, rank as u8, bound(limit)])
    }

    /// The first orders that a member works on, and then those that they are to review.
    pub fn in_hand(&self, member: &MemberName, limit: usize) -> Result<Vec<Order>> {
        let mut items = self.first_of_rank(member, Rank::TakenUp, limit)?;
        items.extend(self.first_of_rank(member, Rank::ToReview, limit - items.len())?);
        Ok(items.into_iter().filter_map(Item::into_order).collect())
    }

    /// The start of three piles: a holder's unread items, their read ones, and their orders that are not ready.
    pub fn unsettled(&self, holder: &str, limit: usize) -> Result<Vec<Vec<Item>>> {
        let piles = [Rank::Unread, Rank::Read, Rank::NotReady];
        piles.into_iter().map(|rank| self.first_of_rank(holder, rank, limit)).collect()
    }
}
