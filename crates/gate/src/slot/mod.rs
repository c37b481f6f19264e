//! A slot is a locked folder outside the repository in which checks run, with caches of its own.
//!
//! ```text
//! <slots>/0.lock     held while the slot is in use
//! <slots>/0/work     the checkout               checks write here
//! <slots>/0/private  home, temporary files      and here
//! <slots>/0/git      the git directory          checks only read this
//! <slots>/0/given    the report                 and this
//! <slots>/then/0     emptied before and after each Then, whose own slot is made in it
//! ```

mod checkout;
mod home;
mod store;
mod sweep;

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use self::checkout::Checkout;
use self::store::Store;
use self::sweep::Caches;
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
}

/// A slot that holds one version.
pub(crate) struct Loaded {
    checkout: Checkout,
    private: PathBuf,
    caches: Caches,
    /// What policy `setup` made, which every check of this version needs.
    spared: HashSet<PathBuf>,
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
                    return Ok(Some(Self { dir: slots.join(number.to_string()), lock }));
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

    /// Checks the version out.
    pub(crate) fn load(
        &self,
        host: &Host,
        version: &Version,
        near: &Listing,
        cache: &[String],
    ) -> Result<Loaded, Error> {
        let (work, git_dir) = (self.work(), self.dir.join("git"));
        let held = fs::read_to_string(git_dir.join("HEAD")).unwrap_or_default();
        let mut store = Store::create(git_dir, &work, &[host.objects()], host.sha256)?;
        let commit = store.commit(version)?;
        store.copy_history(&host.git, &host.common_dir)?;
        store.borrow_large_files(&host.common_dir);
        let differs = held.trim() != commit;
        let caches = Caches::new(&work, cache);
        let before_writing = |has_cache: bool| {
            if has_cache && differs {
                self.outwait_last_run();
            }
        };
        let files = near.beside(&store.git, Some(&commit))?;
        let mut checkout = Checkout::new(store, work, commit, files);
        checkout.populate(host, &caches, &before_writing)?;
        home::strays(&self.private())?.iter().try_for_each(|path| sweep::remove(path))?;
        Ok(Loaded { checkout, private: self.private(), caches, spared: HashSet::new() })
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

    pub(crate) fn note_run(&self) -> Result<(), Error> {
        self.lock.set_modified(SystemTime::now()).at(&self.dir)
    }

    /// Python's bytecode, older makes and some file systems count in whole seconds. A source written
    /// in the second of the last run would pass for already built, so wait for the next.
    fn outwait_last_run(&self) {
        /// File times come from a clock that can lag by one scheduler tick.
        const LAG: Duration = Duration::from_millis(15);
        let Ok(last) = self.lock.metadata().and_then(|lock| lock.modified()) else { return };
        let seconds = last.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        let next = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds + 1) + LAG;
        sleep(next.duration_since(SystemTime::now()).unwrap_or_default().min(Duration::from_secs(1) + LAG));
    }
}

impl Drop for Slot {
    /// A process that another thread is just starting shares the descriptor, so closing is not enough.
    fn drop(&mut self) {
        let _ = self.lock.unlock();
    }
}

impl Loaded {
    pub(crate) fn files(&self) -> &Listing {
        &self.checkout.files
    }

    /// The object folders of the submodules.
    pub(crate) fn lenders(&self) -> Vec<PathBuf> {
        self.checkout.lenders()
    }

    /// Keeps the untracked files that are there now for as long as this version is loaded.
    pub(crate) fn spare_untracked(&mut self) -> Result<(), Error> {
        self.spared = self.checkout.strays(&self.caches)?;
        self.spared.extend(home::strays(&self.private)?);
        Ok(())
    }

    pub(crate) fn restore(&self) -> Result<(), Error> {
        let strays = home::strays(&self.private)?;
        strays.iter().filter(|path| !self.spared.contains(*path)).try_for_each(|path| sweep::remove(path))?;
        self.checkout.restore(&self.caches, &self.spared)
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

    #[test]
    fn what_is_written_after_the_wait_is_dated_a_later_second_than_the_last_run() {
        let slots = tempfile::tempdir().unwrap();
        let slot = first_free(slots.path());
        let second = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs();
        slot.lock.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        let ran = second(SystemTime::now());
        slot.note_run().unwrap();
        slot.outwait_last_run();
        assert!(second(SystemTime::now()) > ran);
    }

    #[test]
    fn a_last_run_that_is_dated_in_the_future_costs_one_second() {
        let slots = tempfile::tempdir().unwrap();
        let (slot, started) = (first_free(slots.path()), SystemTime::now());
        slot.lock.set_modified(started + Duration::from_secs(600)).unwrap();
        slot.outwait_last_run();
        assert!((1..600).contains(&started.elapsed().unwrap().as_secs()));
    }
}
