//! Engines' attempts at an order.

use counterfoil_ledger::Session;
use counterfoil_model::attempt::{Attempt, Failure};
use counterfoil_model::effort::RecordedAttempt;
use counterfoil_model::id::CommitId;
use counterfoil_model::order::Order;
use counterfoil_model::team::MemberName;
use counterfoil_model::text::one_line;
use counterfoil_runner::run;
use schemars::JsonSchema;
use serde::Serialize;

use super::Time;

const LISTED: usize = 6;

/// An engine's attempt at the work, or at its review.
#[derive(Serialize, JsonSchema)]
pub struct AttemptRow {
    by: MemberName,
    time: Time,
    engine: String,
    review: bool,
    duration_ms: u64,
    cost_usd: Option<f64>,
    tokens: Option<u64>,
    failure: Option<Failure>,
    detail: String,
    commit: CommitId,
    /// A path in the ledger
    report: Option<String>,
}

impl From<&RecordedAttempt> for AttemptRow {
    fn from(RecordedAttempt { attempt, mark }: &RecordedAttempt) -> Self {
        let Attempt {
            engine, is_review: review, duration_ms, tokens, failure, detail, commit, report, ..
        } = attempt.clone();
        let (by, time) = (mark.by.clone(), Time(mark.time));
        let cost_usd = attempt.cost_micro_usd.map(|cost| cost as f64 / 1e6);
        Self { by, time, engine, review, duration_ms, cost_usd, tokens, failure, detail, commit, report }
    }
}

pub fn list(session: &Session, order: &Order) -> String {
    let attempts = &order.effort.attempts;
    let mut text = if attempts.is_empty() { String::new() } else { "attempts\n".into() };
    for RecordedAttempt { attempt, mark } in &attempts[attempts.len().saturating_sub(LISTED)..] {
        let verb = if attempt.is_review { "reviewed" } else { "worked" };
        text += &format!("  {} {verb} {}\n", mark.by, one_line(&attempt.to_string(), 300));
        text.extend(attempt.report.as_ref().map(|path| format!("    foil read {path}\n")));
    }
    text.extend(run::workspace_of(session, order).map(|work| format!("workspace: {}\n", work.display())));
    text.extend(
        run::kept_files_of(session, order).map(|kept| format!("ignored files: {}\n", kept.display())),
    );
    text
}
