//! Deadlocks: orders that block each other, and agents that each wait for the other to act.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use counterfoil_ledger::Ledger;
use counterfoil_local::live::Waiter;
use counterfoil_model::alarm::{Alarm, AlarmCode, Hint, HintCommand};
use counterfoil_model::error::Result;
use counterfoil_model::id::Id;
use counterfoil_model::item::Item;
use counterfoil_model::order::OrderState;
use counterfoil_model::team::{MemberName, Team};
use jiff::Timestamp;

/// A wait that began this recently may be about to wake up.
const GRACE: Duration = Duration::from_secs(1);
const MAX_ITEMS: usize = 1000;

pub(super) fn deadlocks(ledger: &Ledger, team: &Team, waiters: &[Waiter]) -> Result<Vec<Alarm>> {
    Ok([blocked_cycles(ledger)?, waiting_cycles(ledger, team, waiters)?].concat())
}

/// After fields alone cannot form a cycle, so every cycle contains a blocked order.
fn blocked_cycles(ledger: &Ledger) -> Result<Vec<Alarm>> {
    let (mut edges, mut since) = (BTreeMap::new(), BTreeMap::new());
    let mut pending = ledger.index().orders_in(OrderState::Blocked, usize::MAX)?;
    while let Some(order) = pending.pop() {
        let next: BTreeSet<Id> = order.waits_on().cloned().collect();
        since.insert(order.id.clone(), order.moved.time);
        if edges.insert(order.id, next.clone()).is_none() {
            for id in next.iter().filter(|id| !edges.contains_key(id)) {
                pending.push(ledger.order(id)?);
            }
        }
    }
    let alarm = |cycle: Vec<Id>| {
        let began = cycle.iter().filter_map(|id| since.get(id)).max().copied().unwrap_or_default();
        let names: Vec<&str> = cycle.iter().chain(&cycle[..1]).map(Id::short).collect();
        let resume = HintCommand::Resume(cycle[0].clone()).written_as("foil resume it");
        let hint = Hint::from("one has to go first: ").and(resume).and(", or cancel it");
        Alarm::new(AlarmCode::Deadlock, cycle[0].as_str(), &began.to_string(), began)
            .with_message(format!("orders wait for each other: {}", names.join(" -> ")), hint)
            .through(&cycle)
    };
    Ok(cycles(edges).into_iter().map(alarm).collect())
}

fn waiting_cycles(ledger: &Ledger, team: &Team, waiters: &[Waiter]) -> Result<Vec<Alarm>> {
    let is_new = |waiter: &Waiter| (waiter.since..waiter.since + GRACE).contains(&Timestamp::now());
    let sleeping: Vec<&Waiter> = waiters.iter().filter(|waiter| !is_new(waiter)).collect();
    if sleeping.len() < 2 {
        return Ok(Vec::new());
    }
    let mut waits: BTreeMap<MemberName, BTreeMap<MemberName, Id>> = BTreeMap::new();
    for Waiter { agent, subject, .. } in &sleeping {
        let mut items = match subject {
            Some(id) => vec![ledger.item(id)?],
            None => ledger.index().outstanding(agent, MAX_ITEMS)?.items,
        };
        let (holders, mut visited) = (waits.entry(agent.clone()).or_default(), BTreeSet::new());
        while let Some(item) = items.pop() {
            let blockers: Vec<&Id> =
                if let Item::Order(order) = &item { order.waits_on().collect() } else { Vec::new() };
            for id in blockers.iter().filter(|id| visited.insert((**id).clone())) {
                items.push(ledger.item(id)?);
            }
            let expects_answer = !matches!(&item, Item::Message(message) if message.content.fyi || message.content.reply_to.is_some());
            if blockers.is_empty() && (subject.is_some() || expects_answer) {
                // Anyone can act on an item with no holder. The empty name matches no waiter.
                holders.insert(item.holder(team.operator()).unwrap_or("").into(), item.id().clone());
            }
        }
        holders.remove(agent);
    }
    // An agent who also waits for someone active can still be woken, and so can all who wait for that agent.
    while let Some(free) =
        waits.iter().find(|(_, holders)| holders.keys().any(|holder| !waits.contains_key(holder)))
    {
        waits.remove(&free.0.clone());
    }
    let edges =
        waits.iter().map(|(agent, holders)| (agent.clone(), holders.keys().cloned().collect())).collect();
    let alarm = |cycle: Vec<MemberName>| {
        let pairs = cycle.iter().zip(cycle.iter().cycle().skip(1));
        let links: Vec<String> =
            pairs.clone().map(|(a, b)| format!("{a} waits for {b} on {}", waits[a][b])).collect();
        let began =
            sleeping.iter().filter(|waiter| cycle.contains(&waiter.agent)).map(|waiter| waiter.since).max();
        let hint = Hint::from("one has to go first: ").and(HintCommand::Send(cycle[0].clone()));
        Alarm::new(AlarmCode::Deadlock, &cycle.join(", "), &links.concat(), began.unwrap_or_default())
            .with_message(links.join("; "), hint)
            .through(pairs.flat_map(|(a, b)| [a.as_str(), waits[a][b].as_str()]))
    };
    Ok(cycles(edges).into_iter().map(alarm).collect())
}

/// Disjoint cycles, each starting at its smallest node. Finds at least one if the graph has any.
fn cycles<T: Ord + Clone>(mut edges: BTreeMap<T, BTreeSet<T>>) -> Vec<Vec<T>> {
    let (mut found, mut path, mut on_path) = (Vec::new(), Vec::<T>::new(), BTreeSet::new());
    while let Some(at) = path.last().or(edges.keys().next()).cloned() {
        if on_path.insert(at.clone()) && path.is_empty() {
            path.push(at.clone());
        }
        let start = match edges.get_mut(&at).and_then(BTreeSet::pop_first) {
            Some(next) if on_path.contains(&next) => {
                let start = path.iter().position(|node| *node == next).unwrap_or(0);
                let mut cycle = path[start..].to_vec();
                let least = (0..cycle.len()).min_by_key(|at| &cycle[*at]).unwrap_or(0);
                cycle.rotate_left(least);
                found.push(cycle);
                start
            }
            Some(next) => {
                path.extend(edges.contains_key(&next).then_some(next));
                continue;
            }
            None => path.len() - 1,
        };
        for done in path.drain(start..) {
            on_path.remove(&done);
            edges.remove(&done);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(pairs: &[(u8, u8)]) -> Vec<Vec<u8>> {
        let mut edges: BTreeMap<u8, BTreeSet<u8>> = BTreeMap::new();
        for (from, to) in pairs {
            edges.entry(*from).or_default().insert(*to);
        }
        cycles(edges)
    }

    #[test]
    fn only_loops_count_as_cycles() {
        assert!(found(&[(1, 2), (1, 3), (2, 4), (3, 4), (4, 5)]).is_empty());
        assert_eq!(found(&[(1, 4), (4, 3), (3, 2), (2, 4)]), [[2, 4, 3]]);
        assert_eq!(found(&[(1, 2), (2, 1), (3, 4), (4, 3), (0, 9)]), [[1, 2], [3, 4]]);
    }
}
