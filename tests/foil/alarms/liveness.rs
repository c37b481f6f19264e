//! Only progress shows that a worker is alive.
//!
//! These tests look at the alarms with the clock set ahead, and date the work to match.

use std::fs::File;
use std::time::{Duration, SystemTime};

use super::{assert_alarm, assert_no_alarms, make_overdue, set_policy};
use crate::hidden_stalls::{alarms_at, foil_at};
use crate::support::{Project, run};
use crate::waiting::{PAUSE, PausedCheck, eventually, start_as, start_wait};

/// An order that `rex` has claimed and is silent on an hour later, and the folder that it is worked in.
fn silent_order(claim: &[&str]) -> (Project, String, String) {
    let project = Project::new();
    let id = project.order("page.md", "");
    let place = project.by("rex", &[&["claim", &id], claim].concat()).ok().json()["worktree"].clone();
    assert_eq!(alarms_at(&project, "+1h"), ["silent"]);
    (project, id, place.as_str().unwrap_or(".").into())
}

fn in_minutes(minutes: u64) -> SystemTime {
    SystemTime::now() + Duration::from_mins(minutes)
}

fn edit_at(project: &Project, time: SystemTime, path: &str) {
    project.write(path, "Edited.");
    File::open(project.repo.join(path)).unwrap().set_modified(time).unwrap();
}

#[test]
#[ignore = "needs faketime"]
fn heartbeats_are_no_progress_and_no_timer_takes_a_claim() {
    let (project, id, _) = silent_order(&[]);
    let events = project.events();
    foil_at(&project, "+1h", &["--as", "rex", "inbox"]).ok();
    assert_eq!(alarms_at(&project, "+1h"), ["spinning"]);
    assert_eq!(project.events(), events);
    foil_at(&project, "+1h", &["--as", "sam", "claim", &id]).fails(1, "already-claimed");
    project.git(&["switch", "-qc", "work"]);
    project.commit(&[("page.md", "Late, and good.")]);
    foil_at(&project, "+1h", &["--as", "rex", "submit", &id]).ok();
    foil_at(&project, "+1h", &["--as", "rex", "land", &id]).ok();
    assert_eq!(alarms_at(&project, "+1h"), [""; 0]);
}

#[test]
#[ignore = "needs faketime"]
fn in_a_shared_checkout_an_edit_to_the_orders_files_counts_and_anothers_edit_does_not() {
    let (project, _, _) = silent_order(&[]);
    edit_at(&project, in_minutes(59), "README.md");
    assert_eq!(alarms_at(&project, "+1h"), ["silent"]);
    edit_at(&project, in_minutes(59), "page.md");
    assert_eq!(alarms_at(&project, "+1h"), [""; 0]);
}

#[test]
#[ignore = "needs faketime"]
fn in_the_workers_own_worktree_any_edit_or_commit_counts() {
    let (project, _, place) = silent_order(&["--worktree"]);
    edit_at(&project, in_minutes(59), &format!("{place}/notes/new.txt"));
    assert_eq!(alarms_at(&project, "+1h"), [""; 0]);
    assert_eq!(alarms_at(&project, "+2h"), ["silent"]);
    let date =
        format!("@{} +0000", in_minutes(119).duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs());
    let commit = ["-C", &place, "commit", "-q", "--allow-empty", "-m", "Work"];
    run(project.command("git").env("GIT_COMMITTER_DATE", date).args(commit)).ok();
    assert_eq!(alarms_at(&project, "+2h"), [""; 0]);
}

#[test]
fn a_worker_is_not_silent_on_any_order_while_a_long_check_runs_and_is_once_it_is_killed() {
    let project = Project::new();
    let slow = crate::orders::text(&[&format!("run: `test -f page.md || exit; {PAUSE}`")], "page.md", "");
    let (id, other) = (project.file(&slow, &[]).id(), project.order("other.md", ""));
    project.by("rex", &["claim", &id]).ok();
    project.by("rex", &["claim", &other]).ok();
    project.git(&["switch", "-qc", "work"]);
    project.commit(&[("page.md", "A page.")]);
    set_policy(&project, "stale-after", "1ms");
    for (step, after) in [("check", ["silent", "silent"]), ("submit", ["silent", "gate-waiting"])] {
        let running = start_as(&project, "rex", &[step, &id]);
        let check = PausedCheck::wait_for(&project);
        assert_no_alarms(&project);
        drop(running);
        eventually("the stall shows", || project.alarms() == after);
        check.resume();
    }
}

#[test]
fn a_worker_who_only_waits_is_spinning_and_rejected_work_that_is_left_lying_is_silent() {
    let project = Project::new();
    let id = project.order("page.md", "");
    project.by("rex", &["claim", &id]).ok();
    project.by("rex", &["submit", &id]).exits(1);
    make_overdue(&project, "stale-after");
    assert_alarm(&project, "silent", &id);
    let waiter = start_wait(&project, "rex", &[&id]);
    assert_alarm(&project, "spinning", &id);
    project.by("ada", &["cancel", &id, "-m", "Enough"]).ok();
    waiter.finish().ok();
    assert_no_alarms(&project);
}
