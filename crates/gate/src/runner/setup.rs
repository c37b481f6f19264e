//! Prepares the slot with policy `setup`, which runs only if no snapshot was made from the same inputs.

use std::fs::File;
use std::io::{self, Read};
use std::time::SystemTime;

use counterfoil_model::log::OrLog;
use counterfoil_model::text;
use counterfoil_model::verdict::{CheckRun, CheckStatus};

use super::caches::Family;
use super::credentials::Credentials;
use super::{CheckRunner, RunRequest, bash};
use crate::error::At;
use crate::file_list::LINK;
use crate::slot::setup_inputs::{Accesses, Inputs, SetupContext, observe};
use crate::slot::{Origin, Snapshot};
use crate::version::Version;
use crate::{Error, Gate, Result};

/// uv rebuilds a project only if one of these has a new modification time.
const PYTHON_BUILD_FILES: [&str; 3] = ["pyproject.toml", "setup.cfg", "setup.py"];

/// On success, the snapshot that the slot now equals, if there is one.
type Prepared = Result<Option<Snapshot>, SetupFailure>;

pub(super) struct SetupFailure {
    pub(super) run: CheckRun,
    pub(super) advice: Option<String>,
}

impl SetupFailure {
    pub(super) fn into_error(self, gate: &Gate, place: &'static str) -> Error {
        let command = gate.rules.setup.clone().unwrap_or_default();
        let output = if self.run.timed_out { "it timed out".to_owned() } else { self.run.output };
        Error::Setup { command, place, output, advice: self.advice }
    }
}

struct SetupTrace {
    accesses: Option<Accesses>,
    left_running: Vec<String>,
}

/// The version to set up.
#[derive(Clone, Copy)]
struct SetupTarget<'t> {
    version: &'t Version,
    label: &'t str,
    is_secret: bool,
}

impl<'a> CheckRunner<'a> {
    pub(super) fn prepare(&mut self, request: &RunRequest, family: &Family) -> Result<Prepared> {
        let RunRequest { version, label, is_secret, .. } = *request;
        let (mut start, mut is_current) = self.choose_start(version, family)?;
        // The base goes first: only it gets the credentials, and later attempts reuse what it installs.
        if let Some(base) = self.base.clone().filter(|_| !is_current && !version.is_trusted()) {
            if let (start, false) = self.choose_start(&base, family)? {
                // A failure is reported by the check's own run on the base.
                let target = SetupTarget { version: &base, label: "the base", is_secret: false };
                self.set_up(target, start, true).map(drop)?;
            }
            (start, is_current) = self.choose_start(version, family)?;
        }
        if is_current {
            let is_complete;
            (start, is_complete) = self.restore(start)?;
            if is_complete || self.setup_command().is_none() {
                return Ok(Ok(Some(start)));
            }
        }
        // If the version's own files displaced part of a snapshot, the result suits no other version.
        let may_save = !is_secret && (!is_current || start.inputs.is_none());
        let start = if start.origin == Origin::Landed { start } else { Snapshot::empty(&start.fingerprint) };
        self.set_up(SetupTarget { version, label, is_secret }, start, may_save)
    }

    /// For a slot that is used only once.
    pub(super) fn prepare_uncached(&mut self, version: &Version, label: &str) -> Result<Prepared> {
        self.load(version)?;
        let empty = Snapshot::empty(&self.fingerprint()?.digest);
        self.set_up(SetupTarget { version, label, is_secret: false }, empty, false)
    }

    fn setup_command(&self) -> Option<&'a str> {
        self.gate.rules.setup.as_deref().filter(|setup| !setup.trim().is_empty())
    }

    /// Loads the version, and finds the snapshot to start from. True if `setup` need not run on it.
    fn choose_start(&mut self, version: &Version, family: &Family) -> Result<(Snapshot, bool)> {
        let (fingerprint, tree) = (self.fingerprint()?, self.tree_id(version)?);
        self.load(version)?;
        let context =
            SetupContext { files: self.workspace().files(), tree: &tree, tools: &fingerprint.tools };
        let has_setup = self.setup_command().is_some();
        let is_current = |snapshot: &Snapshot| {
            snapshot.inputs.as_ref().map_or(!has_setup, |inputs| inputs.are_unchanged_in(&context))
        };
        Ok(self.snapshots.choose(&fingerprint.digest, &family.name, &is_current))
    }

    /// Runs `setup` on the loaded version, with the caches of `start`.
    fn set_up(&mut self, target: SetupTarget, start: Snapshot, may_save: bool) -> Result<Prepared> {
        let (mut snapshot, _) = self.restore(start.only_caches())?;
        let Some(command) = self.setup_command() else { return Ok(Ok(None)) };
        if may_save {
            self.workspace().refresh_index()?;
        }
        if snapshot.inputs.is_some() {
            self.touch_build_files()?;
        }
        let trace = self.run_setup(target, command)?;
        let (workspace, _, user_repo) = self.parts();
        workspace.restore_tracked(user_repo)?;
        let SetupTrace { accesses, left_running } = match trace {
            Ok(trace) => trace,
            Err(failure) => return Ok(Err(failure)),
        };
        let work = self.slot.work();
        if snapshot.inputs.as_ref().is_some_and(|earlier| earlier.has_stale_copy(&work)) {
            // It mistook the copy of an older version for an up-to-date install. Without caches it cannot.
            return self.set_up(target, Snapshot::empty(&snapshot.fingerprint), may_save);
        }
        if !may_save {
            return Ok(Ok(None));
        }

        let (tools, tree) = (self.fingerprint()?.tools, self.tree_id(target.version)?);
        let rules = &self.gate.rules;
        let (workspace, snapshots, _) = self.parts();
        if !snapshots.try_capture(&mut snapshot, workspace, true) {
            return Ok(Ok(None));
        }
        let context = SetupContext { files: workspace.files(), tree: &tree, tools: &tools };
        let mut inputs = Inputs::of(rules, &context, accesses, snapshot.inputs.as_ref())?;
        inputs.find_copies(&work, workspace.files(), &snapshots.cached_files(&snapshot)?);
        (snapshot.inputs, snapshot.left_running, snapshot.tree) = (Some(inputs), left_running, tree);
        snapshot.origin = if target.version.is_trusted() { Origin::Landed } else { Origin::UnlandedSetup };
        snapshots.add(snapshot.clone())?;
        Ok(Ok(Some(snapshot)))
    }

    fn run_setup(&mut self, target: SetupTarget, command: &str) -> Result<Result<SetupTrace, SetupFailure>> {
        let credentials = Credentials::of(&self.gate.rules, target.version.is_trusted());
        let variables = [self.check_environment()?, credentials.variables.clone()].concat();
        // A server keeps the descriptors that it inherits, so descriptor 9 identifies it.
        let (mut names, file) = self.scratch_file()?;
        let script = format!(
            "{} 9>>{file}; status=$?
            for process in /proc/[0-9]*; do
                [ $process/fd/9 -ef {file} ] && read -r name <$process/comm && echo \"$name\" >>{file}
            done 2>/dev/null
            exit $status",
            bash::line(&self.user_repo, &bash::arguments(command))
        );
        let title = format!("setup `{command}`");
        let mut spec = self.job_spec(&title, target.label, vec!["-c".into(), script], variables)?;
        spec.secrets = spec.secrets.and(credentials.secrets.clone());
        spec.is_quiet = target.is_secret || credentials.has_secrets;
        let started = names.as_file().metadata().and_then(|metadata| metadata.modified()).at(names.path())?;

        let home = self.slot.private().join("home");
        credentials.install(&home)?;
        let (work, files) = (self.slot.work(), self.workspace().files().clone());
        let (job, accesses) = observe(&work, &files, |poll| self.execute(&spec, &mut |_, _| poll()));
        if credentials.has_secrets {
            credentials.remove_from(&home, &self.workspace().changed_since(started, false)?)?;
        }
        let job = job?;
        if !job.outcome.success() {
            let run = self.record(&job, CheckStatus::Red, target.is_secret)?;
            let advice = credentials.advice(&self.gate.rules, command, &run.output).or(job.advice);
            return Ok(Err(SetupFailure { run, advice }));
        }
        let listed = io::read_to_string(names.by_ref().take(1000)).or_log("list servers").unwrap_or_default();
        let mut left_running: Vec<_> = listed.lines().map(|name| text::one_line(name, 40)).collect();
        left_running.dedup();
        Ok(Ok(SetupTrace { accesses, left_running }))
    }

    /// Keeps a check that installs the project itself from getting an older version's build.
    pub(super) fn force_rebuild_if_installing(&self, command: &str) -> Result<()> {
        let has = |wanted| command.split_whitespace().any(|word| word == wanted);
        if has("uv") && (has("install") || has("--no-editable")) { self.touch_build_files() } else { Ok(()) }
    }

    fn touch_build_files(&self) -> Result<()> {
        let files = self.workspace().files().iter().filter(|(_, entry)| entry.mode != LINK);
        let paths = files.filter_map(|(path, _)| Some(self.slot.work().join(str::from_utf8(path).ok()?)));
        paths.filter(|path| PYTHON_BUILD_FILES.iter().any(|name| path.ends_with(name))).try_for_each(|path| {
            File::open(&path).and_then(|file| file.set_modified(SystemTime::now())).at(&path)
        })
    }
}
