//! Tells, for the price of one `stat`, whether anything else has written to the index.
//!
//! Each finished write sets the file's time to one fixed moment. An edit by another program, or a
//! write that was cut short, leaves the present time there. Damage that leaves the time alone is
//! for the pages' checksums to find.
//!
//! Most of a write's time goes into syncing, and a writer that dies there leaves a whole file. So
//! meanwhile the file has a second moment, which counts only until the next reboot or remount.

use std::cell::{Cell, OnceCell};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use counterfoil_local::disk;
use rustix::fs::{FallocateFlags, Timespec, Timestamps, fallocate, futimens};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

/// 2001-09-09, a whole and even second, which every file system can hold.
const MOMENT: i64 = 1_000_000_000;
const BROKEN: i64 = MOMENT + 2;

pub struct Seal {
    pub path: PathBuf,
    inode: u64,
    /// Kept open, since closing it would drop SQLite's locks on the file.
    handle: OnceCell<Option<File>>,
    moment_of_mount: OnceCell<Option<i64>>,
    pub is_damaged: Cell<bool>,
}

impl Seal {
    /// For the file that is at the path now.
    pub fn on(path: &Path) -> Option<Self> {
        let inode = fs::metadata(path).ok()?.ino();
        Some(Self {
            path: path.into(),
            inode,
            handle: OnceCell::new(),
            moment_of_mount: OnceCell::new(),
            is_damaged: Cell::new(false),
        })
    }

    pub(crate) fn is_intact(&self) -> bool {
        let is_sealed = |time| time == MOMENT || Some(time) == self.moment_of_mount();
        !self.is_damaged.get()
            && fs::metadata(&self.path).is_ok_and(|file| file.ino() == self.inode && is_sealed(file.mtime()))
    }

    /// The lasting seal follows a sync, so that no power cut leaves it on half a write.
    pub fn renew(&self) {
        self.renew_with(File::sync_data);
    }

    fn renew_with(&self, sync: impl FnOnce(&File) -> io::Result<()>) {
        let Some(file) = self.file().filter(|_| !self.is_damaged.get()) else { return };
        self.moment_of_mount().inspect(|moment| date(file, *moment));
        date(file, if sync(file).is_ok() { MOMENT } else { BROKEN });
    }

    /// For a file that was found damaged, which whoever looks next then replaces.
    pub(crate) fn break_for_good(&self) {
        self.is_damaged.set(true);
        self.file().inspect(|file| date(file, BROKEN));
    }

    /// Has the disk set room aside for a file of this length. If there is none, the file stays as it was.
    pub fn grow(&self, bytes: u64) -> io::Result<()> {
        if getrlimit(Resource::Fsize).current.is_some_and(|most| bytes > most) {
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
            // Some file systems set nothing aside.
            _ => Ok(()),
        }
    }

    /// Does beforehand what a renewal would, since a writer that dies just before one costs a rebuild.
    pub fn prepare(&self) {
        let _ = (self.file(), self.moment_of_mount());
    }

    fn file(&self) -> Option<&File> {
        let is_ours = |file: &File| file.metadata().is_ok_and(|about| about.ino() == self.inode);
        self.handle.get_or_init(|| File::options().write(true).open(&self.path).ok().filter(is_ours)).as_ref()
    }

    fn moment_of_mount(&self) -> Option<i64> {
        *self.moment_of_mount.get_or_init(|| moment_of(&disk::mount(self.path.parent()?)?))
    }
}

/// An even second between 1984 and [`MOMENT`].
fn moment_of(mount: &str) -> Option<i64> {
    Some(MOMENT - 2 - 2 * i64::from_str_radix(mount.get(..7)?, 16).ok()?)
}

fn date(file: &File, second: i64) {
    let time = Timespec { tv_sec: second, tv_nsec: 0 };
    let _ = futimens(file, &Timestamps { last_access: time, last_modification: time });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written() -> (tempfile::NamedTempFile, Seal) {
        let file = tempfile::NamedTempFile::new().unwrap();
        let seal = Seal::on(file.path()).unwrap();
        assert!(!seal.is_intact());
        (file, seal)
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_file_that_is_being_synced_is_whole_until_the_next_boot() {
        let (file, seal) = written();
        let is_intact_on = |mount: Option<&str>| {
            let next = Seal::on(file.path()).unwrap();
            mount.inspect(|mount| next.moment_of_mount.set(moment_of(mount)).unwrap());
            next.is_intact()
        };
        seal.renew_with(|_| {
            assert!(is_intact_on(None) && !is_intact_on(Some("0123456789abcdef")));
            Ok(())
        });
        assert!(is_intact_on(None) && is_intact_on(Some("0123456789abcdef")));
    }

    #[test]
    fn a_sync_that_fails_leaves_the_seal_broken() {
        let (_file, seal) = written();
        seal.renew_with(|_| Err(io::ErrorKind::StorageFull.into()));
        assert!(!seal.is_intact());
        seal.renew();
        assert!(seal.is_intact());
    }
}
