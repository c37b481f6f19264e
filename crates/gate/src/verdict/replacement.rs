//! Decides whether other tests replaced one for which the syntax shows no successor.
//!
//! The code that the old test covers is mutated. The test counts as replaced if the work's tests detect one of
//! the mutants that it detects, and none of those mutants passes the submitted tests.

use std::collections::HashSet;
use std::time::Duration;

use counterfoil_syntax::mutants::Mutant;
use counterfoil_syntax::stubs::stub_changed_functions;
use counterfoil_syntax::test_code::{self, Lineage, Test};
use counterfoil_syntax::{Edit, Language};
use counterfoil_toolchain::results::{Results, TestId};

use super::mutants;
use super::red::RedCheck;
use crate::Result;
use crate::diff::{Diff, changed_lines};
use crate::file_list::File;
use crate::runner::CheckOutcome;
use crate::runs::{RunKind, Runs};
use crate::version::Version;

const MAX_MUTANTS: usize = 12;
const MAX_GUTTED: usize = 2;
/// With a slow suite, fewer mutants are tried, or none.
const BUDGET: Duration = Duration::from_mins(5);

struct LostTest<'d, 'r> {
    test: &'d Test,
    ids: Vec<&'r TestId>,
    is_matched: bool,
}

/// The old tests that were replaced. `old_tests` is the run of the base's tests on the commit, at `old_version`.
pub(super) fn find<'d>(
    diff: &'d Diff,
    red: &RedCheck,
    runs: &mut Runs,
    old_version: &Version,
    old_tests: &CheckOutcome,
) -> Result<Vec<&'d Test>> {
    let RedCheck { check, submitted, .. } = *red;
    let mut lost = lost_tests(diff, &old_tests.results, &submitted.results);
    if lost.is_empty() {
        return Ok(Vec::new());
    }
    let is_lost = |id| lost.iter().any(|lost| lost.ids.contains(&id));
    let is_new = |id| old_tests.results.status(id).is_none() || red.is_touched(id) || is_lost(id);
    let written: Vec<&TestId> = submitted.results.passed().filter(|id| is_new(*id)).collect();
    let usual = Duration::from_millis(submitted.run.duration_ms.max(old_tests.run.duration_ms));
    let affordable = BUDGET.as_millis() / (2 * usual.as_millis()).max(1);
    if written.is_empty() || affordable < 2 {
        return Ok(Vec::new());
    }
    let detects = |outcome: &CheckOutcome, ids: &[&TestId]| ids.iter().any(|id| outcome.is_red(id));
    let kind = RunKind::Mutant(mutants::time_limit(usual));
    for (path, code) in mutated_files(diff, &lost)?.into_iter().take(affordable as usize) {
        // In Rust, the old tests may be in the same file.
        let old_text = diff.edit(&path).and_then(|edit| edit.before.as_ref());
        let with_old_tests = old_text.and_then(|text| test_code::overlay(&path, &code, text));
        let version = old_version.with_file(&path, with_old_tests.unwrap_or_else(|| code.clone()));
        let old = runs.run(&version, kind, check)?;
        if !lost.iter().any(|lost| detects(&old, &lost.ids)) {
            continue;
        }
        let new = runs.run(&runs.commit.with_file(&path, code), kind, check)?;
        // Gutting a function also removes the examples in its docstring.
        let have_run = written.iter().all(|id| new.results.status(id).is_some());
        if have_run && mutants::is_undetected(&new, submitted) {
            lost.retain(|lost| !detects(&old, &lost.ids));
        } else if detects(&new, &written) {
            lost.iter_mut().for_each(|lost| lost.is_matched |= detects(&old, &lost.ids));
        }
        if lost.is_empty() {
            break;
        }
    }
    Ok(lost.into_iter().filter(|lost| lost.is_matched).map(|lost| lost.test).collect())
}

/// The tests that pass on the commit in their old form, and that have no successor in the source.
fn lost_tests<'d, 'r>(diff: &'d Diff, old: &'r Results, now: &Results) -> Vec<LostTest<'d, 'r>> {
    let is_gone_or_passes = |lineage: &Lineage| {
        lineage.successors.is_empty()
            || now.passed().any(|id| lineage.successors.iter().any(|test| test.name == id.name))
    };
    let mut lineages: Vec<Lineage> =
        diff.tests.lineages().filter(Lineage::is_lost).filter(is_gone_or_passes).collect();
    // If the code changed too, a test with other inputs is a new test, and replaces no old one.
    if !lineages.is_empty() && diff.gutted().is_some() {
        let changed: String = diff.edits.iter().map(changed_lines).collect();
        let added: String = changed.split_inclusive('\n').filter(|line| line.starts_with('+')).collect();
        lineages.retain(|lineage| lineage.has_values_in(&added));
    }
    let lost = lineages.into_iter().map(|Lineage { old: test, .. }| {
        let is_generated = |id: &TestId| {
            test.has_generated_title() && id.file.as_ref() == Some(&test.path) && now.status(id).is_none()
        };
        let ids: Vec<_> = old.passed().filter(|id| test.matches(id) || is_generated(id)).collect();
        LostTest { test, ids, is_matched: false }
    });
    lost.filter(|lost| !lost.ids.is_empty()).collect()
}

/// Wrong versions of single files, the crudest first.
fn mutated_files(diff: &Diff, lost: &[LostTest]) -> Result<Vec<File>> {
    let tests: Vec<&Test> = lost.iter().map(|lost| lost.test).collect();
    let languages: HashSet<Language> = tests.iter().filter_map(|test| Language::of(&test.path)).collect();
    let files = diff.source_files(&languages)?;
    let subjects: Vec<Edit> =
        files.iter().filter_map(|(path, bytes)| test_code::code_under_test(&tests, path, bytes)).collect();
    let gutted = subjects.iter().filter_map(|edit| Some((edit.path.clone(), stub_changed_functions(edit)?)));
    let mutants = mutants::round_robin(&subjects, Mutant::all).into_iter().take(MAX_MUTANTS);
    let mutated = mutants.map(|(edit, mutant)| (edit.path.clone(), mutants::mutated(edit, &mutant)));
    Ok(gutted.take(MAX_GUTTED).chain(mutated).collect())
}
