//! Queries about orders and their approvals.

use counterfoil_model::error::Result;
use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::item::Item;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::request::Request;
use counterfoil_model::team::MemberName;
use jiff::Timestamp;
use rusqlite::{Params, params};

use super::{Index, bound};

impl Index {
    fn orders(&self, sql: &str, params: impl Params) -> Result<Vec<Order>> {
        Ok(self.records(sql, params)?.into_iter().filter_map(Item::into_order).collect())
    }

    /// A page of the orders in a state that were touched since a time, latest first.
    pub fn latest_orders(
        &self,
        state: OrderState,
        since: Timestamp,
        skip: usize,
        limit: usize,
    ) -> Result<Vec<Order>> {
        let sql = "SELECT json FROM items WHERE kind = 'order' AND state = ? AND touched_ms >= ?
                   ORDER BY touched_ms DESC, number DESC LIMIT ? OFFSET ?";
        self.orders(sql, params![state.to_string(), since.as_millisecond(), bound(limit), bound(skip)])
    }

    /// The orders in a state, the longest untouched first.
    pub fn orders_in(&self, state: OrderState, limit: usize) -> Result<Vec<Order>> {
        self.orders_touched(state, Timestamp::MIN..Timestamp::MAX, limit)
    }

    pub fn orders_touched(
        &self,
        state: OrderState,
        when: std::ops::Range<Timestamp>,
        limit: usize,
    ) -> Result<Vec<Order>> {
        let sql = "SELECT json FROM items WHERE kind = 'order' AND state = ? AND touched_ms BETWEEN ? AND ?
                   ORDER BY touched_ms LIMIT ?";
        let (start, end) = (when.start.as_millisecond(), when.end.as_millisecond());
        self.orders(sql, params![state.to_string(), start, end, bound(limit)])
    }

    /// Up to two unfinished orders with a title.
    pub fn open_orders_titled(&self, title: &str) -> Result<Vec<Id>> {
        let sql = "SELECT id FROM items INDEXED BY items_by_author WHERE is_open AND kind = 'order'
                   AND json ->> '$.order.spec.title' = ? COLLATE NOCASE LIMIT 2";
        self.ids(sql, [title])
    }

    /// The workers of all claimed and rejected orders.
    pub fn workers(&self) -> Result<Vec<MemberName>> {
        let sql =
            "SELECT DISTINCT holder FROM items WHERE kind = 'order' AND state IN ('claimed', 'rejected')";
        self.rows(sql, [], |row| row.get::<_, String>(0).map(MemberName::from))
    }

    /// The Files of every unfinished order.
    pub fn open_scopes(&self) -> Result<Vec<(Id, Vec<String>)>> {
        let sql = "SELECT json_array(id, json(files)) FROM items INDEXED BY items_by_author WHERE is_open AND kind = 'order'";
        self.records(sql, [])
    }

    /// Every pinned path, found by one seek each, however many orders pin it.
    pub fn pinned_paths(&self) -> Result<Vec<String>> {
        let mut paths: Vec<String> = Vec::new();
        let sql = "SELECT path FROM pins WHERE path > ? ORDER BY path LIMIT 1";
        while let Some(next) = self.value(sql, [paths.last().map_or("", String::as_str)])? {
            paths.push(next);
        }
        Ok(paths)
    }

    /// The orders that pinned something else at this path.
    pub fn pinned_otherwise(&self, path: &str, object: &str) -> Result<Vec<Id>> {
        let sql = "SELECT subject FROM pins WHERE path = ?1 AND object < ?2
                   UNION ALL SELECT subject FROM pins WHERE path = ?1 AND object > ?2";
        self.ids(sql, [path, object])
    }

    /// The orders whose Then has a timer that nobody has acknowledged, in the order they landed.
    pub fn orders_with_then_alarm(&self) -> Result<Vec<Order>> {
        let sql = "SELECT json FROM items WHERE id IN (SELECT json ->> 'subject' FROM timers
                   WHERE limit_name IN ('now', 'pickup') AND code = 'then-failed')";
        let mut orders = self.orders(sql, [])?;
        orders.sort_by_key(|order| order.landing.as_ref().map(|landing| landing.time));
        Ok(orders)
    }

    /// The orders that passed with a change to one of these paths, except those that `author` filed.
    pub fn passed_orders_changing(&self, paths: &[String], author: &MemberName) -> Result<Vec<Order>> {
        let sql = "SELECT json FROM items WHERE kind = 'order' AND author != ?
                   AND state IN ('verified', 'waived', 'landed', 'regressed')
                   AND EXISTS (SELECT 1 FROM json_each(items.json, '$.order.verdict.changed')
                               WHERE value IN (SELECT value FROM json_each(?)))
                   ORDER BY number DESC";
        self.orders(sql, params![author.as_str(), serde_json::to_string(paths)?])
    }

    /// It reads every order that has landed.
    pub fn landed_after_resubmitting(&self) -> Result<Vec<Order>> {
        let sql = "SELECT json FROM items WHERE kind = 'order' AND state IN ('landed', 'regressed')
                   AND json ->> '$.order.submissions' > 1";
        self.orders(sql, [])
    }

    /// The orders whose submitted commit is one of these. It reads every order, or every one that has not landed.
    pub fn orders_at(&self, commits: &[CommitId], with_landed: bool) -> Result<Vec<Order>> {
        let sql = "SELECT json FROM items WHERE kind = 'order' AND (? OR state != 'landed')
                   AND json ->> '$.order.submission.commit' IN (SELECT value FROM json_each(?))";
        self.orders(sql, params![with_landed, serde_json::to_string(commits)?])
    }

    /// The orders in these states that changed after the event about `item` that has this time. Ledger
    /// positions are compared, since machines' clocks may disagree.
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
            orders.extend(self.orders(sql, params![state.to_string(), earliest, position])?);
        }
        Ok(orders)
    }

    /// The approved requests to widen an order's Files.
    pub fn approved_scope(&self, order: &Id) -> Result<Vec<Request>> {
        let sql = "SELECT json FROM items WHERE kind = 'request' AND state = 'approved'
                   AND json ->> '$.request.wish.order' = ? ORDER BY touched_ms";
        Ok(self.records(sql, [order.as_str()])?.into_iter().filter_map(Item::into_request).collect())
    }

    /// A member's approved requests to run a command, oldest first.
    pub fn approved_commands(&self, asker: &MemberName) -> Result<Vec<Request>> {
        let sql = "SELECT json FROM items WHERE kind = 'request' AND state = 'approved' AND +author = ?
                   AND json ->> '$.request.wish.command' IS NOT NULL ORDER BY touched_ms";
        Ok(self.records(sql, [asker.as_str()])?.into_iter().filter_map(Item::into_request).collect())
    }
}
