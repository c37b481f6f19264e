//! Changing where a ledger is shared.
//!
//! A ledger that lives on in two places would give an order two owners. So it is closed where it was, by a
//! `leave` event that the rules let nothing follow but the operator's `settle`, and that is recorded only
//! where it goes on.

use counterfoil_ledger::remote::{Contact, Outbox, Remote, RemoteError, pin_name};
use counterfoil_ledger::session::SigningIdentity;
use counterfoil_ledger::sharing::Exchange;
use counterfoil_ledger::store::Standing;
use counterfoil_ledger::{Delivery, Ledger, Session, append, remote, sharing};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, SubmittedWork};
use counterfoil_model::order::OrderState;
use counterfoil_model::team::{Departure, Role};

use crate::{orders, transfer};

/// Why the ledger could not be closed where it was. Other machines may go on there.
pub type LeftOpen = Option<String>;

/// Sharing publishes the mail, and moving can split the team, so both take the operator's key.
fn sharer(session: &Session) -> Result<SigningIdentity> {
    if session.caller.host.is_some()
        || session.maybe_actor()?.is_some_and(|actor| actor.role != Role::Operator)
    {
        return Err(Error::new(
            ErrorCode::OperatorOnly,
            "only the operator can change where the ledger is shared",
        )
        .hint("foil ask -m TEXT"));
    }
    session.identity_of(session.team()?.find("operator")?)
}

/// Puts the ledger on a remote, which decides from then on. It also moves a shared one to another.
pub fn add_remote(session: &Session, typed: &str, branch: Option<&str>) -> Result<LeftOpen> {
    let (hand, remote) = (sharer(session)?, Remote::named(&session.paths, typed, branch)?);
    let is_move = Remote::of(&session.paths).ok().flatten().is_some_and(|former| former != remote);
    let mut left_open = None;
    if is_move {
        // The old place is closed only once the new one is known to take the ledger.
        share_through(session, &remote, false)?;
        left_open =
            leave(session, &hand, Departure { to: Some(remote.name()), branch: branch.map(Into::into) })?;
    }
    share_through(session, &remote, true)?;
    if is_move || session.team()?.left.is_some() {
        append::append(session, &hand, None, &|_| Ok(Action::Settle))?.recorded()?;
    }
    Exchange::begin(session, remote)?.fetch()?;
    bring_waiting_work_along(session).map(|()| left_open)
}

/// Makes a remote level with this machine, and if `for_good` its arbiter.
fn share_through(session: &Session, remote: &Remote, for_good: bool) -> Result<()> {
    let exchange = Exchange::begin(session, remote.clone())?;
    let found = exchange.transport.tip()?;
    // Held over the push, so that no event is recorded here alone in between.
    let lock = session.store.lock()?;
    session.store.check_not_rewound()?;
    match session.store.adopt(&lock, found.as_deref())? {
        Standing::Level => {}
        Standing::Behind => exchange.put_back()?,
        Standing::Apart => {
            let message =
                format!("{} of {} holds other history than this ledger", remote.reference, remote.name());
            return Err(Error::new(ErrorCode::RemoteTaken, message).hint(
                "to work with that team, foil uninstall and then foil join; to keep both, use --branch NAME",
            ));
        }
    }
    if for_good { turn_to(session, remote) } else { Ok(()) }
}

fn turn_to(ledger: &Ledger, remote: &Remote) -> Result<()> {
    remote.keep(&ledger.paths, &ledger.home).map(|()| Contact::default().keep(&ledger.paths))
}

/// A remote that is dead or unwilling must not hold the team for ever.
fn leave(session: &Session, hand: &SigningIdentity, departure: Departure) -> Result<LeftOpen> {
    let is_closed = || session.team().map(|team| team.left.is_some());
    let leave = |()| {
        append::append(session, hand, None, &|_| Ok(Action::Leave { departure: departure.clone() }))
            .and_then(Delivery::recorded)
    };
    match transfer::check_in_touch(session).and_then(leave) {
        _ if is_closed()? => Ok(None),
        Err(error) if RemoteError::is_the_remotes_fault(&error) => Ok(Some(error.message)),
        left => left.map(|_| None),
    }
}

/// What was submitted before there was this remote has to reach other machines too.
fn bring_waiting_work_along(session: &Session) -> Result<()> {
    let transport = sharing::transport(session, &session.remote()?)?;
    for state in OrderState::IN_FLIGHT {
        for order in session.index().orders_in(state, usize::MAX)? {
            let Some(work) = order.submission.as_ref().map(|submission| &submission.work) else {
                continue;
            };
            let is_clean = |screened: SubmittedWork| {
                screened.commit == work.commit && remote::reason(&screened).is_none()
            };
            let has_passed =
                order.state.may_land() || order.state == OrderState::InReview || remote::is_released(&order);
            if has_passed || orders::screen(session, &order, work.clone()).is_ok_and(is_clean) {
                let _ = transport.carry(&work.commit, &pin_name(order.id.as_str(), &work.commit));
            }
        }
    }
    Ok(())
}

/// Closes the ledger on the remote, and makes this machine its arbiter again.
pub fn remove_remote(session: &Session) -> Result<LeftOpen> {
    let (hand, mut left_open) = (sharer(session)?, None);
    if session.is_shared() || session.team()?.left.is_none() {
        session.remote()?;
        check_nothing_queued(session)?;
        left_open = leave(session, &hand, Departure::default())?;
        let (_alone, _lock) = (session.local.begin("lock", "remote")?, session.store.lock()?);
        check_nothing_queued(session)?;
        Remote::forget(&session.paths, &session.home)?;
    }
    append::append(session, &hand, None, &|_| Ok(Action::Settle))
        .and_then(Delivery::recorded)
        .map(|_| left_open)
}

pub fn check_nothing_queued(ledger: &Ledger) -> Result<()> {
    match Outbox::of(&ledger.paths).paths().len() {
        0 => Ok(()),
        count => Err(Error::new(
            ErrorCode::OutboxNotEmpty,
            format!("{count} queued here would never be recorded"),
        )
        .hint(
            "push them with foil sync, or take them out: foil remote show, then foil remote withdraw EVENT",
        )),
    }
}

/// Has a machine that joined take another place for its arbiter, if the ledger goes on there.
pub(crate) fn follow_to(session: &Session, wanted: &Remote) -> Result<()> {
    let exchange = Exchange::begin(session, wanted.clone())?;
    let found = exchange.transport.tip()?;
    let (lock, before) = (session.store.lock()?, session.index().head()?.tip);
    let former = Remote::of(&session.paths).ok().flatten();
    // A mere copy of the ledger is no place to go.
    if (found != before || former.is_none())
        && session.store.adopt(&lock, found.as_deref())? == Standing::Level
    {
        return turn_to(session, wanted);
    }
    let message =
        format!("this repository's ledger does not go on at {} of {}", wanted.reference, wanted.name());
    Err(Error::new(ErrorCode::AlreadyInitialised, message)
        .hint("foil remote show names its remote; to leave that team, first: foil uninstall"))
}

/// Pushes to a remote that was rewound what it has lost. Nothing has to be forced for that.
pub fn restore_remote(session: &Session) -> Result<()> {
    let Some(remote) = Remote::of(&session.paths)? else { return Ok(()) };
    let mut exchange = Exchange::begin(session, remote)?;
    match exchange.fetch() {
        Err(error) if error.code == ErrorCode::RemoteRewound => {
            exchange.put_back().and_then(|()| exchange.fetch())
        }
        fetched => fetched,
    }
}
