//! Policy `services`: servers that start before a check, in its sandbox, and end with it.

use std::fs::{File, TryLockError};
use std::io::{Read, Seek, SeekFrom};
use std::sync::atomic::Ordering;
use std::thread::sleep;
use std::time::{Duration, Instant};

use counterfoil_model::verdict::{Colour, Run};
use counterfoil_toolchain::outcome::RunOutcome;
use counterfoil_toolchain::results::Results;

use super::job::{Ended, Launch};
use super::{Bench, Ran, Request};
use crate::error::At;
use crate::{Error, Progress, Rules, shell};

const MAX_START: Duration = Duration::from_mins(5);
const MAX_LOG_BYTES: u64 = 1 << 20;
/// Printed between the services and the check, so that nothing of the check can come before it.
const STARTED: &str = "The services have started.\n";
const REFUSALS: [&str; 6] = [
    "connection refused",
    "econnrefused",
    "connectionrefused",
    "could not connect",
    "couldn't connect",
    "failed to connect",
];

impl Bench<'_> {
    /// The check's run, or else that of the services, which failed.
    pub(super) fn execute_with_services(&mut self, check: &Launch) -> Result<Result<Ended, Ended>, Error> {
        let Some(command) = self.gate.rules.services.as_deref().filter(|command| !command.trim().is_empty())
        else {
            return self.execute(check, &mut |_, _| {}).map(Ok);
        };
        let turn = self.wait_for_ports()?;
        // Servers keep their output open, and it must not mix with the check's.
        let (mut log, file) = self.scratch_file()?;
        let (services, rest) = (self.bash_line(&shell::arguments(command)), self.bash_line(&check.arguments));
        let script = format!("{services} >>{file} 2>&1 || exit; printf '{STARTED}'; exec {rest}");
        let (begun, mut has_started) = (Instant::now(), false);
        let launch = Launch { arguments: vec!["-c".into(), script], ..check.clone() };
        let ended = self.execute(&launch, &mut |job, output| {
            has_started = has_started || end_of_marker(output).is_some();
            job.cancel.store(!has_started && begun.elapsed() > MAX_START, Ordering::Relaxed);
        });
        // A process that another thread is just starting shares the descriptor, so closing is not enough.
        let _ = turn.unlock();
        let mut ended = ended?;
        if let Some(end) = end_of_marker(&ended.outcome.stdout) {
            ended.outcome.stdout.drain(..end);
            return Ok(Ok(ended));
        }
        let mut said = Vec::new();
        let length = log.as_file().metadata().at(log.path())?.len();
        log.seek(SeekFrom::Start(length.saturating_sub(MAX_LOG_BYTES))).at(log.path())?;
        log.by_ref().take(MAX_LOG_BYTES).read_to_end(&mut said).at(log.path())?;
        ended.outcome.stdout.extend(check.secrets.mask_bytes(&said));
        Ok(Err(ended))
    }

    /// The network is shared, so two runs' servers would want the same port, or answer each other's checks.
    fn wait_for_ports(&self) -> Result<File, Error> {
        let path = self.gate.slots.join("services.lock");
        let lock = File::options().create(true).write(true).truncate(false).open(&path).at(&path)?;
        let is_taken = || match lock.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(cause)) => Err(cause).at(&path),
        };
        if !is_taken()? {
            (self.gate.progress)(Progress::Started { what: "waiting for another check's services to end" });
            while !is_taken()? {
                (self.gate.progress)(Progress::Output(&[]));
                sleep(Duration::from_millis(250));
            }
            (self.gate.progress)(Progress::Finished);
        }
        Ok(lock)
    }

    /// The gate cannot tell, unless it has itself altered the work, whose code a server may well run.
    pub(super) fn blame_services(&self, request: &Request, failed: Ended) -> Result<Ran, Error> {
        let run = self.record(&failed.outcome, Colour::Broken, request.is_secret)?;
        if request.version.is_landed || request.version.laid.is_empty() || request.is_secret {
            let how = if run.timed_out { "does not return" } else { "fails" };
            let command = self.gate.rules.services.clone().unwrap_or_default();
            let advice = failed.advice.filter(|_| !request.is_secret);
            return Err(Error::Services { command, how, place: request.place, output: run.output, advice });
        }
        let reading = RunOutcome::Broken("policy `services` failed".to_owned());
        let failed_setup = Some(run.clone());
        Ok(Ran { run, reading, results: Results::default(), failed_setup, advice: failed.advice })
    }
}

fn end_of_marker(output: &[u8]) -> Option<usize> {
    output.windows(STARTED.len()).position(|part| part == STARTED.as_bytes()).map(|at| at + STARTED.len())
}

/// What to do if a check seems to have failed for want of a server that `setup` started.
pub(super) fn advice(rules: &Rules, left_running: &[String], run: &Run, results: &Results) -> Option<String> {
    let output = run.output.to_lowercase();
    let was_refused = REFUSALS.iter().any(|words| output.contains(words));
    // Where the system does not tell what was left running, the refusal alone has to do.
    let may_have_left = !left_running.is_empty() || cfg!(not(target_os = "linux")) && rules.setup.is_some();
    let says_nothing = !left_running.is_empty() && output.trim().is_empty() && results.tests.is_empty();
    let left =
        if left_running.is_empty() { String::new() } else { format!(" ({})", left_running.join(", ")) };
    (run.result != Colour::Green && may_have_left && (was_refused || says_nothing)).then(|| {
        format!(
            "what `setup` leaves running{left} is ended before the checks start. Servers can be started \
             for each check instead: {}",
            rules.confinement.how_to_set("services", "CMD")
        )
    })
}
