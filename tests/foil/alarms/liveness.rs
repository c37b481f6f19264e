//! Liveness is judged by progress.
//!
//! These tests let the limit pass and then look. A look that a loaded machine delays past the limit
//! once more proves nothing, and is made again.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::{hurry, is_quiet, set, stands};
use crate::support::Project;
use crate::waiting::{asleep, beside, eventually};

const LIMIT: Duration = Duration::from_secs(2);

/// The alarms that stand within the limit after `act`.
fn right_after(project: &Project, act: impl Fn()) -> Vec<String> {
    let mut codes = Vec::new();
    eventually("a look comes in time", || {
        let started = Instant::now();
        act();
        codes = project.alarms();
        started.elapsed() < LIMIT / 2
    });
    codes
}

fn gone_silent(claim: &[&str]) -> (Project, String, String) {
    let project = Project::new();
    set(&project, "stale-after", "2s");
    let id = project.order("page.md", "");
    let place = project.by("rex", &[&["claim", &id], claim].concat()).ok().json()["worktree"].clone();
    sleep(LIMIT);
    eventually("rex is silent", || project.alarms() == ["silent"]);
    (project, id, place.as_str().unwrap_or(".").into())
}

#[test]
fn heartbeats_are_no_progress_and_no_timer_takes_a_claim() {
    let (project, id, _) = gone_silent(&[]);
    let events = project.events();
    assert_eq!(right_after(&project, || drop(project.by("rex", &["inbox"]).ok())), ["spinning"]);
    assert_eq!(project.events(), events);
    project.by("sam", &["claim", &id]).fails(1, "already-claimed");
    project.git(&["switch", "-qc", "work"]);
    project.commit(&[("page.md", "Late, and good.")]);
    project.by("rex", &["submit", &id]).ok();
    project.by("rex", &["land", &id]).ok();
    is_quiet(&project);
}

#[test]
fn in_a_shared_checkout_an_edit_to_the_orders_files_counts_and_anothers_edit_does_not() {
    let (project, _, _) = gone_silent(&[]);
    assert_eq!(right_after(&project, || project.write("README.md", "Somebody else.")), ["silent"]);
    assert_eq!(right_after(&project, || project.write("page.md", "Editing.")), [""; 0]);
}

#[test]
fn in_the_workers_own_worktree_any_edit_or_commit_counts() {
    let (project, _, place) = gone_silent(&["--worktree"]);
    assert_eq!(
        right_after(&project, || project.write(format!("{place}/notes/new.txt"), "Thinking.")),
        [""; 0]
    );
    eventually("rex is silent again", || project.alarms() == ["silent"]);
    let commit = || drop(project.git(&["-C", &place, "commit", "-q", "--allow-empty", "-m", "Work"]));
    assert_eq!(right_after(&project, commit), [""; 0]);
}

#[test]
fn a_worker_is_not_silent_on_any_order_while_a_long_check_runs_and_is_once_it_is_killed() {
    let project = Project::new();
    let slow =
        "# Slow\nObjective: A page.\nAcceptance:\n- run: `test -f page.md && sleep 120`\n\nFiles: page.md\n";
    let (id, other) = (project.file(slow, &[]).id(), project.order("other.md", ""));
    project.by("rex", &["claim", &id]).ok();
    project.by("rex", &["claim", &other]).ok();
    project.git(&["switch", "-qc", "work"]);
    project.commit(&[("page.md", "A page.")]);
    set(&project, "stale-after", "300ms");
    for (step, after) in [("check", ["silent", "silent"]), ("submit", ["silent", "gate-waiting"])] {
        let running = beside(&project, "rex", &[step, &id]);
        eventually("the check runs", || {
            sleep(Duration::from_millis(500));
            project.alarms().is_empty()
        });
        sleep(Duration::from_millis(500));
        is_quiet(&project);
        drop(running);
        eventually("the stall shows", || project.alarms() == after);
    }
}

#[test]
fn a_worker_who_only_waits_is_spinning_and_rejected_work_that_is_left_lying_is_silent() {
    let project = Project::new();
    let id = project.order("page.md", "");
    project.by("rex", &["claim", &id]).ok();
    project.by("rex", &["submit", &id]).exits(1);
    hurry(&project, "stale-after");
    stands(&project, "silent", &id);
    let waiter = asleep(&project, "rex", &[&id]);
    stands(&project, "spinning", &id);
    project.by("ada", &["cancel", &id, "-m", "Enough"]).ok();
    waiter.finish().ok();
    is_quiet(&project);
}
