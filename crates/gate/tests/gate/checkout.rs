//! A slot holds the very commit that is judged, whatever it held before.

use counterfoil_model::verdict::FindingCode::CheckFailed;

use crate::project::{Project, codes, order};

#[test]
fn a_branch_that_is_named_like_the_commit_does_not_stand_in_for_it() {
    let (project, spec) = (Project::new(&[("a", "old")]), order("a", &["run: grep good a"]));
    let (good, bad) = (project.attempt("echo good > a"), project.attempt("echo bad > a"));
    project.sh(&format!("git update-ref refs/heads/{bad} {good}"));
    assert_eq!(codes(&project.try_verdict(&spec, &bad).unwrap().findings), [CheckFailed]);
    assert_eq!(codes(&project.try_verdict(&spec, &good).unwrap().findings), []);
}

#[test]
fn locks_that_a_killed_git_left_in_a_slot_stop_nothing() {
    let project = Project::new(&[("a", "old")]);
    let spec = order("a", &["run: grep new a && git diff --exit-code HEAD"]);
    project.expect(&spec, "echo new > a", &[]);
    project.sh("cd ../slots/0/git && touch HEAD.lock index.lock packed-refs.lock");
    project.expect(&spec, "echo newer > a", &[]);
}
