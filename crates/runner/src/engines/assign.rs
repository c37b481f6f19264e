//! Who may be given an engine.

use counterfoil_ledger::Session;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::team::{MemberName, Role};

use super::Engines;

/// Only an active agent can be given engines.
pub fn assign_member(
    session: &Session,
    engines: &mut Engines,
    agent: &str,
    names: &[String],
) -> Result<MemberName> {
    let team = session.team()?;
    let member = team.find(agent)?;
    if !names.is_empty() && (member.role != Role::Agent || member.revoked) {
        let what = if member.revoked { "revoked".into() } else { format!("the {}", member.role) };
        let message = format!("{} is {what}, and only an agent can have an engine", member.name);
        return Err(
            Error::new(ErrorCode::NotAnAgent, message).hint("a model never decides a verdict or an approval")
        );
    }
    engines.assign(&member.name, names)?;
    Ok(member.name.clone())
}
