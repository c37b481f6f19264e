//! A fair queue for pushes. A push wins only if no other comes between its fetch and itself, so a machine
//! with a slow link could lose for ever. One that keeps losing posts a ticket, and the others wait behind it.
//!
//! A ticket is a ref named `<ledger position>-<nonce>-<milliseconds that its fetches take>`. Tickets only
//! delay: the push alone decides.

use std::time::Duration;

use counterfoil_local::outside;
use counterfoil_model::error::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::age;
use super::transport::{RemoteRefs, TICKET_REFS};

/// The first ticket's turn lasts this many of its machine's fetches, within the limits below.
const TURN_FETCHES: u32 = 12;
const MIN_TURN: Duration = Duration::from_secs(3);
const MAX_TURN: Duration = Duration::from_secs(30);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TicketQueue {
    /// Oldest first.
    waiting: Vec<String>,
    /// When the first ticket's turn began.
    since: Option<Timestamp>,
    /// Tickets whose machines did not push in time.
    pub lapsed: Vec<String>,
}

pub(crate) fn ticket(position: i64, fetch_took: Duration) -> Result<String> {
    let nonce = counterfoil_model::id::hex(&outside::random::<4>()?);
    Ok(format!("{TICKET_REFS}{position:012}-{nonce}-{}", fetch_took.as_millis()))
}

fn turn_length(ticket: &str) -> Duration {
    let fetch_took = ticket.rsplit('-').next().and_then(|ms| ms.parse::<u32>().ok()).unwrap_or(0);
    (Duration::from_millis(fetch_took.into()) * TURN_FETCHES).clamp(MIN_TURN, MAX_TURN)
}

impl TicketQueue {
    pub fn update(&mut self, seen: &RemoteRefs) {
        let mut waiting: Vec<String> = seen.others.iter().map(|(name, _)| name.clone()).collect();
        waiting.retain(|name| name.starts_with(TICKET_REFS));
        waiting.sort();
        self.lapsed.retain(|name| waiting.contains(name));
        waiting.retain(|name| !self.lapsed.contains(name));
        let waited = self.since.and_then(age).filter(|_| waiting.first() == self.waiting.first());
        let has_lapsed =
            waiting.first().zip(waited).is_some_and(|(first, waited)| waited > turn_length(first));
        if has_lapsed {
            self.lapsed.push(waiting.remove(0));
        }
        if has_lapsed || waited.is_none() {
            self.since = Some(outside::now());
        }
        self.waiting = waiting;
    }

    pub fn contains(&self, ticket: &str) -> bool {
        self.waiting.iter().any(|name| name == ticket)
    }

    pub fn leave(&mut self, ticket: &str) {
        self.waiting.retain(|name| name != ticket);
    }

    /// How many tickets are ahead of this one, or of a machine that has none.
    pub(crate) fn ahead_of(&self, ticket: Option<&str>) -> usize {
        self.waiting.iter().take_while(|name| ticket.is_none_or(|ticket| name.as_str() < ticket)).count()
    }
}
