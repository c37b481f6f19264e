//! An order in full, for `foil show`.

use counterfoil_ledger::Session;
use counterfoil_model::describe;
use counterfoil_model::event::Blocker;
use counterfoil_model::id::{CommitId, Id, abbreviate};
use counterfoil_model::order::Order;
use counterfoil_model::spec::Criterion;
use counterfoil_model::team::MemberName;
use counterfoil_model::text::one_line;
use counterfoil_model::verdict::{CheckRun, Finding};
use schemars::JsonSchema;
use serde::Serialize;

use super::attempt::AttemptRow;
use super::order::{OrderOutcome, logs, proved, remarks};
use super::{Attribution, Time, attribution, field, finding};
use crate::reply::Reply;

#[derive(Serialize, JsonSchema)]
pub struct OrderDetail {
    #[serde(flatten)]
    outcome: OrderOutcome,
    title: String,
    objective: String,
    acceptance: Vec<CriterionResult>,
    /// The checks that policy added at the latest verdict
    required: Vec<CriterionResult>,

    /// The digest of its sealed tests
    sealed: Option<String>,
    accepted: Option<Accepted>,
    /// Empty for research
    files: Vec<String>,
    inputs: Vec<String>,
    after: Vec<String>,

    /// The After orders that have not landed
    waiting_for: Vec<Id>,
    reviewer: Option<String>,
    domain: Option<String>,
    then_command: Option<String>,
    branching: Vec<String>,

    /// The text's path in the ledger
    path: String,
    from: MemberName,
    to: Option<MemberName>,
    worker: Option<MemberName>,
    self_ordered: bool,
    claim: Option<u32>,
    time: Time,

    /// A script used the operator's key
    unattended: bool,
    /// The event that gave it its state
    moved: Attribution,
    blocker: Option<Blocker>,
    /// A path in the ledger
    report: Option<String>,
    changed: Option<Vec<String>>,
    review: Option<ReviewResult>,
    attempts: Vec<AttemptRow>,
    forced: Option<ForcedStep>,
    waiver: Option<Attribution>,
    bypass: Option<Attribution>,
}

/// One criterion, and its result at the latest verdict.
#[derive(Serialize, JsonSchema)]
struct CriterionResult {
    text: String,
    /// Null for prose, which is left to the reviewer
    check: Option<String>,
    #[schemars(extend("examples" = ["green", "red", "broken", "unchecked", "reviewed", "unreviewed"]))]
    status: String,
    on_commit: Option<CheckRun>,
    on_base: Option<CheckRun>,
}

/// The findings that halted the work, once the operator has accepted them.
#[derive(Serialize, JsonSchema)]
struct Accepted {
    findings: Vec<Finding>,
    approval: Attribution,
}

#[derive(Serialize, JsonSchema)]
struct ReviewResult {
    #[serde(flatten)]
    event: Attribution,
    commit: CommitId,
    pass: bool,
}

#[derive(Serialize, JsonSchema)]
struct ForcedStep {
    step: String,
    by: MemberName,
    reason: String,
}

pub fn detail(session: &Session, order: &Order) -> Reply<OrderDetail> {
    let (spec, verdict) = (&order.spec, order.verdict.as_ref());
    let mut text = format!("{} order, {}: {}\n", order.id, order.state, one_line(&spec.title, 200));
    text += &field("from", attribution(&order.filed));
    text.extend(order.amended.as_ref().map(|mark| field("amended", attribution(mark))));
    text += &match &order.claim {
        Some(claim) => {
            let own = if order.self_ordered { ", self-ordered" } else { "" };
            field("worker", format!("{} (claim {}{own})", claim.worker, claim.number))
        }
        None => field("to", order.to.as_deref().unwrap_or("anyone")),
    };
    if !order.moved.note.is_empty() && order.hold.is_none() && order.review.is_none() {
        text += &field(&order.state.to_string(), format!("by {}", attribution(&order.moved)));
    }
    text += &field("objective", one_line(&spec.objective, 2000));
    let after: Vec<String> = spec.after.iter().map(|id| abbreviate(id).into()).collect();
    let files = if spec.is_research() { &["none".to_owned()][..] } else { &spec.files };
    for (label, list) in [("files", files), ("inputs", &spec.inputs), ("after", &after)] {
        text.extend((!list.is_empty()).then(|| field(label, one_line(&list.join(", "), 1000))));
    }
    for (label, value) in [("reviewer", &spec.review), ("domain", &spec.domain), ("then", &spec.then)] {
        text.extend(value.as_ref().map(|value| field(label, one_line(value, 300))));
    }
    if let Some(submission) = &order.submission {
        let base = verdict.and_then(|verdict| verdict.evaluation.base.as_deref());
        let judged = verdict.map(|verdict| {
            let (base, how) =
                (base.map_or("nothing", abbreviate), finding::isolation(verdict.evaluation.isolation));
            format!(
                ", evaluated against {base}: {} changed; {how}",
                super::count(verdict.evaluation.changed_total, "path")
            )
        });
        text += &field("commit", format!("{}{}", submission.work.commit, judged.unwrap_or_default()));
        text.extend(submission.work.report.as_ref().map(|path| field("report", format!("foil read {path}"))));
    }
    text.extend(order.landing.as_ref().map(|landing| field("landed as", &landing.commit)));
    text += &proved(order);
    text += &remarks(order);
    let (lines, acceptance) = criteria(order, &spec.acceptance);
    text += &format!("acceptance\n{lines}");
    let required = order
        .required_results()
        .map(|result| Criterion { text: String::new(), check: Some(result.check.clone()) });
    let (lines, required) = criteria(order, &required.collect::<Vec<_>>());
    text.extend((!lines.is_empty()).then(|| format!("required by policy\n{lines}")));
    text += &super::attempt::list(session, order);
    if !order.findings().is_empty() {
        text += &format!("findings\n{}{}", finding::list(&order.findings()), logs(session, order));
    }
    let forced = order.hold.as_ref().and_then(|hold| {
        let step = describe::step(hold.forced.as_ref()?);
        Some(ForcedStep { step, by: hold.mark.by.clone(), reason: hold.mark.note.clone() })
    });
    let output = OrderDetail {
        outcome: order.into(),
        title: spec.title.clone(),
        objective: spec.objective.clone(),
        acceptance,
        required,
        sealed: spec.sealed.clone(),
        accepted: order
            .accepted()
            .map(|(findings, event)| Accepted { findings: findings.into(), approval: event.into() }),
        files: spec.files.clone(),
        inputs: spec.inputs.clone(),
        after: spec.after.clone(),
        waiting_for: order.waiting_for.clone(),
        reviewer: spec.review.clone(),
        domain: spec.domain.clone(),
        then_command: spec.then.clone(),
        branching: spec.branching.clone(),
        path: order.text.clone(),
        from: order.author().clone(),
        to: order.to.clone(),
        worker: order.worker().cloned(),
        self_ordered: order.self_ordered,
        claim: order.claim.as_ref().map(|claim| claim.number),
        time: Time(order.filed.time),
        unattended: order.filed.unattended,
        moved: (&order.moved).into(),
        blocker: order.blocker.clone(),
        report: order.submission.as_ref().and_then(|submission| submission.work.report.clone()),
        changed: verdict.map(|verdict| verdict.evaluation.changed.clone()),
        review: order.review.clone().map(|review| ReviewResult {
            event: (&review.mark).into(),
            commit: review.commit,
            pass: review.pass,
        }),
        attempts: order.effort.attempts.iter().map(Into::into).collect(),
        forced,
        waiver: order.waiver.as_ref().map(Into::into),
        bypass: order.bypass.as_ref().map(Into::into),
    };
    Reply::new(output, text)
}

/// Each criterion with its result. Prose is reviewed, never checked.
fn criteria(order: &Order, criteria: &[Criterion]) -> (String, Vec<CriterionResult>) {
    let (mut text, mut rows) = (String::new(), Vec::new());
    for criterion in criteria {
        let check = criterion.check.as_ref().map(ToString::to_string);
        let result = criterion.check.as_ref().and_then(|check| order.result_of(check));
        let (status, words) = match (&check, result) {
            (None, _) if order.review.as_ref().is_some_and(|review| review.pass) => {
                ("reviewed".to_owned(), "reviewed, not checked".to_owned())
            }
            (None, _) => ("unreviewed".into(), "for the reviewer, not checked".into()),
            (_, Some(result)) => (
                result.commit.as_ref().map_or("unchecked".into(), |run| run.result.to_string()),
                finding::outcome(result),
            ),
            (_, None) => ("unchecked".into(), "not run".into()),
        };
        let what = format!("{} {}", criterion.text, check.as_deref().unwrap_or(""));
        text += &format!("  [{words}] {}\n", one_line(&what, 300));
        let (on_commit, on_base) =
            result.map(|result| (result.commit.clone(), result.base.clone())).unwrap_or_default();
        rows.push(CriterionResult { text: criterion.text.clone(), check, status, on_commit, on_base });
    }
    (text, rows)
}
