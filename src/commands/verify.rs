//! `foil verify`: of the whole ledger, or of one change.

use counterfoil_core::integrity::LedgerProblem;
use counterfoil_core::verify;
use counterfoil_core::verify::ChangeOptions;
use counterfoil_model::error::Result;
use counterfoil_model::text::one_line;
use serde_json::json;

use super::remote::Place;
use crate::context::Context;
use crate::reply::Reply;
use crate::view::{self, count};

#[derive(clap::Args)]
#[command(mut_arg("branch", |arg| arg.requires("commit")))]
pub struct Verify {
    /// Say instead, in Markdown, whether this exact commit is backed by a verified order. It needs no key
    #[arg(long, value_name = "REV", requires = "base")]
    commit: Option<String>,
    /// What the commit is to be merged into
    #[arg(long, value_name = "REV", requires = "commit")]
    base: Option<String>,
    /// The remote that holds the ledger [default: this repository's ledger, or else origin]
    #[arg(long, value_name = "REMOTE", requires = "commit")]
    remote: Option<String>,
    /// The ledger's first commit. Any other ledger is refused
    #[arg(long, value_name = "COMMIT", requires = "commit")]
    root: Option<String>,
    /// Run the order's checks again, here
    #[arg(long, requires = "commit")]
    rerun: bool,
    #[command(flatten)]
    place: Place,
}

impl Verify {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let Some((commit, base)) = self.commit.as_deref().zip(self.base.as_deref()) else {
            return ledger(context);
        };
        let (remote, branch, root) =
            (self.remote.as_deref(), self.place.branch.as_deref(), self.root.as_deref());
        let proposal = ChangeOptions { commit, base, remote, branch, root, rerun: self.rerun };
        Ok(view::backing::report(
            &verify::change(&context.dir, &proposal, context.console.clone())?,
            self.rerun,
        ))
    }
}

const LISTED: usize = 20;

pub fn lines(problems: &[LedgerProblem]) -> String {
    let listed =
        problems.iter().take(LISTED).map(|problem| format!("  {}\n", one_line(&problem.message, 300)));
    listed.chain((problems.len() > LISTED).then(|| "  … (--json lists all)\n".into())).collect()
}

fn ledger(context: &Context) -> Result<Reply> {
    let found = verify::ledger(&context.dir, context.caller.clone(), context.console.clone())?;
    let (ok, events) = (found.problems.is_empty(), count(found.events, "event"));
    let text = if ok {
        format!("ok: {events}, replayed from the root with every signature checked")
    } else {
        let (problems, list) = (count(found.problems.len(), "problem"), lines(&found.problems));
        let hint = if found.problems.iter().any(LedgerProblem::is_loss) {
            "put back what is lost from a backup: foil restore FOLDER. On a shared ledger foil repair fetches it; on any other it gives those events up"
        } else {
            "unless a backup was just restored, find out who did it; then the operator runs: foil repair"
        };
        // A history that cannot be followed to its root cannot be counted.
        let among = if found.events == 0 { String::new() } else { format!(" in {events}") };
        format!("damaged: {problems}{among}\n{list}hint: {hint}")
    };
    let warnings =
        found.index_was_wrong.then(|| "the index disagreed with the ledger, and was rebuilt".into());
    // Once the ledger is open, its other alarms get their mention.
    let _ = ok.then(|| context.session_offline());
    let json = json!({ "ok": ok, "events": found.events, "problems": found.problems });
    Ok(Reply::new(json, text).warning(warnings.into_iter().collect()).red_if(!ok))
}
