//! A lane for each member. It is drawn in percentages of its width, so it needs no script and no inline style.

use std::collections::BTreeSet;

use crate::query::{ClaimSpan, Lane, Timeline};
use counterfoil_ledger::index::LogEntry;
use counterfoil_model::duration::rough;
use counterfoil_model::id::abbreviate;
use counterfoil_model::text::one_line;
use jiff::Timestamp;
use maud::{Markup, html};

use super::widgets::{PageContext, Tone, count, panel, untrusted};
use counterfoil_model::describe;

/// The width is divided into this many columns, and events in one column share a tick.
const COLUMNS: f64 = 250.0;
/// Work at the same time is stacked up to this high.
const LEVELS: usize = 4;
const LEVEL_PX: usize = 20;
const TICKS_PX: usize = 10;
const NARROWEST_PERCENT: f64 = 0.5;

pub fn section(cx: &PageContext, timeline: &Timeline) -> Markup {
    let (lanes, span) = (&timeline.lanes, timeline.end.duration_since(timeline.start).unsigned_abs());
    let content = html! {
        .lanes {
            @for one in &lanes.items { (lane(cx, timeline, one)) }
            .axis.quiet aria-hidden="true" {
                @for quarters in [4, 2] { span { (rough(span * quarters / 4)) " ago" } }
                span { @if cx.is_live() { "now" } @else { "snapshot" } }
            }
        }
        p.legend.quiet {
            "A bar is a claim, coloured by its order's state. A tick is a signed event."
            @if let Some(time) = timeline.complete_since { " Some activity is not shown from before " (cx.ago(time)) "." }
            @if lanes.total > lanes.items.len() { " " (count(lanes.total - lanes.items.len(), "quieter lane")) " left out." }
        }
        details.group #latest {
            summary { "The latest " (timeline.latest.items.len()) " of " (count(timeline.latest.total, "event")) }
            ol.rows { @for entry in &timeline.latest.items { (event(cx, "event", entry)) } }
        }
    };
    panel("timeline", "Timeline", format!("the last {}", rough(span)), content)
}

pub fn event(cx: &PageContext, place: &str, entry: &LogEntry) -> Markup {
    html! {
        li.event id={ (place) "-" (entry.position) } {
            code.quiet title=(entry.commit) { (abbreviate(&entry.commit)) }
            span.title {
                @if entry.fault.is_some() { (Tone::Bad.badge("invalid")) } @else { b { (entry.actor) } }
                @if entry.unattended { span.quiet { " (unattended)" } }
                " " (untrusted(&entry.summary, 200))
            }
            span.quiet.since { (cx.ago(entry.time)) }
        }
    }
}

/// A clock that was wrong puts its events at an edge.
fn percent(timeline: &Timeline, time: Timestamp) -> f64 {
    let seconds = |time: Timestamp| time.duration_since(timeline.start).as_secs_f64();
    (100.0 * seconds(time) / seconds(timeline.end)).clamp(0.0, 100.0)
}

fn lane(cx: &PageContext, timeline: &Timeline, lane: &Lane) -> Markup {
    let (mut ends, mut bars) = (Vec::<f64>::new(), Vec::new());
    for claim_span in &lane.claims {
        let left = percent(timeline, claim_span.start).min(100.0 - NARROWEST_PERCENT);
        let right = percent(timeline, claim_span.end.unwrap_or(timeline.end));
        let level = ends.iter().position(|end| *end <= left).unwrap_or(ends.len()).min(LEVELS - 1);
        ends.resize(ends.len().max(level + 1), 0.0);
        ends[level] = ends[level].max(right);
        bars.push(bar(cx, claim_span, left, (right - left).max(NARROWEST_PERCENT), level));
    }
    let column = |time: &Timestamp| (percent(timeline, *time) * COLUMNS / 100.0).min(COLUMNS - 1.0) as u32;
    let ticks: BTreeSet<u32> = lane.events.iter().map(column).collect();
    let ticks: String = ticks.iter().map(|column| format!("M{column}.5 0v1")).collect();
    let top = ends.len() * LEVEL_PX;
    let label = format!("{} and {}", count(lane.claims.len(), "claim"), count(lane.events.len(), "event"));
    html! {
        .lane id={ "lane-" (lane.name) } {
            b title=(lane.name) { (lane.name) }
            div {
                span.spoken { (label) }
                svg width="100%" height=(top + TICKS_PX) aria-hidden="true" {
                    @for bar in bars { (bar) }
                    svg y=(top) height=(TICKS_PX) viewBox={ "0 0 " (COLUMNS) " 1" } preserveAspectRatio="none" {
                        path.ticks d=(ticks) {}
                    }
                }
            }
        }
    }
}

/// The lists of work lead to the same pages, so a keyboard need not pass through the bars.
fn bar(cx: &PageContext, claim_span: &ClaimSpan, left: f64, width: f64, level: usize) -> Markup {
    let (tone, title) = (Tone::of(claim_span.state), one_line(&claim_span.title, 60));
    html! {
        a.bar.(tone.class()) id={ "bar-" (claim_span.id.as_str()) } href=[cx.page(&claim_span.id)] tabindex="-1" {
            title { (claim_span.id.short()) ", " (claim_span.state.to_string()) ", claimed " (describe::utc(claim_span.start)) ": " (title) }
            svg x=(format!("{left:.1}%")) y=(level * LEVEL_PX) width=(format!("{width:.1}%")) height=(LEVEL_PX - 2) {
                rect width="100%" height="100%" rx="3" {}
                @if width > 1.5 { text x="4" y="13" { (tone.sign()) " " (title) } }
            }
        }
    }
}
