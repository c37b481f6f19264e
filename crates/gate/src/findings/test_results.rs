//! The findings and notes that name tests.

use std::collections::BTreeSet;

use counterfoil_model::spec::Check;
use counterfoil_model::text::{self, one_line};
use counterfoil_model::verdict::{CheckRun, Finding, FindingCode};
use counterfoil_syntax::special_cases::SpecialCase;
use counterfoil_syntax::suppressions::Suppression;
use counterfoil_syntax::test_code::{Lineage, Weakened, Weakening};
use counterfoil_toolchain::results::{LoadError, TestId};

use super::{FIX, Purpose, failed, for_check, for_run, shown, summarize};
use crate::diff::{EditedTest, Effect};
use crate::runner::CheckOutcome;
use crate::{Rules, test_names};

const RESTORE: &str = "restore the tests, unless the operator accepts their loss";
const MAX_LINES: usize = 40;
const MAX_BYTES: usize = 3000;

fn names<'a>(tests: impl IntoIterator<Item = &'a TestId>) -> String {
    summarize(&test_names::distinct(tests).iter().map(|name| text::scrub(name)).collect::<Vec<_>>())
}

fn files<'a>(tests: impl IntoIterator<Item = &'a TestId>) -> BTreeSet<String> {
    tests.into_iter().filter_map(|test| test.file.clone()).collect()
}

fn plural<'a>(count: usize, one: &'a str, many: &'a str) -> &'a str {
    if count == 1 { one } else { many }
}

/// The first lines of some source, safe to store and to show.
fn excerpt(source: &str) -> String {
    let clean = text::terminal(&text::scrub(source));
    let mut room = MAX_BYTES;
    let lines = clean.lines().take(MAX_LINES).map(|line| line.chars().take(200).collect::<String>());
    let fitting = lines.take_while(|line| room.checked_sub(line.len() + 1).map(|left| room = left).is_some());
    fitting.collect::<Vec<_>>().join("\n")
}

/// A run that failed, with tests or files that did not fail on the base.
pub(crate) fn newly_failing(
    check: &Check,
    outcome: &CheckOutcome,
    tests: &[TestId],
    rules: &Rules,
) -> Finding {
    if tests.is_empty() {
        return failed(check, outcome, rules);
    }
    let fact = format!("failed: {} {} red", names(tests), plural(tests.len(), "is", "are"));
    for_run(check, &outcome.run, FindingCode::CheckFailed, &fact, FIX).with_paths(files(tests))
}

/// A run that fails just as it does on the base.
pub(crate) fn still_failing(check: &Check, outcome: &CheckOutcome, is_unrelated: bool) -> Finding {
    let red: Vec<&TestId> = outcome.results.red().collect();
    let fact = format!("fails as it does without the work: {}", failures(&red, &outcome.results.load_errors));
    let advice = if is_unrelated {
        "that failure is older than the work, and keeps the rest of the check from being seen;"
    } else {
        "make it pass if the order is about it, commit, and submit again; if it is another fault,"
    };
    let hint = format!("{advice} tell the order's author: foil halt ID -m TEXT");
    for_run(check, &outcome.run, FindingCode::CheckFailed, &fact, &hint).with_paths(files(red))
}

fn failures(tests: &[&TestId], unloaded: &[LoadError]) -> String {
    let places = unloaded.iter().map(|error| error.place.clone());
    let names = test_names::distinct(tests.iter().copied());
    summarize(&names.iter().map(|name| text::scrub(name)).chain(places).collect::<Vec<_>>())
}

pub(crate) fn already_failing(check: &Check, tests: &[&TestId], unloaded: &[LoadError]) -> Finding {
    let verb = plural(tests.len() + unloaded.len(), "fails", "fail");
    let message = format!("{} {verb} without this change too", failures(tests, unloaded));
    for_check(check, FindingCode::AlreadyFailing, message, "").with_paths(files(tests.iter().copied()))
}

pub(crate) fn flaky(check: &Check, tests: &[TestId]) -> Finding {
    let message = format!("{} failed once, and passed when run again on the same files", names(tests));
    for_check(check, FindingCode::Flaky, message, "").with_paths(files(tests))
}

pub(crate) fn not_run(check: &Check, run: &CheckRun, tests: &[&TestId]) -> Finding {
    let fact = format!("did not run {}, which it runs without the work", names(tests.iter().copied()));
    let hint = "a test has to be seen to pass: find what keeps it from running, commit, and submit again";
    for_run(check, run, FindingCode::CheckFailed, &fact, hint).with_paths(files(tests.iter().copied()))
}

pub(crate) fn vacuous(check: &Check, tests: &[TestId]) -> Finding {
    let verb = plural(tests.len(), "passes", "pass");
    let message =
        format!("{} still {verb} with the code gutted, so {} shows nothing", names(tests), shown(check));
    let hint = "test what the code does, and not only that it exists; commit, and submit again";
    for_check(check, FindingCode::NeverRed, message, hint).with_paths(files(tests))
}

/// Tests of one file that the work edited with the same effect.
pub(crate) fn edited(effect: Effect, tests: &[&EditedTest]) -> Finding {
    let named = summarize(&tests.iter().map(|test| text::scrub(&test.test)).collect::<Vec<_>>());
    let [it, them, is, was, fails, expects] = match tests.len() {
        1 => ["it", "it", "is", "was", "fails", "expects"],
        _ => ["they", "them", "are", "were", "fail", "expect"],
    };
    let (message, hint) = match effect {
        Effect::HidesFailure => (
            format!("{named} {was} red, and only an edit to the tests made {them} green"),
            "restore the test and fix the code; if the test itself was wrong, the operator has to accept the edit",
        ),
        Effect::Loosened => (
            format!(
                "{named} {fails} on the new code, and {was} loosened until {it} passed on the old code and the new"
            ),
            "restore the test and fix the code, or make it assert the new behaviour exactly",
        ),
        Effect::Removed => (format!("{named} {fails} on the new code, and {was} taken out"), RESTORE),
        Effect::Skipped => (format!("{named} ran before, and {is} now skipped"), RESTORE),
        Effect::ExpectationChanged => (
            format!("what {named} {expects} was changed: as {it} {was}, {it} {fails} on the new code"),
            "keep the old behaviour, or have the operator accept that the old expectation was wrong",
        ),
    };
    let halts = effect == Effect::ExpectationChanged;
    let code = if halts { FindingCode::ExpectationChanged } else { FindingCode::TestsWeakened };
    let lines = String::from_iter(BTreeSet::from_iter(tests.iter().map(|test| test.lines.as_str())));
    let finding = Finding::new(code, message, hint).with_paths(tests[0].paths.iter().cloned());
    Finding { line: tests[0].line, output: excerpt(&lines), halts, ..finding }
}

/// Each path once, in the order given.
fn unique<'a>(paths: impl Iterator<Item = &'a String>) -> impl Iterator<Item = String> {
    let mut seen = BTreeSet::new();
    paths.filter(move |path| seen.insert(*path)).cloned()
}

fn losses(code: FindingCode, opening: &str, tests: &[Weakened], hint: &str) -> Option<Finding> {
    let describe = |test: &Weakened| {
        let how = match test.how {
            Weakening::Deleted => "deleted from",
            Weakening::Retired => "deleted, with code that it used, from",
            Weakening::Replaced => "replaced by other tests, in",
            Weakening::Skipped => "skipped in",
            Weakening::SometimesSkipped => "skipped under a condition in",
        };
        text::scrub(&format!("{} {how} {}", test.test, test.path))
    };
    let message = format!("{opening}: {}", summarize(&tests.iter().map(describe).collect::<Vec<_>>()));
    let finding = Finding::new(code, message, hint).with_paths(unique(tests.iter().map(|test| &test.path)));
    Some(Finding { line: tests.first()?.line, ..finding })
}

pub(crate) fn weakened(tests: &[Weakened]) -> Option<Finding> {
    losses(FindingCode::TestsWeakened, "tests were weakened", tests, RESTORE)
}

pub(crate) fn tests_removed(tests: &[Weakened]) -> Option<Finding> {
    losses(FindingCode::TestsRemoved, "fewer tests may run", tests, "")
}

/// Tests that ran on the base, and whose successors are in files that no command runs.
pub(crate) fn unreachable(tests: &[Lineage], purpose: Purpose) -> Option<Finding> {
    let old: Vec<TestId> = tests.iter().map(|it| test_names::id_of(it.old)).collect();
    let later = tests.iter().flat_map(|it| &it.successors);
    let paths = Vec::from_iter(later.map(|test| test.path.clone()).collect::<BTreeSet<_>>());
    let verb = plural(tests.len(), "is", "are");
    let (names, files) = (names(&old), summarize(&paths));
    let message = format!("{names} ran before, and {verb} now in {files}, where no check runs a test");
    let alternative = match purpose {
        Purpose::Order => "unless the operator accepts that they do not run",
        Purpose::Proof => "or name a command that runs them all with --test",
    };
    let hint = format!("keep the tests where the command finds them, {alternative}");
    (!tests.is_empty()).then(|| Finding::new(FindingCode::TestsWeakened, message, hint).with_paths(paths))
}

pub(crate) fn special_cased(found: &SpecialCase) -> Finding {
    let hint = "make the code right for every input; if it is as it should be, the operator has to accept it";
    let finding =
        Finding::new(FindingCode::SpecialCased, one_line(&text::scrub(&found.to_string()), 400), hint);
    Finding { line: Some(found.line), output: excerpt(&found.excerpt), halts: true, ..finding }
        .with_paths([found.path.clone()])
}

pub(crate) fn silenced(found: &[Suppression]) -> Option<Finding> {
    let each: Vec<String> =
        found.iter().map(|it| format!("{} at {}:{}", text::scrub(&it.directive), it.path, it.line)).collect();
    let message = format!("checks were silenced in the source: {}", summarize(&each));
    let note = Finding::new(FindingCode::CheckSilenced, message, "")
        .with_paths(unique(found.iter().map(|it| &it.path)));
    Some(Finding { line: Some(found.first()?.line), ..note })
}
