//! Logging the failures that a command carries on after. `FOIL_LOG=debug` shows them.

use std::fmt::Display;
use std::panic::Location;

pub trait OrLog<T> {
    /// The value, or None after logging the error. `action` completes "cannot …".
    fn or_log(self, action: &str) -> Option<T>;
}

impl<T, E: Display> OrLog<T> for Result<T, E> {
    #[track_caller]
    fn or_log(self, action: &str) -> Option<T> {
        let caller = Location::caller();
        self.map_err(|error| log(action, &error, caller)).ok()
    }
}

#[cold]
fn log(action: &str, error: &dyn Display, caller: &Location) {
    tracing::debug!(at = %caller, "cannot {action}: {error}");
}
