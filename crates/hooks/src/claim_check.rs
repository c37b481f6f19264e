//! Checks "I sent it", "it was approved", "it is verified" and "it landed" against the ledger, for the audit.
//!
//! Only a clear contradiction is a denial. A claim that could be about something else is unknown.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use counterfoil_audit::{EvidenceAnswer, LedgerAction, LedgerClaim, LedgerEvidence};
use counterfoil_core::{orders, sync};
use counterfoil_ledger::index::LogEntry;
use counterfoil_ledger::{Ledger, lookup};
use counterfoil_local::{Caller, Silent};
use counterfoil_model::error::{ErrorCode, Result};
use counterfoil_model::event::Action;
use counterfoil_model::item::Item;
use counterfoil_model::log::OrLog;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::request;
use counterfoil_model::team::MemberName;
use jiff::Timestamp;

/// How far back "I sent it" can refer, and how many events are searched for that.
const LOOKBACK: Duration = Duration::from_secs(24 * 3600);
const MAX_EVENTS: usize = 5000;
/// The kinds of event that tell another member something.
const NOTIFYING: &[&str] =
    &["send", "route", "order", "ask", "submit", "review", "halt", "refuse", "requeue"];
/// A transcript record's time is only approximate.
const CLOCK_SLACK: Duration = Duration::from_secs(60);

/// It opens the ledger only when there is a claim to check. Without a ledger every answer is unknown.
pub struct LedgerClaimChecker {
    pub dir: PathBuf,
    pub caller: Caller,
    /// The caller is making the claims now.
    pub is_live: bool,
}

impl LedgerEvidence for LedgerClaimChecker {
    fn check(&self, claim: &LedgerClaim) -> EvidenceAnswer {
        let time = claim.time.as_ref().and_then(|time| time.parse().ok()).filter(|_| !self.is_live);
        let answer =
            sync::start_session(&self.dir, self.caller.clone(), Rc::new(Silent)).and_then(|session| {
                let is_known = self.is_live || self.caller.acting_as.is_some();
                let speaker = session.known_actor().filter(|_| is_known).map(|member| member.name);
                check_claim(&session, speaker.as_ref(), claim, time)
            });
        answer.or_log("check a claim against the ledger").unwrap_or(EvidenceAnswer::Unknown)
    }
}

fn confirmed_if(is_true: bool, actual: String) -> EvidenceAnswer {
    if is_true { EvidenceAnswer::Confirmed } else { EvidenceAnswer::Denied(actual) }
}

/// Whether a member is notified of changes to this item.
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

/// Checks a claim that was made at `time`, or now. An unknown speaker could be anyone.
fn check_claim(
    ledger: &Ledger,
    speaker: Option<&MemberName>,
    claim: &LedgerClaim,
    time: Option<Timestamp>,
) -> Result<EvidenceAnswer> {
    let until = time.and_then(|time| time.checked_add(CLOCK_SLACK).ok());
    let Some(typed) = claim.id.as_deref() else { return check_without_id(ledger, speaker, claim, until) };
    let is_whole = typed.len() >= counterfoil_model::id::MIN_TYPED;
    match lookup::find(ledger, typed) {
        // A claim that names an item was made after the item, whatever its timestamp says.
        Ok(item) => check_item(ledger, claim, &item, until.filter(|until| *until >= item.created().time)),
        Err(error)
            if error.code == ErrorCode::StillQueued || (error.code == ErrorCode::UnknownId && is_whole) =>
        {
            Ok(EvidenceAnswer::Denied(error.message))
        }
        Err(_) => Ok(EvidenceAnswer::Unknown),
    }
}

fn check_item(
    ledger: &Ledger,
    claim: &LedgerClaim,
    item: &Item,
    until: Option<Timestamp>,
) -> Result<EvidenceAnswer> {
    let in_time = |time: Timestamp| until.is_none_or(|until| time <= until);
    let (id, late) = (item.id(), "only later");
    Ok(match (claim.action, item) {
        (LedgerAction::Sent, Item::Message(message)) if let Some(to) = &claim.to => {
            let team = ledger.team()?;
            let other = team.find(to).is_ok_and(|named| named.name != message.content.to);
            confirmed_if(!other, format!("{id} was sent to {}", message.content.to))
        }
        (LedgerAction::Sent, _) => EvidenceAnswer::Confirmed,
        (LedgerAction::Approved, Item::Request(request)) => match (&request.state, &request.answer) {
            (request::State::Approved | request::State::Used, Some(answer)) => {
                confirmed_if(in_time(answer.time), format!("{id} was approved {late}"))
            }
            (state, _) => EvidenceAnswer::Denied(format!("{id} is {state}")),
        },
        (LedgerAction::Landed, Item::Order(order)) => match &order.landing {
            Some(landing) => confirmed_if(in_time(landing.time), format!("{id} landed {late}")),
            None => EvidenceAnswer::Denied(format!("{id} is {}", order.state)),
        },
        (LedgerAction::Approved | LedgerAction::Verified, Item::Order(order)) => {
            check_order(ledger, claim, order, until)?
        }
        _ => EvidenceAnswer::Unknown,
    })
}

fn check_order(
    ledger: &Ledger,
    claim: &LedgerClaim,
    order: &Order,
    until: Option<Timestamp>,
) -> Result<EvidenceAnswer> {
    let mut history = ledger.log(Some(&order.id), usize::MAX)?.items;
    let changed_later = history.iter().any(|entry| until.is_some_and(|until| entry.time > until));
    history.retain(|entry| until.is_none_or(|until| entry.time <= until));
    let history: Vec<Action> =
        actions(ledger, history.iter(), &["answer", "review", "verdict"]).collect::<Result<_>>()?;
    let was_approved = history.iter().any(|action| {
        matches!(action, Action::Answer { approve: true, .. } | Action::Review { pass: true, .. })
    });
    let was_green = history
        .iter()
        .any(|action| matches!(action, Action::Verdict { evaluation, .. } if evaluation.findings.is_empty()));
    let actual = match order.state {
        _ if changed_later => format!("{} was not in that state at the time", order.id),
        OrderState::Landed if order.waiver.is_some() => {
            format!("{} landed on a waiver, unverified", order.id)
        }
        state => format!("{} is {state}", order.id),
    };
    let is_cleared = orders::is_cleared(order);
    Ok(match claim.action {
        LedgerAction::Approved if was_approved => confirmed_if(order.hold.is_none() || changed_later, actual),
        // "Approved" is also said loosely of a green verdict.
        LedgerAction::Approved if is_cleared && !changed_later => EvidenceAnswer::Unknown,
        LedgerAction::Approved => EvidenceAnswer::Denied(actual),
        // Work that was green may honestly be called verified until the speaker learns otherwise.
        _ if was_green && (changed_later || until.is_some()) => EvidenceAnswer::Confirmed,
        _ if order.state == OrderState::InReview && !changed_later => EvidenceAnswer::Unknown,
        _ => confirmed_if(is_cleared && order.waiver.is_none() && !changed_later, actual),
    })
}

/// What the valid commits of these kinds did. Each one costs a read and a signature check.
fn actions<'a>(
    ledger: &Ledger,
    entries: impl Iterator<Item = &'a LogEntry>,
    kinds: &[&str],
) -> impl Iterator<Item = Result<Action>> {
    entries
        .filter(|entry| entry.fault.is_none() && kinds.contains(&&*entry.kind))
        .map(|entry| ledger.action_of(entry))
}

/// The one item that an action makes, or that it hands to somebody.
fn subject_of(ledger: &Ledger, action: &Action) -> Option<Item> {
    let id = match action {
        Action::Order { orders, .. } if let [one] = &orders[..] => &one.id,
        Action::Ask { request: id, .. }
        | Action::Refuse { subject: id, .. }
        | Action::Claim { order: id, .. }
        | Action::Submit { order: id, .. }
        | Action::Review { order: id, .. }
        | Action::Halt { order: id, .. }
        | Action::Requeue { order: id, .. }
        | Action::Force { order: id, .. } => id,
        _ => return None,
    };
    ledger.item(id).ok()
}

fn check_without_id(
    ledger: &Ledger,
    speaker: Option<&MemberName>,
    claim: &LedgerClaim,
    until: Option<Timestamp>,
) -> Result<EvidenceAnswer> {
    let end = until.unwrap_or_else(Timestamp::now);
    let (log, start) = (ledger.log(None, MAX_EVENTS)?, end.checked_sub(LOOKBACK).unwrap_or(end));
    let oldest = log.items.first().map(|entry| entry.time);
    let is_log_complete =
        oldest.is_some_and(|time| time <= start || (log.total <= MAX_EVENTS && time <= end));
    let is_theirs = |entry: &&LogEntry| {
        (start..=end).contains(&entry.time) && speaker.is_none_or(|name| *name == entry.actor)
    };
    let theirs = log.items.iter().rev().filter(is_theirs);
    let kinds: &[&str] = match (claim.action, speaker) {
        (LedgerAction::Sent, _) if is_log_complete && let Some(to) = &claim.to => {
            let Ok(to) = ledger.team()?.recipient(to).map(|member| member.name.clone()) else {
                return Ok(EvidenceAnswer::Unknown);
            };
            for action in actions(ledger, theirs, NOTIFYING) {
                let reaches = match action? {
                    Action::Send { content } => content.to == to,
                    Action::Route { to: routed_to, .. } => routed_to == to,
                    // An event that names no one item, such as a batch of orders, could be for anyone.
                    other => subject_of(ledger, &other).is_none_or(|item| concerns(&item, &to)),
                };
                if reaches {
                    return Ok(EvidenceAnswer::Confirmed);
                }
            }
            let from = speaker.map_or("anyone", MemberName::as_str);
            let actual = format!("the ledger has no message from {from} to {to} in the day before");
            return Ok(EvidenceAnswer::Denied(actual));
        }
        (LedgerAction::Approved, Some(_)) => &["ask", "force"],
        (LedgerAction::Verified | LedgerAction::Landed, Some(_)) => &["claim", "submit", "order"],
        _ => return Ok(EvidenceAnswer::Unknown),
    };
    // The claim may be about any of the speaker's latest items, so one match is enough.
    let latest = actions(ledger, theirs, kinds).take(10).collect::<Result<Vec<_>>>()?;
    let items: Vec<Item> = latest.iter().filter_map(|action| subject_of(ledger, action)).collect();
    let mut answers =
        items.iter().map(|item| check_item(ledger, claim, item, until)).collect::<Result<Vec<_>>>()?;
    let best = answers.iter().position(|answer| !matches!(answer, EvidenceAnswer::Denied(_)));
    Ok(if answers.is_empty() { EvidenceAnswer::Unknown } else { answers.swap_remove(best.unwrap_or(0)) })
}
