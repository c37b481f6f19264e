//! This machine's notes on its latest dealings with the remote. They pace it, and decide no state.

use std::path::PathBuf;
use std::time::Duration;

use counterfoil_local::live::LocalState;
use counterfoil_local::{RepoPaths, disk, outside};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::line::Line;
use super::trouble::RemoteError;

/// A failure that takes this long is not waited for again by every command.
const SLOW: Duration = Duration::from_secs(2);
const LONGEST_REST: Duration = Duration::from_secs(30);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Contact {
    /// When the last fetch that worked began.
    pub fetched: Option<Timestamp>,
    pub fetch_took: Duration,
    /// When the last fetch ended, however it went.
    pub tried: Option<Timestamp>,
    /// Why the last fetch failed, and since when they have.
    pub fetch_trouble: Option<(RemoteError, Timestamp)>,
    /// The last fetch failed, and took long over it.
    pub is_slow: bool,
    /// Why the last push failed.
    pub push_trouble: Option<RemoteError>,
    /// It stands until a fetch shows our history again, so that going offline does not hide it.
    pub damage: Option<(RemoteError, Timestamp)>,
    pub line: Line,
}

/// How long ago. None for a time to come, which only a clock that was set back can give.
pub fn age(time: Timestamp) -> Option<Duration> {
    outside::now().duration_since(time).try_into().ok()
}

pub fn is_within(time: Option<Timestamp>, span: Duration) -> bool {
    time.and_then(age).is_some_and(|age| age < span)
}

impl Contact {
    fn path(paths: &RepoPaths) -> PathBuf {
        LocalState::of(paths).path("remote", "contact")
    }

    pub fn of(paths: &RepoPaths) -> Self {
        disk::load(&Self::path(paths))
    }

    pub fn keep(&self, paths: &RepoPaths) {
        let _ = disk::save(&Self::path(paths), self);
    }

    pub(crate) fn note_fetch(&mut self, began: Timestamp, trouble: Option<&RemoteError>) {
        (self.tried, self.fetch_took) = (Some(outside::now()), age(began).unwrap_or_default());
        self.is_slow = trouble.is_some_and(|trouble| !trouble.is_damage()) && self.fetch_took >= SLOW;
        let lasting = |earlier: Option<(RemoteError, Timestamp)>, trouble: &RemoteError| {
            Some((trouble.clone(), earlier.map_or(began, |(_, since)| since)))
        };
        match trouble {
            None => (self.fetched, self.fetch_trouble, self.damage) = (Some(began), None, None),
            Some(trouble) => {
                self.fetch_trouble = lasting(self.fetch_trouble.take(), trouble);
                if trouble.is_damage() {
                    self.damage = lasting(self.damage.take(), trouble);
                }
            }
        }
    }

    /// The trouble that is taken to stand with no new try, because a try would keep a command waiting.
    pub fn resting(&self, longest: Duration) -> Option<&RemoteError> {
        let rest = (self.fetch_took * 3).min(LONGEST_REST).min(longest);
        self.trouble().filter(|_| self.is_slow && is_within(self.tried, rest))
    }

    pub fn trouble(&self) -> Option<&RemoteError> {
        self.fetch_trouble.as_ref().map(|(trouble, _)| trouble).or(self.push_trouble.as_ref())
    }

    /// Between two looks of a loop, so that it keeps the remote busy for a tenth of the time at most.
    pub fn interval(&self) -> Duration {
        let longest = if self.fetch_trouble.is_some() { LONGEST_REST } else { Duration::from_secs(60) };
        (self.fetch_took * 10).clamp(Duration::from_secs(1), longest)
    }
}
