//! Engines' attempts at an order.

use counterfoil_ledger::Session;
use counterfoil_model::effort::RecordedAttempt;
use counterfoil_model::order::Order;
use counterfoil_model::text::one_line;
use counterfoil_runner::run;
use serde_json::{Value, json};

const LISTED: usize = 6;

pub fn row(RecordedAttempt { attempt, mark }: &RecordedAttempt) -> Value {
    json!({
        "by": mark.by, "time": mark.time, "engine": attempt.engine, "review": attempt.is_review,
        "duration_ms": attempt.duration_ms, "cost_usd": attempt.cost_micro_usd.map(|cost| cost as f64 / 1e6),
        "tokens": attempt.tokens, "failure": attempt.failure, "detail": attempt.detail, "commit": attempt.commit,
        "report": attempt.report,
    })
}

pub fn list(session: &Session, order: &Order) -> String {
    let attempts = &order.effort.attempts;
    let mut text = if attempts.is_empty() { String::new() } else { "attempts\n".into() };
    for RecordedAttempt { attempt, mark } in &attempts[attempts.len().saturating_sub(LISTED)..] {
        let deed = if attempt.is_review { "reviewed" } else { "worked" };
        text += &format!("  {} {deed} {}\n", mark.by, one_line(&attempt.to_string(), 300));
        text.extend(attempt.report.as_ref().map(|path| format!("    foil read {path}\n")));
    }
    text.extend(run::workspace_of(session, order).map(|work| format!("workspace: {}\n", work.display())));
    text.extend(
        run::kept_files_of(session, order).map(|kept| format!("ignored files: {}\n", kept.display())),
    );
    text
}
