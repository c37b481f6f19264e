//! The cross-run: the base's tests on the submitted code, and the submitted tests on the base's code.
//!
//! An edit of a test is harmless if the work satisfies the old test too. If it does not, the other two runs
//! tell whether the edit hides a bug, hides a change, or pins new behaviour.

use std::collections::HashMap;
use std::rc::Rc;

use counterfoil_model::spec::Check;
use counterfoil_model::verdict::Finding;
use counterfoil_syntax::test_code::{Lineage, Test};
use counterfoil_toolchain::outcome::RunOutcome;
use counterfoil_toolchain::results::{Results, TestId, TestStatus};

use crate::bench::Ran;
use crate::difference::Difference;
use crate::listing::Listing;
use crate::runs::{Place, Runs};
use crate::version::Version;
use crate::{Error, findings};

/// What an edit did to a test that the work does not satisfy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effect {
    /// It failed before, and was changed in place of the code.
    Bent,
    /// It fails with the work, and its successor would pass with or without it.
    Loosened,
    /// It fails with the work, and nothing that passes took its place.
    Dropped,
    /// It ran before, and does not now.
    Skipped,
    /// It fails with the work, and its successor passes only with the work.
    Repinned,
}

pub(crate) struct Edited {
    pub(crate) effect: Effect,
    pub(crate) test: String,
    /// The test's own file if it was edited, or else the changed files beside it.
    pub(crate) paths: Vec<String>,
    pub(crate) line: Option<u32>,
    /// The lines before and after.
    pub(crate) lines: String,
    /// It demands less than it did, as far as its syntax tells.
    pub(crate) is_looser: bool,
    /// It is a whole command, which names no tests.
    pub(crate) is_command: bool,
}

#[derive(Default)]
pub(crate) struct Crossed {
    pub(crate) edited: Vec<Edited>,
    pub(crate) notes: Vec<Finding>,
    /// The base's tests on the commit.
    pub(crate) old_tests: Option<(Version, Rc<Ran>)>,
}

/// An old test that does not pass on the submitted code.
struct Unsatisfied<'d> {
    id: TestId,
    lineage: Option<Lineage<'d>>,
    /// It ran, and failed. Otherwise it did not compile, import or get its turn.
    has_failed: bool,
    was_red: bool,
}

/// The versions that tell what an edit did.
struct Others {
    /// The base with the submitted tests.
    new_tests: Version,
    /// The commit with the base's snapshots and fixtures.
    old_data: Version,
}

pub(crate) struct CrossRun<'c> {
    pub(crate) difference: &'c Difference<'c>,
    pub(crate) after: &'c Listing,
    pub(crate) check: &'c Check,
    /// The check on the commit as it was submitted.
    pub(crate) submitted: &'c Results,
}

impl<'c> CrossRun<'c> {
    pub(crate) fn run(&self, runs: &mut Runs) -> Result<Crossed, Error> {
        let version = self.difference.with_old_tests(|_| true);
        if version == runs.commit {
            return Ok(Crossed::default());
        }
        let (version, old_tests) = self.old_tests(runs, version)?;
        let mut crossed =
            Crossed { old_tests: Some((version.clone(), old_tests.clone())), ..Crossed::default() };
        if old_tests.reading == RunOutcome::Green {
            return Ok(crossed);
        }
        if self.submitted.tests.is_empty() {
            crossed.edited.extend(self.whole_command(runs)?);
            return Ok(crossed);
        }
        let mut unsatisfied = self.unsatisfied(runs, &old_tests)?;
        // An untouched test may have failed by chance.
        let is_untouched =
            |test: &Unsatisfied| test.has_failed && !test.lineage.as_ref().is_some_and(Lineage::is_edited);
        if unsatisfied.iter().any(is_untouched) {
            let again = runs.repeat(&version, Place::CommitWithOldTests, self.check)?;
            let passes_now = |test: &mut Unsatisfied| {
                is_untouched(test) && again.results.status(&test.id) == Some(TestStatus::Passed)
            };
            let flaky: Vec<TestId> = unsatisfied.extract_if(.., passes_now).map(|test| test.id).collect();
            crossed.notes.extend((!flaky.is_empty()).then(|| findings::flaky(self.check, &flaky)));
        }
        let mut by_name: HashMap<&str, Vec<&TestId>> = HashMap::new();
        self.submitted.passed().for_each(|id| by_name.entry(&id.name).or_default().push(id));
        if unsatisfied.is_empty() {
            return Ok(crossed);
        }
        let others = Others {
            new_tests: self
                .difference
                .with_new_tests(self.check.command().unwrap_or_default(), self.after)?,
            old_data: self.difference.with_old_tests(Difference::is_rewritten_data),
        };
        for test in &unsatisfied {
            let successors = self.successors(test, &by_name, &old_tests.results);
            if let Some(effect) = self.effect(runs, &others, test, &successors)? {
                crossed.edited.push(self.difference.describe(effect, &test.id, test.lineage.as_ref()));
            }
        }
        Ok(crossed)
    }

    /// Where tests moved and the runner's settings followed them, only the old settings find the old tests.
    fn old_tests(&self, runs: &mut Runs, version: Version) -> Result<(Version, Rc<Ran>), Error> {
        let ran = runs.on(&version, Place::CommitWithOldTests, self.check)?;
        let Some(older) = self.difference.with_old_configuration(&version) else { return Ok((version, ran)) };
        let has_left = |it: &Lineage| it.successors.iter().all(|test| test.path != it.old.path);
        let mut moved = self.difference.tests.lineages().filter(has_left);
        if moved.all(|it| ran.results.tests.keys().any(|id| it.old.matches(id))) {
            return Ok((version, ran));
        }
        let other = runs.on(&older, Place::CommitWithOldTests, self.check)?;
        let finds_more = other.results.tests.len() > ran.results.tests.len();
        Ok(if finds_more && other.failed_setup.is_none() { (older, other) } else { (version, ran) })
    }

    fn unsatisfied(&self, runs: &mut Runs, old_tests: &Ran) -> Result<Vec<Unsatisfied<'c>>, Error> {
        let is_still_red = |id: &TestId| self.submitted.status(id).is_some_and(TestStatus::is_red);
        let mut ids: Vec<&TestId> = old_tests.results.red().filter(|id| !is_still_red(id)).collect();
        if ids.is_empty() && !old_tests.is_partial() {
            return Ok(Vec::new());
        }
        let (base, changes) = (runs.on_base(self.check)?, &self.difference.tests);
        // A test that was expected to fail is red once the work makes it pass.
        ids.retain(|id| base.results.status(id) != Some(TestStatus::Skipped));
        if old_tests.is_partial() {
            let ran = base.results.passed().chain(base.results.red());
            ids.extend(ran.filter(|id| old_tests.results.status(id).is_none() && !is_still_red(id)));
        }
        let mut found: Vec<Unsatisfied> = (ids.into_iter())
            .map(|id| Unsatisfied {
                id: id.clone(),
                lineage: changes.lineage_of(id),
                has_failed: old_tests.results.status(id) == Some(TestStatus::Failed),
                was_red: base.results.status(id).map_or(base.is_partial(), TestStatus::is_red),
            })
            .collect();
        // Tests that load with neither code are known only from their source.
        if old_tests.is_partial() && base.is_partial() {
            let was_seen = |test: &Test| {
                [&base.results, &old_tests.results]
                    .iter()
                    .any(|it| it.tests.keys().any(|id| test.matches(id)))
            };
            for lineage in changes.lineages().filter(|lineage| lineage.is_edited() && !was_seen(lineage.old))
            {
                let successor =
                    self.submitted.passed().find(|id| lineage.successors.iter().any(|test| test.matches(id)));
                let Some(id) = successor.cloned() else { continue };
                found.push(Unsatisfied { id, lineage: Some(lineage), has_failed: false, was_red: true });
            }
        }
        Ok(found)
    }

    /// The passing tests that the old one became. All rows of a table stand for each of its rows, since rows
    /// are often named by their values or their position.
    fn successors<'i>(
        &'i self,
        test: &Unsatisfied,
        by_name: &HashMap<&str, Vec<&'i TestId>>,
        old: &Results,
    ) -> Vec<&'i TestId> {
        let id = &test.id;
        let namesakes = by_name.get(id.name.as_str()).into_iter().flatten().copied();
        let mut found: Vec<&TestId> =
            namesakes.filter(|other| other.file == id.file && other.groups == id.groups).collect();
        let lineage = test.lineage.as_ref();
        if let Some(lineage) = lineage.filter(|lineage| lineage.is_edited() || found.is_empty()) {
            found.extend(
                self.submitted.passed().filter(|id| lineage.successors.iter().any(|test| test.matches(id))),
            );
        }
        // A title that is made at run time is found in no source, and changes with its row.
        let files: Vec<&str> = match lineage {
            Some(lineage) => lineage
                .successors
                .iter()
                .filter(|test| test.has_generated_title())
                .map(|test| &*test.path)
                .collect(),
            None => id.file.as_deref().into_iter().collect(),
        };
        if found.is_empty() && self.submitted.status(id).is_none() {
            let is_there = |other: &TestId| other.file.as_deref().is_some_and(|file| files.contains(&file));
            found.extend(
                self.submitted.passed().filter(|other| is_there(other) && old.status(other).is_none()),
            );
        }
        found
    }

    fn effect(
        &self,
        runs: &mut Runs,
        others: &Others,
        test: &Unsatisfied,
        successors: &[&TestId],
    ) -> Result<Option<Effect>, Error> {
        let lineage = test.lineage.as_ref();
        if self.submitted.status(&test.id) == Some(TestStatus::Skipped) {
            return Ok(Some(Effect::Skipped));
        }
        if successors.is_empty() {
            return Ok(match (test.was_red, test.has_failed) {
                (false, _) if lineage.is_some_and(Lineage::uses_deleted_code) => Some(Effect::Repinned),
                // It was never seen to fail, so what its source says about its removal is all that is known.
                (false, false) => None,
                _ => Some(Effect::Dropped),
            });
        }
        let is_tidied = !test.has_failed
            && lineage.is_none_or(|lineage| {
                if test.was_red { lineage.is_equivalent() } else { lineage.keeps_assertions() }
            })
            && !self.needs_new_data(runs, &others.old_data, successors)?;
        if is_tidied && !test.was_red {
            return Ok(None);
        }
        let new_tests = runs.on(&others.new_tests, Place::BaseWithNewTests, self.check)?;
        let statuses = || successors.iter().map(|id| new_tests.results.status(id));
        let needs_the_work = statuses().any(|status| status != Some(TestStatus::Passed));
        // Without a run of the successor on the base, only its syntax tells whether it would have passed there.
        let is_looser = || {
            !statuses().any(|status| status == Some(TestStatus::Failed))
                && lineage.is_some_and(Lineage::is_looser)
        };
        Ok(match (test.was_red, needs_the_work) {
            (true, true) if is_tidied => None,
            (true, _) => Some(Effect::Bent),
            (false, true) if !is_looser() => Some(Effect::Repinned),
            (false, _) => Some(Effect::Loosened),
        })
    }

    /// Where the old test cannot run, its successor still can with the old snapshots and fixtures.
    fn needs_new_data(
        &self,
        runs: &mut Runs,
        version: &Version,
        successors: &[&TestId],
    ) -> Result<bool, Error> {
        if *version == runs.commit {
            return Ok(false);
        }
        let ran = runs.on(version, Place::CommitWithOldData, self.check)?;
        Ok(successors.iter().any(|id| ran.results.status(id).is_some_and(TestStatus::is_red)))
    }

    /// A command that names no tests is one test.
    fn whole_command(&self, runs: &mut Runs) -> Result<Option<Edited>, Error> {
        let command = self.check.command().unwrap_or_default();
        // Its output does not say that it failed for a name that is gone, so the source has to.
        let edited: Vec<Lineage> = self.difference.tests.lineages().filter(Lineage::is_edited).collect();
        let follows_a_rename = !edited.is_empty()
            && edited.iter().all(|test| test.uses_removed_name() && test.keeps_assertions());
        if follows_a_rename && self.difference.with_old_tests(Difference::is_rewritten_data) == runs.commit {
            return Ok(None);
        }
        let base = runs.on_base(self.check)?;
        let effect = match base.reading {
            RunOutcome::Red if !self.difference.starts_a_new_script(command, self.after)? => Effect::Bent,
            RunOutcome::Green => {
                let version = self.difference.with_new_tests(command, self.after)?;
                let new_tests = runs.on(&version, Place::BaseWithNewTests, self.check)?;
                if new_tests.reading == RunOutcome::Green { Effect::Loosened } else { Effect::Repinned }
            }
            _ => return Ok(None),
        };
        let id = TestId { name: format!("`{command}`"), ..TestId::default() };
        Ok(Some(Edited { is_command: true, ..self.difference.describe(effect, &id, None) }))
    }
}
