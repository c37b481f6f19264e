//! `foil ask --scope`.

use super::worked_on;
use crate::support::Project;
use crate::terminal::decide;

const WIDER: &[(&str, &str)] = &[("page.md", "A page."), ("index.md", "A link.")];

#[test]
fn files_widen_by_the_approved_path_and_nothing_else() {
    let project = Project::new();
    let id = worked_on(&project, "", WIDER);
    let submit = || project.by("rex", &["submit", &id]).codes("findings");
    project.by("sam", &["ask", &id, "--scope", "index.md"]).fails(1, "not-yours");
    project.by("rex", &["ask", "--scope", "../elsewhere"]).fails(2, "bad-path");
    let denied = project.by("rex", &["ask", "--scope", "index.md"]).id();
    assert_eq!(project.alarms(), ["request-waiting"]);
    decide(&project, "deny", &denied);
    assert_eq!(submit(), ["out-of-scope"]);

    decide(
        &project,
        "approve",
        &project.by("rex", &["ask", "--scope", "./index.md", "-m", "To link it"]).id(),
    );
    assert!(submit().is_empty());
    project.commit(&[("third.md", "More.")]);
    assert_eq!(submit(), ["out-of-scope"]);
}

#[test]
fn an_agent_answers_for_an_order_that_it_wrote_unless_it_is_also_the_worker() {
    let project = Project::new();
    let path = project.outside("order.md").display().to_string();
    project.write(&path, "# Page\nObjective: A page.\nAcceptance:\n- exists: `page.md`\n\nFiles: page.md\n");
    let asked = |worker| {
        project.by(worker, &["claim", &project.by("sam", &["order", &path]).id()]).ok();
        project.by(worker, &["ask", "--scope", "index.md"]).ok()
    };
    let id = asked("rex").id();
    assert!(project.alarms().is_empty());
    assert_eq!(project.by("sam", &["wait", "--timeout", "0s"]).id(), id);
    project.by("rex", &["approve", &id]).fails(1, "operator-only");
    assert_eq!(project.by("sam", &["approve", &id]).ok().text("state"), "approved");

    let own = asked("sam");
    assert_eq!(own.text("to"), "ada");
    project.by("sam", &["approve", &own.id()]).fails(1, "operator-only");
}

#[test]
fn a_worker_may_change_the_judge_of_its_own_order_once_the_operator_grants_it() {
    let project = Project::new();
    project.commit(&[("check.sh", "exit 1\n")]);
    let id =
        project.by("rex", &["start", "Fix the check", "--run", "sh check.sh", "--files", "check.sh"]).id();
    project.commit(&[("check.sh", "exit 0\n")]);
    let submit = || project.by("rex", &["submit", &id]).codes("findings");
    assert_eq!(submit(), ["check-tampered"]);
    decide(&project, "approve", &project.by("rex", &["ask", "--scope", "check.sh"]).id());
    assert!(submit().is_empty());
}
