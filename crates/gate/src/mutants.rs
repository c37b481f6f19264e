//! Runs the checks on slightly wrong versions of the work, to find what no test pins down.

use std::time::{Duration, Instant};

use counterfoil_model::text::scrub;
use counterfoil_model::verdict::{Code, Colour, Finding};
use counterfoil_syntax::Edit;
use counterfoil_syntax::mutants::Mutant;

use crate::Error;
use crate::bench::{Bench, Ran, Request};
use crate::version::{Content, Version};

const MAX_MUTANTS: usize = 40;
const MAX_NOTES: usize = 10;

/// A mutant may loop for ever. It gets this many times as long as the work took, and no less than the floor.
const PATIENCE: u32 = 4;
const PATIENCE_FLOOR: Duration = Duration::from_secs(20);

/// One note for each mutant that all of `checks` let through. One that does not build, or that the budget cuts
/// short, has not survived.
pub(crate) fn notes(
    bench: &mut Bench,
    commit: &Version,
    edits: &[Edit],
    checks: &[Request],
    budget: Duration,
) -> Result<Vec<Finding>, Error> {
    let mutants = in_turns(edits, counterfoil_syntax::mutants::mutants);
    if mutants.is_empty() || checks.is_empty() {
        return Ok(Vec::new());
    }
    let start = Instant::now();
    let unchanged =
        checks.iter().map(|check| bench.run(&Request { version: commit, may_reuse: true, ..*check }));
    let unchanged: Vec<Ran> = unchanged.collect::<Result<_, _>>()?;
    let mut notes = Vec::new();
    'mutants: for (edit, mutant) in mutants {
        let version = with_file(commit, &edit.path, mutant.apply(edit.after.as_deref().unwrap_or_default()));
        for (check, unchanged) in checks.iter().zip(&unchanged) {
            let (usual, left) =
                (Duration::from_millis(unchanged.run.duration_ms), budget.saturating_sub(start.elapsed()));
            if left <= usual || notes.len() == MAX_NOTES {
                break 'mutants;
            }
            let timeout = Some(left.min(patience(usual)));
            let ran = bench.run(&Request { version: &version, place: "a mutant", timeout, ..*check })?;
            if !is_unnoticed(&ran, unchanged) {
                continue 'mutants;
            }
        }
        notes.push(survived(edit, &mutant));
    }
    Ok(notes)
}

pub(crate) fn patience(usual: Duration) -> Duration {
    (usual * PATIENCE).max(PATIENCE_FLOOR)
}

/// Each file has its turn before any has a second.
pub(crate) fn in_turns(edits: &[Edit], find: fn(&Edit) -> Vec<Mutant>) -> Vec<(&Edit, Mutant)> {
    let each = edits
        .iter()
        .flat_map(|edit| find(edit).into_iter().enumerate().map(move |(turn, it)| (turn, edit, it)));
    let mut all: Vec<_> = each.collect();
    all.sort_by_key(|(turn, ..)| *turn);
    all.into_iter().take(MAX_MUTANTS).map(|(_, edit, mutant)| (edit, mutant)).collect()
}

pub(crate) fn with_file(commit: &Version, path: &str, content: Vec<u8>) -> Version {
    let mode = if content.starts_with(b"#!") { 0o100755 } else { 0o100644 };
    let mut version = Version { is_landed: false, ..commit.clone() };
    version.laid.insert(path.to_owned(), Some((mode, Content::Made(content))));
    version
}

/// A check that an older failure keeps red has noticed nothing if each test ends as it did.
pub(crate) fn is_unnoticed(ran: &Ran, unchanged: &Ran) -> bool {
    let has_same_tests = unchanged.run.result != Colour::Green
        && !ran.run.timed_out
        && ran.results.passed().next().is_some()
        && ran.results.passed().eq(unchanged.results.passed());
    ran.failed_setup.is_none() && (ran.run.result == Colour::Green || has_same_tests)
}

fn survived(edit: &Edit, mutant: &Mutant) -> Finding {
    let message = format!("{}:{} still passes the checks when {}", edit.path, mutant.line, mutant.change);
    let note = Finding::new(Code::MutantSurvived, scrub(&message), scrub(&mutant.missing));
    Finding { line: Some(mutant.line), ..note.with_paths([edit.path.clone()]) }
}
