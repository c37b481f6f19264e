//! Pushing alarms to a person. Each sink has a queue on disk, so one that is down loses nothing.

mod sink;

use std::collections::BTreeMap;
use std::time::Duration;

use counterfoil_model::alarm::{Alarm, Code};
use counterfoil_model::id::Id;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::sink::Sink;
use crate::alarms::Look;
use crate::disk;
use crate::error::{At, Result};
use crate::session::Foil;

const LONGEST_RETRY: Duration = Duration::from_secs(15);
const LONGEST_REMINDER: Duration = Duration::from_secs(24 * 3600);
/// Pushes to one sink in one round of a loop, so that a flood does not hold up an urgent alarm.
const BURST: usize = 50;

#[derive(Debug, Default, Serialize, Deserialize)]
struct Queue {
    alarms: BTreeMap<Id, Queued>,
    outage: Option<Outage>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Queued {
    alarm: Alarm,
    pushes: u32,
    due: Timestamp,
}

#[derive(Debug, Serialize, Deserialize)]
struct Outage {
    since: Timestamp,
    cause: String,
    failures: u32,
    retry: Timestamp,
}

/// What one look came to.
#[derive(Debug, Default)]
pub struct Round {
    pub standing: usize,
    pub pushed: Vec<Alarm>,
    /// Why each sink that was tried and failed did so.
    pub failures: Vec<String>,
}

impl Foil {
    /// Looks once, and pushes what is new or due again. `is_last` tries everything at once.
    pub fn watch(&self, sinks: &[Sink], is_last: bool) -> Result<Round> {
        self.refresh()?;
        let _ = self.notice_arrivals();
        if sinks.iter().any(|sink| *sink != Sink::Caller) {
            self.live.touch("notes", "watched");
        }
        let alarms = self.alarms(usize::MAX, Look::Fresh)?.items;
        let mut round = Round { standing: alarms.len(), ..Round::default() };
        self.deliver(sinks, &alarms, is_last, &mut round)?;
        Ok(round)
    }

    /// A watcher that cannot read the ledger sees no alarms, which must not pass for none.
    pub fn push_own_failure(&self, sinks: &[Sink], error: &crate::Error) {
        let code = if error.code == "ledger-damaged" { Code::LedgerDamaged } else { Code::WatchFailed };
        let alarm = Alarm::new(code, "ledger", error.code, Timestamp::now());
        let alarm = alarm.saying(format!("foil watch cannot look: {error}"), &error.hint);
        let _ = self.deliver(sinks, &[alarm], false, &mut Round::default());
    }

    fn deliver(&self, sinks: &[Sink], alarms: &[Alarm], is_last: bool, round: &mut Round) -> Result<()> {
        for sink in sinks {
            let _alone = self.live.begin("lock", &sink.name())?;
            let path = self.live.path("queue", &sink.name());
            let mut queue: Queue = disk::load(&path);
            let before = serde_json::to_vec(&queue)?;
            // A sink that works again needs no news of its own failure.
            queue.take_in(alarms.iter().filter(|alarm| alarm.subject != sink.name()));
            if serde_json::to_vec(&queue)? != before {
                disk::save(&path, &queue).at("write", &path)?;
            }
            if self.push(sink, &mut queue, alarms, is_last, round)? {
                disk::save(&path, &queue).at("write", &path)?;
            }
        }
        Ok(())
    }

    /// Returns whether anything was tried.
    fn push(
        &self,
        sink: &Sink,
        queue: &mut Queue,
        standing: &[Alarm],
        is_last: bool,
        round: &mut Round,
    ) -> Result<bool> {
        let now = Timestamp::now();
        if !is_last && queue.outage.as_ref().is_some_and(|outage| outage.retry > now) {
            return Ok(false);
        }
        let mut due: Vec<&mut Queued> =
            queue.alarms.values_mut().filter(|queued| queued.due <= now).collect();
        if due.is_empty() {
            return Ok(queue.outage.take().is_some());
        }
        due.sort_by_key(|queued| (queued.pushes, queued.alarm.code, queued.alarm.since));
        let first_pause = self.team().unwrap_or_default().policy.duration("remind-after");
        for queued in due.into_iter().take(if is_last { usize::MAX } else { BURST }) {
            let has_cleared = standing.iter().all(|alarm| alarm.id != queued.alarm.id);
            if let Err(cause) = sink.push(&self.site, &queued.alarm, queued.pushes, has_cleared) {
                let (since, failures) =
                    queue.outage.as_ref().map_or((now, 0), |outage| (outage.since, outage.failures));
                let retry = Timestamp::now() + doubled(Duration::from_secs(1), failures, LONGEST_RETRY);
                round.failures.push(cause.clone());
                queue.outage = Some(Outage { since, cause, failures: failures + 1, retry });
                break;
            }
            queue.outage = None;
            let pause = doubled(first_pause, queued.pushes, LONGEST_REMINDER.max(first_pause));
            queued.due = Timestamp::now().checked_add(pause).unwrap_or(Timestamp::MAX);
            queued.pushes += 1;
            if round.pushed.iter().all(|alarm| alarm.id != queued.alarm.id) {
                round.pushed.push(queued.alarm.clone());
            }
        }
        Ok(true)
    }

    pub(crate) fn watch_failures(&self) -> Vec<Alarm> {
        #[derive(Default, Deserialize)]
        struct Health {
            outage: Option<Outage>,
        }
        let failure = |name: String| {
            let outage = self.live.load::<Health>("queue", &name).outage?;
            let alarm = Alarm::new(Code::WatchFailed, &name, &outage.since.to_string(), outage.since);
            let message = format!("alarms are not reaching anyone: {}", outage.cause);
            Some(alarm.saying(message, "they are kept; mend it, and foil watch sends them"))
        };
        self.live.names("queue").into_iter().filter_map(failure).collect()
    }

    /// When a watcher with a command or a webhook last looked.
    pub fn last_watched(&self) -> Option<Timestamp> {
        self.live.last("notes", "watched")
    }
}

impl Queue {
    /// An alarm that has cleared is dropped, unless it never got through.
    fn take_in<'a>(&mut self, standing: impl Iterator<Item = &'a Alarm>) {
        let standing: BTreeMap<&Id, &Alarm> = standing.map(|alarm| (&alarm.id, alarm)).collect();
        self.alarms.retain(|id, queued| queued.pushes == 0 || standing.contains_key(id));
        for (id, alarm) in standing {
            self.alarms.entry(id.clone()).or_insert_with(|| Queued {
                alarm: alarm.clone(),
                pushes: 0,
                due: Timestamp::MIN,
            });
        }
    }
}

fn doubled(first: Duration, times: u32, longest: Duration) -> Duration {
    first.saturating_mul(1 << times.min(20)).min(longest)
}
