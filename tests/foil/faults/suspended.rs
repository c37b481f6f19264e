//! A process that is suspended keeps its locks. It makes no progress, and whoever waits for it names it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::hidden_stalls::alarms_at;
use crate::runner::Engines;
use crate::support::{FOIL, Project, run};
use crate::waiting::eventually;

/// A command that ends with its test.
struct Started(Child);

impl Started {
    fn new(project: &Project, args: &[&str]) -> Self {
        Self(project.command(FOIL).args(args).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap())
    }

    fn suspend(&self) {
        kill_process(Pid::from_child(&self.0), Signal::STOP).unwrap();
        let status = format!("/proc/{}/status", self.0.id());
        eventually("it has stopped", || fs::read_to_string(&status).unwrap().contains("(stopped)"));
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Starts `foil check` or `foil submit`, and returns once its quiet and endless check runs.
fn start_endless_check(command: &str) -> (Project, Started) {
    let project = Project::new();
    let id = project
        .file(&crate::orders::text(&["run: `test -e a && touch began && sleep 600`"], "a", ""), &[])
        .id();
    project.by("rex", &["claim", &id]).ok();
    project.git(&["switch", "-qc", "work"]);
    project.commit(&[("a", "Work.\n")]);
    let started = Started::new(&project, &["--as", "rex", command, &id]);
    let found = || run(project.command("find").arg(project.outside("")).args(["-name", "began"])).stdout;
    eventually("the check runs", || !found().is_empty());
    (project, started)
}

#[test]
#[ignore = "needs faketime"]
fn a_quiet_check_is_progress_until_it_is_suspended_and_again_once_it_is_resumed() {
    let (project, check) = start_endless_check("check");
    assert_eq!(alarms_at(&project, "+2d"), [""; 0]);
    check.suspend();
    assert_eq!(alarms_at(&project, "+2d"), ["silent"]);
    kill_process(Pid::from_child(&check.0), Signal::CONT).unwrap();
    eventually("the alarm ends", || alarms_at(&project, "+2d").is_empty());
}

#[test]
#[ignore = "needs faketime"]
fn a_suspended_submission_waits_for_a_gate_and_the_gate_names_it() {
    let (project, submit) = start_endless_check("submit");
    assert_eq!(alarms_at(&project, "+2d"), [""; 0]);
    let said = project.foil(&["gate"]).ok().stdout;
    assert!(said.contains("is being evaluated by") && said.contains(&format!("process {} (", submit.0.id())));
    submit.suspend();
    assert_eq!(alarms_at(&project, "+2d"), ["gate-waiting"]);
    let refused = project.foil(&["gate"]).exits(3);
    let said = refused.stdout + &refused.stderr;
    assert!(said.contains(&format!("kill -CONT {}", submit.0.id())), "{said}");
}

#[test]
#[ignore = "needs faketime"]
fn a_suspended_runner_is_a_stall_and_the_next_one_names_it() {
    let project = Project::new();
    project.assign_engine("rex", r#"echo yes > "$NOTES/began"; sleep 600"#, &[]);
    project.order("a", "");
    let first = Started::new(&project, &["run", "--once"]);
    eventually("the engine runs", || !project.notes("began").is_empty());
    assert_eq!(alarms_at(&project, "+2d"), [""; 0]);
    // Stopped in the middle of a write, it would hold the ledger as well.
    let ledger = fs::File::open(project.repo.join(".git/foil/lock")).unwrap();
    ledger.lock().unwrap();
    first.suspend();
    ledger.unlock().unwrap();
    assert_eq!(alarms_at(&project, "+2d"), ["silent"]);
    let (mut second, mut said) = (Started::new(&project, &["run", "--once"]), String::new());
    BufReader::new(second.0.stderr.as_mut().unwrap()).read_line(&mut said).unwrap();
    assert!(said.contains(&format!("kill -CONT {}", first.0.id())), "{said}");
}
