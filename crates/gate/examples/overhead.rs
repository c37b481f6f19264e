//! Measures what the gate adds to a check in a repository of 50,000 files, beside `git status`.

use std::error::Error;
use std::fs;
use std::time::{Duration, Instant};

use counterfoil_gate::{Gate, Rules, Work};
use counterfoil_git::Git;
use counterfoil_model::spec::{Check, Criterion, Spec};

type Fallible<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Fallible {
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
    fs::write(dir.join("new"), "work\n")?;
    let commit = commit_all()?;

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
    let judge = |checks: &[Check]| -> Fallible {
        let acceptance =
            checks.iter().map(|check| Criterion { text: String::new(), check: Some(check.clone()) });
        let spec = Spec { files: vec!["new".into()], acceptance: acceptance.collect(), ..Spec::default() };
        let work = Work { spec: &spec, base: Some(&base), commit: &commit, report: None, foreign: &[] };
        gate.judge(&work)?.findings.first().map_or(Ok(()), |finding| Err(finding.message.clone().into()))
    };
    let run = Check::Run { command: "test -s new".into() };
    let keep = Check::Keep { command: "true".into() };

    report("one command, cold slot", 1, || judge(std::slice::from_ref(&run)))?;
    report("one command", 9, || judge(std::slice::from_ref(&run)))?;
    report("three commands", 9, || judge(&[run.clone(), keep.clone(), keep.clone()]))?;
    report("one exists:", 9, || judge(&[Check::Exists { path: "new".into() }]))?;
    // Git reads every file again that is as young as the index, until the index is rewritten.
    git.run(&["update-index", "--refresh", "--force-write-index"])?;
    report("git status", 9, || Ok(git.run(&["status", "--porcelain"]).map(drop)?))
}

fn report(what: &str, times: usize, act: impl Fn() -> Fallible) -> Fallible {
    let timed = |_| {
        let started = Instant::now();
        act().map(|()| started.elapsed())
    };
    let mut durations = (0..times).map(timed).collect::<Fallible<Vec<_>>>()?;
    durations.sort();
    println!("{what:24} {:>6} ms", durations[times / 2].as_millis());
    Ok(())
}
