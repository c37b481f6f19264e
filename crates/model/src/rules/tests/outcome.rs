//! What verdicts leave on an order, and what follows a landing.

use super::Move::{self, *};
use super::{World, after, commit, id, other};
use crate::event::{Action, ClaimStart};
use crate::id::IdKind;
use crate::verdict::{CheckRun, CheckStatus, Finding, FindingCode};

pub(super) fn then_finished(result: CheckStatus) -> Action {
    let run = CheckRun {
        result,
        exit: None,
        timed_out: false,
        duration_ms: 0,
        output_sha256: None,
        output: String::new(),
    };
    Action::ThenFinished { order: id(), run }
}

pub(super) fn with_then(path: &[Move]) -> World {
    let mut world = after(false, &[]);
    world.amend(|spec| spec.then = Some("deploy".into()));
    world.walk(path);
    world
}

#[test]
fn green_is_flaky_only_on_a_commit_where_a_check_failed() {
    let is_flaky = |world: &World| world.order().verdict.unwrap().flaky;
    assert!(is_flaky(&after(false, &[Claim, Submit, Red, Submit, Green])));
    for path in [
        &[Claim, Submit, Green, Submit, Green][..],
        &[Claim, Submit, Red, Submit, Red],
        &[Claim, Submit, Weakened, Deny, Submit, Green],
        &[Claim, Submit, Red, Amend, Submit, Green],
    ] {
        assert!(!is_flaky(&after(false, path)), "{path:?}");
    }
    assert_eq!(after(false, &[Claim, Submit, Red, Submit, Red]).order().red_commits, [commit(0)]);
    let mut research = after(false, &[]);
    research.amend(|spec| spec.files.clear());
    research.walk(&[Claim, Submit, Red, Submit, Green]);
    assert!(!is_flaky(&research));
}

#[test]
fn a_proof_that_passed_one_order_passes_no_other() {
    let with_proof = |world: &World, step, on| {
        let Action::Verdict { submission, mut evaluation, receipt, .. } = world.action(step, 0) else {
            panic!()
        };
        evaluation.proofs = vec!["nonce".into()];
        Action::Verdict { order: on, submission, evaluation, receipt }
    };
    for (first, answer) in [(Green, "proof-used"), (Weakened, "proof-used"), (Red, "allowed")] {
        let (mut world, second) = (after(false, &[Claim, Submit]), other(IdKind::Order, 1));
        let work = world.order().submission.unwrap().work;
        world
            .act(
                "ada",
                Action::Order { orders: vec![world.filing(1, &[])], claim: Some(ClaimStart::default()) },
            )
            .unwrap();
        world.act("ada", Action::Submit { order: second.clone(), claim: 1, work }).unwrap();
        world.act("gate", with_proof(&world, first, id())).unwrap();
        assert_eq!(world.answer("gate", with_proof(&world, Green, second)), answer, "{first:?}");
    }
    let mut world = after(false, &[Claim]);
    for _ in 0..2 {
        world.walk(&[Submit]);
        world.act("gate", with_proof(&world, Green, id())).unwrap();
    }
    assert_eq!(world.order().proofs.len(), 1);
}

#[test]
fn findings_remain_until_the_operator_accepts_them_or_the_work_changes() {
    let rows: [(&[Move], &[FindingCode]); 5] = [
        (&[Claim, Submit, Weakened], &[FindingCode::TestsWeakened]),
        (&[Claim, Submit, Weakened, Approve], &[]),
        (&[Claim, Submit, Green, Conflict], &[FindingCode::CheckFailed]),
        (&[Claim, Submit, Green, Conflict, Submit], &[]),
        (&[Claim, Submit, Green, Land, RecheckRed], &[FindingCode::CheckFailed]),
    ];
    for (path, codes) in rows {
        let found: Vec<FindingCode> =
            after(false, path).order().findings().iter().map(|found| found.code).collect();
        assert_eq!(found, codes, "{path:?}");
    }
}

#[test]
fn work_that_reached_the_target_another_way_is_marked() {
    let (mut world, arrived) = (after(false, &[Claim]), Action::Arrived { order: id(), commit: commit(0) });
    assert_eq!(world.who_may(&arrived), ["gate"]);
    world.act("gate", arrived.clone()).unwrap();
    assert_eq!(world.order().bypass.unwrap().note, "0000000000 reached main unverified");
    assert_eq!(after(false, &[Claim, Submit, Green, Land]).answer("gate", arrived), "wrong-state");
}

#[test]
fn a_then_runs_once_and_only_after_landing() {
    let (start, finish) = (Action::ThenStarted { order: id() }, then_finished(CheckStatus::Green));
    assert_eq!(after(false, &[Claim, Submit, Green, Land]).answer("gate", start.clone()), "then-ran");
    let mut world = with_then(&[Claim, Submit, Green]);
    assert_eq!(world.answer("gate", start.clone()), "then-ran");
    world.walk(&[Land]);
    assert_eq!(world.answer("gate", finish.clone()), "then-ran");
    for act in [start, finish] {
        assert_eq!(world.who_may(&act), ["gate"]);
        world.act("gate", act.clone()).unwrap();
        assert_eq!(world.answer("gate", act), "then-ran");
    }
}

#[test]
fn an_order_names_the_commit_that_was_submitted() {
    assert_eq!(after(false, &[Claim]).order().commit(), None);
    assert_eq!(after(false, &[Claim, Submit]).order().commit(), Some(&commit(0)));
}

#[test]
fn only_a_failed_check_marks_a_commit_as_red() {
    assert_eq!(after(false, &[Claim, Submit, Red]).order().red_commits, [commit(0)]);
    assert!(after(false, &[Claim, Submit, Weakened]).order().red_commits.is_empty());
}

#[test]
fn work_is_halted_only_if_every_finding_leaves_it_to_the_operator() {
    use crate::order::OrderState::{Halted, Rejected, Verified};
    let found = |code: &str, halts: bool| {
        let stored = serde_json::json!({ "code": code, "message": "", "hint": "", "halts": halts });
        serde_json::from_value::<Finding>(stored).unwrap()
    };
    for (findings, state, words) in [
        // The first release stored no `halts`.
        (vec![found("tests-weakened", false)], Halted, "weakens tests"),
        (vec![found("expectation-changed", true); 2], Halted, "changes what tests expect"),
        (
            vec![found("tests-weakened", true), found("special-cased", true)],
            Halted,
            "weakens tests and hard-codes the answers to tests",
        ),
        (vec![found("from-2040", true)], Halted, "has the finding from-2040"),
        (vec![found("from-2040", false)], Rejected, ""),
        (vec![found("special-cased", true), found("check-failed", false)], Rejected, ""),
        (vec![], Verified, ""),
    ] {
        let mut world = after(false, &[Claim, Submit]);
        let Action::Verdict { order, submission, mut evaluation, receipt } = world.action(Green, 0) else {
            panic!()
        };
        (evaluation.findings, evaluation.notes) =
            (findings.clone(), vec![found("expectation-changed", true)]);
        world.act("gate", Action::Verdict { order, submission, evaluation, receipt }).unwrap();
        assert_eq!(world.order().state, state, "{findings:?}");
        if state == Halted {
            assert_eq!(crate::describe::halt(&world.order().findings()), words);
            world.walk(&[Approve]);
            let order = world.order();
            assert_eq!(
                (order.state, order.findings(), order.accepted().unwrap().0),
                (Verified, vec![], &findings[..])
            );
        }
    }
}
