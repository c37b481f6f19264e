//! Rules for recording an engine's run. An attempt moves no order: only what follows it does.

use super::{Result, Transaction, check_commit, check_length, require, wrong_state};
use crate::attempt::Attempt;
use crate::error::{ErrorCode, Refusal};
use crate::id::Id;
use crate::order::OrderState;

impl Transaction<'_> {
    pub(super) fn attempt(&mut self, id: &Id, attempt: &Attempt) -> Result {
        let mut order = self.order(id)?;
        let is_expected = if attempt.is_review {
            order.state == OrderState::InReview
        } else {
            order.state.is_with_worker()
        };
        require(is_expected, || wrong_state(&order, "work on"))?;
        require(order.holder(self.team.operator()) == Some(self.actor().as_str()), || {
            Refusal::new(ErrorCode::NotYours, format!("{id} is not with {}", self.actor()), "")
        })?;
        [&attempt.commit].into_iter().chain(&attempt.base).try_for_each(|commit| check_commit(commit))?;
        [&attempt.engine, &attempt.detail].into_iter().try_for_each(|text| check_length(text))?;
        attempt.report.as_deref().map_or(Ok(()), |report| self.check_listed(report))?;
        order.effort.add(attempt.clone(), self.event_ref("")?);
        self.put(order)
    }
}
