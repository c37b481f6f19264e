//! An order, in brief after a step and in full for `show`.

use counterfoil_core::orders;
use counterfoil_ledger::Session;
use counterfoil_model::describe;
use counterfoil_model::id::abbreviate;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::spec::Criterion;
use counterfoil_model::text::one_line;
use counterfoil_model::then::ThenWaitCause;
use counterfoil_model::verdict::{CheckRun, CheckStatus, Isolation};
use serde_json::{Value, json};

use super::{brief, field, finding, mark_json, marked, quoted};
use crate::reply::Reply;

/// What a list says of an order.
pub fn row(order: &Order) -> Value {
    json!({
        "id": order.id, "kind": "order", "state": order.state, "title": brief(&order.spec.title),
        "from": order.author(), "to": order.to, "worker": order.worker(), "domain": order.spec.domain.as_deref().map(brief),
    })
}

/// Where a step has left an order, and what comes next.
pub fn step(order: &Order) -> Reply {
    let json = json!({ "id": order.id, "kind": "order", "state": order.state, "to": order.to, "worker": order.worker() });
    let reply = Reply::new(json, format!("{}: {} {}", order.state, order.id, brief(&order.spec.title)));
    next_step(order).into_iter().fold(reply, |reply, next| reply.line(format!("next: {next}")))
}

fn next_step(order: &Order) -> Option<String> {
    let id = &order.id;
    Some(match order.state {
        OrderState::Open if order.is_ready() => {
            format!("{} claims it: foil claim {id}", order.to.as_deref().unwrap_or("anyone"))
        }
        OrderState::Open => format!("it is ready once {} has landed", order.waiting_for.first()?),
        OrderState::Claimed => format!("foil read {id}, do the work, commit, and foil submit {id}"),
        OrderState::Submitted => "it waits for a verdict: foil gate".into(),
        OrderState::InReview => format!("{} reviews it: foil show {id}", order.spec.review.as_deref()?),
        OrderState::Verified | OrderState::Waived => format!("foil land {id}"),
        OrderState::Halted if order.hold.is_some() => {
            format!("the operator approves or denies it: foil wait {id}")
        }
        OrderState::Halted => format!("{} or the operator resumes, amends or cancels it", order.author()),
        OrderState::Blocked => {
            format!("it waits for {}", one_line(&describe::blocker(order.blocker.as_ref()?), 200))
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

/// What the gate, a review or a landing made of the work. It is red unless the work may go on.
pub fn outcome(session: &Session, order: &Order) -> Reply {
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
    let json = json!({
        "id": id, "kind": "order", "state": order.state, "commit": order.commit(), "findings": findings,
        "base": verdict.map(|verdict| &verdict.evaluation.base),
        "isolation": verdict.map(|verdict| verdict.evaluation.isolation),
        "flaky": verdict.is_some_and(|verdict| verdict.flaky),
        "waived": order.waiver.is_some(),
        "landed_as": order.landing.as_ref().map(|landing| &landing.commit),
        "then": then_run(order),
        "then_waiting": order.then_wait.as_ref().map(|wait| {
            json!({ "cause": wait.cause, "reason": wait.mark.note, "request": order.then_request })
        }),
    });
    let then_failed = then_run(order).is_some_and(|run| run.result != CheckStatus::Green);
    let exit = match order.state {
        OrderState::Submitted => 3,
        OrderState::InReview | OrderState::Verified | OrderState::Waived | OrderState::Landed => {
            u8::from(then_failed)
        }
        _ => 1,
    };
    Reply::new(with_proved(json, order), text).exit(exit)
}

/// What the latest verdict proved and noted.
pub fn proved(order: &Order) -> String {
    order.verdict.as_ref().map(|verdict| finding::proved(&verdict.evaluation)).unwrap_or_default()
}

pub fn with_proved(json: Value, order: &Order) -> Value {
    finding::with_proved(json, order.verdict.as_ref().map(|verdict| &verdict.evaluation))
}

/// What a reader must not miss, whatever the state says.
fn remarks(order: &Order) -> String {
    let (mut text, verdict) = (String::new(), order.verdict.as_ref());
    if verdict.is_some_and(|verdict| verdict.evaluation.isolation == Isolation::None) {
        text += &field("isolation", finding::isolation(Isolation::None));
    }
    if verdict.is_some_and(|verdict| verdict.flaky) {
        text += &field("flaky", "this very commit was red before it was green");
    }
    if let Some((findings, mark)) = order.accepted() {
        text += &field(
            "accepted",
            format!("it {}, with the approval of {}", describe::halt(findings), marked(mark)),
        );
        text.extend(findings.iter().map(|found| finding::entry("accepted: ", found)));
    }
    if let Some(review) = &order.review {
        let outcome = if review.pass { "passed" } else { "failed" };
        text += &field("review", format!("{} {outcome} by {}", review.commit.short(), marked(&review.mark)));
    }
    if let Some((step, mark)) = order.hold.as_ref().and_then(|hold| Some((hold.forced.as_ref()?, &hold.mark)))
    {
        text += &field("forced", format!("{}, by {}", describe::step(step), marked(mark)));
    }
    text.extend(
        order.waiver.as_ref().map(|mark| field("waived", format!("not verified; by {}", marked(mark)))),
    );
    text.extend(order.bypass.as_ref().map(|mark| field("bypass", one_line(&mark.note, 500))));
    text.extend(
        order
            .kept
            .as_ref()
            .map(|mark| field("kept", format!("on the target, not passed; by {}", marked(mark)))),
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

fn logs(session: &Session, order: &Order) -> String {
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

pub fn detail(session: &Session, order: &Order) -> Reply {
    let (spec, verdict) = (&order.spec, order.verdict.as_ref());
    let mut text = format!("{} order, {}: {}\n", order.id, order.state, one_line(&spec.title, 200));
    text += &field("from", marked(&order.filed));
    text.extend(order.amended.as_ref().map(|mark| field("amended", marked(mark))));
    text += &match &order.claim {
        Some(claim) => {
            let own = if order.self_ordered { ", self-ordered" } else { "" };
            field("worker", format!("{} (claim {}{own})", claim.worker, claim.number))
        }
        None => field("to", order.to.as_deref().unwrap_or("anyone")),
    };
    if !order.moved.note.is_empty() && order.hold.is_none() && order.review.is_none() {
        text += &field(&order.state.to_string(), format!("by {}", marked(&order.moved)));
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
                ", judged against {base}: {} changed; {how}",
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
    let more = json!({
        "title": spec.title, "objective": spec.objective, "acceptance": acceptance, "files": spec.files,
        "required": required, "sealed": spec.sealed,
        "accepted": order.accepted().map(|(findings, mark)| json!({ "findings": findings, "approval": mark_json(mark) })),
        "inputs": spec.inputs, "after": spec.after, "waiting_for": order.waiting_for, "reviewer": spec.review,
        "domain": spec.domain, "then_command": spec.then, "branching": spec.branching, "path": order.text,
        "from": order.author(), "to": order.to, "worker": order.worker(), "self_ordered": order.self_ordered,
        "claim": order.claim.as_ref().map(|claim| claim.number), "time": order.filed.time,
        "unattended": order.filed.unattended, "moved": mark_json(&order.moved), "blocker": order.blocker,
        "report": order.submission.as_ref().map(|submission| &submission.work.report),
        "changed": verdict.map(|verdict| &verdict.evaluation.changed),
        "review": order.review.as_ref().map(|review| json!({
            "by": review.mark.by, "time": review.mark.time, "commit": review.commit, "pass": review.pass,
            "note": review.mark.note, "unattended": review.mark.unattended,
        })),
        "attempts": order.effort.attempts.iter().map(super::attempt::row).collect::<Vec<_>>(),
        "forced": order.hold.as_ref().and_then(|hold| Some(json!({
            "step": describe::step(hold.forced.as_ref()?), "by": hold.mark.by, "reason": hold.mark.note,
        }))),
        "waiver": order.waiver.as_ref().map(mark_json), "bypass": order.bypass.as_ref().map(mark_json),
    });
    let fields = more.as_object().into_iter().flatten();
    fields.fold(Reply::new(outcome(session, order).json, text), |reply, (key, value)| reply.with(key, value))
}

/// Each criterion with its result. Prose is reviewed, never checked.
fn criteria(order: &Order, criteria: &[Criterion]) -> (String, Vec<Value>) {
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
        rows.push(json!({
            "text": criterion.text, "check": check, "status": status,
            "on_commit": result.map(|result| &result.commit), "on_base": result.map(|result| &result.base),
        }));
    }
    (text, rows)
}
