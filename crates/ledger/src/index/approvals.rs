//! The approvals that can still be used.

use counterfoil_model::error::Result;
use counterfoil_model::id::Id;
use counterfoil_model::item::Item;
use counterfoil_model::request::Request;
use counterfoil_model::team::MemberName;

use super::Index;

impl Index {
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
