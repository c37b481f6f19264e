//! A machine that loses part of what it keeps: objects, queued events, or the remote's setting.

use std::fs;
use std::path::PathBuf;

use super::server::Network;
use super::{Machine, backlog, converge, two_machines};

const LEDGER: &str = ".git/foil/ledger.git";

/// Returns an order that the second machine holds, with the first's copy of `object` damaged.
fn claimed_and_lost([first, second]: &[Machine; 2], object: &str, rot: Option<&str>) -> String {
    let id = backlog(first, 1).remove(0);
    second.as_agent(&["claim", &id]).ok();
    first.as_agent(&["send", "sam", "-m", "Later."]).ok();
    let hex = first.git(&["--git-dir", LEDGER, "rev-parse", object]);
    let path = first.repo.join(LEDGER).join("objects").join(&hex[..2]).join(&hex[2..]);
    fs::remove_file(&path).unwrap();
    rot.inspect(|rot| first.write(&path, rot));
    id
}

#[test]
fn repair_fetches_what_is_lost_or_corrupt_and_gives_nothing_up() {
    for (object, rot, has_index) in
        [("HEAD~:event.json", None, true), ("HEAD~^{tree}", Some("rot"), false), ("HEAD~", None, false)]
    {
        let machines = two_machines();
        let (id, first) = (claimed_and_lost(&machines, object, rot), &machines[0]);
        if !has_index {
            fs::remove_file(first.repo.join(".git/foil/index.sqlite")).unwrap();
        }
        let tip = first.tip();
        assert!(!first.by("ada", &["repair"]).ok().codes("repaired").is_empty(), "{object}");
        assert_eq!(first.tip(), tip);
        first.as_agent(&["claim", &id]).fails(1, "already-claimed");
        converge(&machines);
        first.git(&["--git-dir", LEDGER, "fsck", "--strict"]);
    }
}

#[test]
fn repair_changes_nothing_while_the_remote_is_out_of_reach_or_lacks_the_object_too() {
    let machines = two_machines();
    let ([first, second], id) = (&machines, claimed_and_lost(&machines, "HEAD~:event.json", None));
    second.sync();
    let worker = || first.as_agent(&["show", &id]).ok().text("worker");
    first.network.set(Network::Down);
    first.by("ada", &["repair"]).fails(3, "offline");
    assert_eq!(worker(), "sam");

    first.network.set(Network::Up);
    let tip = first.tip();
    first.remote_git(&["update-ref", super::LEDGER_REF, &format!("{tip}~2")]);
    let refused = first.by("ada", &["repair"]).fails(4, "ledger-damaged");
    assert!(refused.stdout.contains("the remote lacks it too"), "{refused:?}");
    assert_eq!(worker(), "sam");

    first.remote_git(&["update-ref", super::LEDGER_REF, &tip]);
    first.by("ada", &["repair"]).ok();
    converge(&machines);
}

#[test]
fn a_lost_setting_or_a_lost_ledger_does_not_let_a_machine_decide_alone() {
    let machines = two_machines();
    let [first, second] = &machines;
    let id = &backlog(first, 1)[0];
    second.as_agent(&["claim", id]).ok();
    for copy in [".git/foil/ledger.git/remote.json", ".git/foil/remote.json"] {
        fs::remove_file(first.repo.join(copy)).unwrap();
        first.as_agent(&["claim", id]).fails(1, "already-claimed");
        assert!(first.repo.join(copy).exists());
    }
    fs::remove_dir_all(first.repo.join(LEDGER)).unwrap();
    fs::remove_file(first.repo.join(".git/foil/index.sqlite")).unwrap();
    first.as_agent(&["claim", id]).fails(4, "ledger-damaged");
    first.by("ada", &["repair"]).ok();
    first.as_agent(&["claim", id]).fails(1, "already-claimed");
    converge(&machines);

    first.by("ada", &["remote", "remove"]).ok();
    first.foil(&["--json", "sync"]).fails(2, "no-remote");
}

fn queued_file(machine: &Machine) -> PathBuf {
    let files = fs::read_dir(machine.repo.join(LEDGER).join("queue")).unwrap();
    files.map(|file| file.unwrap().path()).find(|path| path.is_file()).unwrap()
}

/// The id in the one alarm's `foil ack` command.
fn undelivered(machine: &Machine) -> String {
    let alarms = machine.foil(&["--json", "status"]).ok().json()["alarms"].clone();
    let [alarm] = &alarms.as_array().unwrap()[..] else { panic!("{alarms}") };
    assert!(
        alarm["code"] == "undelivered" && alarm["message"].as_str().unwrap().contains("Vital"),
        "{alarm}"
    );
    alarm["hint"].as_str().unwrap().split("foil ack ").nth(1).unwrap().split(' ').next().unwrap().into()
}

#[test]
fn a_queued_event_whose_file_is_gone_or_cut_short_is_an_alarm_until_it_is_acknowledged() {
    let first = Machine::first();
    let cut = |file: PathBuf, keep: fn(u64) -> u64| {
        let file = fs::File::options().write(true).open(file).unwrap();
        file.set_len(keep(file.metadata().unwrap().len())).unwrap();
    };
    let harms: [&dyn Fn(PathBuf); 4] = [
        &|file| fs::remove_file(file).unwrap(),
        &|file| cut(file, |_| 0),
        &|file| cut(file, |length| length - 1),
        &|file| fs::remove_dir_all(file.parent().unwrap()).unwrap(),
    ];
    for harm in harms {
        first.network.set(Network::Down);
        first.as_agent(&["send", "ada", "-m", "Vital."]).ok();
        assert_eq!(first.alarms(), [""; 0]);
        harm(queued_file(&first));
        let alarm = undelivered(&first);
        first.network.set(Network::Up);
        assert_eq!(undelivered(&first), alarm);
        first.by("ada", &["ack", &alarm, "-m", "Sent again."]).ok();
        assert_eq!(first.alarms(), [""; 0]);
    }
}

#[test]
fn a_machine_without_the_operator_asks_to_have_such_an_alarm_cleared() {
    let [first, second] = two_machines();
    second.network.set(Network::Down);
    second.as_agent(&["send", "rex", "-m", "Vital."]).ok();
    fs::remove_file(queued_file(&second)).unwrap();
    second.network.set(Network::Up);
    let asked =
        second.as_agent(&["ack", &undelivered(&second), "-m", "Sent again."]).fails(3, "needs-operator");
    crate::terminal::decide(&first, "approve", &asked.text("id"));
    assert_eq!(second.alarms(), [""; 0]);
}

#[test]
fn a_machine_that_loses_every_setting_in_the_repository_still_asks_the_remote() {
    let machines = two_machines();
    let [first, second] = &machines;
    let id = &backlog(first, 1)[0];
    second.as_agent(&["claim", id]).ok();
    for copy in [".git/foil/ledger.git/remote.json", ".git/foil/remote.json"] {
        fs::remove_file(first.repo.join(copy)).unwrap();
    }
    first.as_agent(&["claim", id]).fails(1, "already-claimed");
    fs::remove_dir_all(first.repo.join(".git/foil")).unwrap();
    first.by("ada", &["repair"]).ok();
    first.as_agent(&["claim", id]).fails(1, "already-claimed");
    converge(&machines);
}

#[test]
fn repair_puts_back_a_ref_that_names_no_commit_once_the_remote_answers() {
    let machines = two_machines();
    let first = &machines[0];
    for junk in ["", "junk\n", &"1".repeat(40)] {
        first.as_agent(&["send", "sam", "-m", "Before."]).ok();
        let tip = first.tip();
        first.write(format!("{LEDGER}/refs/heads/ledger"), junk);
        first.network.set(Network::Down);
        first.by("ada", &["repair"]).fails(3, "offline");
        first.network.set(Network::Up);
        assert!(!first.by("ada", &["repair"]).ok().codes("repaired").is_empty(), "{junk}");
        assert_eq!(first.tip(), tip);
        converge(&machines);
    }
}
