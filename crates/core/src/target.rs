//! The branch that work lands on, and how a commit relates to it.

use counterfoil_git::Git;
use counterfoil_ledger::Ledger;
use counterfoil_ledger::remote::pin_name;
use counterfoil_local::RepoPaths;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::CommitId;

/// The target branch at the time it was looked up.
#[derive(Clone)]
pub struct Target {
    pub name: String,
    pub local: Option<CommitId>,
    pub upstream: Option<CommitId>,
    /// Other machines land on the upstream, so it is authoritative and the local branch only follows it.
    pub is_published: bool,
    git: Git,
}

/// Where a branch is published.
pub(crate) struct Upstream {
    /// None if the repository has no such remote. A shared ledger's own remote is then used.
    pub remote: Option<String>,
    pub branch: String,
    /// The local ref that tracks it.
    pub tracking: String,
}

pub fn current(ledger: &Ledger) -> Result<Target> {
    let name = ledger.team()?.policy.target().to_owned();
    let local = ledger.paths.resolve(&format!("refs/heads/{name}"));
    let upstream = ledger.paths.resolve(&upstream_of(ledger, &name).tracking);
    let is_published = ledger.is_shared() && upstream.is_some();
    Ok(Target { name, local, upstream, is_published, git: ledger.paths.git() })
}

/// The tip of a local branch, or else of the branch of that name on `origin`.
pub(crate) fn find_branch(paths: &RepoPaths, name: &str) -> Option<CommitId> {
    let folders = ["refs/heads", "refs/remotes/origin"];
    folders.iter().find_map(|folder| paths.resolve(&format!("{folder}/{name}")))
}

/// Parses the repository's configuration file directly, since starting git costs more than a ledger write.
pub(crate) fn upstream_of(ledger: &Ledger, branch: &str) -> Upstream {
    let path = ledger.paths.common.join("config");
    let config = gix::config::File::from_path_no_includes(path, gix::config::Source::Local);
    let value = |key| Some(config.as_ref().ok()?.string_by("branch", Some(branch.into()), key)?.to_string());
    let remote = value("remote").unwrap_or_else(|| "origin".into());
    let merged = value("merge");
    let remote_branch = merged.as_deref().and_then(|name| name.strip_prefix("refs/heads/")).unwrap_or(branch);
    let url = config.as_ref().ok().and_then(|it| it.string_by("remote", Some(remote.as_str().into()), "url"));
    let is_known = url.is_some();
    let tracking = match is_known || (remote != "." && !ledger.is_shared()) {
        true => format!("refs/remotes/{remote}/{remote_branch}"),
        false => format!("refs/foil/upstream/{remote_branch}"),
    };
    Upstream { remote: is_known.then_some(remote), branch: remote_branch.into(), tracking }
}

/// Protects a commit from garbage collection, whatever happens to its branch.
pub fn pin(ledger: &Ledger, order: &str, commit: &CommitId) -> Result<()> {
    let name = pin_name(order, commit);
    if ledger.paths.resolve(&name).as_ref() != Some(commit) {
        ledger.paths.git().run(&["update-ref", &name, commit])?;
    }
    Ok(())
}

impl Target {
    /// Changes whenever the target or its upstream moves.
    pub fn fingerprint(&self) -> String {
        self.tips().join(" ")
    }

    fn tips(&self) -> Vec<&str> {
        self.local.iter().chain(&self.upstream).map(CommitId::as_str).collect()
    }

    /// The local branch, or else its upstream, without running git.
    pub fn start(&self) -> Option<CommitId> {
        self.local.clone().filter(|_| !self.is_published).or_else(|| self.upstream.clone())
    }

    /// The target as every machine sees it, without unpushed commits.
    pub(crate) fn as_published(&self) -> Self {
        Self { local: self.local.clone().filter(|_| !self.is_published), ..self.clone() }
    }

    /// The local branch, or its upstream when that is ahead.
    pub fn tip(&self) -> Result<Option<CommitId>> {
        let is_behind = match (&self.local, &self.upstream) {
            (Some(local), Some(upstream)) if !self.is_published && local != upstream => {
                self.git.is_ancestor(local, upstream)?
            }
            _ => false,
        };
        Ok(if is_behind { self.upstream.clone() } else { self.start() })
    }

    /// The latest commit that `commit` shares with the target or its upstream.
    pub fn merge_base(&self, commit: &CommitId) -> Result<Option<CommitId>> {
        if self.tips().is_empty() {
            return Ok(None);
        }
        let found = self.git.run_unchecked(&[&["merge-base", commit.as_str()], &self.tips()[..]].concat())?;
        if !found.success() {
            // If git cannot open the repository at all, report that instead.
            self.git.run(&["rev-parse", "--git-dir"])?;
            let message = format!("{} shares no history with {} here", commit.short(), self.name);
            let hint = format!("branch from {}; in a shallow clone, first: git fetch --unshallow", self.name);
            return Err(Error::new(ErrorCode::NoMergeBase, message).hint(hint));
        }
        Ok(Some(String::from_utf8_lossy(&found.stdout).trim().into()))
    }

    pub(crate) fn contains(&self, commit: &CommitId) -> Result<bool> {
        Ok(self.merge_base(commit)?.as_ref() == Some(commit))
    }
}
