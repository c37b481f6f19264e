//! Pushes and removes the refs that pin submitted commits on the remote.

use counterfoil_local::StateKind;
use counterfoil_model::error::Result;
use counterfoil_model::id::{CommitId, Id, IdKind};
use counterfoil_model::order::OrderState;

use super::Exchange;
use crate::remote::{self, Entry, PushFailure, RemoteErrorKind, pin_name};

/// How many refs one push deletes.
const MAX_DELETIONS: usize = 200;

impl Exchange<'_> {
    /// A submitted commit is pushed before its event, so that no gate sees an event whose commit it cannot
    /// fetch.
    pub(super) fn push_pin(&mut self, entry: &Entry) -> Result<()> {
        let event = &entry.event;
        let Some((order, work)) = remote::work(&event.action) else { return Ok(()) };
        let commit = &work.commit;
        if self.batch.pins.contains_key(&event.id)
            || remote::reason(work).is_some()
            || self.session.order(order).is_ok_and(|order| order.state.is_over())
        {
            return Ok(());
        }
        let pushed = match self.transport.push_pin(commit, &pin_name(order.as_str(), commit)) {
            Err(PushFailure { error, .. }) if error.code != RemoteErrorKind::PushRefused => {
                return Err(self.state.push_error.insert(error).error());
            }
            pushed => pushed.map_err(|failure| failure.error.error()),
        };
        self.batch.pins.insert(event.id.clone(), pushed);
        Ok(())
    }

    /// Pushes withheld work that the operator has accepted, if it is here.
    pub(super) fn push_released_work(&self) -> Result<()> {
        let session = self.session;
        for state in [OrderState::Submitted, OrderState::Waived] {
            let orders = session.index().orders_in(state, usize::MAX)?;
            for order in orders.into_iter().filter(remote::is_released) {
                let is_withheld = |commit: &&CommitId| remote::is_noted_as_withheld(&session.local, commit);
                let Some(commit) = order.commit().filter(is_withheld) else { continue };
                let pin = pin_name(order.id.as_str(), commit);
                self.transport.push_pin(commit, &pin).map_err(|failure| failure.error)?;
                remote::note_withheld(&session.local, commit, false);
            }
        }
        Ok(())
    }

    /// Every machine checks once after each cancellation, since it may have pushed just as that was recorded.
    pub(super) fn remove_cancelled_work(&self) -> Result<()> {
        let session = self.session;
        let cancelled =
            session.counts(IdKind::Order)?.get(&OrderState::Cancelled.to_string()).copied().unwrap_or(0);
        // `foil sync` retries deletions that the remote refused.
        let is_done = || cancelled == session.local.load::<usize>(StateKind::Remote, "cancelled");
        if cancelled == 0 || (is_done() && !self.may_ask) {
            return Ok(());
        }
        let is_cancelled = |name: &String| {
            let id = name.split('/').nth(3).and_then(|id| Id::try_from(id.to_owned()).ok());
            id.and_then(|id| session.order(&id).ok())
                .is_some_and(|order| order.state == OrderState::Cancelled)
        };
        let names = self.transport.pins()?;
        let gone: Vec<_> = names.into_iter().filter(is_cancelled).map(|name| (name, None)).collect();
        for some in gone.chunks(MAX_DELETIONS) {
            match self.transport.update_refs(some).map_err(|failure| failure.error) {
                Err(error) if error.code == RemoteErrorKind::PushRefused => {
                    let warning = format!("warning: cancelled work is still on the remote: {error}\n");
                    session.console.notify(&warning);
                }
                posted => posted?,
            }
        }
        session.local.save(StateKind::Remote, "cancelled", &cancelled);
        Ok(())
    }
}
