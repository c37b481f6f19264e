//! Finds other orders' changes in a commit that have failed the gate, or have not passed it yet.
//!
//! The history shows which changes belong to an order. The files show whether they are still present.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use counterfoil_ledger::Ledger;
use counterfoil_ledger::ledger::index_mismatch;
use counterfoil_model::error::Result;
use counterfoil_model::event::Action;
use counterfoil_model::id::{CommitId, Id};
use counterfoil_model::log::OrLog;
use counterfoil_model::order::{Order, OrderState, Verdict};
use counterfoil_model::scope::Scope;
use counterfoil_model::text::one_line;
use counterfoil_model::then::{PastClaim, PastSubmission};

use super::history::{Edit, History};
use crate::orders::base::{self, PASSED};
use crate::target;

/// One order's changes that a commit contains.
pub(super) struct UnpassedWork {
    order: Id,
    state: OrderState,
    may_be_kept: bool,
    paths: Vec<String>,
}

impl UnpassedWork {
    pub fn reason(&self, target: &str) -> String {
        let (id, state, paths) = (&self.order, self.state, one_line(&self.paths.join(", "), 200));
        let next_step = match state {
            _ if self.may_be_kept => {
                format!("revert that work, or ask the operator to accept it: foil approve {id}")
            }
            _ if state.may_land() => {
                format!("revert that work, or land the version that passed: foil land {id}")
            }
            _ => "it has to pass, or be reverted".into(),
        };
        format!("{target} contains work of {id} ({state}) that has not passed: {paths}; {next_step}")
    }
}

/// An order that has passed, with the commits that its verdict covered.
struct PassedOrder {
    order: Order,
    commits: BTreeSet<CommitId>,
}

impl PassedOrder {
    fn covers(&self, edit: &Edit) -> bool {
        let Some(Verdict { evaluation, .. }) = &self.order.verdict else { return false };
        let in_scope = || Scope::new(&self.order.spec.files).is_ok_and(|files| files.contains(&edit.path));
        self.commits.contains(edit.commit.as_str())
            && (evaluation.changed.contains(&edit.path)
                || (evaluation.changed.len() < evaluation.changed_total && in_scope()))
    }

    /// Whether it took over a cancelled order's commits, with review requirements at least as strict.
    fn took_over(&self, from: &Order, submitted: &PastSubmission) -> bool {
        let order = &self.order;
        from.state == OrderState::Cancelled
            && order.claim.as_ref().is_some_and(|claim| claim.time >= submitted.time)
            && (from.spec.review.is_none() || order.spec.review.is_some() || order.waiver.is_some())
    }
}

/// A search of one commit's history.
struct Search<'a> {
    ledger: &'a Ledger,
    history: History,
}

/// Submitted work cannot simply be kept: it has to wait for its verdict and review, or be forced.
fn may_be_kept(order: &Order) -> bool {
    !order.past_claims.is_empty() && (order.state.is_over() || order.submission.is_none())
}

/// The first order whose work is in `commit` without having passed, for the Then of `landed`.
pub(super) fn unpassed_work(
    ledger: &Ledger,
    landed: &Order,
    commit: &CommitId,
) -> Result<Option<UnpassedWork>> {
    let mut others = base::in_states(ledger, &OrderState::IN_FLIGHT)?;
    others.extend(base::in_states(ledger, &[OrderState::Open, OrderState::Cancelled])?);
    // An order that landed later may have passed only with a fix that this commit lacks.
    let since = landed.landing.as_ref().map_or(landed.filed.time, |landing| landing.time);
    let landed_states = [OrderState::Landed, OrderState::Regressed];
    others.extend(ledger.index().orders_moved_since(&landed.id, since, &landed_states)?);
    others.retain(|other| other.id != landed.id && !other.past_claims.is_empty());
    let mut earlier = ledger.index().landed_after_resubmitting()?;
    if others.is_empty() && earlier.is_empty() {
        return Ok(None);
    }
    let search = Search::of(ledger, commit)?;
    // If an order's landed commit is not in this history, the target was rewritten without it.
    earlier.retain(|other| search.passed_as(other).is_some());
    others.iter().chain(&earlier).find_map(|other| search.work_of(other).transpose()).transpose()
}

/// The action by which the operator keeps an order's work on the target, and the text to show them.
pub(crate) fn keep_action(ledger: &Ledger, order: &Order, note: &str) -> Result<Option<(Action, String)>> {
    let target = target::current(ledger)?;
    let Some(tip) = target.tip()?.filter(|_| may_be_kept(order)) else { return Ok(None) };
    let Some(found) = Search::of(ledger, &tip)?.work_of(order)? else { return Ok(None) };
    let text = format!(
        "{}: {}\nIt is {}, and {} at {} contains changes from it that have not passed:\n{}Approving keeps them, and lets any Then publish them.\n",
        order.id,
        one_line(&order.spec.title, 200),
        order.state,
        target.name,
        tip.short(),
        found.paths.iter().map(|path| format!("| {}\n", one_line(path, 300))).collect::<String>(),
    );
    Ok(Some((Action::KeepWork { order: order.id.clone(), commit: tip, note: note.into() }, text)))
}

impl<'a> Search<'a> {
    fn of(ledger: &'a Ledger, commit: &CommitId) -> Result<Self> {
        Ok(Self { ledger, history: History::of(ledger.paths.git(), commit)? })
    }

    /// The commit in this history that contains the order's passed work.
    fn passed_as<'o>(&self, order: &'o Order) -> Option<&'o CommitId> {
        let landed_as = order.landing.as_ref().map(|landing| &landing.commit);
        let mut ends = order.commit().into_iter().chain(landed_as);
        ends.find(|end| PASSED.contains(&order.state) && self.history.contains(end))
    }

    fn work_of(&self, order: &Order) -> Result<Option<UnpassedWork>> {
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
            if self.history.retains_change(&path, before.as_deref(), &after)? {
                paths.push(path);
            }
        }
        let (id, state, may_be_kept) = (order.id.clone(), order.state, may_be_kept(order));
        Ok((!paths.is_empty()).then_some(UnpassedWork { order: id, state, may_be_kept, paths }))
    }

    /// The order's changes in this history that no other order passed and the operator did not keep.
    fn edits_of(&self, order: &Order) -> Result<Vec<Edit>> {
        let (git, files) = (self.ledger.paths.git(), Scope::new(&order.spec.files).ok());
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
                let edits = self.unsubmitted(order, claim, &is_in_files)?;
                found.extend(edits.into_iter().map(|edit| (edit, None)));
            }
        }
        if found.is_empty() {
            return Ok(Vec::new());
        }
        let (passed, kept) = (self.other_passed_orders(order)?, self.kept(order)?);
        let mut edits = Vec::new();
        for (edit, submitted) in found.into_iter().filter(|(edit, _)| !kept.contains(edit.commit.as_str())) {
            let mut belongs_to_other = false;
            for other in passed.iter().filter(|other| other.covers(&edit)) {
                // If either order could have made it, it is the other's only if that one was submitted first.
                belongs_to_other |= match (submitted, other.order.commit()) {
                    (Some(ours), Some(theirs)) if is_in_files(&edit.path) => {
                        other.took_over(order, ours) || git.is_ancestor(theirs, &ours.commit)?
                    }
                    _ => true,
                };
            }
            edits.extend((!belongs_to_other).then_some(edit));
        }
        Ok(edits)
    }

    /// Changes to the order's Files that reached the target during a claim, in commits that were never
    /// submitted.
    ///
    /// Git does not say who made them. They count if the worker may share the target's checkout, and otherwise
    /// only if a file is exactly as the worker submitted it, as after a squash.
    fn unsubmitted(
        &self,
        order: &Order,
        claim: &PastClaim,
        is_in_files: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Edit>> {
        let (ledger, git) = (self.ledger, self.ledger.paths.git());
        let (target, policy) = (target::current(ledger)?, ledger.team()?.policy);
        let submitted = claim.submissions.iter().map(|past| &past.commit);
        let elsewhere: Vec<&CommitId> = submitted.filter(|commit| !self.history.contains(commit)).collect();
        let location = ledger.local.place(&order.id);
        let works_elsewhere = order.effort.attempts.iter().any(|earlier| !earlier.attempt.is_review)
            || policy.lands_by_pull_request()
            || location.is_some_and(|location| location.is_own || location.branch != Some(target.name))
            || !elsewhere.is_empty();
        let is_on_target = !works_elsewhere || order.bypass.is_some();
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

    fn other_passed_orders(&self, order: &Order) -> Result<Vec<PassedOrder>> {
        let others = self.ledger.index().orders_moved_since(&order.id, order.filed.time, &PASSED)?;
        let passed = |order| PassedOrder { commits: base::verdict_commits(self.ledger, &order), order };
        Ok(others.into_iter().filter(|other| other.id != order.id).map(passed).collect())
    }

    /// The commits that the operator has accepted for this order, by a signed event.
    fn kept(&self, order: &Order) -> Result<HashSet<CommitId>> {
        let Some(mark) = &order.kept else { return Ok(HashSet::new()) };
        match self.ledger.signed_event(&mark.event)?.event.action {
            Action::KeepWork { order: id, commit, .. } if id == order.id => {
                let commits = self.ledger.paths.git().commits_between(None, &commit);
                Ok(commits.or_log("list the kept commits").into_iter().flatten().collect())
            }
            _ => Err(index_mismatch()),
        }
    }
}
