//! What goes wrong between a machine and its remote. Only that machine can see it.

use std::time::Duration;

use counterfoil_ledger::remote::{Contact, Outbox, RemoteErrorKind, is_within};
use counterfoil_ledger::{Ledger, sharing};
use counterfoil_model::alarm::{Alarm, AlarmCode, Hint, HintCommand, TimeLimit};
use counterfoil_model::id::abbreviate;
use counterfoil_model::policy::Policy;
use jiff::Timestamp;

use crate::integrity::LedgerProblem;

/// An outage is an alarm after this long, or sooner if the team's own limits are shorter.
const PATIENCE: Duration = Duration::from_secs(300);

pub(crate) fn remote_alarms(ledger: &Ledger, policy: &Policy) -> Vec<Alarm> {
    let mut alarms = undelivered_alarms(ledger);
    if !ledger.is_shared() {
        return alarms;
    }
    let (contact, outbox) = (Contact::of(&ledger.paths), Outbox::of(&ledger.paths));
    let is_overdue =
        |since: Timestamp| !is_within(Some(since), TimeLimit::Pickup.length(policy).min(PATIENCE));
    if let Some((trouble, since)) =
        contact.fetch_trouble.as_ref().filter(|(trouble, since)| !trouble.is_damage() && is_overdue(*since))
    {
        let alarm = Alarm::new(AlarmCode::Offline, "remote", &since.to_string(), *since);
        alarms.push(
            alarm.with_message(
                format!("this machine cannot see the team: {}", trouble.message),
                &trouble.hint,
            ),
        );
    }
    if let Some(oldest) =
        outbox.entries().next().map(|entry| entry.listed()).filter(|oldest| is_overdue(oldest.time))
    {
        let (count, actor) = (outbox.paths().len(), &oldest.actor);
        let hint = match contact.trouble() {
            Some(_) => Hint::from(HintCommand::Sync)
                .and(" says why, and ")
                .and(HintCommand::RemoteShow)
                .and(" lists them"),
            None => Hint::from(HintCommand::Sync).and(format!(", run where the key of {actor} can be used")),
        };
        let message =
            format!("{count} queued here, and not pushed; the oldest is by {actor}: {}", oldest.summary);
        alarms.push(
            Alarm::new(AlarmCode::Queued, oldest.event.as_str(), "", oldest.time)
                .waiting_on(actor)
                .with_message(message, hint),
        );
    }
    alarms
}

/// One for each queued event that will never be pushed, whether its file was set aside or is lost.
fn undelivered_alarms(ledger: &Ledger) -> Vec<Alarm> {
    let outbox = Outbox::of(&ledger.paths);
    let next_step = |alarm: &Alarm| {
        Hint::from("do it again if it is still needed, and clear this: ")
            .and(HintCommand::Ack(alarm.id.clone()))
    };
    let kept = outbox.undelivered().into_iter().map(|kept| {
        let name = kept.path.file_stem().unwrap_or_default().to_string_lossy();
        let alarm =
            Alarm::new(AlarmCode::Undelivered, name.rsplit('.').next().unwrap_or_default(), "", kept.since);
        let hint = next_step(&alarm).and(format!("; it is kept in {}", kept.path.display()));
        alarm.with_message(&kept.cause, hint)
    });
    let lost =
        outbox.lost().into_iter().filter(|lost| !sharing::has_arrived(ledger, &lost.event).unwrap_or(false));
    let lost = lost.map(|lost| {
        let (what, alarm) =
            (lost.receipt.what(), Alarm { agent: lost.receipt.actor.clone(), ..lost.alarm() });
        let hint = next_step(&alarm);
        alarm.with_message(format!("{what} was queued, and its file is gone or cut short"), hint)
    });
    kept.chain(lost).collect()
}

/// The remote was last seen without history that it had accepted.
pub(crate) fn remote_problem(ledger: &Ledger) -> Option<LedgerProblem> {
    let (trouble, since) = Contact::of(&ledger.paths).damage.filter(|_| ledger.is_shared())?;
    let code =
        if trouble.code == RemoteErrorKind::RemoteRewound { "remote-rewound" } else { "remote-rewritten" };
    let subject = abbreviate(&ledger.index().head().ok()?.tip?).into();
    Some(LedgerProblem { code, subject, message: trouble.message, since: Some(since) })
}
