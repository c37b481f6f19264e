//! The page of one order: its checks with and without the work, its change, attempts and history.

use std::time::Duration;

use crate::query::{Changed, Headline, OrderDetail};
use counterfoil_model::describe;
use counterfoil_model::duration::rough;
use counterfoil_model::effort::RecordedAttempt;
use counterfoil_model::id::{Id, abbreviate};
use counterfoil_model::order::{EventRef, Order};
use counterfoil_model::spec::Criterion;
use counterfoil_model::text::terminal;
use counterfoil_model::verdict::{CheckRun, CheckStatus, Finding, Isolation};
use maud::{Markup, Render, html};

use super::widgets::{PageContext, Tone, count, number, output, untrusted};
use super::{alarms, timeline, work};

const LISTED: usize = 30;

pub fn render(cx: &PageContext, headline: &Headline, detail: &OrderDetail) -> Markup {
    let (order, place) = (&detail.order, format!("{}-", detail.order.id.as_str()));
    let active: Vec<_> =
        headline.status.alarms.items.iter().filter(|alarm| alarm.subject == order.id.as_str()).collect();
    let part = |heading: &str, aside: Markup, content: Markup| {
        html! {
            section.panel id={ (place) (heading.replace(' ', "-")) } {
                .heading { h2 { (heading) } span.quiet { (aside) } }
                (content)
            }
        }
    };
    let judged = order.verdict.as_ref().map(|verdict| {
        html! { "evaluated at " code { (abbreviate(&verdict.evaluation.commit)) } ", " (cx.ago(verdict.mark.time)) }
    });
    let notes = order.verdict.as_ref().map_or(&[][..], |verdict| &verdict.evaluation.notes);
    html! {
        .masthead {
            p.quiet { a href=(cx.front("work")) { "Work" } " / " code { (order.id.short()) } }
            h1 { (untrusted(&order.spec.title, 300)) }
            p { (Tone::of(order.state).badge(order.state)) @for mark in work::marks(order) { " " (Tone::Warning.badge(mark)) } }
            p.objective { (untrusted(&order.spec.objective, 4000)) }
        }
        @if !active.is_empty() {
            section.verdict.bad id={ (place) "alarms" } { @for alarm in active { (alarms::row(cx, &place, alarm)) } }
        }
        .columns {
            .stack {
                (part("Checks", judged.unwrap_or(html! { "no verdict yet" }), checks(order)))
                @if !order.findings().is_empty() { (part("Findings", html! { "why it did not pass" }, findings(&order.findings(), Tone::Bad))) }
                @if let Some((accepted, mark)) = order.accepted() { (part("Accepted", html! { "by " (describe::signer(mark)) }, findings(accepted, Tone::Warning))) }
                @if !notes.is_empty() { (part("Notes", html! { "they do not change the verdict" }, findings(notes, Tone::Plain))) }
                (part("Change", size(detail), change(cx, detail)))
                (part("Signed history", html! { (count(detail.history.total, "event")) }, history(cx, &place, detail)))
            }
            .stack {
                (part("Terms", html! {}, terms(cx, order)))
                (part("Attempts", html! { (count(order.claims as usize, "claim")) ", " (count(order.submissions as usize, "submission")) }, attempts(cx, order)))
            }
        }
    }
}

fn result(run: Option<&CheckRun>) -> Markup {
    run.map_or(Tone::Plain.badge("not run"), |run| work::tone(run.result).badge(describe::check_run(run)))
}

fn checks(order: &Order) -> Markup {
    let required = order
        .required_results()
        .map(|result| Criterion { text: "Required by policy.".into(), check: Some(result.check.clone()) });
    let criteria: Vec<Criterion> = order.spec.acceptance.iter().cloned().chain(required).collect();
    let tests =
        order.verdict.as_ref().map(|verdict| &verdict.evaluation.tests).filter(|tests| !tests.is_empty());
    let is_reviewed = order.review.as_ref().is_some_and(|review| review.pass);
    html! {
        table.checks {
            thead { tr { th { "Criterion" } th { "Without the work" } th { "With it" } } }
            tbody {
                @for criterion in &criteria {
                    tr {
                        td {
                            (untrusted(&criterion.text, 500))
                            @if let Some(check) = &criterion.check { code.check { (terminal(&check.to_string())) } }
                        }
                        @if let Some(check) = &criterion.check {
                            @let found = order.result_of(check);
                            td { (result(found.and_then(|found| found.base.as_ref()))) }
                            td { (result(found.and_then(|found| found.commit.as_ref()))) }
                        } @else {
                            td.quiet colspan="2" { @if is_reviewed { "reviewed, not checked" } @else { "for the reviewer, not checked" } }
                        }
                    }
                }
            }
        }
        @if let Some(tests) = tests { p.legend { "Tests: " (untrusted(&tests.sentence(), 1000)) "." } }
        @if let Some(isolation) = order.verdict.as_ref().map(|verdict| verdict.evaluation.isolation) {
            p.legend.quiet {
                @if isolation == Isolation::None { (Tone::Warning.badge("unconfined")) " " }
                "A red without the work shows that a check can fail. Isolation: " (describe::isolation(isolation)) "."
            }
        }
    }
}

fn findings(findings: &[Finding], tone: Tone) -> Markup {
    html! {
        ul.rows {
            @for finding in findings {
                li.finding {
                    p { (tone.badge(finding.code)) " " (untrusted(&finding.message, 600)) }
                    @if let Some(place) = finding.location() { p { code.check { (terminal(&place)) } } }
                    @let others = &finding.paths[finding.location().iter().len()..];
                    @if !others.iter().all(|path| finding.message.contains(path)) { p { (paths(others)) } }
                    (output(&finding.output))
                    p.quiet { (untrusted(&finding.hint, 600)) }
                }
            }
        }
    }
}

fn lines((added, removed): (u64, u64)) -> Markup {
    html! { span.lines { span.good { "+" (added) } " " span.bad { "−" (removed) } } }
}

fn size(detail: &OrderDetail) -> Markup {
    html! {
        @if let Some(verdict) = &detail.order.verdict { (count(verdict.evaluation.changed_total, "path")) }
        @if let Some(all) = detail.lines { ", " (lines(all)) }
    }
}

fn change(cx: &PageContext, detail: &OrderDetail) -> Markup {
    let total = detail.order.verdict.as_ref().map(|verdict| verdict.evaluation.changed_total);
    html! {
        @match total {
            None => p.empty { "The gate has not evaluated a commit." },
            Some(0) => p.empty { "No file changed." },
            Some(total) => {
                ul.rows {
                    @for Changed { path, lines: counted } in &detail.changed {
                        li.path {
                            code { (terminal(path)) }
                            @if let Some(counted) = counted { (lines(*counted)) }
                            @else if detail.lines.is_some() { span.quiet { "binary" } }
                        }
                    }
                }
                p.legend.quiet {
                    @if total > detail.changed.len() { "And " (number(total - detail.changed.len())) " more. " }
                    @if detail.lines.is_none() { "Git could not count the lines here. " }
                    "In full: " (cx.command(&format!("foil show {} --diff", detail.order.id)))
                }
            }
        }
    }
}

fn attempts(cx: &PageContext, order: &Order) -> Markup {
    html! {
        @if order.effort.attempts.is_empty() { p.empty { "No engine has run on it. Submissions by hand are in the history." } }
        ol.rows {
            @for RecordedAttempt { attempt, mark } in &order.effort.attempts {
                li.member {
                    span {
                        b { (mark.by) } @if attempt.is_review { " reviewed on " } @else { " worked on " } (untrusted(&attempt.engine, 60))
                        " for " (rough(Duration::from_millis(attempt.duration_ms)))
                        @if let Some(cost) = attempt.cost_micro_usd { (format!(", ${:.4}", cost as f64 / 1e6)) }
                        @if let Some(tokens) = attempt.tokens { ", " (count(tokens as usize, "token")) }
                    }
                    @if let Some(failure) = attempt.failure { (Tone::Bad.badge(failure)) } @else { (Tone::Plain.badge("finished")) }
                    span.quiet.since { (cx.ago(mark.time)) }
                    @if !attempt.detail.is_empty() { small.detail.quiet { (untrusted(&attempt.detail, 300)) } }
                }
            }
        }
    }
}

fn history(cx: &PageContext, place: &str, OrderDetail { history, order, .. }: &OrderDetail) -> Markup {
    html! {
        @if history.total > history.items.len() {
            p.legend.quiet {
                (number(history.total - history.items.len())) " earlier: " (cx.command(&format!("foil log {} --all", order.id)))
            }
        }
        ol.rows { @for entry in &history.items { (timeline::event(cx, &format!("{place}event"), entry)) } }
        @if let Some(last) = history.items.last() {
            p.legend.quiet {
                "Each is a ledger commit, signed by the member it names. To check one with git: "
                (cx.command(&format!("git -C .foil verify-commit {}", abbreviate(&last.commit))))
            }
        }
    }
}

fn paths(paths: &[String]) -> Markup {
    html! {
        @for path in paths.iter().take(LISTED) { code.check { (terminal(path)) } }
        @if paths.len() > LISTED { "and " (number(paths.len() - LISTED)) " more" }
    }
}

fn terms(cx: &PageContext, order: &Order) -> Markup {
    let marked = |mark: &EventRef| {
        html! { (describe::signer(mark)) ", " (cx.ago(mark.time)) @if !mark.note.is_empty() { ": " (untrusted(&mark.note, 2000)) } }
    };
    let term = |label: &str, value: &dyn Render| html! { dt { (label) } dd { (value) } };
    let (spec, verdict) = (&order.spec, order.verdict.as_ref());
    let after: Vec<Id> = spec.after.iter().filter_map(|id| id.clone().try_into().ok()).collect();
    let commit = |commit: &str| html! { code title=(terminal(commit)) { (abbreviate(commit)) } };
    html! {
        dl.terms {
            (term("Filed", &marked(&order.filed)))
            @if let Some(mark) = &order.amended { (term("Amended", &marked(mark))) }
            @match &order.claim {
                Some(claim) => (term("Worker", &html! { (claim.worker) ", claimed " (cx.ago(claim.time)) })),
                None => (term("For", &order.to.as_deref().unwrap_or("anyone"))),
            }
            @if order.moved.event != order.filed.event { (term("Last move", &marked(&order.moved))) }
            @if let Some(blocker) = &order.blocker { (term("Blocked by", &untrusted(&describe::blocker(blocker), 500))) }
            @if spec.is_research() { (term("Files", &"none: its result is a report")) } @else { (term("Files", &paths(&spec.files))) }
            @if !spec.inputs.is_empty() { (term("Inputs", &paths(&spec.inputs))) }
            @if !after.is_empty() { (term("After", &html! { @for id in &after { (cx.id(id)) " " } })) }
            @if let Some(name) = &spec.review { (term("Reviewer", &untrusted(name, 60))) }
            @if let Some(review) = &order.review {
                (term("Review", &html! { @if review.pass { "passed by " } @else { "failed by " } (marked(&review.mark)) }))
            }
            @if let Some(domain) = &spec.domain { (term("Domain", &untrusted(domain, 100))) }
            @if let Some(id) = order.commit() { (term("Commit", &commit(id))) }
            @if let Some(id) = verdict.and_then(|verdict| verdict.evaluation.base.as_deref()) { (term("Base", &commit(id))) }
            @if let Some(landing) = &order.landing { (term("Landed as", &commit(&landing.commit))) }
            @if let Some(hold) = &order.hold {
                @if let Some(step) = &hold.forced { (term("Forced", &html! { (untrusted(&describe::step(step), 100)) ", by " (marked(&hold.mark)) })) }
            }
            @if let Some(mark) = &order.waiver { (term("Waived", &marked(mark))) }
            @if let Some(mark) = &order.bypass { (term("Bypass", &marked(mark))) }
            @if let Some(command) = &spec.then {
                @let run = order.then.as_ref().and_then(|then| then.run.as_ref());
                (term("Then", &html! {
                    code.check { (terminal(command)) } (result(run))
                    @if let Some(wait) = &order.then_wait { p { (untrusted(&wait.mark.note, 600)) } }
                    @if let Some(run) = run.filter(|run| run.result != CheckStatus::Green) { (output(&run.output)) }
                }))
            }
        }
    }
}
