//! Waits for a file lock. A long wait reports which process holds it.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{io, thread};

use counterfoil_model::log::OrLog;
use counterfoil_model::text::{one_line, scrub};

/// Later reports come at growing intervals.
const FIRST_REPORT: Duration = Duration::from_secs(2);
const MAX_REPORT_INTERVAL: Duration = Duration::from_secs(60);

static REPORTER: OnceLock<fn(&str)> = OnceLock::new();

/// Sets where long waits are reported. It is process-wide, since any thread may wait.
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
        Self { path: path.into(), started: Instant::now(), next_report: FIRST_REPORT }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Reports the holder, if a report is due.
    pub fn report(&mut self) {
        let waited = self.elapsed();
        if let Some(reporter) = REPORTER.get().filter(|_| waited >= self.next_report) {
            self.next_report = waited + (waited * 2).min(MAX_REPORT_INTERVAL);
            let holder = lock_holder(&self.path);
            reporter(&format!("waiting for the lock on {}, held by {holder}\n", self.path.display()));
        }
    }
}

pub fn exclusive(file: &File, path: &Path) -> io::Result<()> {
    acquire(path, file.try_lock(), || file.lock()).map(|()| note_lock_holder(file))
}

pub(crate) fn shared(file: &File, path: &Path) -> io::Result<()> {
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
        while ended.recv_timeout(FIRST_REPORT) == Err(RecvTimeoutError::Timeout) {
            wait.report();
        }
    });
    block()
}

const NOTE_BYTES: usize = 200;

/// Writes this process's name into a file that it has locked. The modification time is kept: callers use it.
pub fn note_lock_holder(file: &File) {
    let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let mut note = describe(std::process::id(), words).into_bytes();
    note.resize(NOTE_BYTES, b' ');
    let write = |time| file.write_all_at(&note, 0).and_then(|()| file.set_modified(time));
    file.metadata().and_then(|it| write(it.modified()?)).or_log("note the holder of a lock");
}

/// Describes the holder from `/proc`, or where that shows nothing (on macOS, or from another pid namespace)
/// from the note in the file. For example, `process 4711 (foil land o-7f3k2a9x)`.
pub fn lock_holder(path: &Path) -> String {
    let mut holders = listed_holders(path);
    // Opening and closing a database would drop this process's locks on it, so only a file of a note's size is read.
    if holders.is_empty() && fs::metadata(path).is_ok_and(|metadata| metadata.len() == NOTE_BYTES as u64) {
        holders.extend(fs::read(path).map(|note| String::from_utf8_lossy(&note).into_owned()));
    }
    if holders.is_empty() { "another process".into() } else { one_line(&scrub(&holders.join(" and ")), 600) }
}

fn listed_holders(path: &Path) -> Vec<String> {
    let Ok(path) = path.canonicalize() else { return Vec::new() };

    let entries = |dir: &Path| fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let holder = |dir: PathBuf| {
        let pid: u32 = dir.file_name()?.to_str()?.parse().ok()?;
        let is_lock = |fd: &PathBuf| {
            let info = || fs::read_to_string(dir.join("fdinfo").join(fd.file_name().unwrap_or_default()));
            fs::read_link(fd).is_ok_and(|target| target == path)
                && info().is_ok_and(|info| info.contains("\nlock:"))
        };
        entries(&dir.join("fd")).find(|open| pid != std::process::id() && is_lock(open))?;
        let line = fs::read(dir.join("cmdline")).ok()?;
        let name = describe(pid, String::from_utf8_lossy(&line).split_terminator('\0').map(Into::into));
        let is_stopped = fs::read_to_string(dir.join("status")).ok()?.contains("\nState:\tT");
        Some(if is_stopped {
            format!("{name}, which is stopped (kill -CONT {pid} resumes it)")
        } else {
            name
        })
    };
    entries(Path::new("/proc")).filter_map(holder).collect()
}

/// The command without its options, whose values may be somebody's mail.
fn describe(pid: u32, mut words: impl Iterator<Item = String>) -> String {
    let program = words.next().unwrap_or_default().rsplit('/').next().map(str::to_owned);
    let is_plain =
        |word: &String| !word.starts_with('-') || ["--as", "--json", "-C"].contains(&word.as_str());
    let shown: Vec<String> = program.into_iter().chain(words.take_while(is_plain).take(7)).collect();
    format!("process {pid} ({})", one_line(&shown.join(" "), 120))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_holder_that_the_system_does_not_list_is_known_by_its_note() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_modified(std::time::UNIX_EPOCH).unwrap();
        assert_eq!(lock_holder(file.path()), "another process");
        note_lock_holder(file.as_file());
        assert!(lock_holder(file.path()).starts_with(&format!("process {} (", std::process::id())));
        assert_eq!(file.as_file().metadata().unwrap().modified().unwrap(), std::time::UNIX_EPOCH);
    }

    #[test]
    fn the_text_of_a_message_is_not_shown() {
        let words = ["/bin/foil", "--as", "rex", "send", "sam", "-m", "Private."].map(String::from);
        assert_eq!(describe(7, words.into_iter()), "process 7 (foil --as rex send sam)");
    }
}
