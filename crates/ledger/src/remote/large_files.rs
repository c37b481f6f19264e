//! Moves a commit's Git LFS files with it. Git leaves that to a hook and to a checkout, and we run neither.

use super::git::Link;
use super::trouble::{RemoteError, RemoteErrorKind, said};

impl Link {
    /// Before the commit is pushed, so that the remote never has a pointer without its file.
    pub(crate) fn push_large_files(&self, commit: &str) -> Result<(), RemoteError> {
        self.move_large_files("push", commit)
    }

    /// After the commit is fetched, so that checks get files and not pointers.
    pub fn fetch_large_files(&self, commit: &str) -> Result<(), RemoteError> {
        self.move_large_files("fetch", commit)
    }

    fn move_large_files(&self, direction: &str, commit: &str) -> Result<(), RemoteError> {
        let globbing = self.git.with_env("GIT_LITERAL_PATHSPECS", "0");
        let succeeds = |args: &[&str]| globbing.run_unchecked(args).is_ok_and(|outcome| outcome.success());
        // Without git-lfs, pointers are all that this machine has or needs.
        if !succeeds(&["grep", "-qF", "filter=lfs", commit, "--", ":(glob)**/.gitattributes"])
            || !succeeds(&["lfs", "version"])
        {
            return Ok(());
        }
        // It takes a remote's name or a URL, and no bare path.
        let address = if self.address.starts_with('/') {
            format!("file://{}", self.address)
        } else {
            self.address.clone()
        };
        let git = self.git.with_env("GIT_LFS_FORCE_PROGRESS", "1");
        let outcome = git.run_transfer(&["lfs", direction, "--", &address, commit], self.silence);
        let cause = match outcome {
            Ok(outcome) if outcome.success() => return Ok(()),
            Ok(outcome) => said(&outcome),
            Err(error) => error.to_string(),
        };
        Err(RemoteError::new(
            RemoteErrorKind::Offline,
            format!("git lfs {direction} with {} failed: {cause}", self.name),
        ))
    }
}
