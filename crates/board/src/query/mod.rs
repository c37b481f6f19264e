//! What the board shows. Every list is bounded, so a look costs no more for a longer ledger.
//!
//! How it is shown, and to whom, is decided elsewhere.

mod crew;
mod sheet;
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

pub use self::crew::{Agent, Credential};
pub use self::sheet::{Changed, Diffs, Sheet, sheet};
pub use self::timeline::{Lane, Stint, Timeline};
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
const OLD_VIEW_SECONDS: u64 = 120;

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
            |view: &RemoteStatus| view.stale || view.age_seconds.is_none_or(|age| age > OLD_VIEW_SECONDS);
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
    /// Whether a `foil watch` with a command or a webhook has looked within `stale-after`.
    pub is_watched: bool,
}

/// An order in a list.
#[derive(Debug)]
pub struct Row {
    pub order: Order,
    /// Whose move it is, or who did the work.
    pub owner: MemberName,
    pub last_touch: Timestamp,
}

/// Opens the ledger as nobody, so that looking is no sign of life of the agent whose worktree it is.
pub fn read_only_session(dir: &Path) -> Result<Session> {
    // No member can have this name.
    sync::start_session(dir, Caller { acting_as: Some(ANYONE.into()), ..Caller::default() }, Rc::new(Silent))
}

pub fn headline(session: &Session, look: Freshness) -> Result<Headline> {
    let project = session.paths.main().root.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Ok(Headline { project, status: status::collect(session, ALARMS, look)? })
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
            agents: crew::agents(ledger, &team, &waiters, &status.alarms.items)?,
            credentials: crew::credentials(ledger, &team),
            timeline: timeline::timeline(ledger, &team, status.as_of)?,
            waits: waits::waits(ledger, &team, &waiters, &status.alarms.items)?,
            is_watched: watch::last_watched(ledger).is_some_and(is_recent),
        })
    })
}

/// A stretch of the orders in a state, the latest touched first.
pub fn rows(ledger: &Ledger, state: OrderState, skip: usize, limit: usize) -> Result<Page<Row>> {
    let (team, counts): (_, BTreeMap<_, _>) = (ledger.team()?, ledger.index().tallies("order")?);
    let total = counts.get(&state.to_string()).copied().unwrap_or(0);
    let row = |order: Order| Row {
        owner: order.holder(team.operator()).unwrap_or(doer(&order)).into(),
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

/// Who does an order's work, or did, or is to.
fn doer(order: &Order) -> &str {
    let former = order.workers.last().filter(|_| order.state != OrderState::Open);
    order.worker().or(order.to.as_ref()).or(former).map_or(ANYONE, MemberName::as_str)
}

/// The operator and the agents, and the empty name that holds what is for anyone.
fn holders(team: &Team) -> impl Iterator<Item = &str> {
    team.names().into_iter().map(MemberName::as_str).chain([""])
}
