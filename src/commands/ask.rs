//! `foil ask` and `foil approved`.

use counterfoil_core::approval;
use counterfoil_model::item::Item;
use counterfoil_model::request::State;

use super::prelude::*;
use crate::view::mail::RequestDetail;
use crate::view::order::OrderRef;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("request").required(true).multiple(true))]
pub struct Ask {
    /// The order whose Files you want to extend [default: the one you are working on]
    #[arg(requires = "scope")]
    id: Option<String>,
    /// What you want to do, and why
    #[arg(short, long, value_name = "TEXT", group = "request", allow_hyphen_values = true)]
    message: Option<String>,
    /// The exact command that you want to run, once
    #[arg(long, value_name = "CMD", group = "request", conflicts_with = "scope")]
    command: Option<String>,
    /// A path to add to the order's Files, from the repository's root
    #[arg(long, value_name = "PATH", group = "request")]
    scope: Vec<String>,
}

impl Ask {
    pub fn run(&self, context: &Context) -> Result<Reply<RequestDetail>> {
        let (session, note) = (context.session()?, self.message.as_deref().unwrap_or(""));
        let request = if self.scope.is_empty() {
            recorded!(approval::ask(session, note, self.command.as_deref())?)
        } else {
            let order = self.id.as_ref().map(|id| lookup::find_order(session, id)).transpose()?;
            recorded!(approval::ask_for_scope(session, order, &self.scope, note)?)
        };
        let (id, to) = (&request.id, &request.to);
        let text = format!("asked {to}: {id}\nnext: foil wait {id}, then foil approved {id}");
        Ok(Reply { text, ..view::mail::request(&request) })
    }
}

#[derive(clap::Args)]
pub struct Approved {
    /// A request, or an order
    id: String,
    /// Also require that the approval names exactly this command
    #[arg(long, value_name = "CMD")]
    command: Option<String>,
    /// Consume the approval, so that it cannot be used twice
    #[arg(long = "use")]
    consume: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Approval {
    #[serde(flatten)]
    subject: Either<OrderRef, RequestDetail>,
    approved: bool,
}

impl Approved {
    pub fn run(&self, context: &Context) -> Result<Reply<Approval>> {
        let session = context.session()?;
        let item = lookup::find(session, &self.id)?;
        if let Item::Order(order) = &item {
            let approval = approval::approval_of(session, order)?.filter(|_| self.command.is_none());
            let (exit, words) = match approval {
                Some(mark) => (0, format!("was approved by {}", view::attribution(mark))),
                None if order.hold.is_some() => (3, "is waiting for the operator's answer".into()),
                None => (1, "has no approval".into()),
            };
            let output = Approval { subject: Either::Left((&**order).into()), approved: exit == 0 };
            return Ok(Reply::new(output, format!("{} {words}", order.id)).exit(exit));
        }
        let (request, state) =
            approval::check_request(session, item.id(), self.command.as_deref(), self.consume)?;
        let (exit, summary) = match state {
            None => (1, "not approved: that request is for something else"),
            Some(State::Approved) if self.consume => (0, "approved, and now used"),
            Some(State::Approved) => (0, "approved"),
            Some(State::Waiting) => (3, "not approved: nobody has answered yet"),
            Some(State::Used) => (1, "not approved: the approval has been used"),
            Some(State::Denied | State::Cancelled) => (1, "not approved"),
        };
        let mut reply = view::mail::request(&request).exit(exit);
        reply.text = format!("{summary}\n{}", reply.text);
        Ok(reply.map(|request| Approval { subject: Either::Right(request), approved: exit == 0 }))
    }
}
