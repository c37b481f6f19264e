//! The clock, chance, and the moments at which a process can die. Under test, a simulation may supply them.

use std::path::Path;
use std::time::Duration;

use counterfoil_model::error::ErrorCode;
use jiff::Timestamp;

use crate::error::{Error, Result};

pub(crate) fn now() -> Timestamp {
    #[cfg(test)]
    if let Some(now) = crate::simulation::now() {
        return now;
    }
    Timestamp::now()
}

pub(crate) fn sleep(length: Duration) {
    #[cfg(test)]
    if crate::simulation::sleep(length) {
        return;
    }
    std::thread::sleep(length);
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    #[cfg(test)]
    if crate::simulation::fill(&mut bytes) {
        return Ok(bytes);
    }
    getrandom::fill(&mut bytes).map_err(|error| {
        Error::new(ErrorCode::NoRandomness, format!("the system gives no random bytes: {error}"))
    })?;
    Ok(bytes)
}

/// Names what a write does next. The simulation crashes its machines here.
pub(crate) fn step(_next: &'static str) {
    #[cfg(test)]
    crate::simulation::step(_next);
}

/// What a power cut can do to a file that was changed and not yet synced.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Risk {
    Undone,
    UndoneOrEmptied,
}

/// Names a file that is about to change with no sync. The simulation's power cuts take these.
pub(crate) fn at_risk(_path: &Path, _risk: Risk) {
    #[cfg(test)]
    crate::simulation::at_risk(_path, _risk);
}

pub(crate) fn synced(_path: &Path) {
    #[cfg(test)]
    crate::simulation::synced(_path);
}
