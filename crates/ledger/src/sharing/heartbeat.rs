//! Heartbeats between machines. They are not in the ledger, and do not trust other machines' clocks.
//!
//! A worker whose order has not changed for a while sends a heartbeat: a signed note of when it was last seen
//! and last made progress. A reader clamps such a time, or an event's, to between its previous fetch, which
//! lacked it, and now.

use std::collections::BTreeMap;

use counterfoil_local::{StateKind, disk, outside};
use counterfoil_model::error::Result;
use counterfoil_model::id::Id;
use counterfoil_model::log::OrLog;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::MemberName;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::ledger::Ledger;
use crate::remote::{HEARTBEAT_REFS, RemoteRefs};

#[derive(Debug, Serialize, Deserialize)]
pub struct Heartbeat {
    pub ledger: String,
    pub time: Timestamp,
    pub beat: Option<Timestamp>,
    pub progress: BTreeMap<Id, Timestamp>,
}

/// Other machines' times, converted to this machine's clock.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PeerTimes {
    position: i64,
    /// The times of the events that workers' deadlines run from, and what each is by this machine's clock.
    times: BTreeMap<Timestamp, Timestamp>,
    /// Each member's latest heartbeat by its own clock, so that an old one cannot be replayed.
    #[serde(rename = "pulses")]
    heartbeats: BTreeMap<MemberName, Timestamp>,
    read: Vec<String>,
}

impl PeerTimes {
    pub fn local(&self, time: Timestamp) -> Timestamp {
        self.times.get(&time).copied().unwrap_or(time)
    }
}

pub fn peer_times(ledger: &Ledger) -> PeerTimes {
    ledger.local.load(StateKind::Remote, "heard")
}

fn orders_with_workers(ledger: &Ledger) -> Result<Vec<Order>> {
    let orders = |state| ledger.index().orders_in(state, usize::MAX);
    Ok([orders(OrderState::Claimed)?, orders(OrderState::Rejected)?].concat())
}

/// Records the times that a fetch brought. `earlier` is when the previous fetch began.
pub(super) fn record_fetch(ledger: &Ledger, seen: &RemoteRefs, earlier: Option<Timestamp>) -> Result<()> {
    let (mut peers, now, head) = (peer_times(ledger), outside::now(), ledger.index().head()?);
    let clamp = |time: Timestamp| time.max(earlier.unwrap_or(Timestamp::MIN)).min(now);
    let heartbeats = seen.others.iter().filter(|(name, _)| name.starts_with(HEARTBEAT_REFS));
    let read: Vec<String> = heartbeats.map(|(_, commit)| commit.clone()).collect();
    if peers.position == head.position && peers.read == read {
        return Ok(());
    }
    let mut times = BTreeMap::new();
    for order in orders_with_workers(ledger)? {
        let last_event = ledger.index().last_event(order.worker().unwrap_or_default())?;
        for time in last_event.into_iter().chain([order.touched]) {
            times.insert(time, peers.times.get(&time).copied().unwrap_or_else(|| clamp(time)));
        }
    }
    for commit in read.iter().filter(|commit| !peers.read.contains(commit)) {
        let Some((key, text)) = ledger.store.read_note(commit) else { continue };
        let signer = head.team.members.iter().find(|member| member.key == key && !member.revoked);
        let heartbeat = serde_json::from_slice::<Heartbeat>(&text)
            .ok()
            .filter(|heartbeat| heartbeat.ledger == head.team.ledger);
        let Some((name, heartbeat)) = signer.map(|member| &member.name).zip(heartbeat) else { continue };
        if peers.heartbeats.get(name).is_some_and(|latest| *latest >= heartbeat.time) {
            continue;
        }
        peers.heartbeats.insert(name.clone(), heartbeat.time);
        let local = |time: Timestamp| {
            clamp(heartbeat.time).checked_sub(heartbeat.time.duration_since(time.min(heartbeat.time))).ok()
        };
        heartbeat
            .beat
            .and_then(local)
            .inspect(|beat| ledger.local.advance(StateKind::Heartbeat, name, *beat));
        for (id, time) in &heartbeat.progress {
            let is_theirs = ledger.order(id).is_ok_and(|order| order.worker() == Some(name));
            if let Some(time) = local(*time).filter(|_| is_theirs) {
                ledger.local.advance(StateKind::RemoteProgress, id.as_str(), time);
            }
        }
    }
    let peers = PeerTimes { position: head.position, times, read, ..peers };
    disk::save(&ledger.local.path(StateKind::Remote, "heard"), &peers).or_log("save other machines' times");
    Ok(())
}
