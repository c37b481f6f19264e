//! Work that is done on one machine, and judged and landed on another.

use std::collections::BTreeSet;

use super::server::Network;
use super::{Machine, backlog, converge, three_machines, two_machines};
use crate::orders::{Steps, text};
use crate::runner::{Engines, HONEST};
use crate::waiting::{eventually, start_wait};

#[test]
fn an_agents_then_is_approved_on_one_machine_and_runs_once_on_another() {
    let [first, second] = two_machines();
    let gate = first.enrol("judge", &["--gate"]);
    let log = gate.outside("log");
    second.write("../order.md", text(&["exists: `a`"], "a", &format!("Then: `cat a >> {}`", log.display())));
    let id = second.as_agent(&["order", "../order.md"]).id();
    second.as_agent(&["claim", &id]).ok();
    second.attempt(&[("a", "done\n")]);
    second.as_agent(&["submit", &id]);
    gate.foil(&["gate"]).ok();
    assert_eq!(gate.foil(&["--json", "land", &id]).exits(3).json()["then_waiting"]["cause"], "asked");
    first.sync();
    crate::terminal::decide(&first, "approve", &id);
    assert!(!log.exists());
    gate.foil(&["land", &id]).ok();
    first.by("ada", &["land", &id]).fails(1, "wrong-state");
    assert_eq!(std::fs::read_to_string(log).unwrap(), "done\n");
}

#[test]
fn a_gate_on_a_machine_of_its_own_judges_and_lands_what_others_submit() {
    let [first, second] = two_machines();
    let gate = first.enrol("judge", &["--gate"]);
    first.by("ada", &["agent", "revoke", "gate"]).ok();
    let id = first.file(&text(&["run: `grep -q done a`"], "a", "Review: rex"), &[]).id();
    second.as_agent(&["claim", &id]).ok();
    second.attempt(&[("a", "begun\n")]);
    assert_eq!(second.as_agent(&["submit", &id]).exits(3).text("state"), "submitted");
    assert_eq!(first.by("ada", &["gate"]).exits(3).json()["items"][0]["error"]["code"], "no-gate-key");
    gate.foil(&["gate"]);
    assert_eq!(second.state(&id), "rejected");

    let commit = second.commit(&[("a", "done\n")]);
    second.network.set(Network::Down);
    assert_eq!(second.as_agent(&["submit", &id]).exits(3).text("state"), "queued");
    second.network.set(Network::Up);
    second.sync();
    let _running = gate.start_run(&["--land"]);
    eventually("it is judged", || first.state(&id) == "in-review");
    first.as_agent(&["read", &id]).ok();
    assert_eq!(first.git(&["show", &format!("{commit}:a")]), "done");
    let waiter = start_wait(&second, "sam", &[&id]);
    first.as_agent(&["review", &id, "--pass", "--commit", &commit]).ok();
    waiter.finish().ok();
    eventually("it has landed", || second.state(&id) == "landed");
    assert_eq!(
        [first.remote_git(&["rev-parse", "main"]), second.git(&["rev-parse", "origin/main"])],
        [commit.clone(), commit]
    );
}

#[test]
fn three_runners_drain_one_backlog_with_no_order_done_twice() {
    let machines = three_machines();
    let first = &machines[0];
    let key =
        machines[1].foil(&["--json", "join", "origin", "--name", "judge", "--gate"]).ok().text("pubkey");
    first.by("ada", &["agent", "add", "judge", "--gate", "--pubkey", &key]).ok();
    // No engine finishes before each machine has begun on an order.
    let meet = format!(
        "until [ $(git ls-remote {} 'refs/heads/began-*' | wc -l) = 3 ]; do sleep 0.2; done",
        first.network.url()
    );
    for machine in &machines {
        machine.sync();
        let begin = format!("git push -q {} HEAD:refs/heads/began-{}", machine.network.url(), machine.agent);
        machine.assign_engine(machine.agent, &format!("{begin}; {meet}; {HONEST}"), &[]);
    }
    let ids = backlog(first, 6);
    let running = machines.each_ref().map(|machine| machine.start_run(&["--land", "--jobs", "2"]));
    for id in &ids {
        eventually("it has landed", || first.state(id) == "landed");
    }
    drop(running);
    converge(&machines);

    let worked: Vec<String> = machines.iter().map(|machine| machine.notes("worked")).collect();
    let all: Vec<&str> = worked.iter().flat_map(|files| files.lines()).collect();
    assert!(worked.iter().all(|files| !files.is_empty()), "{worked:?}");
    assert_eq!((all.len(), all.iter().collect::<BTreeSet<_>>().len()), (6, 6), "{worked:?}");
    assert_eq!(first.remote_git(&["ls-tree", "--name-only", "main"]).lines().count(), 7);
    let count = |kind: &str| first.history().iter().filter(|event| event["kind"] == kind).count();
    assert_eq!([count("claim"), count("land")], [6, 6]);
}

#[test]
fn a_waiter_wakes_for_mail_from_another_machine_after_an_outage() {
    let [first, second] = two_machines();
    let waiter = start_wait(&second, "sam", &[]);
    second.network.set(Network::Down);
    let id = first.as_agent(&["send", "sam", "-m", "Wake up."]).id();
    second.network.set(Network::Up);
    assert!(waiter.finish().ok().stdout.contains(&id));
}

#[test]
fn a_target_that_the_remote_protects_or_lacks_commits_of_is_not_landed_on() {
    let first = Machine::first();
    first.commit(&[("unpushed", "Mine.\n")]);
    let id = first.verified("a", "");
    first.as_agent(&["land", &id]).fails(3, "target-unpushed");
    first.git(&["push", "-q"]);
    first.set_remote_hook("update", "[ $1 != refs/heads/main ] || { echo protected branch; exit 1; }");
    let refused = first.as_agent(&["land", &id]).fails(4, "push-refused");
    assert!(refused.stdout.contains("land pr") && first.state(&id) == "verified", "{refused:#?}");
    first.set_remote_hook("update", "exit 0");
    first.as_agent(&["land", &id]).ok();
    assert_eq!(first.remote_git(&["rev-parse", "main"]), first.git(&["rev-parse", "for-a"]));
}

#[test]
fn a_merged_pull_request_is_recorded_by_the_machine_that_has_a_gate() {
    let [first, second] = two_machines();
    first.by("ada", &["policy", "set", "land", "pr"]).ok();
    let id = &backlog(&first, 1)[0];
    second.as_agent(&["claim", id]).ok();
    second.attempt(&[("f0", "Work.\n")]);
    second.as_agent(&["submit", id]).exits(3);
    first.by("ada", &["gate"]).ok();
    second.git(&["push", "-q", "origin", "work:main"]);
    assert_eq!(second.state(id), "verified");
    first.sync();
    assert_eq!((second.state(id), first.alarms()), ("landed".into(), vec![]));
}

#[test]
fn a_gate_that_cannot_get_the_commit_gives_no_verdict() {
    let [first, second] = two_machines();
    let id = first.file(&text(&["exists: `a`"], "a", ""), &[]).id();
    second.as_agent(&["claim", &id]).ok();
    second.attempt(&[("a", "Work.\n")]);
    second.as_agent(&["submit", &id]).exits(3);
    let commit = second.git(&["rev-parse", "HEAD"]);
    let pin = format!("refs/foil/orders/{id}/{commit}");
    first.remote_git(&["update-ref", &pin, "main"]);
    assert_eq!(first.by("ada", &["gate"]).exits(3).json()["items"][0]["error"]["code"], "commit-missing");
    assert_eq!(first.state(&id), "submitted");

    first.remote_git(&["update-ref", &pin, &commit]);
    first.by("ada", &["gate"]).ok();
    assert_eq!(first.state(&id), "verified");
}
