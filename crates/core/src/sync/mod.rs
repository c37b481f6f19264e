//! Keeping up with the remote, and saying how far behind it this machine may be.

mod heartbeat;

use std::time::Duration;

use counterfoil_ledger::remote::{Contact, Remote, RemoteError, RemoteErrorKind, age, is_within};
use counterfoil_ledger::sharing::Exchange;
use counterfoil_ledger::{Ledger, Session};
use counterfoil_local::lock::LockWait;
use counterfoil_local::{Caller, Console, disk, outside};
use counterfoil_model::alarm::TimeLimit;
use counterfoil_model::error::Result;
use jiff::Timestamp;

use crate::{orders, transfer};

/// How often a hook has the remote asked, at the least.
const FOR_HOOKS: Duration = Duration::from_secs(10);
/// A host ends a hook after 30 seconds, and the command may then run unguarded.
const PATIENCE_OF_HOOKS: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub struct Synced {
    /// Others' commits that came in.
    pub fetched: usize,
    pub pushed: usize,
    /// Queued events that no longer applied.
    pub returned: usize,
}

/// Fetches and pushes now, whatever went wrong before.
pub fn sync(session: &Session) -> Result<Synced> {
    let mut exchange = Exchange::begin(session, session.remote()?)?;
    exchange.may_ask = true;
    exchange_all(session, exchange, true)
}

/// What a command begins with: afterwards the ledger has all that the remote had when it was called.
/// Trouble is no error here, since most commands can go on. [`view`] has it.
pub fn catch_up(session: &Session) -> Result<()> {
    let Some(remote) = Remote::of(&session.paths)? else { return Ok(()) };
    let _ = mend_setting(session);
    let called = outside::now();
    // Commands that start together share one fetch.
    let is_served = || {
        let contact = Contact::of(&session.paths);
        let is_since =
            |time: Option<Timestamp>| time.is_some_and(|time| time > called && age(time).is_some());
        is_since(contact.fetched)
            || (contact.fetch_trouble.is_some() && is_since(contact.tried))
            || contact.resting(Duration::MAX).is_some()
    };
    let mut wait = LockWait::on(&session.local.path("lock", "remote"));
    while !is_served() {
        match session.local.try_begin("lock", "remote") {
            Some(_) if is_served() => {}
            Some(alone) => {
                let _ = exchange_all(session, Exchange::holding(session, remote, alone)?, false);
                break;
            }
            None if age(called).is_some_and(|waited| waited > session.paths.patience) => {
                return Err(RemoteError::new(
                    RemoteErrorKind::Offline,
                    format!("{} does not answer", remote.name()),
                )
                .error());
            }
            None if session.local.is_busy("lock", "remote") => {
                wait.report();
                outside::sleep(Duration::from_millis(5));
            }
            // It was let go just now, or this process may only read.
            None if disk::open(&session.local.path("lock", "remote")).is_ok() => {}
            None => break,
        }
    }
    session.refresh()
}

/// For a hook that has to know: the ledger as the remote has it now, unless that takes long.
pub fn in_touch_at_once(session: &Session) -> Result<Session> {
    let mut paths = session.paths.clone();
    paths.patience = PATIENCE_OF_HOOKS;
    let session = Session::new(
        Ledger::open_at(paths, session.home.clone())?,
        session.caller.clone(),
        session.console.clone(),
    );
    check_in(&session);
    catch_up(&session)?;
    Contact::of(&session.paths).fetch_trouble.map_or(Ok(session), |(trouble, _)| Err(trouble.error()))
}

/// For a loop, which may call it as often as it likes: it asks the remote only when that is due.
pub fn follow(session: &Session) -> Result<()> {
    let Some(remote) = Remote::of(&session.paths)? else { return Ok(()) };
    let contact = Contact::of(&session.paths);
    let due =
        (!is_within(contact.tried, contact.interval())).then(|| session.local.try_begin("lock", "remote"));
    if let Some(alone) = due.flatten() {
        let _ = exchange_all(session, Exchange::holding(session, remote, alone)?, false);
    }
    Ok(())
}

/// For a hook, which cannot wait for a network: whether it should start `foil sync` now.
pub fn is_owed_a_sync(ledger: &Ledger) -> bool {
    if !ledger.is_shared() {
        return false;
    }
    let (contact, stale) =
        (Contact::of(&ledger.paths), ledger.team().map(|team| TimeLimit::Stale.length(&team.policy)));
    let interval = FOR_HOOKS.min(stale.unwrap_or(Duration::MAX) / 4).max(contact.interval());
    let is_owed = !is_within(contact.tried.max(ledger.local.last("remote", "started")), interval)
        && !ledger.local.is_busy("lock", "remote");
    is_owed.then(|| ledger.local.touch("remote", "started")).is_some()
}

fn exchange_all(session: &Session, mut exchange: Exchange, is_asked_for: bool) -> Result<Synced> {
    // The target is read first. Then no merge is seen here before the verdict that allowed it.
    let merges = transfer::look_for_merges(session, is_asked_for && exchange.contact.fetch_trouble.is_none());
    let before = session.index().head()?.position;
    exchange.fetch()?;
    let delivered = exchange.deliver(None);
    heartbeat::send_pulses(&exchange);
    let (pushed, returned) = (exchange.packer.delivered, exchange.packer.returned);
    drop(exchange);
    let came = (session.index().head()?.position - before) as usize;
    if let Some(target) = merges {
        let _ = orders::notice_arrivals_on(session, &target);
    }
    let _ = transfer::keep_up_with_landings(session);
    delivered.map(|()| Synced { fetched: came.saturating_sub(pushed + returned), pushed, returned })
}

/// Puts back a copy of the remote's setting that is missing.
fn mend_setting(ledger: &Ledger) -> Result<()> {
    let copy = Remote::remembered(&ledger.paths, &ledger.home);
    if Remote::files(&ledger.paths).iter().all(|path| path.exists())
        && (copy.exists() || rustix::fs::access(ledger.home(), rustix::fs::Access::WRITE_OK).is_err())
    {
        return Ok(());
    }
    let _lock = ledger.store.lock()?;
    Remote::of(&ledger.paths)?.map_or(Ok(()), |remote| remote.keep(&ledger.paths, &ledger.home))
}

/// Opens the ledger for a command, and checks in.
pub fn start_session(
    dir: &std::path::Path,
    caller: Caller,
    console: std::rc::Rc<dyn Console>,
) -> Result<Session> {
    Session::open(dir, caller, console).inspect(check_in)
}

/// Notes the caller's heartbeat, and records the pull requests that have been merged.
pub(crate) fn check_in(session: &Session) {
    if let Some(member) = session.known_actor() {
        session.local.heartbeat(&member.name);
    }
    // An outage of git or of the gate's key must not stop the command that was asked for.
    let _ = orders::notice_arrivals(session);
}
