//! Alarms about the connection between this machine and its remote. Other machines cannot see them.

use std::time::Duration;

use counterfoil_ledger::remote::{Outbox, SyncState, is_within};
use counterfoil_ledger::{Ledger, sharing};
use counterfoil_model::alarm::{Alarm, AlarmCode, Hint, HintCommand, TimeLimit};
use counterfoil_model::policy::Policy;
use jiff::Timestamp;

/// An outage raises an alarm after this long, or sooner if the team's own limits are shorter.
const MAX_OUTAGE: Duration = Duration::from_secs(300);

pub(super) fn remote_alarms(ledger: &Ledger, policy: &Policy) -> Vec<Alarm> {
    let mut alarms = undelivered_alarms(ledger);
    if !ledger.is_shared() {
        return alarms;
    }
    let (contact, outbox) = (SyncState::of(&ledger.paths), Outbox::of(&ledger.paths));
    let is_overdue =
        |since: Timestamp| !is_within(Some(since), TimeLimit::Pickup.length(policy).min(MAX_OUTAGE));
    if let Some((error, since)) =
        contact.fetch_error.as_ref().filter(|(error, since)| !error.is_damage() && is_overdue(*since))
    {
        let alarm = Alarm::new(AlarmCode::Offline, "remote", &since.to_string(), *since);
        let message = format!("this machine cannot see the team: {}", error.message);
        alarms.push(alarm.with_message(message, &error.hint));
    }
    let oldest = outbox.entries().next().map(|entry| entry.listed());
    if let Some(oldest) = oldest.filter(|oldest| is_overdue(oldest.time)) {
        let (count, actor) = (outbox.paths().len(), &oldest.actor);
        let sync = Hint::from(HintCommand::Sync);
        let hint = match contact.last_error() {
            Some(_) => sync.and(" says why, and ").and(HintCommand::RemoteShow).and(" lists them"),
            None => sync.and(format!(", run where the key of {actor} can be used")),
        };
        let message =
            format!("{count} queued here, and not pushed; the oldest is by {actor}: {}", oldest.summary);
        let alarm = Alarm::new(AlarmCode::Queued, oldest.event.as_str(), "", oldest.time);
        alarms.push(alarm.waiting_on(actor).with_message(message, hint));
    }
    alarms
}

/// One alarm for each queued event that will never be pushed, because its file was set aside or lost.
fn undelivered_alarms(ledger: &Ledger) -> Vec<Alarm> {
    let outbox = Outbox::of(&ledger.paths);
    let next_step = |alarm: &Alarm| {
        Hint::from("do it again if it is still needed, and clear this: ")
            .and(HintCommand::Ack(alarm.id.clone()))
    };
    let set_aside = outbox.undelivered().into_iter().map(|set_aside| {
        let name = set_aside.path.file_stem().unwrap_or_default().to_string_lossy();
        let event = name.rsplit('.').next().unwrap_or_default();
        let alarm = Alarm::new(AlarmCode::Undelivered, event, "", set_aside.since);
        let hint = next_step(&alarm).and(format!("; it is kept in {}", set_aside.path.display()));
        alarm.with_message(&set_aside.cause, hint)
    });
    let lost =
        outbox.lost().into_iter().filter(|lost| !sharing::has_arrived(ledger, &lost.event).unwrap_or(false));
    let lost = lost.map(|lost| {
        let (what, alarm) =
            (lost.receipt.what(), Alarm { agent: lost.receipt.actor.clone(), ..lost.alarm() });
        let hint = next_step(&alarm);
        alarm.with_message(format!("{what} was queued, and its file is gone or cut short"), hint)
    });
    set_aside.chain(lost).collect()
}
