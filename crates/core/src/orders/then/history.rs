//! The changes in a commit's history, and whether they are still present. It knows nothing about orders.

use std::collections::{HashMap, HashSet};

use counterfoil_git::Git;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::CommitId;

/// What one commit did to one path.
pub(super) struct Edit {
    pub commit: CommitId,
    pub path: String,
    /// Blob ids. None where there is no file.
    pub old: Option<String>,
    pub new: Option<String>,
}

/// A commit and all its ancestors.
pub(super) struct History {
    git: Git,
    pub tip: String,
    /// Each commit's position in topological order, children first, and its parents.
    commits: HashMap<String, (usize, Vec<String>)>,
}

impl History {
    pub fn of(git: Git, tip: &str) -> Result<Self> {
        let listing = git.line(&["rev-list", "--topo-order", "--parents", tip, "--"])?;
        let entry = |(position, line): (usize, &str)| {
            let mut ids = line.split(' ').map(str::to_owned);
            Some((ids.next()?, (position, ids.collect())))
        };
        Ok(Self { git, tip: tip.into(), commits: listing.lines().enumerate().filter_map(entry).collect() })
    }

    pub fn contains(&self, commit: &str) -> bool {
        self.commits.contains_key(commit)
    }

    /// Answered in memory rather than by git, because it is called for every order that was ever submitted
    /// twice.
    pub fn is_ancestor(&self, older: &str, newer: &str) -> bool {
        let Some((limit, _)) = self.commits.get(older) else { return false };
        let (mut pending, mut seen) = (vec![newer], HashSet::new());
        while let Some(commit) = pending.pop() {
            match self.commits.get(commit) {
                Some((position, _)) if position == limit => return true,
                Some((position, parents)) if position < limit && seen.insert(position) => {
                    pending.extend(parents.iter().map(String::as_str));
                }
                _ => {}
            }
        }
        false
    }

    /// The changes made by the commits of a range, oldest first. Empty if the base is no longer in this
    /// repository.
    pub fn edits(&self, base: Option<&str>, end: &str, until: Option<jiff::Timestamp>) -> Result<Vec<Edit>> {
        let git = &self.git;
        if let Some(base) = base.filter(|base| !self.contains(base))
            && git.commit(base)?.is_none()
        {
            return Ok(Vec::new());
        }
        let range = base.map_or(end.into(), |base| format!("{base}..{end}"));
        let until = until.map(|time| format!("--min-age={}", time.as_second()));
        let walk = ["rev-list", "--reverse", "--topo-order", "--no-merges", &range];
        let commits = git.run(&walk.into_iter().chain(until.as_deref()).chain(["--"]).collect::<Vec<_>>())?;
        if commits.is_empty() {
            return Ok(Vec::new());
        }
        let options = ["--stdin", "-r", "-z", "--raw", "--root", "--no-renames", "--ignore-submodules=none"];
        let raw = git.run_with_input(&[&["diff-tree"], &options[..]].concat(), &commits)?;
        parse(&String::from_utf8_lossy(&raw)).ok_or_else(|| {
            Error::new(ErrorCode::GitFailed, "cannot parse the output of git diff-tree").hint("foil doctor")
        })
    }

    /// Whether a path is as one of the commits left it, or still contains a line of that change.
    pub fn retains_change(&self, path: &str, before: Option<&str>, after: &[Option<String>]) -> Result<bool> {
        let git = &self.git;
        let now = git.object(&self.tip, path)?;
        if now.as_deref() == before || after.contains(&now) {
            return Ok(now.as_deref() != before);
        }
        // A submodule's commit is not a blob, and has no lines.
        let read = |blob: Option<&str>| {
            blob.and_then(|id| git.run(&["cat-file", "blob", id]).ok()).unwrap_or_default()
        };
        let (old, current) = (read(before), read(now.as_deref()));
        Ok(now.is_some() && after.iter().any(|new| shows_change(&old, &read(new.as_deref()), &current)))
    }
}

/// Whether `now` has a line that `new` added to `old`. If it added none, whether one that it removed is still gone.
fn shows_change(old: &[u8], new: &[u8], now: &[u8]) -> bool {
    fn lines(text: &[u8]) -> HashSet<&[u8]> {
        let has_words =
            |line: &&[u8]| line.iter().any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
        text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(has_words).collect()
    }
    let (old, new, now) = (lines(old), lines(new), lines(now));
    if new.is_subset(&old) {
        old.difference(&new).any(|line| !now.contains(line))
    } else {
        new.difference(&old).any(|line| now.contains(line))
    }
}

/// Reads `git diff-tree --stdin --raw -z`: a commit's id, and then a header and a path for each change.
fn parse(raw: &str) -> Option<Vec<Edit>> {
    let (mut fields, mut commit, mut edits) = (raw.split_terminator('\0'), "", Vec::new());
    while let Some(field) = fields.next() {
        let Some(header) = field.strip_prefix(':') else {
            commit = field;
            continue;
        };
        let [_, _, old, new, _] = header.split(' ').collect::<Vec<_>>()[..] else { return None };
        let blob = |id: &str| id.bytes().any(|digit| digit != b'0').then(|| id.to_owned());
        let path = fields.next()?.into();
        edits.push(Edit { commit: commit.into(), path, old: blob(old), new: blob(new) });
    }
    Some(edits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_shows_while_an_added_line_remains_or_a_removed_one_is_absent() {
        for (new, now, expected) in [
            ("a\nb\nbad\n", "a\nb\n  bad\ngood\n", true),
            ("a\nb\nbad\n}\n", "a\nb\ngood\n}\n", false),
            ("a\nbad\n", "a\nrewritten\n", false),
            ("a\n", "a\ngood\n", true),
            ("a\n", "a\nb\ngood\n", false),
        ] {
            assert_eq!(shows_change(b"a\nb\n", new.as_bytes(), now.as_bytes()), expected, "{new:?} {now:?}");
        }
    }
}
