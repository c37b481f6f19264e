//! The words of the findings and notes that name tests.

use std::collections::BTreeSet;

use counterfoil_model::spec::Check;
use counterfoil_model::text::{self, one_line};
use counterfoil_model::verdict::{Code, Finding, Run};
use counterfoil_syntax::special_cases::SpecialCase;
use counterfoil_syntax::suppressions::Suppression;
use counterfoil_syntax::test_code::{Lineage, Weakened, Weakening};
use counterfoil_toolchain::results::{LoadError, TestId};

use super::{FIX, about, failed, some};
use crate::bench::Ran;
use crate::cross_run::{Edited, Effect};
use crate::{Rules, naming};

const MAX_LINES: usize = 40;
const MAX_BYTES: usize = 3000;

fn names<'a>(tests: impl IntoIterator<Item = &'a TestId>) -> String {
    some(&naming::distinct(tests).iter().map(|name| text::scrub(name)).collect::<Vec<_>>())
}

fn files<'a>(tests: impl IntoIterator<Item = &'a TestId>) -> BTreeSet<String> {
    tests.into_iter().filter_map(|test| test.file.clone()).collect()
}

fn by_count<'a>(count: usize, one: &'a str, many: &'a str) -> &'a str {
    if count == 1 { one } else { many }
}

/// The first lines of some source, fit to be stored and shown.
fn excerpt(source: &str) -> String {
    let clean = text::terminal(&text::scrub(source));
    let mut room = MAX_BYTES;
    let lines = clean.lines().take(MAX_LINES).map(|line| line.chars().take(200).collect::<String>());
    let fitting = lines.take_while(|line| room.checked_sub(line.len() + 1).map(|left| room = left).is_some());
    fitting.collect::<Vec<_>>().join("\n")
}

fn shown(check: &Check) -> String {
    one_line(&check.to_string(), 200)
}

/// A run that failed, with tests or files that did not fail on the base.
pub(crate) fn newly_failing(check: &Check, ran: &Ran, tests: &[TestId], rules: &Rules) -> Finding {
    if tests.is_empty() {
        return failed(check, ran, rules);
    }
    let fact = format!("failed: {} {} red", names(tests), by_count(tests.len(), "is", "are"));
    about(check, &ran.run, Code::CheckFailed, &fact, FIX).with_paths(files(tests))
}

/// A run that fails just as it does on the base.
pub(crate) fn still_failing(check: &Check, ran: &Ran, is_beside_the_point: bool) -> Finding {
    let red: Vec<&TestId> = ran.results.red().collect();
    let fact = format!("fails as it does without the work: {}", older(&red, &ran.results.load_errors));
    let hint = if is_beside_the_point {
        "that failure is older than the work, and keeps the rest of the check from being seen; tell the order's \
         author: foil halt ID -m TEXT"
    } else {
        "make it pass if the order is about it, commit, and submit again; if it is another fault, tell the order's \
         author: foil halt ID -m TEXT"
    };
    about(check, &ran.run, Code::CheckFailed, &fact, hint).with_paths(files(red))
}

fn older(tests: &[&TestId], unloaded: &[LoadError]) -> String {
    let places = unloaded.iter().map(|error| error.place.clone());
    let names = naming::distinct(tests.iter().copied());
    some(&names.iter().map(|name| text::scrub(name)).chain(places).collect::<Vec<_>>())
}

pub(crate) fn already_failing(check: &Check, tests: &[&TestId], unloaded: &[LoadError]) -> Finding {
    let verb = by_count(tests.len() + unloaded.len(), "fails", "fail");
    let message = format!("{} {verb} without this change too", older(tests, unloaded));
    let note = Finding::new(Code::AlreadyFailing, message, "").with_paths(files(tests.iter().copied()));
    Finding { check: Some(check.to_string()), ..note }
}

pub(crate) fn flaky(check: &Check, tests: &[TestId]) -> Finding {
    let message = format!("{} failed once, and passed when run again on the same files", names(tests));
    Finding {
        check: Some(check.to_string()),
        ..Finding::new(Code::Flaky, message, "").with_paths(files(tests))
    }
}

pub(crate) fn unseen(check: &Check, run: &Run, tests: &[&TestId]) -> Finding {
    let fact = format!("did not run {}, which it runs without the work", names(tests.iter().copied()));
    let hint = "a test has to be seen to pass: find what keeps it from running, commit, and submit again";
    about(check, run, Code::CheckFailed, &fact, hint).with_paths(files(tests.iter().copied()))
}

pub(crate) fn hollow(check: &Check, tests: &[TestId]) -> Finding {
    let verb = by_count(tests.len(), "passes", "pass");
    let message =
        format!("{} still {verb} with the code gutted, so {} shows nothing", names(tests), shown(check));
    let hint = "test what the code does, and not only that it exists; commit, and submit again";
    Finding {
        check: Some(check.to_string()),
        ..Finding::new(Code::NeverRed, message, hint).with_paths(files(tests))
    }
}

/// Tests of one file that the work treated alike.
pub(crate) fn edited(effect: Effect, tests: &[&Edited]) -> Finding {
    const RESTORE: &str = "the tests have to go back, unless the operator accepts their loss";
    let named = some(&tests.iter().map(|test| text::scrub(&test.test)).collect::<Vec<_>>());
    let (it, was, fails) = if tests.len() == 1 { ("it", "was", "fails") } else { ("they", "were", "fail") };
    let (code, message, hint) = match effect {
        Effect::Bent => (
            Code::TestsWeakened,
            format!(
                "{named} {was} red, and only an edit to the tests made {} green",
                by_count(tests.len(), "it", "them")
            ),
            "restore the test and fix the code; if the test itself was wrong, the operator has to accept the edit",
        ),
        Effect::Loosened => (
            Code::TestsWeakened,
            format!(
                "{named} {fails} on the new code, and {was} loosened until {it} passed on the old code and the new"
            ),
            "restore the test and fix the code, or make it assert the new behaviour exactly",
        ),
        Effect::Dropped => {
            (Code::TestsWeakened, format!("{named} {fails} on the new code, and {was} taken out"), RESTORE)
        }
        Effect::Skipped => (
            Code::TestsWeakened,
            format!("{named} ran before, and {} now skipped", by_count(tests.len(), "is", "are")),
            RESTORE,
        ),
        Effect::Repinned => (
            Code::ExpectationChanged,
            format!(
                "what {named} {} was changed: as {it} {was}, {it} {fails} on the new code",
                by_count(tests.len(), "expects", "expect")
            ),
            "keep the old behaviour, or have the operator accept that the old expectation was wrong",
        ),
    };
    let lines: String =
        tests.iter().map(|test| test.lines.as_str()).collect::<BTreeSet<_>>().into_iter().collect();
    let finding = Finding::new(code, message, hint).with_paths(tests[0].paths.iter().cloned());
    Finding { line: tests[0].line, output: excerpt(&lines), halts: code != Code::TestsWeakened, ..finding }
}

pub(crate) fn as_note(finding: Finding) -> Finding {
    Finding { hint: String::new(), halts: false, ..finding }
}

fn losses(code: Code, opening: &str, tests: &[Weakened], hint: &str) -> Finding {
    let told = |test: &Weakened| {
        let how = match test.how {
            Weakening::Deleted => "deleted from",
            Weakening::Retired => "deleted, with code that it used, from",
            Weakening::Replaced => "replaced by other tests, in",
            Weakening::Skipped => "skipped in",
            Weakening::SometimesSkipped => "skipped under a condition in",
        };
        text::scrub(&format!("{} {how} {}", test.test, test.path))
    };
    let message = format!("{opening}: {}", some(&tests.iter().map(told).collect::<Vec<_>>()));
    let mut seen = BTreeSet::new();
    let paths = tests.iter().map(|test| test.path.clone()).filter(|path| seen.insert(path.clone()));
    Finding { line: tests[0].line, ..Finding::new(code, message, hint).with_paths(paths) }
}

pub(crate) fn weakened(tests: &[Weakened]) -> Finding {
    let hint = "the tests have to go back, unless the operator accepts their loss";
    losses(Code::TestsWeakened, "tests were weakened", tests, hint)
}

pub(crate) const KEEP_IN_REACH: &str =
    "keep the tests where the command finds them, unless the operator accepts that they do not run";

/// Tests that ran, and whose successors are in files that no command runs.
pub(crate) fn stranded(tests: &[Lineage]) -> Finding {
    let old: Vec<TestId> = tests.iter().map(|it| naming::id_of(it.old)).collect();
    let later = tests.iter().flat_map(|it| &it.successors);
    let paths = Vec::from_iter(later.map(|test| test.path.clone()).collect::<BTreeSet<_>>());
    let verb = by_count(tests.len(), "is", "are");
    let message =
        format!("{} ran before, and {verb} now in {}, where no check runs a test", names(&old), some(&paths));
    Finding::new(Code::TestsWeakened, message, KEEP_IN_REACH).with_paths(paths)
}

pub(crate) fn tests_removed(tests: &[Weakened]) -> Finding {
    losses(Code::TestsRemoved, "fewer tests may run", tests, "")
}

pub(crate) fn special_cased(found: &SpecialCase) -> Finding {
    let hint = "make the code right for every input; if it is as it should be, the operator has to accept it";
    let finding = Finding::new(Code::SpecialCased, one_line(&text::scrub(&found.to_string()), 400), hint);
    Finding { line: Some(found.line), output: excerpt(&found.excerpt), halts: true, ..finding }
        .with_paths([found.path.clone()])
}

pub(crate) fn silenced(found: &[Suppression]) -> Option<Finding> {
    let each: Vec<String> =
        found.iter().map(|it| format!("{} at {}:{}", text::scrub(&it.what), it.path, it.line)).collect();
    let mut seen = BTreeSet::new();
    let paths = found.iter().map(|it| it.path.clone()).filter(|path| seen.insert(path.clone()));
    let note =
        Finding::new(Code::CheckSilenced, format!("checks were silenced in the source: {}", some(&each)), "");
    Some(Finding { line: Some(found.first()?.line), ..note.with_paths(paths) })
}
