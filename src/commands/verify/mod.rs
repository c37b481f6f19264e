//! `foil verify`: of the whole ledger, or of one change.

mod change;

use counterfoil_core::integrity::LedgerProblem;
use counterfoil_core::verify;
use counterfoil_core::verify::ChangeOptions;

use self::change::ChangeCheck;
use super::prelude::*;
use crate::input::LedgerBranch;

#[derive(clap::Args)]
#[command(mut_arg("branch", |arg| arg.requires("commit")))]
pub struct Verify {
    /// Instead, report in Markdown whether a verified order backs this exact commit. No key is needed
    #[arg(long, value_name = "REV", requires = "base")]
    commit: Option<String>,
    /// What the commit will be merged into
    #[arg(long, value_name = "REV", requires = "commit")]
    base: Option<String>,
    /// The remote that has the ledger [default: this repository's ledger, or else origin]
    #[arg(long, value_name = "REMOTE", requires = "commit")]
    remote: Option<String>,
    /// The ledger's first commit. Any other ledger is refused
    #[arg(long, value_name = "COMMIT", requires = "commit")]
    root: Option<String>,
    /// Run the order's checks again, here
    #[arg(long, requires = "commit")]
    rerun: bool,
    #[command(flatten)]
    location: LedgerBranch,
}

#[derive(Serialize, JsonSchema)]
pub struct LedgerCheck {
    ok: bool,
    events: usize,
    problems: Vec<LedgerProblem>,
}

impl Verify {
    pub fn run(&self, context: &Context) -> Result<Reply<Warned<Either<LedgerCheck, ChangeCheck>>>> {
        let Some((commit, base)) = self.commit.as_deref().zip(self.base.as_deref()) else {
            return ledger(context);
        };
        let (remote, branch, root) =
            (self.remote.as_deref(), self.location.branch.as_deref(), self.root.as_deref());
        let options = ChangeOptions { commit, base, remote, branch, root, rerun: self.rerun };
        let (reply, warnings) =
            change::report(verify::change(&context.dir, &options, context.console.clone())?, self.rerun);
        Ok(reply.map(Either::Right).warn(warnings))
    }
}

fn ledger(context: &Context) -> Result<Reply<Warned<Either<LedgerCheck, ChangeCheck>>>> {
    let found = verify::ledger(&context.dir, context.caller.clone(), context.console.clone())?;
    let (ok, events) = (found.problems.is_empty(), count(found.events, "event"));
    let text = if ok {
        format!("ok: {events}, replayed from the root with every signature checked")
    } else {
        let (problems, list) = (count(found.problems.len(), "problem"), view::problems(&found.problems));
        let hint = if found.problems.iter().any(LedgerProblem::is_loss) {
            "restore what is lost from a backup: foil restore FOLDER. On a shared ledger foil repair fetches it; on any other it discards those events"
        } else {
            "unless a backup was just restored, find out who did it; then the operator runs: foil repair"
        };
        // A history that cannot be followed to its root cannot be counted.
        let among = if found.events == 0 { String::new() } else { format!(" in {events}") };
        format!("damaged: {problems}{among}\n{list}hint: {hint}")
    };
    let warnings =
        found.index_was_wrong.then(|| "the index disagreed with the ledger, and was rebuilt".into());
    if ok {
        // With a session open, new alarms are reported after the command.
        context.session_offline().or_log("open the ledger");
    }
    let output = LedgerCheck { ok, events: found.events, problems: found.problems };
    Ok(Reply::new(Either::Left(output), text).warn(warnings).red_if(!ok))
}
