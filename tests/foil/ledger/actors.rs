//! Who a command acts as.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;

use rustix::pty::{self, OpenptFlags};
use serde_json::Value;

use crate::orders::Steps;
use crate::support::{FOIL, Project, run};

const SEND: [&str; 5] = ["--json", "send", "winnie", "-m", "Hello."];

fn last_event(project: &Project) -> Value {
    project.foil(&["--json", "log", "--limit", "1"]).ok().json()["items"][0].clone()
}

#[test]
fn the_actor_is_foil_agent_then_as_then_the_bound_agent() {
    let project = Project::new();
    let sender = |variables: &[(&str, &str)], options: &[&str]| {
        project.foil_with(variables, &[&SEND, options].concat()).ok();
        last_event(&project)["actor"].clone()
    };
    let nobody = project.foil(&SEND).fails(2, "no-actor");
    assert!(nobody.stdout.contains("ada, rex, sam, winnie"));
    project.foil(&["agent", "bind", "sam"]).ok();
    assert_eq!(sender(&[], &[]), "sam");
    assert_eq!(sender(&[], &["--as", "Rex"]), "rex");
    assert_eq!(sender(&[("FOIL_AGENT", "rex")], &[]), "rex");
    assert_eq!(sender(&[("FOIL_AGENT", "rex")], &["--as", "rex"]), "rex");
    assert_eq!(sender(&[("FOIL_AGENT", "")], &[]), "sam");

    project.git(&["worktree", "add", "-q", "../linked"]);
    project.foil(&[&SEND[..], &["-C", "../linked"]].concat()).fails(2, "no-actor");
}

#[test]
fn nobody_acts_as_a_gate_a_stranger_or_against_foil_agent() {
    let project = Project::new();
    for (variables, name, exit, code) in [
        (&[("FOIL_AGENT", "rex")][..], "sam", 1, "not-you"),
        (&[("FOIL_AGENT", "rex")], "ada", 1, "not-you"),
        (&[("FOIL_AGENT", "ada")], "ada", 1, "not-you"),
        (&[("FOIL_AGENT", "gate")], "gate", 1, "not-you"),
        (&[("CLAUDECODE", "1")], "ada", 1, "not-you"),
        (&[], "gate", 1, "not-you"),
        (&[], "mallory", 2, "unknown-name"),
    ] {
        project.foil_with(variables, &[&SEND[..], &["--as", name]].concat()).fails(exit, code);
    }
    for name in ["ada", "gate"] {
        assert_ne!(project.foil(&["agent", "bind", name]).exit, 0);
    }
    assert_eq!(project.events(), 1);
}

#[test]
fn the_operator_is_assumed_only_at_a_terminal_and_is_otherwise_shown_as_unattended() {
    let project = Project::new();
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
    let name = pty::ptsname(&master, Vec::new()).unwrap();
    let at_terminal = |variables: &[(&str, &str)]| {
        let terminal = File::open(std::ffi::OsStr::from_bytes(name.as_bytes())).unwrap();
        run(project.command(FOIL).envs(variables.iter().copied()).args(SEND).stdin(terminal))
    };
    at_terminal(&[("CLAUDECODE", "1")]).fails(2, "no-actor");
    at_terminal(&[]).ok();
    let event = last_event(&project);
    assert!(event["actor"] == "ada" && event["unattended"] == false, "{event}");

    let id = project.order("page.md", "");
    assert_eq!(last_event(&project)["unattended"], true);
    assert!(project.foil(&["show", &id]).ok().stdout.contains("ada (unattended)"));
}

#[test]
fn the_operators_commands_are_refused_to_agents_and_become_requests_in_a_host() {
    let project = Project::new();
    let team = || {
        [["agent", "list"], ["policy", "show"]].map(|args| project.foil(&args).ok().stdout.lines().count())
    };
    let before = team();
    for args in
        [&["policy", "set", "protect", "none"][..], &["agent", "add", "kit"], &["agent", "revoke", "sam"]]
    {
        project.refuses("rex", args, 1, "operator-only");
        let asked = project.foil_with(&[("FOIL_AGENT", "rex")], &[&["--json"], args].concat());
        assert_eq!(project.state(&asked.fails(3, "needs-operator").text("id")), "waiting");
    }
    assert_eq!(team(), before);
    assert_eq!(project.foil(&["--json", "policy", "show"]).json()["policy"]["protect"], "default");
    project.by("sam", &SEND[1..]).ok();

    project.by("ada", &["policy", "set", "auto-enrol", "true"]).ok();
    project.foil_with(&[("CLAUDECODE", "1")], &["agent", "add", "lou"]).ok();
    project.by("lou", &SEND[1..]).ok();
}
