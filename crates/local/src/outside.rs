//! The clock, randomness and crash points. The simulation replaces them.

use std::cell::Cell;
use std::path::Path;
use std::time::Duration;

use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::{Id, IdKind};
use jiff::Timestamp;

/// Replaces the real ones on the thread that installs it. Only tests use it.
pub struct Simulator {
    pub now: fn() -> Timestamp,
    pub sleep: fn(Duration),
    pub fill: fn(&mut [u8]),
    pub step: fn(&'static str),
    pub at_risk: fn(&Path, Risk),
    pub synced: fn(&Path),
}

thread_local! {
    pub static SIMULATOR: Cell<Option<&'static Simulator>> = const { Cell::new(None) };
}

pub fn now() -> Timestamp {
    SIMULATOR.get().map_or_else(Timestamp::now, |simulator| (simulator.now)())
}

pub fn sleep(length: Duration) {
    SIMULATOR.get().map_or(std::thread::sleep as fn(_), |simulator| simulator.sleep)(length);
}

pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    match SIMULATOR.get() {
        Some(simulator) => (simulator.fill)(&mut bytes),
        None => getrandom::fill(&mut bytes).map_err(|error| {
            Error::new(ErrorCode::NoRandomness, format!("cannot get random bytes from the system: {error}"))
        })?,
    }
    Ok(bytes)
}

pub fn new_id(kind: IdKind) -> Result<Id> {
    Ok(Id::new(kind, random()?))
}

/// Names the next step of a write. The simulation crashes its machines here.
pub fn crash_point(next: &'static str) {
    SIMULATOR.get().inspect(|simulator| (simulator.step)(next));
}

/// What a power cut can do to a file that was changed and not yet synced.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Risk {
    Undone,
    UndoneOrEmptied,
}

/// Marks a file that is about to change without a sync. A simulated power cut may damage it.
pub fn at_risk(path: &Path, risk: Risk) {
    SIMULATOR.get().inspect(|simulator| (simulator.at_risk)(path, risk));
}

pub fn synced(path: &Path) {
    SIMULATOR.get().inspect(|simulator| (simulator.synced)(path));
}
