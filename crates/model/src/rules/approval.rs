//! Rules for asking, forcing and answering.

use super::outcome::after_green;
use super::work::{record_submission, start_claim};
use super::{Result, Transaction, check_length, require, wrong_state};
use crate::describe;
use crate::error::{ErrorCode, Refusal};
use crate::event::{Action, ClaimStart, ForcedStep, RequestKind};
use crate::id::{Id, IdKind};
use crate::macros::refusal;
use crate::order::{EventRef, Hold, Order, OrderState};
use crate::request::{self, Request};
use crate::scope::Scope;
use crate::unknown::needs_upgrade;

impl Transaction<'_> {
    pub(super) fn ask(&mut self, id: &Id, note: &str, kind: &RequestKind) -> Result {
        self.check_unused(id, IdKind::Request)?;
        let mut to = self.team.operator().clone();
        match kind {
            RequestKind::Permission { command, .. } => check_length(command.as_deref().unwrap_or(""))?,
            RequestKind::Scope { order: id, paths } => {
                let order = self.order(id)?;
                require(!order.state.is_over(), || wrong_state(&order, "widen"))?;
                require(order.worker() == Some(self.actor()), || {
                    refusal!(NotYours, "only its worker can ask to widen {id}", "claim it first")
                })?;
                require(!order.spec.is_research(), || {
                    refusal!(
                        NotAllowed,
                        "{id} is research, and changes no file",
                        "a change needs an order of its own"
                    )
                })?;
                Scope::new(paths).map_err(|bad| Refusal::new(ErrorCode::BadPath, bad.to_string(), ""))?;
                if !order.self_ordered && self.check_recipient(order.author()).is_ok() {
                    to = order.author().clone();
                }
            }
            RequestKind::Act { act } => match &**act {
                Action::Amend { order, terms } => {
                    self.author_or_operator(&self.order(order)?, "amend")?;
                    self.check_listed(&terms.text)?;
                }
                Action::Enrol { .. }
                | Action::Rotate { .. }
                | Action::Revoke { .. }
                | Action::Policy { .. }
                | Action::Repair { .. }
                | Action::Ack { .. }
                | Action::Unknown => {}
                _ => {
                    return Err(refusal!(ActionNotAllowed, "that action cannot be requested"));
                }
            },
            RequestKind::Unknown(kind) => check_length(&kind.to_string())?,
        }
        let (state, asked) = (request::State::Waiting, self.event_ref(note)?);
        let (id, kind, is_for_operator) = (id.clone(), kind.clone(), to == *self.team.operator());
        let request = Request { id, state, to, is_for_operator, kind, asked, answer: None, used: None };
        self.put(request.clone())?;
        self.sync_then_request(&request)
    }

    fn waiting_request(&self, id: &Id) -> Result<Request> {
        let request = self.request(id)?;
        let state = request.state;
        require(state == request::State::Waiting, || {
            refusal!(WrongState, "{id} is {state} already", "a new question needs a new request")
        })?;
        Ok(request)
    }

    pub(super) fn answer(&mut self, id: &Id, approve: bool, note: &str) -> Result {
        let mut request = self.waiting_request(id)?;
        if request.to != *self.actor() {
            // A later version may put its kind of request to an agent. Here it goes on waiting.
            if matches!(request.kind, RequestKind::Unknown(_)) {
                return Ok(());
            }
            self.operator_only("answer that request")?;
        }
        request.answer = Some(self.event_ref(note)?);
        request.state = if approve { request::State::Approved } else { request::State::Denied };
        self.notify(&request.asked.by, id);
        self.put(request.clone())?;
        self.sync_then_request(&request)?;
        match &request.kind {
            _ if !approve => Ok(()),
            RequestKind::Permission { .. } => Ok(()),
            RequestKind::Scope { order, paths } => {
                let mut order = self.order(order)?;
                require(self.is_operator() || !order.self_ordered, || wrong_state(&order, "widen your own"))?;
                let new: Vec<_> =
                    paths.iter().filter(|path| !order.spec.files.contains(path)).cloned().collect();
                order.spec.files.extend(new);
                self.put(order)
            }
            RequestKind::Act { act } => match &**act {
                Action::Amend { order, terms } => self.replace_terms(self.order(order)?, terms),
                Action::Unknown => Err(needs_upgrade(format!("what {id} asks for"))),
                other => self.apply(other),
            },
            RequestKind::Unknown(kind) => Err(needs_upgrade(format!("requests for {}", kind.name()))),
        }
    }

    pub(super) fn withdraw(&mut self, id: &Id, note: &str) -> Result {
        let mut request = self.waiting_request(id)?;
        if request.asked.by != *self.actor() {
            self.operator_only("withdraw another's request")?;
        }
        request.state = request::State::Cancelled;
        request.answer = Some(self.event_ref(note)?);
        self.put(request.clone())?;
        self.sync_then_request(&request)
    }

    pub(super) fn use_approval(&mut self, id: &Id) -> Result {
        let mut request = self.request(id)?;
        let (asker, state) = (&request.asked.by, request.state);
        require(asker == self.actor(), || {
            refusal!(NotYours, "{id} was asked by {asker}", "ask for yourself: foil ask")
        })?;
        require(state == request::State::Approved, || {
            refusal!(NotApproved, "{id} is {state}", "an approval can be used once: ask again")
        })?;
        request.state = request::State::Used;
        request.used = Some(self.event_ref("")?);
        self.put(request)
    }

    pub(super) fn force(&mut self, id: &Id, step: &ForcedStep, reason: &str) -> Result {
        let mut order = self.order(id)?;
        match step {
            ForcedStep::Claim { start } => {
                start_claim(&mut order.clone(), self.actor(), start, self.event.time)?
            }
            ForcedStep::Submit { work } => self.check_work(work)?,
            ForcedStep::Route { to } => self.check_recipient(to)?,
            ForcedStep::Land => {}
            ForcedStep::Unknown(kind) => check_length(&kind.to_string())?,
        }
        if order.state.is_over() {
            let (actor, step) = (self.actor(), describe::step(step));
            order.bypass =
                Some(self.event_ref(&format!(
                    "{actor} tried to force {step} after the order was closed: {reason}"
                ))?);
            return self.put(order);
        }
        let before = order.hold.as_ref().map_or(order.state, |hold| hold.before);
        order.hold = Some(Hold { forced: Some(step.clone()), before, mark: self.event_ref(reason)? });
        self.move_to(order, OrderState::Halted, reason)
    }

    /// The operator's answer to a forced step, or to findings that halt.
    pub(super) fn answer_hold(&mut self, id: &Id, question: &Id, approve: bool, note: &str) -> Result {
        self.operator_only("answer a halted order")?;
        let mut order = self.order(id)?;
        let hold = order.hold.take().filter(|hold| hold.mark.event == *question).ok_or_else(|| {
            refusal!(QuestionChanged, "{id} no longer waits for that answer", "foil show {id}")
        })?;
        let approval = self.event_ref(if note.is_empty() { &hold.mark.note } else { note })?;
        let state = match &hold.forced {
            _ if !approve => hold.before,
            Some(ForcedStep::Route { to }) => {
                order.to = Some(to.clone());
                return self.reopen(order, note);
            }
            Some(step) => apply_forced_step(&mut order, step, &hold, approval)?,
            None => {
                if let Some(verdict) = &mut order.verdict {
                    verdict.weakening_approved = Some(approval);
                }
                after_green(&order)
            }
        };
        self.notify(&hold.mark.by, id);
        self.move_to(order, state, note)
    }
}

/// Takes the one step that the operator approved, and returns the state that it leads to.
fn apply_forced_step(
    order: &mut Order,
    step: &ForcedStep,
    hold: &Hold,
    approval: EventRef,
) -> Result<OrderState> {
    let forcer = &hold.mark.by;
    match step {
        ForcedStep::Route { .. } => Ok(OrderState::Open),
        ForcedStep::Unknown(kind) => Err(needs_upgrade(format!("the step {}", kind.name()))),
        ForcedStep::Claim { start } => {
            start_claim(order, forcer, start, approval.time).map(|()| OrderState::Claimed)
        }
        ForcedStep::Submit { work } => {
            if order.worker() != Some(forcer) {
                let start = ClaimStart { base: work.since.clone(), pins: None };
                start_claim(order, forcer, &start, approval.time)?;
            }
            let is_same_work = order.submission.as_ref().is_some_and(|known| known.work == *work);
            if is_same_work && !order.findings().is_empty() {
                order.waiver = Some(approval);
                return Ok(OrderState::Waived);
            }
            record_submission(order, work, approval.time);
            if let Some(submission) = &mut order.submission {
                submission.approved = Some(approval);
            }
            Ok(OrderState::Submitted)
        }
        ForcedStep::Land if hold.before.may_land() => Ok(hold.before),
        ForcedStep::Land => {
            require(order.submission.is_some(), || {
                let id = &order.id;
                refusal!(NoSubmission, "{id} has no submitted commit to land", "foil deny {id}")
            })?;
            order.waiver = Some(approval);
            Ok(OrderState::Waived)
        }
    }
}
