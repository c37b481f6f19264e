//! A Then never runs on a tree that holds work which has not passed.

use std::fs;

use super::Website;
use crate::orders::Steps;
use crate::terminal::{decide, foil_at_terminal};

const THEN: &str = "Then: `cp *.post SITE`";

/// `sam` commits a post straight on the target, for an order with a Review.
fn bad_post(site: &Website) -> (String, String) {
    let id = site.order("ada", "bad.post", "bad.post", "Review: winnie");
    site.0.by("sam", &["claim", &id]).ok();
    (id, site.commit(&[("bad.post", "Untrue.\n")]))
}

fn good_post(site: &Website) -> String {
    let id = site.order("ada", "good.post", "good.post", THEN);
    site.work(&id, &[("good.post", "True.\n")]).ok();
    id
}

fn review(site: &Website, id: &str, verdict: &str) {
    site.0.by("winnie", &["show", id]).ok();
    site.0.by("winnie", &["review", id, verdict, "-m", "Read."]).ok();
}

#[test]
fn it_waits_whatever_became_of_the_other_order_and_runs_once_that_work_is_reverted() {
    let (submit, fail) = (("sam", "submit ID"), ("winnie", "review ID --fail -m no"));
    for (steps, state) in [
        (&[][..], "claimed"),
        (&[("sam", "halt ID -m stuck")], "halted"),
        (&[("ada", "cancel ID -m no")], "cancelled"),
        (&[submit], "in-review"),
        (&[submit, fail], "rejected"),
        (&[submit, fail, ("sam", "release ID")], "open"),
        (&[submit, fail, ("sam", "requeue ID --blocker facts")], "blocked"),
        (&[submit, ("ada", "cancel ID -m no")], "cancelled"),
    ] {
        let site = Website::new();
        let (bad, commit) = bad_post(&site);
        for (who, step) in steps {
            site.0.by(who, &step.replace("ID", &bad).split(' ').collect::<Vec<_>>()).ok();
        }
        let good = good_post(&site);
        site.waits(&good, "blocked", &format!("({state}) that has not passed: bad.post"));
        assert!(site.0.alarms().contains(&"then-failed".into()) && site.published().is_empty());
        site.0.git(&["revert", "--no-edit", &commit]);
        site.runs(&good);
        assert_eq!(site.published(), ["good.post"], "{state}");
        assert!(!site.0.alarms().contains(&"then-failed".into()));
    }
}

#[test]
fn it_runs_once_the_review_passes() {
    let site = Website::new();
    let (bad, _) = bad_post(&site);
    site.0.by("sam", &["submit", &bad]).ok();
    let good = good_post(&site);
    site.waits(&good, "blocked", "in-review");
    let events = site.0.events();
    site.waits(&good, "blocked", "in-review");
    assert_eq!(site.0.events(), events);
    review(&site, &bad, "--pass");
    site.runs(&good);
    assert_eq!(site.published(), ["bad.post", "good.post"]);
}

#[test]
fn a_fix_that_passed_is_published_and_never_the_version_that_failed() {
    for lands_first in [false, true] {
        let site = Website::new();
        let (bad, _) = bad_post(&site);
        site.0.by("sam", &["submit", &bad]).ok();
        review(&site, &bad, "--fail");
        let good = good_post(&site);
        site.waits(&good, "blocked", "rejected");
        site.commit(&[("bad.post", "Corrected.\n")]);
        site.waits(&good, "blocked", "rejected");
        site.0.by("sam", &["submit", &bad]).ok();
        review(&site, &bad, "--pass");
        if lands_first {
            site.0.by("sam", &["land", &bad]).ok();
        }
        site.runs(&good);
        assert_eq!(fs::read_to_string(site.0.outside("site/bad.post")).unwrap(), "Corrected.\n");
    }
}

#[test]
fn failed_work_is_not_excused_by_passing_an_earlier_commit_in_its_place() {
    let site = Website::new();
    let (bad, first) = bad_post(&site);
    let second = site.commit(&[("bad.post", "Worse.\n")]);
    site.0.by("sam", &["submit", &bad]).ok();
    review(&site, &bad, "--fail");
    site.0.by("sam", &["submit", &bad, "--commit", &first]).ok();
    review(&site, &bad, "--pass");
    site.0.by("sam", &["land", &bad]).ok();
    let good = good_post(&site);
    site.waits(&good, "blocked", "(landed) that has not passed: bad.post");
    site.0.git(&["revert", "--no-edit", &second]);
    site.runs(&good);
}

#[test]
fn a_failed_line_is_found_in_a_file_that_passed_work_has_changed_since() {
    let site = Website::new();
    let (bad, _) = bad_post(&site);
    site.0.by("sam", &["submit", &bad]).ok();
    review(&site, &bad, "--fail");
    let good = site.order("ada", "good.post", "*.post", THEN);
    site.work(&good, &[("good.post", "True.\n"), ("bad.post", "Untrue.\nMore.\n")]).ok();
    site.waits(&good, "blocked", "bad.post");
}

#[test]
fn work_that_failed_on_a_branch_holds_nothing_up_until_it_is_squashed_onto_the_target() {
    for is_squashed in [false, true] {
        let site = Website::new();
        let bad = site.order("ada", "bad.post", "*.post", "Review: winnie");
        site.work(&bad, &[("bad.post", "Untrue.\n")]).ok();
        review(&site, &bad, "--fail");
        site.commit(&[("own.post", "The user's.\n")]);
        if is_squashed {
            site.0.git(&["merge", "--squash", "work"]);
            site.commit(&[]);
            site.waits(&good_post(&site), "blocked", "passed: bad.post;");
        } else {
            site.runs(&good_post(&site));
            assert_eq!(site.published(), ["good.post", "own.post"]);
        }
    }
}

#[test]
fn a_claim_of_the_same_files_holds_nothing_up_and_nor_does_work_that_a_new_order_took_over() {
    let site = Website::new();
    let idle = site.order("ada", "idle.post", "*.post", "");
    site.0.by("sam", &["claim", &idle]).ok();
    let first = site.order("ada", "good.post", "*.post", "");
    site.work(&first, &[("part.post", "A start.\n")]).exits(1);
    site.0.by("ada", &["cancel", &first, "-m", "Filed anew"]).ok();
    let second = site.order("ada", "good.post", "*.post", THEN);
    site.0.by("rex", &["claim", &second]).ok();
    site.0.git(&["switch", "-q", "work"]);
    site.commit(&[("good.post", "True.\n")]);
    site.0.submit(&second).ok();
    site.runs(&second);
    assert_eq!(site.published(), ["good.post", "part.post"]);
}

#[test]
fn only_the_operator_keeps_work_that_has_not_passed_and_not_while_it_is_in_review() {
    let site = Website::new();
    let (bad, _) = bad_post(&site);
    site.0.by("sam", &["submit", &bad]).ok();
    let good = good_post(&site);
    foil_at_terminal(&site.0, &["--as", "ada", "approve", &bad], "yes").0.fails(1, "wrong-state");
    site.0.by("ada", &["cancel", &bad, "-m", "No review needed"]).ok();
    site.waits(&good, "blocked", &format!("foil approve {}", &bad[..10]));
    site.0.refuses("sam", &["approve", &bad], 1, "wrong-state");
    site.0.refuses("ada", &["approve", &bad], 1, "needs-person");
    assert_eq!(decide(&site.0, "approve", &bad), "cancelled");
    site.runs(&good);
    assert_eq!(site.published(), ["bad.post", "good.post"]);
    site.0.foil(&["verify"]).ok();
}
