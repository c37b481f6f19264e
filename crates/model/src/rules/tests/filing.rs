//! Filing, amending and cancelling, and orders that come after others.

use super::Move::*;
use super::{World, after, commit, id, other};
use crate::event::{Action, Blocker, ClaimStart, Filing, Pins};
use crate::id::IdKind;
use crate::order::OrderState;
use crate::spec::Spec;
use crate::team::MemberName;

impl World {
    fn amendment(&self, change: impl FnOnce(&mut Spec)) -> Action {
        let mut terms = self.terms();
        change(&mut terms.spec);
        Action::Amend { order: id(), terms }
    }

    pub(super) fn amend(&mut self, change: impl FnOnce(&mut Spec)) {
        self.act("sam", self.amendment(change)).unwrap();
    }
}

fn file(orders: Vec<Filing>) -> Action {
    Action::Order { orders, claim: None }
}

#[test]
fn a_filing_is_refused_for_what_could_never_be_done() {
    let world = after(true, &[Cancel]);
    type Change = fn(&mut Filing);
    let rows: [(Change, &str); 9] = [
        (|filing| filing.to = Some("rex".into()), "allowed"),
        (|filing| filing.to = Some("winnie".into()), "own-review"),
        (|filing| filing.to = Some("nobody".into()), "unknown-name"),
        (|filing| filing.terms.spec.review = Some("gate".into()), "unknown-name"),
        (|filing| filing.id = id(), "bad-id"),
        (|filing| filing.terms.text = "elsewhere".into(), "missing-file"),
        (|filing| filing.terms.spec.after = vec![id().as_str().into()], "blocked-forever"),
        (|filing| filing.terms.spec.after = vec![filing.id.as_str().into()], "after-cycle"),
        (
            |filing| filing.terms.pins = Some(Pins { commit: Some("HEAD".into()), objects: [].into() }),
            "bad-commit",
        ),
    ];
    for (change, answer) in rows {
        let mut filing = world.filing(1, &[]);
        change(&mut filing);
        assert_eq!(world.answer("sam", file(vec![filing.clone()])), answer, "{filing:?}");
    }
}

#[test]
fn a_cycle_is_refused_and_a_diamond_is_not() {
    let (mut world, nth) = (after(false, &[]), |number| other(IdKind::Order, number));
    let diamond = |last: &[_]| {
        let sides = [world.filing(2, &[nth(4)]), world.filing(3, &[nth(4)]), world.filing(4, last)];
        file([world.filing(1, &[nth(2), nth(3)])].into_iter().chain(sides).collect())
    };
    assert_eq!(world.answer("sam", diamond(&[nth(1)])), "after-cycle");
    world.act("sam", diamond(&[id()])).unwrap();
    let closing = world.amendment(|spec| spec.after.push(nth(1).as_str().into()));
    assert_eq!(world.answer("sam", closing), "after-cycle");
}

#[test]
fn an_order_is_ready_when_all_that_it_comes_after_has_landed() {
    let mut world = after(false, &[Claim, Submit, Green]);
    world.file(1, &[id(), id()]);
    world.file(2, &[id(), other(IdKind::Order, 1)]);
    assert_eq!(world.other_order(1).waiting_for, [id()]);
    let claim = |number| Action::Claim { order: other(IdKind::Order, number), start: ClaimStart::default() };
    assert_eq!(world.answer("rex", claim(1)), "not-ready");
    assert_eq!(world.who_is_notified("gate", world.action(Land, 0)), ["sam", "anyone"]);
    world.walk(&[Land]);
    world.file(3, &[id()]);
    assert_eq!(
        [1, 2, 3].map(|number| world.answer("rex", claim(number))),
        ["allowed", "not-ready", "allowed"]
    );
}

#[test]
fn a_blocked_order_opens_when_its_blocker_lands_and_no_sooner() {
    let (mut world, nth) = (after(false, &[Claim, Submit, Green]), |number| other(IdKind::Order, number));
    let requeue = |number, blocker| Action::Requeue { order: nth(number), blocker };
    let force = |number| Action::Force {
        order: nth(number),
        step: crate::event::ForcedStep::Land,
        reason: String::new(),
    };
    for (number, after, blocker) in [
        (1, &[][..], Blocker::Order(id())),
        (2, &[id()], Blocker::Note("rain".into())),
        (3, &[], Blocker::Order(id())),
        (4, &[id()], Blocker::Note("rain".into())),
    ] {
        world.file(number, after);
        world.act("sam", requeue(number, blocker)).unwrap();
    }
    [3, 4].into_iter().for_each(|number| world.act("rex", force(number)).unwrap());
    assert_eq!(world.answer("sam", requeue(1, Blocker::Order(nth(1)))), "bad-blocker");
    world.walk(&[Land]);
    let states = [1, 2, 3, 4].map(|number| world.other_order(number).state);
    assert_eq!(states, [OrderState::Open, OrderState::Blocked, OrderState::Halted, OrderState::Halted]);
    assert_eq!(
        [3, 4].map(|number| world.other_order(number).hold.unwrap().before),
        [OrderState::Open, OrderState::Blocked]
    );
    assert_eq!(world.answer("sam", requeue(1, Blocker::Order(id()))), "bad-blocker");
}

#[test]
fn a_cancelled_order_is_a_dead_end_for_as_long_as_another_waits_for_it() {
    let (mut world, nth) = (after(false, &[]), |number| other(IdKind::Order, number));
    world.file(1, &[id()]);
    world.file(2, &[]);
    world.act("sam", Action::Requeue { order: nth(2), blocker: Blocker::Order(id()) }).unwrap();
    world.walk(&[Cancel]);
    for number in [1, 2] {
        assert_eq!(world.other_order(number).cancelled_deps, [id()]);
        world.act("sam", Action::Amend { order: nth(number), terms: world.terms() }).unwrap();
    }
    assert_eq!([1, 2].map(|number| world.other_order(number).cancelled_deps.len()), [0, 1]);
    world.act("sam", Action::Resume { order: nth(2) }).unwrap();
    assert_eq!(world.other_order(2).cancelled_deps, []);
}

#[test]
fn only_a_new_after_ends_the_claim() {
    let mut world = after(false, &[Claim]);
    world.file(1, &[]);
    world.amend(|spec| spec.title = "Other words".into());
    assert_eq!(world.order().worker().map(MemberName::as_str), Some("rex"));
    world.amend(|spec| spec.after.push(other(IdKind::Order, 1).as_str().into()));
    assert_eq!((world.order().state, world.order().worker()), (OrderState::Open, None));
}

#[test]
fn an_amendment_cannot_make_a_worker_the_reviewer_or_ease_ones_own_order() {
    let mut world = after(false, &[Claim, Release]);
    let reviewer = |name: &str| world.answer("sam", world.amendment(|spec| spec.review = Some(name.into())));
    assert_eq!([reviewer("rex"), reviewer("kit")], ["own-review", "allowed"]);
    world
        .act("sam", Action::Claim { order: id(), start: ClaimStart { base: Some(commit(1)), pins: None } })
        .unwrap();
    world.walk(&[Release, Claim]);
    assert_eq!(world.who_may(&world.action(Amend, 0)), ["ada"]);
}
