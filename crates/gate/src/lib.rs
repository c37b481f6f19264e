//! Judges one commit by one order's checks. It knows no ledger and holds no key.
//!
//! The caller chooses the base and signs the result. A false claim is a finding; an [`Error`] means
//! that the gate cannot tell.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

mod bench;
mod confinement;
mod control;
mod cross_run;
mod difference;
mod environment;
mod error;
mod experiment;
mod failure;
mod findings;
mod holder;
mod host;
mod judge;
mod listing;
mod logs;
mod mutants;
mod naming;
mod projects;
mod prove;
mod reach;
mod red;
mod replacement;
mod runs;
mod sealed;
mod setup_inputs;
mod shell;
mod slot;
mod special_cases;
mod tally;
mod tamper;
mod then;
mod tree_check;
mod version;
mod versions;
mod weakening;
mod working_tree;

use std::path::PathBuf;
use std::time::Duration;

pub use confinement::Confinement;
use counterfoil_git::Git;
use counterfoil_model::policy::Policy;
use counterfoil_model::scope::Scope;
use counterfoil_model::spec::Spec;
pub use error::Error;
pub use holder::{lock_holder, note_lock_holder};
pub use judge::Again;
pub use projects::{Proposal, projects, propose};
pub use prove::Proof;
pub use working_tree::{is_dropping, snapshot, uncommitted};

/// The part of policy that the gate obeys.
#[derive(Clone, Debug)]
pub struct Rules {
    pub always_in_scope: Vec<String>,
    pub protect: Vec<String>,
    pub setup: Option<String>,
    /// What `setup` gets beyond `env`.
    pub setup_env: Vec<String>,
    /// Starts servers before each check.
    pub services: Option<String>,
    /// Commands that all work must keep green.
    pub required: Vec<String>,
    /// The time to spend on mutants, if any.
    pub mutants: Option<Duration>,
    /// Folders kept between runs in a slot, such as `target`, `node_modules` and `.venv`.
    pub cache: Vec<String>,
    /// What checks get beyond the scrubbed environment.
    pub env: Vec<String>,
    pub check_timeout: Duration,
    pub confinement: Confinement,
}

impl Rules {
    pub fn of(policy: &Policy) -> Self {
        let command = |key| Some(policy.get(key).to_owned()).filter(|command| !command.is_empty());
        Self {
            always_in_scope: policy.list("always-in-scope"),
            protect: policy.list("protect"),
            setup: command("setup"),
            setup_env: policy.list("setup-env"),
            services: command("services"),
            required: policy.lines("required"),
            mutants: policy.is_on("mutants").then(|| policy.duration("mutants-time")),
            cache: policy.list("cache"),
            env: policy.list("env"),
            check_timeout: policy.duration("check-timeout"),
            confinement: Confinement::of(policy),
        }
    }
}

/// What the gate is doing, while it does it.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    Started {
        /// For example, ``run: `cargo test` on the base``.
        what: &'a str,
    },
    /// Raw and unscrubbed. Empty about once a second while all is quiet.
    Output(&'a [u8]),
    Finished,
}

/// The gate of one repository.
#[derive(Clone)]
pub struct Gate<'a> {
    /// The user's repository.
    pub repo: Git,
    pub common_dir: PathBuf,
    /// Where checks run. Outside the repository, and shared with no other.
    pub slots: PathBuf,
    /// Where each run's full output goes, as `<sha256>.log`.
    pub logs: PathBuf,
    /// The folder of the keys.
    pub secret: PathBuf,
    /// Further folders that checks must not see. The gate adds every working tree.
    pub hidden: Vec<PathBuf>,
    pub rules: Rules,
    pub progress: &'a dyn Fn(Progress),
}

/// One submission. Commits are given as full ids.
#[derive(Clone, Copy, Debug)]
pub struct Work<'a> {
    pub spec: &'a Spec,
    /// None when the target has no commit yet.
    pub base: Option<&'a str>,
    pub commit: &'a str,
    pub report: Option<&'a [u8]>,
    /// Commits in `base..commit` that belong to other orders. What only they changed is not this work.
    pub foreign: &'a [String],
    /// The worker wrote the order, so that what its Files allow is only the worker's word.
    pub is_self_written: bool,
    /// The paths of its Files that the operator has agreed to.
    pub granted: &'a [String],
    /// Tests that are laid over the commit, and that the worker must not see.
    pub sealed: &'a [SealedFile],
    /// The tests that an earlier verdict saw this work turn green. Their failure is never an older one.
    pub fixed: &'a [String],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SealedFile {
    /// From the repository's root.
    pub path: String,
    pub is_executable: bool,
    pub content: Vec<u8>,
}

impl<'a> Work<'a> {
    pub fn new(spec: &'a Spec, base: Option<&'a str>, commit: &'a str) -> Self {
        Self {
            spec,
            base,
            commit,
            report: None,
            foreign: &[],
            is_self_written: false,
            granted: &[],
            sealed: &[],
            fixed: &[],
        }
    }
}

fn scope(owner: &'static str, patterns: &[String]) -> Result<Scope, Error> {
    Scope::new(patterns).map_err(|cause| Error::Pattern { owner, cause: cause.to_string() })
}

#[cfg(test)]
impl Rules {
    fn plain() -> Self {
        Self { cache: Vec::new(), check_timeout: Duration::from_secs(60), ..Self::of(&Policy::default()) }
    }
}
