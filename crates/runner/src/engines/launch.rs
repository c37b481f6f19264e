//! Runs an engine once, confined, and reads what came of it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::Duration;

use counterfoil_hosts::Preset;
use counterfoil_hosts::engine::{EngineAccess, PresetSettings, UnreadableSettings};
use counterfoil_local::io_error::IoContext;
use counterfoil_local::{Home, outside, user_file};
use counterfoil_model::attempt::Failure;
use counterfoil_model::engine::instruction;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::hex;
use counterfoil_model::text::{Secrets, decode_lossy};
use counterfoil_sandbox::process::{Job, JobOutcome};
use counterfoil_sandbox::{Sandbox, SandboxKind, environment};

use super::confine::{Bounds, PresetPaths};
use super::output::CAP;
use super::private_folder::PrivateFolder;
use super::reading::{self, Ending, Reading};
use super::{Engine, Engines, output};

/// An engine that has printed this much is stuck in a loop.
const FLOOD: usize = 1 << 30;

/// Where an engine runs, and what it sees from there.
#[derive(Debug, Default)]
pub struct Cell {
    pub work: PathBuf,
    /// Its home and temporary files.
    pub private: PathBuf,
    pub is_read_only: bool,
    pub readable: Vec<PathBuf>,
    pub bounds: Bounds,
    /// A limit below the engine's own.
    pub timeout: Option<Duration>,
}

#[derive(Debug)]
pub struct Ran {
    pub reading: Reading,
    pub stderr: String,
    pub duration: Duration,
    /// The kind of sandbox, or `none`.
    pub isolation: &'static str,
    pub exit: Option<i32>,
    /// The caller ended it.
    pub was_called_off: bool,
    /// What it was given. They are masked in all of the above.
    pub secrets: Secrets,
}

impl Ran {
    /// Masks secrets that became known only during the run.
    fn mask(&mut self, more: Secrets) {
        let detail = self.reading.failure.as_mut().map(|(_, detail)| detail);
        for text in detail.into_iter().chain([&mut self.reading.report, &mut self.stderr]) {
            *text = more.mask(text);
        }
        self.secrets = std::mem::take(&mut self.secrets).and(more);
    }
}

/// The one bench that every engine is put through.
#[derive(Debug)]
pub struct Exercise {
    pub ran: Ran,
    pub made_file: bool,
}

impl Engines {
    /// `go_on` is asked about once a second.
    pub fn launch(
        &self,
        engine: &Engine,
        cell: &Cell,
        instruction: &str,
        go_on: &dyn Fn() -> bool,
    ) -> Result<Ran> {
        let (variables, settings) = variables(engine, &cell.bounds.env)?;
        let env = environment::for_checks(&cell.private, &variables).at("prepare", &cell.private)?;
        let secrets = Secrets::of_job(&env, &[&cell.bounds.env[..], &engine.env].concat());
        let Some((preset, settings)) = engine.preset.zip(settings) else {
            let sandbox = self.confine(engine, cell, &PresetPaths::default())?;
            let job =
                Job::new("/bin/sh", &cell.work).args(["-c", engine.command.as_deref().unwrap_or_default()]);
            return Ok(Self::watch(engine, cell, &sandbox, job.envs(env).stdin(instruction), secrets, go_on));
        };
        let mut folder = PrivateFolder::create(&self.home, &settings)?;
        let secrets = secrets.and(settings.secrets()).and(folder.secrets());
        let named = engine.args.iter().filter_map(|arg| arg.rsplit('=').next()).map(PathBuf::from);
        let readable = named.filter(|path| path.is_absolute() && path.is_file()).chain(settings.readable);
        let paths = PresetPaths { readable: readable.collect(), writable: vec![folder.path()] };
        let ran = link_aws(&folder.path(), &cell.private).and_then(|()| {
            let sandbox = self.confine(engine, cell, &paths)?;
            let words = preset.command_line(EngineAccess {
                is_confined: sandbox.kind() != SandboxKind::None,
                is_read_only: cell.is_read_only,
            });
            let job = Job::new(words[0], &cell.work).args(&words[1..]).args(&engine.args).stdin(instruction);
            let job = job.envs(env).env(preset.folder_variable(), folder.path());
            let mut ran = folder.while_syncing(|| Self::watch(engine, cell, &sandbox, job, secrets, go_on));
            ran.mask(folder.secrets());
            Ok(ran)
        });
        folder.finish().and(ran)
    }

    /// Hands back the tokens that engines refreshed just before their runner was killed.
    pub(crate) fn recover_logins(&self) -> Result<()> {
        PrivateFolder::recover(&self.home)
    }

    fn watch(
        engine: &Engine,
        cell: &Cell,
        sandbox: &Sandbox,
        job: Job,
        secrets: Secrets,
        go_on: &dyn Fn() -> bool,
    ) -> Ran {
        let timeout = engine.timeout().min(cell.timeout.unwrap_or(Duration::MAX));
        let job = job.timeout(timeout).output_cap(CAP);
        let (mut printed, mut stopped_for, mut was_called_off) = (0, None, false);
        let mut asked = std::time::Instant::now();
        let mut watch = |output: &[u8]| {
            printed += output.len();
            let flood = || {
                (printed > FLOOD).then(|| (Failure::Crash, format!("it printed over {} MiB", FLOOD >> 20)))
            };
            let retrying = engine
                .preset
                .and_then(|_| reading::is_retrying_in_vain(engine.preset, &String::from_utf8_lossy(output)));
            stopped_for = stopped_for.take().or(retrying).or_else(flood);
            if asked.elapsed() >= Duration::from_secs(1) {
                (asked, was_called_off) = (std::time::Instant::now(), was_called_off || !go_on());
            }
            job.cancel.store(was_called_off || stopped_for.is_some(), Ordering::Relaxed);
        };
        let outcome = sandbox.run_watched(&job, &mut watch);
        let exit = outcome.as_ref().ok().and_then(|outcome| outcome.exit);
        let (mut reading, stderr, duration) = match outcome {
            Ok(outcome) => {
                // A preset's stdout is a stream of records, and only one of them is its report.
                let text = engine.preset.is_none().then(|| output::text(&outcome.stdout)).transpose();
                let stdout = match &text {
                    Ok(Some(text)) => secrets.mask(text),
                    Ok(None) => secrets.mask(&String::from_utf8_lossy(&outcome.stdout)),
                    Err(_) => secrets.mask(&decode_lossy(&outcome.stdout)),
                };
                let stderr = secrets.mask(&decode_lossy(&outcome.stderr));
                let ending = Ending {
                    exit: outcome.exit,
                    timed_out: outcome.timed_out,
                    stdout: &stdout,
                    stderr: &stderr,
                };
                let mut reading = reading::read(engine.preset, ending);
                if let Err(cause) = text {
                    let detail = format!("its report cannot be read: {cause}; print it as UTF-8");
                    reading.report.clear();
                    reading.failure.get_or_insert((Failure::Empty, detail));
                }
                blame_sandbox(&mut reading, engine, cell, sandbox, &job, &outcome);
                (reading, stderr, outcome.duration)
            }
            // A CLI that is not installed says nothing about the order.
            Err(error) => (
                Reading { failure: Some((Failure::Unavailable, error.to_string())), ..Reading::default() },
                String::new(),
                Duration::ZERO,
            ),
        };
        // Once more, since JSON escapes some characters.
        reading.report = secrets.mask(&reading.report);
        reading.failure =
            stopped_for.or(reading.failure).map(|(class, detail)| (class, secrets.mask(&detail)));
        Ran { reading, stderr, duration, isolation: sandbox.kind().name(), exit, was_called_off, secrets }
    }

    /// Runs an engine in an empty folder, with `hidden` out of its sight, or not at all.
    pub fn run_blind(&self, engine: &Engine, instruction: &str, hidden: &[PathBuf]) -> Result<Ran> {
        let cell = Cell { bounds: Bounds { hidden: hidden.into(), ..Bounds::default() }, ..Cell::default() };
        let (mut ran, ()) = self.run_apart(engine, instruction, cell, |_| ())?;
        ran.reading.failure = ran
            .reading
            .failure
            .or_else(|| ran.reading.report.is_empty().then(|| reading::idle("", &ran.stderr)).flatten());
        Ok(ran)
    }

    /// Runs an engine in a new, empty folder. `look` sees what it left there.
    pub(super) fn run_apart<T>(
        &self,
        engine: &Engine,
        instruction: &str,
        mut cell: Cell,
        look: impl FnOnce(&Path) -> T,
    ) -> Result<(Ran, T)> {
        let scratch = self.home.cache.join(format!("apart-{}", hex(&outside::random::<8>()?)));
        let (work, private) = (scratch.join("work"), scratch.join("private"));
        Home::make_private(&work)?;
        cell.bounds.hidden.push(self.home.cache.clone());
        let ran = self.launch(engine, &Cell { work: work.clone(), private, ..cell }, instruction, &|| true);
        let seen = look(&work);
        remove_folder(&scratch);
        Ok((ran?, seen))
    }

    /// The file's name and content are random, so no engine passes by rote.
    pub fn exercise(&self, engine: &Engine, bounds: &Bounds) -> Result<Exercise> {
        let (file, word) =
            (format!("hello-{}.txt", hex(&outside::random::<3>()?)), hex(&outside::random::<4>()?));
        let holds_word = |work: &Path| {
            let is_plain = fs::symlink_metadata(work.join(&file))
                .is_ok_and(|about| about.is_file() && about.len() < 1 << 20);
            is_plain && fs::read_to_string(work.join(&file)).is_ok_and(|text| text.contains(&word))
        };
        let (mut ran, made_file) = self.run_apart(
            engine,
            &instruction::exercise(&file, &word),
            Cell { bounds: bounds.clone(), ..Cell::default() },
            holds_word,
        )?;
        let idle = (!made_file).then(|| reading::idle(&ran.reading.report, &ran.stderr)).flatten();
        ran.reading.failure = ran.reading.failure.or(idle);
        Ok(Exercise { ran, made_file })
    }
}

/// Says so if the sandbox is the likely cause of a crash.
fn blame_sandbox(
    reading: &mut Reading,
    engine: &Engine,
    cell: &Cell,
    sandbox: &Sandbox,
    job: &Job,
    outcome: &JobOutcome,
) {
    if outcome.exceeded.is_some() {
        reading.failure = Some((Failure::Crash, String::new()));
    }
    let Some((Failure::Crash, detail)) = &mut reading.failure else { return };
    // A preset prints its whole conversation, with every path that the model tried.
    let stdout = if engine.preset.is_some() { Vec::new() } else { outcome.stdout.clone() };
    if let Some(obstacle) = sandbox.obstacle(job, &JobOutcome { stdout, ..outcome.clone() }) {
        let advice = cell.bounds.confinement.advice(&obstacle);
        *detail = if detail.is_empty() { advice } else { format!("{detail}; {advice}") };
    }
}

/// Every variable that an engine is passed beyond those of a check, as `NAME` or `NAME=value`, and a
/// preset's settings. `policy` is the team's own list.
fn variables(engine: &Engine, policy: &[String]) -> Result<(Vec<String>, Option<PresetSettings>)> {
    let named = [policy, &engine.env].concat();
    let unreadable = |UnreadableSettings { path, source }| {
        Error::new(
            ErrorCode::BadEngine,
            format!("cannot read {}: {}", path.display(), user_file::complaint(source)),
        )
        .hint("fix that file: a preset takes its login and its provider from there")
    };
    let settings =
        engine.preset.map(|preset| preset.read_settings(&named)).transpose().map_err(unreadable)?;
    let own = settings.iter().flat_map(|settings| &settings.variables);
    let is_passed = |entry: &String| settings.is_none() || !Preset::withholds(entry);
    let all = own.map(|(name, value)| format!("{name}={value}")).chain(named).filter(is_passed).collect();
    Ok((all, settings))
}

/// AWS's libraries look for a single sign-on only under the home folder.
fn link_aws(settings: &Path, private: &Path) -> Result<()> {
    let (folder, link) = (settings.join(".aws"), private.join("home/.aws"));
    if folder.is_dir() {
        let _ = fs::remove_file(&link);
        remove_folder(&link);
        std::os::unix::fs::symlink(folder, &link).at("create", &link)?;
    }
    Ok(())
}

/// Some toolchains leave read-only folders behind.
pub(crate) fn remove_folder(folder: &Path) {
    if fs::remove_dir_all(folder).is_err() && folder.is_dir() {
        let _ = Job::new("chmod", "/")
            .args(["-R", "u+rwX"])
            .arg(folder)
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .run();
        let _ = fs::remove_dir_all(folder);
    }
}
