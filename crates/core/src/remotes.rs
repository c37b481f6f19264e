//! Changing where a ledger is shared.
//!
//! A ledger that continued in two places could give an order two owners. So a `leave` event closes it in the
//! old place. The rules allow only the operator's `settle` after that, which is recorded only in the new place.

use counterfoil_ledger::remote::{Outbox, Remote, RemoteError, SyncState, pin_name};
use counterfoil_ledger::session::SigningIdentity;
use counterfoil_ledger::sharing::Exchange;
use counterfoil_ledger::store::TipRelation;
use counterfoil_ledger::{Delivery, Ledger, Session, append, remote, sharing};
use counterfoil_local::StateKind;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, SubmittedWork};
use counterfoil_model::log::OrLog;
use counterfoil_model::order::OrderState;
use counterfoil_model::team::{Departure, Role};

use crate::{orders, transfer};

/// Why the ledger could not be closed in its old place, where other machines may keep using it.
pub type LeftOpen = Option<String>;

/// Sharing publishes the mail, and moving can split the team, so both need the operator's key.
fn operator_identity(session: &Session) -> Result<SigningIdentity> {
    if session.caller.host.is_some()
        || session.maybe_actor()?.is_some_and(|actor| actor.role != Role::Operator)
    {
        let message = "only the operator can change where the ledger is shared";
        return Err(Error::new(ErrorCode::OperatorOnly, message).hint("foil ask -m TEXT"));
    }
    session.identity_of(session.team()?.find("operator")?)
}

/// Shares the ledger through a remote, which is authoritative from then on, or moves it to another remote.
pub fn add(session: &Session, address: &str, branch: Option<&str>) -> Result<LeftOpen> {
    let (identity, remote) = (operator_identity(session)?, Remote::named(&session.paths, address, branch)?);
    let is_move = Remote::of(&session.paths).ok().flatten().is_some_and(|former| former != remote);
    let mut left_open = None;
    if is_move {
        // The old place is closed only once the new one is known to accept the ledger.
        push_ledger(session, &remote, false)?;
        left_open =
            leave(session, &identity, Departure { to: Some(remote.name()), branch: branch.map(Into::into) })?;
    }
    push_ledger(session, &remote, true)?;
    if is_move || session.team()?.left.is_some() {
        append::append(session, &identity, None, &|_| Ok(Action::Settle))?.recorded()?;
    }
    Exchange::begin(session, remote)?.fetch()?;
    push_submitted_commits(session).map(|()| left_open)
}

/// Brings a remote up to date with this machine and, if `switch` is set, makes it the ledger's remote.
fn push_ledger(session: &Session, remote: &Remote, switch: bool) -> Result<()> {
    let exchange = Exchange::begin(session, remote.clone())?;
    let found = exchange.transport.tip()?;
    // Held during the push, so that no event is recorded only here in the meantime.
    let lock = session.store.lock()?;
    session.store.check_not_rewound()?;
    match session.store.adopt(&lock, found.as_deref())? {
        TipRelation::Same => {}
        TipRelation::Behind => exchange.push_history()?,
        TipRelation::Diverged => {
            let message =
                format!("{} of {} has a different history from this ledger", remote.reference, remote.name());
            return Err(Error::new(ErrorCode::RemoteTaken, message).hint(
                "to work with that team, foil uninstall and then foil join; to keep both, use --branch NAME",
            ));
        }
    }
    if switch { switch_to(session, remote) } else { Ok(()) }
}

fn switch_to(ledger: &Ledger, remote: &Remote) -> Result<()> {
    remote.save(&ledger.paths, &ledger.home).map(|()| SyncState::default().save(&ledger.paths))
}

/// Closes the ledger on its remote if possible. One that is unreachable or refuses must not trap the team.
fn leave(session: &Session, identity: &SigningIdentity, departure: Departure) -> Result<LeftOpen> {
    let is_closed = || session.team().map(|team| team.left.is_some());
    let leave = |()| {
        append::append(session, identity, None, &|_| Ok(Action::Leave { departure: departure.clone() }))
            .and_then(Delivery::recorded)
    };
    match transfer::fetch_ledger(session).and_then(leave) {
        _ if is_closed()? => Ok(None),
        Err(error) if RemoteError::is_the_remotes_fault(&error) => Ok(Some(error.message)),
        left => left.map(|_| None),
    }
}

/// Pushes the commits that were submitted before the ledger had this remote.
fn push_submitted_commits(session: &Session) -> Result<()> {
    let transport = sharing::transport(session, &session.remote()?)?;
    for order in orders::in_states(session, &OrderState::IN_FLIGHT)? {
        let Some(work) = order.submission.as_ref().map(|submission| &submission.work) else { continue };
        let is_clean =
            |screened: SubmittedWork| screened.commit == work.commit && remote::reason(&screened).is_none();
        let has_passed =
            order.state.may_land() || order.state == OrderState::InReview || remote::is_released(&order);
        if has_passed || orders::screen(session, &order, work.clone()).is_ok_and(is_clean) {
            let pushed = transport.push_pin(&work.commit, &pin_name(order.id.as_str(), &work.commit));
            pushed.map_err(|failure| failure.error).or_log("push a submitted commit");
        }
    }
    Ok(())
}

/// Closes the ledger on the remote, and makes this machine's copy authoritative again.
pub fn remove(session: &Session) -> Result<LeftOpen> {
    let (identity, mut left_open) = (operator_identity(session)?, None);
    if session.is_shared() || session.team()?.left.is_none() {
        session.remote()?;
        check_nothing_queued(session)?;
        left_open = leave(session, &identity, Departure::default())?;
        let _locks = (session.local.begin(StateKind::Lock, "remote")?, session.store.lock()?);
        check_nothing_queued(session)?;
        Remote::forget(&session.paths, &session.home)?;
    }
    append::append(session, &identity, None, &|_| Ok(Action::Settle))?.recorded()?;
    Ok(left_open)
}

pub fn check_nothing_queued(ledger: &Ledger) -> Result<()> {
    let count = Outbox::of(&ledger.paths).paths().len();
    if count == 0 {
        return Ok(());
    }
    Err(Error::new(ErrorCode::OutboxNotEmpty, format!("{count} queued here would never be recorded")).hint(
        "push them with foil sync, or take them out: foil remote show, then foil remote withdraw EVENT",
    ))
}

/// Switches this machine to another remote, provided that the ledger continues there.
pub(crate) fn follow_move(session: &Session, wanted: &Remote) -> Result<()> {
    let exchange = Exchange::begin(session, wanted.clone())?;
    let found = exchange.transport.tip()?;
    let (lock, before) = (session.store.lock()?, session.index().head()?.tip);
    let former = Remote::of(&session.paths).ok().flatten();
    // A remote with only a copy of this machine's history is not where the ledger moved to.
    if (found != before || former.is_none())
        && session.store.adopt(&lock, found.as_deref())? == TipRelation::Same
    {
        return switch_to(session, wanted);
    }
    let message =
        format!("this repository's ledger is not shared through {} of {}", wanted.reference, wanted.name());
    Err(Error::new(ErrorCode::AlreadyInitialised, message)
        .hint("foil remote show names its remote; to leave that team, first: foil uninstall"))
}

/// Pushes the missing commits back to a remote that was rewound. This needs no force push.
pub fn restore(session: &Session) -> Result<()> {
    let Some(remote) = Remote::of(&session.paths)? else { return Ok(()) };
    let mut exchange = Exchange::begin(session, remote)?;
    match exchange.fetch() {
        Err(error) if error.code == ErrorCode::RemoteRewound => {
            exchange.push_history().and_then(|()| exchange.fetch())
        }
        fetched => fetched,
    }
}
