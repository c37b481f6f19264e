//! Sleeping until the ledger has something for the caller.

use std::time::{Duration, Instant};

use counterfoil_ledger::{Ledger, Session};
use counterfoil_local::live::{NewsCursor, Waiter};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::item::Item;
use counterfoil_model::order::OrderState;
use counterfoil_model::rules::may_claim;
use counterfoil_model::team::{ANYONE, MemberName};
use jiff::Timestamp;

use crate::alarms::Freshness;
use crate::{orders, status, sync};

/// Each look reads one small file.
const POLL: Duration = Duration::from_millis(20);
/// How often a waiter looks at the target.
const CHORES: Duration = Duration::from_secs(1);
/// How often it looks whether the remote is due to be asked.
const FOLLOW: Duration = Duration::from_millis(200);
/// When every agent waits, nobody else keeps STATUS.md true.
const STATUS: Duration = Duration::from_secs(3);
const MOST: usize = 20;
const MOST_SEEN: usize = 200;

#[derive(Debug)]
pub enum Waited {
    /// What moved, or is there for the caller.
    Woken(Vec<Item>),
    /// The item ended without reaching the state that was waited for.
    Missed(Item),
    TimedOut,
}

/// Waits until something is in the caller's inbox, or something of theirs has moved.
pub fn wait(session: &Session, timeout: Option<Duration>) -> Result<Waited> {
    let agent = session.actor()?.name;
    sleep_until(session, None, timeout, &|| {
        let items = take_news(session, &agent)?;
        Ok((!items.is_empty()).then_some(Waited::Woken(items)))
    })
}

/// Waits until one item changes state, or with `until`, until it has got that far.
pub fn wait_for(
    session: &Session,
    first: &Item,
    until: Option<&str>,
    timeout: Option<Duration>,
) -> Result<Waited> {
    let id = first.id();
    until.map_or(Ok(()), |state| check_state(id.kind(), state))?;
    // A move that the caller has not heard of counts, even if it came just before the wait.
    let is_unheard = session
        .known_actor()
        .map_or(Ok(false), |actor| Ok::<_, Error>(unheard(session, &actor.name)?.contains(id)))?;
    let waited = sleep_until(session, Some(id), timeout, &|| {
        let item = session.item(id)?;
        let has_moved = is_unheard || moved(&item) != moved(first) || !item.is_open();
        Ok(match until.map_or(has_moved, |state| has_reached(&item, state)) {
            true => Some(Waited::Woken(vec![item])),
            false => (!item.is_open()).then_some(Waited::Missed(item)),
        })
    })?;
    match &waited {
        Waited::Woken(items) => items.iter().for_each(|item| saw(session, item)),
        Waited::Missed(item) => saw(session, item),
        Waited::TimedOut => {}
    }
    Ok(waited)
}

fn sleep_until(
    session: &Session,
    subject: Option<&Id>,
    timeout: Option<Duration>,
    look: &dyn Fn() -> Result<Option<Waited>>,
) -> Result<Waited> {
    let agent = session.maybe_actor()?.map(|actor| actor.name);
    let waiter = agent.map(|agent| Waiter { agent, subject: subject.cloned(), since: Timestamp::now() });
    let _waiting = waiter.as_ref().and_then(|waiter| session.local.start_waiting(waiter));
    let (started, mut chores, mut seen) = (Instant::now(), Instant::now(), None);
    let (mut next_status, mut asked) = (started + STATUS, started);
    loop {
        let tip = Some(session.store.repository.tip());
        if tip != seen {
            seen = tip;
            session.refresh()?;
            if let Some(waited) = look()? {
                return Ok(waited);
            }
        }
        if timeout.is_some_and(|timeout| started.elapsed() >= timeout) {
            return Ok(Waited::TimedOut);
        }
        if chores.elapsed() >= CHORES {
            chores = Instant::now();
            waiter.iter().for_each(|waiter| session.local.heartbeat(&waiter.agent));
            let _ = orders::notice_arrivals(session);
        }
        if asked.elapsed() >= FOLLOW {
            sync::follow(session)?;
            asked = Instant::now();
        }
        if let Some(began) = Some(Instant::now()).filter(|now| *now >= next_status) {
            let _ = status::publish_status(session, Freshness::Recent);
            // A waiter spends a hundredth of its time on this at most, so that it wakes promptly.
            next_status = Instant::now() + STATUS.max(began.elapsed() * 100);
        }
        std::thread::sleep(POLL);
    }
}

fn unheard(ledger: &Ledger, agent: &MemberName) -> Result<Vec<Id>> {
    let seen: NewsCursor = ledger.local.load("seen", agent);
    let news = ledger.index().news(agent, agent, seen.all)?.into_iter();
    Ok(news
        .filter(|(id, position)| seen.items.get(id).is_none_or(|heard| heard < position))
        .map(|(id, _)| id)
        .collect())
}

/// What is new for an agent. Their inbox counts until they take it up, and news counts once.
pub(crate) fn take_news(session: &Session, agent: &MemberName) -> Result<Vec<Item>> {
    let head = session.index().head()?;
    let mut ids = unheard(session, agent)?;
    ids.drain(..ids.len().saturating_sub(MOST - 1));
    let mut items = session.index().fresh(agent, MOST - ids.len())?;
    let seen: NewsCursor = session.local.load("seen", agent);
    let offers: Vec<Id> = match seen.offers {
        _ if agent == head.team.operator() => Vec::new(),
        Some(position) => {
            session.index().news(agent, ANYONE, position)?.into_iter().map(|(id, _)| id).collect()
        }
        None => orders::ready(session, MOST)?.items.into_iter().map(|order| order.id).collect(),
    };
    let is_claimable =
        |id: &Id| session.order(id).is_ok_and(|order| may_claim(&order, agent, &head.team).is_ok());
    let room = MOST - ids.len() - items.len();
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
        session.note_after_output(move |session| session.local.save("seen", &agent, &seen));
    }
    Ok(items)
}

/// Notes that the caller has been shown an item as it stands, so that it wakes no later wait.
pub fn saw(session: &Session, item: &Item) {
    let item = item.clone();
    session.note_after_output(move |session| mark_seen(session, &item));
}

fn mark_seen(session: &Session, item: &Item) {
    let (Some(actor), Ok(head)) = (session.known_actor(), session.index().head()) else { return };
    // It may have moved again already, and that is still news.
    if session.item(item.id()).ok().as_ref() != Some(item) {
        return;
    }
    let mut seen: NewsCursor = session.local.load("seen", &actor.name);
    if seen.items.len() >= MOST_SEEN && unheard(session, &actor.name).is_ok_and(|unheard| unheard.is_empty())
    {
        seen = NewsCursor { all: head.position, offers: seen.offers, ..NewsCursor::default() };
    }
    seen.items.insert(item.id().clone(), head.position);
    session.local.save("seen", &actor.name, &seen);
}

/// Differs after any move, also one that ends in the state where it began.
fn moved(item: &Item) -> (String, Option<&Id>) {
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
    let message = format!("no {kind} is ever \"{}\"", counterfoil_model::text::one_line(state, 40));
    Err(Error::new(ErrorCode::UnknownState, message)
        .hint(format!("its states are {}", states.replace(' ', ", "))))
}
