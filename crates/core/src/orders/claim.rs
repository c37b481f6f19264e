//! Claiming an order, and finding the orders that the caller can claim or has claimed.

use std::path::PathBuf;

use counterfoil_ledger::index::Page;
use counterfoil_ledger::{Ledger, Session, append};
use counterfoil_local::StateKind;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, ClaimStart};
use counterfoil_model::log::OrLog;
use counterfoil_model::order::Order;
use counterfoil_model::rules::may_claim;
use counterfoil_model::scope::Scope;
use serde_json::json;

use super::inputs::Inputs;
use super::location;
use crate::{target, transfer};

/// The orders that the caller can claim now or, if the caller is not an agent, that anybody can.
pub fn ready(session: &Session, limit: usize) -> Result<Page<Order>> {
    let team = session.team()?;
    let agent = session.maybe_actor()?.map(|actor| actor.name).filter(|name| name != team.operator());
    let Some(agent) = agent else { return session.index().ready(None, limit) };
    session.index().ready(Some((&agent, team.policy.self_order())), limit)
}

pub(super) fn start(ledger: &Ledger, order: Option<&Order>) -> Result<ClaimStart> {
    let target = target::current(ledger)?;
    let unpinned = order.filter(|order| order.pins.is_none());
    let pins = unpinned.map(|order| Inputs::on(ledger, &target).pin(&order.spec)).transpose()?.flatten();
    Ok(ClaimStart { base: target.tip()?, pins })
}

/// Returns the order, and its worktree if one was asked for.
pub fn claim(session: &Session, order: &Order, wants_worktree: bool) -> Result<(Order, Option<PathBuf>)> {
    let (identity, id) = (session.identity()?, &order.id);
    let lock = wants_worktree.then(|| session.local.begin(StateKind::Lock, "worktree")).transpose()?;
    session.refresh()?;
    let order = session.order(id)?;
    // A worker may claim again to get a worktree that could not be created, or was removed.
    let asks_again = wants_worktree
        && order.state.is_with_worker()
        && order.worker() == Some(&identity.name)
        && location::worktree_of(session, &order).is_none();
    if !asks_again {
        // If the remote is offline, the claim itself reports that.
        if may_claim(&order, &identity.name, &session.team()?).is_ok() {
            transfer::fetch_target(session).or_log("fetch the target");
        }
        append::append(session, &identity, Some(&json!(["claim", id])), &|_| {
            let order = session.order(id)?;
            may_claim(&order, &identity.name, &session.team()?)?;
            Ok(Action::Claim { order: id.clone(), start: start(session, Some(&order))? })
        })?
        .recorded()?;
    }
    let order = session.order(id)?;
    if order.worker() != Some(&identity.name) {
        return Ok((order, None));
    }
    let worktree = lock.map(|lock| location::create_worktree(session, &order, &lock)).transpose()?;
    if worktree.is_none() {
        location::save_location(session, &order, &session.paths.here, false);
    }
    Ok((order, worktree))
}

/// The caller's only claimed order or, among several, the one that this worktree is for.
pub fn current(session: &Session) -> Result<Order> {
    let agent = session.actor()?.name;
    let mut orders = session.orders_with_worker(&agent)?;
    let ids: Vec<&str> = orders.iter().map(|order| order.id.short()).take(20).collect();
    let claimed = if ids.is_empty() { "no order".into() } else { ids.join(", ") };
    let ambiguous =
        Error::new(ErrorCode::NoOrder, format!("specify an order: {agent} is working on {claimed}"))
            .hint("give its id");
    if orders.len() > 1 {
        let here = &session.paths.here.root;
        orders.retain(|order| location::work_location(session, order).is_some_and(|it| it.root == *here));
    }
    orders.pop().filter(|_| orders.is_empty()).ok_or(ambiguous)
}

/// Whether an order's worker may change a path: it is in Files, or always in scope.
pub fn may_edit(ledger: &Ledger, order: &Order, path: &str) -> Result<bool> {
    let covers = |patterns: &[String]| Scope::new(patterns).is_ok_and(|scope| scope.contains(path));
    // Research lands no commit, so the gate allows it nothing.
    Ok(covers(&order.spec.files)
        || !order.spec.is_research() && covers(&ledger.team()?.policy.always_in_scope()))
}
