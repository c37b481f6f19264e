//! Pushing alarms to a person. Each sink has a queue on disk, so one that is down loses nothing.

mod courier;
mod sink;

use std::path::Path;

use counterfoil_model::alarm::{Alarm, Code};
use counterfoil_model::error::ErrorCode;
use counterfoil_model::policy::Policy;
use jiff::Timestamp;
use serde::Deserialize;

use self::courier::{Courier, Outage};
pub use self::sink::Sink;
use crate::alarms::Look;
use crate::error::Result;
use crate::session::Foil;
use crate::site::Site;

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
        let courier = Courier::new(&self.site.dir, Some(&self.site), &self.team()?.policy, is_last);
        if let Some(queue) = courier.deliver(sinks, &alarms, &mut round)? {
            self.note_once_shown(move |_| courier.keep(&Sink::Caller, queue));
        }
        Ok(round)
    }

    /// A watcher that cannot read the ledger sees no alarms, which must not pass for none.
    pub fn push_own_failure(dir: &Path, sinks: &[Sink], error: &crate::Error) {
        let code =
            if error.code == ErrorCode::LedgerDamaged { Code::LedgerDamaged } else { Code::WatchFailed };
        let alarm = Alarm::new(code, "ledger", error.code.into(), Timestamp::now());
        let alarm = alarm.saying(format!("foil watch cannot look: {error}"), &error.hint);
        let site = Site::find(dir).ok().filter(|site| site.store().exists());
        let courier = Courier::new(dir, site.as_ref(), &Policy::default(), false);
        let _ = courier.deliver(sinks, &[alarm], &mut Round::default());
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
