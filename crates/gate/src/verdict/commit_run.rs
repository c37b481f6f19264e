//! Runs a check on the commit, and finds the cause of a failure: the work, an existing failure, or a flaky test.

use std::mem::discriminant;

use counterfoil_model::spec::Check;
use counterfoil_model::text::scrub;
use counterfoil_model::verdict::{CheckRun, CheckStatus, Finding, FindingCode};
use counterfoil_syntax::test_code::Test;
use counterfoil_toolchain::outcome::RunOutcome;
use counterfoil_toolchain::results::{LoadError, TestId};

use crate::file_list::FileList;
use crate::findings::{
    self, FIX, Purpose, REPORT_CHECK, files, for_check, for_run, names, plural, summarize,
};
use crate::runner::CheckOutcome;
use crate::runs::{Run, RunKind, Runs};
use crate::test_names::{self, has_word, is_name_of};
use crate::{Gate, Result, Work};

/// More new failures than this are not treated as flaky, and are not run again.
const MAX_FLAKY: usize = 3;

const TELL_AUTHOR: &str = "the failure predates the work; tell the order's author: foil halt ID -m TEXT";
const REPAIR_TARGET: &str = "the failure predates the work; the operator can repair the target, or correct policy `required`: foil doctor";
const KEEP_REQUIRED: &str = "this command is policy `required`: keep the tests where it finds them, and submit \
    again; if they have to move, the operator can correct it: foil policy set required CMD";

/// What is needed to decide whether a failure is caused by the work.
pub(super) struct Context<'c> {
    pub(super) gate: &'c Gate<'c>,
    pub(super) purpose: Purpose,
    pub(super) work: &'c Work<'c>,
    pub(super) files: &'c FileList,
    /// The tests that the work added, or edited in substance. Their failure is never blamed on the base.
    pub(super) touched: Vec<&'c Test>,
}

/// One check on the commit.
pub(super) struct CommitRun {
    /// The check's position in the verdict.
    pub(super) index: usize,
    pub(super) check: Check,
    pub(super) outcome: Run,
    /// The run as the verdict records it: green if every failure predates the work, and is unrelated to it.
    pub(super) run: CheckRun,
    /// The run without the work, once the comparison has made one.
    pub(super) base: Option<CheckRun>,
    pub(super) finding: Option<Finding>,
    pub(super) notes: Vec<Finding>,
    /// The tests that are red, and are not on the base.
    pub(super) broken: Vec<TestId>,
    /// It fails without the work as well, and there are no tests to tell the two failures apart.
    pub(super) is_inconclusive: bool,
}

impl CommitRun {
    pub(super) fn of(context: &Context, runs: &mut Runs, index: usize, check: &Check) -> Result<Self> {
        let outcome = runs.on_commit(check)?;
        let mut this = Self {
            index,
            check: check.clone(),
            outcome: outcome.clone(),
            run: outcome.run.clone(),
            base: None,
            finding: None,
            notes: Vec::new(),
            broken: Vec::new(),
            is_inconclusive: false,
        };
        let may_compare = runs.base.commit.is_some() && !outcome.run.timed_out;
        let names_failures =
            outcome.results.red().next().is_some() || !outcome.results.load_errors.is_empty();
        if outcome.kind == RunOutcome::Red && names_failures && may_compare {
            this.compare_by_test(context, runs, check)?;
        } else if !outcome.is_green() {
            let may_predate = matches!(check, Check::Keep { .. }) || context.purpose == Purpose::Proof;
            let base = (may_compare && may_predate).then(|| runs.on_base(check)).transpose()?;
            this.compare_by_status(context, check, base.as_deref());
        }
        this.finding = this.finding.map(|finding| findings::with_setup_advice(finding, context.gate));
        Ok(this)
    }

    fn compare_by_status(&mut self, context: &Context, check: &Check, base: Option<&CheckOutcome>) {
        let (outcome, rules) = (&self.outcome, &context.gate.rules);
        self.broken = outcome.results.red().cloned().collect();
        let ends_alike = |base: &CheckOutcome| discriminant(&base.kind) == discriminant(&outcome.kind);
        self.is_inconclusive = base.is_some_and(|base| ends_alike(base) && base.results.tests.is_empty());
        let is_required = !context.work.spec.checks().any(|own| own == check);
        let mut finding = match &outcome.kind {
            // A project with no tests yet has none to keep green.
            RunOutcome::NoTests if self.is_inconclusive && is_required => return self.mark_green(),
            RunOutcome::NoTests => {
                self.run.result = CheckStatus::Broken;
                let hint = format!("commit a test that this command finds and submit again; {REPORT_CHECK}");
                for_run(check, &outcome.run, FindingCode::CheckBroken, "ran no tests", &hint)
            }
            RunOutcome::Broken(cause) => findings::broken(check, &outcome.run, cause),
            _ => findings::failed(check, outcome, rules),
        };
        let is_in_policy = rules.required.iter().any(|command| check.command() == Some(command));
        if self.is_inconclusive {
            finding.message += ", with or without the change";
            finding.hint = if is_required { REPAIR_TARGET } else { TELL_AUTHOR }.into();
        } else if is_in_policy && finding.code == FindingCode::CheckBroken {
            finding.hint = KEEP_REQUIRED.into();
        }
        self.finding = Some(finding);
    }

    fn compare_by_test(&mut self, context: &Context, runs: &mut Runs, check: &Check) -> Result<()> {
        let base = runs.on_base(check)?;

        let newly_red = |outcome: &CheckOutcome| -> Vec<TestId> {
            outcome.results.red().filter(|test| !base.is_red(test)).cloned().collect()
        };
        let suspects = newly_red(&self.outcome);
        let may_be_flaky = |test| base.has_passed(test) && !context.is_about(test, check);
        let are_few = (1..=MAX_FLAKY).contains(&suspects.len());
        if are_few && suspects.iter().all(may_be_flaky) && !self.outcome.is_partial() {
            let again = runs.repeat(&runs.commit.clone(), RunKind::Commit, check)?;
            if suspects.iter().all(|test| again.has_passed(test)) {
                self.notes.push(findings::flaky(check, &suspects));
                (self.run, self.outcome) = (again.run.clone(), again);
            }
        }
        let outcome = self.outcome.clone();
        self.broken = newly_red(&outcome);
        if outcome.is_green() {
            return Ok(());
        }
        let (results, load_errors) = (&outcome.results, &outcome.results.load_errors);
        let are_all_existing = self.broken.is_empty()
            && load_errors.iter().all(|error| base.results.load_errors.contains(error))
            && !results.is_unfinished
            && (outcome.run.exit == Some(0)) == (base.run.exit == Some(0));
        let existing: Vec<&TestId> = results.red().filter(|test| base.is_red(test)).collect();
        if !are_all_existing {
            self.finding = Some(if self.broken.is_empty() {
                findings::failed(check, &outcome, &context.gate.rules)
            } else {
                let fact =
                    format!("failed: {} {} red", names(&self.broken), plural(self.broken.len(), "is", "are"));
                for_run(check, &outcome.run, FindingCode::CheckFailed, &fact, FIX)
                    .with_paths(files(&self.broken))
            });
            self.notes.extend((!existing.is_empty()).then(|| already_failing(check, &existing, &[])));
            return Ok(());
        }
        let command = check.command().unwrap_or_default();
        let is_unrelated = !matches!(check, Check::Run { .. })
            && !existing.iter().any(|test| context.is_about(test, check))
            && !load_errors.iter().any(|error| context.touched.iter().any(|test| test.path == error.place));
        // The existing failure must not have hidden any other result.
        let hides_nothing = results.passed().next().is_some()
            && !results.stopped_early
            && !results.has_other_failure
            && context.files.read_with(|tree| counterfoil_toolchain::ends_with_tests(command, tree))?;
        if is_unrelated && hides_nothing {
            self.mark_green();
            self.notes.push(already_failing(check, &existing, load_errors));
        } else {
            self.is_inconclusive = is_unrelated;
            self.finding = Some(still_failing(check, &outcome, is_unrelated));
        }
        Ok(())
    }

    /// Records the run as green, because its failure is not the work's.
    fn mark_green(&mut self) {
        (self.run.result, self.run.output) = (CheckStatus::Green, String::new());
    }
}

impl Context<'_> {
    /// Whether the work touched the test, an earlier verdict saw the work fix it, or the order names it.
    fn is_about(&self, test: &TestId, check: &Check) -> bool {
        let spec = self.work.spec;
        let prose = spec.acceptance.iter().map(|criterion| criterion.text.as_str());
        let mut texts = prose.chain([&*spec.title, &*spec.objective]).chain(check.command());
        self.touched.iter().any(|touched| touched.matches(test))
            || self.work.fixed.iter().any(|name| is_name_of(name, test))
            || texts.any(|text| has_word(text, &test.name))
    }
}

/// A run that fails just as it does on the base.
fn still_failing(check: &Check, outcome: &CheckOutcome, is_unrelated: bool) -> Finding {
    let red: Vec<&TestId> = outcome.results.red().collect();
    let fact = format!("fails as it does without the work: {}", failures(&red, &outcome.results.load_errors));
    let advice = if is_unrelated {
        "the failure predates the work, and hides the results of the rest of the check;"
    } else {
        "make it pass if the order is about it, commit, and submit again; if it is another fault,"
    };
    let hint = format!("{advice} tell the order's author: foil halt ID -m TEXT");
    for_run(check, &outcome.run, FindingCode::CheckFailed, &fact, &hint).with_paths(files(red))
}

fn already_failing(check: &Check, tests: &[&TestId], unloaded: &[LoadError]) -> Finding {
    let verb = plural(tests.len() + unloaded.len(), "fails", "fail");
    let message = format!("{} {verb} without this change too", failures(tests, unloaded));
    for_check(check, FindingCode::AlreadyFailing, message, "").with_paths(files(tests.iter().copied()))
}

fn failures(tests: &[&TestId], unloaded: &[LoadError]) -> String {
    let names = test_names::distinct(tests.iter().copied()).into_iter().map(|name| scrub(&name));
    summarize(names.chain(unloaded.iter().map(|error| error.place.clone())))
}
