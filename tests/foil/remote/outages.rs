//! Servers that die, connections that break, and remotes that refuse a push.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::server::Network;
use super::{Machine, backlog, converge, three_machines, two_machines};
use crate::support::{FOIL, Finished, run};
use crate::terminal::at_terminal;
use crate::waiting::{eventually, start_as};

#[track_caller]
fn assert_error_contains(ran: Finished, words: &str) -> Finished {
    assert!(ran.json()["error"]["message"].as_str().unwrap().contains(words), "{ran:#?}");
    ran
}

/// What a host's restart has to do after a kill.
fn clear_locks(first: &Machine) {
    run(first.command("find").arg(first.remote_path()).args(["-name", "*.lock", "-delete"]));
}

#[test]
fn under_random_kills_and_partitions_every_acknowledged_event_arrives_once() {
    let machines = three_machines();
    let ids = backlog(&machines[0], 12);
    machines.iter().for_each(|machine| drop(machine.sync()));
    let kills = AtomicUsize::new(0);
    let work = |machine: &Machine| {
        let told = ids
            .iter()
            .flat_map(|id| [machine.as_agent(&["send", "ada", "-m", id]), machine.as_agent(&["claim", id])]);
        let told: Vec<Finished> = told.collect();
        // A fast machine may have finished between two faults.
        while kills.load(Relaxed) == 0 {
            machine.as_agent(&["sync"]);
        }
        told
    };
    let told = std::thread::scope(|scope| {
        let workers = machines.each_ref().map(|machine| scope.spawn(|| work(machine)));
        let mut state = 7_u64;
        let cut = |machine: &Machine| _ = kills.fetch_add(machine.network.set(Network::Down), Relaxed);
        let mut below = |limit: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) % limit
        };
        while !workers.iter().all(|worker| worker.is_finished()) {
            std::thread::sleep(Duration::from_millis(below(500)));
            match machines.get(below(6) as usize) {
                Some(one) => cut(one),
                None => machines.iter().for_each(cut),
            }
            std::thread::sleep(Duration::from_millis(below(200)));
            if below(2) == 0 {
                machines.iter().for_each(cut);
                clear_locks(&machines[0]);
            }
            machines.iter().for_each(|machine| _ = machine.network.set(Network::Up));
        }
        workers.map(|worker| worker.join().unwrap())
    });
    clear_locks(&machines[0]);
    converge(&machines);
    let history = machines[0].history();
    for (machine, told) in machines.iter().zip(told) {
        for (pair, order) in told.chunks(2).zip(&ids) {
            let sent = history.iter().filter(|event| event["letter"]["id"] == pair[0].text("id").as_str());
            assert_eq!((pair[0].exit, sent.count()), (0, 1), "{:#?}", pair[0]);
            let claims = history.iter().filter(|event| event["kind"] == "claim" && event["order"] == **order);
            let owners: Vec<_> = claims.map(|event| event["actor"].as_str().unwrap()).collect();
            match pair[1].json()["error"]["code"].as_str() {
                None => assert_eq!(owners, [machine.agent]),
                Some("unconfirmed") => assert!(owners.len() <= 1),
                Some("offline" | "already-claimed" | "contended") => {
                    assert!(!owners.contains(&machine.agent))
                }
                Some(_) => panic!("{:#?}", pair[1]),
            }
        }
    }
}

/// Runs a command, and kills the server when the push has got as far as `hook`.
fn killed_at(first: &Machine, hook: &str, then: Network, args: &[&str]) -> Finished {
    let mark = first.remote_path().join(format!("at-{hook}"));
    first.set_remote_hook(
        hook,
        &format!("[ \"${{1:-committed}}\" = committed ] || exit 0; rm \"$0\"; touch at-{hook}; sleep 600"),
    );
    let running = start_as(first, "rex", args);
    eventually("the push is there", || std::fs::remove_file(&mark).is_ok());
    if then == Network::Up {
        first.network.kill_daemons();
    } else {
        first.network.set(then);
    }
    running.finish()
}

#[test]
fn after_a_push_that_broke_off_foil_looks_before_it_tries_again() {
    let first = Machine::first();
    let ids = backlog(&first, 4);
    for (hook, id) in ["pre-receive", "reference-transaction"].into_iter().zip(&ids) {
        let before = first.events();
        assert_eq!(killed_at(&first, hook, Network::Up, &["claim", id]).ok().text("worker"), "rex");
        assert_eq!(
            killed_at(&first, hook, Network::Up, &["send", "ada", "-m", "Once."]).ok().text("state"),
            "sent"
        );
        assert_eq!(
            killed_at(&first, hook, Network::Down, &["send", "ada", "-m", "Too."]).ok().text("state"),
            "queued"
        );
        first.network.set(Network::Up);
        first.sync();
        assert_eq!(first.events(), before + 3);
    }
    killed_at(&first, "pre-receive", Network::Down, &["claim", &ids[2]]).fails(3, "unconfirmed");
    first.network.set(Network::Up);
    assert_eq!(first.state(&ids[2]), "open");
    killed_at(&first, "reference-transaction", Network::Down, &["claim", &ids[3]]).fails(3, "unconfirmed");
    first.network.set(Network::Up);
    assert_eq!(first.state(&ids[3]), "claimed");
}

#[test]
fn offline_a_claim_cannot_tell_and_every_answer_says_how_old_it_is() {
    let [first, second] = two_machines();
    let id = &backlog(&first, 1)[0];
    assert_eq!(second.foil(&["--json", "status", "--check"]).ok().json()["remote"]["stale"], false);
    second.network.set(Network::Down);
    let unheard = first.as_agent(&["send", "sam", "-m", "Hello."]).id();
    assert_error_contains(second.as_agent(&["claim", id]).fails(3, "offline"), "origin cannot be reached");
    assert_error_contains(second.as_agent(&["read", &unheard]).fails(3, "offline"), "has not heard of");
    assert!(second.as_agent(&["inbox"]).ok().stderr.contains("out of date"));
    for args in [&["status", "--check"][..], &["wait", "--timeout", "1s", id], &["run", "--once"]] {
        let view = second.as_agent(args).exits(3).json()["remote"].clone();
        assert!(view["stale"] == true && view["age_seconds"].is_u64(), "{view}");
    }
    assert_eq!(second.as_agent(&["watch", "--once"]).json()["remote"]["stale"], true);
    assert!(second.foil(&["status"]).ok().stdout.contains("Shared through origin, fetched "));
    second.network.set(Network::Up);
    second.as_agent(&["claim", id]).ok();
}

#[test]
fn a_remote_that_is_silent_missing_or_unwilling_is_named_with_its_cause() {
    let first = Machine::first();
    let id = &backlog(&first, 1)[0];
    first.network.set(Network::Silent);
    let impatient = run(first.command(FOIL).args(["--json", "sync"]).env("FOIL_REMOTE_TIMEOUT", "1s"));
    assert_error_contains(impatient.fails(3, "offline"), "no answer in");
    first.network.set(Network::Up);

    first.git(&["remote", "set-url", "origin", &first.network.url().replace("origin.git", "other.git")]);
    assert_error_contains(first.foil(&["--json", "sync"]).fails(3, "offline"), "no such repository");
    first.git(&["remote", "set-url", "origin", &first.network.url()]);
    first.sync();

    first.set_remote_hook("pre-receive", "printf 'the \\033[31mquota is used up\\n'; exit 1");
    let refused =
        assert_error_contains(first.as_agent(&["claim", id]).fails(4, "push-refused"), "quota is used up");
    assert!(!refused.json().to_string().contains("u001b"));
    assert!(
        first.foil(&["--as", "rex", "send", "ada", "-m", "Hi."]).ok().stdout.contains("quota is used up")
    );
    first.set_remote_hook("pre-receive", "exit 0");
    first.as_agent(&["claim", id]).ok();
    assert_eq!(first.by("ada", &["inbox"]).ok().json()["total"], 1);
}

#[test]
fn a_login_is_never_asked_for_even_at_a_terminal_and_no_password_is_shown() {
    let first = Machine::first();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut connection in listener.incoming().flatten() {
            let _ = connection.read(&mut [0; 8192]);
            let denial = "HTTP/1.1 401 No\r\nWWW-Authenticate: Basic realm=\"git\"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
            let _ = connection.write_all(denial.as_bytes());
        }
    });
    let sync = || {
        let mut command = first.command(FOIL);
        command.args(["--json", "sync"]);
        at_terminal(command, "").0
    };
    first.git(&["remote", "set-url", "origin", &format!("http://{address}/origin.git")]);
    assert_error_contains(sync().fails(4, "remote-denied"), "denies access");
    let with_password =
        first.by("ada", &["remote", "add", &format!("http://ada:hunter2@{address}/origin.git")]);
    assert!(!with_password.fails(4, "remote-denied").stdout.contains("hunter2"));

    // The repository's own way to the host is used, and it finds no terminal to ask at.
    let ssh = first.outside("ssh");
    let script = "[ -e ../unlocked ] && exec sh -c \"$2\"\nread passphrase < /dev/tty; echo 'Permission denied (publickey).' >&2; exit 255";
    first.write(&ssh, format!("#!/bin/sh\ncd {}\n{script}\n", first.repo.display()));
    std::fs::set_permissions(&ssh, std::fs::Permissions::from_mode(0o755)).unwrap();
    first.git(&["config", "core.sshCommand", ssh.to_str().unwrap()]);
    first.git(&["config", "ssh.variant", "simple"]);
    first.git(&["remote", "set-url", "origin", &format!("forge.invalid:{}", first.remote_path().display())]);
    assert_error_contains(sync().fails(4, "remote-denied"), "Permission denied");
    first.write("../unlocked", "");
    assert_eq!(first.as_agent(&["send", "ada", "-m", "Over SSH."]).ok().text("state"), "sent");
}
