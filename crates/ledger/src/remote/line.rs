//! Taking turns. A push wins only if no other comes between its fetch and itself, so a machine with a
//! slow link could lose for ever. One that keeps losing posts a ticket, and all others wait behind it.
//!
//! A ticket is a ref named `<ledger position>-<nonce>-<milliseconds that its fetches take>`. Tickets only
//! delay: the push alone decides.

use std::time::Duration;

use counterfoil_local::outside;
use counterfoil_model::error::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::contact::age;
use super::transport::{LINE, Seen};

/// A ticket at the head of the line is waited for this many times its own fetch, within these bounds.
const PATIENCE: (u32, Duration, Duration) = (12, Duration::from_secs(3), Duration::from_secs(30));

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Line {
    /// Oldest first.
    waiting: Vec<String>,
    /// Since when the first of them has been first.
    since: Option<Timestamp>,
    /// Their machines did not push in time, and are taken to be gone.
    pub lapsed: Vec<String>,
}

pub(crate) fn ticket(position: i64, fetch_took: Duration) -> Result<String> {
    let nonce = counterfoil_model::id::hex(&outside::random::<4>()?);
    Ok(format!("{LINE}{position:012}-{nonce}-{}", fetch_took.as_millis()))
}

fn patience(ticket: &str) -> Duration {
    let fetch_took = ticket.rsplit('-').next().and_then(|ms| ms.parse::<u32>().ok()).unwrap_or(0);
    (Duration::from_millis(fetch_took.into()) * PATIENCE.0).clamp(PATIENCE.1, PATIENCE.2)
}

impl Line {
    pub fn follow(&mut self, seen: &Seen) {
        let mut waiting: Vec<String> = seen.others.iter().map(|(name, _)| name.clone()).collect();
        waiting.retain(|name| name.starts_with(LINE));
        waiting.sort();
        self.lapsed.retain(|name| waiting.contains(name));
        waiting.retain(|name| !self.lapsed.contains(name));
        let waited = self.since.and_then(age).filter(|_| waiting.first() == self.waiting.first());
        let has_lapsed = waiting.first().zip(waited).is_some_and(|(first, waited)| waited > patience(first));
        if has_lapsed {
            self.lapsed.push(waiting.remove(0));
        }
        if has_lapsed || waited.is_none() {
            self.since = Some(outside::now());
        }
        self.waiting = waiting;
    }

    pub fn holds(&self, ticket: &str) -> bool {
        self.waiting.iter().any(|name| name == ticket)
    }

    pub fn leave(&mut self, ticket: &str) {
        self.waiting.retain(|name| name != ticket);
    }

    /// How many wait before this ticket, or before a machine that has none.
    pub(crate) fn ahead_of(&self, ticket: Option<&str>) -> usize {
        self.waiting.iter().take_while(|name| ticket.is_none_or(|ticket| name.as_str() < ticket)).count()
    }
}
