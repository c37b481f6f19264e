//! Sleeping until there is something to do.

use std::thread;

use super::send;
use crate::support::{Finished, Project};
use crate::waiting::start_wait;

fn poll(project: &Project, who: &str) -> Finished {
    project.by(who, &["wait", "--timeout", "0s"])
}

#[test]
fn a_waiter_sleeps_through_others_mail_and_wakes_for_its_own() {
    let project = Project::new();
    assert_eq!(project.by("sam", &["wait", "--timeout", "50ms"]).exits(3).json()["timed_out"], true);
    let waiter = start_wait(&project, "sam", &[]);
    send(&project, "rex", "winnie", &[]);
    let id = send(&project, "rex", "sam", &[]);
    assert_eq!(waiter.finish().id(), id);
    assert_eq!(poll(&project, "sam").id(), id);
    project.by("sam", &["read", &id]).ok();
    poll(&project, "sam").exits(3);
}

#[test]
fn waiting_for_an_item_ends_when_it_moves_or_has_got_far_enough() {
    let project = Project::new();
    let id = send(&project, "rex", "sam", &[]);
    project.by("rex", &["wait", &id, "--timeout", "0s"]).exits(3);
    project.by("rex", &["wait", &id, "--until", "landed"]).fails(2, "unknown-state");
    project.by("rex", &["wait", "m-7f3k2a9x"]).fails(2, "unknown-id");
    let (moved, done) =
        (start_wait(&project, "rex", &[&id]), start_wait(&project, "rex", &[&id, "--until", "done"]));
    project.by("sam", &["read", &id]).ok();
    assert_eq!(moved.finish().ok().text("state"), "read");
    project.by("sam", &["refuse", &id, "-m", "No"]).ok();
    assert_eq!(done.finish().exits(1).text("state"), "refused");
    project.by("rex", &["wait", &id, "--until", "read"]).ok();
}

#[test]
fn news_that_came_before_the_wait_is_told_once() {
    let project = Project::new();
    for closing in ["refuse", "done"] {
        let id = send(&project, "rex", "sam", &[]);
        project.by("sam", &[closing, &id, "-m", "A note for rex"]).ok();
        assert_eq!(poll(&project, "rex").id(), id);
        poll(&project, "rex").exits(3);
    }
    let order = project.file("# A\nObjective: a\nAcceptance:\n- exists: `a`\n\nFiles: a\n", &[]).id();
    assert_eq!(poll(&project, "winnie").id(), order);
    poll(&project, "winnie").exits(3);
}

#[test]
fn four_agents_run_brief_work_audit_and_review_on_wait_alone() {
    let project = Project::new();
    project.by("ada", &["agent", "add", "lee"]).ok();
    project.write(
        project.outside("orders.md"),
        "# Work\nObjective: A page.\nAcceptance:\n- exists: `page.md`\n\nFiles: page.md\n",
    );
    let next = |who| project.by(who, &["wait", "--timeout", "5m"]).id();
    let work_on = |who, path: &str| {
        let id = next(who);
        let place = project.by(who, &["claim", &id, "--worktree"]).ok().text("worktree");
        project.write(format!("{place}/{path}"), "Written.");
        project.git(&["-C", &place, "add", "-A"]);
        project.git(&["-C", &place, "commit", "-qm", "Work"]);
        project.by(who, &["-C", &place, "submit", &id]).ok();
        id
    };
    let brief = thread::scope(|scope| {
        scope.spawn(|| {
            let brief = next("lee");
            project.by("lee", &["read", &brief]).ok();
            let path = project.outside("orders.md").display().to_string();
            let work = project.by("lee", &["order", &path, "--to", "rex"]).id();
            let audit = format!(
                "# Audit\nObjective: An audit.\nAcceptance:\n- exists: `audit.md`\n\nFiles: audit.md\n\
                 After: {work}\nReview: winnie\n"
            );
            project.write(&path, audit);
            let audit = project.by("lee", &["order", &path, "--to", "sam"]).id();
            project.by("lee", &["wait", &audit, "--until", "landed", "--timeout", "5m"]).ok();
            send(&project, "lee", "ada", &["--reply-to", &brief]);
        });
        scope.spawn(|| project.by("rex", &["land", &work_on("rex", "page.md")]).ok());
        scope.spawn(|| {
            let id = work_on("sam", "audit.md");
            assert_eq!(next("sam"), id);
            project.by("sam", &["land", &id]).ok();
        });
        scope.spawn(|| {
            let id = next("winnie");
            assert!(project.by("winnie", &["show", &id]).text("diff").contains("+Written."));
            project.by("winnie", &["review", &id, "--pass", "-m", "Sound."]).ok();
        });
        send(&project, "ada", "lee", &[])
    });
    assert_eq!(project.git(&["ls-tree", "--name-only", "main"]), "README.md\naudit.md\npage.md");
    assert_eq!(project.state(&brief), "done");
    assert!(project.alarms().is_empty());
}
