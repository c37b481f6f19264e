//! Messages and requests.

use counterfoil_core::mail::MessageView;
use counterfoil_ledger::keys::fingerprint;
use counterfoil_model::describe;
use counterfoil_model::event::RequestKind;
use counterfoil_model::id::abbreviate;
use counterfoil_model::message::Message;
use counterfoil_model::request::Request;
use counterfoil_model::text::one_line;
use serde_json::json;

use super::{by, clock, field, mark_json, marked, quoted};
use crate::reply::Reply;

/// Who sent it, and what has become of it.
pub fn envelope(message: &Message) -> Reply {
    let (letter, sent) = (&message.content, &message.sent);
    let mut text = format!("{} message, {}: {}\n", letter.id, message.state, one_line(&letter.subject, 300));
    text += &match &message.imported {
        Some(source) => {
            let (from, source) = (one_line(&message.from, 40), one_line(source, 200));
            field(
                "from",
                format!("unverified: claims to be \"{from}\"; imported by {} from {source}", by(sent)),
            )
        }
        None => field("from", format!("{} at {}", by(sent), clock(sent.time))),
    };
    text += &field("to", format!("{}{}", letter.to, if letter.fyi { " (needs only reading)" } else { "" }));
    text.extend(letter.reply_to.as_ref().map(|earlier| field("reply to", earlier.short())));
    let json = json!({
        "id": letter.id, "kind": "message", "state": message.state, "from": message.from, "to": letter.to,
        "subject": letter.subject, "time": sent.time, "unattended": sent.unattended, "fyi": letter.fyi,
        "verified": message.imported.is_none(), "imported_from": message.imported, "pointer": message.pointer(),
        "path": letter.text, "reply_to": letter.reply_to, "thread": message.thread, "reply": message.reply,
        "read": message.read.as_ref().map(|receipt| json!({
            "by": receipt.mark.by, "time": receipt.mark.time, "key": fingerprint(&receipt.key),
        })),
        "closed": message.closed.as_ref().map(mark_json),
    });
    let reply = Reply::new(json, text);
    if message.imported.is_some() { reply.with("unverified", true) } else { reply }
}

/// What a sender wants to know.
pub fn tracking(message: &Message) -> Reply {
    let mut reply = envelope(message);
    reply.text += &field(
        "read",
        match &message.read {
            Some(receipt) => format!("by {}, with key {}", marked(&receipt.mark), fingerprint(&receipt.key)),
            None => "not yet".into(),
        },
    );
    reply.text.extend(
        message.closed.as_ref().map(|mark| field(&message.state.to_string(), format!("by {}", marked(mark)))),
    );
    reply.text += &field("pointer", message.pointer());
    reply
}

pub fn letter(reading: &MessageView) -> Reply {
    let mut reply = envelope(&reading.message);
    let head = reading.message.content.head.as_ref();
    let mut text =
        field("signed", format!("by {} in ledger commit {}", reading.key, abbreviate(&reading.commit)));
    text.extend(head.map(|head| {
        let branch =
            head.branch.as_deref().map(|branch| format!(" on {}", one_line(branch, 80))).unwrap_or_default();
        let since = reading.moved.as_ref().map(|moved| match &moved.to {
            Some(to) => {
                format!(", which has since moved to {}: this message says nothing of that", to.short())
            }
            None => ", which has since been moved or deleted".into(),
        });
        let place =
            if reading.is_from_elsewhere { ", on another machine, where it may have moved" } else { "" };
        field("commit", format!("{}{branch}{place}{}", head.commit.short(), since.unwrap_or_default()))
    }));
    for file in &reading.attachments {
        let now = match file.now {
            "same" | "unknown" => "",
            "changed" => "; the file has changed since",
            _ => "; the file is missing now",
        };
        text += &field("attached", format!("{} ({} bytes{now})", one_line(&file.path, 200), file.size));
        text += &field("", format!("as it was sent: foil read {}", file.copy));
    }
    reply.text += &format!("{text}{}", quoted(&reading.body));
    reply
        .with("body", &reading.body)
        .with("attachments", &reading.attachments)
        .with("commit", head.map(|head| &head.commit))
        .with("moved", &reading.moved)
        .with("from_elsewhere", reading.is_from_elsewhere)
        .with("ledger_commit", &reading.commit)
        .with("key", &reading.key)
}

pub fn request(request: &Request) -> Reply {
    let (command, order, paths) = match &request.kind {
        RequestKind::Permission { command, then } => {
            (command.as_ref(), then.as_ref().map(|then| &then.order), None)
        }
        RequestKind::Scope { order, paths } => (None, Some(order), Some(paths)),
        RequestKind::Act { .. } | RequestKind::Unknown(_) => (None, None, None),
    };
    let what = describe::request(request);
    let mut text = format!("{} request, {}\n", request.id, request.state);
    text += &field("from", format!("{} at {}", by(&request.asked), clock(request.asked.time)));
    text += &field("to", &request.to);
    text.extend(request.answer.as_ref().map(|mark| field("answered", format!("by {}", marked(mark)))));
    text.extend(request.used.as_ref().map(|mark| field("used", format!("by {}", marked(mark)))));
    let json = json!({
        "id": request.id, "kind": "request", "state": request.state, "from": request.asked.by, "to": request.to,
        "time": request.asked.time, "subject": one_line(&what, 300), "body": what, "command": command, "order": order,
        "paths": paths, "answer": request.answer.as_ref().map(mark_json), "used": request.used.as_ref().map(mark_json),
    });
    Reply::new(json, text + &quoted(&what))
}
