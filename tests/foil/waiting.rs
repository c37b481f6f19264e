//! Processes that run beside a test, and conditions that take time.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::schemas::check;
use crate::support::{FOIL, Project, Ran};

/// Long enough for a loaded machine. Only a failing test waits it out.
const PATIENCE: Duration = Duration::from_secs(120);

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

    #[track_caller]
    pub fn finish(mut self) -> Ran {
        eventually("the process ends", || self.has_ended());
        let ran = Ran::from(self.child.take().unwrap().wait_with_output().unwrap());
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
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(started.elapsed().clamp(Duration::from_millis(40), Duration::from_millis(100)));
    }
}

/// Starts `foil --json --as WHO …`.
pub fn beside(project: &Project, who: &str, args: &[&str]) -> Running {
    Running::start(project.command(FOIL).args(["--json", "--as", who]).args(args))
}

/// Starts `foil wait`, and returns once it is asleep.
pub fn asleep(project: &Project, who: &str, args: &[&str]) -> Running {
    let waiters = || project.repo.join(".git/foil/live/wait").read_dir().map_or(0, Iterator::count);
    let before = waiters();
    let mut waiter = beside(project, who, &[&["wait"], args].concat());
    eventually("it waits", || waiters() > before || waiter.has_ended());
    assert!(!waiter.has_ended(), "{:#?}", waiter.finish());
    waiter
}
