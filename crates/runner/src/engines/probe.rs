//! Asks an engine for one word, to learn whether its credential works.

use std::time::Duration;

use counterfoil_model::attempt::Failure;
use counterfoil_model::error::Result;

use super::sandbox::{EngineLimits, LaunchOptions};
use super::{Engine, Engines, output};
use crate::prompt;

const TIMEOUT: Duration = Duration::from_secs(120);
/// From here on, a shell's exit status means that a program could not start or was killed.
const FIRST_SHELL_STATUS: i32 = 126;

#[derive(Debug)]
pub enum Probe {
    Answered,
    /// It exited 0 and printed nothing.
    Silent,
    /// Its provider refused the request.
    Refused(Failure, String),
    /// It failed in another way, so the state of the credential is unknown.
    Failed {
        detail: String,
        /// A script that is written for orders may simply not know what to do with a probe.
        may_need_an_order: bool,
    },
}

impl Engines {
    pub fn probe(&self, engine: &Engine, limits: &EngineLimits) -> Result<Probe> {
        let launch =
            LaunchOptions { limits: limits.clone(), timeout: Some(TIMEOUT), ..LaunchOptions::default() };
        let (run, ()) = self.run_in_scratch(engine, prompt::PROBE, launch, |_| ())?;
        Ok(match run.output.failure.or_else(|| output::idle_failure(&run.output.report, &run.stderr)) {
            None => Probe::Answered,
            Some((Failure::Empty, _)) => Probe::Silent,
            Some((Failure::Timeout, _)) => {
                Probe::Refused(Failure::Unavailable, "a probe got no answer".into())
            }
            Some((failure, detail)) if failure.is_provider_error() => Probe::Refused(failure, detail),
            Some((_, detail)) => {
                let gave_up = run.exit.is_some_and(|exit| exit < FIRST_SHELL_STATUS);
                Probe::Failed { detail, may_need_an_order: gave_up && engine.preset.is_none() }
            }
        })
    }
}
