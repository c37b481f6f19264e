//! A command that waits for a lock says who holds it, and goes on once it is free.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::{INDEX, project_with_work};
use crate::support::{FOIL, Project};
use crate::waiting::eventually;

/// Starts a command, and returns it with the first thing that it says on stderr.
fn start_blocked(project: &Project, args: &[&str]) -> (Child, String) {
    let mut command = project.command(FOIL);
    command.args(["--as", "rex"]).args(args).stdout(Stdio::null()).stderr(Stdio::piped());
    let (mut child, mut line) = (command.spawn().unwrap(), String::new());
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
    (child, line)
}

#[track_caller]
fn assert_waits_for(project: &Project, lock: &str, args: &[&str]) {
    let path = project.repo.join(".git/foil").join(lock);
    project.write(&path, "");
    let held = File::open(&path).unwrap();
    held.lock().unwrap();
    let (mut child, said) = start_blocked(project, args);
    held.unlock().unwrap();
    // A child that another test has just forked shares the lock, and may be named first.
    let (lock, holder) =
        (format!("{}, held by", path.display()), format!("process {} (", std::process::id()));
    assert!(said.contains(&lock) && said.contains(&holder), "{args:?}: {said}");
    assert!(child.wait().unwrap().success(), "{args:?}");
}

#[test]
fn a_write_a_rebuild_a_landing_and_a_fetch_name_the_holder_of_their_lock() {
    let (project, verified) = project_with_work();
    assert_eq!(project.by("rex", &["send", "sam", "-m", "Nobody is in the way."]).ok().stderr, "");
    assert_waits_for(&project, "lock", &["send", "sam", "-m", "Hello."]);
    fs::remove_file(project.repo.join(INDEX)).unwrap();
    assert_waits_for(&project, "lock", &["inbox"]);
    assert_waits_for(&project, "live/lock/land", &["land", &verified]);
    project.git(&["init", "-q", "--bare", "../hub"]);
    project.by("ada", &["remote", "add", "../hub"]).ok();
    assert_waits_for(&project, "live/lock/remote", &["inbox"]);
}

#[test]
#[ignore = "needs python3"]
fn a_stopped_process_that_has_the_index_open_is_named_with_the_way_to_resume_it() {
    let (project, _) = project_with_work();
    let script = "import sqlite3, sys\ndb = sqlite3.connect(sys.argv[1])\n\
                  db.execute('BEGIN EXCLUSIVE')\nprint(flush=True)\nsys.stdin.read()";
    let mut python = project.command("python3");
    let mut holder =
        python.args(["-c", script, INDEX]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(holder.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    kill_process(Pid::from_child(&holder), Signal::STOP).unwrap();
    let status = format!("/proc/{}/status", holder.id());
    eventually("it has stopped", || fs::read_to_string(&status).unwrap().contains("(stopped)"));

    let (mut reader, said) = start_blocked(&project, &["inbox"]);
    holder.kill().and_then(|()| holder.wait()).unwrap();
    assert!(said.contains(&format!("kill -CONT {}", holder.id())), "{said}");
    assert!(reader.wait().unwrap().success());
}
