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

/// The shortest that covers the day's events is shown.
const SPANS_MINUTES: [i64; 8] = [1, 4, 20, 60, 240, 480, 720, 1440];
const DAY: SignedDuration = SignedDuration::from_hours(24);
const EVENTS: usize = 2000;
const ORDERS_PER_STATE: usize = 150;
const LANES: usize = 24;
const LATEST: usize = 20;

#[derive(Debug)]
pub struct Timeline {
    pub start: Timestamp,
    pub end: Timestamp,
    /// The timeline is incomplete before this time.
    pub complete_since: Option<Timestamp>,
    pub lanes: Page<Lane>,
    /// The ledger's last events, however old, and how many it has.
    pub latest: Page<LogEntry>,
}

#[derive(Debug)]
pub struct Lane {
    pub name: MemberName,
    pub events: Vec<Timestamp>,
    /// The earliest first.
    pub claims: Vec<ClaimSpan>,
}

/// An order's present claim, until its work was judged or stopped.
#[derive(Debug)]
pub struct ClaimSpan {
    pub id: Id,
    pub title: String,
    pub state: OrderState,
    pub start: Timestamp,
    /// None while it is in progress.
    pub end: Option<Timestamp>,
}

pub(super) fn timeline(ledger: &Ledger, team: &Team, end: Timestamp) -> Result<Timeline> {
    let (log, day_ago) = (ledger.index().log(None, EVENTS)?, end - DAY);
    let mut complete_since = log.items.first().filter(|_| log.total > EVENTS).map(|first| first.time);
    let mut claims = Vec::new();
    for state in STATES.into_iter().filter(|state| *state != OrderState::Open) {
        // Work that is still claimed has a bar, however long ago it was touched.
        let since = if state.is_with_worker() { Timestamp::MIN } else { day_ago };
        let orders = ledger.index().latest_orders(state, since, 0, ORDERS_PER_STATE)?;
        complete_since = complete_since.max(orders.get(ORDERS_PER_STATE - 1).map(|last| last.touched));
        claims.extend(orders.into_iter().filter_map(claim_span));
    }
    claims.sort_by_key(|(_, span)| span.start);

    let times = log.items.iter().map(|entry| entry.time).filter(|time| *time > day_ago);
    let first = times.min().unwrap_or(day_ago).max(complete_since.unwrap_or(day_ago));
    let mut starts = SPANS_MINUTES.into_iter().map(|minutes| end - SignedDuration::from_mins(minutes));
    let start = starts.find(|start| *start <= first).unwrap_or(day_ago);
    claims.retain(|(_, span)| span.end.is_none_or(|end| end >= start));

    let members = [Role::Agent, Role::Operator, Role::Gate].into_iter().flat_map(|role| team.in_role(role));
    let lane = |name: &MemberName| {
        let signed = log.items.iter().filter(|entry| entry.actor == *name && entry.time >= start);
        Lane {
            name: name.clone(),
            events: signed.map(|entry| entry.time).collect(),
            claims: claims.extract_if(.., |(worker, _)| worker == name).map(|(_, span)| span).collect(),
        }
    };
    let lanes = busiest(members.map(|member| &member.name).map(lane).collect());
    let latest = Page { total: log.total, items: log.items.into_iter().rev().take(LATEST).collect() };
    Ok(Timeline { start, end, complete_since: complete_since.filter(|time| *time > start), lanes, latest })
}

fn claim_span(order: Order) -> Option<(MemberName, ClaimSpan)> {
    let claim = order.claim?;
    let stopped = order.verdict.map_or(order.moved.time, |verdict| verdict.mark.time).max(claim.time);
    let end = (!order.state.is_with_worker()).then_some(stopped);
    let span =
        ClaimSpan { id: order.id, title: order.spec.title, state: order.state, start: claim.time, end };
    Some((claim.worker, span))
}

/// The most active lanes, in their original order.
fn busiest(lanes: Vec<Lane>) -> Page<Lane> {
    let (total, mut numbered): (_, Vec<_>) = (lanes.len(), lanes.into_iter().enumerate().collect());
    numbered.sort_by_key(|(_, lane)| Reverse((lane.claims.len(), lane.events.len())));
    numbered.truncate(LANES);
    numbered.sort_by_key(|(number, _)| *number);
    Page { items: numbered.into_iter().map(|(_, lane)| lane).collect(), total }
}
