//! Opens the index's file, replaces a damaged one, and falls back when it cannot be used.
//!
//! Only a damaged file is discarded. On a full disk, or without permission, a command uses a private index
//! instead.

use std::cell::RefCell;
use std::path::Path;
use std::time::Duration;

use counterfoil_local::disk;
use counterfoil_local::lock::LockWait;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::log::OrLog;
use rusqlite::{Connection, OpenFlags};

use super::checksums::{self, PAGE_BYTES};
use super::error::{IndexError, failure};
use super::stamp::Stamp;
use super::{Index, SCHEMA_VERSION};

/// How long another process may keep SQLite's own lock on the file.
const BUSY_TIMEOUT: Duration = Duration::from_secs(120);

impl Index {
    /// Opens or creates the index. If it cannot be written, a private one is used.
    pub fn open(path: &Path, lock_file: &Path) -> Result<Self> {
        match Self::existing(path).or_log("open the index") {
            Some(Some(index)) => Ok(index),
            Some(None) => {
                disk::lock(lock_file).map_or_else(|_| Self::temporary(), |_lock| Self::open_locked(path))
            }
            None => Self::temporary(),
        }
    }

    fn open_locked(path: &Path) -> Result<Self> {
        let replace = || {
            Self::remove(path);
            let db = checksums::open(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)
                .map_err(failure)?;
            checksums::reserve_checksum_bytes(&db).map_err(failure)?;
            Self::create_schema(db, Stamp::on(path))
        };
        let index = Self::existing(path).and_then(|found| found.map_or_else(replace, Ok));
        index.or_log("open the index").filter(Self::is_intact).map_or_else(Self::temporary, Ok)
    }

    /// None for a file that is missing, damaged or of another schema version. An error does not imply damage.
    fn existing(path: &Path) -> Result<Option<Self>> {
        let Some(stamp) = Stamp::on(path).filter(Stamp::is_intact) else { return Ok(None) };
        let open = || {
            let db = checksums::open(path, OpenFlags::SQLITE_OPEN_READ_WRITE).map_err(failure)?;
            let index = Self::configure(db, Some(stamp))?;
            let version: i32 =
                index.db().pragma_query_value(None, "user_version", |row| row.get(0)).map_err(failure)?;
            if version == SCHEMA_VERSION { index.head().map(|_| Some(index)) } else { Ok(None) }
        };
        open()
            .or_else(|error: Error| if error.code == ErrorCode::IndexCorrupt { Ok(None) } else { Err(error) })
    }

    /// Whether the file is still the one that was opened, and as this module last left it.
    pub(crate) fn is_intact(&self) -> bool {
        self.stamp.borrow().as_ref().is_none_or(Stamp::is_intact)
    }

    pub(crate) fn is_damaged(&self) -> bool {
        self.stamp.borrow().as_ref().is_some_and(|stamp| stamp.is_damaged.get())
    }

    /// Whether this process keeps an index of its own, because it cannot use the file.
    pub fn is_private(&self) -> bool {
        self.stamp.borrow().is_none()
    }

    /// Only the holder of the ledger's lock may replace a file that is not intact.
    pub(crate) fn prepare_write(&self, holds_lock: bool) -> Result<()> {
        let broken =
            self.stamp.borrow().as_ref().filter(|stamp| !stamp.is_intact()).map(|stamp| stamp.path.clone());
        if let Some(path) = broken {
            let fresh = if holds_lock { Self::open_locked(&path) } else { Self::temporary() }?;
            self.db.swap(&fresh.db);
            self.stamp.swap(&fresh.stamp);
        }
        let is_read_only = holds_lock && self.db().is_readonly("main").map_err(failure)?;
        if is_read_only { self.use_private() } else { Ok(()) }
    }

    /// Runs `work`. If the file cannot be written, as on a full disk, runs it again on a private index.
    pub(crate) fn with_fallback(&self, work: impl Fn() -> Result<()>) -> Result<()> {
        match work() {
            Err(error) if error.code == ErrorCode::IndexFailed => self.use_private().and_then(|()| work()),
            done => done,
        }
    }

    /// Leaves the file for the next command, and continues with an empty private index.
    pub(crate) fn use_private(&self) -> Result<()> {
        self.db.swap(&Self::temporary()?.db);
        self.stamp.take();
        Ok(())
    }

    pub fn remove(path: &Path) {
        for suffix in ["sqlite", "sqlite-journal", "sqlite-wal", "sqlite-shm"] {
            disk::discard(&path.with_extension(suffix));
        }
    }

    /// An index in an unnamed temporary file.
    pub(crate) fn temporary() -> Result<Self> {
        Self::create_schema(Connection::open("").map_err(failure)?, None)
    }

    fn configure(mut db: Connection, stamp: Option<Stamp>) -> Result<Self> {
        if let Some(path) = stamp.as_ref().map(|stamp| stamp.path.clone()) {
            let mut wait = LockWait::on(&path);
            db.busy_handler(Some(move |tries: i32| {
                if tries == 0 {
                    wait = LockWait::on(&path);
                }
                wait.report();
                std::thread::sleep(Duration::from_millis(1 << tries.min(5)));
                wait.elapsed() < BUSY_TIMEOUT
            }))
            .map_err(failure)?;
            // Otherwise SQLite can leave a page that it frees unwritten, and so with no checksum.
            db.execute_batch("PRAGMA secure_delete = ON").map_err(failure)?;
        }
        db.set_prepared_statement_cache_capacity(64);
        // An interrupted write leaves the stamp invalid, so no journal has to outlive the process. Stamping
        // syncs the file.
        db.execute_batch("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF").map_err(failure)?;
        Ok(Self { db: db.into(), stamp: stamp.into(), team: None.into(), pending: RefCell::default() })
    }

    fn create_schema(db: Connection, stamp: Option<Stamp>) -> Result<Self> {
        let index = Self::configure(db, stamp)?;
        let schema = format!("{} PRAGMA user_version = {SCHEMA_VERSION}", include_str!("schema.sql"));
        index.write(|| index.db().execute_batch(&schema).map_err(failure))?;
        Ok(index)
    }

    /// Allocates the space for a write before it touches a page, so that a full disk leaves the file intact.
    pub(crate) fn reserve_space(&self) -> Result<()> {
        let Some(stamp) = &*self.stamp.borrow() else { return Ok(()) };
        let pages = self.value::<i64>("PRAGMA page_count", [])?.unwrap_or_default();
        stamp.grow(pages as u64 * PAGE_BYTES as u64).map_err(failure)
    }

    /// Marks the file if the error shows damage, so that it is replaced even if the caller ignores the error.
    pub(crate) fn check_damage<T>(&self, result: Result<T, impl Into<IndexError>>) -> Result<T> {
        result.map_err(failure).inspect_err(|error: &Error| {
            if error.code == ErrorCode::IndexCorrupt {
                self.stamp.borrow().as_ref().inspect(|stamp| stamp.mark_damaged());
            }
        })
    }
}
