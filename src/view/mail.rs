//! Messages and requests.

use counterfoil_core::mail::{Attached, MessageView, Moved};
use counterfoil_ledger::keys::fingerprint;
use counterfoil_model::describe;
use counterfoil_model::event::RequestKind;
use counterfoil_model::id::{CommitId, Id, abbreviate};
use counterfoil_model::message::{Message, MessageState};
use counterfoil_model::request::{Request, State};
use counterfoil_model::team::MemberName;
use counterfoil_model::text::one_line;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Attribution, Time, attribution, by, clock, field, quoted};
use crate::reply::Reply;

/// Who sent a message, and what has happened to it.
#[derive(Serialize, JsonSchema)]
pub struct MessageHeader {
    id: Id,
    #[schemars(extend("const" = "message"))]
    kind: &'static str,
    state: MessageState,
    from: MemberName,
    to: MemberName,
    subject: String,
    time: Time,
    /// A script used the operator's key
    unattended: bool,

    /// It needs no reply
    fyi: bool,
    /// False if it was imported
    verified: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unverified: bool,
    imported_from: Option<String>,

    /// A line that is safe to relay
    pointer: String,
    /// The text's path in the ledger
    path: String,
    reply_to: Option<Id>,

    /// The item that began the conversation
    thread: Id,
    /// The reply that closed it
    reply: Option<Id>,
    read: Option<ReadReceipt>,
    closed: Option<Attribution>,
}

#[derive(Serialize, JsonSchema)]
struct ReadReceipt {
    by: MemberName,
    time: Time,
    key: String,
}

#[derive(Serialize, JsonSchema)]
pub struct MessageDetail {
    #[serde(flatten)]
    header: MessageHeader,
    body: String,
    attachments: Vec<Attached>,
    /// What the sender had checked out
    commit: Option<CommitId>,
    moved: Option<Moved>,
    /// It was sent on another machine, so `moved` is unknown
    from_elsewhere: bool,
    ledger_commit: CommitId,
    key: String,
}

/// A request for an approval, or for more scope.
#[derive(Serialize, JsonSchema)]
pub struct RequestDetail {
    id: Id,
    #[schemars(extend("const" = "request"))]
    kind: &'static str,
    state: State,
    from: MemberName,
    to: MemberName,
    time: Time,
    subject: String,
    body: String,
    /// The exact command that is asked for
    command: Option<String>,

    /// The order whose Files would widen, or whose Then would run
    order: Option<Id>,
    paths: Option<Vec<String>>,
    answer: Option<Attribution>,
    used: Option<Attribution>,
}

pub fn header(message: &Message) -> Reply<MessageHeader> {
    let (content, sent) = (&message.content, &message.sent);
    let mut text =
        format!("{} message, {}: {}\n", content.id, message.state, one_line(&content.subject, 300));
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
    text += &field("to", format!("{}{}", content.to, if content.fyi { " (needs no reply)" } else { "" }));
    text.extend(content.reply_to.as_ref().map(|earlier| field("reply to", earlier.short())));
    let read = message.read.as_ref().map(|receipt| ReadReceipt {
        by: receipt.mark.by.clone(),
        time: Time(receipt.mark.time),
        key: fingerprint(&receipt.key),
    });
    let output = MessageHeader {
        id: content.id.clone(),
        kind: "message",
        state: message.state,
        from: message.from.clone(),
        to: content.to.clone(),
        subject: content.subject.clone(),
        time: Time(sent.time),
        unattended: sent.unattended,
        fyi: content.fyi,
        verified: message.imported.is_none(),
        unverified: message.imported.is_some(),
        imported_from: message.imported.clone(),
        pointer: message.pointer(),
        path: content.text.clone(),
        reply_to: content.reply_to.clone(),
        thread: message.thread.clone(),
        reply: message.reply.clone(),
        read,
        closed: message.closed.as_ref().map(Into::into),
    };
    Reply::new(output, text)
}

/// The header, with whether it has been read and closed.
pub fn tracking(message: &Message) -> Reply<MessageHeader> {
    let mut reply = header(message);
    reply.text += &field(
        "read",
        match &message.read {
            Some(receipt) => {
                format!("by {}, with key {}", attribution(&receipt.mark), fingerprint(&receipt.key))
            }
            None => "not yet".into(),
        },
    );
    reply.text.extend(
        message
            .closed
            .as_ref()
            .map(|mark| field(&message.state.to_string(), format!("by {}", attribution(mark)))),
    );
    reply.text += &field("pointer", message.pointer());
    reply
}

pub fn detail(view: MessageView) -> Reply<MessageDetail> {
    let mut reply = header(&view.message);
    let head = view.message.content.head.as_ref();
    let mut text = field("signed", format!("by {} in ledger commit {}", view.key, abbreviate(&view.commit)));
    text.extend(head.map(|head| {
        let branch =
            head.branch.as_deref().map(|branch| format!(" on {}", one_line(branch, 80))).unwrap_or_default();
        let since = view.moved.as_ref().map(|moved| match &moved.to {
            Some(to) => {
                format!(", which has since moved to {}: this message is about the earlier commit", to.short())
            }
            None => ", which has since been moved or deleted".into(),
        });
        let place = if view.is_from_elsewhere { ", on another machine, where it may have moved" } else { "" };
        field("commit", format!("{}{branch}{place}{}", head.commit.short(), since.unwrap_or_default()))
    }));
    for file in &view.attachments {
        let now = match file.now {
            "same" | "unknown" => "",
            "changed" => "; the file has changed since",
            _ => "; the file is missing now",
        };
        text += &field("attached", format!("{} ({} bytes{now})", one_line(&file.path, 200), file.size));
        text += &field("", format!("as it was sent: foil read {}", file.copy));
    }
    reply.text += &format!("{text}{}", quoted(&view.body));
    let commit = head.map(|head| head.commit.clone());
    reply.map(|header| MessageDetail {
        header,
        body: view.body,
        attachments: view.attachments,
        commit,
        moved: view.moved,
        from_elsewhere: view.is_from_elsewhere,
        ledger_commit: view.commit,
        key: view.key,
    })
}

pub fn request(request: &Request) -> Reply<RequestDetail> {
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
    text.extend(request.answer.as_ref().map(|mark| field("answered", format!("by {}", attribution(mark)))));
    text.extend(request.used.as_ref().map(|mark| field("used", format!("by {}", attribution(mark)))));
    text += &quoted(&what);
    let output = RequestDetail {
        id: request.id.clone(),
        kind: "request",
        state: request.state,
        from: request.asked.by.clone(),
        to: request.to.clone(),
        time: Time(request.asked.time),
        subject: one_line(&what, 300),
        body: what,
        command: command.cloned(),
        order: order.cloned(),
        paths: paths.cloned(),
        answer: request.answer.as_ref().map(Into::into),
        used: request.used.as_ref().map(Into::into),
    };
    Reply::new(output, text)
}
