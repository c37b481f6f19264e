//! Changing where a ledger is shared.
//!
//! A ledger that lives on in two places would give an order two owners. So it is closed where it was, by a
//! `leave` event that the rules let nothing follow but the operator's `settle`, and that is recorded only
//! where it goes on.

use counterfoil_model::error::ErrorCode;
use counterfoil_model::event::{Act, Work};
use counterfoil_model::order::State;
use counterfoil_model::team::{Departure, Role};

use super::contact::Contact;
use super::exchange::Exchange;
use super::outbox::Outbox;
use super::trouble::Trouble;
use super::{Remote, withheld};
use crate::error::{Error, Result};
use crate::identity::Hand;
use crate::ledger::Standing;
use crate::session::Foil;
use crate::target::pin_name;

/// Why the ledger could not be closed where it was. Other machines may go on there.
pub type LeftOpen = Option<String>;

impl Foil {
    /// Sharing publishes the mail, and moving can split the team, so both take the operator's key.
    fn sharer(&self) -> Result<Hand> {
        if self.caller.host.is_some() || self.maybe_actor()?.is_some_and(|actor| actor.role != Role::Operator)
        {
            return Err(Error::new(
                ErrorCode::OperatorOnly,
                "only the operator can change where the ledger is shared",
            )
            .hint("foil ask -m TEXT"));
        }
        self.hand_of(self.team()?.find("operator")?)
    }

    /// Puts the ledger on a remote, which decides from then on. It also moves a shared one to another.
    pub fn add_remote(&self, typed: &str, branch: Option<&str>) -> Result<LeftOpen> {
        let (hand, remote) = (self.sharer()?, Remote::named(&self.site, typed, branch)?);
        let is_move = Remote::of(&self.site).ok().flatten().is_some_and(|former| former != remote);
        let mut left_open = None;
        if is_move {
            // The old place is closed only once the new one is known to take the ledger.
            self.share_through(&remote, false)?;
            left_open =
                self.leave(&hand, Departure { to: Some(remote.name()), branch: branch.map(Into::into) })?;
        }
        self.share_through(&remote, true)?;
        if is_move || self.team()?.left.is_some() {
            self.write(&hand, None, &|_| Ok(Act::Settle))?;
        }
        Exchange::begin(self, remote)?.fetch()?;
        self.bring_waiting_work_along().map(|()| left_open)
    }

    /// Makes a remote level with this machine, and if `for_good` its arbiter.
    fn share_through(&self, remote: &Remote, for_good: bool) -> Result<()> {
        let exchange = Exchange::begin(self, remote.clone())?;
        let found = exchange.transport.tip()?;
        // Held over the push, so that no event is recorded here alone in between.
        let lock = self.ledger.lock()?;
        self.ledger.check_not_rewound()?;
        match self.ledger.adopt(&lock, found.as_deref())? {
            Standing::Level => {}
            Standing::Behind => exchange.put_back()?,
            Standing::Apart => {
                let message =
                    format!("{} of {} holds other history than this ledger", remote.reference, remote.name());
                return Err(Error::new(ErrorCode::RemoteTaken, message)
                    .hint("to work with that team, foil uninstall and then foil join; to keep both, use --branch NAME"));
            }
        }
        if for_good { self.turn_to(remote) } else { Ok(()) }
    }

    fn turn_to(&self, remote: &Remote) -> Result<()> {
        remote.keep(&self.site, &self.home).map(|()| Contact::default().keep(&self.site))
    }

    /// A remote that is dead or unwilling must not hold the team for ever.
    fn leave(&self, hand: &Hand, departure: Departure) -> Result<LeftOpen> {
        let is_closed = || self.team().map(|team| team.left.is_some());
        let leave = |()| self.write(hand, None, &|_| Ok(Act::Leave { departure: departure.clone() }));
        match self.check_in_touch().and_then(leave) {
            _ if is_closed()? => Ok(None),
            Err(error) if Trouble::is_the_remotes_fault(&error) => Ok(Some(error.message)),
            left => left.map(|_| None),
        }
    }

    /// What was submitted before there was this remote has to reach other machines too.
    fn bring_waiting_work_along(&self) -> Result<()> {
        let transport = self.transport(&self.remote()?)?;
        for state in State::IN_FLIGHT {
            for order in self.index().orders_in(state, usize::MAX)? {
                let Some(work) = order.submission.as_ref().map(|submission| &submission.work) else {
                    continue;
                };
                let is_clean =
                    |screened: Work| screened.commit == work.commit && withheld::reason(&screened).is_none();
                let has_passed =
                    order.state.may_land() || order.state == State::InReview || withheld::is_released(&order);
                if has_passed || self.screen(&order, work.clone()).is_ok_and(is_clean) {
                    let _ = transport.carry(&work.commit, &pin_name(order.id.as_str(), &work.commit));
                }
            }
        }
        Ok(())
    }

    /// Closes the ledger on the remote, and makes this machine its arbiter again.
    pub fn remove_remote(&self) -> Result<LeftOpen> {
        let (hand, mut left_open) = (self.sharer()?, None);
        if self.is_shared() || self.team()?.left.is_none() {
            self.remote()?;
            self.check_nothing_queued()?;
            left_open = self.leave(&hand, Departure::default())?;
            let (_alone, _lock) = (self.live.begin("lock", "remote")?, self.ledger.lock()?);
            self.check_nothing_queued()?;
            Remote::forget(&self.site, &self.home)?;
        }
        self.write(&hand, None, &|_| Ok(Act::Settle)).map(|_| left_open)
    }

    pub(crate) fn check_nothing_queued(&self) -> Result<()> {
        match Outbox::of(&self.site).paths().len() {
            0 => Ok(()),
            count => Err(Error::new(ErrorCode::OutboxNotEmpty, format!("{count} queued here would never be recorded"))
                .hint("push them with foil sync, or take them out: foil remote show, then foil remote withdraw EVENT")),
        }
    }

    /// Has a machine that joined take another place for its arbiter, if the ledger goes on there.
    pub(super) fn follow_to(&self, wanted: &Remote) -> Result<()> {
        let exchange = Exchange::begin(self, wanted.clone())?;
        let found = exchange.transport.tip()?;
        let (lock, before) = (self.ledger.lock()?, self.index().head()?.tip);
        let former = Remote::of(&self.site).ok().flatten();
        // A mere copy of the ledger is no place to go.
        if (found != before || former.is_none())
            && self.ledger.adopt(&lock, found.as_deref())? == Standing::Level
        {
            return self.turn_to(wanted);
        }
        let message =
            format!("this repository's ledger does not go on at {} of {}", wanted.reference, wanted.name());
        Err(Error::new(ErrorCode::AlreadyInitialised, message)
            .hint("foil remote show names its remote; to leave that team, first: foil uninstall"))
    }

    /// Pushes to a remote that was rewound what it has lost. Nothing has to be forced for that.
    pub(crate) fn restore_remote(&self) -> Result<()> {
        let Some(remote) = Remote::of(&self.site)? else { return Ok(()) };
        let mut exchange = Exchange::begin(self, remote)?;
        match exchange.fetch() {
            Err(error) if error.code == ErrorCode::RemoteRewound => {
                exchange.put_back().and_then(|()| exchange.fetch())
            }
            fetched => fetched,
        }
    }
}

impl Exchange<'_> {
    fn put_back(&self) -> Result<()> {
        let tip = self.foil.index().head()?.tip.unwrap_or_default();
        self.transport.push(&tip, &[]).map_err(|failure| failure.trouble.error())
    }
}
