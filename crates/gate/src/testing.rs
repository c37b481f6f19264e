//! A scratch repository with a gate next to it, for unit tests.

use std::time::Duration;

use counterfoil_git::Git;
use counterfoil_model::id::CommitId;
use counterfoil_model::policy::Policy;

use crate::{Gate, Rules};

pub(crate) struct Fixture {
    pub(crate) top: tempfile::TempDir,
    pub(crate) git: Git,
}

impl Fixture {
    pub(crate) fn new() -> Self {
        let top = tempfile::tempdir().unwrap();
        Git::at(top.path()).run(&["init", "-q", "repo"]).unwrap();
        Self { git: Git::at(top.path().join("repo")), top }
    }

    /// The tree has exactly these names, even if one is repeated.
    pub(crate) fn commit(&self, files: &[(&[u8], &str)]) -> CommitId {
        let line = |(name, content): &(&[u8], &str)| {
            let id = self.git.write_blob(content.as_bytes()).unwrap();
            [format!("100644 blob {id}\t").as_bytes(), name, b"\n"].concat()
        };
        let tree =
            self.git.run_with_input(&["mktree"], &files.iter().flat_map(line).collect::<Vec<_>>()).unwrap();
        self.git.scratch_commit(str::from_utf8(&tree).unwrap().trim(), &[], "work").unwrap()
    }

    pub(crate) fn gate(&self, rules: Rules) -> Gate<'static> {
        let [common_dir, slots, logs, secret] =
            ["repo/.git", "slots", "logs", "keys"].map(|it| self.top.path().join(it));
        Gate {
            repo: self.git.clone(),
            common_dir,
            slots,
            logs,
            secret,
            hidden: Vec::new(),
            rules,
            progress: &|_| {},
        }
    }
}

impl Rules {
    pub(crate) fn plain() -> Self {
        Self { cache: Vec::new(), check_timeout: Duration::from_secs(60), ..Self::of(&Policy::default()) }
    }
}
