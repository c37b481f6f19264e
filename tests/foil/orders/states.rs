//! Each row of the state table, and who may take each step.

use super::{Steps, column, reaches, rejected, text};
use crate::support::Project;

fn page() -> String {
    text(&["exists: `page.md`"], "page.md", "")
}

#[test]
fn a_claim_is_for_the_addressee_and_for_one_worker_only() {
    let project = Project::new();
    let id = project.order("page.md", "");
    assert_eq!(column(project.by("rex", &["ready"]), "id"), [&*id]);
    assert!(column(project.by("sam", &["ready"]), "id").is_empty());
    project.refuses("sam", &["claim", &id], 1, "not-yours");
    project.refuses("rex", &["submit", &id], 1, "wrong-state");

    let claimed = reaches(project.by("rex", &["claim", &id[..8]]), "claimed");
    assert_eq!((claimed["id"].as_str(), claimed.get("worktree")), (Some(&*id), Some(&().into())));
    project.refuses("rex", &["claim", &id], 1, "already-claimed");
    project.refuses("sam", &["submit", &id], 1, "not-yours");
    assert!(column(project.foil(&["--json", "ready"]), "id").is_empty());
}

#[test]
fn an_invented_or_short_id_matches_nothing() {
    let project = Project::new();
    let id = project.order("page.md", "");
    for typed in ["o-7f3k2a9x", &id[..7], "page.md", ""] {
        project.refuses("rex", &["claim", typed], 2, "unknown-id");
    }
    project.by("rex", &["claim", &format!("`{}`", id.to_uppercase())]).ok();
}

#[test]
fn a_superseded_claim_cannot_submit() {
    let project = Project::new();
    let id = project.claimed(&page());
    project.refuses("sam", &["release", &id], 1, "not-yours");
    reaches(project.by("ada", &["release", &id]), "open");
    project.refuses("ada", &["release", &id], 1, "wrong-state");
    assert_eq!(project.by("sam", &["claim", &id]).ok().json()["claim"], 2);
    project.attempt(&[("page.md", "A page.\n")]);
    project.refuses("rex", &["submit", &id], 1, "claim-superseded");
    reaches(project.by("sam", &["submit", &id]), "verified");
}

#[test]
fn a_later_submission_voids_the_verdict_and_the_review() {
    let project = Project::new();
    let id = project.claimed(&text(&["exists: `page.md`"], "page.md", "Review: winnie"));
    project.attempt(&[("page.md", "A page.\n")]);
    reaches(project.submit(&id), "in-review");
    project.refuses("rex", &["land", &id], 1, "wrong-state");
    project.refuses("rex", &["review", &id, "--pass"], 1, "own-review");
    reaches(project.by("winnie", &["review", &id, "--fail", "-m", "too short"]), "rejected");
    reaches(project.submit(&id), "in-review");
    project.by("winnie", &["show", &id]).ok();
    reaches(project.by("winnie", &["review", &id, "--pass"]), "verified");

    project.commit(&[("page.md", "Another page.\n")]);
    reaches(project.submit(&id), "in-review");
    assert!(project.show(&id)["review"].is_null());
    project.commit(&[("page.md", "")]);
    rejected(project.submit(&id), &["check-failed"]);
    project.refuses("winnie", &["review", &id, "--pass"], 1, "wrong-state");
}

#[test]
fn every_state_before_landing_has_the_honest_ways_out() {
    let project = Project::new();
    project.attempt(&[("page.md", "A page.\n")]);
    let ways: [(&str, &[&str], &str); 6] = [
        ("rex", &["halt", "-m", "why"], "halted"),
        ("rex", &["refuse", "-m", "why"], "halted"),
        ("rex", &["requeue", "--blocker", "no assets"], "blocked"),
        ("rex", &["route", "sam", "-m", "why"], "open"),
        ("ada", &["release"], "open"),
        ("ada", &["cancel", "-m", "why"], "cancelled"),
    ];
    for (from, commit) in [("claimed", None), ("rejected", Some("main")), ("verified", Some("work"))] {
        for (who, args, to) in ways {
            let id = project.claimed(&page());
            commit.inspect(|commit| drop(project.by("rex", &["submit", &id, "--commit", commit])));
            assert_eq!(project.state(&id), from);
            let args = [&[args[0], &id], &args[1..]].concat();
            project.by("winnie", &args).fails(1, "not-yours");
            reaches(project.by(who, &args), to);
            project.by("rex", &["land", &id]).fails(1, "wrong-state");
            project.submit(&id).exits(1);
        }
    }
}

#[test]
fn nothing_moves_an_order_that_is_over() {
    let project = Project::new();
    let (landed, cancelled) = (project.verified("page.md", ""), project.order("other.md", ""));
    project.by("rex", &["land", &landed]).ok();
    project.by("ada", &["cancel", &cancelled, "-m", "not needed"]).ok();
    project.write("../new.md", text(&["exists: `new.md`"], "new.md", ""));
    for id in [&*landed, &cancelled] {
        let steps: [&[&str]; 10] = [
            &["claim", id],
            &["submit", id],
            &["land", id],
            &["halt", id, "-m", "why"],
            &["route", id, "sam", "-m", "why"],
            &["requeue", id, "--blocker", "why"],
            &["release", id],
            &["resume", id],
            &["cancel", id, "-m", "why"],
            &["amend", id, "../new.md"],
        ];
        steps.iter().for_each(|args| drop(project.refuses("ada", args, 1, "wrong-state")));
    }
}

#[test]
fn only_the_author_or_the_operator_ends_a_halt() {
    let project = Project::new();
    project.write("../page.md", page());
    let id = project.by("sam", &["order", "../page.md"]).id();
    project.by("rex", &["claim", &id]).ok();
    project.refuses("rex", &["halt", &id, "-m", " "], 2, "no-reason");
    project.refuses("sam", &["resume", &id], 1, "wrong-state");
    project.by("rex", &["halt", &id, "-m", "already converted"]).ok();
    assert_eq!(project.show(&id)["moved"]["note"], "already converted");
    for step in ["resume", "release"] {
        project.refuses("rex", &[step, &id], 1, "not-yours");
    }
    project.refuses("winnie", &["claim", &id], 1, "wrong-state");
    reaches(project.by("sam", &["resume", &id]), "open");
    project.by("winnie", &["claim", &id]).ok();
}

#[test]
fn a_routed_order_is_for_its_new_addressee() {
    let project = Project::new();
    let id = project.claimed(&page());
    let misspelt = project.refuses("rex", &["route", &id, "winie", "-m", "why"], 2, "unknown-name");
    assert_eq!(misspelt.json()["error"]["hint"], "did you mean winnie?");
    project.refuses("rex", &["route", &id, "gate", "-m", "why"], 2, "unknown-name");
    project.by("rex", &["route", &id, "sam", "-m", "the template is broken"]).ok();
    assert_eq!(column(project.by("sam", &["inbox"]), "id"), [&*id]);
    project.refuses("rex", &["claim", &id], 1, "not-yours");
    project.by("sam", &["claim", &id]).ok();
}

#[test]
fn a_blocked_order_opens_when_its_blocker_lands_or_on_resume() {
    let project = Project::new();
    let (id, blocker) = (project.claimed(&page()), project.verified("assets.md", ""));
    project.refuses("rex", &["requeue", &id, "--blocker", &id], 2, "bad-blocker");
    project.refuses("rex", &["requeue", &id, "--blocker", "o-7f3k2a9x"], 2, "unknown-id");
    reaches(project.by("rex", &["requeue", &id, "--blocker", &blocker[..10]]), "blocked");
    project.refuses("rex", &["claim", &id], 1, "wrong-state");
    project.by("rex", &["land", &blocker]).ok();
    assert_eq!(project.state(&id), "open");

    project.refuses("rex", &["requeue", &id, "--blocker", &blocker], 1, "bad-blocker");
    reaches(project.by("rex", &["requeue", &id, "--blocker", "o-rings are missing"]), "blocked");
    reaches(project.by("ada", &["resume", &id]), "open");
}

#[test]
fn amending_voids_the_verdict_and_repeats_the_control() {
    let project = Project::new();
    let id = project.verified("page.md", "");
    project.write("../vacuous.md", text(&["exists: `README.md`"], "page.md", ""));
    project.write("../more.md", text(&["contains: `page.md` `v2`"], "page.md", ""));
    project.refuses("ada", &["amend", &id, "../vacuous.md"], 1, "never-red");
    project.refuses("rex", &["amend", &id, "../more.md"], 1, "not-yours");
    assert_eq!(project.state(&id), "verified");

    reaches(project.by("ada", &["amend", &id, "../more.md"]), "claimed");
    project.refuses("rex", &["land", &id], 1, "wrong-state");
    assert!(project.by("rex", &["read", &id]).ok().text("body").contains("`v2`"));
    rejected(project.by("rex", &["submit", &id, "--commit", "for-page.md"]), &["check-failed"]);
    project.attempt(&[("page.md", "v2\n")]);
    reaches(project.submit(&id), "verified");
}

#[test]
fn an_amendment_that_adds_an_after_ends_the_claim() {
    let project = Project::new();
    let (id, first) = (project.claimed(&page()), project.order("first.md", ""));
    project.write("../later.md", text(&["exists: `page.md`"], "page.md", &format!("After: {first}")));
    reaches(project.by("ada", &["amend", &id, "../later.md"]), "open");
    project.refuses("rex", &["claim", &id], 1, "not-ready");

    project.write("../cycle.md", text(&["exists: `first.md`"], "first.md", &format!("After: {id}")));
    project.refuses("ada", &["amend", &first, "../cycle.md"], 2, "after-cycle");
}

#[test]
fn an_order_that_its_worker_wrote_is_shown_so_and_amended_only_by_request() {
    let project = Project::new();
    project.write("../page.md", page());
    project.write("../easier.md", text(&["exists: `easy.md`"], "easy.md", ""));
    let id = project.by("rex", &["order", "../page.md"]).id();
    project.by("rex", &["amend", &id, "../page.md"]).ok();
    project.by("rex", &["claim", &id]).ok();
    assert_eq!(project.show(&id)["self_ordered"], true);
    assert!(project.foil(&["show", &id]).ok().stdout.contains("self-ordered"));
    project.by("rex", &["release", &id]).ok();
    let request = project.by("rex", &["amend", &id, "../easier.md"]).fails(3, "needs-operator").text("id");
    assert_eq!(
        (project.state(&request), &project.show(&id)["files"][0]),
        ("waiting".into(), &"page.md".into())
    );

    project.by("ada", &["policy", "set", "self-order", "false"]).ok();
    project.refuses("rex", &["claim", &id], 1, "self-ordered");
    project.refuses("rex", &["start", "Write a page", "--test", "test -s page.md"], 1, "self-ordered");
    project.by("sam", &["claim", &id]).ok();
}
