//! Who waits on whom, and for what. Whether a cycle is a deadlock is decided in `alarms`.

use std::collections::BTreeMap;

use counterfoil_ledger::Ledger;
use counterfoil_local::live::Waiter;
use counterfoil_model::alarm::{Alarm, AlarmCode};
use counterfoil_model::error::Result;
use counterfoil_model::id::Id;
use counterfoil_model::item::Item;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::{GATE, Team};

use super::{holders, responsible};

/// How many of the oldest are looked at: in each category of an inbox, in each state, and in each After.
const PER_INBOX_CATEGORY: usize = 10;
const PER_STATE: usize = 40;
const PER_ORDER: usize = 5;
const PAIRS: usize = 40;

#[derive(Debug, Default)]
pub struct Waits {
    /// Those with an alarm first.
    pub items: Vec<Wait>,
    /// Only the oldest were looked at.
    pub is_truncated: bool,
}

/// All that one member waits for from another, or from their own other work.
#[derive(Debug)]
pub struct Wait {
    pub who: String,
    pub on: String,
    pub causes: Vec<Cause>,
    /// The most urgent active alarm about any of it.
    pub alarm: Option<AlarmCode>,
}

#[derive(Debug)]
pub struct Cause {
    /// What is awaited, in words that the item's id can follow.
    pub what: &'static str,
    pub id: Id,
    pub subject: String,
}

/// A cause as it is found, with the item that it holds up.
struct Edge {
    pair: (String, String),
    cause: Cause,
    held_up: Id,
}

fn edge(who: &str, on: &str, what: &'static str, item: &Item, held_up: &Id) -> Edge {
    let cause = Cause { what, id: item.id().clone(), subject: item.subject() };
    Edge { pair: (who.into(), on.into()), cause, held_up: held_up.clone() }
}

pub(super) fn waits(ledger: &Ledger, team: &Team, waiters: &[Waiter], alarms: &[Alarm]) -> Result<Waits> {
    let (mut items, mut is_truncated) = (Vec::new(), false);
    let mut take = |mut category: Vec<Item>, most| {
        is_truncated |= category.len() > most;
        category.truncate(most);
        items.extend(category);
    };
    for holder in holders(team) {
        for category in ledger.index().waiting_by_rank(holder, PER_INBOX_CATEGORY + 1)? {
            take(category, PER_INBOX_CATEGORY);
        }
    }
    for state in [OrderState::Halted, OrderState::Blocked, OrderState::Submitted, OrderState::InReview] {
        let orders = ledger.index().orders_in(state, PER_STATE + 1)?;
        take(orders.into_iter().map(Into::into).collect(), PER_STATE);
    }
    let mut all = Vec::new();
    for item in &items {
        all.extend(awaited(item, team));
        if let Item::Order(order) = item {
            is_truncated |= order.waits_on().nth(PER_ORDER).is_some();
            all.extend(dependencies(ledger, order)?);
        }
    }
    for Waiter { agent, subject, .. } in waiters {
        let item = subject.as_ref().map(|id| ledger.index().item(id)).transpose()?.flatten();
        all.extend(item.and_then(|item| {
            let holder = item.holder(team.operator()).filter(|holder| holder != agent)?;
            Some(edge(agent, holder, "a move on", &item, item.id()))
        }));
    }
    let mut items = by_pair(all, alarms);
    is_truncated |= items.len() > PAIRS;
    items.truncate(PAIRS);
    Ok(Waits { items, is_truncated })
}

fn dependencies(ledger: &Ledger, order: &Order) -> Result<Vec<Edge>> {
    let wait = |id| {
        let first = ledger.order(id)?;
        Ok(edge(responsible(order), responsible(&first), "the landing of", &first.clone().into(), &order.id))
    };
    order.waits_on().take(PER_ORDER).map(wait).collect()
}

/// What an item is waiting for from somebody else, if anything.
fn awaited(item: &Item, team: &Team) -> Option<Edge> {
    let holder = item.holder(team.operator());
    let (who, on, what) = match item {
        Item::Order(order) => match order.state {
            OrderState::Submitted => (responsible(order), GATE, "a verdict on"),
            OrderState::InReview => (responsible(order), holder?, "a review of"),
            OrderState::Halted => (responsible(order), holder?, "a decision on"),
            _ => return None,
        },
        Item::Message(message) if message.content.fyi || message.content.reply_to.is_some() => return None,
        Item::Message(_) | Item::Request(_) => (&*item.created().by, holder?, "an answer to"),
    };
    (who != on).then(|| edge(who, on, what, item, item.id()))
}

fn by_pair(all: Vec<Edge>, alarms: &[Alarm]) -> Vec<Wait> {
    let mut pairs: BTreeMap<(String, String), Wait> = BTreeMap::new();
    for Edge { pair: (who, on), cause, held_up } in all {
        let is_about = |alarm: &&Alarm| {
            let includes = |name: &str| alarm.cycle.iter().any(|node| node == name);
            match alarm.code {
                AlarmCode::Deadlock => (includes(&who) && includes(&on)) || includes(held_up.as_str()),
                _ => alarm.subject == held_up.as_str(),
            }
        };
        let alarm = alarms.iter().filter(is_about).map(|alarm| alarm.code).min();
        let wait =
            pairs.entry((who.clone(), on.clone())).or_insert(Wait { who, on, causes: Vec::new(), alarm });
        wait.alarm = wait.alarm.into_iter().chain(alarm).min();
        if wait.causes.iter().all(|known| known.id != cause.id) {
            wait.causes.push(cause);
        }
    }
    let mut waits: Vec<Wait> = pairs.into_values().collect();
    waits.sort_by_key(|wait| (wait.alarm.is_none(), wait.alarm));
    waits
}
