//! The index: what the ledger's events add up to, in SQLite, so that no command reads history.
//!
//! It is derived and disposable. One that is missing, corrupt or of another layout is rebuilt.

mod approvals;
mod enter;
mod query;

use std::path::Path;
use std::time::Duration;

use counterfoil_model::team::Team;
use rusqlite::types::FromSql;
use rusqlite::{Connection, OptionalExtension, Params, Row};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::query::{Entry, Page};
use crate::disk;
use crate::error::Result;

/// Raise this whenever the schema, a record's shape or a rule's result changes.
const LAYOUT: i32 = 1;
const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Index {
    db: Connection,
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
        if let Some(index) = Self::existing(path) {
            return Ok(index);
        }
        Self::remove(path);
        Connection::open(path).map_err(Into::into).and_then(Self::lay_out).or_else(|_| Self::temporary())
    }

    fn existing(path: &Path) -> Option<Self> {
        let flags = rusqlite::OpenFlags::SQLITE_OPEN_READ_WRITE | rusqlite::OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let db = Connection::open_with_flags(path, flags).ok()?;
        let index = Self::configure(db).ok().filter(|index| index.db.is_readonly("main") == Ok(false))?;
        let layout: i32 = index.db.pragma_query_value(None, "user_version", |row| row.get(0)).ok()?;
        (layout == LAYOUT && index.head().is_ok()).then_some(index)
    }

    pub fn remove(path: &Path) {
        for suffix in ["sqlite", "sqlite-wal", "sqlite-shm"] {
            let _ = std::fs::remove_file(path.with_extension(suffix));
        }
    }

    /// An index that spills to an unnamed file, and goes when it is dropped.
    pub fn temporary() -> Result<Self> {
        Self::lay_out(Connection::open("")?)
    }

    fn configure(db: Connection) -> Result<Self> {
        db.busy_timeout(PATIENCE)?;
        db.set_prepared_statement_cache_capacity(64);
        // NORMAL can lose the latest entries in a power cut, which replay restores. OFF could corrupt.
        db.pragma_update(None, "synchronous", "NORMAL")?;
        Ok(Self { db })
    }

    fn lay_out(db: Connection) -> Result<Self> {
        let index = Self::configure(db)?;
        index.db.pragma_update(None, "journal_mode", "WAL")?;
        let schema = include_str!("schema.sql");
        index.db.execute_batch(&format!("BEGIN; {schema} PRAGMA user_version = {LAYOUT}; COMMIT;"))?;
        Ok(index)
    }

    pub fn is_sound(&self) -> bool {
        self.value::<String>("PRAGMA quick_check(1)", []).is_ok_and(|answer| answer.as_deref() == Some("ok"))
    }

    /// Runs `work` as one write, or as one consistent read.
    pub fn transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let transaction = self.db.unchecked_transaction()?;
        let result = work()?;
        transaction.commit()?;
        Ok(result)
    }

    pub fn head(&self) -> Result<Head> {
        Ok(self.records("SELECT json FROM head", [])?.pop().unwrap_or_default())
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
            let mut statement = self.db.prepare(&format!("SELECT * FROM {table} ORDER BY {order}"))?;
            let columns = statement.column_count();
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                for column in 0..columns {
                    match row.get_ref(column)? {
                        rusqlite::types::ValueRef::Text(text) => digest.update(text),
                        other => digest.update(format!("{other:?}")),
                    }
                    digest.update([0]);
                }
            }
        }
        Ok(counterfoil_model::id::hex(&digest.finalize()))
    }

    fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        self.db.prepare_cached(sql)?.execute(params)?;
        Ok(())
    }

    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.db.prepare_cached(sql)?.query_row(params, |row| row.get(0)).optional()?)
    }

    fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.db.prepare_cached(sql)?.query_map(params, read)?.collect::<rusqlite::Result<_>>()?)
    }

    /// Rows whose one column is JSON.
    fn records<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        let texts: Vec<String> = self.rows(sql, params, |row| row.get(0))?;
        texts.iter().map(|text| Ok(serde_json::from_str(text)?)).collect()
    }
}
