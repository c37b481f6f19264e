//! Sharing a ledger, joining it, and leaving.

use super::server::Network;
use super::{Machine, two_machines};
use crate::orders::column;
use crate::support::{FOIL, run};
use crate::waiting::{Running, eventually};

#[test]
fn mail_crosses_machines_once_the_operator_has_enrolled_a_key() {
    let first = Machine::alone();
    first.foil(&["--json", "sync"]).fails(2, "no-remote");
    let shared = first.by("ada", &["remote", "add", "origin"]).ok();
    assert!(shared.json()["warnings"][0].as_str().unwrap().contains("can read the mail"), "{shared:#?}");

    let second = first.clone_for("sam");
    let join = || {
        second.foil(&["--json", "join", "origin", "--name", "Sam", "--root", &shared.text("root")[..12]]).ok()
    };
    let key = join().text("pubkey");
    assert_eq!((join().text("pubkey"), &join().json()["enrolled"]), (key.clone(), &false.into()));
    second.as_agent(&["send", "rex", "-m", "Too early."]).exits(2);
    first.by("ada", &["agent", "add", "sam", "--pubkey", &key]).ok();
    assert_eq!(join().json()["enrolled"], true);

    second.write("spec.md", "Line.\n".repeat(779));
    let sent = second.as_agent(&["send", "rex", "-m", "The spec.", "--attach", "spec.md"]).ok();
    assert_eq!(sent.text("state"), "sent");
    assert_eq!(column(first.as_agent(&["inbox"]), "id"), [sent.text("id")]);
    let copy = first.as_agent(&["read", &sent.text("id")]).ok().json()["attachments"][0]["copy"].clone();
    assert_eq!(first.foil(&["read", copy.as_str().unwrap()]).ok().stdout.lines().count(), 779);
    assert_eq!(second.state(&sent.text("id")), "read");
    let letter = second.repo.join(".foil").join(copy.as_str().unwrap());
    assert!(letter.exists());
    first.as_agent(&["done", &sent.text("id")]).ok();
    second.sync();
    assert!(!letter.exists(), "the mirror follows the other machine");
    // Keys stay where they were made.
    second.by("rex", &["send", "sam", "-m", "Not from rex."]).exits(4);
}

#[test]
fn another_ledger_than_the_pinned_one_is_refused_and_leaves_nothing() {
    let (first, stranger) = (Machine::first(), Machine::first());
    let second = first.clone_for("sam");
    let join = |root: &str| second.foil(&["--json", "join", "origin", "--name", "sam", "--root", root]);
    join(&stranger.root()).fails(1, "wrong-root");
    join("abc").fails(2, "bad-root");
    join("").fails(2, "bad-root");
    assert!(!second.repo.join(".git/foil").exists() && !second.repo.join(".foil").exists());
    let unpinned = second.foil(&["join", "origin", "--name", "sam"]).ok();
    assert!(unpinned.stderr.contains("trusted unchecked"), "{unpinned:#?}");
    join(&stranger.root()).fails(1, "wrong-root");
    join(&first.root()).ok();
    second.foil(&["--json", "join", "origin", "--name", "ada"]).fails(2, "name-taken");
}

#[test]
fn a_join_that_was_cut_short_is_no_ledger_until_it_is_run_again() {
    let first = Machine::first();
    let second = first.clone_for("sam");
    let join = ["join", "origin", "--name", "sam", "--root", &first.root()];
    second.network.set(Network::Silent);
    let joining = Running::start(second.command(FOIL).args(join));
    eventually("it has begun", || second.repo.join(".git/foil/ledger.git/remote.json").exists());
    drop(joining);
    second.network.set(Network::Down);
    second.network.set(Network::Up);
    second.foil(&["--json", "status"]).fails(3, "joining");
    second.foil(&join).ok();
    assert_eq!(second.events(), first.events());
}

#[test]
fn init_offers_to_join_the_team_that_the_remote_has() {
    let first = Machine::alone();
    let (early, late) = (first.clone_for("sam"), first.clone_for("sam"));
    early.foil(&["--json", "join", "origin", "--name", "sam"]).fails(2, "no-ledger");
    early.foil(&["init"]).ok();
    first.by("ada", &["remote", "add", "origin"]).ok();
    let refused = late.foil(&["--json", "init"]).fails(1, "ledger-on-remote");
    assert!(refused.json()["error"]["hint"].as_str().unwrap().contains("foil join origin"));
    late.foil(&["init", "--new"]).ok();

    late.by("operator", &["remote", "add", "origin"]).fails(1, "remote-taken");
    late.foil(&["--json", "join", "origin", "--name", "sam"]).fails(1, "already-initialised");
    assert_eq!(first.sync()["fetched"], 0);
}

#[test]
fn only_the_operator_changes_where_the_ledger_is_shared() {
    let first = Machine::alone();
    first.as_agent(&["remote", "add", "origin"]).fails(1, "operator-only");
    run(first.command(FOIL).args(["--json", "remote", "add", "origin"]).env("CLAUDECODE", "1"))
        .fails(1, "operator-only");
    first.by("ada", &["remote", "add", "upstream"]).fails(2, "bad-remote");
    first.by("ada", &["remote", "add", "--", "--upload-pack=touch x"]).fails(2, "bad-remote");
    first.by("ada", &["remote", "add", "origin"]).ok();
    first.as_agent(&["remote", "remove"]).fails(1, "operator-only");

    first.network.set(Network::Down);
    first.as_agent(&["send", "ada", "-m", "Waits."]).ok();
    first.by("ada", &["remote", "remove"]).fails(1, "still-queued");
    first.git(&["init", "-q", "--bare", "../elsewhere.git"]);
    first.by("ada", &["remote", "add", "../elsewhere.git"]).ok();
    first.by("ada", &["remote", "remove"]).ok();
    assert_eq!(column(first.by("ada", &["inbox"]), "subject"), ["Waits."]);
    assert!(first.foil(&["--json", "status"]).ok().json()["remote"].is_null());
}

#[test]
fn a_ledger_on_a_branch_is_found_and_one_made_with_sha256_travels() {
    let first = Machine::alone();
    first.by("ada", &["remote", "add", "origin", "--branch"]).ok();
    let second = first.enrol("sam", &[]);
    second.as_agent(&["send", "rex", "-m", "Hello."]).ok();
    assert_eq!(first.remote_git(&["rev-parse", "foil-ledger"]), second.tip());
    assert_eq!(first.remote_git(&["for-each-ref", "refs/foil"]), "");

    let [old, new] = [(); 2].map(|()| crate::support::Project::empty());
    old.git(&["init", "-q", "--object-format=sha256", "-b", "main"]);
    old.commit(&[("a", "A.\n")]);
    old.git(&["clone", "-q", "--bare", ".", "../origin.git"]);
    old.foil(&["init"]).ok();
    old.by("operator", &["remote", "add", "../origin.git"]).ok();
    new.git(&["clone", "-q", old.outside("origin.git").to_str().unwrap(), "."]);
    assert_eq!(new.foil(&["--json", "join", "origin", "--name", "sam"]).ok().text("root").len(), 64);
}

#[test]
fn a_machine_that_lost_its_ledger_joins_again_with_the_keys_that_it_has() {
    let first = Machine::first();
    let id = first.order("a", "");
    std::fs::remove_dir_all(first.repo.join(".git/foil")).unwrap();
    first.as_agent(&["claim", &id]).fails(4, "ledger-damaged");
    assert_eq!(first.foil(&["--json", "join", "origin", "--name", "ada"]).ok().json()["enrolled"], true);
    first.as_agent(&["claim", &id]).ok();
}

#[test]
fn a_garbled_setting_is_never_taken_for_no_remote_and_a_machine_can_leave() {
    let [first, second] = two_machines();
    let id = first.order("a", "");
    first.write(".git/foil/ledger.git/remote.json", "{");
    first.as_agent(&["claim", &id]).fails(4, "bad-remote");
    first.by("ada", &["remote", "add", "origin"]).ok();
    first.as_agent(&["claim", &id]).ok();
    second.write(".git/foil/ledger.git/remote.json", "");
    second.foil(&["join", "origin", "--name", "sam"]).ok();
    assert!(second.foil(&["doctor"]).stdout.contains("origin"));
    second.foil(&["uninstall"]).ok();
    assert!(!second.repo.join(".git/foil").exists());
    assert_eq!(first.sync()["ok"], true);
}
