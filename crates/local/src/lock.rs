//! Waiting for a file's lock. No wait is silent: after a moment, the holder is named.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{io, thread};

/// The holder is first named after this long, and then at ever longer pauses.
const QUIET: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

static REPORTER: OnceLock<fn(&str)> = OnceLock::new();

/// Says where long waits are reported. It holds for the process, since any thread can come to wait.
pub fn report_lock_waits(reporter: fn(&str)) {
    let _ = REPORTER.set(reporter);
}

/// One wait for one lock.
pub struct LockWait {
    path: PathBuf,
    started: Instant,
    next_report: Duration,
}

impl LockWait {
    pub fn on(path: &Path) -> Self {
        Self { path: path.into(), started: Instant::now(), next_report: QUIET }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Names the holder, if it is time to.
    pub fn report(&mut self) {
        let waited = self.elapsed();
        if let Some(reporter) = REPORTER.get().filter(|_| waited >= self.next_report) {
            self.next_report = waited + (waited * 2).min(LONGEST_PAUSE);
            let holder = crate::lock_holder(&self.path);
            reporter(&format!("waiting for the lock on {}, held by {holder}\n", self.path.display()));
        }
    }
}

pub fn exclusive(file: &File, path: &Path) -> io::Result<()> {
    acquire(path, file.try_lock(), || file.lock()).map(|()| crate::note_lock_holder(file))
}

pub fn shared(file: &File, path: &Path) -> io::Result<()> {
    acquire(path, file.try_lock_shared(), || file.lock_shared())
}

/// The wait itself is the kernel's, which wakes a waiter at once. A second thread does the reporting.
fn acquire(
    path: &Path,
    tried: Result<(), TryLockError>,
    block: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    if !matches!(tried, Err(TryLockError::WouldBlock)) {
        return Ok(tried?);
    }
    let ((_waiting, ended), mut wait) = (mpsc::channel::<()>(), LockWait::on(path));
    let _ = thread::Builder::new().spawn(move || {
        while ended.recv_timeout(QUIET) == Err(RecvTimeoutError::Timeout) {
            wait.report();
        }
    });
    block()
}
