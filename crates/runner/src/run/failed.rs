//! What a run leaves for a person to deal with.

use std::collections::{BTreeMap, BTreeSet};

use counterfoil_ledger::Ledger;
use counterfoil_model::error::Result;
use counterfoil_model::id::Id;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::text::one_line;
use counterfoil_model::verdict::CheckStatus;

/// The reason for each halted or failed order, among those that this run `handled` or an engine has tried.
pub(super) fn left_failed(ledger: &Ledger, handled: &BTreeSet<Id>) -> Result<BTreeMap<String, String>> {
    ledger.refresh()?;
    let mut orders: Vec<Order> = handled.iter().filter_map(|id| ledger.order(id).ok()).collect();
    for state in [OrderState::Halted, OrderState::InReview, OrderState::Claimed] {
        let all = ledger.index().orders_in(state, usize::MAX)?;
        orders.extend(all.into_iter().filter(|order| !order.effort.attempts.is_empty()));
    }
    let failed = |order: &Order| Some((order.id.as_str().into(), one_line(&failure(order)?, 300)));
    Ok(orders.iter().filter_map(failed).collect())
}

fn failure(order: &Order) -> Option<String> {
    let last = order.effort.current().map(|last| &last.attempt).filter(|last| last.failure.is_some());
    let then = order.then.as_ref().and_then(|then| then.run.as_ref());
    match order.state {
        OrderState::Halted => Some(format!("is halted: {}", order.moved.note)),
        OrderState::Rejected => Some("is rejected".into()),
        OrderState::Claimed | OrderState::InReview => last.map(|last| format!("failed {last}")),
        _ if order.owes_then() => {
            Some(format!("landed, and its Then has not run: {}", order.then_wait.as_ref()?.mark.note))
        }
        _ => (then?.result != CheckStatus::Green).then(|| "landed, and its Then failed".into()),
    }
}
