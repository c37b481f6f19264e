//! Pushing and removing the submitted commits that travel beside the ledger.

use counterfoil_model::error::Result;
use counterfoil_model::event::{Action, ForcedStep};
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::order::OrderState;

use super::Exchange;
use crate::remote;
use crate::remote::{RemoteErrorKind, pin_name};

impl Exchange<'_> {
    pub(crate) fn may_carry(&self, act: &Action, order: &Id) -> bool {
        let (Action::Submit { work, .. } | Action::Force { step: ForcedStep::Submit { work }, .. }) = act
        else {
            return false;
        };
        remote::reason(work).is_none() && !self.session.order(order).is_ok_and(|order| order.state.is_over())
    }

    /// Pushes withheld work that the operator has let through, if it is here.
    pub(crate) fn push_released_work(&self) -> Result<()> {
        let session = self.session;
        for state in [OrderState::Submitted, OrderState::Waived] {
            for order in session.index().orders_in(state, usize::MAX)?.into_iter().filter(remote::is_released)
            {
                let Some(commit) =
                    order.commit().filter(|commit| remote::is_noted_as_withheld(session, commit))
                else {
                    continue;
                };
                let pin = pin_name(order.id.as_str(), commit);
                self.transport.carry(commit, &pin).map_err(|failure| failure.trouble.error())?;
                remote::note_withheld(session, commit, false);
            }
        }
        Ok(())
    }

    /// Every machine looks once after each cancellation, since it may have pushed just as that was recorded.
    pub(crate) fn remove_cancelled_work(&self) -> Result<()> {
        let session = self.session;
        let cancelled =
            session.counts(IdKind::Order)?.get(&OrderState::Cancelled.to_string()).copied().unwrap_or(0);
        // `foil sync` asks again for what the remote has refused.
        if cancelled == 0
            || (cancelled == session.local.load::<usize>("remote", "cancelled") && !self.may_ask)
        {
            return Ok(());
        }
        let is_cancelled = |name: &String| {
            let id = name.split('/').nth(3).and_then(|id| Id::try_from(id.to_owned()).ok());
            id.and_then(|id| session.order(&id).ok())
                .is_some_and(|order| order.state == OrderState::Cancelled)
        };
        let names = self.transport.carried().map_err(|trouble| trouble.error())?;
        let gone: Vec<_> = names.into_iter().filter(is_cancelled).map(|name| (name, None)).collect();
        for some in gone.chunks(DELETIONS) {
            match self.transport.post(some).map_err(|failure| failure.trouble) {
                Err(trouble) if trouble.code == RemoteErrorKind::PushRefused => {
                    session.console.tell(&format!(
                        "warning: cancelled work is still on the remote: {}\n",
                        trouble.message
                    ));
                }
                posted => posted.map_err(|trouble| trouble.error())?,
            }
        }
        session.local.save("remote", "cancelled", &cancelled);
        Ok(())
    }
}

/// How many refs one push deletes.
const DELETIONS: usize = 200;
