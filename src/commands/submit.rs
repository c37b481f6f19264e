//! `foil check`, `foil submit` and `foil gate`.

use std::path::PathBuf;

use counterfoil_core::orders;
use counterfoil_core::orders::{Forced, SubmitOptions};
use counterfoil_model::id::IdKind;
use counterfoil_model::order::Order;
use counterfoil_model::verdict::{CheckResult, Evaluation};

use super::prelude::*;
use super::step::{Force, OrForced};
use crate::reply::{self, ErrorOutput};
use crate::view::finding;
use crate::view::finding::TestEvidence;

/// A report is read as text, so that checks see the same words however it was saved.
fn report(context: &Context, file: Option<&PathBuf>) -> Result<Option<Vec<u8>>> {
    file.map(|file| input::text(context, file).map(String::into_bytes)).transpose()
}

fn named_or_current(session: &Session, id: Option<&str>) -> Result<Order> {
    id.map_or_else(|| orders::current(session), |id| lookup::find_order(session, id))
}

#[derive(clap::Args)]
pub struct Check {
    /// The order [default: the one you are working on]
    id: Option<String>,
    /// The report of a research order
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

#[derive(Serialize, JsonSchema)]
pub struct CheckReport {
    id: Id,
    state: OrderState,
    ok: bool,
    findings: Vec<Finding>,
    #[serde(flatten)]
    evidence: TestEvidence,
    checks: Vec<CheckResult>,
    base: Option<CommitId>,
    changed: Vec<String>,
    isolation: Isolation,
}

impl Check {
    pub fn run(&self, context: &Context) -> Result<Reply<CheckReport>> {
        let session = context.session()?;
        let order = named_or_current(session, self.id.as_deref())?;
        let evaluation = orders::check(session, &order, report(context, self.report.as_ref())?.as_deref())?;
        let (id, ok) = (&order.id, evaluation.findings.is_empty());
        let proved = finding::proved(&evaluation);
        let text = if ok {
            let checks = finding::checks(&evaluation.checks);
            format!(
                "green so far: {id}, with nothing recorded\n{checks}{proved}next: commit, and foil submit {id}"
            )
        } else {
            format!("red: {id}, with nothing recorded\n{proved}{}", finding::list(&evaluation.findings))
        };
        let (id, state, evidence) = (order.id, order.state, (&evaluation).into());
        let Evaluation { findings, checks, base, changed, isolation, .. } = evaluation;
        Ok(Reply::new(
            CheckReport { id, state, ok, findings, evidence, checks, base, changed, isolation },
            text,
        )
        .red_if(!ok))
    }
}

#[derive(clap::Args)]
pub struct Submit {
    /// The order [default: the one you are working on]
    id: Option<String>,
    /// The commit to evaluate [default: HEAD]
    #[arg(long, value_name = "REV")]
    commit: Option<String>,
    /// For work committed straight onto the target: the commits that are yours
    #[arg(long, value_name = "A..B", conflicts_with = "commit")]
    range: Option<String>,
    /// The report of a research order, or - for stdin
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    force: Force,
}

impl Submit {
    pub fn run(&self, context: &Context) -> Result<Reply<OrForced<Warned<OrderOutcome>>>> {
        let session = context.session()?;
        let order = named_or_current(session, self.id.as_deref())?;
        let report = report(context, self.report.as_ref())?;
        let options = || SubmitOptions {
            commit: self.commit.as_deref(),
            range: self.range.as_deref(),
            report: report.as_deref(),
        };
        self.force.or_run(session, &order, &Forced::Submit(options()), || {
let edits = one_line(&orders::concurrent_edits(session, &order)?.join(", "), 300);
let warning = format!(
                "research changes no file, and this checkout has edits since the claim, which will not land: {edits}"
            );
let order = orders::submit(session, &order, &options())?;
Ok(view::order::outcome(session, &order).warn((!edits.is_empty()).then_some(warning))) })
    }
}

#[derive(clap::Args)]
pub struct Gate {
    /// The order [default: every one that is submitted]
    id: Option<String>,
    /// First give this machine the order's sealed tests, if it was filed on another
    #[arg(long, value_name = "DIR", requires = "id")]
    sealed: Option<PathBuf>,
}

type Verdict = Either<OrderOutcome, ErrorOutput>;

impl Gate {
    pub fn run(&self, context: &Context) -> Result<Reply<Either<OrderOutcome, Page<Verdict>>>> {
        let session = context.session()?;
        session.maybe_actor()?;
        if let Some(typed) = &self.id {
            let order = lookup::find_order(session, typed)?;
            if let Some(folder) = &self.sealed {
                orders::import_sealed_tests(session, &order, folder)?;
                if order.state != OrderState::Submitted {
                    let reply = view::order::outcome(session, &order).map(Either::Left);
                    return Ok(reply.line("its sealed tests are on this machine").exit(0));
                }
            }
            if order.submission.is_none() {
                return Err(counterfoil_model::rules::wrong_state(&order, "evaluate").into());
            }
            return Ok(
                view::order::outcome(session, &orders::evaluate(session, &order.id)?).map(Either::Left)
            );
        }
        let (mut items, mut text, mut exit) = (Vec::new(), String::new(), 0);
        for (id, result) in orders::evaluate_waiting(session)? {
            match result {
                Ok(order) => {
                    let reply = view::order::outcome(session, &order);
                    text += &reply.text;
                    exit = exit.max(reply.exit);
                    items.push(Either::Left((&order).into()));
                }
                Err(error) => {
                    text += &format!("{id}: {}", reply::error_text(&error));
                    exit = exit.max(error.class() as u8);
                    items.push(Either::Right(
                        error.detail("id", id).detail("state", OrderState::Submitted).into(),
                    ));
                }
            }
        }
        for (id, holder) in orders::being_evaluated(session)? {
            text += &format!("{id} is being evaluated by {holder}\n");
        }
        let (total, all) = (items.len(), count(session.counts(IdKind::Order)?.values().sum(), "order"));
        text += &format!("{total} of {all} waited for a verdict");
        Ok(Reply::new(Either::Right(Page { items, total }), text).exit(exit))
    }
}
