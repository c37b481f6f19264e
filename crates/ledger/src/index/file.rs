//! The index's file: opening it, replacing one that is damaged, and doing without one that cannot be used.
//!
//! Only damage discards it. On a full disk, or with no permission, a private index stands in for one command.

use std::cell::RefCell;
use std::path::Path;
use std::time::Duration;

use counterfoil_local::disk;
use counterfoil_local::lock::LockWait;
use counterfoil_model::error::{Error, ErrorCode, Result};
use rusqlite::{Connection, OpenFlags};

use super::checksums::PAGE_BYTES;
use super::error::{IndexError, failure};
use super::seal::Seal;
use super::{Index, LAYOUT, checksums};

/// How long another process may keep SQLite's own lock on the file.
const PATIENCE: Duration = Duration::from_secs(120);

impl Index {
    /// Opens the index, or starts it afresh. Where it cannot be written, a private one stands in.
    pub fn open(path: &Path, lock_file: &Path) -> Result<Self> {
        match Self::existing(path) {
            Ok(Some(index)) => Ok(index),
            Ok(None) => {
                disk::lock(lock_file).map_or_else(|_| Self::temporary(), |_lock| Self::open_locked(path))
            }
            Err(_) => Self::temporary(),
        }
    }

    fn open_locked(path: &Path) -> Result<Self> {
        let replace = || {
            Self::remove(path);
            let db = checksums::open(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)
                .map_err(failure)?;
            checksums::reserve_room(&db).map_err(failure)?;
            Self::lay_out(db, Seal::on(path))
        };
        let index = Self::existing(path).and_then(|found| found.map_or_else(replace, Ok));
        index.ok().filter(Self::is_intact).map_or_else(Self::temporary, Ok)
    }

    /// None for a file that is missing, damaged or of another layout. An error says nothing about the file.
    fn existing(path: &Path) -> Result<Option<Self>> {
        let Some(seal) = Seal::on(path).filter(Seal::is_intact) else { return Ok(None) };
        let open = || {
            let index = Self::configure(
                checksums::open(path, OpenFlags::SQLITE_OPEN_READ_WRITE).map_err(failure)?,
                Some(seal),
            )?;
            let layout: i32 =
                index.db().pragma_query_value(None, "user_version", |row| row.get(0)).map_err(failure)?;
            if layout == LAYOUT { index.head().map(|_| Some(index)) } else { Ok(None) }
        };
        open()
            .or_else(|error: Error| if error.code == ErrorCode::IndexCorrupt { Ok(None) } else { Err(error) })
    }

    /// Whether the file is still the one that was opened, and as this module last left it.
    pub(crate) fn is_intact(&self) -> bool {
        self.seal.borrow().as_ref().is_none_or(Seal::is_intact)
    }

    pub(crate) fn is_damaged(&self) -> bool {
        self.seal.borrow().as_ref().is_some_and(|seal| seal.is_damaged.get())
    }

    /// Whether this process keeps an index of its own, because it cannot use the file.
    pub fn is_private(&self) -> bool {
        self.seal.borrow().is_none()
    }

    /// Gets ready to be written. Only the holder of the ledger's lock may replace a file that is not intact.
    pub fn mend(&self, holds_lock: bool) -> Result<()> {
        let broken =
            self.seal.borrow().as_ref().filter(|seal| !seal.is_intact()).map(|seal| seal.path.clone());
        if let Some(path) = broken {
            let fresh = if holds_lock { Self::open_locked(&path) } else { Self::temporary() }?;
            self.db.swap(&fresh.db);
            self.seal.swap(&fresh.seal);
        }
        let is_read_only = holds_lock && self.db().is_readonly("main").map_err(failure)?;
        if is_read_only { self.stand_aside() } else { Ok(()) }
    }

    /// Runs `work`. If the file cannot take that, as on a full disk, it runs again on a private index.
    pub(crate) fn even_if_unwritable(&self, work: impl Fn() -> Result<()>) -> Result<()> {
        match work() {
            Err(error) if error.code == ErrorCode::IndexFailed => self.stand_aside().and_then(|()| work()),
            done => done,
        }
    }

    /// Leaves the file to the next command, and goes on with an empty private index.
    pub(crate) fn stand_aside(&self) -> Result<()> {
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
        Self::lay_out(Connection::open("").map_err(failure)?, None)
    }

    fn configure(mut db: Connection, seal: Option<Seal>) -> Result<Self> {
        if let Some(path) = seal.as_ref().map(|seal| seal.path.clone()) {
            let mut wait = LockWait::on(&path);
            db.busy_handler(Some(move |tries: i32| {
                if tries == 0 {
                    wait = LockWait::on(&path);
                }
                wait.report();
                std::thread::sleep(Duration::from_millis(1 << tries.min(5)));
                wait.elapsed() < PATIENCE
            }))
            .map_err(failure)?;
            // Otherwise SQLite can leave a page that it frees unwritten, and so with no checksum.
            db.execute_batch("PRAGMA secure_delete = ON").map_err(failure)?;
        }
        db.set_prepared_statement_cache_capacity(64);
        // A write that is cut short leaves the seal broken, so no journal has to outlive the process.
        // The seal does the syncing.
        db.execute_batch("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF").map_err(failure)?;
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
            index.db().execute_batch(&format!("{schema} PRAGMA user_version = {LAYOUT}")).map_err(failure)
        })?;
        Ok(index)
    }

    /// Takes the room that a write needs before it touches a page, so that a full disk leaves the file whole.
    pub fn make_room(&self) -> Result<()> {
        let Some(seal) = &*self.seal.borrow() else { return Ok(()) };
        let pages = self.value::<i64>("PRAGMA page_count", [])?.unwrap_or_default();
        seal.grow(pages as u64 * PAGE_BYTES as u64).map_err(failure)
    }

    /// Marks the file if this shows it damaged, so that it is replaced even if the caller ignores the error.
    pub(crate) fn noting_damage<T>(&self, result: Result<T, impl Into<IndexError>>) -> Result<T> {
        result.map_err(failure).inspect_err(|error: &Error| {
            self.seal
                .borrow()
                .as_ref()
                .filter(|_| error.code == ErrorCode::IndexCorrupt)
                .inspect(|seal| seal.break_for_good());
        })
    }
}
