//! Which timers an item carries, and who may raise and end an alarm.

use jiff::Timestamp;

use super::Move::{self, *};
use super::outcome::{then_finished, with_then};
use super::{World, after, attempts, id, mail, other, requests};
use crate::alarm::{self, Alarm, Code, Limit, Signs};
use crate::event::{Act, Blocker, Wish};
use crate::id::{Id, Kind};
use crate::order::State;
use crate::verdict::Colour;

pub(super) fn ack(code: Code) -> Act {
    Act::Ack { alarm: other(Kind::Alarm, 1), code, subject: id().as_str().into(), note: String::new() }
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

impl World {
    fn timers(&self, id: &Id) -> Vec<(Code, Limit)> {
        alarm::timers(&self.items[id]).iter().map(|timer| (timer.alarm.code, timer.limit)).collect()
    }
}

#[test]
fn every_state_in_which_an_order_can_be_forgotten_has_a_timer() {
    let rows: [(&[Move], _); 13] = [
        (&[], Some((Code::Unclaimed, Limit::Pickup))),
        (&[Claim], None),
        (&[Claim, Requeue], Some((Code::BlockedForever, Limit::Stale))),
        (&[Claim, Halt], Some((Code::Halted, Limit::Now))),
        (&[Claim, ForceLand], Some((Code::Bypass, Limit::Now))),
        (&[Claim, Submit], Some((Code::GateWaiting, Limit::Pickup))),
        (&[Claim, Submit, Weakened], Some((Code::Halted, Limit::Now))),
        (&[Claim, Submit, Green], Some((Code::ReviewWaiting, Limit::Pickup))),
        (&[Claim, Submit, Green, Pass], Some((Code::Unlanded, Limit::Pickup))),
        (&[Claim, Submit, Green, Pass, Land], None),
        (&[Claim, Submit, Green, Pass, Land, RecheckRed], Some((Code::Regressed, Limit::Now))),
        (&[Cancel], None),
        (&[Cancel, ForceLand], Some((Code::Bypass, Limit::Now))),
    ];
    for (path, timer) in rows {
        assert_eq!(after(true, path).timers(&id()), timer.as_slice(), "{path:?}");
    }
    let mut world = after(false, &[Claim]);
    world.act("rex", attempts::last_failure()).unwrap();
    assert_eq!(world.timers(&id()), [(Code::EngineFailed, Limit::Now)]);
}

#[test]
fn waiting_for_an_order_is_quiet_until_it_is_cancelled() {
    let (mut world, waiting) = (after(false, &[]), [1, 2].map(|number| other(Kind::Order, number)));
    world.file(1, &[id()]);
    world.file(2, &[]);
    world.act("sam", Act::Requeue { order: waiting[1].clone(), blocker: Blocker::Order(id()) }).unwrap();
    assert!(waiting.iter().all(|id| world.timers(id).is_empty()));
    world.walk(&[Cancel]);
    for (id, remedy) in waiting.iter().zip(["foil amend", "foil resume"]) {
        assert_eq!(world.timers(id), [(Code::BlockedForever, Limit::Now)]);
        assert!(alarm::timers(&world.items[id])[0].alarm.hint.starts_with(remedy));
    }
}

#[test]
fn a_then_is_watched_until_it_is_green() {
    let mut world = with_then(&[Claim, Submit, Green, Land]);
    assert_eq!(world.timers(&id()), [(Code::ThenFailed, Limit::Pickup)]);
    world.act("gate", Act::ThenStarted { order: id() }).unwrap();
    assert_eq!(world.timers(&id()), [(Code::ThenFailed, Limit::Command)]);
    for (result, timer) in [(Colour::Red, Some((Code::ThenFailed, Limit::Now))), (Colour::Green, None)] {
        let mut world = world.clone();
        world.act("gate", then_finished(result)).unwrap();
        assert_eq!(world.timers(&id()), timer.as_slice());
    }
}

#[test]
fn a_letter_waits_for_an_answer_and_a_reply_does_not() {
    let mut world = mail::sent();
    assert_eq!(world.timers(&mail::nth(1)), [(Code::Unread, Limit::Unread)]);
    world.act("rex", Act::Read { message: mail::nth(1) }).unwrap();
    assert_eq!(world.timers(&mail::nth(1)), [(Code::Unanswered, Limit::Answer)]);
    world.act("rex", Act::Send { letter: mail::letter(2, "sam", Some(mail::nth(1))) }).unwrap();
    world.act("sam", Act::Read { message: mail::nth(2) }).unwrap();
    assert_eq!([1, 2].map(|number| world.timers(&mail::nth(number))), [[], []]);
}

#[test]
fn a_request_calls_a_person_at_once_and_an_agent_later() {
    let permission = requests::ask(Wish::Permission { command: None, then: None });
    for (ask, limit) in [(permission, Limit::Now), (requests::widen(&["b"]), Limit::Pickup)] {
        let (mut world, request) = (after(false, &[Claim]), other(Kind::Request, 1));
        world.act("rex", ask).unwrap();
        assert_eq!(world.timers(&request), [(Code::RequestWaiting, limit)]);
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
        let signs = Signs { heartbeat, progress };
        alarm::stall(&world.order(), signs, &world.team.policy, at(start + now)).map(|alarm| alarm.code)
    };
    assert_eq!(stall(None, None, 99), None);
    assert_eq!(stall(None, None, 100), Some(Code::Silent));
    assert_eq!(stall(None, Some(1), 100), None);
    assert_eq!(stall(Some(1), None, 100), Some(Code::Spinning));
    assert_eq!(stall(Some(1), None, 101), Some(Code::Silent));
}

#[test]
fn an_author_may_acknowledge_only_a_mild_alarm_and_nobody_damage() {
    let mut world = after(false, &[Claim, Submit, Green]);
    assert_eq!(world.who_may(&ack(Code::Unlanded)), ["ada", "sam"]);
    assert_eq!(world.who_may(&ack(Code::Bypass)), ["ada"]);
    assert_eq!(world.who_may(&ack(Code::LedgerDamaged)), [""; 0]);
    world.act("ada", ack(Code::Regressed)).unwrap();
    assert_eq!(world.order().state, State::Verified);
    world.walk(&[Land, RecheckRed]);
    world.act("ada", ack(Code::Bypass)).unwrap();
    assert_eq!(world.order().state, State::Regressed);
}

#[test]
fn only_what_a_probe_sees_is_raised_and_a_fabrication_is_never_cleared() {
    let world = after(false, &[]);
    let alarm = |code| Alarm::new(code, "rex", "", at(1000));
    let raise = |alarm| world.changes("rex", Act::Raise { alarm }).map(|changes| changes.raised.unwrap());
    for code in [Code::Fabrication, Code::Drift] {
        let raised = raise(alarm(code)).unwrap();
        assert_ne!(raised.id, alarm(code).id, "an event chose the id of its alarm");
        assert_eq!(raised.since, at(2), "an alarm dates from the future");
    }
    assert!(raise(alarm(Code::Bypass)).is_err());
    assert!(raise(Alarm { id: id(), ..alarm(Code::Drift) }).is_err());

    let clear = |code| Act::Clear { alarm: other(Kind::Alarm, 1), code, subject: "rex".into() };
    assert_eq!(
        [world.who_may(&clear(Code::Drift)), world.who_may(&clear(Code::Fabrication))],
        [vec!["gate"], vec![]]
    );
    assert!(world.changes("gate", clear(Code::Drift)).unwrap().acknowledged.is_some());
}

#[test]
fn an_alarm_says_what_waits_and_on_whom() {
    let said = |world: World| {
        let alarm = alarm::timers(&world.items[&id()]).pop().unwrap().alarm;
        (alarm.agent.unwrap(), alarm.message.replace(id().short(), "ID"))
    };
    let mut world = after(true, &[Claim, Submit, Green]);
    assert_eq!(said(world.clone()), ("winnie".into(), "ID () waits for a review by winnie".into()));
    let Act::Attempt { order, mut attempt } = attempts::last_failure() else { unreachable!() };
    (attempt.is_review, attempt.engine, attempt.detail) = (true, "codex".into(), "exit 1".into());
    world.act("winnie", Act::Attempt { order, attempt }).unwrap();
    assert_eq!(said(world).1, "the review of ID by winnie failed on codex in 1m: crash: exit 1");
}
