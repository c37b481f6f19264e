//! Signed events that carry the codes and kinds of a later version.
//!
//! Answers that hold such words are read as text, since the schemas list today's words only.

use counterfoil_model::id::sha256;
use serde_json::{Value, json};

use super::ManualCommit;
use crate::orders::{Steps, text};
use crate::support::Project;
use crate::terminal::{decide, foil_at_terminal};

const ORDER: &str = "o-0000000000000001";
const REQUEST: &str = "q-0000000000000001";
const FILE: &str = "outbox/rex/2040-01-01/file";

fn sign(project: &Project, actor: &str, event: Value) {
    ManualCommit::by(project, actor, event).append(project);
}

fn sign_with_file(project: &Project, actor: &str, mut event: Value) {
    event["files"] = json!([{ "path": FILE, "sha256": sha256(b"text"), "size": 4 }]);
    ManualCommit { files: vec![(FILE, "text")], ..ManualCommit::by(project, actor, event) }.append(project);
}

#[track_caller]
fn shows(project: &Project, args: &[&str], words: &[&str]) {
    project.foil(&["verify"]).ok();
    let shown = project.foil(args).ok().stdout;
    assert!(words.iter().all(|word| shown.contains(word)), "{shown}");
}

fn approval(subject: &str, hold: Value) -> Value {
    json!({ "kind": "answer", "subject": subject, "hold": hold, "approve": true, "note": "" })
}

#[test]
#[ignore = "needs ssh-keygen"]
fn an_unknown_finding_rejects_the_work_and_is_shown() {
    let project = Project::new();
    let id = project.claimed(&text(&["exists: `a`"], "a", ""));
    let commit = project.attempt(&[("a", "a\n")]);
    let attempt = json!({ "engine": "e", "duration_ms": 1, "commit": commit, "failure": "overheated" });
    sign(&project, "rex", json!({ "kind": "attempt", "order": id, "attempt": attempt }));
    sign(&project, "rex", json!({ "kind": "submit", "order": id, "claim": 1, "work": { "commit": commit } }));
    let evaluation = json!({
        "commit": commit, "changed": [], "changed_total": 0, "isolation": "micro-vm",
        "checks": [{ "check": { "kind": "http" }, "commit": { "result": "amber", "duration_ms": 1 } }],
        "findings": [{ "code": "licence-changed", "message": "it relicenses", "hint": "" }],
    });
    let verdict =
        json!({ "kind": "verdict", "order": id, "submission": 1, "judgement": evaluation, "receipt": FILE });
    sign_with_file(&project, "gate", verdict);
    shows(&project, &["show", &id], &["rejected", "it relicenses", "overheated"]);
    shows(&project, &["log"], &["licence-changed"]);
    project.refuses("rex", &["land", &id], 1, "wrong-state");
    assert_eq!(project.submit(&id).ok().text("state"), "verified");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn an_unknown_alarm_stands_until_the_operator_acknowledges_it() {
    let project = Project::new();
    let id = project.order("a", "");
    let alarm = json!({
        "id": "a-0000000000000000", "code": "over-budget", "subject": id, "message": "it costs too much",
        "hint": "", "since": "2026-01-01T00:00:00Z",
    });
    sign(&project, "rex", json!({ "kind": "raise", "alarm": alarm }));
    shows(&project, &["status"], &["over-budget", "it costs too much"]);
    project.foil(&["--as", "rex", "ack", &id, "-m", "fine"]).exits(1);
    project.foil(&["--as", "ada", "ack", &id, "-m", "fine"]).ok();
    assert_eq!(project.alarms(), [""; 0]);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn an_unknown_check_is_never_green_and_holds_up_no_other_order() {
    let project = Project::new();
    let checks = json!([{ "text": "", "check": { "kind": "http", "url": "/health" } }]);
    let spec = json!({ "title": "Serve", "objective": "", "acceptance": checks, "files": ["a"] });
    let orders = json!([{ "id": ORDER, "to": "rex", "spec": spec, "text": FILE }]);
    sign_with_file(&project, "sam", json!({ "kind": "order", "orders": orders }));
    shows(&project, &["show", ORDER], &["Serve"]);
    project.refuses("rex", &["claim", ORDER], 3, "needs-upgrade");

    project.foil(&["engine", "add", "scribe", "--command", "echo x > b; echo Done"]).ok();
    project.foil(&["engine", "assign", "rex", "scribe"]).ok();
    let other = project.order("b", "");
    project.foil(&["run", "--once", "--land"]);
    assert_eq!(project.state(&other), "landed");

    sign(&project, "rex", json!({ "kind": "claim", "order": ORDER, "start": {} }));
    project.attempt(&[("a", "a\n")]);
    let ran = project.foil(&["--as", "rex", "submit", ORDER]).exits(3);
    assert!(ran.stderr.contains("does not know the check http") && ran.stderr.contains("upgrade"), "{ran:?}");
    shows(&project, &["show", ORDER], &["submitted"]);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn an_agents_made_up_request_step_or_blocker_stops_nobody() {
    let project = Project::new();
    let (forced, blocked) = (project.order("a", ""), project.order("b", ""));
    let wish = json!({ "for": "budget", "usd": 5 });
    sign(&project, "rex", json!({ "kind": "ask", "request": REQUEST, "note": "", "wish": wish }));
    sign(&project, "sam", approval(REQUEST, Value::Null));
    sign(
        &project,
        "rex",
        json!({ "kind": "force", "order": forced, "step": { "step": "ship" }, "reason": "" }),
    );
    sign(&project, "rex", json!({ "kind": "requeue", "order": blocked, "blocker": { "until": "May" } }));
    shows(&project, &["show", REQUEST], &["waiting", "budget", r#""usd":5"#]);
    shows(&project, &["status"], &["ship"]);
    shows(&project, &["log", &blocked], &["until", "May"]);
    for id in [REQUEST, &forced] {
        foil_at_terminal(&project, &["--as", "ada", "approve", id], "yes").0.fails(3, "needs-upgrade");
        decide(&project, "deny", id);
    }
    project.by("ada", &["resume", &blocked]).ok();
    project.by("rex", &["claim", &forced]).ok();
    project.foil(&["verify"]).ok();
}

#[test]
#[ignore = "needs ssh-keygen"]
fn what_the_operator_did_and_this_version_cannot_follow_asks_for_an_upgrade() {
    let member = json!({ "name": "kit", "role": "auditor", "key": "ssh-ed25519 AAAA" });
    for event in [
        approval(REQUEST, Value::Null),
        json!({ "kind": "enrol", "member": member }),
        json!({ "kind": "policy", "key": "two-reviews", "value": "true", "critical": true }),
    ] {
        let project = Project::new();
        let wish = json!({ "for": "act", "act": { "kind": "teleport" } });
        sign(&project, "rex", json!({ "kind": "ask", "request": REQUEST, "note": "", "wish": wish }));
        sign(&project, "rex", event.clone());
        project.by("ada", &["repair"]).ok();
        sign(&project, "ada", event);
        let ran = project.foil(&["--json", "status"]).fails(4, "ledger-too-new");
        assert!(ran.stdout.contains("does not know") && ran.stdout.contains("upgrade"), "{ran:?}");
    }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn an_unknown_setting_is_shown_and_an_unknown_way_of_landing_merges_nothing() {
    let project = Project::new();
    let (id, tip) = (project.verified("a", ""), project.git(&["rev-parse", "main"]));
    sign(&project, "ada", json!({ "kind": "policy", "key": "max-cost", "value": "5" }));
    sign(&project, "ada", json!({ "kind": "policy", "key": "land", "value": "queue" }));
    shows(&project, &["policy", "show"], &["max-cost = 5", "unknown to this version"]);
    project.refuses("rex", &["land", &id], 3, "needs-upgrade");
    assert_eq!(project.git(&["rev-parse", "main"]), tip);
    project.by("ada", &["policy", "set", "land", "merge"]).ok();
    project.by("rex", &["land", &id]).ok();
}
