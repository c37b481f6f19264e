//! A review is of one commit, by one other agent, and can only withhold.

use super::worked_on;
use crate::support::Project;

fn in_review(project: &Project) -> String {
    let id = worked_on(project, "Review: winnie", &[("page.md", "First words.\n")]);
    assert_eq!(project.by("rex", &["submit", &id]).ok().text("state"), "in-review");
    id
}

#[test]
fn the_reviewer_alone_decides_and_is_shown_the_order_the_change_and_the_verdict() {
    let project = Project::new();
    let id = in_review(&project);
    let row = project.by("winnie", &["inbox"]).json()["items"][0].clone();
    assert_eq!([&row["id"], &row["kind"]], [&*id, "review"]);
    let shown = project.foil(&["show", &id, "--as", "winnie"]).ok().stdout;
    for part in ["page.md is there", "+First words.", "green; red on the base"] {
        assert!(shown.contains(part), "{shown}");
    }
    project.by("rex", &["review", &id, "--pass"]).fails(1, "own-review");
    project.by("sam", &["review", &id, "--pass"]).fails(1, "not-yours");
    project.by("rex", &["land", &id]).fails(1, "wrong-state");
    assert_eq!(project.by("winnie", &["review", &id, "--pass", "-m", "Fine"]).ok().text("state"), "verified");
}

#[test]
fn a_failed_review_reaches_the_worker_and_cannot_be_turned_into_a_pass() {
    let project = Project::new();
    let id = in_review(&project);
    project.by("winnie", &["review", &id, "--fail", "-m", "Too thin"]).ok();
    assert_eq!(project.by("rex", &["wait", "--timeout", "0s"]).ok().text("state"), "rejected");
    assert!(project.foil(&["read", &id, "--as", "rex"]).stdout.contains("Too thin"));
    project.by("winnie", &["review", &id, "--pass"]).fails(1, "wrong-state");
    project.commit(&[("stray.md", "Out of scope.")]);
    project.by("rex", &["submit", &id]).exits(1);
    project.by("winnie", &["review", &id, "--pass"]).fails(1, "wrong-state");
}

#[test]
fn a_commit_that_was_neither_shown_nor_named_by_its_id_does_not_pass() {
    let project = Project::new();
    let id = in_review(&project);
    project.by("winnie", &["inbox"]).ok();
    project.by("winnie", &["read", &id]).ok();
    project.by("sam", &["show", &id]).ok();
    let commit = project.commit(&[("page.md", "Second words.\n")]);
    project.by("rex", &["submit", &id]).ok();
    #[cfg(target_os = "linux")]
    for redirection in [">/dev/full", ">&-", "1</dev/null"] {
        let script = format!("\"$0\" --as winnie show \"$1\" {redirection}");
        crate::support::run(project.command("sh").args(["-c", &script, crate::support::FOIL, &id])).exits(4);
    }
    project.by("winnie", &["review", &id, "--pass"]).fails(1, "commit-unseen");
    project.by("winnie", &["review", &id, "--pass", "--commit", "HEAD"]).fails(1, "commit-unseen");
    assert_eq!(project.state(&id), "in-review");
    let passed = project.by("winnie", &["review", &id, "--pass", "--commit", &commit[..8]]);
    assert_eq!(passed.ok().text("state"), "verified");
}

#[test]
fn a_report_that_replaced_the_one_shown_does_not_pass_on_the_same_commit() {
    let project = Project::new();
    let text = "# Why\nObjective: Known.\nAcceptance:\n- contains: `$FOIL_REPORT` `Cause`\n\nFiles: none\nReview: winnie\n";
    let id = project.file(text, &[]).id();
    project.by("rex", &["claim", &id]).ok();
    let submit = |report: &str| {
        project.write("../report.md", report);
        project.by("rex", &["submit", &id, "--report", "../report.md"]).ok().text("commit")
    };
    let commit = submit("Cause: one.\n");
    project.by("winnie", &["show", &id]).ok();
    assert_eq!(submit("Cause: another.\n"), commit);
    project.by("winnie", &["review", &id, "--pass"]).fails(1, "commit-unseen");
    project.by("winnie", &["review", &id, "--pass", "--commit", &commit]).fails(1, "commit-unseen");
    project.by("winnie", &["show", &id]).ok();
    assert_eq!(project.by("winnie", &["review", &id, "--pass"]).ok().text("state"), "landed");
}

#[test]
fn a_review_counts_for_the_commit_that_was_shown_and_no_other() {
    let project = Project::new();
    let id = in_review(&project);
    let first = project.by("winnie", &["show", &id]).text("commit");
    project.commit(&[("page.md", "Second words.\n")]);
    project.by("rex", &["submit", &id]).ok();
    project.by("winnie", &["review", &id, "--pass"]).fails(1, "commit-moved");
    project.by("winnie", &["show", &id]).ok();
    project.by("winnie", &["review", &id, "--pass", "--commit", &first]).fails(1, "commit-moved");
    project.by("winnie", &["review", &id, "--pass"]).ok();

    let third = project.commit(&[("page.md", "Third words.\n")]);
    assert_eq!(project.by("rex", &["submit", &id]).ok().text("state"), "in-review");
    project.by("winnie", &["review", &id, "--pass", "--commit", &third]).ok();
    project.commit(&[("page.md", "Never submitted.\n")]);
    project.by("rex", &["land", &id]).ok();
    assert_eq!(project.git(&["rev-parse", "main"]), third);
}
