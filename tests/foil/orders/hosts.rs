//! Repositories of every make take an order from filing to landing.

use super::{Steps, reaches, rejected, text};
use crate::support::Project;

const INIT: [&str; 5] = ["init", "--operator", "ada", "--agents", "rex,sam"];

fn repository(options: &[&str]) -> Project {
    let project = Project::empty();
    project.git(&[&["init", "-q", "-b", "main"], options].concat());
    project
}

/// Rejects wrong work in a worktree, verifies the right work, and lands it on a target that has moved.
fn assert_full_workflow(project: &Project) {
    let id = project.file(&text(&["run: `grep Work page.md`"], "page.md", ""), &[]).id();
    let worktree = project.by("rex", &["claim", &id, "--worktree"]).ok().text("worktree");
    project.commit_in(worktree.as_ref(), "stray.md");
    rejected(project.submit(&id), &["out-of-scope", "check-failed"]);
    project.git(&["-C", &worktree, "rm", "-q", "stray.md"]);
    project.commit_in(worktree.as_ref(), "page.md");
    reaches(project.submit(&id), "verified");
    project.commit(&[("theirs.md", "Someone else's.\n")]);
    reaches(project.by("rex", &["land", &id]), "landed");
    assert!(project.repo.join("page.md").exists() && project.repo.join("theirs.md").exists());
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    project.foil(&["verify"]).ok();
    project.git(&["-C", ".foil", "verify-commit", "HEAD"]);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn sha256() {
    let project = repository(&["--object-format=sha256"]);
    project.commit(&[("README.md", "A project.\n")]);
    project.foil(&INIT).ok();
    assert_full_workflow(&project);
    assert_eq!(project.git(&["-C", ".foil", "rev-parse", "HEAD"]).len(), 64);
}

#[test]
#[ignore = "needs git 2.45"]
fn reftable() {
    let project = repository(&["--ref-format=reftable"]);
    project.commit(&[("README.md", "A project.\n")]);
    project.foil(&INIT).ok();
    assert_full_workflow(&project);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_shallow_clone() {
    let (source, project) = (repository(&[]), Project::empty());
    source.commit(&[("README.md", "First.\n")]);
    source.commit(&[("README.md", "Second.\n")]);
    project.git(&["clone", "-q", "--depth=1", &format!("file://{}", source.repo.display()), "."]);
    project.foil(&INIT).ok();
    assert_full_workflow(&project);
    assert_eq!(project.git(&["rev-parse", "--is-shallow-repository"]), "true");
}

#[test]
fn a_worktree_in_a_repository_with_no_commit_starts_on_an_unborn_branch() {
    let project = repository(&[]);
    project.foil(&INIT).ok();
    let id = project.order("page.md", "");
    let worktree = project.by("rex", &["claim", &id, "--worktree"]).ok().text("worktree");
    assert_eq!(project.git(&["-C", &worktree, "branch", "--show-current"]), format!("foil/{}", &id[..10]));
    project.commit_in(worktree.as_ref(), "page.md");
    assert_eq!(project.git(&["-C", &worktree, "rev-list", "--count", "HEAD"]), "1");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn no_commit_yet() {
    let project = repository(&[]);
    project.foil(&INIT).ok();
    assert_full_workflow(&project);

    let project = repository(&[]);
    project.foil(&INIT).ok();
    let id = project.claimed(&text(&["exists: `page.md`"], "page.md", ""));
    rejected(project.submit(&id), &["no-change", "check-failed"]);
    project.write("page.md", "A page.\n");
    project.by("rex", &["check", &id]).ok();
    project.commit(&[]);
    reaches(project.submit(&id), "verified");
    reaches(project.by("rex", &["land", &id]), "landed");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_repository_that_was_moved_to_an_awkward_path_and_packed() {
    let mut project = Project::new();
    let moved = project.outside("my \"naïve\" project");
    std::fs::rename(&project.repo, &moved).unwrap();
    project.repo = moved;
    project.git(&["gc", "-q"]);
    project.git(&["-C", ".git/foil/ledger.git", "gc", "-q"]);
    project.git(&["config", "merge.ff", "false"]);
    assert_full_workflow(&project);
}

#[test]
fn every_subfolder_and_linked_worktree_shares_one_ledger() {
    let project = repository(&[]);
    project.commit(&[("deep/er/a.md", "A.\n")]);
    project.git(&["worktree", "add", "-q", "-b", "work", "../linked"]);
    let from = |folder: &str, who: &str, args: &[&str]| project.by(who, &[&["-C", folder], args].concat());
    project.foil(&[&["-C", "../linked/deep"], &INIT[..]].concat()).ok();
    assert!(project.repo.join(".foil/STATUS.md").exists() && !project.outside("linked/.foil").exists());

    project.write("../order.md", text(&["run: `test -s page.md`"], "page.md", ""));
    let id = from("deep/er", "ada", &["order", "../../../order.md"]).id();
    from(".foil", "rex", &["claim", &id]).ok();
    project.commit_in(&project.outside("linked"), "page.md");
    reaches(from("../linked/deep/er", "rex", &["submit", &id]), "verified");
    reaches(from("../linked/deep", "rex", &["land", &id]), "landed");
    assert!(project.repo.join("page.md").exists());
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_target_of_another_name() {
    let project = repository(&[]);
    project.commit(&[("README.md", "A project.\n")]);
    project.foil(&["--json", "init", "--target", "develop"]).fails(2, "no-target");
    project.git(&["switch", "-qc", "develop"]);
    project.foil(&[&INIT[..], &["--target", "develop"]].concat()).ok();
    assert_full_workflow(&project);
    assert_eq!(project.git(&["rev-list", "--count", "main"]), "1");
}
