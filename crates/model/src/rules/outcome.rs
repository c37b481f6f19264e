//! Rules for what becomes of submitted work: verdict, review, landing and recheck.

use super::{Result, Transaction, check_commit, require, wrong_state};
use crate::error::{ErrorCode, Refusal};
use crate::event::Blocker;
use crate::id::{CommitId, Id};
use crate::macros::refusal;
use crate::order::{Hold, Landing, Order, OrderState, Review, Verdict};
use crate::verdict::{Evaluation, Finding, FindingCode};

const REMEMBERED_RED_COMMITS: usize = 16;

/// Where green work goes next.
pub(super) fn after_green(order: &Order) -> OrderState {
    if order.spec.review.is_some() { OrderState::InReview } else { OrderState::Verified }
}

fn check_current(order: &Order, commit: &CommitId, number: Option<u32>) -> Result {
    let is_current = order.submission.as_ref().is_some_and(|submission| {
        submission.work.commit == *commit && number.is_none_or(|number| number == submission.number)
    });
    require(is_current, || {
        let now = order.commit().map_or("nothing", CommitId::short);
        let message =
            format!("{} was submitted again since {}: it is now at {now}", order.id, commit.short());
        Refusal::new(ErrorCode::CommitMoved, message, format!("look again: foil show {}", order.id))
    })
}

impl Transaction<'_> {
    pub(super) fn verdict(&mut self, id: &Id, number: u32, evaluation: &Evaluation, receipt: &str) -> Result {
        let mut order = self.order(id)?;
        require(order.state == OrderState::Submitted, || wrong_state(&order, "evaluate"))?;
        let commit = evaluation.commit.clone();
        check_current(&order, &commit, Some(number))?;
        evaluation.base.as_deref().map_or(Ok(()), check_commit)?;
        self.check_listed(receipt)?;
        let findings = &evaluation.findings;
        let can_pass = findings.iter().all(Finding::needs_operator);
        for proof in evaluation.proofs.iter().filter(|_| can_pass).map(|nonce| crate::order::proof_id(nonce))
        {
            require(self.records.linked_to(&proof).iter().all(|user| user == id), || {
                refusal!(ProofUsed, "another order has used that proof just now", "foil gate {id}")
            })?;
            if !order.proofs.contains(&proof) {
                order.proofs.push(proof);
            }
        }
        let was_red = order.red_commits.contains(&commit);
        // A report is not part of the commit, so a better one on the same commit is no flake.
        let can_flake = !order.spec.is_research();
        if can_flake && !was_red && findings.iter().any(|finding| finding.code == FindingCode::CheckFailed) {
            order.red_commits.insert(0, commit);
            order.red_commits.truncate(REMEMBERED_RED_COMMITS);
        }
        if let Some(past) = order.past_claims.last_mut().and_then(|claim| claim.submissions.last_mut()) {
            past.base = evaluation.base.clone();
        }
        order.verdict = Some(Verdict {
            evaluation: evaluation.clone(),
            mark: self.event_ref("")?,
            receipt: receipt.into(),
            flaky: was_red && findings.is_empty(),
            weakening_approved: None,
        });
        let approved = order.submission.as_ref().and_then(|submission| submission.approved.clone());
        let state = if findings.is_empty() {
            after_green(&order)
        } else if approved.is_some() {
            order.waiver = approved;
            OrderState::Waived
        } else if findings.iter().all(Finding::needs_operator) {
            order.hold = Some(Hold { forced: None, before: OrderState::Rejected, mark: self.event_ref("")? });
            OrderState::Halted
        } else {
            OrderState::Rejected
        };
        self.move_to(order, state, "")
    }

    pub(super) fn review(
        &mut self,
        id: &Id,
        (commit, number): (&CommitId, u32),
        pass: bool,
        note: &str,
    ) -> Result {
        let mut order = self.order(id)?;
        let reviewer = order.spec.review.clone().ok_or_else(|| {
            refusal!(NoReview, "{id} names no reviewer", "the gate alone decides this order")
        })?;
        require(!order.workers.iter().any(|worker| worker == self.actor()), || {
            refusal!(OwnReview, "you worked on {id}, so you cannot review it", "foil wait {id}")
        })?;
        require(reviewer == *self.actor(), || {
            let hint = format!("{} can name another reviewer: foil amend", order.author());
            Refusal::new(ErrorCode::NotYours, format!("{id} is reviewed by {reviewer}"), hint)
        })?;
        require(order.state == OrderState::InReview, || wrong_state(&order, "review"))?;
        check_current(&order, commit, Some(number))?;
        order.review = Some(Review { commit: commit.clone(), pass, mark: self.event_ref(note)? });
        self.move_to(order, if pass { OrderState::Verified } else { OrderState::Rejected }, note)
    }

    fn landable_order(&self, id: &Id, commit: &CommitId) -> Result<Order> {
        let order = self.order(id)?;
        require(order.state.may_land(), || wrong_state(&order, "land"))?;
        check_current(&order, commit, None)?;
        Ok(order)
    }

    pub(super) fn land(&mut self, id: &Id, commit: &CommitId, landed_as: &CommitId) -> Result {
        let mut order = self.landable_order(id, commit)?;
        check_commit(landed_as)?;
        order.landing = Some(Landing { commit: landed_as.clone(), time: self.event.time });
        self.move_to(order, OrderState::Landed, "")?;
        for mut waiting in self.dependants(id) {
            waiting.waiting_for.retain(|other| other != id);
            let was_blocker =
                waiting.blocker.take_if(|blocker| *blocker == Blocker::Order(id.clone())).is_some();
            if let Some(hold) =
                waiting.hold.as_mut().filter(|hold| was_blocker && hold.before == OrderState::Blocked)
            {
                hold.before = OrderState::Open;
            }
            if (was_blocker && waiting.state == OrderState::Blocked) || waiting.is_ready() {
                self.move_to(waiting, OrderState::Open, &format!("{id} landed"))?;
            } else {
                self.put(waiting)?;
            }
        }
        self.close_requests(id, |_| true)
    }

    pub(super) fn land_failed(&mut self, id: &Id, commit: &CommitId, findings: &[Finding]) -> Result {
        let mut order = self.landable_order(id, commit)?;
        order.later_findings = findings.to_vec();
        order.waiver = None;
        self.move_to(order, OrderState::Rejected, "it could not land")
    }

    pub(super) fn arrived(&mut self, id: &Id, commit: &CommitId) -> Result {
        let mut order = self.order(id)?;
        require(!order.state.has_landed(), || wrong_state(&order, "flag"))?;
        let target = self.team.policy.target();
        order.bypass = Some(self.event_ref(&format!("{} reached {target} unverified", commit.short()))?);
        self.put(order)
    }

    pub(super) fn recheck(&mut self, id: &Id, findings: &[Finding]) -> Result {
        let mut order = self.order(id)?;
        require(order.state.has_landed(), || wrong_state(&order, "recheck"))?;
        order.later_findings = findings.to_vec();
        self.move_to(order, if findings.is_empty() { OrderState::Landed } else { OrderState::Regressed }, "")
    }
}
