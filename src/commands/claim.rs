//! `foil ready` and `foil claim`.

use std::path::PathBuf;

use counterfoil_core::orders;
use counterfoil_core::orders::Forced;
use counterfoil_ledger::{Session, lookup};
use counterfoil_model::error::Result;
use counterfoil_model::id::IdKind;
use counterfoil_model::order::Order;

use super::step::Force;
use crate::context::Context;
use crate::input::Listing;
use crate::reply::Reply;
use crate::view;

#[derive(clap::Args)]
pub struct Ready {
    #[command(flatten)]
    listing: Listing,
}

impl Ready {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let session = context.session()?;
        let (ready, counts) = (orders::ready(session, self.listing.limit())?, session.counts(IdKind::Order)?);
        let (open, all) = (counts.get("open").unwrap_or(&0), view::count(counts.values().sum(), "order"));
        let rows = view::rows(&ready, |order| view::item_line(&order.clone().into()));
        Ok(Reply::new(
            view::page_json(&ready, view::order::row),
            format!("{} ready; {open} open of {all}\n{rows}", ready.total),
        ))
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

impl Claim {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let session = context.session()?;
        let order = lookup::find_order(session, &self.id)?;
        self.force.instead(session, &order, &Forced::Claim).unwrap_or_else(|| {
            let (order, worktree) = orders::claim(session, &order, self.worktree)?;
            claimed(session, &order, worktree)
        })
    }
}

pub fn claimed(session: &Session, order: &Order, worktree: Option<PathBuf>) -> Result<Reply> {
    let worktree = worktree.map(|path| path.to_string_lossy().into_owned());
    let stale = orders::changed_inputs(session, order)?.into_iter().take(5);
    let warnings = stale
        .map(|path| format!("{} has changed since the order: foil read {}", view::brief(&path), order.id));
    let reply = view::order::step(order).with("claim", order.claims).with("worktree", &worktree);
    let reply = worktree.into_iter().fold(reply, |reply, path| reply.line(format!("work in: {path}")));
    Ok(reply.warning(warnings.collect()))
}
