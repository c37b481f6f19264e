//! Merges and commits without a working tree. No file or ref changes.

use counterfoil_model::id::CommitId;

use crate::{Error, Git, Result, nul_fields, trimmed};

impl Git {
    /// The merged tree, or the paths that conflict.
    pub fn merge_tree(&self, ours: &str, theirs: &str) -> Result<Result<String, Vec<String>>> {
        // Work that began before the target's first commit has a root of its own.
        let options = ["--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories"];
        let merged = self.run_unchecked(&[&["merge-tree"], &options[..], &[ours, theirs]].concat())?;
        let mut fields = nul_fields(&merged.stdout).into_iter();
        match (merged.exit, fields.next()) {
            (Some(0), Some(tree)) => Ok(Ok(tree)),
            (Some(1), Some(_)) => Ok(Err(fields.collect())),
            _ => Err(Error::Merge { stderr: trimmed(&merged.stderr) }),
        }
    }

    /// A commit that is never published, and so needs no git identity and no signing key.
    pub fn scratch_commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<CommitId> {
        let names = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"];
        let git = names.iter().fold(self.clone(), |git, name| git.with_env(name, "foil"));
        git.write_commit("--no-gpg-sign", tree, parents, message)
    }

    /// A commit in the user's name if git knows it, and otherwise in Counterfoil's.
    pub fn commit_tree(&self, tree: &str, parents: &[&str], message: &str) -> Result<CommitId> {
        self.with_identity().write_commit("--no-gpg-sign", tree, parents, message)
    }

    /// Like [`Self::commit_tree`], and signed if `git merge` would sign it: `commit-tree` ignores `commit.gpgSign`.
    pub fn merge_commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<CommitId> {
        if self.line(&["config", "--type=bool", "--default=false", "commit.gpgSign"])? != "true" {
            return self.commit_tree(tree, parents, message);
        }
        let signed = self.with_identity().write_commit("--gpg-sign", tree, parents, message);
        signed.map_err(|cause| Error::Signing(cause.into()))
    }

    fn with_identity(&self) -> Self {
        if ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"].iter().all(|role| self.run(&["var", role]).is_ok()) {
            return self.clone();
        }
        self.with_config("user.name", "Counterfoil").with_config("user.email", "gate@counterfoil.invalid")
    }

    fn write_commit(&self, sign: &str, tree: &str, parents: &[&str], message: &str) -> Result<CommitId> {
        let mut args = vec!["commit-tree", sign, "-m", message, tree];
        args.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        self.line(&args).map(CommitId::from)
    }
}
