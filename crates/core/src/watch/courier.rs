//! Each sink's queue of alarms: what is new, what is due again, and what could not be pushed.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use counterfoil_local::live::LocalState;
use counterfoil_local::{RepoPaths, disk};
use counterfoil_model::alarm::{Alarm, AlarmCode};
use counterfoil_model::error::Result;
use counterfoil_model::id::Id;
use counterfoil_model::policy::Policy;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Round;
use super::sink::Sink;

const LONGEST_RETRY: Duration = Duration::from_secs(15);
const LONGEST_REMINDER: Duration = Duration::from_secs(24 * 3600);
/// How long one round of a loop pushes to one sink, so that a flood does not hold up an urgent alarm.
const BURST: Duration = Duration::from_secs(2);

/// The queues that could not be saved, by sink. A loop on a full disk would otherwise push everything each round.
static UNSAVED: Mutex<BTreeMap<String, Queue>> = Mutex::new(BTreeMap::new());

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Queue {
    alarms: BTreeMap<Id, Queued>,
    outage: Option<Outage>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Queued {
    alarm: Alarm,
    pushes: u32,
    /// Failed tries since the last push. They put it behind the others, in case it is the cause.
    #[serde(default)]
    failures: u32,
    due: Timestamp,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Outage {
    pub since: Timestamp,
    pub cause: String,
    failures: u32,
    retry: Timestamp,
}

/// Carries alarms to sinks. It needs no ledger and no disk, so that it can say when there is none.
pub(super) struct Courier {
    /// Where a sink's command runs.
    dir: PathBuf,
    project: String,
    live: Option<LocalState>,
    first_reminder: Duration,
    is_last: bool,
}

impl Courier {
    pub fn new(dir: &Path, paths: Option<&RepoPaths>, policy: &Policy, is_last: bool) -> Self {
        let root = paths.map_or(dir.into(), |paths| paths.main().root);
        Self {
            dir: if dir.is_dir() { dir.into() } else { "/".into() },
            project: root.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            live: paths.map(LocalState::of),
            first_reminder: policy.remind_after(),
            is_last,
        }
    }

    /// The caller has yet to show what it was pushed, so its queue is returned and not saved.
    pub fn deliver(&self, sinks: &[Sink], alarms: &[Alarm], round: &mut Round) -> Result<Option<Queue>> {
        let mut callers = None;
        for sink in sinks {
            let name = sink.name();
            // Two pushes of one alarm are better than none.
            let _alone = self.live.as_ref().and_then(|live| live.begin("lock", &name).ok());
            let unsaved = UNSAVED.lock().unwrap_or_else(PoisonError::into_inner).remove(&name);
            let is_unsaved = unsaved.is_some();
            let mut queue: Queue =
                unsaved.or_else(|| Some(self.live.as_ref()?.load("queue", &name))).unwrap_or_default();
            let before = serde_json::to_vec(&queue)?;
            // A sink that works again needs no news of its own failure.
            let mut standing: Standing =
                alarms.iter().filter(|alarm| alarm.subject != name).map(|alarm| (&alarm.id, alarm)).collect();
            queue.take_in(&standing);
            let is_changed = is_unsaved || serde_json::to_vec(&queue)? != before;
            let failure = is_changed.then(|| self.write(&name, &queue).err()).flatten();
            let failure = failure.filter(|_| self.live.is_some()).map(|error| cannot_save(&error));
            if let Some(alarm) = &failure {
                standing.insert(&alarm.id, alarm);
                queue.take_in(&standing);
            }
            if self.push(sink, &mut queue, &standing, round) || is_changed {
                match sink {
                    Sink::Caller => callers = Some(queue),
                    _ => self.keep(sink, queue),
                }
            }
        }
        let mut listed = BTreeSet::new();
        round.pushed.retain(|alarm| listed.insert(alarm.id.clone()));
        Ok(callers)
    }

    pub fn keep(&self, sink: &Sink, queue: Queue) {
        if self.write(&sink.name(), &queue).is_err() {
            UNSAVED.lock().unwrap_or_else(PoisonError::into_inner).insert(sink.name(), queue);
        }
    }

    fn write(&self, name: &str, queue: &Queue) -> io::Result<()> {
        disk::save(&self.live.as_ref().ok_or(io::ErrorKind::NotFound)?.path("queue", name), queue)
    }

    fn pause_after(&self, earlier_pushes: u32) -> Duration {
        doubled(self.first_reminder, earlier_pushes, LONGEST_REMINDER.max(self.first_reminder))
    }

    /// Returns whether the queue changed.
    fn push(&self, sink: &Sink, queue: &mut Queue, standing: &Standing, round: &mut Round) -> bool {
        let (now, started) = (Timestamp::now(), Instant::now());
        if !self.is_last
            && queue.outage.as_ref().is_some_and(|outage| is_waiting(outage.retry, LONGEST_RETRY, now))
        {
            return false;
        }
        let is_due = |queued: &&mut Queued| {
            !is_waiting(queued.due, self.pause_after(queued.pushes.saturating_sub(1)), now)
                && (queued.pushes == 0 || standing.contains_key(&queued.alarm.id))
        };
        let mut due: Vec<&mut Queued> = queue.alarms.values_mut().filter(is_due).collect();
        if due.is_empty() {
            return queue.outage.take().is_some();
        }
        due.sort_by_key(|queued| (queued.failures, queued.pushes, queued.alarm.code, queued.alarm.since));
        let outage = queue.outage.take();
        for queued in due.into_iter().take_while(|_| self.is_last || started.elapsed() < BURST) {
            let has_cleared = !standing.contains_key(&queued.alarm.id);
            if let Err(cause) = sink.push(&self.dir, &self.project, &queued.alarm, queued.pushes, has_cleared)
            {
                let (since, failures) = outage.map_or((now, 0), |outage| (outage.since, outage.failures));
                let retry = Timestamp::now() + doubled(Duration::from_secs(1), failures, LONGEST_RETRY);
                queued.failures += 1;
                round.failures.push(cause.clone());
                queue.outage = Some(Outage { since, cause, failures: failures + 1, retry });
                break;
            }
            let pause = self.pause_after(queued.pushes);
            queued.due = Timestamp::now().checked_add(pause).unwrap_or(Timestamp::MAX);
            (queued.pushes, queued.failures) = (queued.pushes + 1, 0);
            round.pushed.push(queued.alarm.clone());
        }
        true
    }
}

type Standing<'a> = BTreeMap<&'a Id, &'a Alarm>;

impl Queue {
    /// An alarm that has cleared stays until it has got through. It also stays until its reminder
    /// is due, so that one that flickers is not new each time.
    fn take_in(&mut self, standing: &Standing) {
        let now = Timestamp::now();
        self.alarms.retain(|id, queued| queued.pushes == 0 || queued.due > now || standing.contains_key(id));
        for &alarm in standing.values() {
            let new = || Queued { alarm: alarm.clone(), pushes: 0, failures: 0, due: Timestamp::MIN };
            self.alarms.entry(alarm.id.clone()).or_insert_with(new);
        }
    }
}

fn cannot_save(error: &io::Error) -> Alarm {
    Alarm::new(AlarmCode::WatchFailed, "disk", "", Timestamp::now()).with_message(
        format!("foil watch cannot save its queue, so alarms may repeat: {}", error.kind()),
        "free some space",
    )
}

/// A time further off than its pause was set before the clock went back, and is waited for no longer.
fn is_waiting(until: Timestamp, pause: Duration, now: Timestamp) -> bool {
    Duration::try_from(until.duration_since(now)).is_ok_and(|left| !left.is_zero() && left <= pause)
}

fn doubled(first: Duration, times: u32, longest: Duration) -> Duration {
    first.saturating_mul(1 << times.min(20)).min(longest)
}
