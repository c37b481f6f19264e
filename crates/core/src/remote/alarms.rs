//! What goes wrong between a machine and its remote. Only that machine can see it.

use std::time::Duration;

use counterfoil_model::alarm::{Alarm, Code, Limit};
use counterfoil_model::id::abbreviate;
use counterfoil_model::policy::Policy;
use jiff::Timestamp;

use super::contact::{Contact, is_within};
use super::outbox::Outbox;
use super::trouble::Cause;
use crate::admin::Problem;
use crate::session::Foil;

/// An outage is an alarm after this long, or sooner if the team's own limits are shorter.
const PATIENCE: Duration = Duration::from_secs(300);

impl Foil {
    pub(crate) fn remote_alarms(&self, policy: &Policy) -> Vec<Alarm> {
        if !self.is_shared() {
            return Vec::new();
        }
        let (contact, outbox) = (Contact::of(&self.site), Outbox::of(&self.site));
        let is_overdue =
            |since: Timestamp| !is_within(Some(since), Limit::Pickup.length(policy).min(PATIENCE));
        let mut alarms = Vec::new();
        if let Some((trouble, since)) = contact
            .fetch_trouble
            .as_ref()
            .filter(|(trouble, since)| !trouble.is_damage() && is_overdue(*since))
        {
            let alarm = Alarm::new(Code::Offline, "remote", &since.to_string(), *since);
            alarms.push(
                alarm.saying(format!("this machine cannot see the team: {}", trouble.message), &trouble.hint),
            );
        }
        if let Some(oldest) =
            outbox.entries().next().map(|entry| entry.listed()).filter(|oldest| is_overdue(oldest.time))
        {
            let (count, actor) = (outbox.paths().len(), &oldest.actor);
            let hint = match contact.trouble() {
                Some(_) => "foil sync says why, and foil remote show lists them".into(),
                None => format!("foil sync, run where the key of {actor} can be used"),
            };
            let message =
                format!("{count} queued here, and not pushed; the oldest is by {actor}: {}", oldest.summary);
            alarms.push(
                Alarm::new(Code::Queued, oldest.event.as_str(), "", oldest.time)
                    .on(actor)
                    .saying(message, hint),
            );
        }
        alarms.extend(outbox.undelivered().into_iter().map(|kept| {
            let name = kept.path.file_stem().unwrap_or_default().to_string_lossy();
            let hint = format!(
                "do it again if it is still needed, then foil ack; it is kept in {}",
                kept.path.display()
            );
            Alarm::new(Code::Undelivered, name.rsplit('.').next().unwrap_or_default(), "", kept.since)
                .saying(&kept.cause, hint)
        }));
        alarms
    }

    /// The remote was last seen without history that it had accepted.
    pub(crate) fn remote_problem(&self) -> Option<Problem> {
        let (trouble, since) = Contact::of(&self.site).damage.filter(|_| self.is_shared())?;
        let code = if trouble.code == Cause::RemoteRewound { "remote-rewound" } else { "remote-rewritten" };
        let subject = abbreviate(&self.index().head().ok()?.tip?).into();
        Some(Problem { code, subject, message: trouble.message, since: Some(since) })
    }
}
