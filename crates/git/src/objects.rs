//! Looks up commits and their files. A missing one is `None`; an unreadable repository is an error.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use counterfoil_model::id::CommitId;

use crate::{Error, Git, Result, display_args, revision, trimmed};

impl Git {
    /// The full id of the commit that `rev` names.
    pub fn commit(&self, rev: &str) -> Result<Option<CommitId>> {
        // A leading `^` would be echoed back as an exclusion.
        if rev.is_empty() || rev.starts_with(['-', '^']) || rev.contains('\0') {
            return Ok(None);
        }
        match self.query(&["rev-parse", "--verify", "--quiet", &format!("{rev}^{{commit}}")]) {
            // Git dies on a missing upstream or a short reflog, as it does outside a repository.
            Err(Error::Failed { .. }) if rev.contains("@{") => {
                self.run(&["rev-parse", "--git-dir"]).map(|_| None)
            }
            answer => {
                Ok(answer?.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit())).map(CommitId::from))
            }
        }
    }

    /// The id of the object at `path` in `commit`. The path is relative to the repository's root.
    pub fn object(&self, commit: &str, path: &str) -> Result<Option<String>> {
        Ok(self.tree_entry(commit, path)?.map(|(_, id)| id))
    }

    /// The content of a file, or the target of a link. A folder or a submodule is `None`.
    pub fn blob(&self, commit: &str, path: &str) -> Result<Option<Vec<u8>>> {
        match self.tree_entry(commit, path)? {
            Some((kind, id)) if kind == "blob" => self.run(&["cat-file", "blob", &id]).map(Some),
            _ => Ok(None),
        }
    }

    /// `None` when the histories are unrelated, or a shallow clone lacks the part that they share.
    pub fn merge_base(&self, a: &str, b: &str) -> Result<Option<CommitId>> {
        Ok(self.query(&["merge-base", revision(a)?, revision(b)?])?.map(CommitId::from))
    }

    /// Whether `a` is `b` or one of its ancestors.
    pub fn is_ancestor(&self, a: &str, b: &str) -> Result<bool> {
        Ok(self.query(&["merge-base", "--is-ancestor", revision(a)?, revision(b)?])?.is_some())
    }

    /// The commits that `commit` has and `base` lacks, the newest first.
    pub fn commits_between(&self, base: Option<&str>, commit: &str) -> Result<Vec<CommitId>> {
        let range = base.map_or(commit.into(), |base| format!("{base}..{commit}"));
        Ok(self.line(&["rev-list", revision(&range)?, "--"])?.lines().map(CommitId::from).collect())
    }

    pub fn write_blob(&self, content: &[u8]) -> Result<String> {
        self.run_with_input(&["hash-object", "-w", "--no-filters", "--stdin"], content).map(|id| trimmed(&id))
    }

    /// The id of the empty tree, which depends on the repository's hash function.
    pub fn empty_tree(&self) -> Result<String> {
        self.line(&["hash-object", "-t", "tree", "--stdin"])
    }

    /// Kind and id. Unlike `rev-parse COMMIT:PATH`, `ls-tree` distinguishes a missing path from a missing commit.
    fn tree_entry(&self, commit: &str, path: &str) -> Result<Option<(String, String)>> {
        let parts: Vec<&str> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        if path.starts_with('/') || path.contains('\0') || parts.contains(&"..") {
            return Ok(None);
        }
        if parts.is_empty() {
            let id = self.line(&["rev-parse", "--verify", &format!("{}^{{tree}}", revision(commit)?)])?;
            return Ok(Some(("tree".to_owned(), id)));
        }
        let args = ["ls-tree", "-z", "--full-tree", revision(commit)?, "--", &parts.join("/")];
        match self.line(&args)?.splitn(4, [' ', '\t']).collect::<Vec<_>>()[..] {
            [""] => Ok(None),
            [_mode, kind, id, _path] => Ok(Some((kind.to_owned(), id.to_owned()))),
            _ => Err(Error::Unreadable { command: display_args(&args) }),
        }
    }
}

/// `objects` and its alternates, as after `git clone --shared` or `--reference`, with links followed.
pub fn object_folders(objects: &Path) -> Vec<PathBuf> {
    let mut found: Vec<PathBuf> = Vec::new();
    let mut waiting = vec![objects.to_owned()];
    while let Some(next) = waiting.pop() {
        let Some(folder) = next.canonicalize().ok().filter(|folder| !found.contains(folder)) else {
            continue;
        };
        let listed = fs::read(folder.join("info/alternates")).unwrap_or_default();
        let lines = listed.split(|byte| *byte == b'\n').filter(|line| !line.starts_with(b"#"));
        let alternates = lines.map(|line| folder.join(OsStr::from_bytes(line)));
        // These become readable in a sandbox, so a line must not name anything but an object folder.
        waiting.extend(alternates.filter(|it| it.canonicalize().is_ok_and(|real| real.ends_with("objects"))));
        found.push(folder);
    }
    found
}
