//! Adds synthetic events in bulk for benchmarks, with no journal and no sync.

use counterfoil_model::error::Result;
use counterfoil_model::event::Event;

use super::{Lock, Staged, Store};
use crate::index::Head;
use crate::keys::Signer;

impl Store {
    /// Moves the ref past the events that `work` adds, and starts packing them.
    pub fn in_bulk(&self, _: &Lock, work: impl FnOnce(&mut Head) -> Result<()>) -> Result<()> {
        // Objects that arrive during a repack are packed without their paths, and so compress badly. At this
        // rate of writing that would be most of them.
        self.repository.await_packing();
        let mut head = self.index.head()?;
        let before = head.tip.clone();
        self.index.widen_cache()?;
        self.index.write(|| work(&mut head).and_then(|()| self.index.set_head(&head)))?;
        let tip = head.tip.unwrap_or_default();
        self.repository.move_tip(before.as_deref(), &tip)?;
        self.journal.checkpoint(&self.objects, &self.repository)?;
        self.tip_record.save(&tip);
        self.repository.pack();
        Ok(())
    }

    pub fn add(&self, head: &mut Head, event: &Event, contents: Vec<Vec<u8>>, signer: &Signer) -> Result<()> {
        let changes = self.index.decide(head, event)??;
        let Staged { batch, tree, commit } = self.stage(head, &changes, (event, contents), signer)?;
        self.objects.write(&batch)?;
        self.index.insert_event(head, commit, tree, event, &changes)
    }
}
