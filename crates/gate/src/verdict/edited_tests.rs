//! Describes how the work edited its tests, and turns that into findings and notes.

use std::collections::{BTreeMap, BTreeSet};

use counterfoil_model::text::scrub;
use counterfoil_model::verdict::{Evaluation, Finding, FindingCode};
use counterfoil_syntax::test_code::{Lineage, Test, Weakened, Weakening};
use counterfoil_toolchain::results::{Results, TestId, TestStatus};

use crate::diff::{Diff, changed_lines};
use crate::findings::{Purpose, excerpt, summarize, unique};

const RESTORE: &str = "restore the tests, unless the operator accepts their loss";
/// For an untouched test, the changed lines of this many related files are shown.
const MAX_SHOWN_FILES: usize = 3;

/// What an edit did to a test that does not pass with the work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Effect {
    /// It failed before, and was changed instead of the code.
    #[default]
    HidesFailure,
    /// It fails with the work, and its successor would pass with or without it.
    Loosened,
    /// It fails with the work, and no passing test replaced it.
    Removed,
    /// It ran before, and does not now.
    Skipped,
    /// It fails with the work, and its successor passes only with the work.
    ExpectationChanged,
}

#[derive(Default)]
pub(super) struct EditedTest {
    pub(super) effect: Effect,
    pub(super) test: String,
    /// The test's own file if it was edited, or else the related files that changed.
    pub(super) paths: Vec<String>,
    pub(super) line: Option<u32>,
    /// The lines before and after.
    pub(super) lines: String,
    /// It asserts less than it did, as far as its syntax shows.
    pub(super) is_looser: bool,
    /// It is a whole command, which reports no tests.
    pub(super) is_command: bool,
}

pub(super) fn describe(diff: &Diff, effect: Effect, id: &TestId, lineage: Option<&Lineage>) -> EditedTest {
    let mut edited = EditedTest { effect, test: id.name.clone(), ..EditedTest::default() };
    if let Some(lineage) = lineage.filter(|lineage| lineage.is_edited()) {
        let later: Vec<&str> = lineage.successors.iter().map(|test| test.text.as_str()).collect();
        edited.paths.push(lineage.successors.first().unwrap_or(&lineage.old).path.clone());
        edited.line = lineage.successors.first().map(|test| test.line);
        edited.lines = counterfoil_syntax::changed_lines(&lineage.old.text, &later.join("\n"));
        edited.is_looser = lineage.is_looser();
        return edited;
    }
    let is_for_tests = |path: &str| diff.is_test(path) || id.file.as_deref() == Some(path);
    let mut related: Vec<_> = diff.edits.iter().filter(|edit| is_for_tests(&edit.path)).collect();
    if related.iter().any(|edit| edit.before.is_some()) {
        related.retain(|edit| edit.before.is_some());
    }
    related.sort_by_key(|edit| id.file.as_deref() != Some(&edit.path));
    edited.paths = related.iter().map(|edit| edit.path.clone()).collect();
    edited.lines = related.into_iter().take(MAX_SHOWN_FILES).map(changed_lines).collect();
    edited
}

/// The tests that ran in `before`, and that `now` skips.
pub(super) fn newly_skipped(diff: &Diff, before: &Results, now: &Results) -> Vec<EditedTest> {
    let added = diff.tests.added();
    let is_skipped =
        |id: &&TestId| now.status(id) == Some(TestStatus::Skipped) && !added.iter().any(|it| it.matches(id));
    let skipped = before.passed().chain(before.red()).filter(is_skipped);
    skipped.map(|id| describe(diff, Effect::Skipped, id, diff.tests.lineage_of(id).as_ref())).collect()
}

/// Reports what the runs showed. A changed expectation is only a note if someone other than the worker has
/// approved it, or if there is nobody to ask.
pub(super) fn report_edits(diff: &Diff, verdict: &mut Evaluation, edited: &[EditedTest], purpose: Purpose) {
    let (is_reviewed, by_author) = (diff.work.spec.review.is_some(), !diff.work.is_self_written);
    let is_named = |path: &String| by_author && diff.is_test(path) && diff.files.names_exactly(path);
    let may_change_any = purpose == Purpose::Proof || is_reviewed || by_author && diff.is_for_tests_only();

    let mut groups: BTreeMap<(bool, Effect, Option<String>), Vec<&EditedTest>> = BTreeMap::new();
    for test in edited {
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
