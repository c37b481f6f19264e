//! Finds work in a commit that failed, or has yet to pass: other orders' changes that are on the target.
//!
//! History says which changes are an order's. The files say whether they are still there.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use counterfoil_ledger::{Session, ledger};
use counterfoil_model::error::Result;
use counterfoil_model::event::Action;
use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::scope::Scope;
use counterfoil_model::text::one_line;
use counterfoil_model::then::{PastClaim, PastSubmission};

use super::history::{Edit, History};
use crate::target;

const PASSED: [OrderState; 4] =
    [OrderState::Verified, OrderState::Waived, OrderState::Landed, OrderState::Regressed];

/// One order's changes that a commit holds.
pub(super) struct Unpassed {
    order: Id,
    state: OrderState,
    may_be_kept: bool,
    paths: Vec<String>,
}

impl Unpassed {
    pub fn reason(&self, target: &str) -> String {
        let (id, state, paths) = (&self.order, self.state, one_line(&self.paths.join(", "), 200));
        let way_out = match state {
            _ if self.may_be_kept => format!("revert that, or the operator keeps it: foil approve {id}"),
            _ if state.may_land() => format!("revert that, or land the version that passed: foil land {id}"),
            _ => "it has to pass, or be reverted".into(),
        };
        format!("{target} holds work of {id} ({state}) that has not passed: {paths}; {way_out}")
    }
}

/// An order that has passed, with the commits that its verdict covered.
struct Passed {
    order: Order,
    commits: BTreeSet<CommitId>,
}

impl Passed {
    fn covers(&self, edit: &Edit) -> bool {
        let Some(judged) = self.order.verdict.as_ref().map(|verdict| &verdict.judgement) else {
            return false;
        };
        let in_scope = || Scope::new(&self.order.spec.files).is_ok_and(|files| files.contains(&edit.path));
        self.commits.contains(edit.commit.as_str())
            && (judged.changed.contains(&edit.path)
                || (judged.changed.len() < judged.changed_total && in_scope()))
    }

    /// It took up a cancelled order's commits, and they were held to no lower standard.
    fn took_over(&self, from: &Order, submitted: &PastSubmission) -> bool {
        let order = &self.order;
        from.state == OrderState::Cancelled
            && order.claim.as_ref().is_some_and(|claim| claim.time >= submitted.time)
            && (from.spec.review.is_none() || order.spec.review.is_some() || order.waiver.is_some())
    }
}

/// A look at one commit.
struct Search<'a> {
    session: &'a Session,
    history: History,
}

/// Submitted work has a verdict and a review to wait for, and `--force` to get round them.
fn may_be_kept(order: &Order) -> bool {
    !order.past_claims.is_empty() && (order.state.is_over() || order.submission.is_none())
}

/// The first order whose work is in `commit` without having passed, for the Then of `landed`.
pub(super) fn unpassed_work(
    session: &Session,
    landed: &Order,
    commit: &CommitId,
) -> Result<Option<Unpassed>> {
    let mut others = Vec::new();
    for state in OrderState::IN_FLIGHT.into_iter().chain([OrderState::Open, OrderState::Cancelled]) {
        others.extend(session.index().orders_in(state, usize::MAX)?);
    }
    // An order that landed later may have passed only with a fix that this commit lacks.
    let since = landed.landing.as_ref().map_or(landed.filed.time, |landing| landing.time);
    others.extend(session.index().orders_moved_since(
        &landed.id,
        since,
        &[OrderState::Landed, OrderState::Regressed],
    )?);
    others.retain(|other| other.id != landed.id && !other.past_claims.is_empty());
    let mut earlier = session.index().landed_after_resubmitting()?;
    if others.is_empty() && earlier.is_empty() {
        return Ok(None);
    }
    let search = Search::of(session, commit)?;
    // One that landed long ago and is not here went with a rewrite of the target.
    earlier.retain(|other| search.passed_as(other).is_some());
    others.iter().chain(&earlier).find_map(|other| search.work_of(other).transpose()).transpose()
}

/// The act by which the operator keeps an order's work on the target, and the words to show them.
pub(crate) fn keeping(session: &Session, order: &Order, note: &str) -> Result<Option<(Action, String)>> {
    let target = target::target(session)?;
    let Some(tip) = target.tip()?.filter(|_| may_be_kept(order)) else { return Ok(None) };
    let Some(found) = Search::of(session, &tip)?.work_of(order)? else { return Ok(None) };
    let words = format!(
        "{}: {}\nIt is {}, and {} at {} holds changes of its that have not passed:\n{}Approving keeps them, and lets any Then publish them.\n",
        order.id,
        one_line(&order.spec.title, 200),
        order.state,
        target.name,
        tip.short(),
        found.paths.iter().map(|path| format!("| {}\n", one_line(path, 300))).collect::<String>(),
    );
    Ok(Some((Action::KeepWork { order: order.id.clone(), commit: tip, note: note.into() }, words)))
}

impl<'a> Search<'a> {
    fn of(session: &'a Session, commit: &CommitId) -> Result<Self> {
        Ok(Self { session, history: History::of(session.paths.git(), commit)? })
    }

    /// The commit of this history that holds what passed for the order.
    fn passed_as<'o>(&self, order: &'o Order) -> Option<&'o CommitId> {
        let landed_as = order.landing.as_ref().map(|landing| &landing.commit);
        let mut ends = order.commit().into_iter().chain(landed_as);
        ends.find(|end| PASSED.contains(&order.state) && self.history.contains(end))
    }

    fn work_of(&self, order: &Order) -> Result<Option<Unpassed>> {
        if order.spec.is_research() {
            return Ok(None);
        }
        // Each path's content before the order's first change to it, and after each of them.
        let mut versions: BTreeMap<String, (Option<String>, Vec<Option<String>>)> = BTreeMap::new();
        for edit in self.edits_of(order)? {
            versions.entry(edit.path).or_insert((edit.old, Vec::new())).1.push(edit.new);
        }
        let mut paths = Vec::new();
        for (path, (before, after)) in versions {
            if self.history.holds(&path, before.as_deref(), &after)? {
                paths.push(path);
            }
        }
        let found =
            Unpassed { order: order.id.clone(), state: order.state, may_be_kept: may_be_kept(order), paths };
        Ok(Some(found).filter(|found| !found.paths.is_empty()))
    }

    /// The order's changes in this history that no other order passed and the operator did not keep.
    fn edits_of(&self, order: &Order) -> Result<Vec<Edit>> {
        let (git, files) = (self.session.paths.git(), Scope::new(&order.spec.files).ok());
        let is_in_files = |path: &str| files.as_ref().is_some_and(|files| files.contains(path));
        let mut found: Vec<(Edit, Option<&PastSubmission>)> = Vec::new();
        // Once an order has passed, only what it submitted beside or after that commit has not.
        let passed_as = self.passed_as(order);
        let is_open = |commit: &str| {
            self.history.contains(commit)
                && passed_as.is_none_or(|end| !self.history.is_ancestor(commit, end))
        };
        for claim in &order.past_claims {
            for submitted in claim.submissions.iter().filter(|past| is_open(&past.commit)) {
                let edits = self.history.edits(submitted.base.as_deref(), &submitted.commit, None)?;
                let edits = edits.into_iter().filter(|edit| is_open(&edit.commit));
                found.extend(edits.map(|edit| (edit, Some(submitted))));
            }
            if passed_as.is_none() {
                found.extend(
                    self.unsubmitted(order, claim, &is_in_files)?.into_iter().map(|edit| (edit, None)),
                );
            }
        }
        if found.is_empty() {
            return Ok(Vec::new());
        }
        let (passed, kept) = (self.passed_beside(order)?, self.kept(order)?);
        let mut edits = Vec::new();
        for (edit, submitted) in found.into_iter().filter(|(edit, _)| !kept.contains(edit.commit.as_str())) {
            let mut is_others = false;
            for other in passed.iter().filter(|other| other.covers(&edit)) {
                // Where both orders could have made it, it is the other's only if that was handed in first.
                is_others |= match submitted.filter(|_| is_in_files(&edit.path)).zip(other.order.commit()) {
                    Some((ours, theirs)) => {
                        other.took_over(order, ours) || git.is_ancestor(theirs, &ours.commit)?
                    }
                    None => true,
                };
            }
            edits.extend((!is_others).then_some(edit));
        }
        Ok(edits)
    }

    /// Changes to its Files that reached the target during a claim, by commits that it never handed in.
    ///
    /// Git does not say who made them. They count where the worker may share the target's checkout, and
    /// otherwise only where a file is exactly as the worker submitted it, as after a squash.
    fn unsubmitted(
        &self,
        order: &Order,
        claim: &PastClaim,
        is_in_files: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Edit>> {
        let (session, git) = (self.session, self.session.paths.git());
        let (target, policy) = (target::target(session)?, session.team()?.policy);
        let submitted = claim.submissions.iter().map(|past| &past.commit);
        let elsewhere: Vec<&CommitId> = submitted.filter(|commit| !self.history.contains(commit)).collect();
        let is_apart = order.effort.attempts.iter().any(|earlier| !earlier.attempt.is_review)
            || policy.lands_by_pull_request()
            || session
                .local
                .place(&order.id)
                .is_some_and(|place| place.is_own || place.branch != Some(target.name))
            || !elsewhere.is_empty();
        let is_on_target = !is_apart || order.bypass.is_some();
        if !is_on_target && elsewhere.is_empty() {
            return Ok(Vec::new());
        }
        let mut edits = self.history.edits(claim.base.as_deref(), &self.history.tip, claim.ended)?;
        edits.retain(|edit| {
            let is_as_submitted =
                |commit: &&CommitId| git.object(commit, &edit.path).is_ok_and(|blob| blob == edit.new);
            is_in_files(&edit.path) && (is_on_target || elsewhere.iter().any(is_as_submitted))
        });
        Ok(edits)
    }

    fn passed_beside(&self, order: &Order) -> Result<Vec<Passed>> {
        let git = self.session.paths.git();
        let others = self.session.index().orders_moved_since(&order.id, order.filed.time, &PASSED)?;
        let with_commits = |other: Order| {
            let judged = &other.verdict.as_ref().filter(|_| other.id != order.id)?.judgement;
            let range = git.commits_between(judged.base.as_deref(), &judged.commit).unwrap_or_default();
            let commits =
                range.into_iter().chain(other.landing.iter().map(|landing| landing.commit.clone())).collect();
            Some(Passed { order: other, commits })
        };
        Ok(others.into_iter().filter(|other| !other.spec.is_research()).filter_map(with_commits).collect())
    }

    /// The commits that the operator has accepted for this order, by a signed event.
    fn kept(&self, order: &Order) -> Result<HashSet<CommitId>> {
        let Some(mark) = &order.kept else { return Ok(HashSet::new()) };
        match self.session.signed_event(&mark.event)?.event.action {
            Action::KeepWork { order: id, commit, .. } if id == order.id => Ok(HashSet::from_iter(
                self.session.paths.git().commits_between(None, &commit).unwrap_or_default(),
            )),
            _ => Err(ledger::index_mismatch()),
        }
    }
}
