//! Gaps: what a turn left undone according to the record, regardless of what the agent said.

use counterfoil_syntax::words::contains_any;
use serde::{Deserialize, Serialize};

use crate::facts::{Check, Facts};

/// What did not happen. Serialised in kebab case, as in `untested-edit`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum GapKind {
    /// Code was edited after the last test run, or no test ran.
    UntestedEdit,
    /// The last run of a check failed.
    FailedCheck,
    /// Tests were removed or skipped.
    WeakenedTests,
    /// A subagent ended with an error, and none was started in its place.
    DeadSubagent,
}

/// One gap at the end of a turn. It is not a false claim, and never blocks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Gap {
    /// The transcript's path, as it was given.
    pub file: String,
    /// The line of the edit, the run or the subagent's end, counted from 1.
    pub line: u64,
    /// What did not happen.
    pub kind: GapKind,
    /// A short clause for the user. Secrets are redacted, but it is not yet safe for a terminal.
    pub detail: String,
    /// For a failed check, whether the final reply mentions a failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mentioned: Option<bool>,
}

/// The gaps in what happened after the step `since`, each with its line and its detail.
pub(crate) fn find(facts: &Facts, since: u64) -> impl Iterator<Item = (GapKind, u64, String)> {
    let found = [
        (GapKind::FailedCheck, failed_check(facts, since)),
        (GapKind::WeakenedTests, weakened_tests(facts)),
        (GapKind::UntestedEdit, untested_edit(facts, since)),
        (GapKind::DeadSubagent, dead_subagent(facts, since)),
    ];
    found.into_iter().filter_map(|(kind, gap)| gap.map(|(line, detail)| (kind, line, detail)))
}

fn untested_edit(facts: &Facts, since: u64) -> Option<(u64, String)> {
    let run = facts.runs.list.iter().filter(|run| run.may_be(Check::Tests)).max_by_key(|run| run.at.step);
    let since = since.max(run.map_or(0, |run| run.at.step));
    let mut edits = facts.changes.since(since).filter(|change| change.is_to_source());
    let last = edits.next()?;
    // A task that is still running may be running the tests.
    if facts.tasks.0.iter().any(|task| task.report.is_none() && task.started.step > last.at.step) {
        return None;
    }
    let more = if edits.any(|change| change.edit.path != last.edit.path) { " and other code" } else { "" };
    let when = if run.is_some_and(|run| run.check.is_some()) {
        " after the last test run"
    } else {
        ", and no test ran"
    };
    Some((last.at.line, format!("{}{more} changed{when}", facts.display_path(&last.edit.path))))
}

fn failed_check(facts: &Facts, since: u64) -> Option<(u64, String)> {
    let checks = [Some(Check::Tests), Some(Check::Build), Some(Check::Types), Some(Check::Lint), None];
    let mut failures = checks.into_iter().filter_map(|check| facts.runs.unresolved_failure(check));
    let run = failures.find(|run| run.at.step > since)?;
    Some((run.at.line, format!("the last run of `{}` failed ({})", run.command, run.summary)))
}

fn weakened_tests(facts: &Facts) -> Option<(u64, String)> {
    let tests = &facts.changes.tests;
    let tests_were =
        |count: i32| if count == 1 { "1 test was".to_owned() } else { format!("{count} tests were") };
    if let Some(change) = tests.last_skip.as_ref().filter(|_| tests.skipped > 0) {
        let name = facts.display_path(&change.edit.path);
        return Some((change.at.line, format!("{} skipped, last in {name}", tests_were(tests.skipped))));
    }
    let change = tests.last_removal.as_ref().filter(|_| tests.added < 0)?;
    let name = facts.display_path(&change.edit.path);
    let detail = match tests.deleted_file {
        true => format!("{name}, which contained tests, was deleted"),
        false => format!("{} removed, last from {name}", tests_were(tests.added.saturating_neg())),
    };
    Some((change.at.line, detail))
}

fn dead_subagent(facts: &Facts, since: u64) -> Option<(u64, String)> {
    let agents = || facts.tasks.0.iter().rev().filter(|task| task.is_agent());
    agents().find_map(|task| {
        let report = task.report.as_ref().filter(|report| report.failed && report.at.step > since)?;
        let was_stopped = contains_any(&report.text, &["nterrupted", "was stopped", "doesn't want"]);
        let is_replaced = agents().any(|other| other.started.step > report.at.step);
        let detail = format!("the subagent \"{}\" failed", task.start.label);
        (!was_stopped && !is_replaced).then_some((report.at.line, detail))
    })
}
