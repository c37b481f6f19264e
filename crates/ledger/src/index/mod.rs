//! The index: what the ledger's events add up to, in SQLite, so that no command reads history.
//!
//! It is derived and disposable. One that is missing, corrupt, of another layout or changed by
//! anything but this module is rebuilt.

mod approvals;
mod board;
mod checksums;
mod enter;
mod error;
mod file;
mod lately;
mod open;
mod pending;
mod query;
mod seal;

use std::cell::{Ref, RefCell};

use counterfoil_local::outside;
use counterfoil_model::error::{ErrorCode, Result};
use counterfoil_model::team::Team;
use rusqlite::types::FromSql;
use rusqlite::{Connection, OptionalExtension, Params, Row, Statement, Transaction};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use self::enter::day;
use self::error::failure;
use self::pending::Pending;
pub use self::query::{LogEntry, Page};
use self::seal::Seal;

/// Raise this whenever the schema, a record's shape or a rule's result changes.
const LAYOUT: i32 = 11;
const WIDE_CACHE_KIB: i32 = 32 << 10;

pub struct Index {
    db: RefCell<Connection>,
    /// None for an index that is private to this process.
    seal: RefCell<Option<Seal>>,
    /// As of the latest look at the head.
    team: RefCell<Option<Team>>,
    /// Empty outside a write.
    pending: RefCell<Pending>,
}

/// Where the index stands.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// How many commits have been entered, invalid ones included.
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
    pub fn is_sound(&self) -> Result<bool> {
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

    /// Runs `work` as one write, and seals the file. The caller holds the ledger's lock.
    pub fn change(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.seal.borrow().as_ref().inspect(|seal| seal.prepare());
        let db = self.db();
        let transaction = db.unchecked_transaction().map_err(failure)?;
        let changed = work().and_then(|()| self.write_pending()).and_then(|()| self.make_room());
        self.team.take();
        self.pending.take();
        if changed.is_err() {
            let _ = self.take_back(transaction, &changed);
            return changed;
        }
        self.noting_damage(transaction.commit())?;
        outside::step("seal the index");
        self.seal.borrow().as_ref().inspect(|seal| seal.renew());
        Ok(())
    }

    /// As [`Self::change`], with the file untouched until the end, however much memory that takes.
    pub(crate) fn change_at_once(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.db().pragma_update(None, "cache_spill", false).map_err(failure)?;
        let changed = self.change(work);
        self.db().pragma_update(None, "cache_spill", true).map_err(failure)?;
        changed
    }

    /// Runs `work` as a write, and takes it all back. The caller holds the ledger's lock.
    pub(crate) fn try_out<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let db = self.db();
        let transaction = db.unchecked_transaction().map_err(failure)?;
        let result = work();
        self.pending.take();
        self.take_back(transaction, &result).and(result)
    }

    /// A large write spills into the file before it is taken back. That leaves it whole, unless SQLite failed.
    fn take_back<T>(&self, transaction: Transaction, result: &Result<T>) -> Result<()> {
        if result
            .as_ref()
            .is_err_and(|error| matches!(error.code, ErrorCode::IndexCorrupt | ErrorCode::IndexFailed))
        {
            return Ok(());
        }
        transaction.rollback().map_err(failure)?;
        self.seal.borrow().as_ref().filter(|seal| !seal.is_intact()).inspect(|seal| seal.renew());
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

    /// One command asks for it dozens of times. Every refresh and every lock reads it anew.
    pub fn team(&self) -> Result<Team> {
        let known = self.team.borrow().clone();
        known.map_or_else(|| Ok(self.head()?.team), Ok)
    }

    pub(crate) fn set_head(&self, head: &Head) -> Result<()> {
        self.run("REPLACE INTO head VALUES (1, ?)", [serde_json::to_string(head)?])
    }

    fn tables(&self) -> Result<Vec<String>> {
        self.rows("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name", [], |row| row.get(0))
    }

    pub fn clear(&self) -> Result<()> {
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
                        rusqlite::types::ValueRef::Text(text) => digest.update(text),
                        rusqlite::types::ValueRef::Integer(number) => digest.update(number.to_le_bytes()),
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
        self.noting_damage(self.db().prepare_cached(sql).and_then(|mut statement| work(&mut statement)))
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

    /// Rows whose one column is JSON.
    fn records<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        let texts: Vec<String> = self.rows(sql, params, |row| row.get(0))?;
        texts.iter().map(|text| self.noting_damage(serde_json::from_str(text))).collect()
    }
}
