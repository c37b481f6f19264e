//! Rules for a Then: waiting, starting and ending. Whether it may start is decided by whoever runs it.

use super::{Result, Transaction, check_commit, require};
use crate::event::RequestKind;
use crate::id::{CommitId, Id};
use crate::macros::refusal;
use crate::order::{Order, Then};
use crate::request::{Request, State};
use crate::team::Role;
use crate::then::{ThenWait, ThenWaitCause};
use crate::verdict::CheckRun;

impl Transaction<'_> {
    fn order_awaiting_then(&self, id: &Id) -> Result<Order> {
        let order = self.order(id)?;
        require(order.owes_then(), || refusal!(ThenRan, "{id} has no Then left to run"))?;
        Ok(order)
    }

    pub(super) fn then_held(&mut self, id: &Id, reason: &str, is_broken: bool) -> Result {
        let mut order = self.order_awaiting_then(id)?;
        let cause = if is_broken { ThenWaitCause::Broken } else { ThenWaitCause::Blocked };
        order.then_wait = Some(ThenWait { cause, mark: self.event_ref(reason)? });
        self.put(order)
    }

    /// Keeps an order in sync with the gate's request for its Then.
    pub(super) fn sync_then_request(&mut self, request: &Request) -> Result {
        let RequestKind::Permission { then: Some(then), .. } = &request.kind else { return Ok(()) };
        let by_gate = self.team.member(&request.asked.by).is_some_and(|asker| asker.role == Role::Gate);
        let Some(mut order) = self.order_awaiting_then(&then.order).ok().filter(|_| by_gate) else {
            return Ok(());
        };
        let id = &request.id;
        if request.state == State::Waiting {
            order.then_request = Some(id.clone());
        } else if order.then_request.as_ref() != Some(id) {
            return Ok(());
        }
        let (cause, words) = match request.state {
            State::Waiting => {
                (ThenWaitCause::Asked, format!("it needs the operator's approval: {}", request.asked.note))
            }
            State::Approved => (ThenWaitCause::Approved, format!("{id} has approved it")),
            state => (ThenWaitCause::Denied, format!("its request, {id}, was {state}")),
        };
        order.then_wait =
            Some(ThenWait { cause, mark: self.event_ref(&crate::text::one_line(&words, 1000))? });
        self.put(order)
    }

    pub(super) fn then_started(&mut self, id: &Id) -> Result {
        let mut order = self.order_awaiting_then(id)?;
        order.then = Some(Then { started: self.event_ref("")?, run: None });
        order.then_wait = None;
        self.put(order)
    }

    pub(super) fn then_finished(&mut self, id: &Id, run: &CheckRun) -> Result {
        let mut order = self.order(id)?;
        let running = order.then.as_mut().filter(|then| then.run.is_none());
        running.ok_or_else(|| refusal!(ThenRan, "the Then of {id} is not running"))?.run = Some(run.clone());
        self.put(order)
    }

    pub(super) fn keep_work(&mut self, id: &Id, commit: &CommitId, note: &str) -> Result {
        self.operator_only("keep work that has not passed")?;
        check_commit(commit)?;
        let mut order = self.order(id)?;
        order.kept = Some(self.event_ref(note)?);
        self.put(order)
    }
}
