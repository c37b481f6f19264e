//! The elements that all pages share: links, times, badges and commands.

use std::collections::BTreeSet;

use counterfoil_model::duration::rough;
use counterfoil_model::id::{Id, IdKind};
use counterfoil_model::order::OrderState;
use counterfoil_model::text::{one_line, terminal};
use jiff::Timestamp;
use maud::{Markup, Render, html};

use counterfoil_model::describe;

/// A status colour. Each has a symbol too, so that nothing depends on colour alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Bad,
    Warning,
    Busy,
    Good,
    Plain,
}

impl Tone {
    pub fn of(state: OrderState) -> Self {
        match state {
            OrderState::Regressed | OrderState::Halted | OrderState::Rejected => Self::Bad,
            OrderState::Blocked | OrderState::Waived => Self::Warning,
            OrderState::Claimed | OrderState::Submitted | OrderState::InReview => Self::Busy,
            OrderState::Verified | OrderState::Landed => Self::Good,
            OrderState::Open | OrderState::Cancelled => Self::Plain,
        }
    }

    pub fn class(self) -> &'static str {
        ["bad", "wary", "busy", "good", "plain"][self as usize]
    }

    pub fn sign(self) -> &'static str {
        ["✕", "!", "▸", "✓", "○"][self as usize]
    }

    pub fn badge(self, words: impl ToString) -> Markup {
        html! { span.badge.(self.class()) { span aria-hidden="true" { (self.sign()) } (words.to_string()) } }
    }
}

/// Untrusted text on one line, isolated so that it cannot change the direction of the text around it.
pub fn untrusted(text: &str, max_chars: usize) -> Markup {
    html! { bdi { (one_line(text, max_chars)) } }
}

/// A program's output, if there is any.
pub fn output(text: &str) -> Markup {
    html! { @if !text.trim().is_empty() { pre { (terminal(text.trim_end())) } } }
}

/// With a comma between thousands.
pub fn number(n: usize) -> String {
    if n < 1000 { n.to_string() } else { format!("{},{:03}", number(n / 1000), n % 1000) }
}

pub fn count(n: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(n), if n == 1 { "" } else { "s" })
}

/// A part of the front page, which the links at the top lead to.
pub fn panel(id: &str, heading: &str, aside: impl Render, content: Markup) -> Markup {
    html! {
        section.panel id=(id) tabindex="-1" aria-label=(heading) {
            .heading { h2 { (heading) } span.quiet { (aside) } }
            (content)
        }
    }
}

pub struct PageContext {
    pub now: Timestamp,
    /// What a served page's links start with. It contains the token, so an export has none.
    pub root: String,
    /// In an export, the orders whose pages it includes.
    pub exported: Option<BTreeSet<Id>>,
}

impl PageContext {
    pub fn live(root: &str, now: Timestamp) -> Self {
        Self { now, root: root.into(), exported: None }
    }

    pub fn is_live(&self) -> bool {
        self.exported.is_none()
    }

    /// Where a part of the front page is.
    pub fn front(&self, id: &str) -> String {
        if self.is_live() { format!("{}/#{id}", self.root) } else { format!("#{id}") }
    }

    pub fn list(&self, state: OrderState) -> String {
        if self.is_live() { format!("{}/orders/{state}/1", self.root) } else { format!("#orders-{state}") }
    }

    /// Where an item's page is, if it has one.
    pub fn page(&self, id: &Id) -> Option<String> {
        match &self.exported {
            Some(pages) => pages.contains(id).then(|| format!("#{}", id.as_str())),
            None => (id.kind() == IdKind::Order).then(|| format!("{}/order/{}", self.root, id.as_str())),
        }
    }

    pub fn link(&self, id: &Id, label: impl Render) -> Markup {
        html! { @if let Some(page) = self.page(id) { a href=(page) { (label) } } @else { (label) } }
    }

    pub fn id(&self, id: &Id) -> Markup {
        self.link(id, html! { code { (id.short()) } })
    }

    /// By the server's clock, so that a reader's own can be wrong. The exact time is its title.
    pub fn ago(&self, time: Timestamp) -> Markup {
        let age = self.now.duration_since(time);
        let seconds = age.unsigned_abs().as_secs();
        let length =
            rough(std::time::Duration::from_secs(if seconds < 60 { seconds } else { seconds / 60 * 60 }));
        html! {
            time datetime=(format!("{time:.0}")) title=(describe::utc(time)) {
                @if seconds < 2 { "just now" } @else if age.is_negative() { "in " (length) } @else { (length) " ago" }
            }
        }
    }

    /// A command for the reader to run. It never contains untrusted text.
    pub fn command(&self, line: &str) -> Markup {
        html! {
            span.command {
                code { (line) }
                @if self.is_live() { button type="button" data-copy=(line) aria-label={ "Copy " (line) } { "Copy" } }
            }
        }
    }
}
