//! Signs of life across machines, kept out of the ledger and clear of other machines' clocks.
//!
//! A worker whose order has not moved for a while gets a pulse: a signed note of when it was last seen and
//! last got anywhere. A reader believes such a time, or an event's, only within what it saw itself. The
//! thing was not there at its previous fetch, and is there now.

use std::collections::BTreeMap;
use std::time::Duration;

use counterfoil_model::alarm::Limit;
use counterfoil_model::id::{Id, hex};
use counterfoil_model::order::{Order, State};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::contact::is_within;
use super::exchange::Exchange;
use super::transport::{PULSES, Seen};
use crate::console::Silent;
use crate::disk;
use crate::error::Result;
use crate::session::Foil;

/// So many pulses fit in `stale-after`.
const PULSES_PER_LIMIT: u32 = 4;

#[derive(Debug, Serialize, Deserialize)]
struct Pulse {
    ledger: String,
    time: Timestamp,
    beat: Option<Timestamp>,
    progress: BTreeMap<Id, Timestamp>,
}

/// What this machine has made of other machines' times.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Heard {
    position: i64,
    /// The times of the events that workers' deadlines run from, and what each is by this machine's clock.
    times: BTreeMap<Timestamp, Timestamp>,
    /// Each member's latest pulse by its own clock, so that an old one cannot be posted again.
    pulses: BTreeMap<String, Timestamp>,
    read: Vec<String>,
}

impl Heard {
    pub fn local(&self, time: Timestamp) -> Timestamp {
        self.times.get(&time).copied().unwrap_or(time)
    }
}

impl Foil {
    pub(crate) fn heard(&self) -> Heard {
        self.live.load("remote", "heard")
    }

    fn orders_with_workers(&self) -> Result<Vec<Order>> {
        let orders = |state| self.index().orders_in(state, usize::MAX);
        Ok([orders(State::Claimed)?, orders(State::Rejected)?].concat())
    }

    /// Notes what a fetch has brought. `earlier` is when the one before it began.
    pub(super) fn hear(&self, seen: &Seen, earlier: Option<Timestamp>) -> Result<()> {
        let (mut heard, now, head) = (self.heard(), crate::now(), self.index().head()?);
        let believed = |time: Timestamp| time.max(earlier.unwrap_or(Timestamp::MIN)).min(now);
        let pulses = seen.others.iter().filter(|(name, _)| name.starts_with(PULSES));
        let read: Vec<String> = pulses.map(|(_, commit)| commit.clone()).collect();
        if heard.position == head.position && heard.read == read {
            return Ok(());
        }
        let mut times = BTreeMap::new();
        for order in self.orders_with_workers()? {
            let last_event = self.index().last_event(order.worker().unwrap_or_default())?;
            for time in last_event.into_iter().chain([order.touched]) {
                times.insert(time, heard.times.get(&time).copied().unwrap_or_else(|| believed(time)));
            }
        }
        for commit in read.iter().filter(|commit| !heard.read.contains(commit)) {
            let Some((key, text)) = self.ledger.read_note(commit) else { continue };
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
            pulse.beat.and_then(local).inspect(|beat| self.live.advance("beat", name, *beat));
            for (id, time) in &pulse.progress {
                let is_theirs = self.order(id).is_ok_and(|order| order.worker() == Some(name));
                local(*time)
                    .filter(|_| is_theirs)
                    .inspect(|time| self.live.advance("pulse", id.as_str(), *time));
            }
        }
        let heard = Heard { position: head.position, times, read, ..heard };
        let _ = disk::save(&self.live.path("remote", "heard"), &heard);
        Ok(())
    }
}

impl Exchange<'_> {
    /// A pulse that does not get through costs an early alarm, which is the safe side.
    pub fn send_pulses(&self) {
        let _ = self.pulses().map(|refs| (!refs.is_empty()).then(|| self.transport.post(&refs)));
    }

    fn pulses(&self) -> Result<Vec<(String, Option<String>)>> {
        let (foil, team) = (self.foil, self.foil.team()?);
        let interval = (Limit::Stale.length(&team.policy) / PULSES_PER_LIMIT).max(Duration::from_millis(500));
        let mut refs = Vec::new();
        for member in foil.index().workers()?.iter().filter_map(|name| team.member(name)) {
            let (name, sent) = (&member.name, foil.live.last("pulsed", &member.name));
            if is_within(sent, interval) || !foil.holds_key(member) {
                continue;
            }
            let orders = foil.work_of(name)?;
            let last =
                sent.max(orders.iter().map(|order| order.touched).min()).filter(|last| *last <= crate::now());
            if is_within(last, interval) {
                continue;
            }
            let orders: Vec<Order> =
                orders.into_iter().filter(|order| foil.place_of(order).is_some()).collect();
            let progress: BTreeMap<_, _> =
                orders.iter().map(|order| (order.id.clone(), foil.progress_here(order))).collect();
            let beat = foil.live.last("beat", name);
            foil.live.touch("pulsed", name);
            // The command that made the last event is no later sign of life.
            if orders.is_empty() || progress.values().copied().chain(beat).max() <= last {
                continue;
            }
            let pulse = serde_json::to_string(&Pulse {
                ledger: team.ledger.clone(),
                time: crate::now(),
                beat,
                progress,
            })?;
            let commit = foil.ledger.write_note(name, &pulse, &foil.keys(&team).signer(member, &Silent)?)?;
            let folder = format!("{PULSES}{}/", hex(name.as_bytes()));
            refs.insert(0, (format!("{folder}{}", hex(&crate::random::<8>()?)), Some(commit)));
            let former = self.seen.others.iter().filter(|(name, _)| name.starts_with(&folder));
            refs.extend(former.map(|(name, _)| (name.clone(), None)));
        }
        Ok(refs)
    }
}
