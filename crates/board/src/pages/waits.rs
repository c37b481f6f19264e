//! Who waits on whom: a ring of members with an arrow for each wait, and a list of the same.

use std::f64::consts::TAU;

use crate::query::{Wait, Waits};
use counterfoil_model::text::one_line;
use maud::{Markup, html};

use super::widgets::{PageContext, Tone, count, panel, untrusted};

const MAX_DRAWN: usize = 10;
const CAUSES: usize = 2;
const UNFOLDED: usize = 5;
const WIDTH: f64 = 360.0;
const NODE_HEIGHT: f64 = 24.0;
const CHARACTER_WIDTH: f64 = 7.4;

type Point = (f64, f64);

struct Node<'a> {
    name: &'a str,
    label: String,
    at: Point,
}

pub fn section(cx: &PageContext, waits: &Waits) -> Markup {
    let (first, rest) = waits.items.split_at(waits.items.len().min(UNFOLDED));
    let content = html! {
        @if waits.items.is_empty() && !waits.is_truncated {
            p.empty { "Nobody waits for an answer, a review, a verdict, a decision or another order." }
        }
        (graph(&waits.items))
        ul.rows { @for wait in first { (row(cx, wait)) } }
        @if !rest.is_empty() {
            details.group #more-waits { summary { (rest.len()) " more" } ul.rows { @for wait in rest { (row(cx, wait)) } } }
        }
        @if waits.is_truncated { p.legend.quiet { "Only the oldest items are shown." } }
    };
    panel("waits", "Who waits on whom", count(waits.items.len(), "wait"), content)
}

fn row(cx: &PageContext, wait: &Wait) -> Markup {
    html! {
        li.member id={ "wait-" (wait.who) "+" (wait.on) } {
            span { b { (wait.who) } " waits on " @if wait.who == wait.on { "other work of theirs" } @else { b { (wait.on) } } }
            @if let Some(code) = wait.alarm { (Tone::Bad.badge(code)) }
            @for cause in wait.causes.iter().take(CAUSES) {
                small.detail { span.quiet { "for " (cause.what) } " " (cx.id(&cause.id)) " " (untrusted(&cause.subject, 60)) }
            }
            @if wait.causes.len() > CAUSES { small.detail.quiet { "and " (wait.causes.len() - CAUSES) " more" } }
        }
    }
}

fn graph(waits: &[Wait]) -> Markup {
    let (mut names, mut drawn) = (Vec::<&str>::new(), Vec::new());
    let between: Vec<&Wait> = waits.iter().filter(|wait| wait.who != wait.on).collect();
    for wait in &between {
        let new: Vec<&str> =
            [&*wait.who, &*wait.on].into_iter().filter(|name| !names.contains(name)).collect();
        if names.len() + new.len() <= MAX_DRAWN {
            names.extend(new);
            drawn.push(wait);
        }
    }
    let height = match names.len() {
        0 => return html! {},
        2 => 70.0,
        n => 110.0 + 15.0 * n as f64,
    };
    let place = |(number, name): (usize, &&'_ str)| {
        let angle = TAU * (0.5 + number as f64 / names.len() as f64);
        let at = (
            WIDTH / 2.0 + (WIDTH / 2.0 - 58.0) * angle.cos(),
            height / 2.0 + (height / 2.0 - 20.0) * angle.sin(),
        );
        Node { name: names[number], label: one_line(name, 12), at }
    };
    let nodes: Vec<Node> = names.iter().enumerate().map(place).collect();
    let node = |name: &str| nodes.iter().find(|node| node.name == name);
    html! {
        svg.graph #graph viewBox={ "0 0 " (WIDTH) " " (height) } role="img"
            aria-label="An arrow leads from each who waits to whom they wait on. The list below says the same." {
            @for wait in &drawn {
                @if let Some((from, to)) = node(&wait.who).zip(node(&wait.on)) { (arrow(from, to, wait.alarm.is_some())) }
            }
            @for node in &nodes {
                g.node transform=(format!("translate({})", svg_point(node.at))) {
                    rect x=(format!("{:.1}", -node.width() / 2.0)) y=(-NODE_HEIGHT / 2.0) width=(format!("{:.1}", node.width()))
                        height=(NODE_HEIGHT) rx="8" {}
                    text y="4" { (node.label) }
                }
            }
        }
        @if drawn.iter().any(|wait| wait.alarm.is_some()) { p.legend.quiet { "A dashed arrow has an alarm." } }
        @if drawn.len() < between.len() { p.legend.quiet { "Only " (MAX_DRAWN) " members are drawn." } }
    }
}

impl Node<'_> {
    fn width(&self) -> f64 {
        self.label.chars().count() as f64 * CHARACTER_WIDTH + 18.0
    }

    /// Just outside its box, on the way to a point.
    fn edge_towards(&self, (x, y): Point) -> Point {
        let (dx, dy) = (x - self.at.0, y - self.at.1);
        let share = ((self.width() / 2.0 + 3.0) / dx.abs()).min((NODE_HEIGHT / 2.0 + 3.0) / dy.abs());
        (self.at.0 + dx * share, self.at.1 + dy * share)
    }
}

fn svg_point((x, y): Point) -> String {
    format!("{x:.1} {y:.1}")
}

/// It bends to its own left, so that two who wait on each other get two arrows.
fn arrow(from: &Node, to: &Node, has_alarm: bool) -> Markup {
    let (dx, dy) = (to.at.0 - from.at.0, to.at.1 - from.at.1);
    let bend = 20.0 / dx.hypot(dy);
    let via = (from.at.0 + dx / 2.0 + dy * bend, from.at.1 + dy / 2.0 - dx * bend);
    let (start, end) = (from.edge_towards(via), to.edge_towards(via));
    let heading = (to.at.1 - via.1).atan2(to.at.0 - via.0).to_degrees();
    html! {
        g.arrow.alarmed[has_alarm] {
            path.shaft d=(format!("M{}Q{} {}", svg_point(start), svg_point(via), svg_point(end))) {}
            path d="M1 0l-10 4.5v-9z" transform=(format!("translate({}) rotate({heading:.0})", svg_point(end))) {}
        }
    }
}
