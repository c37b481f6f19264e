//! Each sink's queue of alarms: which are new, which are due for a reminder, and which could not be pushed.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use counterfoil_local::live::LocalState;
use counterfoil_local::{RepoPaths, StateKind, disk};
use counterfoil_model::alarm::{Alarm, AlarmCode};
use counterfoil_model::error::Result;
use counterfoil_model::id::Id;
use counterfoil_model::log::OrLog;
use counterfoil_model::policy::Policy;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::RoundReport;
use super::sink::Sink;
use crate::alarms::Outage;

const MAX_RETRY_DELAY: Duration = Duration::from_secs(15);
const MAX_REMINDER_DELAY: Duration = Duration::from_secs(24 * 3600);
/// How long one round pushes to one sink, so that a flood does not delay an urgent alarm.
const MAX_BURST: Duration = Duration::from_secs(2);

/// The queues that could not be saved, by sink. Otherwise a loop on a full disk would push everything each
/// round.
static UNSAVED: Mutex<BTreeMap<String, Queue>> = Mutex::new(BTreeMap::new());

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Queue {
    alarms: BTreeMap<Id, QueuedAlarm>,
    outage: Option<Outage>,
}

#[derive(Debug, Serialize, Deserialize)]
struct QueuedAlarm {
    alarm: Alarm,
    pushes: u32,
    /// Failed attempts since the last push. They move it behind the others, in case it causes the failures.
    #[serde(default)]
    failures: u32,
    due: Timestamp,
}

/// Delivers alarms to sinks. It needs neither a ledger nor a disk, so that it can report the loss of either.
pub(super) struct Dispatcher {
    /// Where a sink's command runs.
    dir: PathBuf,
    project: String,
    local: Option<LocalState>,
    first_reminder: Duration,
    is_last: bool,
}

impl Dispatcher {
    pub fn new(dir: &Path, paths: Option<&RepoPaths>, policy: &Policy, is_last: bool) -> Self {
        let root = paths.map_or(dir.into(), |paths| paths.main().root);
        Self {
            dir: if dir.is_dir() { dir.into() } else { "/".into() },
            project: root.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            local: paths.map(LocalState::of),
            first_reminder: policy.remind_after(),
            is_last,
        }
    }

    /// Returns the queue of [`Sink::Caller`] unsaved, because the caller has not shown its alarms yet.
    pub fn deliver(
        &self,
        sinks: &[Sink],
        alarms: &[Alarm],
        round: &mut RoundReport,
    ) -> Result<Option<Queue>> {
        let mut caller_queue = None;
        for sink in sinks {
            let name = sink.name();
            // Continues without the lock if necessary: pushing an alarm twice is better than not at all.
            let local = self.local.as_ref();
            let _lock =
                local.and_then(|local| local.begin(StateKind::Lock, &name).or_log("lock a sink's queue"));
            let unsaved = UNSAVED.lock().unwrap_or_else(PoisonError::into_inner).remove(&name);
            let is_unsaved = unsaved.is_some();
            let mut queue =
                unsaved.or_else(|| Some(local?.load(StateKind::Queue, &name))).unwrap_or_default();
            let before = serde_json::to_vec(&queue)?;
            // A sink that works again does not need to hear of its own failure.
            let mut active: ActiveAlarms =
                alarms.iter().filter(|alarm| alarm.subject != name).map(|alarm| (&alarm.id, alarm)).collect();
            queue.update(&active);
            let is_changed = is_unsaved || serde_json::to_vec(&queue)? != before;
            let failure = is_changed.then(|| self.write(&name, &queue).err()).flatten();
            let failure = failure.filter(|_| self.local.is_some()).map(|error| cannot_save(&error));
            if let Some(alarm) = &failure {
                active.insert(&alarm.id, alarm);
                queue.update(&active);
            }
            if self.push(sink, &mut queue, &active, round) || is_changed {
                match sink {
                    Sink::Caller => caller_queue = Some(queue),
                    _ => self.save(sink, queue),
                }
            }
        }
        let mut listed = BTreeSet::new();
        round.pushed.retain(|alarm| listed.insert(alarm.id.clone()));
        Ok(caller_queue)
    }

    pub fn save(&self, sink: &Sink, queue: Queue) {
        if self.write(&sink.name(), &queue).or_log("save a sink's queue").is_none() {
            UNSAVED.lock().unwrap_or_else(PoisonError::into_inner).insert(sink.name(), queue);
        }
    }

    fn write(&self, name: &str, queue: &Queue) -> io::Result<()> {
        disk::save(&self.local.as_ref().ok_or(io::ErrorKind::NotFound)?.path(StateKind::Queue, name), queue)
    }

    fn reminder_delay(&self, earlier_pushes: u32) -> Duration {
        backoff(self.first_reminder, earlier_pushes, MAX_REMINDER_DELAY.max(self.first_reminder))
    }

    /// Returns whether the queue changed.
    fn push(&self, sink: &Sink, queue: &mut Queue, active: &ActiveAlarms, round: &mut RoundReport) -> bool {
        let (now, started) = (Timestamp::now(), Instant::now());
        if !self.is_last
            && queue.outage.as_ref().is_some_and(|outage| is_waiting(outage.retry, MAX_RETRY_DELAY, now))
        {
            return false;
        }
        let is_due = |queued: &&mut QueuedAlarm| {
            !is_waiting(queued.due, self.reminder_delay(queued.pushes.saturating_sub(1)), now)
                && (queued.pushes == 0 || active.contains_key(&queued.alarm.id))
        };
        let mut due: Vec<&mut QueuedAlarm> = queue.alarms.values_mut().filter(is_due).collect();
        if due.is_empty() {
            return queue.outage.take().is_some();
        }
        due.sort_by_key(|queued| (queued.failures, queued.pushes, queued.alarm.code, queued.alarm.since));
        let outage = queue.outage.take();
        for queued in due.into_iter().take_while(|_| self.is_last || started.elapsed() < MAX_BURST) {
            let has_cleared = !active.contains_key(&queued.alarm.id);
            if let Err(error) = sink.push(&self.dir, &self.project, &queued.alarm, queued.pushes, has_cleared)
            {
                let cause = error.to_string();
                let (since, failures) = outage.map_or((now, 0), |outage| (outage.since, outage.failures));
                let retry = Timestamp::now() + backoff(Duration::from_secs(1), failures, MAX_RETRY_DELAY);
                queued.failures += 1;
                round.failures.push(cause.clone());
                queue.outage = Some(Outage { since, cause, failures: failures + 1, retry });
                break;
            }
            let pause = self.reminder_delay(queued.pushes);
            queued.due = Timestamp::now().checked_add(pause).unwrap_or(Timestamp::MAX);
            (queued.pushes, queued.failures) = (queued.pushes + 1, 0);
            round.pushed.push(queued.alarm.clone());
        }
        true
    }
}

type ActiveAlarms<'a> = BTreeMap<&'a Id, &'a Alarm>;

impl Queue {
    /// A cleared alarm stays until it has been pushed and its reminder is due, so that a flapping alarm is not
    /// reported as new each time.
    fn update(&mut self, active: &ActiveAlarms) {
        let now = Timestamp::now();
        self.alarms.retain(|id, queued| queued.pushes == 0 || queued.due > now || active.contains_key(id));
        for &alarm in active.values() {
            let new = || QueuedAlarm { alarm: alarm.clone(), pushes: 0, failures: 0, due: Timestamp::MIN };
            self.alarms.entry(alarm.id.clone()).or_insert_with(new);
        }
    }
}

fn cannot_save(error: &io::Error) -> Alarm {
    let message = format!("foil watch cannot save its queue, so alarms may repeat: {}", error.kind());
    Alarm::new(AlarmCode::WatchFailed, "disk", "", Timestamp::now()).with_message(message, "free some space")
}

/// A time further away than `pause` was set before the clock went back, so it is ignored.
fn is_waiting(until: Timestamp, pause: Duration, now: Timestamp) -> bool {
    Duration::try_from(until.duration_since(now)).is_ok_and(|left| !left.is_zero() && left <= pause)
}

fn backoff(first: Duration, times: u32, max: Duration) -> Duration {
    first.saturating_mul(1 << times.min(20)).min(max)
}
