//! Each alarm is raised, and cleared.

mod liveness;
mod status;
pub mod watch;

use serde_json::Value;

use crate::mail::send;
use crate::support::{FOIL, Project, run};
use crate::terminal::decide;
use crate::waiting::{eventually, start_wait};

fn set_policy(project: &Project, key: &str, value: &str) {
    project.by("ada", &["policy", "set", key, value]).ok();
}

/// Sets a time limit to 1 ms, so that everything is overdue.
fn make_overdue(project: &Project, key: &str) {
    assert_eq!(project.alarms(), [""; 0]);
    set_policy(project, key, "1ms");
}

/// Exactly this alarm is active, about this subject.
#[track_caller]
fn assert_alarm(project: &Project, code: &str, subject: &str) -> Value {
    let status = project.foil(&["--json", "status", "--check"]).exits(1);
    assert_eq!(status.codes("alarms"), [code]);
    let alarm = status.json()["alarms"][0].clone();
    assert!(alarm["subject"] == subject && alarm["id"].as_str().unwrap().starts_with("a-"), "{alarm}");
    alarm
}

#[track_caller]
fn assert_no_alarms(project: &Project) {
    assert_eq!(project.foil(&["--json", "status", "--check"]).ok().codes("alarms"), [""; 0]);
}

/// An order that `rex` has claimed, and done on a branch.
fn finished_order(project: &Project, path: &str, more: &str) -> String {
    let id = project.order(path, more);
    project.by("rex", &["claim", &id]).ok();
    project.git(&["switch", "-qc", &id, "main"]);
    project.commit(&[(path, "Written.")]);
    id
}

fn submit_and_land(project: &Project, id: &str) -> i32 {
    project.by("rex", &["submit", id]).ok();
    project.git(&["switch", "-q", "main"]);
    project.by("rex", &["land", id]).exit
}

#[test]
fn a_healthy_team_raises_nothing_at_any_step_or_once_every_limit_has_passed() {
    let project = Project::new();
    let id = finished_order(&project, "page.md", "Review: winnie\nThen: `true`\nInputs: README.md");
    let question = send(&project, "rex", "sam", &[]);
    let reply = send(&project, "sam", "rex", &["--reply-to", &question]);
    let steps = [
        ("rex", &["read", &*reply][..]),
        ("rex", &["submit", &id]),
        ("winnie", &["show", &id]),
        ("winnie", &["review", &id, "--pass"]),
        ("rex", &["land", &id]),
        ("ada", &["recheck"]),
    ];
    for (who, step) in steps {
        assert_no_alarms(&project);
        project.by(who, step).ok();
    }
    ["stale-after", "unread-after", "answer-after"].iter().for_each(|key| make_overdue(&project, key));
    assert_no_alarms(&project);
}

#[test]
fn mail_is_an_alarm_until_it_is_read_and_again_until_it_is_closed() {
    let project = Project::new();
    let id = send(&project, "rex", "sam", &[]);
    make_overdue(&project, "unread-after");
    project.by("sam", &["inbox"]).ok();
    assert_alarm(&project, "unread", &id);
    project.by("sam", &["read", &id]).ok();
    make_overdue(&project, "answer-after");
    assert_alarm(&project, "unanswered", &id);
    project.by("sam", &["done", &id]).ok();
    assert_no_alarms(&project);
}

#[test]
fn a_ready_order_is_unclaimed_unless_it_queues_behind_work() {
    let project = Project::new();
    let id = project.order("page.md", "");
    project.order("later.md", &format!("After: {id}"));
    make_overdue(&project, "unread-after");
    assert_alarm(&project, "unclaimed", &id);
    project.by("rex", &["claim", &id]).ok();
    project.order("next.md", "");
    assert_no_alarms(&project);
}

#[test]
fn submitted_work_is_an_alarm_at_each_place_where_it_can_be_left_lying() {
    let project = Project::new();
    let id = finished_order(&project, "page.md", "Review: winnie");
    make_overdue(&project, "unread-after");
    let keys = project.outside("elsewhere");
    let home = project.home.display();
    let copy = format!("cp -R \"$(find '{home}' -name teams)/..\" \"$0\" && rm \"$0\"/teams/*/keys/gate.*");
    run(project.command("sh").args(["-c", &copy]).arg(&keys)).ok();
    run(project.command(FOIL).env("FOIL_HOME", &keys).args(["submit", &id, "--as", "rex"])).exits(3);
    assert_alarm(&project, "gate-waiting", &id);
    project.foil(&["gate"]).ok();
    assert_alarm(&project, "review-waiting", &id);
    project.by("winnie", &["show", &id]).ok();
    project.by("winnie", &["review", &id, "--pass"]).ok();
    assert_alarm(&project, "unlanded", &id);
    project.by("rex", &["land", &id]).ok();
    assert_no_alarms(&project);
}

#[test]
fn a_halted_order_is_an_alarm_until_it_is_resumed() {
    let project = Project::new();
    let id = project.order("page.md", "");
    project.by("rex", &["halt", &id, "-m", "the template is missing"]).ok();
    assert_alarm(&project, "halted", &id);
    project.by("ada", &["resume", &id]).ok();
    assert_no_alarms(&project);
}

#[test]
fn a_request_and_a_forced_step_are_alarms_until_they_are_answered() {
    let project = Project::new();
    let request = project.by("rex", &["ask", "-m", "May I?"]).id();
    assert_alarm(&project, "request-waiting", &request);
    decide(&project, "deny", &request);
    let id = project.order("page.md", "");
    project.by("sam", &["claim", &id, "--force", "urgent"]).exits(1);
    assert_alarm(&project, "bypass", &id);
    decide(&project, "deny", &id);
    assert_no_alarms(&project);
}

#[test]
fn an_order_that_nothing_will_unblock_is_an_alarm() {
    let project = Project::new();
    let (id, first) = (project.order("page.md", ""), project.order("first.md", ""));
    project.by("rex", &["requeue", &id, "--blocker", &first]).ok();
    assert_no_alarms(&project);
    project.by("ada", &["cancel", &first, "-m", "Not needed"]).ok();
    assert_alarm(&project, "blocked-forever", &id);
    project.by("ada", &["resume", &id]).ok();
    project.by("rex", &["requeue", &id, "--blocker", "the assets are missing"]).ok();
    make_overdue(&project, "stale-after");
    assert_alarm(&project, "blocked-forever", &id);
    project.by("ada", &["cancel", &id, "-m", "Not needed"]).ok();
    assert_no_alarms(&project);
}

#[test]
fn orders_that_block_each_other_are_a_deadlock() {
    let project = Project::new();
    let first = project.order("first.md", "");
    let second = project.order("second.md", &format!("After: {first}"));
    project.by("rex", &["requeue", &first, "--blocker", &second]).ok();
    assert_alarm(&project, "deadlock", (&first).min(&second));
    project.by("ada", &["resume", &first]).ok();
    assert_no_alarms(&project);
}

#[test]
fn agents_who_wait_for_each_other_are_a_deadlock_and_one_who_waits_for_them_is_not_in_it() {
    let project = Project::new();
    let asked = [("rex", "sam"), ("sam", "rex"), ("winnie", "rex")].map(|(from, to)| {
        let id = send(&project, from, to, &[]);
        project.by(to, &["read", &id]).ok();
        id
    });
    let waiters = ["rex", "sam", "winnie"].map(|who| start_wait(&project, who, &[]));
    // No other command runs, so it is the waiters who bring the page up to date.
    eventually("the page is red", || status::page(&project).contains("**deadlock**"));
    assert_alarm(&project, "deadlock", "rex, sam");
    send(&project, "sam", "rex", &["--reply-to", &asked[0]]);
    let [rex, _sam, _winnie] = waiters;
    rex.finish().ok();
    assert_no_alarms(&project);
}

#[test]
fn landed_work_that_breaks_is_an_alarm_until_it_is_green_or_acknowledged() {
    let project = Project::new();
    let id = finished_order(&project, "page.md", "");
    submit_and_land(&project, &id);
    for fix in [&["recheck"][..], &["ack", &id, "-m", "It was retired"]] {
        project.commit(&[("page.md", "")]);
        project.by("ada", &["recheck"]).exits(1);
        assert_alarm(&project, "regressed", &id);
        project.commit(&[("page.md", if fix[0] == "ack" { "" } else { "Back." })]);
        project.by("ada", fix).ok();
        assert_no_alarms(&project);
        assert_eq!(project.state(&id), "landed");
    }
}

#[test]
fn a_failed_then_is_an_alarm_until_it_is_acknowledged() {
    let project = Project::new();
    let id = finished_order(&project, "page.md", "Then: `false`");
    assert_eq!(submit_and_land(&project, &id), 1);
    let alarm = assert_alarm(&project, "then-failed", &id);
    project.by("ada", &["ack", alarm["id"].as_str().unwrap(), "-m", "Published by hand"]).ok();
    assert_no_alarms(&project);
}

#[test]
fn a_changed_input_is_an_alarm_until_its_worker_has_seen_the_change() {
    let project = Project::new();
    let spec: String = (1..=779).map(|line| format!("Rule {line}.\n")).collect();
    project.commit(&[("spec.md", &spec)]);
    let id = project.order("page.md", "Inputs: spec.md");
    project.by("rex", &["claim", &id]).ok();
    project.commit(&[("unrelated.md", "Other.")]);
    assert_no_alarms(&project);
    project.commit(&[("spec.md", &spec.replace("Rule 412.", "Rule 412, reversed."))]);
    project.by("sam", &["read", &id]).ok();
    assert_alarm(&project, "stale-input", &id);
    let diff = project.by("rex", &["read", &id]).ok().text("diff");
    assert!(diff.contains("+Rule 412, reversed.") && diff.lines().count() < 20, "{diff}");
    assert_no_alarms(&project);
}

#[test]
fn damage_to_the_ledger_is_an_alarm_that_only_a_repair_ends() {
    let project = Project::new();
    let forged = project.git(&["-C", ".foil", "commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", "approve"]);
    project.git(&["-C", ".foil", "update-ref", "HEAD", &forged]);
    let alarm = assert_alarm(&project, "ledger-damaged", &forged);
    project.by("ada", &["ack", alarm["id"].as_str().unwrap(), "-m", "Seen"]).fails(1, "not-allowed");
    project.by("ada", &["repair"]).ok();
    assert_no_alarms(&project);
}

#[test]
fn an_acknowledgement_is_the_operators_or_for_a_mild_alarm_the_authors_and_covers_one_occurrence() {
    let project = Project::new();
    let id = project.order("page.md", "");
    project.by("rex", &["halt", &id, "-m", "Stuck"]).ok();
    let alarm = assert_alarm(&project, "halted", &id)["id"].as_str().unwrap().to_owned();
    assert_eq!(project.foil(&["--json", "show", &alarm]).ok().text("code"), "halted");
    project.by("rex", &["ack", &alarm, "-m", "Fine"]).fails(1, "operator-only");
    project.by("ada", &["ack", "a-7f3k2a9x", "-m", "Seen"]).fails(2, "unknown-id");
    project.by("ada", &["ack", &alarm[..8], "-m", "Seen"]).ok();
    std::fs::remove_file(project.repo.join(".git/foil/index.sqlite")).unwrap();
    assert_no_alarms(&project);
    project.by("ada", &["resume", &id]).ok();
    project.by("rex", &["halt", &id, "-m", "Stuck"]).ok();
    assert_ne!(assert_alarm(&project, "halted", &id)["id"], alarm);
    project.by("ada", &["cancel", &id, "-m", "Enough"]).ok();

    let message = send(&project, "rex", "sam", &[]);
    make_overdue(&project, "unread-after");
    project.by("sam", &["ack", &message, "-m", "Later"]).fails(1, "operator-only");
    project.by("rex", &["ack", &message, "-m", "No hurry"]).ok();
    assert_no_alarms(&project);
}
