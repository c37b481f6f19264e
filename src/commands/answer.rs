//! `foil approve` and `foil deny`.

use counterfoil_core::approval;
use counterfoil_model::event::RequestKind;
use counterfoil_model::item::Item;

use super::prelude::*;

#[derive(clap::Args)]
pub struct Answer {
    /// A request, or an order that was forced, that the gate halted, or that left unpassed work on the target
    id: String,
    /// A note for whoever asked
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
}

type Answered = Either<OrderOutcome, ItemRow>;

impl Answer {
    pub fn approve(&self, context: &Context) -> Result<Reply<Answered>> {
        self.run(context.session()?, true)
    }

    pub fn deny(&self, context: &Context) -> Result<Reply<Answered>> {
        self.run(context.session()?, false)
    }

    fn run(&self, session: &Session, approve: bool) -> Result<Reply<Answered>> {
        let note = self.message.as_deref().unwrap_or("");
        let item = approval::answer(session, &lookup::find(session, &self.id)?, approve, note)?;
        let reply = view::step(&item).map(Either::Right);
        Ok(match &item {
            Item::Order(order) => view::order::outcome(session, order).map(Either::Left).exit(0),
            Item::Request(request)
                if approve && let RequestKind::Permission { then: Some(then), .. } = &request.kind =>
            {
                reply.line(format!("next: foil land {} runs it", then.order))
            }
            _ => reply,
        })
    }
}
