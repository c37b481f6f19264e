//! What a stored time is by this machine's clock, once that has been set back or the time lies in the future.
//!
//! Otherwise every timer would wait for the clock to catch up. The corrections are kept beside `live/`, not in
//! it, since losing them starts those timers again.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;

use counterfoil_local::{RepoPaths, disk};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// Processes read the clock at slightly different moments, so a smaller step means nothing.
const SLACK: SignedDuration = SignedDuration::from_secs(2);
/// A time this close behind the clock is that of the command which is now ending.
const JUST_NOW: SignedDuration = SignedDuration::from_secs(5);

#[derive(Debug, Default, Serialize, Deserialize)]
struct Note {
    /// The clock at the latest look at the alarms.
    read: Option<Timestamp>,
    corrected: BTreeMap<Timestamp, Timestamp>,
}

/// One look at the clock.
pub(crate) struct Clock {
    pub now: Timestamp,
    path: PathBuf,
    ledger_tip: PathBuf,
    earlier: Note,
    /// How far the clock has gone back since the look before.
    set_back: Option<SignedDuration>,
    /// The corrections that this look has needed. The others have lapsed.
    corrected: RefCell<BTreeMap<Timestamp, Timestamp>>,
    /// The note cannot be saved, so nothing could measure how long a future time has stood.
    is_unrecorded: bool,
}

impl Clock {
    pub fn read(paths: &RepoPaths) -> Self {
        let (path, ledger_tip) = (paths.store().join("clock.json"), paths.ledger().join("refs/heads/ledger"));
        // In this order, so that a note which another process saves meanwhile is not from the future.
        let (earlier, now): (Note, _) = (disk::load(&path), Timestamp::now());
        let set_back = earlier.read.map(|read| read.duration_since(now)).filter(|step| *step > SLACK);
        Self { now, path, ledger_tip, earlier, set_back, corrected: RefCell::default(), is_unrecorded: false }
    }

    /// Only a time after this can need correcting, of those after `cutoff`.
    pub fn doubtful_after(&self, cutoff: Timestamp) -> Timestamp {
        if self.set_back.is_some() || !self.earlier.corrected.is_empty() { cutoff } else { self.now + SLACK }
    }

    /// `time`, or an earlier one. What lies in the future counts from when it was first seen here.
    pub fn correct(&self, time: Timestamp) -> Timestamp {
        let known = self.earlier.corrected.get(&time).copied();
        let is_new = known.is_none() && (self.now - JUST_NOW..=self.now + SLACK).contains(&time);
        let mut local = known.unwrap_or(time);
        if let Some(step) = self.set_back.filter(|_| !is_new) {
            local = local.checked_sub(step).unwrap_or(Timestamp::MIN);
        }
        if local > self.now + SLACK {
            // No event is younger than the ledger's latest write.
            let first_seen =
                disk::modified(&self.ledger_tip).map_or(self.now, |written| written.min(self.now));
            local = if self.is_unrecorded { Timestamp::UNIX_EPOCH } else { first_seen };
        }
        if local == time { time } else { *self.corrected.borrow_mut().entry(time).or_insert(local) }
    }

    /// Ends a look at every timer. If its corrections cannot be kept, returns the clock to look again with.
    pub fn save(self) -> Option<Self> {
        let note = Note { read: Some(self.now), corrected: self.corrected.take() };
        let is_news = note.corrected != self.earlier.corrected;
        let is_due = self.earlier.read.is_none_or(|read| self.now.duration_since(read).abs() > SLACK);
        let has_failed = (is_news || is_due) && disk::save(&self.path, &note).is_err();
        (has_failed && is_news).then_some(Self { is_unrecorded: true, ..self })
    }
}
