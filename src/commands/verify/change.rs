//! The pull request check, as Markdown for a pull request.

use counterfoil_core::integrity::LedgerProblem;
use counterfoil_core::verify::{Backing, Gap};
use counterfoil_model::describe;
use counterfoil_model::id::abbreviate;
use counterfoil_model::order::Order;
use counterfoil_model::text::{markdown, terminal};
use counterfoil_model::verdict::CheckRun;

use crate::commands::prelude::*;
use crate::view::finding::TestEvidence;
use crate::view::{Attribution, by, finding};

const NOTES: usize = 30;

/// The output with --commit.
#[derive(Serialize, JsonSchema)]
pub struct ChangeCheck {
    /// An order backs the change
    ok: bool,
    /// It is backed, and not by a waiver
    verified: bool,
    waived: bool,
    self_ordered: bool,
    id: Option<Id>,
    commit: CommitId,
    base: CommitId,

    /// The ledger's first commit
    root: String,
    pinned: bool,
    events: usize,
    problems: Vec<LedgerProblem>,
    markdown: String,
    findings: Vec<Gap>,
    orders: Vec<BackingOrder>,
}

#[derive(Serialize, JsonSchema)]
struct BackingOrder {
    id: Id,
    title: String,
    state: OrderState,
    commit: Option<CommitId>,
    author: MemberName,
    worker: Option<MemberName>,
    self_ordered: bool,
    waiver: Option<Attribution>,
    gate: Option<MemberName>,
    reviewer: Option<MemberName>,
    isolation: Option<Isolation>,
    #[serde(flatten)]
    evidence: TestEvidence,
}

/// The reply, and its warnings.
pub fn report(backing: Backing, reran: bool) -> (Reply<ChangeCheck>, Vec<String>) {
    let (ok, first) = (backing.gaps.is_empty(), backing.orders.first());
    let is_waived = backing.orders.iter().any(|order| order.waiver.is_some());
    let answer = match (ok, is_waived) {
        (false, _) => "not verified",
        (true, true) => "waived by the operator, and not verified",
        (true, false) => "verified",
    };
    let mut text = format!("## Counterfoil: {answer}\n\n");
    for gap in &backing.gaps {
        text += &format!(
            "- **{}**: {}. Next: {}\n",
            gap.code,
            markdown(&gap.message, 1000),
            markdown(&gap.hint, 300)
        );
    }
    text += if ok { "" } else { "\n" };
    text.extend(backing.orders.iter().map(|order| section(order, &backing.revoked)));
    let (commit, base, root) =
        (abbreviate(&backing.commit), abbreviate(&backing.base), abbreviate(&backing.root));
    text += &format!(
        "Commit `{commit}` against `{base}`. {} replayed from the {} root `{root}`.{}\n",
        count(backing.events, "event"),
        if backing.is_trusted { "pinned" } else { "**unpinned**" },
        if reran && ok { " The checks were run again here." } else { "" },
    );
    let mut warnings = Vec::new();
    if !backing.is_trusted {
        warnings.push(
            "no --root was given, so whoever can push to the remote could have made this ledger".into(),
        );
    }
    if let Some(problem) = backing.problems.first() {
        let words = format!(
            "the ledger has {}, such as: {}",
            count(backing.problems.len(), "problem"),
            problem.message
        );
        text += &format!("\n**Warning:** {}.\n", markdown(&words, 400));
        warnings.push(words);
    }
    let output = ChangeCheck {
        ok,
        verified: ok && !is_waived,
        waived: is_waived,
        self_ordered: backing.orders.iter().any(|order| order.self_ordered),
        id: first.map(|order| order.id.clone()),
        commit: backing.commit,
        base: backing.base,
        root: backing.root,
        pinned: backing.is_trusted,
        events: backing.events,
        problems: backing.problems,
        markdown: text.clone(),
        findings: backing.gaps,
        orders: backing.orders.iter().map(row).collect(),
    };
    (Reply::data(output, text).red_if(!ok), warnings)
}

fn row(order: &Order) -> BackingOrder {
    let verdict = order.verdict.as_ref();
    BackingOrder {
        id: order.id.clone(),
        title: order.spec.title.clone(),
        state: order.state,
        commit: order.commit().cloned(),
        author: order.author().clone(),
        worker: order.worker().cloned(),
        self_ordered: order.self_ordered,
        waiver: order.waiver.as_ref().map(Into::into),
        gate: verdict.map(|verdict| verdict.mark.by.clone()),
        reviewer: order.review.as_ref().filter(|review| review.pass).map(|review| review.mark.by.clone()),
        isolation: verdict.map(|verdict| verdict.evaluation.isolation),
        evidence: view::order::evidence(order),
    }
}

fn section(order: &Order, revoked: &[MemberName]) -> String {
    let gate = |name: &MemberName| {
        markdown(name, 300) + if revoked.contains(name) { ", **since revoked**" } else { "" }
    };
    let (verdict, text) = (order.verdict.as_ref(), |words: &str| markdown(words, 300));
    let isolation = verdict.map(|verdict| match verdict.evaluation.isolation {
        Isolation::None => format!("**none**: {}", finding::isolation(Isolation::None)),
        Isolation::NotNeeded => "not-needed: no command ran".into(),
        sandbox => sandbox.to_string(),
    });
    let review = order.review.as_ref().map(|review| {
        format!("{} by {}", if review.pass { "passed" } else { "failed" }, text(&by(&review.mark)))
    });
    let tests = verdict.map(|verdict| &verdict.evaluation.tests).filter(|tests| !tests.is_empty());
    let accepted = order.accepted().map(|(findings, mark)| {
        format!("**it {}**, as {} approved", describe::halt(findings), text(&mark.by))
    });
    let rows = [
        ("State", Some(order.state.to_string())),
        ("Author", Some(text(&by(&order.filed)))),
        ("Worker", order.worker().map(|worker| text(worker))),
        ("Self-ordered", Some(if order.self_ordered { "**yes**: its worker wrote it" } else { "no" }.into())),
        (
            "Waived",
            Some(
                order.waiver.as_ref().map_or("no".into(), |mark| format!("**yes**, by {}", text(&by(mark)))),
            ),
        ),
        ("Review", review),
        ("Tests", tests.map(|tests| markdown(&tests.sentence(), 1000))),
        ("Accepted", accepted),
        (
            "Flaky",
            verdict.filter(|verdict| verdict.flaky).map(|_| "**yes**: it was red before it was green".into()),
        ),
        ("Gate", verdict.map(|verdict| gate(&verdict.mark.by))),
        ("Isolation", isolation),
        ("Files", Some(text(&order.spec.files.join(", ")))),
    ];
    let mut section = format!("| Order | `{}` {} |\n|---|---|\n", order.id, text(&order.spec.title));
    section.extend(rows.into_iter().filter_map(|(label, value)| Some(format!("| {label} | {} |\n", value?))));
    let checks = verdict.map_or(&[][..], |verdict| &verdict.evaluation.checks);
    if !checks.is_empty() {
        section += "\n| Check | With the change | Without it |\n|---|---|---|\n";
    }
    for result in checks {
        let status =
            |run: &Option<CheckRun>| run.as_ref().map_or("not run".into(), |run| run.result.to_string());
        let check = text(&result.check.to_string().replace('`', ""));
        section += &format!("| {check} | {} | {} |\n", status(&result.commit), status(&result.base));
    }
    let accepted =
        order.accepted().into_iter().flat_map(|(findings, _)| findings).map(|found| ("Accepted", found));
    let notes = verdict.iter().flat_map(|verdict| &verdict.evaluation.notes).map(|note| ("Note", note));
    section.extend(accepted.chain(notes).take(NOTES).map(|(label, found)| remark(label, found)));
    section + "\n"
}

/// A paragraph, with the evidence as an indented block, which nothing in it can end.
fn remark(label: &str, finding: &Finding) -> String {
    let place = finding.location().map(|place| format!(" ({})", markdown(&place, 200))).unwrap_or_default();
    let lines: String = terminal(&finding.output).lines().map(|line| format!("    {line}\n")).collect();
    let gap = if lines.is_empty() { "" } else { "\n" };
    format!("\n{label}, **{}**: {}{place}\n{gap}{lines}", finding.code, markdown(&finding.message, 600))
}
