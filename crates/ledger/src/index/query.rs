//! The questions that commands ask of the index.

use std::collections::BTreeMap;

use counterfoil_model::alarm::Alarm;
use counterfoil_model::error::Result;
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::item::Item;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::MemberName;
use jiff::Timestamp;
use rusqlite::{Row, params};
use serde::Serialize;

use super::Index;

const ENTRY: &str = "position, commit_id, id, actor, time_ms, kind, summary, unattended, fault";

/// The start of a list, and how long the whole is.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[schemars(inline)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub total: usize,
}

/// One commit of the ledger, as `foil log` lists it.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct LogEntry {
    pub position: i64,
    pub commit: String,
    pub id: Option<String>,
    pub actor: MemberName,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub time: Timestamp,
    pub kind: String,
    pub summary: String,
    pub unattended: bool,
    /// Why the commit has no effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

fn entry(row: &Row) -> rusqlite::Result<LogEntry> {
    Ok(LogEntry {
        position: row.get(0)?,
        commit: row.get(1)?,
        id: row.get(2)?,
        actor: row.get::<_, String>(3)?.into(),
        time: from_ms(row.get(4)?),
        kind: row.get(5)?,
        summary: row.get(6)?,
        unattended: row.get(7)?,
        fault: row.get(8)?,
    })
}

fn from_ms(time: i64) -> Timestamp {
    Timestamp::from_millisecond(time).unwrap_or_default()
}

pub fn bound(limit: usize) -> i64 {
    i64::try_from(limit).unwrap_or(-1)
}

fn orders(items: Vec<Item>) -> Vec<Order> {
    items.into_iter().filter_map(Item::into_order).collect()
}

impl Index {
    pub fn count(&self, sql: &str, params: impl rusqlite::Params) -> Result<usize> {
        Ok(self.value::<i64>(sql, params)?.and_then(|count| count.try_into().ok()).unwrap_or(0))
    }

    fn ids(&self, sql: &str, params: impl rusqlite::Params) -> Result<Vec<Id>> {
        let texts: Vec<String> = self.rows(sql, params, |row| row.get(0))?;
        Ok(texts.into_iter().filter_map(|text| text.try_into().ok()).collect())
    }

    pub fn item(&self, id: &Id) -> Result<Option<Item>> {
        if let Some(item) = self.pending.borrow().item(id) {
            return Ok(Some(item.clone()));
        }
        Ok(self.records("SELECT json FROM items WHERE id = ?", [id.as_str()])?.pop())
    }

    /// Up to two items whose ids start so: enough to tell one from many.
    pub(crate) fn ids_starting(&self, prefix: &str) -> Result<Vec<Id>> {
        self.ids("SELECT id FROM items WHERE id >= ?1 AND id < ?1 || '~' LIMIT 2", [prefix])
    }

    pub fn linked_to(&self, id: &Id) -> Result<Vec<Id>> {
        if self.pending.borrow().has_links {
            self.write_pending()?;
        }
        self.ids(
            "SELECT source FROM links JOIN items ON id = source WHERE target = ? ORDER BY number",
            [id.as_str()],
        )
    }

    pub fn tallies(&self, kind: &str) -> Result<BTreeMap<String, usize>> {
        let read = |row: &Row| Ok((row.get(0)?, row.get::<_, u32>(1)? as usize));
        Ok(self
            .rows("SELECT name, count FROM tallies WHERE kind = ? AND count > 0", [kind], read)?
            .into_iter()
            .collect())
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
        self.records(sql, params![state.to_string(), start, end, bound(limit)]).map(orders)
    }

    /// Up to two unfinished orders with a title.
    pub fn open_orders_titled(&self, title: &str) -> Result<Vec<Id>> {
        let sql = "SELECT id FROM items INDEXED BY items_by_author WHERE is_open AND kind = 'order'
                   AND json ->> '$.order.spec.title' = ? COLLATE NOCASE LIMIT 2";
        self.ids(sql, [title])
    }

    /// The open items that a member made, latest first.
    pub fn outstanding(&self, author: &MemberName, limit: usize) -> Result<Page<Item>> {
        let sql = "SELECT json FROM items WHERE is_open AND author = ? ORDER BY +number DESC LIMIT ?";
        let items = self.records(sql, params![author.as_str(), bound(limit)])?;
        Ok(Page {
            items,
            total: self
                .count("SELECT count(*) FROM items WHERE is_open AND author = ?", [author.as_str()])?,
        })
    }

    /// The workers of all claimed and rejected orders.
    pub fn workers(&self) -> Result<Vec<MemberName>> {
        let sql =
            "SELECT DISTINCT holder FROM items WHERE kind = 'order' AND state IN ('claimed', 'rejected')";
        self.rows(sql, [], |row| row.get::<_, String>(0).map(MemberName::from))
    }

    /// Visits every open item, with one in memory at a time.
    pub(crate) fn each_open(&self, visit: &mut dyn FnMut(Item)) -> Result<()> {
        let sql = "SELECT json FROM items INDEXED BY items_by_author WHERE is_open";
        let read = |row: &Row| Ok(serde_json::from_str(row.get_ref(0)?.as_str()?).map(&mut *visit));
        self.noting_damage(self.rows(sql, [], read)?.into_iter().collect::<Result<(), _>>())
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

    pub fn is_acknowledged(&self, alarm: &Alarm) -> Result<bool> {
        let sql = "SELECT 1 FROM acknowledged WHERE id = ? AND code = ? AND subject = ?";
        Ok(self.value::<i64>(sql, [alarm.id.as_str(), &alarm.code.to_string(), &alarm.subject])?.is_some())
    }

    /// What moved for an agent after a position, unless they have acted on it since.
    pub fn news(&self, agent: &MemberName, audience: &str, after: i64) -> Result<Vec<(Id, i64)>> {
        let sql = "SELECT json_array(subject, max(position)) FROM news WHERE agent = ?2 AND position > ?3
                   AND NOT EXISTS (SELECT 1 FROM history JOIN events USING (position)
                                   WHERE history.subject = news.subject AND position >= news.position AND actor = ?1)
                   GROUP BY subject ORDER BY max(position)";
        self.records(sql, params![agent.as_str(), audience, after])
    }

    /// The time of a member's latest event.
    pub fn last_event(&self, member: &MemberName) -> Result<Option<Timestamp>> {
        Ok(self.value("SELECT time_ms FROM actors WHERE name = ?", [member.as_str()])?.map(from_ms))
    }

    /// The latest commits, or those about one item, oldest first.
    pub fn log(&self, about: Option<&Id>, limit: usize) -> Result<Page<LogEntry>> {
        let Some(id) = about.filter(|id| id.kind() != IdKind::Event) else {
            let sql = format!("SELECT {ENTRY} FROM events ORDER BY position DESC LIMIT ?");
            let items = self.rows(&sql, [bound(limit)], entry)?.into_iter().rev().collect();
            return Ok(Page { items, total: self.head()?.position as usize });
        };
        let sql = format!(
            "SELECT {ENTRY} FROM history JOIN events USING (position) WHERE subject = ? ORDER BY position DESC LIMIT ?"
        );
        let items = self.rows(&sql, params![id.as_str(), bound(limit)], entry)?.into_iter().rev().collect();
        Ok(Page {
            items,
            total: self.count("SELECT count(*) FROM history WHERE subject = ?", [id.as_str()])?,
        })
    }

    /// Invalid commits that no repair has accounted for.
    pub fn faults(&self) -> Result<Vec<LogEntry>> {
        let sql =
            format!("SELECT {ENTRY} FROM events WHERE fault IS NOT NULL AND NOT repaired ORDER BY position");
        self.rows(&sql, [], entry)
    }

    /// What was wrong with the commits that a repair has accounted for. It reads every event's row.
    pub(crate) fn repaired_faults(&self) -> Result<Vec<String>> {
        self.rows("SELECT fault FROM events WHERE fault IS NOT NULL AND repaired", [], |row| row.get(0))
    }

    pub fn commit_of(&self, event: &Id) -> Result<Option<String>> {
        self.value("SELECT commit_id FROM events WHERE id = ?", [event.as_str()])
    }

    pub(crate) fn commit_with_key(&self, owner: &MemberName, key: &str) -> Result<Option<String>> {
        let sql = "SELECT commit_id FROM events WHERE idempotency_key = ? ORDER BY +position";
        self.value(sql, [format!("{owner} {key}")])
    }

    pub(crate) fn files_added_on(&self, day: &str) -> Result<usize> {
        self.count("SELECT count FROM tallies WHERE kind = 'files' AND name = ?", [day])
    }

    /// Searches from the tip, where the commit nearly always is.
    pub fn has_commit(&self, commit: &str) -> Result<bool> {
        Ok(self
            .value::<i64>("SELECT 1 FROM events WHERE commit_id = ? ORDER BY position DESC", [commit])?
            .is_some())
    }
}
