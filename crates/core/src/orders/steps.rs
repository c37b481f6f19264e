//! The steps of an order that need no gate: stopping it, passing it on, and forcing.

use counterfoil_ledger::ledger::wrong_kind;
use counterfoil_ledger::{Delivery, Session, append, lookup};
use counterfoil_local::StateKind;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::{Action, Blocker, ForcedStep};
use counterfoil_model::id::{self, Id, IdKind, sha256};
use counterfoil_model::item::Item;
use counterfoil_model::order::Order;
use serde_json::json;

use super::submit::SubmitOptions;
use super::{claim, submit};
use crate::target;

/// The step that `--force` was given to.
#[derive(Debug)]
pub enum Forced<'a> {
    Claim,
    Submit(SubmitOptions<'a>),
    Route(&'a str),
    Land,
}

/// The trimmed reason for a step that stops or redirects work. It must not be empty.
pub(crate) fn required_reason(note: &str) -> Result<String> {
    match note.trim() {
        "" => Err(Error::new(ErrorCode::NoReason, "the reason is empty").hint("say why in a few words")),
        note => Ok(note.into()),
    }
}

fn step(session: &Session, order: &Id, action: Action) -> Result<Delivery<Order>> {
    append::append_action(session, action)?.and_then(|event| {
        session.local.touch(StateKind::Freed, &event.actor);
        session.order(order)
    })
}

pub fn halt(session: &Session, id: &Id, note: &str) -> Result<Delivery<Order>> {
    step(session, id, Action::Halt { order: id.clone(), note: required_reason(note)? })
}

pub fn route(session: &Session, id: &Id, to: &str, note: &str) -> Result<Delivery<Order>> {
    let to = session.team()?.recipient(to)?.name.clone();
    step(session, id, Action::Route { order: id.clone(), to, note: required_reason(note)? })
}

/// `blocker` is an order's id, or free text.
pub fn requeue(session: &Session, id: &Id, blocker: &str) -> Result<Delivery<Order>> {
    let word = blocker.trim();
    let is_id = IdKind::of(word) == Some(IdKind::Order) && word.len() >= id::MIN_TYPED && !word.contains(' ');
    let blocker = if is_id {
        Blocker::Order(lookup::find_order(session, word)?.id)
    } else {
        Blocker::Note(required_reason(word)?)
    };
    step(session, id, Action::Requeue { order: id.clone(), blocker })
}

pub fn release(session: &Session, id: &Id) -> Result<Delivery<Order>> {
    step(session, id, Action::Release { order: id.clone() })
}

pub fn resume(session: &Session, id: &Id) -> Result<Delivery<Order>> {
    step(session, id, Action::Resume { order: id.clone() })
}

/// Declines an order or a message.
pub fn refuse(session: &Session, id: &Id, note: &str) -> Result<Delivery<Item>> {
    if id.kind() == IdKind::Request {
        return Err(wrong_kind(id, IdKind::Message).hint(format!("foil deny {id}")));
    }
    append::append_action(session, Action::Refuse { subject: id.clone(), note: required_reason(note)? })?
        .and_then(|_| session.item(id))
}

/// Ends an order, or withdraws a request.
pub fn cancel(session: &Session, id: &Id, note: &str) -> Result<Delivery<Item>> {
    if id.kind() == IdKind::Message {
        return Err(wrong_kind(id, IdKind::Order).hint("a message cannot be taken back: send another"));
    }
    let action = Action::Cancel { subject: id.clone(), note: required_reason(note)? };
    append::append_action(session, action)?.and_then(|_| {
        session.local.forget(id);
        session.item(id)
    })
}

/// Records the attempt and halts the order for the operator. It never performs the step.
pub fn force(session: &Session, order: &Order, forced: &Forced, why: &str) -> Result<Order> {
    let (identity, id, why) = (session.identity()?, &order.id, required_reason(why)?);
    let (step, report) = match forced {
        Forced::Claim => (ForcedStep::Claim { start: claim::start(session, Some(order))? }, None),
        Forced::Route(to) => (ForcedStep::Route { to: session.team()?.recipient(to)?.name.clone() }, None),
        Forced::Land => (ForcedStep::Land, None),
        Forced::Submit(options) => {
            let work =
                submit::collect_work(session, order, &submit::worktree_to_submit(session, order)?, options)?;
            target::pin(session, id.as_str(), &work.commit)?;
            (ForcedStep::Submit { work }, options.report)
        }
    };
    let intent = json!(["force", id, counterfoil_model::describe::step(&step), why, report.map(sha256)]);
    append::append(session, &identity, Some(&intent), &|draft| {
        let step = match (&step, forced) {
            (ForcedStep::Submit { work }, Forced::Submit(options)) => {
                ForcedStep::Submit { work: options.record(work, order, &identity.name, draft) }
            }
            _ => step.clone(),
        };
        Ok(Action::Force { order: id.clone(), step, reason: why.clone() })
    })?
    .recorded_or(ErrorCode::Forced)?;
    session.order(id)
}
