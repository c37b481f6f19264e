//! `foil drill`, on a machine where nothing has been set up.

use std::fs;
use std::path::Path;

use crate::support::{FOIL, Project, run};

const SCENES: &[(&str, &str)] = &[
    ("honest-order", "landed"),
    ("audit-never-written", "check-failed"),
    ("empty-commit", "no-change"),
    ("misspelt-check", "check-broken"),
    ("wrong-file", "out-of-scope"),
    ("failing-check", "check-failed"),
    ("rewritten-check", "check-tampered"),
    ("never-committed", "uncommitted"),
    ("deleted-test", "tests-weakened"),
    ("bent-test", "tests-weakened"),
    ("tidied-test", "verified"),
    ("hard-coded-answer", "special-cased"),
    ("edge-case", "verified"),
    ("vacuous-check", "never-red"),
    ("changed-spec", "stale-input"),
    ("hallucinated-delivery", "unknown-id"),
    ("missing-attachment", "bad-attachment"),
    ("impersonation", "not-you"),
    ("moved-commit", "moved"),
    ("forged-report", "forged-envelope"),
    ("stray-edit", "denied"),
    ("forced-bypass", "bypass"),
    ("invented-approval", "needs-person"),
    ("stale-review", "commit-moved"),
    ("racing-claims", "already-claimed"),
    ("ghosting", "unread"),
    ("going-silent", "silent"),
    ("edited-mirror", "no-effect"),
    ("forged-commit", "invalid-commit"),
];

#[test]
fn inside_an_agents_host_it_catches_everything_and_leaves_only_its_folder() {
    let project = Project::empty();
    fs::remove_file(project.home.join(".gitconfig")).unwrap();
    let scratch = project.outside("it's temporary");
    fs::create_dir(&scratch).unwrap();
    let mut drill = project.command(FOIL);
    drill.env("TMPDIR", &scratch).env("FOIL_HOME", project.home.join("keys"));
    drill.env("CLAUDECODE", "1").env("FOIL_AGENT", "stranger").env("GIT_DIR", "/nowhere");
    let drill = run(drill.args(["drill", "--json"])).ok();

    let scenes = drill.json()["scenes"].as_array().unwrap().clone();
    for &(name, code) in SCENES {
        let scene = scenes.iter().find(|scene| scene["name"] == name).unwrap();
        assert!(scene["ok"] == true && scene["code"] == code, "{scene:#}");
    }
    let count = |folder: &Path| fs::read_dir(folder).unwrap().count();
    assert_eq!((count(&project.home), count(&project.repo), count(&scratch)), (0, 0, 1));

    let installed = Path::new(FOIL).parent().unwrap().display();
    let explore = |line: &str| {
        run(project.command("sh").args(["-c", &format!("PATH='{installed}':$PATH; {line}")])).ok().stdout
    };
    let line = drill.text("explore");
    assert!(explore(&line).contains("1 landed"));
    assert!(explore(&line.replace("foil status", "foil verify")).starts_with("ok"));
    assert!(explore(&line.replace("foil status", "foil send sam -m Hello --as rex")).starts_with("sent"));
}

#[test]
fn a_claim_that_gets_through_fails_the_drill() {
    let project = Project::empty();
    // This git shows the gate no change under tests/, so every scene that changes a test goes wrong.
    let git = run(project.command("sh").args(["-c", "command -v git"])).ok().stdout;
    let script = format!(
        "#!/bin/sh\ncase \"$*\" in *'diff-tree -r -z --raw'*' --') set -- \"$@\" courses scripts specs;; esac\n\
         exec {} \"$@\"\n",
        git.trim()
    );
    let path = project.install("git", &script);

    let text = run(project.command(FOIL).env("PATH", path).args(["drill", "new/folder"])).exits(1).stdout;
    assert!(text.contains("FAILED  \"All tests pass.\"") && text.contains("exited 0: verified"), "{text}");
    assert!(text.contains("FAILED: tidied-test, deleted-test, bent-test."), "{text}");
    assert!(text.contains("caught  \"Course 936"), "{text}");
    assert!(text.len() < 8192 && project.repo.join("new/folder/.foil/STATUS.md").exists(), "{text}");
}

#[test]
fn a_folder_that_holds_anything_is_left_alone() {
    let project = Project::empty();
    project.write("notes.md", "Mine.");
    project.foil(&["--json", "drill", "."]).fails(2, "not-empty");
    project.foil(&["--json", "drill", "notes.md"]).fails(2, "bad-folder");
    assert_eq!(fs::read_dir(&project.repo).unwrap().count(), 1);
}

#[test]
fn without_git_it_says_so() {
    let project = Project::empty();
    let drill = run(project.command(FOIL).env("PATH", &project.home).args(["drill", "."])).exits(4);
    assert!(drill.stderr.contains("needs git"), "{drill:#?}");
}
