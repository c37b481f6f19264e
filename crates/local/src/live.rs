//! Heartbeats and other local state. None of it is in the ledger or decides an item's state, so losing it
//! costs at most an early alarm or a repeated notice.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, SystemTime};

use counterfoil_model::error::Result;
use counterfoil_model::id::Id;
use counterfoil_model::log::OrLog;
use counterfoil_model::team::MemberName;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::io_error::IoContext;
use crate::paths::RepoPaths;
use crate::{StateKind, disk, lock, outside};

/// How often a process touches the lock file of its current work.
const HEARTBEAT: Duration = Duration::from_millis(250);
/// A lock holder that misses this many heartbeats is not running.
const MISSED_HEARTBEATS: u32 = 8;

pub struct LocalState {
    dir: PathBuf,
}

/// Where a worker is working on an order.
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

/// The ledger positions up to which an agent has seen its news.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct NewsCursor {
    pub all: i64,
    pub items: BTreeMap<Id, i64>,
    /// For unaddressed orders. None after a claim, so that the rest are offered again.
    pub offers: Option<i64>,
}

/// Marks an activity as in progress, until it is dropped or the process is killed.
pub struct ActivityGuard {
    file: File,
    remove: Option<PathBuf>,
    /// Dropping it ends the heartbeat.
    _heartbeat: Option<Sender<()>>,
}

/// Keeps touching a file. A suspended process keeps its locks, so only the heartbeat shows that it is running.
fn start_heartbeat(path: &Path) -> Option<Sender<()>> {
    // Opened again, so that the thread does not share the lock.
    let (file, (heartbeat, ended)) = (disk::open(path).or_log("start a heartbeat")?, mpsc::channel());
    touch(&file);
    let beat = move || {
        while ended.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
            touch(&file);
        }
    };
    thread::Builder::new().spawn(beat).or_log("start a heartbeat").map(|_| heartbeat)
}

fn touch(file: &File) {
    file.set_modified(SystemTime::now()).or_log("update a local timestamp");
}

impl Drop for ActivityGuard {
    fn drop(&mut self) {
        touch(&self.file);
        if let Some(path) = &self.remove {
            disk::discard(path);
        }
    }
}

impl LocalState {
    pub fn of(paths: &RepoPaths) -> Self {
        Self { dir: paths.store().join("live") }
    }

    pub fn path(&self, kind: StateKind, name: &str) -> PathBuf {
        self.dir.join(kind.folder()).join(name)
    }

    pub fn touch(&self, kind: StateKind, name: &str) {
        disk::open(&self.path(kind, name)).or_log("update a local timestamp").inspect(touch);
    }

    /// Like [`Self::touch`], with a past time. It never moves a timestamp back.
    pub fn advance(&self, kind: StateKind, name: &str, time: Timestamp) {
        let path = self.path(kind, name);
        if disk::modified(&path).is_none_or(|last| last < time) {
            let set = |time| disk::open(&path)?.set_modified(time);
            SystemTime::try_from(time).ok().and_then(|time| set(time).or_log("update a local timestamp"));
        }
    }

    /// When it was last touched, or now if it is in progress.
    pub fn last(&self, kind: StateKind, name: &str) -> Option<Timestamp> {
        let path = self.path(kind, name);
        if self.is_running(kind, name) { Some(Timestamp::now()) } else { disk::modified(&path) }
    }

    /// Whether a process holds the lock and is not suspended.
    pub fn is_running(&self, kind: StateKind, name: &str) -> bool {
        self.is_busy(kind, name) && self.has_heartbeat(kind, name)
    }

    fn has_heartbeat(&self, kind: StateKind, name: &str) -> bool {
        let (path, note) = (self.path(kind, name), format!("{}.{name}", kind.folder()));
        let Some(last) = disk::modified(&path) else { return false };
        if Timestamp::now().duration_since(last).unsigned_abs() < HEARTBEAT * MISSED_HEARTBEATS {
            return true;
        }
        if self.load::<Option<Timestamp>>(StateKind::Suspended, &note) == Some(last) {
            return false;
        }
        // The clock may have jumped, or the machine slept, so wait once for the next heartbeat.
        let has_beaten = (0..MISSED_HEARTBEATS).any(|_| {
            thread::sleep(HEARTBEAT);
            disk::modified(&path) != Some(last)
        });
        if !has_beaten {
            self.save(StateKind::Suspended, &note, &last);
        }
        has_beaten
    }

    /// Work that suppresses an alarm gets a heartbeat.
    fn hold(&self, kind: StateKind, name: &str, file: File) -> ActivityGuard {
        use StateKind::{Check, Checking, Gate, Lock, Then};
        let is_work = matches!((kind, name), (Check | Checking | Gate | Then, _) | (Lock, "land"));
        let heartbeat = is_work.then(|| start_heartbeat(&self.path(kind, name))).flatten();
        ActivityGuard { file, remove: None, _heartbeat: heartbeat }
    }

    pub fn is_busy(&self, kind: StateKind, name: &str) -> bool {
        disk::is_locked(&self.path(kind, name))
    }

    /// Waits for the activity's exclusive lock.
    pub fn begin(&self, kind: StateKind, name: &str) -> Result<ActivityGuard> {
        let path = self.path(kind, name);
        Ok(self.hold(kind, name, disk::lock(&path).at("lock", &path)?))
    }

    /// None if another process has the lock.
    pub fn try_begin(&self, kind: StateKind, name: &str) -> Option<ActivityGuard> {
        let file = disk::open(&self.path(kind, name)).ok()?;
        file.try_lock().ok()?;
        crate::note_lock_holder(&file);
        Some(self.hold(kind, name, file))
    }

    /// Like [`Self::begin`], with a shared lock.
    pub fn join(&self, kind: StateKind, name: &str) -> Option<ActivityGuard> {
        let path = self.path(kind, name);
        let lock = disk::open(&path).and_then(|file| lock::shared(&file, &path).map(|()| file));
        lock.or_log("take a shared lock").map(|file| self.hold(kind, name, file))
    }

    /// When a holder of the shared lock last ran, or now if one is running.
    pub fn last_joined(&self, kind: StateKind, name: &str) -> Option<Timestamp> {
        let path = self.path(kind, name);
        let is_held = matches!(File::open(&path).ok()?.try_lock(), Err(fs::TryLockError::WouldBlock));
        if is_held && self.has_heartbeat(kind, name) { Some(Timestamp::now()) } else { disk::modified(&path) }
    }

    pub fn load<T: DeserializeOwned + Default>(&self, kind: StateKind, name: &str) -> T {
        disk::load(&self.path(kind, name))
    }

    pub fn save(&self, kind: StateKind, name: &str, value: &impl Serialize) {
        let json = serde_json::to_vec(value).map_err(Into::into);
        json.and_then(|json| disk::replace(&self.path(kind, name), &json)).or_log("save local state");
    }

    pub fn names(&self, kind: StateKind) -> Vec<String> {
        disk::entries(&self.dir.join(kind.folder()))
            .filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()))
            .filter(|name| !name.starts_with('.'))
            .collect()
    }

    pub fn heartbeat(&self, agent: &MemberName) {
        self.touch(StateKind::Heartbeat, agent);
    }

    pub fn place(&self, order: &Id) -> Option<WorkLocation> {
        self.load(StateKind::Place, order.as_str())
    }

    /// Removes the state of a finished order.
    pub fn forget(&self, order: &Id) {
        use StateKind::{Arrival, Check, Place, Progress, RemoteProgress};
        for kind in [Place, Check, Progress, RemoteProgress, Arrival] {
            disk::discard(&self.path(kind, order.as_str()));
        }
    }

    pub fn start_waiting(&self, waiter: &Waiter) -> Option<ActivityGuard> {
        let path = self.path(StateKind::Wait, &counterfoil_model::id::hex(&outside::random::<8>().ok()?));
        let mut file = disk::open(&path).ok()?;
        file.lock().ok()?;
        file.write_all(&serde_json::to_vec(waiter).ok()?).ok()?;
        Some(ActivityGuard { file, remove: Some(path), _heartbeat: None })
    }

    pub fn waiters(&self) -> Vec<Waiter> {
        let running = |path: PathBuf| {
            // The file is written under its lock, so an unlocked one was left by a killed process.
            let waiter = disk::load::<Option<Waiter>>(&path)?;
            if !disk::is_locked(&path) {
                disk::discard(&path);
                return None;
            }
            Some(waiter)
        };
        disk::entries(&self.dir.join(StateKind::Wait.folder())).filter_map(running).collect()
    }
}
