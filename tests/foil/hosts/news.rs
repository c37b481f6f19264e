//! What an agent is told: its name, its inbox, and new mail.

use super::*;
use crate::waiting::eventually;

#[test]
fn a_session_starts_with_the_primer() {
    let project = project_bound_to_rex();
    let id = project.by("sam", &["send", "rex", "--subject", "The brief", "-m", "A secret body."]).id();
    let primer = project.foil(&["prime"]).ok().stdout;
    assert!(primer.contains("You are rex") && primer.contains(&id[..8]) && primer.contains("foil submit"));
    assert!(!primer.contains("secret body") && primer.len() < 1500, "{primer}");
    for host in HOSTS {
        assert_eq!(Session::new(&project, host).start().trim(), primer.trim());
    }
    assert_eq!(project.state(&id), "sent");
    assert_eq!(Session::new(&Project::empty(), "claude").start(), "");
    assert!(Session::new(&Project::new(), "claude").start().contains("no name"));
}

#[test]
fn mail_is_announced_once_and_only_to_the_lead_that_it_is_for() {
    let project = project_bound_to_rex();
    for host in HOSTS {
        let session = Session::new(&project, host);
        session.start();
        project.by("sam", &["send", "winnie", "-m", "Not for rex."]).ok();
        assert_eq!(session.after_tool(), "");
        let id = project.by("sam", &["send", "rex", "-m", "Hello."]).id();
        assert_passes(&session.event(["AfterTool", "PostToolUse"], json!({ "agent_id": "a1" })));
        let news = session.after_tool();
        assert!(news.contains("1 new item") && news.contains(&id[..8]), "{news}");
        let order = project.order(host, "");
        let news = session.context(["BeforeAgent", "UserPromptSubmit"]);
        assert!(news.contains(&order[..8]) && !news.contains(&id[..8]), "{news}");
        assert_eq!(session.after_tool(), "");
    }
}

#[test]
fn an_agent_that_steps_out_of_its_project_still_gets_its_mail() {
    let project = project_bound_to_rex();
    project.by("sam", &["send", "rex", "-m", "Hello."]).ok();
    let mut session = Session::new(&project, "claude");
    session.folder = project.home.clone();
    assert_eq!(session.after_tool(), "");
    session.variables.push(("CLAUDE_PROJECT_DIR", project.repo.display().to_string()));
    assert!(session.after_tool().contains("1 new item"));
}

#[test]
fn a_hook_refreshes_the_status_page_when_a_deadline_has_passed() {
    let project = project_bound_to_rex();
    project.by("ada", &["policy", "set", "unread-after", "1s"]).ok();
    project.by("rex", &["send", "sam", "-m", "Hello."]).ok();
    eventually("the page is red", || {
        Session::new(&project, "codex").after_tool();
        text_of(&project, ".foil/STATUS.md").contains("unread")
    });
}

#[test]
fn a_hook_has_the_gate_judge_what_was_submitted_where_refs_cannot_be_written() {
    let project = project_bound_to_rex();
    let id = project.order("page.md", "");
    project.by("rex", &["claim", &id]).ok();
    let commit = project.commit(&[("page.md", "A page.\n")]);
    project.write(".git/refs/foil", "");
    assert_eq!(project.by("rex", &["submit", &id]).exits(3).text("state"), "submitted");
    fs::remove_file(project.repo.join(".git/refs/foil")).unwrap();

    Session::new(&project, "codex").after_tool();
    if project.state(&id) == "submitted" {
        project.by("rex", &["wait", &id, "--timeout", "5m"]);
    }
    assert_eq!(project.state(&id), "verified");
    assert!(project.git(&["for-each-ref", "refs/foil"]).contains(&commit));
}
