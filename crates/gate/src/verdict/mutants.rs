//! Runs the checks on slightly wrong versions of the work, to find code that no test covers.

use std::time::{Duration, Instant};

use counterfoil_model::text::scrub;
use counterfoil_model::verdict::{CheckStatus, Finding, FindingCode};
use counterfoil_syntax::Edit;
use counterfoil_syntax::mutants::Mutant;

use super::commit_run::CommitRun;
use crate::Result;
use crate::diff::Diff;
use crate::runner::CheckOutcome;
use crate::runs::{RunKind, Runs};

const MAX_MUTANTS: usize = 40;
const MAX_NOTES: usize = 10;

/// One note for each mutant that passes every command. One that does not build, or that the budget cuts
/// short, has not survived.
pub(super) fn survivors(diff: &Diff, runs: &mut Runs, on_commit: &[CommitRun]) -> Result<Vec<Finding>> {
    let Some(budget) = diff.rules.mutants.filter(|_| !on_commit.is_empty()) else { return Ok(Vec::new()) };
    let mutants = round_robin(&diff.edits, counterfoil_syntax::mutants::mutants);
    let start = Instant::now();
    let unchanged: Vec<_> = on_commit.iter().map(|run| runs.on_commit(&run.check)).collect::<Result<_>>()?;
    let mut notes = Vec::new();
    'mutants: for (edit, mutant) in mutants {
        let version = runs.commit.with_file(&edit.path, mutated(edit, &mutant));
        for (CommitRun { check, .. }, unchanged) in on_commit.iter().zip(&unchanged) {
            let usual = Duration::from_millis(unchanged.run.duration_ms);
            let left = budget.saturating_sub(start.elapsed());
            if left <= usual || notes.len() == MAX_NOTES {
                break 'mutants;
            }
            let kind = RunKind::Mutant(left.min(time_limit(usual)));
            if !is_undetected(&runs.run(&version, kind, check)?, unchanged) {
                continue 'mutants;
            }
        }
        let message = format!("{}:{} still passes the checks when {}", edit.path, mutant.line, mutant.change);
        let note = Finding::new(FindingCode::MutantSurvived, scrub(&message), scrub(&mutant.hint));
        notes.push(Finding { line: Some(mutant.line), ..note.with_paths([edit.path.clone()]) });
    }
    Ok(notes)
}

pub(super) fn mutated(edit: &Edit, mutant: &Mutant) -> Vec<u8> {
    mutant.apply(edit.after.as_deref().unwrap_or_default())
}

/// A mutant may loop for ever, so it gets a few times as long as the work took.
pub(super) fn time_limit(usual: Duration) -> Duration {
    (usual * 4).max(Duration::from_secs(20))
}

/// The first mutant of each file, then the second of each, and so on.
pub(super) fn round_robin(edits: &[Edit], find: fn(&Edit) -> Vec<Mutant>) -> Vec<(&Edit, Mutant)> {
    let each = edits.iter().flat_map(|edit| find(edit).into_iter().map(move |it| (edit, it)).enumerate());
    let mut all: Vec<_> = each.collect();
    all.sort_by_key(|(round, _)| *round);
    all.into_iter().take(MAX_MUTANTS).map(|(_, found)| found).collect()
}

/// A check that is red because of an existing failure has detected nothing if the same tests pass as before.
pub(super) fn is_undetected(outcome: &CheckOutcome, unchanged: &CheckOutcome) -> bool {
    let has_same_tests = unchanged.run.result != CheckStatus::Green
        && !outcome.run.timed_out
        && outcome.results.passed().next().is_some()
        && outcome.results.passed().eq(unchanged.results.passed());
    outcome.failed_setup.is_none() && (outcome.run.result == CheckStatus::Green || has_same_tests)
}
