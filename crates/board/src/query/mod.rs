//! What the board shows. Every list is bounded, so a query costs the same however long the ledger is.
//!
//! How it is shown, and to whom, is decided elsewhere.

mod agents;
mod order;
mod timeline;
mod waits;

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use counterfoil_core::alarms::Freshness;
use counterfoil_core::status::Status;
use counterfoil_core::{alarms, status, sync, watch};
use counterfoil_ledger::index::Page;
use counterfoil_ledger::sharing::RemoteStatus;
use counterfoil_ledger::{Ledger, Session};
use counterfoil_local::{Caller, Silent};
use counterfoil_model::alarm::TimeLimit;
use counterfoil_model::error::Result;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::{ANYONE, MemberName, Team};
use jiff::Timestamp;

pub use self::agents::{Agent, Credential};
pub use self::order::{Changed, DiffCache, OrderDetail, order_detail};
pub use self::timeline::{ClaimSpan, Lane, Timeline};
pub use self::waits::{Wait, Waits};

/// Every state, those that need someone first.
pub const STATES: [OrderState; 12] = [
    OrderState::Regressed,
    OrderState::Halted,
    OrderState::Rejected,
    OrderState::Blocked,
    OrderState::Claimed,
    OrderState::Submitted,
    OrderState::InReview,
    OrderState::Verified,
    OrderState::Waived,
    OrderState::Open,
    OrderState::Landed,
    OrderState::Cancelled,
];

const ALARMS: usize = 60;
const ROWS: usize = 8;
/// Twice the longest pause between two fetches.
const STALE_AFTER_SECONDS: u64 = 120;

/// What every page of the board starts with.
#[derive(Debug)]
pub struct Headline {
    /// The name of the repository's folder.
    pub project: String,
    pub status: Status,
}

impl Headline {
    /// Other machines may have recorded what is not here, so no alarm here does not mean that there is none.
    pub fn is_behind(&self) -> bool {
        let is_old =
            |view: &RemoteStatus| view.stale || view.age_seconds.is_none_or(|age| age > STALE_AFTER_SECONDS);
        self.status.remote.as_ref().is_some_and(is_old)
    }
}

/// The whole team at one moment.
#[derive(Debug)]
pub struct Overview {
    /// The states that have orders.
    pub work: Vec<(OrderState, Page<Row>)>,
    pub agents: Page<Agent>,
    /// An engines file that cannot be read hides nothing else.
    pub credentials: Result<Vec<Credential>>,
    pub timeline: Timeline,
    pub waits: Waits,
    /// Whether a `foil watch` with a command or a webhook has run within `stale-after`.
    pub is_watched: bool,
}

/// An order in a list.
#[derive(Debug)]
pub struct Row {
    pub order: Order,
    /// Who has to act next, or who did the work.
    pub owner: MemberName,
    pub last_touch: Timestamp,
}

/// Opens the ledger as no member, so that viewing the board is not a heartbeat of the worktree's agent.
pub fn read_only_session(dir: &Path) -> Result<Session> {
    // No member can have this name.
    sync::start_session(dir, Caller { acting_as: Some(ANYONE.into()), ..Caller::default() }, Rc::new(Silent))
}

pub fn headline(session: &Session, freshness: Freshness) -> Result<Headline> {
    let project = session.paths.main().root.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Ok(Headline { project, status: status::collect(session, ALARMS, freshness)? })
}

pub fn overview(ledger: &Ledger, Headline { status, .. }: &Headline) -> Result<Overview> {
    let (team, waiters) = (ledger.team()?, ledger.local.waiters());
    let is_recent = |time| TimeLimit::Stale.deadline(time, &team.policy) > status.as_of;
    ledger.index().transaction(|| {
        let mut work = Vec::new();
        for state in STATES {
            work.push((state, rows(ledger, state, 0, ROWS)?));
        }
        work.retain(|(_, rows)| rows.total > 0);
        Ok(Overview {
            work,
            agents: agents::agents(ledger, &team, &waiters, &status.alarms.items)?,
            credentials: agents::credentials(ledger, &team),
            timeline: timeline::timeline(ledger, &team, status.as_of)?,
            waits: waits::waits(ledger, &team, &waiters, &status.alarms.items)?,
            is_watched: watch::last_watched(ledger).is_some_and(is_recent),
        })
    })
}

/// A page of the orders in a state, most recently updated first.
pub fn rows(ledger: &Ledger, state: OrderState, skip: usize, limit: usize) -> Result<Page<Row>> {
    let (team, counts): (_, BTreeMap<_, _>) = (ledger.team()?, ledger.index().tallies("order")?);
    let total = counts.get(&state.to_string()).copied().unwrap_or(0);
    let row = |order: Order| Row {
        owner: order.holder(team.operator()).unwrap_or(responsible(&order)).into(),
        last_touch: if state.is_with_worker() {
            alarms::last_progress(ledger, &order)
        } else {
            order.touched
        },
        order,
    };
    let orders = ledger.index().latest_orders(state, Timestamp::MIN, skip.min(total), limit)?;
    Ok(Page { items: orders.into_iter().map(row).collect(), total })
}

/// The order's current, intended or last worker.
fn responsible(order: &Order) -> &str {
    let former = order.workers.last().filter(|_| order.state != OrderState::Open);
    order.worker().or(order.to.as_ref()).or(former).map_or(ANYONE, MemberName::as_str)
}

/// The operator and the agents, and the empty name under which unaddressed items are indexed.
fn holders(team: &Team) -> impl Iterator<Item = &str> {
    team.names().into_iter().map(MemberName::as_str).chain([""])
}
