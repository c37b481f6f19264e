//! The index: what the ledger's events add up to, in SQLite, so that no command reads history.
//!
//! It is derived and disposable. One that is missing, corrupt, of another layout or changed by
//! anything but this module is rebuilt.

mod approvals;
mod board;
mod enter;
mod lately;
mod open;
mod pending;
mod query;
mod seal;

use std::cell::{Ref, RefCell};
use std::path::Path;
use std::time::Duration;

use counterfoil_model::team::Team;
use rusqlite::types::FromSql;
use rusqlite::{Connection, OptionalExtension, Params, Row};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::pending::Pending;
pub use self::query::{Entry, Page};
use self::seal::Seal;
use crate::disk;
use crate::error::Result;

/// Raise this whenever the schema, a record's shape or a rule's result changes.
const LAYOUT: i32 = 8;
const WIDE_CACHE_KIB: i32 = 32 << 10;
const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Index {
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
pub(crate) struct Head {
    /// How many commits have been entered, invalid ones included.
    pub position: i64,
    pub tip: Option<String>,
    /// The last valid commit, and its tree.
    pub valid_tip: Option<String>,
    pub tree: Option<String>,
    pub team: Team,
}

impl Index {
    /// Opens the index, or starts it afresh. Where it cannot be written, a private one stands in.
    pub fn open(path: &Path, lock_file: &Path) -> Result<Self> {
        if let Some(index) = Self::existing(path) {
            return Ok(index);
        }
        let Ok(_lock) = disk::lock(lock_file) else { return Self::temporary() };
        Self::open_locked(path)
    }

    fn open_locked(path: &Path) -> Result<Self> {
        if let Some(index) = Self::existing(path) {
            return Ok(index);
        }
        Self::remove(path);
        let created = Connection::open(path).ok().and_then(|db| Self::lay_out(db, Seal::on(path)).ok());
        created.filter(Self::is_intact).map_or_else(Self::temporary, Ok)
    }

    fn existing(path: &Path) -> Option<Self> {
        let seal = Seal::on(path).filter(Seal::is_intact)?;
        let flags = rusqlite::OpenFlags::SQLITE_OPEN_READ_WRITE | rusqlite::OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let db =
            Connection::open_with_flags(path, flags).ok().filter(|db| db.is_readonly("main") == Ok(false))?;
        let index = Self::configure(db, Some(seal)).ok()?;
        let layout: i32 = index.db().pragma_query_value(None, "user_version", |row| row.get(0)).ok()?;
        (layout == LAYOUT && index.head().is_ok()).then_some(index)
    }

    /// Whether the file is still the one that was opened, and as this module last left it.
    pub fn is_intact(&self) -> bool {
        self.seal.borrow().as_ref().is_none_or(Seal::is_intact)
    }

    /// Lets go of a file that is not intact. Only the holder of the ledger's lock may replace it.
    pub fn mend(&self, holds_lock: bool) -> Result<()> {
        let broken =
            self.seal.borrow().as_ref().filter(|seal| !seal.is_intact()).map(|seal| seal.path.clone());
        if let Some(path) = broken {
            let fresh = if holds_lock { Self::open_locked(&path) } else { Self::temporary() }?;
            self.db.swap(&fresh.db);
            self.seal.swap(&fresh.seal);
        }
        Ok(())
    }

    /// Runs `work`. If the file cannot take that, as on a full disk, it runs again on a private index.
    pub fn even_if_unwritable(&self, work: impl Fn() -> Result<()>) -> Result<()> {
        match work() {
            Err(error) if error.code == "index-failed" => self.stand_aside().and_then(|()| work()),
            done => done,
        }
    }

    /// Leaves the file to the next command, and goes on with an empty private index.
    pub fn stand_aside(&self) -> Result<()> {
        self.db.swap(&Self::temporary()?.db);
        self.seal.take();
        Ok(())
    }

    pub fn remove(path: &Path) {
        for suffix in ["sqlite", "sqlite-journal", "sqlite-wal", "sqlite-shm"] {
            let _ = std::fs::remove_file(path.with_extension(suffix));
        }
    }

    /// An index that spills to an unnamed file, and goes when it is dropped.
    pub fn temporary() -> Result<Self> {
        Self::lay_out(Connection::open("")?, None)
    }

    fn configure(db: Connection, seal: Option<Seal>) -> Result<Self> {
        db.busy_timeout(PATIENCE)?;
        db.set_prepared_statement_cache_capacity(64);
        // A write that is cut short leaves the seal broken, so no journal has to outlive the process.
        // The seal does the syncing.
        db.execute_batch("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")?;
        Ok(Self {
            db: RefCell::new(db),
            seal: RefCell::new(seal),
            team: RefCell::new(None),
            pending: RefCell::default(),
        })
    }

    fn lay_out(db: Connection, seal: Option<Seal>) -> Result<Self> {
        let index = Self::configure(db, seal)?;
        let schema = include_str!("schema.sql");
        index.change(|| {
            Ok(index.db().execute_batch(&format!("{schema} PRAGMA user_version = {LAYOUT}"))?)
        })?;
        Ok(index)
    }

    fn db(&self) -> Ref<'_, Connection> {
        self.db.borrow()
    }

    pub fn is_sound(&self) -> bool {
        self.value::<String>("PRAGMA quick_check(1)", []).is_ok_and(|answer| answer.as_deref() == Some("ok"))
    }

    /// Runs `work` as one consistent read.
    pub fn transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let db = self.db();
        if !db.is_autocommit() {
            return work();
        }
        let transaction = db.unchecked_transaction()?;
        let result = work()?;
        transaction.commit()?;
        Ok(result)
    }

    /// Runs `work` as one write, and seals the file. The caller holds the ledger's lock.
    pub fn change(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.seal.borrow().as_ref().inspect(|seal| seal.prepare());
        let changed = self.transaction(|| work().and_then(|()| self.write_pending()));
        self.team.take();
        self.pending.take();
        changed?;
        crate::step("seal the index");
        self.seal.borrow().as_ref().inspect(|seal| seal.renew());
        Ok(())
    }

    /// As [`Self::change`], with the file untouched until the end, however much memory that takes.
    pub fn change_at_once(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.db().pragma_update(None, "cache_spill", false)?;
        let changed = self.change(work);
        self.db().pragma_update(None, "cache_spill", true)?;
        changed
    }

    /// Runs `work` as a write, and takes it all back. The caller holds the ledger's lock.
    pub fn try_out<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let db = self.db();
        let transaction = db.unchecked_transaction()?;
        let result = work();
        self.pending.take();
        transaction.rollback()?;
        // A large write spills into the file before it is taken back.
        self.seal.borrow().as_ref().filter(|seal| !seal.is_intact()).inspect(|seal| seal.renew());
        result
    }

    /// Lets SQLite keep more of the file in memory, for a write that goes all over it.
    pub fn widen_cache(&self) -> Result<()> {
        Ok(self.db().pragma_update(None, "cache_size", -WIDE_CACHE_KIB)?)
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

    pub fn set_head(&self, head: &Head) -> Result<()> {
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
            let mut statement = db.prepare(&format!("SELECT * FROM {table} {filter} ORDER BY {order}"))?;
            let columns = statement.column_count();
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                for column in 0..columns {
                    match row.get_ref(column)? {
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

    fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        self.db().prepare_cached(sql)?.execute(params)?;
        Ok(())
    }

    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.db().prepare_cached(sql)?.query_row(params, |row| row.get(0)).optional()?)
    }

    fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.db().prepare_cached(sql)?.query_map(params, read)?.collect::<rusqlite::Result<_>>()?)
    }

    /// Rows whose one column is JSON.
    fn records<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        let texts: Vec<String> = self.rows(sql, params, |row| row.get(0))?;
        texts.iter().map(|text| Ok(serde_json::from_str(text)?)).collect()
    }
}
