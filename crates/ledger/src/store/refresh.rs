//! Keeps the index up to date with the ref, and notices when the ref has been rewound.

use counterfoil_local::disk;
use counterfoil_local::io_error::IoContext;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::item::Item;
use counterfoil_model::log::OrLog;
use counterfoil_model::rules::Changes;
use gix::ObjectId;

use super::commit::Commit;
use super::{Lock, Replayed, Rewind, Store, StoreError, damaged, error, replay};
use crate::index::{Head, Index};

/// After more events than this, the mirror is rebuilt instead of updated.
const MAX_MIRROR_UPDATES: usize = 1000;
/// A long replay is saved at this interval, so that the next command can resume one that was interrupted.
const CHECKPOINT_COMMITS: usize = if cfg!(test) { 100 } else { 16 << 10 };

impl Store {
    /// Brings the index up to date with the ref. It reads no history when nothing has changed.
    pub fn refresh(&self) -> Result<()> {
        if !self.journal.needs_recovery() && self.is_current()? {
            return Ok(());
        }
        // Where the lock cannot be written, neither can the index: it is then private to this process.
        let lock = disk::lock(&self.lock_file).ok();
        self.update_index(lock.is_some())
    }

    pub fn lock(&self) -> Result<Lock> {
        let lock = Lock { _file: disk::lock(&self.lock_file).at("lock", &self.lock_file)? };
        self.update_index(true).map(|()| lock)
    }

    pub(super) fn update_index(&self, holds_lock: bool) -> Result<()> {
        if holds_lock && self.journal.needs_recovery() {
            self.journal.recover(&self.objects, &self.repository)?;
        }
        self.index.prepare_write(holds_lock)?;
        if self.is_current()? { Ok(()) } else { self.index.with_fallback(|| self.catch_up()) }
    }

    fn is_current(&self) -> Result<bool> {
        if !self.index.is_intact() {
            return Ok(false);
        }
        let (remembered, tip, head) = (self.tip_record.load(), self.repository.tip(), self.index.head()?);
        let is_current = tip.is_some() && tip == head.tip && remembered == head.valid_tip;
        if is_current {
            self.rewind.replace(None);
        }
        Ok(is_current)
    }

    pub(super) fn catch_up(&self) -> Result<()> {
        let (remembered, found) = (self.tip_record.load(), self.repository.tip());
        let was_indexed = remembered.is_some() && remembered == self.index.head()?.valid_tip;
        let new_commits = found.as_deref().map(|tip| self.new_commits(tip)).transpose();
        // Only damage to the history can be a rewind.
        if let Some(error) = new_commits.as_ref().err().filter(|error| error.code != ErrorCode::LedgerDamaged)
        {
            return Err(error.clone());
        }
        let is_reachable = |remembered: &String| match &new_commits {
            Ok(Some((commits, continues))) => Ok::<_, Error>(
                self.objects.id(remembered).is_ok_and(|id| commits.contains(&id))
                    || (*continues && (was_indexed || self.index.has_commit(remembered)?)),
            ),
            _ => Ok(false),
        };
        let rewind = match remembered {
            Some(remembered) if !is_reachable(&remembered)? => {
                let present = self.objects.id(&remembered).and_then(|id| Commit::read(&self.objects, id));
                let history = present.and_then(|_| self.new_commits(&remembered));
                let recoverable = history.is_ok();
                let obstacle = new_commits.as_ref().err().map(|error| error.message.clone());
                let is_loss = new_commits.as_ref().is_err_and(|cause| error::lost_object(cause).is_some());
                if let Some(history) = history.ok().or(new_commits.ok().flatten()) {
                    self.replay_commits(history)?;
                }
                Some(Rewind { remembered, found, recoverable, obstacle, is_loss })
            }
            _ => {
                new_commits?.map_or(Ok(()), |history| self.replay_commits(history))?;
                // Whoever moved the ref may have died before syncing it. A power cut would then look like a rewind.
                self.repository.sync_tip().or_log("sync the ledger's ref");
                self.index.head()?.valid_tip.inspect(|tip| self.tip_record.save(tip));
                None
            }
        };
        self.rewind.replace(rewind);
        Ok(())
    }

    pub(super) fn new_commits(&self, tip: &str) -> Result<(Vec<ObjectId>, bool)> {
        let known = self.index.head()?.tip.and_then(|known| self.objects.id(&known).ok());
        replay::new_commits(&self.objects, self.objects.id(tip)?, known)
    }

    fn replay_commits(&self, (commits, continues): (Vec<ObjectId>, bool)) -> Result<()> {
        if commits.is_empty() {
            return Ok(());
        }
        let mut touched = match self.replayed.replace(Some(Replayed::Many)) {
            _ if !continues || commits.len() > MAX_MIRROR_UPDATES => None,
            Some(Replayed::Many) => None,
            Some(Replayed::Few(earlier)) => Some(earlier),
            None => Some(Vec::new()),
        };
        let mut note = |changes: &Changes| {
            let Some(touched) = &mut touched else { return Ok(()) };
            let before = |item: &Item| Ok((item.id().clone(), self.index.item(item.id())?));
            changes.items.iter().try_for_each(|item| before(item).map(|before| touched.push(before)))
        };
        let mut enter = |commits| replay::replay(&self.objects, &self.index, commits, &mut note, &|_| ());
        if continues {
            commits
                .chunks(CHECKPOINT_COMMITS)
                .try_for_each(|commits| self.index.write_in_memory(|| enter(commits)))?;
        } else {
            // One transaction, so that no reader sees a partial history.
            self.index.write(|| self.index.clear().and_then(|()| enter(&commits)))?;
        }
        self.replayed.replace(Some(touched.map_or(Replayed::Many, Replayed::Few)));
        Ok(())
    }

    pub fn rewind(&self) -> Option<Rewind> {
        self.rewind.borrow().clone()
    }

    pub fn check_not_rewound(&self) -> Result<()> {
        self.rewind().map_or(Ok(()), |_| Err(StoreError::Rewound.into()))
    }

    pub(crate) fn take_replayed(&self) -> Option<Replayed> {
        self.replayed.take()
    }

    /// Undoes a rewind by moving the ref back to the indexed history.
    pub fn restore(&self, _: &Lock) -> Result<()> {
        let Some(rewind) = self.rewind.take() else { return Ok(()) };
        let tip = self.index.head()?.tip.ok_or_else(|| damaged("no history is left to restore"))?;
        self.repository.move_tip(rewind.found.as_deref(), &tip)?;
        self.journal.checkpoint(&self.objects, &self.repository)?;
        self.index.head()?.valid_tip.inspect(|tip| self.tip_record.save(tip));
        Ok(())
    }

    /// Replays the whole indexed history into a temporary index.
    pub fn replay_afresh(&self, head: &Head, progress: &dyn Fn(usize, usize)) -> Result<Index> {
        let tip = self.objects.id(head.tip.as_deref().unwrap_or_default())?;
        let (commits, _) = replay::new_commits(&self.objects, tip, None)?;
        let fresh = Index::temporary()?;
        let report = |done| progress(done, commits.len());
        fresh.write(|| replay::replay(&self.objects, &fresh, &commits, &mut |_| Ok(()), &report))?;
        Ok(fresh)
    }

    /// Clears the index and replays everything.
    pub fn rebuild_index(&self, _: &Lock) -> Result<()> {
        let Some(tip) = self.index.head()?.tip else { return self.catch_up() };
        let (commits, _) = replay::new_commits(&self.objects, self.objects.id(&tip)?, None)?;
        self.replay_commits((commits, false))
    }
}

#[cfg(test)]
mod tests {
    use counterfoil_local::{Home, RepoPaths};

    use super::*;
    use crate::store::Repository;

    #[test]
    fn an_interrupted_replay_resumes_from_its_last_checkpoint() {
        let scratch = tempfile::tempdir().unwrap();
        counterfoil_git::Git::at(scratch.path()).run(&["init", "-q"]).unwrap();
        let paths = RepoPaths::find(scratch.path()).unwrap();
        let home = Home { dir: scratch.path().join("home"), cache: scratch.path().join("cache") };
        let repository = Repository { dir: paths.ledger() };
        repository.create(gix::hash::Kind::Sha1).unwrap();
        // Invalid commits are the quickest to make, and are entered like any other.
        let filler = "commit refs/heads/ledger\ncommitter a <a@example.com> 0 +0000\ndata 0\n";
        counterfoil_git::Git::at(&repository.dir)
            .run_with_input(&["fast-import", "--quiet"], filler.repeat(2 * CHECKPOINT_COMMITS + 9).as_bytes())
            .unwrap();
        let open = || Store::open(&paths, &home).unwrap();

        let (mut commits, continues) = open().new_commits(&repository.tip().unwrap()).unwrap();
        commits.push(gix::hash::Kind::Sha1.null());
        assert!(open().replay_commits((commits, continues)).is_err());
        let next = open();
        assert_eq!(next.index.head().unwrap().position as usize, 2 * CHECKPOINT_COMMITS);
        next.refresh().unwrap();
        let head = next.index.head().unwrap();
        assert_eq!(head.position as usize, 2 * CHECKPOINT_COMMITS + 9);
        let fresh = next.replay_afresh(&head, &|_, _| ()).unwrap();
        assert_eq!(next.index.digest().unwrap(), fresh.digest().unwrap());
    }
}
