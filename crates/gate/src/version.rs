//! What a slot is asked to hold: a commit, perhaps with some files laid over it.

use std::collections::BTreeMap;

use counterfoil_git::Change;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Version {
    /// None stands for a target that has no commit yet.
    pub(crate) commit: Option<String>,
    /// By path: git's mode and the content, or None for a file that is taken away.
    pub(crate) laid: BTreeMap<String, Option<(u32, Content)>>,
    /// Whether the commit is on the target, so that it holds no work that is still to be judged.
    pub(crate) is_landed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    /// The id of an object in the host repository.
    Stored(String),
    Made(Vec<u8>),
}

impl Version {
    pub(crate) fn at(commit: Option<&str>) -> Self {
        Self { commit: commit.map(str::to_owned), laid: BTreeMap::new(), is_landed: false }
    }

    pub(crate) fn landed(commit: Option<&str>) -> Self {
        Self { is_landed: true, ..Self::at(commit) }
    }

    pub(crate) fn lay(&mut self, change: &Change) {
        let file = change.new.as_ref().map(|entry| (entry.mode, Content::Stored(entry.id.clone())));
        self.laid.insert(change.path.clone(), file);
    }

    pub(crate) fn undo(&mut self, change: &Change) {
        self.lay(&Change { path: change.path.clone(), old: change.new.clone(), new: change.old.clone() });
    }
}
