//! Keeps the user's login and an engine's copy of it in sync.
//!
//! A refresh token is often good for one use, so a refresh on either side has to reach the other at once.
//! The engine can write anything in its copy. Only new tokens are ever taken from it, never the file.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use counterfoil_hosts::engine::{LoginStore, tokens};
use counterfoil_local::user_file::MAX_BYTES;
use counterfoil_local::{disk, user_file};
use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How many replaced logins are kept.
const BACKUPS: usize = 20;

/// None if the login is missing or partly written.
fn read_login(store: &LoginStore) -> Option<Value> {
    let bytes = match store {
        LoginStore::File(path) => user_file::bytes(path).ok()?,
        LoginStore::Keychain(item) => item.read()?.into(),
    };
    serde_json::from_slice(&bytes).ok().filter(Value::is_object)
}

fn write_login(store: &LoginStore, login: &Value) -> io::Result<()> {
    let path = match store {
        LoginStore::File(path) => path.canonicalize()?,
        LoginStore::Keychain(item) => return item.write(&login.to_string()),
    };
    let (folder, text) = (path.parent().unwrap_or(&path), format!("{login:#}\n"));
    let mut next = tempfile::NamedTempFile::new_in(folder)?;
    next.write_all(text.as_bytes()).and_then(|()| next.as_file().sync_all())?;
    match next.persist(&path) {
        // A file that is mounted into a container cannot be replaced.
        Err(failed) if failed.error.kind() == io::ErrorKind::ResourceBusy => fs::write(&path, text),
        renamed => renamed.map_err(|failed| failed.error).and_then(|_| disk::sync(folder)),
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct SharedLogin {
    store: LoginStore,
    /// Relative to the private folder.
    copy: PathBuf,
    /// What both sides had when they were last in sync.
    agreed: Value,
    is_backed_up: bool,
}

impl SharedLogin {
    /// The first [`Self::sync`] makes the copy.
    pub fn new(copy: PathBuf, store: LoginStore) -> Self {
        Self { store, copy, agreed: Value::Null, is_backed_up: false }
    }

    /// A digest of the login, if it is about to expire and a CLI would refresh it on start.
    pub fn due_for_refresh(&self) -> Option<String> {
        let name = || counterfoil_model::id::sha256(self.agreed.to_string().as_bytes());
        tokens::is_expiring(&self.agreed, jiff::Timestamp::now()).then(name)
    }

    pub fn has_refresh(&self, folder: &Path) -> bool {
        self.refreshed(folder).is_some()
    }

    /// The last synced login, and the engine's refresh of it.
    pub fn versions(&self, folder: &Path) -> impl Iterator<Item = Value> {
        [self.agreed.clone()].into_iter().chain(self.refreshed(folder))
    }

    /// Reading the keychain starts a process, so that is checked only if `in_full`.
    pub fn is_out_of_sync(&self, folder: &Path, in_full: bool) -> bool {
        let is_cheap = matches!(self.store, LoginStore::File(_));
        let has_changed = |users: Value| tokens::login_only(&users) != self.agreed;
        self.has_refresh(folder)
            || ((in_full || is_cheap) && read_login(&self.store).is_some_and(has_changed))
    }

    /// If both sides have changed, the user's wins. A login that the user has removed stays removed.
    pub fn sync(&mut self, folder: &Path, backups: &Path) -> io::Result<()> {
        let Some(mut users) = read_login(&self.store) else { return Ok(()) };
        let refreshed = self.refreshed(folder).filter(|_| tokens::has_same_tokens(&users, &self.agreed));
        if let Some(refreshed) = &refreshed {
            self.back_up(&users, backups)?;
            tokens::copy_tokens(&mut users, refreshed);
            write_login(&self.store, &users)?;
        }
        let login = tokens::login_only(&users);
        // The copy is left alone unless it is behind: its CLI may be in the middle of writing it.
        if &login != refreshed.as_ref().unwrap_or(&self.agreed) {
            self.write_copy(folder, &login)?;
        }
        self.agreed = login;
        Ok(())
    }

    /// Only its provider can tell a new token from a made-up one, so the login that it replaces is kept.
    fn back_up(&mut self, login: &Value, backups: &Path) -> io::Result<()> {
        if !self.is_backed_up {
            let name = self.copy.file_name().unwrap_or_default().to_string_lossy();
            let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.9fZ");
            fs::create_dir_all(backups)?;
            let file = backups.join(format!("{time}-{}", name.trim_start_matches('.')));
            disk::create_secret(&file, format!("{login:#}\n").as_bytes())?;
            self.is_backed_up = true;
            let mut all: Vec<PathBuf> = fs::read_dir(backups)?.flatten().map(|entry| entry.path()).collect();
            all.sort();
            all.iter().rev().skip(BACKUPS).filter(|old| **old != file).try_for_each(fs::remove_file)?;
        }
        Ok(())
    }

    /// The agreed login with the copy's tokens, if the copy is a refresh of it.
    fn refreshed(&self, folder: &Path) -> Option<Value> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let parent = self.open_parent(folder).ok()?;
        let file = File::from(rustix::fs::openat(parent, self.copy.file_name()?, flags, Mode::empty()).ok()?);
        let mut bytes = Vec::new();
        file.metadata().ok().filter(fs::Metadata::is_file)?;
        file.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
        tokens::refresh(&self.agreed, &serde_json::from_slice(&bytes).ok()?)
    }

    fn write_copy(&self, folder: &Path, login: &Value) -> io::Result<()> {
        let (parent, next) = (self.open_parent(folder)?, ".next-login");
        let _ = rustix::fs::unlinkat(&parent, next, rustix::fs::AtFlags::empty());
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        File::from(rustix::fs::openat(&parent, next, flags, Mode::RUSR | Mode::WUSR)?)
            .write_all(format!("{login:#}\n").as_bytes())?;
        Ok(rustix::fs::renameat(&parent, next, &parent, self.copy.file_name().unwrap_or_default())?)
    }

    /// This runs outside the sandbox, so it follows no link that the engine may have made.
    fn open_parent(&self, folder: &Path) -> io::Result<OwnedFd> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let top = rustix::fs::open(folder, flags, Mode::empty())?;
        let mut levels = self.copy.parent().into_iter().flatten();
        Ok(levels.try_fold(top, |above, name| rustix::fs::openat(above, name, flags, Mode::empty()))?)
    }
}
