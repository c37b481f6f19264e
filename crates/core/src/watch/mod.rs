//! Pushing alarms to a person. Each sink has a queue on disk, so one that is down loses nothing.

mod queue;
mod sink;

use std::path::Path;

use counterfoil_ledger::{Ledger, Session};
use counterfoil_local::{RepoPaths, StateKind};
use counterfoil_model::alarm::{Alarm, AlarmCode};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::log::OrLog;
use counterfoil_model::policy::Policy;
use jiff::Timestamp;

use self::queue::Dispatcher;
pub use self::sink::Sink;
use crate::alarms::Freshness;
use crate::{alarms, orders, sync};

/// The result of one round of watching.
#[derive(Debug, Default)]
pub struct RoundReport {
    pub active: usize,
    pub pushed: Vec<Alarm>,
    /// The error of each sink that failed.
    pub failures: Vec<String>,
}

/// Lists the alarms, and pushes those that are new or due for a reminder. With `is_last`, it ignores retry
/// delays.
pub fn run_round(session: &Session, sinks: &[Sink], is_last: bool) -> Result<RoundReport> {
    sync::if_due(session)?;
    session.refresh()?;
    orders::record_merges(session).or_log("record merged work");
    if sinks.iter().any(|sink| *sink != Sink::Caller) {
        session.local.touch(StateKind::Notes, "watched");
    }
    let alarms = alarms::list(session, usize::MAX, Freshness::Fresh)?.items;
    let mut round = RoundReport { active: alarms.len(), ..RoundReport::default() };
    let dispatcher =
        Dispatcher::new(&session.paths.dir, Some(&session.paths), &session.team()?.policy, is_last);
    if let Some(queue) = dispatcher.deliver(sinks, &alarms, &mut round)? {
        session.note_after_output(move |_| dispatcher.save(&Sink::Caller, queue));
    }
    Ok(round)
}

/// Reports that the watcher cannot read the ledger, so that its silence is not mistaken for having no alarms.
pub fn push_own_failure(dir: &Path, sinks: &[Sink], error: &Error) {
    let is_damaged = error.code == ErrorCode::LedgerDamaged;
    let code = if is_damaged { AlarmCode::LedgerDamaged } else { AlarmCode::WatchFailed };
    let alarm = Alarm::new(code, "ledger", error.code.into(), Timestamp::now());
    let alarm = alarm.with_message(format!("foil watch cannot check for alarms: {error}"), &error.hint);
    let paths = RepoPaths::find(dir).ok().filter(|paths| paths.store().exists());
    let dispatcher = Dispatcher::new(dir, paths.as_ref(), &Policy::default(), false);
    dispatcher.deliver(sinks, &[alarm], &mut RoundReport::default()).or_log("report the watcher's failure");
}

/// When a watcher with a command or a webhook last ran.
pub fn last_watched(ledger: &Ledger) -> Option<Timestamp> {
    ledger.local.last(StateKind::Notes, "watched")
}
