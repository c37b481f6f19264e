//! Signed notes. One is a commit with no parent and no files, so a remote can hold it beside the ledger.

use gix::objs::Kind;

use super::Ledger;
use super::commit::{self, Commit};
use super::objects::Batch;
use crate::error::Result;
use crate::keys::Signer;

impl Ledger {
    /// Returns its commit.
    pub fn write_note(&self, author: &str, line: &str, signer: &Signer) -> Result<String> {
        let mut batch = Batch::default();
        let tree = self.objects.stage(&mut batch, Kind::Tree, Vec::new())?;
        let signed = commit::sign((author, crate::now()), line, tree, None, signer)?;
        let commit = self.objects.stage(&mut batch, Kind::Commit, signed)?;
        self.objects.write_whole(&batch)?;
        self.objects.sync([tree, commit].into_iter()).map(|()| commit.to_string())
    }

    /// The key that signed it, and its text.
    pub fn read_note(&self, commit: &str) -> Option<(String, Vec<u8>)> {
        let commit = Commit::read(&self.objects, self.objects.id(commit).ok()?).ok()?;
        Some((commit.signing_key().ok()?, commit.message()?))
    }
}
