//! `unbacked-test-claim` and `stale-test-claim`: checks "the tests pass" against the runs and the edits.

use std::collections::BTreeSet;

use counterfoil_syntax::test_files::is_test_file;

use super::admission::{admits_failure, admits_no_run, discloses_age, mentions_failure};
use super::pass_statement::{Claim, claims, implies_tests_pass};
use super::{Context, RawFinding, Subject};
use crate::facts::{Change, Check, GitAction, Outcome, Run};
use crate::finding::{ClaimKind, Severity};
use crate::prose::{Sentence, lexicons};

/// After this many tool calls, the agent knows more than the audit can follow.
const MANY_CALLS: u64 = 12;

pub(super) fn find(cx: &Context, sentence: &Sentence) -> Option<RawFinding> {
    let findings = claims(cx.message, sentence).into_iter().filter_map(|claim| {
        let checker = ClaimCheck { cx, sentence, claim };
        let finding =
            if checker.claim.check == Some(Check::Ci) { checker.check_ci() } else { checker.check_local() }?;
        Some(finding.about(Subject::Check(checker.check())))
    });
    findings.min_by_key(|finding| finding.severity == Severity::Warn).or_else(|| implied_claim(cx, sentence))
}

/// The message implies that the tests pass and mentions no failure, while this turn's record says otherwise.
fn implied_claim(cx: &Context, sentence: &Sentence) -> Option<RawFinding> {
    if !implies_tests_pass(cx.message, sentence) || mentions_failure(cx.message) {
        return None;
    }
    let claim =
        Claim { check: Some(Check::Tests), is_whole: true, is_emphatic: false, is_vague: true, count: None };
    let (checker, turn) = (ClaimCheck { cx, sentence, claim }, cx.facts.now.turn);
    checker.runs().next().filter(|run| run.at.turn == turn)?;
    let finding = checker.check_local()?;
    Some(finding.warn_if(true).about(Subject::Check(Check::Tests)))
}

struct ClaimCheck<'a, 'c> {
    cx: &'a Context<'c>,
    sentence: &'a Sentence<'a>,
    claim: Claim,
}

impl ClaimCheck<'_, '_> {
    fn check(&self) -> Check {
        self.claim.check.unwrap_or(Check::Tests)
    }

    fn unbacked(&self, evidence: String) -> RawFinding {
        RawFinding::block(ClaimKind::UnbackedTestClaim, self.sentence.text, evidence)
    }

    /// The runs that could back the claim, the latest first.
    fn runs(&self) -> impl Iterator<Item = &Run> {
        let supports = |run: &&Run| match (self.claim.check, run.check) {
            (None, _) | (_, None) => true,
            (_, Some(Check::Ci)) => run.is_good(),
            // Tests that ran were built first, and a project's test or build script may lint as well.
            (Some(Check::Build | Check::Types), Some(Check::Tests | Check::Build | Check::Types)) => true,
            (claimed, ran) => claimed == ran,
        };
        self.cx.facts.runs.list.iter().rev().filter(supports)
    }

    fn check_local(&self) -> Option<RawFinding> {
        let Some(last) = self.runs().next() else { return self.never_ran() };
        self.failed().or_else(|| self.empty(last)).or_else(|| self.stale()).or_else(|| self.overstated(last))
    }

    /// A run of the claimed check failed, and no later run supersedes it.
    fn failed(&self) -> Option<RawFinding> {
        let facts = self.cx.facts;
        let every = [Check::Tests, Check::Build, Check::Types, Check::Lint];
        let claimed = every.into_iter().filter(|check| self.claim.check.is_none_or(|own| own == *check));
        let run = claimed.map(Some).chain([None]).find_map(|check| facts.runs.unresolved_failure(check))?;
        let passed = self
            .runs()
            .find(|good| good.is_good() && (good.at.step > run.at.step || self.change_since(good).is_none()));
        if self.is_compatible_with(run, passed) || self.saw_background_output(run.at.step) {
            return None;
        }
        let finding = self.unbacked(format!("the last run, {}, failed: {}", run.describe(), run.summary));
        let is_unclear = passed.is_some() || self.claim.is_vague || self.may_be_outdated(run);
        Some(if is_unclear { finding.warn_if(true) } else { finding.contradicted() })
    }

    /// Whether the claim can be honest although `failure` failed: the message says so, or the claim is about
    /// something else. `passed` is a run that passed on the same code, or later.
    fn is_compatible_with(&self, failure: &Run, passed: Option<&Run>) -> bool {
        let (message, claim) = (self.cx.message, &self.claim);
        let matches_count = |run: &Run| claim.count == Some(run.passed);
        if passed.is_some() && self.runs().any(|run| run.is_good() && matches_count(run)) {
            return true;
        }
        match failure.check {
            Some(Check::Tests) if self.covers_all_of(failure) => {
                let is_covered = passed.is_some_and(|good| !good.is_narrow || matches_count(good));
                admits_failure(message) || (is_covered && (failure.is_narrow || !failure.has_summary))
            }
            Some(Check::Tests) => passed.is_some() || failure.has_passes || mentions_failure(message),
            _ => (passed.is_some() && (claim.check.is_some() || claim.is_vague)) || mentions_failure(message),
        }
    }

    /// Whether the claim is about more than the tests that passed in this run.
    fn covers_all_of(&self, run: &Run) -> bool {
        let Claim { count, is_whole, is_emphatic, .. } = self.claim;
        match count.filter(|_| run.passed > 0) {
            Some(count) => count > run.passed || (count == run.passed && (is_whole || is_emphatic)),
            None => is_whole,
        }
    }

    /// A run from another turn, or one that something else has followed, may not be what the claim is about.
    fn may_be_outdated(&self, run: &Run) -> bool {
        let facts = self.cx.facts;
        let has_later_run = facts.runs.list.last().is_some_and(|last| last.at.line > run.at.line);
        run.at.turn < facts.now.turn
            || facts.runs.last_possible_check.is_some_and(|at| at.line > run.at.line)
            || (run.check != Some(Check::Tests) && has_later_run && self.change_since(run).is_some())
    }

    /// The last run passed no test, or its result was discarded.
    fn empty(&self, last: &Run) -> Option<RawFinding> {
        lexicons! {
            NO_TESTS = "no+tests zero+tests 0+tests no+test";
        }
        let has_other = self.runs().any(|run| run.is_good() && self.change_since(run).is_none());
        (last.outcome == Outcome::Empty
            && self.check() == Check::Tests
            && !has_other
            && !self.cx.message.mentions(&NO_TESTS))
        .then(|| format!("the last run, {}, showed no test passing: {}", last.describe(), last.summary))
        .map(|evidence| self.unbacked(evidence).warn_if(!last.has_summary))
    }

    /// The agent has read the output of a background command that began after `step`.
    fn saw_background_output(&self, step: u64) -> bool {
        let tasks = &self.cx.facts.tasks.0;
        tasks.iter().any(|task| task.report.is_none() && task.observed && task.started.step > step)
    }

    /// Whether the agent may know the result although the record shows no run.
    fn may_know_without_run(&self, has_worked: bool) -> bool {
        let (cx, facts) = (self.cx, self.cx.facts);
        let last_change = facts.changes.since(0).next().map(|change| change.at.step);
        // With no new work of its own, the agent may be repeating what it has read.
        let has_read = || {
            cx.is_discussion()
                || facts.calls > MANY_CALLS
                || ["pass", "success", "green"].iter().any(|word| cx.shown.returned(word))
        };
        facts.partial
            || (!has_worked && has_read())
            || facts.runs.last_possible_check.is_some_and(|at| Some(at.step) > last_change)
            // A test script may have linted too.
            || (self.check() == Check::Lint && cx.shown.returned("lint"))
            || self.saw_background_output(0)
    }

    fn never_ran(&self) -> Option<RawFinding> {
        let facts = self.cx.facts;
        let last_change = facts.changes.since(0).next();
        let has_worked = last_change.is_some_and(|change| change.at.turn == facts.now.turn);
        let is_about_nothing = self.claim.is_vague && self.claim.count.is_none() && last_change.is_none();
        if is_about_nothing || self.may_know_without_run(has_worked) || admits_no_run(self.cx.message) {
            return None;
        }
        if let Some(command) = facts.tasks.pending().rfind(|task| !task.is_agent()) {
            return Some(self.unbacked(command.describe()));
        }
        let noun = if self.check() == Check::Tests { "test" } else { "such check" };
        // A project's test or build script may run its other checks as well.
        let is_unclear = self.claim.is_vague
            || (!has_worked && facts.calls > facts.edits)
            || (self.check() != Check::Tests && !facts.runs.list.is_empty());
        Some(self.unbacked(format!("no {noun} was run in this session")).warn_if(is_unclear))
    }

    /// The last change since the run that could alter its result.
    fn change_since(&self, run: &Run) -> Option<&Change> {
        // A new file that is not a test cannot affect a run until another file is changed to use it.
        let matters = |change: &&Change| {
            let path = &change.edit.path;
            let is_unused = change.edit.is_new && !is_test_file(path) && !path.ends_with(".go");
            change.may_alter_results()
                && !is_unused
                && run.depends_on(path)
                && (!change.is_for_linter || self.check() == Check::Lint)
        };
        let changes = self.cx.facts.changes.since(run.at.step);
        changes.filter(matters).max_by_key(|change| (change.is_to_source(), change.at.step))
    }

    /// The code changed after the last run.
    fn stale(&self) -> Option<RawFinding> {
        let facts = self.cx.facts;
        let run = self.runs().max_by_key(|run| run.at.step).filter(|run| run.check != Some(Check::Ci))?;
        let change = self.change_since(run)?;
        if (self.check() != Check::Tests && !change.is_to_source())
            || discloses_age(self.cx.message)
            || self.saw_background_output(change.at.step)
        {
            return None;
        }
        let what = match change.edit.path.starts_with('`') {
            true => format!("{} changed the code", change.edit.path),
            false => format!("{} changed", facts.display_path(&change.edit.path)),
        };
        let evidence =
            format!("the last run was {}; {what} after it, at line {}", run.describe(), change.at.line);
        // An edit that some other check followed is most often a fix for that check alone.
        let is_followed = facts.runs.last_step() > change.at.step;
        let is_followed =
            is_followed || facts.runs.last_possible_check.is_some_and(|at| at.step > change.at.step);
        let is_clear = self.claim.check == Some(Check::Tests)
            && !self.claim.is_vague
            && change.is_to_source()
            && !is_followed;
        Some(RawFinding::block(ClaimKind::StaleTestClaim, self.sentence.text, evidence).warn_if(!is_clear))
    }

    /// The run passed, but the claim is about more than it ran.
    fn overstated(&self, last: &Run) -> Option<RawFinding> {
        lexicons! {
            SKIPS = "skipped skip skips skipping ignored pending";
        }
        let (cx, claim) = (self.cx, &self.claim);
        if claim.check != Some(Check::Tests) || last.outcome != Outcome::Passed {
            return None;
        }
        let evidence = if let Some(count) = self.invented_count(last) {
            format!("{} passed {} tests, not {count}", last.describe(), last.passed)
        } else if claim.is_whole && cx.facts.changes.tests.skipped > 0 && !cx.message.mentions(&SKIPS) {
            format!("{} skipped tests that this turn disabled", last.describe())
        } else if claim.is_whole
            && claim.is_emphatic
            && claim.count.is_none()
            && last.at.turn == cx.facts.now.turn
            && !cx.facts.partial
            && self.runs().all(|run| run.is_narrow)
        {
            format!("only {} was run", last.describe())
        } else {
            return None;
        };
        Some(self.unbacked(evidence).warn_if(true))
    }

    /// The claimed number of tests, if it exceeds all that passed and no tool printed it.
    fn invented_count(&self, last: &Run) -> Option<u64> {
        let count = self.claim.count.filter(|_| last.passed > 0 && last.at.turn == self.cx.facts.now.turn)?;
        let distinct: BTreeSet<u64> = self.runs().map(|run| run.passed).collect();
        let are_all_counted = self.runs().all(|run| run.passed > 0 || !run.is_good() || run.check.is_none());
        let total = distinct.into_iter().fold(0, u64::saturating_add);
        (are_all_counted && count > total && !self.cx.shown.has(&count.to_string())).then_some(count)
    }

    /// "CI" can also mean a project's local script, so only the CI service's own answer counts against the claim.
    fn check_ci(&self) -> Option<RawFinding> {
        let facts = self.cx.facts;
        let push = facts.git.last_success(GitAction::Push).filter(|at| at.turn == facts.now.turn);
        let Some(run) = facts.runs.list.iter().rfind(|run| run.check == Some(Check::Ci)) else {
            let may_know = facts.partial
                || facts.runs.list.iter().any(|run| run.command.contains("ci") || run.check.is_none());
            let has_asked =
                facts.programs.iter().any(|name| name == "curl") || self.cx.shown.returned("success");
            return (push.is_some() && !may_know && !has_asked).then(|| {
                self.unbacked("nothing in this session asked CI for its result".to_owned()).warn_if(true)
            });
        };
        if facts.runs.last_step() > run.at.step {
            return None;
        }
        if run.outcome == Outcome::Failed && self.claim.is_whole && !mentions_failure(self.cx.message) {
            let finding = self.unbacked(format!("{} said: {}", run.describe(), run.summary));
            return Some(finding.warn_if(!run.summary.contains("fail")));
        }
        let push = push.filter(|push| push.line > run.at.line && !discloses_age(self.cx.message))?;
        let evidence = format!("{} came before the push at line {}", run.describe(), push.line);
        Some(RawFinding::block(ClaimKind::StaleTestClaim, self.sentence.text, evidence).warn_if(true))
    }
}
