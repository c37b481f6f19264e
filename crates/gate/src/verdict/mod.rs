//! The verdict on one submission: what changed, whether the checks pass, and whether they pass because of it.
//!
//! Sealed tests are not visible here: `sealed` adds their part.

mod commit_run;
mod comparison;
mod control;
mod cross_run;
mod edited_tests;
mod moved_tests;
mod mutants;
mod red;
mod replacement;
mod special_cases;
mod summary;

use std::collections::BTreeSet;

use counterfoil_model::spec::{Check, Spec};
use counterfoil_model::verdict::{CheckStatus, Evaluation, Finding, FindingCode};
use counterfoil_syntax::test_code::TestChanges;

use self::commit_run::{CommitRun, Context};
use self::comparison::Comparison;
use crate::diff::Diff;
use crate::file_list::FileList;
use crate::findings::{self, Purpose};
use crate::runs::Runs;
use crate::version::Version;
use crate::{Error, Gate, RerunReason, Result, Work, file_check};

/// A verdict, with what `foil prove` reports besides.
pub struct ProofResult {
    pub evaluation: Evaluation,
    /// There is no finding, and a test is red without the change and green with it.
    pub is_proven: bool,
    /// The files with added tests that no command ran.
    pub unrun: BTreeSet<String>,
}

impl Gate<'_> {
    /// The commit runs first, and any other version only if that can change the verdict.
    pub(crate) fn evaluate_for(&self, purpose: Purpose, work: &Work) -> Result<ProofResult> {
        let diff = Diff::of(self, work)?;
        let mut verdict = Evaluation::empty(work.commit, &self.with_required(work.spec));
        verdict.base = work.base.cloned();
        verdict.changed_total = diff.changes.len();
        verdict.changed = diff.changes.iter().take(Evaluation::MAX_PATHS).map(|it| it.path.clone()).collect();
        verdict.findings = diff.findings()?;
        verdict.notes = diff.notes()?;
        let has_commands = verdict.checks.iter().any(|result| result.check.command().is_some());
        let may_run = allow_commands(&verdict.findings) && has_commands;
        run_file_checks(&mut verdict, &diff.after, work.report)?;
        purpose.reword(&mut verdict.findings);
        let (mut comparison, mut on_commit) = (Comparison::default(), Vec::new());
        for result in &mut verdict.checks {
            result.base = file_check::on_base(&result.check, &diff.before)?;
            comparison.has_red |= result.base.as_ref().is_some_and(|run| run.result != CheckStatus::Green);
        }

        let open = || Runs::for_work(self, work, &diff.after, diff.without.clone());
        let (mut runs, added) = (may_run.then(open).transpose()?, diff.tests.added());
        if let Some(runs) = &mut runs {
            let rewritten =
                diff.tests.lineages().filter(|test| !test.is_equivalent()).flat_map(|test| test.successors);
            let touched = rewritten.chain(added.iter().copied()).collect();
            let context = Context { gate: self, purpose, work, files: &diff.after, touched };
            on_commit = run_commands(&context, &mut verdict, runs)?;
        }
        if let Some(runs) = runs.as_mut().filter(|_| !is_rejected(&verdict)) {
            for run in &mut on_commit {
                comparison.add(&diff, runs, run)?;
                verdict.checks[run.index].base = run.base.clone();
            }
            comparison.unreachable = moved_tests::find(&diff, runs, &on_commit)?;
        }
        verdict.tests = summary::of(&on_commit, &comparison.fixed, &diff.tests);
        let has_red_tests = comparison.has_red_tests;
        comparison.report(&diff, &mut verdict, &on_commit, purpose)?;
        if let Some(runs) = &mut runs {
            if !is_rejected(&verdict) {
                verdict.notes.extend(mutants::survivors(&diff, runs, &on_commit)?);
            }
            verdict.isolation = runs.runner.isolation;
        }
        verdict.notes.sort_by_key(|note| note.code != FindingCode::ExpectationChanged);
        purpose.reword(&mut verdict.notes);
        let is_proven = has_red_tests && verdict.findings.is_empty();
        let unrun = moved_tests::unrun_files(&added, &on_commit);
        Ok(ProofResult { evaluation: verdict, is_proven, unrun })
    }

    pub(crate) fn rerun_visible(&self, work: &Work, reason: RerunReason) -> Result<Evaluation> {
        let is_landing = reason == RerunReason::Landing;
        let checks =
            if is_landing { self.with_required(work.spec) } else { work.spec.checks().cloned().collect() };
        let mut verdict = Evaluation::empty(work.commit, &checks);
        let files = FileList::of(&self.repo, Some(work.commit))?;
        run_file_checks(&mut verdict, &files, work.report)?;
        if let Some(first) = checks.iter().find(|check| check.command().is_some()) {
            let mut runs = Runs::for_work(self, work, &files, Version::landed(work.base))?;
            runs.may_reuse = is_landing;
            // A `setup` that fails here may only have hit an outage.
            runs.on_commit(first)?.require_setup(self, "this commit")?;
            let context =
                Context { gate: self, purpose: Purpose::Order, work, files: &files, touched: Vec::new() };
            let on_commit = run_commands(&context, &mut verdict, &mut runs)?;
            verdict.tests = summary::of(&on_commit, &BTreeSet::new(), &TestChanges::of(&[]));
            verdict.isolation = runs.runner.isolation;
        }
        Ok(verdict)
    }

    /// The order's checks, and those of policy `required` that it does not run anyway. Research lands nothing.
    fn with_required(&self, spec: &Spec) -> Vec<Check> {
        let is_own = |command: &&String| spec.checks().any(|check| check.command() == Some(command));
        let required = self.rules.required.iter().filter(|command| !spec.is_research() && !is_own(command));
        let required = required.map(|command| Check::Keep { command: command.clone() });
        spec.checks().cloned().chain(required).collect()
    }
}

/// A check that was tampered with is never executed, and without any work there is nothing to run.
pub(crate) fn allow_commands(findings: &[Finding]) -> bool {
    !findings.iter().any(|finding| matches!(finding.code, FindingCode::NoChange | FindingCode::CheckTampered))
}

/// Findings that the operator may accept do not count: the operator needs the rest of the verdict to decide.
pub(crate) fn is_rejected(verdict: &Evaluation) -> bool {
    !verdict.findings.iter().all(Finding::needs_operator)
}

/// A refactoring has no check that fails beforehand. Its review takes the place of one.
fn needs_red(spec: &Spec) -> bool {
    spec.review.is_none() || spec.checks().any(|check| !matches!(check, Check::Keep { .. }))
}

fn run_file_checks(verdict: &mut Evaluation, files: &FileList, report: Option<&[u8]>) -> Result<()> {
    for result in &mut verdict.checks {
        result.commit = file_check::run(&result.check, files, report)?;
        let finding = result.commit.as_ref().and_then(|run| findings::of_file_check(&result.check, run));
        verdict.findings.extend(finding);
    }
    Ok(())
}

/// Runs each command on the commit, and stops if `setup` fails.
fn run_commands(context: &Context, verdict: &mut Evaluation, runs: &mut Runs) -> Result<Vec<CommitRun>> {
    let (gate, rules, mut all) = (context.gate, &context.gate.rules, Vec::new());
    let reword = |mut finding, outcome: &_| {
        context.purpose.reword(std::slice::from_mut(&mut finding));
        findings::with_likely_cause(finding, outcome)
    };
    let checks: Vec<Check> = verdict.checks.iter().map(|result| result.check.clone()).collect();
    for (index, check) in checks.iter().enumerate().filter(|(_, check)| check.command().is_some()) {
        let outcome = runs.on_commit(check)?;
        if let Some(setup) = &outcome.failed_setup {
            // The work is to blame only if `setup` succeeds without it.
            let base = runs.base.commit.is_some().then(|| runs.on_base(check)).transpose()?;
            match base.map_or(Ok(()), |base| base.require_setup(gate, "the base as well as the commit")) {
                Err(_) if is_rejected(verdict) => {}
                Err(error) => return Err(error),
                Ok(()) => verdict.findings.push(reword(findings::setup_failed(setup, rules), &outcome)),
            }
            break;
        }
        let mut run = CommitRun::of(context, runs, index, check)?;
        if let Some(finding) = run.finding.take() {
            if run.is_inconclusive && context.purpose == Purpose::Proof {
                let advice = outcome.advice.clone();
                return Err(Error::FailsOnBase { what: finding.message, output: finding.output, advice });
            }
            verdict.findings.push(reword(finding, &run.outcome));
        }
        verdict.checks[index].commit = Some(run.run.clone());
        verdict.notes.append(&mut run.notes);
        all.push(run);
    }
    Ok(all)
}
