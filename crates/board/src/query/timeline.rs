//! The last day at most, with a lane for each member: when they signed events, and what they worked on.

use std::cmp::Reverse;

use counterfoil_ledger::Ledger;
use counterfoil_ledger::index::{LogEntry, Page};
use counterfoil_model::error::Result;
use counterfoil_model::id::Id;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::{MemberName, Role, Team};
use jiff::{SignedDuration, Timestamp};

use super::STATES;

/// The shortest that holds the day's events is shown.
const SPANS_MINUTES: [i64; 8] = [1, 4, 20, 60, 240, 480, 720, 1440];
const DAY: SignedDuration = SignedDuration::from_hours(24);
const EVENTS: usize = 2000;
const ORDERS_OF_A_STATE: usize = 150;
const LANES: usize = 24;
const LATEST: usize = 20;

#[derive(Debug)]
pub struct Timeline {
    pub start: Timestamp,
    pub end: Timestamp,
    /// Before this there was more than is shown.
    pub whole_since: Option<Timestamp>,
    pub lanes: Page<Lane>,
    /// The ledger's last events, however old, and how many it has.
    pub latest: Page<LogEntry>,
}

#[derive(Debug)]
pub struct Lane {
    pub name: MemberName,
    pub events: Vec<Timestamp>,
    /// The earliest first.
    pub stints: Vec<Stint>,
}

/// An order's present claim, until its work was judged or stopped.
#[derive(Debug)]
pub struct Stint {
    pub id: Id,
    pub title: String,
    pub state: OrderState,
    pub start: Timestamp,
    /// None while it goes on.
    pub end: Option<Timestamp>,
}

pub(super) fn timeline(ledger: &Ledger, team: &Team, end: Timestamp) -> Result<Timeline> {
    let (log, dawn) = (ledger.index().log(None, EVENTS)?, end - DAY);
    let mut whole_since = log.items.first().filter(|_| log.total > EVENTS).map(|first| first.time);
    let mut stints = Vec::new();
    for state in STATES.into_iter().filter(|state| *state != OrderState::Open) {
        // Work that is still held has a bar, however long ago it was touched.
        let since = if state.is_with_worker() { Timestamp::MIN } else { dawn };
        let orders = ledger.index().latest_orders(state, since, 0, ORDERS_OF_A_STATE)?;
        whole_since = whole_since.max(orders.get(ORDERS_OF_A_STATE - 1).map(|last| last.touched));
        stints.extend(orders.into_iter().filter_map(stint));
    }
    stints.sort_by_key(|(_, stint)| stint.start);

    let times = log.items.iter().map(|entry| entry.time).filter(|time| *time > dawn);
    let first = times.min().unwrap_or(dawn).max(whole_since.unwrap_or(dawn));
    let mut starts = SPANS_MINUTES.into_iter().map(|minutes| end - SignedDuration::from_mins(minutes));
    let start = starts.find(|start| *start <= first).unwrap_or(dawn);
    stints.retain(|(_, stint)| stint.end.is_none_or(|end| end >= start));

    let members = [Role::Agent, Role::Operator, Role::Gate].into_iter().flat_map(|role| team.in_role(role));
    let lane = |name: &MemberName| {
        let signed = log.items.iter().filter(|entry| entry.actor == *name && entry.time >= start);
        Lane {
            name: name.clone(),
            events: signed.map(|entry| entry.time).collect(),
            stints: stints.extract_if(.., |(worker, _)| worker == name).map(|(_, stint)| stint).collect(),
        }
    };
    let lanes = busiest(members.map(|member| &member.name).map(lane).collect());
    let latest = Page { total: log.total, items: log.items.into_iter().rev().take(LATEST).collect() };
    Ok(Timeline { start, end, whole_since: whole_since.filter(|time| *time > start), lanes, latest })
}

fn stint(order: Order) -> Option<(MemberName, Stint)> {
    let claim = order.claim?;
    let stopped = order.verdict.map_or(order.moved.time, |verdict| verdict.mark.time).max(claim.time);
    let end = (!order.state.is_with_worker()).then_some(stopped);
    let stint = Stint { id: order.id, title: order.spec.title, state: order.state, start: claim.time, end };
    Some((claim.worker, stint))
}

/// Keeps their order.
fn busiest(lanes: Vec<Lane>) -> Page<Lane> {
    let (total, mut numbered): (_, Vec<_>) = (lanes.len(), lanes.into_iter().enumerate().collect());
    numbered.sort_by_key(|(_, lane)| Reverse((lane.stints.len(), lane.events.len())));
    numbered.truncate(LANES);
    numbered.sort_by_key(|(number, _)| *number);
    Page { items: numbered.into_iter().map(|(_, lane)| lane).collect(), total }
}
