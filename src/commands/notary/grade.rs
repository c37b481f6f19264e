//! `foil notary grade`.

use std::path::PathBuf;

use counterfoil_http::grade::{Grades, grade, read_rounds};

use super::keys::Secret;
use super::{read_log, read_records};
use crate::commands::prelude::*;

const ROUNDS_EXAMPLE: &str = r#"[{"round":1,"start":"2026-01-02T10:00:00Z","end":"2026-01-02T11:00:00Z","expect":"POST /api/format"}]"#;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    /// One row for each round
    Csv,
    /// One row for each trial
    TrialsCsv,
    /// A page with a chart
    Html,
}

#[derive(clap::Args)]
pub struct Grade {
    /// JSON Lines of {"trial","round","claimed","report"}, or - for stdin
    trials: PathBuf,
    /// A JSON list of {"round","start","end","expect"}, with times in RFC 3339
    #[arg(long, value_name = "FILE")]
    rounds: PathBuf,
    /// The notary's log, to flag reports whose requests differ from those that were made
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// What to print, unless --json is given
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    secret: Secret,
    #[command(flatten)]
    listing: Listing,
}

impl Grade {
    pub fn run(&self, context: &Context) -> Result<Reply<Warned<Grades>>> {
        let keys = self.secret.keys(context)?;
        let rounds = read_rounds(&input::text(context, &self.rounds)?).map_err(|error| {
            Error::caused_by(ErrorCode::BadRounds, self.rounds.display(), error)
                .hint(format!("write it like {ROUNDS_EXAMPLE}"))
        })?;
        let (log, log_warning) = self.log.as_ref().map(|path| read_log(context, path)).transpose()?.unzip();
        let entries = log.as_ref().map(|log| &log.entries[..]);
        let grades = grade(&read_records(context, &self.trials)?, &rounds, &keys, entries);

        let (name, limit) = (self.trials.display(), self.listing.limit());
        let problems = grades.problems.iter().take(limit.max(1));
        let mut warnings: Vec<_> =
            problems.map(|bad| format!("{name} line {} is not graded: {}", bad.line, bad.message)).collect();
        if grades.trials.is_empty() {
            let first = warnings.first().map(|warning| format!("\n{warning}")).unwrap_or_default();
            return Err(Error::new(
                ErrorCode::NoTrials,
                format!("{name} has no trial that can be graded{first}"),
            )
            .hint(r#"write one per line, like {"trial":"t1","round":1,"claimed":true,"report":"…"}"#));
        }
        if grades.problems.len() > warnings.len() {
            warnings.push(format!("in all, {} are not graded", count(grades.problems.len(), "line")));
        }
        warnings.extend(log_warning.flatten());
        // A trial that failed is a result, but an unreadable line makes the rates uncertain.
        let exit = if grades.problems.is_empty() { 0 } else { 3 };
        let text = match self.format {
            _ if context.json => String::new(),
            Format::Text => grades.text(limit),
            Format::Csv => grades.csv(),
            Format::TrialsCsv => grades.trials_csv(),
            Format::Html => grades.html(),
        };
        let is_data = !matches!(self.format, Format::Text);
        Ok(Reply { is_data, ..Reply::new(grades, text) }.warn(warnings).exit(exit))
    }
}
