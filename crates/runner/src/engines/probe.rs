//! Asking an engine for one word, to learn whether its credential works.

use std::time::Duration;

use counterfoil_model::attempt::Failure;
use counterfoil_model::engine::instruction;
use counterfoil_model::error::Result;

use super::confine::Bounds;
use super::launch::Cell;
use super::{Engine, Engines, reading};

const TIMEOUT: Duration = Duration::from_secs(120);
/// From here on, a shell's exit status means that a program could not start or was killed.
const FIRST_SHELL_STATUS: i32 = 126;

#[derive(Debug)]
pub enum Probe {
    Answered,
    /// It exited 0 and said nothing.
    Silent,
    /// By its provider.
    Refused(Failure, String),
    /// It failed in another way, which says nothing of the credential.
    Failed {
        detail: String,
        /// A script that is written for orders may simply not know what to do with a probe.
        may_need_an_order: bool,
    },
}

impl Engines {
    pub fn probe(&self, engine: &Engine, bounds: &Bounds) -> Result<Probe> {
        let cell = Cell { bounds: bounds.clone(), timeout: Some(TIMEOUT), ..Cell::default() };
        let (ran, ()) = self.run_apart(engine, instruction::PROBE, cell, |_| ())?;
        Ok(match ran.reading.failure.or_else(|| reading::idle(&ran.reading.report, &ran.stderr)) {
            None => Probe::Answered,
            Some((Failure::Empty, _)) => Probe::Silent,
            Some((Failure::Timeout, _)) => {
                Probe::Refused(Failure::Unavailable, "a probe got no answer".into())
            }
            Some((failure, detail)) if failure.is_providers() => Probe::Refused(failure, detail),
            Some((_, detail)) => {
                let gave_up = ran.exit.is_some_and(|exit| exit < FIRST_SHELL_STATUS);
                Probe::Failed { detail, may_need_an_order: gave_up && engine.preset.is_none() }
            }
        })
    }
}
