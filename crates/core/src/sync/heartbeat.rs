//! Sending heartbeats for the workers on this machine, so that other machines raise no alarm about them.

use std::collections::BTreeMap;
use std::time::Duration;

use counterfoil_ledger::remote::{HEARTBEAT_REFS, is_within};
use counterfoil_ledger::sharing::{Exchange, Heartbeat};
use counterfoil_local::{Silent, StateKind, outside};
use counterfoil_model::alarm::TimeLimit;
use counterfoil_model::error::Result;
use counterfoil_model::id::hex;
use counterfoil_model::log::OrLog;
use counterfoil_model::order::Order;

use crate::{alarms, orders};

/// How many heartbeats are sent in each `stale-after` period.
const HEARTBEATS_PER_LIMIT: u32 = 4;

/// A lost heartbeat only causes an early alarm, so failures are not errors.
pub(super) fn send(exchange: &Exchange) {
    if let Some(refs) = ref_updates(exchange).or_log("prepare heartbeats").filter(|refs| !refs.is_empty()) {
        exchange.transport.update_refs(&refs).map_err(|failure| failure.error).or_log("send heartbeats");
    }
}

fn ref_updates(exchange: &Exchange) -> Result<Vec<(String, Option<String>)>> {
    let (session, team) = (exchange.session, exchange.session.team()?);
    let interval =
        (TimeLimit::Stale.length(&team.policy) / HEARTBEATS_PER_LIMIT).max(Duration::from_millis(500));
    let mut refs = Vec::new();
    for member in session.index().workers()?.iter().filter_map(|name| team.member(name)) {
        let (name, sent) = (&member.name, session.local.last(StateKind::HeartbeatSent, &member.name));
        if is_within(sent, interval) || !session.holds_key(member) {
            continue;
        }
        let orders = session.orders_with_worker(name)?;
        let last =
            sent.max(orders.iter().map(|order| order.touched).min()).filter(|last| *last <= outside::now());
        if is_within(last, interval) {
            continue;
        }
        let orders: Vec<Order> =
            orders.into_iter().filter(|order| orders::work_location(session, order).is_some()).collect();
        let progress: BTreeMap<_, _> =
            orders.iter().map(|order| (order.id.clone(), alarms::local_progress(session, order))).collect();
        let beat = session.local.last(StateKind::Heartbeat, name);
        session.local.touch(StateKind::HeartbeatSent, name);
        // The heartbeat of the command that recorded the last event does not count.
        if orders.is_empty() || progress.values().copied().chain(beat).max() <= last {
            continue;
        }
        let heartbeat = Heartbeat { ledger: team.ledger.clone(), time: outside::now(), beat, progress };
        let signer = session.keys(&team).signer(member, &Silent)?;
        let commit = session.store.write_note(name, &serde_json::to_string(&heartbeat)?, &signer)?;
        let folder = format!("{HEARTBEAT_REFS}{}/", hex(name.as_bytes()));
        refs.insert(0, (format!("{folder}{}", hex(&outside::random::<8>()?)), Some(commit)));
        let former = exchange.seen.others.iter().filter(|(name, _)| name.starts_with(&folder));
        refs.extend(former.map(|(name, _)| (name.clone(), None)));
    }
    Ok(refs)
}
