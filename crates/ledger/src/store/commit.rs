//! An event's commit, in the form that stock git reads and verifies.

use counterfoil_model::error::Result;
use gix::ObjectId;
use gix::objs::{CommitRefIter, Kind};

use super::objects::Objects;
use crate::keys::{self, Signer};

/// The address that git shows for a member, and the principal in `allowed_signers`.
pub fn address(name: &str) -> String {
    format!("{name}@counterfoil.invalid")
}

pub fn sign(
    (author, time): (&str, jiff::Timestamp),
    subject: &str,
    tree: ObjectId,
    parent: Option<ObjectId>,
    signer: &Signer,
) -> Result<Vec<u8>> {
    let who = format!("{author} <{}> {} +0000", address(author), time.as_second());
    let parent = parent.map(|parent| format!("parent {parent}\n")).unwrap_or_default();
    let headers = format!("tree {tree}\n{parent}author {who}\ncommitter {who}\n");
    let message = format!("\n{subject}\n");
    let signature = signer.sign_commit(format!("{headers}{message}").as_bytes())?;
    let field = if tree.kind() == gix::hash::Kind::Sha1 { "gpgsig" } else { "gpgsig-sha256" };
    Ok(format!("{headers}{field} {}\n{message}", signature.trim_end().replace('\n', "\n ")).into_bytes())
}

/// An unverified commit.
pub struct Commit {
    pub id: ObjectId,
    pub tree: ObjectId,
    pub parents: Vec<ObjectId>,
    data: Vec<u8>,
}

impl Commit {
    pub fn read(objects: &Objects, id: ObjectId) -> Result<Self> {
        let data = objects.read(id, Kind::Commit)?;
        let fields = || CommitRefIter::from_bytes(&data, objects.hash);
        let tree = fields()
            .tree_id()
            .map_err(|_| super::damaged(format!("commit {id} of the ledger is malformed")))?;
        Ok(Self { id, tree, parents: fields().parent_ids().collect(), data })
    }

    /// The name that `git log` shows, and the time.
    pub fn author(&self) -> Option<(String, jiff::Timestamp)> {
        let author = CommitRefIter::from_bytes(&self.data, self.id.kind()).author().ok()?;
        Some((author.name.to_string(), jiff::Timestamp::from_second(author.seconds()).ok()?))
    }

    pub fn message(&self) -> Option<Vec<u8>> {
        CommitRefIter::from_bytes(&self.data, self.id.kind()).message().ok().map(|text| text.to_vec())
    }

    /// The key that signed it, or why none did.
    pub fn signing_key(&self) -> Result<String, &'static str> {
        let found = CommitRefIter::signature(&self.data, self.id.kind()).ok().flatten();
        let (signature, payload) = found.ok_or("it is unsigned")?;
        keys::signer_of(&payload.to_bstring(), &signature).ok_or("its signature does not verify")
    }
}
