//! What the checks that are green on the commit show about the work, once they are run without it.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use counterfoil_model::spec::Check;
use counterfoil_model::verdict::{CheckResult, Code, Colour, Finding, Judgement, Run};
use counterfoil_syntax::test_code::Test;
use counterfoil_toolchain::outcome::RunOutcome;
use counterfoil_toolchain::results::TestId;

use crate::bench::Ran;
use crate::control::needs_red;
use crate::cross_run::{CrossRun, Crossed, Edited, Effect};
use crate::difference::Difference;
use crate::failure::Examined;
use crate::judge::{Purpose, is_rejected};
use crate::listing::Listing;
use crate::red::{Control, Red, function};
use crate::replacement::Replacement;
use crate::runs::{Place, Runs};
use crate::{Error, findings, reach};

pub(crate) struct Experiment<'e> {
    difference: &'e Difference<'e>,
    after: &'e Listing,
    /// The tests that the work added or edited.
    touched: &'e [&'e Test],
    /// Whether some check was red without the work.
    pub(crate) has_red: bool,
    /// Whether one of those runs tests.
    pub(crate) has_red_tests: bool,
    pub(crate) fixed: BTreeSet<TestId>,
    edited: Vec<Edited>,
    /// The old tests that others were seen to take over from.
    replaced: Vec<&'e Test>,
    /// A `never-red` for each `test:` that shows nothing.
    vacuous: Vec<Finding>,
    /// A `never-red` for a check whose tests pass with the code gutted.
    hollow: Option<Finding>,
    findings: Vec<Finding>,
    notes: Vec<Finding>,
}

impl<'e> Experiment<'e> {
    pub(crate) fn new(difference: &'e Difference<'e>, after: &'e Listing, touched: &'e [&'e Test]) -> Self {
        Self {
            difference,
            after,
            touched,
            has_red: false,
            has_red_tests: false,
            fixed: BTreeSet::new(),
            edited: Vec::new(),
            replaced: Vec::new(),
            vacuous: Vec::new(),
            hollow: None,
            findings: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Fills in the base side of a check, if that can change the verdict.
    pub(crate) fn add(
        &mut self,
        runs: &mut Runs,
        result: &mut CheckResult,
        submitted: &Ran,
    ) -> Result<(), Error> {
        let (check, difference) = (&result.check, self.difference);
        let command = check.command().unwrap_or_default();
        let runs_tests = !submitted.results.tests.is_empty()
            || self.after.consult(|tree| counterfoil_toolchain::runs_tests(command, tree))?;
        let (without, laid) = match check {
            Check::Test { .. } => {
                let version = difference.with_new_tests(command, self.after)?;
                let is_new = |path: &&String| !difference.without.laid.contains_key(*path);
                let laid: Vec<String> = version.laid.keys().filter(is_new).cloned().collect();
                // With only tests changed, that version is the commit itself.
                let is_commit = laid.len() == difference.changes.len()
                    && difference.changes.iter().all(|it| difference.is_test(&it.path));
                (
                    if is_commit {
                        runs.on_commit(check)?
                    } else {
                        runs.on(&version, Place::BaseWithNewTests, check)?
                    },
                    laid,
                )
            }
            Check::Run { .. } if self.wants_any_red() && !self.has_red => (runs.on_base(check)?, Vec::new()),
            _ if runs_tests => (runs.on_base(check)?, Vec::new()),
            _ => return Ok(()),
        };
        let crossed =
            if runs_tests { self.cross_run(runs, check, submitted, &without)? } else { Crossed::default() };
        if let Some((version, ran)) = &crossed.old_tests {
            let trial = Replacement {
                after: self.after,
                check,
                touched: self.touched,
                submitted,
                old_tests: (version, ran),
            };
            self.replaced.extend(trial.run(difference, runs)?);
        }
        let old_tests = crossed.old_tests.as_ref().map(|(_, ran)| &ran.results);
        for before in old_tests.into_iter().chain([&without.results]) {
            self.edited.extend(difference.newly_skipped(before, &submitted.results));
        }
        self.findings.extend(self.unseen(check, submitted, &without, &crossed)?);

        let control = Control { difference, check, submitted, without: &without, touched: self.touched };
        let mut red = if matches!(check, Check::Keep { .. }) {
            // It is never the order's red, but the tests that it sees turn are still the work's doing.
            self.fixed.extend(control.turned(old_tests));
            Red::None
        } else {
            control.red(runs, old_tests)?
        };
        if matches!((check, &red), (Check::Test { .. }, Red::None)) && difference.is_for_tests_only() {
            let base = runs.on_base(check)?;
            red = match (Control { without: &base, ..control }).red(runs, old_tests)? {
                Red::Seen(fixed) if base.reading == RunOutcome::Red => Red::Seen(fixed),
                _ => control.red_with_all_gutted(runs, self.after)?,
            };
        }
        let is_green = without.reading == RunOutcome::Green;
        result.base =
            Some(Run { result: if is_green { Colour::Green } else { Colour::Red }, ..without.run.clone() });
        match (red, check) {
            (Red::Seen(fixed), _) => {
                self.has_red = true;
                self.has_red_tests |= runs_tests;
                self.fixed.extend(fixed);
            }
            (Red::Hollow(tests), _) => {
                let finding = findings::hollow(check, &tests);
                self.vacuous.extend(matches!(check, Check::Test { .. }).then(|| finding.clone()));
                self.hollow = Some(finding);
            }
            (Red::None, Check::Test { .. }) => self.vacuous.push(findings::test_never_red(check, laid)),
            (Red::None, _) => {}
        }
        let is_bent = |id: &TestId| {
            crossed.edited.iter().any(|test| test.effect == Effect::Bent && test.test == id.name)
        };
        if !difference.is_for_tests_only() {
            self.fixed.retain(|id| !is_bent(id));
        }
        self.edited.extend(crossed.edited);
        self.notes.extend(crossed.notes);
        Ok(())
    }

    /// A test may move, as long as one of the commands runs the file that it moved to.
    pub(crate) fn follow_moves(
        &mut self,
        runs: &mut Runs,
        checks: &[CheckResult],
        examined: &[(usize, Examined)],
    ) -> Result<(), Error> {
        let mut stranded = reach::stranded(&self.difference.tests, runs, checks, examined)?;
        stranded.retain(|it| {
            !self.edited.iter().any(|told| told.effect == Effect::Dropped && told.test == it.old.name)
        });
        self.findings.extend((!stranded.is_empty()).then(|| findings::stranded(&stranded)));
        Ok(())
    }

    /// Every `test:` needs a red of its own. An order with none needs any one.
    fn wants_any_red(&self) -> bool {
        let spec = self.difference.work.spec;
        needs_red(spec) && !spec.checks().any(|check| matches!(check, Check::Test { .. }))
    }

    pub(crate) fn conclude(
        mut self,
        verdict: &mut Judgement,
        examined: &[(usize, Examined)],
        purpose: Purpose,
    ) -> Result<(), Error> {
        verdict.findings.append(&mut self.findings);
        verdict.notes.append(&mut self.notes);
        let (was_tried, wants_any_red) = (!is_rejected(verdict), self.wants_any_red());
        let hides_a_failure = self.edited.iter().any(|test| test.effect != Effect::Repinned);
        let passed: Vec<&TestId> = examined.iter().flat_map(|(_, it)| it.ran.results.passed()).collect();
        self.difference.judge_edits(
            verdict,
            self.edited,
            (&passed, &self.replaced),
            purpose == Purpose::Proof,
        );
        if self.has_red_tests || !self.fixed.is_empty() {
            self.difference.judge_special_cases(verdict, self.after, &Vec::from_iter(self.fixed))?;
        }
        // A bent test is also why nothing is red, and one cause gets one finding.
        let is_bent = hides_a_failure && verdict.findings.iter().any(|it| it.code == Code::TestsWeakened);
        match purpose {
            _ if !was_tried || is_bent => {}
            Purpose::Proof => verdict.notes.extend(self.hollow.filter(|_| !self.has_red_tests)),
            Purpose::Order if wants_any_red && !self.has_red => {
                let plain = || findings::never_red(self.difference.work.spec, findings::Moment::Verdict);
                verdict.findings.push(self.hollow.unwrap_or_else(plain));
            }
            Purpose::Order => verdict.findings.extend(self.vacuous),
        }
        Ok(())
    }

    /// Work that only adds tests is spared the cross-run, as long as the run without it explains the green.
    fn cross_run(
        &self,
        runs: &mut Runs,
        check: &Check,
        submitted: &Ran,
        without: &Rc<Ran>,
    ) -> Result<Crossed, Error> {
        let has_same_tests = matches!(check, Check::Test { .. });
        let is_green = without.reading == RunOutcome::Green;
        if self.difference.tests.only_adds && has_same_tests != is_green {
            return Ok(Crossed::default());
        }
        CrossRun { difference: self.difference, after: self.after, check, submitted: &submitted.results }
            .run(runs)
    }

    /// A test that was red must be seen to pass, and one that was green must not fall silent.
    fn unseen(
        &self,
        check: &Check,
        submitted: &Ran,
        without: &Ran,
        crossed: &Crossed,
    ) -> Result<Option<Finding>, Error> {
        let (before, now) = (&without.results, &submitted.results);
        let old_tests = crossed.old_tests.as_ref().map(|(_, ran)| &ran.results);
        // A row may be named by a value that the work changed, so a new row stands for one that is gone.
        let with_new_rows: HashSet<_> =
            now.tests.keys().filter(|id| before.status(id).is_none()).map(function).collect();
        let is_seen = |id: &TestId| {
            now.status(id).or_else(|| old_tests?.status(id)).is_some()
                || with_new_rows.contains(&function(id))
        };
        let changes = &self.difference.tests;
        // What became of a test in a changed file is for the cross-run, its source and `follow_moves` to say.
        let is_accounted_for = |id: &TestId| {
            let is_changed = |file: &String| {
                self.difference.edit(file).is_some_and(|it| it.after.is_none() || !changes.only_adds)
            };
            changes.lineage_of(id).is_some_and(|lineage| {
                lineage.is_edited()
                    || lineage.successors.iter().any(|it| {
                        it.path != lineage.old.path || it.name != id.name || it.groups != lineage.old.groups
                    })
            }) || changes.lineage_of(id).is_none() && id.file.as_ref().is_some_and(is_changed)
        };
        let is_lost = |id: &&TestId| !is_seen(id) && !is_accounted_for(id);
        let mut lost: Vec<&TestId> = before.red().filter(is_lost).collect();
        for id in before.passed().filter(is_lost) {
            // A green test may go with the code that generates it, but not while its file still spells it out.
            let file = id.file.as_deref().filter(|file| id.case.is_none() && self.difference.is_test(file));
            let text = file.map(|file| self.after.consult(|tree| tree.read(file))).transpose()?.flatten();
            if now.tests.is_empty()
                || text.is_some_and(|text| String::from_utf8_lossy(&text).contains(&id.name))
            {
                lost.push(id);
            }
        }
        Ok((!lost.is_empty()).then(|| findings::unseen(check, &submitted.run, &lost)))
    }
}
