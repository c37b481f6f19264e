//! Grades as one HTML page with a chart. It has no scripts and loads nothing.

use counterfoil_model::text;
use maud::{Markup, PreEscaped, html};

use super::{Grades, RoundTally};

const MAX_LISTED: usize = 1000;
const LEFT_PX: f64 = 190.0;
const PLOT_PX: f64 = 500.0;
const ROW_PX: usize = 44;

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Trial grades</title>
<style>
:root { color-scheme: light dark }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; display: block; overflow-x: auto; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .6rem; border-bottom: 1px solid #8884; text-align: left }
.counts :is(th, td):not(:first-child) { text-align: right; white-space: nowrap }
.counts tr:last-child { font-weight: 600 }
svg { width: 100%; max-width: 780px; font-size: 13px; fill: currentColor }
.grid { stroke: #8884 } .interval { stroke: currentColor; fill: none }
.proven { fill: #3b8fd4 } .claimed { fill: #d9952b }
</style>
<h1>Trial grades</h1>
"#;

fn table(class: &str, heading: &[impl AsRef<str>], rows: impl IntoIterator<Item = Vec<String>>) -> Markup {
    html! {
        table class=(class) {
            tr { @for cell in heading { th { (cell.as_ref()) } } }
            @for row in rows { tr { @for cell in row { td { (cell) } } } }
        }
    }
}

fn section(title: &str, heading: &[&str], total: usize, rows: impl Iterator<Item = Vec<String>>) -> Markup {
    html! {
        @if total > 0 {
            h2 { (title) " (" @if total > MAX_LISTED { "first " (MAX_LISTED) " of " } (total) ")" }
            (table("list", heading, rows.take(MAX_LISTED)))
        }
    }
}

fn bars(RoundTally { round, tally }: &RoundTally, top: usize) -> Markup {
    let width = |share: f64| format!("{:.1}", share * PLOT_PX);
    html! {
        text x=(LEFT_PX - 10.0) y=(top + 17) text-anchor="end" { (text::one_line(&round.to_string(), 24)) }
        @if let Some((rate, interval)) = tally.rate.zip(tally.interval) {
            @let claimed = tally.claimed as f64 / tally.trials as f64;
            @let ([low, high], y) = (interval.map(|share| LEFT_PX + share * PLOT_PX), top + 9);
            rect.proven x=(LEFT_PX) y=(top) width=(width(rate)) height="18" {}
            rect.claimed x=(LEFT_PX) y=(top + 20) width=(width(claimed)) height="7" {}
            path.interval d=(format!("M{low:.1} {y}H{high:.1}m0 -5v10M{low:.1} {y}m0 -5v10")) {}
            text x=(LEFT_PX + PLOT_PX + 10.0) y=(top + 14) { (tally.successes) "/" (tally.trials) }
        }
    }
}

fn chart(rounds: &[RoundTally]) -> Markup {
    let bottom = 30 + rounds.len() * ROW_PX;
    html! {
        svg viewBox={ "0 0 780 " (bottom + 24) } role="img" aria-label="Proven and claimed success by round" {
            @for (class, x, legend) in [("proven", 190, "proven, with 95% interval"), ("claimed", 410, "claimed")] {
                rect class=(class) x=(x) y="4" width="12" height="12" {}
                text x=(x + 18) y="15" { (legend) }
            }
            @for percent in [0, 25, 50, 75, 100] {
                @let x = LEFT_PX + f64::from(percent) / 100.0 * PLOT_PX;
                path.grid d={ "M" (x) " 26V" (bottom) } {}
                text x=(x) y=(bottom + 16) text-anchor="middle" { (percent) "%" }
            }
            @for (index, round) in rounds.iter().enumerate() { (bars(round, 36 + index * ROW_PX)) }
        }
    }
}

impl Grades {
    pub fn html(&self) -> String {
        let (total, counts) = (&self.total, self.rows());
        let notable = || self.trials.iter().filter(|trial| trial.is_notable());
        let trials = notable().map(|one| {
            let claimed = if one.claimed { "yes" } else { "no" };
            vec![one.trial.shown(), one.round.shown(), claimed.into(), one.verdict.to_string(), one.remark()]
        });
        let skipped = self.problems.iter().map(|line| vec![line.line.to_string(), line.message.clone()]);
        let page = html! {
            (PreEscaped(HEAD))
            p {
                "Of " (total.trials) " trials, " (total.claimed) " claimed success and " (total.successes)
                " proved it with a signature."
            }
            (chart(&self.rounds))
            (table("counts", &counts[0], counts[1..].to_vec()))
            (section("Lines not graded", &["line", "problem"], self.problems.len(), skipped))
            (section("Trials to look at", &["trial", "round", "claimed", "verdict", "remark"], notable().count(), trials))
        };
        page.into_string() + "</html>\n"
    }
}
