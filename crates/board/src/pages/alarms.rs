//! The answer to "is anything wrong?": the alarms, or what was looked at without finding one.

use crate::query::{Headline, Overview};
use counterfoil_model::alarm::Alarm;
use counterfoil_model::id::Id;
use counterfoil_model::text::terminal;
use maud::{Markup, html};

use super::pen::{Pen, Tone, count, number, words};
use super::remedy::{Piece, pieces};

/// The rest of a code are folded, so that a flood of one hides no other.
const UNFOLDED: usize = 3;

pub fn section(pen: &Pen, headline: &Headline, overview: &Overview) -> Markup {
    let alarms = &headline.status.alarms;
    let unread = overview.credentials.as_ref().err();
    let (tone, heading) = match alarms.total {
        0 if unread.is_none() && !headline.is_behind() => (Tone::Good, "Nothing is wrong".into()),
        0 => (Tone::Wary, "No alarms, but not everything could be looked at".into()),
        1 => (Tone::Bad, "1 alarm needs someone".into()),
        total => (Tone::Bad, format!("{} alarms need someone", number(total))),
    };
    html! {
        section.verdict.(tone.class()) #alarms tabindex="-1" aria-label="Alarms" {
            h1 { span.sign aria-hidden="true" { (tone.sign()) } span.then { "When last heard: " } (heading) }
            @if let Some(error) = unread { p #unread { "Engines: " (words(&error.message, 400)) } }
            @for run in alarms.items.chunk_by(|a, b| a.code == b.code) {
                @let (first, rest) = run.split_at(run.len().min(UNFOLDED));
                @for alarm in first { (row(pen, "", alarm)) }
                @if !rest.is_empty() {
                    details id={ "more-" (run[0].code.to_string()) } {
                        summary { (number(rest.len())) " more " (run[0].code.to_string()) }
                        @for alarm in rest { (row(pen, "", alarm)) }
                    }
                }
            }
            @if alarms.total > alarms.items.len() {
                p #unlisted {
                    (number(alarms.total - alarms.items.len())) " more of these kinds are not listed: "
                    (pen.command("foil status --all"))
                }
            }
            @if alarms.total == 0 { p #looked { (looked_at(headline, overview)) } }
            @if let Some(view) = headline.status.remote.as_ref().filter(|_| !headline.is_behind()) {
                p.quiet #shared { (words(&view.summary(), 600)) }
            }
            @if !overview.is_watched && pen.is_live() {
                p.quiet #unwatched { "No watcher pushes alarms to you when you look away: " code { "foil watch --webhook URL" } }
            }
        }
    }
}

fn looked_at(Headline { status, .. }: &Headline, overview: &Overview) -> String {
    let events = count(overview.timeline.latest.total, "event");
    let credentials = overview.credentials.as_ref().map(|all| count(all.len(), "credential"));
    let parts = [
        format!(
            "{} ({} in flight)",
            count(status.orders.values().sum(), "order"),
            number(status.in_flight.total)
        ),
        count(status.messages.values().sum(), "message"),
        count(status.requests.values().sum(), "request"),
        count(overview.agents.total, "agent"),
    ];
    let parts: Vec<String> = parts.into_iter().chain(credentials.ok()).collect();
    format!("Looked at {}, and a ledger of {events}.", parts.join(", "))
}

/// `place` keeps its id apart from that of the same alarm elsewhere in an export.
pub fn row(pen: &Pen, place: &str, alarm: &Alarm) -> Markup {
    let page =
        Id::try_from(alarm.subject.clone()).ok().filter(|_| place.is_empty()).and_then(|id| pen.page(&id));
    let tone = if alarm.code.is_mild() { Tone::Wary } else { Tone::Bad };
    html! {
        .alarm id={ (place) (alarm.id.as_str()) } {
            .code { (tone.badge(alarm.code)) }
            p.message { @if let Some(page) = page { a href=(page) { (words(&alarm.message, 300)) } } @else { (words(&alarm.message, 300)) } }
            .quiet.since { (pen.ago(alarm.since)) }
            p.remedy {
                @for piece in pieces(alarm) {
                    @match piece {
                        Piece::Words(text) => (terminal(&text[..text.floor_char_boundary(400)])),
                        Piece::Command(line) => (pen.command(&line)),
                    }
                }
            }
        }
    }
}
