//! History that a remote decides on: commits built ahead of the ref, and moving the ref to one that it took.

use counterfoil_model::error::Result;
use counterfoil_model::event::Event;
use gix::ObjectId;

use super::{Lock, PACK_EVERY, Store};
use crate::index::Head;
use crate::keys::Signer;

/// The ledger as it would be after further events. The index answers accordingly, until this ends.
pub struct Ahead<'a> {
    ledger: &'a Store,
    head: Head,
    objects: Vec<ObjectId>,
    commits: usize,
}

/// How a remote's tip stands to the history here.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// It is the tip here too, by now.
    Level,
    Behind,
    Apart,
}

impl Store {
    /// Whatever `work` adds, the index and the ref are as before afterwards.
    pub fn ahead<T>(&self, _: &Lock, work: impl FnOnce(&mut Ahead) -> Result<T>) -> Result<T> {
        self.check_not_rewound()?;
        self.objects.sync_leftovers()?;
        let mut ahead = Ahead { ledger: self, head: self.index.head()?, objects: Vec::new(), commits: 0 };
        self.index.try_out(|| work(&mut ahead))
    }

    /// Moves the ref to a tip that follows the history here, and replays what is new. Its objects are durable.
    pub fn adopt(&self, _: &Lock, tip: Option<&str>) -> Result<Standing> {
        let (head, found) = (self.index.head()?, self.repository.tip());
        let Some(tip) = tip else { return Ok(Standing::Behind) };
        if head.tip.as_deref() == Some(tip) && found == head.tip {
            return Ok(Standing::Level);
        }
        if head.tip.is_some() && !self.unseen(tip).is_ok_and(|(_, continues)| continues) {
            return Ok(if self.index.has_commit(tip)? { Standing::Behind } else { Standing::Apart });
        }
        self.objects.sync_leftovers()?;
        self.repository.move_tip(found.as_deref(), tip)?;
        self.repository.sync_tip()?;
        self.level_up(true)?;
        if head.position > 0 && head.position / PACK_EVERY != self.index.head()?.position / PACK_EVERY {
            self.repository.pack();
        }
        Ok(Standing::Level)
    }
}

impl Ahead<'_> {
    /// Lets an event take effect with no commit. The inner error is the rules' refusal.
    pub fn suppose(&mut self, event: &Event) -> Result<Result<()>> {
        let (index, nothing) = (&self.ledger.index, ObjectId::null(self.ledger.objects.hash));
        match index.decide(&self.head, event)? {
            Ok(changes) => index.enter(&mut self.head, nothing, nothing, event, &changes).map(Ok),
            Err(refusal) => Ok(Err(refusal.into())),
        }
    }

    /// Signs an event onto the commits so far. The inner error is the rules' refusal.
    pub fn add(&mut self, event: &Event, contents: &[Vec<u8>], signer: &Signer) -> Result<Result<()>> {
        let ledger = self.ledger;
        let changes = match ledger.index.decide(&self.head, event)? {
            Ok(changes) => changes,
            Err(refusal) => return Ok(Err(refusal.into())),
        };
        // Not even a repair may give up an event that counts on other machines.
        ledger.check_nothing_lost()?;
        let staged = ledger.stage(&self.head, &changes, (event, contents.to_vec()), signer)?;
        ledger.objects.note_unsynced()?;
        ledger.objects.write_whole(&staged.batch)?;
        self.objects.extend(staged.batch.0.iter().map(|(id, ..)| *id));
        self.commits += 1;
        ledger.index.enter(&mut self.head, staged.commit, staged.tree, event, &changes).map(Ok)
    }

    pub fn len(&self) -> usize {
        self.commits
    }

    /// Makes the commits durable, and returns the last. Git would not fetch again what it finds here.
    pub fn seal(&mut self) -> Result<Option<String>> {
        if self.commits == 0 {
            return Ok(None);
        }
        self.ledger.objects.sync(self.objects.drain(..))?;
        self.ledger.objects.note_synced();
        Ok(self.head.tip.clone())
    }
}
