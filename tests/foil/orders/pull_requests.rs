//! Policy `land` = `pr`: work reaches the target by other hands, and is recognised there.

use super::{Steps, reaches, rejected, text};
use crate::support::Project;

fn project() -> Project {
    let project = Project::new();
    project.by("ada", &["policy", "set", "land", "pr"]).ok();
    project
}

fn squash(project: &Project, branch: &str) -> String {
    project.git(&["switch", "-q", "main"]);
    project.git(&["merge", "-q", "--squash", branch]);
    project.commit(&[])
}

#[test]
fn a_merge_a_squash_and_a_rebase_are_each_a_landing() {
    let ways: [&dyn Fn(&Project) -> String; 3] = [
        &|project| project.git(&["merge", "-q", "--no-ff", "--no-edit", "work"]),
        &|project| squash(project, "work"),
        &|project| project.git(&["cherry-pick", "work~2..work"]),
    ];
    for bring_in in ways {
        let project = project();
        let id = project.claimed(&text(&["exists: `a`", "exists: `b`"], "a, b", ""));
        project.attempt(&[("a", "a\n")]);
        project.commit(&[("b", "b\n")]);
        reaches(project.submit(&id), "verified");
        project.refuses("rex", &["land", &id], 1, "lands-by-pr");
        project.on_main(&[("theirs.md", "Someone else's.\n")]);
        assert_eq!(project.state(&id), "verified");
        bring_in(&project);
        project.commit(&[("later.md", "Someone else's.\n")]);
        assert_eq!((project.state(&id), project.alarms()), ("landed".into(), vec![]));
    }
}

#[test]
fn a_branch_that_is_used_again_after_a_squash_is_told_to_merge_and_not_to_restore() {
    let project = project();
    assert!(project.foil(&["prime"]).ok().stdout.contains("new branch from the latest main"));
    project.verified("first.md", "");
    let tip = squash(&project, "for-first.md");
    let id = project.claimed(&text(&["exists: `second.md`"], "second.md", ""));
    project.git(&["switch", "-q", "for-first.md"]);
    let hint = |first: &str| {
        project.commit(&[("first.md", first), ("second.md", "Work.\n")]);
        rejected(project.submit(&id), &["out-of-scope"])["findings"][0]["hint"].as_str().unwrap().to_owned()
    };
    assert!(hint("Changed again.\n").starts_with("restore first.md"));
    assert!(hint("Work.\n").contains(&format!("git merge {}", &tip[..10])));
    project.git(&["merge", "-q", "--no-edit", &tip]);
    reaches(project.submit(&id), "verified");
}

#[test]
fn a_merge_on_the_remote_counts_once_it_is_fetched_and_frees_what_came_after() {
    let project = project();
    project.publish();
    let id = project.verified("page.md", "");
    let next = project.order("next.md", &format!("After: {id}"));
    project.git(&["-C", "../other", "pull", "-q", "../project", "for-page.md"]);
    project.git(&["-C", "../other", "push", "-q"]);
    project.refuses("rex", &["claim", &next], 1, "not-ready");
    project.git(&["fetch", "-q"]);
    project.by("rex", &["claim", &next]).ok();
    assert_eq!(project.state(&id), "landed");
}

#[test]
fn rejected_work_that_reaches_the_target_raises_bypass_once() {
    let project = project();
    let id = project.claimed(&text(&["contains: `page.md` `v2`"], "page.md", ""));
    project.attempt(&[("page.md", "v1\n")]);
    rejected(project.submit(&id), &["check-failed"]);
    assert!(project.alarms().is_empty());
    squash(&project, "work");
    assert_eq!((project.alarms(), project.state(&id)), (vec!["bypass".into()], "rejected".into()));
    let events = project.events();
    project.commit(&[("later.md", "Someone else's.\n")]);
    assert_eq!((project.alarms().len(), project.events()), (1, events));
}

#[test]
fn a_commit_added_after_the_verdict_raises_bypass() {
    let project = project();
    let id = project.verified("page.md", "");
    project.git(&["switch", "-q", "for-page.md"]);
    project.commit(&[("page.md", "Unjudged.\n")]);
    squash(&project, "for-page.md");
    assert_eq!((project.alarms(), project.state(&id)), (vec!["bypass".into()], "verified".into()));
}

#[test]
fn work_that_was_never_submitted_raises_bypass_and_others_changes_do_not() {
    for (check, files) in
        [("exists: `docs/page.md`", "docs/**"), ("run: `test -s docs/page.md`", "docs/page.md")]
    {
        let project = project();
        project.claimed(&text(&[check], files, ""));
        project.commit(&[("docs/theirs.md", "Someone else's.\n")]);
        assert!(project.alarms().is_empty());
        project.attempt(&[("docs/page.md", "A page.\n")]);
        assert!(project.alarms().is_empty());
        squash(&project, "work");
        assert_eq!(project.alarms(), ["bypass"]);
    }
}

#[test]
fn another_orders_landing_in_the_same_files_is_no_bypass() {
    let project = project();
    project.claimed(&text(&["run: `grep v2 page.md`"], "page.md", ""));
    let other = project.verified("page.md", "");
    squash(&project, "for-page.md");
    assert_eq!((project.alarms(), project.state(&other)), (vec![], "landed".into()));
}

#[test]
fn then_waits_for_foil_land_since_no_other_command_may_run_it() {
    let project = project();
    let id = project.verified("page.md", "Then: `true`");
    squash(&project, "for-page.md");
    assert!(project.show(&id)["then"].is_null());
    assert_eq!(reaches(project.by("rex", &["land", &id]), "landed")["then"]["exit"], 0);
}
