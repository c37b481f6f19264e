//! Queries about items, events and counts.

use std::collections::BTreeMap;

use counterfoil_model::alarm::Alarm;
use counterfoil_model::error::Result;
use counterfoil_model::id::{CommitId, Id, IdKind};
use counterfoil_model::item::Item;
use counterfoil_model::team::MemberName;
use jiff::Timestamp;
use rusqlite::{Row, params};
use serde::Serialize;

use super::{Index, bound};

const ENTRY: &str = "position, commit_id, id, actor, time_ms, kind, summary, unattended, fault, lost_object";

/// The first items of a list, and its total length.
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
    pub commit: CommitId,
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
    /// The fault is a missing or corrupt object.
    #[serde(skip)]
    pub is_loss: bool,
}

fn entry(row: &Row) -> rusqlite::Result<LogEntry> {
    Ok(LogEntry {
        position: row.get(0)?,
        commit: row.get::<_, String>(1)?.into(),
        id: row.get(2)?,
        actor: row.get::<_, String>(3)?.into(),
        time: from_ms(row.get(4)?),
        kind: row.get(5)?,
        summary: row.get(6)?,
        unattended: row.get(7)?,
        fault: row.get(8)?,
        is_loss: row.get::<_, Option<String>>(9)?.is_some(),
    })
}

fn from_ms(time: i64) -> Timestamp {
    Timestamp::from_millisecond(time).unwrap_or_default()
}

impl Index {
    pub fn item(&self, id: &Id) -> Result<Option<Item>> {
        if let Some(item) = self.pending.borrow().item(id) {
            return Ok(Some(item.clone()));
        }
        Ok(self.records("SELECT json FROM items WHERE id = ?", [id.as_str()])?.pop())
    }

    /// Up to two ids with this prefix: enough to detect an ambiguous one.
    pub(crate) fn ids_starting(&self, prefix: &str) -> Result<Vec<Id>> {
        self.ids("SELECT id FROM items WHERE id >= ?1 AND id < ?1 || '~' LIMIT 2", [prefix])
    }

    pub fn tallies(&self, kind: &str) -> Result<BTreeMap<String, usize>> {
        let read = |row: &Row| Ok((row.get(0)?, row.get::<_, u32>(1)? as usize));
        let rows = self.rows("SELECT name, count FROM tallies WHERE kind = ? AND count > 0", [kind], read)?;
        Ok(rows.into_iter().collect())
    }

    /// The open items that a member made, latest first.
    pub fn outstanding(&self, author: &MemberName, limit: usize) -> Result<Page<Item>> {
        let sql = "SELECT json FROM items WHERE is_open AND author = ? ORDER BY +number DESC LIMIT ?";
        let items = self.records(sql, params![author.as_str(), bound(limit)])?;
        let total =
            self.count("SELECT count(*) FROM items WHERE is_open AND author = ?", [author.as_str()])?;
        Ok(Page { items, total })
    }

    /// Visits every open item, with one in memory at a time.
    pub(crate) fn each_open(&self, visit: &mut dyn FnMut(Item)) -> Result<()> {
        let sql = "SELECT json FROM items INDEXED BY items_by_author WHERE is_open";
        let read = |row: &Row| Ok(serde_json::from_str(row.get_ref(0)?.as_str()?).map(&mut *visit));
        self.check_damage(self.rows(sql, [], read)?.into_iter().collect::<Result<(), _>>())
    }

    pub fn is_acknowledged(&self, alarm: &Alarm) -> Result<bool> {
        let sql = "SELECT 1 FROM acknowledged WHERE id = ? AND code = ? AND subject = ?";
        self.exists(sql, [alarm.id.as_str(), &alarm.code.to_string(), &alarm.subject])
    }

    /// The items that changed for an agent after a position, unless the agent has acted on them since.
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
        let total = self.count("SELECT count(*) FROM history WHERE subject = ?", [id.as_str()])?;
        Ok(Page { items, total })
    }

    /// Invalid commits that no repair has accounted for.
    pub fn faults(&self) -> Result<Vec<LogEntry>> {
        let sql =
            format!("SELECT {ENTRY} FROM events WHERE fault IS NOT NULL AND NOT repaired ORDER BY position");
        self.rows(&sql, [], entry)
    }

    /// The ids of the lost objects whose events a repair abandoned. It reads every event's row.
    pub fn abandoned_objects(&self) -> Result<Vec<String>> {
        self.strings("SELECT lost_object FROM events WHERE lost_object IS NOT NULL AND repaired", [])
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

    pub fn first_commit(&self) -> Result<Option<String>> {
        self.value("SELECT commit_id FROM events WHERE position = 1", [])
    }

    pub fn has_landing_after(&self, position: i64) -> Result<bool> {
        self.exists("SELECT 1 FROM events WHERE position > ? AND kind = 'land'", [position])
    }

    /// The latest position, ignoring `then-held` events, which must not trigger one another.
    pub fn last_position_except_holds(&self) -> Result<i64> {
        let sql = "SELECT position FROM events WHERE kind != 'then-held' ORDER BY position DESC LIMIT 1";
        Ok(self.value(sql, [])?.unwrap_or(0))
    }

    /// Searches from the tip, where the commit nearly always is.
    pub fn has_commit(&self, commit: &str) -> Result<bool> {
        self.exists("SELECT 1 FROM events WHERE commit_id = ? ORDER BY position DESC", [commit])
    }
}
