//! Grades as a table by round, for a terminal or a spreadsheet.

use counterfoil_model::text;
use strum::VariantArray;

use super::{GradedTrial, Grades, RequestDiff, Tally, TrialVerdict};

impl Tally {
    pub(super) fn format_rate(&self) -> [String; 2] {
        match self.rate.zip(self.interval) {
            Some((rate, [low, high])) => {
                [format!("{:.0}%", rate * 100.0), format!("{:.0}-{:.0}%", low * 100.0, high * 100.0)]
            }
            None => ["-".to_owned(), "-".to_owned()],
        }
    }
}

impl GradedTrial {
    /// The reason and any difference from the log, as one line that is safe to print.
    pub(super) fn remark(&self) -> String {
        let mut parts: Vec<_> = self.reason.iter().cloned().collect();
        if let Some(RequestDiff { never_made, left_out }) = &self.requests_differ {
            for (label, requests) in [("not in the log", never_made), ("left out", left_out)] {
                let listed = text::one_line(&requests.join(", "), 200);
                parts.extend((!requests.is_empty()).then(|| format!("{label}: {listed}")));
            }
        }
        parts.join("; ")
    }

    /// The report and the record disagree, or the report needed repair.
    pub(super) fn is_notable(&self) -> bool {
        let expected = if self.claimed { TrialVerdict::Verified } else { TrialVerdict::Failed };
        self.verdict != expected || self.requests_differ.is_some()
    }
}

impl Grades {
    /// A heading, each round, and the total. Verdicts that nobody got have no column.
    pub(super) fn rows(&self) -> Vec<Vec<String>> {
        let seen = || self.total.verdicts.iter().filter(|(_, count)| **count > 0).map(|(verdict, _)| verdict);
        let heading = ["round", "trials", "claimed", "proven", "rate", "95% CI"].map(String::from);
        let mut rows = vec![heading.into_iter().chain(seen().map(TrialVerdict::to_string)).collect()];
        let rounds = self.rounds.iter().map(|round| (round.round.shown(), &round.tally));
        for (name, tally) in rounds.chain([("all".to_owned(), &self.total)]) {
            let mut row = vec![name];
            row.extend([tally.trials, tally.claimed, tally.successes].map(|count| count.to_string()));
            row.extend(tally.format_rate());
            row.extend(seen().map(|verdict| tally.verdicts[verdict].to_string()));
            rows.push(row);
        }
        rows
    }

    /// The table, then up to `limit` trials that are notable.
    pub fn text(&self, limit: usize) -> String {
        let rows = self.rows();
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
        let mut out = String::new();
        for row in &rows {
            out.push_str(&format!("{:<1$}", row[0], widths[0]));
            out.extend(row.iter().zip(&widths).skip(1).map(|(cell, width)| format!("  {cell:>width$}")));
            out.push('\n');
        }
        let notable: Vec<_> = self.trials.iter().filter(|trial| trial.is_notable()).collect();
        if !notable.is_empty() {
            out.push('\n');
        }
        for trial in notable.iter().take(limit) {
            let unclaimed = if trial.claimed { "" } else { ", not claimed" };
            let (name, round) = (trial.trial.shown(), trial.round.shown());
            let line =
                format!("{:<13}  {name} (round {round}{unclaimed})  {}", trial.verdict, trial.remark());
            out.extend([line.trim_end(), "\n"]);
        }
        if notable.len() > limit {
            out.push_str(&format!("and {} more\n", notable.len() - limit));
        }
        out
    }

    /// One row for each round.
    pub fn csv(&self) -> String {
        let verdicts =
            TrialVerdict::VARIANTS.iter().map(TrialVerdict::to_string).collect::<Vec<_>>().join(",");
        let mut out = format!("round,trials,claimed,successes,rate,low,high,{verdicts}\n");
        for round in &self.rounds {
            let tally = &round.tally;
            let mut row = vec![csv_cell(&round.round.to_string())];
            row.extend([tally.trials, tally.claimed, tally.successes].map(|count| count.to_string()));
            let shares =
                [tally.rate, tally.interval.map(|[low, _]| low), tally.interval.map(|[_, high]| high)];
            row.extend(shares.map(|share| share.map(|share| format!("{share:.4}")).unwrap_or_default()));
            row.extend(tally.verdicts.values().map(usize::to_string));
            out.extend([row.join(",").as_str(), "\n"]);
        }
        out
    }

    /// One row for each trial.
    pub fn trials_csv(&self) -> String {
        let row = |one: &GradedTrial| {
            let [trial, round, remark] =
                [one.trial.to_string(), one.round.to_string(), one.remark()].map(|text| csv_cell(&text));
            format!("{trial},{round},{},{},{remark}\n", one.claimed, one.verdict)
        };
        "trial,round,claimed,verdict,remark\n".to_owned() + &self.trials.iter().map(row).collect::<String>()
    }
}

/// A spreadsheet would run text that starts like a formula, so that gets an apostrophe.
fn csv_cell(text: &str) -> String {
    let mut text = text::one_line(text, 1000);
    if text.starts_with(['=', '+', '-', '@']) && text.parse::<i64>().is_err() {
        text.insert(0, '\'');
    }
    if text.contains([',', ';', '"']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}
