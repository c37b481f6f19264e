//! `foil read` and `foil done`.

use counterfoil_core::{mail, orders, requests};
use counterfoil_ledger::Session;
use counterfoil_model::error::Result;
use counterfoil_model::id::{abbreviate, sha256};
use counterfoil_model::item::Item;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::text::one_line;
use serde_json::json;

use crate::context::Context;
use crate::reply::Reply;
use crate::view::{self, field, quoted};

#[derive(clap::Args)]
pub struct Read {
    /// An id, or the ledger path of a message, an order, an attachment or a report
    #[arg(value_name = "ID|PATH")]
    what: String,
}

impl Read {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let session = context.session()?;
        match mail::locate(session, &self.what)? {
            (item, Some(path)) => file(session, &item, &path),
            (Item::Order(found), _) => order(session, *found),
            (Item::Request(request), _) => {
                Ok(view::mail::request(&requests::verified(session, &request.id)?)
                    .with("attachments", json!([])))
            }
            (Item::Message(message), _) => {
                let reading = mail::read(session, message.id())?;
                let (reply, message) = (view::mail::letter(&reading), &reading.message);
                let is_mine = message.is_open() && message.content.to == session.actor()?.name;
                let (id, from) = (message.id(), &message.sent.by);
                let next = format!("next: foil send {from} --reply-to {id} -m TEXT, or foil done {id}");
                Ok(if is_mine { reply.line(next) } else { reply })
            }
        }
    }
}

/// An attachment or a report, exactly as it was pinned.
fn file(session: &Session, item: &Item, path: &str) -> Result<Reply> {
    let bytes = session.file(path)?;
    let body = String::from_utf8_lossy(&bytes).into_owned();
    let from = path.split('/').nth(1);
    let json = json!({ "id": item.id(), "from": from, "path": path, "sha256": sha256(&bytes), "body": body, "attachments": [] });
    Ok(Reply { bytes: Some(bytes), ..Reply::data(json, body) })
}

fn order(session: &Session, order: Order) -> Result<Reply> {
    let reading = orders::read(session, order)?;
    let (order, id) = (&reading.order, &reading.order.id);
    let mut text = format!("{id} order, {}: {}\n", order.state, view::brief(&order.spec.title));
    text += &field("from", view::marked(order.amended.as_ref().unwrap_or(&order.filed)));
    text += &field("signed", format!("in ledger commit {}", abbreviate(&reading.commit)));
    // An approved request widens Files without changing the text.
    text += &field(
        "files",
        if order.spec.is_research() { "none".into() } else { one_line(&order.spec.files.join(", "), 1000) },
    );
    if !order.moved.note.is_empty() {
        text += &field(&order.state.to_string(), format!("by {}", view::marked(&order.moved)));
    }
    text += &quoted(&reading.body);
    if !reading.changed_inputs.is_empty() {
        let pinned = if reading.repinned { "; they are now pinned anew" } else { "" };
        let paths = one_line(&reading.changed_inputs.join(", "), 500);
        text += &format!("Inputs changed since the order{pinned}: {paths}\n{}", quoted(&reading.diff));
    }
    if order.spec.sealed.is_some() {
        text += "sealed tests are laid over the work and have to pass; you are told only which fail\n";
    }
    text += &view::order::proved(order);
    text += &view::finding::list(&order.findings());
    if order.state == OrderState::InReview {
        text += &format!("the change and the verdict: foil show {id}\n");
    }
    let json = json!({
        "id": id, "kind": "order", "state": order.state, "from": order.author(), "to": order.to,
        "subject": order.spec.title, "time": order.filed.time, "unattended": order.filed.unattended,
        "body": reading.body, "attachments": [], "files": order.spec.files, "ledger_commit": reading.commit,
        "changed_inputs": reading.changed_inputs, "diff": reading.diff, "repinned": reading.repinned,
        "findings": order.findings(), "sealed": order.spec.sealed,
    });
    Ok(Reply::new(view::order::with_proved(json, order), text))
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
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let session = context.session()?;
        let message = view::recorded!(mail::close(
            session,
            mail::locate(session, &self.id)?.0.id(),
            self.message.as_deref().unwrap_or(""),
        )?);
        Ok(view::moved(&message.into()))
    }
}
