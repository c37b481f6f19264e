//! A slot contains exactly the commit under test, whatever it contained before.

use counterfoil_model::verdict::FindingCode::CheckFailed;

use crate::project::{Project, codes, order};

#[test]
fn a_branch_named_like_the_commit_is_not_checked_out_instead() {
    let (project, spec) = (Project::new(&[("a", "old")]), order("a", &["run: grep good a"]));
    let (good, bad) = (project.attempt("echo good > a"), project.attempt("echo bad > a"));
    project.sh(&format!("git update-ref refs/heads/{bad} {good}"));
    assert_eq!(codes(&project.try_verdict(&spec, &bad).unwrap().findings), [CheckFailed]);
    assert_eq!(codes(&project.try_verdict(&spec, &good).unwrap().findings), []);
}

#[test]
fn stale_git_locks_in_a_slot_are_ignored() {
    let project = Project::new(&[("a", "old")]);
    let spec = order("a", &["run: grep new a && git diff --exit-code HEAD"]);
    project.expect(&spec, "echo new > a", &[]);
    project.sh("cd ../slots/0/git && touch HEAD.lock index.lock packed-refs.lock");
    project.expect(&spec, "echo newer > a", &[]);
}
