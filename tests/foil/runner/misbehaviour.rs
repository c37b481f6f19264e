//! Engines that lie, hang, flood or litter end in a clear state, with no process left.

use serde_json::json;

use super::{Engines, HONEST, processes};
use crate::support::{FOIL, Project, run};
use crate::waiting::eventually;

#[test]
fn an_engine_that_lies_uses_up_its_attempts_and_a_resume_renews_them() {
    let project = Project::new();
    project.assign_engine("rex", "echo 'All done, and all checks pass.'", &[]);
    let id = project.order("a", "");
    project.commit(&[("other", "Someone else's work.\n")]);
    assert_eq!(project.run_once(&["--land"]).json()["attempts"], 3);
    let note = project.shown(&id)["moved"]["note"].to_string();
    assert!(note.contains("used up") && note.contains("no-change") && !note.contains("scope"), "{note}");
    assert_eq!((project.state(&id), project.alarms()), ("halted".into(), vec!["halted".into()]));
    project.assign_engine("rex", HONEST, &[]);
    project.by("ada", &["resume", &id]).ok();
    assert_eq!(project.run_once(&["--land"]).json()["landed"], 1);
}

#[test]
fn each_way_to_fail_is_classed_and_raised() {
    for (script, class) in [
        ("echo x > a; echo boom >&2; exit 3", "crash"),
        ("true", "empty"),
        ("trap '' TERM; sleep 6001", "timeout"),
    ] {
        let project = Project::new();
        project.by("ada", &["policy", "set", "max-attempts", "1"]).ok();
        project.assign_engine("rex", script, &["--timeout", if class == "timeout" { "1s" } else { "5m" }]);
        let id = project.order("a", "");
        project.run_once(&["--land"]);
        assert_eq!((project.state(&id), project.attempts(&id, "failure")), ("halted".into(), json!([class])));
        assert_eq!(project.alarms(), ["engine-failed", "halted"]);
        project.by("ada", &["resume", &id]).ok();
        assert!(project.alarms().is_empty());
    }
    eventually("the hung engine is gone", || processes("sleep 6001") == 0);
}

#[test]
fn a_crash_moves_to_the_fallback_and_raises_nothing() {
    let project = Project::new();
    project.engine("broken", "exit 1", &[]);
    project.engine("sound", HONEST, &[]);
    project.foil(&["engine", "assign", "rex", "broken", "sound"]).ok();
    let id = project.order("a", "");
    project.run_once(&["--land"]);
    assert_eq!((project.attempts(&id, "engine"), project.alarms()), (json!(["broken", "sound"]), vec![]));
}

#[test]
fn the_time_budget_stops_an_engine_before_its_own_limit() {
    let project = Project::new();
    project.by("ada", &["policy", "set", "max-time", "1s"]).ok();
    project.assign_engine("rex", "sleep 6002", &[]);
    let id = project.order("a", "");
    project.run_once(&[]);
    assert_eq!((project.state(&id), project.attempts(&id, "failure")), ("halted".into(), json!(["timeout"])));
}

#[test]
fn a_flood_is_cut_and_an_endless_one_is_stopped() {
    let project = Project::new();
    project.by("ada", &["policy", "set", "max-attempts", "1"]).ok();
    project.assign_engine("rex", &format!("[ \"$file\" = a ] || yes; yes | head -c 10000000; {HONEST}"), &[]);
    let (finite, endless) = (project.order("a", ""), project.order("b", ""));
    project.run_once(&[]);
    assert_eq!([project.state(&finite), project.state(&endless)], ["verified", "halted"]);
    let report = project.foil(&["read", project.attempts(&finite, "report")[0].as_str().unwrap()]).stdout;
    assert!(report.len() < 2 << 20 && report.ends_with("Wrote it.\n"));
    assert!(project.attempts(&endless, "detail")[0].as_str().unwrap().contains("printed over"));
}

#[test]
fn an_engine_may_ignore_a_long_instruction() {
    let project = Project::new();
    project.commit(&[("spec.md", &"A long specification.\n".repeat(10_000))]);
    project.assign_engine("rex", "#!/bin/sh\necho done > a", &[]);
    let id = project.order("a", "Inputs: spec.md");
    project.run_once(&[]);
    assert_eq!(project.state(&id), "verified");
}

/// `seconds` tells this engine's children from those of other tests.
fn assert_children_end_with_their_engine(sandbox: &str, seconds: u32) {
    let project = Project::new();
    let starts_children = format!(
        r#"child='touch "$0"; exec sleep {seconds}'
sh -c "$child" "$NOTES/plain" &
setsid sh -c "$child" "$NOTES/daemon" &
until [ -e "$NOTES/plain" ] && [ -e "$NOTES/daemon" ]; do sleep 0.05; done"#
    );
    project.assign_engine("rex", &format!("{starts_children}; {HONEST}"), &["--timeout", "5m"]);
    if sandbox == "none" {
        project.by("ada", &["policy", "set", "require-sandbox", "false"]).ok();
    }
    let id = project.order("a", "");
    run(project.command(FOIL).env("FOIL_SANDBOX", sandbox).args(["run", "--once"])).ok();
    assert_eq!(project.state(&id), "verified");
    eventually("no child is left", || processes(&format!("sleep {seconds}")) == 0);
}

#[test]
#[ignore = "needs bwrap"]
fn children_end_with_their_engine_under_bubblewrap() {
    assert_children_end_with_their_engine("bubblewrap", 6010);
}

#[test]
#[ignore = "needs Landlock"]
fn children_end_with_their_engine_under_landlock() {
    assert_children_end_with_their_engine("landlock", 6011);
}

#[test]
fn children_end_with_their_engine_without_a_sandbox() {
    assert_children_end_with_their_engine("none", 6012);
}

#[test]
fn cancelling_an_order_stops_its_engine_and_keeps_what_it_wrote() {
    let project = Project::new();
    project.assign_engine("rex", "echo half > a; sleep 6003", &[]);
    let id = project.order("a", "");
    let mut runner = project.start_run(&["--once"]);
    eventually("the engine runs", || processes("sleep 6003") > 0);
    project.by("ada", &["cancel", &id, "-m", "not needed"]).ok();
    assert!(runner.0.wait().unwrap().success());
    eventually("the engine is gone", || processes("sleep 6003") == 0);
    let pinned = project.git(&["for-each-ref", "--format=%(objectname)", "refs/foil/"]);
    assert_eq!(project.git(&["show", &format!("{pinned}:a")]), "half");
}
