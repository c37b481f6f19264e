//! Signed notes. A note is a commit with no parent and no files, so a remote can store it beside the ledger.

use counterfoil_local::outside;
use counterfoil_model::error::Result;
use counterfoil_model::team::MemberName;
use gix::objs::Kind;

use super::Store;
use super::commit::{self, Commit};
use super::objects::Batch;
use crate::keys::Signer;

impl Store {
    /// Returns its commit.
    pub fn write_note(&self, author: &MemberName, line: &str, signer: &Signer) -> Result<String> {
        let mut batch = Batch::default();
        let tree = self.objects.stage(&mut batch, Kind::Tree, Vec::new())?;
        let signed = commit::sign((author, outside::now()), line, tree, None, signer)?;
        let commit = self.objects.stage(&mut batch, Kind::Commit, signed)?;
        self.objects.write_unjournalled(&batch)?;
        self.objects.sync([tree, commit].into_iter()).map(|()| commit.to_string())
    }

    /// The key that signed it, and its text.
    pub(crate) fn read_note(&self, commit: &str) -> Option<(String, Vec<u8>)> {
        let commit = Commit::read(&self.objects, self.objects.id(commit).ok()?).ok()?;
        Some((commit.signing_key().ok()?, commit.message()?))
    }
}
