//! What is around every page: the bar that says whether anything is wrong, and how fresh that is.

use std::sync::LazyLock;

use crate::query::Headline;
use base64::Engine;
use counterfoil_model::error::Error;
use counterfoil_model::text::one_line;
use jiff::Timestamp;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::pen::{Pen, Tone, count, words};
use super::{SCRIPT, STYLE};
use counterfoil_model::describe;

const PARTS: [(&str, &str); 5] = [
    ("work", "Work"),
    ("agents", "Agents"),
    ("engines", "Engines"),
    ("timeline", "Timeline"),
    ("waits", "Waits"),
];

/// A page that finds another of these on its server loads itself again.
static EDITION: LazyLock<String> =
    LazyLock::new(|| counterfoil_model::id::sha256([STYLE, SCRIPT].concat().as_bytes())[..12].into());

fn standing(headline: &Headline) -> (Tone, String) {
    match headline.status.alarms.total {
        0 if headline.is_behind() => (Tone::Wary, "Old view".into()),
        0 => (Tone::Good, "No alarms".into()),
        total => (Tone::Bad, count(total, "alarm")),
    }
}

fn title(standing: &str, page: &str, project: &str) -> String {
    let parts = [standing, page, &one_line(project, 60), "Counterfoil"];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
}

fn bar(pen: &Pen, project: &str, (tone, standing): &(Tone, String)) -> Markup {
    html! {
        header #bar {
            a.brand href=(pen.front("top")) { span.quiet { "Counterfoil" } " " (words(project, 60)) }
            a #standing href=(pen.front("alarms")) { (tone.badge(standing)) }
            nav aria-label="Parts of the board" { @for (id, name) in PARTS { a href=(pen.front(id)) { (name) } } }
            span.clock {
                span.pulse { @if pen.is_live() { "As of" } @else { "Snapshot" } } " "
                time #as-of datetime=(format!("{:.0}", pen.now)) { (pen.now.strftime("%H:%M:%S UTC").to_string()) }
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

fn served(pen: &Pen, project: &str, standing: &(Tone, String), page: &str, content: Markup) -> Markup {
    let assets = html! {
        link rel="stylesheet" href={ (pen.root) "/board.css" };
        script type="module" src={ (pen.root) "/board.js" } {}
    };
    html! {
        (DOCTYPE)
        html lang="en" data-edition=(*EDITION) {
            (head(&title(&standing.1, page, project), assets))
            body {
                a.skip href="#main" { "Skip to the content" }
                .pinned { (bar(pen, project, standing)) #lost role="alert" {} }
                noscript { p.notice { "Without JavaScript this page does not update. Load it again to see what is new." } }
                main #main tabindex="-1" { (content) }
                #said role="status" {}
            }
        }
    }
}

pub fn live(pen: &Pen, headline: &Headline, page: &str, content: Markup) -> Markup {
    served(pen, &headline.project, &standing(headline), page, html! { (behind(pen, headline)) (content) })
}

fn behind(pen: &Pen, headline: &Headline) -> Markup {
    html! {
        @if let Some(view) = headline.status.remote.as_ref().filter(|_| headline.is_behind()) {
            p.notice #behind {
                strong { "This is an old view of the team." } " " (words(&view.summary(), 600)) " " (pen.command("foil sync"))
            }
        }
    }
}

/// It runs no script, and its policy lets it load nothing.
pub fn exported(pen: &Pen, headline: &Headline, notice: &str, content: Markup) -> Markup {
    let digest = base64::engine::general_purpose::STANDARD.encode(Sha256::digest(STYLE));
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{digest}'; img-src data:; base-uri 'none'; form-action 'none'"
    );
    let assets =
        html! { meta http-equiv="Content-Security-Policy" content=(policy); style { (PreEscaped(STYLE)) } };
    html! {
        (DOCTYPE)
        html lang="en" {
            (head(&title("Snapshot", &describe::utc(pen.now), &headline.project), assets))
            body {
                .pinned { (bar(pen, &headline.project, &standing(headline))) }
                main {
                    p.notice {
                        strong { "A snapshot of " (describe::utc(pen.now)) "." }
                        " It does not update, and its ages count back from then. " (notice)
                    }
                    (behind(pen, headline))
                    (content)
                }
            }
        }
    }
}

/// A board that cannot look sees no alarms, which must not pass for none.
pub fn unreadable(root: &str, error: &Error) -> Markup {
    let content = html! {
        section.verdict.bad #alarms {
            h1 { "Cannot tell whether anything is wrong" }
            p { "The ledger cannot be read: " (words(&error.message, 600)) }
            @if !error.hint.is_empty() { p { "Next: " (words(&error.hint, 600)) } }
        }
    };
    served(&Pen::live(root, Timestamp::now()), "", &(Tone::Bad, "Cannot tell".into()), "", content)
}

pub fn missing(pen: &Pen, cause: &str) -> Markup {
    html! { section.verdict.plain #missing { h1 { "Not found" } p { (words(cause, 300)) } p { a href={ (pen.root) "/" } { "Back to the board" } } } }
}
