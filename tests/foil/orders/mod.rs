//! Work orders, from filing to landing.

mod checkouts;
mod evasions;
mod filing;
mod findings;
mod git_settings;
mod hosts;
mod landing;
mod places;
mod proved;
mod pull_requests;
mod real_projects;
mod research;
pub mod sealed;
mod start;
mod states;
mod then;
mod verdicts;

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Finished, Project};

/// An order's text, with one bullet for each check.
pub fn text(checks: &[&str], files: &str, more: &str) -> String {
    let bullets: String = checks.iter().map(|check| format!("- {check}\n")).collect();
    format!("# Change {files}\nObjective: It is changed.\nAcceptance:\n{bullets}\nFiles: {files}\n{more}\n")
}

/// The steps that most tests share. `rex` does the work.
pub trait Steps {
    /// Files an order for anyone, and has `rex` claim it.
    fn claimed(&self, text: &str) -> String;
    /// Commits on a branch that starts afresh from `main`.
    fn attempt(&self, files: &[(&str, &str)]) -> String;
    fn submit(&self, id: &str) -> Finished;
    /// Has an order for one file verified on the branch `for-<path>`, and returns to `main`.
    fn verified(&self, path: &str, more: &str) -> String;
    fn on_main(&self, files: &[(&str, &str)]) -> String;
    fn show(&self, id: &str) -> Value;
    /// Commits one file in another checkout.
    fn commit_in(&self, checkout: &Path, path: &str) -> String;
    /// Makes a remote that `main` follows, and returns a second clone of it.
    fn publish(&self) -> PathBuf;
    /// Runs a command that must fail for this reason, and record nothing.
    fn refuses(&self, who: &str, args: &[&str], exit: i32, code: &str) -> Finished;
}

impl Steps for Project {
    #[track_caller]
    fn claimed(&self, text: &str) -> String {
        let id = self.file(text, &[]).id();
        self.by("rex", &["claim", &id]).ok();
        id
    }

    fn attempt(&self, files: &[(&str, &str)]) -> String {
        self.git(&["switch", "-qfC", "work", "main"]);
        self.commit(files)
    }

    fn submit(&self, id: &str) -> Finished {
        self.by("rex", &["submit", id])
    }

    #[track_caller]
    fn verified(&self, path: &str, more: &str) -> String {
        let id = self.claimed(&text(&[&format!("exists: `{path}`")], path, more));
        self.git(&["switch", "-qc", &format!("for-{path}"), "main"]);
        self.commit(&[(path, "Work.\n")]);
        self.submit(&id).ok();
        self.git(&["switch", "-q", "main"]);
        id
    }

    fn on_main(&self, files: &[(&str, &str)]) -> String {
        self.git(&["switch", "-q", "main"]);
        self.commit(files)
    }

    fn show(&self, id: &str) -> Value {
        self.foil(&["--json", "show", id]).ok().json()
    }

    fn commit_in(&self, checkout: &Path, path: &str) -> String {
        self.write(checkout.join(path), "Work.\n");
        let git = |args: &[&str]| self.git(&[&["-C", checkout.to_str().unwrap()], args].concat());
        git(&["add", "-A"]);
        git(&["commit", "-qm", "Work"]);
        git(&["rev-parse", "HEAD"])
    }

    fn publish(&self) -> PathBuf {
        self.git(&["init", "-q", "--bare", "-b", "main", "../origin.git"]);
        self.git(&["remote", "add", "origin", "../origin.git"]);
        self.git(&["push", "-qu", "origin", "main"]);
        self.git(&["clone", "-q", "../origin.git", "../other"]);
        self.outside("other")
    }

    #[track_caller]
    fn refuses(&self, who: &str, args: &[&str], exit: i32, code: &str) -> Finished {
        let events = self.events();
        let ran = self.by(who, args).fails(exit, code);
        assert_eq!(self.events(), events, "{ran:#?}");
        ran
    }
}

/// The order was rejected for exactly these reasons.
#[track_caller]
pub fn rejected(ran: Finished, codes: &[&str]) -> Value {
    assert_eq!(ran.codes("findings"), codes, "{ran:#?}");
    assert_eq!(ran.text("state"), "rejected");
    ran.exits(1).json()
}

#[track_caller]
pub fn reaches(ran: Finished, state: &str) -> Value {
    assert_eq!(ran.text("state"), state, "{ran:#?}");
    ran.ok().json()
}

/// One field of each row in a list's `items`.
#[track_caller]
pub fn column(ran: Finished, field: &str) -> Vec<String> {
    let list = ran.ok().json();
    list["items"].as_array().unwrap().iter().map(|row| row[field].as_str().unwrap().into()).collect()
}

/// An order whose work is committed, and which has this check besides.
pub fn worked(project: &Project, check: &str) -> String {
    let id = project.file(&text(&["exists: `page.md`", check], "page.md", ""), &["--defer-control"]).id();
    project.by("rex", &["claim", &id]).ok();
    project.attempt(&[("page.md", "A page.\n")]);
    id
}

#[test]
fn an_order_lands_once_the_gate_has_seen_the_work_and_not_before() {
    let project = Project::new();
    let id = project.order("page.md", "");
    project.by("rex", &["claim", &id]).ok();
    project.git(&["switch", "-qc", "work"]);
    assert!(project.by("rex", &["submit", &id]).exits(1).codes("findings").contains(&"no-change".into()));
    let events = project.events();
    project.by("rex", &["land", &id]).fails(1, "wrong-state");
    assert_eq!(project.events(), events);

    let commit = project.commit(&[("page.md", "A page.\n")]);
    assert_eq!(project.by("rex", &["submit", &id]).ok().text("state"), "verified");
    project.by("rex", &["land", &id]).ok();
    assert_eq!((project.state(&id), project.git(&["rev-parse", "main"])), ("landed".into(), commit));
}
