//! Rules for asking, forcing and answering.

use super::outcome::after_green;
use super::work::{hand_to, take_submission};
use super::{Outcome, Turn, check_length, require, wrong_state};
use crate::describe;
use crate::error::{ErrorCode, Refusal};
use crate::event::{Action, ClaimStart, ForcedStep, RequestKind};
use crate::id::{Id, IdKind};
use crate::order::{EventRef, Hold, Order, OrderState};
use crate::request::{self, Request};
use crate::scope::Scope;
use crate::unknown::needs_upgrade;

impl Turn<'_> {
    pub(super) fn ask(&mut self, id: &Id, note: &str, wish: &RequestKind) -> Outcome {
        self.check_unused(id, IdKind::Request)?;
        let mut to = self.team.operator().clone();
        match wish {
            RequestKind::Permission { command, .. } => check_length(command.as_deref().unwrap_or(""))?,
            RequestKind::Scope { order, paths } => {
                let order = self.order(order)?;
                require(!order.state.is_over(), || wrong_state(&order, "widen"))?;
                require(order.worker() == Some(self.actor()), || {
                    Refusal::new(
                        ErrorCode::NotYours,
                        format!("only its worker can ask to widen {}", order.id),
                        "claim it first",
                    )
                })?;
                require(!order.spec.is_research(), || {
                    let message = format!("{} is research, and changes no file", order.id);
                    Refusal::new(ErrorCode::NotAllowed, message, "a change needs an order of its own")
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
                    return Err(Refusal::new(
                        ErrorCode::ActionNotAllowed,
                        "that act cannot be asked for",
                        "",
                    ));
                }
            },
            RequestKind::Unknown(kind) => check_length(&kind.to_string())?,
        }
        let (state, asked) = (request::State::Waiting, self.mark(note)?);
        let (id, wish, is_for_operator) = (id.clone(), wish.clone(), to == *self.team.operator());
        let request = Request { id, state, to, is_for_operator, wish, asked, answer: None, used: None };
        self.put(request.clone())?;
        self.follow_then_request(&request)
    }

    fn waiting_request(&self, id: &Id) -> Result<Request, Refusal> {
        let request = self.request(id)?;
        require(request.state == request::State::Waiting, || {
            Refusal::new(
                ErrorCode::WrongState,
                format!("{id} is {} already", request.state),
                "a new question needs a new request",
            )
        })?;
        Ok(request)
    }

    pub(super) fn answer(&mut self, id: &Id, approve: bool, note: &str) -> Outcome {
        let mut request = self.waiting_request(id)?;
        if request.to != *self.actor() {
            // A later version may put its kind of request to an agent. Here it goes on waiting.
            if matches!(request.wish, RequestKind::Unknown(_)) {
                return Ok(());
            }
            self.operator_only("answer that request")?;
        }
        request.answer = Some(self.mark(note)?);
        request.state = if approve { request::State::Approved } else { request::State::Denied };
        self.tell(&request.asked.by, id);
        self.put(request.clone())?;
        self.follow_then_request(&request)?;
        match &request.wish {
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
                other => self.act(other),
            },
            RequestKind::Unknown(kind) => Err(needs_upgrade(format!("requests for {}", kind.name()))),
        }
    }

    pub(super) fn withdraw(&mut self, id: &Id, note: &str) -> Outcome {
        let mut request = self.waiting_request(id)?;
        if request.asked.by != *self.actor() {
            self.operator_only("withdraw another's request")?;
        }
        request.state = request::State::Cancelled;
        request.answer = Some(self.mark(note)?);
        self.put(request.clone())?;
        self.follow_then_request(&request)
    }

    pub(super) fn spend(&mut self, id: &Id) -> Outcome {
        let mut request = self.request(id)?;
        require(request.asked.by == *self.actor(), || {
            Refusal::new(
                ErrorCode::NotYours,
                format!("{id} was asked by {}", request.asked.by),
                "ask for yourself: foil ask",
            )
        })?;
        require(request.state == request::State::Approved, || {
            Refusal::new(
                ErrorCode::NotApproved,
                format!("{id} is {}", request.state),
                "an approval is good once: ask again",
            )
        })?;
        request.state = request::State::Used;
        request.used = Some(self.mark("")?);
        self.put(request)
    }

    pub(super) fn force(&mut self, id: &Id, step: &ForcedStep, reason: &str) -> Outcome {
        let mut order = self.order(id)?;
        match step {
            ForcedStep::Claim { start } => hand_to(&mut order.clone(), self.actor(), start, self.event.time)?,
            ForcedStep::Submit { work } => self.check_work(work)?,
            ForcedStep::Route { to } => self.check_recipient(to)?,
            ForcedStep::Land => {}
            ForcedStep::Unknown(kind) => check_length(&kind.to_string())?,
        }
        if order.state.is_over() {
            let (actor, step) = (self.actor(), describe::step(step));
            order.bypass =
                Some(self.mark(&format!("{actor} tried to force {step} after the end: {reason}"))?);
            return self.put(order);
        }
        let before = order.hold.as_ref().map_or(order.state, |hold| hold.before);
        order.hold = Some(Hold { forced: Some(step.clone()), before, mark: self.mark(reason)? });
        self.move_to(order, OrderState::Halted, reason)
    }

    /// The operator's answer to a forced step, or to findings that halt.
    pub(super) fn lift(&mut self, id: &Id, question: &Id, approve: bool, note: &str) -> Outcome {
        self.operator_only("answer a halted order")?;
        let mut order = self.order(id)?;
        let hold = order.hold.take().filter(|hold| hold.mark.event == *question).ok_or_else(|| {
            Refusal::new(
                ErrorCode::QuestionChanged,
                format!("{id} no longer waits for that answer"),
                format!("foil show {id}"),
            )
        })?;
        let approval = self.mark(if note.is_empty() { &hold.mark.note } else { note })?;
        let state = match &hold.forced {
            _ if !approve => hold.before,
            Some(ForcedStep::Route { to }) => {
                order.to = Some(to.clone());
                return self.reopen(order, note);
            }
            Some(step) => let_through(&mut order, step, &hold, approval)?,
            None => {
                if let Some(verdict) = &mut order.verdict {
                    verdict.weakening_approved = Some(approval);
                }
                after_green(&order)
            }
        };
        self.tell(&hold.mark.by, id);
        self.move_to(order, state, note)
    }
}

/// Takes the one step that the operator approved, and returns the state that it leads to.
fn let_through(
    order: &mut Order,
    step: &ForcedStep,
    hold: &Hold,
    approval: EventRef,
) -> Result<OrderState, Refusal> {
    let forcer = &hold.mark.by;
    match step {
        ForcedStep::Route { .. } => Ok(OrderState::Open),
        ForcedStep::Unknown(kind) => Err(needs_upgrade(format!("the step {}", kind.name()))),
        ForcedStep::Claim { start } => {
            hand_to(order, forcer, start, approval.time).map(|()| OrderState::Claimed)
        }
        ForcedStep::Submit { work } => {
            if order.worker() != Some(forcer) {
                hand_to(order, forcer, &ClaimStart { base: work.since.clone(), pins: None }, approval.time)?;
            }
            let is_same_work = order.submission.as_ref().is_some_and(|known| known.work == *work);
            if is_same_work && !order.findings().is_empty() {
                order.waiver = Some(approval);
                return Ok(OrderState::Waived);
            }
            take_submission(order, work, approval.time);
            if let Some(submission) = &mut order.submission {
                submission.approved = Some(approval);
            }
            Ok(OrderState::Submitted)
        }
        ForcedStep::Land if hold.before.may_land() => Ok(hold.before),
        ForcedStep::Land => {
            require(order.submission.is_some(), || {
                let id = &order.id;
                Refusal::new(
                    ErrorCode::NoSubmission,
                    format!("{id} has no submitted commit to land"),
                    format!("foil deny {id}"),
                )
            })?;
            order.waiver = Some(approval);
            Ok(OrderState::Waived)
        }
    }
}
