//! `foil start`. It writes an order's Markdown from flags, so its messages about the order name those flags.

use std::collections::BTreeMap;

use counterfoil_core::orders;
use counterfoil_core::orders::NewOrders;
use counterfoil_model::error::LineError;
use counterfoil_model::spec::Check;
use counterfoil_model::verdict::FindingCode;
use counterfoil_order::Problem;

use super::claim::Claimed;
use super::prelude::*;

#[derive(clap::Args)]
pub struct Start {
    /// What should be true afterwards
    objective: String,
    /// A command that fails now, with your new tests, and passes afterwards [default, with no other check: policy
    /// `required`]
    #[arg(long, value_name = "CMD")]
    test: Vec<String>,
    /// A command that fails now as it is, and passes afterwards
    #[arg(long, value_name = "CMD")]
    run: Vec<String>,
    /// A command that passes now, and must keep passing
    #[arg(long, value_name = "CMD")]
    keep: Vec<String>,
    /// What the work may change [default: anything]
    #[arg(long, value_name = "GLOB", num_args = 1..)]
    files: Vec<String>,
    /// Who has to pass the work [default, with only --keep: the operator]
    #[arg(long, value_name = "AGENT")]
    review: Option<String>,
    /// Make a worktree and a branch for it
    #[arg(long)]
    worktree: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Started {
    #[serde(flatten)]
    claim: Claimed,
    ids: Vec<Id>,
}

impl Start {
    pub fn run(&self, context: &Context) -> Result<Reply<Warned<Started>>> {
        let session = context.session()?;
        let spec = orders::default_spec(
            session,
            &self.objective,
            self.checks(),
            &self.files,
            self.review.as_deref(),
        )?;
        let text = counterfoil_order::render(&spec);
        counterfoil_order::read(&text, &BTreeMap::new()).map_err(|problems| refusal(&text, &problems))?;
        let new = NewOrders { text: &text, claim: true, ..NewOrders::default() };
        let mut filed =
            orders::file(session, &new).map_err(|error| without_line(&text, error))?.recorded()?;
        // Advice on writing Markdown is of no use to someone who wrote none.
        filed.warnings.clear();
        filed.findings.iter_mut().for_each(|(_, finding)| name_flags(finding));
        if let Some(refusal) = super::order::refusal(&filed) {
            return Ok(refusal);
        }
        let order = filed.orders.remove(0);
        let worktree = self.worktree.then(|| orders::ensure_worktree(session, &order)).transpose()?;
        let mut reply = super::claim::claimed(&order, worktree);
        if let Some(check) = spec.checks().next().filter(|_| self.checks().is_empty()) {
            reply = reply.line(format!(
                "its check is policy `required`, so add a test that fails without the work: {check}"
            ));
        }
        if let Some(operator) = spec.review.filter(|_| self.review.is_none()) {
            reply = reply.line(format!("no check can fail without the work, so {operator} reviews it"));
        }
        Ok(reply.map(|claim| Started { claim, ids: vec![order.id] }).warn(filed.all_warnings()))
    }

    fn checks(&self) -> Vec<Check> {
        let tests = self.test.iter().cloned().map(|command| Check::Test { command });
        let runs = self.run.iter().cloned().map(|command| Check::Run { command });
        let keeps = self.keep.iter().cloned().map(|command| Check::Keep { command });
        tests.chain(runs).chain(keeps).collect()
    }
}

/// The argument that a line of the rendered order came from.
fn flag_at(text: &str, line: usize) -> &'static str {
    const STARTS: [(&str, &str); 6] = [
        ("- test:", "--test"),
        ("- run:", "--run"),
        ("- keep:", "--keep"),
        ("**Acceptance:**", "the checks"),
        ("**Files:**", "--files"),
        ("**Review:**", "--review"),
    ];
    let flags =
        text.lines().take(line).filter_map(|line| STARTS.iter().find(|(start, _)| line.starts_with(start)));
    flags.last().map_or("the objective", |(_, flag)| flag)
}

fn refusal(text: &str, problems: &[Problem]) -> Error {
    let describe = |problem: &Problem| format!("{}: {}", flag_at(text, problem.line), problem.cause);
    Error::new(ErrorCode::BadOrder, problems.iter().map(describe).collect::<Vec<_>>().join("\n")).hint(
        "for example: foil start \"Dates with a zone parse\" --test pytest --files \"src/**\" \"tests/**\"",
    )
}

/// Names the flag in place of a line of the rendered order.
fn without_line(text: &str, error: Error) -> Error {
    match error.cause::<LineError>().map(|at| format!("{}: {}", flag_at(text, at.line), at.problem)) {
        Some(message) => error.with_message(message),
        None => error,
    }
}

fn name_flags(finding: &mut Finding) {
    finding.hint = finding
        .hint
        .replace("keep: ", "--keep ")
        .replace("run: ", "--run ")
        .replace("test: ", "--test ")
        .replace("under Files", "in --files");
    if finding.code == FindingCode::NeverRed {
        finding.hint += "; for a refactor, use --keep";
    }
}
