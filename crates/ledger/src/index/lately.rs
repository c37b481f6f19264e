//! What has happened since some event. Position says so, since machines' clocks need not agree.

use counterfoil_model::error::Result;
use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::item::Item;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::MemberName;
use jiff::Timestamp;
use rusqlite::params;

use super::Index;

impl Index {
    pub fn first_commit(&self) -> Result<Option<String>> {
        self.value("SELECT commit_id FROM events WHERE position = 1", [])
    }

    pub fn has_landing_after(&self, position: i64) -> Result<bool> {
        Ok(self
            .value::<i64>("SELECT 1 FROM events WHERE position > ? AND kind = 'land'", [position])?
            .is_some())
    }

    /// The orders whose Then has a timer that nobody has acknowledged, in the order they landed.
    pub fn orders_with_then_alarm(&self) -> Result<Vec<Order>> {
        let sql = "SELECT json FROM items WHERE id IN (SELECT json ->> 'subject' FROM timers
                   WHERE limit_name IN ('now', 'pickup') AND code = 'then-failed')";
        let mut orders: Vec<Order> =
            self.records(sql, [])?.into_iter().filter_map(Item::into_order).collect();
        orders.sort_by_key(|order| order.landing.as_ref().map(|landing| landing.time));
        Ok(orders)
    }

    /// The orders that passed with a change to one of these paths, but for those that `author` filed.
    pub fn passed_orders_changing(&self, paths: &[String], author: &MemberName) -> Result<Vec<Order>> {
        let sql = "SELECT json FROM items WHERE kind = 'order' AND author != ?
                   AND state IN ('verified', 'waived', 'landed', 'regressed')
                   AND EXISTS (SELECT 1 FROM json_each(items.json, '$.order.verdict.changed')
                               WHERE value IN (SELECT value FROM json_each(?)))
                   ORDER BY number DESC";
        let items: Vec<Item> = self.records(sql, params![author.as_str(), serde_json::to_string(paths)?])?;
        Ok(items.into_iter().filter_map(Item::into_order).collect())
    }

    /// It reads every order that has landed.
    pub fn landed_after_resubmitting(&self) -> Result<Vec<Order>> {
        let sql = "SELECT json FROM items WHERE kind = 'order' AND state IN ('landed', 'regressed')
                   AND json ->> '$.order.submissions' > 1";
        Ok(self.records(sql, [])?.into_iter().filter_map(Item::into_order).collect())
    }

    /// Where the ledger stands, but for notes that a Then waits: those must not cause one another.
    pub fn last_position_but_holds(&self) -> Result<i64> {
        let sql = "SELECT position FROM events WHERE kind != 'then-held' ORDER BY position DESC LIMIT 1";
        Ok(self.value(sql, [])?.unwrap_or(0))
    }

    /// The orders whose submitted commit is one of these. It reads every order, or every one that has not landed.
    pub fn orders_at(&self, commits: &[CommitId], with_landed: bool) -> Result<Vec<Order>> {
        let sql = "SELECT json FROM items WHERE kind = 'order' AND (? OR state != 'landed')
                   AND json ->> '$.order.submission.commit' IN (SELECT value FROM json_each(?))";
        let items: Vec<Item> = self.records(sql, params![with_landed, serde_json::to_string(commits)?])?;
        Ok(items.into_iter().filter_map(Item::into_order).collect())
    }

    /// The orders in these states that moved after the event about `item` that bears this time.
    pub fn orders_moved_since(
        &self,
        item: &Id,
        time: Timestamp,
        states: &[OrderState],
    ) -> Result<Vec<Order>> {
        let sql = "SELECT position FROM history JOIN events USING (position)
                   WHERE subject = ? AND time_ms = ? ORDER BY position";
        let position: i64 = self.value(sql, params![item.as_str(), time.as_millisecond()])?.unwrap_or(0);
        let earliest: Option<i64> =
            self.value("SELECT min(time_ms) FROM events WHERE position >= ?", [position])?.flatten();
        let sql = "SELECT json FROM items WHERE kind = 'order' AND state = ? AND touched_ms >= ?
                   AND EXISTS (SELECT 1 FROM history WHERE subject = items.id AND position >= ?)";
        let mut orders = Vec::new();
        for state in states {
            let items: Vec<Item> = self.records(sql, params![state.to_string(), earliest, position])?;
            orders.extend(items.into_iter().filter_map(Item::into_order));
        }
        Ok(orders)
    }
}
