//! Pushing alarms to a person. Each sink has a queue on disk, so one that is down loses nothing.

mod courier;
mod sink;

use std::path::Path;

use counterfoil_ledger::{Ledger, Session};
use counterfoil_local::RepoPaths;
use counterfoil_model::alarm::{Alarm, AlarmCode, Hint};
use counterfoil_model::error::{ErrorCode, Result};
use counterfoil_model::policy::Policy;
use jiff::Timestamp;
use serde::Deserialize;

use self::courier::{Courier, Outage};
pub use self::sink::Sink;
use crate::alarms::Freshness;
use crate::{alarms, orders, sync};

/// What one look came to.
#[derive(Debug, Default)]
pub struct Round {
    pub standing: usize,
    pub pushed: Vec<Alarm>,
    /// Why each sink that was tried and failed did so.
    pub failures: Vec<String>,
}

/// Looks once, and pushes what is new or due again. `is_last` tries everything at once.
pub fn watch(session: &Session, sinks: &[Sink], is_last: bool) -> Result<Round> {
    sync::follow(session)?;
    session.refresh()?;
    let _ = orders::notice_arrivals(session);
    if sinks.iter().any(|sink| *sink != Sink::Caller) {
        session.local.touch("notes", "watched");
    }
    let alarms = alarms::list(session, usize::MAX, Freshness::Fresh)?.items;
    let mut round = Round { standing: alarms.len(), ..Round::default() };
    let courier = Courier::new(&session.paths.dir, Some(&session.paths), &session.team()?.policy, is_last);
    if let Some(queue) = courier.deliver(sinks, &alarms, &mut round)? {
        session.note_after_output(move |_| courier.keep(&Sink::Caller, queue));
    }
    Ok(round)
}

/// A watcher that cannot read the ledger sees no alarms, which must not pass for none.
pub fn push_own_failure(dir: &Path, sinks: &[Sink], error: &counterfoil_model::error::Error) {
    let code = if error.code == ErrorCode::LedgerDamaged {
        AlarmCode::LedgerDamaged
    } else {
        AlarmCode::WatchFailed
    };
    let alarm = Alarm::new(code, "ledger", error.code.into(), Timestamp::now());
    let alarm = alarm.with_message(format!("foil watch cannot look: {error}"), &error.hint);
    let paths = RepoPaths::find(dir).ok().filter(|paths| paths.store().exists());
    let courier = Courier::new(dir, paths.as_ref(), &Policy::default(), false);
    let _ = courier.deliver(sinks, &[alarm], &mut Round::default());
}

pub fn watch_failures(ledger: &Ledger) -> Vec<Alarm> {
    #[derive(Default, Deserialize)]
    struct Health {
        outage: Option<Outage>,
    }
    let failure = |name: String| {
        let outage = ledger.local.load::<Health>("queue", &name).outage?;
        let alarm = Alarm::new(AlarmCode::WatchFailed, &name, &outage.since.to_string(), outage.since);
        let hint = Hint::from("they are kept, and foil watch sends them once it works; if it is retired, ")
            .and(alarm.ack_hint());
        Some(alarm.with_message(format!("alarms cannot be pushed: {}", outage.cause), hint))
    };
    ledger.local.names("queue").into_iter().filter_map(failure).collect()
}

/// When a watcher with a command or a webhook last looked.
pub fn last_watched(ledger: &Ledger) -> Option<Timestamp> {
    ledger.local.last("notes", "watched")
}
