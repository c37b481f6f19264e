//! What a submitted commit is compared with.

use std::collections::BTreeSet;

use counterfoil_ledger::{Ledger, Session};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::SubmittedWork;
use counterfoil_model::id::CommitId;
use counterfoil_model::order::{Order, OrderState};
use jiff::Timestamp;

use super::{claim, withheld};
use crate::target::Target;

#[derive(Debug, Default)]
pub(crate) struct Base {
    /// None when the target had no commit.
    pub commit: Option<CommitId>,
    /// The work was committed straight onto the target.
    pub is_on_target: bool,
    /// Commits since the base that other orders account for.
    pub foreign: Vec<CommitId>,
}

pub(crate) fn base_of(ledger: &Ledger, order: &Order, work: &SubmittedWork, target: &Target) -> Result<Base> {
    if let Some(why) = withheld::withheld_elsewhere(ledger, work)? {
        return Err(withheld::not_here(&order.id, work, why));
    }
    let claimed_at = order.claim.as_ref().map_or_else(|| target.tip(), |claim| Ok(claim.base.clone()))?;
    let shared = match target.merge_base(&work.commit) {
        // The target had no commit for the work to start from.
        Err(error) if error.code == ErrorCode::NoMergeBase && claimed_at.is_none() => None,
        shared => shared?,
    };
    if shared.is_none() && claimed_at.is_some() {
        return Err(Error::new(
            ErrorCode::TargetMissing,
            format!("there is no branch {} to land on", target.name),
        )
        .hint("if it was renamed, the operator runs: foil policy set target BRANCH"));
    }
    // Off the target, landing would bring in the whole difference, so no range narrows it.
    if shared.as_ref() != Some(&work.commit) {
        return Ok(Base { commit: shared, ..Base::default() });
    }
    let git = ledger.paths.git();
    let commit = match (&work.since, claimed_at) {
        (Some(since), _) => Some(since.clone()),
        (None, Some(claimed_at)) => git.merge_base(&work.commit, &claimed_at)?,
        (None, None) => None,
    };
    let mut foreign = git.commits_between(commit.as_deref(), &work.commit)?;
    if !foreign.is_empty() {
        // A range can reach back past the claim, to what other orders did before it.
        let claim = order.claim.as_ref().filter(|_| work.since.is_none());
        let theirs = commits_of_others(ledger, order, claim.map_or(order.filed.time, |claim| claim.time))?;
        foreign.retain(|commit| theirs.contains(commit));
    }
    Ok(Base { commit, is_on_target: true, foreign })
}

/// A worker that shares the target's checkout can commit a check script there, below its base. This returns the
/// last commit from before that was possible, and the commits since that other orders account for.
///
/// The upstream's commits are trusted too. Any other change needs the author's approval.
pub(crate) fn trusted_ancestor(
    session: &Session,
    order: &Order,
    base: &Base,
    target: &Target,
) -> Result<Option<(CommitId, Vec<CommitId>)>> {
    let is_apart = claim::work_location(session, order).is_some_and(|place| place.is_own);
    let (Some(first), Some(base), false) = (&order.judges_at, &base.commit, is_apart) else {
        return Ok(None);
    };
    let (git, upstream) = (session.paths.git(), target.upstream.as_ref().filter(|_| first != base));
    let pushed = upstream.map(|upstream| git.merge_base(base, upstream)).transpose()?.flatten();
    let from =
        pushed.filter(|pushed| git.is_ancestor(first, pushed).unwrap_or(false)).unwrap_or(first.clone());
    if from == *base || !git.is_ancestor(&from, base).unwrap_or(false) {
        return Ok(None);
    }
    let theirs = commits_of_others(session, order, order.filed.time)?;
    let mut foreign = git.commits_between(Some(&from), base)?;
    foreign.retain(|commit| theirs.contains(commit));
    Ok(Some((from, foreign)))
}

/// The commits that the gate has passed for other orders lately, and the merges that landed them.
pub(crate) fn commits_of_others(
    ledger: &Ledger,
    order: &Order,
    since: Timestamp,
) -> Result<BTreeSet<CommitId>> {
    let (git, mut commits) = (ledger.paths.git(), BTreeSet::new());
    let passed = [
        OrderState::InReview,
        OrderState::Verified,
        OrderState::Waived,
        OrderState::Landed,
        OrderState::Regressed,
    ];
    for other in ledger.index().orders_moved_since(&order.id, since, &passed)? {
        let Some(verdict) = other.verdict.filter(|_| other.id != order.id && !other.spec.is_research())
        else {
            continue;
        };
        let judged = verdict.judgement;
        commits.extend(git.commits_between(judged.base.as_deref(), &judged.commit).unwrap_or_default());
        commits.extend(other.landing.map(|landing| landing.commit));
    }
    Ok(commits)
}
