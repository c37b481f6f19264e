//! `--idempotency-key`, on every write that concerns orders and the team.

use crate::orders::{Steps, text};
use crate::support::Project;

/// Runs a write, and then again with its key: the answer is the same, and nothing more is recorded.
#[track_caller]
fn twice(project: &Project, who: &str, args: &[&str]) -> serde_json::Value {
    let (before, key) = (project.events(), format!("key {}", project.events()));
    let run = || {
        let ran = project.by(who, &[args, &["--idempotency-key", &key]].concat());
        let mut answer = ran.json();
        answer.as_object_mut().unwrap().retain(|field, _| !["warnings", "last_seen"].contains(&&**field));
        (ran.exit, answer, project.events())
    };
    let first = run();
    assert!(first.2 > before, "{first:#?}");
    assert_eq!(run(), first);
    let other = ["send", "winnie", "-m", "Something else.", "--idempotency-key", &key];
    project.refuses(who, &other, 2, "idempotency-conflict");
    first.1
}

#[test]
fn every_step_of_an_order_can_be_repeated() {
    let project = Project::new();
    project.write("../order.md", text(&["exists: `a`"], "a", "Review: winnie\nThen: `true`"));
    let filed = twice(&project, "ada", &["order", "../order.md"]);
    let id = filed["id"].as_str().unwrap();
    let steps: [(&str, &[&str]); 11] = [
        ("rex", &["claim", id]),
        ("ada", &["release", id]),
        ("rex", &["halt", id, "-m", "why"]),
        ("ada", &["resume", id]),
        ("rex", &["refuse", id, "-m", "why"]),
        ("ada", &["requeue", id, "--blocker", "why"]),
        ("ada", &["route", id, "rex", "-m", "why"]),
        ("ada", &["amend", id, "../order.md"]),
        ("rex", &["claim", id, "--worktree"]),
        ("rex", &["submit", id, "--commit", "main"]),
        ("rex", &["submit", id, "--commit", &project.attempt(&[("a", "a")])]),
    ];
    steps.iter().for_each(|(who, args)| drop(twice(&project, who, args)));
    project.by("winnie", &["show", id]).ok();
    twice(&project, "winnie", &["review", id, "--pass"]);
    assert_eq!(twice(&project, "rex", &["land", id])["state"], "landed");
    let started = twice(&project, "sam", &["start", "Write b", "--test", "test -s b", "--worktree"]);
    twice(&project, "sam", &["cancel", started["id"].as_str().unwrap(), "-m", "why"]);
}

#[test]
fn every_change_to_the_team_can_be_repeated() {
    let project = Project::new();
    for args in [
        ["agent", "add", "kit"],
        ["agent", "rotate", "kit"],
        ["agent", "rotate", "ada"],
        ["agent", "revoke", "sam"],
    ] {
        twice(&project, "ada", &args);
    }
    twice(&project, "ada", &["policy", "set", "stale-after", "1h"]);
    project.by("kit", &["send", "rex", "-m", "My key works."]).ok();
}

#[test]
fn init_can_be_repeated() {
    let project = Project::empty();
    project.git(&["init", "-q"]);
    let init = |agents, key| project.foil(&["--json", "init", "--agents", agents, "--idempotency-key", key]);
    assert_eq!(init("rex", "k").ok().json(), init("rex", "k").ok().json());
    init("sam", "k").fails(2, "idempotency-conflict");
    init("rex", "other").fails(1, "already-initialised");
    assert_eq!(project.events(), 1);
}

#[test]
fn a_key_belongs_to_one_actor_and_a_refusal_does_not_use_it_up() {
    let project = Project::new();
    let (a, b) = (project.verified("a", ""), project.verified("b", ""));
    project.refuses("rex", &["claim", &a, "--idempotency-key", "k"], 1, "already-claimed");
    project.by("rex", &["land", &a, "--idempotency-key", "k"]).ok();
    project.refuses("rex", &["land", &b, "--idempotency-key", "k"], 2, "idempotency-conflict");
    project.by("sam", &["land", &b, "--idempotency-key", "k"]).ok();
    assert_eq!(project.state(&b), "landed");
    project.refuses(
        "rex",
        &["send", "sam", "-m", "Hello.", "--idempotency-key", ""],
        2,
        "bad-idempotency-key",
    );
}
