//! Adding made-up events by the thousand, with no journal and no sync. See `synthetic.rs`.

use counterfoil_model::event::Event;
use gix::objs::Kind;

use super::objects::Batch;
use super::{Ledger, Lock, commit, tree};
use crate::error::Result;
use crate::index::Head;
use crate::keys::Signer;

impl Ledger {
    /// Moves the ref past whatever `work` adds to the head, and has that packed.
    pub fn in_bulk(&self, _: &Lock, work: impl FnOnce(&mut Head) -> Result<()>) -> Result<()> {
        let mut head = self.index.head()?;
        let before = head.tip.clone();
        self.index.widen_cache()?;
        self.index.change(|| work(&mut head).and_then(|()| self.index.set_head(&head)))?;
        let tip = head.tip.unwrap_or_default();
        self.repository.await_packing();
        self.repository.move_tip(before.as_deref(), &tip)?;
        self.journal.settle(&self.objects, &self.repository)?;
        self.memory.remember(&tip);
        self.repository.pack();
        Ok(())
    }

    pub fn add(&self, head: &mut Head, event: &Event, contents: Vec<Vec<u8>>, signer: &Signer) -> Result<()> {
        let changes = self.index.decide(head, event)??;
        let mut batch = Batch::default();
        let mut json = serde_json::to_vec_pretty(event)?;
        json.push(b'\n');
        let mut files = vec![(tree::EVENT_FILE, self.objects.stage(&mut batch, Kind::Blob, json)?)];
        for (file, content) in event.files.iter().zip(contents) {
            files.push((&file.path, self.objects.stage(&mut batch, Kind::Blob, content)?));
        }
        let id = |hex: &Option<String>| hex.as_deref().map(|hex| self.objects.id(hex)).transpose();
        let tree = tree::with_files(&self.objects, &mut batch, id(&head.tree)?, &files)?;
        let commit = self.objects.stage(
            &mut batch,
            Kind::Commit,
            commit::encode(event, tree, id(&head.tip)?, signer)?,
        )?;
        self.objects.write(&batch)?;
        self.index.enter(head, commit, tree, event, &changes)
    }
}
