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

use super::{doer, holders};

/// How many of the oldest are looked at: in each pile of an inbox, in each state, and in each After.
const OF_A_PILE: usize = 10;
const OF_A_STATE: usize = 40;
const OF_AN_ORDER: usize = 5;
const PAIRS: usize = 40;

#[derive(Debug, Default)]
pub struct Waits {
    /// Those with an alarm first.
    pub items: Vec<Wait>,
    /// Only the oldest were looked at.
    pub is_cut: bool,
}

/// All that one member waits for from another, or from their own other work.
#[derive(Debug)]
pub struct Wait {
    pub who: String,
    pub on: String,
    pub causes: Vec<Cause>,
    /// The most urgent alarm that stands about any of it.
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
struct Found {
    pair: (String, String),
    cause: Cause,
    held_up: Id,
}

fn found(who: &str, on: &str, what: &'static str, item: &Item, held_up: &Id) -> Found {
    let cause = Cause { what, id: item.id().clone(), subject: item.subject() };
    Found { pair: (who.into(), on.into()), cause, held_up: held_up.clone() }
}

pub(super) fn waits(ledger: &Ledger, team: &Team, waiters: &[Waiter], alarms: &[Alarm]) -> Result<Waits> {
    let (mut items, mut is_cut) = (Vec::new(), false);
    let mut take = |mut pile: Vec<Item>, most| {
        is_cut |= pile.len() > most;
        pile.truncate(most);
        items.extend(pile);
    };
    for holder in holders(team) {
        ledger.index().unsettled(holder, OF_A_PILE + 1)?.into_iter().for_each(|pile| take(pile, OF_A_PILE));
    }
    for state in [OrderState::Halted, OrderState::Blocked, OrderState::Submitted, OrderState::InReview] {
        take(
            ledger.index().orders_in(state, OF_A_STATE + 1)?.into_iter().map(Into::into).collect(),
            OF_A_STATE,
        );
    }
    let mut all = Vec::new();
    for item in &items {
        all.extend(awaited(item, team));
        if let Item::Order(order) = item {
            is_cut |= order.waits_on().nth(OF_AN_ORDER).is_some();
            all.extend(forerunners(ledger, order)?);
        }
    }
    for Waiter { agent, subject, .. } in waiters {
        let item = subject.as_ref().map(|id| ledger.index().item(id)).transpose()?.flatten();
        all.extend(item.and_then(|item| {
            let holder = item.holder(team.operator()).filter(|holder| holder != agent)?;
            Some(found(agent, holder, "a move on", &item, item.id()))
        }));
    }
    let mut items = by_pair(all, alarms);
    is_cut |= items.len() > PAIRS;
    items.truncate(PAIRS);
    Ok(Waits { items, is_cut })
}

fn forerunners(ledger: &Ledger, order: &Order) -> Result<Vec<Found>> {
    let wait = |id| {
        let first = ledger.order(id)?;
        Ok(found(doer(order), doer(&first), "the landing of", &first.clone().into(), &order.id))
    };
    order.waits_on().take(OF_AN_ORDER).map(wait).collect()
}

/// The move that an item waits for from somebody else, if it does.
fn awaited(item: &Item, team: &Team) -> Option<Found> {
    let holder = item.holder(team.operator());
    let (who, on, what) = match item {
        Item::Order(order) => match order.state {
            OrderState::Submitted => (doer(order), GATE, "a verdict on"),
            OrderState::InReview => (doer(order), holder?, "a review of"),
            OrderState::Halted => (doer(order), holder?, "a decision on"),
            _ => return None,
        },
        Item::Message(message) if message.letter.fyi || message.letter.reply_to.is_some() => return None,
        Item::Message(_) | Item::Request(_) => (&*item.created().by, holder?, "an answer to"),
    };
    (who != on).then(|| found(who, on, what, item, item.id()))
}

fn by_pair(all: Vec<Found>, alarms: &[Alarm]) -> Vec<Wait> {
    let mut pairs: BTreeMap<(String, String), Wait> = BTreeMap::new();
    for Found { pair: (who, on), cause, held_up } in all {
        // The subject of a deadlock among agents lists their names.
        let is_about = |alarm: &&Alarm| {
            let names = |name: &String| alarm.subject.split(", ").any(|listed| listed == name);
            match alarm.code {
                AlarmCode::Deadlock => (names(&who) && names(&on)) || alarm.message.contains(held_up.short()),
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
