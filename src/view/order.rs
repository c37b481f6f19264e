//! An order in brief: in a list, after a step, and after a verdict.

use counterfoil_core::orders;
use counterfoil_ledger::Session;
use counterfoil_model::describe;
use counterfoil_model::id::{CommitId, Id, abbreviate};
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::MemberName;
use counterfoil_model::text::one_line;
use counterfoil_model::then::ThenWaitCause;
use counterfoil_model::verdict::{CheckRun, CheckStatus, Finding, Isolation};
use schemars::JsonSchema;
use serde::Serialize;

use super::finding::TestEvidence;
use super::{attribution, brief, field, finding, quoted};
use crate::reply::Reply;

#[derive(Serialize, JsonSchema)]
pub struct OrderRef {
    id: Id,
    #[schemars(extend("const" = "order"))]
    kind: &'static str,
    state: OrderState,
}

impl From<&Order> for OrderRef {
    fn from(order: &Order) -> Self {
        Self { id: order.id.clone(), kind: "order", state: order.state }
    }
}

/// An order's state, and who has it.
#[derive(Serialize, JsonSchema)]
pub struct OrderStep {
    #[serde(flatten)]
    order: OrderRef,
    /// Null means anyone
    to: Option<MemberName>,
    worker: Option<MemberName>,
}

impl From<&Order> for OrderStep {
    fn from(order: &Order) -> Self {
        Self { order: order.into(), to: order.to.clone(), worker: order.worker().cloned() }
    }
}

/// An order in a list.
#[derive(Serialize, JsonSchema)]
pub struct OrderRow {
    #[serde(flatten)]
    order: OrderStep,
    title: String,
    from: MemberName,
    domain: Option<String>,
}

impl From<&Order> for OrderRow {
    fn from(order: &Order) -> Self {
        let (title, domain) = (brief(&order.spec.title), order.spec.domain.as_deref().map(brief));
        Self { order: order.into(), title, from: order.author().clone(), domain }
    }
}

/// The result of the gate's verdict, a review or a landing.
#[derive(Serialize, JsonSchema)]
pub struct OrderOutcome {
    #[serde(flatten)]
    order: OrderRef,
    /// The submitted commit
    commit: Option<CommitId>,
    findings: Vec<Finding>,
    #[serde(flatten)]
    evidence: TestEvidence,

    /// What the commit was compared with
    base: Option<CommitId>,
    isolation: Option<Isolation>,
    /// This commit was red before it was green
    flaky: bool,

    /// The operator let red work through
    waived: bool,
    /// The first commit of the target that contained the work
    landed_as: Option<CommitId>,
    then: Option<CheckRun>,
    then_waiting: Option<ThenWaiting>,
}

/// Why the Then of a landed order has not started.
#[derive(Serialize, JsonSchema)]
struct ThenWaiting {
    cause: ThenWaitCause,
    reason: String,
    /// The latest request to run it
    request: Option<Id>,
}

impl From<&Order> for OrderOutcome {
    fn from(order: &Order) -> Self {
        let verdict = order.verdict.as_ref();
        Self {
            order: order.into(),
            commit: order.commit().cloned(),
            findings: order.findings(),
            evidence: evidence(order),
            base: verdict.and_then(|verdict| verdict.evaluation.base.clone()),
            isolation: verdict.map(|verdict| verdict.evaluation.isolation),
            flaky: verdict.is_some_and(|verdict| verdict.flaky),
            waived: order.waiver.is_some(),
            landed_as: order.landing.as_ref().map(|landing| landing.commit.clone()),
            then: then_run(order).cloned(),
            then_waiting: order.then_wait.as_ref().map(|wait| ThenWaiting {
                cause: wait.cause,
                reason: wait.mark.note.clone(),
                request: order.then_request.clone(),
            }),
        }
    }
}

/// An order's state after a command changed it, and what comes next.
pub fn step(order: &Order) -> Reply<OrderStep> {
    let text = format!("{}: {} {}", order.state, order.id, brief(&order.spec.title));
    Reply::new(order.into(), text).lines(next_step(order).map(|next| format!("next: {next}")))
}

fn next_step(order: &Order) -> Option<String> {
    let id = &order.id;
    Some(match order.state {
        OrderState::Open if order.is_ready() => {
            format!("{} claims it: foil claim {id}", order.to.as_deref().unwrap_or("anyone"))
        }
        OrderState::Open => format!("it is ready once {} has landed", order.waiting_for.first()?),
        OrderState::Claimed => format!("foil read {id}, do the work, commit, and foil submit {id}"),
        OrderState::Submitted => "it is waiting for a verdict: foil gate".into(),
        OrderState::InReview => format!("{} reviews it: foil show {id}", order.spec.review.as_deref()?),
        OrderState::Verified | OrderState::Waived => format!("foil land {id}"),
        OrderState::Halted if order.hold.is_some() => {
            format!("the operator approves or denies it: foil wait {id}")
        }
        OrderState::Halted => format!("{} or the operator resumes, amends or cancels it", order.author()),
        OrderState::Blocked => {
            format!("it is waiting for {}", one_line(&describe::blocker(order.blocker.as_ref()?), 200))
        }
        OrderState::Landed | OrderState::Regressed => {
            match (order.then_wait.as_ref()?.cause, &order.then_request) {
                (ThenWaitCause::Asked, Some(request)) => {
                    format!("the operator answers with foil approve {request}; then foil land {id}")
                }
                (ThenWaitCause::Denied, _) => format!("the operator's own foil land {id} asks again"),
                _ => format!("once its Then can run: foil land {id}"),
            }
        }
        OrderState::Rejected | OrderState::Cancelled => return None,
    })
}

fn then_run(order: &Order) -> Option<&CheckRun> {
    order.then.as_ref()?.run.as_ref()
}

/// The exit status is 0 only if the work may go on.
pub fn outcome(session: &Session, order: &Order) -> Reply<OrderOutcome> {
    let (findings, id) = (order.findings(), &order.id);
    let at = order
        .landing
        .as_ref()
        .map(|landing| &landing.commit)
        .or(order.commit())
        .filter(|_| !order.spec.is_research());
    let at = at.map(|commit| format!(" at {}", abbreviate(commit))).unwrap_or_default();
    let mut text = format!("{}: {id}{at}: {}\n", order.state, brief(&order.spec.title));
    let verdict = order.verdict.as_ref();
    if let Some(verdict) =
        verdict.filter(|_| findings.is_empty() && order.review.is_none() && order.landing.is_none())
    {
        text += &finding::checks(&verdict.evaluation.checks);
    }
    text += &proved(order);
    text += &remarks(order);
    text += &finding::list(&findings);
    text += &logs(session, order);
    let by_pull_request =
        order.state.may_land() && session.team().is_ok_and(|team| team.policy.lands_by_pull_request());
    let next = if by_pull_request { Some("open its pull request".into()) } else { next_step(order) };
    text.extend(next.map(|next| format!("next: {next}\n")));
    let then_failed = then_run(order).is_some_and(|run| run.result != CheckStatus::Green);
    let exit = match order.state {
        OrderState::Submitted => 3,
        OrderState::InReview | OrderState::Verified | OrderState::Waived | OrderState::Landed => {
            u8::from(then_failed)
        }
        _ => 1,
    };
    Reply::new(order.into(), text).exit(exit)
}

/// What the latest verdict proved and noted.
pub fn proved(order: &Order) -> String {
    order.verdict.as_ref().map(|verdict| finding::proved(&verdict.evaluation)).unwrap_or_default()
}

pub fn evidence(order: &Order) -> TestEvidence {
    order.verdict.as_ref().map(|verdict| (&verdict.evaluation).into()).unwrap_or_default()
}

/// What a reader must not miss, whatever the state says.
pub fn remarks(order: &Order) -> String {
    let (mut text, verdict) = (String::new(), order.verdict.as_ref());
    if verdict.is_some_and(|verdict| verdict.evaluation.isolation == Isolation::None) {
        text += &field("isolation", finding::isolation(Isolation::None));
    }
    if verdict.is_some_and(|verdict| verdict.flaky) {
        text += &field("flaky", "this same commit was red before it was green");
    }
    if let Some((findings, mark)) = order.accepted() {
        text += &field(
            "accepted",
            format!("it {}, with the approval of {}", describe::halt(findings), attribution(mark)),
        );
        text.extend(findings.iter().map(|found| finding::entry("accepted: ", found)));
    }
    if let Some(review) = &order.review {
        let outcome = if review.pass { "passed" } else { "failed" };
        text +=
            &field("review", format!("{} {outcome} by {}", review.commit.short(), attribution(&review.mark)));
    }
    if let Some((step, mark)) = order.hold.as_ref().and_then(|hold| Some((hold.forced.as_ref()?, &hold.mark)))
    {
        text += &field("forced", format!("{}, by {}", describe::step(step), attribution(mark)));
    }
    text.extend(
        order.waiver.as_ref().map(|mark| field("waived", format!("not verified; by {}", attribution(mark)))),
    );
    text.extend(order.bypass.as_ref().map(|mark| field("bypass", one_line(&mark.note, 500))));
    text.extend(
        order
            .kept
            .as_ref()
            .map(|mark| field("kept", format!("on the target, not passed; by {}", attribution(mark)))),
    );
    text.extend(
        order
            .then_wait
            .as_ref()
            .map(|wait| field("then", format!("has not run: {}", one_line(&wait.mark.note, 2000)))),
    );
    if let Some(run) = then_run(order) {
        text += &field("then", finding::run(run));
        text.extend(quoted(&run.output).lines().map(|line| format!("    {line}\n")));
    }
    text
}

pub fn logs(session: &Session, order: &Order) -> String {
    let runs = order
        .verdict
        .iter()
        .flat_map(|verdict| &verdict.evaluation.checks)
        .filter_map(|check| check.commit.as_ref());
    let long = runs.chain(then_run(order)).filter(|run| run.result != CheckStatus::Green).filter_map(|run| {
        orders::log_path(session, run)
            .filter(|log| log.metadata().is_ok_and(|about| about.len() > run.output.len() as u64 + 200))
    });
    long.take(3).map(|log| format!("full output: {}\n", log.display())).collect()
}
