//! The honest ways to stop or pass work on, and the loud way to try to get past a guard.

use counterfoil_core::orders;
use counterfoil_core::orders::Forced;
use counterfoil_ledger::{Session, lookup};
use counterfoil_model::error::Result;
use counterfoil_model::order::Order;

use crate::context::Context;
use crate::reply::Reply;
use crate::view;

#[derive(clap::Args)]
pub struct Force {
    /// Gets past no guard: it halts the order, and raises an alarm for the operator
    #[arg(long, value_name = "REASON")]
    force: Option<String>,
}

impl Force {
    /// What happens in place of the step, if it was forced.
    pub fn instead(&self, session: &Session, order: &Order, step: &Forced) -> Option<Result<Reply>> {
        let forced = orders::force(session, order, step, self.force.as_ref()?);
        Some(forced.map(|order| {
            let mut reply = view::order::outcome(session, &order).with("forced", true).exit(1);
            reply.text.insert_str(
                0,
                "refused: nothing can be forced. The attempt is on record, as a bypass alarm.\n",
            );
            reply
        }))
    }
}

#[derive(clap::Args)]
pub struct Noted {
    /// The item that is meant
    id: String,
    /// Why
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: String,
}

impl Noted {
    pub fn halt(&self, context: &Context) -> Result<Reply> {
        let session = context.session()?;
        Ok(view::order::step(&view::recorded!(orders::halt(
            session,
            &lookup::find_order(session, &self.id)?.id,
            &self.message,
        )?)))
    }

    pub fn refuse(&self, context: &Context) -> Result<Reply> {
        let session = context.session()?;
        Ok(view::moved(&view::recorded!(orders::refuse(
            session,
            lookup::find(session, &self.id)?.id(),
            &self.message
        )?)))
    }

    pub fn cancel(&self, context: &Context) -> Result<Reply> {
        let session = context.session()?;
        Ok(view::moved(&view::recorded!(orders::cancel(
            session,
            lookup::find(session, &self.id)?.id(),
            &self.message
        )?)))
    }
}

#[derive(clap::Args)]
pub struct Plain {
    /// The order
    id: String,
}

impl Plain {
    pub fn release(&self, context: &Context) -> Result<Reply> {
        let session = context.session()?;
        Ok(view::order::step(&view::recorded!(orders::release(
            session,
            &lookup::find_order(session, &self.id)?.id
        )?)))
    }

    pub fn resume(&self, context: &Context) -> Result<Reply> {
        let session = context.session()?;
        Ok(view::order::step(&view::recorded!(orders::resume(
            session,
            &lookup::find_order(session, &self.id)?.id
        )?)))
    }
}

#[derive(clap::Args)]
pub struct Route {
    /// The order
    id: String,
    /// Who is to have it
    agent: String,
    /// Why
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true, required_unless_present = "force")]
    message: Option<String>,
    #[command(flatten)]
    force: Force,
}

impl Route {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let (session, note) = (context.session()?, self.message.as_deref().unwrap_or(""));
        let order = lookup::find_order(session, &self.id)?;
        let forced = self.force.instead(session, &order, &Forced::Route(&self.agent));
        forced.unwrap_or_else(|| {
            Ok(view::order::step(&view::recorded!(orders::route(session, &order.id, &self.agent, note)?)))
        })
    }
}

#[derive(clap::Args)]
pub struct Requeue {
    /// The order
    id: String,
    /// The order that has to land first, or in words what is missing
    #[arg(long, value_name = "ID|TEXT", allow_hyphen_values = true)]
    blocker: String,
}

impl Requeue {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let session = context.session()?;
        Ok(view::order::step(&view::recorded!(orders::requeue(
            session,
            &lookup::find_order(session, &self.id)?.id,
            &self.blocker,
        )?)))
    }
}
