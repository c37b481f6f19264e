//! The index: the state that the ledger's events produce, in SQLite, so that no command reads history.
//!
//! It is derived and disposable. It is rebuilt if it is missing or corrupt, has another schema version, or
//! was changed by anything but this module.

mod checksums;
mod error;
mod file;
mod inbox;
mod orders;
mod pending;
mod query;
mod stamp;
mod update;

use std::cell::{Ref, RefCell};

use counterfoil_local::outside;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::Id;
use counterfoil_model::log::OrLog;
use counterfoil_model::team::Team;
use rusqlite::types::{FromSql, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Row, Statement, Transaction};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::error::failure;
use self::pending::Pending;
pub use self::query::{LogEntry, Page};
use self::stamp::Stamp;
pub(crate) use self::update::day;

/// Raise this whenever the schema, a record's shape or a rule's result changes.
const SCHEMA_VERSION: i32 = 12;
const WIDE_CACHE_KIB: i32 = 32 << 10;

pub struct Index {
    db: RefCell<Connection>,
    /// None for an index that is private to this process.
    stamp: RefCell<Option<Stamp>>,
    /// Cached from the last read of the head.
    team: RefCell<Option<Team>>,
    /// Empty outside a write.
    pending: RefCell<Pending>,
}

/// The last commit that the index reflects.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// How many commits are indexed, including invalid ones.
    pub position: i64,
    pub tip: Option<String>,
    /// The last valid commit, and its tree.
    pub valid_tip: Option<String>,
    pub tree: Option<String>,
    pub team: Team,
}

impl Index {
    fn db(&self) -> Ref<'_, Connection> {
        self.db.borrow()
    }

    /// Reads every page that is in use.
    pub fn passes_quick_check(&self) -> Result<bool> {
        Ok(self.value::<String>("PRAGMA quick_check(1)", [])?.as_deref() == Some("ok"))
    }

    /// Runs `work` as one consistent read.
    pub fn transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let db = self.db();
        if !db.is_autocommit() {
            return work();
        }
        let transaction = db.unchecked_transaction().map_err(failure)?;
        let result = work()?;
        transaction.commit().map_err(failure)?;
        Ok(result)
    }

    /// Runs `work` as one write transaction, and stamps the file. The caller holds the ledger's lock.
    pub fn write(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.stamp.borrow().as_ref().inspect(|stamp| stamp.prepare());
        let db = self.db();
        let transaction = db.unchecked_transaction().map_err(failure)?;
        let changed = work().and_then(|()| self.write_pending()).and_then(|()| self.reserve_space());
        self.team.take();
        self.pending.take();
        if changed.is_err() {
            self.roll_back(transaction, &changed).or_log("roll back a write to the index");
            return changed;
        }
        self.check_damage(transaction.commit())?;
        outside::crash_point("seal the index");
        self.stamp.borrow().as_ref().inspect(|stamp| stamp.renew());
        Ok(())
    }

    /// Like [`Self::write`], but leaves the file untouched until the end, however much memory that takes.
    pub(crate) fn write_in_memory(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.db().pragma_update(None, "cache_spill", false).map_err(failure)?;
        let changed = self.write(work);
        self.db().pragma_update(None, "cache_spill", true).map_err(failure)?;
        changed
    }

    /// Runs `work` as a write transaction, and rolls it back. The caller holds the ledger's lock.
    pub(crate) fn with_rollback<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let db = self.db();
        let transaction = db.unchecked_transaction().map_err(failure)?;
        let result = work();
        self.pending.take();
        self.roll_back(transaction, &result).and(result)
    }

    /// A large write spills into the file before it is rolled back. The file is intact afterwards, unless
    /// SQLite failed.
    fn roll_back<T>(&self, transaction: Transaction, result: &Result<T>) -> Result<()> {
        let is_index_error =
            |error: &Error| matches!(error.code, ErrorCode::IndexCorrupt | ErrorCode::IndexFailed);
        if result.as_ref().is_err_and(is_index_error) {
            return Ok(());
        }
        transaction.rollback().map_err(failure)?;
        self.stamp.borrow().as_ref().filter(|stamp| !stamp.is_intact()).inspect(|stamp| stamp.renew());
        Ok(())
    }

    /// Lets SQLite keep more of the file in memory, for a write that goes all over it.
    pub(crate) fn widen_cache(&self) -> Result<()> {
        self.db().pragma_update(None, "cache_size", -WIDE_CACHE_KIB).map_err(failure)
    }

    pub fn head(&self) -> Result<Head> {
        let head: Head = self.records("SELECT json FROM head", [])?.pop().unwrap_or_default();
        self.team.replace(Some(head.team.clone()));
        Ok(head)
    }

    /// Cached, since one command asks dozens of times. Every refresh and every lock reads it again.
    pub fn team(&self) -> Result<Team> {
        let known = self.team.borrow().clone();
        known.map_or_else(|| Ok(self.head()?.team), Ok)
    }

    pub(crate) fn set_head(&self, head: &Head) -> Result<()> {
        self.run("REPLACE INTO head VALUES (1, ?)", [serde_json::to_string(head)?])
    }

    fn tables(&self) -> Result<Vec<String>> {
        self.strings("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name", [])
    }

    pub(crate) fn clear(&self) -> Result<()> {
        self.tables()?.iter().try_for_each(|table| self.run(&format!("DELETE FROM {table}"), []))
    }

    /// A digest of all content, to compare two indexes of one history.
    pub fn digest(&self) -> Result<String> {
        use sha2::Digest;
        let mut digest = sha2::Sha256::new();
        for table in self.tables()? {
            let order = if ["head", "events", "items", "timers"].contains(&&*table) { "1" } else { "1, 2" };
            // A replay writes no row for a state that items only passed through.
            let filter = if table == "tallies" { "WHERE count != 0" } else { "" };
            let db = self.db();
            let mut statement =
                db.prepare(&format!("SELECT * FROM {table} {filter} ORDER BY {order}")).map_err(failure)?;
            let columns = statement.column_count();
            let mut rows = statement.query([]).map_err(failure)?;
            while let Some(row) = rows.next().map_err(failure)? {
                for column in 0..columns {
                    match row.get_ref(column).map_err(failure)? {
                        ValueRef::Text(text) => digest.update(text),
                        ValueRef::Integer(number) => digest.update(number.to_le_bytes()),
                        other => digest.update(format!("{other:?}")),
                    }
                    digest.update([0]);
                }
            }
        }
        Ok(counterfoil_model::id::hex(&digest.finalize()))
    }

    fn with_statement<T>(
        &self,
        sql: &str,
        work: impl FnOnce(&mut Statement) -> rusqlite::Result<T>,
    ) -> Result<T> {
        self.check_damage(self.db().prepare_cached(sql).and_then(|mut statement| work(&mut statement)))
    }

    pub fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        self.with_statement(sql, |statement| statement.execute(params).map(drop))
    }

    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        self.with_statement(sql, |statement| statement.query_row(params, |row| row.get(0)).optional())
    }

    fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.with_statement(sql, |statement| statement.query_map(params, read)?.collect())
    }

    /// Rows whose one column is text.
    fn strings(&self, sql: &str, params: impl Params) -> Result<Vec<String>> {
        self.rows(sql, params, |row| row.get(0))
    }

    fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.value::<i64>(sql, params)?.is_some())
    }

    fn count(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.value::<i64>(sql, params)?.and_then(|count| count.try_into().ok()).unwrap_or(0))
    }

    fn ids(&self, sql: &str, params: impl Params) -> Result<Vec<Id>> {
        Ok(self.strings(sql, params)?.into_iter().filter_map(|text| text.try_into().ok()).collect())
    }

    /// Rows whose one column is JSON.
    fn records<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.strings(sql, params)?.iter().map(|text| self.check_damage(serde_json::from_str(text))).collect()
    }
}

/// A value for `LIMIT`, where -1 means none.
fn bound(limit: usize) -> i64 {
    i64::try_from(limit).unwrap_or(-1)
}
