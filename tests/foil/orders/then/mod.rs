//! When an order's Then runs, and what it can use.

mod consent;
mod runner;
mod scripts;
mod trees;

use std::fs;

use serde_json::Value;

use super::{Steps, reaches, text};
use crate::support::{Finished, Project};

/// A project, and a folder outside it that only a Then can write to. `SITE` in a command stands for it.
struct Website(Project);

impl Website {
    fn new() -> Self {
        let project = Project::new();
        fs::create_dir(project.outside("site")).unwrap();
        Self(project)
    }

    fn fill(&self, text: &str) -> String {
        text.replace("SITE", self.0.outside("site").to_str().unwrap())
    }

    fn published(&self) -> Vec<String> {
        let files = fs::read_dir(self.0.outside("site")).unwrap();
        let mut names: Vec<String> =
            files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Writes an order that needs `path`, and returns the file's name.
    fn draft(&self, path: &str, files: &str, more: &str) -> &'static str {
        self.0.write("../draft.md", self.fill(&text(&[&format!("exists: `{path}`")], files, more)));
        "../draft.md"
    }

    #[track_caller]
    fn order(&self, author: &str, path: &str, files: &str, more: &str) -> String {
        self.0.by(author, &["order", self.draft(path, files, more)]).id()
    }

    fn commit(&self, files: &[(&str, &str)]) -> String {
        files.iter().for_each(|(path, content)| self.0.write(path, self.fill(content)));
        self.0.commit(&[])
    }

    /// `rex` claims the order, and submits these files from a branch.
    #[track_caller]
    fn work(&self, id: &str, files: &[(&str, &str)]) -> Finished {
        self.0.by("rex", &["claim", id]).ok();
        self.0.git(&["switch", "-qC", "work", "main"]);
        self.commit(files);
        let submitted = self.0.submit(id);
        self.0.git(&["switch", "-q", "main"]);
        submitted
    }

    /// An order for `page.md` that has passed the gate.
    #[track_caller]
    fn verified(&self, author: &str, then: &str) -> String {
        let id = self.order(author, "page.md", "page.md", &format!("Then: `{then}`"));
        reaches(self.work(&id, &[("page.md", "A page.\n")]), "verified");
        id
    }

    /// Lands the order, whose Then has to wait for this cause, and returns what was said of it.
    #[track_caller]
    fn waits(&self, id: &str, cause: &str, words: &str) -> Value {
        let landed = self.0.by("rex", &["land", id]).exits(if cause == "denied" { 1 } else { 3 }).json();
        let waiting = &landed["then_waiting"];
        assert_eq!([&landed["state"], &waiting["cause"]], ["landed", cause], "{landed:#}");
        assert!(waiting["reason"].as_str().unwrap().contains(words), "{waiting:#}");
        assert!(landed["then"].is_null());
        waiting.clone()
    }

    /// As `waits`, for the operator. Returns the request.
    #[track_caller]
    fn asks(&self, id: &str, words: &str) -> String {
        self.waits(id, "asked", words)["request"].as_str().unwrap().into()
    }

    #[track_caller]
    fn runs(&self, id: &str) {
        let landed = reaches(self.0.by("rex", &["land", id]), "landed");
        assert!(landed["then"]["exit"] == 0 && landed["then_waiting"].is_null(), "{landed:#}");
    }
}

#[test]
fn a_then_gets_what_setup_makes_and_nothing_that_a_check_or_another_then_left() {
    let site = Website::new();
    let setup =
        "mkdir -p node_modules; echo setup >> node_modules/log; cat ~/.cache/log >> node_modules/log; true";
    site.0.by("ada", &["policy", "set", "setup", setup]).ok();
    site.0.by("ada", &["policy", "set", "cache", "node_modules"]).ok();
    let plant = "run: `mkdir -p ~/.cache; echo check | tee ~/.cache/log >> node_modules/log; test -e a`";
    let then = site.fill("Then: `cat node_modules/log >> SITE/log; echo then >> node_modules/log`");
    for path in ["a", "b"] {
        let id = site.0.file(&text(&[plant, &format!("exists: `{path}`")], path, &then), &[]).id();
        site.work(&id, &[(path, "Work.\n")]).ok();
        site.runs(&id);
    }
    assert_eq!(fs::read_to_string(site.0.outside("site/log")).unwrap(), "setup\nsetup\n");
}

#[test]
fn setup_before_a_then_has_none_of_its_credentials() {
    let site = Website::new();
    let secret = site.0.home.join(".ssh/id_ed25519");
    site.0.write(&secret, "dummy key\n");
    let look = format!("echo \"$DEPLOY\"; cat {}", secret.display());
    let setup = site.fill(&format!("({look}) > seen; touch SITE/by-setup; true"));
    site.0.by("ada", &["policy", "set", "setup", &setup]).ok();
    let id = site.verified("ada", &format!("({look}; cat seen) > SITE/seen"));
    site.0.foil_with(&[("DEPLOY", "dummy token")], &["land", &id]).ok();
    assert_eq!(site.published(), ["seen"]);
    assert_eq!(fs::read_to_string(site.0.outside("site/seen")).unwrap(), "dummy token\ndummy key\n\n");
}

#[test]
fn a_then_whose_setup_fails_has_not_started_and_can_run_later() {
    let site = Website::new();
    let id = site.verified("ada", "cp page.md SITE");
    site.0.by("ada", &["policy", "set", "setup", "echo no network; false"]).ok();
    site.waits(&id, "broken", "no network");
    assert_eq!(site.0.alarms(), ["then-failed"]);
    site.0.by("ada", &["policy", "set", "setup", "true"]).ok();
    site.runs(&id);
    assert_eq!((site.published(), site.0.alarms()), (vec!["page.md".into()], vec![]));
}
