//! Fetching and pushing the ledger. One process of a machine does so at a time, and never under the
//! ledger's lock, so a slow remote holds up no reader.

mod commits;

use std::rc::Rc;
use std::time::Duration;

use counterfoil_local::live::ActivityGuard;
use counterfoil_local::outside;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::abbreviate;

use super::batch::{Own, Packer};
use super::{pulse, queue};
use crate::ledger::Ledger;
use crate::remote;
use crate::remote::{
    Contact, Entry, Failure, GitRemote, Outbox, Remote, RemoteError, RemoteErrorKind, Seen, Transport,
    is_within,
};
use crate::session::Session;
use crate::store::Standing;

/// A push builds on a fetch that ended this recently, without another.
const FRESH: Duration = Duration::from_secs(1);
const LOSSES_BEFORE_A_TICKET: u32 = 2;
const MOST_LOSSES: u32 = 200;
/// Of pushes that failed though no other came first.
const MOST_FAILURES: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub struct Exchange<'a> {
    pub session: &'a Session,
    pub remote: Remote,
    pub transport: Rc<dyn Transport>,
    pub contact: Contact,
    pub packer: Packer,
    /// What the last fetch of this exchange saw.
    pub seen: Seen,
    /// A passphrase may be asked for.
    pub may_ask: bool,
    /// It is to open a ledger that is closed.
    pub is_settling: bool,
    /// The remote refused a push, so the command's own author goes without the others' events.
    goes_alone: bool,
    ticket: Option<String>,
    /// The remote takes no ticket, so pauses of random length have to do.
    has_no_line: bool,
    _alone: ActivityGuard,
}

/// How the pushes since the last one that was taken in have gone.
#[derive(Default)]
struct Tries {
    losses: u32,
    failures: u32,
    /// The remote may have a commit that this machine has not taken in.
    is_in_doubt: bool,
}

impl<'a> Exchange<'a> {
    pub fn begin(session: &'a Session, remote: Remote) -> Result<Self> {
        Self::holding(session, remote, session.local.begin("lock", "remote")?)
    }

    pub fn holding(session: &'a Session, remote: Remote, alone: ActivityGuard) -> Result<Self> {
        let (transport, contact) = (transport(session, &remote)?, Contact::of(&session.paths));
        let (packer, seen) = (Packer::default(), Seen::default());
        let (may_ask, ticket, has_no_line) = (false, None, false);
        Ok(Self {
            session,
            remote,
            transport,
            contact,
            packer,
            seen,
            may_ask,
            is_settling: false,
            goes_alone: false,
            ticket,
            has_no_line,
            _alone: alone,
        })
    }

    /// Takes in what the remote has, unless that is not a continuation of what is here.
    pub fn fetch(&mut self) -> Result<()> {
        let (session, began, earlier) = (self.session, outside::now(), self.contact.fetched);
        let trouble = match self.transport.fetch() {
            Ok(seen) => {
                self.contact.line.follow(&seen);
                self.seen = seen;
                self.adopt(self.seen.tip.as_deref())?.or(self.closure()?)
            }
            Err(trouble) => Some(trouble),
        };
        self.contact.note_fetch(began, trouble.as_ref());
        self.contact.keep(&session.paths);
        trouble.map_or_else(|| pulse::hear(session, &self.seen, earlier), |trouble| Err(trouble.error()))
    }

    fn closure(&self) -> Result<Option<RemoteError>> {
        let refusal =
            self.session.team()?.left.filter(|_| !self.is_settling).map(|departure| departure.refusal());
        Ok(refusal.map(|refusal| RemoteError {
            code: RemoteErrorKind::RemoteMoved,
            message: refusal.message,
            hint: refusal.hint,
        }))
    }

    fn adopt(&self, tip: Option<&str>) -> Result<Option<RemoteError>> {
        let (ledger, name, reference) = (&self.session.store, self.remote.name(), &self.remote.reference);
        let standing = ledger.adopt(&ledger.lock()?, tip)?;
        self.session.refresh()?;
        let ours = self.session.index().head()?.tip.unwrap_or_default();
        let (ours, theirs) = (abbreviate(&ours), tip.map_or("nothing", abbreviate));
        let trouble = |code, what| {
            let message =
                format!("{name} was {what}: its {reference} is at {theirs}, and lacks {ours}, which is here");
            Some(RemoteError::new(code, message))
        };
        Ok(match standing {
            Standing::Level => None,
            Standing::Behind => trouble(RemoteErrorKind::RemoteRewound, "rewound"),
            Standing::Apart => trouble(RemoteErrorKind::RemoteRewritten, "rewritten"),
        })
    }

    /// Pushes the outbox, and stops early once the command's own event is in.
    pub fn deliver(&mut self, own: Option<&Own>) -> Result<()> {
        if self.contact.fetch_trouble.is_some() || !is_within(self.contact.tried, FRESH) {
            self.fetch()?;
        }
        let mut tries = Tries::default();
        let delivered = self.push_until_in(own, &mut tries).map_err(|error| {
            if !tries.is_in_doubt || own.is_none_or(|own| own.exclusive.is_none()) {
                return error;
            }
            Error::new(ErrorCode::Unconfirmed, format!("the push broke off, and may have arrived: {error}"))
                .hint("do not act on it yet; once foil sync works, foil log shows whether it was recorded")
        });
        if let Some(ticket) = self.ticket.take().filter(|_| self.contact.fetch_trouble.is_none()) {
            self.contact.line.leave(&ticket);
            let _ = self.transport.post(&[(ticket, None)]);
        }
        if Outbox::of(&self.session.paths).paths().is_empty() {
            self.contact.push_trouble = None;
        }
        self.contact.keep(&self.session.paths);
        if delivered.is_ok() {
            // What fails is tried again by the next exchange.
            let _ = (self.push_released_work(), self.remove_cancelled_work());
        }
        delivered
    }

    fn push_until_in(&mut self, own: Option<&Own>, tries: &mut Tries) -> Result<()> {
        while let Some(tip) = self.next_commit(own)? {
            if self.wait_for_turn(tries.losses)? {
                continue;
            }
            let before = self.session.index().head()?.tip;
            match self.push(&tip) {
                Ok(()) => {
                    tries.is_in_doubt = true;
                    outside::step("take in a pushed commit");
                    self.adopt(Some(&tip))?;
                    *tries = Tries::default();
                }
                Err(failure) => self.prepare_to_retry(failure, before, own, tries)?,
            }
        }
        Ok(())
    }

    /// Follows a push that failed on the tip `before`. It is an error when another would not help.
    fn prepare_to_retry(
        &mut self,
        Failure { mut trouble, may_have_arrived }: Failure,
        before: Option<String>,
        own: Option<&Own>,
        tries: &mut Tries,
    ) -> Result<()> {
        // Look before trying again: the event may be there, or the tip that it was built on gone.
        tries.is_in_doubt |= may_have_arrived;
        self.fetch()?;
        let has_moved = self.session.index().head()?.tip != before;
        tries.is_in_doubt &= !has_moved;
        tries.losses += u32::from(has_moved);
        tries.failures += u32::from(
            !has_moved
                || matches!(trouble.code, RemoteErrorKind::PushRefused | RemoteErrorKind::RemoteDenied),
        );
        if trouble.code == RemoteErrorKind::PushRefused && self.leaves_others_behind(own, &mut trouble) {
            return Ok(());
        }
        // Only a race, or a line that broke, is worth another try on the same tip.
        let is_final = !has_moved && trouble.code != RemoteErrorKind::Contended && !may_have_arrived;
        if is_final || tries.failures >= MOST_FAILURES || tries.losses >= MOST_LOSSES {
            let has_arrived = has_moved && self.next_commit(own)?.is_none();
            return if has_arrived { Ok(()) } else { Err(self.contact.push_trouble.insert(trouble).error()) };
        }
        if !has_moved || self.has_no_line {
            self.pause(1 << (tries.losses + tries.failures).min(5))?;
            self.fetch()?;
        }
        Ok(())
    }

    /// The remote may object to one queued event. If that can be another's, the command's author tries alone.
    /// Otherwise the trouble's hint names the likeliest.
    fn leaves_others_behind(&mut self, own: Option<&Own>, trouble: &mut RemoteError) -> bool {
        let (ours, others): (Vec<_>, Vec<_>) = queue::queued(self.session)
            .into_iter()
            .partition(|entry| own.is_none_or(|own| entry.actor == own.by.name));
        if !self.goes_alone && !others.is_empty() {
            self.goes_alone = true;
            return true;
        }
        if let Some(oldest) = ours.first() {
            trouble.hint = format!(
                "if it objects to a queued event, take that out: foil remote withdraw {}; foil remote show lists them",
                oldest.event
            );
        }
        false
    }

    fn push(&mut self, tip: &str) -> Result<(), Failure> {
        let ticket = self.ticket.take();
        ticket.iter().for_each(|ticket| self.contact.line.leave(ticket));
        let spent: Vec<String> = ticket.into_iter().chain(self.contact.line.lapsed.clone()).collect();
        self.transport.push(tip, &spent).inspect(|()| self.contact.push_trouble = None)
    }

    /// None when there is nothing left to push, or the command's own event has arrived.
    fn next_commit(&mut self, own: Option<&Own>) -> Result<Option<String>> {
        let session = self.session;
        let mut entries = self.packer.sift(session, &session.store.lock()?)?;
        let is_closed = session.team()?.left.is_some();
        entries.retain(|entry| {
            !is_closed && own.is_none_or(|own| !self.goes_alone || entry.event.actor == own.by.name)
        });
        if own.map_or(Ok(entries.is_empty()), |own| {
            queue::recorded(session, own).map(|event| event.is_some())
        })? {
            return Ok(None);
        }
        self.packer.find_keys(session, &entries, self.may_ask)?;
        entries.iter().try_for_each(|entry| self.carry(entry))?;
        self.packer.pack(session, &session.store.lock()?, &entries, own)
    }

    /// A submitted commit goes first, so that no gate hears of one that it cannot get.
    fn carry(&mut self, entry: &Entry) -> Result<()> {
        let event = &entry.event;
        let Some((order, commit)) =
            remote::work(&event.action).filter(|_| !self.packer.carried.contains_key(&event.id))
        else {
            return Ok(());
        };
        if !self.may_carry(&event.action, order) {
            return Ok(());
        }
        let carried = match self.transport.carry(commit, &remote::pin_name(order.as_str(), commit)) {
            Err(Failure { trouble, .. }) if trouble.code != RemoteErrorKind::PushRefused => {
                return Err(self.contact.push_trouble.insert(trouble).error());
            }
            carried => carried.map_err(|failure| failure.trouble.error()),
        };
        self.packer.carried.insert(event.id.clone(), carried);
        Ok(())
    }

    /// Returns whether it fetched, so that the commit has to be built again.
    fn wait_for_turn(&mut self, losses: u32) -> Result<bool> {
        let mut has_fetched = false;
        loop {
            let line = &self.contact.line;
            // Another machine has given up waiting for it.
            self.ticket.take_if(|ticket| !line.holds(ticket));
            let ahead = line.ahead_of(self.ticket.as_deref());
            let needs_ticket = ahead > 0 || (losses >= LOSSES_BEFORE_A_TICKET && !has_fetched);
            if self.ticket.is_none() && needs_ticket && !self.has_no_line {
                let head = self.session.index().head()?;
                let ticket = remote::ticket(head.position, self.contact.fetch_took)?;
                self.has_no_line = self.transport.post(&[(ticket.clone(), head.tip)]).is_err();
                self.ticket = Some(ticket);
                self.fetch()?;
                self.has_no_line |=
                    self.ticket.as_ref().is_some_and(|ticket| !self.contact.line.holds(ticket));
            } else if ahead > 0 {
                self.pause(2 * ahead as u32 - 1)?;
                self.fetch()?;
            } else {
                return Ok(has_fetched);
            }
            has_fetched = true;
        }
    }

    /// Sleeps for about as long as so many fetches take.
    fn pause(&self, fetches: u32) -> Result<()> {
        let length = (self.contact.fetch_took.max(Duration::from_millis(10)) * fetches).min(LONGEST_PAUSE);
        outside::sleep(length.mul_f32(0.5 + f32::from(outside::random::<1>()?[0]) / 255.0));
        Ok(())
    }
}

pub fn transport(ledger: &Ledger, remote: &Remote) -> Result<Rc<dyn Transport>> {
    if let Some(connect) = crate::remote::SIMULATED_TRANSPORT.get() {
        return Ok(connect(&ledger.paths));
    }
    Ok(Rc::new(GitRemote::new(&ledger.paths, remote)?))
}

impl Exchange<'_> {
    pub fn put_back(&self) -> Result<()> {
        let tip = self.session.index().head()?.tip.unwrap_or_default();
        self.transport.push(&tip, &[]).map_err(|failure| failure.trouble.error())
    }
}
