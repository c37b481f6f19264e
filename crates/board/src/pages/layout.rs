//! The layout of every page: the bar that says whether anything is wrong, and how fresh that is.

use std::sync::LazyLock;

use crate::query::Headline;
use base64::Engine;
use counterfoil_model::error::Error;
use counterfoil_model::text::one_line;
use jiff::Timestamp;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::widgets::{PageContext, Tone, count, untrusted};
use super::{SCRIPT, STYLE};
use counterfoil_model::describe;

const PARTS: [(&str, &str); 5] = [
    ("work", "Work"),
    ("agents", "Agents"),
    ("engines", "Engines"),
    ("timeline", "Timeline"),
    ("waits", "Waits"),
];

/// A page reloads itself when its server has a different version of the assets.
static ASSET_VERSION: LazyLock<String> =
    LazyLock::new(|| counterfoil_model::id::sha256([STYLE, SCRIPT].concat().as_bytes())[..12].into());

fn alarm_status(headline: &Headline) -> (Tone, String) {
    match headline.status.alarms.total {
        0 if headline.is_behind() => (Tone::Warning, "Old view".into()),
        0 => (Tone::Good, "No alarms".into()),
        total => (Tone::Bad, count(total, "alarm")),
    }
}

fn title(status: &str, page: &str, project: &str) -> String {
    let parts = [status, page, &one_line(project, 60), "Counterfoil"];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
}

fn bar(cx: &PageContext, project: &str, (tone, status): &(Tone, String)) -> Markup {
    html! {
        header #bar {
            a.brand href=(cx.front("top")) { span.quiet { "Counterfoil" } " " (untrusted(project, 60)) }
            a #standing href=(cx.front("alarms")) { (tone.badge(status)) }
            nav aria-label="Parts of the board" { @for (id, name) in PARTS { a href=(cx.front(id)) { (name) } } }
            span.clock {
                span.pulse { @if cx.is_live() { "As of" } @else { "Snapshot" } } " "
                time #as-of datetime=(format!("{:.0}", cx.now)) { (cx.now.strftime("%H:%M:%S UTC").to_string()) }
            }
        }
    }
}

fn head(title: &str, more: Markup) -> Markup {
    html! {
        head {
            meta charset="utf-8";
            (more)
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta name="color-scheme" content="light dark";
            link rel="icon" href="data:,";
            title { (title) }
        }
    }
}

fn served(cx: &PageContext, project: &str, status: &(Tone, String), page: &str, content: Markup) -> Markup {
    let assets = html! {
        link rel="stylesheet" href={ (cx.root) "/board.css" };
        script type="module" src={ (cx.root) "/board.js" } {}
    };
    html! {
        (DOCTYPE)
        html lang="en" data-edition=(*ASSET_VERSION) {
            (head(&title(&status.1, page, project), assets))
            body {
                a.skip href="#main" { "Skip to the content" }
                .pinned { (bar(cx, project, status)) #lost role="alert" {} }
                noscript { p.notice { "Without JavaScript this page does not update. Load it again to see what is new." } }
                main #main tabindex="-1" { (content) }
                #said role="status" {}
            }
        }
    }
}

pub fn live(cx: &PageContext, headline: &Headline, page: &str, content: Markup) -> Markup {
    served(cx, &headline.project, &alarm_status(headline), page, html! { (behind(cx, headline)) (content) })
}

fn behind(cx: &PageContext, headline: &Headline) -> Markup {
    html! {
        @if let Some(view) = headline.status.remote.as_ref().filter(|_| headline.is_behind()) {
            p.notice #behind {
                strong { "This is an old view of the team." } " " (untrusted(&view.summary(), 600)) " " (cx.command("foil sync"))
            }
        }
    }
}

/// It runs no script, and its policy lets it load nothing.
pub fn exported(cx: &PageContext, headline: &Headline, notice: &str, content: Markup) -> Markup {
    let digest = base64::engine::general_purpose::STANDARD.encode(Sha256::digest(STYLE));
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{digest}'; img-src data:; base-uri 'none'; form-action 'none'"
    );
    let assets =
        html! { meta http-equiv="Content-Security-Policy" content=(policy); style { (PreEscaped(STYLE)) } };
    html! {
        (DOCTYPE)
        html lang="en" {
            (head(&title("Snapshot", &describe::utc(cx.now), &headline.project), assets))
            body {
                .pinned { (bar(cx, &headline.project, &alarm_status(headline))) }
                main {
                    p.notice {
                        strong { "A snapshot of " (describe::utc(cx.now)) "." }
                        " It does not update, and its ages count back from then. " (notice)
                    }
                    (behind(cx, headline))
                    (content)
                }
            }
        }
    }
}

/// An unreadable ledger must not look like one with no alarms.
pub fn unreadable(root: &str, error: &Error) -> Markup {
    let content = html! {
        section.verdict.bad #alarms {
            h1 { "Cannot tell whether anything is wrong" }
            p { "The ledger cannot be read: " (untrusted(&error.message, 600)) }
            @if !error.hint.is_empty() { p { "Next: " (untrusted(&error.hint, 600)) } }
        }
    };
    served(&PageContext::live(root, Timestamp::now()), "", &(Tone::Bad, "Cannot tell".into()), "", content)
}

pub fn missing(cx: &PageContext, cause: &str) -> Markup {
    html! { section.verdict.plain #missing { h1 { "Not found" } p { (untrusted(cause, 300)) } p { a href={ (cx.root) "/" } { "Back to the board" } } } }
}
