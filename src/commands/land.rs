//! `foil review`, `foil land` and `foil recheck`.

use counterfoil_core::orders;
use counterfoil_core::orders::{Forced, Rechecked};
use counterfoil_ledger::lookup;
use counterfoil_model::error::Result;
use counterfoil_model::id::IdKind;
use counterfoil_model::text::shell_word;
use counterfoil_model::then::ThenWaitCause;
use counterfoil_runner::run;
use serde_json::json;

use super::step::Force;
use crate::context::Context;
use crate::reply::Reply;
use crate::view;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("outcome").required(true))]
pub struct Review {
    /// The order
    id: String,
    /// The work may land
    #[arg(long, group = "outcome")]
    pass: bool,
    /// The work goes back to its worker
    #[arg(long, group = "outcome", requires = "message")]
    fail: bool,
    /// What you found
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// The id of the commit that you looked at [default: the one that foil last showed you]
    #[arg(long, value_name = "REV")]
    commit: Option<String>,
}

impl Review {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let (session, note) = (context.session()?, self.message.as_deref().unwrap_or(""));
        let order = view::recorded!(orders::review(
            session,
            &lookup::find_order(session, &self.id)?,
            self.commit.as_deref(),
            self.pass,
            note,
        )?);
        // Failing the work is this command's success.
        Ok(view::order::outcome(session, &order).exit(0))
    }
}

#[derive(clap::Args)]
pub struct Land {
    /// The order
    id: String,
    #[command(flatten)]
    force: Force,
}

impl Land {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let session = context.session()?;
        let order = lookup::find_order(session, &self.id)?;
        self.force.instead(session, &order, &Forced::Land).unwrap_or_else(|| {
            let order = orders::land(session, &order.id)?;
            let _ = run::tidy_workspace(session, &order);
            let spent = orders::worktree_of(session, &order).filter(|_| order.state.has_landed());
            let reply = match order.then_wait.as_ref().map(|wait| wait.cause) {
                Some(ThenWaitCause::Denied) => view::order::outcome(session, &order).exit(1),
                Some(_) => view::order::outcome(session, &order).exit(3),
                None => view::order::outcome(session, &order),
            };
            Ok(spent.into_iter().fold(reply, |reply, worktree| {
                let path = shell_word(&worktree.root.to_string_lossy());
                reply.line(format!("its worktree is no longer needed: git worktree remove {path}"))
            }))
        })
    }
}

#[derive(clap::Args)]
pub struct Recheck {
    /// The order [default: those that landed in the last 14 days, or have regressed]
    id: Option<String>,
}

impl Recheck {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let session = context.session()?;
        let checked = orders::recheck(
            session,
            self.id.as_ref().map(|id| lookup::find_order(session, id)).transpose()?,
        )?;
        let red: Vec<&Rechecked> = checked.iter().filter(|one| !one.findings.is_empty()).collect();
        let row = |one: &Rechecked| json!({ "id": one.order.id, "state": one.order.state, "commit": one.commit, "findings": one.findings });
        let mut text = String::new();
        for Rechecked { order, commit, findings } in red.iter().take(10) {
            let (title, findings) = (view::brief(&order.spec.title), view::finding::list(findings));
            text += &format!("regressed: {} at {}: {title}\n{findings}", order.id, commit.short());
        }
        let all = view::count(session.counts(IdKind::Order)?.values().sum(), "order");
        text += &format!("{} rechecked of {all}: {} red", checked.len(), red.len());
        let mut json = checked.first().filter(|_| self.id.is_some()).map_or(json!({}), row);
        json["items"] = checked.iter().map(row).collect();
        Ok(Reply::new(json, text).with("total", checked.len()).red_if(!red.is_empty()))
    }
}
