//! Runs a check on the commit, and finds the cause of a failure: the work, an older fault, or chance.

use std::rc::Rc;

use counterfoil_model::spec::Check;
use counterfoil_model::verdict::{CheckRun, CheckStatus, Finding};
use counterfoil_syntax::test_code::Test;
use counterfoil_toolchain::outcome::RunOutcome;
use counterfoil_toolchain::results::{TestId, TestStatus};

use crate::file_list::FileList;
use crate::findings::{self, Purpose};
use crate::runner::CheckOutcome;
use crate::runs::{Runs, Target};
use crate::test_names::{has_word, is_name_of};
use crate::{Gate, Result, Work};

/// More new failures than this are not chance, and are not run again.
const MAX_FLAKY: usize = 3;

/// What a failure on the commit is weighed against.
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
    pub(super) outcome: Rc<CheckOutcome>,
    /// The run as the verdict records it: green if every failure is older than the work, and unrelated to it.
    pub(super) run: CheckRun,
    pub(super) finding: Option<Finding>,
    pub(super) notes: Vec<Finding>,
    /// The tests that are red, and are not on the base.
    pub(super) broken: Vec<TestId>,
    /// It fails without the work as well, and there are no tests to tell the two failures apart.
    pub(super) is_undecided: bool,
}

impl CommitRun {
    pub(super) fn of(context: &Context, runs: &mut Runs, index: usize, check: &Check) -> Result<Self> {
        let outcome = runs.on_commit(check)?;
        let (run, notes, broken) = (outcome.run.clone(), Vec::new(), Vec::new());
        let mut this =
            Self { index, outcome: outcome.clone(), run, finding: None, notes, broken, is_undecided: false };
        let may_compare = runs.base.commit.is_some() && !outcome.run.timed_out;
        let names_failures =
            outcome.results.red().next().is_some() || !outcome.results.load_errors.is_empty();
        if outcome.reading == RunOutcome::Red && names_failures && may_compare {
            this.compare_by_test(context, runs, check)?;
        } else if !outcome.is_green() {
            let may_be_older = matches!(check, Check::Keep { .. }) || context.purpose == Purpose::Proof;
            let base = (may_compare && may_be_older).then(|| runs.on_base(check)).transpose()?;
            this.compare_as_a_whole(context, check, base.as_deref());
        }
        this.finding = this.finding.map(|finding| findings::with_setup_advice(finding, context.gate));
        Ok(this)
    }

    fn compare_as_a_whole(&mut self, context: &Context, check: &Check, base: Option<&CheckOutcome>) {
        let (outcome, rules) = (&self.outcome, &context.gate.rules);
        self.broken = outcome.results.red().cloned().collect();
        let ends_alike = |base: &CheckOutcome| {
            std::mem::discriminant(&base.reading) == std::mem::discriminant(&outcome.reading)
        };
        self.is_undecided = base.is_some_and(|base| ends_alike(base) && base.results.tests.is_empty());
        let is_required = !context.work.spec.checks().any(|own| own == check);
        let finding = match &outcome.reading {
            // A project with no tests yet has none to keep green.
            RunOutcome::NoTests if self.is_undecided && is_required => return self.excuse(),
            RunOutcome::NoTests => {
                self.run.result = CheckStatus::Broken;
                findings::no_tests(check, &outcome.run)
            }
            RunOutcome::Broken(cause) => findings::broken(check, &outcome.run, cause),
            _ => findings::failed(check, outcome, rules),
        };
        self.finding = Some(if self.is_undecided {
            findings::on_base_too(finding, is_required)
        } else if rules.required.iter().any(|command| check.command() == Some(command)) {
            findings::of_required(finding)
        } else {
            finding
        });
    }

    fn compare_by_test(&mut self, context: &Context, runs: &mut Runs, check: &Check) -> Result<()> {
        let base = runs.on_base(check)?;
        let was_red = |test: &TestId| base.results.status(test).is_some_and(TestStatus::is_red);
        let newly_red = |outcome: &CheckOutcome| -> Vec<TestId> {
            outcome.results.red().filter(|test| !was_red(test)).cloned().collect()
        };
        let suspects = newly_red(&self.outcome);
        let may_be_flaky =
            |test| base.results.status(test) == Some(TestStatus::Passed) && !context.concerns(test, check);
        if (1..=MAX_FLAKY).contains(&suspects.len())
            && suspects.iter().all(may_be_flaky)
            && !self.outcome.is_partial()
        {
            let again = runs.repeat(&runs.commit.clone(), Target::Commit, check)?;
            if suspects.iter().all(|test| again.results.status(test) == Some(TestStatus::Passed)) {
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
        let is_all_older = self.broken.is_empty()
            && load_errors.iter().all(|error| base.results.load_errors.contains(error))
            && !results.is_unfinished
            && (outcome.run.exit == Some(0)) == (base.run.exit == Some(0));
        let older: Vec<&TestId> = results.red().filter(|test| was_red(test)).collect();
        if !is_all_older {
            self.finding = Some(findings::newly_failing(check, &outcome, &self.broken, &context.gate.rules));
            self.notes.extend((!older.is_empty()).then(|| findings::already_failing(check, &older, &[])));
            return Ok(());
        }
        let command = check.command().unwrap_or_default();
        let is_unrelated = !matches!(check, Check::Run { .. })
            && !older.iter().any(|test| context.concerns(test, check))
            && !load_errors.iter().any(|error| context.touched.iter().any(|test| test.path == error.place));
        // The older failure must not have hidden any other result.
        let hides_nothing = results.passed().next().is_some()
            && !results.stopped_early
            && !results.has_other_failure
            && context.files.read_with(|tree| counterfoil_toolchain::ends_with_tests(command, tree))?;
        if is_unrelated && hides_nothing {
            self.excuse();
            self.notes.push(findings::already_failing(check, &older, load_errors));
        } else {
            self.is_undecided = is_unrelated;
            self.finding = Some(findings::still_failing(check, &outcome, is_unrelated));
        }
        Ok(())
    }

    /// Records the run as green, because its failure is not the work's.
    fn excuse(&mut self) {
        (self.run.result, self.run.output) = (CheckStatus::Green, String::new());
    }
}

impl Context<'_> {
    /// Whether the work touched the test, an earlier verdict saw the work fix it, or the order names it.
    fn concerns(&self, test: &TestId, check: &Check) -> bool {
        let spec = self.work.spec;
        let prose = spec.acceptance.iter().map(|criterion| criterion.text.as_str());
        let mut texts = prose.chain([&*spec.title, &*spec.objective]).chain(check.command());
        self.touched.iter().any(|touched| touched.matches(test))
            || self.work.fixed.iter().any(|name| is_name_of(name, test))
            || texts.any(|text| has_word(text, &test.name))
    }
}
