//! Format 1: every kind of event, in a new ledger and in a frozen one that must always open.
//!
//! `v1.bundle` and `v1.json` are never replaced. A later format gets files of its own, which
//! `FOIL_FREEZE=PATH` has the first test write.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use super::{Handmade, LEDGER, REF, git};
use crate::orders::{Steps, column, text};
use crate::support::Project;

const MANUAL: &str = include_str!("../../../docs/ledger.md");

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
        project.by("winnie", &["review", id, "--pass"]).ok();
    };
    pass();
    project.on_main(&[("README.md", "Changed.\n")]);
    project.by("rex", &["land", id]).exits(1);
    project.by("rex", &["read", id]).ok();
    pass();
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
    let by_hand = |actor, event| Handmade::by(project, actor, event).append(project);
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

/// What the events add up to.
fn meaning(project: &Project, ids: &[String]) -> Value {
    let pick = |whole: Value, fields: &[&str]| {
        Value::from_iter(fields.iter().map(|field| (*field, whole[field].clone())))
    };
    let order_fields = ["state", "worker", "files", "commit", "landed_as", "findings"];
    let item =
        |id: &String| pick(project.show(id), if id.starts_with("o-") { &order_fields } else { &["state"] });
    let members = project.foil(&["--json", "agent", "list"]).ok().json()["items"].as_array().unwrap().clone();
    json!({
        "kinds": column(project.foil(&["--json", "log", "--all"]), "kind"),
        "items": Value::from_iter(ids.iter().map(|id| (id, item(id)))),
        "team": Value::from_iter(members.into_iter().map(|member| pick(member, &["name", "pubkey", "revoked"]))),
    })
}

#[test]
fn stock_git_verifies_every_kind_of_event_and_the_manual_lists_each() {
    let project = Project::new();
    let ids = [play_orders(&project), play_mail(&project)].concat();
    for args in [["agent", "add", "kit"], ["agent", "rotate", "rex"], ["agent", "revoke", "sam"]] {
        project.by("ada", &args).ok();
    }
    Handmade::by(&project, "rex", json!({ "kind": "revoke", "name": "kit" })).append(&project);
    project.by("ada", &["repair"]).ok();
    project.foil(&["verify"]).ok();

    let commits = git(&project, &["rev-list", REF]);
    project.git(&["-C", ".foil", "verify-commit"].into_iter().chain(commits.lines()).collect::<Vec<_>>());
    git(&project, &["fsck", "--strict"]);
    let now = meaning(&project, &ids);
    let kinds: BTreeSet<&str> =
        now["kinds"].as_array().unwrap().iter().map(|kind| kind.as_str().unwrap()).collect();
    assert_eq!(kinds.len(), 38, "37 kinds, and an invalid commit: {kinds:?}");
    for kind in kinds.iter().filter(|kind| **kind != "invalid") {
        assert!(MANUAL.contains(&format!("\n| `{kind}` |")), "{kind}");
    }
    if let Ok(path) = std::env::var("FOIL_FREEZE") {
        git(&project, &["bundle", "create", "-q", &format!("{path}.bundle"), REF]);
        fs::write(format!("{path}.json"), format!("{now:#}\n")).unwrap();
    }
}

#[test]
fn a_ledger_of_format_1_means_what_it_always_meant() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/foil/ledger");
    let frozen: Value = serde_json::from_slice(&fs::read(format!("{folder}/v1.json")).unwrap()).unwrap();
    let project = Project::empty();
    project.git(&["init", "-q", "-b", "main"]);
    project.git(&["clone", "-q", "--bare", "-b", "ledger", &format!("{folder}/v1.bundle"), LEDGER]);
    project.foil(&["verify"]).ok();
    let ids: Vec<String> = frozen["items"].as_object().unwrap().keys().cloned().collect();
    assert_eq!(meaning(&project, &ids), frozen);
}
