//! Detects stalled workers. Events on the order, checks, commits and edits count as progress; heartbeats and
//! mail do not.
//!
//! Files are scanned only once an order has shown no other progress for `stale-after`.

use std::cell::{LazyCell, OnceCell};
use std::path::Path;
use std::time::Duration;

use counterfoil_ledger::sharing::PeerTimes;
use counterfoil_ledger::{Ledger, sharing};
use counterfoil_local::live::Waiter;
use counterfoil_local::paths::Worktree;
use counterfoil_local::{StateKind, disk};
use counterfoil_model::alarm::{Alarm, TimeLimit};
use counterfoil_model::error::Result;
use counterfoil_model::log::OrLog;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::scope::Scope;
use counterfoil_model::team::{MemberName, Team};
use counterfoil_model::timer::{self, WorkerActivity};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Freshness;
use super::clock::Clock;
use crate::orders;

/// The longest that a scan is reused by commands that only mention alarms.
const MAX_SCAN_AGE: Duration = Duration::from_secs(30);
const GIT_TIMEOUT: Duration = Duration::from_secs(10);
/// A command that runs longer than this is assumed to be a build or a test run.
pub const LONG_COMMAND: Duration = Duration::from_secs(10);

/// The latest scan of one order's files.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Scan {
    looked: Option<Timestamp>,
    progress: Option<Timestamp>,
}

/// A worktree, with its changes read from git at most once.
struct ScannedWorktree {
    worktree: Worktree,
    agent: Option<String>,
    /// The paths that changed, and when.
    changes: OnceCell<Vec<(String, Timestamp)>>,
}

pub(super) fn stalls(
    ledger: &Ledger,
    team: &Team,
    waiters: &[Waiter],
    clock: &Clock,
    freshness: Freshness,
) -> Result<Vec<Alarm>> {
    let (now, limit) = (clock.now, TimeLimit::Stale.length(&team.policy));
    let cutoff = now.checked_sub(limit).unwrap_or(Timestamp::MIN);
    let (worktrees, heard) =
        (LazyCell::new(|| all_worktrees(ledger)), LazyCell::new(|| sharing::peer_times(ledger)));
    // Another machine's clock may be ahead, and must not delay an alarm.
    let until = if ledger.is_shared() { Timestamp::MAX } else { cutoff };
    let mut alarms = Vec::new();
    for state in [OrderState::Claimed, OrderState::Rejected] {
        let mut orders = ledger.index().orders_touched(state, Timestamp::MIN..until, usize::MAX)?;
        if until < Timestamp::MAX {
            let uncertain = clock.uncertain_after(cutoff) + Duration::from_millis(1)..Timestamp::MAX;
            orders.extend(ledger.index().orders_touched(state, uncertain, usize::MAX)?);
        }
        for mut order in orders {
            let mut progress = progress_at(ledger, &order, &heard, clock);
            order.touched = clock.correct(heard.local(order.touched));
            if progress > cutoff {
                continue;
            }
            let scan: Scan = ledger.local.load(StateKind::Progress, order.id.as_str());
            // A scan can be reused only if it was made after the deadline had passed.
            let can_reuse = freshness == Freshness::Recent
                && scan.looked <= Some(now)
                && scan.looked > now.checked_sub(MAX_SCAN_AGE.min(limit / 4)).ok()
                && scan.looked >= Some(TimeLimit::Stale.deadline(progress, &team.policy));
            if !can_reuse {
                let edit = scan.progress.into_iter().chain(last_edit(ledger, &order, &worktrees));
                let edit = edit.max_by_key(|time| clock.correct(*time));
                let scan = Scan { looked: Some(now), progress: edit };
                ledger.local.save(StateKind::Progress, order.id.as_str(), &scan);
                progress = edit.map_or(progress, |edit| clock.correct(edit).max(progress));
            }
            let worker = order.worker().unwrap_or_default();
            let is_waiting = waiters.iter().any(|waiter| waiter.agent == *worker);
            let event = ledger.index().last_event(worker)?.map(|time| heard.local(time));
            let heartbeats = [ledger.local.last(StateKind::Heartbeat, worker), event].into_iter().flatten();
            let heartbeat =
                if is_waiting { Some(now) } else { heartbeats.map(|time| clock.correct(time)).max() };
            // The heartbeat of the command that recorded the order's last event does not count.
            let heartbeat = heartbeat.filter(|time| *time > order.touched);
            let activity = WorkerActivity { heartbeat, progress: Some(progress) };
            alarms.extend(timer::stall_alarm(&order, activity, &team.policy, now));
        }
    }
    Ok(alarms)
}

fn all_worktrees(ledger: &Ledger) -> Vec<ScannedWorktree> {
    let scanned = |worktree: Worktree| ScannedWorktree {
        agent: worktree.bound_agent(),
        worktree,
        changes: OnceCell::new(),
    };
    ledger.paths.worktrees().into_iter().map(scanned).collect()
}

/// The latest progress of a worker on this machine, including edits to files.
pub(crate) fn local_progress(ledger: &Ledger, order: &Order) -> Timestamp {
    let edit = last_edit(ledger, order, &all_worktrees(ledger));
    edit.into_iter().fold(last_progress(ledger, order), Timestamp::max)
}

/// The latest progress that is known without starting git.
pub fn last_progress(ledger: &Ledger, order: &Order) -> Timestamp {
    progress_at(ledger, order, &sharing::peer_times(ledger), &Clock::read(&ledger.paths))
}

fn progress_at(ledger: &Ledger, order: &Order, heard: &PeerTimes, clock: &Clock) -> Timestamp {
    let id = order.id.as_str();
    let scan: Scan = ledger.local.load(StateKind::Progress, id);
    let tool = order.worker().and_then(|worker| last_long_command(ledger, worker, clock));
    let checking = order.worker().and_then(|worker| ledger.local.last_joined(StateKind::Checking, worker));
    let [check, remote] =
        [StateKind::Check, StateKind::RemoteProgress].map(|kind| ledger.local.last(kind, id));
    let times = [scan.progress, check, checking, remote].into_iter().flatten();
    let touched = clock.correct(heard.local(order.touched));
    times.map(|time| clock.correct(time)).chain(tool).fold(touched, Timestamp::max)
}

/// In the worker's own worktrees any change counts. In a shared one, only changes to Files do.
fn last_edit(ledger: &Ledger, order: &Order, worktrees: &[ScannedWorktree]) -> Option<Timestamp> {
    let (files, location) = (Scope::new(&order.spec.files).ok()?, orders::work_location(ledger, order));
    // Local edits say nothing about a worker on another machine.
    if location.is_none() && ledger.is_shared() {
        return None;
    }
    let mut latest = None;
    for ScannedWorktree { worktree, agent, changes } in worktrees {
        let is_location = location.as_ref().is_some_and(|location| location.root == worktree.root);
        let is_own = agent.as_deref() == order.worker().map(MemberName::as_str)
            || (is_location && order.spec.is_research());
        if agent.is_none() || is_own || is_location {
            let changes = changes.get_or_init(|| changes_in(worktree));
            let counted = changes.iter().filter(|(path, _)| is_own || files.contains(path));
            latest = latest.max(counted.map(|(_, time)| *time).max());
        }
    }
    latest
}

fn changes_in(worktree: &Worktree) -> Vec<(String, Timestamp)> {
    let git = worktree.git().with_timeout(GIT_TIMEOUT);
    let run = |args: &[&str]| git.run(args).or_log("scan a worktree").unwrap_or_default();
    let output = |args: &[&str]| String::from_utf8_lossy(&run(args)).into_owned();
    let status = output(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"]);
    // A deleted file has no modification time, so its folder's is used.
    let edited =
        |path: &str| Path::new(path).ancestors().find_map(|path| disk::modified(&worktree.root.join(path)));
    let paths = status.split_terminator('\0').filter_map(|record| record.get(3..));
    let mut changes: Vec<_> = paths.filter_map(|path| Some((path.to_owned(), edited(path)?))).collect();
    let options = ["-20", "--no-show-signature", "--no-renames", "--name-only", "-z", "--format=%x01%ct"];
    let log = output(&[&["log"], &options[..]].concat());
    for commit in log.split('\u{1}') {
        let mut fields = commit.split_terminator('\0').map(|field| field.trim_start_matches('\n'));
        let Some(time) = fields.next().and_then(|seconds| Timestamp::from_second(seconds.parse().ok()?).ok())
        else {
            continue;
        };
        // Git stores whole seconds, so the file's own time is used when it is more precise.
        let exact =
            |path: &str| edited(path).filter(|edit| edit.as_second() == time.as_second()).unwrap_or(time);
        changes.push((String::new(), time));
        changes.extend(fields.map(|path| (path.to_owned(), exact(path))));
    }
    // A time in the future would count as progress until it came.
    let now = Timestamp::now();
    changes.retain(|(_, time)| *time <= now);
    changes
}

/// A long command counts as progress while it runs, up to the time limit of a check.
fn last_long_command(ledger: &Ledger, agent: &MemberName, clock: &Clock) -> Option<Timestamp> {
    let limit = ledger.team().ok()?.policy.check_timeout();
    let last = |kind| ledger.local.last(kind, agent).map(|time| clock.correct(time));
    let until = |start: Timestamp| start.checked_add(limit).unwrap_or(start).min(Timestamp::now());
    last(StateKind::Command).map(until).max(last(StateKind::LongCommand))
}
