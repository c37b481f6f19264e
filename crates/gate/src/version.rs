//! What a check runs on: a commit, perhaps with some files replaced.

use std::collections::BTreeMap;

use counterfoil_git::Entry;
use counterfoil_model::id::CommitId;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Version {
    /// None for a target that has no commit yet.
    pub(crate) commit: Option<CommitId>,
    /// By path: git's mode and the content, or None for a file that is removed.
    pub(crate) overlay: BTreeMap<String, Option<(u32, Content)>>,
    /// Whether the commit is on the target, and so contains no unverified work.
    pub(crate) is_landed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    /// The id of an object in the user's repository.
    Object(String),
    Bytes(Vec<u8>),
}

impl Version {
    pub(crate) fn at(commit: &CommitId) -> Self {
        Self { commit: Some(commit.clone()), ..Self::default() }
    }

    pub(crate) fn landed(commit: Option<&CommitId>) -> Self {
        Self { commit: commit.cloned(), is_landed: true, ..Self::default() }
    }

    /// Whether all of it has landed.
    pub(crate) fn is_trusted(&self) -> bool {
        self.is_landed && self.overlay.is_empty()
    }

    /// Replaces a file or, given None, removes it.
    pub(crate) fn set(&mut self, path: &str, entry: Option<&Entry>) {
        let file = entry.map(|entry| (entry.mode, Content::Object(entry.id.clone())));
        self.overlay.insert(path.to_owned(), file);
    }

    pub(crate) fn write(&mut self, path: &str, mode: u32, content: Vec<u8>) {
        self.overlay.insert(path.to_owned(), Some((mode, Content::Bytes(content))));
    }

    pub(crate) fn with_file(&self, path: &str, content: Vec<u8>) -> Self {
        let mode = if content.starts_with(b"#!") { 0o100755 } else { 0o100644 };
        let mut version = Self { is_landed: false, ..self.clone() };
        version.write(path, mode, content);
        version
    }
}
