//! Fetching and pushing with the installed git, under the user's own credentials and transports.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use counterfoil_git::{Git, JobOutcome};
use counterfoil_local::RepoPaths;
use counterfoil_model::error::{Error, ErrorCode, Result};

use super::contact::Contact;
use super::transport::{Failure, LINE, PULSES, Seen, Transport};
use super::trouble::{RemoteError, RemoteErrorKind, said, says_any, sent_nothing};
use super::{LEDGER_BRANCH, LEDGER_REF, Remote};

const SILENCE: Duration = Duration::from_secs(20);
const TIMEOUT_VARIABLE: &str = "FOIL_REMOTE_TIMEOUT";
/// Where pulses and tickets are fetched to. Nothing reads them from there.
const SCRATCH: &str = "refs/remote";
/// What the repository's own configuration may say about reaching a remote. The rest, such as a
/// partial clone's filter, would be wrong for the ledger.
const BORROWED: &str = "^(credential|http|url|protocol|ssh)\\.|^core\\.(sshcommand|gitproxy|askpass)$\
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
/// How hosts say that another push had the ref first.
const RACES: &[&str] = &["lock", "failed to update ref", "incorrect old value", "already exists"];

/// One remote, as seen from one repository.
pub struct Link {
    pub git: Git,
    pub address: String,
    pub name: String,
    pub silence: Duration,
}

impl Link {
    /// From the user's repository.
    pub fn to(paths: &RepoPaths, address: &str) -> Result<Self> {
        let typed = std::env::var(TIMEOUT_VARIABLE).ok().filter(|typed| !typed.is_empty());
        let silence = typed.as_deref().map(counterfoil_model::duration::parse).transpose();
        let silence = silence
            .map_err(|why| Error::new(ErrorCode::BadDuration, format!("{TIMEOUT_VARIABLE}: {why}")))?;
        let git = paths.main().git().with_timeout(Duration::from_secs(6 * 3600));
        let name = counterfoil_git::without_login(address);
        Ok(Self {
            git,
            address: address.into(),
            name,
            silence: silence.unwrap_or(SILENCE).min(paths.patience),
        })
    }

    fn run(&self, command: &[&str], refspecs: &[&str]) -> Result<JobOutcome, RemoteError> {
        let args = [command, &["--", &self.address], refspecs].concat();
        self.git.run_transfer(&args, self.silence).map_err(|error| {
            RemoteError::new(RemoteErrorKind::Offline, format!("{} cannot be reached: {error}", self.name))
        })
    }

    /// False if the remote lacks a ref that was named.
    pub fn fetch(&self, options: &[&str], refspecs: &[&str]) -> Result<bool, RemoteError> {
        let fetch = || self.run(&[FETCH, options].concat(), refspecs);
        let mut outcome = fetch()?;
        // A pulse was replaced meanwhile, or another fetch here had the same ref.
        if !outcome.success() && says_any(&outcome, &["not our ref", "cannot lock ref", "unable to update"]) {
            outcome = fetch()?;
        }
        match outcome.success() {
            false if !says_any(&outcome, &["couldn't find remote ref"]) => {
                Err(RemoteError::of(&self.name, &outcome))
            }
            found => Ok(found),
        }
    }

    /// Pushes a commit of the user's repository to a ref.
    pub fn push_commit(&self, commit: &str, name: &str) -> Result<(), Failure> {
        self.push_large_files(commit).map_err(|trouble| Failure { trouble, may_have_arrived: false })?;
        self.push(&[&format!("{commit}:{name}")])
    }

    /// Only the first refspec decides how it went. None is ever forced.
    pub fn push(&self, refspecs: &[&str]) -> Result<(), Failure> {
        let certain = |trouble| Failure { trouble, may_have_arrived: false };
        let outcome = self.run(PUSH, refspecs).map_err(certain)?;
        let (name, report) = (&self.name, String::from_utf8_lossy(&outcome.stdout));
        let destination = refspecs[0].rsplit(':').next().unwrap_or_default();
        let ruling = report.lines().find_map(|line| match line.splitn(3, '\t').collect::<Vec<_>>()[..] {
            [flag, refs, summary] if refs.ends_with(&format!(":{destination}")) => Some((flag, summary)),
            _ => None,
        });
        let refused = |code, why: &str| {
            let message = format!("{name} refused the push to {destination}: {why} {}", said(&outcome));
            Err(certain(RemoteError::new(code, counterfoil_model::text::one_line(&message, 600))))
        };
        match ruling {
            Some((flag, _)) if flag != "!" => Ok(()),
            Some((_, why)) if why.starts_with("[rejected]") => refused(RemoteErrorKind::Contended, why),
            Some((_, why)) if why.starts_with("[remote rejected]") => {
                let is_race = RACES.iter().any(|words| why.contains(words)) && !why.contains("block");
                refused(if is_race { RemoteErrorKind::Contended } else { RemoteErrorKind::PushRefused }, why)
            }
            _ if says_any(&outcome, &["service not enabled", "access denied", "bad object"]) => {
                refused(RemoteErrorKind::PushRefused, "")
            }
            _ => Err(Failure {
                trouble: RemoteError::of(name, &outcome),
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
        let loose_objects = if Contact::of(paths).is_slow { "1" } else { "5000" };
        let git = with_borrowed_settings(&code.git)
            .with_env("GIT_DIR", &dir)
            .with_config("core.fsync", "objects,pack-metadata")
            .with_config("core.fsyncMethod", "batch")
            .with_config("fetch.unpackLimit", loose_objects);
        let ledger = Link { git, ..Link::to(paths, &remote.address)? };
        Ok(Self { ledger, code, dir, reference: remote.reference.clone() })
    }

    /// Whether the remote holds a ledger in one of the usual places. It does not wait long to know.
    pub fn has_ledger(paths: &RepoPaths, address: &str) -> bool {
        let branch = format!("refs/heads/{}", LEDGER_BRANCH);
        Link::to(paths, address).is_ok_and(|link| {
            let link = Link { silence: link.silence.min(Duration::from_secs(5)), ..link };
            link.run(&["ls-remote", "--exit-code"], &[LEDGER_REF, &branch]).is_ok_and(|ran| ran.success())
        })
    }
}

/// Git in the ledger does not read the configuration of the repository around it. Its settings go by
/// the environment, where no other user can see a token.
fn with_borrowed_settings(git: &Git) -> Git {
    let listing = git.run(&["config", "-z", "--show-scope", "--get-regexp", BORROWED]).unwrap_or_default();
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
    fn fetch(&self) -> Result<Seen, RemoteError> {
        // Starting afresh leaves no lock of a killed fetch in the way.
        let _ = fs::remove_dir_all(self.dir.join(SCRATCH));
        let (pulses, line) = (format!("+{PULSES}*:{SCRATCH}/pulse/*"), format!("+{LINE}*:{SCRATCH}/line/*"));
        if !self.ledger.fetch(&["--write-fetch-head"], &[&self.reference, &pulses, &line])? {
            return Ok(Seen::default());
        }
        let fetched = fs::read_to_string(self.dir.join("FETCH_HEAD")).unwrap_or_default();
        let mut seen = Seen::default();
        for line in fetched.lines() {
            let [commit, _, what] = line.splitn(3, '\t').collect::<Vec<_>>()[..] else { continue };
            match what.split('\'').nth(1).filter(|name| name.starts_with(PULSES) || name.starts_with(LINE)) {
                Some(name) => seen.others.push((name.into(), commit.into())),
                None => seen.tip = Some(commit.into()),
            }
        }
        Ok(seen)
    }

    fn push(&self, tip: &str, spent: &[String]) -> Result<(), Failure> {
        let ledger = (self.reference.clone(), Some(tip.to_owned()));
        let spent = spent.iter().map(|name| (name.clone(), None));
        self.post(&[ledger].into_iter().chain(spent).collect::<Vec<_>>())
    }

    fn post(&self, refs: &[(String, Option<String>)]) -> Result<(), Failure> {
        let refspecs: Vec<String> =
            refs.iter().map(|(name, commit)| format!("{}:{name}", commit.as_deref().unwrap_or(""))).collect();
        self.ledger.push(&refspecs.iter().map(String::as_str).collect::<Vec<_>>())
    }

    fn carried(&self) -> Result<Vec<String>, RemoteError> {
        let listed = self.code.run(&["ls-remote", "--refs"], &["refs/foil/orders/*"])?;
        if !listed.success() {
            return Err(RemoteError::of(&self.code.name, &listed));
        }
        let lines = String::from_utf8_lossy(&listed.stdout).into_owned();
        Ok(lines.lines().filter_map(|line| Some(line.split_once('\t')?.1.into())).collect())
    }

    fn carry(&self, commit: &str, name: &str) -> Result<(), Failure> {
        self.code.push_commit(commit, name)
    }
}
