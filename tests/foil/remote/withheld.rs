//! What is outside an order's Files stays off the remote, and so does a cancelled order's work.

use super::{Machine, two_machines};
use crate::orders::{Steps, text};
use crate::runner::{Engines, HONEST};

const STRAY: (&str, &str) = ("notes.local", "Private.\n");

/// Whether the remote has the stray file, under any ref or none.
fn has_stray(machine: &Machine) -> bool {
    machine.write(machine.outside("stray"), STRAY.1);
    let blob = machine.git(&["hash-object", machine.outside("stray").to_str().unwrap()]);
    machine.remote_git(&["cat-file", "--batch-all-objects", "--batch-check"]).contains(&blob)
}

fn pins(machine: &Machine) -> String {
    machine.remote_git(&["for-each-ref", "refs/foil/orders/"])
}

/// `sam`, on a machine with no gate, has submitted a stray file, and the other machine has judged it.
fn rejected_elsewhere() -> ([Machine; 2], String) {
    let [first, second] = two_machines();
    let id = first.file(&text(&["exists: `a`"], "a", ""), &[]).id();
    second.as_agent(&["claim", &id]).ok();
    second.attempt(&[("a", "Work.\n"), STRAY]);
    second.as_agent(&["submit", &id]).exits(3);
    first.by("ada", &["gate"]);
    let shown = second.as_agent(&["show", &id]);
    assert_eq!(
        (second.state(&id), shown.codes("findings")),
        ("rejected".into(), vec!["out-of-scope".into()])
    );
    assert!(!has_stray(&first));
    ([first, second], id)
}

#[test]
fn an_engines_stray_file_is_never_pushed_and_its_next_attempt_is() {
    let first = Machine::first();
    let stray = "if told out-of-scope; then rm notes.local; else echo Private. > notes.local; fi";
    first.assign_engine("rex", &format!("{stray}; {HONEST}"), &[]);
    let id = first.order("a", "");
    assert_eq!(first.run_once(&["--land"]).json()["attempts"], 2);
    assert!(first.state(&id) == "landed" && !has_stray(&first));
    assert_eq!(pins(&first).lines().count(), 1);
}

#[test]
fn a_later_good_submission_travels_without_the_history_that_was_rejected() {
    let ([first, second], id) = rejected_elsewhere();
    second.git(&["rm", "-q", STRAY.0]);
    let own = second.commit(&[]);
    second.as_agent(&["submit", &id]).exits(3);
    first.by("ada", &["gate"]).ok();
    first.as_agent(&["land", &id]).ok();
    assert!(first.remote_git(&["show", "main:a"]) == "Work." && !has_stray(&first));
    assert_eq!(second.git(&["rev-parse", "HEAD"]), own);
}

#[test]
fn a_history_that_is_not_ours_to_rewrite_is_rejected_until_its_worker_does() {
    let first = Machine::first();
    first.by("ada", &["policy", "set", "land", "pr"]).ok();
    let id = first.claimed(&text(&["exists: `a`"], "a", ""));
    first.attempt(&[("a", "Work.\n"), STRAY]);
    assert_eq!(first.submit(&id).codes("findings"), ["out-of-scope"]);
    first.git(&["rm", "-q", STRAY.0]);
    first.commit(&[]);
    assert!(first.submit(&id).exits(1).stdout.contains("git reset --soft"));
    first.git(&["reset", "--soft", "main"]);
    first.commit(&[]);
    let commit = first.commit(&[("a", "More work.\n")]);
    first.submit(&id).ok();
    assert!(pins(&first).contains(&commit) && !has_stray(&first));
}

#[test]
fn rejected_work_on_the_local_target_does_not_travel_with_the_next_order() {
    let first = Machine::first();
    let id = first.claimed(&text(&["exists: `a`"], "a", ""));
    first.commit(&[("a", "Work.\n"), STRAY]);
    assert_eq!(first.submit(&id).codes("findings"), ["out-of-scope"]);
    first.by("ada", &["cancel", &id, "-m", "No."]).ok();
    let next = first.claimed(&text(&["exists: `b`"], "b", ""));
    first.attempt(&[("b", "Work.\n")]);
    assert!(first.submit(&next).exits(1).stdout.contains("was rejected for its scope") && !has_stray(&first));
}

#[test]
fn work_that_the_operator_lets_through_is_pushed_only_then() {
    let ([first, second], id) = rejected_elsewhere();
    second.as_agent(&["submit", &id, "--force", "It belongs."]);
    assert!(second.state(&id) == "halted" && !has_stray(&first));
    crate::terminal::decide(&first, "approve", &id);
    first.as_agent(&["land", &id]).fails(3, "commit-missing");
    second.sync();
    first.as_agent(&["land", &id]).ok();
    assert!(has_stray(&first));
}

#[test]
fn a_cancelled_orders_refs_leave_the_remote_and_its_worker_keeps_the_commit() {
    let [first, second] = two_machines();
    let other = first.verified("b", "");
    let id = first.file(&text(&["exists: `a`"], "a", ""), &[]).id();
    second.as_agent(&["claim", &id]).ok();
    let commit = second.attempt(&[("a", "Work.\n")]);
    second.as_agent(&["submit", &id]).exits(3);
    assert!(pins(&first).contains(&id));
    first.by("ada", &["cancel", &id, "-m", "No."]).ok();
    assert!(!pins(&first).contains(&id) && pins(&first).contains(&other));
    second.sync();
    assert!(second.git(&["for-each-ref", "refs/foil/orders/"]).contains(&commit));
}

#[test]
fn what_a_check_prints_is_recorded_only_for_work_within_its_files() {
    let first = Machine::first();
    let id = first.file(&text(&["run: `cat a notes.local; grep -qs Right a`"], "a", ""), &[]).id();
    let on_remote = || first.remote_git(&["log", "--all", "-p", "--text"]);
    first.as_agent(&["claim", &id]).ok();
    first.attempt(&[("a", "Wrong.\n"), STRAY]);
    assert_eq!(first.as_agent(&["submit", &id]).exits(1).codes("findings"), ["out-of-scope", "check-failed"]);
    assert!(on_remote().contains("out-of-scope") && !on_remote().contains("Private."));
    assert!(first.as_agent(&["check", &id]).exits(1).stdout.contains("Private."));
    first.git(&["rm", "-q", STRAY.0]);
    first.commit(&[]);
    let findings = first.as_agent(&["submit", &id]).exits(1).json()["findings"].clone();
    assert!(findings[0]["output"].as_str().unwrap().contains("Wrong."), "{findings}");
}
