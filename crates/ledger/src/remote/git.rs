//! Fetching and pushing with the installed git, under the user's own credentials and transports.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use counterfoil_git::{Git, JobOutcome};
use counterfoil_local::RepoPaths;
use counterfoil_model::error::{Error, ErrorCode, Result};

use super::error::{RemoteError, RemoteErrorKind, error_text, sent_nothing, stderr_contains};
use super::state::SyncState;
use super::transport::{HEARTBEAT_REFS, PushFailure, RemoteRefs, TICKET_REFS, Transport};
use super::{LEDGER_BRANCH, LEDGER_REF, Remote};

const IDLE_TIMEOUT: Duration = Duration::from_secs(20);
const TIMEOUT_VARIABLE: &str = "FOIL_REMOTE_TIMEOUT";
/// Where heartbeats and tickets are fetched to. Nothing reads them from there.
const SCRATCH: &str = "refs/remote";
/// The settings of the user's repository that concern reaching a remote. The rest, such as a partial clone's
/// filter, would be wrong for the ledger.
const INHERITED_SETTINGS: &str = "^(credential|http|url|protocol|ssh)\\.|^core\\.(sshcommand|gitproxy|askpass)$\
                        |^remote\\..*\\.(url|pushurl|proxy|proxyauthmethod|uploadpack|receivepack|vcs)$";
const FETCH: &[&str] = &[
    "fetch",
    "--progress",
    "--refmap=",
    "--no-tags",
    "--no-prune",
    "--no-recurse-submodules",
    "--no-auto-maintenance",
    "--no-write-commit-graph",
];
const PUSH: &[&str] =
    &["push", "--porcelain", "--progress", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"];
/// How git servers report that another push came first.
const RACES: &[&str] = &["lock", "failed to update ref", "incorrect old value", "already exists"];

/// One remote, as seen from one repository.
#[derive(Clone)]
pub struct Link {
    git: Git,
    address: String,
    name: String,
    idle_timeout: Duration,
}

impl Link {
    /// From the user's repository.
    pub fn to(paths: &RepoPaths, address: &str) -> Result<Self> {
        let typed = std::env::var(TIMEOUT_VARIABLE).ok().filter(|typed| !typed.is_empty());
        let idle_timeout = typed.as_deref().map(counterfoil_model::duration::parse).transpose();
        let idle_timeout = idle_timeout
            .map_err(|why| Error::new(ErrorCode::BadDuration, format!("{TIMEOUT_VARIABLE}: {why}")))?;
        let git = paths.main().git().with_timeout(Duration::from_secs(6 * 3600));
        let name = counterfoil_git::without_login(address);
        let idle_timeout = idle_timeout.unwrap_or(IDLE_TIMEOUT).min(paths.remote_timeout);
        Ok(Self { git, address: address.into(), name, idle_timeout })
    }

    fn run(&self, command: &[&str], refspecs: &[&str]) -> Result<JobOutcome, RemoteError> {
        let args = [command, &["--", &self.address], refspecs].concat();
        let outcome = self.git.run_transfer(&args, self.idle_timeout);
        outcome.map_err(|error| RemoteError::unreachable(&self.name, error))
    }

    /// False if the remote lacks a ref that was named.
    pub fn fetch(&self, options: &[&str], refspecs: &[&str]) -> Result<bool, RemoteError> {
        let fetch = || self.run(&[FETCH, options].concat(), refspecs);
        let mut outcome = fetch()?;
        // A heartbeat was replaced meanwhile, or a concurrent fetch had the same ref locked.
        let races = ["not our ref", "cannot lock ref", "unable to update"];
        if !outcome.success() && stderr_contains(&outcome, &races) {
            outcome = fetch()?;
        }
        match outcome.success() {
            false if !stderr_contains(&outcome, &["couldn't find remote ref"]) => {
                Err(RemoteError::of(&self.name, &outcome))
            }
            found => Ok(found),
        }
    }

    /// Pushes a commit of the user's repository to a ref.
    pub fn push_commit(&self, commit: &str, name: &str) -> Result<(), PushFailure> {
        // First, so that the remote never has a pointer without its file.
        self.move_large_files("push", commit)
            .map_err(|error| PushFailure { error, may_have_arrived: false })?;
        self.push(&[&format!("{commit}:{name}")])
    }

    /// After the commit is fetched, so that checks get files and not pointers.
    pub fn fetch_large_files(&self, commit: &str) -> Result<(), RemoteError> {
        self.move_large_files("fetch", commit)
    }

    /// Git transfers LFS files in a hook and in a checkout, and we run neither.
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
        let scheme = if self.address.starts_with('/') { "file://" } else { "" };
        let address = format!("{scheme}{}", self.address);
        let git = self.git.with_env("GIT_LFS_FORCE_PROGRESS", "1");
        let outcome = git.run_transfer(&["lfs", direction, "--", &address, commit], self.idle_timeout);
        let cause = match outcome {
            Ok(outcome) if outcome.success() => return Ok(()),
            Ok(outcome) => error_text(&outcome),
            Err(error) => error.to_string(),
        };
        let message = format!("git lfs {direction} with {} failed: {cause}", self.name);
        Err(RemoteError::new(RemoteErrorKind::Offline, message))
    }

    /// Only the first refspec decides the result. No push is forced.
    fn push(&self, refspecs: &[&str]) -> Result<(), PushFailure> {
        let certain = |error| PushFailure { error, may_have_arrived: false };
        let outcome = self.run(PUSH, refspecs).map_err(certain)?;
        let (name, report) = (&self.name, String::from_utf8_lossy(&outcome.stdout));
        let destination = refspecs[0].rsplit(':').next().unwrap_or_default();
        let status = report.lines().find_map(|line| match line.splitn(3, '\t').collect::<Vec<_>>()[..] {
            [flag, refs, summary] if refs.ends_with(&format!(":{destination}")) => Some((flag, summary)),
            _ => None,
        });
        let refused = |code, why: &str| {
            let message = format!("{name} refused the push to {destination}: {why} {}", error_text(&outcome));
            Err(certain(RemoteError::new(code, counterfoil_model::text::one_line(&message, 600))))
        };
        match status {
            Some((flag, _)) if flag != "!" => Ok(()),
            Some((_, why)) if why.starts_with("[rejected]") => refused(RemoteErrorKind::Contended, why),
            Some((_, why)) if why.starts_with("[remote rejected]") => {
                let is_race = RACES.iter().any(|words| why.contains(words)) && !why.contains("block");
                refused(if is_race { RemoteErrorKind::Contended } else { RemoteErrorKind::PushRefused }, why)
            }
            _ if stderr_contains(&outcome, &["service not enabled", "access denied", "bad object"]) => {
                refused(RemoteErrorKind::PushRefused, "")
            }
            _ => Err(PushFailure {
                error: RemoteError::of(name, &outcome),
                may_have_arrived: !sent_nothing(&outcome),
            }),
        }
    }
}

/// The remote that holds a ledger.
pub struct GitRemote {
    ledger: Link,
    code: Link,
    dir: PathBuf,
    reference: String,
}

impl GitRemote {
    pub fn new(paths: &RepoPaths, remote: &Remote) -> Result<Self> {
        let (code, dir) = (Link::to(paths, &remote.address)?, paths.ledger());
        // Loose objects keep packs few. But git unpacks them in silence, which a slow link cannot afford.
        let loose_objects = if SyncState::of(paths).is_slow { "1" } else { "5000" };
        let git = with_inherited_settings(&code.git)
            .with_env("GIT_DIR", &dir)
            .with_config("core.fsync", "objects,pack-metadata")
            .with_config("core.fsyncMethod", "batch")
            .with_config("fetch.unpackLimit", loose_objects);
        let ledger = Link { git, ..code.clone() };
        Ok(Self { ledger, code, dir, reference: remote.reference.clone() })
    }

    /// Whether the remote has a ledger in one of the usual places. The timeout is short.
    pub fn has_ledger(paths: &RepoPaths, address: &str) -> bool {
        let branch = format!("refs/heads/{LEDGER_BRANCH}");
        Link::to(paths, address).is_ok_and(|link| {
            let link = Link { idle_timeout: link.idle_timeout.min(Duration::from_secs(5)), ..link };
            link.run(&["ls-remote", "--exit-code"], &[LEDGER_REF, &branch]).is_ok_and(|ran| ran.success())
        })
    }
}

/// Git in the ledger does not read the enclosing repository's configuration. The settings are passed in the
/// environment, where other users cannot see a token.
fn with_inherited_settings(git: &Git) -> Git {
    let listing =
        git.run(&["config", "-z", "--show-scope", "--get-regexp", INHERITED_SETTINGS]).unwrap_or_default();
    let listing = String::from_utf8_lossy(&listing);
    let mut fields = listing.split_terminator('\0');
    let mut count: usize = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|n| n.parse().ok()).unwrap_or(0);
    let (mut git, mut keys) = (git.clone(), Vec::new());
    while let Some((scope, entry)) = fields.next().zip(fields.next()) {
        let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
        // A push to two places would have two arbiters.
        let is_second_url = key.starts_with("remote.") && keys.contains(&key);
        if matches!(scope, "local" | "worktree") && !is_second_url {
            git = git.with_env(format!("GIT_CONFIG_KEY_{count}"), key);
            git = git.with_env(format!("GIT_CONFIG_VALUE_{count}"), value);
            keys.push(key);
            count += 1;
        }
    }
    git.with_env("GIT_CONFIG_COUNT", count.to_string())
}

impl Transport for GitRemote {
    fn fetch(&self) -> Result<RemoteRefs, RemoteError> {
        // Removes any lock that a killed fetch left.
        let _ = fs::remove_dir_all(self.dir.join(SCRATCH));
        let heartbeats = format!("+{HEARTBEAT_REFS}*:{SCRATCH}/pulse/*");
        let tickets = format!("+{TICKET_REFS}*:{SCRATCH}/line/*");
        if !self.ledger.fetch(&["--write-fetch-head"], &[&self.reference, &heartbeats, &tickets])? {
            return Ok(RemoteRefs::default());
        }
        let fetched = fs::read_to_string(self.dir.join("FETCH_HEAD")).unwrap_or_default();
        let mut seen = RemoteRefs::default();
        for line in fetched.lines() {
            let [commit, _, what] = line.splitn(3, '\t').collect::<Vec<_>>()[..] else { continue };
            let is_other = |name: &&str| name.starts_with(HEARTBEAT_REFS) || name.starts_with(TICKET_REFS);
            match what.split('\'').nth(1).filter(is_other) {
                Some(name) => seen.others.push((name.into(), commit.into())),
                None => seen.tip = Some(commit.into()),
            }
        }
        Ok(seen)
    }

    fn push(&self, tip: &str, spent: &[String]) -> Result<(), PushFailure> {
        let ledger = (self.reference.clone(), Some(tip.to_owned()));
        let spent = spent.iter().map(|name| (name.clone(), None));
        self.update_refs(&[ledger].into_iter().chain(spent).collect::<Vec<_>>())
    }

    fn update_refs(&self, refs: &[(String, Option<String>)]) -> Result<(), PushFailure> {
        let refspecs: Vec<String> =
            refs.iter().map(|(name, commit)| format!("{}:{name}", commit.as_deref().unwrap_or(""))).collect();
        self.ledger.push(&refspecs.iter().map(String::as_str).collect::<Vec<_>>())
    }

    fn pins(&self) -> Result<Vec<String>, RemoteError> {
        let listed = self.code.run(&["ls-remote", "--refs"], &["refs/foil/orders/*"])?;
        if !listed.success() {
            return Err(RemoteError::of(&self.code.name, &listed));
        }
        let lines = String::from_utf8_lossy(&listed.stdout).into_owned();
        Ok(lines.lines().filter_map(|line| Some(line.split_once('\t')?.1.into())).collect())
    }

    fn push_pin(&self, commit: &str, name: &str) -> Result<(), PushFailure> {
        self.code.push_commit(commit, name)
    }
}
