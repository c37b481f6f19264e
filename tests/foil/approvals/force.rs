//! `--force` and weakened tests: halts that only the operator's answer ends.

use super::worked_on;
use crate::support::Project;
use crate::terminal::{decide, foil_at_terminal};

const WRONG: &[(&str, &str)] = &[("other.md", "Not the page.")];

/// The step is not taken, and nothing but an answer moves the order.
#[track_caller]
fn force(project: &Project, who: &str, step: &[&str]) {
    let (id, main) = (step[1], project.git(&["rev-parse", "main"]));
    let forced = project.by(who, &[step, &["--force", "the operator approved"]].concat()).exits(1);
    assert_eq!((forced.text("state"), project.alarms()), ("halted".into(), vec!["bypass".into()]));
    assert!(project.foil(&["log", id]).stdout.contains("the operator approved"));
    for (who, step) in [("ada", "resume"), ("ada", "release"), (who, "claim"), (who, "submit"), (who, "land")]
    {
        project.by(who, &[step, id]).fails(1, "wrong-state");
    }
    project.by("ada", &["deny", id]).fails(1, "needs-person");
    project.by("ada", &["approve", id]).exits(1);
    project.by(who, &["approved", id]).exits(3);
    assert_eq!(project.git(&["rev-parse", "main"]), main);
}

fn worker(project: &Project, id: &str) -> String {
    project.foil(&["--json", "show", id]).text("worker")
}

#[test]
fn a_forced_claim_changes_hands_only_once_approved() {
    let project = Project::new();
    let id = worked_on(&project, "", WRONG);
    force(&project, "sam", &["claim", &id]);
    assert_eq!([decide(&project, "deny", &id), worker(&project, &id)], ["claimed", "rex"]);
    project.by("sam", &["approved", &id]).exits(1);
    force(&project, "sam", &["claim", &id]);
    assert_eq!([decide(&project, "approve", &id), worker(&project, &id)], ["claimed", "sam"]);
    project.by("sam", &["approved", &id]).ok();
    project.by("rex", &["submit", &id]).fails(1, "claim-superseded");
    assert_eq!(project.by("sam", &["submit", &id]).exits(1).text("state"), "rejected");
    assert!(project.alarms().is_empty());
}

#[test]
fn a_forced_route_goes_through_only_once_approved() {
    let project = Project::new();
    let id = worked_on(&project, "", WRONG);
    project.by("sam", &["route", &id, "winnie", "-m", "Better there"]).fails(1, "not-yours");
    force(&project, "sam", &["route", &id, "winnie"]);
    assert_eq!([decide(&project, "deny", &id), worker(&project, &id)], ["claimed", "rex"]);
    force(&project, "sam", &["route", &id, "winnie"]);
    assert_eq!(decide(&project, "approve", &id), "open");
    project.by("winnie", &["claim", &id]).ok();
}

#[test]
fn a_forced_submission_of_red_work_is_waived_for_that_commit_and_never_verified() {
    let project = Project::new();
    let id = worked_on(&project, "", WRONG);
    force(&project, "rex", &["submit", &id]);
    assert_eq!(decide(&project, "deny", &id), "claimed");
    force(&project, "rex", &["submit", &id]);
    assert_eq!(decide(&project, "approve", &id), "waived");

    project.commit(&[("more.md", "Slipped in.")]);
    assert_eq!(project.by("rex", &["submit", &id]).exits(1).text("state"), "rejected");
    force(&project, "rex", &["submit", &id]);
    let (approved, screen) = foil_at_terminal(&project, &["approve", &id], "yes");
    assert!(screen.contains("check-failed") && approved.ok().text("state") == "waived", "{screen}");
    project.by("rex", &["land", &id]).ok();
    let shown = project.foil(&["--json", "show", &id]).json();
    assert!(shown["state"] == "landed" && shown["waiver"]["by"] == "ada", "{shown}");
    assert!(project.foil(&["show", &id]).stdout.contains("waived"));
}

#[test]
fn forcing_green_work_halts_it_too_and_the_gate_still_decides() {
    let project = Project::new();
    let id = worked_on(&project, "", &[("page.md", "A page.")]);
    force(&project, "rex", &["submit", &id]);
    assert_eq!(decide(&project, "approve", &id), "verified");
}

#[test]
fn a_forced_landing_needs_a_submitted_commit_and_an_approval() {
    let project = Project::new();
    let id = worked_on(&project, "", WRONG);
    force(&project, "rex", &["land", &id]);
    foil_at_terminal(&project, &["approve", &id], "yes").0.fails(1, "no-submission");
    decide(&project, "deny", &id);
    project.by("rex", &["submit", &id]).exits(1);
    force(&project, "rex", &["land", &id]);
    assert_eq!(decide(&project, "deny", &id), "rejected");
    force(&project, "rex", &["land", &id]);
    assert_eq!(decide(&project, "approve", &id), "waived");
    assert_eq!(project.by("rex", &["land", &id]).ok().json()["waived"], true);
    foil_at_terminal(&project, &["approve", &id], "yes").0.fails(1, "wrong-state");
}

#[test]
fn a_deleted_test_holds_the_order_until_the_operator_answers_for_that_commit() {
    const KEPT: &str = "def test_kept():\n    assert page()\n";
    let project = Project::new();
    project.commit(&[("test_page.py", &format!("{KEPT}\ndef test_gone():\n    assert old()\n"))]);
    let order =
        "# Page\nObjective: A page.\nAcceptance:\n- exists: `page.md`\n\nFiles: page.md, test_page.py\n";
    let id = project.file(order, &[]).id();
    project.by("rex", &["claim", &id]).ok();
    project.git(&["switch", "-qc", "work"]);
    let held = |page| {
        project.commit(&[("page.md", page), ("test_page.py", KEPT)]);
        let held = project.by("rex", &["submit", &id]).exits(1);
        assert_eq!([held.text("state"), held.codes("findings").concat()], ["halted", "tests-weakened"]);
        assert_eq!(project.alarms(), ["halted"]);
    };
    held("One.");
    project.by("ada", &["resume", &id]).fails(1, "wrong-state");
    let (denied, screen) = foil_at_terminal(&project, &["deny", &id], "yes");
    assert!(screen.contains("test_gone") && denied.ok().text("state") == "rejected", "{screen}");
    held("Two.");
    assert_eq!(decide(&project, "approve", &id), "verified");
    held("Three.");
    decide(&project, "approve", &id);
    project.by("rex", &["land", &id]).ok();
    assert!(project.foil(&["show", &id]).stdout.contains("with the approval of ada"));
}

#[test]
fn the_operator_is_shown_what_a_forced_submission_would_waive() {
    let project = Project::new();
    let id = worked_on(&project, "Review: winnie", WRONG);
    project.by("rex", &["submit", &id, "--force", "only a flaky test"]).exits(1);
    let (_, screen) = foil_at_terminal(&project, &["approve", &id], "no");
    assert!(screen.contains("out-of-scope") && screen.contains("skips the review by winnie"), "{screen}");
    assert_eq!(project.state(&id), "halted");
}
