//! `foil ask` and `foil approved`.

use counterfoil_core::{approval, requests};
use counterfoil_ledger::lookup;
use counterfoil_model::error::Result;
use counterfoil_model::event::RequestKind;
use counterfoil_model::item::Item;
use counterfoil_model::request::State;
use serde_json::json;

use crate::context::Context;
use crate::reply::Reply;
use crate::view;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("wish").required(true).multiple(true))]
pub struct Ask {
    /// The order whose Files are to widen [default: the one that you work on]
    #[arg(requires = "scope")]
    id: Option<String>,
    /// What you want to do, and why
    #[arg(short, long, value_name = "TEXT", group = "wish", allow_hyphen_values = true)]
    message: Option<String>,
    /// The exact command that you want to run, once
    #[arg(long, value_name = "CMD", group = "wish", conflicts_with = "scope")]
    command: Option<String>,
    /// A path to add to the order's Files, from the repository's root
    #[arg(long, value_name = "PATH", group = "wish")]
    scope: Vec<String>,
}

impl Ask {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let (session, note) = (context.session()?, self.message.as_deref().unwrap_or(""));
        let request = if self.scope.is_empty() {
            view::recorded!(approval::ask(session, note, self.command.as_deref())?)
        } else {
            view::recorded!(approval::ask_for_scope(
                session,
                self.id.as_ref().map(|id| lookup::find_order(session, id)).transpose()?,
                &self.scope,
                note,
            )?)
        };
        let (id, to) = (&request.id, &request.to);
        let text = format!("asked {to}: {id}\nnext: foil wait {id}, then foil approved {id}");
        Ok(Reply::new(view::mail::request(&request).json, text))
    }
}

#[derive(clap::Args)]
pub struct Approved {
    /// A request, or an order
    id: String,
    /// Also require that the approval names exactly this command
    #[arg(long, value_name = "CMD")]
    command: Option<String>,
    /// Use the approval up, so that it cannot serve twice
    #[arg(long = "use")]
    spend: bool,
}

impl Approved {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let session = context.session()?;
        let item = lookup::find(session, &self.id)?;
        if let Item::Order(order) = &item {
            let approval = approval::approval_of(session, order)?.filter(|_| self.command.is_none());
            let (exit, words) = match approval {
                Some(mark) => (0, format!("was approved by {}", view::marked(mark))),
                None if order.hold.is_some() => (3, "waits for the operator's answer".into()),
                None => (1, "carries no approval".into()),
            };
            let json =
                json!({ "id": order.id, "kind": "order", "state": order.state, "approved": exit == 0 });
            return Ok(Reply::new(json, format!("{} {words}", order.id)).exit(exit));
        }
        let request = requests::verified(session, item.id())?;
        let names_it = self.command.as_ref().is_none_or(|command| {
            request.kind == RequestKind::Permission { command: Some(command.trim().into()), then: None }
        });
        let (exit, words) = match request.state {
            _ if !names_it => (1, "not approved: that request names something else"),
            State::Approved => (0, "approved"),
            State::Waiting => (3, "not approved: nobody has answered yet"),
            State::Used => (1, "not approved: the approval has been used"),
            State::Denied | State::Cancelled => (1, "not approved"),
        };
        let may_repeat = request.state == State::Used && context.caller.idempotency_key.is_some();
        let spends = self.spend && names_it && (exit == 0 || may_repeat);
        let (request, exit, words) = if spends {
            (approval::consume(session, &request.id)?, 0, "approved, and now used")
        } else {
            (request, exit, words)
        };
        let shown = view::mail::request(&request);
        Ok(Reply::new(shown.json, words).line(shown.text).with("approved", exit == 0).exit(exit))
    }
}
