//! Reading requests, and verifying them against their signed events so that no approval depends on the index
//! alone.

use counterfoil_ledger::ledger::{index_mismatch, wrong_kind};
use counterfoil_ledger::{Ledger, keys};
use counterfoil_model::error::Result;
use counterfoil_model::event::{Action, RequestKind};
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::order::EventRef;
use counterfoil_model::request::Request;
use counterfoil_model::team::Member;
use counterfoil_model::{describe, request};

pub(crate) fn get(ledger: &Ledger, id: &Id) -> Result<Request> {
    ledger.item(id)?.into_request().ok_or_else(|| wrong_kind(id, IdKind::Request))
}

/// A request, with its text and any approval verified against their signed events.
pub fn verified(ledger: &Ledger, id: &Id) -> Result<Request> {
    let request = get(ledger, id)?;
    full_text(ledger, &request)?;
    if request.state == request::State::Approved
        && !is_approval_of(ledger, request.answer.as_ref().ok_or_else(index_mismatch)?, id)?
    {
        return Err(index_mismatch());
    }
    Ok(request)
}

/// The full text of a request, checked against its signed event.
pub(crate) fn full_text(ledger: &Ledger, request: &Request) -> Result<String> {
    let asked = ledger.signed_event(&request.asked.event)?.event;
    let (note, kind) = (request.asked.note.clone(), request.kind.clone());
    if asked.action != (Action::Ask { request: request.id.clone(), note, kind }) {
        return Err(index_mismatch());
    }
    // The thing being decided comes last, so that a long reason cannot scroll it out of sight.
    let (by, note) = (&asked.actor, &request.asked.note);
    let reason = if note.is_empty() { String::new() } else { format!("{by} says:\n{}", quoted(note)) };
    let subject = match &request.kind {
        RequestKind::Permission { command: None, .. } => return Ok(format!("{by} asks:\n{}", quoted(note))),
        RequestKind::Permission { command: Some(command), then } => {
            let lines = match command.lines().count() {
                1 => String::new(),
                lines => format!("That is one command of {lines} lines.\n"),
            };
            let location = then.as_ref().map_or(String::new(), |then| {
                format!(" with your credentials, as the Then of {} at {}", then.order, then.commit.short())
            });
            format!("{by} asks to run, once{location}:\n{}{lines}", quoted(command))
        }
        RequestKind::Scope { order, paths } => {
            format!("{by} asks to add to the Files of {order}:\n{}", quoted(&paths.join("\n")))
        }
        RequestKind::Act { act } => {
            let details = match &**act {
                Action::Amend { order, terms } => {
                    let then = terms.spec.then.as_deref().map(|command| {
                        format!("Once it has landed, this runs with your credentials:\n{}", quoted(command))
                    });
                    let sealed = match (ledger.order(order)?.spec.sealed, &terms.spec.sealed) {
                        (old, new) if old == *new => "",
                        (_, None) => "It drops the sealed tests.\n",
                        (_, Some(_)) => "It adds new sealed tests.\n",
                    };
                    let text = quoted(&String::from_utf8_lossy(&ledger.file(&terms.text)?));
                    text + sealed + &then.unwrap_or_default()
                }
                Action::Policy { value, .. } => quoted(value),
                Action::Enrol { member: Member { key, .. } } | Action::Rotate { key, .. } => {
                    format!("The key is {}\n", keys::fingerprint(key))
                }
                _ => String::new(),
            };
            format!("{by} asks you to {}\n{details}", describe::action(act))
        }
        RequestKind::Unknown(kind) => format!("{by} asks for:\n{}", quoted(&kind.to_string())),
    };
    Ok(reason + &subject)
}

/// Quotes an agent's text with a bar before each line, so that it cannot pass for Counterfoil's own.
pub(crate) fn quoted(text: &str) -> String {
    text.trim().lines().map(|line| format!("| {line}\n")).collect()
}

/// Whether the signed event approves `subject`.
pub(crate) fn is_approval_of(ledger: &Ledger, event: &EventRef, subject: &Id) -> Result<bool> {
    let action = ledger.signed_event(&event.event)?.event.action;
    Ok(matches!(action, Action::Answer { subject: answered, approve: true, .. } if answered == *subject))
}
