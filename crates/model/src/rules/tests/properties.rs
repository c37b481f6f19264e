//! Whatever anyone does in whatever order, nothing is done without the gate or the operator.
//!
//! The oracle for each sequence reads only its events, never the state that the rules made of them.

use std::cell::RefCell;
use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::Move::{self, *};
use super::{NAMES, World, commit};
use crate::event::{Action, Event, ForcedStep};
use crate::id::CommitId;
use crate::order::OrderState;
use crate::verdict::FindingCode;

const FORWARD: &[Move] =
    &[Claim, Submit, Green, Green, Red, Weakened, Pass, Land, Land, Approve, Deny, Resume];
const ASIDE: &[Move] = &[
    Fail,
    Conflict,
    RecheckRed,
    RecheckGreen,
    Ack,
    Halt,
    Refuse,
    Requeue,
    Route,
    Release,
    Amend,
    Repin,
    ForceClaim,
    ForceSubmit,
    ForceRoute,
    ForceLand,
];

/// A move, who makes it if not the usual member, and a mistake.
fn turn() -> impl Strategy<Value = (Move, Option<&'static str>, u32)> {
    let step = prop_oneof![400 => select(FORWARD), 80 => select(ASIDE), 1 => Just(Cancel)];
    (step, proptest::option::weighted(0.25, select(&NAMES[..])), prop_oneof![4 => Just(0), 1 => 1..3u32])
}

/// What the events say about the work that was last submitted.
#[derive(Debug, Default)]
struct Evidence {
    commit: Option<CommitId>,
    is_green: bool,
    has_only_lost_tests: bool,
    is_reviewed: bool,
    is_waived: bool,
}

fn evidence(history: &[Event]) -> Evidence {
    let handed_in = |commit: &CommitId| Evidence { commit: Some(commit.clone()), ..Evidence::default() };
    let mut now = Evidence::default();
    for event in history {
        match (&*event.actor, &event.action) {
            (_, Action::Submit { work, .. }) => now = handed_in(&work.commit),
            (
                _,
                Action::Claim { .. } | Action::Amend { .. } | Action::Route { .. } | Action::Requeue { .. },
            )
            | (_, Action::Release { .. } | Action::Resume { .. }) => now = Evidence::default(),
            (_, Action::LandFailed { .. }) => now = Evidence { commit: now.commit, ..Evidence::default() },
            ("gate", Action::Verdict { evaluation, .. })
                if now.commit.as_deref() == Some(&evaluation.commit) =>
            {
                now.is_green = evaluation.findings.is_empty();
                now.has_only_lost_tests =
                    evaluation.findings.iter().all(|found| found.code == FindingCode::TestsWeakened);
            }
            ("winnie", Action::Review { commit, pass, .. }) if now.commit.as_ref() == Some(commit) => {
                now.is_reviewed = *pass;
            }
            ("ada", Action::Answer { hold: Some(hold), approve: true, .. }) => {
                match history.iter().find(|asked| asked.id == *hold).map(|asked| &asked.action) {
                    Some(Action::Force { step: ForcedStep::Submit { work }, .. }) => {
                        now = Evidence { is_waived: true, ..handed_in(&work.commit) };
                    }
                    Some(Action::Force { step: ForcedStep::Land, .. }) => now.is_waived = true,
                    Some(Action::Verdict { .. }) => now.is_green = now.has_only_lost_tests,
                    _ => now = Evidence::default(),
                }
            }
            _ => {}
        }
    }
    now
}

fn is_justified(world: &World) -> bool {
    let (order, grounds) = (world.order(), evidence(&world.history));
    let is_that_commit = order.commit().is_some() && order.commit() == grounds.commit.as_ref();
    let has_passed = is_that_commit && grounds.is_green && (grounds.is_reviewed || !world.has_review);
    let is_waived = is_that_commit && grounds.is_waived && order.waiver.is_some();
    match order.state {
        OrderState::InReview => is_that_commit && grounds.is_green,
        OrderState::Verified => has_passed,
        OrderState::Waived => is_waived,
        OrderState::Landed | OrderState::Regressed => has_passed || is_waived,
        _ => true,
    }
}

#[test]
fn no_sequence_is_verified_or_landed_without_a_verdict_on_that_commit_or_a_waiver() {
    let config = Config { cases: 1000, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]));
    let reached = RefCell::new(BTreeMap::<(OrderState, bool), usize>::new());
    let sequences = (any::<bool>(), proptest::collection::vec(turn(), 0..200));
    let outcome = runner.run(&sequences, |(has_review, turns)| {
        let mut world = World::new(has_review);
        for (step, actor, mistake) in turns {
            let (before, actor) = (world.order(), actor.unwrap_or(step.actor()));
            if world.act(actor, world.action(step, mistake)).is_err() {
                continue;
            }
            let order = world.order();
            prop_assert!(is_justified(&world), "{:?} on {:?}", order.state, evidence(&world.history));
            prop_assert!(
                !before.state.has_landed() || (order.state.has_landed() && order.waiver == before.waiver)
            );
            prop_assert!(before.state != OrderState::Cancelled || order.state == OrderState::Cancelled);
            prop_assert!(before.hold.is_none() || order.state == OrderState::Halted || actor == "ada");
            if order.state != before.state {
                *reached.borrow_mut().entry((order.state, order.waiver.is_some())).or_default() += 1;
            }
        }
        Ok(())
    });
    outcome.unwrap();

    // A generator that never got that far would prove nothing.
    let mut wanted = OrderState::IN_FLIGHT.map(|state| (state, state == OrderState::Waived)).to_vec();
    wanted.extend(
        [OrderState::Open, OrderState::Landed, OrderState::Regressed, OrderState::Cancelled]
            .map(|state| (state, false)),
    );
    wanted.push((OrderState::Landed, true));
    let reached = reached.into_inner();
    assert!(wanted.iter().all(|state| reached.get(state) >= Some(&20)), "{reached:#?}");
}

#[test]
fn the_oracle_rejects_a_state_without_evidence() {
    let mut world = World::new(true);
    [Claim, Submit, Green, Pass, Land].into_iter().for_each(|step| world.play(step).unwrap());
    assert!(is_justified(&world));
    let falsifications: [fn(&mut Event); 4] = [
        |event| event.actor = event.actor.replace("gate", "rex").into(),
        |event| event.actor = event.actor.replace("winnie", "rex").into(),
        |event| {
            if let Action::Verdict { evaluation, .. } = &mut event.action {
                evaluation.commit = commit(9);
            }
        },
        |event| {
            if let Action::Verdict { .. } = event.action {
                event.action = Action::Unknown;
            }
        },
    ];
    for falsify in falsifications {
        let mut falsified = world.clone();
        falsified.history.iter_mut().for_each(falsify);
        assert!(!is_justified(&falsified));
    }
}
