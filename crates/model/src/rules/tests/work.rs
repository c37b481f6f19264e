//! Claims, and what a move leaves behind.

use super::Move::{self, *};
use super::{World, after, commit, id, other};
use crate::event::{Action, ClaimStart, SubmittedWork};
use crate::id::IdKind;
use crate::order::OrderState;
use crate::team::MemberName;

#[test]
fn a_refused_claim_or_submission_says_why() {
    let rows: [(&[Move], &str, Move, &str); 7] = [
        (&[Claim], "kit", Claim, "already-claimed"),
        (&[Claim, Halt], "kit", Claim, "wrong-state"),
        (&[Claim, Cancel], "kit", Claim, "wrong-state"),
        (&[Route], "kit", Claim, "not-yours"),
        (&[Route], "rex", Claim, "allowed"),
        (&[Claim], "kit", Submit, "not-yours"),
        (&[], "kit", Submit, "wrong-state"),
    ];
    for (path, actor, step, answer) in rows {
        let world = after(false, path);
        assert_eq!(world.answer(actor, world.action(step, 0)), answer, "{step:?} after {path:?}");
    }
}

#[test]
fn a_worker_who_claims_twice_is_not_sent_to_other_work() {
    assert_eq!(after(false, &[Claim]).play(Claim).unwrap_err().hint, "it is yours already");
}

#[test]
fn policy_can_keep_everyone_but_the_operator_from_their_own_orders() {
    let mut world = after(false, &[]);
    world.set("self-order", "false");
    assert_eq!(world.who_may(&world.action(Claim, 0)), ["ada", "rex", "winnie", "kit"]);
    let route = Action::Route { order: id(), to: "sam".into(), note: String::new() };
    assert_eq!(world.answer("sam", route), "self-ordered");
    let start = Action::Order { orders: vec![world.filing(1, &[])], claim: Some(ClaimStart::default()) };
    assert_eq!(world.who_may(&start), ["ada"]);
    world.act("ada", start).unwrap();
    assert_eq!(world.other_order(1).worker().map(MemberName::as_str), Some("ada"));
}

#[test]
fn submitted_work_names_whole_commits_and_a_listed_report() {
    let world = after(false, &[Claim]);
    let good = SubmittedWork { commit: commit(1), since: None, report: None, uncommitted: None };
    for (work, answer) in [
        (
            SubmittedWork { commit: "a".repeat(64).into(), report: Some(super::FILE.into()), ..good.clone() },
            "allowed",
        ),
        (SubmittedWork { commit: "main".into(), ..good.clone() }, "bad-commit"),
        (SubmittedWork { since: Some("main".into()), ..good.clone() }, "bad-commit"),
        (SubmittedWork { report: Some("elsewhere".into()), ..good.clone() }, "missing-file"),
    ] {
        assert_eq!(world.answer("rex", Action::Submit { order: id(), claim: 1, work }), answer);
    }
}

#[test]
fn new_inputs_are_read_by_whoever_has_or_could_take_the_order() {
    let mut world = after(true, &[Claim]);
    assert_eq!(world.who_may(&world.action(Repin, 0)), ["rex"]);
    world.walk(&[Submit, Repin]);
    assert!(world.order().state == OrderState::Submitted && world.order().pins.is_some());
    world.walk(&[Green, Repin]);
    assert_eq!((world.order().state, world.order().commit()), (OrderState::Claimed, None));
}

#[test]
fn a_worker_cannot_change_the_checks_base_by_claiming_again() {
    let claim_at = |world: &mut World, number| {
        world
            .act(
                "rex",
                Action::Claim { order: id(), start: ClaimStart { base: Some(commit(number)), pins: None } },
            )
            .unwrap();
        world.order().checks_base
    };
    let mut world = after(false, &[]);
    claim_at(&mut world, 1);
    world.act("rex", world.action(Release, 0)).unwrap();
    assert_eq!(claim_at(&mut world, 2), Some(commit(1)));
    world.walk(&[Release]);
    assert_eq!(claim_at(&mut world, 3), Some(commit(3)));
    assert_eq!(world.order().workers, ["rex"]);
}

#[test]
fn an_order_taken_back_from_a_revoked_agent_is_for_anyone() {
    let mut world = after(false, &[Route, Claim]);
    world.act("ada", Action::Revoke { name: "rex".into() }).unwrap();
    world.walk(&[Release]);
    assert_eq!(world.order().to, None);
}

#[test]
fn a_move_is_news_to_those_who_have_to_act_on_it() {
    let rows: [(&[Move], Move, &[&str]); 8] = [
        (&[], Claim, &[]),
        (&[], Route, &[]),
        (&[Claim], Release, &["rex", "anyone"]),
        (&[Claim], Halt, &["sam"]),
        (&[Claim, Submit], Red, &["rex"]),
        (&[Claim, Submit], Green, &[]),
        (&[Claim, Submit, Green], Pass, &["rex", "sam"]),
        (&[Claim, Submit, Green, Pass], Land, &["sam"]),
    ];
    for (path, step, hearers) in rows {
        let world = after(true, path);
        assert_eq!(world.who_is_notified(step.actor(), world.action(step, 0)), hearers, "{step:?}");
    }
}

#[test]
fn an_order_is_in_the_inbox_of_whoever_moves_next() {
    let rows: [(&[Move], Option<&str>, bool); 8] = [
        (&[], None, true),
        (&[Route], Some("rex"), true),
        (&[Claim], Some("rex"), false),
        (&[Claim, Submit], None, false),
        (&[Claim, Submit, Green], Some("winnie"), true),
        (&[Claim, Halt], Some("sam"), false),
        (&[Claim, ForceLand], Some("ada"), false),
        (&[Cancel], None, false),
    ];
    for (path, holder, is_fresh) in rows {
        let item = &after(true, path).items[&id()];
        assert_eq!((item.holder(&"ada".into()), item.is_fresh()), (holder, is_fresh), "{path:?}");
        assert_eq!(item.is_open(), path != [Cancel]);
    }
    let mut world = after(false, &[]);
    world.file(1, &[id()]);
    assert!(!world.items[&other(IdKind::Order, 1)].is_fresh());
}
