//! Grades as one HTML page with a chart. It has no scripts and loads nothing.

use counterfoil_model::text;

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

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// The first row is the heading.
fn table(class: &str, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut out = format!("<table class=\"{class}\">\n");
    for (index, row) in rows.into_iter().enumerate() {
        let tag = if index == 0 { "th" } else { "td" };
        let cells: String = row.iter().map(|cell| format!("<{tag}>{}</{tag}>", escape(cell))).collect();
        out.extend(["<tr>", &cells, "</tr>\n"]);
    }
    out + "</table>\n"
}

fn section(title: &str, heading: &[&str], total: usize, rows: impl Iterator<Item = Vec<String>>) -> String {
    if total == 0 {
        return String::new();
    }
    let heading = heading.iter().map(|cell| (*cell).to_owned()).collect();
    let count = if total > MAX_LISTED { format!("first {MAX_LISTED} of {total}") } else { total.to_string() };
    format!("<h2>{title} ({count})</h2>\n")
        + &table("list", std::iter::once(heading).chain(rows.take(MAX_LISTED)))
}

fn bars(round: &RoundTally, top: usize) -> String {
    let (tally, middle) = (&round.tally, top + 9);
    let name = escape(&text::one_line(&round.round.to_string(), 24));
    let label = format!(r#"<text x="{}" y="{}" text-anchor="end">{name}</text>"#, LEFT_PX - 10.0, top + 17);
    let Some((rate, interval)) = tally.rate.zip(tally.interval) else { return label };
    let [low, high] = interval.map(|share| LEFT_PX + share * PLOT_PX);
    let (proven, claimed) = (rate * PLOT_PX, tally.claimed as f64 / tally.trials as f64 * PLOT_PX);
    format!(
        r#"{label}
<rect class="proven" x="{LEFT_PX}" y="{top}" width="{proven:.1}" height="18"/>
<rect class="claimed" x="{LEFT_PX}" y="{}" width="{claimed:.1}" height="7"/>
<path class="interval" d="M{low:.1} {middle}H{high:.1}m0 -5v10M{low:.1} {middle}m0 -5v10"/>
<text x="{}" y="{}">{}/{}</text>
"#,
        top + 20,
        LEFT_PX + PLOT_PX + 10.0,
        top + 14,
        tally.successes,
        tally.trials,
    )
}

fn chart(rounds: &[RoundTally]) -> String {
    let bottom = 30 + rounds.len() * ROW_PX;
    let mut svg = format!(
        r#"<svg viewBox="0 0 780 {}" role="img" aria-label="Proven and claimed success by round">
<rect class="proven" x="190" y="4" width="12" height="12"/><text x="208" y="15">proven, with 95% interval</text>
<rect class="claimed" x="410" y="4" width="12" height="12"/><text x="428" y="15">claimed</text>
"#,
        bottom + 24
    );
    for percent in [0, 25, 50, 75, 100] {
        let x = LEFT_PX + f64::from(percent) / 100.0 * PLOT_PX;
        svg.push_str(&format!(r#"<path class="grid" d="M{x} 26V{bottom}"/>"#));
        svg.push_str(&format!(
            "<text x=\"{x}\" y=\"{}\" text-anchor=\"middle\">{percent}%</text>\n",
            bottom + 16
        ));
    }
    svg.extend(rounds.iter().enumerate().map(|(index, round)| bars(round, 36 + index * ROW_PX)));
    svg + "</svg>\n"
}

impl Grades {
    pub fn html(&self) -> String {
        let total = &self.total;
        let summary = format!(
            "<p>Of {} trials, {} claimed success and {} proved it with a signature.</p>\n",
            total.trials, total.claimed, total.successes
        );
        let notable = || self.trials.iter().filter(|trial| trial.is_notable());
        let trials = notable().map(|one| {
            let claimed = if one.claimed { "yes" } else { "no" };
            vec![
                one.trial.shown(),
                one.round.shown(),
                claimed.into(),
                one.verdict.as_str().into(),
                one.remark(),
            ]
        });
        let problems =
            self.problems.iter().map(|problem| vec![problem.line.to_string(), problem.message.clone()]);
        [
            HEAD,
            &summary,
            &chart(&self.rounds),
            &table("counts", self.rows()),
            &section("Lines not graded", &["line", "problem"], self.problems.len(), problems),
            &section(
                "Trials to look at",
                &["trial", "round", "claimed", "verdict", "remark"],
                notable().count(),
                trials,
            ),
            "</html>\n",
        ]
        .concat()
    }
}
