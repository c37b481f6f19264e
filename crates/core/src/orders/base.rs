//! What a submitted commit is compared with.

use std::collections::BTreeSet;

use counterfoil_ledger::{Ledger, Session};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::SubmittedWork;
use counterfoil_model::id::CommitId;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::text::one_line;
use counterfoil_model::verdict::{Code, Finding};
use jiff::Timestamp;

use super::{claim, judge, withheld};
use crate::target;
use crate::target::{Target, commits_between};

#[derive(Debug, Default)]
pub(crate) struct Base {
    /// None when the target had no commit.
    pub commit: Option<CommitId>,
    /// The work was committed straight onto the target.
    pub is_on_target: bool,
    /// Commits since the base that other orders account for.
    pub foreign: Vec<String>,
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
        (None, Some(claimed_at)) => git.merge_base(&work.commit, &claimed_at)?.map(CommitId::from),
        (None, None) => None,
    };
    let mut foreign = commits_between(&git, commit.as_deref(), &work.commit)?;
    if !foreign.is_empty() {
        // A range can reach back past the claim, to what other orders did before it.
        let claim = order.claim.as_ref().filter(|_| work.since.is_none());
        let theirs = commits_of_others(ledger, order, claim.map_or(order.filed.time, |claim| claim.time))?;
        foreign.retain(|commit| theirs.contains(commit));
    }
    Ok(Base { commit, is_on_target: true, foreign })
}

/// A worker that shares the target's checkout can commit a check script there, below its base.
///
/// Other orders' commits and the upstream's are accounted for. Any other change needs the author's word.
pub(crate) fn tampering_below(
    session: &Session,
    order: &Order,
    base: &Base,
    commit: &CommitId,
) -> Result<Option<Finding>> {
    let is_apart = claim::work_location(session, order).is_some_and(|place| place.is_own);
    let (Some(first), Some(base), false) = (order.judges_at.as_deref(), base.commit.as_deref(), is_apart)
    else {
        return Ok(None);
    };
    let (git, target) = (session.paths.git(), target::target(session)?);
    let pushed = target
        .upstream
        .as_ref()
        .filter(|_| first != base)
        .map(|upstream| git.merge_base(base, upstream))
        .transpose()?
        .flatten();
    let from =
        pushed.as_deref().filter(|pushed| git.is_ancestor(first, pushed).unwrap_or(false)).unwrap_or(first);
    if from == base || !git.is_ancestor(from, base).unwrap_or(false) {
        return Ok(None);
    }
    let (theirs, mut foreign) =
        (commits_of_others(session, order, order.filed.time)?, commits_between(&git, Some(from), base)?);
    foreign.retain(|commit| theirs.contains(commit));
    let (is_self_written, granted) = judge::authorship(session, order)?;
    let below = counterfoil_gate::Work {
        is_self_written,
        granted: &granted,
        foreign: &foreign,
        ..counterfoil_gate::Work::new(&order.spec, Some(from), base)
    };
    let mut paths = judge::with_gate(session, |gate| gate.tampered(&below))?;
    paths.retain(|path| git.object(commit, path).ok() != git.object(from, path).ok());
    let (id, name, listed) = (&order.id, &target.name, one_line(&paths.join(", "), 200));
    let message =
        format!("what judges the work was changed on {name} since the claim, by no order: {listed}");
    let hint = format!(
        "revert it on {name}; if the change is meant, the order's author accepts it: foil amend {id} FILE"
    );
    Ok((!paths.is_empty()).then(|| Finding::new(Code::CheckTampered, message, hint).with_paths(paths)))
}

/// A branch that is used again after a squash merge still holds the old work, and restoring that would undo it.
pub(crate) fn advise_on_landed_paths(
    ledger: &Ledger,
    findings: &mut [Finding],
    commit: &CommitId,
) -> Result<()> {
    let Some(finding) = findings.iter_mut().find(|finding| finding.code == Code::OutOfScope) else {
        return Ok(());
    };
    let target = target::target(ledger)?;
    let Some(tip) = target.tip()? else { return Ok(()) };
    let mut compare = vec!["diff-tree", "-r", "--quiet", &tip, commit, "--"];
    compare.extend(finding.paths.iter().map(String::as_str));
    if ledger.paths.git().attempt(&compare)?.success() {
        let (name, tip) = (&target.name, tip.short());
        finding.hint = format!("{name} has that change already: git merge {tip}, and submit again");
    }
    Ok(())
}

/// The commits that the gate has passed for other orders lately, and the merges that landed them.
pub(crate) fn commits_of_others(
    ledger: &Ledger,
    order: &Order,
    since: Timestamp,
) -> Result<BTreeSet<String>> {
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
        commits.extend(commits_between(&git, judged.base.as_deref(), &judged.commit).unwrap_or_default());
        commits.extend(other.landing.map(|landing| landing.commit.into()));
    }
    Ok(commits)
}
