//! Rules for an order's worker: claiming, submitting, and giving up.

use super::{Result, Transaction, check_commit, check_length, check_pins, require, wrong_state};
use crate::error::{ErrorCode, Refusal};
use crate::event::{Blocker, ClaimStart, Pins, SubmittedWork};
use crate::id::Id;
use crate::macros::refusal;
use crate::order::{Claim, Order, OrderState, Submission};
use crate::team::{MemberName, Team};
use crate::then::{PastClaim, PastSubmission};

/// Whether `agent` could claim the order now.
pub fn may_claim(order: &Order, agent: &MemberName, team: &Team) -> Result {
    let id = &order.id;
    if let Some(worker) =
        order.worker().filter(|_| !order.state.is_over() && order.state != OrderState::Halted)
    {
        let hint = if worker == agent { "it is yours already" } else { "foil ready lists what is free" };
        return Err(Refusal::new(ErrorCode::AlreadyClaimed, format!("{id} is claimed by {worker}"), hint));
    }
    require(order.state == OrderState::Open, || wrong_state(order, "claim"))?;
    if let Some(first) = order.waiting_for.first() {
        let message = format!("{id} comes after {first}, which has not landed");
        return Err(Refusal::new(ErrorCode::NotReady, message, format!("foil wait {first} --until landed")));
    }
    if let Some(to) = order.to.as_ref().filter(|to| *to != agent) {
        let hint = format!("{to} or its author can hand it over: foil route {id} {agent} -m \"…\"");
        return Err(Refusal::new(ErrorCode::NotYours, format!("{id} is addressed to {to}"), hint));
    }
    may_work(order, agent, team)
}

fn may_work(order: &Order, agent: &MemberName, team: &Team) -> Result {
    require(order.spec.review.as_deref() != Some(agent.as_str()), || {
        let message = format!("{agent} reviews \"{}\", and so cannot work on it", order.spec.title);
        Refusal::new(ErrorCode::OwnReview, message, "someone else has to do the work, or the review")
    })?;
    let is_own = order.author() == agent && team.operator() != agent;
    require(!is_own || team.policy.self_order(), || {
        let message = "policy forbids working on an order that you wrote";
        Refusal::new(ErrorCode::SelfOrdered, message, "ask a teammate or the operator to file it")
    })
}

impl Transaction<'_> {
    pub(super) fn check_worker(&self, order: &Order, name: &MemberName) -> Result {
        self.check_recipient(name)?;
        may_work(order, name, self.team)
    }

    pub(super) fn claim(&mut self, id: &Id, start: &ClaimStart) -> Result {
        let mut order = self.order(id)?;
        may_claim(&order, self.actor(), self.team)?;
        start_claim(&mut order, self.actor(), start, self.event.time)?;
        self.move_to(order, OrderState::Claimed, "")
    }

    pub(super) fn repin(&mut self, id: &Id, pins: &Pins) -> Result {
        let mut order = self.order(id)?;
        require(!order.state.is_over(), || wrong_state(&order, "pin the Inputs of"))?;
        if order.worker() != Some(self.actor()) {
            may_claim(&order, self.actor(), self.team)?;
        }
        check_pins(Some(pins))?;
        order.pins = Some(pins.clone());
        // Work that was judged against the old Inputs has to be submitted again.
        if order.state == OrderState::InReview || order.state.may_land() {
            order.clear_submission();
            return self.move_to(order, OrderState::Claimed, "its Inputs changed");
        }
        self.put(order)
    }

    pub(super) fn submit(&mut self, id: &Id, claim: u32, work: &SubmittedWork) -> Result {
        let mut order = self.order(id)?;
        let is_stopped =
            order.state.is_over() || matches!(order.state, OrderState::Halted | OrderState::Blocked);
        require(!is_stopped, || wrong_state(&order, "submit"))?;
        let has_claim =
            order.claim.as_ref().is_some_and(|held| held.worker == *self.actor() && held.number == claim);
        require(has_claim, || match order.worker() {
            _ if order.workers.iter().any(|worker| worker == self.actor()) => {
                refusal!(ClaimSuperseded, "your claim on {id} has ended", "foil log {id}")
            }
            Some(worker) => {
                refusal!(NotYours, "{id} is claimed by {worker}", "foil ready")
            }
            None => wrong_state(&order, "submit"),
        })?;
        self.check_work(work)?;
        record_submission(&mut order, work, self.event.time);
        self.move_to(order, OrderState::Submitted, "")
    }

    pub(super) fn check_work(&self, work: &SubmittedWork) -> Result {
        [&work.commit].into_iter().chain(&work.since).try_for_each(|commit| check_commit(commit))?;
        work.report.as_deref().map_or(Ok(()), |report| self.check_listed(report))
    }

    /// Loads an order that the actor may stop or pass on.
    fn stoppable_order(&self, id: &Id, step: &str) -> Result<Order> {
        let order = self.order(id)?;
        require(!order.state.is_over() && order.hold.is_none(), || wrong_state(&order, step))?;
        let me = Some(self.actor());
        let owner = order.worker().or(order.to.as_ref());
        let is_its_reviewer = order.state == OrderState::InReview
            && order.spec.review.as_deref() == Some(self.actor().as_str());
        let is_party = owner == me || owner.is_none() || is_its_reviewer || Some(order.author()) == me;
        require(is_party || self.is_operator(), || {
            let (owner, author) = (owner.unwrap_or_default(), order.author());
            let hint = format!("foil send {author} --reply-to {id} -m \"…\"");
            Refusal::new(ErrorCode::NotYours, format!("{id} is with {owner}, so you cannot {step} it"), hint)
        })?;
        Ok(order)
    }

    /// A halt waits for the author or the operator: the worker cannot end it by passing the order on.
    fn transferable_order(&self, id: &Id, step: &str) -> Result<Order> {
        let order = self.stoppable_order(id, step)?;
        if order.state == OrderState::Halted {
            self.author_or_operator(&order, step)?;
        }
        Ok(order)
    }

    pub(super) fn halt(&mut self, id: &Id, note: &str) -> Result {
        let order = self.stoppable_order(id, "halt")?;
        self.move_to(order, OrderState::Halted, note)
    }

    pub(super) fn route(&mut self, id: &Id, to: &MemberName, note: &str) -> Result {
        let mut order = self.transferable_order(id, "route")?;
        self.check_worker(&order, to)?;
        order.to = Some(to.clone());
        self.reopen(order, note)
    }

    pub(super) fn requeue(&mut self, id: &Id, blocker: &Blocker) -> Result {
        let mut order = self.transferable_order(id, "requeue")?;
        match blocker {
            Blocker::Note(note) => check_length(note)?,
            Blocker::Unknown(kind) => check_length(&kind.to_string())?,
            Blocker::Order(other) => {
                let state = self.order(other)?.state;
                require(other != id, || refusal!(BadBlocker, "an order cannot block itself"))?;
                require(!state.is_over(), || {
                    let message = format!("{other} is {state}, so it will not land later");
                    let hint = "name an order that has yet to land, or say in words what is missing";
                    Refusal::new(ErrorCode::BlockerClosed, message, hint)
                })?;
            }
        }
        self.drop_claim(&mut order);
        order.blocker = Some(blocker.clone());
        self.move_to(order, OrderState::Blocked, "")
    }

    pub(super) fn release(&mut self, id: &Id) -> Result {
        let order = self.transferable_order(id, "release")?;
        if order.worker() != Some(self.actor()) {
            self.author_or_operator(&order, "release")?;
        }
        require(order.state != OrderState::Open, || {
            refusal!(WrongState, "nobody has claimed {id}", "it is open already")
        })?;
        self.reopen(order, "released")
    }

    pub(super) fn resume(&mut self, id: &Id) -> Result {
        let order = self.order(id)?;
        let is_stopped = matches!(order.state, OrderState::Halted | OrderState::Blocked);
        require(is_stopped && order.hold.is_none(), || wrong_state(&order, "resume"))?;
        self.author_or_operator(&order, "resume")?;
        self.reopen(order, "resumed")
    }

    pub(super) fn reopen(&mut self, mut order: Order, note: &str) -> Result {
        if self.author_or_operator(&order, "reopen").is_ok() {
            order.checks_base = None;
        }
        self.drop_claim(&mut order);
        // Otherwise an order that was taken back from a revoked agent would wait for nobody.
        order.to.take_if(|to| self.team.recipient(to).is_err());
        self.move_to(order, OrderState::Open, note)
    }

    fn drop_claim(&mut self, order: &mut Order) {
        if let Some(claim) = order.claim.take() {
            self.notify(&claim.worker, &order.id);
        }
        order.blocker = None;
        order.cancelled_deps.retain(|id| order.waiting_for.contains(id));
        order.clear_submission();
    }
}

/// Starts a new claim, which supersedes any other.
pub(super) fn start_claim(
    order: &mut Order,
    worker: &MemberName,
    start: &ClaimStart,
    time: jiff::Timestamp,
) -> Result {
    start.base.as_deref().map_or(Ok(()), check_commit)?;
    check_pins(start.pins.as_ref())?;
    order.claims += 1;
    order.end_claim(time);
    order.past_claims.push(PastClaim { base: start.base.clone(), ended: None, submissions: Vec::new() });
    order.checks_base = order.checks_base.take().or_else(|| start.base.clone());
    order.claim =
        Some(Claim { worker: worker.clone(), number: order.claims, base: start.base.clone(), time });
    order.self_ordered |= order.author() == worker;
    order.pins = order.pins.take().or_else(|| start.pins.clone());
    order.blocker = None;
    if !order.workers.iter().any(|known| known == worker) {
        order.workers.push(worker.clone());
    }
    order.clear_submission();
    Ok(())
}

pub(super) fn record_submission(order: &mut Order, work: &SubmittedWork, time: jiff::Timestamp) {
    order.clear_submission();
    if let Some(claim) = order.past_claims.last_mut() {
        let base = work.since.clone().or_else(|| claim.base.clone());
        claim.submissions.push(PastSubmission { base, commit: work.commit.clone(), time });
    }
    order.submissions += 1;
    order.submission = Some(Submission { number: order.submissions, work: work.clone(), approved: None });
}
