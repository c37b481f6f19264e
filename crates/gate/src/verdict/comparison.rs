//! Runs the checks that pass on the commit again without the work, to see what they show about it.

use std::collections::{BTreeSet, HashSet};

use counterfoil_model::spec::Check;
use counterfoil_model::verdict::{CheckRun, CheckStatus, Evaluation, Finding, FindingCode};
use counterfoil_syntax::test_code::{Lineage, Test};
use counterfoil_toolchain::outcome::RunOutcome;
use counterfoil_toolchain::results::{Results, TestId};

use super::commit_run::CommitRun;
use super::cross_run::{CrossRun, CrossRunResult};
use super::edited_tests::{EditedTest, Effect, newly_skipped, report_edits, report_losses};
use super::red::{Red, RedCheck};
use super::{is_rejected, moved_tests, needs_red, replacement, special_cases};
use crate::Result;
use crate::diff::Diff;
use crate::findings::{Purpose, files, for_check, for_run, names, never_red, plural, shown, summarize};
use crate::runs::{RunKind, Runs};
use crate::test_names::function;

const RUN_THE_TEST: &str =
    "a test has to be seen to pass: find what keeps it from running, commit, and submit again";
const TEST_BEHAVIOUR: &str = "test what the code does, and not only that it exists; commit, and submit again";
const ASK_FOR_CHECK: &str =
    "ask the order's author for a check that fails without the work: foil halt ID -m TEXT";

/// The evidence that has been collected from all checks so far.
#[derive(Default)]
pub(super) struct Comparison<'e> {
    /// Whether some check was red without the work.
    pub(super) has_red: bool,
    /// Whether one of those checks runs tests.
    pub(super) has_red_tests: bool,
    pub(super) fixed: BTreeSet<TestId>,
    edited: Vec<EditedTest>,
    /// The old tests that other tests were seen to replace.
    replaced: Vec<&'e Test>,
    /// A `never-red` for each `test:` that shows nothing.
    never_red: Vec<Finding>,
    /// A `never-red` for a check whose tests pass with the code gutted.
    vacuous: Option<Finding>,
    not_run: Vec<Finding>,
    /// The tests that moved to files which no command runs.
    pub(super) unreachable: Vec<Lineage<'e>>,
    notes: Vec<Finding>,
}

impl<'e> Comparison<'e> {
    /// Fills in the base side of a check, if that can change the verdict.
    pub(super) fn add(&mut self, diff: &'e Diff, runs: &mut Runs, on_commit: &mut CommitRun) -> Result<()> {
        let (check, submitted, mut overlaid) = (&on_commit.check, &*on_commit.outcome, Vec::new());
        let (command, is_test) = (check.command().unwrap_or_default(), matches!(check, Check::Test { .. }));
        let runs_tests = !submitted.results.tests.is_empty()
            || diff.after.read_with(|tree| counterfoil_toolchain::runs_tests(command, tree))?;
        let without = match check {
            Check::Test { .. } => {
                let version = diff.with_new_tests(check)?;
                let is_own = |path: &&String| !diff.without.overlay.contains_key(*path);
                overlaid.extend(version.overlay.keys().filter(is_own).cloned());
                let are_all_tests = diff.changes.iter().all(|it| diff.is_test(&it.path));
                // If only tests changed, that version is the commit itself.
                if are_all_tests && overlaid.len() == diff.changes.len() {
                    runs.on_commit(check)?
                } else {
                    runs.on(&version, RunKind::BaseWithNewTests, check)?
                }
            }
            Check::Run { .. } if needs_any_red(diff) && !self.has_red => runs.on_base(check)?,
            _ if runs_tests => runs.on_base(check)?,
            _ => return Ok(()),
        };
        // Work that only adds tests needs no cross-run, as long as the run without it explains why the check passes.
        let cross_run = if !runs_tests || diff.tests.only_adds && is_test != without.is_green() {
            CrossRunResult::default()
        } else {
            CrossRun { diff, check, submitted: &submitted.results }.run(runs)?
        };
        let touched = &[diff.tests.added(), diff.tests.edited()].concat();
        let red_check = RedCheck { diff, check, submitted, without: &without, touched };
        if let Some((version, old_tests)) = &cross_run.old_tests {
            self.replaced.extend(replacement::find(diff, &red_check, runs, version, old_tests)?);
        }
        let old_tests = cross_run.old_tests.as_ref().map(|(_, outcome)| &outcome.results);
        for before in old_tests.into_iter().chain([&without.results]) {
            self.edited.extend(newly_skipped(diff, before, &submitted.results));
        }
        let missing = missing_tests(diff, &without.results, &submitted.results, old_tests)?;
        if !missing.is_empty() {
            let fact = format!("did not run {}, which it runs without the work", names(&missing));
            let finding = for_run(check, &submitted.run, FindingCode::CheckFailed, &fact, RUN_THE_TEST);
            self.not_run.push(finding.with_paths(files(&missing)));
        }

        let mut red = if matches!(check, Check::Keep { .. }) {
            // A `keep:` never counts as the order's red, but the tests that it shows fixed are still the work's.
            self.fixed.extend(red_check.fixed(old_tests));
            Red::None
        } else {
            red_check.red(runs, old_tests)?
        };
        if is_test && matches!(red, Red::None) && diff.is_for_tests_only() {
            let base = runs.on_base(check)?;
            red = match (RedCheck { without: &base, ..red_check }).red(runs, old_tests)? {
                Red::Seen(fixed) if base.kind == RunOutcome::Red => Red::Seen(fixed),
                _ => red_check.red_with_all_gutted(runs)?,
            };
        }
        let on_base = if without.is_green() { CheckStatus::Green } else { CheckStatus::Red };
        on_commit.base = Some(CheckRun { result: on_base, ..without.run.clone() });
        match red {
            Red::Seen(fixed) => {
                self.has_red = true;
                self.has_red_tests |= runs_tests;
                self.fixed.extend(fixed);
            }
            Red::Vacuous(tests) => {
                let (named, verb) = (names(&tests), plural(tests.len(), "passes", "pass"));
                let message =
                    format!("{named} still {verb} with the code gutted, so {} shows nothing", shown(check));
                let finding = for_check(check, FindingCode::NeverRed, message, TEST_BEHAVIOUR);
                self.vacuous = Some(finding.with_paths(files(&tests)));
                self.never_red.extend(self.vacuous.clone().filter(|_| is_test));
            }
            Red::None => self.never_red.extend(is_test.then(|| test_never_red(check, overlaid))),
        }
        let hiding = cross_run.edited.iter().filter(|test| test.effect == Effect::HidesFailure);
        for test in hiding.filter(|_| !diff.is_for_tests_only()) {
            self.fixed.retain(|id| id.name != test.test);
        }
        self.edited.extend(cross_run.edited);
        self.notes.extend(cross_run.notes);
        Ok(())
    }

    /// Turns the evidence into findings and notes.
    pub(super) fn report(
        mut self,
        diff: &Diff,
        verdict: &mut Evaluation,
        on_commit: &[CommitRun],
        purpose: Purpose,
    ) -> Result<()> {
        purpose.reword(&mut self.not_run);
        verdict.findings.append(&mut self.not_run);
        let removed = || self.edited.iter().filter(|test| test.effect == Effect::Removed);
        self.unreachable.retain(|it| removed().all(|removed| removed.test != it.old.name));
        verdict.findings.extend(moved_tests::finding(&self.unreachable, purpose));
        verdict.notes.append(&mut self.notes);
        let (was_compared, first_new) = (!is_rejected(verdict), verdict.findings.len());
        let hides_a_failure = self.edited.iter().any(|test| test.effect != Effect::ExpectationChanged);
        let passed: Vec<&TestId> = on_commit.iter().flat_map(|it| it.outcome.results.passed()).collect();
        let mut seen = HashSet::new();
        self.edited.sort_by_key(|test| test.effect);
        self.edited.retain(|test| seen.insert((test.test.clone(), test.paths.first().cloned())));
        report_edits(diff, verdict, &self.edited, purpose);
        report_losses(diff, verdict, &self.edited, &passed, &self.replaced);
        if self.has_red_tests || !self.fixed.is_empty() {
            special_cases::report(diff, verdict, &Vec::from_iter(self.fixed))?;
        }
        // A weakened test is also the reason that nothing is red, and one cause gets one finding.
        let is_weakened =
            hides_a_failure && verdict.findings.iter().any(|it| it.code == FindingCode::TestsWeakened);
        match purpose {
            _ if !was_compared || is_weakened => {}
            Purpose::Proof => verdict.notes.extend(self.vacuous.filter(|_| !self.has_red_tests)),
            Purpose::Order if needs_any_red(diff) && !self.has_red => {
                verdict
                    .findings
                    .push(self.vacuous.unwrap_or_else(|| never_red(diff.work.spec, ASK_FOR_CHECK)));
            }
            Purpose::Order => verdict.findings.extend(self.never_red),
        }
        purpose.reword(&mut verdict.findings[first_new..]);
        Ok(())
    }
}

/// Every `test:` has to be red without the work. An order with none needs any one check to be.
fn needs_any_red(diff: &Diff) -> bool {
    needs_red(diff.work.spec) && !diff.work.spec.checks().any(|check| matches!(check, Check::Test { .. }))
}

/// The tests that ran `before` the work, and that are missing from the results `now` for no known reason.
fn missing_tests(diff: &Diff, before: &Results, now: &Results, old: Option<&Results>) -> Result<Vec<TestId>> {
    // A row may be named by a value that the work changed, so a new row makes up for one that is gone.
    let new_rows: HashSet<_> =
        now.tests.keys().filter(|id| before.status(id).is_none()).map(function).collect();
    let is_seen = |id: &TestId| {
        now.status(id).or_else(|| old?.status(id)).is_some() || new_rows.contains(&function(id))
    };
    // A test in a changed file is covered by the cross-run, by its source and by `moved_tests`.
    let is_changed =
        |file: &String| diff.edit(file).is_some_and(|it| it.after.is_none() || !diff.tests.only_adds);
    let is_explained = |id: &TestId| {
        let Some(lineage) = diff.tests.lineage_of(id) else {
            return id.file.as_ref().is_some_and(is_changed);
        };
        let old = lineage.old;
        let has_moved = |it: &&Test| it.path != old.path || it.name != id.name || it.groups != old.groups;
        lineage.is_edited() || lineage.successors.iter().any(has_moved)
    };
    let is_missing = |id: &&TestId| !is_seen(id) && !is_explained(id);
    let mut missing: Vec<TestId> = before.red().filter(is_missing).cloned().collect();
    for id in before.passed().filter(is_missing) {
        // A passing test may vanish with the code that generates it, but not while its file still names it.
        let file = id.file.as_deref().filter(|file| id.case.is_none() && diff.is_test(file));
        let text = file.map(|file| diff.after.read_with(|tree| tree.read(file))).transpose()?.flatten();
        let is_named = text.is_some_and(|text| String::from_utf8_lossy(&text).contains(&id.name));
        missing.extend((now.tests.is_empty() || is_named).then(|| id.clone()));
    }
    Ok(missing)
}

fn test_never_red(check: &Check, tests: Vec<String>) -> Finding {
    let detail = if tests.is_empty() {
        "no test was changed".into()
    } else {
        format!("even with {}", summarize(&tests))
    };
    let message = format!("{} passes without the work ({detail})", shown(check));
    let hint = "add a test that fails without your change, commit, and submit again";
    for_check(check, FindingCode::NeverRed, message, hint).with_paths(tests)
}
