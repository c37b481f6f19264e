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
mod file_store;
mod git_dir;
mod scan;
pub(crate) mod setup_inputs;
mod snapshots;
mod workspace;

use std::cell::OnceCell;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use counterfoil_local::{lock_holder, note_lock_holder};

use self::checkout::Checkout;
use self::git_dir::GitDir;
pub(crate) use self::snapshots::{Origin, Snapshot, Snapshots};
pub(crate) use self::workspace::Workspace;
use crate::disk::{Lock, remove, wait_for};
use crate::error::At;
use crate::file_list::FileList;
use crate::user_repo::UserRepo;
use crate::version::Version;
use crate::{Error, Progress, Result};

/// Each slot keeps its own caches, so this bounds the gate's disk use.
const MAX_SLOTS: usize = 8;

pub(crate) struct Slot {
    pub(crate) dir: PathBuf,
    _lock: Lock,
    /// The user's branches and tags.
    refs: OnceCell<Vec<u8>>,
}

impl Slot {
    /// The first free slot, since its cache is the warmest. Waits when all are busy.
    pub(crate) fn acquire(slots: &Path, user_repo: &UserRepo, progress: &dyn Fn(Progress)) -> Result<Self> {
        if user_repo.relative_path(slots).is_some() {
            return Err(Error::SlotsInside { slots: slots.to_owned() });
        }
        DirBuilder::new().recursive(true).mode(0o700).create(slots).at(slots)?;
        let slots = slots.canonicalize().at(slots)?;
        // A line has room for one holder, so each is shown in turn.
        let status = |waited: Duration| {
            let number = waited.as_secs() as usize / 2 % MAX_SLOTS;
            format!("slot {number} is held by {}", lock_holder(&slots.join(format!("{number}.lock"))))
        };
        wait_for("waiting for a free slot", progress, status, || Self::first_free(&slots))
    }

    fn first_free(slots: &Path) -> Result<Option<Self>> {
        for number in 0..MAX_SLOTS {
            if let Some(lock) = Lock::try_acquire(&slots.join(format!("{number}.lock")))? {
                note_lock_holder(&lock.0);
                let dir = slots.join(number.to_string());
                return Ok(Some(Self { dir, _lock: lock, refs: OnceCell::new() }));
            }
        }
        Ok(None)
    }

    pub(crate) fn work(&self) -> PathBuf {
        self.dir.join("work")
    }

    pub(crate) fn private(&self) -> PathBuf {
        self.dir.join("private")
    }

    /// Removes everything that any run has left, caches included.
    pub(crate) fn empty(&self) -> Result<()> {
        remove(&self.dir)
    }

    /// Puts the version into the git directory, replacing the last one. [`Workspace::reset`] checks it out.
    pub(crate) fn load(
        &self,
        user_repo: &UserRepo,
        version: &Version,
        near: &FileList,
        cache: &[String],
    ) -> Result<Workspace> {
        let work = self.work();
        let mut git_dir =
            GitDir::create(self.dir.join("git"), &work, &[user_repo.objects()], user_repo.sha256)?;
        let commit = git_dir.commit(version, user_repo.sha256)?;
        let refs = match self.refs.get() {
            Some(refs) => refs,
            None => git_dir::packed_refs(&user_repo.git).map(|refs| self.refs.get_or_init(|| refs))?,
        };
        git_dir.copy_history(refs, &user_repo.common_dir)?;
        git_dir.borrow_large_files(&user_repo.common_dir);
        let files = near.derive(&git_dir.git, Some(&commit))?;
        Ok(Workspace::new(Checkout::new(git_dir, work, commit, files), self.private(), cache))
    }

    /// Writes the report where checks find it, or removes the last one.
    pub(crate) fn write_report(&self, report: Option<&[u8]>) -> Result<Option<PathBuf>> {
        let folder = self.dir.join("given");
        remove(&folder)?;
        let Some(report) = report else { return Ok(None) };
        let path = folder.join("report.md");
        fs::create_dir_all(&folder).and_then(|()| fs::write(&path, report)).at(&path)?;
        Ok(Some(path))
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
        let _shared = first_free(slots.path())._lock.0.try_clone().unwrap();
        assert_eq!(first_free(slots.path()).dir, slots.path().join("0"));
    }

    #[test]
    fn a_report_is_gone_before_the_next_run() {
        let slots = tempfile::tempdir().unwrap();
        let slot = first_free(slots.path());
        let path = slot.write_report(Some(b"report")).unwrap().unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"report");
        assert!(slot.write_report(None).unwrap().is_none() && !path.exists());
    }
}
