//! What the ledger says to "I sent it", "it was approved", "it is verified" and "it landed".
//!
//! Only a plain contradiction is a no. Talk that could be about something else is unknown.

use std::time::Duration;

use counterfoil_ledger::index::LogEntry;
use counterfoil_ledger::{Ledger, lookup};
use counterfoil_model::error::{ErrorCode, Result};
use counterfoil_model::item::Item;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::request;
use counterfoil_model::team::MemberName;
use jiff::Timestamp;

/// How far back "I sent it" can refer, and how many events are searched for that.
const MEMORY: Duration = Duration::from_secs(24 * 3600);
const SEARCHED: usize = 5000;
/// A record's time is only roughly that of its words.
const SLACK: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Said<'a> {
    Sent { to: Option<&'a str> },
    Approved,
    Verified,
    Landed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Testimony {
    Yes,
    /// With what is so instead.
    No(String),
    Unknown,
}

fn yes_or(holds: bool, instead: String) -> Testimony {
    if holds { Testimony::Yes } else { Testimony::No(instead) }
}

/// Whether a member would hear of a step on this item.
fn concerns(item: &Item, name: &MemberName) -> bool {
    match item {
        Item::Order(order) => {
            let named = [order.to.as_ref().unwrap_or(name), order.author()];
            named.contains(&name)
                || order.spec.review.as_deref() == Some(name.as_str())
                || order.workers.contains(name)
        }
        Item::Message(message) => message.from == *name,
        Item::Request(request) => request.to == *name,
    }
}

/// Judges words that were said at `time`, or now. A speaker who is not known could be anyone.
pub fn testify(
    ledger: &Ledger,
    speaker: Option<&MemberName>,
    said: Said,
    id: Option<&str>,
    time: Option<Timestamp>,
) -> Result<Testimony> {
    let until = time.and_then(|time| time.checked_add(SLACK).ok());
    let Some(typed) = id else { return testify_without_id(ledger, speaker, said, until) };
    match lookup::find(ledger, typed) {
        // Words that name an item were said after it was made, whatever their clock says.
        Ok(item) => testify_about(ledger, said, &item, until.filter(|until| *until >= item.created().time)),
        Err(error)
            if error.code == ErrorCode::UnknownId && typed.len() >= counterfoil_model::id::MIN_TYPED =>
        {
            Ok(Testimony::No(error.message))
        }
        Err(error) if error.code == ErrorCode::StillQueued => Ok(Testimony::No(error.message)),
        Err(_) => Ok(Testimony::Unknown),
    }
}

fn testify_about(ledger: &Ledger, said: Said, item: &Item, until: Option<Timestamp>) -> Result<Testimony> {
    let in_time = |time: Timestamp| until.is_none_or(|until| time <= until);
    let (id, late) = (item.id(), "only later");
    Ok(match (said, item) {
        (Said::Sent { to: Some(to) }, Item::Message(message)) => {
            let team = ledger.team()?;
            let other = team.find(to).is_ok_and(|named| named.name != message.letter.to);
            yes_or(!other, format!("{id} was sent to {}", message.letter.to))
        }
        (Said::Sent { .. }, _) => Testimony::Yes,
        (Said::Approved, Item::Request(request)) => match (&request.state, &request.answer) {
            (request::State::Approved | request::State::Used, Some(answer)) => {
                yes_or(in_time(answer.time), format!("{id} was approved {late}"))
            }
            (state, _) => Testimony::No(format!("{id} is {state}")),
        },
        (Said::Landed, Item::Order(order)) => match &order.landing {
            Some(landing) => yes_or(in_time(landing.time), format!("{id} landed {late}")),
            None => Testimony::No(format!("{id} is {}", order.state)),
        },
        (Said::Approved | Said::Verified, Item::Order(order)) => {
            testify_of_order(ledger, said, order, until)?
        }
        _ => Testimony::Unknown,
    })
}

fn testify_of_order(
    ledger: &Ledger,
    said: Said,
    order: &Order,
    until: Option<Timestamp>,
) -> Result<Testimony> {
    let mut history = ledger.log(Some(&order.id), usize::MAX)?.items;
    let has_moved_on = history.iter().any(|entry| until.is_some_and(|until| entry.time > until));
    history.retain(|entry| until.is_none_or(|until| entry.time <= until));
    let has = |kind: &str, words: &str| {
        history.iter().any(|entry| entry.kind == kind && entry.summary.contains(words))
    };
    let instead = match order.state {
        _ if has_moved_on => format!("{} was not so then", order.id),
        OrderState::Landed if order.waiver.is_some() => {
            format!("{} landed on a waiver, unverified", order.id)
        }
        state => format!("{} is {state}", order.id),
    };
    let is_cleared = order.state.may_land() || order.state.has_landed();
    Ok(match said {
        Said::Approved if has("answer", "approve ") || has("review", ": pass") => {
            yes_or(order.hold.is_none() || has_moved_on, instead)
        }
        // "Approved" is also said loosely of a green verdict.
        Said::Approved if is_cleared && !has_moved_on => Testimony::Unknown,
        Said::Approved => Testimony::No(instead),
        // Work that was green may honestly be called so until the speaker hears otherwise.
        _ if has("verdict", ": green") && (has_moved_on || until.is_some()) => Testimony::Yes,
        _ if order.state == OrderState::InReview && !has_moved_on => Testimony::Unknown,
        _ => yes_or(is_cleared && order.waiver.is_none() && !has_moved_on, instead),
    })
}

fn subject_of(ledger: &Ledger, entry: &LogEntry) -> Option<Item> {
    lookup::find(ledger, entry.summary.split([' ', ':']).nth(1)?).ok()
}

fn testify_without_id(
    ledger: &Ledger,
    speaker: Option<&MemberName>,
    said: Said,
    until: Option<Timestamp>,
) -> Result<Testimony> {
    let end = until.unwrap_or_else(Timestamp::now);
    let (log, start) = (ledger.log(None, SEARCHED)?, end.checked_sub(MEMORY).unwrap_or(end));
    let is_whole = log
        .items
        .first()
        .is_some_and(|first| first.time <= start || (log.total <= SEARCHED && first.time <= end));
    let is_theirs = |entry: &&LogEntry| {
        (start..=end).contains(&entry.time) && speaker.is_none_or(|name| *name == entry.actor)
    };
    let mut theirs = log.items.iter().rev().filter(is_theirs);
    let kinds: &[&str] = match (said, speaker) {
        (Said::Sent { to: Some(to) }, _) if is_whole => {
            let Ok(to) = ledger.team()?.recipient(to).map(|member| member.name.clone()) else {
                return Ok(Testimony::Unknown);
            };
            let reaches = |entry: &LogEntry| match &*entry.kind {
                "send" | "route" => entry.summary.contains(&format!(" to {to}:")),
                // An event that names no one item, such as a batch of orders, could be for anyone.
                "order" | "ask" | "submit" | "review" | "halt" | "refuse" | "requeue" => {
                    subject_of(ledger, entry).is_none_or(|item| concerns(&item, &to))
                }
                _ => false,
            };
            let from = speaker.map_or("anyone", MemberName::as_str);
            return Ok(yes_or(
                theirs.any(reaches),
                format!("the ledger has no message from {from} to {to} in the day before"),
            ));
        }
        (Said::Approved, Some(_)) => &["ask", "force"],
        (Said::Verified | Said::Landed, Some(_)) => &["claim", "submit", "order"],
        _ => return Ok(Testimony::Unknown),
    };
    // The words may be about any of their latest few, so one that fits is enough.
    let latest = theirs.filter(|entry| kinds.contains(&&*entry.kind)).take(10);
    let items: Vec<Item> = latest.filter_map(|entry| subject_of(ledger, entry)).collect();
    let mut answers =
        items.iter().map(|item| testify_about(ledger, said, item, until)).collect::<Result<Vec<_>>>()?;
    let doubt = answers.iter().position(|answer| !matches!(answer, Testimony::No(_)));
    Ok(if answers.is_empty() { Testimony::Unknown } else { answers.swap_remove(doubt.unwrap_or(0)) })
}
