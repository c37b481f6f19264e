//! Asking, and who may answer.

use super::Move::*;
use super::{World, after, id, other};
use crate::event::{Action, ClaimStart, RequestKind};
use crate::id::{Id, IdKind};
use crate::order;
use crate::request::{Request, State};
use crate::team::MemberName;

fn question() -> Id {
    other(IdKind::Request, 1)
}

pub(super) fn ask(kind: RequestKind) -> Action {
    Action::Ask { request: question(), note: "why".into(), kind }
}

pub(super) fn answer(approve: bool) -> Action {
    Action::Answer { subject: question(), hold: None, approve, note: String::new() }
}

pub(super) fn widen(paths: &[&str]) -> Action {
    ask(RequestKind::Scope { order: id(), paths: paths.iter().map(|&path| path.into()).collect() })
}

impl World {
    fn request(&self) -> Request {
        self.items[&question()].clone().into_request().unwrap()
    }
}

#[test]
fn a_permission_comes_from_the_operator_and_serves_its_asker_once() {
    let (mut world, spend) = (after(false, &[]), Action::Use { request: question() });
    world.act("rex", ask(RequestKind::Permission { command: None, then: None })).unwrap();
    let item = &world.items[&question()];
    assert_eq!((item.holder(&"ada".into()), item.is_fresh()), (Some("ada"), true));
    assert_eq!(world.answer("rex", spend.clone()), "not-approved");
    assert_eq!(world.who_may(&answer(true)), ["ada"]);
    assert_eq!(world.who_is_notified("ada", answer(true)), ["rex"]);

    let mut denied = world.clone();
    denied.act("ada", answer(false)).unwrap();
    assert_eq!(denied.answer("rex", spend.clone()), "not-approved");
    assert_eq!(denied.answer("ada", answer(true)), "wrong-state");
    let item = &denied.items[&question()];
    assert_eq!((item.holder(&"ada".into()), item.is_fresh()), (None, false));

    world.act("ada", answer(true)).unwrap();
    assert_eq!(world.who_may(&spend), ["rex"]);
    world.act("rex", spend.clone()).unwrap();
    assert_eq!(world.answer("rex", spend), "not-approved");
}

#[test]
fn the_asker_or_the_operator_withdraws_a_request() {
    let (mut world, cancel) =
        (after(false, &[]), Action::Cancel { subject: question(), note: String::new() });
    world.act("rex", ask(RequestKind::Permission { command: None, then: None })).unwrap();
    assert_eq!(world.who_may(&cancel), ["ada", "rex"]);
    world.act("rex", cancel).unwrap();
    assert_eq!(world.request().state, State::Cancelled);
}

#[test]
fn the_worker_asks_the_author_for_more_files() {
    let mut world = after(false, &[Claim]);
    assert_eq!(world.who_may(&widen(&["b"])), ["rex"]);
    assert_eq!(world.answer("rex", widen(&["../b"])), "bad-path");
    world.act("rex", widen(&["a", "b"])).unwrap();
    assert_eq!((&*world.request().to, world.request().is_for_operator), ("sam", false));
    assert_eq!(world.who_may(&answer(true)), ["ada", "sam"]);
    for (approve, files) in [(true, &["a", "b"][..]), (false, &["a"])] {
        let mut world = world.clone();
        world.act("sam", answer(approve)).unwrap();
        assert_eq!(world.order().spec.files, files);
    }
}

#[test]
fn research_and_finished_work_cannot_be_widened() {
    assert_eq!(after(false, &[Claim, Submit, Green, Land]).answer("rex", widen(&["b"])), "wrong-state");
    let mut world = after(false, &[Claim]);
    world.amend(|spec| spec.files.clear());
    assert_eq!(world.answer("rex", widen(&["b"])), "not-allowed");
}

#[test]
fn nobody_widens_an_order_that_they_wrote_and_work_on() {
    let claim = Action::Claim { order: id(), start: ClaimStart::default() };
    let mut world = after(false, &[]);
    world.act("sam", claim.clone()).unwrap();
    world.act("sam", widen(&["b"])).unwrap();
    assert_eq!(world.who_may(&answer(true)), ["ada"]);
    assert!(world.request().is_for_operator);

    let mut world = after(false, &[Claim]);
    world.act("rex", widen(&["b"])).unwrap();
    world.walk(&[Release]);
    world.act("sam", claim).unwrap();
    assert_eq!(world.who_may(&answer(true)), ["ada"]);
}

#[test]
fn approving_an_action_applies_it() {
    let request = |act| ask(RequestKind::Act { act: Box::new(act) });
    let mut world = after(false, &[Claim, Submit]);
    assert_eq!(world.answer("rex", request(world.action(Green, 0))), "not-allowed");
    assert_eq!(world.who_may(&request(world.action(Amend, 0))), ["ada", "sam"]);

    let mut amended = world.clone();
    amended.act("sam", request(world.action(Amend, 0))).unwrap();
    assert_eq!(amended.request().about(), Some(&id()));
    amended.act("ada", answer(true)).unwrap();
    assert_eq!((amended.order().state, amended.request().about()), (order::OrderState::Claimed, None));

    world.act("rex", request(Action::Policy { key: "land".into(), value: "pr".into() })).unwrap();
    assert!(!world.team.policy.lands_by_pull_request());
    world.act("ada", answer(true)).unwrap();
    assert!(world.team.policy.lands_by_pull_request());
}

#[test]
fn a_request_closes_when_its_order_leaves_nothing_to_ask() {
    let state_after = |change: &dyn Fn(&mut World)| {
        let mut world = after(false, &[Claim]);
        world.act("rex", widen(&["b/c"])).unwrap();
        change(&mut world);
        world.request().state
    };
    assert_eq!(state_after(&|world| world.walk(&[Cancel])), State::Cancelled);
    assert_eq!(state_after(&|world| world.walk(&[Submit, Green, Land])), State::Cancelled);
    assert_eq!(state_after(&|world| world.amend(|spec| spec.files.push("b".into()))), State::Cancelled);
    assert_eq!(state_after(&|world| world.amend(|spec| spec.files.push("c".into()))), State::Waiting);
}

#[test]
fn a_forced_submission_by_another_takes_the_claim_over() {
    let mut world = after(false, &[Claim]);
    let mut own = world.clone();
    own.walk(&[ForceSubmit, Approve]);
    assert_eq!(own.order().claims, 1);
    world.act("kit", world.action(ForceSubmit, 0)).unwrap();
    world.walk(&[Approve]);
    assert_eq!((world.order().worker().map(MemberName::as_str), world.order().claims), (Some("kit"), 2));
}

#[test]
fn forcing_other_work_than_the_red_one_gets_it_judged() {
    let mut world = after(false, &[Claim, Submit, Red]);
    world.act("rex", world.action(ForceSubmit, 1)).unwrap();
    world.walk(&[Approve]);
    assert_eq!(world.order().state, order::OrderState::Submitted);
}

#[test]
fn a_forced_landing_needs_a_commit_and_the_operator_to_call_it_off() {
    let mut world = after(false, &[Claim, ForceLand]);
    assert_eq!(world.play(Approve).unwrap_err().code.to_string(), "no-submission");
    assert_eq!(world.who_may(&world.action(Cancel, 0)), ["ada"]);
}

#[test]
fn an_approved_route_ends_the_claim_and_names_who_is_next() {
    let order = after(false, &[Claim, Submit, ForceRoute, Approve]).order();
    assert_eq!((order.to.as_deref(), order.worker(), order.commit()), (Some("rex"), None, None));
}

#[test]
fn a_refusal_advises_resuming_only_where_that_would_work() {
    for (stop, advice) in [(Halt, "foil resume"), (ForceLand, "the operator's decision")] {
        assert!(after(false, &[Claim, stop]).play(Submit).unwrap_err().hint.contains(advice));
    }
}
