//! The verdict on one submission: what changed, whether the checks pass, and whether the work is why.

use std::collections::BTreeSet;

use counterfoil_model::spec::{Check, Spec};
use counterfoil_model::verdict::{Code, Colour, Finding, Judgement, Run};

use crate::bench::Bench;
use crate::difference::Difference;
use crate::experiment::Experiment;
use crate::failure::{Examined, Subject};
use crate::findings::LikelyCauses;
use crate::listing::Listing;
use crate::runs::{Place, Runs, given};
use crate::sealed::has_sealed_tests;
use crate::tally::tally;
use crate::version::Version;
use crate::{Error, Gate, Work, findings, mutants, reach, scope, tree_check};

/// Why the checks of verified work are run once more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Again {
    /// On its merge with the target. Policy `required` applies, and a result for the same tree will do.
    Landing,
    /// On the target's tip, later.
    Recheck,
}

/// Who the verdict is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Order,
    /// Nobody asked for a red, and there is no author or operator to ask.
    Proof,
}

pub(crate) struct Judged {
    pub(crate) verdict: Judgement,
    pub(crate) causes: LikelyCauses,
    /// Whether a check that runs tests was red without the work.
    pub(crate) has_red_tests: bool,
    /// The files with added tests that no command ran.
    pub(crate) unrun: BTreeSet<String>,
}

impl Gate<'_> {
    /// Judges the work. The commit runs first, and any other version only when that can change the verdict.
    pub fn judge(&self, work: &Work) -> Result<Judgement, Error> {
        if has_sealed_tests(work.spec) {
            return self.judge_sealed(work);
        }
        let Judged { mut verdict, causes, .. } = self.judge_for(Purpose::Order, work)?;
        causes.add_to_hints(&mut verdict.findings);
        Ok(verdict)
    }

    pub(crate) fn judge_for(&self, purpose: Purpose, work: &Work) -> Result<Judged, Error> {
        let after = Listing::of(&self.repo, Some(work.commit))?;
        let difference = Difference::of(&after, &self.rules, work)?;
        let mut verdict = Judgement::blank(work.commit, &self.with_required(work.spec));
        verdict.base = work.base.map(str::to_owned);
        verdict.changed_total = difference.changes.len();
        verdict.changed =
            difference.changes.iter().take(Judgement::MAX_PATHS).map(|c| c.path.clone()).collect();
        verdict.findings = difference.findings(&after)?;
        verdict.notes.extend(findings::silenced(&counterfoil_syntax::suppressions::added_suppressions(
            &difference.edits,
        )));
        // An altered judge is never executed, and without any work there is nothing to run.
        let may_run =
            !verdict.findings.iter().any(|f| matches!(f.code, Code::NoChange | Code::CheckTampered));
        read_tree(&mut verdict, &after, given(work.spec, work.report))?;
        for result in &mut verdict.checks {
            result.base = tree_check::on_base(&result.check, &difference.before)?;
        }

        let (added, edited) = (difference.tests.added(), difference.tests.edited());
        let touched = [&added[..], &edited].concat();
        let mut experiment = Experiment::new(&difference, &after, &touched);
        experiment.has_red =
            verdict.checks.iter().flat_map(|it| &it.base).any(|run| run.result != Colour::Green);
        let (mut examined, mut causes) = (Vec::new(), LikelyCauses::default());
        let versions = (difference.without.clone(), Version::at(Some(work.commit)));
        let bench = (may_run && has_commands(&verdict)).then(|| Bench::open(self, &after)).transpose()?;
        let mut runs =
            bench.map(|bench| Runs::new(bench, (work.spec, &difference.files), versions, work.report));
        if let Some(runs) = &mut runs {
            let rewritten = difference
                .tests
                .lineages()
                .filter(|test| !test.is_equivalent())
                .flat_map(|test| test.successors);
            let rewritten = rewritten.chain(added.iter().copied()).collect();
            let subject =
                Subject { purpose, spec: work.spec, files: &after, touched: rewritten, fixed: work.fixed };
            examined = self.run_commands(&mut verdict, &mut causes, runs, &subject)?;
        }
        if let Some(runs) = runs.as_mut().filter(|_| !is_rejected(&verdict)) {
            for (at, examined) in &examined {
                experiment.add(runs, &mut verdict.checks[*at], &examined.ran)?;
            }
            experiment.follow_moves(runs, &verdict.checks, &examined)?;
        }
        verdict.tests = tally(&examined, &experiment.fixed, (&added, &edited));
        let has_red_tests = experiment.has_red_tests;
        experiment.conclude(&mut verdict, &examined, purpose)?;
        if let Some(runs) = &mut runs {
            self.try_mutants(&mut verdict, runs, &difference, &examined)?;
            verdict.isolation = runs.bench.isolation();
        }
        verdict.notes.sort_by_key(|note| note.code != Code::ExpectationChanged);
        Ok(Judged { verdict, causes, has_red_tests, unrun: reach::unrun_files(&added, &examined) })
    }

    /// The paths that judge the work and that this difference alters. Nothing runs.
    pub fn tampered(&self, work: &Work) -> Result<Vec<String>, Error> {
        let after = Listing::of(&self.repo, Some(work.commit))?;
        let found = Difference::of(&after, &self.rules, work)?.tampered(&after)?;
        Ok(found.into_iter().map(|found| found.path).collect())
    }

    /// The finding on what the work changed outside its Files. Nothing runs.
    pub fn out_of_scope(&self, work: &Work) -> Result<Option<Finding>, Error> {
        Difference::of(&Listing::of(&self.repo, Some(work.commit))?, &self.rules, work)?.out_of_scope()
    }

    /// Only these checks, on one commit, with no base to compare it with.
    pub fn run_checks(&self, spec: &Spec, commit: &str, report: Option<&[u8]>) -> Result<Judgement, Error> {
        self.run_again(&Work { report, ..Work::new(spec, None, commit) }, Again::Recheck)
    }

    /// Only the checks, on another commit than was judged. A test that fails on the base too is a note.
    pub fn run_again(&self, work: &Work, why: Again) -> Result<Judgement, Error> {
        if has_sealed_tests(work.spec) {
            return self.run_sealed_again(work, why);
        }
        let checks = if why == Again::Landing {
            self.with_required(work.spec)
        } else {
            work.spec.checks().cloned().collect()
        };
        let mut verdict = Judgement::blank(work.commit, &checks);
        let (after, files) = (Listing::of(&self.repo, Some(work.commit))?, scope("Files", &work.spec.files)?);
        read_tree(&mut verdict, &after, given(work.spec, work.report))?;
        if has_commands(&verdict) {
            let versions = (Version::landed(work.base), Version::at(Some(work.commit)));
            let mut runs = Runs::new(Bench::open(self, &after)?, (work.spec, &files), versions, work.report);
            runs.may_reuse = why == Again::Landing;
            if let Some(first) = checks.iter().find(|check| check.command().is_some()) {
                // Here a failed setup may as well be an outage.
                let ran = runs.on_commit(first)?;
                self.require_setup(ran.failed_setup.as_ref(), ran.advice.as_deref(), "this commit")?;
            }
            let subject = Subject {
                purpose: Purpose::Order,
                spec: work.spec,
                files: &after,
                touched: Vec::new(),
                fixed: work.fixed,
            };
            let mut causes = LikelyCauses::default();
            let examined = self.run_commands(&mut verdict, &mut causes, &mut runs, &subject)?;
            causes.add_to_hints(&mut verdict.findings);
            verdict.tests = tally(&examined, &BTreeSet::new(), (&[], &[]));
            verdict.isolation = runs.bench.isolation();
        }
        Ok(verdict)
    }

    /// The order's checks, and those of policy `required` that it does not run anyway. Research lands nothing.
    fn with_required(&self, spec: &Spec) -> Vec<Check> {
        let is_own = |command: &&String| spec.checks().any(|check| check.command() == Some(command));
        let required = self.rules.required.iter().filter(|command| !spec.is_research() && !is_own(command));
        spec.checks()
            .cloned()
            .chain(required.map(|command| Check::Keep { command: command.clone() }))
            .collect()
    }

    pub(crate) fn require_setup(
        &self,
        failed: Option<&Run>,
        advice: Option<&str>,
        place: &'static str,
    ) -> Result<(), Error> {
        let Some(run) = failed else { return Ok(()) };
        let output = if run.timed_out { "it ran out of time".to_owned() } else { run.output.clone() };
        Err(Error::Setup {
            command: self.rules.setup.clone().unwrap_or_default(),
            place,
            output,
            advice: advice.map(str::to_owned),
        })
    }

    /// Each command on the commit, with its place among the verdict's checks.
    fn run_commands(
        &self,
        verdict: &mut Judgement,
        causes: &mut LikelyCauses,
        runs: &mut Runs,
        subject: &Subject,
    ) -> Result<Vec<(usize, Examined)>, Error> {
        let mut all = Vec::new();
        for at in 0..verdict.checks.len() {
            let check = verdict.checks[at].check.clone();
            if check.command().is_none() {
                continue;
            }
            let ran = runs.on_commit(&check)?;
            if let Some(setup) = &ran.failed_setup {
                // That is the work's doing only if `setup` succeeds without the work.
                let base = runs.base.commit.is_some().then(|| runs.on_base(&check)).transpose()?;
                match base.map_or(Ok(()), |base| {
                    self.require_setup(
                        base.failed_setup.as_ref(),
                        base.advice.as_deref(),
                        "the base as well as the commit",
                    )
                }) {
                    Err(_) if is_rejected(verdict) => {}
                    Err(error) => return Err(error),
                    Ok(()) => causes.push(
                        &mut verdict.findings,
                        findings::setup_failed(setup, &self.rules),
                        ran.advice.as_deref(),
                    ),
                }
                break;
            }
            let mut examined = self.examine(runs, &check, subject)?;
            if let Some(finding) = examined
                .finding
                .as_ref()
                .filter(|_| examined.is_undecided && subject.purpose == Purpose::Proof)
            {
                let (what, output) = (finding.message.clone(), finding.output.clone());
                return Err(Error::FailsOnBase { what, output, advice: ran.advice.clone() });
            }
            verdict.checks[at].commit = Some(examined.run.clone());
            if let Some(finding) = examined.finding.take() {
                causes.push(&mut verdict.findings, finding, examined.ran.advice.as_deref());
            }
            verdict.notes.append(&mut examined.notes);
            all.push((at, examined));
        }
        Ok(all)
    }

    fn try_mutants(
        &self,
        verdict: &mut Judgement,
        runs: &mut Runs,
        difference: &Difference,
        examined: &[(usize, Examined)],
    ) -> Result<(), Error> {
        let Some(budget) = self.rules.mutants.filter(|_| !is_rejected(verdict)) else { return Ok(()) };
        let commit = runs.commit.clone();
        let checks = examined.iter().map(|(at, _)| &verdict.checks[*at].check);
        let checks: Vec<(String, &str)> =
            checks.filter_map(|check| Some((check.to_string(), check.command()?))).collect();
        let requests: Vec<_> = checks
            .iter()
            .map(|(what, command)| runs.request(&commit, Place::Commit, what, command))
            .collect();
        let notes = mutants::notes(&mut runs.bench, &commit, &difference.edits, &requests, budget)?;
        verdict.notes.extend(notes);
        Ok(())
    }
}

fn has_commands(verdict: &Judgement) -> bool {
    verdict.checks.iter().any(|result| result.check.command().is_some())
}

/// What the operator may accept does not count, since then the rest must be known.
pub(crate) fn is_rejected(verdict: &Judgement) -> bool {
    !verdict.findings.iter().all(Finding::needs_operator)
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
