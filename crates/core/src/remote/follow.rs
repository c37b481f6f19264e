//! Keeping up with the remote, and saying how far behind it this machine may be.

use std::time::Duration;

use counterfoil_model::alarm::Limit;
use jiff::Timestamp;
use serde::Serialize;

use super::Remote;
use super::contact::{Contact, age, is_within};
use super::exchange::Exchange;
use super::outbox::Outbox;
use super::trouble::{Cause, Trouble};
use crate::error::Result;
use crate::lock::LockWait;
use crate::session::Foil;

/// How often a hook has the remote asked, at the least.
const FOR_HOOKS: Duration = Duration::from_secs(10);
/// A host ends a hook after 30 seconds, and the command may then run unguarded.
const PATIENCE_OF_HOOKS: Duration = Duration::from_secs(5);

/// How this machine stands to the remote.
#[derive(Debug, Clone, Serialize)]
pub struct View {
    pub name: String,
    #[serde(rename = "ref")]
    pub reference: String,
    /// Whatever others recorded before this time is here.
    pub fetched: Option<Timestamp>,
    pub age_seconds: Option<u64>,
    /// How many events wait in the outbox.
    pub queued: usize,
    pub trouble: Option<Trouble>,
    /// The last fetch failed.
    pub stale: bool,
}

impl View {
    pub fn summary(&self) -> String {
        let rough = |seconds| counterfoil_model::duration::rough(Duration::from_secs(seconds));
        let age = self
            .age_seconds
            .map_or("not fetched yet".into(), |seconds| format!("fetched {} ago", rough(seconds)));
        let queued =
            if self.queued == 0 { String::new() } else { format!(", with {} queued here", self.queued) };
        let trouble =
            self.trouble.as_ref().map(|trouble| format!(": {}", trouble.message)).unwrap_or_default();
        format!("Shared through {}, {age}{queued}{trouble}.", self.name)
    }
}

#[derive(Debug, Default)]
pub struct Synced {
    /// Others' commits that came in.
    pub fetched: usize,
    pub pushed: usize,
    /// Queued events that no longer applied.
    pub returned: usize,
}

impl Foil {
    /// None on a ledger that is not shared.
    pub fn view(&self) -> Result<Option<View>> {
        Ok(Remote::of(&self.site)?.map(|remote| self.view_of(remote)))
    }

    /// For a command that means nothing on a ledger that is not shared.
    pub fn shared_view(&self) -> Result<View> {
        self.remote().map(|remote| self.view_of(remote))
    }

    fn view_of(&self, remote: Remote) -> View {
        let contact = Contact::of(&self.site);
        View {
            name: remote.name(),
            reference: remote.reference,
            fetched: contact.fetched,
            age_seconds: contact.fetched.map(|time| age(time).unwrap_or_default().as_secs()),
            queued: Outbox::of(&self.site).paths().len(),
            trouble: contact.trouble().cloned(),
            stale: contact.fetch_trouble.is_some(),
        }
    }

    /// While the remote is out of reach, an id that is not here may still be real.
    pub(crate) fn not_fetched(&self, id: &str) -> Option<crate::Error> {
        let (trouble, _) = Contact::of(&self.site).fetch_trouble.filter(|_| self.is_shared())?;
        let error = trouble.error();
        Some(error.with_message(format!("this machine has not heard of {id}, and {}", trouble.message)))
    }

    /// Fetches and pushes now, whatever went wrong before.
    pub fn sync(&self) -> Result<Synced> {
        let mut exchange = Exchange::begin(self, self.remote()?)?;
        exchange.may_ask = true;
        self.exchange_all(exchange, true)
    }

    /// What a command begins with: afterwards the ledger has all that the remote had when it was called.
    /// Trouble is no error here, since most commands can go on. [`Self::view`] has it.
    pub fn catch_up(&self) -> Result<()> {
        let Some(remote) = Remote::of(&self.site)? else { return Ok(()) };
        let _ = self.mend_setting();
        let called = crate::now();
        // Commands that start together share one fetch.
        let is_served = || {
            let contact = Contact::of(&self.site);
            let is_since =
                |time: Option<Timestamp>| time.is_some_and(|time| time > called && age(time).is_some());
            is_since(contact.fetched)
                || (contact.fetch_trouble.is_some() && is_since(contact.tried))
                || contact.resting(Duration::MAX).is_some()
        };
        let mut wait = LockWait::on(&self.live.path("lock", "remote"));
        while !is_served() {
            match self.live.try_begin("lock", "remote") {
                Some(_) if is_served() => {}
                Some(alone) => {
                    let _ = self.exchange_all(Exchange::holding(self, remote, alone)?, false);
                    break;
                }
                None if age(called).is_some_and(|waited| waited > self.site.patience) => {
                    return Err(
                        Trouble::new(Cause::Offline, format!("{} does not answer", remote.name())).error()
                    );
                }
                None if self.live.is_busy("lock", "remote") => {
                    wait.report();
                    crate::sleep(Duration::from_millis(5));
                }
                // It was let go just now, or this process may only read.
                None if crate::disk::open(&self.live.path("lock", "remote")).is_ok() => {}
                None => break,
            }
        }
        self.refresh()
    }

    /// For a hook that has to know: the ledger as the remote has it now, unless that takes long.
    pub(crate) fn in_touch_at_once(&self) -> Result<Self> {
        let mut site = self.site.clone();
        site.patience = PATIENCE_OF_HOOKS;
        let foil = Self::open_with(site, self.home.clone(), self.caller.clone(), self.console.clone())?;
        foil.catch_up()?;
        Contact::of(&self.site).fetch_trouble.map_or(Ok(foil), |(trouble, _)| Err(trouble.error()))
    }

    /// For a loop, which may call it as often as it likes: it asks the remote only when that is due.
    pub fn follow(&self) -> Result<()> {
        let Some(remote) = Remote::of(&self.site)? else { return Ok(()) };
        let contact = Contact::of(&self.site);
        let due =
            (!is_within(contact.tried, contact.interval())).then(|| self.live.try_begin("lock", "remote"));
        if let Some(alone) = due.flatten() {
            let _ = self.exchange_all(Exchange::holding(self, remote, alone)?, false);
        }
        Ok(())
    }

    /// For a hook, which cannot wait for a network: whether it should start `foil sync` now.
    pub fn is_owed_a_sync(&self) -> bool {
        if !self.is_shared() {
            return false;
        }
        let (contact, stale) =
            (Contact::of(&self.site), self.team().map(|team| Limit::Stale.length(&team.policy)));
        let interval = FOR_HOOKS.min(stale.unwrap_or(Duration::MAX) / 4).max(contact.interval());
        let is_owed = !is_within(contact.tried.max(self.live.last("remote", "started")), interval)
            && !self.live.is_busy("lock", "remote");
        is_owed.then(|| self.live.touch("remote", "started")).is_some()
    }

    fn exchange_all(&self, mut exchange: Exchange, is_asked_for: bool) -> Result<Synced> {
        // The target is read first. Then no merge is seen here before the verdict that allowed it.
        let merges = self.look_for_merges(is_asked_for && exchange.contact.fetch_trouble.is_none());
        let before = self.index().head()?.position;
        exchange.fetch()?;
        let delivered = exchange.deliver(None);
        exchange.send_pulses();
        let (pushed, returned) = (exchange.packer.delivered, exchange.packer.returned);
        drop(exchange);
        let came = (self.index().head()?.position - before) as usize;
        if let Some(target) = merges {
            let _ = self.notice_arrivals_on(&target);
        }
        let _ = self.keep_up_with_landings();
        delivered.map(|()| Synced { fetched: came.saturating_sub(pushed + returned), pushed, returned })
    }
}
