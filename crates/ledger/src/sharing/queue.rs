//! The state of the remote and the outbox, and restoring and withdrawing queued events.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use counterfoil_local::disk;
use counterfoil_local::io_error::IoContext;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::Event;
use counterfoil_model::id::Id;
use counterfoil_model::team::Role;
use jiff::Timestamp;
use serde::Serialize;

use super::batch;
use super::exchange::Exchange;
use crate::ledger::Ledger;
use crate::lookup::typed_id;
use crate::remote::{self, Outbox, QueuedEvent, Remote, RemoteError, SyncState, age};
use crate::session::Session;

/// The items that queued events will create or change.
pub fn queued_subjects(ledger: &Ledger) -> BTreeSet<Id> {
    let subjects = |event: Event| remote::subjects(&event.action).into_iter().cloned().collect::<Vec<_>>();
    Outbox::of(&ledger.paths).entries().flat_map(|entry| subjects(entry.event)).collect()
}

/// Oldest first.
pub fn queued(ledger: &Ledger) -> Vec<QueuedEvent> {
    Outbox::of(&ledger.paths).entries().map(|entry| entry.listed()).collect()
}

/// Restores lost queued events from a backup's copies, and counts them. One whose alarm was acknowledged
/// stays lost, since it may have been done again.
pub fn restore_lost_events(ledger: &Ledger, copies: &[PathBuf]) -> Result<usize> {
    let (_lock, mut restored) = (ledger.store.lock()?, 0);
    for lost in Outbox::of(&ledger.paths).lost() {
        let Some(copy) = copies.iter().find(|copy| copy.file_name() == lost.path.file_name()) else {
            continue;
        };
        if !batch::has_arrived(ledger, &lost.event)? && !ledger.index().is_acknowledged(&lost.alarm())? {
            disk::put(&lost.path, &[&std::fs::read(copy).at("read", copy)?]).at("write", &lost.path)?;
            restored += 1;
        }
    }
    Ok(restored)
}

/// Removes from the outbox an event that the remote will never accept. Its file is kept.
pub fn withdraw(session: &Session, typed: &str) -> Result<QueuedEvent> {
    let (prefix, actor, outbox) = (typed_id(typed)?, session.actor()?, Outbox::of(&session.paths));
    let mut exchange = Exchange::begin(session, session.remote()?)?;
    // An interrupted push may have delivered it after all.
    exchange.fetch()?;
    let lock = session.store.lock()?;
    let entries = exchange.batch.prune_outbox(session, &lock)?;
    let entry =
        entries.iter().find(|entry| entry.event.id.as_str().starts_with(&prefix)).ok_or_else(|| {
            Error::new(ErrorCode::UnknownId, format!("no event {prefix} is queued"))
                .hint("foil remote show lists them")
        })?;
    let listed = entry.listed();
    if actor.name != listed.actor && actor.role != Role::Operator {
        let message = format!("only {} or the operator can withdraw it", listed.actor);
        return Err(Error::new(ErrorCode::NotYours, message));
    }
    let cause = format!("{} withdrew \"{}\" by {}", actor.name, listed.summary, listed.actor);
    outbox.set_aside(entry.path(), &cause).map(|_| listed)
}

/// This machine's view of the remote.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct RemoteStatus {
    pub name: String,
    #[serde(rename = "ref")]
    pub reference: String,
    /// Whatever others recorded before this time is here.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub fetched: Option<Timestamp>,
    pub age_seconds: Option<u64>,
    /// How many events wait in the outbox.
    pub queued: usize,
    pub trouble: Option<RemoteError>,
    /// The last fetch failed.
    pub stale: bool,
}

impl RemoteStatus {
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

/// None on a ledger that is not shared.
pub fn remote_status(ledger: &Ledger) -> Result<Option<RemoteStatus>> {
    Ok(Remote::of(&ledger.paths)?.map(|remote| status_of(ledger, remote)))
}

/// Fails on a ledger that is not shared.
pub fn require_remote_status(ledger: &Ledger) -> Result<RemoteStatus> {
    ledger.remote().map(|remote| status_of(ledger, remote))
}

fn status_of(ledger: &Ledger, remote: Remote) -> RemoteStatus {
    let state = SyncState::of(&ledger.paths);
    RemoteStatus {
        name: remote.name(),
        reference: remote.reference,
        fetched: state.fetched,
        age_seconds: state.fetched.map(|time| age(time).unwrap_or_default().as_secs()),
        queued: Outbox::of(&ledger.paths).paths().len(),
        trouble: state.last_error().cloned(),
        stale: state.fetch_error.is_some(),
    }
}
