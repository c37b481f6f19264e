//! Where and how the gate runs: its key, its sandbox, its environment, and checks that waver.

use std::fs;

use super::{Steps, column, reaches, rejected, worked};
use crate::ledger::key_file;
use crate::support::{FOIL, Finished, Project, run};
use crate::waiting::{PAUSE, PausedCheck, start_as};

fn with(project: &Project, variable: (&str, &str), args: &[&str]) -> Finished {
    run(project.command(FOIL).env(variable.0, variable.1).args(["--json", "--as", "rex"]).args(args))
}

#[test]
fn without_the_gates_key_submit_exits_3_and_foil_gate_gives_the_verdict() {
    let project = Project::new();
    let (good, bad) = (worked(&project, "run: `true`"), worked(&project, "run: `false`"));
    let (key, away) = (key_file(&project, "gate"), project.outside("gate-key"));
    fs::rename(&key, &away).unwrap();
    for id in [&good, &bad] {
        let waiting = project.submit(id).fails(3, "no-gate-key");
        assert_eq!(
            [waiting.text("id"), waiting.text("state"), project.state(id)],
            [id, "submitted", "submitted"]
        );
        assert!(waiting.codes("findings").is_empty() && !waiting.text("commit").is_empty());
    }
    project.foil(&["gate"]).exits(3);
    project.foil(&["show", &good, "--receipt"]).exits(3);
    project.refuses("rex", &["land", &good], 1, "wrong-state");

    fs::rename(&away, &key).unwrap();
    project.git(&["switch", "-q", "main"]);
    project.refuses("gate", &["gate"], 1, "not-you");
    assert_eq!(project.foil(&["--json", "gate"]).exits(1).json()["total"], 2);
    assert_eq!([project.state(&good), project.state(&bad)], ["verified", "rejected"]);
    assert!(column(project.foil(&["--json", "gate"]), "id").is_empty());
    reaches(project.foil(&["--json", "gate", &good]), "verified");
    project.refuses("ada", &["gate", &project.order("idle.md", "")], 1, "wrong-state");
}

#[test]
fn with_no_sandbox_no_check_runs_until_the_operator_says_so_and_then_the_verdict_shows_it() {
    let project = Project::new();
    let id = worked(&project, "run: `true`");
    let unconfined = || with(&project, ("FOIL_SANDBOX", "none"), &["submit", &id]);
    let refusal = unconfined().fails(3, "gate-cannot-tell");
    assert!(refusal.stdout.contains("foil policy set require-sandbox false"));
    assert_eq!(project.state(&id), "submitted");
    project.foil(&["gate"]).ok();
    assert_eq!(project.state(&id), "verified");
    assert_ne!(project.show(&id)["isolation"], "none");

    project.by("ada", &["policy", "set", "require-sandbox", "false"]).ok();
    assert_eq!(reaches(unconfined(), "verified")["isolation"], "none");
    assert!(project.foil(&["show", &id]).ok().stdout.contains("unconfined"));
}

#[test]
fn a_check_can_read_neither_keys_nor_ledger_nor_checkout() {
    let project = Project::new();
    let hidden = [
        key_file(&project, "gate"),
        project.repo.join(".git/foil/ledger.git/HEAD"),
        project.repo.join("page.md"),
    ];
    let denied: Vec<String> =
        hidden.iter().map(|path| format!("! cat {} >/dev/null", path.display())).collect();
    let id = worked(&project, &format!("run: `cat page.md && {}`", denied.join(" && ")));
    reaches(project.submit(&id), "verified");
    project.by("ada", &["policy", "set", "require-sandbox", "false"]).ok();
    rejected(with(&project, ("FOIL_SANDBOX", "none"), &["submit", &id]), &["check-failed"]);
}

#[test]
fn checks_get_only_the_variables_that_policy_names() {
    let project = Project::new();
    let id = worked(&project, "run: `test \"$DEPLOY_TOKEN $MODE\" = 'abc test'`");
    project.by("ada", &["policy", "set", "env", "MODE=test"]).ok();
    rejected(with(&project, ("DEPLOY_TOKEN", "abc"), &["submit", &id]), &["check-failed"]);
    project.by("ada", &["policy", "set", "env", "DEPLOY_TOKEN, MODE=test"]).ok();
    reaches(with(&project, ("DEPLOY_TOKEN", "abc"), &["submit", &id]), "verified");
}

#[test]
fn setup_runs_first_and_one_that_always_fails_gives_no_verdict() {
    let project = Project::new();
    let id = worked(&project, "run: `test -s generated`");
    project.by("ada", &["policy", "set", "setup", "exit 9"]).ok();
    project.submit(&id).fails(3, "gate-cannot-tell");
    project.by("ada", &["policy", "set", "setup", "echo x > generated"]).ok();
    reaches(project.submit(&id), "verified");
}

#[test]
fn red_then_green_on_one_commit_is_flaky() {
    let project = Project::new();
    let id = worked(&project, "run: `test -e target/warm || { mkdir -p target; touch target/warm; false; }`");
    rejected(project.submit(&id), &["check-failed"]);
    assert_eq!(reaches(project.submit(&id), "verified")["flaky"], true);
    assert!(project.foil(&["show", &id]).ok().stdout.contains("flaky"));
    project.commit(&[("page.md", "Another page.\n")]);
    assert_eq!(reaches(project.submit(&id), "verified")["flaky"], false);
}

#[test]
fn a_long_check_shows_progress_on_stderr_only() {
    let project = Project::new();
    let id = worked(&project, &format!("run: `test -e page.md || exit; echo compiling; {PAUSE}`"));
    let mut submitting = start_as(&project, "rex", &["submit", &id]);
    let check = PausedCheck::wait_for(&project);
    assert!(submitting.prints_to_stderr(|line| line.starts_with("running") && line.ends_with("compiling")));
    check.resume();
    reaches(submitting.finish(), "verified");
}
