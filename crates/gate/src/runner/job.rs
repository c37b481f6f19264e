//! Starts one job in the slot, inside the sandbox, and records how it ended.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use counterfoil_model::id::sha256;
use counterfoil_model::text::{self, Secrets};
use counterfoil_model::verdict::{CheckRun, CheckStatus, Isolation};
use counterfoil_sandbox::process::{Job, JobOutcome};
use counterfoil_sandbox::{Sandbox, SandboxKind, SandboxPolicy};

use super::environment::SlotEnvironment;
use super::{CheckRunner, Variables, bash};
use crate::error::At;
use crate::{Error, Progress, Result, disk};

const OUTPUT_CAP_BYTES: usize = 8 << 20;
const TAIL_LINES: usize = 40;
const TAIL_BYTES: usize = 3000;

/// Gets a job's raw output, and an empty slice in each quiet second.
type Watcher<'w> = &'w mut dyn FnMut(&Job, &[u8]);

/// What to run, and how.
#[derive(Clone)]
pub(super) struct JobSpec {
    /// For example, ``run: `cargo test` on the base``.
    pub(super) title: String,
    /// The arguments of bash.
    pub(super) arguments: Vec<String>,
    pub(super) variables: Variables,
    pub(super) secrets: Secrets,
    pub(super) timeout: Duration,
    /// Its output is not shown while it runs.
    pub(super) is_quiet: bool,
    pub(super) may_write_anywhere: bool,
    /// The folders of the user's checkout that it may read.
    pub(super) borrowed: Vec<PathBuf>,
}

pub(super) struct FinishedJob {
    /// With secrets masked.
    pub(super) outcome: JobOutcome,
    /// What to do if the sandbox is the likely cause of a failure.
    pub(super) advice: Option<String>,
}

/// The further folders that a job may read, and whether it may write anywhere.
pub(super) type Access = (Vec<PathBuf>, bool);

/// Everything that a run depends on besides the version and the command. It is the same in every slot.
#[derive(Clone)]
pub(super) struct Fingerprint {
    kind: SandboxKind,
    /// A digest of the environment, the sandbox, and the policy that affects the caches.
    pub(super) digest: String,
    /// A digest of when each folder on `PATH` last changed, and of the variables that only `setup` gets.
    pub(super) tools: String,
}

impl CheckRunner<'_> {
    /// Prepares the home folder, and returns the environment of checks, not yet adapted to the slot.
    pub(super) fn check_environment(&self) -> Result<Variables> {
        let private = self.slot.private();
        let variables = counterfoil_sandbox::environment::for_checks(&private, &self.gate.rules.env);
        self.gate.rules.confinement.link_into_home(&private)?;
        variables.map_err(Error::Environment)
    }

    /// The first call verifies the sandbox.
    pub(super) fn fingerprint(&mut self) -> Result<Fingerprint> {
        if let Some(known) = &self.fingerprint {
            return Ok(known.clone());
        }
        let (rules, work, mut variables) = (&self.gate.rules, self.slot.work(), self.check_environment()?);
        let slot =
            SlotEnvironment { user_repo: &self.user_repo, work: &work, own_venv: None, may_borrow: true };
        let kind = self.sandbox(slot.redirect(&mut variables), false)?.kind();

        // Shells and version managers keep making new links to the same folders.
        let (mut folders, mut changes) = (Vec::<PathBuf>::new(), Vec::new());
        let path = variables.iter().filter(|(name, _)| name == "PATH");
        for entry in path.flat_map(|(_, value)| env::split_paths(value)) {
            if entry.is_relative() || entry.starts_with(&self.slot.dir) {
                folders.push(entry);
            } else if let Some(real) = entry.canonicalize().ok().filter(|real| !folders.contains(real)) {
                changes.push(real.metadata().and_then(|metadata| metadata.modified()).ok());
                folders.push(real);
            }
        }
        variables.retain(|(name, _)| name != "PATH");
        let policy = (&rules.setup, &rules.setup_env, &rules.cache, &rules.confinement.readable);
        let described = format!("{:?}", (env!("CARGO_PKG_VERSION"), kind, variables, folders, policy));
        let passed: Vec<_> =
            rules.setup_env.iter().filter(|entry| !entry.contains('=')).map(env::var_os).collect();
        let found = Fingerprint {
            kind,
            digest: sha256(described.replace(&*self.slot.dir.to_string_lossy(), "").as_bytes()),
            tools: sha256(format!("{:?}", (changes, passed)).as_bytes()),
        };
        Ok(self.fingerprint.insert(found).clone())
    }

    /// Adapts `variables` to the version that is checked out, which `label` names.
    pub(super) fn job_spec(
        &mut self,
        title: &str,
        label: &str,
        arguments: Vec<String>,
        mut variables: Variables,
    ) -> Result<JobSpec> {
        let (rules, work) = (&self.gate.rules, self.slot.work());
        let may_borrow = self.fingerprint()?.kind != SandboxKind::None;
        let files = self.workspace().files();
        // A committed `.venv` is the worker's, and must not shadow any tool.
        let is_from_setup = rules.setup.is_some() && !files.contains(b".venv");
        let own_venv =
            Some(work.join(".venv")).filter(|venv| is_from_setup && venv.join("pyvenv.cfg").exists());
        let slot = SlotEnvironment { user_repo: &self.user_repo, work: &work, own_venv, may_borrow };
        let borrowed = slot.redirect(&mut variables);
        slot.shadow_installed_copies(&mut variables, files);
        Ok(JobSpec {
            title: format!("{} on {label}", text::one_line(title, 200)),
            arguments,
            secrets: Secrets::of_job(&variables, &rules.env),
            variables,
            timeout: rules.check_timeout,
            is_quiet: false,
            may_write_anywhere: false,
            borrowed,
        })
    }

    pub(super) fn execute(&mut self, spec: &JobSpec, watch: Watcher) -> Result<FinishedJob> {
        let readable = [spec.borrowed.clone(), self.workspace().checkout.alternates()].concat();
        let sandbox = self.sandbox(readable, spec.may_write_anywhere)?;
        let job =
            Job::new(bash::program(&self.user_repo), self.slot.work()).args(&spec.arguments).merge_stderr();
        let job = job.envs(spec.variables.clone()).timeout(spec.timeout).output_cap(OUTPUT_CAP_BYTES);
        let progress = self.gate.progress;
        progress(Progress::Started { what: &spec.title });
        let outcome = sandbox.run_watched(&job, &mut |bytes| {
            watch(&job, bytes);
            progress(Progress::Output(if spec.is_quiet { &[] } else { bytes }));
        });
        progress(Progress::Finished);
        let outcome = outcome?;
        let obstacle = sandbox.obstacle(&job, &outcome);
        Ok(FinishedJob {
            advice: obstacle.map(|obstacle| self.gate.rules.confinement.advice(&obstacle)),
            // Masked here, so that no finding, excerpt or log can contain a secret.
            outcome: JobOutcome { stdout: spec.secrets.mask_bytes(&outcome.stdout), ..outcome },
        })
    }

    /// A file that a job can write, and its quoted path. Read it through the handle: the path may become a link.
    pub(super) fn scratch_file(&self) -> Result<(tempfile::NamedTempFile, String)> {
        let folder = self.slot.private().join("tmp");
        let file = tempfile::NamedTempFile::new_in(&folder).at(&folder)?;
        let word = bash::quote(&file.path().to_string_lossy());
        Ok((file, word))
    }

    fn sandbox(&mut self, readable: Vec<PathBuf>, may_write_anywhere: bool) -> Result<Sandbox> {
        let access = (readable, may_write_anywhere);
        if let Some((_, sandbox)) = self.sandbox.as_ref().filter(|(known, _)| *known == access) {
            return Ok(sandbox.clone());
        }
        let (gate, user_repo) = (self.gate, &self.user_repo);
        let writable = vec![self.slot.work(), self.slot.private()];
        writable.iter().try_for_each(|folder| fs::create_dir_all(folder).at(folder))?;
        let own = [&user_repo.common_dir, &gate.slots, &gate.logs].into_iter();
        let usual = [counterfoil_git::object_folders(&user_repo.objects()), vec![self.slot.dir.clone()]];
        let sandbox = gate.rules.confinement.sandbox(SandboxPolicy {
            secret: gate.secret.clone(),
            hidden: gate.hidden.iter().chain(&user_repo.worktrees).chain(own).cloned().collect(),
            readable: [access.0.clone(), usual.concat()].concat(),
            writable,
            write_anywhere: may_write_anywhere,
            ..SandboxPolicy::default()
        })?;
        if self.isolation != Isolation::None {
            self.isolation = match sandbox.kind() {
                SandboxKind::Bubblewrap => Isolation::Bubblewrap,
                SandboxKind::Landlock => Isolation::Landlock,
                SandboxKind::Seatbelt => Isolation::Seatbelt,
                SandboxKind::None => Isolation::None,
            };
        }
        self.sandbox = Some((access, sandbox.clone()));
        Ok(sandbox)
    }

    /// Logs the output and keeps its end, unless the run is secret.
    pub(super) fn record(&self, job: &FinishedJob, result: CheckStatus, is_secret: bool) -> Result<CheckRun> {
        let JobOutcome { exit, timed_out, duration, ref stdout, .. } = job.outcome;
        let mut output = String::new();
        if result != CheckStatus::Green && !is_secret {
            // Scrubbing comes before the last cut, which could leave half a secret unrecognisable.
            let end = &stdout[stdout.len().saturating_sub(64 << 10)..];
            let end = text::strip_ansi(&String::from_utf8_lossy(end));
            let end = end.replace(&format!("{}/", self.slot.work().display()), "");
            output = text::tail(&text::terminal(&text::scrub(&end)), TAIL_LINES, TAIL_BYTES);
        }
        let output_sha256 = (!is_secret).then(|| disk::store_log(&self.gate.logs, stdout)).transpose()?;
        let duration_ms = duration.as_millis() as u64;
        Ok(CheckRun { result, exit, timed_out, duration_ms, output_sha256, output })
    }
}
