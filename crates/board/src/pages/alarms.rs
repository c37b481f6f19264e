//! The alarms, or what was checked without finding one.

use crate::query::{Headline, Overview};
use counterfoil_model::alarm::Alarm;
use counterfoil_model::id::Id;
use maud::{Markup, html};

use super::hint;
use super::widgets::{PageContext, Tone, count, number, untrusted};

/// Further alarms of one code are collapsed, so that they hide no other code.
const UNFOLDED: usize = 3;

pub fn section(cx: &PageContext, headline: &Headline, overview: &Overview) -> Markup {
    let alarms = &headline.status.alarms;
    let unread = overview.credentials.as_ref().err();
    let (tone, heading) = match alarms.total {
        0 if unread.is_none() && !headline.is_behind() => (Tone::Good, "Nothing is wrong".into()),
        0 => (Tone::Warning, "No alarms, but not everything could be checked".into()),
        1 => (Tone::Bad, "1 alarm needs someone".into()),
        total => (Tone::Bad, format!("{} alarms need someone", number(total))),
    };
    html! {
        section.verdict.(tone.class()) #alarms tabindex="-1" aria-label="Alarms" {
            h1 { span.sign aria-hidden="true" { (tone.sign()) } span.then { "At the last update: " } (heading) }
            @if let Some(error) = unread { p #unread { "Engines: " (untrusted(&error.message, 400)) } }
            @for run in alarms.items.chunk_by(|a, b| a.code == b.code) {
                @let (first, rest) = run.split_at(run.len().min(UNFOLDED));
                @for alarm in first { (row(cx, "", alarm)) }
                @if !rest.is_empty() {
                    details id={ "more-" (run[0].code.to_string()) } {
                        summary { (number(rest.len())) " more " (run[0].code.to_string()) }
                        @for alarm in rest { (row(cx, "", alarm)) }
                    }
                }
            }
            @if alarms.total > alarms.items.len() {
                p #unlisted {
                    (number(alarms.total - alarms.items.len())) " more of these kinds are not listed: "
                    (cx.command("foil status --all"))
                }
            }
            @if alarms.total == 0 { p #looked { (checked_summary(headline, overview)) } }
            @if let Some(view) = headline.status.remote.as_ref().filter(|_| !headline.is_behind()) {
                p.quiet #shared { (untrusted(&view.summary(), 600)) }
            }
            @if !overview.is_watched && cx.is_live() {
                p.quiet #unwatched { "No watcher pushes alarms to you when you look away: " code { "foil watch --webhook URL" } }
            }
        }
    }
}

fn checked_summary(Headline { status, .. }: &Headline, overview: &Overview) -> String {
    let events = count(overview.timeline.latest.total, "event");
    let credentials = overview.credentials.as_ref().map(|all| count(all.len(), "credential"));
    let orders = count(status.orders.values().sum(), "order");
    let parts = [
        format!("{orders} ({} in flight)", number(status.in_flight.total)),
        count(status.messages.values().sum(), "message"),
        count(status.requests.values().sum(), "request"),
        count(overview.agents.total, "agent"),
    ];
    let parts: Vec<String> = parts.into_iter().chain(credentials.ok()).collect();
    format!("Checked {}, and a ledger of {events}.", parts.join(", "))
}

/// `place` prefixes its HTML id, to distinguish it from the same alarm elsewhere in an export.
pub fn row(cx: &PageContext, place: &str, alarm: &Alarm) -> Markup {
    let page =
        Id::try_from(alarm.subject.clone()).ok().filter(|_| place.is_empty()).and_then(|id| cx.page(&id));
    let tone = if alarm.code.is_mild() { Tone::Warning } else { Tone::Bad };
    html! {
        .alarm id={ (place) (alarm.id.as_str()) } {
            .code { (tone.badge(alarm.code)) }
            p.message { @if let Some(page) = page { a href=(page) { (untrusted(&alarm.message, 300)) } } @else { (untrusted(&alarm.message, 300)) } }
            .quiet.since { (cx.ago(alarm.since)) }
            p.remedy { (hint::render(cx, alarm)) }
        }
    }
}
