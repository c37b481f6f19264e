//! Atomic and durable file writes, and file locks.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use counterfoil_model::log::OrLog;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::lock;
use crate::outside::{self, Risk};

fn temporary_in(folder: &Path) -> io::Result<tempfile::NamedTempFile> {
    tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)
}

/// Replaces a disposable file, so that no reader sees half of it.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file =
        temporary_in(folder).or_else(|_| fs::create_dir_all(folder).and_then(|()| temporary_in(folder)))?;
    file.write_all(bytes)?;
    // ext4 flushes a file that is renamed over another, which costs more than all the rest.
    discard(path);
    file.persist(path).map(drop).map_err(|failed| failed.error)
}

/// Creates a file that only its owner can read, and that survives a power cut.
pub fn create_secret(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(bytes).and_then(|()| file.sync_all()).inspect_err(|_| discard(path))?;
    path.parent().map_or(Ok(()), sync)
}

/// Creates or replaces a file atomically and durably, and returns it open.
pub fn put(path: &Path, parts: &[&[u8]]) -> io::Result<File> {
    let folder = path.parent().unwrap_or(Path::new("."));
    if !folder.exists() {
        fs::create_dir_all(folder)?;
        folder.ancestors().skip(1).take(2).try_for_each(sync)?;
    }
    let mut file = temporary_in(folder)?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    file.as_file().sync_all()?;
    outside::crash_point("name a finished file");
    outside::at_risk(path, Risk::Undone);
    let file = file.persist(path).map_err(|failed| failed.error)?;
    outside::crash_point("sync a folder");
    sync(folder).map(|()| file)
}

/// Removes a file that may not exist. Any other failure is only logged.
pub fn discard(path: &Path) {
    remove_if_present(path).or_log("remove a file");
}

pub fn remove_if_present(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// The paths in a folder, or none if it cannot be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|wanted| found == *wanted))
}

pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all().inspect(|()| outside::synced(path))
}

/// Opens a file for its lock or its timestamp, creating it and its folder if necessary.
pub fn open(path: &Path) -> io::Result<File> {
    let open = || File::options().read(true).write(true).create(true).truncate(false).open(path);
    open().or_else(|_| path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| open()))
}

/// Waits for an exclusive lock, which lasts until the file is closed. The holder's name is written to the
/// file.
pub fn lock(path: &Path) -> io::Result<File> {
    let file = open(path)?;
    lock::exclusive(&file, path).map(|()| file)
}

/// Whether some process holds an exclusive lock on the file.
pub fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
}

pub fn modified(path: &Path) -> Option<Timestamp> {
    fs::symlink_metadata(path).and_then(|metadata| metadata.modified()).ok()?.try_into().ok()
}

/// Reads a JSON file. A missing or malformed one gives the default value.
pub fn load<T: DeserializeOwned + Default>(path: &Path) -> T {
    fs::read(path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}

/// Writes a JSON file atomically: a reader finds the old value or the new one, never none.
pub fn save(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec(value)?)?;
    file.persist(path).map(drop).map_err(|failed| failed.error)
}

pub const MOUNT_LENGTH: usize = 16;

/// Identifies this boot and this mount of the folder's file system. While both last, what was written there
/// can be read back, synced or not.
#[cfg(target_os = "linux")]
pub fn mount(folder: &Path) -> Option<String> {
    use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
    /// Since Linux 6.8, which never gives one id to two mounts.
    const MNT_ID_UNIQUE: StatxFlags = StatxFlags::from_bits_retain(0x4000);

    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let stat = statx(CWD, folder, AtFlags::empty(), StatxFlags::MNT_ID | MNT_ID_UNIQUE).ok()?;
    let name = format!("{boot} {} {} {}", stat.stx_dev_major, stat.stx_dev_minor, stat.stx_mnt_id);
    Some(counterfoil_model::id::sha256(name.as_bytes())[..MOUNT_LENGTH].into())
}

#[cfg(not(target_os = "linux"))]
pub fn mount(_: &Path) -> Option<String> {
    None
}
