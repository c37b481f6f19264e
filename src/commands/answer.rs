//! `foil approve` and `foil deny`.

use counterfoil_core::approval;
use counterfoil_ledger::lookup;
use counterfoil_model::error::Result;
use counterfoil_model::event::RequestKind;
use counterfoil_model::item::Item;

use crate::context::Context;
use crate::reply::Reply;
use crate::view;

#[derive(clap::Args)]
pub struct Answer {
    /// A request, or an order that was forced, that the gate halted, or that left work on the target
    id: String,
    /// A note for whoever asked
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
}

impl Answer {
    pub fn run(&self, context: &Context, approve: bool) -> Result<Reply> {
        let session = context.session()?;
        Ok(
            match approval::answer(
                session,
                &lookup::find(session, &self.id)?,
                approve,
                self.message.as_deref().unwrap_or(""),
            )? {
                Item::Order(order) => view::order::outcome(session, &order).exit(0),
                Item::Request(request) => match &request.kind {
                    RequestKind::Permission { then: Some(then), .. } if approve => {
                        let next = format!("next: foil land {} runs it", then.order);
                        view::moved(&Item::Request(request)).line(next)
                    }
                    _ => view::moved(&Item::Request(request)),
                },
                other => view::moved(&other),
            },
        )
    }
}
