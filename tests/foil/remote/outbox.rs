//! Events that wait for the remote.

use std::fs;
use std::path::PathBuf;

use super::server::Network;
use super::{Machine, backlog, converge, two_machines};
use crate::orders::column;
use crate::waiting::eventually;

fn queue(machine: &Machine) -> Vec<PathBuf> {
    let files = fs::read_dir(machine.repo.join(".git/foil/ledger.git/queue")).unwrap();
    let mut files: Vec<PathBuf> =
        files.map(|file| file.unwrap().path()).filter(|path| path.is_file()).collect();
    files.sort();
    files
}

#[test]
fn queued_mail_is_never_called_sent_and_goes_in_one_push_in_its_order() {
    let machines = two_machines();
    let [first, second] = &machines;
    second.network.set(Network::Down);
    let said = second.foil(&["--as", "sam", "send", "rex", "-m", "Number 0"]).ok().stdout;
    assert!(said.starts_with("queued") && !said.contains("sent"), "{said}");
    let queued: Vec<_> =
        (1..5).map(|n| second.as_agent(&["send", "rex", "-m", &format!("Number {n}")]).ok()).collect();
    assert!(queued.iter().all(|ran| ran.text("state") == "queued"));
    assert_eq!(second.state(&queued[0].text("id")), "queued");
    second.as_agent(&["done", &queued[0].text("id")]).fails(3, "still-queued");
    assert_eq!(second.foil(&["--json", "remote", "show"]).ok().json()["total"], 5);
    assert_eq!(first.as_agent(&["inbox"]).ok().json()["total"], 0);

    first.set_remote_hook("post-receive", "echo pushed >> pushes");
    second.network.set(Network::Up);
    second.as_agent(&["inbox"]).ok();
    assert_eq!(fs::read_to_string(first.remote_path().join("pushes")).unwrap(), "pushed\n");
    let subjects = column(first.as_agent(&["inbox"]), "subject");
    assert_eq!(subjects, (0..5).map(|n| format!("Number {n}")).collect::<Vec<_>>());
    converge(&machines);
}

#[test]
fn a_queued_event_that_no_longer_applies_goes_back_to_its_author() {
    let [first, second] = two_machines();
    let ids = backlog(&first, 2);
    ids.iter().for_each(|id| drop(second.as_agent(&["claim", id]).ok()));
    second.network.set(Network::Down);
    ids.iter().for_each(|id| drop(second.as_agent(&["halt", id, "-m", "The spec contradicts itself."]).ok()));
    first.by("ada", &["release", &ids[0]]).ok();
    first.as_agent(&["claim", &ids[0]]).ok();

    second.network.set(Network::Up);
    let synced = second.sync();
    assert_eq!([&synced["pushed"], &synced["returned"]], [1, 1]);
    assert_eq!([first.state(&ids[0]), first.state(&ids[1])], ["claimed", "halted"]);
    let inbox = second.as_agent(&["inbox"]).ok().json();
    let notice = inbox["items"].as_array().unwrap().iter().find(|item| item["kind"] == "message").unwrap();
    let body = second.as_agent(&["read", notice["id"].as_str().unwrap()]).ok().text("body");
    assert!(body.contains("The spec contradicts itself.") && body.contains("claimed since"), "{body}");
}

#[test]
fn what_stays_queued_or_cannot_be_returned_raises_an_alarm() {
    let [first, second] = two_machines();
    first.by("ada", &["policy", "set", "unread-after", "1s"]).ok();
    assert_eq!(second.alarms(), [""; 0]);
    second.network.set(Network::Down);
    second.as_agent(&["send", "rex", "-m", "My last words."]).ok();
    eventually("both alarms stand", || second.alarms() == ["offline", "queued"]);

    first.by("ada", &["agent", "revoke", "sam"]).ok();
    second.network.set(Network::Up);
    assert_eq!(second.sync()["returned"], 1);
    let alarms = second.foil(&["--json", "status"]).ok().json()["alarms"].clone();
    assert_eq!((alarms.as_array().unwrap().len(), &alarms[0]["code"]), (1, &"undelivered".into()));
    let kept = alarms[0]["hint"].as_str().unwrap().rsplit(' ').next().unwrap();
    assert!(fs::read_to_string(kept).unwrap().ends_with("My last words."));
}

#[test]
fn an_edited_outbox_gets_nothing_signed_and_only_its_author_withdraws_an_event() {
    let first = Machine::first();
    first.by("ada", &["agent", "add", "sam"]).ok();
    first.set_remote_hook("pre-receive", "exit 1");
    let events = ["Forged.", "Edited.", "Withdrawn.", "Honest."]
        .map(|text| first.as_agent(&["send", "sam", "--subject", "News", "-m", text]).ok().text("event"));
    first.by("sam", &["remote", "withdraw", &events[2]]).fails(1, "not-yours");
    first.as_agent(&["remote", "withdraw", &events[2]]).ok();
    first.as_agent(&["remote", "withdraw", &events[2]]).fails(2, "unknown-id");
    for (file, (old, new)) in queue(&first).iter().zip([("rex", "ada"), ("Edited.", "Agreed.")]) {
        fs::write(file, fs::read_to_string(file).unwrap().replace(old, new)).unwrap();
    }
    first.set_remote_hook("pre-receive", "exit 0");
    assert_eq!(first.sync()["pushed"], 1);
    let id = &column(first.by("sam", &["inbox"]), "id")[0];
    assert_eq!(first.by("sam", &["read", id]).ok().text("body"), "Honest.");
    assert_eq!(first.alarms(), ["undelivered"; 3]);
}

#[test]
fn an_event_that_the_remote_refuses_holds_up_only_its_author_who_is_told_which() {
    let first = Machine::first();
    first.set_remote_hook(
        "pre-receive",
        "read old new ref; ! git grep -q hunter2 $new || { echo secret found; exit 1; }",
    );
    let stuck = first.as_agent(&["send", "ada", "-m", "It is hunter2."]).ok().text("event");
    let id = first.order("a", "");
    assert_eq!(first.state(&id), "open");
    assert!(first.as_agent(&["claim", &id]).fails(4, "push-refused").stdout.contains("foil remote withdraw"));
    first.as_agent(&["remote", "withdraw", &stuck]).ok();
    first.as_agent(&["claim", &id]).ok();
}

#[test]
fn a_full_outbox_takes_no_more_and_loses_nothing() {
    let first = Machine::first();
    first.network.set(Network::Down);
    let send = || first.as_agent(&["send", "ada", "-m", "Hello."]);
    send().ok();
    let real = queue(&first).remove(0);
    (2..10_000).for_each(|number| first.write(real.with_file_name(format!("{number:012}.event")), ""));
    assert_eq!(send().ok().text("state"), "queued");
    send().fails(3, "outbox-full");
    assert!(real.exists() && queue(&first).len() == 10_000);
}
