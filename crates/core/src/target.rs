//! The branch that work lands on, and how a commit stands to it.

use counterfoil_git::Git;
use counterfoil_ledger::Ledger;
use counterfoil_ledger::remote::pin_name;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::CommitId;

/// The target, as it stood when it was looked up.
#[derive(Clone)]
pub struct Target {
    pub name: String,
    pub local: Option<CommitId>,
    pub upstream: Option<CommitId>,
    /// Other machines land on the upstream, so that is the target, and the local branch only follows it.
    pub is_published: bool,
    git: Git,
}

/// Where a branch is published.
pub(crate) struct Upstream {
    /// None where the repository has no such remote. A shared ledger's own remote then stands in.
    pub remote: Option<String>,
    pub branch: String,
    /// The ref that follows it here.
    pub tracking: String,
}

pub fn target(ledger: &Ledger) -> Result<Target> {
    let name = ledger.team()?.policy.target().to_owned();
    let local = ledger.paths.resolve(&format!("refs/heads/{name}"));
    let (upstream, is_shared) =
        (ledger.paths.resolve(&upstream_of(ledger, &name).tracking), ledger.is_shared());
    Ok(Target {
        local,
        is_published: is_shared && upstream.is_some(),
        upstream,
        name,
        git: ledger.paths.git(),
    })
}

/// Read from the repository's own configuration file, since asking git costs more than a write.
pub(crate) fn upstream_of(ledger: &Ledger, branch: &str) -> Upstream {
    let config = gix::config::File::from_path_no_includes(
        ledger.paths.common.join("config"),
        gix::config::Source::Local,
    );
    let value = |key| Some(config.as_ref().ok()?.string_by("branch", Some(branch.into()), key)?.to_string());
    let remote = value("remote").unwrap_or_else(|| "origin".into());
    let merged = value("merge");
    let theirs = merged.as_deref().and_then(|name| name.strip_prefix("refs/heads/")).unwrap_or(branch);
    let is_known = config
        .as_ref()
        .is_ok_and(|config| config.string_by("remote", Some(remote.as_str().into()), "url").is_some());
    let tracking = match is_known || (remote != "." && !ledger.is_shared()) {
        true => format!("refs/remotes/{remote}/{theirs}"),
        false => format!("refs/foil/upstream/{theirs}"),
    };
    Upstream { remote: is_known.then_some(remote), branch: theirs.into(), tracking }
}

/// Keeps a commit from being collected, whatever becomes of its branch.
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

    /// The local branch, or failing that its upstream, with no call to git.
    pub fn start(&self) -> Option<CommitId> {
        self.local.clone().filter(|_| !self.is_published).or_else(|| self.upstream.clone())
    }

    /// The target as every machine has it, without what is on the local branch alone.
    pub(crate) fn as_published(&self) -> Self {
        Self { local: self.local.clone().filter(|_| !self.is_published), ..self.clone() }
    }

    /// The local branch, or its upstream when that is ahead.
    pub fn tip(&self) -> Result<Option<CommitId>> {
        match (&self.local, &self.upstream) {
            _ if self.is_published => Ok(self.upstream.clone()),
            (Some(local), Some(upstream))
                if local != upstream && self.git.is_ancestor(local, upstream)? =>
            {
                Ok(self.upstream.clone())
            }
            _ => Ok(self.start()),
        }
    }

    /// The latest commit that `commit` shares with the target or its upstream.
    pub fn merge_base(&self, commit: &CommitId) -> Result<Option<CommitId>> {
        if self.tips().is_empty() {
            return Ok(None);
        }
        let found = self.git.attempt(&[&["merge-base", commit.as_str()], &self.tips()[..]].concat())?;
        if !found.success() {
            // A repository that git will not open at all is another matter.
            self.git.run(&["rev-parse", "--git-dir"])?;
            let message = format!("{} shares no history with {} here", commit.short(), self.name);
            return Err(Error::new(ErrorCode::NoMergeBase, message).hint(format!(
                "branch from {}; in a shallow clone, first: git fetch --unshallow",
                self.name
            )));
        }
        Ok(Some(String::from_utf8_lossy(&found.stdout).trim().into()))
    }

    pub fn holds(&self, commit: &CommitId) -> Result<bool> {
        Ok(self.merge_base(commit)?.as_ref() == Some(commit))
    }
}
