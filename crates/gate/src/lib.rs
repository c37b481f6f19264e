//! The gate: turns a base, a commit and an order's checks into a verdict. It has no access to the ledger or to keys.
//!
//! The caller chooses the base and signs the result. A false claim is a finding; an [`Error`] means that the
//! gate cannot tell. `diff` finds what changed, `runner` runs a command in a `slot`, and `verdict` decides which
//! runs are needed and what they mean.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

mod conclude;
mod diff;
mod disk;
mod error;
mod file_check;
mod file_list;
pub mod findings;
mod merge;
mod projects;
mod rules;
mod runner;
mod runs;
mod sealed;
mod slot;
mod test_names;
#[cfg(test)]
mod testing;
mod then;
mod user_repo;
mod verdict;
mod version;
pub mod withheld;
mod working_tree;

use std::path::PathBuf;

use counterfoil_git::Git;
pub use counterfoil_local::Progress;
use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::scope::Scope;
use counterfoil_model::spec::{Check, Criterion, Spec};
use counterfoil_model::verdict::{CheckRun, CheckStatus, Evaluation, Finding};

pub use self::conclude::{LedgerFacts, Position};
use self::diff::Diff;
pub use self::error::Error;
use self::findings::Purpose;
pub use self::merge::{Merge, Waived};
pub use self::projects::{PolicyProposal, projects, propose};
pub use self::rules::{Confinement, Rules};
pub use self::verdict::ProofResult;
pub use self::working_tree::{is_junk, snapshot, uncommitted};

type Result<T, E = Error> = std::result::Result<T, E>;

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

impl Gate<'_> {
    /// The verdict on a submission.
    pub fn evaluate(&self, work: &Work) -> Result<Evaluation> {
        if sealed::is_used_by(work.spec) {
            return sealed::evaluate(self, work);
        }
        Ok(self.evaluate_for(Purpose::Order, work)?.evaluation)
    }

    /// The findings on landed work at a later commit, and what to do about them.
    pub fn recheck(&self, work: &Work, order: &Id) -> Result<Vec<Finding>> {
        let hint = format!("file an order that fixes it, then: foil recheck {order}");
        let found = self.rerun(work, RerunReason::Recheck)?.findings;
        Ok(found.into_iter().map(|finding| Finding { hint: hint.clone(), ..finding }).collect())
    }

    /// Runs only the checks, on another commit than the verified one. A test that fails on the base too is a note.
    pub fn rerun(&self, work: &Work, reason: RerunReason) -> Result<Evaluation> {
        if sealed::is_used_by(work.spec) {
            sealed::rerun(self, work, reason)
        } else {
            self.rerun_visible(work, reason)
        }
    }

    /// Runs only these checks, on one commit, with no base to compare it with.
    pub fn run_checks(&self, spec: &Spec, commit: &CommitId, report: Option<&[u8]>) -> Result<Evaluation> {
        self.rerun(&Work { report, ..Work::new(spec, None, commit) }, RerunReason::Recheck)
    }

    /// Evaluates a change that has no order. Its spec comes from [`proof_spec`].
    pub fn prove(&self, work: &Work) -> Result<ProofResult> {
        let mut proof = self.evaluate_for(Purpose::Proof, &Work { is_self_written: true, ..*work })?;
        // There is no operator to halt for.
        let Evaluation { findings, notes, .. } = &mut proof.evaluation;
        findings.iter_mut().chain(notes).for_each(|it| it.halts = false);
        Ok(proof)
    }

    /// The changed paths that the checks depend on, and that the order may not change. Nothing runs.
    pub fn tampered(&self, work: &Work) -> Result<Vec<String>> {
        Ok(Diff::of(self, work)?.tampered()?.into_keys().collect())
    }

    /// The finding on what the work changed outside its Files. Nothing runs.
    pub fn out_of_scope(&self, work: &Work) -> Result<Option<Finding>> {
        diff::out_of_scope(&Diff::of(self, work)?)
    }
}

/// Why the checks of verified work are run again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RerunReason {
    /// On its merge with the target. Policy `required` applies, and cached results are acceptable.
    Landing,
    /// On the target's tip, later.
    Recheck,
}

/// One submission. Commits are given as full ids.
#[derive(Clone, Copy, Debug)]
pub struct Work<'a> {
    pub spec: &'a Spec,
    /// None when the target has no commit yet.
    pub base: Option<&'a CommitId>,
    pub commit: &'a CommitId,
    pub report: Option<&'a [u8]>,
    /// Commits in `base..commit` that belong to other orders. What only they changed is not part of this work.
    pub foreign: &'a [CommitId],
    /// The worker wrote the order, so its Files are only the worker's own claim.
    pub is_self_written: bool,
    /// The paths among its Files that the operator has approved.
    pub granted: &'a [String],
    /// Tests that are added to the commit, and that the worker must not see.
    pub sealed: &'a [SealedFile],
    /// The tests that an earlier verdict saw this work fix. Their failure is never blamed on the base.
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
    pub fn new(spec: &'a Spec, base: Option<&'a CommitId>, commit: &'a CommitId) -> Self {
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

/// The spec of a change that has no order: it may touch any file, and each command is a `test:`.
pub fn proof_spec(commands: &[String]) -> Spec {
    let test = |command: &String| Criterion {
        text: String::new(),
        check: Some(Check::Test { command: command.clone() }),
    };
    Spec { files: vec!["**".into()], acceptance: commands.iter().map(test).collect(), ..Spec::default() }
}

fn scope(owner: &'static str, patterns: &[String]) -> Result<Scope> {
    Scope::new(patterns).map_err(|source| Error::Pattern { owner, source })
}

/// A run with no exit status and no output.
fn empty_run(result: CheckStatus) -> CheckRun {
    let output = String::new();
    CheckRun { result, exit: None, timed_out: false, duration_ms: 0, output_sha256: None, output }
}
