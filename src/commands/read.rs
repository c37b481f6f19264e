//! `foil read` and `foil done`.

use counterfoil_core::mail::Attached;
use counterfoil_core::{mail, orders, requests};
use counterfoil_model::id::{CommitId, abbreviate, sha256};
use counterfoil_model::item::Item;
use counterfoil_model::order::Order;

use super::prelude::*;
use crate::view::finding::TestEvidence;
use crate::view::mail::{MessageDetail, RequestDetail};
use crate::view::order::OrderRef;
use crate::view::quoted;

#[derive(clap::Args)]
pub struct Read {
    /// An id, or the ledger path of a message, an order, an attachment or a report
    #[arg(value_name = "ID|PATH")]
    what: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[allow(clippy::large_enum_variant)]
pub enum Content {
    Message(MessageDetail),
    Order {
        #[serde(flatten)]
        order: OrderRef,
        from: MemberName,
        to: Option<MemberName>,
        subject: String,
        time: Time,
        /// A script used the operator's key
        unattended: bool,
        body: String,
        attachments: Vec<Attached>,
        files: Vec<String>,
        ledger_commit: CommitId,
        changed_inputs: Vec<String>,
        /// How the Inputs have changed
        diff: String,
        repinned: bool,
        findings: Vec<Finding>,
        #[serde(flatten)]
        evidence: TestEvidence,
        /// The digest of its sealed tests
        sealed: Option<String>,
    },
    Request {
        #[serde(flatten)]
        request: RequestDetail,
        attachments: Vec<Attached>,
    },
    File {
        id: Id,
        from: Option<String>,
        path: String,
        sha256: String,
        body: String,
        attachments: Vec<Attached>,
    },
}

impl Read {
    pub fn run(&self, context: &Context) -> Result<Reply<Content>> {
        let session = context.session()?;
        match mail::locate(session, &self.what)? {
            (item, Some(path)) => file(session, &item, &path),
            (Item::Order(found), _) => order(session, *found),
            (Item::Request(request), _) => {
                let reply = view::mail::request(&requests::verified(session, &request.id)?);
                Ok(reply.map(|request| Content::Request { request, attachments: Vec::new() }))
            }
            (Item::Message(message), _) => {
                let shown = mail::read(session, message.id())?;
                let message = &shown.message;
                let is_mine = message.is_open() && message.content.to == session.actor()?.name;
                let (id, from) = (message.id(), &message.sent.by);
                let next = format!("next: foil send {from} --reply-to {id} -m TEXT, or foil done {id}");
                Ok(view::mail::detail(shown).map(Content::Message).lines(is_mine.then_some(next)))
            }
        }
    }
}

/// An attachment or a report, exactly as it was pinned.
fn file(session: &Session, item: &Item, path: &str) -> Result<Reply<Content>> {
    let bytes = session.file(path)?;
    let body = String::from_utf8_lossy(&bytes).into_owned();
    let output = Content::File {
        id: item.id().clone(),
        from: path.split('/').nth(1).map(Into::into),
        path: path.into(),
        sha256: sha256(&bytes),
        body: body.clone(),
        attachments: Vec::new(),
    };
    Ok(Reply { bytes: Some(bytes), ..Reply::data(output, body) })
}

fn order(session: &Session, order: Order) -> Result<Reply<Content>> {
    let shown = orders::read(session, order)?;
    let (order, id) = (&shown.order, &shown.order.id);
    let mut text = format!("{id} order, {}: {}\n", order.state, view::brief(&order.spec.title));
    text += &field("from", view::attribution(order.amended.as_ref().unwrap_or(&order.filed)));
    text += &field("signed", format!("in ledger commit {}", abbreviate(&shown.commit)));
    // An approved request widens Files without changing the text.
    text += &field(
        "files",
        if order.spec.is_research() { "none".into() } else { one_line(&order.spec.files.join(", "), 1000) },
    );
    if !order.moved.note.is_empty() {
        text += &field(&order.state.to_string(), format!("by {}", view::attribution(&order.moved)));
    }
    text += &quoted(&shown.body);
    if !shown.changed_inputs.is_empty() {
        let pinned = if shown.repinned { "; they have been pinned again" } else { "" };
        let paths = one_line(&shown.changed_inputs.join(", "), 500);
        text += &format!("Inputs changed since the order{pinned}: {paths}\n{}", quoted(&shown.diff));
    }
    if order.spec.sealed.is_some() {
        text += "sealed tests are added to the work and must pass; you are told only which fail\n";
    }
    text += &view::order::proved(order);
    text += &view::finding::list(&order.findings());
    if order.state == OrderState::InReview {
        text += &format!("the change and the verdict: foil show {id}\n");
    }
    let output = Content::Order {
        order: order.into(),
        from: order.author().clone(),
        to: order.to.clone(),
        subject: order.spec.title.clone(),
        time: Time(order.filed.time),
        unattended: order.filed.unattended,
        body: shown.body,
        attachments: Vec::new(),
        files: order.spec.files.clone(),
        ledger_commit: shown.commit,
        changed_inputs: shown.changed_inputs,
        diff: shown.diff,
        repinned: shown.repinned,
        findings: order.findings(),
        evidence: view::order::evidence(order),
        sealed: order.spec.sealed.clone(),
    };
    Ok(Reply::new(output, text))
}

#[derive(clap::Args)]
pub struct Done {
    /// The message
    id: String,
    /// A note for the sender
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
}

impl Done {
    pub fn run(&self, context: &Context) -> Result<Reply<ItemRow>> {
        let session = context.session()?;
        let (item, note) = (mail::locate(session, &self.id)?.0, self.message.as_deref().unwrap_or(""));
        let message = recorded!(mail::close(session, item.id(), note)?);
        Ok(view::step(&message.into()))
    }
}
