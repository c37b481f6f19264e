//! Which timers an item carries, and who may raise and end an alarm.

use jiff::Timestamp;

use super::Move::{self, *};
use super::outcome::{then_finished, with_then};
use super::{World, after, attempts, id, mail, other, requests};
use crate::alarm::{Alarm, AlarmCode, TimeLimit};
use crate::event::{Action, Blocker, RequestKind};
use crate::id::{Id, IdKind};
use crate::order::OrderState;
use crate::timer;
use crate::timer::WorkerActivity;
use crate::verdict::CheckStatus;

pub(super) fn ack(code: AlarmCode) -> Action {
    Action::Ack { alarm: other(IdKind::Alarm, 1), code, subject: id().as_str().into(), note: String::new() }
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

impl World {
    fn timers(&self, id: &Id) -> Vec<(AlarmCode, TimeLimit)> {
        timer::timers(&self.items[id]).iter().map(|timer| (timer.alarm.code, timer.limit)).collect()
    }
}

#[test]
fn every_state_in_which_an_order_can_be_forgotten_has_a_timer() {
    let rows: [(&[Move], _); 13] = [
        (&[], Some((AlarmCode::Unclaimed, TimeLimit::Pickup))),
        (&[Claim], None),
        (&[Claim, Requeue], Some((AlarmCode::BlockedForever, TimeLimit::Stale))),
        (&[Claim, Halt], Some((AlarmCode::Halted, TimeLimit::Now))),
        (&[Claim, ForceLand], Some((AlarmCode::Bypass, TimeLimit::Now))),
        (&[Claim, Submit], Some((AlarmCode::GateWaiting, TimeLimit::Pickup))),
        (&[Claim, Submit, Weakened], Some((AlarmCode::Halted, TimeLimit::Now))),
        (&[Claim, Submit, Green], Some((AlarmCode::ReviewWaiting, TimeLimit::Pickup))),
        (&[Claim, Submit, Green, Pass], Some((AlarmCode::Unlanded, TimeLimit::Pickup))),
        (&[Claim, Submit, Green, Pass, Land], None),
        (&[Claim, Submit, Green, Pass, Land, RecheckRed], Some((AlarmCode::Regressed, TimeLimit::Now))),
        (&[Cancel], None),
        (&[Cancel, ForceLand], Some((AlarmCode::Bypass, TimeLimit::Now))),
    ];
    for (path, timer) in rows {
        assert_eq!(after(true, path).timers(&id()), timer.as_slice(), "{path:?}");
    }
    let mut world = after(false, &[Claim]);
    world.act("rex", attempts::last_failure()).unwrap();
    assert_eq!(world.timers(&id()), [(AlarmCode::EngineFailed, TimeLimit::Now)]);
}

#[test]
fn waiting_for_an_order_is_quiet_until_it_is_cancelled() {
    let (mut world, waiting) = (after(false, &[]), [1, 2].map(|number| other(IdKind::Order, number)));
    world.file(1, &[id()]);
    world.file(2, &[]);
    world.act("sam", Action::Requeue { order: waiting[1].clone(), blocker: Blocker::Order(id()) }).unwrap();
    assert!(waiting.iter().all(|id| world.timers(id).is_empty()));
    world.walk(&[Cancel]);
    for (id, remedy) in waiting.iter().zip(["foil amend", "foil resume"]) {
        assert_eq!(world.timers(id), [(AlarmCode::BlockedForever, TimeLimit::Now)]);
        assert!(timer::timers(&world.items[id])[0].alarm.hint.starts_with(remedy));
    }
}

#[test]
fn a_then_is_watched_until_it_is_green() {
    let mut world = with_then(&[Claim, Submit, Green, Land]);
    assert_eq!(world.timers(&id()), [(AlarmCode::ThenFailed, TimeLimit::Pickup)]);
    world.act("gate", Action::ThenStarted { order: id() }).unwrap();
    assert_eq!(world.timers(&id()), [(AlarmCode::ThenFailed, TimeLimit::Command)]);
    for (result, timer) in
        [(CheckStatus::Red, Some((AlarmCode::ThenFailed, TimeLimit::Now))), (CheckStatus::Green, None)]
    {
        let mut world = world.clone();
        world.act("gate", then_finished(result)).unwrap();
        assert_eq!(world.timers(&id()), timer.as_slice());
    }
}

#[test]
fn a_message_waits_for_an_answer_and_a_reply_does_not() {
    let mut world = mail::sent();
    assert_eq!(world.timers(&mail::nth(1)), [(AlarmCode::Unread, TimeLimit::Unread)]);
    world.act("rex", Action::Read { message: mail::nth(1) }).unwrap();
    assert_eq!(world.timers(&mail::nth(1)), [(AlarmCode::Unanswered, TimeLimit::Answer)]);
    world.act("rex", Action::Send { content: mail::content(2, "sam", Some(mail::nth(1))) }).unwrap();
    world.act("sam", Action::Read { message: mail::nth(2) }).unwrap();
    assert_eq!([1, 2].map(|number| world.timers(&mail::nth(number))), [[], []]);
}

#[test]
fn a_request_calls_a_person_at_once_and_an_agent_later() {
    let permission = requests::ask(RequestKind::Permission { command: None, then: None });
    for (ask, limit) in [(permission, TimeLimit::Now), (requests::widen(&["b"]), TimeLimit::Pickup)] {
        let (mut world, request) = (after(false, &[Claim]), other(IdKind::Request, 1));
        world.act("rex", ask).unwrap();
        assert_eq!(world.timers(&request), [(AlarmCode::RequestWaiting, limit)]);
        world.act("ada", requests::answer(false)).unwrap();
        assert_eq!(world.timers(&request), []);
    }
}

#[test]
fn a_worker_stalls_without_progress_whatever_its_heartbeat() {
    let mut world = after(false, &[Claim]);
    world.set("stale-after", "100s");
    let start = world.order().touched.as_second();
    let stall = |heartbeat: Option<i64>, progress: Option<i64>, now: i64| {
        let [heartbeat, progress] = [heartbeat, progress].map(|time| time.map(|time| at(start + time)));
        let signs = WorkerActivity { heartbeat, progress };
        timer::stall_alarm(&world.order(), signs, &world.team.policy, at(start + now)).map(|alarm| alarm.code)
    };
    assert_eq!(stall(None, None, 99), None);
    assert_eq!(stall(None, None, 100), Some(AlarmCode::Silent));
    assert_eq!(stall(None, Some(1), 100), None);
    assert_eq!(stall(Some(1), None, 100), Some(AlarmCode::Spinning));
    assert_eq!(stall(Some(1), None, 101), Some(AlarmCode::Silent));
}

#[test]
fn an_author_may_acknowledge_only_a_mild_alarm_and_nobody_damage() {
    let mut world = after(false, &[Claim, Submit, Green]);
    assert_eq!(world.who_may(&ack(AlarmCode::Unlanded)), ["ada", "sam"]);
    assert_eq!(world.who_may(&ack(AlarmCode::Bypass)), ["ada"]);
    assert_eq!(world.who_may(&ack(AlarmCode::LedgerDamaged)), [""; 0]);
    world.act("ada", ack(AlarmCode::Regressed)).unwrap();
    assert_eq!(world.order().state, OrderState::Verified);
    world.walk(&[Land, RecheckRed]);
    world.act("ada", ack(AlarmCode::Bypass)).unwrap();
    assert_eq!(world.order().state, OrderState::Regressed);
}

#[test]
fn only_what_a_probe_sees_is_raised_and_a_fabrication_is_never_cleared() {
    let world = after(false, &[]);
    let alarm = |code| Alarm::new(code, "rex", "", at(1000));
    let raise = |alarm| world.changes("rex", Action::Raise { alarm }).map(|changes| changes.raised.unwrap());
    for code in [AlarmCode::Fabrication, AlarmCode::Drift] {
        let raised = raise(alarm(code)).unwrap();
        assert_ne!(raised.id, alarm(code).id, "an event chose the id of its alarm");
        assert_eq!(raised.since, at(2), "an alarm dates from the future");
    }
    assert!(raise(alarm(AlarmCode::Bypass)).is_err());
    assert!(raise(Alarm { id: id(), ..alarm(AlarmCode::Drift) }).is_err());

    let clear = |code| Action::Clear { alarm: other(IdKind::Alarm, 1), code, subject: "rex".into() };
    assert_eq!(
        [world.who_may(&clear(AlarmCode::Drift)), world.who_may(&clear(AlarmCode::Fabrication))],
        [vec!["gate"], vec![]]
    );
    assert!(world.changes("gate", clear(AlarmCode::Drift)).unwrap().acknowledged.is_some());
}

#[test]
fn an_alarm_names_what_waits_and_on_whom() {
    let said = |world: World| {
        let alarm = timer::timers(&world.items[&id()]).pop().unwrap().alarm;
        (alarm.agent.unwrap(), alarm.message.replace(id().short(), "ID"))
    };
    let mut world = after(true, &[Claim, Submit, Green]);
    assert_eq!(said(world.clone()), ("winnie".into(), "ID () waits for a review by winnie".into()));
    let Action::Attempt { order, mut attempt } = attempts::last_failure() else { unreachable!() };
    (attempt.is_review, attempt.engine, attempt.detail) = (true, "codex".into(), "exit 1".into());
    world.act("winnie", Action::Attempt { order, attempt }).unwrap();
    assert_eq!(said(world).1, "the review of ID by winnie failed on codex in 1m: crash: exit 1");
}
