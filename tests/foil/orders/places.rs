//! Where the work is done: on a branch, in a worktree, or straight on the target.

use std::path::PathBuf;

use super::{Steps, reaches, rejected, text};
use crate::support::Project;

fn order_for(path: &str) -> String {
    text(&[&format!("exists: `{path}`")], path, "")
}

#[test]
fn a_worktree_is_bound_to_its_worker_and_leaves_the_checkout_alone() {
    let project = Project::new();
    let id = project.order("page.md", "");
    let worktree = project.by("rex", &["claim", &id, "--worktree"]).ok().text("worktree");
    project.refuses("rex", &["claim", &id, "--worktree"], 1, "already-claimed");
    let commit = project.commit_in(worktree.as_ref(), "page.md");
    assert_eq!(reaches(project.foil(&["-C", &worktree, "--json", "submit"]), "verified")["commit"], commit);
    assert_eq!(reaches(project.submit(&id), "verified")["commit"], commit);
    assert!(!project.repo.join("page.md").exists() && project.git(&["status", "--porcelain"]).is_empty());
    reaches(project.foil(&["-C", &worktree, "--json", "land", &id]), "landed");
    assert!(project.repo.join("page.md").exists() && project.git(&["status", "--porcelain"]).is_empty());
}

#[test]
fn a_worker_whose_worktree_was_removed_gets_it_back_with_its_commits() {
    let project = Project::new();
    let started = project.by("rex", &["start", "A page", "--test", "test -s page.md", "--worktree"]).ok();
    let (id, worktree) = (started.text("id"), PathBuf::from(started.text("worktree")));
    project.commit_in(&worktree, "page.md");
    std::fs::remove_dir_all(&worktree).unwrap();
    project.by("rex", &["claim", &id, "--worktree"]).ok();
    assert!(worktree.join("page.md").exists());
    assert_eq!(project.events(), 2);
}

#[test]
fn a_later_worker_does_not_inherit_the_worktree_of_an_earlier_one() {
    let project = Project::new();
    let id = project.file(&order_for("page.md"), &[]).id();
    let first = project.by("rex", &["claim", &id, "--worktree"]).ok().text("worktree");
    project.commit_in(first.as_ref(), "page.md");
    project.by("ada", &["release", &id]).ok();
    let second = project.by("sam", &["claim", &id, "--worktree"]).ok().text("worktree");
    project.foil(&["-C", &first, "--json", "submit", &id]).fails(1, "claim-superseded");
    rejected(project.by("sam", &["submit", &id]), &["no-change", "check-failed"]);
    project.commit_in(second.as_ref(), "page.md");
    reaches(project.by("sam", &["submit", &id]), "verified");
}

#[test]
fn work_on_the_target_is_judged_from_the_claim() {
    let project = Project::new();
    let id = project.file(&order_for("page.md"), &[]).id();
    let base = project.commit(&[("before.md", "Not the worker's.\n")]);
    project.by("rex", &["claim", &id]).ok();
    project.commit(&[("stray.md", "Stray.\n")]);
    project.commit(&[("page.md", "A page.\n")]);
    rejected(project.submit(&id), &["out-of-scope"]);
    project.git(&["rm", "-q", "stray.md"]);
    let commit = project.commit(&[]);
    assert_eq!(reaches(project.submit(&id), "verified")["base"], base);
    reaches(project.by("rex", &["land", &id]), "landed");
    assert_eq!(project.git(&["rev-parse", "main"]), commit);
}

#[test]
fn a_range_names_the_workers_commits_on_the_target() {
    let project = Project::new();
    let id = project.claimed(&order_for("page.md"));
    project.commit(&[("theirs.md", "Someone else's.\n")]);
    project.commit(&[("page.md", "A page.\n")]);
    project.commit(&[("later.md", "Someone else's.\n")]);
    assert!(rejected(project.submit(&id), &["out-of-scope"]).to_string().contains("--range"));
    for (range, code) in
        [("HEAD", "bad-range"), ("HEAD..HEAD~1", "bad-range"), ("nowhere..HEAD", "unknown-commit")]
    {
        project.refuses("rex", &["submit", &id, "--range", range], 2, code);
    }
    project.refuses("rex", &["submit", &id, "--commit", "0123abcd"], 2, "unknown-commit");
    reaches(project.by("rex", &["submit", &id, "--range", "HEAD~2..HEAD~1"]), "verified");
    reaches(project.by("rex", &["land", &id]), "landed");
}

#[test]
fn work_that_was_committed_before_the_claim_is_pointed_to_the_range() {
    let project = Project::new();
    let id = project.order("page.md", "");
    project.commit(&[("page.md", "A page.\n")]);
    project.by("rex", &["claim", &id]).ok();
    assert!(rejected(project.submit(&id), &["no-change"]).to_string().contains("--range"));
    reaches(project.by("rex", &["submit", &id, "--range", "HEAD~1.."]), "verified");
}

#[test]
fn a_range_takes_no_credit_for_what_another_order_did_before_the_claim() {
    let project = Project::new();
    let (id, other) = (project.order("page.md", ""), project.verified("page.md", ""));
    project.by("rex", &["land", &other]).ok();
    project.by("rex", &["claim", &id]).ok();
    assert!(!rejected(project.submit(&id), &["no-change"]).to_string().contains("--range"));
    rejected(project.by("rex", &["submit", &id, "--range", "HEAD~1..HEAD"]), &["no-change"]);
}

#[test]
fn a_range_hides_nothing_on_a_branch() {
    let project = Project::new();
    let id = project.claimed(&order_for("page.md"));
    project.attempt(&[("stray.md", "Stray.\n")]);
    project.commit(&[("page.md", "A page.\n")]);
    rejected(project.by("rex", &["submit", &id, "--range", "HEAD~1..HEAD"]), &["out-of-scope"]);
}

#[test]
fn orders_that_land_meanwhile_are_neither_blamed_on_the_work_nor_credited_to_it() {
    let project = Project::new();
    let (id, idle) = (project.claimed(&order_for("page.md")), project.claimed(&order_for("other.md")));
    let other = project.verified("other.md", "");
    project.commit(&[("page.md", "A page.\n")]);
    project.by("rex", &["land", &other]).ok();
    reaches(project.submit(&id), "verified");
    rejected(project.submit(&idle), &["no-change"]);
}

#[test]
fn a_branch_that_took_in_the_target_is_judged_on_its_own_changes() {
    let project = Project::new();
    let id = project.claimed(&order_for("page.md"));
    project.attempt(&[("page.md", "A page.\n")]);
    let base = project.on_main(&[("theirs.md", "Someone else's.\n")]);
    project.git(&["switch", "-q", "work"]);
    reaches(project.submit(&id), "verified");
    project.git(&["merge", "-q", "--no-edit", "main"]);
    assert_eq!(reaches(project.submit(&id), "verified")["base"], base);
}

/// Returns the commit by which `origin/main` is ahead of `main`.
fn fall_behind(project: &Project) -> String {
    let ahead = project.commit_in(&project.publish(), "theirs.md");
    project.git(&["-C", "../other", "push", "-q"]);
    project.git(&["fetch", "-q"]);
    ahead
}

#[test]
fn an_upstream_that_is_ahead_is_the_base() {
    let project = Project::new();
    let ahead = fall_behind(&project);
    project.file(&order_for("theirs.md"), &[]).fails(1, "never-red");
    let id = project.claimed(&order_for("page.md"));
    project.git(&["switch", "-qc", "work", "origin/main"]);
    let commit = project.commit(&[("page.md", "A page.\n")]);
    assert_eq!(reaches(project.submit(&id), "verified")["base"], ahead);
    reaches(project.by("rex", &["land", &id]), "landed");
    assert_eq!(project.git(&["rev-parse", "main"]), commit);
}

#[test]
fn pulling_the_target_after_the_claim_is_not_the_workers_change() {
    let project = Project::new();
    fall_behind(&project);
    let id = project.claimed(&order_for("page.md"));
    project.git(&["merge", "-q", "--ff-only", "origin/main"]);
    project.commit(&[("page.md", "A page.\n")]);
    reaches(project.submit(&id), "verified");
}

#[test]
fn landing_checks_the_work_together_with_an_upstream_that_is_ahead() {
    let project = Project::new();
    let id = project.verified("page.md", "");
    let ahead = fall_behind(&project);
    reaches(project.by("rex", &["land", &id]), "landed");
    assert_eq!(project.git(&["rev-parse", "main^1"]), ahead);
}

#[test]
fn check_judges_the_working_tree_and_changes_nothing() {
    let project = Project::new();
    let id = project.claimed(&text(&["run: `grep v2 page.md`"], "page.md", ""));
    let (events, refs) = (project.events(), project.git(&["for-each-ref"]));
    project.write("page.md", "v1\n");
    project.write("stray.md", "");
    assert_eq!(
        project.by("rex", &["check", &id]).exits(1).codes("findings"),
        ["out-of-scope", "check-failed"]
    );
    project.write("page.md", "v2\n");
    std::fs::remove_file(project.repo.join("stray.md")).unwrap();
    assert_eq!(reaches(project.by("rex", &["check"]), "claimed")["ok"], true);
    assert_eq!((project.events(), project.git(&["for-each-ref"])), (events, refs));
    assert_eq!(project.git(&["status", "--porcelain"]), "?? page.md");
}
