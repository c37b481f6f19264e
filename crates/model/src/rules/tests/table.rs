//! The state table, whole: a move that a row does not list is refused.

use super::Move::{self, *};
use super::after;
use crate::order::OrderState::{self, *};

#[test]
fn each_state_allows_these_moves_and_no_others() {
    const MOVES: [Move; 21] = [
        Claim,
        Submit,
        Green,
        Red,
        Weakened,
        Pass,
        Fail,
        Land,
        Conflict,
        RecheckRed,
        RecheckGreen,
        Halt,
        Refuse,
        Requeue,
        Route,
        Release,
        Resume,
        Cancel,
        Amend,
        Approve,
        Deny,
    ];
    let stop = [(Halt, Halted), (Refuse, Halted), (Cancel, Cancelled)];
    let give_up = [&stop[..], &[(Requeue, Blocked), (Route, Open)]].concat();
    let at_work = [&give_up[..], &[(Release, Open), (Amend, Claimed), (Submit, Submitted)]].concat();
    let with = |usual: &[(Move, OrderState)], more: &[(Move, OrderState)]| [usual, more].concat();
    let may_land = with(&at_work, &[(Land, Landed), (Conflict, Rejected)]);
    let rechecks = vec![(RecheckRed, Regressed), (RecheckGreen, Landed)];
    let rows = [
        (&[][..], Open, with(&give_up, &[(Claim, Claimed), (Amend, Open)])),
        (&[Claim], Claimed, at_work.clone()),
        (
            &[Claim, Submit],
            Submitted,
            with(&at_work, &[(Green, InReview), (Red, Rejected), (Weakened, Halted)]),
        ),
        (&[Claim, Submit, Red], Rejected, at_work.clone()),
        (&[Claim, Submit, Green], InReview, with(&at_work, &[(Pass, Verified), (Fail, Rejected)])),
        (&[Claim, Submit, Green, Pass], Verified, may_land.clone()),
        (&[Claim, Submit, Red, ForceSubmit, Approve], Waived, may_land),
        (&[Claim, Submit, Green, Pass, Land], Landed, rechecks.clone()),
        (&[Claim, Submit, Green, Pass, Land, RecheckRed], Regressed, rechecks),
        (&[Claim, Halt], Halted, with(&stop, &[(Resume, Open), (Release, Open), (Amend, Halted)])),
        (&[Claim, Submit, Weakened], Halted, vec![(Approve, InReview), (Deny, Rejected)]),
        (&[Claim, Submit, Red, ForceLand], Halted, vec![(Approve, Waived), (Deny, Rejected)]),
        (&[Claim, Requeue], Blocked, with(&give_up, &[(Resume, Open), (Release, Open), (Amend, Blocked)])),
        (&[Cancel], Cancelled, vec![]),
    ];
    for (path, state, allowed) in rows {
        let world = after(true, path);
        assert_eq!(world.order().state, state, "{path:?}");
        for step in MOVES {
            let mut world = world.clone();
            let reached = world.play(step).ok().map(|()| world.order().state);
            let wanted = allowed.iter().find(|(listed, _)| *listed == step).map(|(_, state)| *state);
            assert_eq!(reached, wanted, "{step:?} after {path:?}");
        }
    }
}

#[test]
fn paths_end_where_they_should() {
    for (path, state) in [
        (&[Claim, Submit, Green][..], Verified),
        (&[Claim, Submit, Green, ForceLand, Approve], Verified),
        (&[Claim, Submit, Green, ForceSubmit, Approve], Submitted),
        (&[Claim, Submit, Weakened, Approve], Verified),
        (&[Claim, Submit, Green, Land, RecheckRed, Ack], Landed),
        (&[Claim, Submit, Green, Repin], Claimed),
        (&[Claim, Submit, Green, ForceLand, Deny], Verified),
        (&[Claim, ForceSubmit, Approve], Submitted),
        (&[Claim, ForceSubmit, Approve, Red], Waived),
        (&[Claim, ForceSubmit, Approve, Green], Verified),
        (&[Claim, ForceSubmit, Approve, Submit, Red], Rejected),
        (&[Claim, Submit, Red, ForceLand, Approve, Submit, Red], Rejected),
        (&[Claim, Submit, Green, ForceRoute, Approve], Open),
        (&[Claim, Submit, Green, ForceClaim, Approve], Claimed),
    ] {
        assert_eq!(after(false, path).order().state, state, "{path:?}");
    }
    assert!(after(false, &[Claim, Submit, Red, ForceLand, Approve, Land]).order().waiver.is_some());
}

#[test]
fn each_move_is_for_these_members_only() {
    let rows: [(&[Move], Move, &[&str]); 15] = [
        (&[], Claim, &["ada", "sam", "rex", "kit"]),
        (&[Claim], Submit, &["rex"]),
        (&[Claim], Halt, &["ada", "sam", "rex"]),
        (&[], Halt, &["ada", "sam", "rex", "winnie", "kit"]),
        (&[Route], Halt, &["ada", "sam", "rex"]),
        (&[Claim, Submit, Green], Halt, &["ada", "sam", "rex", "winnie"]),
        (&[Claim, Halt], Route, &["ada", "sam"]),
        (&[Claim], Release, &["ada", "sam", "rex"]),
        (&[Claim], Amend, &["ada", "sam"]),
        (&[Claim], Cancel, &["ada", "sam"]),
        (&[Claim, Halt], Resume, &["ada", "sam"]),
        (&[Claim, Submit], Green, &["gate"]),
        (&[Claim, Submit, Green], Pass, &["winnie"]),
        (&[Claim, Submit, Green, Pass], Land, &["gate"]),
        (&[Claim, Submit, Red, ForceLand], Approve, &["ada"]),
    ];
    for (path, step, allowed) in rows {
        let world = after(true, path);
        assert_eq!(world.who_may(&world.action(step, 0)), allowed, "{step:?} after {path:?}");
    }
}

#[test]
fn a_move_for_another_commit_claim_or_question_is_refused() {
    let rows: [(&[Move], Move, u32, &str); 7] = [
        (&[Claim, Release, Claim], Submit, 2, "claim-superseded"),
        (&[Claim, Submit], Green, 1, "commit-moved"),
        (&[Claim, Submit, Amend, Submit], Green, 2, "commit-moved"),
        (&[Claim, Submit, Green], Pass, 1, "commit-moved"),
        (&[Claim, Submit, Green, Submit, Green], Pass, 2, "commit-moved"),
        (&[Claim, Submit, Green, Pass], Land, 1, "commit-moved"),
        (&[Claim, Submit, Red, ForceLand], Approve, 1, "question-changed"),
    ];
    for (path, step, mistake, code) in rows {
        let mut world = after(true, path);
        assert_eq!(
            world.act(step.actor(), world.action(step, mistake)).unwrap_err().code.to_string(),
            code,
            "{step:?}"
        );
        world.play(step).unwrap();
    }
}
