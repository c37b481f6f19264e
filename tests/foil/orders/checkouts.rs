//! A landing that is cut short in the user's checkout.

use std::fs;

use super::{Steps, reaches, text};
use crate::support::{FOIL, Project, run};

const FILES: [&str; 4] = ["a/new", "b", "c", "z"];

/// A verified order that adds `a/new`, and rewrites `b`, `c` and `z`. Each new version has 20,000 bytes.
fn verified() -> (Project, String) {
    let project = Project::new();
    project.commit(&[("b", "one\ntwo\n"), ("c", "old\n"), ("z", "old\n")]);
    let id = project.claimed(&text(&["exists: `a/new`"], "a/**, b, c, z", ""));
    let long = "one\n".repeat(5000);
    project.attempt(&FILES.map(|path| (path, &*long)));
    reaches(project.submit(&id), "verified");
    project.git(&["switch", "-q", "main"]);
    (project, id)
}

/// Lands with a git that does this in place of the merge.
fn interrupt(project: &Project, id: &str, instead: &str) {
    let git = run(project.command("sh").args(["-c", "command -v git"])).ok().stdout;
    let git = git.trim();
    let script =
        format!("#!/bin/sh\ncase \"$*\" in *--ff-only*) GIT={git}; {instead};; esac\nexec {git} \"$@\"\n");
    let ran = run(project.command(FOIL).env("PATH", project.install("git", &script)).args(["land", id]));
    assert_ne!(ran.exit, 0, "{ran:#?}");
    assert_eq!(project.state(id), "verified");
}

/// The real git writes what fits under a limit on the size of files.
const NO_ROOM: &str = "trap '' XFSZ; ulimit -f 16; $GIT \"$@\"";
const KILL: &str = "kill -9 $PPID; exit 1";

#[track_caller]
fn assert_lands_completely(project: &Project, id: &str) {
    reaches(project.by("rex", &["land", id]), "landed");
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    assert_eq!(project.git(&["rev-parse", "main"]), project.git(&["rev-parse", "work"]));
    let names = fs::read_dir(project.repo.join(".git")).unwrap().map(|file| file.unwrap().file_name());
    assert!(
        names
            .map(|name| name.into_string().unwrap())
            .all(|name| !name.contains(".lock") && !name.contains("landing"))
    );
}

#[test]
fn files_that_did_not_fit_are_taken_back_at_once() {
    let (project, id) = verified();
    interrupt(&project, &id, &format!("{NO_ROOM}; exit"));
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    assert_lands_completely(&project, &id);
}

#[test]
fn land_goes_on_after_a_kill_at_any_stage() {
    for before in [
        "true",
        NO_ROOM,
        "rm b; : > c; touch \"$GIT_INDEX_FILE.lock\" .git/ORIG_HEAD.lock",
        "$GIT read-tree -mu HEAD work; touch .git/HEAD.lock .git/refs/heads/main.lock",
        "$GIT \"$@\"",
        "$GIT \"$@\"; rm .git/index.lock",
    ] {
        let (project, id) = verified();
        interrupt(&project, &id, &format!("{before}; {KILL}"));
        assert_lands_completely(&project, &id);
    }
}

#[test]
fn what_the_user_edited_before_or_after_the_kill_is_kept() {
    for (path, edit, is_before) in
        [("a/new", "", true), ("b", "", true), ("b", "one\n", false), ("z", "Mine.\n", false)]
    {
        let (project, id) = verified();
        is_before.then(|| project.write(path, edit));
        interrupt(&project, &id, &format!("{NO_ROOM}; {KILL}"));
        (!is_before).then(|| project.write(path, edit));
        project.refuses("rex", &["land", &id], 3, "checkout-busy");
        assert_eq!(fs::read_to_string(project.repo.join(path)).unwrap(), edit);
        assert_eq!(
            project.git(&["status", "--porcelain", "-uall"]).split_whitespace().skip(1).collect::<Vec<_>>(),
            [path]
        );
        project.git(&["stash", "-qu"]);
        assert_lands_completely(&project, &id);
    }
}

#[test]
fn a_lock_of_the_users_own_git_is_left_alone() {
    let (project, id) = verified();
    interrupt(&project, &id, KILL);
    project.write(".git/index.lock", "");
    let refused = project.refuses("rex", &["land", &id], 3, "checkout-busy");
    assert!(refused.stdout.contains("another git command holds"));
    fs::remove_file(project.repo.join(".git/index.lock")).unwrap();
    assert_lands_completely(&project, &id);
}
