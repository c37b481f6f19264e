//! Starts a job in a session of its own and makes sure that it ends.

use std::io::{self, PipeReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

use super::limits::Census;
use super::{Job, Limits};

/// What a confined job gives up between fork and exec.
#[derive(Default)]
pub(crate) struct Restraint {
    /// Set for a job that is not trusted to end what it starts, or to leave inherited descriptors alone.
    pub(crate) limits: Option<Limits>,
    #[cfg(target_os = "linux")]
    pub(crate) cell: Option<crate::linux::Cell>,
}

impl Restraint {
    pub(crate) fn untrusted(limits: Limits) -> Self {
        Self {
            limits: Some(limits),
            #[cfg(target_os = "linux")]
            cell: None,
        }
    }
}

pub(super) struct Started {
    pub(super) group: Group,
    pub(super) stdout: PipeReader,
    pub(super) stderr: Option<PipeReader>,
}

/// A running job and its descendants. Dropping it ends them.
pub(super) struct Group {
    /// The job itself, or its keeper.
    pub(super) leader: Child,
    /// Only an untrusted job is counted.
    pub(super) census: Option<Census>,
    warden: Option<Child>,
    reaped: bool,
}

impl Group {
    pub(super) fn id(&self) -> Pid {
        Pid::from_child(&self.leader)
    }

    pub(super) fn signal(&self, signal: Signal) {
        // This fails only when nothing is left to signal.
        let _ = kill_process_group(self.id(), signal);
    }

    fn has_keeper(&self) -> bool {
        cfg!(target_os = "linux") && self.census.is_some()
    }

    #[cfg(target_os = "linux")]
    fn kill(&self) {
        if self.has_keeper() {
            self.signal(super::keeper::END_NOW);
            self.signal(Signal::CONT);
        } else {
            self.signal(Signal::KILL);
        }
    }

    #[cfg(not(target_os = "linux"))]
    fn kill(&mut self) {
        let leader = self.id();
        if let Some(census) = &mut self.census {
            census.take(leader);
            for (member, _) in &census.members {
                let _ = rustix::process::kill_process(*member, Signal::KILL);
            }
        }
        self.signal(Signal::KILL);
    }

    /// Posts a shell that ends the group when our end of its stdin closes, which happens however
    /// this process dies. A signal handler could not cover SIGKILL.
    pub(super) fn post_warden(&mut self) {
        const SCRIPT: &str = r#"read -r _; kill -s TERM -- "-$0" && sleep 1 && kill -s KILL -- "-$0""#;
        if self.warden.is_none() && !self.has_keeper() {
            let job = Job::new("/bin/sh", "/").args(["-c", SCRIPT]).arg(self.leader.id().to_string());
            let mut warden = command(&job.envs(std::env::var_os("PATH").map(|path| ("PATH", path))));
            warden.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            self.warden = warden.spawn().ok();
        }
    }

    /// The leader is reaped last: until then, no other process can be given the group's id.
    pub(super) fn end(&mut self) -> io::Result<ExitStatus> {
        if !std::mem::replace(&mut self.reaped, true) {
            self.kill();
        }
        if let Some(mut warden) = self.warden.take() {
            let _ = warden.kill().and_then(|()| warden.wait());
        }
        self.leader.wait()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

pub(super) fn attached(job: &Job, restraint: Restraint) -> io::Result<Started> {
    let mut command = command(job);
    let (stdout, stdout_end) = io::pipe()?;
    let (stderr, stderr_end) = if job.merge_stderr {
        (None, stdout_end.try_clone()?)
    } else {
        io::pipe().map(|(reader, writer)| (Some(reader), writer))?
    };
    let stdin = if job.stdin.is_empty() { Stdio::null() } else { Stdio::piped() };
    command.stdin(stdin).stdout(stdout_end).stderr(stderr_end);
    let census = restraint.limits.map(Census::new);
    separate(&mut command, Some(restraint));
    let mut group = Group { leader: command.spawn()?, census, warden: None, reaped: false };
    if group.census.is_some() {
        group.post_warden();
    }
    Ok(Started { group, stdout, stderr })
}

pub(super) fn detached(job: &Job) -> io::Result<()> {
    let mut command = command(job);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    separate(&mut command, None);
    let mut child = command.spawn()?;
    // A long-lived caller would otherwise collect zombies.
    std::thread::Builder::new().spawn(move || child.wait()).map(drop)
}

#[expect(clippy::disallowed_methods, reason = "this is the one place")]
fn command(job: &Job) -> Command {
    let mut command = Command::new(&job.program);
    command.args(&job.args).current_dir(&job.dir).env_clear().envs(job.env.iter().cloned());
    command
}

/// Gives the child its own session and, unless it is detached (`None`), ties it to this process.
#[expect(unsafe_code, reason = "std has no safe way to act between fork and exec")]
fn separate(command: &mut Command, mut restraint: Option<Restraint>) {
    #[cfg(target_os = "linux")]
    let (caller, backstop) = (
        rustix::process::getpid(),
        restraint.as_ref().and_then(|restraint| restraint.limits).map(super::limits::os::Backstop::new),
    );
    let in_child = move || {
        rustix::process::setsid()?;
        let Some(restraint) = &mut restraint else { return Ok(()) };
        if restraint.limits.is_some() {
            close_inherited_on_exec();
        }
        #[cfg(target_os = "linux")]
        {
            if let Some(backstop) = backstop {
                super::keeper::fork(caller)?;
                backstop.apply();
            }
            restraint.cell.iter_mut().try_for_each(crate::linux::Cell::enter)?;
            // Last, because a change of credentials clears it.
            rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?;
        }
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
