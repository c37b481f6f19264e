//! Whether a worker is getting anywhere: steps on the order, checks, commits and edits count.
//! Heartbeats and mail do not.
//!
//! Files are looked at only once an order has stood still for `stale-after`.

use std::cell::{LazyCell, OnceCell};
use std::path::Path;
use std::time::Duration;

use counterfoil_ledger::sharing::Heard;
use counterfoil_ledger::{Ledger, sharing};
use counterfoil_local::disk;
use counterfoil_local::live::Waiter;
use counterfoil_local::paths::Worktree;
use counterfoil_model::alarm::{Alarm, TimeLimit};
use counterfoil_model::error::Result;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::scope::Scope;
use counterfoil_model::team::{MemberName, Team};
use counterfoil_model::timer::{self, WorkerActivity};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Freshness;
use super::clock::Clock;
use crate::orders;

/// How long a look serves commands that only mention alarms, at most.
const RECENT: Duration = Duration::from_secs(30);
const GIT_PATIENCE: Duration = Duration::from_secs(10);

/// The latest look at one order's files.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Note {
    looked: Option<Timestamp>,
    progress: Option<Timestamp>,
}

/// A worktree, which git is asked about once at most.
struct Checkout {
    worktree: Worktree,
    bound: Option<String>,
    /// The paths that changed, and when.
    changes: OnceCell<Vec<(String, Timestamp)>>,
}

pub(super) fn stalls(
    ledger: &Ledger,
    team: &Team,
    waiters: &[Waiter],
    clock: &Clock,
    look: Freshness,
) -> Result<Vec<Alarm>> {
    let (now, limit) = (clock.now, TimeLimit::Stale.length(&team.policy));
    let cutoff = now.checked_sub(limit).unwrap_or(Timestamp::MIN);
    let (checkouts, heard) = (LazyCell::new(|| checkouts(ledger)), LazyCell::new(|| sharing::heard(ledger)));
    // Another machine's clock may be ahead, and must not put an alarm off.
    let until = if ledger.is_shared() { Timestamp::MAX } else { cutoff };
    let mut alarms = Vec::new();
    for state in [OrderState::Claimed, OrderState::Rejected] {
        let mut orders = ledger.index().orders_touched(state, Timestamp::MIN..until, usize::MAX)?;
        if until < Timestamp::MAX {
            let doubtful = clock.doubtful_after(cutoff) + Duration::from_millis(1)..Timestamp::MAX;
            orders.extend(ledger.index().orders_touched(state, doubtful, usize::MAX)?);
        }
        for mut order in orders {
            let mut progress = progress_by(ledger, &order, &heard, clock);
            order.touched = clock.correct(heard.local(order.touched));
            if progress > cutoff {
                continue;
            }
            let note: Note = ledger.local.load("progress", order.id.as_str());
            // Only a look that found the stall can stand in for another.
            let is_known = look == Freshness::Recent
                && note.looked <= Some(now)
                && note.looked > now.checked_sub(RECENT.min(limit / 4)).ok()
                && note.looked >= Some(TimeLimit::Stale.deadline(progress, &team.policy));
            if !is_known {
                let edit = note.progress.into_iter().chain(last_edit(ledger, &order, &checkouts));
                let edit = edit.max_by_key(|time| clock.correct(*time));
                ledger.local.save("progress", order.id.as_str(), &Note { looked: Some(now), progress: edit });
                progress = edit.map_or(progress, |edit| clock.correct(edit).max(progress));
            }
            let worker = order.worker().unwrap_or_default();
            let is_waiting = waiters.iter().any(|waiter| waiter.agent == *worker);
            let event = ledger.index().last_event(worker)?.map(|time| heard.local(time));
            let beats = [ledger.local.last("beat", worker), event].into_iter().flatten();
            let heartbeat = if is_waiting { Some(now) } else { beats.map(|beat| clock.correct(beat)).max() };
            // The command that made the order's last event is no later sign of life.
            let heartbeat = heartbeat.filter(|beat| *beat > order.touched);
            let signs = WorkerActivity { heartbeat, progress: Some(progress) };
            alarms.extend(timer::stall_alarm(&order, signs, &team.policy, now));
        }
    }
    Ok(alarms)
}

fn checkouts(ledger: &Ledger) -> Vec<Checkout> {
    let checkout =
        |worktree: Worktree| Checkout { bound: worktree.bound_agent(), worktree, changes: OnceCell::new() };
    ledger.paths.worktrees().into_iter().map(checkout).collect()
}

/// The latest progress of a worker on this machine, its files included.
pub(crate) fn progress_here(ledger: &Ledger, order: &Order) -> Timestamp {
    last_edit(ledger, order, &checkouts(ledger))
        .into_iter()
        .fold(last_progress(ledger, order), Timestamp::max)
}

/// The latest progress that is known without starting git.
pub fn last_progress(ledger: &Ledger, order: &Order) -> Timestamp {
    progress_by(ledger, order, &sharing::heard(ledger), &Clock::read(&ledger.paths))
}

fn progress_by(ledger: &Ledger, order: &Order, heard: &Heard, clock: &Clock) -> Timestamp {
    let id = order.id.as_str();
    let note: Note = ledger.local.load("progress", id);
    let tool = order.worker().and_then(|worker| last_long_command(ledger, worker, clock));
    let checking = order.worker().and_then(|worker| ledger.local.last_joined("checking", worker));
    [note.progress, ledger.local.last("check", id), checking, ledger.local.last("pulse", id)]
        .into_iter()
        .flatten()
        .map(|time| clock.correct(time))
        .chain(tool)
        .fold(clock.correct(heard.local(order.touched)), Timestamp::max)
}

/// In the worker's own worktrees any change counts. In a shared one, only changes to Files do.
fn last_edit(ledger: &Ledger, order: &Order, checkouts: &[Checkout]) -> Option<Timestamp> {
    let (files, place) = (Scope::new(&order.spec.files).ok()?, orders::work_location(ledger, order));
    // Edits here say nothing of a worker on another machine.
    if place.is_none() && ledger.is_shared() {
        return None;
    }
    let mut latest = None;
    for Checkout { worktree, bound, changes } in checkouts {
        let is_place = place.as_ref().is_some_and(|place| place.root == worktree.root);
        let is_own = bound.as_deref() == order.worker().map(MemberName::as_str)
            || (is_place && order.spec.is_research());
        if bound.is_none() || is_own || is_place {
            let changes = changes.get_or_init(|| changes_in(worktree));
            let counted = changes.iter().filter(|(path, _)| is_own || files.contains(path));
            latest = latest.max(counted.map(|(_, time)| *time).max());
        }
    }
    latest
}

fn changes_in(worktree: &Worktree) -> Vec<(String, Timestamp)> {
    let git = worktree.git().with_timeout(GIT_PATIENCE);
    let output = |args: &[&str]| String::from_utf8_lossy(&git.run(args).unwrap_or_default()).into_owned();
    let status = output(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"]);
    // A deleted file has no time of its own, and its folder's stands in.
    let edited =
        |path: &str| Path::new(path).ancestors().find_map(|path| disk::modified(&worktree.root.join(path)));
    let paths = status.split_terminator('\0').filter_map(|record| record.get(3..));
    let mut changes: Vec<_> = paths.filter_map(|path| Some((path.to_owned(), edited(path)?))).collect();
    let log = output(&[
        "log",
        "-20",
        "--no-show-signature",
        "--no-renames",
        "--name-only",
        "-z",
        "--format=%x01%ct",
    ]);
    for commit in log.split('\u{1}') {
        let mut fields = commit.split_terminator('\0').map(|field| field.trim_start_matches('\n'));
        let Some(time) = fields.next().and_then(|seconds| Timestamp::from_second(seconds.parse().ok()?).ok())
        else {
            continue;
        };
        // Git keeps whole seconds, so the file's own time is used where it says more.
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

/// A long command is progress while it runs. One that never ends counts for a check's time limit.
pub(crate) fn last_long_command(ledger: &Ledger, agent: &MemberName, clock: &Clock) -> Option<Timestamp> {
    let limit = ledger.team().ok()?.policy.check_timeout();
    let running = ledger
        .local
        .last("command", agent)
        .map(|start| clock.correct(start))
        .map(|start| start.checked_add(limit).unwrap_or(start).min(Timestamp::now()));
    running.max(ledger.local.last("long-command", agent).map(|end| clock.correct(end)))
}

/// A command that runs for longer is taken for a build or a test run.
pub const LONG: Duration = Duration::from_secs(10);
