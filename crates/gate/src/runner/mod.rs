//! The check runner: runs commands on one version after another, in one slot and inside the sandbox.
//!
//! Every run starts from the version's own files and from caches that only landed code has written. The
//! runner reports how each run ended; `verdict` decides what that means for the work.

mod bash;
mod caches;
mod credentials;
mod environment;
mod job;
mod result_cache;
mod services;
mod setup;

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use counterfoil_model::id::{CommitId, sha256};
use counterfoil_model::log::OrLog;
use counterfoil_model::scope::Scope;
use counterfoil_model::spec::Check;
use counterfoil_model::text::{self, Secrets};
use counterfoil_model::verdict::{CheckRun, CheckStatus, Isolation};
use counterfoil_sandbox::Sandbox;
use counterfoil_toolchain::outcome::{self, RunOutcome};
use counterfoil_toolchain::recorder::Recorder;
use counterfoil_toolchain::results::{Results, TestId, TestStatus};

use self::caches::Family;
use self::job::{Access, Fingerprint, JobSpec};
use self::result_cache::CacheEntry;
use self::setup::SetupFailure;
use crate::error::At;
use crate::file_list::FileList;
use crate::slot::{Slot, Snapshot, Snapshots, Workspace};
use crate::user_repo::UserRepo;
use crate::version::{Content, Version};
use crate::{Error, Gate, Result};

pub(crate) struct CheckRunner<'a> {
    gate: &'a Gate<'a>,
    user_repo: UserRepo,
    /// Declared before the slot, so that it is dropped, and saved, while the slot is still locked.
    snapshots: Snapshots,
    slot: Slot,
    /// The files of a commit that is close to every version that will run.
    near: FileList,
    /// The landed commit on which caches are warmed.
    base: Option<Version>,
    /// The version that is in the slot.
    current: Option<(Version, Workspace)>,
    /// Tree ids, by commit.
    trees: HashMap<CommitId, String>,
    /// A verified sandbox, which is reused for every job that needs the same access.
    sandbox: Option<(Access, Sandbox)>,
    fingerprint: Option<Fingerprint>,
    /// The weakest confinement of any run so far.
    pub(crate) isolation: Isolation,
}

/// One run of one check.
pub(crate) struct CheckOutcome {
    pub(crate) run: CheckRun,
    pub(crate) kind: RunOutcome,
    pub(crate) results: Results,
    /// The run of policy `setup`, if it failed on this version. The command still ran.
    pub(crate) failed_setup: Option<CheckRun>,
    /// What to do if the sandbox is the likely cause of the failure.
    pub(crate) advice: Option<String>,
}

impl CheckOutcome {
    fn new(run: CheckRun, kind: RunOutcome, results: Results) -> Self {
        Self { run, kind, results, failed_setup: None, advice: None }
    }

    pub(crate) fn is_red(&self, test: &TestId) -> bool {
        self.results.status(test).is_some_and(TestStatus::is_red)
    }

    pub(crate) fn has_passed(&self, test: &TestId) -> bool {
        self.results.status(test) == Some(TestStatus::Passed)
    }

    pub(crate) fn is_green(&self) -> bool {
        self.kind == RunOutcome::Green
    }

    /// Whether tests may be missing from the results because they did not load, or were never reached.
    pub(crate) fn is_partial(&self) -> bool {
        let Results { load_errors, is_unfinished, stopped_early, .. } = &self.results;
        !load_errors.is_empty() || *is_unfinished || *stopped_early || self.run.timed_out
    }

    /// Fails if policy `setup` did. `label` names the version in the error.
    pub(crate) fn require_setup(&self, gate: &Gate, label: &'static str) -> Result<()> {
        let failure = self.failed_setup.clone().map(|run| SetupFailure { run, advice: self.advice.clone() });
        failure.map_or(Ok(()), |failure| Err(failure.into_error(gate, label)))
    }
}

/// One check to run on one version.
#[derive(Clone, Copy)]
pub(crate) struct RunRequest<'r> {
    pub(crate) version: &'r Version,
    /// Names the version in messages: "the base", for example.
    pub(crate) label: &'static str,
    pub(crate) check: &'r Check,
    pub(crate) report: Option<&'r [u8]>,
    /// The order's scope.
    pub(crate) files: &'r Scope,
    /// Whether a cached result for the same tree and command is acceptable.
    pub(crate) may_reuse: bool,
    /// Overrides policy `check-timeout`.
    pub(crate) timeout: Option<Duration>,
    /// The version contains sealed tests. Neither they nor the output may be shown, logged or left behind.
    pub(crate) is_secret: bool,
}

impl RunRequest<'_> {
    fn command(&self) -> &str {
        self.check.command().unwrap_or_default()
    }
}

impl<'a> CheckRunner<'a> {
    /// `base` is the version without the work. If its commit has landed, caches are warmed on that commit.
    pub(crate) fn open(gate: &'a Gate<'a>, near: &FileList, base: Option<&Version>) -> Result<Self> {
        let user_repo = UserRepo::of(&gate.repo, &gate.common_dir)?;
        let slot = Slot::acquire(&gate.slots, &user_repo, gate.progress)?;
        let landed = base.filter(|base| base.is_landed).and_then(|base| base.commit.as_ref());
        Ok(Self {
            gate,
            user_repo,
            snapshots: Snapshots::open(&slot.dir),
            slot,
            near: near.clone(),
            base: landed.map(|commit| Version::landed(Some(commit))),
            current: None,
            trees: HashMap::new(),
            sandbox: None,
            fingerprint: None,
            isolation: Isolation::NotNeeded,
        })
    }

    pub(crate) fn run(&mut self, request: &RunRequest) -> Result<CheckOutcome> {
        let cached = CacheEntry::of(self, request)?;
        if let Some(outcome) = cached.load(request) {
            return Ok(outcome);
        }
        let family = Family::of(request.command(), &self.gate.rules);
        self.warm_up(request, &family)?;
        let outcome = self.run_uncached(request, &family);
        if request.is_secret {
            self.wipe_overlay(request.version, &family)?;
            return outcome.map(without_messages);
        }
        let outcome = outcome?;
        cached.store(request, &outcome, self.workspace().checkout.was_git_used())?;
        Ok(outcome)
    }

    /// Runs policy `setup` and then an order's Then, which may write outside the slot. Nothing is cached.
    pub(crate) fn run_then(
        &mut self,
        commit: &CommitId,
        command: &str,
        extra: &[(String, String)],
        may_start: &mut dyn FnMut() -> bool,
    ) -> Result<Option<CheckRun>> {
        let label = "the landed commit";
        if let Err(failure) = self.prepare_uncached(&Version::landed(Some(commit)), label)? {
            return Err(failure.into_error(self.gate, label));
        }
        if !may_start() {
            return Ok(None);
        }
        let mut variables = environment::inherited();
        variables.extend(extra.iter().map(|(name, value)| (name.into(), value.into())));
        let spec = self.job_spec(&format!("then `{command}`"), label, bash::arguments(command), variables)?;
        let job = self.execute(&JobSpec { may_write_anywhere: true, ..spec }, &mut |_, _| {})?;
        let result = if job.outcome.success() { CheckStatus::Green } else { CheckStatus::Red };
        let mut run = self.record(&job, result, false)?;
        run.output.extend(job.advice.iter().map(|advice| format!("\nThe likely cause: {advice}")));
        Ok(Some(run))
    }

    fn run_uncached(&mut self, request: &RunRequest, family: &Family) -> Result<CheckOutcome> {
        let prepared = self.prepare(request, family)?;
        self.force_rebuild_if_installing(request.command())?;
        let (variables, started_at) = (self.check_environment()?, SystemTime::now());
        let servers = if let Ok(Some(start)) = &prepared { &start.left_running[..] } else { &[] };
        let mut outcome = self.run_command(request, variables, servers)?;
        match prepared {
            Ok(Some(start)) => self.save_caches(request, family, start, &outcome, started_at)?,
            Ok(None) => {}
            Err(failure) => (outcome.failed_setup, outcome.advice) = (Some(failure.run), failure.advice),
        }
        Ok(outcome)
    }

    /// Runs the command in the slot as it is. `servers` names the programs that `setup` had left running.
    fn run_command(
        &mut self,
        request: &RunRequest,
        mut env: Variables,
        servers: &[String],
    ) -> Result<CheckOutcome> {
        let (command, report) = (request.command(), self.slot.write_report(request.report)?);
        env.extend(report.map(|path| ("FOIL_REPORT".into(), path.into())));
        let title = request.check.to_string();
        let mut spec = self.job_spec(&title, request.label, bash::arguments(command), env)?;
        (spec.is_quiet, spec.timeout) = (request.is_secret, request.timeout.unwrap_or(spec.timeout));
        let (hooks, reports) = (self.slot.private().join("results"), self.workspace().report_paths(false));
        let recorder =
            Recorder::start(&hooks, &self.slot.work(), &reports, &mut spec.variables).at(&hooks)?;
        let job = match self.execute_check(&spec)? {
            Ok(job) => job,
            Err(services) => return self.services_failed(request, services),
        };
        let (exit, files) = (job.outcome.exit, self.workspace().files());
        let output = String::from_utf8_lossy(&job.outcome.stdout);
        let reports = self.workspace().report_paths(true);
        let results = files.read_with(|tree| recorder.finish(exit, &output, &reports, tree))?;
        let results = masked(results, &spec.secrets);
        let kind = if job.outcome.timed_out {
            RunOutcome::Red
        } else {
            files.read_with(|tree| outcome::read(command, exit, &output, &results, request.files, tree))?
        };
        let result = match kind {
            RunOutcome::Green => CheckStatus::Green,
            RunOutcome::Red | RunOutcome::NoTests => CheckStatus::Red,
            RunOutcome::Broken(_) => CheckStatus::Broken,
        };
        let run = self.record(&job, result, request.is_secret)?;
        let outcome = CheckOutcome::new(run, kind, results);
        let advice = job.advice.or_else(|| services::advice(&self.gate.rules, servers, &outcome));
        Ok(CheckOutcome { advice, ..outcome })
    }

    /// Removes every trace of a version's overlay from the slot: sources, git objects and build output.
    fn wipe_overlay(&mut self, version: &Version, family: &Family) -> Result<()> {
        let fingerprint = self.fingerprint()?.digest;
        let (start, _) = self.snapshots.choose(&fingerprint, &family.name, &|_| true);
        self.current = None;
        let plain = Version { commit: version.commit.clone(), ..Version::default() };
        let restored = self.load(&plain).and_then(|()| self.restore(start));
        if restored.or_log("remove the sealed tests").is_none() {
            self.current = None;
            self.slot.empty()?;
        }
        Ok(())
    }

    /// Puts the version into the slot's git directory, unless it is there already.
    fn load(&mut self, version: &Version) -> Result<()> {
        let is_same = |other: &Version| other.commit == version.commit && other.overlay == version.overlay;
        if !self.current.as_ref().is_some_and(|(current, _)| is_same(current)) {
            self.current = None;
            let workspace = self.slot.load(&self.user_repo, version, &self.near, &self.gate.rules.cache)?;
            self.current = Some((version.clone(), workspace));
        }
        Ok(())
    }

    fn workspace(&self) -> &Workspace {
        &self.current.as_ref().expect("a version is loaded before anything runs").1
    }

    /// Borrows together the fields that saving and restoring a snapshot need.
    fn parts(&mut self) -> (&mut Workspace, &mut Snapshots, &UserRepo) {
        let (_, workspace) = self.current.as_mut().expect("a version is loaded before anything runs");
        (workspace, &mut self.snapshots, &self.user_repo)
    }

    /// Checks out the loaded version over a snapshot, or over an empty one if it is damaged. Returns the
    /// snapshot that was used, and whether the requested one was restored completely.
    fn restore(&mut self, snapshot: Snapshot) -> Result<(Snapshot, bool)> {
        self.slot.write_report(None)?;
        let (workspace, snapshots, user_repo) = self.parts();
        if let Some(is_complete) = snapshots.restore(&snapshot, workspace, user_repo)? {
            return Ok((snapshot, is_complete));
        }
        let empty = Snapshot::empty(&snapshot.fingerprint);
        snapshots.restore(&empty, workspace, user_repo).map(|_| (empty, false))
    }

    /// Identifies a version's files, whichever commit contains them.
    fn tree_id(&mut self, version: &Version) -> Result<String> {
        let mut tree = String::new();
        if let Some(commit) = &version.commit {
            if !self.trees.contains_key(commit) {
                let id = self.user_repo.git.object(commit, "").map_err(Error::missing_commit(commit))?;
                self.trees.insert(commit.clone(), id.unwrap_or_default());
            }
            tree += &self.trees[commit];
        }
        for (path, file) in &version.overlay {
            let file = file.as_ref().map(|(mode, content)| match content {
                Content::Object(id) => (mode, id.clone()),
                Content::Bytes(bytes) => (mode, format!("made {}", sha256(bytes))),
            });
            tree = sha256(format!("{tree} {path:?} {file:?}").as_bytes());
        }
        Ok(tree)
    }
}

type Variables = Vec<(std::ffi::OsString, std::ffi::OsString)>;

/// Test names and messages come from the test runners' own reports, which masking the output does not cover.
fn masked(mut results: Results, secrets: &Secrets) -> Results {
    let mask = |text: &mut String| *text = secrets.mask(text);
    for (mut test, mut outcome) in std::mem::take(&mut results.tests) {
        test.file.iter_mut().chain(&mut test.groups).chain(&mut test.case).for_each(mask);
        mask(&mut test.name);
        outcome.message = text::scrub(&secrets.mask(&outcome.message));
        // Two names may differ only in a secret, and then a pass must not hide a failure.
        if !results.status(&test).is_some_and(|known| known.is_red()) {
            results.tests.insert(test, outcome);
        }
    }
    for error in &mut results.load_errors {
        mask(&mut error.place);
        error.message = text::scrub(&secrets.mask(&error.message));
    }
    results
}

/// Only the names and outcomes of sealed tests are reported.
fn without_messages(mut outcome: CheckOutcome) -> CheckOutcome {
    outcome.results.tests.values_mut().for_each(|outcome| outcome.message.clear());
    outcome.results.load_errors.iter_mut().for_each(|error| error.message.clear());
    if let RunOutcome::Broken(cause) = &mut outcome.kind {
        *cause = "it could not run with the sealed tests".to_owned();
    }
    CheckOutcome { advice: None, ..outcome }
}

#[cfg(test)]
mod tests;
