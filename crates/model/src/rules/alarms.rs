//! Rules for raising, clearing and acknowledging alarms.

use super::{Result, Transaction, check_length, require};
use crate::alarm::{Alarm, AlarmCode};
use crate::error::{ErrorCode, Refusal};
use crate::id::{Id, IdKind};
use crate::item::Item;
use crate::macros::refusal;
use crate::order::OrderState;

impl Transaction<'_> {
    pub(super) fn raise(&mut self, alarm: &Alarm) -> Result {
        require(alarm.code.can_raise() && alarm.id.kind() == IdKind::Alarm, || {
            Refusal::new(ErrorCode::ActionNotAllowed, format!("no event can raise {}", alarm.code), "")
        })?;
        [&*alarm.subject, &*alarm.message, &*alarm.hint].into_iter().try_for_each(check_length)?;
        // The id is derived again, so that an event cannot overwrite another alarm.
        let id = Id::derived(IdKind::Alarm, &["raised", &alarm.code.to_string(), alarm.id.as_str()]);
        // Only the hint's text is kept, so that the writer gets the same alarm as a replay does.
        let (since, hint) = (alarm.since.min(self.event.time), alarm.hint.to_string().into());
        self.changes.raised = Some(Alarm { id, since, hint, ..alarm.clone() });
        Ok(())
    }

    pub(super) fn clear(&mut self, alarm: &Id, code: AlarmCode, subject: &str) -> Result {
        require(code.can_clear(), || refusal!(NotAllowed, "{code} waits for a person"))?;
        self.changes.acknowledged = Some((alarm.clone(), code, subject.into()));
        Ok(())
    }

    pub(super) fn acknowledge(&mut self, alarm: &Id, code: AlarmCode, subject: &str, note: &str) -> Result {
        require(code != AlarmCode::LedgerDamaged, || {
            refusal!(NotAllowed, "damage to the ledger cannot be acknowledged", "foil repair accounts for it")
        })?;
        check_length(note)?;
        let item = Id::try_from(subject.to_owned()).ok().and_then(|id| self.item(&id));
        let is_author = item.as_ref().is_some_and(|item| item.created().by == *self.actor());
        if !(code.is_mild() && is_author) {
            self.operator_only("acknowledge that alarm")?;
        }
        self.changes.acknowledged = Some((alarm.clone(), code, subject.into()));
        match item {
            Some(Item::Order(order))
                if code == AlarmCode::Regressed && order.state == OrderState::Regressed =>
            {
                self.move_to(*order, OrderState::Landed, note)
            }
            Some(Item::Order(mut order)) if code == AlarmCode::EngineFailed => {
                order.effort.renew();
                self.put(*order)
            }
            _ => Ok(()),
        }
    }
}
