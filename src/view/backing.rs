//! The pull request check, as Markdown for a pull request.

use counterfoil_core::Backing;
use counterfoil_model::id::abbreviate;
use counterfoil_model::order::Order;
use counterfoil_model::text::markdown;
use counterfoil_model::verdict::{Colour, Isolation};
use serde_json::{Value, json};

use super::{by, count, finding, mark_json};
use crate::reply::Reply;

pub fn report(backing: &Backing, reran: bool) -> Reply {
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
    let mut json = json!({
        "ok": ok, "verified": ok && !is_waived, "commit": backing.commit, "base": backing.base, "root": backing.root,
        "pinned": backing.is_trusted, "events": backing.events, "problems": backing.problems, "findings": backing.gaps,
        "id": first.map(|order| &order.id), "orders": backing.orders.iter().map(row).collect::<Vec<_>>(),
        "waived": is_waived, "self_ordered": backing.orders.iter().any(|order| order.self_ordered),
    });
    json["markdown"] = text.clone().into();
    Reply::data(json, text).warning(warnings).red_if(!ok)
}

fn row(order: &Order) -> Value {
    let verdict = order.verdict.as_ref();
    json!({
        "id": order.id, "title": order.spec.title, "state": order.state, "commit": order.commit(),
        "author": order.author(), "worker": order.worker(), "self_ordered": order.self_ordered,
        "waiver": order.waiver.as_ref().map(mark_json), "gate": verdict.map(|verdict| &verdict.mark.by),
        "isolation": verdict.map(|verdict| verdict.judgement.isolation),
        "reviewer": order.review.as_ref().filter(|review| review.pass).map(|review| &review.mark.by),
    })
}

fn section(order: &Order, revoked: &[String]) -> String {
    let gate =
        |name: &String| markdown(name, 300) + if revoked.contains(name) { ", **since revoked**" } else { "" };
    let (verdict, text) = (order.verdict.as_ref(), |words: &str| markdown(words, 300));
    let isolation = verdict.map(|verdict| match verdict.judgement.isolation {
        Isolation::None => format!("**none**: {}", finding::isolation(Isolation::None)),
        Isolation::NotNeeded => "not-needed: no command ran".into(),
        sandbox => sandbox.to_string(),
    });
    let review = order.review.as_ref().map(|review| {
        format!("{} by {}", if review.pass { "passed" } else { "failed" }, text(&by(&review.mark)))
    });
    let weakened = verdict.and_then(|verdict| verdict.weakening_approved.as_ref());
    let rows = [
        ("State", Some(order.state.to_string())),
        ("Author", Some(text(&by(&order.filed)))),
        ("Worker", order.worker().map(text)),
        ("Self-ordered", Some(if order.self_ordered { "**yes**: its worker wrote it" } else { "no" }.into())),
        (
            "Waived",
            Some(
                order.waiver.as_ref().map_or("no".into(), |mark| format!("**yes**, by {}", text(&by(mark)))),
            ),
        ),
        ("Review", review),
        ("Tests", weakened.map(|mark| format!("**deleted or skipped**, as {} approved", text(&mark.by)))),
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
    let checks = verdict.map_or(&[][..], |verdict| &verdict.judgement.checks);
    if !checks.is_empty() {
        section += "\n| Check | With the change | Without it |\n|---|---|---|\n";
    }
    for result in checks {
        let colour = |run: &Option<counterfoil_model::verdict::Run>| {
            run.as_ref().map(|run| run.result).map_or("not run".into(), |colour: Colour| colour.to_string())
        };
        let check = text(&result.check.to_string().replace('`', ""));
        section += &format!("| {check} | {} | {} |\n", colour(&result.commit), colour(&result.base));
    }
    section + "\n"
}
