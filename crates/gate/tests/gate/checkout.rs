//! A slot holds the very commit that is judged, whatever it held before.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use counterfoil_model::verdict::Code::CheckFailed;

use crate::project::{Project, codes, order};

#[test]
fn a_branch_that_is_named_like_the_commit_does_not_stand_in_for_it() {
    let (project, spec) = (Project::new(&[("a", "old")]), order("a", &["run: grep good a"]));
    let (good, bad) = (project.attempt("echo good > a"), project.attempt("echo bad > a"));
    project.sh(&format!("git update-ref refs/heads/{bad} {good}"));
    assert_eq!(codes(&project.try_judge(&spec, &bad).unwrap().findings), [CheckFailed]);
    assert_eq!(codes(&project.try_judge(&spec, &good).unwrap().findings), []);
}

#[test]
fn locks_that_a_killed_git_left_in_a_slot_stop_nothing() {
    let project = Project::new(&[("a", "old")]);
    let spec = order("a", &["run: grep new a && git diff --exit-code HEAD"]);
    project.expect(&spec, "echo new > a", &[]);
    project.sh("cd ../slots/0/git && touch HEAD.lock index.lock packed-refs.lock");
    project.expect(&spec, "echo newer > a", &[]);
}

#[test]
fn another_commit_is_written_beside_a_cache_only_after_the_second_of_the_last_run() {
    let mut project = Project::new(&[("a", "old")]);
    project.rules.cache = vec!["cache".into()];
    let spec = order("a", &["keep: mkdir -p cache"]);
    let run = |commit: &str| project.with_gate(|gate| gate.run_checks(&spec, commit, None)).unwrap();
    let next = project.attempt("echo new > a");
    run(project.base.as_ref().unwrap());
    // Dated ahead, the last run calls for the longest wait.
    let started = SystemTime::now();
    File::open(project.beside("slots/0.lock"))
        .unwrap()
        .set_modified(started + Duration::from_secs(5))
        .unwrap();
    run(&next);
    let written = fs::metadata(project.beside("slots/0/work/a")).unwrap().modified().unwrap();
    assert!(written >= started + Duration::from_secs(1));
}
