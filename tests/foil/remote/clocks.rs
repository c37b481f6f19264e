//! Machines whose clocks disagree, and workers whom only another machine can see.

use super::server::Network;
use super::{Machine, backlog, converge, three_machines, two_machines};
use crate::support::{FOIL, Finished, run};
use crate::waiting::{Running, eventually};

/// Runs a command of the machine's agent with its clock off by so much, such as `-3d`.
fn skewed(machine: &Machine, skew: &str, args: &[&str]) -> Finished {
    let mut command = machine.command("faketime");
    command.args(["--exclude-monotonic", "-f", skew, FOIL, "--json", "--as", machine.agent]).args(args);
    run(command.env("NO_FAKE_STAT", "1"))
}

#[test]
#[ignore = "needs faketime"]
fn the_first_push_wins_whatever_the_clocks_say() {
    let machines = three_machines();
    let [first, behind, ahead] = &machines;
    let ids = backlog(first, 3);
    skewed(ahead, "+400d", &["claim", &ids[0]]).ok();
    skewed(behind, "-400d", &["claim", &ids[0]]).fails(1, "already-claimed");
    skewed(behind, "-400d", &["claim", &ids[1]]).ok();
    // A claim that looks 800 days old is still a claim.
    skewed(ahead, "+400d", &["claim", &ids[1]]).fails(1, "already-claimed");
    skewed(ahead, "+400d", &["release", &ids[0]]).ok();
    behind.network.set(Network::Down);
    skewed(behind, "-400d", &["release", &ids[1]]).ok();
    behind.network.set(Network::Up);
    skewed(behind, "-400d", &["claim", &ids[0]]).ok();
    skewed(behind, "-400d", &["sync"]).ok();
    behind.commit(&[("f0", "Work.\n")]);
    skewed(behind, "-400d", &["submit", &ids[0]]);
    first.by("ada", &["gate"]).ok();
    first.by("ada", &["land", &ids[0]]).ok();

    converge(&machines);
    let years: std::collections::BTreeSet<_> =
        first.history().iter().map(|event| event["time"].as_str().unwrap()[..4].to_owned()).collect();
    assert_eq!(years.len(), 3, "the clocks were not skewed");
    for machine in &machines {
        assert_eq!(ids.iter().map(|id| machine.state(id)).collect::<Vec<_>>(), ["landed", "open", "open"]);
    }
}

#[test]
#[ignore = "needs faketime"]
fn a_worker_is_judged_by_when_its_events_arrive_and_not_by_their_dates() {
    let [first, second] = two_machines();
    let ids = backlog(&first, 1);
    first.sync();
    skewed(&second, "-3d", &["claim", &ids[0]]).ok();
    assert_eq!(first.alarms(), [""; 0]);
    skewed(&second, "+3d", &["send", "rex", "--fyi", "-m", "On it."]).ok();
    first.by("ada", &["policy", "set", "stale-after", "2s"]).ok();
    eventually("it is silent", || first.alarms().contains(&"silent".into()));
}

#[test]
fn edits_on_another_machine_are_progress_and_add_nothing_to_the_ledger() {
    let [first, second] = two_machines();
    let id = &backlog(&first, 1)[0];
    first.by("ada", &["policy", "set", "stale-after", "4s"]).ok();
    second.as_agent(&["claim", id]).ok();
    let _following = Running::start(second.command(FOIL).arg("watch"));
    let is_quiet = || first.alarms().iter().any(|code| code == "silent" || code == "spinning");
    eventually("it is silent", is_quiet);
    let (events, mut edits) = (first.events(), 0);
    eventually("its edits are heard of", || {
        edits += 1;
        second.write("f0", edits.to_string());
        !is_quiet()
    });
    eventually("it is silent again", is_quiet);
    assert_eq!(first.events(), events);
    assert_eq!(first.remote_git(&["for-each-ref", "refs/foil/pulse"]).lines().count(), 1);
}
