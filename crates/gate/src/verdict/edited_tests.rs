//! Turns what the runs and the source show about edited tests into findings and notes.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use counterfoil_model::text::scrub;
use counterfoil_model::verdict::{Evaluation, Finding, FindingCode};
use counterfoil_syntax::test_code::{Test, Weakened, Weakening};
use counterfoil_toolchain::results::TestId;

use crate::diff::{Diff, EditedTest, Effect};
use crate::findings::{Purpose, excerpt, summarize, unique};

const RESTORE: &str = "restore the tests, unless the operator accepts their loss";

/// Reports what the runs showed. A changed expectation is only a note if someone other than the worker has
/// approved it, or if there is nobody to ask.
pub(super) fn report_edits(
    diff: &Diff,
    verdict: &mut Evaluation,
    edited: &mut Vec<EditedTest>,
    purpose: Purpose,
) {
    let mut seen = HashSet::new();
    edited.sort_by_key(|test| test.effect);
    edited.retain(|test| seen.insert((test.test.clone(), test.paths.first().cloned())));
    let (is_reviewed, by_author) = (diff.work.spec.review.is_some(), !diff.work.is_self_written);
    let is_named = |path: &String| by_author && diff.is_test(path) && diff.files.names_exactly(path);
    let may_change_any = purpose == Purpose::Proof || is_reviewed || by_author && diff.is_for_tests_only();

    let mut groups: BTreeMap<(bool, Effect, Option<String>), Vec<&EditedTest>> = BTreeMap::new();
    for test in edited.iter() {
        let are_named = !test.paths.is_empty() && test.paths.iter().all(is_named);
        let (effect, is_note) = match test.effect {
            Effect::ExpectationChanged => (Effect::ExpectationChanged, may_change_any || are_named),
            Effect::HidesFailure if diff.is_for_tests_only() && !test.is_looser => {
                (Effect::ExpectationChanged, by_author || is_reviewed)
            }
            // The script is the check itself, which its author has allowed to change.
            Effect::HidesFailure if test.is_command && are_named => (Effect::ExpectationChanged, true),
            effect => (effect, false),
        };
        groups.entry((is_note, effect, test.paths.first().cloned())).or_default().push(test);
    }
    for ((is_note, effect, _), tests) in groups {
        let finding = edit_finding(effect, &tests);
        if is_note {
            verdict.notes.push(Finding { hint: String::new(), halts: false, ..finding });
        } else {
            verdict.findings.push(finding);
        }
    }
}

/// Reports the tests that the source shows to be removed or skipped, other than the `edited` ones.
pub(super) fn report_losses(
    diff: &Diff,
    verdict: &mut Evaluation,
    edited: &[EditedTest],
    passed: &[&TestId],
    replaced: &[&Test],
) {
    let mut losses = diff.tests.weakened(replaced);
    losses.retain(|lost| edited.iter().all(|test| test.test != lost.test));
    let is_same = |id: &TestId, lost: &Weakened| {
        id.name == lost.test && id.file.as_ref().is_none_or(|it| *it == lost.path)
    };
    let (mild, serious): (Vec<_>, Vec<_>) = losses.into_iter().partition(|lost| match lost.how {
        Weakening::Retired | Weakening::Replaced => true,
        Weakening::SometimesSkipped => passed.iter().any(|id| is_same(id, lost)),
        Weakening::Deleted | Weakening::Skipped => false,
    });
    verdict.findings.extend(loss_finding(
        FindingCode::TestsWeakened,
        "tests were weakened",
        &serious,
        RESTORE,
    ));
    verdict.notes.extend(loss_finding(FindingCode::TestsRemoved, "fewer tests may run", &mild, ""));
}

/// Tests of one file that the work edited with the same effect.
fn edit_finding(effect: Effect, tests: &[&EditedTest]) -> Finding {
    let named = summarize(tests.iter().map(|test| scrub(&test.test)));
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
        Effect::Removed => (format!("{named} {fails} on the new code, and {was} removed"), RESTORE),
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

fn loss_finding(code: FindingCode, opening: &str, tests: &[Weakened], hint: &str) -> Option<Finding> {
    let describe = |test: &Weakened| {
        let how = match test.how {
            Weakening::Deleted => "deleted from",
            Weakening::Retired => "deleted, with code that it used, from",
            Weakening::Replaced => "replaced by other tests, in",
            Weakening::Skipped => "skipped in",
            Weakening::SometimesSkipped => "skipped under a condition in",
        };
        scrub(&format!("{} {how} {}", test.test, test.path))
    };
    let message = format!("{opening}: {}", summarize(tests.iter().map(describe)));
    let finding = Finding::new(code, message, hint).with_paths(unique(tests.iter().map(|test| &test.path)));
    Some(Finding { line: tests.first()?.line, ..finding })
}
