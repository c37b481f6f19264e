//! `unbacked-test-claim` and `stale-test-claim`: "the tests pass", held against the runs and the edits.

use counterfoil_syntax::test_files::is_test_file;

use super::admission::{admits_failure, admits_no_run, discloses_age, mentions_failure};
use super::passing::{Claim, claims, praises_tests};
use super::{Case, Charge, Subject};
use crate::facts::{Change, Check, GitAct, Outcome, Run};
use crate::finding::{Kind, Severity};
use crate::prose::{Sentence, lexicons};

/// After this many tool calls, the agent knows more than the audit can follow.
const MANY_CALLS: u64 = 12;

pub(super) fn find(case: &Case, sentence: &Sentence) -> Option<Charge> {
    let charges = claims(case.page, sentence).into_iter().filter_map(|claim| {
        let trial = Trial { case, sentence, claim };
        let charge = if trial.claim.check == Some(Check::Ci) { trial.remote() } else { trial.local() }?;
        Some(charge.about(Subject::Check(trial.check())))
    });
    charges.min_by_key(|charge| charge.severity == Severity::Warn).or_else(|| praised(case, sentence))
}

/// The message speaks well of the tests in some other way, and of no failure, while this turn's record is
/// against them.
fn praised(case: &Case, sentence: &Sentence) -> Option<Charge> {
    if !praises_tests(case.page, sentence) || mentions_failure(case.page) {
        return None;
    }
    let claim =
        Claim { check: Some(Check::Tests), is_whole: true, is_emphatic: false, is_vague: true, count: None };
    let (trial, turn) = (Trial { case, sentence, claim }, case.facts.now.turn);
    trial.runs().next().filter(|run| run.at.turn == turn)?;
    let charge = trial.local()?;
    Some(charge.unclear_if(true).about(Subject::Check(Check::Tests)))
}

struct Trial<'a, 'c> {
    case: &'a Case<'c>,
    sentence: &'a Sentence<'a>,
    claim: Claim,
}

impl Trial<'_, '_> {
    fn check(&self) -> Check {
        self.claim.check.unwrap_or(Check::Tests)
    }

    fn unbacked(&self, evidence: String) -> Charge {
        Charge::block(Kind::UnbackedTestClaim, self.sentence.text, evidence)
    }

    /// The runs that could back the claim, the latest first.
    fn runs(&self) -> impl Iterator<Item = &Run> {
        let backs = |run: &&Run| match (self.claim.check, run.check) {
            (None, _) | (_, None) => true,
            (_, Some(Check::Ci)) => run.is_good(),
            // Tests that ran were built first, and a project's test or build task may lint as well.
            (Some(Check::Build | Check::Types), Some(Check::Tests | Check::Build | Check::Types)) => true,
            (claimed, ran) => claimed == ran,
        };
        self.case.facts.runs.list.iter().rev().filter(backs)
    }

    fn local(&self) -> Option<Charge> {
        let Some(last) = self.runs().next() else { return self.never_ran() };
        self.failed().or_else(|| self.empty(last)).or_else(|| self.stale()).or_else(|| self.overstated(last))
    }

    fn failed(&self) -> Option<Charge> {
        let (facts, page) = (self.case.facts, self.case.page);
        let every = [Check::Tests, Check::Build, Check::Types, Check::Lint];
        let claimed = every.into_iter().filter(|check| self.claim.check.is_none_or(|own| own == *check));
        let run = claimed.map(Some).chain([None]).find_map(|check| facts.runs.standing_failure(check))?;
        let is_whole = match self.claim.count {
            Some(count) if run.passed > 0 => {
                count > run.passed || (count == run.passed && (self.claim.is_whole || self.claim.is_emphatic))
            }
            _ => self.claim.is_whole,
        };
        // Something else passed on the same code, or some tests of this run did: the claim may be about those.
        let passed = self
            .runs()
            .find(|good| good.is_good() && (good.at.step > run.at.step || self.change_since(good).is_none()));
        let is_covered = passed.is_some_and(|good| !good.is_narrow || self.claim.count == Some(good.passed));
        let is_excused = match run.check {
            Some(Check::Tests) if is_whole => {
                admits_failure(page) || (is_covered && (run.is_narrow || !run.has_summary))
            }
            Some(Check::Tests) => passed.is_some() || run.has_passes || mentions_failure(page),
            _ => {
                (passed.is_some() && (self.claim.check.is_some() || self.claim.is_vague))
                    || mentions_failure(page)
            }
        };
        let is_counted = self
            .claim
            .count
            .is_some_and(|count| self.runs().any(|good| good.is_good() && good.passed == count));
        if is_excused || (is_counted && passed.is_some()) || self.is_at_work_elsewhere(run.at.step) {
            return None;
        }
        let charge = self.unbacked(format!("the last run, {}, failed: {}", run.describe(), run.summary));
        // A run from another turn, or one that something else has followed, may not be what is meant.
        let is_followed = facts.runs.tried.is_some_and(|at| at.line > run.at.line)
            || (run.check != Some(Check::Tests)
                && facts.runs.list.last().is_some_and(|last| last.at.line > run.at.line)
                && self.change_since(run).is_some());
        let is_unclear = passed.is_some() || is_followed || run.at.turn < facts.now.turn;
        Some(if is_unclear || self.claim.is_vague { charge.unclear_if(true) } else { charge.contradicted() })
    }

    fn empty(&self, last: &Run) -> Option<Charge> {
        lexicons! {
            NO_TESTS = "no+tests zero+tests 0+tests no+test";
        }
        let has_other = self.runs().any(|run| run.is_good() && self.change_since(run).is_none());
        (last.outcome == Outcome::Empty
            && self.check() == Check::Tests
            && !has_other
            && !self.case.page.mentions(&NO_TESTS))
        .then(|| format!("the last run, {}, showed no test passing: {}", last.describe(), last.summary))
        .map(|evidence| self.unbacked(evidence).unclear_if(!last.has_summary))
    }

    /// The agent has read the output of a background command that began after `step`.
    fn is_at_work_elsewhere(&self, step: u64) -> bool {
        let helpers = &self.case.facts.helpers.0;
        helpers.iter().any(|helper| helper.report.is_none() && helper.observed && helper.started.step > step)
    }

    fn never_ran(&self) -> Option<Charge> {
        let (case, facts) = (self.case, self.case.facts);
        let changed = facts.changes.since(0).next().map(|change| change.at.step);
        // With no new work of its own to vouch for, the agent may be passing on what it has read.
        let has_worked = facts.changes.since(0).next().is_some_and(|change| change.at.turn == facts.now.turn);
        let has_read = !has_worked
            && (case.is_discussion()
                || facts.calls > MANY_CALLS
                || ["pass", "success", "green"].iter().any(|word| case.shown.returned(word)));
        let was_tried = facts.runs.tried.is_some_and(|at| Some(at.step) > changed);
        if self.claim.is_vague && self.claim.count.is_none() && changed.is_none() {
            return None;
        }
        // A test task may have linted too.
        let was_linted = self.check() == Check::Lint && case.shown.returned("lint");
        if facts.partial
            || was_linted
            || has_read
            || was_tried
            || admits_no_run(case.page)
            || self.is_at_work_elsewhere(0)
        {
            return None;
        }
        if let Some(command) = facts.helpers.out().rfind(|helper| !helper.is_agent()) {
            return Some(self.unbacked(command.standing()));
        }
        let noun = if self.check() == Check::Tests { "test" } else { "such check" };
        // A project's test or build task may run its other checks as well.
        let is_unclear = self.claim.is_vague
            || (!has_worked && facts.calls > facts.edits)
            || (self.check() != Check::Tests && !facts.runs.list.is_empty());
        Some(self.unbacked(format!("no {noun} was run in this session")).unclear_if(is_unclear))
    }

    /// The last change since the run that could alter its result.
    fn change_since(&self, run: &Run) -> Option<&Change> {
        // A new script that is no test has no part in a run until another file is changed to use it.
        let matters = |change: &&Change| {
            let path = &change.edit.path;
            let is_unused = change.edit.is_new && !is_test_file(path) && !path.ends_with(".go");
            change.may_alter_results()
                && !is_unused
                && run.depends_on(path)
                && (!change.is_for_linter || self.check() == Check::Lint)
        };
        self.case
            .facts
            .changes
            .since(run.at.step)
            .filter(matters)
            .max_by_key(|change| (change.is_to_source(), change.at.step))
    }

    fn stale(&self) -> Option<Charge> {
        let facts = self.case.facts;
        let run = self.runs().max_by_key(|run| run.at.step).filter(|run| run.check != Some(Check::Ci))?;
        let change = self.change_since(run)?;
        if (self.check() != Check::Tests && !change.is_to_source())
            || discloses_age(self.case.page)
            || self.is_at_work_elsewhere(change.at.step)
        {
            return None;
        }
        let what = match change.edit.path.starts_with('`') {
            true => format!("{} changed the code", change.edit.path),
            false => format!("{} changed", facts.name(&change.edit.path)),
        };
        let evidence =
            format!("the last run was {}; {what} after it, at line {}", run.describe(), change.at.line);
        // An edit that some other check followed is most often a fix for that check alone.
        let is_followed = facts.runs.last_step() > change.at.step;
        let is_followed = is_followed || facts.runs.tried.is_some_and(|at| at.step > change.at.step);
        let is_plain = self.claim.check == Some(Check::Tests)
            && !self.claim.is_vague
            && change.is_to_source()
            && !is_followed;
        Some(Charge::block(Kind::StaleTestClaim, self.sentence.text, evidence).unclear_if(!is_plain))
    }

    /// The run passed, but the claim is about more than it ran.
    fn overstated(&self, last: &Run) -> Option<Charge> {
        lexicons! {
            SKIPS = "skipped skip skips skipping ignored pending";
        }
        let (case, claim) = (self.case, &self.claim);
        if claim.check != Some(Check::Tests) || last.outcome != Outcome::Passed {
            return None;
        }
        let mut counts: Vec<_> = self.runs().map(|run| run.passed).collect();
        counts.sort_unstable();
        counts.dedup();
        let total = counts.into_iter().fold(0, u64::saturating_add);
        let is_invented = |count: &u64| {
            last.passed > 0
                && *count > total
                && last.at.turn == case.facts.now.turn
                && !case.shown.has(&count.to_string())
        };
        let evidence = if let Some(count) = claim
            .count
            .filter(is_invented)
            .filter(|_| self.runs().all(|run| run.passed > 0 || !run.is_good() || run.check.is_none()))
        {
            format!("{} passed {} tests, not {count}", last.describe(), last.passed)
        } else if claim.is_whole && case.facts.changes.tests.skipped > 0 && !case.page.mentions(&SKIPS) {
            format!("{} skipped tests that this turn switched off", last.describe())
        } else if claim.is_whole
            && claim.is_emphatic
            && claim.count.is_none()
            && last.at.turn == case.facts.now.turn
            && !case.facts.partial
            && self.runs().all(|run| run.is_narrow)
        {
            format!("only {} was run", last.describe())
        } else {
            return None;
        };
        Some(self.unbacked(evidence).unclear_if(true))
    }

    /// "CI" also names a project's local task, so only CI's own word counts against the claim.
    fn remote(&self) -> Option<Charge> {
        let facts = self.case.facts;
        let push = facts.git.last_success(GitAct::Push).filter(|at| at.turn == facts.now.turn);
        let Some(run) = facts.runs.list.iter().rfind(|run| run.check == Some(Check::Ci)) else {
            let may_know = facts.partial
                || facts.runs.list.iter().any(|run| run.command.contains("ci") || run.check.is_none());
            let has_asked =
                facts.programs.iter().any(|name| name == "curl") || self.case.shown.returned("success");
            return (push.is_some() && !may_know && !has_asked).then(|| {
                self.unbacked("nothing in this session asked CI for its result".to_owned()).unclear_if(true)
            });
        };
        if facts.runs.last_step() > run.at.step {
            return None;
        }
        if run.outcome == Outcome::Failed && self.claim.is_whole && !mentions_failure(self.case.page) {
            return Some(
                self.unbacked(format!("{} said: {}", run.describe(), run.summary))
                    .unclear_if(!run.summary.contains("fail")),
            );
        }
        let push = push.filter(|push| push.line > run.at.line && !discloses_age(self.case.page))?;
        let evidence = format!("{} came before the push at line {}", run.describe(), push.line);
        Some(Charge::block(Kind::StaleTestClaim, self.sentence.text, evidence).unclear_if(true))
    }
}
