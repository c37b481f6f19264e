//! Sealed tests: files that are laid over the base and the commit for an order's commands, and never shown.
//!
//! The rest of the verdict is made without them, so its output is safe to show. Of a run with them, only whether
//! it was green leaves this module, and the names that `suite` allows.

mod findings;
mod runs;
mod suite;

use counterfoil_model::spec::{Check, Spec};
use counterfoil_model::verdict::{CheckResult, Code, Colour, Finding, Isolation, Judgement, Run, Tests};
use counterfoil_toolchain::outcome::RunOutcome;

use self::runs::{SealedRuns, Side};
use self::suite::{Pair, Suite, Tally};
use crate::difference::Difference;
use crate::judge::is_rejected;
use crate::listing::Listing;
use crate::version::Version;
use crate::{Again, Error, Gate, SealedFile, Work};

/// What the sealed tests add to a verdict.
#[derive(Default)]
struct Outcome {
    /// Of the sealed tests, and of each command that cannot run without them.
    results: Vec<CheckResult>,
    findings: Vec<Finding>,
    tests: Tests,
    was_red: bool,
    isolation: Option<Isolation>,
}

pub(crate) fn has_sealed_tests(spec: &Spec) -> bool {
    spec.checks().any(|check| *check == Check::Sealed)
}

/// The order as it is judged without the sealed files.
fn without(spec: &Spec, checks: &[&Check]) -> Spec {
    let mut spec = spec.clone();
    let stays = |check: &Check| *check != Check::Sealed && !checks.contains(&check);
    spec.acceptance.retain(|criterion| criterion.check.as_ref().is_none_or(stays));
    spec
}

/// Whether a command fails only for want of the sealed files, such as one that names them.
fn needs_them(suite: &Suite, check: &Check, pair: &Pair) -> bool {
    let lacks_them = pair.laid.is_green()
        || pair.plain.reading == RunOutcome::NoTests
        || suite.is_named_by(check.command().unwrap_or_default());
    let cannot_run = matches!(pair.laid.reading, RunOutcome::Broken(_));
    !pair.plain.is_green()
        && !pair.plain.ran_tests()
        && !pair.plain.has_failed_setup
        && lacks_them
        && !cannot_run
}

impl Gate<'_> {
    /// As [`Gate::control`]. The sealed tests have to be red, and no other check has to be.
    pub fn control_sealed(
        &self,
        spec: &Spec,
        base: Option<&str>,
        sealed: &[SealedFile],
    ) -> Result<Vec<Finding>, Error> {
        let suite = Suite::of(sealed);
        let landed = Version::landed(base);
        let mut runs = SealedRuns::open(self, spec, sealed, &Listing::of(&self.repo, base)?, &landed)?;
        runs.may_reuse = false;
        let on_base = runs.on_base(&landed)?;
        drop(runs);
        let dependent = on_base.iter().filter(|(check, pair)| needs_them(&suite, check, pair));
        let mut found =
            self.control(&without(spec, &dependent.map(|(check, _)| *check).collect::<Vec<_>>()), base)?;
        found.retain(|finding| finding.code != Code::NeverRed);
        if found.is_empty() && !any_is_red(&suite, &on_base) {
            found.push(findings::never_red_at_filing(&on_base));
        }
        Ok(found)
    }

    pub(crate) fn judge_sealed(&self, work: &Work) -> Result<Judgement, Error> {
        let after = Listing::of(&self.repo, Some(work.commit))?;
        let difference = Difference::of(&after, &self.rules, work)?;
        // An altered judge is never executed, and without any work there is nothing to run.
        let stops = |finding: &Finding| matches!(finding.code, Code::NoChange | Code::CheckTampered);
        let outcome = match difference.findings(&after)?.iter().any(stops) {
            true => Outcome::default(),
            false => self.try_sealed(work, &after, &difference.without, None)?,
        };
        let mut verdict = self.judge(&Work { spec: &outcome.rest_of(work.spec), ..*work })?;
        verdict.findings.retain(|finding| finding.code != Code::NeverRed);
        let was_red = outcome.was_red;
        outcome.add_to(&mut verdict);
        if !was_red && !is_rejected(&verdict) {
            verdict.findings.push(findings::never_red());
        }
        Ok(verdict)
    }

    pub(crate) fn run_sealed_again(&self, work: &Work, why: Again) -> Result<Judgement, Error> {
        let after = Listing::of(&self.repo, Some(work.commit))?;
        let outcome = self.try_sealed(work, &after, &Version::landed(work.base), Some(why))?;
        let mut verdict = self.run_again(&Work { spec: &outcome.rest_of(work.spec), ..*work }, why)?;
        outcome.add_to(&mut verdict);
        Ok(verdict)
    }

    fn try_sealed(
        &self,
        work: &Work,
        after: &Listing,
        base: &Version,
        again: Option<Again>,
    ) -> Result<Outcome, Error> {
        let (suite, changes) = (Suite::of(work.sealed), self.repo.changes(work.base, work.commit)?);
        let mut runs = SealedRuns::open(self, work.spec, work.sealed, after, base)?;
        runs.may_reuse = again != Some(Again::Recheck);
        let (commit, side) = (Version::at(Some(work.commit)), Side::Commit(work.report));
        let laid = runs.over(&commit, &changes);
        let on_base = without_linters(&suite, runs.on_base(base)?);
        let mut tried = Vec::new();
        for (check, before) in &on_base {
            let now =
                Pair { plain: runs.plain(&commit, side, check)?, laid: runs.secret(&laid, side, check)? };
            tried.push((*check, before, now));
        }
        let by_command =
            tried.iter().map(|(check, before, now)| (check.command().unwrap_or_default(), *before, now));
        let tally = suite.tally(&by_command.collect::<Vec<_>>());
        let mut outcome = Outcome { was_red: any_is_red(&suite, &on_base), ..Outcome::default() };
        let mut red = Vec::new();
        for (check, before, now) in &tried {
            let is_dependent = needs_them(&suite, check, now);
            // A command that fails alike without them, and names no test, gets the ordinary finding, with its output.
            let is_told = !now.plain.is_green() && !now.laid.results.is_recorded && !is_dependent;
            if !(now.laid.is_green() || is_told || !is_dependent && now.adds_no_failure()) {
                red.push(*check);
            }
            outcome
                .results
                .extend(is_dependent.then(|| result(check, now.laid.is_green(), before.laid.is_green())));
        }
        outcome.findings.extend(findings::failed(&tally, &red));
        let is_green = outcome.findings.is_empty() && tried.iter().all(|(.., now)| now.adds_no_failure());
        if is_green && again.is_none() {
            let recorded = tried.into_iter().filter(|(.., now)| now.laid.results.is_recorded);
            outcome.findings.extend(runs.with_old_helpers(work, &suite, &laid, &changes, recorded)?);
        }
        outcome.results.push(result(&Check::Sealed, is_green, !outcome.was_red));
        Ok(Outcome { tests: named(&tally), isolation: Some(runs.isolation()), ..outcome })
    }
}

fn any_is_red(suite: &Suite, on_base: &[(&Check, Pair)]) -> bool {
    on_base.iter().any(|(check, pair)| suite.is_red(check.command().unwrap_or_default(), pair))
}

/// Where a test runner shows the red, a `keep:` that runs no tests is left out. No work could make a linter
/// accept the sealed files.
fn without_linters<'c>(suite: &Suite, mut on_base: Vec<(&'c Check, Pair)>) -> Vec<(&'c Check, Pair)> {
    let command = |check: &'c Check| check.command().unwrap_or_default();
    if on_base.iter().any(|(check, pair)| pair.laid.results.is_recorded && suite.is_red(command(check), pair))
    {
        on_base.retain(|(check, pair)| {
            !matches!(check, Check::Keep { .. })
                || pair.laid.results.is_recorded
                || suite.is_named_by(command(check))
        });
    }
    on_base
}

/// The work's code has seen the tests, so not even its exit status is kept.
fn result(check: &Check, is_green: bool, was_green: bool) -> CheckResult {
    let run = |is_green| Run {
        result: if is_green { Colour::Green } else { Colour::Red },
        exit: None,
        timed_out: false,
        duration_ms: 0,
        output_sha256: None,
        output: String::new(),
    };
    CheckResult { check: check.clone(), commit: Some(run(is_green)), base: Some(run(was_green)) }
}

fn named(tally: &Tally) -> Tests {
    let mut tests = Tests {
        fixed: findings::names(&tally.fixed),
        broken: findings::names(&tally.broken),
        ..Tests::default()
    };
    (tests.counts.fixed, tests.counts.broken) = (tally.fixed.len(), tally.broken.len());
    tests.counts.passed = tally.passed.iter().filter(|test| !test.is_visible).count();
    tests
}

impl Outcome {
    fn rest_of(&self, spec: &Spec) -> Spec {
        without(spec, &self.results.iter().map(|result| &result.check).collect::<Vec<_>>())
    }

    fn add_to(mut self, verdict: &mut Judgement) {
        let is_green =
            |result: &CheckResult| result.commit.as_ref().is_some_and(|run| run.result == Colour::Green);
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
            // A sealed file may take the place of one that has a test of the same name.
            let listed = names.len();
            names.retain(|name| !first.contains(name));
            *count = *count + more - (listed - names.len());
            first.append(names);
            first.truncate(Judgement::MAX_PATHS);
            *names = first;
        }
    }
}
