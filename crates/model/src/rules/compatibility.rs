//! What this version refuses to sign, although replay accepts it from a later version.

use crate::error::Refusal;
use crate::event::RequestKind;
use crate::order::Order;
use crate::policy::{self, LandMode, Policy};
use crate::request::Request;
use crate::spec::Check;
use crate::team::MemberName;
use crate::text::one_line;
use crate::unknown::needs_upgrade;

/// Work on an order that this version cannot judge would be wasted.
pub fn check_known_checks(order: &Order) -> Result<(), Refusal> {
    let unknown = order.spec.checks().find_map(|check| match check {
        Check::Unknown(kind) => Some(kind.name()),
        _ => None,
    });
    unknown.map_or(Ok(()), |name| Err(needs_upgrade(format!("the check {name}: of {}", order.id))))
}

/// Replay skips an agent's answer to a kind of request that it does not know.
pub fn check_known_request(request: &Request, answerer: &MemberName) -> Result<(), Refusal> {
    match &request.kind {
        RequestKind::Unknown(kind) if request.to != *answerer => {
            Err(needs_upgrade(format!("requests for {}", kind.name())))
        }
        _ => Ok(()),
    }
}

/// An unknown landing mode must not be treated as permission to merge.
pub fn check_known_landing(policy: &Policy) -> Result<(), Refusal> {
    if policy.land() == LandMode::Unknown {
        return Err(needs_upgrade(format!("the policy land = {}", one_line(policy.text(&policy::LAND), 60))));
    }
    Ok(())
}
