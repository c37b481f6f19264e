//! Limits on the memory and the number of an untrusted job's processes, all together.
//!
//! They are sampled a few times a second. The kernel's own limits are not suitable: those on memory count
//! address space, of which Java, Go and Node reserve far more than they use, and control groups are
//! seldom available to an unprivileged user.

use rustix::process::Pid;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub memory_bytes: u64,
    pub processes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory_bytes: u64::MAX, processes: usize::MAX }
    }
}

/// The limit that a job was killed for exceeding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exceeded {
    MemoryBytes(u64),
    Processes(usize),
}

/// The machine's memory, without swap.
#[expect(unsafe_code, reason = "rustix has no sysconf")]
pub fn physical_memory_bytes() -> u64 {
    // SAFETY: the call takes a number and no memory.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    // SAFETY: as above.
    let size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    u64::try_from(pages).map_or(u64::MAX, |pages| pages.saturating_mul(size.unsigned_abs()))
}

/// Samples the processes of one job.
pub(super) struct Monitor {
    pub(super) limits: Limits,
    /// As last sampled, each with its memory, in which shared pages count in full.
    pub(super) members: Vec<(Pid, u64)>,
}

impl Monitor {
    pub(super) fn sample(&mut self, leader: Pid) -> Option<Exceeded> {
        let Limits { memory_bytes, processes } = self.limits;
        self.members = os::members(leader, &self.members, processes);
        if self.members.len() > processes {
            return Some(Exceeded::Processes(processes));
        }
        // Dividing shared pages among forks is slow, so it is done only when the simple sum is too large.
        let shares =
            || self.members.iter().map(|&(pid, resident)| os::proportional_memory(pid).unwrap_or(resident));
        let resident: u64 = self.members.iter().map(|(_, resident)| resident).sum();
        (resident > memory_bytes && shares().sum::<u64>() > memory_bytes)
            .then_some(Exceeded::MemoryBytes(memory_bytes))
    }
}

#[cfg(target_os = "linux")]
pub(super) mod os {
    use std::fs;

    use rustix::fs::{Mode, OFlags};
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};

    use super::Limits;

    /// The kernel's limit counts threads.
    const THREADS_PER_PROCESS: u64 = 8;
    const SPARE_THREADS: u64 = 4096;

    /// The supervisor's descendants. It stops looking once there are more than `limit`.
    pub(super) fn members(supervisor: Pid, _: &[(Pid, u64)], limit: usize) -> Vec<(Pid, u64)> {
        let (mut found, mut waiting) = (Vec::new(), children(supervisor));
        while let Some(pid) = waiting.pop().filter(|_| found.len() <= limit) {
            found.push((pid, bytes(pid, "status", &["RssAnon", "RssShmem", "VmSwap"]).unwrap_or(0)));
            waiting.extend(children(pid));
        }
        found
    }

    pub(super) fn proportional_memory(pid: Pid) -> Option<u64> {
        bytes(pid, "smaps_rollup", &["Pss_Anon", "Pss_Shmem", "SwapPss"])
    }

    fn children(pid: Pid) -> Vec<Pid> {
        let threads = crate::entries(format!("/proc/{}/task", pid.as_raw_nonzero()).as_ref());
        let lists: String =
            threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
        lists.split(' ').filter_map(|number| Pid::from_raw(number.parse().ok()?)).collect()
    }

    /// The sum of some lines such as `RssAnon:  512 kB`.
    fn bytes(pid: Pid, file: &str, fields: &[&str]) -> Option<u64> {
        // A process chooses its own name, which `status` shows and which need not be UTF-8.
        let text = fs::read(format!("/proc/{}/{file}", pid.as_raw_nonzero())).ok()?;
        let text = String::from_utf8_lossy(&text);
        let wanted =
            text.lines().filter_map(|line| line.split_once(':')).filter(|(name, _)| fields.contains(name));
        let sizes = wanted.filter_map(|(_, size)| size.trim().strip_suffix(" kB")?.parse::<u64>().ok());
        Some(sizes.sum::<u64>() << 10)
    }

    /// What the kernel enforces between two samples.
    #[derive(Clone, Copy)]
    pub(in crate::process) struct KernelLimits {
        threads: Option<u64>,
    }

    impl KernelLimits {
        pub(in crate::process) fn new(limits: Limits) -> Self {
            // The limit is on all of the user's threads. The fourth field is `runnable/existing`.
            let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
            let existing = load.split([' ', '/']).nth(4).and_then(|count| count.parse::<u64>().ok());
            let own = (limits.processes as u64).checked_mul(THREADS_PER_PROCESS);
            let threads =
                existing.zip(own).and_then(|(existing, own)| own.checked_add(existing + SPARE_THREADS));
            Self { threads }
        }

        /// Runs between fork and exec, so it must not allocate.
        pub(in crate::process) fn apply(self) {
            let lower = |usual: Option<u64>| usual.into_iter().chain(self.threads).min();
            let Rlimit { current, maximum } = getrlimit(Resource::Nproc);
            let _ = setrlimit(Resource::Nproc, Rlimit { current: lower(current), maximum: lower(maximum) });
            // When the machine runs out of memory, the job is what the kernel kills first.
            let flags = OFlags::WRONLY | OFlags::CLOEXEC;
            let score = rustix::fs::open(c"/proc/self/oom_score_adj", flags, Mode::empty());
            let _ = score.and_then(|file| rustix::io::write(file, b"1000"));
        }
    }
}

#[cfg(not(target_os = "linux"))]
use super::ps as os;
