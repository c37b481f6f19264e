//! Sealed tests: files that are added to the base and the commit for an order's commands, and never shown.
//!
//! The rest of the verdict is made without them, so its output is safe to show. From a run with them, only
//! whether it was green leaves this module, along with the names that `suite` allows.

mod findings;
mod runs;
mod suite;

use counterfoil_model::id::CommitId;
use counterfoil_model::spec::{Check, Spec};
use counterfoil_model::verdict::{
    CheckResult, CheckStatus, Evaluation, Finding, FindingCode, Isolation, TestSummary,
};
use counterfoil_toolchain::outcome::RunOutcome;

use self::runs::SealedRuns;
use self::suite::{RunPair, Suite, Tally};
use crate::diff::Diff;
use crate::file_list::FileList;
use crate::findings::Purpose;
use crate::runs::Runs;
use crate::verdict::{allow_commands, is_rejected};
use crate::version::Version;
use crate::{Error, Gate, RerunReason, Result, SealedFile, Work};

/// What the sealed tests add to a verdict.
#[derive(Default)]
struct SealedResult {
    /// For the sealed tests, and for each command that cannot run without them.
    results: Vec<CheckResult>,
    findings: Vec<Finding>,
    tests: TestSummary,
    was_red: bool,
    isolation: Option<Isolation>,
}

pub(crate) fn is_used_by(spec: &Spec) -> bool {
    spec.checks().any(|check| *check == Check::Sealed)
}

/// The order without its sealed tests, and without these checks.
fn visible_part<'c>(spec: &Spec, checks: impl Iterator<Item = &'c Check>) -> Spec {
    let (mut spec, hidden) = (spec.clone(), Vec::from_iter(checks.chain([&Check::Sealed])));
    spec.acceptance.retain(|criterion| criterion.check.as_ref().is_none_or(|check| !hidden.contains(&check)));
    spec
}

/// Whether a command fails only because the sealed files are missing, as one that names them does.
fn needs_sealed_files(suite: &Suite, check: &Check, RunPair { without, sealed }: &RunPair) -> bool {
    let lacks_them =
        sealed.is_green() || without.kind == RunOutcome::NoTests || suite.is_named_by(command(check));
    let cannot_run = matches!(sealed.kind, RunOutcome::Broken(_));
    !without.is_green() && !without.ran_tests() && !without.has_failed_setup && lacks_them && !cannot_run
}

fn command(check: &Check) -> &str {
    check.command().unwrap_or_default()
}

impl Gate<'_> {
    /// Like [`Gate::control`], but the sealed tests have to be red, and no other check does.
    pub fn control_sealed(
        &self,
        spec: &Spec,
        base: Option<&CommitId>,
        files: &[SealedFile],
    ) -> Result<Vec<Finding>> {
        let (near, suite) = (FileList::of(&self.repo, base)?, load(files)?);
        let runs = Runs::for_base(self, spec, &near, Version::landed(base))?;
        let mut sealed = SealedRuns { runs, files };
        let on_base = sealed.on_base(spec)?;
        // Frees the slot for the visible checks.
        drop(sealed);
        let dependent = on_base.iter().filter(|(check, pair)| needs_sealed_files(&suite, check, pair));
        let mut found = self.control(&visible_part(spec, dependent.map(|(check, _)| *check)), base)?;
        found.retain(|finding| finding.code != FindingCode::NeverRed);
        if found.is_empty() && !any_is_red(&suite, &on_base) {
            found.push(findings::never_red_at_filing(&on_base));
        }
        Ok(found)
    }
}

pub(crate) fn evaluate(gate: &Gate, work: &Work) -> Result<Evaluation> {
    let (diff, mut result) = (Diff::of(gate, work)?, SealedResult::default());
    if allow_commands(&diff.findings()?) {
        result = run(gate, work, &diff.after, diff.without.clone(), None)?;
    }
    let (spec, was_red) = (&result.visible_part(work.spec), result.was_red);
    let mut verdict = gate.evaluate_for(Purpose::Order, &Work { spec, ..*work })?.evaluation;
    verdict.findings.retain(|finding| finding.code != FindingCode::NeverRed);
    result.add_to(&mut verdict);
    if !was_red && !is_rejected(&verdict) {
        verdict.findings.push(findings::never_red());
    }
    Ok(verdict)
}

pub(crate) fn rerun(gate: &Gate, work: &Work, reason: RerunReason) -> Result<Evaluation> {
    let after = FileList::of(&gate.repo, Some(work.commit))?;
    let result = run(gate, work, &after, Version::landed(work.base), Some(reason))?;
    let mut verdict = gate.rerun_visible(&Work { spec: &result.visible_part(work.spec), ..*work }, reason)?;
    result.add_to(&mut verdict);
    Ok(verdict)
}

fn load(files: &[SealedFile]) -> Result<Suite<'_>> {
    if files.is_empty() { Err(Error::NoSealedTests) } else { Ok(Suite::of(files)) }
}

fn run(
    gate: &Gate,
    work: &Work,
    after: &FileList,
    base: Version,
    rerun: Option<RerunReason>,
) -> Result<SealedResult> {
    let changes = gate.repo.changes(work.base.map(CommitId::as_str), work.commit)?;
    let suite = load(work.sealed)?;
    let mut sealed = SealedRuns { runs: Runs::for_work(gate, work, after, base)?, files: work.sealed };
    sealed.runs.may_reuse = rerun != Some(RerunReason::Recheck);
    let on_base = without_linters(&suite, sealed.on_base(work.spec)?);
    let mut runs = Vec::new();
    for (check, before) in &on_base {
        runs.push((*check, before, sealed.on_commit(check, &changes)?));
    }
    let tally =
        suite.tally(&Vec::from_iter(runs.iter().map(|(check, before, now)| (command(check), *before, now))));
    let mut result = SealedResult { was_red: any_is_red(&suite, &on_base), ..SealedResult::default() };
    let mut red = Vec::new();
    for (check, before, now) in &runs {
        let is_dependent = needs_sealed_files(&suite, check, now);
        // A command that fails without them too, and reports no tests, gets the ordinary finding with its output.
        let is_reported = !now.without.is_green() && !now.sealed.results.is_recorded;
        if !now.sealed.is_green() && (is_dependent || !is_reported && !now.adds_no_failure()) {
            red.push(*check);
        }
        result.results.extend(
            is_dependent.then(|| check_result(check, now.sealed.is_green(), before.sealed.is_green())),
        );
    }
    result.findings.extend(findings::failed(&tally, &red));
    let is_green = result.findings.is_empty() && runs.iter().all(|(.., now)| now.adds_no_failure());
    if is_green && rerun.is_none() {
        let recorded = runs.into_iter().filter(|(.., now)| now.sealed.results.is_recorded);
        result.findings.extend(sealed.with_old_helpers(work, &suite, &changes, recorded)?);
    }
    result.results.push(check_result(&Check::Sealed, is_green, !result.was_red));
    Ok(SealedResult { tests: summary(&tally), isolation: Some(sealed.runs.runner.isolation), ..result })
}

fn any_is_red(suite: &Suite, on_base: &[(&Check, RunPair)]) -> bool {
    on_base.iter().any(|(check, pair)| suite.is_red(command(check), pair))
}

/// If a test runner shows the red, a `keep:` that runs no tests is left out: no work could make a linter accept
/// the sealed files.
fn without_linters<'c>(suite: &Suite, mut on_base: Vec<(&'c Check, RunPair)>) -> Vec<(&'c Check, RunPair)> {
    let has_tests = |pair: &RunPair| pair.sealed.results.is_recorded;
    if on_base.iter().any(|(check, pair)| has_tests(pair) && suite.is_red(command(check), pair)) {
        on_base.retain(|(check, pair)| {
            !matches!(check, Check::Keep { .. }) || has_tests(pair) || suite.is_named_by(command(check))
        });
    }
    on_base
}

/// The work's code could read the tests, so not even its exit status is kept.
fn check_result(check: &Check, is_green: bool, was_green: bool) -> CheckResult {
    let run = |is_green| crate::empty_run(if is_green { CheckStatus::Green } else { CheckStatus::Red });
    CheckResult { check: check.clone(), commit: Some(run(is_green)), base: Some(run(was_green)) }
}

fn summary(tally: &Tally) -> TestSummary {
    let mut tests = TestSummary::default();
    (tests.fixed, tests.broken) = (findings::names(&tally.fixed), findings::names(&tally.broken));
    (tests.counts.fixed, tests.counts.broken) = (tally.fixed.len(), tally.broken.len());
    tests.counts.passed = tally.passed.iter().filter(|test| !test.is_visible).count();
    tests
}

impl SealedResult {
    fn visible_part(&self, spec: &Spec) -> Spec {
        visible_part(spec, self.results.iter().map(|result| &result.check))
    }

    fn add_to(mut self, verdict: &mut Evaluation) {
        let is_green =
            |result: &CheckResult| result.commit.as_ref().is_some_and(|run| run.result == CheckStatus::Green);
        let has_passed = self.results.iter().any(|result| result.check == Check::Sealed && is_green(result));
        verdict.findings.append(&mut self.findings);
        // Whatever the runs without them showed, sealed tests that were not seen to pass never let work through.
        if !has_passed && !is_rejected(verdict) {
            verdict.findings.push(findings::not_passed());
        }
        verdict.checks.append(&mut self.results);
        if verdict.isolation == Isolation::NotNeeded || self.isolation == Some(Isolation::None) {
            verdict.isolation = self.isolation.unwrap_or(verdict.isolation);
        }
        let (all, own) = (&mut verdict.tests, self.tests);
        all.counts.passed += own.counts.passed;
        for (names, count, mut first, more) in [
            (&mut all.fixed, &mut all.counts.fixed, own.fixed, own.counts.fixed),
            (&mut all.broken, &mut all.counts.broken, own.broken, own.counts.broken),
        ] {
            // A sealed file may replace one that has a test of the same name.
            let listed = names.len();
            names.retain(|name| !first.contains(name));
            *count = *count + more - (listed - names.len());
            first.append(names);
            first.truncate(Evaluation::MAX_PATHS);
            *names = first;
        }
    }
}
