//! Feeds and drains a started job until it exits or times out, without ever sleeping.

use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::process::ChildStdin;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use counterfoil_model::log::OrLog;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio, retry_on_intr};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, waitid};

use super::capture::Capture;
use super::launch::Started;
use super::{GRACE, Job, JobOutcome, OnOutput};

const QUIET_TICK: Duration = Duration::from_secs(1);
const SAMPLE_EVERY: Duration = Duration::from_millis(200);
/// Most git calls are over by then, and so never pay for a watchdog.
const WATCHDOG_AFTER: Duration = Duration::from_millis(100);
const CHUNK_BYTES: usize = 64 << 10;
/// Enough to empty the largest pipe, yet finite when an escaped descendant keeps writing.
const LAST_CHUNKS: usize = 32;

pub(super) fn run_to_end(job: &Job, started: Started, on_output: OnOutput) -> io::Result<JobOutcome> {
    let Started { mut group, stdout, stderr } = started;
    let started_at = Instant::now();
    let exit_pipe = exit_pipe(group.id())?;
    let mut input = Input::new(group.leader.stdin.take(), &job.stdin)?;
    let mut outputs = [Output::new(Some(stdout), job.output_cap)?, Output::new(stderr, job.output_cap)?];
    let (mut next_tick, mut deadline, mut timed_out) = (QUIET_TICK, job.timeout, false);
    let (mut next_sample, mut exceeded) = (SAMPLE_EVERY, None);
    loop {
        let now = started_at.elapsed();
        if now >= deadline || (!timed_out && job.cancel.load(Ordering::Relaxed)) {
            if std::mem::replace(&mut timed_out, true) {
                break;
            }
            group.signal(Signal::TERM);
            deadline = now + GRACE;
        }
        if now >= next_tick {
            on_output(&[]);
            next_tick = now + QUIET_TICK;
        }
        let mut wake = deadline.min(next_tick);
        let leader = group.id();
        if let Some(monitor) = &mut group.monitor {
            if now >= next_sample {
                exceeded = monitor.sample(leader);
                next_sample = started_at.elapsed() + SAMPLE_EVERY;
            }
            if exceeded.is_some() {
                break;
            }
            wake = wake.min(next_sample);
        }
        if now >= WATCHDOG_AFTER {
            group.start_watchdog();
        } else {
            wake = wake.min(WATCHDOG_AFTER);
        }
        if wait(&exit_pipe, &input, &outputs, wake.saturating_sub(now))? {
            break;
        }
        input.write();
        for output in &mut outputs {
            if output.read(on_output)? {
                next_tick = started_at.elapsed() + QUIET_TICK;
            }
        }
    }
    let status = group.end()?;
    for output in &mut outputs {
        output.drain(on_output)?;
    }
    let truncated = outputs.iter().any(|output| output.kept.truncated());
    let [stdout, stderr] = outputs.map(|output| output.kept.into_bytes());
    let exit = status.code().filter(|_| !timed_out && exceeded.is_none());
    Ok(JobOutcome { exit, timed_out, exceeded, truncated, stdout, stderr, duration: started_at.elapsed() })
}

/// A pipe that closes when the process exits, leaving it unreaped. Unlike a pidfd, this works on macOS.
fn exit_pipe(pid: Pid) -> io::Result<PipeReader> {
    let (reader, writer) = io::pipe()?;
    std::thread::Builder::new().spawn(move || {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        retry_on_intr(|| waitid(WaitId::Pid(pid), options)).or_log("wait for a job");
        drop(writer);
    })?;
    Ok(reader)
}

/// Blocks until there is something to do, and returns whether the process has exited.
fn wait(exit_pipe: &PipeReader, input: &Input, outputs: &[Output], limit: Duration) -> io::Result<bool> {
    let mut watched = vec![PollFd::new(exit_pipe, PollFlags::IN)];
    watched.extend(input.pipe.iter().map(|pipe| PollFd::new(pipe, PollFlags::OUT)));
    watched.extend(outputs.iter().flat_map(|out| &out.pipe).map(|pipe| PollFd::new(pipe, PollFlags::IN)));
    match poll(&mut watched, Some(&Timespec::try_from(limit).map_err(io::Error::other)?)) {
        Ok(_) => Ok(!watched[0].revents().is_empty()),
        Err(Errno::INTR) => Ok(false),
        Err(errno) => Err(errno.into()),
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

struct Input<'a> {
    pipe: Option<ChildStdin>,
    rest: &'a [u8],
}

impl<'a> Input<'a> {
    fn new(pipe: Option<ChildStdin>, rest: &'a [u8]) -> io::Result<Self> {
        pipe.iter().try_for_each(|pipe| ioctl_fionbio(pipe, true))?;
        Ok(Self { pipe, rest })
    }

    fn write(&mut self) {
        let Some(pipe) = &mut self.pipe else { return };
        match pipe.write(self.rest) {
            Ok(written) if written < self.rest.len() => self.rest = &self.rest[written..],
            Err(error) if is_transient(&error) => {}
            // A program is free to stop reading; its exit status shows whether that was a failure.
            _ => self.pipe = None,
        }
    }
}

struct Output {
    pipe: Option<PipeReader>,
    chunk: Vec<u8>,
    kept: Capture,
}

impl Output {
    fn new(pipe: Option<PipeReader>, cap: usize) -> io::Result<Self> {
        pipe.iter().try_for_each(|pipe| ioctl_fionbio(pipe, true))?;
        Ok(Self { pipe, chunk: vec![0; CHUNK_BYTES], kept: Capture::new(cap) })
    }

    /// Reads once, and returns whether there was any output.
    fn read(&mut self, on_output: OnOutput) -> io::Result<bool> {
        let Some(pipe) = &mut self.pipe else { return Ok(false) };
        match pipe.read(&mut self.chunk) {
            Ok(0) => self.pipe = None,
            Ok(count) => {
                self.kept.push(&self.chunk[..count]);
                on_output(&self.chunk[..count]);
                return Ok(true);
            }
            Err(error) if is_transient(&error) => {}
            Err(error) => return Err(error),
        }
        Ok(false)
    }

    fn drain(&mut self, on_output: OnOutput) -> io::Result<()> {
        for _ in 0..LAST_CHUNKS {
            if !self.read(on_output)? {
                break;
            }
        }
        Ok(())
    }
}
