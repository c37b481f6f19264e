//! Composes the git commands that Counterfoil runs on a repository.
//!
//! Replace refs, grafts, hooks and fsmonitor are off, because whoever can write to `.git` could use
//! them to change an answer or to run a program. Otherwise the user's configuration applies.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

mod changes;
mod error;
mod merge;
mod objects;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use counterfoil_sandbox::process::Job;
pub use counterfoil_sandbox::process::JobOutcome;

pub use self::changes::{Change, Entry};
pub use self::error::Error;
pub use self::objects::object_folders;

type Result<T, E = Error> = std::result::Result<T, E>;

const OUTPUT_CAP_MIB: usize = 512;
const OBJECT_DIRECTORY: &str = "GIT_OBJECT_DIRECTORY";

/// Git sets these for its hooks. Inherited, they would point a command at another repository or
/// change how it reads its arguments.
const NOT_INHERITED: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_ATTR_SOURCE",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIFF_OPTS",
    "GIT_DIR",
    "GIT_EXTERNAL_DIFF",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    OBJECT_DIRECTORY,
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

const ENVIRONMENT: &[(&str, &str)] = &[
    ("GCM_INTERACTIVE", "never"),
    ("GIT_EDITOR", ":"),
    // A path that cannot exist: git prints a warning for any graft file that it can open.
    ("GIT_GRAFT_FILE", "/dev/null/none"),
    ("GIT_LITERAL_PATHSPECS", "1"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("LC_ALL", "C"),
];

const CONFIGURATION: &[&str] = &[
    "color.ui=false",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.quotePath=false",
    // Before git 2.42, this setting could switch replace refs back on.
    "core.useReplaceRefs=false",
];

/// The installed git, run in one folder.
#[derive(Clone, Debug)]
pub struct Git {
    dir: PathBuf,
    env: Vec<(OsString, OsString)>,
    config: Vec<OsString>,
    timeout: Duration,
}

impl Git {
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), env: Vec::new(), config: Vec::new(), timeout: Duration::from_secs(600) }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// A copy with one more variable, which overrides both the inherited and the fixed ones.
    #[must_use]
    pub fn with_env(&self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        let mut git = self.clone();
        git.env.push((name.into(), value.into()));
        git
    }

    /// A copy that keeps its objects in this folder. It reads the repository's own only if the folder
    /// lists them among its alternates.
    #[must_use]
    pub fn with_objects(&self, folder: impl Into<PathBuf>) -> Self {
        self.with_env(OBJECT_DIRECTORY, folder.into())
    }

    /// The folder that [`Self::with_objects`] set.
    pub fn objects(&self) -> Option<&Path> {
        self.env.iter().rfind(|(name, _)| name == OBJECT_DIRECTORY).map(|(_, folder)| Path::new(folder))
    }

    /// A copy with one more `-c key=value`.
    #[must_use]
    pub fn with_config(&self, key: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        let mut git = self.clone();
        git.config.push([key.into(), value.into()].join("=".as_ref()));
        git
    }

    /// A copy whose commands get this long instead of ten minutes.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { timeout, ..self.clone() }
    }

    /// The command's stdout. Any exit but 0 is an error.
    pub fn run(&self, args: &[&str]) -> Result<Vec<u8>> {
        self.run_with_input(args, &[])
    }

    /// Like `run`, as trimmed text.
    pub fn line(&self, args: &[&str]) -> Result<String> {
        self.run(args).map(|stdout| trimmed(&stdout))
    }

    /// Like `run`, for output whose fields each end in a NUL. Bytes that are not UTF-8 appear as U+FFFD.
    pub fn fields(&self, args: &[&str]) -> Result<Vec<String>> {
        self.run(args).map(|stdout| nul_fields(&stdout))
    }

    /// Like `run`, with input.
    pub fn run_with_input(&self, args: &[&str], stdin: &[u8]) -> Result<Vec<u8>> {
        let outcome = untruncated(args, self.job(args).stdin(stdin).run()?)?;
        if outcome.success() { Ok(outcome.stdout) } else { Err(self.failure(args, &outcome)) }
    }

    /// Runs a command whose failure, or time-out, the caller wants to look at.
    pub fn run_unchecked(&self, args: &[&str]) -> Result<JobOutcome> {
        untruncated(args, self.job(args).run()?)
    }

    /// Like `run_unchecked`, for a transfer: it times out once it has printed nothing for `silence`.
    pub fn run_transfer(&self, args: &[&str], silence: Duration) -> Result<JobOutcome> {
        let (job, mut last_output) = (self.job(args), Instant::now());
        let outcome = job.run_watched(&mut |output| match output {
            [] => job.cancel.store(last_output.elapsed() >= silence, Ordering::Relaxed),
            _ => last_output = Instant::now(),
        });
        untruncated(args, outcome?)
    }

    /// Starts housekeeping, such as a repack, and does not wait for it.
    pub fn spawn_detached(&self, args: &[&str]) -> Result<()> {
        Ok(self.job(args).spawn_detached()?)
    }

    /// Runs a command whose exit status 1 means "no".
    fn query(&self, args: &[&str]) -> Result<Option<String>> {
        let outcome = self.run_unchecked(args)?;
        match outcome.exit {
            Some(0) => Ok(Some(trimmed(&outcome.stdout))),
            Some(1) => Ok(None),
            _ => Err(self.failure(args, &outcome)),
        }
    }

    fn job(&self, args: &[&str]) -> Job {
        let inherited = std::env::vars_os().filter(|(name, _)| !NOT_INHERITED.iter().any(|n| name == n));
        let config = CONFIGURATION.iter().map(OsString::from).chain(self.config.iter().cloned());
        Job::new("git", &self.dir)
            .args(config.flat_map(|setting| ["-c".into(), setting]))
            .args(args)
            .envs(inherited)
            .envs(ENVIRONMENT.iter().copied())
            .envs(self.env.iter().cloned())
            .timeout(self.timeout)
            .output_cap(OUTPUT_CAP_MIB << 20)
    }

    fn failure(&self, args: &[&str], outcome: &JobOutcome) -> Error {
        let command = display_args(args);
        if outcome.timed_out {
            return Error::TimedOut { command, seconds: self.timeout.as_secs() };
        }
        let stderr = match (trimmed(&outcome.stderr), outcome.exit) {
            (stderr, _) if !stderr.is_empty() => stderr,
            (_, Some(status)) => format!("exit status {status}"),
            (_, None) => "ended by a signal".to_owned(),
        };
        Error::failed(command, outcome.exit, stderr)
    }
}

/// Part of a listing could be mistaken for all of it, so truncated output is an error.
fn untruncated(args: &[&str], outcome: JobOutcome) -> Result<JobOutcome> {
    if outcome.truncated {
        return Err(Error::TooLarge { command: display_args(args), mebibytes: OUTPUT_CAP_MIB });
    }
    Ok(outcome)
}

fn nul_fields(bytes: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(bytes).split_terminator('\0').map(str::to_owned).collect()
}

/// Refuses a revision that git would mistake for an option.
fn revision(rev: &str) -> Result<&str> {
    if rev.starts_with('-') { Err(Error::UnknownRevision(rev.to_owned())) } else { Ok(rev) }
}

fn trimmed(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim().to_owned()
}

/// A URL without its user and password. Anything else is returned unchanged.
pub fn without_login(word: &str) -> String {
    let bare = word.split_once("://").and_then(|(scheme, rest)| {
        let at = rest.split('/').next()?.rfind('@')?;
        Some(format!("{scheme}://{}", &rest[at + 1..]))
    });
    bare.unwrap_or_else(|| word.into())
}

fn display_args(args: &[&str]) -> String {
    args.iter().copied().map(without_login).collect::<Vec<_>>().join(" ")
}
