//! Tells, for the price of one `stat`, whether anything else has written to the index.
//!
//! Each finished write sets the file's time to one fixed moment. An edit by another program, or a
//! write that was cut short, leaves the present time there. This stops mistakes and shortcuts; it
//! does not stop a process that sets the time back, which `foil verify` finds.

use std::cell::OnceCell;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Timespec, Timestamps, futimens};

/// 2001-09-09, a whole and even second, which every file system can hold.
const MOMENT: Timespec = Timespec { tv_sec: 1_000_000_000, tv_nsec: 0 };

pub(super) struct Seal {
    pub path: PathBuf,
    inode: u64,
    /// Kept open, since closing it would drop SQLite's locks on the file.
    handle: OnceCell<Option<File>>,
}

impl Seal {
    /// For the file that is at the path now.
    pub fn on(path: &Path) -> Option<Self> {
        Some(Self { path: path.into(), inode: fs::metadata(path).ok()?.ino(), handle: OnceCell::new() })
    }

    pub fn is_intact(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|file| file.ino() == self.inode && file.mtime() == MOMENT.tv_sec)
    }

    /// Syncs first, so that no power cut leaves the seal on half a write. A failure leaves it broken.
    pub fn renew(&self) {
        let is_ours = |file: &File| file.metadata().is_ok_and(|about| about.ino() == self.inode);
        let Some(file) = self.handle.get_or_init(|| File::open(&self.path).ok().filter(is_ours)) else {
            return;
        };
        if file.sync_data().is_ok() {
            let _ = futimens(file, &Timestamps { last_access: MOMENT, last_modification: MOMENT });
        }
    }
}
