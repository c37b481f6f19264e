//! Runs commands on one version after another, in one slot and inside the sandbox.
//!
//! Every run starts from the version's own files and from caches that only landed code has written. It
//! says how each run ended. What that means for the work is decided in `judge` and `control`.

mod caches;
mod job;
mod logins;
mod reuse;
mod services;
mod setup;
mod surroundings;

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use counterfoil_model::id::sha256;
use counterfoil_model::scope::Scope;
use counterfoil_model::text::{self, Secrets};
use counterfoil_model::verdict::{Colour, Isolation, Run};
use counterfoil_toolchain::outcome::{self, RunOutcome};
use counterfoil_toolchain::recorder::Recorder;
use counterfoil_toolchain::results::Results;

use self::caches::Family;
use self::job::{Confined, Launch};
use self::reuse::Stored;
use self::setup::Prepared;
use self::surroundings::Surroundings;
use crate::environment::{self, Variables};
use crate::error::At;
use crate::host::Host;
use crate::listing::Listing;
use crate::slot::{Loaded, Slot, Snapshot, Snapshots};
use crate::version::{Content, Version};
use crate::{Error, Gate, shell};

pub(crate) struct Bench<'a> {
    gate: &'a Gate<'a>,
    host: Host,
    /// It comes before the slot, so that it is written while the slot is still locked.
    snapshots: Snapshots,
    slot: Slot,
    /// Of a commit that the staged versions differ little from.
    near: Listing,
    /// The landed commit on which caches are warmed.
    base: Option<Version>,
    /// The version that the slot holds.
    held: Option<(Version, Loaded)>,
    /// By commit.
    trees: HashMap<String, String>,
    confined: Option<Confined>,
    surroundings: Option<Surroundings>,
    isolation: Isolation,
}

/// One run of one check.
pub(crate) struct Ran {
    pub(crate) run: Run,
    pub(crate) reading: RunOutcome,
    pub(crate) results: Results,
    /// Policy `setup` failed on this version. The command ran all the same.
    pub(crate) failed_setup: Option<Run>,
    /// What to do if the sandbox is the likely cause of the failure.
    pub(crate) advice: Option<String>,
}

/// One command to run on one version.
#[derive(Clone, Copy)]
pub(crate) struct Request<'r> {
    pub(crate) version: &'r Version,
    /// "the base", for example.
    pub(crate) place: &'static str,
    /// The check as the order writes it.
    pub(crate) what: &'r str,
    pub(crate) command: &'r str,
    pub(crate) report: Option<&'r [u8]>,
    /// The order's scope.
    pub(crate) files: &'r Scope,
    /// Whether an earlier result for the same tree and command will do.
    pub(crate) may_reuse: bool,
    /// In place of policy `check-timeout`.
    pub(crate) timeout: Option<Duration>,
    /// The version holds sealed tests. Neither they nor the output may be shown, logged or left behind.
    pub(crate) is_secret: bool,
}

impl<'a> Bench<'a> {
    pub(crate) fn open(gate: &'a Gate<'a>, near: &Listing) -> Result<Self, Error> {
        let host = Host::of(&gate.repo, &gate.common_dir)?;
        let slot = Slot::acquire(&gate.slots, &host, gate.progress)?;
        Ok(Self {
            gate,
            host,
            snapshots: slot.snapshots(),
            slot,
            near: near.copy(),
            base: None,
            held: None,
            trees: HashMap::new(),
            confined: None,
            surroundings: None,
            isolation: Isolation::NotNeeded,
        })
    }

    /// Names the version without the work. If its commit has landed, caches are warmed on that.
    pub(crate) fn set_base(&mut self, base: &Version) {
        self.base =
            base.commit.as_deref().filter(|_| base.is_landed).map(|commit| Version::landed(Some(commit)));
    }

    /// The weakest confinement of any run so far.
    pub(crate) fn isolation(&self) -> Isolation {
        self.isolation
    }

    pub(crate) fn run(&mut self, request: &Request) -> Result<Ran, Error> {
        let stored = Stored::of(self, request)?;
        if let Some(ran) = stored.recall(request) {
            return Ok(ran);
        }
        let family = Family::of(request.command, &self.gate.rules);
        self.warm_up(request, &family)?;
        let ran = self.run_afresh(request, &family);
        if request.is_secret {
            self.forget_secrets(request.version, &family)?;
            return ran.map(without_text);
        }
        let ran = ran?;
        stored.remember(request, &ran, self.loaded().was_git_used())?;
        Ok(ran)
    }

    /// Runs policy `setup` and then an order's Then, which may reach beyond the slot. Nothing is saved.
    pub(crate) fn then(
        &mut self,
        commit: &str,
        command: &str,
        extra: &[(String, String)],
        may_start: &mut dyn FnMut() -> bool,
    ) -> Result<Option<Run>, Error> {
        let place = "the landed commit";
        if let Some(failed) = self.prepare_once(&Version::landed(Some(commit)), place)? {
            self.gate.require_setup(Some(&failed.run), failed.advice.as_deref(), place)?;
        }
        if !may_start() {
            return Ok(None);
        }
        let mut variables = environment::callers();
        variables.extend(extra.iter().map(|(name, value)| (name.into(), value.into())));
        let what = format!("then `{command}`");
        let launch =
            Launch { is_wide: true, ..self.launch(&what, place, shell::arguments(command), variables)? };
        let ended = self.execute(&launch, &mut |_, _| {})?;
        let mut run = self.record(&ended.outcome, ended.colour(), false)?;
        run.output.extend(ended.advice.iter().map(|advice| format!("\nThe likely cause: {advice}")));
        Ok(Some(run))
    }

    fn run_afresh(&mut self, request: &Request, family: &Family) -> Result<Ran, Error> {
        let Prepared { start, failed } = self.prepare(request, family)?;
        self.prepare_to_install(request.command)?;
        let variables = self.scrubbed()?;
        let begun = SystemTime::now();
        let mut ran =
            self.check(request, variables, start.as_ref().map_or(&[], |start| &start.left_running))?;
        if let Some(failed) = failed {
            (ran.failed_setup, ran.advice) = (Some(failed.run), failed.advice);
        }
        if let Some(start) = start {
            self.save_caches(request, family, start, &ran, begun)?;
        }
        Ok(ran)
    }

    /// Runs the command in the slot as it is. `left_running` names what `setup` had tried to leave for it.
    fn check(
        &mut self,
        request: &Request,
        mut variables: Variables,
        left_running: &[String],
    ) -> Result<Ran, Error> {
        variables.extend(self.slot.give(request.report)?.map(|report| ("FOIL_REPORT".into(), report.into())));
        let mut launch =
            self.launch(request.what, request.place, shell::arguments(request.command), variables)?;
        (launch.is_quiet, launch.timeout) = (request.is_secret, request.timeout.unwrap_or(launch.timeout));
        let hooks = self.slot.private().join("results");
        let places = self.loaded().report_places(false);
        let recorder =
            Recorder::start(&hooks, &self.slot.work(), &places, &mut launch.variables).at(&hooks)?;
        let ended = match self.execute_with_services(&launch)? {
            Ok(ended) => ended,
            Err(failed) => return self.blame_services(request, failed),
        };
        let (outcome, files) = (&ended.outcome, self.loaded().files());
        let output = String::from_utf8_lossy(&outcome.stdout);
        let places = self.loaded().report_places(true);
        let results = files.consult(|tree| recorder.finish(outcome.exit, &output, &places, tree))?;
        let results = masked(results, &launch.secrets);
        let reading = if outcome.timed_out {
            RunOutcome::Red
        } else {
            files.consult(|tree| {
                outcome::read(request.command, outcome.exit, &output, &results, request.files, tree)
            })?
        };
        let colour = match reading {
            RunOutcome::Green => Colour::Green,
            RunOutcome::Red | RunOutcome::NoTests => Colour::Red,
            RunOutcome::Broken(_) => Colour::Broken,
        };
        let run = self.record(outcome, colour, request.is_secret)?;
        let about_servers = || services::advice(&self.gate.rules, left_running, &run, &results);
        let advice = ended.advice.clone().or_else(about_servers);
        Ok(Ran { run, reading, results, failed_setup: None, advice })
    }

    /// Leaves nothing of a version's laid files in the slot: no source, no git object and nothing built from them.
    fn forget_secrets(&mut self, version: &Version, family: &Family) -> Result<(), Error> {
        let surroundings = self.surroundings()?.digest;
        let (start, _) = self.snapshots.choose(&surroundings, &family.name, &|_| true);
        let plain = Version::at(version.commit.as_deref());
        self.held = None;
        self.hold(&plain).and_then(|()| self.restore(start)).map(drop).or_else(|_| {
            self.held = None;
            self.slot.empty()
        })
    }

    /// Puts the version into the slot's git directory, unless it is there.
    fn hold(&mut self, version: &Version) -> Result<(), Error> {
        let is_same = |held: &Version| (&held.commit, &held.laid) == (&version.commit, &version.laid);
        if !self.held.as_ref().is_some_and(|(held, _)| is_same(held)) {
            self.held = None;
            let loaded = self.slot.load(&self.host, version, &self.near, &self.gate.rules.cache)?;
            self.held = Some((version.clone(), loaded));
        }
        Ok(())
    }

    fn loaded(&self) -> &Loaded {
        &self.held.as_ref().expect("a version is held before anything runs").1
    }

    /// What a snapshot is made from and put back into.
    fn parts(&mut self) -> (&mut Loaded, &mut Snapshots, &Host) {
        let (_, loaded) = self.held.as_mut().expect("a version is held before anything runs");
        (loaded, &mut self.snapshots, &self.host)
    }

    /// Checks the held version out over a snapshot, or over none if that is damaged. Returns the one that
    /// it used, and whether that is all of the one that was asked for.
    fn restore(&mut self, snapshot: Snapshot) -> Result<(Snapshot, bool), Error> {
        self.slot.give(None)?;
        let (loaded, snapshots, host) = self.parts();
        if let Some(is_whole) = snapshots.restore(&snapshot, loaded, host)? {
            return Ok((snapshot, is_whole));
        }
        let empty = Snapshot::empty(&snapshot.surroundings);
        snapshots.restore(&empty, loaded, host).map(|_| (empty, false))
    }

    /// Names a version's files, whichever commit holds them.
    fn tree(&mut self, version: &Version) -> Result<String, Error> {
        let mut tree = String::new();
        if let Some(commit) = &version.commit {
            if !self.trees.contains_key(commit) {
                let missing = |cause: counterfoil_git::Error| Error::Missing {
                    what: format!("commit {commit}"),
                    cause: cause.to_string(),
                };
                self.trees.insert(
                    commit.clone(),
                    self.host.git.object(commit, "").map_err(missing)?.unwrap_or_default(),
                );
            }
            tree += &self.trees[commit];
        }
        for (path, file) in &version.laid {
            let file = file.as_ref().map(|(mode, content)| match content {
                Content::Stored(id) => (mode, id.clone()),
                Content::Made(bytes) => (mode, format!("made {}", sha256(bytes))),
            });
            tree = sha256(format!("{tree} {path:?} {file:?}").as_bytes());
        }
        Ok(tree)
    }
}

/// Whether nothing in the version is still to be judged.
fn is_trusted(version: &Version) -> bool {
    version.is_landed && version.laid.is_empty()
}

/// Names and messages come from the runners' own records, and not from the masked output.
fn masked(mut results: Results, secrets: &Secrets) -> Results {
    let mask = |words: &mut String| *words = secrets.mask(words);
    let tests = std::mem::take(&mut results.tests);
    for (mut test, mut outcome) in tests {
        test.file
            .iter_mut()
            .chain(&mut test.groups)
            .chain([&mut test.name])
            .chain(&mut test.case)
            .for_each(mask);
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

/// Of sealed tests, only names and outcomes are told.
fn without_text(mut ran: Ran) -> Ran {
    ran.results.tests.values_mut().for_each(|outcome| outcome.message.clear());
    ran.results.load_errors.iter_mut().for_each(|error| error.message.clear());
    if let RunOutcome::Broken(cause) = &mut ran.reading {
        *cause = "it could not run with the sealed tests".to_owned();
    }
    Ran { advice: None, ..ran }
}

#[cfg(test)]
mod tests;
