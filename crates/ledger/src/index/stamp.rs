//! Detects with one `stat` whether anything else has written to the index.
//!
//! Each finished write sets the file's modification time to a fixed value. An edit by another program, or an
//! interrupted write, leaves the current time instead. The page checksums catch damage that does not change
//! the time.
//!
//! A write spends most of its time syncing, and a writer that dies then leaves an intact file. So during the
//! sync the file has a second fixed time, which is valid only until the next reboot or remount.

use std::cell::{Cell, OnceCell};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use counterfoil_local::disk;
use counterfoil_model::log::OrLog;
use rustix::fs::{FallocateFlags, Timespec, Timestamps, fallocate, futimens};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

/// 2001-09-09, a whole and even second, which every file system can store.
const SYNCED: i64 = 1_000_000_000;
const INVALID: i64 = SYNCED + 2;

pub struct Stamp {
    pub path: PathBuf,
    inode: u64,
    /// Kept open, since closing it would drop SQLite's locks on the file.
    handle: OnceCell<Option<File>>,
    mount_time: OnceCell<Option<i64>>,
    pub is_damaged: Cell<bool>,
}

impl Stamp {
    /// For the file that is at the path now.
    pub fn on(path: &Path) -> Option<Self> {
        let inode = fs::metadata(path).ok()?.ino();
        let (handle, mount_time, is_damaged) = Default::default();
        Some(Self { path: path.into(), inode, handle, mount_time, is_damaged })
    }

    pub(crate) fn is_intact(&self) -> bool {
        let is_stamped = |time| time == SYNCED || Some(time) == self.mount_time();
        !self.is_damaged.get()
            && fs::metadata(&self.path).is_ok_and(|file| file.ino() == self.inode && is_stamped(file.mtime()))
    }

    /// The permanent stamp follows a sync, so that no power cut leaves it on a partial write.
    pub fn renew(&self) {
        self.renew_with(File::sync_data);
    }

    fn renew_with(&self, sync: impl FnOnce(&File) -> io::Result<()>) {
        let Some(file) = self.file().filter(|_| !self.is_damaged.get()) else { return };
        self.mount_time().inspect(|time| set_mtime(file, *time));
        set_mtime(file, if sync(file).is_ok() { SYNCED } else { INVALID });
    }

    /// The next process to open the file replaces it.
    pub(crate) fn mark_damaged(&self) {
        self.is_damaged.set(true);
        self.file().inspect(|file| set_mtime(file, INVALID));
    }

    /// Allocates space for a file of this length. If there is none, the file stays as it was.
    pub fn grow(&self, bytes: u64) -> io::Result<()> {
        if getrlimit(Resource::Fsize).current.is_some_and(|max| bytes > max) {
            return Err(Errno::FBIG.into());
        }
        let Some(file) = self.file() else { return Ok(()) };
        let length = file.metadata()?.len();
        if bytes <= length {
            return Ok(());
        }
        let was_intact = self.is_intact();
        match fallocate(file, FallocateFlags::empty(), length, bytes - length) {
            Err(full @ (Errno::NOSPC | Errno::DQUOT)) => {
                if file.set_len(length).is_ok() && was_intact {
                    self.renew();
                }
                Err(full.into())
            }
            // Some file systems cannot preallocate.
            _ => Ok(()),
        }
    }

    /// Does the slow part of [`Self::renew`] in advance, since a writer that dies just before renewing causes
    /// a rebuild.
    pub fn prepare(&self) {
        let _ = (self.file(), self.mount_time());
    }

    fn file(&self) -> Option<&File> {
        let is_ours = |file: &File| file.metadata().is_ok_and(|metadata| metadata.ino() == self.inode);
        self.handle.get_or_init(|| File::options().write(true).open(&self.path).ok().filter(is_ours)).as_ref()
    }

    fn mount_time(&self) -> Option<i64> {
        *self.mount_time.get_or_init(|| time_for_mount(&disk::mount(self.path.parent()?)?))
    }
}

/// An even second between 1984 and [`SYNCED`].
fn time_for_mount(mount: &str) -> Option<i64> {
    Some(SYNCED - 2 - 2 * i64::from_str_radix(mount.get(..7)?, 16).ok()?)
}

fn set_mtime(file: &File, second: i64) {
    let time = Timespec { tv_sec: second, tv_nsec: 0 };
    futimens(file, &Timestamps { last_access: time, last_modification: time }).or_log("stamp the index");
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written() -> (tempfile::NamedTempFile, Stamp) {
        let file = tempfile::NamedTempFile::new().unwrap();
        let stamp = Stamp::on(file.path()).unwrap();
        assert!(!stamp.is_intact());
        (file, stamp)
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_file_that_is_being_synced_is_intact_until_the_next_boot() {
        let (file, stamp) = written();
        let is_intact_on = |mount: Option<&str>| {
            let next = Stamp::on(file.path()).unwrap();
            mount.inspect(|mount| next.mount_time.set(time_for_mount(mount)).unwrap());
            next.is_intact()
        };
        stamp.renew_with(|_| {
            assert!(is_intact_on(None) && !is_intact_on(Some("0123456789abcdef")));
            Ok(())
        });
        assert!(is_intact_on(None) && is_intact_on(Some("0123456789abcdef")));
    }

    #[test]
    fn a_failed_sync_leaves_the_stamp_invalid() {
        let (_file, stamp) = written();
        stamp.renew_with(|_| Err(io::ErrorKind::StorageFull.into()));
        assert!(!stamp.is_intact());
        stamp.renew();
        assert!(stamp.is_intact());
    }
}
