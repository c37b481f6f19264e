//! The commands that stop work or pass it on, and `--force`.

use counterfoil_core::orders;
use counterfoil_core::orders::Forced;
use counterfoil_model::item::Item;
use counterfoil_model::order::Order;

use super::prelude::*;

#[derive(clap::Args)]
pub struct Force {
    /// Ask the operator to allow this step; it halts the order and raises an alarm
    #[arg(long, value_name = "REASON")]
    force: Option<String>,
}

/// The output with --force, which halts the order.
#[derive(Serialize, JsonSchema)]
pub struct ForceRefused {
    #[serde(flatten)]
    outcome: OrderOutcome,
    #[schemars(extend("const" = true))]
    forced: bool,
}

pub type OrForced<T> = Either<T, ForceRefused>;

impl Force {
    /// Records the attempt if `--force` was given, and otherwise runs the step.
    pub fn or_run<T>(
        &self,
        session: &Session,
        order: &Order,
        step: &Forced,
        run: impl FnOnce() -> Result<Reply<T>>,
    ) -> Result<Reply<OrForced<T>>> {
        let Some(reason) = &self.force else { return Ok(run()?.map(Either::Left)) };
        let mut reply = view::order::outcome(session, &orders::force(session, order, step, reason)?).exit(1);
        reply
            .text
            .insert_str(0, "refused: nothing can be forced. The attempt is on record, as a bypass alarm.\n");
        Ok(reply.map(|outcome| Either::Right(ForceRefused { outcome, forced: true })))
    }
}

#[derive(clap::Args)]
pub struct WithReason {
    /// The order, message or request
    id: String,
    /// The reason
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: String,
}

type ItemStep = Either<OrderStep, ItemRow>;

fn item_step(item: &Item) -> Reply<ItemStep> {
    match item {
        Item::Order(order) => view::order::step(order).map(Either::Left),
        _ => view::step(item).map(Either::Right),
    }
}

impl WithReason {
    pub fn halt(&self, context: &Context) -> Result<Reply<OrderStep>> {
        let session = context.session()?;
        let order = lookup::find_order(session, &self.id)?;
        Ok(view::order::step(&recorded!(orders::halt(session, &order.id, &self.message)?)))
    }

    pub fn refuse(&self, context: &Context) -> Result<Reply<ItemStep>> {
        let session = context.session()?;
        let item = lookup::find(session, &self.id)?;
        Ok(item_step(&recorded!(orders::refuse(session, item.id(), &self.message)?)))
    }

    pub fn cancel(&self, context: &Context) -> Result<Reply<ItemStep>> {
        let session = context.session()?;
        let item = lookup::find(session, &self.id)?;
        Ok(item_step(&recorded!(orders::cancel(session, item.id(), &self.message)?)))
    }
}

#[derive(clap::Args)]
pub struct OrderId {
    /// The order
    id: String,
}

impl OrderId {
    pub fn release(&self, context: &Context) -> Result<Reply<OrderStep>> {
        let session = context.session()?;
        let order = lookup::find_order(session, &self.id)?;
        Ok(view::order::step(&recorded!(orders::release(session, &order.id)?)))
    }

    pub fn resume(&self, context: &Context) -> Result<Reply<OrderStep>> {
        let session = context.session()?;
        let order = lookup::find_order(session, &self.id)?;
        Ok(view::order::step(&recorded!(orders::resume(session, &order.id)?)))
    }
}

#[derive(clap::Args)]
pub struct Route {
    /// The order
    id: String,
    /// The agent to hand it to
    agent: String,
    /// The reason
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true, required_unless_present = "force")]
    message: Option<String>,
    #[command(flatten)]
    force: Force,
}

impl Route {
    pub fn run(&self, context: &Context) -> Result<Reply<OrForced<OrderStep>>> {
        let (session, note) = (context.session()?, self.message.as_deref().unwrap_or(""));
        let order = lookup::find_order(session, &self.id)?;
        self.force.or_run(session, &order, &Forced::Route(&self.agent), || {
            Ok(view::order::step(&recorded!(orders::route(session, &order.id, &self.agent, note)?)))
        })
    }
}

#[derive(clap::Args)]
pub struct Requeue {
    /// The order
    id: String,
    /// The order that has to land first, or a description of what is missing
    #[arg(long, value_name = "ID|TEXT", allow_hyphen_values = true)]
    blocker: String,
}

impl Requeue {
    pub fn run(&self, context: &Context) -> Result<Reply<OrderStep>> {
        let session = context.session()?;
        let order = lookup::find_order(session, &self.id)?;
        Ok(view::order::step(&recorded!(orders::requeue(session, &order.id, &self.blocker)?)))
    }
}
