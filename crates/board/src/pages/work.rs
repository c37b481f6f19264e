//! Orders by state: the first few of each on the front page, and all of one state in pages.

use crate::query::{Overview, Row};
use counterfoil_ledger::index::Page;
use counterfoil_model::describe;
use counterfoil_model::event::Blocker;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::verdict::CheckStatus;
use maud::{Markup, html};

use super::widgets::{PageContext, Tone, count, number, panel, untrusted};

pub const PAGE: usize = 100;

pub fn section(cx: &PageContext, Overview { work, .. }: &Overview) -> Markup {
    let content = html! {
        @if work.is_empty() { p.empty { "No orders yet. Start from " (cx.command("foil order --template")) } }
        @for (state, rows) in work {
            details.group id={ "state-" (state.to_string()) } open[*state == OrderState::Regressed || !state.is_over()] {
                summary { (Tone::of(*state).badge(state)) " " b { (number(rows.total)) } " " span.quiet { (meaning(*state)) } }
                (table(cx, "row", &rows.items))
                @if rows.total > rows.items.len() {
                    p.more { a href=(cx.list(*state)) { "More of the " (number(rows.total)) " " (state.to_string()) } }
                }
            }
        }
    };
    panel("work", "Work", count(work.iter().map(|(_, rows)| rows.total).sum(), "order"), content)
}

pub fn list(cx: &PageContext, state: OrderState, skip: usize, rows: &Page<Row>) -> Markup {
    let (page, end) = (skip / PAGE + 1, skip + rows.items.len());
    html! {
        section.panel {
            .heading {
                h1 { (count(rows.total, &format!("{state} order"))) }
                span.quiet {
                    @if rows.items.is_empty() { "none on this page" }
                    @else { (number(skip + 1)) " to " (number(end)) ", most recently updated first" }
                }
            }
            (table(cx, "listed", &rows.items))
            p.more {
                a href=(cx.front("work")) { "Back to the board" }
                @if cx.is_live() && page > 1 { a #newer href={ (cx.root) "/orders/" (state.to_string()) "/" (page - 1) } { "Newer" } }
                @if cx.is_live() && end < rows.total { a #older href={ (cx.root) "/orders/" (state.to_string()) "/" (page + 1) } { "Older" } }
                @if !cx.is_live() && end < rows.total { span { (number(rows.total - end)) " more are not in this file." } }
            }
        }
    }
}

fn meaning(state: OrderState) -> &'static str {
    match state {
        OrderState::Regressed => "landed, and now failing",
        OrderState::Halted => "stopped until someone decides",
        OrderState::Rejected => "back with the worker",
        OrderState::Blocked => "waiting for something else",
        OrderState::Claimed => "being worked on",
        OrderState::Submitted => "waiting for the gate",
        OrderState::InReview => "green, and with the reviewer",
        OrderState::Verified => "ready to land",
        OrderState::Waived => "let through, not verified",
        OrderState::Open => "not begun",
        OrderState::Landed => "on the target branch",
        OrderState::Cancelled => "ended without landing",
    }
}

fn table(cx: &PageContext, place: &str, rows: &[Row]) -> Markup {
    html! {
        ul.rows {
            @for Row { order, owner, last_touch } in rows {
                li.order id={ (place) "-" (order.id.as_str()) } {
                    code.quiet { (order.id.short()) }
                    span.title { (cx.link(&order.id, untrusted(&order.spec.title, 120))) " " (remark(cx, order)) }
                    (checks(order))
                    span.owner { (owner) }
                    span.quiet.since { (cx.ago(*last_touch)) }
                }
            }
        }
    }
}

pub fn tone(colour: CheckStatus) -> Tone {
    match colour {
        CheckStatus::Green => Tone::Good,
        CheckStatus::Red => Tone::Bad,
        CheckStatus::Broken | CheckStatus::Unknown(_) => Tone::Warning,
    }
}

/// One sign for each of the first checks, as the gate last found it.
fn checks(order: &Order) -> Markup {
    let own = order.spec.checks().map(|check| order.result_of(check));
    let runs = own.chain(order.required_results().map(Some)).map(|result| result?.commit.as_ref());
    let tones: Vec<Tone> = runs.map(|run| run.map_or(Tone::Plain, |run| tone(run.result))).collect();
    let green = tones.iter().filter(|tone| **tone == Tone::Good).count();
    let label = match order.verdict {
        Some(_) => format!("{green} of {} green at the last verdict", count(tones.len(), "check")),
        None => format!("{}, no verdict yet", count(tones.len(), "check")),
    };
    html! {
        span.pips role="img" aria-label=(label) title=(label) {
            // Signs for some of many could leave out the one that is red.
            @if tones.len() > 5 { (green) "/" (tones.len()) }
            @else { @for tone in tones { span.(tone.class()) { (tone.sign()) } } }
        }
    }
}

/// What a reader must not miss, whatever the state says.
pub fn marks(order: &Order) -> Vec<String> {
    let accepted =
        order.accepted().map(|(findings, _)| format!("accepted: {}", describe::finding_codes(findings)));
    let verdict = order.verdict.as_ref();
    let marks = [
        (order.waiver.is_some(), "waived"),
        (order.bypass.is_some(), "bypassed the gate"),
        (order.review.as_ref().is_some_and(|review| !review.pass), "failed review"),
        (verdict.is_some_and(|verdict| verdict.flaky), "flaky"),
        (accepted.is_some(), accepted.as_deref().unwrap_or_default()),
        (order.self_ordered, "self-ordered"),
    ];
    marks.into_iter().filter(|(applies, _)| *applies).map(|(_, mark)| mark.to_owned()).collect()
}

fn remark(cx: &PageContext, order: &Order) -> Markup {
    let findings = order.findings();
    let mut labels = marks(order);
    labels.extend((!findings.is_empty()).then(|| describe::finding_codes(&findings)));
    if let Some(Blocker::Note(note)) = order.blocker.as_ref().filter(|_| order.state == OrderState::Blocked) {
        labels.push(note.clone());
    }
    let mut first = order.waits_on();
    html! {
        small.quiet {
            (untrusted(&labels.join(", "), 100))
            @if let Some(id) = first.next() {
                " after " (cx.id(id))
                @if first.next().is_some() { " and more" }
            }
        }
    }
}
