//! Corrects stored timestamps that lie in the future, or that were written before the clock was set back.
//!
//! Without this, every timer would wait for the clock to catch up. The corrections are stored beside `live/`
//! rather than in it, because losing them restarts those timers.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;

use counterfoil_local::{RepoPaths, disk};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// Processes read the clock at slightly different moments, so smaller differences are ignored.
const TOLERANCE: SignedDuration = SignedDuration::from_secs(2);
/// A timestamp this recent was written by the command that is running.
const JUST_NOW: SignedDuration = SignedDuration::from_secs(5);

#[derive(Debug, Default, Serialize, Deserialize)]
struct SavedClock {
    /// When the alarms were last listed.
    read: Option<Timestamp>,
    corrected: BTreeMap<Timestamp, Timestamp>,
}

/// One reading of the clock.
pub(crate) struct Clock {
    pub now: Timestamp,
    path: PathBuf,
    ledger_tip: PathBuf,
    previous: SavedClock,
    /// How far the clock has gone back since the previous reading.
    set_back: Option<SignedDuration>,
    /// The corrections used since this reading. Any others have expired.
    corrected: RefCell<BTreeMap<Timestamp, Timestamp>>,
    /// Corrections cannot be saved, so the age of a future timestamp cannot be measured.
    cannot_save: bool,
}

impl Clock {
    pub fn read(paths: &RepoPaths) -> Self {
        let (path, ledger_tip) = (paths.store().join("clock.json"), paths.ledger().join("refs/heads/ledger"));
        // In this order, so that a note which another process saves meanwhile is not from the future.
        let (previous, now): (SavedClock, _) = (disk::load(&path), Timestamp::now());
        let set_back = previous.read.map(|read| read.duration_since(now)).filter(|step| *step > TOLERANCE);
        Self { now, path, ledger_tip, previous, set_back, corrected: RefCell::default(), cannot_save: false }
    }

    /// Among timestamps after `cutoff`, only those after the returned one can need correcting.
    pub fn uncertain_after(&self, cutoff: Timestamp) -> Timestamp {
        if self.set_back.is_some() || !self.previous.corrected.is_empty() {
            cutoff
        } else {
            self.now + TOLERANCE
        }
    }

    /// Returns `time` or an earlier one. A future timestamp counts from when it was first seen here.
    pub fn correct(&self, time: Timestamp) -> Timestamp {
        let known = self.previous.corrected.get(&time).copied();
        let is_new = known.is_none() && (self.now - JUST_NOW..=self.now + TOLERANCE).contains(&time);
        let mut local = known.unwrap_or(time);
        if let Some(step) = self.set_back.filter(|_| !is_new) {
            local = local.checked_sub(step).unwrap_or(Timestamp::MIN);
        }
        if local > self.now + TOLERANCE {
            // No event can be newer than the last write to the ledger.
            let first_seen =
                disk::modified(&self.ledger_tip).map_or(self.now, |written| written.min(self.now));
            local = if self.cannot_save { Timestamp::UNIX_EPOCH } else { first_seen };
        }
        if local == time { time } else { *self.corrected.borrow_mut().entry(time).or_insert(local) }
    }

    /// Saves the corrections. If that fails, returns a stricter clock with which to check the timers again.
    pub fn save(self) -> Option<Self> {
        let saved = SavedClock { read: Some(self.now), corrected: self.corrected.take() };
        let has_changed = saved.corrected != self.previous.corrected;
        let is_due = self.previous.read.is_none_or(|read| self.now.duration_since(read).abs() > TOLERANCE);
        let has_failed = (has_changed || is_due) && disk::save(&self.path, &saved).is_err();
        (has_failed && has_changed).then_some(Self { cannot_save: true, ..self })
    }
}
