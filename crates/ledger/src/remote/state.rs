//! This machine's record of its latest fetch and push. It paces them, and decides no item's state.

use std::path::PathBuf;
use std::time::Duration;

use counterfoil_local::live::LocalState;
use counterfoil_local::{RepoPaths, StateKind, disk, outside};
use counterfoil_model::log::OrLog;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::error::RemoteError;
use super::tickets::TicketQueue;
use super::{age, is_within};

/// After a failure that takes this long, commands back off instead of waiting for it again.
const SLOW: Duration = Duration::from_secs(2);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SyncState {
    /// When the last successful fetch began.
    pub fetched: Option<Timestamp>,
    pub fetch_took: Duration,
    /// When the last fetch ended, however it went.
    pub tried: Option<Timestamp>,
    /// Why the last fetch failed, and when the failures began.
    #[serde(rename = "fetch_trouble")]
    pub fetch_error: Option<(RemoteError, Timestamp)>,
    /// The last fetch failed slowly.
    pub is_slow: bool,
    /// Why the last push failed.
    #[serde(rename = "push_trouble")]
    pub push_error: Option<RemoteError>,
    /// Kept until a fetch shows our history again, so that going offline does not hide it.
    pub damage: Option<(RemoteError, Timestamp)>,
    #[serde(rename = "line")]
    pub tickets: TicketQueue,
}

impl SyncState {
    fn path(paths: &RepoPaths) -> PathBuf {
        LocalState::of(paths).path(StateKind::Remote, "contact")
    }

    pub fn of(paths: &RepoPaths) -> Self {
        disk::load(&Self::path(paths))
    }

    pub fn save(&self, paths: &RepoPaths) {
        disk::save(&Self::path(paths), self).or_log("save the sync state");
    }

    pub(crate) fn note_fetch(&mut self, began: Timestamp, error: Option<&RemoteError>) {
        (self.tried, self.fetch_took) = (Some(outside::now()), age(began).unwrap_or_default());
        self.is_slow = error.is_some_and(|error| !error.is_damage()) && self.fetch_took >= SLOW;
        let lasting = |earlier: Option<(RemoteError, Timestamp)>, error: &RemoteError| {
            Some((error.clone(), earlier.map_or(began, |(_, since)| since)))
        };
        match error {
            None => (self.fetched, self.fetch_error, self.damage) = (Some(began), None, None),
            Some(error) => {
                self.fetch_error = lasting(self.fetch_error.take(), error);
                if error.is_damage() {
                    self.damage = lasting(self.damage.take(), error);
                }
            }
        }
    }

    /// The last error, while commands are backing off because a retry would be slow.
    pub fn backoff_error(&self, longest: Duration) -> Option<&RemoteError> {
        let rest = (self.fetch_took * 3).min(MAX_BACKOFF).min(longest);
        self.last_error().filter(|_| self.is_slow && is_within(self.tried, rest))
    }

    pub fn last_error(&self) -> Option<&RemoteError> {
        self.fetch_error.as_ref().map(|(error, _)| error).or(self.push_error.as_ref())
    }

    /// The polling interval, which keeps the remote busy for at most a tenth of the time.
    pub fn interval(&self) -> Duration {
        let longest = if self.fetch_error.is_some() { MAX_BACKOFF } else { Duration::from_secs(60) };
        (self.fetch_took * 10).clamp(Duration::from_secs(1), longest)
    }
}
