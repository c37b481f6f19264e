//! Keeping this machine's ledger up to date with the remote, and starting a session.

mod heartbeat;

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use counterfoil_ledger::remote::{Remote, RemoteError, RemoteErrorKind, SyncState, age, is_within};
use counterfoil_ledger::sharing::Exchange;
use counterfoil_ledger::{Ledger, Session};
use counterfoil_local::lock::LockWait;
use counterfoil_local::{Caller, Console, StateKind, disk, outside};
use counterfoil_model::alarm::TimeLimit;
use counterfoil_model::error::Result;
use counterfoil_model::log::OrLog;
use jiff::Timestamp;

use crate::{orders, transfer};

/// The shortest interval between the syncs that hooks start.
const HOOK_INTERVAL: Duration = Duration::from_secs(10);
/// A host kills a hook after 30 seconds, and the command may then run unguarded.
const HOOK_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub struct Synced {
    /// Commits that other machines wrote.
    pub fetched: usize,
    pub pushed: usize,
    /// Queued events that no longer applied.
    pub returned: usize,
}

/// Fetches and pushes immediately, regardless of earlier failures.
pub fn now(session: &Session) -> Result<Synced> {
    let mut exchange = Exchange::begin(session, session.remote()?)?;
    exchange.may_ask = true;
    fetch_and_push(session, exchange, true)
}

/// Fetches everything that the remote had when this was called. Commands start with it.
///
/// A remote error is not returned, since most commands can continue. It is saved in [`SyncState`].
pub fn catch_up(session: &Session) -> Result<()> {
    let Some(remote) = Remote::of(&session.paths)? else { return Ok(()) };
    restore_settings(session).or_log("restore the remote's settings");
    let called = outside::now();
    // Commands that start together share one fetch.
    let is_done = || {
        let contact = SyncState::of(&session.paths);
        let is_since =
            |time: Option<Timestamp>| time.is_some_and(|time| time > called && age(time).is_some());
        is_since(contact.fetched)
            || (contact.fetch_error.is_some() && is_since(contact.tried))
            || contact.backoff_error(Duration::MAX).is_some()
    };
    let mut wait = LockWait::on(&session.local.path(StateKind::Lock, "remote"));
    while !is_done() {
        match session.local.try_begin(StateKind::Lock, "remote") {
            Some(_) if is_done() => {}
            Some(lock) => {
                fetch_and_push(session, Exchange::with_lock(session, remote, lock)?, false).or_log("sync");
                break;
            }
            None if age(called).is_some_and(|waited| waited > session.paths.remote_timeout) => {
                let message = format!("{} does not answer", remote.name());
                return Err(RemoteError::new(RemoteErrorKind::Offline, message).error());
            }
            None if session.local.is_busy(StateKind::Lock, "remote") => {
                wait.report();
                outside::sleep(Duration::from_millis(5));
            }
            // The lock was just released, or this process has read-only access.
            None if disk::open(&session.local.path(StateKind::Lock, "remote")).is_ok() => {}
            None => break,
        }
    }
    session.refresh()
}

/// A session that is up to date with the remote, for a hook that needs the latest state. Fails if that is slow.
pub fn fresh_session(session: &Session) -> Result<Session> {
    let mut paths = session.paths.clone();
    paths.remote_timeout = HOOK_TIMEOUT;
    let ledger = Ledger::open_at(paths, session.home.clone())?;
    let session = Session::new(ledger, session.caller.clone(), session.console.clone());
    check_in(&session);
    catch_up(&session)?;
    SyncState::of(&session.paths).fetch_error.map_or(Ok(session), |(error, _)| Err(error.error()))
}

/// Syncs if a sync is due. A loop may call this as often as it likes.
pub fn if_due(session: &Session) -> Result<()> {
    let Some(remote) = Remote::of(&session.paths)? else { return Ok(()) };
    let contact = SyncState::of(&session.paths);
    let due = (!is_within(contact.tried, contact.interval()))
        .then(|| session.local.try_begin(StateKind::Lock, "remote"));
    if let Some(lock) = due.flatten() {
        fetch_and_push(session, Exchange::with_lock(session, remote, lock)?, false).or_log("sync");
    }
    Ok(())
}

/// Whether a hook, which cannot wait for the network, should start `foil sync` in the background. If so, notes
/// that one was started.
pub fn should_start_in_background(ledger: &Ledger) -> bool {
    if !ledger.is_shared() {
        return false;
    }
    let (contact, stale) =
        (SyncState::of(&ledger.paths), ledger.team().map(|team| TimeLimit::Stale.length(&team.policy)));
    let interval = HOOK_INTERVAL.min(stale.unwrap_or(Duration::MAX) / 4).max(contact.interval());
    let is_due = !is_within(contact.tried.max(ledger.local.last(StateKind::Remote, "started")), interval)
        && !ledger.local.is_busy(StateKind::Lock, "remote");
    if is_due {
        ledger.local.touch(StateKind::Remote, "started");
    }
    is_due
}

fn fetch_and_push(session: &Session, mut exchange: Exchange, is_explicit: bool) -> Result<Synced> {
    // The target is read first, so that no merge is seen here before the verdict that allowed it.
    let merges = transfer::poll_for_merges(session, is_explicit && exchange.state.fetch_error.is_none());
    let before = session.index().head()?.position;
    exchange.fetch()?;
    let delivered = exchange.push_outbox();
    heartbeat::send(&exchange);
    let (pushed, returned) = (exchange.batch.delivered, exchange.batch.returned);
    drop(exchange);
    let added = (session.index().head()?.position - before) as usize;
    if let Some(target) = merges {
        orders::record_merges_on(session, &target).or_log("record merged work");
    }
    transfer::fetch_new_landings(session).or_log("fetch the target");
    delivered.map(|()| Synced { fetched: added.saturating_sub(pushed + returned), pushed, returned })
}

/// Restores any missing copy of the remote's settings.
fn restore_settings(ledger: &Ledger) -> Result<()> {
    let copy = Remote::home_copy(&ledger.paths, &ledger.home);
    if Remote::files(&ledger.paths).iter().all(|path| path.exists())
        && (copy.exists()
            || rustix::fs::access(ledger.home.dir.as_path(), rustix::fs::Access::WRITE_OK).is_err())
    {
        return Ok(());
    }
    let _lock = ledger.store.lock()?;
    Remote::of(&ledger.paths)?.map_or(Ok(()), |remote| remote.save(&ledger.paths, &ledger.home))
}

/// Opens the ledger for a command, and calls [`check_in`].
pub fn start_session(dir: &Path, caller: Caller, console: Rc<dyn Console>) -> Result<Session> {
    Session::open(dir, caller, console).inspect(check_in)
}

/// Records the caller's heartbeat, and any pull requests that have been merged.
pub(crate) fn check_in(session: &Session) {
    if let Some(member) = session.known_actor() {
        session.local.heartbeat(&member.name);
    }
    // A failure of git or a missing gate key must not stop the requested command.
    orders::record_merges(session).or_log("record merged work");
}
