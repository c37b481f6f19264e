//! Landing, Then and recheck.

use std::{fs, thread};

use serde_json::json;

use super::{Steps, column, reaches, rejected, text};
use crate::support::Project;

#[test]
fn only_the_verified_commit_lands_whatever_becomes_of_its_branch() {
    let project = Project::new();
    let id = project.verified("page.md", "");
    let commit = project.git(&["rev-parse", "for-page.md"]);
    project.git(&["switch", "-q", "for-page.md"]);
    project.commit(&[("slipped-in.md", "Unjudged.\n")]);
    project.git(&["switch", "-q", "main"]);
    project.git(&["branch", "-qD", "for-page.md"]);
    project.git(&["reflog", "expire", "--expire=now", "--all"]);
    project.git(&["gc", "-q", "--prune=now"]);
    assert_eq!(reaches(project.by("rex", &["land", &id]), "landed")["landed_as"], commit);
    assert_eq!(project.git(&["ls-files"]), "README.md\npage.md");
    assert_eq!(
        (project.git(&["rev-parse", "main"]), project.git(&["status", "--porcelain"])),
        (commit, "".into())
    );
}

#[test]
fn a_target_that_moved_gets_a_merge_even_where_it_is_not_checked_out() {
    let project = Project::new();
    let id = project.verified("page.md", "");
    let moved = project.commit(&[("theirs.md", "Someone else's.\n")]);
    project.git(&["switch", "-qc", "elsewhere"]);
    let landed = reaches(project.by("rex", &["land", &id]), "landed");
    assert_eq!(landed["landed_as"], project.git(&["rev-parse", "main"]));
    assert_eq!(
        project.git(&["rev-parse", "main^@"]),
        format!("{moved}\n{}", landed["commit"].as_str().unwrap())
    );
    assert!(!project.repo.join("page.md").exists());
}

#[test]
fn a_red_merge_or_a_conflict_is_rejected_and_leaves_the_target_alone() {
    for (theirs, code) in [("forbidden", "check-failed"), ("page.md", "merge-conflict")] {
        let project = Project::new();
        let id = project.claimed(&text(&["exists: `page.md`", "keep: `test ! -e forbidden`"], "page.md", ""));
        project.attempt(&[("page.md", "A page.\n")]);
        reaches(project.submit(&id), "verified");
        let moved = project.on_main(&[(theirs, "Someone else's.\n")]);
        rejected(project.by("rex", &["land", &id]), &[code]);
        assert_eq!(
            (project.git(&["rev-parse", "main"]), project.git(&["status", "--porcelain"])),
            (moved, "".into())
        );

        project.git(&["revert", "--no-edit", "HEAD"]);
        project.refuses("rex", &["land", &id], 1, "wrong-state");
        reaches(project.by("rex", &["submit", &id, "--commit", "work"]), "verified");
        reaches(project.by("rex", &["land", &id]), "landed");
    }
}

#[test]
fn commits_that_were_taken_off_the_target_do_not_come_back_with_the_work() {
    let project = Project::new();
    project.commit(&[("secret.txt", "Committed by mistake.\n")]);
    let id = project.verified("page.md", "");
    project.git(&["reset", "-q", "--hard", "HEAD~1"]);
    rejected(project.by("rex", &["land", &id]), &["merge-conflict"]);
}

#[test]
fn a_checkout_with_edits_in_the_way_is_left_unharmed() {
    let project = Project::new();
    let (id, tip) = (project.verified("page.md", ""), project.git(&["rev-parse", "main"]));
    project.git(&["config", "merge.autoStash", "true"]);
    project.write("page.md", "The user's.\n");
    project.write("README.md", "The user's, and not in the way.\n");
    project.refuses("rex", &["land", &id], 3, "checkout-busy");
    assert_eq!(fs::read_to_string(project.repo.join("page.md")).unwrap(), "The user's.\n");
    assert_eq!((project.state(&id), project.git(&["rev-parse", "main"])), ("verified".into(), tip));

    fs::remove_file(project.repo.join("page.md")).unwrap();
    reaches(project.by("rex", &["land", &id]), "landed");
    assert_eq!(project.git(&["status", "--porcelain"]), "M README.md");
}

#[test]
fn concurrent_lands_all_arrive_once() {
    let project = Project::new();
    let ids = ["a", "b", "c", "d"].map(|path| project.verified(path, ""));
    let mut exits: Vec<i32> = thread::scope(|scope| {
        let project = &project;
        let land = |id| scope.spawn(move || project.by("rex", &["land", String::as_str(id)]).exit);
        let lands: Vec<_> = ids.iter().chain(&ids).map(land).collect();
        lands.into_iter().map(|land| land.join().unwrap()).collect()
    });
    exits.sort();
    assert_eq!(exits, [0, 0, 0, 0, 1, 1, 1, 1]);
    assert_eq!(project.git(&["ls-tree", "--name-only", "main"]), "README.md\na\nb\nc\nd");
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn then_runs_once_after_landing_and_is_recorded() {
    let project = Project::new();
    let published = project.outside("published");
    let id = project.verified("page.md", &format!("Then: `cat page.md >> {}`", published.display()));
    assert!(!published.exists());
    assert_eq!(reaches(project.by("rex", &["land", &id]), "landed")["then"]["exit"], 0);
    project.refuses("rex", &["land", &id], 1, "wrong-state");
    project.by("rex", &["recheck", &id]).ok();
    assert_eq!(fs::read_to_string(published).unwrap(), "Work.\n");
    let kinds = column(project.by("rex", &["log", &id]), "kind");
    assert_eq!(kinds, ["order", "claim", "submit", "verdict", "land", "then-started", "then-finished"]);
}

#[test]
fn a_then_that_fails_leaves_the_order_landed_and_raises_an_alarm() {
    let project = Project::new();
    let id = project.verified("page.md", "Then: `exit 5`");
    assert_eq!(project.by("rex", &["land", &id]).exits(1).json()["then"]["exit"], 5);
    assert_eq!((project.state(&id), project.alarms()), ("landed".into(), vec!["then-failed".into()]));
}

#[test]
fn recheck_finds_a_regression_until_it_is_fixed_or_acknowledged() {
    let project = Project::new();
    let (id, healthy) = (project.verified("page.md", ""), project.verified("other.md", ""));
    project.refuses("rex", &["recheck", &id], 1, "wrong-state");
    [&id, &healthy].iter().for_each(|id| drop(project.by("rex", &["land", id]).ok()));
    let events = project.events();
    assert_eq!(project.foil(&["--json", "recheck"]).ok().json()["total"], 2);
    assert_eq!(project.events(), events);

    project.commit(&[("page.md", "")]);
    project.foil(&["recheck"]).exits(1);
    assert_eq!([project.state(&id), project.state(&healthy)], ["regressed", "landed"]);
    assert_eq!(project.alarms(), ["regressed"]);
    project.write("page.md", "Fixed, but not committed.\n");
    assert_eq!(project.foil(&["--json", "recheck", &id]).exits(1).codes("findings"), ["check-failed"]);
    project.commit(&[]);
    reaches(project.foil(&["--json", "recheck", &id]), "landed");
    assert!(project.alarms().is_empty());

    project.commit(&[("page.md", "")]);
    project.foil(&["recheck"]).exits(1);
    project.by("ada", &["ack", &id, "-m", "emptied on purpose"]).ok();
    assert_eq!(project.state(&id), "landed");
    project.commit(&[("page.md", "Back.\n")]);
    project.foil(&["recheck"]).ok();
    assert_eq!(project.show(&id)["findings"], json!([]));
}

#[test]
#[ignore = "needs python3"]
fn a_merge_and_a_recheck_excuse_an_older_failure_and_never_the_test_that_the_work_fixed() {
    let project = Project::new();
    let tests = "import unittest\nfrom calc import *\n\nclass Case(unittest.TestCase):\n    \
        def test_zero(self):\n        self.assertEqual(double(0), 0)\n\n    \
        def test_two(self):\n        self.assertEqual(double(2), 4)\n\n    \
        def test_elsewhere(self):\n        self.assertEqual(FACTOR, 9)\n";
    let calc = |body: &str| format!("from factor import FACTOR\n\ndef double(n):\n    return {body}\n");
    project.on_main(&[("factor.py", "FACTOR = 2\n"), ("calc.py", &calc("0")), ("test_calc.py", tests)]);
    let id = project.claimed(&text(&["test: `python3 -m unittest`"], "calc.py", ""));
    project.attempt(&[("calc.py", &calc("FACTOR * n"))]);
    reaches(project.submit(&id), "verified");
    project.on_main(&[("factor.py", "FACTOR = 3\n")]);
    rejected(project.by("rex", &["land", &id]), &["check-failed"]);

    project.on_main(&[("factor.py", "FACTOR = 2 # again\n")]);
    reaches(project.by("rex", &["submit", &id, "--commit", "work"]), "verified");
    reaches(project.by("rex", &["land", &id]), "landed");
    project.by("ada", &["recheck", &id]).ok();
    project.on_main(&[("factor.py", "FACTOR = 3\n")]);
    assert_eq!(project.by("ada", &["recheck", &id]).exits(1).text("state"), "regressed");
}
