//! Finds a job's processes with `ps`, on systems that cannot reparent orphans to a supervisor.
//!
//! A process belongs to the job if it is in its group, was seen in it before, or is the child of one that does.

use std::time::Duration;

use counterfoil_model::log::OrLog;
use rustix::process::Pid;

use super::Job;

pub(super) fn members(leader: Pid, known: &[(Pid, u64)], _limit: usize) -> Vec<(Pid, u64)> {
    let ps = Job::new("/bin/ps", "/").args(["-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "rss="]);
    let outcome = ps.timeout(Duration::from_secs(10)).run().or_log("list processes");
    select(&String::from_utf8_lossy(&outcome.map(|it| it.stdout).unwrap_or_default()), leader, known)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn proportional_memory(_: Pid) -> Option<u64> {
    None
}

fn select(table: &str, leader: Pid, known: &[(Pid, u64)]) -> Vec<(Pid, u64)> {
    let row = |line: &str| {
        let numbers: Vec<i32> = line.split_whitespace().map_while(|word| word.parse().ok()).collect();
        <[i32; 4]>::try_from(numbers).ok()
    };
    let is_among =
        |list: &[(Pid, u64)], id: i32| list.iter().any(|(pid, _)| pid.as_raw_nonzero().get() == id);
    let (mut rest, mut found): (Vec<[i32; 4]>, _) = (table.lines().filter_map(row).collect(), Vec::new());
    while let Some(next) = rest.iter().position(|&[pid, parent, group, _]| {
        group == leader.as_raw_nonzero().get() || is_among(known, pid) || is_among(&found, parent)
    }) {
        let [pid, _, _, kibibytes] = rest.remove(next);
        found.extend(Pid::from_raw(pid).map(|pid| (pid, u64::from(kibibytes.unsigned_abs()) << 10)));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pid(id: i32) -> Pid {
        Pid::from_raw(id).unwrap()
    }

    #[test]
    fn the_group_its_descendants_and_known_orphans_belong_and_nothing_else() {
        let table = "  9 12 9 1\n 10 2 10 2\n 12 10 12 3\n 20 1 20 4\n 30 1 30 5\n";
        let found = select(table, pid(10), &[(pid(20), 0), (pid(99), 0)]);
        assert_eq!(found, [(pid(10), 2048), (pid(12), 3072), (pid(9), 1024), (pid(20), 4096)]);
    }

    #[test]
    fn the_real_table_has_this_process_and_its_memory() {
        let us = rustix::process::getpid();
        let found = members(pid(i32::MAX), &[(us, 0)], usize::MAX);
        assert!(found.iter().any(|&(member, bytes)| member == us && bytes > 1 << 20), "{found:?}");
    }
}
