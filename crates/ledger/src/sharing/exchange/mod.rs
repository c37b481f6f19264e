//! Fetches and pushes the ledger. One process on a machine does so at a time, and never under the ledger's
//! lock, so a slow remote blocks no reader.

mod pins;

use std::rc::Rc;
use std::time::Duration;

use counterfoil_local::live::ActivityGuard;
use counterfoil_local::{StateKind, outside};
use counterfoil_model::error::{Error, ErrorCode, Refusal, Result};
use counterfoil_model::id::abbreviate;
use counterfoil_model::log::OrLog;

use super::batch::{BatchBuilder, OwnEvent};
use super::heartbeat;
use crate::ledger::Ledger;
use crate::remote::{
    self, GitRemote, Outbox, PushFailure, Remote, RemoteError, RemoteErrorKind, RemoteRefs, SyncState,
    Transport, is_within,
};
use crate::session::Session;
use crate::store::TipRelation;

/// A push reuses a fetch that ended this recently.
const FRESH: Duration = Duration::from_secs(1);
const LOSSES_BEFORE_A_TICKET: u32 = 2;
const MAX_LOSSES: u32 = 200;
/// The limit on pushes that fail without losing a race.
const MAX_FAILURES: u32 = 4;
const MAX_PAUSE: Duration = Duration::from_secs(2);

pub struct Exchange<'a> {
    pub session: &'a Session,
    pub remote: Remote,
    pub transport: Rc<dyn Transport>,
    pub state: SyncState,
    pub batch: BatchBuilder,
    /// What the last fetch of this exchange saw.
    pub seen: RemoteRefs,
    /// A passphrase may be asked for.
    pub may_ask: bool,
    /// The exchange reopens a closed ledger.
    pub(crate) is_settling: bool,
    /// The remote refused a push, so only the events of the command's own author are sent.
    skips_others: bool,
    ticket: Option<String>,
    /// The remote refuses tickets, so random pauses are used instead.
    has_no_tickets: bool,
    _lock: ActivityGuard,
}

/// The pushes since the last one that was adopted.
#[derive(Default)]
struct Tries {
    losses: u32,
    failures: u32,
    /// The remote may have accepted a commit that this machine has not adopted.
    is_unconfirmed: bool,
}

impl<'a> Exchange<'a> {
    pub fn begin(session: &'a Session, remote: Remote) -> Result<Self> {
        Self::with_lock(session, remote, session.local.begin(StateKind::Lock, "remote")?)
    }

    pub fn with_lock(session: &'a Session, remote: Remote, lock: ActivityGuard) -> Result<Self> {
        Ok(Self {
            session,
            transport: transport(session, &remote)?,
            remote,
            state: SyncState::of(&session.paths),
            batch: BatchBuilder::default(),
            seen: RemoteRefs::default(),
            may_ask: false,
            is_settling: false,
            skips_others: false,
            ticket: None,
            has_no_tickets: false,
            _lock: lock,
        })
    }

    /// Adopts the remote's history, if it continues the local one.
    pub fn fetch(&mut self) -> Result<()> {
        let (session, began, earlier) = (self.session, outside::now(), self.state.fetched);
        let error = match self.transport.fetch() {
            Ok(seen) => {
                self.state.tickets.update(&seen);
                self.seen = seen;
                self.adopt(self.seen.tip.as_deref())?.or(self.closed_error()?)
            }
            Err(error) => Some(error),
        };
        self.state.note_fetch(began, error.as_ref());
        self.state.save(&session.paths);
        error.map_or(Ok(()), Err)?;
        heartbeat::record_fetch(session, &self.seen, earlier)
    }

    fn closed_error(&self) -> Result<Option<RemoteError>> {
        let departure = self.session.team()?.left.filter(|_| !self.is_settling);
        let code = RemoteErrorKind::RemoteMoved;
        Ok(departure.map(|left| left.refusal()).map(|Refusal { message, hint, .. }| RemoteError {
            code,
            message,
            hint,
        }))
    }

    fn adopt(&self, tip: Option<&str>) -> Result<Option<RemoteError>> {
        let (store, name, reference) = (&self.session.store, self.remote.name(), &self.remote.reference);
        let relation = store.adopt(&store.lock()?, tip)?;
        self.session.refresh()?;
        let ours = self.session.index().head()?.tip.unwrap_or_default();
        let (ours, theirs) = (abbreviate(&ours), tip.map_or("nothing", abbreviate));
        let error = |code, what| {
            let message =
                format!("{name} was {what}: its {reference} is at {theirs}, and lacks {ours}, which is here");
            Some(RemoteError::new(code, message))
        };
        Ok(match relation {
            TipRelation::Same => None,
            TipRelation::Behind => error(RemoteErrorKind::RemoteRewound, "rewound"),
            TipRelation::Diverged => error(RemoteErrorKind::RemoteRewritten, "rewritten"),
        })
    }

    /// Pushes the local history to a remote that lacks it.
    pub fn push_history(&self) -> Result<()> {
        let tip = self.session.index().head()?.tip.unwrap_or_default();
        self.transport.push(&tip, &[]).map_err(|failure| failure.error.into())
    }

    pub fn push_outbox(&mut self) -> Result<()> {
        self.deliver(None)
    }

    /// Pushes the outbox, and stops early once the command's own event is recorded.
    pub(crate) fn deliver(&mut self, own: Option<&OwnEvent>) -> Result<()> {
        if self.state.fetch_error.is_some() || !is_within(self.state.tried, FRESH) {
            self.fetch()?;
        }
        let mut tries = Tries::default();
        let delivered = self.push_until_recorded(own, &mut tries).map_err(|error| {
            if !tries.is_unconfirmed || own.is_none_or(|own| own.exclusive.is_none()) {
                return error;
            }
            let message = format!("the push was interrupted, and may have arrived: {error}");
            Error::new(ErrorCode::Unconfirmed, message)
                .hint("do not act on it yet; once foil sync works, foil log shows whether it was recorded")
        });
        if let Some(ticket) = self.ticket.take().filter(|_| self.state.fetch_error.is_none()) {
            self.state.tickets.leave(&ticket);
            self.transport.update_refs(&[(ticket, None)]).or_log("remove a ticket");
        }
        if Outbox::of(&self.session.paths).paths().is_empty() {
            self.state.push_error = None;
        }
        self.state.save(&self.session.paths);
        if delivered.is_ok() {
            // The next exchange retries whatever fails.
            self.push_released_work().or_log("push released work");
            self.remove_cancelled_work().or_log("remove cancelled work from the remote");
        }
        delivered
    }

    fn push_until_recorded(&mut self, own: Option<&OwnEvent>, tries: &mut Tries) -> Result<()> {
        while let Some(tip) = self.next_commit(own)? {
            if self.wait_for_turn(tries.losses)? {
                continue;
            }
            let before = self.session.index().head()?.tip;
            match self.push(&tip) {
                Ok(()) => {
                    tries.is_unconfirmed = true;
                    outside::crash_point("take in a pushed commit");
                    self.adopt(Some(&tip))?;
                    *tries = Tries::default();
                }
                Err(failure) => self.prepare_to_retry(failure, before, own, tries)?,
            }
        }
        Ok(())
    }

    /// Handles a push that failed on the tip `before`. Returns an error if a retry would not help.
    fn prepare_to_retry(
        &mut self,
        PushFailure { mut error, may_have_arrived }: PushFailure,
        before: Option<String>,
        own: Option<&OwnEvent>,
        tries: &mut Tries,
    ) -> Result<()> {
        // Fetch before retrying: the event may have arrived, or the tip may have moved.
        tries.is_unconfirmed |= may_have_arrived;
        self.fetch()?;
        let has_moved = self.session.index().head()?.tip != before;
        tries.is_unconfirmed &= !has_moved;
        tries.losses += u32::from(has_moved);
        let is_refusal = matches!(error.code, RemoteErrorKind::PushRefused | RemoteErrorKind::RemoteDenied);
        tries.failures += u32::from(!has_moved || is_refusal);
        if error.code == RemoteErrorKind::PushRefused && self.retry_without_others(own, &mut error) {
            return Ok(());
        }
        // Only a race or a broken connection is worth a retry on the same tip.
        let is_final = !has_moved && error.code != RemoteErrorKind::Contended && !may_have_arrived;
        if is_final || tries.failures >= MAX_FAILURES || tries.losses >= MAX_LOSSES {
            let has_arrived = has_moved && self.next_commit(own)?.is_none();
            return if has_arrived { Ok(()) } else { Err(self.state.push_error.insert(error).error()) };
        }
        if !has_moved || self.has_no_tickets {
            self.pause(1 << (tries.losses + tries.failures).min(5))?;
            self.fetch()?;
        }
        Ok(())
    }

    /// The remote may object to one queued event. If that may be someone else's, retries with only the
    /// author's own. Otherwise names the likeliest event in the error's hint.
    fn retry_without_others(&mut self, own: Option<&OwnEvent>, error: &mut RemoteError) -> bool {
        let (ours, others): (Vec<_>, Vec<_>) = Outbox::of(&self.session.paths)
            .entries()
            .map(|entry| entry.event)
            .partition(|event| own.is_none_or(|own| event.actor == own.by.name));
        if !self.skips_others && !others.is_empty() {
            self.skips_others = true;
            return true;
        }
        if let Some(oldest) = ours.first() {
            error.hint = format!(
                "if it objects to a queued event, withdraw it: foil remote withdraw {}; foil remote show lists them",
                oldest.id
            );
        }
        false
    }

    fn push(&mut self, tip: &str) -> Result<(), PushFailure> {
        let ticket = self.ticket.take();
        ticket.iter().for_each(|ticket| self.state.tickets.leave(ticket));
        let spent: Vec<String> = ticket.into_iter().chain(self.state.tickets.lapsed.clone()).collect();
        self.transport.push(tip, &spent).inspect(|()| self.state.push_error = None)
    }

    /// None when there is nothing left to push, or the command's own event has arrived.
    fn next_commit(&mut self, own: Option<&OwnEvent>) -> Result<Option<String>> {
        let session = self.session;
        let mut entries = self.batch.prune_outbox(session, &session.store.lock()?)?;
        let is_closed = session.team()?.left.is_some();
        entries.retain(|entry| {
            !is_closed && own.is_none_or(|own| !self.skips_others || entry.event.actor == own.by.name)
        });
        if own.map_or(Ok(entries.is_empty()), |own| own.recorded(session).map(|event| event.is_some()))? {
            return Ok(None);
        }
        self.batch.load_keys(session, &entries, self.may_ask)?;
        entries.iter().try_for_each(|entry| self.push_pin(entry))?;
        self.batch.pack(session, &session.store.lock()?, &entries, own)
    }

    /// Returns whether it fetched, so that the commit has to be built again.
    fn wait_for_turn(&mut self, losses: u32) -> Result<bool> {
        let mut has_fetched = false;
        loop {
            let tickets = &self.state.tickets;
            // Another machine has given up waiting for it.
            self.ticket.take_if(|ticket| !tickets.contains(ticket));
            let ahead = tickets.ahead_of(self.ticket.as_deref());
            let needs_ticket = ahead > 0 || (losses >= LOSSES_BEFORE_A_TICKET && !has_fetched);
            if self.ticket.is_none() && needs_ticket && !self.has_no_tickets {
                let head = self.session.index().head()?;
                let ticket = remote::ticket(head.position, self.state.fetch_took)?;
                self.has_no_tickets = self.transport.update_refs(&[(ticket.clone(), head.tip)]).is_err();
                self.ticket = Some(ticket);
                self.fetch()?;
                self.has_no_tickets |=
                    self.ticket.as_ref().is_some_and(|ticket| !self.state.tickets.contains(ticket));
            } else if ahead > 0 {
                self.pause(2 * ahead as u32 - 1)?;
                self.fetch()?;
            } else {
                return Ok(has_fetched);
            }
            has_fetched = true;
        }
    }

    /// Sleeps for about the time of that many fetches.
    fn pause(&self, fetches: u32) -> Result<()> {
        let length = (self.state.fetch_took.max(Duration::from_millis(10)) * fetches).min(MAX_PAUSE);
        outside::sleep(length.mul_f32(0.5 + f32::from(outside::random::<1>()?[0]) / 255.0));
        Ok(())
    }
}

pub fn transport(ledger: &Ledger, remote: &Remote) -> Result<Rc<dyn Transport>> {
    if let Some(connect) = remote::SIMULATED_TRANSPORT.get() {
        return Ok(connect(&ledger.paths));
    }
    Ok(Rc::new(GitRemote::new(&ledger.paths, remote)?))
}
