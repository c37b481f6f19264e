//! Runs a check on the commit, and decides whose doing a failure is: the work's, an older fault's, or chance.

use std::rc::Rc;

use counterfoil_model::spec::{Check, Spec};
use counterfoil_model::verdict::{Colour, Finding, Run};
use counterfoil_syntax::test_code::Test;
use counterfoil_toolchain::outcome::RunOutcome;
use counterfoil_toolchain::results::{LoadError, TestId, TestStatus};

use crate::bench::Ran;
use crate::judge::Purpose;
use crate::listing::Listing;
use crate::runs::{Place, Runs};
use crate::{Error, Gate, findings, naming};

/// More failures than these are no accident, and are not run again.
const MAX_FLAKY: usize = 3;

/// What the work is about, so that a failure there is never put down to the base.
pub(crate) struct Subject<'s> {
    pub(crate) purpose: Purpose,
    pub(crate) spec: &'s Spec,
    pub(crate) files: &'s Listing,
    /// The tests that the work added, or edited in substance.
    pub(crate) touched: Vec<&'s Test>,
    /// The names of the tests that an earlier verdict saw it turn green.
    pub(crate) fixed: &'s [String],
}

/// One check on the commit.
pub(crate) struct Examined {
    pub(crate) ran: Rc<Ran>,
    /// As the verdict records it. It is green if every failure is older than the work, and none of its business.
    pub(crate) run: Run,
    pub(crate) finding: Option<Finding>,
    pub(crate) notes: Vec<Finding>,
    /// Red, and not so on the base.
    pub(crate) broken: Vec<TestId>,
    /// It fails without the work as well, and there are no tests to tell the two failures apart.
    pub(crate) is_undecided: bool,
}

impl Gate<'_> {
    pub(crate) fn examine(
        &self,
        runs: &mut Runs,
        check: &Check,
        subject: &Subject,
    ) -> Result<Examined, Error> {
        let ran = runs.on_commit(check)?;
        let mut examined = Examined::of(ran.clone());
        let has_base = runs.base.commit.is_some();
        let is_by_test = ran.reading == RunOutcome::Red
            && (ran.results.red().next().is_some() || !ran.results.load_errors.is_empty());
        if is_by_test && has_base && !ran.run.timed_out {
            examined = self.compare_with_base(runs, check, subject, ran)?;
        } else if ran.reading != RunOutcome::Green {
            examined.broken = ran.results.red().cloned().collect();
            let is_standing = matches!(check, Check::Keep { .. }) || subject.purpose == Purpose::Proof;
            let base =
                (has_base && is_standing && !ran.run.timed_out).then(|| runs.on_base(check)).transpose()?;
            examined.is_undecided = base.as_ref().is_some_and(|base| {
                std::mem::discriminant(&base.reading) == std::mem::discriminant(&ran.reading)
                    && base.results.tests.is_empty()
            });
            let is_required = !subject.spec.checks().any(|own| own == check);
            let finding = match &ran.reading {
                // A project with no tests yet has none to keep green.
                RunOutcome::NoTests if examined.is_undecided && is_required => {
                    examined.run = Run { result: Colour::Green, output: String::new(), ..examined.run };
                    return Ok(examined);
                }
                RunOutcome::NoTests => {
                    examined.run.result = Colour::Broken;
                    findings::no_tests(check, &ran.run)
                }
                RunOutcome::Broken(cause) => findings::broken(check, &ran.run, cause),
                _ => findings::failed(check, &ran, &self.rules),
            };
            examined.finding = Some(if examined.is_undecided {
                findings::on_base_too(finding, is_required)
            } else if self.rules.required.iter().any(|command| check.command() == Some(command)) {
                findings::of_required(finding)
            } else {
                finding
            });
        }
        examined.finding = examined.finding.map(|it| findings::with_setup_advice(it, self));
        Ok(examined)
    }

    fn compare_with_base(
        &self,
        runs: &mut Runs,
        check: &Check,
        subject: &Subject,
        mut ran: Rc<Ran>,
    ) -> Result<Examined, Error> {
        let base = runs.on_base(check)?;
        let was_red = |test: &TestId| base.results.status(test).is_some_and(TestStatus::is_red);
        let newly_red =
            |ran: &Ran| -> Vec<TestId> { ran.results.red().filter(|test| !was_red(test)).cloned().collect() };
        let mut notes = Vec::new();
        let suspects = newly_red(&ran);
        let may_be_chance = |test: &TestId| {
            base.results.status(test) == Some(TestStatus::Passed) && !subject.is_about(test, check)
        };
        if (1..=MAX_FLAKY).contains(&suspects.len())
            && suspects.iter().all(may_be_chance)
            && !ran.is_partial()
        {
            let again = runs.repeat(&runs.commit.clone(), Place::Commit, check)?;
            if suspects.iter().all(|test| again.results.status(test) == Some(TestStatus::Passed)) {
                notes.push(findings::flaky(check, &suspects));
                ran = again;
            }
        }
        let mut examined = Examined { notes, broken: newly_red(&ran), ..Examined::of(ran.clone()) };
        if ran.reading == RunOutcome::Green {
            return Ok(examined);
        }
        let results = &ran.results;
        let did_not_load = |error: &LoadError| base.results.load_errors.iter().any(|old| old == error);
        let is_all_older = examined.broken.is_empty()
            && results.load_errors.iter().all(did_not_load)
            && !results.is_unfinished
            && (ran.run.exit == Some(0)) == (base.run.exit == Some(0));
        let older: Vec<&TestId> = results.red().filter(|test| was_red(test)).collect();
        if !is_all_older {
            examined.finding = Some(findings::newly_failing(check, &ran, &examined.broken, &self.rules));
            examined.notes.extend((!older.is_empty()).then(|| findings::already_failing(check, &older, &[])));
            return Ok(examined);
        }
        let command = check.command().unwrap_or_default();
        let is_beside_the_point = !matches!(check, Check::Run { .. })
            && !older.iter().any(|test| subject.is_about(test, check))
            && !results
                .load_errors
                .iter()
                .any(|error| subject.touched.iter().any(|test| test.path == error.place));
        // The older failure must not have kept anything else from being seen.
        let hides_nothing = results.passed().next().is_some()
            && !results.stopped_early
            && !results.has_other_failure
            && subject.files.consult(|tree| counterfoil_toolchain::ends_with_tests(command, tree))?;
        if is_beside_the_point && hides_nothing {
            examined.run = Run { result: Colour::Green, output: String::new(), ..examined.run };
            examined.notes.push(findings::already_failing(check, &older, &results.load_errors));
        } else {
            examined.is_undecided = is_beside_the_point;
            examined.finding = Some(findings::still_failing(check, &ran, is_beside_the_point));
        }
        Ok(examined)
    }
}

impl Examined {
    fn of(ran: Rc<Ran>) -> Self {
        Self {
            run: ran.run.clone(),
            ran,
            finding: None,
            notes: Vec::new(),
            broken: Vec::new(),
            is_undecided: false,
        }
    }
}

impl Subject<'_> {
    /// Whether the work touched the test, or the order names it.
    fn is_about(&self, test: &TestId, check: &Check) -> bool {
        let prose = self.spec.acceptance.iter().map(|criterion| criterion.text.as_str());
        let mut texts = prose.chain([&*self.spec.title, &*self.spec.objective]).chain(check.command());
        let is_inside_a_word = |c: char| c.is_alphanumeric() || c == '_';
        let names_it = |text: &str| {
            text.match_indices(&test.name).any(|(at, name)| {
                !text[..at].ends_with(is_inside_a_word)
                    && !text[at + name.len()..].starts_with(is_inside_a_word)
            })
        };
        self.touched.iter().any(|touched| touched.matches(test))
            || self.fixed.iter().any(|name| naming::is_name_of(name, test))
            || texts.any(names_it)
    }
}
