//! Edits that a research order leaves behind.

use super::{Steps, reaches, rejected, text};
use crate::support::Project;

fn research(project: &Project) -> (String, String) {
    let report = project.outside("report.md");
    project.write(&report, "Cause: the cache.\n");
    let id = project.file(&text(&["contains: `$FOIL_REPORT` `Cause:`"], "none", ""), &[]).id();
    (id, report.to_str().unwrap().into())
}

#[test]
fn an_edit_in_its_own_worktree_is_a_finding_and_a_draft_is_not() {
    let project = Project::new();
    let (id, report) = research(&project);
    let tree = project.by("rex", &["claim", &id, "--worktree"]).ok().text("worktree");
    project.write(format!("{tree}/draft.md"), "Perhaps the cache.\n");
    project.write(format!("{tree}/README.md"), "Rewritten.\n");
    let submit = || project.by("rex", &["submit", &id, "--report", &report]);
    assert_eq!(rejected(submit(), &["uncommitted"])["findings"][0]["paths"][0], "README.md");
    project.git(&["-C", &tree, "checkout", "HEAD", "--", "README.md"]);
    reaches(submit(), "landed");
}

#[test]
fn an_edit_in_a_shared_checkout_may_be_anybodys_and_earns_a_warning() {
    let project = Project::new();
    project.on_main(&[("old.md", "One.\n")]);
    project.write("old.md", "Edited long before.\n");
    std::fs::File::open(project.repo.join("old.md")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let (id, report) = research(&project);
    project.by("rex", &["claim", &id]).ok();
    project.write("README.md", "Rewritten.\n");
    let landed = reaches(project.by("rex", &["submit", &id, "--report", &report]), "landed");
    assert!(landed["warnings"][0].as_str().unwrap().ends_with(": README.md"), "{landed:#}");
}
