//! Sleeping until the ledger has something for the caller.

use std::time::{Duration, Instant};

use counterfoil_ledger::Session;
use counterfoil_local::StateKind;
use counterfoil_local::live::{NewsCursor, Waiter};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::item::Item;
use counterfoil_model::log::OrLog;
use counterfoil_model::order::OrderState;
use counterfoil_model::rules::may_claim;
use counterfoil_model::team::{ANYONE, MemberName};
use counterfoil_model::text::one_line;
use jiff::Timestamp;

use crate::alarms::Freshness;
use crate::{news, orders, status, sync};

/// Each poll reads one small file.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How often a waiter sends a heartbeat and checks the target for merges.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// How often it checks whether a sync is due.
const SYNC_INTERVAL: Duration = Duration::from_millis(200);
/// How often it updates STATUS.md. When every agent is waiting, nobody else does.
const STATUS_INTERVAL: Duration = Duration::from_secs(3);
const MAX_ITEMS: usize = 20;

#[derive(Debug)]
pub enum WaitOutcome {
    /// The items that changed, or that wait for the caller.
    Woken(Vec<Item>),
    /// The item ended without reaching the state that was waited for.
    Missed(Item),
    TimedOut,
}

/// Waits until something is in the caller's inbox, or one of their items has changed.
pub fn for_news(session: &Session, timeout: Option<Duration>) -> Result<WaitOutcome> {
    let agent = session.actor()?.name;
    sleep_until(session, None, timeout, &|| {
        let items = take_news(session, &agent)?;
        Ok((!items.is_empty()).then_some(WaitOutcome::Woken(items)))
    })
}

/// Waits until one item changes state or, with `until`, has reached that state.
pub fn for_item(
    session: &Session,
    initial: &Item,
    until: Option<&str>,
    timeout: Option<Duration>,
) -> Result<WaitOutcome> {
    let id = initial.id();
    until.map_or(Ok(()), |state| check_state(id.kind(), state))?;
    // A change that the caller has not seen counts, even if it came just before the wait.
    let unseen = session.known_actor().map(|actor| news::unseen(session, &actor.name)).transpose()?;
    let is_unseen = unseen.is_some_and(|ids| ids.contains(id));
    let outcome = sleep_until(session, Some(id), timeout, &|| {
        let item = session.item(id)?;
        let has_changed = is_unseen || version(&item) != version(initial) || !item.is_open();
        Ok(match until.map_or(has_changed, |state| has_reached(&item, state)) {
            true => Some(WaitOutcome::Woken(vec![item])),
            false => (!item.is_open()).then_some(WaitOutcome::Missed(item)),
        })
    })?;
    match &outcome {
        WaitOutcome::Woken(items) => items.iter().for_each(|item| news::mark_seen(session, item)),
        WaitOutcome::Missed(item) => news::mark_seen(session, item),
        WaitOutcome::TimedOut => {}
    }
    Ok(outcome)
}

fn sleep_until(
    session: &Session,
    subject: Option<&Id>,
    timeout: Option<Duration>,
    poll: &dyn Fn() -> Result<Option<WaitOutcome>>,
) -> Result<WaitOutcome> {
    let agent = session.maybe_actor()?.map(|actor| actor.name);
    let waiter = agent.map(|agent| Waiter { agent, subject: subject.cloned(), since: Timestamp::now() });
    let _waiting = waiter.as_ref().and_then(|waiter| session.local.start_waiting(waiter));
    let (started, mut last_heartbeat, mut seen) = (Instant::now(), Instant::now(), None);
    let (mut next_status, mut last_sync) = (started + STATUS_INTERVAL, started);
    loop {
        let tip = Some(session.store.repository.tip());
        if tip != seen {
            seen = tip;
            session.refresh()?;
            if let Some(outcome) = poll()? {
                return Ok(outcome);
            }
        }
        if timeout.is_some_and(|timeout| started.elapsed() >= timeout) {
            return Ok(WaitOutcome::TimedOut);
        }
        if last_heartbeat.elapsed() >= HEARTBEAT_INTERVAL {
            last_heartbeat = Instant::now();
            waiter.iter().for_each(|waiter| session.local.heartbeat(&waiter.agent));
            orders::record_merges(session).or_log("record merged work");
        }
        if last_sync.elapsed() >= SYNC_INTERVAL {
            sync::if_due(session)?;
            last_sync = Instant::now();
        }
        let began = Instant::now();
        if began >= next_status {
            status::publish(session, Freshness::Recent).or_log("update STATUS.md");
            // A waiter spends at most 1% of its time on this, so that it wakes promptly.
            next_status = Instant::now() + STATUS_INTERVAL.max(began.elapsed() * 100);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// What is new for an agent. Inbox items count until they are handled, and other changes count once.
fn take_news(session: &Session, agent: &MemberName) -> Result<Vec<Item>> {
    let head = session.index().head()?;
    let mut ids = news::unseen(session, agent)?;
    ids.drain(..ids.len().saturating_sub(MAX_ITEMS - 1));
    let mut items = session.index().fresh(agent, MAX_ITEMS - ids.len())?;
    let seen: NewsCursor = session.local.load(StateKind::Seen, agent);
    let offers: Vec<Id> = match seen.offers {
        _ if agent == head.team.operator() => Vec::new(),
        Some(position) => {
            session.index().news(agent, ANYONE, position)?.into_iter().map(|(id, _)| id).collect()
        }
        None => orders::ready(session, MAX_ITEMS)?.items.into_iter().map(|order| order.id).collect(),
    };
    let is_claimable =
        |id: &Id| session.order(id).is_ok_and(|order| may_claim(&order, agent, &head.team).is_ok());
    let room = MAX_ITEMS - ids.len() - items.len();
    ids.extend(offers.into_iter().filter(is_claimable).take(room));
    for id in ids {
        if items.iter().all(|item| *item.id() != id) {
            items.push(session.item(&id)?);
        }
    }
    if !items.is_empty() {
        let offers = if room == 0 { seen.offers } else { Some(head.position) };
        let (agent, seen) =
            (agent.to_owned(), NewsCursor { all: head.position, offers, ..NewsCursor::default() });
        session.note_after_output(move |session| session.local.save(StateKind::Seen, &agent, &seen));
    }
    Ok(items)
}

/// Differs after any transition, even one that ends in the state where it began.
fn version(item: &Item) -> (String, Option<&Id>) {
    (item.state(), if let Item::Order(order) = item { Some(&order.moved.event) } else { None })
}

fn has_reached(item: &Item, state: &str) -> bool {
    item.state() == state
        || match (item, state) {
            (Item::Message(message), "read") => message.read.is_some(),
            (Item::Request(request), "approved") => request.used.is_some(),
            (Item::Order(order), "claimed") => order.claim.is_some(),
            (Item::Order(order), "submitted") => order.submission.is_some(),
            (Item::Order(order), "in-review") => order.review.is_some(),
            (Item::Order(order), "verified") => order.state.has_landed() && order.waiver.is_none(),
            (Item::Order(order), "landed") => order.state == OrderState::Regressed,
            _ => false,
        }
}

fn check_state(kind: IdKind, state: &str) -> Result<()> {
    let states = match kind {
        IdKind::Order => {
            "open claimed submitted rejected in-review verified waived halted blocked landed regressed cancelled"
        }
        IdKind::Message => "sent read done refused",
        _ => "waiting approved denied used cancelled",
    };
    if states.split(' ').any(|known| known == state) {
        return Ok(());
    }
    let message = format!("unknown {kind} state \"{}\"", one_line(state, 40));
    Err(Error::new(ErrorCode::UnknownState, message)
        .hint(format!("its states are {}", states.replace(' ', ", "))))
}
