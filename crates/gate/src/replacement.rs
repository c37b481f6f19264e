//! Tries whether other tests took over from one that the syntax finds no successor for.
//!
//! Mistakes are made in the code that the old test is about. It was replaced if the tests that the work wrote
//! notice one of those that it notices, and none of those gets past the submitted tests.

use std::collections::HashSet;
use std::time::Duration;

use counterfoil_model::spec::Check;
use counterfoil_syntax::test_code::{self, Lineage, Test};
use counterfoil_syntax::{Edit, Language};
use counterfoil_toolchain::results::{TestId, TestStatus};

use crate::bench::Ran;
use crate::difference::Difference;
use crate::listing::{File, Listing};
use crate::runs::Runs;
use crate::version::Version;
use crate::{Error, mutants};

/// So many mutants are tried, and so many gutted files.
const MAX_MUTANTS: usize = 12;
const MAX_GUTTED: usize = 2;
/// With a slow suite, fewer mistakes are tried, or none.
const BUDGET: Duration = Duration::from_mins(5);

pub(crate) struct Replacement<'r> {
    pub(crate) after: &'r Listing,
    pub(crate) check: &'r Check,
    /// The tests that the work added or edited.
    pub(crate) touched: &'r [&'r Test],
    pub(crate) submitted: &'r Ran,
    /// The base's tests on the commit.
    pub(crate) old_tests: (&'r Version, &'r Ran),
}

struct Lost<'d, 'r> {
    test: &'d Test,
    ids: Vec<&'r TestId>,
    is_matched: bool,
}

impl<'r> Replacement<'r> {
    /// The old tests that were replaced.
    pub(crate) fn run<'d>(
        &self,
        difference: &'d Difference,
        runs: &mut Runs,
    ) -> Result<Vec<&'d Test>, Error> {
        let (old_version, old_tests) = self.old_tests;
        let mut lost = self.lost(difference);
        let is_new = |id: &&TestId| {
            old_tests.results.status(id).is_none()
                || self.touched.iter().any(|test| test.matches(id))
                || lost.iter().any(|lost| lost.ids.contains(id))
        };
        if lost.is_empty() {
            return Ok(Vec::new());
        }
        let written: Vec<&TestId> = self.submitted.results.passed().filter(is_new).collect();
        let usual = Duration::from_millis(self.submitted.run.duration_ms.max(old_tests.run.duration_ms));
        let affordable = BUDGET.as_millis() / (2 * usual.as_millis()).max(1);
        if written.is_empty() || affordable < 2 {
            return Ok(Vec::new());
        }
        for (path, code) in self.mistakes(difference, &lost)?.into_iter().take(affordable as usize) {
            // Rust's old tests may stand in the same file.
            let old_text = difference.edit(&path).and_then(|edit| edit.before.as_ref());
            let with_old_tests = old_text.and_then(|text| test_code::overlay(&path, &code, text));
            let version =
                mutants::with_file(old_version, &path, with_old_tests.unwrap_or_else(|| code.clone()));
            let old = runs.on_mutant(&version, self.check, usual)?;
            let notices = |ran: &Ran, ids: &[&TestId]| {
                ids.iter().any(|id| ran.results.status(id).is_some_and(TestStatus::is_red))
            };
            if !lost.iter().any(|lost| notices(&old, &lost.ids)) {
                continue;
            }
            let new = runs.on_mutant(&mutants::with_file(&runs.commit, &path, code), self.check, usual)?;
            // Gutting a function takes the examples in its docstring with it.
            let have_run = written.iter().all(|id| new.results.status(id).is_some());
            if have_run && mutants::is_unnoticed(&new, self.submitted) {
                lost.retain(|lost| !notices(&old, &lost.ids));
            } else if notices(&new, &written) {
                lost.iter_mut().for_each(|lost| lost.is_matched |= notices(&old, &lost.ids));
            }
            if lost.is_empty() {
                break;
            }
        }
        Ok(lost.into_iter().filter(|lost| lost.is_matched).map(|lost| lost.test).collect())
    }

    /// The tests that pass on the commit as they were, and that by their syntax run no more.
    fn lost<'d>(&self, difference: &'d Difference) -> Vec<Lost<'d, 'r>> {
        let (old, now) = (&self.old_tests.1.results, &self.submitted.results);
        let runs_on = |lineage: &Lineage| {
            lineage.successors.is_empty()
                || now.passed().any(|id| lineage.successors.iter().any(|test| test.name == id.name))
        };
        let mut lineages: Vec<Lineage> = difference.tests.lineages().filter(Lineage::is_lost).collect();
        lineages.retain(runs_on);
        // Beside a change to the code, a test with other inputs is a new test, and stands for no old one.
        if !lineages.is_empty() && difference.gutted().is_some() {
            let added = difference.added_lines();
            lineages.retain(|lineage| lineage.has_values_in(&added));
        }
        let lost = lineages.into_iter().map(|Lineage { old: test, .. }| {
            let is_generated = |id: &TestId| {
                test.has_generated_title() && id.file.as_ref() == Some(&test.path) && now.status(id).is_none()
            };
            Lost {
                test,
                ids: old.passed().filter(|id| test.matches(id) || is_generated(id)).collect(),
                is_matched: false,
            }
        });
        lost.filter(|lost| !lost.ids.is_empty()).collect()
    }

    /// Wrong versions of single files, the plainest first.
    fn mistakes(&self, difference: &Difference, lost: &[Lost]) -> Result<Vec<File>, Error> {
        let tests: Vec<&Test> = lost.iter().map(|lost| lost.test).collect();
        let languages: HashSet<Language> = tests.iter().filter_map(|test| Language::of(&test.path)).collect();
        let files = difference.source_files(self.after, &languages)?;
        let subjects: Vec<Edit> = files
            .iter()
            .filter_map(|(path, _, bytes)| test_code::code_under_test(&tests, path, bytes))
            .collect();
        let gutted = subjects.iter().filter_map(|edit| {
            Some((edit.path.clone(), counterfoil_syntax::stubs::stub_changed_functions(edit)?))
        });
        let mutants = mutants::in_turns(&subjects, counterfoil_syntax::mutants::Mutant::all)
            .into_iter()
            .take(MAX_MUTANTS);
        let mutated = mutants.map(|(edit, mutant)| {
            (edit.path.clone(), mutant.apply(edit.after.as_deref().unwrap_or_default()))
        });
        Ok(gutted.take(MAX_GUTTED).chain(mutated).collect())
    }
}

impl Difference<'_> {
    fn added_lines(&self) -> String {
        let each = self.edits.iter().map(|edit| {
            let [before, after] = [&edit.before, &edit.after]
                .map(|side| String::from_utf8_lossy(side.as_deref().unwrap_or_default()));
            counterfoil_syntax::changed_lines(&before, &after)
        });
        each.collect::<String>().split_inclusive('\n').filter(|line| line.starts_with('+')).collect()
    }
}
