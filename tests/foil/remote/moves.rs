//! A ledger that moves never lives on in two places.

use super::server::Network;
use super::{backlog, two_machines};
use crate::orders::{Steps, column};

#[test]
fn a_move_closes_the_old_place_and_the_others_follow_with_what_they_had_queued() {
    let [first, second] = two_machines();
    let ids = backlog(&first, 2);
    second.sync();
    second.network.set(Network::Down);
    second.as_agent(&["send", "ada", "-m", "Queued before the move."]).ok();
    second.network.set(Network::Up);
    let moved = first.by("ada", &["remote", "add", "origin", "--branch", "team"]).ok();
    assert_eq!(moved.json()["warnings"].as_array().unwrap().len(), 1);

    let refused = second.as_agent(&["claim", &ids[0]]).fails(1, "remote-moved");
    assert!(refused.stdout.contains("foil join origin --branch team"), "{refused:#?}");
    second.foil(&["--json", "sync"]).fails(1, "remote-moved");
    second.foil(&["status", "--check"]).exits(3);
    first.as_agent(&["claim", &ids[0]]).ok();
    second.foil(&["join", "origin", "--branch", "team", "--name", "sam"]).ok();
    second.as_agent(&["claim", &ids[0]]).fails(1, "already-claimed");
    assert_eq!(column(first.by("ada", &["inbox"]), "subject"), ["Queued before the move."]);

    // A newcomer, or a check, finds it from the old place.
    let joined = first.clone_for("kit").foil(&["--json", "join", "origin", "--name", "kit"]).ok();
    assert_eq!(joined.json()["remote"]["ref"], "refs/heads/team");
    first.by("ada", &["remote", "add", "origin"]).ok();
    second.foil(&["join", "origin", "--name", "sam"]).ok();
    second.as_agent(&["claim", &ids[1]]).ok();
    first.foil(&["verify"]).ok();
}

#[test]
fn ending_the_sharing_takes_the_operators_key_and_stops_the_other_machines() {
    let [first, second] = two_machines();
    let id = &backlog(&first, 1)[0];
    for args in [&["--json", "remote", "remove"][..], &["--json", "--as", "ada", "remote", "remove"]] {
        assert!(second.foil(args).fails(4, "key-missing").stdout.contains("not on this machine"));
    }
    first.by("ada", &["remote", "remove"]).ok();
    first.as_agent(&["claim", id]).ok();
    second.as_agent(&["claim", id]).fails(1, "remote-moved");
    first.clone_for("kit").foil(&["--json", "join", "origin", "--name", "kit"]).fails(1, "remote-moved");
    first.by("ada", &["remote", "add", "origin"]).ok();
    second.as_agent(&["claim", id]).fails(1, "already-claimed");
}

#[test]
fn a_dead_remote_is_left_with_a_warning_and_a_mere_copy_is_not_followed() {
    let [first, second] = two_machines();
    let (copy, new) = (first.outside("copy.git"), first.outside("new.git"));
    let join =
        |place: &std::path::Path| second.foil(&["--json", "join", place.to_str().unwrap(), "--name", "sam"]);
    first.git(&["clone", "-q", "--mirror", first.remote_path().to_str().unwrap(), copy.to_str().unwrap()]);
    join(&copy).fails(1, "already-initialised");

    first.by("ada", &["remote", "add", "../missing/new.git"]).fails(3, "offline");
    second.as_agent(&["send", "rex", "-m", "Still open."]).ok();
    first.sync();
    first.network.set(Network::Down);
    first.git(&["init", "-q", "--bare", new.to_str().unwrap()]);
    assert!(first.by("ada", &["remote", "add", "../new.git"]).ok().stdout.contains("could not be closed"));
    join(&new).ok();
    second.as_agent(&["send", "rex", "-m", "Over here."]).ok();
    assert_eq!(first.as_agent(&["inbox"]).ok().json()["total"], 2);
}

#[test]
fn a_machine_does_not_leave_with_events_in_its_outbox() {
    let [_first, second] = two_machines();
    second.as_agent(&["agent", "bind", "rex"]).fails(4, "key-missing");
    second.as_agent(&["agent", "bind", "sam"]).ok();
    second.network.set(Network::Down);
    second.as_agent(&["send", "rex", "-m", "The spec."]).ok();
    second.refuses("sam", &["uninstall", "--purge"], 1, "still-queued");
    second.network.set(Network::Up);
    second.as_agent(&["uninstall", "--purge"]).ok();
}
