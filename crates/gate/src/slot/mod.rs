//! A slot is a locked folder outside the repository in which checks run, with caches of its own.
//!
//! ```text
//! <slots>/0.lock     held while the slot is in use
//! <slots>/0/work     the checkout               checks write here
//! <slots>/0/private  home, temporary files      and here
//! <slots>/0/git      the git directory          checks only read this
//! <slots>/0/given    the report                 and this
//! <slots>/0.saved    snapshots of the caches    and never see this
//! <slots>/then/0     emptied before and after each Then, whose own slot is made in it
//! ```

mod checkout;
mod copies;
mod home;
mod loaded;
mod snapshots;
mod store;
mod sweep;

use std::cell::OnceCell;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use self::checkout::Checkout;
pub(crate) use self::loaded::Loaded;
pub(crate) use self::snapshots::{Author, Snapshot, Snapshots};
use self::store::Store;
pub(crate) use self::sweep::{is_real_folder, remove};
use crate::error::At;
use crate::host::Host;
use crate::listing::Listing;
use crate::version::Version;
use crate::{Error, Progress};

/// Each slot keeps its own caches, so their number bounds the disk that the gate uses.
const MAX_SLOTS: usize = 8;

pub(crate) struct Slot {
    dir: PathBuf,
    lock: File,
    /// The host's branches and tags.
    refs: OnceCell<Vec<u8>>,
}

impl Slot {
    /// The first free slot, since its cache is the warmest. Waits when all are busy.
    pub(crate) fn acquire(slots: &Path, host: &Host, progress: &dyn Fn(Progress)) -> Result<Self, Error> {
        if host.within(slots).is_some() {
            return Err(Error::SlotsInside { slots: slots.to_owned() });
        }
        DirBuilder::new().recursive(true).mode(0o700).create(slots).at(slots)?;
        let slots = slots.canonicalize().at(slots)?;
        if let Some(slot) = Self::first_free(&slots)? {
            return Ok(slot);
        }
        progress(Progress::Started { what: "waiting for a free slot" });
        let started = Instant::now();
        let slot = loop {
            sleep(Duration::from_millis(250));
            if let Some(slot) = Self::first_free(&slots).transpose() {
                break slot;
            }
            // A line has room for one holder, so each is shown in turn.
            let number = started.elapsed().as_secs() as usize / 2 % MAX_SLOTS;
            let holder = crate::lock_holder(&slots.join(format!("{number}.lock")));
            progress(Progress::Output(format!("slot {number} is held by {holder}").as_bytes()));
        };
        progress(Progress::Finished);
        slot
    }

    fn first_free(slots: &Path) -> Result<Option<Self>, Error> {
        for number in 0..MAX_SLOTS {
            let path = slots.join(format!("{number}.lock"));
            let lock = File::options().create(true).write(true).truncate(false).open(&path).at(&path)?;
            match lock.try_lock() {
                Ok(()) => {
                    crate::note_lock_holder(&lock);
                    return Ok(Some(Self {
                        dir: slots.join(number.to_string()),
                        lock,
                        refs: OnceCell::new(),
                    }));
                }
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(cause)) => return Err(cause).at(&path),
            }
        }
        Ok(None)
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    pub(crate) fn work(&self) -> PathBuf {
        self.dir.join("work")
    }

    pub(crate) fn private(&self) -> PathBuf {
        self.dir.join("private")
    }

    /// Removes all that any run has left, caches included.
    pub(crate) fn empty(&self) -> Result<(), Error> {
        sweep::remove(&self.dir)
    }

    pub(crate) fn snapshots(&self) -> Snapshots {
        Snapshots::open(&self.dir)
    }

    /// Puts the version into the git directory, in place of the last. [`Loaded::reset`] checks it out.
    pub(crate) fn load(
        &self,
        host: &Host,
        version: &Version,
        near: &Listing,
        cache: &[String],
    ) -> Result<Loaded, Error> {
        let work = self.work();
        let mut store = Store::create(self.dir.join("git"), &work, &[host.objects()], host.sha256)?;
        let commit = store.commit(version, host.sha256)?;
        let refs = match self.refs.get() {
            Some(refs) => refs,
            None => store::refs(&host.git).map(|refs| self.refs.get_or_init(|| refs))?,
        };
        store.copy_history(refs, &host.common_dir)?;
        store.borrow_large_files(&host.common_dir);
        let files = near.beside(&store.git, Some(&commit))?;
        Ok(Loaded::new(self, Checkout::new(store, work, commit, files), cache))
    }

    /// Puts the report where checks find it, or removes the last one.
    pub(crate) fn give(&self, report: Option<&[u8]>) -> Result<Option<PathBuf>, Error> {
        let folder = self.dir.join("given");
        sweep::remove(&folder)?;
        let Some(report) = report else { return Ok(None) };
        let path = folder.join("report.md");
        fs::create_dir_all(&folder).and_then(|()| fs::write(&path, report)).at(&path)?;
        Ok(Some(path))
    }
}

impl Drop for Slot {
    /// A process that another thread is just starting shares the descriptor, so closing is not enough.
    fn drop(&mut self) {
        let _ = self.lock.unlock();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_free(slots: &Path) -> Slot {
        Slot::first_free(slots).unwrap().unwrap()
    }

    #[test]
    fn a_slot_is_free_again_even_if_a_child_process_shares_its_lock() {
        let slots = tempfile::tempdir().unwrap();
        let _shared = first_free(slots.path()).lock.try_clone().unwrap();
        assert_eq!(first_free(slots.path()).dir(), slots.path().join("0"));
    }

    #[test]
    fn a_report_is_gone_before_the_next_run() {
        let slots = tempfile::tempdir().unwrap();
        let slot = first_free(slots.path());
        let path = slot.give(Some(b"report")).unwrap().unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"report");
        assert!(slot.give(None).unwrap().is_none() && !path.exists());
    }
}
