//! Signs of life across machines, kept out of the ledger and clear of other machines' clocks.
//!
//! A worker whose order has not moved for a while gets a pulse: a signed note of when it was last seen and
//! last got anywhere. A reader believes such a time, or an event's, only within what it saw itself. The
//! thing was not there at its previous fetch, and is there now.

use std::collections::BTreeMap;

use counterfoil_local::{disk, outside};
use counterfoil_model::error::Result;
use counterfoil_model::id::Id;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::MemberName;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::ledger::Ledger;
use crate::remote::{PULSES, Seen};

#[derive(Debug, Serialize, Deserialize)]
pub struct Pulse {
    pub ledger: String,
    pub time: Timestamp,
    pub beat: Option<Timestamp>,
    pub progress: BTreeMap<Id, Timestamp>,
}

/// What this machine has made of other machines' times.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heard {
    position: i64,
    /// The times of the events that workers' deadlines run from, and what each is by this machine's clock.
    times: BTreeMap<Timestamp, Timestamp>,
    /// Each member's latest pulse by its own clock, so that an old one cannot be posted again.
    pulses: BTreeMap<MemberName, Timestamp>,
    read: Vec<String>,
}

impl Heard {
    pub fn local(&self, time: Timestamp) -> Timestamp {
        self.times.get(&time).copied().unwrap_or(time)
    }
}

pub fn heard(ledger: &Ledger) -> Heard {
    ledger.local.load("remote", "heard")
}

fn orders_with_workers(ledger: &Ledger) -> Result<Vec<Order>> {
    let orders = |state| ledger.index().orders_in(state, usize::MAX);
    Ok([orders(OrderState::Claimed)?, orders(OrderState::Rejected)?].concat())
}

/// Notes what a fetch has brought. `earlier` is when the one before it began.
pub fn hear(ledger: &Ledger, seen: &Seen, earlier: Option<Timestamp>) -> Result<()> {
    let (mut heard, now, head) = (heard(ledger), outside::now(), ledger.index().head()?);
    let believed = |time: Timestamp| time.max(earlier.unwrap_or(Timestamp::MIN)).min(now);
    let pulses = seen.others.iter().filter(|(name, _)| name.starts_with(PULSES));
    let read: Vec<String> = pulses.map(|(_, commit)| commit.clone()).collect();
    if heard.position == head.position && heard.read == read {
        return Ok(());
    }
    let mut times = BTreeMap::new();
    for order in orders_with_workers(ledger)? {
        let last_event = ledger.index().last_event(order.worker().unwrap_or_default())?;
        for time in last_event.into_iter().chain([order.touched]) {
            times.insert(time, heard.times.get(&time).copied().unwrap_or_else(|| believed(time)));
        }
    }
    for commit in read.iter().filter(|commit| !heard.read.contains(commit)) {
        let Some((key, text)) = ledger.store.read_note(commit) else { continue };
        let signer = head.team.members.iter().find(|member| member.key == key && !member.revoked);
        let pulse =
            serde_json::from_slice::<Pulse>(&text).ok().filter(|pulse| pulse.ledger == head.team.ledger);
        let Some((name, pulse)) = signer.map(|member| &member.name).zip(pulse) else { continue };
        if heard.pulses.get(name).is_some_and(|latest| *latest >= pulse.time) {
            continue;
        }
        heard.pulses.insert(name.clone(), pulse.time);
        let local = |time: Timestamp| {
            believed(pulse.time).checked_sub(pulse.time.duration_since(time.min(pulse.time))).ok()
        };
        pulse.beat.and_then(local).inspect(|beat| ledger.local.advance("beat", name, *beat));
        for (id, time) in &pulse.progress {
            let is_theirs = ledger.order(id).is_ok_and(|order| order.worker() == Some(name));
            local(*time)
                .filter(|_| is_theirs)
                .inspect(|time| ledger.local.advance("pulse", id.as_str(), *time));
        }
    }
    let heard = Heard { position: head.position, times, read, ..heard };
    let _ = disk::save(&ledger.local.path("remote", "heard"), &heard);
    Ok(())
}
