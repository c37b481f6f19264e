//! The active alarms: the ledger's expired timers, and problems that only this machine can see.

mod clock;
mod deadlock;
pub mod drift;
mod progress;
mod remote;
mod sinks;
mod stale;

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use counterfoil_ledger::index::Page;
use counterfoil_ledger::lookup::typed_id;
use counterfoil_ledger::{Delivery, Ledger, Session, append};
use counterfoil_local::StateKind;
use counterfoil_model::alarm::{Alarm, AlarmCode, Hint, HintCommand, TimeLimit};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::Action;
use counterfoil_model::id::IdKind;
use counterfoil_model::team::{ANYONE, MemberName, Role, Team};
use jiff::Timestamp;
use serde_json::json;

use self::clock::Clock;
pub(crate) use self::progress::local_progress;
pub use self::progress::{LONG_COMMAND, last_progress};
pub(crate) use self::sinks::Outage;
pub use self::sinks::sink_failures;
use crate::integrity::{self, LedgerProblem};
use crate::{members, orders};

const TIME_LIMITS: [TimeLimit; 6] = [
    TimeLimit::Now,
    TimeLimit::Stale,
    TimeLimit::Unread,
    TimeLimit::Answer,
    TimeLimit::Pickup,
    TimeLimit::Command,
];

/// How long a Then that has just ended is given to record its result.
const THEN_GRACE: Duration = Duration::from_secs(1);

/// How recently the workers' files must have been scanned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    Fresh,
    /// For a command that only mentions alarms in passing.
    Recent,
}

/// The active alarms, most urgent first. A short list still has one of each code.
pub fn list(ledger: &Ledger, limit: usize, freshness: Freshness) -> Result<Page<Alarm>> {
    orders::relink_worktrees(ledger);
    let clock = Clock::read(&ledger.paths);
    let alarms = list_at(ledger, &clock, limit, freshness)?;
    clock.save().map_or(Ok(alarms), |strict| list_at(ledger, &strict, limit, freshness))
}

fn list_at(ledger: &Ledger, clock: &Clock, limit: usize, freshness: Freshness) -> Result<Page<Alarm>> {
    let (team, now) = (ledger.team()?, clock.now);
    let waiters = ledger.local.waiters();
    let stalls = progress::stalls(ledger, &team, &waiters, clock, freshness)?;
    let stalled: BTreeSet<MemberName> = stalls.iter().filter_map(|alarm| alarm.agent.clone()).collect();
    let local = [
        stalls,
        deadlock::deadlocks(ledger, &team, &waiters)?,
        stale::stale_inputs(ledger)?,
        sink_failures(ledger),
        remote::remote_alarms(ledger, &team.policy),
    ];
    let mut items = Vec::new();
    for alarm in local.concat() {
        items.extend((!ledger.index().is_acknowledged(&alarm)?).then_some(alarm));
    }
    for LedgerProblem { code, subject, message, since, .. } in integrity::problems(ledger)? {
        let alarm = Alarm::new(AlarmCode::LedgerDamaged, &subject, code.into(), since.unwrap_or(now));
        let hint =
            Hint::from(HintCommand::Verify).and(" lists the damage; the operator accounts for it with ");
        items.push(alarm.with_message(message, hint.and(HintCommand::Repair)));
    }
    let due = ledger.index().transaction(|| due_alarms(ledger, &team, &stalled, clock, limit.max(1)))?;
    let total = items.len() + due.total;
    items.extend(due.items);
    let by_pull_request = team.policy.lands_by_pull_request();
    for alarm in items.iter_mut().filter(|alarm| by_pull_request && alarm.code == AlarmCode::Unlanded) {
        alarm.hint = "merge its pull request, and fetch".into();
    }
    Ok(Page { items: most_urgent(items, limit), total })
}

/// The expired timers, including at least the `limit` oldest of each code.
fn due_alarms(
    ledger: &Ledger,
    team: &Team,
    stalled: &BTreeSet<MemberName>,
    clock: &Clock,
    limit: usize,
) -> Result<Page<Alarm>> {
    let (mut items, mut total, now) = (Vec::new(), 0, clock.now);
    let workers = LazyCell::new(|| ledger.index().workers());
    let is_queued = |code: &str, agent: &str| -> Result<bool> {
        Ok(code == AlarmCode::Unclaimed.to_string()
            && is_occupied(ledger, agent, team, stalled, workers.as_ref().map_err(Clone::clone)?))
    };
    for timer in TIME_LIMITS {
        // A clock that runs ahead must not hide an alarm that is due at once.
        let cutoff = match timer {
            TimeLimit::Now | TimeLimit::Command => Timestamp::MAX,
            _ => now.checked_sub(timer.length(&team.policy)).unwrap_or(Timestamp::MIN),
        };
        let mut oldest: BTreeMap<String, Vec<Timestamp>> = BTreeMap::new();
        let mut groups = ledger.index().due_counts(timer, cutoff)?;
        // The largest groups most likely contain the oldest alarms, so little of the rest has to be read.
        groups.sort_by_key(|(.., count)| Reverse(*count));
        for (code, agent, count) in groups {
            if is_queued(&code, &agent)? {
                continue;
            }
            // Once there are enough of a code, only older ones could still be listed.
            let oldest = oldest.entry(code.clone()).or_default();
            let until = oldest.get(limit - 1).map_or(cutoff, |last| cutoff.min(*last));
            let mut due = ledger.index().due(timer, until, (&code, &agent), limit)?;
            let listed = due.len();
            // A Then is overdue once no process is running it.
            let is_running = |alarm: &Alarm| {
                let last = ledger.local.last(StateKind::Then, &alarm.subject);
                last.is_some_and(|last| (now - THEN_GRACE..=Timestamp::now()).contains(&last))
            };
            due.retain(|alarm| !is_being_checked(ledger, alarm));
            due.retain(|alarm| timer != TimeLimit::Command || !is_running(alarm));
            total += count - (listed - due.len()).min(count);
            oldest.extend(due.iter().map(|alarm| alarm.since));
            oldest.sort_unstable();
            items.extend(due);
        }
        if cutoff == Timestamp::MAX {
            continue;
        }
        for alarm in ledger.index().timers_after(timer, clock.uncertain_after(cutoff))? {
            let alarm = Alarm { since: clock.correct(alarm.since), ..alarm };
            if alarm.since <= cutoff
                && !is_queued(&alarm.code.to_string(), alarm.agent.as_deref().unwrap_or(""))?
                && !is_being_checked(ledger, &alarm)
            {
                total += 1;
                items.push(alarm);
            }
        }
    }
    Ok(Page { items, total })
}

/// Whether a long check is running that will move the order on when it ends.
fn is_being_checked(ledger: &Ledger, alarm: &Alarm) -> bool {
    match alarm.code {
        AlarmCode::GateWaiting => ledger.local.is_running(StateKind::Gate, &alarm.subject),
        AlarmCode::Unlanded => ledger.local.is_running(StateKind::Lock, "land"),
        _ => false,
    }
}

/// Whether the agent, or for `ANYONE` every agent, is busy. Orders that queue behind them are not neglected.
fn is_occupied(
    ledger: &Ledger,
    agent: &str,
    team: &Team,
    stalled: &BTreeSet<MemberName>,
    workers: &[MemberName],
) -> bool {
    let is_busy = |name: &str| {
        let freed = ledger.local.last(StateKind::Freed, name).filter(|time| *time <= Timestamp::now());
        let deadline = freed.map(|time| TimeLimit::Pickup.deadline(time, &team.policy));
        !stalled.contains(name) && (workers.iter().any(|it| it == name) || deadline > Some(Timestamp::now()))
    };
    let agents: Vec<&str> = team.in_role(Role::Agent).map(|member| &*member.name).collect();
    if agent == ANYONE { !agents.is_empty() && agents.into_iter().all(is_busy) } else { is_busy(agent) }
}

/// The active alarms with this id, or about this item.
pub fn find(ledger: &Ledger, input: &str) -> Result<Vec<Alarm>> {
    let prefix = typed_id(input)?;
    let is_alarm = IdKind::of(&prefix) == Some(IdKind::Alarm);
    let mut alarms = list(ledger, usize::MAX, Freshness::Fresh)?.items;
    alarms.retain(|alarm| if is_alarm { alarm.id.as_str() } else { &alarm.subject }.starts_with(&prefix));
    if alarms.is_empty() {
        return Err(Error::new(ErrorCode::UnknownId, format!("no active alarm matches {prefix}"))
            .hint("foil status lists them"));
    }
    Ok(alarms)
}

/// Records that someone is dealing with an alarm. If the problem recurs, it raises a new alarm.
pub fn acknowledge(session: &Session, input: &str, note: &str) -> Result<Delivery<Vec<Action>>> {
    let note = orders::required_reason(note)?;
    let intent = json!(["ack", input, note]);
    let repeated = match session.known_actor() {
        Some(actor) => append::find_repeat(session, &actor.name, Some(&intent))?,
        None => None,
    };
    match repeated {
        Some(Delivery::Recorded(first)) if !matches!(first.action, Action::Ack { .. }) => {}
        Some(first) => return first.and_then(|first| Ok(vec![first.action])),
        None => {}
    }
    let mut alarms = find(session, input)?;
    // An idempotency key covers exactly one event.
    alarms.truncate(if session.caller.idempotency_key.is_some() { 1 } else { usize::MAX });
    let acknowledge = |Alarm { id, code, subject, .. }| {
        let action = Action::Ack { alarm: id, code, subject, note: note.clone() };
        match append::append_or_request(session, &intent, &|_| Ok(action.clone())) {
            // The operator is on another machine, and cannot see an alarm that only this one has.
            Err(error)
                if error.code == ErrorCode::OperatorOnly
                    && session.is_shared()
                    && !members::has_operator_key(session) =>
            {
                Err(append::ask_operator(session, &session.identity()?, &intent, &|_| Ok(action.clone()))?)
            }
            written => written,
        }
    };
    // Collected first, so that the rest are tried even if one is queued or fails.
    let mut actions = Vec::new();
    for delivery in alarms.into_iter().map(acknowledge).collect::<Vec<_>>() {
        match delivery? {
            Delivery::Recorded(event) => actions.push(event.action),
            Delivery::Queued(pending) => return Ok(Delivery::Queued(pending)),
        }
    }
    Ok(Delivery::Recorded(actions))
}

/// Records an alarm that a hook or a probe detected. The gate signs it if its key is here, otherwise the
/// caller.
pub fn raise(session: &Session, alarm: Alarm) -> Result<()> {
    let identity = session.gate_identity().or_else(|_| session.identity())?;
    append::append(session, &identity, None, &|_| Ok(Action::Raise { alarm: alarm.clone() })).map(drop)
}

/// The raised alarms of one code that are still active.
pub fn raised(ledger: &Ledger, code: AlarmCode) -> Result<Vec<Alarm>> {
    let (index, code, mut alarms) = (ledger.index(), code.to_string(), Vec::new());
    for (found, agent, _) in index.due_counts(TimeLimit::Now, Timestamp::MAX)? {
        if found == code {
            alarms.extend(index.due(TimeLimit::Now, Timestamp::MAX, (&code, &agent), usize::MAX)?);
        }
    }
    Ok(alarms)
}

/// Clears a raised alarm whose cause has gone.
pub fn clear(session: &Session, alarm: &Alarm) -> Result<()> {
    let action = Action::Clear { alarm: alarm.id.clone(), code: alarm.code, subject: alarm.subject.clone() };
    append::append(session, &session.gate_identity()?, None, &|_| Ok(action.clone())).map(drop)
}

/// Takes the oldest of each code in turn, so that a flood of one cannot hide another.
fn most_urgent(mut alarms: Vec<Alarm>, limit: usize) -> Vec<Alarm> {
    let sort_key = |alarm: &Alarm| (alarm.code, alarm.since, alarm.id.clone());
    alarms.sort_by_cached_key(sort_key);
    let runs = alarms.chunk_by(|a, b| a.code == b.code);
    let mut ranked: Vec<(usize, &Alarm)> = runs.flat_map(|run| run.iter().enumerate()).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    let mut kept: Vec<Alarm> = ranked.into_iter().take(limit).map(|(_, alarm)| alarm.clone()).collect();
    kept.sort_by_cached_key(sort_key);
    kept
}
