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
    let local = ledger.paths.resolve(&format!("refs/heads/{name}")).map(CommitId::from);
    let (upstream, is_shared) =
        (ledger.paths.resolve(&upstream_of(ledger, &name).tracking).map(CommitId::from), ledger.is_shared());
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
    if ledger.paths.resolve(&name).as_deref() != Some(commit.as_str()) {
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

/// The tree that merging gives, or the paths that conflict. No file or ref changes.
pub(crate) fn merge(git: &Git, ours: &str, theirs: &str) -> Result<Result<String, Vec<String>>> {
    // Work that began before the target's first commit has a root of its own.
    let options = ["--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories"];
    let merged = git.attempt(&[&["merge-tree"], &options[..], &[ours, theirs]].concat())?;
    let output = String::from_utf8_lossy(&merged.stdout);
    let mut fields = output.split_terminator('\0').map(str::to_owned);
    match (merged.exit, fields.next()) {
        (Some(0), Some(tree)) => Ok(Ok(tree)),
        (Some(1), Some(_)) => Ok(Err(fields.collect())),
        _ => {
            let message = format!("git cannot merge: {}", String::from_utf8_lossy(&merged.stderr).trim());
            Err(Error::new(ErrorCode::MergeFailed, message).hint("merging needs git 2.38 or later"))
        }
    }
}

/// A commit that no ref names yet: in the user's name if git knows it, otherwise in Counterfoil's.
pub fn commit_tree(git: &Git, tree: &str, parents: &[&str], message: &str) -> Result<CommitId> {
    commit_with(git, "--no-gpg-sign", tree, parents, message)
}

/// As [`commit_tree`], and signed if `git merge` would sign it. Git's `commit-tree` ignores `commit.gpgSign`.
pub(crate) fn merge_commit(git: &Git, tree: &str, parents: &[&str], message: &str) -> Result<CommitId> {
    if git.line(&["config", "--type=bool", "--default=false", "commit.gpgSign"])? != "true" {
        return commit_tree(git, tree, parents, message);
    }
    commit_with(git, "--gpg-sign", tree, parents, message).map_err(|error| {
        let cause = error.message.split_once("` failed: ").map_or(&*error.message, |(_, said)| said);
        Error::new(
            ErrorCode::MergeFailed,
            format!("commit.gpgSign is set, and git cannot sign the merge: {cause}"),
        )
        .hint("make git's signing key available (user.signingKey, and its agent), and land again")
    })
}

fn commit_with(git: &Git, signing: &str, tree: &str, parents: &[&str], message: &str) -> Result<CommitId> {
    let mut args = vec!["commit-tree", signing, "-m", message, tree];
    args.extend(parents.iter().flat_map(|parent| ["-p", parent]));
    let has_name =
        ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"].iter().all(|role| git.run(&["var", role]).is_ok());
    let nameless =
        git.with_config("user.name", "Counterfoil").with_config("user.email", "gate@counterfoil.invalid");
    Ok(if has_name { git } else { &nameless }.line(&args)?.into())
}

/// The commits that `commit` has and `base` lacks.
pub(crate) fn commits_between(git: &Git, base: Option<&str>, commit: &str) -> Result<Vec<String>> {
    let range = base.map_or(commit.into(), |base| format!("{base}..{commit}"));
    Ok(git.line(&["rev-list", &range, "--"])?.lines().map(str::to_owned).collect())
}
