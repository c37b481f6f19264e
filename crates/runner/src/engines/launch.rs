//! Runs an engine once, confined, and parses its output.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use counterfoil_hosts::Preset;
use counterfoil_hosts::engine::{EngineAccess, PresetSettings, UnreadableSettings};
use counterfoil_local::io_error::IoContext;
use counterfoil_local::{Home, outside, user_file};
use counterfoil_model::attempt::Failure;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::hex;
use counterfoil_model::text::{Secrets, decode_lossy};
use counterfoil_sandbox::process::{Job, JobOutcome};
use counterfoil_sandbox::{Sandbox, SandboxKind, environment};

use super::output::{self, OUTPUT_CAP, ParsedOutput, RawOutput};
use super::private_folder::PrivateFolder;
use super::sandbox::{EngineLimits, LaunchOptions, PresetPaths};
use super::{Engine, Engines};
use crate::{files, prompt};

/// An engine that has printed this much is stuck in a loop.
const MAX_OUTPUT: usize = 1 << 30;

#[derive(Debug, Default)]
pub struct EngineRun {
    pub output: ParsedOutput,
    pub stderr: String,
    pub duration: Duration,
    /// The kind of sandbox, or `none`.
    pub isolation: &'static str,
    pub exit: Option<i32>,
    /// The caller cancelled it.
    pub was_cancelled: bool,
    /// The secrets that it was given. They are masked in the other fields.
    pub secrets: Secrets,
}

impl EngineRun {
    /// Masks secrets that became known only during the run.
    fn mask(&mut self, more: Secrets) {
        let detail = self.output.failure.as_mut().map(|(_, detail)| detail);
        for text in detail.into_iter().chain([&mut self.output.report, &mut self.stderr]) {
            *text = more.mask(text);
        }
        self.secrets = std::mem::take(&mut self.secrets).and(more);
    }
}

/// The result of `foil engine test`.
#[derive(Debug)]
pub struct SelfTest {
    pub run: EngineRun,
    pub made_file: bool,
}

impl Engines {
    /// `should_continue` is called about once a second.
    pub fn launch(
        &self,
        engine: &Engine,
        launch: &LaunchOptions,
        input: &str,
        should_continue: &dyn Fn() -> bool,
    ) -> Result<EngineRun> {
        let (variables, settings) = variables(engine, &launch.limits.env)?;
        let env = environment::for_checks(&launch.private, &variables).at("prepare", &launch.private)?;
        let secrets = Secrets::of_job(&env, &[&launch.limits.env[..], &engine.env].concat());
        let Some((preset, settings)) = engine.preset.zip(settings) else {
            let sandbox = self.confine(engine, launch, &PresetPaths::default())?;
            let job =
                Job::new("/bin/sh", &launch.work).args(["-c", engine.command.as_deref().unwrap_or_default()]);
            let job = job.envs(env).stdin(input);
            return Ok(supervise(engine, launch, &sandbox, job, secrets, should_continue));
        };
        let mut folder = PrivateFolder::create(&self.home, &settings)?;
        let secrets = secrets.and(settings.secrets()).and(folder.secrets());
        let named = engine.args.iter().filter_map(|arg| arg.rsplit('=').next()).map(PathBuf::from);
        let readable = named.filter(|path| path.is_absolute() && path.is_file()).chain(settings.readable);
        let paths = PresetPaths { readable: readable.collect(), writable: vec![folder.path()] };
        let run = link_aws(&folder.path(), &launch.private).and_then(|()| {
            let sandbox = self.confine(engine, launch, &paths)?;
            let words = preset.command_line(EngineAccess {
                is_confined: sandbox.kind() != SandboxKind::None,
                is_read_only: launch.is_read_only,
            });
            let job = Job::new(words[0], &launch.work).args(&words[1..]).args(&engine.args).stdin(input);
            let job = job.envs(env).env(preset.folder_variable(), folder.path());
            let mut run =
                folder.while_syncing(|| supervise(engine, launch, &sandbox, job, secrets, should_continue));
            run.mask(folder.secrets());
            Ok(run)
        });
        folder.finish().and(run)
    }

    /// Saves the tokens that engines refreshed just before their runner was killed.
    pub(crate) fn recover_logins(&self) -> Result<()> {
        PrivateFolder::recover(&self.home)
    }

    /// Runs an engine in an empty folder, with no access to `hidden`.
    pub fn run_isolated(&self, engine: &Engine, input: &str, hidden: &[PathBuf]) -> Result<EngineRun> {
        let launch = LaunchOptions {
            limits: EngineLimits { hidden: hidden.into(), ..EngineLimits::default() },
            ..LaunchOptions::default()
        };
        let (mut run, ()) = self.run_in_scratch(engine, input, launch, |_| ())?;
        if run.output.failure.is_none() && run.output.report.is_empty() {
            run.output.failure = output::idle_failure("", &run.stderr);
        }
        Ok(run)
    }

    /// Runs an engine in a new, empty folder. `inspect` sees what it left there.
    pub(super) fn run_in_scratch<T>(
        &self,
        engine: &Engine,
        input: &str,
        mut launch: LaunchOptions,
        inspect: impl FnOnce(&Path) -> T,
    ) -> Result<(EngineRun, T)> {
        let scratch = self.home.cache.join(format!("apart-{}", hex(&outside::random::<8>()?)));
        let (work, private) = (scratch.join("work"), scratch.join("private"));
        Home::make_private(&work)?;
        launch.limits.hidden.push(self.home.cache.clone());
        let run =
            self.launch(engine, &LaunchOptions { work: work.clone(), private, ..launch }, input, &|| true);
        let seen = inspect(&work);
        files::remove_all(&scratch);
        Ok((run?, seen))
    }

    /// The file's name and content are random, so a canned answer cannot pass.
    pub fn self_test(&self, engine: &Engine, limits: &EngineLimits) -> Result<SelfTest> {
        let (file, word) =
            (format!("hello-{}.txt", hex(&outside::random::<3>()?)), hex(&outside::random::<4>()?));
        let has_word = |work: &Path| {
            let is_plain = fs::symlink_metadata(work.join(&file))
                .is_ok_and(|about| about.is_file() && about.len() < 1 << 20);
            is_plain && fs::read_to_string(work.join(&file)).is_ok_and(|text| text.contains(&word))
        };
        let launch = LaunchOptions { limits: limits.clone(), ..LaunchOptions::default() };
        let (mut run, made_file) =
            self.run_in_scratch(engine, &prompt::self_test(&file, &word), launch, has_word)?;
        let idle = (!made_file).then(|| output::idle_failure(&run.output.report, &run.stderr)).flatten();
        run.output.failure = run.output.failure.or(idle);
        Ok(SelfTest { run, made_file })
    }
}

/// Runs the job, and stops it if it floods its output, retries without hope or should not continue.
fn supervise(
    engine: &Engine,
    launch: &LaunchOptions,
    sandbox: &Sandbox,
    job: Job,
    secrets: Secrets,
    should_continue: &dyn Fn() -> bool,
) -> EngineRun {
    let timeout = engine.timeout().min(launch.timeout.unwrap_or(Duration::MAX));
    let job = job.timeout(timeout).output_cap(OUTPUT_CAP);
    let (mut printed, mut stopped_for, mut was_cancelled, mut asked) = (0, None, false, Instant::now());
    let outcome = sandbox.run_watched(&job, &mut |chunk: &[u8]| {
        printed += chunk.len();
        let flood = || (Failure::Crash, format!("it printed over {} MiB", MAX_OUTPUT >> 20));
        let retrying = engine.preset.and_then(|preset| output::futile_retry(preset, chunk));
        stopped_for = stopped_for.take().or(retrying).or_else(|| (printed > MAX_OUTPUT).then(flood));
        if asked.elapsed() >= Duration::from_secs(1) {
            (asked, was_cancelled) = (Instant::now(), was_cancelled || !should_continue());
        }
        job.cancel.store(was_cancelled || stopped_for.is_some(), Ordering::Relaxed);
    });
    let mut run = EngineRun { isolation: sandbox.kind().name(), was_cancelled, ..EngineRun::default() };
    match outcome {
        Ok(outcome) => {
            (run.exit, run.duration) = (outcome.exit, outcome.duration);
            run.stderr = secrets.mask(&decode_lossy(&outcome.stderr));
            run.output = parse_outcome(engine, &outcome, &run.stderr, &secrets);
            explain_sandbox_failure(&mut run.output, engine, launch, sandbox, &job, &outcome);
        }
        // A CLI that is not installed is not the order's fault.
        Err(error) => run.output.failure = Some((Failure::Unavailable, error.to_string())),
    }
    // Masked again, since JSON escapes some characters.
    run.output.report = secrets.mask(&run.output.report);
    let failure = stopped_for.or(run.output.failure);
    run.output.failure = failure.map(|(class, detail)| (class, secrets.mask(&detail)));
    EngineRun { secrets, ..run }
}

fn parse_outcome(engine: &Engine, outcome: &JobOutcome, stderr: &str, secrets: &Secrets) -> ParsedOutput {
    // A preset's stdout is a stream of records, and only one of them is its report.
    let text = engine.preset.is_none().then(|| output::decode_stdout(&outcome.stdout)).transpose();
    let stdout = &match &text {
        Ok(Some(text)) => secrets.mask(text),
        Ok(None) => secrets.mask(&String::from_utf8_lossy(&outcome.stdout)),
        Err(_) => secrets.mask(&decode_lossy(&outcome.stdout)),
    };
    let raw = RawOutput { exit: outcome.exit, timed_out: outcome.timed_out, stdout, stderr };
    let mut parsed = output::parse(engine.preset, raw);
    if let Err(cause) = text {
        let detail = format!("its report cannot be read: {cause}; print it as UTF-8");
        parsed.report.clear();
        parsed.failure.get_or_insert((Failure::Empty, detail));
    }
    parsed
}

/// Adds advice to the failure if the sandbox is the likely cause of a crash.
fn explain_sandbox_failure(
    parsed: &mut ParsedOutput,
    engine: &Engine,
    launch: &LaunchOptions,
    sandbox: &Sandbox,
    job: &Job,
    outcome: &JobOutcome,
) {
    if outcome.exceeded.is_some() {
        parsed.failure = Some((Failure::Crash, String::new()));
    }
    let Some((Failure::Crash, detail)) = &mut parsed.failure else { return };
    // A preset prints its whole conversation, with every path that the model tried.
    let stdout = if engine.preset.is_some() { Vec::new() } else { outcome.stdout.clone() };
    if let Some(obstacle) = sandbox.obstacle(job, &JobOutcome { stdout, ..outcome.clone() }) {
        let advice = launch.limits.confinement.advice(&obstacle);
        *detail = if detail.is_empty() { advice } else { format!("{detail}; {advice}") };
    }
}

/// Every variable that an engine is passed beyond those of a check, as `NAME` or `NAME=value`, and a
/// preset's settings. `policy` is the team's own list.
fn variables(engine: &Engine, policy: &[String]) -> Result<(Vec<String>, Option<PresetSettings>)> {
    let named = [policy, &engine.env].concat();
    let unreadable = |UnreadableSettings { path, source }| {
        let message = format!("cannot read {}: {}", path.display(), user_file::parse_error(source));
        Error::new(ErrorCode::BadEngine, message)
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
        files::remove_all(&link);
        std::os::unix::fs::symlink(folder, &link).at("create", &link)?;
    }
    Ok(())
}
