//! For a shared ledger: builds commits ahead of the ref, and moves the ref once the remote has accepted them.

use counterfoil_model::error::Result;
use counterfoil_model::event::Event;
use gix::ObjectId;

use super::{Lock, PACK_EVERY, Store};
use crate::index::Head;
use crate::keys::Signer;

/// The ledger as it would be after more events. The index reflects them until the speculation ends.
pub(crate) struct Speculation<'a> {
    store: &'a Store,
    head: Head,
    objects: Vec<ObjectId>,
    commits: usize,
}

/// How a remote's tip relates to the local history.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TipRelation {
    /// It is now the local tip too.
    Same,
    Behind,
    Diverged,
}

impl Store {
    /// Runs `work`, and then rolls the index back. The ref does not move.
    pub(crate) fn speculate<T>(
        &self,
        _: &Lock,
        work: impl FnOnce(&mut Speculation) -> Result<T>,
    ) -> Result<T> {
        self.check_not_rewound()?;
        self.objects.sync_leftovers()?;
        let mut speculation =
            Speculation { store: self, head: self.index.head()?, objects: Vec::new(), commits: 0 };
        self.index.with_rollback(|| work(&mut speculation))
    }

    /// Fast-forwards the ref to `tip`, whose objects must be durable, and replays the new commits.
    pub fn adopt(&self, _: &Lock, tip: Option<&str>) -> Result<TipRelation> {
        let (head, found) = (self.index.head()?, self.repository.tip());
        let Some(tip) = tip else { return Ok(TipRelation::Behind) };
        if head.tip.as_deref() == Some(tip) && found == head.tip {
            return Ok(TipRelation::Same);
        }
        if head.tip.is_some() && !self.new_commits(tip).is_ok_and(|(_, continues)| continues) {
            return Ok(if self.index.has_commit(tip)? { TipRelation::Behind } else { TipRelation::Diverged });
        }
        self.objects.sync_leftovers()?;
        self.repository.move_tip(found.as_deref(), tip)?;
        self.repository.sync_tip()?;
        self.update_index(true)?;
        if head.position > 0 && head.position / PACK_EVERY != self.index.head()?.position / PACK_EVERY {
            self.repository.pack();
        }
        Ok(TipRelation::Same)
    }
}

impl Speculation<'_> {
    /// Applies an event without making a commit. The inner error is the rules' refusal.
    pub fn apply(&mut self, event: &Event) -> Result<Result<()>> {
        let (index, nothing) = (&self.store.index, ObjectId::null(self.store.objects.hash));
        match index.decide(&self.head, event)? {
            Ok(changes) => index.insert_event(&mut self.head, nothing, nothing, event, &changes).map(Ok),
            Err(refusal) => Ok(Err(refusal.into())),
        }
    }

    /// Applies an event and signs its commit. The inner error is the rules' refusal.
    pub fn add(&mut self, event: &Event, contents: &[Vec<u8>], signer: &Signer) -> Result<Result<()>> {
        let store = self.store;
        let changes = match store.index.decide(&self.head, event)? {
            Ok(changes) => changes,
            Err(refusal) => return Ok(Err(refusal.into())),
        };
        // Not even a repair may abandon an event that is valid on other machines.
        store.check_nothing_lost()?;
        let staged = store.stage(&self.head, &changes, (event, contents.to_vec()), signer)?;
        store.objects.mark_unsynced()?;
        store.objects.write_unjournalled(&staged.batch)?;
        self.objects.extend(staged.batch.0.iter().map(|(id, ..)| *id));
        self.commits += 1;
        store.index.insert_event(&mut self.head, staged.commit, staged.tree, event, &changes).map(Ok)
    }

    pub fn len(&self) -> usize {
        self.commits
    }

    /// Syncs the commits and returns the last. They must be durable, since git does not fetch objects that
    /// exist here.
    pub fn finish(&mut self) -> Result<Option<String>> {
        if self.commits == 0 {
            return Ok(None);
        }
        self.store.objects.sync(self.objects.drain(..))?;
        self.store.objects.mark_synced();
        Ok(self.head.tip.clone())
    }
}
