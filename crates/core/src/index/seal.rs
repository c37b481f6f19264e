//! Tells, for the price of one `stat`, whether anything else has written to the index.
//!
//! Each finished write sets the file's time to one fixed moment. An edit by another program, or a
//! write that was cut short, leaves the present time there. This stops mistakes and shortcuts; it
//! does not stop a process that sets the time back, which `foil verify` finds.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, utimensat};

/// 2001-09-09, a whole and even second, which every file system can hold.
const MOMENT: Timespec = Timespec { tv_sec: 1_000_000_000, tv_nsec: 0 };

pub(super) struct Seal {
    pub path: PathBuf,
    inode: u64,
}

impl Seal {
    /// For the file that is at the path now.
    pub fn on(path: &Path) -> Option<Self> {
        Some(Self { path: path.into(), inode: fs::metadata(path).ok()?.ino() })
    }

    fn file(&self) -> Option<fs::Metadata> {
        fs::metadata(&self.path).ok().filter(|file| file.ino() == self.inode)
    }

    pub fn is_intact(&self) -> bool {
        self.file().is_some_and(|file| file.mtime() == MOMENT.tv_sec)
    }

    /// By path: opening and closing the file would drop SQLite's locks on it.
    pub fn renew(&self) {
        let times = Timestamps { last_access: MOMENT, last_modification: MOMENT };
        let _ = self.file().map(|_| utimensat(CWD, &self.path, &times, AtFlags::empty()));
    }
}
