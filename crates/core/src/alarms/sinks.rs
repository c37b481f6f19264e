//! Alarms about the sinks that `foil watch` cannot push to.

use counterfoil_ledger::Ledger;
use counterfoil_local::StateKind;
use counterfoil_model::alarm::{Alarm, AlarmCode, Hint};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A run of failed pushes to one sink. It is stored in the sink's queue.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Outage {
    pub since: Timestamp,
    pub cause: String,
    pub failures: u32,
    pub retry: Timestamp,
}

pub fn sink_failures(ledger: &Ledger) -> Vec<Alarm> {
    #[derive(Default, Deserialize)]
    struct SavedQueue {
        outage: Option<Outage>,
    }
    let failure = |name: String| {
        let outage = ledger.local.load::<SavedQueue>(StateKind::Queue, &name).outage?;
        let alarm = Alarm::new(AlarmCode::WatchFailed, &name, &outage.since.to_string(), outage.since);
        let hint =
            Hint::from("foil watch keeps them until the webhook or command works; if you no longer use it, ")
                .and(alarm.ack_hint());
        Some(alarm.with_message(format!("alarms cannot be pushed: {}", outage.cause), hint))
    };
    ledger.local.names(StateKind::Queue).into_iter().filter_map(failure).collect()
}
