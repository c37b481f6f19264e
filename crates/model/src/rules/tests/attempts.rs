//! Engines' runs, and the budget that they use.

use std::time::Duration;

use super::Move::*;
use super::{World, after, commit, id};
use crate::alarm::AlarmCode;
use crate::attempt::{Attempt, Failure};
use crate::event::Action;

fn run() -> Attempt {
    Attempt { commit: commit(0), duration_ms: 60_000, ..Attempt::default() }
}

fn record(attempt: Attempt) -> Action {
    Action::Attempt { order: id(), attempt }
}

pub(super) fn last_failure() -> Action {
    record(Attempt { failure: Some(Failure::Crash), is_last: true, ..run() })
}

impl World {
    fn exhausted(&self, is_review: bool) -> Option<String> {
        self.order().effort.exhausted(is_review, &self.team.policy)
    }
}

#[test]
fn an_attempt_is_recorded_by_whoever_has_the_order() {
    let (work, review) = (record(run()), record(Attempt { is_review: true, ..run() }));
    let mut world = after(true, &[Claim]);
    assert_eq!([world.who_may(&work), world.who_may(&review)], [vec!["rex"], vec![]]);
    world.walk(&[Submit, Green]);
    assert_eq!([world.who_may(&work), world.who_may(&review)], [vec![], vec!["winnie"]]);
}

#[test]
fn a_providers_failure_spends_no_attempt() {
    let mut world = after(false, &[Claim]);
    world.set("max-attempts", "2");
    for failure in [Failure::Quota, Failure::Crash, Failure::Auth] {
        world.act("rex", record(Attempt { failure: Some(failure), ..run() })).unwrap();
    }
    let order = world.order();
    let would_exhaust =
        |failure| order.effort.would_exhaust(&Attempt { failure, ..run() }, &order.moved, &world.team.policy);
    assert_eq!([None, Some(Failure::RateLimit)].map(would_exhaust), [true, false]);
    assert_eq!(world.exhausted(false), None);
    world.act("rex", record(run())).unwrap();
    assert_eq!(world.exhausted(false).unwrap(), "2 attempt(s) are used up");
}

#[test]
fn time_runs_out_for_the_work_and_not_for_its_review() {
    let mut world = after(true, &[Claim]);
    world.set("max-time", "2m");
    world.act("rex", record(run())).unwrap();
    assert_eq!(world.order().effort.time_left(&world.team.policy), Duration::from_secs(60));
    world.act("rex", record(run())).unwrap();
    assert_eq!([world.exhausted(false), world.exhausted(true)], [Some("its 2m are used up".into()), None]);
}

#[test]
fn only_someone_with_authority_renews_the_budget() {
    let mut world = after(false, &[Claim]);
    world.act("rex", last_failure()).unwrap();
    let effort_after = |path: &[_]| {
        let mut world = world.clone();
        world.walk(path);
        let effort = world.order().effort;
        (effort.spent, effort.given_up().is_some(), effort.attempts.len())
    };
    assert_eq!(effort_after(&[Halt]), (1, true, 1));
    assert_eq!(effort_after(&[Halt, Halt]), (1, true, 1));
    assert_eq!(effort_after(&[Route, Claim]), (1, false, 1));
    assert_eq!(effort_after(&[Halt, Resume]), (0, false, 1));
    assert_eq!(effort_after(&[Amend]), (0, false, 1));
    for (code, spent) in [(AlarmCode::Silent, 1), (AlarmCode::EngineFailed, 0)] {
        world.act("ada", super::alarms::ack(code)).unwrap();
        assert_eq!(world.order().effort.spent, spent);
    }
}
