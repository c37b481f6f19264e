//! `foil review`, `foil land` and `foil recheck`.

use counterfoil_core::orders;
use counterfoil_core::orders::{Forced, Rechecked};
use counterfoil_model::id::IdKind;
use counterfoil_model::text::shell_word;
use counterfoil_model::then::ThenWaitCause;
use counterfoil_runner::run;

use super::prelude::*;
use super::step::{Force, OrForced};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("outcome").required(true))]
pub struct Review {
    /// The order
    id: String,
    /// Let the work land
    #[arg(long, group = "outcome")]
    pass: bool,
    /// Send the work back to its worker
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
    pub fn run(&self, context: &Context) -> Result<Reply<OrderOutcome>> {
        let (session, note) = (context.session()?, self.message.as_deref().unwrap_or(""));
        let order = lookup::find_order(session, &self.id)?;
        let order = recorded!(orders::review(session, &order, self.commit.as_deref(), self.pass, note)?);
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
    pub fn run(&self, context: &Context) -> Result<Reply<OrForced<OrderOutcome>>> {
        let session = context.session()?;
        let order = lookup::find_order(session, &self.id)?;
        self.force.or_run(session, &order, &Forced::Land, || {
            let order = orders::land(session, &order.id)?;
            run::tidy_workspace(session, &order).or_log("clean up the workspace");
            let unused = orders::worktree_of(session, &order).filter(|_| order.state.has_landed());
            let reply = match order.then_wait.as_ref().map(|wait| wait.cause) {
                Some(ThenWaitCause::Denied) => view::order::outcome(session, &order).exit(1),
                Some(_) => view::order::outcome(session, &order).exit(3),
                None => view::order::outcome(session, &order),
            };
            let path = unused.map(|worktree| shell_word(&view::path(worktree.root)));
            Ok(reply.lines(
                path.map(|path| format!("its worktree is no longer needed: git worktree remove {path}")),
            ))
        })
    }
}

#[derive(clap::Args)]
pub struct Recheck {
    /// The order [default: those that landed in the last 14 days, or have regressed]
    id: Option<String>,
}

/// For a named order, its row is also at the top.
#[derive(Serialize, JsonSchema)]
pub struct Rechecks {
    #[serde(flatten)]
    named: Option<RecheckRow>,
    #[serde(flatten)]
    all: Page<RecheckRow>,
}

/// One landed order's checks, on the target's tip.
#[derive(Serialize, JsonSchema)]
struct RecheckRow {
    id: Id,
    state: OrderState,
    commit: CommitId,
    findings: Vec<Finding>,
}

impl Recheck {
    pub fn run(&self, context: &Context) -> Result<Reply<Rechecks>> {
        let session = context.session()?;
        let named = self.id.as_ref().map(|id| lookup::find_order(session, id)).transpose()?;
        let checked = orders::recheck(session, named)?;
        let red: Vec<&Rechecked> = checked.iter().filter(|one| !one.findings.is_empty()).collect();
        let row = |one: &Rechecked| RecheckRow {
            id: one.order.id.clone(),
            state: one.order.state,
            commit: one.commit.clone(),
            findings: one.findings.clone(),
        };
        let mut text = String::new();
        for Rechecked { order, commit, findings } in red.iter().take(10) {
            let (title, findings) = (view::brief(&order.spec.title), view::finding::list(findings));
            text += &format!("regressed: {} at {}: {title}\n{findings}", order.id, commit.short());
        }
        let all = count(session.counts(IdKind::Order)?.values().sum(), "order");
        text += &format!("{} rechecked of {all}: {} red", checked.len(), red.len());
        let named = checked.first().filter(|_| self.id.is_some()).map(row);
        let all = Page { items: checked.iter().map(row).collect(), total: checked.len() };
        Ok(Reply::new(Rechecks { named, all }, text).red_if(!red.is_empty()))
    }
}
