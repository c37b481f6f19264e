//! Signs of life and other notes of this machine. They stay out of the ledger and decide no state,
//! so losing one costs at most an early alarm or a repeated notice.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, SystemTime};

use counterfoil_model::error::Result;
use counterfoil_model::id::Id;
use counterfoil_model::team::MemberName;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::io_error::IoContext;
use crate::paths::RepoPaths;
use crate::{disk, lock, outside};

/// How often a process touches the file of work that it has in hand.
const HEARTBEAT: Duration = Duration::from_millis(250);
/// A holder that misses so many heartbeats is not running.
const MISSED_HEARTBEATS: u32 = 8;

pub struct LocalState {
    dir: PathBuf,
}

/// Where a worker took up an order.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct WorkLocation {
    pub root: PathBuf,
    pub branch: Option<String>,
    /// The worktree was made for this order.
    pub is_own: bool,
}

/// A `foil wait` that is running.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Waiter {
    pub agent: MemberName,
    pub subject: Option<Id>,
    pub since: Timestamp,
}

/// How far an agent has been told of news, by ledger position.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct NewsCursor {
    pub all: i64,
    pub items: BTreeMap<Id, i64>,
    /// Of orders for anyone. None after a claim, so that the rest are offered again.
    pub offers: Option<i64>,
}

/// Something that is going on, for as long as this lives. A kill ends it too.
pub struct ActivityGuard {
    file: File,
    remove: Option<PathBuf>,
    /// Dropping it ends the heartbeat.
    _heartbeat: Option<Sender<()>>,
}

/// Keeps touching a file. A suspended process keeps its locks, so only this shows that it runs.
fn start_heartbeat(path: &Path) -> Option<Sender<()>> {
    // Opened anew, so that the thread has no share in the lock.
    let (file, (heartbeat, ended)) = (disk::open(path).ok()?, mpsc::channel());
    let _ = file.set_modified(SystemTime::now());
    let beat = move || {
        while ended.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
            let _ = file.set_modified(SystemTime::now());
        }
    };
    thread::Builder::new().spawn(beat).ok().map(|_| heartbeat)
}

impl Drop for ActivityGuard {
    fn drop(&mut self) {
        let _ = self.file.set_modified(SystemTime::now());
        let _ = self.remove.as_ref().map(fs::remove_file);
    }
}

impl LocalState {
    pub fn of(paths: &RepoPaths) -> Self {
        Self { dir: paths.store().join("live") }
    }

    pub fn path(&self, kind: &str, name: &str) -> PathBuf {
        self.dir.join(kind).join(name)
    }

    pub fn touch(&self, kind: &str, name: &str) {
        let _ = disk::open(&self.path(kind, name)).and_then(|file| file.set_modified(SystemTime::now()));
    }

    /// As [`Self::touch`], at a time that is past. It never sets one back.
    pub fn advance(&self, kind: &str, name: &str, time: Timestamp) {
        let path = self.path(kind, name);
        if disk::modified(&path).is_none_or(|last| last < time) {
            let _ = SystemTime::try_from(time).map(|time| disk::open(&path)?.set_modified(time));
        }
    }

    /// When it was last touched, or now if it is going on.
    pub fn last(&self, kind: &str, name: &str) -> Option<Timestamp> {
        let path = self.path(kind, name);
        if self.is_running(kind, name) { Some(Timestamp::now()) } else { disk::modified(&path) }
    }

    /// Whether a process is at it, and is not suspended.
    pub fn is_running(&self, kind: &str, name: &str) -> bool {
        self.is_busy(kind, name) && self.has_heartbeat(kind, name)
    }

    fn has_heartbeat(&self, kind: &str, name: &str) -> bool {
        let (path, note) = (self.path(kind, name), format!("{kind}.{name}"));
        let Some(last) = disk::modified(&path) else { return false };
        if Timestamp::now().duration_since(last).unsigned_abs() < HEARTBEAT * MISSED_HEARTBEATS {
            return true;
        }
        if self.load::<Option<Timestamp>>("suspended", &note) == Some(last) {
            return false;
        }
        // The clock may have jumped, or the machine slept. So the next heartbeat is waited for, once.
        let has_beaten = (0..MISSED_HEARTBEATS).any(|_| {
            thread::sleep(HEARTBEAT);
            disk::modified(&path) != Some(last)
        });
        if !has_beaten {
            self.save("suspended", &note, &last);
        }
        has_beaten
    }

    /// Work that keeps an alarm off gets a heartbeat.
    fn hold(&self, kind: &str, name: &str, file: File) -> ActivityGuard {
        let is_work = matches!((kind, name), ("check" | "checking" | "gate" | "then", _) | ("lock", "land"));
        let heartbeat = is_work.then(|| start_heartbeat(&self.path(kind, name))).flatten();
        ActivityGuard { file, remove: None, _heartbeat: heartbeat }
    }

    pub fn is_busy(&self, kind: &str, name: &str) -> bool {
        disk::is_locked(&self.path(kind, name))
    }

    /// Waits until nobody else is doing the same.
    pub fn begin(&self, kind: &str, name: &str) -> Result<ActivityGuard> {
        let path = self.path(kind, name);
        Ok(self.hold(kind, name, disk::lock(&path).at("lock", &path)?))
    }

    /// None if somebody else is doing the same.
    pub fn try_begin(&self, kind: &str, name: &str) -> Option<ActivityGuard> {
        let file = disk::open(&self.path(kind, name)).ok()?;
        file.try_lock().ok()?;
        crate::note_lock_holder(&file);
        Some(self.hold(kind, name, file))
    }

    /// As [`Self::begin`], for something that several processes may do at once.
    pub fn join(&self, kind: &str, name: &str) -> Option<ActivityGuard> {
        let path = self.path(kind, name);
        let file = disk::open(&path).ok()?;
        lock::shared(&file, &path).ok().map(|()| self.hold(kind, name, file))
    }

    /// When the last of those who joined ran, or now if one still does.
    pub fn last_joined(&self, kind: &str, name: &str) -> Option<Timestamp> {
        let path = self.path(kind, name);
        let is_held = matches!(File::open(&path).ok()?.try_lock(), Err(fs::TryLockError::WouldBlock));
        if is_held && self.has_heartbeat(kind, name) { Some(Timestamp::now()) } else { disk::modified(&path) }
    }

    pub fn load<T: DeserializeOwned + Default>(&self, kind: &str, name: &str) -> T {
        disk::load(&self.path(kind, name))
    }

    pub fn save(&self, kind: &str, name: &str, notes: &impl Serialize) {
        let _ = serde_json::to_vec(notes).map(|json| disk::replace(&self.path(kind, name), &json));
    }

    pub fn names(&self, kind: &str) -> Vec<String> {
        let entries = fs::read_dir(self.dir.join(kind)).into_iter().flatten().flatten();
        entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| !name.starts_with('.'))
            .collect()
    }

    pub fn heartbeat(&self, agent: &MemberName) {
        self.touch("beat", agent);
    }

    pub fn place(&self, order: &Id) -> Option<WorkLocation> {
        self.load("place", order.as_str())
    }

    /// Drops the notes of an order that is over.
    pub fn forget(&self, order: &Id) {
        for kind in ["place", "check", "progress", "pulse", "arrival"] {
            let _ = fs::remove_file(self.path(kind, order.as_str()));
        }
    }

    pub fn start_waiting(&self, waiter: &Waiter) -> Option<ActivityGuard> {
        let path = self.path("wait", &counterfoil_model::id::hex(&outside::random::<8>().ok()?));
        let mut file = disk::open(&path).ok()?;
        file.lock().ok()?;
        file.write_all(&serde_json::to_vec(waiter).ok()?).ok()?;
        Some(ActivityGuard { file, remove: Some(path), _heartbeat: None })
    }

    pub fn waiters(&self) -> Vec<Waiter> {
        let running = |name: &String| {
            let path = self.path("wait", name);
            // The note is written under the lock, so a note with no lock was left by a kill.
            let waiter = disk::load::<Option<Waiter>>(&path)?;
            if !disk::is_locked(&path) {
                let _ = fs::remove_file(&path);
                return None;
            }
            Some(waiter)
        };
        self.names("wait").iter().filter_map(running).collect()
    }
}
