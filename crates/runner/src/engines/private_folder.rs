//! A preset's settings folder, which is made for one run and removed after it.
//!
//! ```text
//! <cache>/logins/<run>/settings     all that the engine sees of it
//! <cache>/logins/<run>/shared.json  the logins that it has a copy of
//! <cache>/logins/<run>/lock         held while it runs
//! ```
//!
//! A folder whose lock is free was left by a kill. It may hold the only copy of a refreshed token.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use counterfoil_hosts::engine::{PresetSettings, named_strings};
use counterfoil_local::io_error::IoContext;
use counterfoil_local::{Home, disk, outside};
use counterfoil_model::error::Result;
use counterfoil_model::id::hex;
use counterfoil_model::log::OrLog;
use counterfoil_model::text::Secrets;
use jiff::Timestamp;

use super::login::SharedLogin;
use crate::files;

const SYNC_EVERY: Duration = Duration::from_millis(50);
const FULL_SYNC_EVERY: usize = 100;
/// How long other engines wait for the first to refresh a login that has expired.
const HEAD_START: Duration = Duration::from_secs(20);

pub(super) struct PrivateFolder {
    dir: PathBuf,
    backups: PathBuf,
    logins: Vec<SharedLogin>,
    /// Marker files that make other engines wait for this one.
    turns: Vec<PathBuf>,
    _running: File,
}

fn all_folders(home: &Home) -> PathBuf {
    home.cache.join("logins")
}

/// One process at a time makes or recovers a folder, or writes a login.
fn lock_all(all: &Path) -> Result<File> {
    Home::make_private(all)?;
    disk::lock(&all.join("lock")).at("lock", all)
}

impl PrivateFolder {
    pub fn create(home: &Home, settings: &PresetSettings) -> Result<Self> {
        Self::recover(home)?;
        let (all, name) = (all_folders(home), hex(&outside::random::<8>()?));
        let lock = lock_all(&all)?;
        let mut folder = Self::at(home, all.join(name))?;
        let parent = |path: &Path| Home::make_private(folder.path().join(path).parent().unwrap_or(path));
        for (path, text) in &settings.files {
            parent(path)?;
            fs::write(folder.path().join(path), text).at("write to", &folder.path())?;
        }
        settings.logins.iter().try_for_each(|(path, _)| parent(path))?;
        let logins = settings.logins.iter().cloned();
        folder.logins.extend(logins.map(|(path, store)| SharedLogin::new(path, store)));
        drop(lock);
        folder.sync(true)?;
        folder.wait_for_turn(&all)?;
        Ok(folder)
    }

    fn at(home: &Home, dir: PathBuf) -> Result<Self> {
        let running = disk::lock(&dir.join("lock")).at("lock", &dir)?;
        let (logins, backups) = (disk::load(&dir.join("shared.json")), home.dir.join("replaced-logins"));
        Ok(Self { dir, backups, logins, turns: Vec::new(), _running: running })
    }

    /// Finishes the folders that killed runs left.
    pub fn recover(home: &Home) -> Result<()> {
        let all = all_folders(home);
        let Ok(entries) = fs::read_dir(&all) else { return Ok(()) };
        let lock = lock_all(&all)?;
        let dirs = entries.flatten().map(|entry| entry.path());
        let left = dirs.filter(|dir| dir.is_dir() && !disk::is_locked(&dir.join("lock")));
        let left = left.map(|dir| Self::at(home, dir)).collect::<Result<Vec<_>>>()?;
        drop(lock);
        left.into_iter().try_for_each(Self::finish)
    }

    pub fn path(&self) -> PathBuf {
        self.dir.join("settings")
    }

    /// The tokens of the logins in all their versions, to keep them out of what is recorded.
    pub fn secrets(&self) -> Secrets {
        let folder = self.path();
        let versions = self.logins.iter().flat_map(|login| login.versions(&folder));
        Secrets::marked(versions.flat_map(|login| named_strings(&login)))
    }

    /// Engines that start together on an expired login would all spend its one refresh token. So the first
    /// goes ahead, and the others start on what it gets.
    fn wait_for_turn(&mut self, all: &Path) -> Result<()> {
        while let Some(login) = self.logins.iter().find_map(SharedLogin::due_for_refresh) {
            let mark = all.join(format!("turn-{}", &login[..16]));
            if File::create_new(&mark).is_ok() {
                self.turns.push(mark);
                break;
            }
            let is_recent =
                |time: Timestamp| Timestamp::now().duration_since(time).unsigned_abs() < HEAD_START;
            if !disk::modified(&mark).is_some_and(is_recent) {
                break;
            }
            std::thread::sleep(SYNC_EVERY);
            self.sync(true)?;
        }
        Ok(())
    }

    /// Keeps the logins in sync for as long as `run` takes.
    pub fn while_syncing<T>(&mut self, run: impl FnOnce() -> T) -> T {
        let (running, ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let is_running = || ended.recv_timeout(SYNC_EVERY) == Err(RecvTimeoutError::Timeout);
                for round in (1..).take_while(|_| is_running()) {
                    // A failure is retried, and `finish` reports it.
                    self.sync(round % FULL_SYNC_EVERY == 0).or_log("sync a login");
                }
            });
            let _running = running;
            run()
        })
    }

    fn sync(&mut self, in_full: bool) -> Result<()> {
        let folder = self.path();
        if self.logins.iter().any(|login| login.is_out_of_sync(&folder, in_full)) {
            let _lock = lock_all(self.dir.parent().unwrap_or(&self.dir))?;
            for login in &mut self.logins {
                login.sync(&folder, &self.backups).at("keep the login in sync with its copy in", &folder)?;
            }
            disk::save(&self.dir.join("shared.json"), &self.logins).at("write to", &self.dir)?;
        }
        Ok(())
    }

    /// The folder stays if a refreshed token could not be saved, and the next run tries again.
    pub fn finish(mut self) -> Result<()> {
        let (synced, folder) = (self.sync(false), self.path());
        if self.logins.iter().any(|login| login.has_refresh(&folder)) {
            synced?;
        }
        let _lock = lock_all(self.dir.parent().unwrap_or(&self.dir))?;
        self.turns.iter().for_each(|marker| files::remove_file(marker));
        files::remove_all(&self.dir);
        Ok(())
    }
}
