//! The only place that spawns processes: always with a folder, an explicit environment, a deadline
//! and an output cap. What a process may touch is decided by `Sandbox`.

mod capture;
mod launch;
mod limits;
#[cfg(any(test, not(target_os = "linux")))]
mod ps;
#[cfg(target_os = "linux")]
mod supervisor;
mod watch;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub(crate) use self::launch::{ChildSetup, Confine};
pub use self::limits::{Exceeded, Limits, physical_memory_bytes};
use crate::Error;

/// Between SIGTERM and SIGKILL, so that git can remove its lock files.
const GRACE: Duration = Duration::from_secs(1);

/// Gets a job's output as it arrives, and an empty slice each quiet second.
pub type OnOutput<'a> = &'a mut dyn FnMut(&[u8]);

/// One run of one program.
///
/// It gets a session of its own, so it has no terminal to prompt on. Whatever it leaves running in
/// its process group is killed when it exits, and for a confined job so is everything else that it started.
#[derive(Clone, Debug)]
pub struct Job {
    /// A path, or a name to look up in the `PATH` of `env`.
    pub(crate) program: OsString,
    pub(crate) args: Vec<OsString>,
    pub(crate) dir: PathBuf,
    /// The whole environment: nothing is inherited. The last value of a name wins.
    pub(crate) env: Vec<(OsString, OsString)>,
    pub(crate) stdin: Vec<u8>,
    pub(crate) timeout: Duration,
    /// Bytes kept of each stream. Beyond that, a one-line note replaces the middle.
    pub(crate) output_cap: usize,
    /// Sends stderr to stdout, in the order written.
    pub(crate) merge_stderr: bool,
    /// Once this is set, the job ends within a second or two, as if it had timed out.
    pub cancel: Arc<AtomicBool>,
}

/// How a job ended.
#[derive(Clone, Debug)]
pub struct JobOutcome {
    /// `None` when a signal ended it.
    pub exit: Option<i32>,
    pub timed_out: bool,
    pub exceeded: Option<Exceeded>,
    /// A stream went over the cap.
    pub truncated: bool,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub duration: Duration,
}

impl JobOutcome {
    /// It exited 0, in time.
    pub fn success(&self) -> bool {
        self.exit == Some(0) && !self.timed_out
    }
}

impl Job {
    /// A job with an empty environment, ten minutes and 64 MiB of output.
    pub fn new(program: impl Into<OsString>, dir: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            dir: dir.into(),
            env: Vec::new(),
            stdin: Vec::new(),
            timeout: Duration::from_secs(600),
            output_cap: 64 << 20,
            merge_stderr: false,
            cancel: Arc::default(),
        }
    }

    pub fn arg(self, arg: impl Into<OsString>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn env(self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.envs([(name, value)])
    }

    pub fn envs(
        mut self,
        pairs: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        self.env.extend(pairs.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = bytes.into();
        self
    }

    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    pub fn output_cap(mut self, bytes: usize) -> Self {
        self.output_cap = bytes;
        self
    }

    pub fn merge_stderr(mut self) -> Self {
        self.merge_stderr = true;
        self
    }

    /// Runs the job to its end.
    pub fn run(&self) -> Result<JobOutcome, Error> {
        self.run_watched(&mut |_| {})
    }

    /// Runs the job, passing on both streams.
    pub fn run_watched(&self, on_output: OnOutput) -> Result<JobOutcome, Error> {
        self.run_with(ChildSetup::default(), on_output)
    }

    /// Starts background housekeeping that may outlive this process. It has no input, output or deadline.
    pub fn spawn_detached(&self) -> Result<(), Error> {
        launch::detached(self).map_err(|cause| self.failure(cause))
    }

    pub(crate) fn run_with(&self, setup: ChildSetup, on_output: OnOutput) -> Result<JobOutcome, Error> {
        let started = launch::attached(self, setup).map_err(|cause| self.failure(cause))?;
        watch::run_to_end(self, started, on_output).map_err(|cause| self.failure(cause))
    }

    /// The system reports a missing folder and a missing program alike, so this distinguishes them.
    pub(crate) fn failure(&self, cause: io::Error) -> Error {
        let program = self.program.to_string_lossy().into_owned();
        if !self.dir.is_dir() {
            Error::MissingFolder { program, dir: self.dir.clone() }
        } else if cause.kind() == io::ErrorKind::NotFound {
            Error::MissingProgram { program }
        } else {
            Error::Run { program, source: cause }
        }
    }
}

#[cfg(test)]
pub(crate) mod tests;
