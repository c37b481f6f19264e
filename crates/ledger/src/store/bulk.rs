//! Adding made-up events by the thousand, with no journal and no sync. See `synthetic.rs`.

use counterfoil_model::error::Result;
use counterfoil_model::event::Event;

use super::{Lock, Staged, Store};
use crate::index::Head;
use crate::keys::Signer;

impl Store {
    /// Moves the ref past whatever `work` adds to the head, and has that packed.
    pub fn in_bulk(&self, _: &Lock, work: impl FnOnce(&mut Head) -> Result<()>) -> Result<()> {
        // A packing takes the objects that arrive meanwhile without their paths, and packs them badly.
        // At a team's pace those are few, and at this pace most.
        self.repository.await_packing();
        let mut head = self.index.head()?;
        let before = head.tip.clone();
        self.index.widen_cache()?;
        self.index.change(|| work(&mut head).and_then(|()| self.index.set_head(&head)))?;
        let tip = head.tip.unwrap_or_default();
        self.repository.move_tip(before.as_deref(), &tip)?;
        self.journal.settle(&self.objects, &self.repository)?;
        self.memory.remember(&tip);
        self.repository.pack();
        Ok(())
    }

    pub fn add(&self, head: &mut Head, event: &Event, contents: Vec<Vec<u8>>, signer: &Signer) -> Result<()> {
        let changes = self.index.decide(head, event)??;
        let Staged { batch, tree, commit } = self.stage(head, &changes, (event, contents), signer)?;
        self.objects.write(&batch)?;
        self.index.enter(head, commit, tree, event, &changes)
    }
}
