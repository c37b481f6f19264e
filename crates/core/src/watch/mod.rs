//! Pushing alarms to a person. Each sink has a queue on disk, so one that is down loses nothing.

mod sink;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};

use counterfoil_model::alarm::{Alarm, Code};
use counterfoil_model::id::Id;
use counterfoil_model::policy::Policy;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::sink::Sink;
use crate::alarms::Look;
use crate::disk;
use crate::error::{At, Result};
use crate::live::Live;
use crate::session::Foil;
use crate::site::Site;

const LONGEST_RETRY: Duration = Duration::from_secs(15);
const LONGEST_REMINDER: Duration = Duration::from_secs(24 * 3600);
/// How long one round of a loop pushes to one sink, so that a flood does not hold up an urgent alarm.
const BURST: Duration = Duration::from_secs(2);

#[derive(Debug, Default, Serialize, Deserialize)]
struct Queue {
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
        self.follow()?;
        self.refresh()?;
        let _ = self.notice_arrivals();
        if sinks.iter().any(|sink| *sink != Sink::Caller) {
            self.live.touch("notes", "watched");
        }
        let alarms = self.alarms(usize::MAX, Look::Fresh)?.items;
        let mut round = Round { standing: alarms.len(), ..Round::default() };
        let courier = Courier::new(&self.site, &self.team()?.policy, is_last);
        courier.deliver(sinks, &alarms, &mut round)?;
        Ok(round)
    }

    /// A watcher that cannot read the ledger sees no alarms, which must not pass for none.
    pub fn push_own_failure(dir: &Path, sinks: &[Sink], error: &crate::Error) {
        let code = if error.code == "ledger-damaged" { Code::LedgerDamaged } else { Code::WatchFailed };
        let alarm = Alarm::new(code, "ledger", error.code, Timestamp::now());
        let alarm = alarm.saying(format!("foil watch cannot look: {error}"), &error.hint);
        let Ok(site) = Site::find(dir) else { return };
        let _ =
            Courier::new(&site, &Policy::default(), false).deliver(sinks, &[alarm], &mut Round::default());
    }

    pub(crate) fn watch_failures(&self) -> Vec<Alarm> {
        #[derive(Default, Deserialize)]
        struct Health {
            outage: Option<Outage>,
        }
        let failure = |name: String| {
            let outage = self.live.load::<Health>("queue", &name).outage?;
            let alarm = Alarm::new(Code::WatchFailed, &name, &outage.since.to_string(), outage.since);
            let hint = "they are kept, and foil watch sends them once it works; if it is retired, foil ack";
            Some(alarm.saying(format!("alarms cannot be pushed: {}", outage.cause), hint))
        };
        self.live.names("queue").into_iter().filter_map(failure).collect()
    }

    /// When a watcher with a command or a webhook last looked.
    pub(crate) fn last_watched(&self) -> Option<Timestamp> {
        self.live.last("notes", "watched")
    }
}

/// Carries alarms to sinks. It needs no ledger, so that it can say when there is none.
struct Courier<'a> {
    site: &'a Site,
    live: Live,
    first_reminder: Duration,
    is_last: bool,
}

impl<'a> Courier<'a> {
    fn new(site: &'a Site, policy: &Policy, is_last: bool) -> Self {
        Self { site, live: Live::of(site), first_reminder: policy.duration("remind-after"), is_last }
    }

    fn deliver(&self, sinks: &[Sink], alarms: &[Alarm], round: &mut Round) -> Result<()> {
        for sink in sinks {
            let name = sink.name();
            let _alone = self.live.begin("lock", &name)?;
            let path = self.live.path("queue", &name);
            let mut queue: Queue = disk::load(&path);
            let before = serde_json::to_vec(&queue)?;
            // A sink that works again needs no news of its own failure.
            let standing =
                alarms.iter().filter(|alarm| alarm.subject != name).map(|alarm| (&alarm.id, alarm));
            let standing = standing.collect();
            queue.take_in(&standing);
            if serde_json::to_vec(&queue)? != before {
                disk::save(&path, &queue).at("write", &path)?;
            }
            if self.push(sink, &mut queue, &standing, round) {
                disk::save(&path, &queue).at("write", &path)?;
            }
        }
        let mut listed = BTreeSet::new();
        round.pushed.retain(|alarm| listed.insert(alarm.id.clone()));
        Ok(())
    }

    /// Returns whether the queue changed.
    fn push(&self, sink: &Sink, queue: &mut Queue, standing: &Standing, round: &mut Round) -> bool {
        let (now, started) = (Timestamp::now(), Instant::now());
        if !self.is_last && queue.outage.as_ref().is_some_and(|outage| outage.retry > now) {
            return false;
        }
        let is_due = |queued: &&mut Queued| {
            queued.due <= now && (queued.pushes == 0 || standing.contains_key(&queued.alarm.id))
        };
        let mut due: Vec<&mut Queued> = queue.alarms.values_mut().filter(is_due).collect();
        if due.is_empty() {
            return queue.outage.take().is_some();
        }
        due.sort_by_key(|queued| (queued.failures, queued.pushes, queued.alarm.code, queued.alarm.since));
        let outage = queue.outage.take();
        for queued in due.into_iter().take_while(|_| self.is_last || started.elapsed() < BURST) {
            let has_cleared = !standing.contains_key(&queued.alarm.id);
            if let Err(cause) = sink.push(self.site, &queued.alarm, queued.pushes, has_cleared) {
                let (since, failures) = outage.map_or((now, 0), |outage| (outage.since, outage.failures));
                let retry = Timestamp::now() + doubled(Duration::from_secs(1), failures, LONGEST_RETRY);
                queued.failures += 1;
                round.failures.push(cause.clone());
                queue.outage = Some(Outage { since, cause, failures: failures + 1, retry });
                break;
            }
            let pause =
                doubled(self.first_reminder, queued.pushes, LONGEST_REMINDER.max(self.first_reminder));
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

fn doubled(first: Duration, times: u32, longest: Duration) -> Duration {
    first.saturating_mul(1 << times.min(20)).min(longest)
}
