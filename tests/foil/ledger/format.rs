//! Format 1: every kind of event, as stock git and the manual see it.

use std::collections::BTreeSet;

use serde_json::json;

use super::{ManualCommit, REF, git};
use crate::orders::{Steps, column, text};
use crate::support::Project;

const MANUAL: &str = include_str!("../../../docs/ledger.md");
const EVENTS: &str = include_str!("../../../crates/model/src/event.rs");

fn play_orders(project: &Project) -> Vec<String> {
    project.write(
        "../order.md",
        text(&["run: `grep v2 a`"], "a", "Inputs: README.md\nReview: winnie\nThen: `true`"),
    );
    let id = project.by("sam", &["order", "../order.md"]).id();
    let id = &*id;
    let steps: [(&str, &[&str]); 8] = [
        ("sam", &["amend", id, "../order.md"]),
        ("rex", &["halt", id, "-m", "why"]),
        ("sam", &["resume", id]),
        ("rex", &["requeue", id, "--blocker", "why"]),
        ("sam", &["route", id, "rex", "-m", "why"]),
        ("rex", &["claim", id]),
        ("sam", &["release", id]),
        ("rex", &["claim", id, "--idempotency-key", "k"]),
    ];
    steps.iter().for_each(|(who, args)| drop(project.by(who, args).ok()));
    let request = project.by("rex", &["ask", "--scope", "b", "-m", "why"]).id();
    project.by("sam", &["approve", &request]).ok();
    let pass = || {
        project.attempt(&[("a", "v2\n")]);
        project.submit(id).ok();
        project.by("winnie", &["show", id]).ok();
        project.by("winnie", &["review", id, "--pass"]).ok();
    };
    pass();
    project.on_main(&[("README.md", "Changed.\n")]);
    project.by("rex", &["land", id]).exits(1);
    project.by("rex", &["read", id]).ok();
    pass();
    project.by("rex", &["land", id]).exits(3);
    crate::terminal::decide(project, "approve", id);
    project.by("ada", &["policy", "set", "setup", "false"]).ok();
    project.by("rex", &["land", id]).exits(3);
    project.by("ada", &["policy", "set", "setup", "true"]).ok();
    project.by("rex", &["land", id]).ok();
    project.on_main(&[("a", "v1\n")]);
    project.foil(&["recheck"]).exits(1);
    project.by("ada", &["ack", id, "-m", "why"]).ok();

    let (forced, cancelled) = (project.order("c", ""), project.order("d", ""));
    project.by("sam", &["claim", &forced, "--force", "why"]).exits(1);
    project.by("ada", &["cancel", &cancelled, "-m", "why"]).ok();
    project.by("ada", &["policy", "set", "land", "pr"]).ok();
    let bypassed = project.claimed(&text(&["exists: `e`"], "e", ""));
    project.commit(&[("e", "e\n")]);
    project.alarms();
    crate::terminal::decide(project, "approve", &bypassed);
    project.by("ada", &["policy", "set", "land", "merge"]).ok();
    vec![id.into(), request, forced, cancelled, bypassed]
}

fn play_mail(project: &Project) -> Vec<String> {
    let send = || project.by("rex", &["send", "sam", "-m", "Hello.", "--attach", "README.md"]).id();
    let (done, refused) = (send(), send());
    project.by("sam", &["read", &done]).ok();
    project.by("sam", &["done", &done]).ok();
    project.by("sam", &["refuse", &refused, "-m", "why"]).ok();
    project.write("mail/inbox/sam/old.md", "From: rex\n\nAn old letter.\n");
    project.by("ada", &["import", "mail"]).ok();
    let permission = project.by("rex", &["ask", "-m", "why", "--command", "make deploy"]).id();
    let by_hand = |actor, event| ManualCommit::by(project, actor, event).append(project);
    // These come from a person at a terminal, from a hook and from a probe.
    by_hand(
        "ada",
        json!({ "kind": "answer", "subject": permission, "hold": null, "approve": true, "note": "" }),
    );
    by_hand("rex", json!({ "kind": "use", "request": permission }));
    let alarm = json!({
        "id": "a-0000000000000000", "code": "provider-down", "subject": "acme", "message": "down", "hint": "",
        "since": "2026-01-01T00:00:00Z",
    });
    by_hand("gate", json!({ "kind": "raise", "alarm": alarm }));
    let alarms = project.foil(&["--json", "status"]).json()["alarms"].clone();
    let raised = alarms.as_array().unwrap().iter().find(|alarm| alarm["code"] == "provider-down").unwrap();
    by_hand(
        "gate",
        json!({ "kind": "clear", "alarm": raised["id"], "code": "provider-down", "subject": "acme" }),
    );
    vec![done, refused, permission]
}

#[test]
#[ignore = "needs ssh-keygen"]
fn stock_git_verifies_every_kind_of_event_and_the_manual_lists_each() {
    let project = Project::new();
    let engine = ["engine", "add", "scribe", "--command", "echo x > f; echo Done", "--credential", "acme"];
    project.foil(&engine).ok();
    project.foil(&["engine", "assign", "rex", "scribe"]).ok();
    let by_engine = project.order("f", "");
    project.foil(&["run", "--once", "--land"]).ok();
    let ids = [play_orders(&project), play_mail(&project), vec![by_engine]].concat();
    for args in [["agent", "add", "kit"], ["agent", "rotate", "rex"], ["agent", "revoke", "sam"]] {
        project.by("ada", &args).ok();
    }
    project.git(&["init", "-q", "--bare", "../former.git"]);
    project.by("ada", &["remote", "add", "../former.git"]).ok();
    project.by("ada", &["remote", "remove"]).ok();
    ManualCommit::by(&project, "rex", json!({ "kind": "revoke", "name": "kit" })).append(&project);
    project.by("ada", &["repair"]).ok();
    project.foil(&["verify"]).ok();

    let commits = git(&project, &["rev-list", REF]);
    project.git(&["-C", ".foil", "verify-commit"].into_iter().chain(commits.lines()).collect::<Vec<_>>());
    git(&project, &["fsck", "--strict"]);
    let played = column(project.foil(&["--json", "log", "--all"]), "kind");
    let played: BTreeSet<&str> =
        played.iter().map(String::as_str).filter(|kind| *kind != "invalid").collect();
    let acts = EVENTS.split("pub enum Action {").nth(1).and_then(|rest| rest.split("\n}").next()).unwrap();
    let variants = acts
        .lines()
        .filter(|line| line.strip_prefix("    ").is_some_and(|line| line.starts_with(char::is_uppercase)));
    assert_eq!(played.len(), variants.filter(|line| !line.contains("Unknown")).count(), "{played:?}");
    for kind in played {
        assert!(MANUAL.contains(&format!("\n| `{kind}` |")), "{kind}");
    }
    let path = std::env::var("FOIL_FREEZE").unwrap_or_else(|_| project.outside("now").display().to_string());
    super::frozen::freeze(&project, &ids, &path);
}
