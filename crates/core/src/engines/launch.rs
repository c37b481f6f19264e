//! Runs an engine once, confined, and reads what came of it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::Duration;

use counterfoil_model::attempt::Failure;
use counterfoil_model::engine::reading::{self, Ending, Reading};
use counterfoil_model::engine::{Engine, instruction};
use counterfoil_model::id::hex;
use counterfoil_sandbox::process::Job;
use counterfoil_sandbox::{Kind, environment};

use super::confine::{MARK, PresetPaths, end_strays};
use super::{Engines, preset};
use crate::error::{At, Error, Result};

/// Kept of each stream: its start and its end.
const OUTPUT_CAP: usize = 4 << 20;
/// An engine that has printed this much is stuck in a loop.
const FLOOD: usize = 1 << 30;

/// Where an engine runs, and what it sees from there.
#[derive(Debug, Default)]
pub(crate) struct Cell {
    pub work: PathBuf,
    /// Its home and temporary files.
    pub private: PathBuf,
    pub is_read_only: bool,
    pub hidden: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    /// Variables beyond the engine's own.
    pub env: Vec<String>,
    pub requires_sandbox: bool,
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
    /// The caller ended it.
    pub(crate) was_called_off: bool,
}

/// The one bench that every engine is put through.
#[derive(Debug)]
pub struct Exercise {
    pub ran: Ran,
    pub made_file: bool,
}

impl Engines {
    /// `go_on` is asked about once a second.
    pub(crate) fn launch(
        &self,
        engine: &Engine,
        cell: &Cell,
        instruction: &str,
        go_on: &dyn Fn() -> bool,
    ) -> Result<Ran> {
        let extra = [&cell.env[..], &engine.env].concat();
        let env = environment::for_checks(&cell.private, &extra).at("prepare", &cell.private)?;
        let mut paths = PresetPaths::default();
        if let Some(recipe) = engine.preset.map(|preset| preset::recipe(preset, true, false)) {
            fs::create_dir_all(&recipe.login).at("create", &recipe.login)?;
            // Only what exists can be made read-only, so the files that could start a hook are made first.
            for (file, empty) in
                recipe.fixed.iter().filter_map(|file| Some((file, preset::empty_settings(file)?)))
            {
                let _ = fs::File::create_new(file)
                    .and_then(|mut new| std::io::Write::write_all(&mut new, empty.as_bytes()));
            }
            paths = PresetPaths { readable: recipe.fixed, writable: vec![recipe.login] };
        }
        let sandbox = self.confine(engine, cell, &env, &paths)?;
        let job = match engine
            .preset
            .map(|preset| preset::recipe(preset, sandbox.kind() != Kind::None, cell.is_read_only))
        {
            Some(recipe) => Job::new(recipe.words[0], &cell.work)
                .args(&recipe.words[1..])
                .args(&engine.args)
                .envs(recipe.env),
            None => {
                Job::new("/bin/sh", &cell.work).args(["-c", engine.command.as_deref().unwrap_or_default()])
            }
        };
        let timeout = engine.timeout().min(cell.timeout.unwrap_or(Duration::MAX));
        let job =
            job.envs(env).env(MARK, &cell.work).stdin(instruction).timeout(timeout).output_cap(OUTPUT_CAP);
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
        let has_own_processes = sandbox.kind() == Kind::Bubblewrap;
        let sweep = || (!has_own_processes).then(|| end_strays(&cell.work));
        sweep();
        let outcome = sandbox.run_watched(&job, &mut watch);
        sweep();
        let (mut reading, stderr, duration) = match outcome {
            Ok(outcome) => {
                let (stdout, stderr) =
                    (String::from_utf8_lossy(&outcome.stdout), String::from_utf8_lossy(&outcome.stderr));
                let ending = Ending {
                    exit: outcome.exit,
                    timed_out: outcome.timed_out,
                    stdout: &stdout,
                    stderr: &stderr,
                };
                (reading::read(engine.preset, ending), stderr.into_owned(), outcome.duration)
            }
            // A CLI that is not installed says nothing about the order.
            Err(error) => (
                Reading { failure: Some((Failure::Unavailable, error.to_string())), ..Reading::default() },
                String::new(),
                Duration::ZERO,
            ),
        };
        reading.failure = stopped_for.or(reading.failure);
        Ok(Ran { reading, stderr, duration, isolation: sandbox.kind().name(), was_called_off })
    }

    /// Runs an engine in an empty folder, with `hidden` out of its sight, or not at all.
    pub fn run_blind(&self, engine: &Engine, instruction: &str, hidden: &[PathBuf]) -> Result<Ran> {
        let cell = Cell { hidden: hidden.into(), requires_sandbox: true, ..Cell::default() };
        let (mut ran, ()) = self.run_apart(engine, instruction, cell, |_| ())?;
        ran.reading.failure = ran
            .reading
            .failure
            .or_else(|| ran.reading.report.is_empty().then(|| reading::idle("", &ran.stderr)).flatten());
        Ok(ran)
    }

    /// Runs an engine in a new, empty folder. `look` sees what it left there.
    fn run_apart<T>(
        &self,
        engine: &Engine,
        instruction: &str,
        mut cell: Cell,
        look: impl FnOnce(&Path) -> T,
    ) -> Result<(Ran, T)> {
        let scratch = self.home.cache.join(format!("apart-{}", hex(&crate::random::<8>()?)));
        let (work, private) = (scratch.join("work"), scratch.join("private"));
        crate::home::Home::make_private(&work)?;
        cell.hidden.push(self.home.cache.clone());
        let ran = self.launch(engine, &Cell { work: work.clone(), private, ..cell }, instruction, &|| true);
        let seen = look(&work);
        remove_folder(&scratch);
        Ok((ran?, seen))
    }

    /// The file's name and content are random, so no engine passes by rote.
    pub fn exercise(&self, engine: &Engine, hidden: &[PathBuf]) -> Result<Exercise> {
        let (file, word) =
            (format!("hello-{}.txt", hex(&crate::random::<3>()?)), hex(&crate::random::<4>()?));
        let holds_word = |work: &Path| {
            let is_plain = fs::symlink_metadata(work.join(&file))
                .is_ok_and(|about| about.is_file() && about.len() < 1 << 20);
            is_plain && fs::read_to_string(work.join(&file)).is_ok_and(|text| text.contains(&word))
        };
        let (mut ran, made_file) = self.run_apart(
            engine,
            &instruction::exercise(&file, &word),
            Cell { hidden: hidden.into(), ..Cell::default() },
            holds_word,
        )?;
        let idle = (!made_file).then(|| reading::idle(&ran.reading.report, &ran.stderr)).flatten();
        ran.reading.failure = ran.reading.failure.or(idle);
        Ok(Exercise { ran, made_file })
    }

    /// Whether the engine's provider refuses even the smallest request, and how.
    pub(crate) fn probe(
        &self,
        engine: &Engine,
        hidden: &[PathBuf],
    ) -> Result<Option<(Failure, String)>, Error> {
        let (ran, ()) = self.run_apart(
            engine,
            instruction::PROBE,
            Cell { hidden: hidden.into(), timeout: Some(Duration::from_secs(120)), ..Cell::default() },
            |_| (),
        )?;
        let failure = ran.reading.failure.or_else(|| reading::idle(&ran.reading.report, &ran.stderr));
        // An engine that crashes on so odd an instruction has at least not been refused.
        Ok(failure.and_then(|(failure, detail)| match failure {
            Failure::Timeout => Some((Failure::Unavailable, "a probe got no answer".into())),
            _ => failure.is_providers().then_some((failure, detail)),
        }))
    }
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
