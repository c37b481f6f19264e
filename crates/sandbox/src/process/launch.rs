//! Starts a job in a session of its own and makes sure that it ends.

use std::io::{self, PipeReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use counterfoil_model::log::OrLog;
use rustix::process::{Pid, Signal, kill_process_group};

use super::limits::Monitor;
use super::{Job, Limits};

/// Enters a sandbox. It must neither allocate nor take a lock.
pub(crate) type Confine = Box<dyn FnMut() -> io::Result<()> + Send + Sync>;

/// The restrictions that are applied to a job between fork and exec.
#[derive(Default)]
pub(crate) struct ChildSetup {
    /// Set for a job that is not trusted to end what it starts, or to leave inherited descriptors alone.
    pub(crate) limits: Option<Limits>,
    pub(crate) confine: Option<Confine>,
}

pub(super) struct Started {
    pub(super) group: Group,
    pub(super) stdout: PipeReader,
    pub(super) stderr: Option<PipeReader>,
}

/// A running job and its descendants. Dropping it ends them.
pub(super) struct Group {
    /// The job itself, or its supervisor.
    pub(super) leader: Child,
    /// Only an untrusted job is monitored.
    pub(super) monitor: Option<Monitor>,
    watchdog: Option<Child>,
    reaped: bool,
}

impl Group {
    pub(super) fn id(&self) -> Pid {
        Pid::from_child(&self.leader)
    }

    pub(super) fn signal(&self, signal: Signal) {
        // This fails only when nothing is left to signal, as after most jobs.
        let _ = kill_process_group(self.id(), signal);
    }

    fn has_supervisor(&self) -> bool {
        cfg!(target_os = "linux") && self.monitor.is_some()
    }

    #[cfg(target_os = "linux")]
    fn kill(&self) {
        if self.has_supervisor() {
            self.signal(super::supervisor::END_NOW);
            self.signal(Signal::CONT);
        } else {
            self.signal(Signal::KILL);
        }
    }

    #[cfg(not(target_os = "linux"))]
    fn kill(&mut self) {
        let leader = self.id();
        if let Some(monitor) = &mut self.monitor {
            monitor.sample(leader);
            for (member, _) in &monitor.members {
                rustix::process::kill_process(*member, Signal::KILL).or_log("kill a process of a job");
            }
        }
        self.signal(Signal::KILL);
    }

    /// Starts a shell that ends the group when our end of its stdin closes, which happens however
    /// this process dies. A signal handler could not cover SIGKILL.
    pub(super) fn start_watchdog(&mut self) {
        const SCRIPT: &str = r#"read -r _; kill -s TERM -- "-$0" && sleep 1 && kill -s KILL -- "-$0""#;
        if self.watchdog.is_none() && !self.has_supervisor() {
            let job = Job::new("/bin/sh", "/").args(["-c", SCRIPT]).arg(self.leader.id().to_string());
            let mut watchdog = command(&job.envs(std::env::var_os("PATH").map(|path| ("PATH", path))));
            watchdog.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            self.watchdog = watchdog.spawn().or_log("start a watchdog");
        }
    }

    /// The leader is reaped last: until then, no other process can be given the group's id.
    pub(super) fn end(&mut self) -> io::Result<ExitStatus> {
        if !std::mem::replace(&mut self.reaped, true) {
            self.kill();
        }
        if let Some(mut watchdog) = self.watchdog.take() {
            watchdog.kill().and_then(|()| watchdog.wait()).or_log("stop a watchdog");
        }
        self.leader.wait()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.end().or_log("end a job");
    }
}

pub(super) fn attached(job: &Job, setup: ChildSetup) -> io::Result<Started> {
    let mut command = command(job);
    let (stdout, stdout_end) = io::pipe()?;
    let (stderr, stderr_end) = if job.merge_stderr {
        (None, stdout_end.try_clone()?)
    } else {
        io::pipe().map(|(reader, writer)| (Some(reader), writer))?
    };
    let stdin = if job.stdin.is_empty() { Stdio::null() } else { Stdio::piped() };
    command.stdin(stdin).stdout(stdout_end).stderr(stderr_end);
    let monitor = setup.limits.map(|limits| Monitor { limits, members: Vec::new() });
    set_up_child(&mut command, Some(setup));
    let mut group = Group { leader: command.spawn()?, monitor, watchdog: None, reaped: false };
    if group.monitor.is_some() {
        group.start_watchdog();
    }
    Ok(Started { group, stdout, stderr })
}

pub(super) fn detached(job: &Job) -> io::Result<()> {
    let mut command = command(job);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    set_up_child(&mut command, None);
    let mut child = command.spawn()?;
    // A long-lived caller would otherwise collect zombies.
    std::thread::Builder::new().spawn(move || child.wait()).map(drop)
}

#[expect(clippy::disallowed_methods, reason = "every process is spawned here")]
fn command(job: &Job) -> Command {
    let mut command = Command::new(&job.program);
    command.args(&job.args).current_dir(&job.dir).env_clear().envs(job.env.iter().cloned());
    command
}

/// Gives the child its own session and, unless it is detached (`None`), ties it to this process.
#[expect(unsafe_code, reason = "std has no safe way to act between fork and exec")]
fn set_up_child(command: &mut Command, mut setup: Option<ChildSetup>) {
    let limits = setup.as_ref().and_then(|setup| setup.limits);
    #[cfg(target_os = "linux")]
    let (caller, kernel_limits) =
        (rustix::process::getpid(), limits.map(super::limits::os::KernelLimits::new));
    let in_child = move || {
        rustix::process::setsid()?;
        let Some(setup) = &mut setup else { return Ok(()) };
        if limits.is_some() {
            close_inherited_on_exec();
        }
        #[cfg(target_os = "linux")]
        if let Some(kernel_limits) = kernel_limits {
            super::supervisor::fork(caller)?;
            kernel_limits.apply();
        }
        setup.confine.iter_mut().try_for_each(|confine| confine())?;
        // Last, because a change of credentials clears it.
        #[cfg(target_os = "linux")]
        rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?;
        Ok(())
    };
    // SAFETY: the closure only makes system calls. It neither allocates nor takes a lock.
    unsafe { command.pre_exec(in_child) };
}

/// No sandbox stops a read from a descriptor that whoever started us left open.
#[expect(unsafe_code, reason = "these descriptors have no owner in this program")]
fn close_inherited_on_exec() {
    // SAFETY: only a flag is set, and no memory is passed.
    #[cfg(target_os = "linux")]
    if unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) } == 0 {
        return;
    }
    for descriptor in 3..1024 {
        // SAFETY: as above. A number that is not open gives an error and nothing else.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}
