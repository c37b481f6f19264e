//! The supervisor: a process between `foil` and an untrusted job, which ends whatever the job starts.
//!
//! Linux hands the job's orphans to it, so a daemon stays its descendant whatever session or group it
//! makes. It is outside the sandbox, and is a fork with no exec: nothing here may allocate.

#![expect(unsafe_code, reason = "std and rustix have no safe fork, signal mask or _exit")]

use std::io;
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, WaitStatus, getpgid, getpid, getppid, kill_process,
    kill_process_group, set_child_subreaper, set_parent_process_death_signal, wait, waitid,
};

use super::GRACE;

/// Tells the supervisor to kill the job without a grace period. SIGTERM gives one.
pub(super) const END_NOW: Signal = Signal::USR1;
/// How often to look again for a child that is there and could not be killed.
const SWEEP_RETRIES: usize = 100;

/// Forks. It returns in the process that becomes the job, while the other stays as its supervisor.
pub(super) fn fork(caller: Pid) -> io::Result<()> {
    let awaited = signals(&[libc::SIGCHLD, libc::SIGTERM, END_NOW.as_raw()]);
    let mut before = signals(&[]);
    // SAFETY: the sets are initialised, and the default action needs no handler.
    unsafe {
        libc::sigprocmask(libc::SIG_BLOCK, &awaited, &mut before);
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
    }
    set_child_subreaper(Some(getpid()))?;
    set_parent_process_death_signal(Some(Signal::TERM))?;
    if getppid() != Some(caller) {
        return Err(io::ErrorKind::Interrupted.into());
    }
    // SAFETY: this process is itself a fresh fork, so it has one thread.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        job => match Pid::from_raw(job) {
            Some(job) => supervise(job, &awaited),
            None => {
                // SAFETY: as above.
                unsafe { libc::sigprocmask(libc::SIG_SETMASK, &before, null_mut()) };
                Ok(rustix::process::setsid().map(drop)?)
            }
        },
    }
}

fn supervise(job: Pid, awaited: &libc::sigset_t) -> ! {
    close_everything();
    let (mut status, mut deadline) = (None, None::<Instant>);
    while status.is_none() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
        let pause = deadline.map_or(Duration::from_secs(3600), |end| end.duration_since(Instant::now()));
        let pause = libc::timespec { tv_sec: pause.as_secs() as _, tv_nsec: pause.subsec_nanos().into() };
        // SAFETY: the set and the time are valid, and no details are asked for.
        match unsafe { libc::sigtimedwait(awaited, null_mut(), &pause) } {
            libc::SIGTERM => {
                let _ = kill_process_group(job, Signal::TERM);
                deadline.get_or_insert(Instant::now() + GRACE);
            }
            signal if signal == END_NOW.as_raw() => break,
            _ => {}
        }
        reap(job, &mut status);
    }
    if status.is_none() {
        let _ = kill_process_group(job, Signal::KILL);
    }
    let mut retries = 0;
    while reap(job, &mut status) && retries < SWEEP_RETRIES {
        retries += usize::from(!kill_children());
        std::thread::sleep(Duration::from_millis(1));
    }
    exit_as(status)
}

/// Reaps the children that have ended, and returns whether any is left.
fn reap(job: Pid, status: &mut Option<WaitStatus>) -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((child, ended))) if child == job => *status = Some(ended),
            Ok(Some(_)) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

/// Returns whether it killed any. Their children are reparented to this process, for the next round.
fn kill_children() -> bool {
    let mut list = [0; 4096];
    let file = rustix::fs::open(c"/proc/thread-self/children", OFlags::RDONLY, Mode::empty());
    let length = file.and_then(|file| rustix::io::read(file, &mut list)).unwrap_or(0);
    // Each number ends in a space, so a last one that is cut short does not parse.
    let numbers = list[..length].split_inclusive(|byte| *byte == b' ');
    let children = numbers.filter_map(|word| str::from_utf8(word.strip_suffix(b" ")?).ok()?.parse().ok());
    // A /proc that belongs to another process namespace lists numbers that mean something else here.
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let own = children.filter_map(Pid::from_raw).filter(|child| waitid(WaitId::Pid(*child), peek).is_ok());
    own.fold(false, |killed, child| {
        // A whole group dies at once, which processes that keep forking cannot outrun.
        if let Some(group) = getpgid(Some(child)).ok().filter(|group| *group != getpid()) {
            let _ = kill_process_group(group, Signal::KILL);
        }
        kill_process(child, Signal::KILL).is_ok() || killed
    })
}

/// The caller detects the job's start, and the end of its output, by these descriptors closing.
fn close_everything() {
    // SAFETY: nothing that owns a descriptor is used or dropped in this process again.
    unsafe {
        if libc::syscall(libc::SYS_close_range, 0, u32::MAX, 0) != 0 {
            (0..libc::sysconf(libc::_SC_OPEN_MAX).min(1 << 16))
                .for_each(|number| _ = libc::close(number as _));
        }
    }
}

fn exit_as(status: Option<WaitStatus>) -> ! {
    let code = status.and_then(WaitStatus::exit_status);
    if code.is_none() {
        // The caller only asks whether a signal ended it, and this one dumps no core with keys in it.
        let _ = kill_process(getpid(), Signal::KILL);
    }
    // SAFETY: it ends the process without running anything.
    unsafe { libc::_exit(code.unwrap_or(1)) }
}

fn signals(numbers: &[i32]) -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        numbers.iter().for_each(|number| _ = libc::sigaddset(set.as_mut_ptr(), *number));
        set.assume_init()
    }
}
