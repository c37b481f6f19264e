//! Policy `services`: servers that start before a check, in its sandbox, and end with it.

use std::io::{Read, Seek, SeekFrom};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use counterfoil_model::verdict::CheckStatus;
use counterfoil_toolchain::outcome::RunOutcome;
use counterfoil_toolchain::results::Results;

use super::job::{FinishedJob, JobSpec};
use super::{CheckOutcome, CheckRunner, RunRequest, bash};
use crate::disk::{Lock, wait_for};
use crate::error::At;
use crate::{Error, Result, Rules};

const START_TIMEOUT: Duration = Duration::from_mins(5);
const MAX_LOG_BYTES: u64 = 1 << 20;
/// Printed after the services have started, and before the check can print anything.
const MARKER: &str = "The services have started.\n";
const CONNECTION_ERRORS: [&str; 6] = [
    "connection refused",
    "econnrefused",
    "connectionrefused",
    "could not connect",
    "couldn't connect",
    "failed to connect",
];

impl CheckRunner<'_> {
    /// Starts the services, and then the check. The inner error is the job of the services, if they failed.
    pub(super) fn execute_check(&mut self, check: &JobSpec) -> Result<Result<FinishedJob, FinishedJob>> {
        let services = self.gate.rules.services.as_deref().filter(|command| !command.trim().is_empty());
        let Some(command) = services else { return self.execute(check, &mut |_, _| {}).map(Ok) };
        let ports = self.lock_ports()?;
        // Servers keep their output open, and it must not mix with the check's.
        let (mut log, file) = self.scratch_file()?;
        let [services, rest] =
            [&bash::arguments(command), &check.arguments].map(|it| bash::line(&self.user_repo, it));
        let script = format!("{services} >>{file} 2>&1 || exit; printf '{MARKER}'; exec {rest}");
        let (started_at, mut has_started) = (Instant::now(), false);
        let spec = JobSpec { arguments: vec!["-c".into(), script], ..check.clone() };
        let job = self.execute(&spec, &mut |job, output| {
            has_started = has_started || end_of_marker(output).is_some();
            job.cancel.store(!has_started && started_at.elapsed() > START_TIMEOUT, Ordering::Relaxed);
        });
        drop(ports);
        let mut job = job?;
        if let Some(end) = end_of_marker(&job.outcome.stdout) {
            job.outcome.stdout.drain(..end);
            return Ok(Ok(job));
        }
        let mut output = Vec::new();
        let length = log.as_file().metadata().at(log.path())?.len();
        log.seek(SeekFrom::Start(length.saturating_sub(MAX_LOG_BYTES))).at(log.path())?;
        log.by_ref().take(MAX_LOG_BYTES).read_to_end(&mut output).at(log.path())?;
        job.outcome.stdout.extend(check.secrets.mask_bytes(&output));
        Ok(Err(job))
    }

    /// The network is shared, so two runs' servers would want the same port, or answer each other's checks.
    fn lock_ports(&self) -> Result<Lock> {
        let path = self.gate.slots.join("services.lock");
        let what = "waiting for another check's services to end";
        wait_for(what, self.gate.progress, |_| String::new(), || Lock::try_acquire(&path))
    }

    /// An error, unless the gate has itself altered the work: a server may well run the altered code.
    pub(super) fn services_failed(&self, request: &RunRequest, failed: FinishedJob) -> Result<CheckOutcome> {
        let run = self.record(&failed, CheckStatus::Broken, request.is_secret)?;
        if request.version.is_landed || request.version.overlay.is_empty() || request.is_secret {
            let how = if run.timed_out { "does not return" } else { "fails" };
            let command = self.gate.rules.services.clone().unwrap_or_default();
            let advice = failed.advice.filter(|_| !request.is_secret);
            return Err(Error::Services { command, how, place: request.label, output: run.output, advice });
        }
        let kind = RunOutcome::Broken("policy `services` failed".to_owned());
        let failed_setup = Some(run.clone());
        Ok(CheckOutcome { run, kind, results: Results::default(), failed_setup, advice: failed.advice })
    }
}

fn end_of_marker(output: &[u8]) -> Option<usize> {
    output.windows(MARKER.len()).position(|part| part == MARKER.as_bytes()).map(|at| at + MARKER.len())
}

/// What to do if a check seems to have failed because a server that `setup` started is gone.
pub(super) fn advice(rules: &Rules, left_running: &[String], outcome: &CheckOutcome) -> Option<String> {
    let CheckOutcome { run, results, .. } = outcome;
    let output = run.output.to_lowercase();
    let was_refused = CONNECTION_ERRORS.iter().any(|words| output.contains(words));
    // Where the system cannot list what was left running, the connection error is the only evidence.
    let may_have_left = !left_running.is_empty() || cfg!(not(target_os = "linux")) && rules.setup.is_some();
    let is_silent = !left_running.is_empty() && output.trim().is_empty() && results.tests.is_empty();
    let left =
        if left_running.is_empty() { String::new() } else { format!(" ({})", left_running.join(", ")) };
    (run.result != CheckStatus::Green && may_have_left && (was_refused || is_silent)).then(|| {
        format!(
            "what `setup` leaves running{left} is stopped before the checks start. Servers can be started \
             for each check instead: {}",
            rules.confinement.how_to_set("services", "CMD")
        )
    })
}
