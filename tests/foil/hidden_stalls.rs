//! Nothing hides an alarm: not mail, a wrong clock, a disk that takes no writes, a move or lost notes.

use std::fs;

use crate::runner::{Engines, HONEST};
use crate::support::{FOIL, Finished, Project, run};

/// Runs a command with the clock off by so much, such as `-2h`.
pub fn foil_at(project: &Project, offset: &str, args: &[&str]) -> Finished {
    let mut command = project.command("faketime");
    run(command
        .args(["--exclude-monotonic", "-f", offset, FOIL, "--json"])
        .args(args)
        .env("NO_FAKE_STAT", "1"))
}

pub fn alarms_at(project: &Project, offset: &str) -> Vec<String> {
    foil_at(project, offset, &["status"]).ok().codes("alarms")
}

fn pages(project: &Project) -> String {
    fs::read_to_string(project.outside("pages")).unwrap_or_default()
}

fn pager(project: &Project) -> String {
    format!("cat >> {}", project.outside("pages").display())
}

#[test]
#[ignore = "needs faketime"]
fn mail_is_no_progress_on_an_order_and_a_step_on_it_is() {
    let project = Project::new();
    let id = project.order("a", "");
    project.by("rex", &["claim", &id]).ok();
    foil_at(&project, "+29m", &["--as", "rex", "send", "sam", "--fyi", "-m", "Still on it."]).ok();
    assert_eq!(alarms_at(&project, "+31m"), ["spinning"]);
    foil_at(&project, "+32m", &["--as", "rex", "submit", &id]).exits(1);
    assert_eq!(alarms_at(&project, "+33m"), [""; 0]);
}

#[test]
#[ignore = "needs faketime"]
fn a_date_in_the_future_counts_from_when_it_was_seen() {
    let project = Project::new();
    let id = project.order("a", "");
    foil_at(&project, "+2h", &["--as", "rex", "claim", &id]).ok();
    foil_at(&project, "+2h", &["--as", "ada", "send", "sam", "-m", "Hello."]).ok();
    assert_eq!(alarms_at(&project, "+0"), [""; 0]);
    fs::remove_dir_all(project.repo.join(".git/foil/live")).unwrap();
    // The last status runs just after the clock has caught up with the dates.
    for offset in ["+31m", "+121m"] {
        assert_eq!(alarms_at(&project, offset), ["silent", "unread"], "{offset}");
    }
}

#[test]
#[ignore = "needs faketime"]
fn a_clock_that_is_set_back_keeps_what_stood_and_hurries_nothing_new() {
    let project = Project::new();
    project.by("ada", &["send", "sam", "-m", "Old."]).ok();
    assert_eq!(alarms_at(&project, "+40m"), ["unread"]);
    foil_at(&project, "+20m", &["--as", "ada", "send", "rex", "-m", "New."]).ok();
    assert_eq!(alarms_at(&project, "+21m"), ["unread"]);
}

#[test]
#[ignore = "needs faketime"]
fn a_reminder_does_not_wait_for_a_clock_that_was_set_back() {
    let project = Project::new();
    project.by("rex", &["ask", "-m", "May I?"]).ok();
    let pushed = |offset| {
        foil_at(&project, offset, &["watch", "--once", "--exec", "true"]).ok().json()["pushed"].clone()
    };
    assert_eq!(["+2h", "+2h", "+0", "+0"].map(pushed), [1, 0, 1, 0]);
}

#[test]
#[ignore = "needs faketime"]
fn a_breakers_pause_does_not_wait_for_a_clock_that_was_set_back() {
    let project = Project::new();
    project.assign_engine("rex", "echo '429 Too Many Requests'; exit 1", &[]);
    let id = project.order("a", "");
    foil_at(&project, "+2h", &["run", "--once"]);
    assert_eq!(project.attempts(&id, "failure")[0], "rate-limit");
    project.engine("rex", HONEST, &[]);
    project.run_once(&[]);
    assert_eq!(project.state(&id), "verified");
}

#[test]
fn a_watcher_that_can_save_nothing_still_pages_and_says_so() {
    let project = Project::new();
    project.by("rex", &["ask", "-m", "May I?"]).ok();
    let live = project.repo.join(".git/foil/live");
    fs::remove_dir_all(&live).and_then(|()| fs::write(&live, "")).unwrap();
    project.foil(&["watch", "--once", "--exec", &pager(&project)]).ok();
    assert!(["request-waiting", "cannot save its queue"].iter().all(|words| pages(&project).contains(words)));
}

#[test]
fn a_watcher_whose_repository_has_moved_away_pages() {
    let project = Project::new();
    project.foil(&["watch", "--once", "--exec", &pager(&project)]).ok();
    assert_eq!(pages(&project), "");
    project.foil(&["-C", "../former", "watch", "--once", "--exec", &pager(&project)]).exits(2);
    assert!(pages(&project).contains("watch-failed"));
}

#[test]
#[ignore = "needs faketime"]
fn a_claim_goes_on_in_its_worktree_after_a_move_and_the_loss_of_this_machines_notes() {
    let mut project = Project::new();
    let (id, other) = (project.order("a", ""), project.order("b", ""));
    let worktree = project.by("rex", &["claim", &id, "--worktree"]).ok().text("worktree");
    project.by("rex", &["claim", &other]).ok();
    project.write(format!("{worktree}/a"), "Work.\n");
    let moved = project.outside("moved");
    fs::rename(&project.repo, &moved).unwrap();
    project.repo = moved;
    fs::remove_dir_all(project.repo.join(".git/foil/live")).unwrap();
    assert_eq!(alarms_at(&project, "+1h"), ["silent", "silent"]);
    project.git(&["-C", &worktree, "add", "a"]);
    project.git(&["-C", &worktree, "commit", "-qm", "Work"]);
    assert_eq!(project.foil(&["--json", "-C", &worktree, "submit", &id]).ok().text("state"), "verified");
}

#[test]
fn a_copy_of_the_repository_takes_over_no_worktree() {
    let project = Project::new();
    let worktree = project.by("rex", &["claim", &project.order("a", ""), "--worktree"]).ok().text("worktree");
    let link = || fs::read_to_string(format!("{worktree}/.git")).unwrap();
    let before = link();
    run(project.command("cp").args(["-a", ".", "../copy"])).ok();
    project.foil(&["-C", "../copy", "status"]).ok();
    assert_eq!(link(), before);
}
