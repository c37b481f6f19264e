//! The few ways in which Counterfoil writes and locks a file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::outside::Risk;
use crate::{lock, outside};

/// Replaces a disposable file in one step, so that no reader sees half of it.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let create =
        || tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder);
    let mut file = create().or_else(|_| fs::create_dir_all(folder).and_then(|()| create()))?;
    file.write_all(bytes)?;
    // ext4 flushes a file that is renamed over another, which costs more than all the rest.
    let _ = fs::remove_file(path);
    file.persist(path).map(drop).map_err(|failed| failed.error)
}

/// Creates a file that only its owner can read, and that survives a power cut.
pub fn create_secret(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(bytes).and_then(|()| file.sync_all()).inspect_err(|_| drop(fs::remove_file(path)))?;
    path.parent().map_or(Ok(()), sync)
}

/// Makes or replaces a file in one step that survives a power cut, and returns it open.
pub fn put(path: &Path, parts: &[&[u8]]) -> io::Result<File> {
    let folder = path.parent().unwrap_or(Path::new("."));
    if !folder.exists() {
        fs::create_dir_all(folder)?;
        folder.ancestors().skip(1).take(2).try_for_each(sync)?;
    }
    let mut file =
        tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    file.as_file().sync_all()?;
    outside::step("name a finished file");
    outside::at_risk(path, Risk::Undone);
    let file = file.persist(path).map_err(|failed| failed.error)?;
    outside::step("sync a folder");
    sync(folder).map(|()| file)
}

pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all().inspect(|()| outside::synced(path))
}

/// Opens a file for its lock or its time, making it and its folder if need be.
pub fn open(path: &Path) -> io::Result<File> {
    let open = || File::options().read(true).write(true).create(true).truncate(false).open(path);
    open().or_else(|_| path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| open()))
}

/// Waits for an exclusive lock, which ends with the file or the process. The file is given its holder's name.
pub fn lock(path: &Path) -> io::Result<File> {
    let file = open(path)?;
    lock::exclusive(&file, path).map(|()| file)
}

/// Whether some process holds an exclusive lock on the file.
pub fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
}

pub fn modified(path: &Path) -> Option<Timestamp> {
    fs::symlink_metadata(path).and_then(|about| about.modified()).ok()?.try_into().ok()
}

/// Reads local notes. Missing or garbled ones read as none.
pub fn load<T: DeserializeOwned + Default>(path: &Path) -> T {
    fs::read(path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}

/// Saves local notes so that a reader finds the old ones or the new, never none.
pub fn save(path: &Path, notes: &impl Serialize) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec(notes)?)?;
    file.persist(path).map(drop).map_err(|failed| failed.error)
}

pub const MOUNT_LENGTH: usize = 16;

/// Names this boot, and this mounting of the folder's file system. While both last, what was written
/// there can be read back, synced or not.
#[cfg(target_os = "linux")]
pub fn mount(folder: &Path) -> Option<String> {
    use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
    /// Since Linux 6.8, which never gives one id to two mounts.
    const MNT_ID_UNIQUE: StatxFlags = StatxFlags::from_bits_retain(0x4000);

    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let about = statx(CWD, folder, AtFlags::empty(), StatxFlags::MNT_ID | MNT_ID_UNIQUE).ok()?;
    let name = format!("{boot} {} {} {}", about.stx_dev_major, about.stx_dev_minor, about.stx_mnt_id);
    Some(counterfoil_model::id::sha256(name.as_bytes())[..MOUNT_LENGTH].into())
}

#[cfg(not(target_os = "linux"))]
pub fn mount(_: &Path) -> Option<String> {
    None
}
