//! A site has one active alarm for as long as `foil drift` has findings for it.

use counterfoil_ledger::Session;
use counterfoil_model::alarm::{Alarm, AlarmCode};
use counterfoil_model::error::Result;
use counterfoil_model::text::shell_word;
use jiff::Timestamp;

pub fn raise(session: &Session, site: &str, message: String) -> Result<()> {
    if active(session, site)?.is_some() {
        return Ok(());
    }
    let now = Timestamp::now();
    let alarm = Alarm::new(AlarmCode::Drift, site, &now.to_string(), now);
    super::raise(session, alarm.with_message(message, format!("foil drift {}", shell_word(site))))
}

pub fn clear(session: &Session, site: &str) -> Result<()> {
    active(session, site)?.map_or(Ok(()), |alarm| super::clear(session, &alarm))
}

fn active(session: &Session, site: &str) -> Result<Option<Alarm>> {
    Ok(super::raised(session, AlarmCode::Drift)?.into_iter().find(|alarm| alarm.subject == site))
}
