//! `foil ready` and `foil claim`.

use std::path::PathBuf;

use counterfoil_core::orders;
use counterfoil_core::orders::Forced;
use counterfoil_model::id::IdKind;
use counterfoil_model::order::Order;

use super::prelude::*;
use super::step::{Force, OrForced};
use crate::view::order::OrderRow;

#[derive(clap::Args)]
pub struct Ready {
    #[command(flatten)]
    listing: Listing,
}

impl Ready {
    pub fn run(&self, context: &Context) -> Result<Reply<Page<OrderRow>>> {
        let session = context.session()?;
        let (ready, counts) = (orders::ready(session, self.listing.limit())?, session.counts(IdKind::Order)?);
        let (open, all) = (counts.get("open").unwrap_or(&0), count(counts.values().sum(), "order"));
        let rows = view::rows(&ready, |order| view::item_line(&order.clone().into()));
        Ok(Reply::new(view::page(&ready), format!("{} ready; {open} open of {all}\n{rows}", ready.total)))
    }
}

#[derive(clap::Args)]
pub struct Claim {
    /// The order
    id: String,
    /// Make a worktree and a branch for it, beside the repository
    #[arg(long)]
    worktree: bool,
    #[command(flatten)]
    force: Force,
}

#[derive(Serialize, JsonSchema)]
pub struct Claimed {
    #[serde(flatten)]
    order: OrderStep,
    /// Which claim of the order this is
    claim: u32,
    worktree: Option<String>,
}

impl Claim {
    pub fn run(&self, context: &Context) -> Result<Reply<OrForced<Warned<Claimed>>>> {
        let session = context.session()?;
        let order = lookup::find_order(session, &self.id)?;
        self.force.or_run(session, &order, &Forced::Claim, || {
            let (order, worktree) = orders::claim(session, &order, self.worktree)?;
            let stale = orders::changed_inputs(session, &order)?.into_iter().take(5);
            let warning = |path: String| {
                format!("{} has changed since the order: foil read {}", view::brief(&path), order.id)
            };
            Ok(claimed(&order, worktree).warn(stale.map(warning)))
        })
    }
}

pub fn claimed(order: &Order, worktree: Option<PathBuf>) -> Reply<Claimed> {
    let worktree = worktree.map(view::path);
    let reply = view::order::step(order).lines(worktree.iter().map(|path| format!("work in: {path}")));
    reply.map(|step| Claimed { order: step, claim: order.claims, worktree })
}
