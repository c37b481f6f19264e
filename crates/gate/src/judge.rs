//! The verdict on one submission: what changed, whether the checks pass, and whether they ever failed.

use counterfoil_model::scope::Scope;
use counterfoil_model::spec::{Check, Spec};
use counterfoil_model::verdict::{CheckResult, Code, Colour, Finding, Isolation, Judgement};
use counterfoil_toolchain::outcome::Reading;

use crate::bench::{Bench, Stage};
use crate::control::{Baseline, Wanted, needs_red};
use crate::difference::Difference;
use crate::listing::Listing;
use crate::version::Version;
use crate::{Error, Gate, Work, findings, scope, tree_check};

impl Gate<'_> {
    /// Judges the work. The commit runs first, and the base only when that can change the verdict.
    pub fn judge(&self, work: &Work) -> Result<Judgement, Error> {
        let after = Listing::of(&self.repo, Some(work.commit))?;
        let difference = Difference::of(&after, &self.rules, work)?;
        let report = given(work.spec, work.report);
        let mut verdict = Judgement::blank(work.commit, work.spec.checks());
        verdict.base = work.base.map(str::to_owned);
        verdict.changed_total = difference.changes.len();
        verdict.changed =
            difference.changes.iter().take(Judgement::MAX_PATHS).map(|c| c.path.clone()).collect();
        verdict.findings = difference.findings(&after)?;
        // An altered judge is never executed, and without any work there is nothing to run.
        let may_run =
            !verdict.findings.iter().any(|f| matches!(f.code, Code::NoChange | Code::CheckTampered));
        read_tree(&mut verdict, &after, report)?;
        for result in &mut verdict.checks {
            result.base = tree_check::on_base(&result.check, &difference.before)?;
        }

        let mut bench =
            if may_run && has_commands(work.spec) { Some(Bench::open(self, &after)?) } else { None };
        if let Some(bench) = &mut bench {
            let mut stage = bench.stage(&Version::at(Some(work.commit)), report, "the commit")?;
            match stage.failed_setup.take() {
                None => self.run_commands(&mut verdict, &mut stage, &difference.files)?,
                Some(run) => {
                    let failed = findings::setup_failed(&run, &self.rules);
                    let failed = findings::with_sandbox_advice(failed, stage.sandbox_advice.as_deref());
                    self.blame_setup(&mut verdict, bench, &difference.without, failed)?;
                }
            }
        }
        if !is_rejected(&verdict) {
            self.find_red(&mut verdict, work.spec, &difference, &after, bench.as_mut())?;
        }
        verdict.isolation = bench.map_or(Isolation::NotNeeded, |bench| bench.isolation());
        Ok(verdict)
    }

    /// The paths that judge the work and that this difference alters. Nothing runs.
    pub fn tampered(&self, work: &Work) -> Result<Vec<String>, Error> {
        let after = Listing::of(&self.repo, Some(work.commit))?;
        Difference::of(&after, &self.rules, work)?.tampered(&after)
    }

    /// Only the checks, on one commit: a merge before it lands, or the target's tip later.
    pub fn run_checks(&self, spec: &Spec, commit: &str, report: Option<&[u8]>) -> Result<Judgement, Error> {
        let report = given(spec, report);
        let mut verdict = Judgement::blank(commit, spec.checks());
        let files = Listing::of(&self.repo, Some(commit))?;
        read_tree(&mut verdict, &files, report)?;
        if has_commands(spec) {
            let mut bench = Bench::open(self, &files)?;
            let mut stage = bench.stage(&Version::at(Some(commit)), report, "the commit")?;
            // With no base to compare with, a failed setup may as well be an outage.
            self.require_setup(&stage, "this commit")?;
            self.run_commands(&mut verdict, &mut stage, &scope("Files", &spec.files)?)?;
            verdict.isolation = bench.isolation();
        }
        Ok(verdict)
    }

    pub(crate) fn require_setup(&self, stage: &Stage, place: &'static str) -> Result<(), Error> {
        let Some(run) = &stage.failed_setup else { return Ok(()) };
        let output = if run.timed_out { "it ran out of time".to_owned() } else { run.output.clone() };
        Err(Error::Setup {
            command: self.rules.setup.clone().unwrap_or_default(),
            place,
            output,
            advice: stage.sandbox_advice.clone(),
        })
    }

    fn run_commands(&self, verdict: &mut Judgement, stage: &mut Stage, files: &Scope) -> Result<(), Error> {
        for result in &mut verdict.checks {
            let Some(command) = result.check.command() else { continue };
            let mut ran = stage.check(&result.check.to_string(), command, files)?;
            let finding = match &ran.reading {
                Reading::Green => None,
                Reading::Red => Some(findings::failed(&result.check, &ran.run, &self.rules)),
                Reading::NoTests => Some(findings::no_tests(&result.check, &ran.run)),
                Reading::Broken(cause) => Some(findings::broken(&result.check, &ran.run, cause)),
            };
            if ran.reading == Reading::NoTests {
                ran.run.result = Colour::Broken;
            }
            let finding = finding.map(|finding| findings::with_setup_advice(finding, self));
            verdict.findings.extend(
                finding
                    .map(|finding| findings::with_sandbox_advice(finding, stage.sandbox_advice.as_deref())),
            );
            result.commit = Some(ran.run);
        }
        Ok(())
    }

    /// Setup failed on the commit. That is the work's doing only if it succeeds without the work.
    fn blame_setup(
        &self,
        verdict: &mut Judgement,
        bench: &mut Bench,
        base: &Version,
        failed: Finding,
    ) -> Result<(), Error> {
        if base.commit.is_some() {
            match self.require_setup(&bench.stage(base, None, "the base")?, "the base as well as the commit")
            {
                Err(_) if is_rejected(verdict) => return Ok(()),
                other => other?,
            }
        }
        verdict.findings.push(failed);
        Ok(())
    }

    /// No green without a red: every `test:` must fail on the base, and otherwise any one check.
    fn find_red(
        &self,
        verdict: &mut Judgement,
        spec: &Spec,
        difference: &Difference,
        after: &Listing,
        bench: Option<&mut Bench>,
    ) -> Result<(), Error> {
        let mut baseline = bench.map(|bench| Baseline { gate: self, spec, files: &difference.files, bench });
        let has_test = spec.checks().any(|check| matches!(check, Check::Test { .. }));
        if let Some(baseline) = baseline.as_mut().filter(|_| has_test) {
            return require_red_tests(verdict, difference, after, baseline);
        }
        if !needs_red(spec) || verdict.checks.iter().any(was_red) {
            return Ok(());
        }
        if let Some(baseline) = &mut baseline {
            let mut runs: Vec<_> = verdict
                .checks
                .iter_mut()
                .filter(|result| matches!(result.check, Check::Run { .. }))
                .collect();
            baseline.run(&difference.without, "the base", &mut runs, Wanted::OneRed)?;
        }
        if !verdict.checks.iter().any(was_red) {
            verdict.findings.push(findings::never_red(spec, findings::Moment::Verdict));
        }
        Ok(())
    }
}

fn require_red_tests(
    verdict: &mut Judgement,
    difference: &Difference,
    after: &Listing,
    baseline: &mut Baseline,
) -> Result<(), Error> {
    // Checks with the same tests laid over the base share one checkout and one setup.
    let mut groups: Vec<(Version, Vec<&mut CheckResult>)> = Vec::new();
    for result in &mut verdict.checks {
        let Check::Test { command } = &result.check else { continue };
        let version = difference.with_tests(command, after)?;
        match groups.iter_mut().find(|(known, _)| *known == version) {
            Some((_, results)) => results.push(result),
            None => groups.push((version, vec![result])),
        }
    }
    for (version, mut results) in groups {
        baseline.run(&version, "the base with the submitted tests", &mut results, Wanted::Every)?;
        let tests: Vec<String> =
            version.laid.into_keys().filter(|path| !difference.without.laid.contains_key(path)).collect();
        let vacuous = results.iter().filter(|result| !was_red(result));
        verdict.findings.extend(vacuous.map(|result| findings::test_never_red(&result.check, tests.clone())));
    }
    Ok(())
}

fn was_red(result: &CheckResult) -> bool {
    result.base.as_ref().is_some_and(|run| run.result != Colour::Green)
}

/// Research always has a report, if only an empty one.
pub(crate) fn given<'r>(spec: &Spec, report: Option<&'r [u8]>) -> Option<&'r [u8]> {
    report.or(spec.is_research().then_some(&[]))
}

fn has_commands(spec: &Spec) -> bool {
    spec.checks().any(|check| check.command().is_some())
}

/// Weakened tests do not count: the operator may accept them, and then the rest must be known.
fn is_rejected(verdict: &Judgement) -> bool {
    verdict.findings.iter().any(|finding| finding.code != Code::TestsWeakened)
}

fn read_tree(verdict: &mut Judgement, files: &Listing, report: Option<&[u8]>) -> Result<(), Error> {
    for result in &mut verdict.checks {
        result.commit = tree_check::run(&result.check, files, report)?;
        verdict
            .findings
            .extend(result.commit.as_ref().and_then(|run| findings::of_tree_check(&result.check, run)));
    }
    Ok(())
}
