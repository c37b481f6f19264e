//! Measures what the gate adds to a check in a repository of 50,000 files, beside `git status`.
//!
//! It exits 1 if a verdict on one command in a warm slot costs over three times as much.

use std::error::Error;
use std::fs;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use counterfoil_gate::{Gate, Rules, Work};
use counterfoil_git::Git;
use counterfoil_model::spec::{Check, Criterion, Spec};

type Fallible<T = ()> = Result<T, Box<dyn Error>>;

const ROUNDS: usize = 11;

fn main() -> Fallible<ExitCode> {
    let top = tempfile::tempdir()?;
    let dir = top.path().join("repo");
    for number in 0..50_000 {
        let folder = dir.join(format!("src/{}/{}", number / 1000, number / 25 % 40));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("{number}.txt")), format!("{}\n", number % 500))?;
    }
    let git = Git::at(&dir).with_env("GIT_CONFIG_GLOBAL", "/dev/null").with_config("gc.auto", "0");
    let git = git.with_config("user.name", "bench").with_config("user.email", "bench");
    git.run(&["init", "-q"])?;
    let commit_all = || -> Fallible<String> {
        git.run(&["add", "-A"])?;
        git.run(&["commit", "-qm", "files"])?;
        Ok(git.line(&["rev-parse", "HEAD"])?)
    };
    let base = commit_all()?;
    git.run(&["repack", "-adq"])?;

    let gate = Gate {
        repo: git.clone(),
        common_dir: dir.join(".git"),
        slots: top.path().join("slots"),
        logs: top.path().join("logs"),
        secret: top.path().join("keys"),
        hidden: Vec::new(),
        rules: Rules {
            always_in_scope: Vec::new(),
            protect: Vec::new(),
            setup: None,
            cache: Vec::new(),
            env: Vec::new(),
            check_timeout: Duration::from_secs(60),
            require_sandbox: false,
        },
        progress: &|_| {},
    };
    let judge = |commit: &str, checks: &[Check]| -> Fallible {
        let acceptance =
            checks.iter().map(|check| Criterion { text: String::new(), check: Some(check.clone()) });
        let spec = Spec { files: vec!["new".into()], acceptance: acceptance.collect(), ..Spec::default() };
        let work = Work { spec: &spec, base: Some(&base), commit, report: None, foreign: &[] };
        gate.judge(&work)?.findings.first().map_or(Ok(()), |finding| Err(finding.message.clone().into()))
    };
    let run = Check::Run { command: "test -s new".into() };
    let keep = Check::Keep { command: "true".into() };

    let cases = [
        ("one command", vec![run.clone()]),
        ("three commands", vec![run.clone(), keep.clone(), keep]),
        ("one exists:", vec![Check::Exists { path: "new".into() }]),
    ];
    let work = |text: String| {
        fs::write(dir.join("new"), text)?;
        commit_all()
    };
    let commit = work("work".into())?;
    let cold = timed(|| judge(&commit, &[run]))?;
    let (mut status, mut times) = (Vec::new(), [Vec::new(), Vec::new(), Vec::new()]);
    // Each round judges a new commit, as the gate does.
    for round in 0..ROUNDS {
        let commit = work(round.to_string())?;
        status.push(timed(|| Ok(git.run(&["status", "--porcelain"]).map(drop)?))?);
        for ((_, checks), times) in cases.iter().zip(&mut times) {
            times.push(timed(|| judge(&commit, checks))?);
        }
    }
    let (status, times) = (median(status), times.map(median));
    println!("| | ms | ÷ git status |\n|---|---|---|");
    let rows = cases.iter().map(|(name, _)| *name).zip(times);
    for (name, time) in [("git status", status), ("one command, cold slot", cold)].into_iter().chain(rows) {
        println!("| {name} | {} | {:.1} |", time.as_millis(), time.div_duration_f64(status));
    }
    Ok(if times[0] <= status * 3 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn timed(act: impl FnOnce() -> Fallible) -> Fallible<Duration> {
    let started = Instant::now();
    act().map(|()| started.elapsed())
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
