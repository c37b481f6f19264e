//! Guards: whether a tool call may go ahead.

mod approvals;
mod effects;
mod losses;
mod others;
mod protected;
mod scope;
mod sealed;

use counterfoil_ledger::Session;
use counterfoil_model::error::Result;

pub(crate) use self::effects::{Denial, ToolEffects};
pub(crate) use self::protected::check_protected_paths;

/// The guards that need a ledger. If the call may go ahead, the approvals that it needs are used up.
pub(crate) fn check_with_ledger(session: &Session, action: &ToolEffects) -> Result<Option<Denial>> {
    let agent = session.known_actor().map(|member| member.name);
    let denial = agent.as_ref().map(|agent| scope::check(session, agent, action)).transpose()?.flatten();
    denial.map_or_else(|| approvals::check(session, agent.as_ref(), action), |denial| Ok(Some(denial)))
}
