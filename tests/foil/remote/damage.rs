//! A remote that was rewound or rewritten, or holds a forgery.

use serde_json::json;

use super::server::Network;
use super::{LEDGER_REF, Machine, backlog, converge, two_machines};
use crate::ledger::{ManualCommit, key_file};

/// Puts a commit made by hand on the remote, and not in this machine's own ledger.
fn push_manual_commit(machine: &Machine, on: &str, made: &ManualCommit) {
    let (tip, git) = (machine.tip(), |args: &[&str]| {
        machine.git(&[&["--git-dir", ".git/foil/ledger.git"], args].concat())
    });
    git(&["update-ref", "HEAD", on]);
    git(&["push", "-qf", &machine.network.url(), &format!("{}:{LEDGER_REF}", made.append(machine))]);
    git(&["update-ref", "HEAD", &tip]);
}

#[test]
fn a_rewound_remote_changes_nothing_here_and_the_operator_puts_it_back() {
    let machines = two_machines();
    let [first, second] = &machines;
    let (id, unclaimed) = (&backlog(first, 1)[0], first.tip());
    first.as_agent(&["claim", id]).ok();
    for damage in [&["update-ref", LEDGER_REF, &unclaimed][..], &["update-ref", "-d", LEDGER_REF]] {
        second.sync();
        let tip = second.tip();
        first.remote_git(damage);
        second.foil(&["--json", "sync"]).fails(4, "remote-rewound");
        assert_eq!(second.as_agent(&["send", "rex", "-m", "Is it me?"]).ok().text("state"), "queued");
        second.as_agent(&["claim", id]).fails(1, "already-claimed");
        assert_eq!(second.foil(&["--json", "verify"]).exits(1).codes("problems"), ["remote-rewound"]);
        second.network.set(Network::Down);
        assert_eq!((second.tip(), second.alarms()), (tip, vec!["ledger-damaged".into()]));
        second.network.set(Network::Up);

        first.as_agent(&["repair"]).fails(1, "operator-only");
        first.by("ada", &["repair"]).ok();
        converge(&machines);
        assert_eq!(second.alarms(), [""; 0]);
    }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_rewritten_remote_is_refused_even_where_every_signature_is_good() {
    let machines = two_machines();
    let [first, second] = &machines;
    let (ids, unclaimed) = (backlog(first, 2), first.tip());
    second.as_agent(&["claim", &ids[0]]).ok();
    first.sync();
    let claim = json!({ "kind": "claim", "order": ids[0], "start": { "base": null } });
    push_manual_commit(first, &unclaimed, &ManualCommit::by(first, "rex", claim));
    let (tip, rewritten) = (second.tip(), first.remote_git(&["rev-parse", LEDGER_REF]));

    second.foil(&["--json", "sync"]).fails(4, "remote-rewritten");
    second.as_agent(&["claim", &ids[1]]).fails(4, "remote-rewritten");
    assert_eq!(
        (second.as_agent(&["show", &ids[0]]).ok().text("worker"), second.tip()),
        ("sam".into(), tip.clone())
    );
    assert_eq!(second.alarms(), ["ledger-damaged"]);
    first.by("ada", &["repair"]).fails(4, "remote-rewritten");
    assert_eq!(first.remote_git(&["rev-parse", LEDGER_REF]), rewritten);

    first.remote_git(&["update-ref", LEDGER_REF, &tip]);
    converge(&machines);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_forged_commit_on_the_remote_has_no_effect_where_an_honest_one_has() {
    let machines = two_machines();
    let [first, second] = &machines;
    let ids = backlog(first, 2);
    let cancel =
        |id| ManualCommit::by(first, "ada", json!({ "kind": "cancel", "subject": id, "note": "by hand" }));
    push_manual_commit(first, &first.tip(), &cancel(&ids[0]));
    assert_eq!((second.state(&ids[0]), second.alarms()), ("cancelled".into(), vec![]));

    first.sync();
    push_manual_commit(
        first,
        &first.tip(),
        &ManualCommit { key: Some(key_file(first, "rex")), ..cancel(&ids[1]) },
    );
    assert_eq!(second.foil(&["--json", "sync"]).exits(1).codes("problems"), ["invalid-commit"]);
    assert_eq!((second.state(&ids[1]), second.alarms()), ("open".into(), vec!["ledger-damaged".into()]));
    second.as_agent(&["claim", &ids[1]]).ok();
    first.by("ada", &["repair"]).ok();
    converge(&machines);
}
