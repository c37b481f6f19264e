//! Every path that differs between two commits. Whether a change is allowed is decided elsewhere.

use std::collections::HashSet;

use counterfoil_model::id::CommitId;

use crate::{Error, Git, Result, display_args, nul_fields, revision};

/// One path that was added, removed or altered. A rename is a removal and an addition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// From the repository's root. Bytes that are not UTF-8 appear as U+FFFD.
    pub path: String,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

impl Change {
    /// The old entry and the new one, where they exist.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.old.iter().chain(&self.new)
    }
}

/// One entry of a tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Git's mode, such as `0o100644`, `0o120000` for a link or `0o160000` for a submodule.
    pub mode: u32,
    pub id: String,
}

impl Git {
    /// The whole difference from `base` (or from nothing) to `commit`, regardless of the configuration.
    pub fn changes(&self, base: Option<&str>, commit: &str) -> Result<Vec<Change>> {
        let base = match base {
            Some(base) => revision(base)?.to_owned(),
            None => self.empty_tree()?,
        };
        let options = ["diff-tree", "-r", "-z", "--raw", "--no-renames", "--ignore-submodules=none"];
        let args = [&options[..], &[&base, revision(commit)?, "--"]].concat();
        parse(&String::from_utf8_lossy(&self.run(&args)?))
            .ok_or_else(|| Error::Unreadable { command: display_args(&args) })
    }

    /// The paths that any of these commits changed. A merge counts for what it changed beyond all its parents.
    pub fn paths_changed_by(&self, commits: &[CommitId]) -> Result<HashSet<String>> {
        let args = "diff-tree --stdin -r -c -z --root --no-commit-id --name-only --no-renames --ignore-submodules=none";
        let ids: String = commits.iter().flat_map(|id| [id.as_str(), "\n"]).collect();
        let listed = self.run_with_input(&Vec::from_iter(args.split(' ')), ids.as_bytes())?;
        Ok(HashSet::from_iter(nul_fields(&listed)))
    }
}

fn parse(raw: &str) -> Option<Vec<Change>> {
    let mut fields = raw.split_terminator('\0');
    let mut changes = Vec::new();
    while let Some(header) = fields.next() {
        let words: Vec<&str> = header.strip_prefix(':')?.split(' ').collect();
        let [old_mode, new_mode, old_id, new_id, _status] = words[..] else { return None };
        let entry = |mode, id: &str| {
            let mode = u32::from_str_radix(mode, 8).ok()?;
            Some((mode != 0).then(|| Entry { mode, id: id.to_owned() }))
        };
        let path = fields.next()?.to_owned();
        changes.push(Change { path, old: entry(old_mode, old_id)?, new: entry(new_mode, new_id)? });
    }
    Some(changes)
}
