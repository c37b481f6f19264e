//! A circuit breaker for each credential label. While it is open, only probes use that credential.
//! An engine that cannot answer a probe is probed with one real order, at no cost to that order.
//!
//! Its state is a file that all runners on this machine share. Its alarm is an event in the ledger.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use counterfoil_core::alarms;
use counterfoil_ledger::{Ledger, Session};
use counterfoil_local::io_error::IoContext;
use counterfoil_local::{StateKind, disk};
use counterfoil_model::alarm::{Alarm, AlarmCode};
use counterfoil_model::attempt::Failure;
use counterfoil_model::error::Result;
use counterfoil_model::id::sha256;
use counterfoil_model::order::Order;
use counterfoil_model::team::Role;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::engines::{Engine, EngineConfig, Engines, Probe, engine_limits};
use crate::files;

/// This many transient failures in a row open the breaker. Before that, each causes a backoff.
const FAILURES_TO_OPEN: u32 = 4;
const MAX_BACKOFF: Duration = Duration::from_secs(300);
/// A rate limit or an outage that lasts this long raises an alarm.
const OUTAGE_AFTER: Duration = Duration::from_secs(300);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Breaker {
    pub failure: Failure,
    pub detail: String,
    pub since: Timestamp,
    pub is_open: bool,
    /// Failures in a row, probes included.
    failures: u32,
    /// When the credential may be tried again: by an order, or once open by a probe.
    pub retry: Timestamp,
    is_raised: bool,
    /// The last probe was inconclusive, so one order may try the credential.
    #[serde(default)]
    pub allows_trial: bool,
}

fn backoff(earlier_failures: u32) -> Duration {
    Duration::from_secs(1 << earlier_failures.min(16)).min(MAX_BACKOFF)
}

fn name(credential: &str) -> String {
    sha256(credential.as_bytes())[..16].into()
}

fn lock_name(credential: &str) -> String {
    format!("breaker-{}", name(credential))
}

fn breaker_file(ledger: &Ledger, credential: &str) -> PathBuf {
    ledger.local.path(StateKind::Breaker, &name(credential))
}

/// None while the credential has no recent failure.
pub fn breaker(ledger: &Ledger, credential: &str) -> Option<Breaker> {
    let (mut breaker, now) =
        (disk::load::<Option<Breaker>>(&breaker_file(ledger, credential))?, Timestamp::now());
    // After the clock was set back, neither the probe nor the alarm waits for it to catch up.
    if breaker.retry > now + backoff(breaker.failures.saturating_sub(1)) {
        breaker.retry = now;
    }
    if breaker.since > now {
        breaker.since = now - OUTAGE_AFTER;
    }
    Some(breaker)
}

/// Updates the breaker with a run's result, and returns the failure to record.
pub(super) fn record_result(
    session: &Session,
    engines: &Engines,
    engine: &Engine,
    order: &Order,
    failure: Option<(Failure, String)>,
) -> Result<Option<(Failure, String)>> {
    let credential = engine.credential();
    let Some((class, detail)) = failure.clone().filter(|(class, _)| class.is_provider_error()) else {
        // A run that began before the breaker opened is no evidence that the credential works now.
        if failure.is_none() && breaker(session, credential).is_some_and(|breaker| !breaker.is_open) {
            files::remove_file(&breaker_file(session, credential));
        }
        return Ok(failure);
    };
    let _lock = session.local.begin(StateKind::Lock, &lock_name(credential))?;
    let breaker = breaker(session, credential);
    let is_permanent = matches!(class, Failure::Auth | Failure::Quota);
    // Runs that fail together are one failure.
    if breaker.is_some_and(|breaker| breaker.is_open || (!is_permanent && breaker.retry > Timestamp::now())) {
        return Ok(failure);
    }
    // The error text may have come from the work, such as a test that expects a 401.
    let in_a_row = order.effort.attempts.iter().rev().map_while(|earlier| earlier.attempt.failure);
    let keeps_failing = in_a_row.filter(|earlier| *earlier == class).count() + 1 >= FAILURES_TO_OPEN as usize;
    let probe = || engines.probe(engine, &engine_limits(session)?);
    if (is_permanent || keeps_failing) && matches!(probe()?, Probe::Answered | Probe::Silent) {
        files::remove_file(&breaker_file(session, credential));
        return Ok(Some((Failure::Crash, format!("{detail} (a probe found the credential good)"))));
    }
    record_failure(session, engines, credential, class, detail, is_permanent)?;
    Ok(failure)
}

fn record_failure(
    session: &Session,
    engines: &Engines,
    credential: &str,
    failure: Failure,
    detail: String,
    opens: bool,
) -> Result<()> {
    let (now, old) = (Timestamp::now(), breaker(session, credential));
    let (since, failures, is_raised) =
        old.map_or((now, 0, false), |old| (old.since, old.failures, old.is_raised));
    let (retry, failures) = (now + backoff(failures), failures + 1);
    let (is_open, allows_trial) = (opens || failures >= FAILURES_TO_OPEN, false);
    let breaker = Breaker { failure, detail, since, is_open, failures, retry, is_raised, allows_trial };
    let is_urgent = matches!(failure, Failure::Auth | Failure::Quota) || since + OUTAGE_AFTER <= now;
    save(session, engines, credential, breaker, is_open && is_urgent)
}

/// Saves a breaker, and if `should_raise` raises its one alarm.
fn save(
    session: &Session,
    engines: &Engines,
    credential: &str,
    mut breaker: Breaker,
    should_raise: bool,
) -> Result<()> {
    session.refresh()?;
    if should_raise
        && !breaker.is_raised
        && alarms::raised(session, AlarmCode::ProviderDown)?.iter().all(|alarm| alarm.subject != credential)
    {
        let team = session.team()?;
        let agents: Vec<&str> = team.in_role(Role::Agent).map(|member| &*member.name).collect();
        let (affected, stranded) = engines.config.dependants(credential, &agents);
        let left = match stranded.len() {
            0 => "all have a fallback".into(),
            all if all == affected.len() => "none has a fallback".into(),
            _ => format!("no fallback for {}", stranded.join(", ")),
        };
        let (class, detail) = (breaker.failure, &breaker.detail);
        let mut alarm =
            Alarm::new(AlarmCode::ProviderDown, credential, &breaker.since.to_string(), breaker.since);
        alarm.message = format!(
            "credential {credential} is down ({class}) for {}; {left}: {detail}",
            affected.join(", ")
        );
        alarm.hint =
            "fix it, and foil run will notice; or give those agents another: foil engine assign".into();
        alarms::raise(session, alarm)?;
    }
    breaker.is_raised |= should_raise;
    let file = breaker_file(session, credential);
    disk::save(&file, &breaker).at("write", &file)
}

/// Raises an open breaker's alarm early, when a runner exits.
pub(super) fn raise_pending_alarm(session: &Session, engines: &Engines, credential: &str) -> Result<()> {
    let _lock = session.local.begin(StateKind::Lock, &lock_name(credential))?;
    let quiet = breaker(session, credential).filter(|breaker| breaker.is_open && !breaker.is_raised);
    quiet.map_or(Ok(()), |breaker| save(session, engines, credential, breaker, true))
}

/// Tries a credential that is down, and closes its breaker if it works. Returns whether it does.
pub(super) fn probe_credential(session: &Session, engines: &Engines, credential: &str) -> Result<bool> {
    let _lock = session.local.begin(StateKind::Lock, &lock_name(credential))?;
    let (mut unanswered, mut allows_trial) = (None, false);
    for engine in engines.config.engines.values().filter(|engine| engine.credential() == credential) {
        let (detail, may_need_an_order) = match engines.probe(engine, &engine_limits(session)?)? {
            Probe::Answered => return close_breaker(session, credential).map(|()| true),
            Probe::Refused(failure, detail) => {
                return record_failure(session, engines, credential, failure, detail, true).map(|()| false);
            }
            Probe::Silent => ("it reported nothing".into(), engine.preset.is_none()),
            Probe::Failed { detail, may_need_an_order } => (detail, may_need_an_order),
        };
        (unanswered, allows_trial) = (Some(detail), allows_trial || may_need_an_order);
    }
    // No engine uses the credential any more.
    let Some(detail) = unanswered else { return close_breaker(session, credential).map(|()| true) };
    let failure = breaker(session, credential).map_or(Failure::Unavailable, |breaker| breaker.failure);
    record_failure(session, engines, credential, failure, format!("a probe failed: {detail}"), true)?;
    allow_trial(session, credential, allows_trial).map(|_| false)
}

/// Returns whether one was allowed before.
fn allow_trial(ledger: &Ledger, credential: &str, allows_trial: bool) -> Result<bool> {
    let (Some(old), file) = (breaker(ledger, credential), breaker_file(ledger, credential)) else {
        return Ok(false);
    };
    disk::save(&file, &Breaker { allows_trial, ..old.clone() }).at("write", &file).map(|()| old.allows_trial)
}

/// False if another task has taken the one trial, or a probe is running.
pub(super) fn begin_trial(ledger: &Ledger, credential: &str) -> bool {
    let lock = ledger.local.try_begin(StateKind::Lock, &lock_name(credential));
    lock.is_some_and(|_lock| allow_trial(ledger, credential, false).unwrap_or(false))
}

/// Closes the breaker if the trial went well, and returns the failure to record.
pub(super) fn end_trial(
    session: &Session,
    engine: &Engine,
    failure: Option<(Failure, String)>,
    has_changed: bool,
) -> Result<Option<(Failure, String)>> {
    let credential = engine.credential();
    let _lock = session.local.begin(StateKind::Lock, &lock_name(credential))?;
    Ok(match failure {
        None => return close_breaker(session, credential).map(|()| None),
        // An engine that got as far as changing a file may cost money, so the attempt has to count.
        Some((Failure::Crash | Failure::Empty, detail)) if !has_changed => {
            Some((Failure::Unavailable, format!("{detail} (its credential is still down)")))
        }
        failure => failure,
    })
}

fn close_breaker(session: &Session, credential: &str) -> Result<()> {
    session.refresh()?;
    alarms::raised(session, AlarmCode::ProviderDown)?
        .iter()
        .filter(|alarm| alarm.subject == credential)
        .try_for_each(|alarm| alarms::clear(session, alarm))?;
    files::remove_file(&breaker_file(session, credential));
    Ok(())
}

/// The credentials whose breaker is open or whose alarm is active, each with the time of its next probe.
pub(super) fn credentials_down(
    ledger: &Ledger,
    config: &EngineConfig,
) -> Result<BTreeMap<String, Timestamp>> {
    let alarmed: Vec<String> =
        alarms::raised(ledger, AlarmCode::ProviderDown)?.into_iter().map(|alarm| alarm.subject).collect();
    let labels = config.engines.values().map(|engine| engine.credential().to_owned()).chain(alarmed.clone());
    let next_probe = |label: String| match breaker(ledger, &label) {
        Some(breaker) if breaker.is_open => Some((label, breaker.retry)),
        _ => alarmed.contains(&label).then_some((label, Timestamp::MIN)),
    };
    Ok(labels.filter_map(next_probe).collect())
}
