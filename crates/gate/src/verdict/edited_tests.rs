//! Turns what the runs and the source show about edited tests into findings and notes.

use std::collections::{BTreeMap, HashSet};

use counterfoil_model::verdict::{Evaluation, Finding};
use counterfoil_syntax::test_code::{Test, Weakened, Weakening};
use counterfoil_toolchain::results::TestId;

use crate::diff::{Diff, EditedTest, Effect};
use crate::findings::{self, Purpose};

/// Reports what the runs showed. A changed expectation is only a note if someone other than the worker vouches
/// for it, or if there is nobody to ask.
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
        let finding = findings::edited(effect, &tests);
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
    verdict.findings.extend(findings::weakened(&serious));
    verdict.notes.extend(findings::tests_removed(&mild));
}
