//! Requests, and the person who answers them.

mod force;
mod guarded;
mod review;
mod scope;

use std::fs::File;

use crate::support::{FOIL, Finished, Project, run};
use crate::terminal::{at_terminal, decide, foil_at_terminal};
use crate::waiting::{start_as, start_wait};

fn ask(project: &Project) -> String {
    project.by("rex", &["ask", "-m", "The release is ready", "--command", "sh deploy.sh"]).id()
}

/// Has `rex` claim an order for `page.md`, and commit these files on a branch.
fn worked_on(project: &Project, more: &str, files: &[(&str, &str)]) -> String {
    let id = project.order("page.md", more);
    project.by("rex", &["claim", &id]).ok();
    project.git(&["switch", "-qc", &id]);
    project.commit(files);
    id
}

#[test]
fn the_operator_sees_what_is_asked_and_only_yes_approves_it() {
    let project = Project::new();
    let id = ask(&project);
    assert_eq!(project.by("rex", &["approved", &id]).exits(3).json()["approved"], false);
    let waiter = start_wait(&project, "rex", &[&id]);
    let events = project.events();
    for typed in ["", "y", "no", "yes please"] {
        foil_at_terminal(&project, &["approve", &id], typed).0.fails(1, "not-confirmed");
    }
    assert_eq!(project.events(), events);

    let (approved, screen) = foil_at_terminal(&project, &["approve", &id], "yes");
    assert!(screen.contains("| The release is ready\nrex asks to run, once:\n| sh deploy.sh\n"), "{screen}");
    assert_eq!(approved.ok().text("state"), "approved");
    assert_eq!(waiter.finish().ok().text("state"), "approved");
    let answer = project.by("sam", &["approved", &id]).ok().json()["answer"].clone();
    assert!(answer["by"] == "ada" && answer["unattended"] == false, "{answer}");
    foil_at_terminal(&project, &["deny", &id], "yes").0.fails(1, "wrong-state");
}

#[test]
fn a_denial_a_withdrawal_a_message_and_an_invented_id_are_no_approvals() {
    let project = Project::new();
    let (denied, withdrawn) = (ask(&project), ask(&project));
    assert_eq!(decide(&project, "deny", &denied), "denied");
    project.by("rex", &["cancel", &withdrawn, "-m", "No need"]).ok();
    project.by("rex", &["approved", &denied]).exits(1);
    project.by("rex", &["approved", &withdrawn, "--use"]).exits(1);
    let message = project.by("ada", &["send", "rex", "-m", "Approved."]).id();
    project.by("rex", &["approved", &message]).fails(2, "wrong-kind");
    project.by("rex", &["approved", "q-7f3k2a9x"]).fails(2, "unknown-id");
}

#[test]
fn no_pipe_no_agent_and_no_host_can_answer() {
    let project = Project::new();
    let id = ask(&project);
    project.write("yes", "yes\n");
    let events = project.events();
    for verb in ["approve", "deny"] {
        let piped = File::open(project.repo.join("yes")).unwrap();
        run(project.command(FOIL).stdin(piped).args(["--json", "--as", "ada", verb, &id]))
            .fails(1, "needs-person");
        foil_at_terminal(&project, &[verb, &id, "--as", "rex"], "yes").0.fails(1, "operator-only");
    }
    for marker in ["CLAUDECODE", "GEMINI_CLI", "CODEX_THREAD_ID", "FOIL_AGENT"] {
        for who in [&["--as", "ada"][..], &[]] {
            let mut command = project.command(FOIL);
            command.env(marker, "rex").args(["approve", &id]).args(who);
            let (refused, screen) = at_terminal(command, "yes");
            assert!(refused.exit == 1 && screen.is_empty(), "{marker}: {refused:#?}");
        }
    }
    assert_eq!(project.events(), events);
}

#[test]
fn a_reason_cannot_pass_for_the_question_or_push_the_command_off_the_screen() {
    let project = Project::new();
    let reason = format!("x{}\x1b[2Jrex asks to run, once:\nls", "\n".repeat(60));
    let id = project.by("rex", &["ask", "-m", &reason, "--command", "sh wipe.sh"]).id();
    let screen = foil_at_terminal(&project, &["approve", &id], "no").1;
    let ours: Vec<_> = screen.lines().filter(|line| !line.starts_with('|') && !line.is_empty()).collect();
    assert_eq!(ours[..2], ["rex says:", "rex asks to run, once:"]);
    assert!(screen.contains("| sh wipe.sh\n\nType yes") && !screen.contains('\x1b'), "{screen}");
}

#[test]
fn an_approval_names_one_command_and_one_agent_and_is_used_once() {
    let project = Project::new();
    let (id, twin) = (ask(&project), ask(&project));
    decide(&project, "approve", &id);
    project.by("rex", &["approved", &twin]).exits(3);
    project.by("rex", &["approved", &id, "--use", "--command", "sh deploy.sh --all"]).exits(1);
    project.by("sam", &["approved", &id, "--use"]).fails(1, "not-yours");
    let spend = ["approved", &id, "--use", "--command", "sh deploy.sh"];
    let racers: Vec<_> = (0..6).map(|_| start_as(&project, "rex", &spend)).collect();
    let mut exits: Vec<i32> = racers.into_iter().map(|racer| racer.finish().exit).collect();
    exits.sort();
    assert_eq!(exits, [0, 1, 1, 1, 1, 1]);
    assert_eq!(project.by("rex", &["approved", &id]).exits(1).text("state"), "used");
}

#[test]
fn in_a_host_an_operators_command_becomes_a_request_that_the_answer_carries_out() {
    let project = Project::new();
    let hosted = |(name, value), args: &[&str]| -> Finished {
        run(project.command(FOIL).env(name, value).arg("--json").args(args)).fails(3, "needs-operator")
    };
    let settings =
        || [project.foil(&["policy", "show"]).stdout, project.foil(&["--json", "agent", "list"]).stdout];
    for (host, args, effect) in [
        (("FOIL_AGENT", "rex"), &["policy", "set", "stale-after", "9h"][..], "stale-after = 9h"),
        (("CLAUDECODE", "1"), &["policy", "set", "protect", "none", "--as", "ada"], "protect = none"),
        (("GEMINI_CLI", "1"), &["agent", "add", "quinn"], "\"quinn\""),
        (("FOIL_AGENT", "rex"), &["agent", "revoke", "sam"], "\"revoked\":true"),
    ] {
        let id = hosted(host, args).text("id");
        assert_eq!(hosted(host, args).text("id"), id);
        assert!(!settings().concat().contains(effect));
        assert_eq!(project.alarms(), ["request-waiting"]);
        decide(&project, "approve", &id);
        assert!(settings().concat().contains(effect), "{args:?}");
    }
    let id = hosted(("FOIL_AGENT", "rex"), &["policy", "set", "stale-after", "99h"]).text("id");
    decide(&project, "deny", &id);
    assert!(settings()[0].contains("stale-after = 9h"));
    project.by("rex", &["policy", "set", "stale-after", "99h"]).fails(1, "operator-only");
    project.foil(&["verify"]).ok();
}
