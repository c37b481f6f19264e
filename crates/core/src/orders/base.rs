//! The base that a submitted commit is compared with, and other orders' commits beneath it.

use std::collections::BTreeSet;

use counterfoil_ledger::Ledger;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::SubmittedWork;
use counterfoil_model::id::CommitId;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::scope::Scope;
use counterfoil_model::text::one_line;
use jiff::Timestamp;

use super::location;
use crate::target::Target;
use crate::transfer;

/// The states of an order whose work needs no further check or review.
pub(super) const PASSED: [OrderState; 4] =
    [OrderState::Verified, OrderState::Waived, OrderState::Landed, OrderState::Regressed];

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
    if let Some(finding) = transfer::withheld_elsewhere(ledger, work)? {
        return Err(transfer::withheld_error(&order.id, work, finding));
    }
    let claimed_at = order.claim.as_ref().map_or_else(|| target.tip(), |claim| Ok(claim.base.clone()))?;
    let shared = match target.merge_base(&work.commit) {
        // The target had no commit for the work to start from.
        Err(error) if error.code == ErrorCode::NoMergeBase && claimed_at.is_none() => None,
        shared => shared?,
    };
    if shared.is_none() && claimed_at.is_some() {
        let message = format!("there is no branch {} to land on", target.name);
        return Err(Error::new(ErrorCode::TargetMissing, message)
            .hint("if it was renamed, the operator runs: foil policy set target BRANCH"));
    }
    // On another branch, landing would bring in the whole difference, so a range cannot narrow it.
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
    ledger: &Ledger,
    order: &Order,
    base: &Base,
    target: &Target,
) -> Result<Option<(CommitId, Vec<CommitId>)>> {
    let has_own_worktree = location::work_location(ledger, order).is_some_and(|location| location.is_own);
    let (Some(first), Some(base), false) = (&order.checks_base, &base.commit, has_own_worktree) else {
        return Ok(None);
    };
    let (git, upstream) = (ledger.paths.git(), target.upstream.as_ref().filter(|_| first != base));
    let pushed = upstream.map(|upstream| git.merge_base(base, upstream)).transpose()?.flatten();
    let from =
        pushed.filter(|pushed| git.is_ancestor(first, pushed).unwrap_or(false)).unwrap_or(first.clone());
    if from == *base || !git.is_ancestor(&from, base).unwrap_or(false) {
        return Ok(None);
    }
    let theirs = commits_of_others(ledger, order, order.filed.time)?;
    let mut foreign = git.commits_between(Some(&from), base)?;
    foreign.retain(|commit| theirs.contains(commit));
    Ok(Some((from, foreign)))
}

/// The commits that have passed the gate for other orders since a time, and the merges that landed them.
pub(crate) fn commits_of_others(
    ledger: &Ledger,
    order: &Order,
    since: Timestamp,
) -> Result<BTreeSet<CommitId>> {
    let passed = [&[OrderState::InReview], &PASSED[..]].concat();
    let others = ledger.index().orders_moved_since(&order.id, since, &passed)?;
    Ok(others
        .iter()
        .filter(|other| other.id != order.id)
        .flat_map(|it| verdict_commits(ledger, it))
        .collect())
}

/// The commits that an order's verdict covered, and the merge that landed them. Research has none.
pub(super) fn verdict_commits(ledger: &Ledger, order: &Order) -> BTreeSet<CommitId> {
    let Some(verdict) = order.verdict.as_ref().filter(|_| !order.spec.is_research()) else {
        return BTreeSet::new();
    };
    let (git, evaluation) = (ledger.paths.git(), &verdict.evaluation);
    let range = git.commits_between(evaluation.base.as_deref(), &evaluation.commit).unwrap_or_default();
    range.into_iter().chain(order.landing.iter().map(|landing| landing.commit.clone())).collect()
}

/// The orders that are in any of these states.
pub(crate) fn in_states(ledger: &Ledger, states: &[OrderState]) -> Result<Vec<Order>> {
    let lists = states.iter().map(|state| ledger.index().orders_in(*state, usize::MAX));
    Ok(lists.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// An error for each unreviewed order that `commit` is stacked on: landing it would bypass that order's
/// reviewer.
pub(crate) fn unreviewed_under(ledger: &Ledger, commit: &str, base: &str) -> Result<Vec<Error>> {
    let git = ledger.paths.git();
    let mut others = ledger.index().orders_at(&git.commits_between(Some(base), commit)?, false)?;
    others.retain(|order| order.spec.review.is_some() && !order.spec.is_research() && !is_cleared(order));
    if others.is_empty() {
        return Ok(Vec::new());
    }
    let changes = git.changes(git.merge_base(base, commit)?.as_deref(), commit)?;
    let refusal = |order: &Order| {
        let scope = Scope::new(&order.spec.files).ok()?;
        let evaluation = order.verdict.as_ref().map(|verdict| &verdict.evaluation);
        let listed = evaluation.filter(|it| it.changed.len() == it.changed_total).map(|it| &it.changed);
        let is_changed_by_order =
            |path: &String| listed.map_or_else(|| scope.contains(path), |listed| listed.contains(path));
        let path = changes.iter().map(|change| &change.path).find(|path| is_changed_by_order(path))?;
        let (id, path) = (&order.id, one_line(path, 200));
        let message = format!("it carries the change of {id} to {path}, which has not passed its review");
        let hint = "wait for that review, or take that change out and submit again";
        Some(Error::new(ErrorCode::UnreviewedWork, message).hint(hint))
    };
    Ok(others.iter().filter_map(refusal).collect())
}

/// Whether the order may land, or has landed.
pub fn is_cleared(order: &Order) -> bool {
    order.state.may_land() || order.state.has_landed()
}

pub(crate) fn unknown_commit(rev: &str) -> Error {
    let message = format!("\"{}\" names no commit in this repository", one_line(rev, 80));
    Error::new(ErrorCode::UnknownCommit, message)
}
