//! Machines that want the same thing at the same time.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{backlog, converge, three_machines, two_machines};
use crate::waiting::start_as;

#[test]
fn three_way_races_each_have_one_winner() {
    let machines = three_machines();
    let (ids, mut winners) = (backlog(&machines[0], 24), Vec::new());
    for (round, id) in ids.iter().enumerate() {
        // The machines take turns at starting first.
        let starters = [0, 1, 2].map(|place| &machines[(round + place) % 3]);
        let racing = starters.map(|machine| start_as(machine, machine.agent, &["claim", id]));
        let (won, lost): (Vec<_>, Vec<_>) =
            racing.map(|claim| claim.finish()).into_iter().partition(|ran| ran.exit == 0);
        assert_eq!(won.len(), 1, "{won:#?} {lost:#?}");
        lost.into_iter().for_each(|ran| drop(ran.fails(1, "already-claimed")));
        winners.push((id.clone(), won[0].text("worker")));
    }
    converge(&machines);
    let claims = machines[1].history().into_iter().filter(|event| event["kind"] == "claim");
    let claims =
        claims.map(|event| ["order", "actor"].map(|field| event[field].as_str().unwrap().to_owned()).into());
    assert_eq!(claims.collect::<Vec<(String, String)>>(), winners);
    assert!(winners.iter().map(|(_, winner)| winner).collect::<BTreeSet<_>>().len() > 1, "nobody raced");
}

#[test]
fn a_machine_whose_pushes_are_slow_gets_its_turn() {
    let [first, slow] = two_machines();
    let id = &backlog(&first, 1)[0];
    // Each of its pushes is held until another has come first, unless it has posted a ticket.
    first.set_remote_hook(
        "pre-receive",
        r#"read old new ref
        [ "$ref" = refs/foil/ledger ] && [ "$(git log -1 --format=%an "$new")" = sam ] || exit 0
        while [ "$(git rev-parse "$ref")" = "$old" ] && [ -z "$(git for-each-ref refs/foil/line)" ]; do sleep 0.05; done"#,
    );
    let is_over = AtomicBool::new(false);
    let claimed = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                first.as_agent(&["send", "ada", "-m", "Busy."]).ok();
            }
        });
        let claimed = slow.as_agent(&["claim", id]);
        is_over.store(true, Ordering::Relaxed);
        claimed
    });
    assert_eq!(claimed.ok().text("worker"), "sam");
}

#[test]
fn the_ticket_of_a_machine_that_died_holds_nobody_up_for_good() {
    let [first, second] = two_machines();
    first.remote_git(&["update-ref", "refs/foil/line/000000000001-00000000-10", &first.tip()]);
    assert_eq!(second.as_agent(&["send", "rex", "-m", "Through."]).ok().text("state"), "sent");
    assert_eq!(first.remote_git(&["for-each-ref", "refs/foil/line"]), "");
}

#[test]
fn an_idempotency_key_holds_across_an_outage() {
    let [first, second] = two_machines();
    let send = || second.as_agent(&["--idempotency-key", "k", "send", "rex", "-m", "Once."]).ok();
    second.network.set(super::server::Network::Down);
    let (queued, again) = (send(), send());
    second.network.set(super::server::Network::Up);
    assert_eq!([again.text("id"), send().text("id")], [queued.text("id"), queued.text("id")]);
    assert_eq!(first.as_agent(&["inbox"]).ok().json()["total"], 1);
}
