//! File operations for folders that a job may have tampered with, or that contain a job's output.
//!
//! They run outside the sandbox, so they follow no link.

use std::fs::{self, DirBuilder, File, Metadata, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use counterfoil_model::id::sha256;
use counterfoil_model::log::OrLog;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::At;
use crate::{Progress, Result};

const MAX_LOG_BYTES: u64 = 256 << 20;
const MAX_LOGS: usize = 2000;

/// An exclusive lock, which is released on drop.
pub(crate) struct Lock(pub(crate) File);

impl Lock {
    /// None if it is held already.
    pub(crate) fn try_acquire(path: &Path) -> Result<Option<Self>> {
        let file = File::options().create(true).write(true).truncate(false).open(path).at(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause).at(path),
        }
    }
}

impl Drop for Lock {
    /// A process that another thread is just starting shares the descriptor, so closing is not enough.
    fn drop(&mut self) {
        self.0.unlock().or_log("release a lock");
    }
}

/// Repeats `attempt` until it gets a lock. Meanwhile it shows `what`, and the `status` for the time waited.
pub(crate) fn wait_for<T>(
    what: &str,
    progress: &dyn Fn(Progress),
    status: impl Fn(Duration) -> String,
    attempt: impl Fn() -> Result<Option<T>>,
) -> Result<T> {
    if let Some(locked) = attempt()? {
        return Ok(locked);
    }
    progress(Progress::Started { what });
    let started = Instant::now();
    loop {
        sleep(Duration::from_millis(250));
        if let Some(locked) = attempt().transpose() {
            progress(Progress::Finished);
            return locked;
        }
        progress(Progress::Output(status(started.elapsed()).as_bytes()));
    }
}

/// Stores a run's full output under its SHA-256, and returns that.
pub(crate) fn store_log(folder: &Path, output: &[u8]) -> Result<String> {
    let sha256 = sha256(output);
    write_private(folder, &format!("{sha256}.log"), output)?;
    prune(folder, MAX_LOGS, MAX_LOG_BYTES);
    Ok(sha256)
}

/// Writes a file atomically. Only its owner can read it, since output may contain secrets.
fn write_private(folder: &Path, name: &str, content: &[u8]) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).at(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder).at(folder)?;
    file.write_all(content).at(folder)?;
    file.persist(folder.join(name)).map(drop).map_err(|failed| failed.error).at(folder)
}

pub(crate) fn write_json(folder: &Path, name: &str, value: &impl Serialize) -> Result<()> {
    write_private(folder, name, &serde_json::to_vec(value).map_err(io::Error::from).at(folder)?)
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    fs::read(path).and_then(|text| Ok(serde_json::from_slice(&text)?)).at(path)
}

/// The entries that can be read. A missing folder has none.
pub(crate) fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// Removes the oldest files beyond the limits. Another gate may be doing the same, so a failure is only logged.
pub(crate) fn prune(folder: &Path, max_files: usize, max_bytes: u64) {
    let files = entries(folder).filter_map(|file| Some((file.metadata().ok()?, file.path())));
    let mut files: Vec<_> =
        files.filter_map(|(it, path)| Some((it.modified().ok()?, it.len(), path))).collect();
    files.sort();
    let mut total_bytes = 0;
    for (newer, (_, bytes, path)) in files.iter().rev().enumerate() {
        total_bytes += bytes;
        if newer >= max_files || total_bytes > max_bytes {
            fs::remove_file(path).or_log("remove an old file");
        }
    }
}

/// Visits `root`, if it exists, and the content of each folder for which `visit` returns true.
pub(crate) fn walk(root: &Path, visit: &mut dyn FnMut(&Path, &Metadata) -> Result<bool>) -> Result<()> {
    let metadata = match fs::symlink_metadata(root) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(()),
        found => found.at(root)?,
    };
    let mut folders = Vec::from_iter((visit(root, &metadata)? && metadata.is_dir()).then(|| root.to_owned()));
    while let Some(folder) = folders.pop() {
        for entry in ensure_accessible(&folder).and_then(|_| fs::read_dir(&folder)).at(&folder)? {
            let (path, metadata) =
                entry.and_then(|entry| Ok((entry.path(), entry.metadata()?))).at(&folder)?;
            if visit(&path, &metadata)? && metadata.is_dir() {
                folders.push(path);
            }
        }
    }
    Ok(())
}

/// Whether it is a folder with no link in its path, so that whatever is written or removed in it stays there.
pub(crate) fn is_real_folder(path: &Path) -> bool {
    path.is_dir() && path.canonicalize().is_ok_and(|real| real == path)
}

/// Removes a file, link or folder, if it is there, whatever its permissions.
pub(crate) fn remove(path: &Path) -> Result<()> {
    // Walking makes each folder accessible.
    match fs::symlink_metadata(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            walk(path, &mut |_, _| Ok(true))?;
            fs::remove_dir_all(path).at(path)
        }),
        _ => fs::remove_file(path).at(path),
    }
}

/// Gives the owner full access to a folder. Returns its earlier metadata.
pub(crate) fn ensure_accessible(folder: &Path) -> io::Result<Metadata> {
    let metadata = fs::symlink_metadata(folder)?;
    if metadata.permissions().mode() & 0o700 != 0o700 {
        fs::set_permissions(folder, fs::Permissions::from_mode(0o755))?;
    }
    Ok(metadata)
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn the_oldest_files_are_pruned_first() {
        let folder = tempfile::tempdir().unwrap();
        for second in 0..4 {
            let name = second.to_string();
            write_private(folder.path(), &name, b"ten bytes.").unwrap();
            let file = File::open(folder.path().join(name)).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(second)).unwrap();
        }
        let left = || ["0", "1", "2", "3"].map(|name| folder.path().join(name).exists());
        prune(folder.path(), 3, 1000);
        assert_eq!(left(), [false, true, true, true]);
        prune(folder.path(), 3, 25);
        assert_eq!(left(), [false, false, true, true]);
    }

    #[test]
    fn output_is_kept_under_its_digest_while_there_is_room() {
        let folder = tempfile::tempdir().unwrap();
        let digest = store_log(folder.path(), b"ten bytes.").unwrap();
        prune(folder.path(), 1, 10);
        assert_eq!(fs::read(folder.path().join(format!("{digest}.log"))).unwrap(), b"ten bytes.");
    }

    #[test]
    fn a_folder_behind_a_link_is_not_a_real_folder() {
        let top = tempfile::tempdir().unwrap();
        let top = top.path().canonicalize().unwrap();
        fs::create_dir_all(top.join("real/inner")).unwrap();
        fs::write(top.join("file"), "").unwrap();
        std::os::unix::fs::symlink("real", top.join("link")).unwrap();
        let found = ["real/inner", "link", "link/inner", "file"].map(|path| is_real_folder(&top.join(path)));
        assert_eq!(found, [true, false, false, false]);
    }

    #[test]
    fn a_folder_is_opened_only_if_its_owner_is_locked_out() {
        for (before, after) in [(0o700, 0o700), (0o500, 0o755), (0, 0o755)] {
            let folder = tempfile::tempdir().unwrap();
            fs::set_permissions(&folder, fs::Permissions::from_mode(before)).unwrap();
            ensure_accessible(folder.path()).unwrap();
            assert_eq!(fs::metadata(&folder).unwrap().permissions().mode() & 0o777, after);
        }
    }

    #[test]
    fn removing_a_path_that_cannot_be_inspected_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        assert!(remove(&folder.path().join("gone")).is_ok());
        assert!(remove(&folder.path().join("a".repeat(300))).is_err());
    }
}
