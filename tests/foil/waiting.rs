//! Processes that run beside a test, and conditions that take time.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::schemas::check;
use crate::support::{FOIL, Finished, Project, run};

/// Long enough for a loaded machine. Only a failing test waits it out.
const TIMEOUT: Duration = Duration::from_mins(5);

/// A process that ends with its test.
pub struct Running {
    child: Option<Child>,
    schema: Option<String>,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { child: Some(child), schema: check::promised_by(command) }
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.as_mut().unwrap().try_wait().unwrap().is_some()
    }

    /// Reads stderr up to the first line that is wanted. Returns false if there is none.
    pub fn prints_to_stderr(&mut self, is_wanted: impl Fn(&str) -> bool) -> bool {
        let stderr = self.child.as_mut().unwrap().stderr.as_mut().unwrap();
        BufReader::new(stderr).lines().any(|line| is_wanted(&line.unwrap()))
    }

    #[track_caller]
    pub fn finish(mut self) -> Finished {
        eventually("the process ends", || self.has_ended());
        let ran = Finished::from(self.child.take().unwrap().wait_with_output().unwrap());
        self.schema.iter().for_each(|schema| check::hold(schema, &ran.stdout));
        ran
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < TIMEOUT, "gave up waiting until {what}");
        // Most conditions start a process, so a long wait polls less often.
        std::thread::sleep(
            (started.elapsed() / 2).clamp(Duration::from_millis(20), Duration::from_millis(500)),
        );
    }
}

/// Shell commands that keep a check running until the test resumes it.
pub const PAUSE: &str = "touch paused; while [ -e paused ]; do sleep 0.1; done";

/// A check that has reached [`PAUSE`].
pub struct PausedCheck(PathBuf);

impl PausedCheck {
    pub fn wait_for(project: &Project) -> Self {
        let mut found = String::new();
        eventually("the check runs", || {
            found = run(project.command("find").arg(project.outside("")).args(["-name", "paused"])).stdout;
            !found.is_empty()
        });
        Self(found.trim_end().into())
    }

    pub fn resume(self) {
        std::fs::remove_file(self.0).unwrap();
    }
}

/// Starts `foil --json --as WHO …`.
pub fn start_as(project: &Project, who: &str, args: &[&str]) -> Running {
    Running::start(project.command(FOIL).args(["--json", "--as", who]).args(args))
}

/// Starts `foil wait`, and returns once it is waiting.
pub fn start_wait(project: &Project, who: &str, args: &[&str]) -> Running {
    let waiters = || project.repo.join(".git/foil/live/wait").read_dir().map_or(0, Iterator::count);
    let before = waiters();
    let mut waiter = start_as(project, who, &[&["wait"], args].concat());
    eventually("it waits", || waiters() > before || waiter.has_ended());
    assert!(!waiter.has_ended(), "{:#?}", waiter.finish());
    waiter
}
