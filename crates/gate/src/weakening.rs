//! Turns what the runs and the source show about edited tests into findings and notes.

use std::collections::{BTreeMap, HashSet};

use counterfoil_model::verdict::Judgement;
use counterfoil_syntax::test_code::{Lineage, Test, Weakened, Weakening};
use counterfoil_toolchain::results::{Results, TestId, TestStatus};

use crate::cross_run::{Edited, Effect};
use crate::difference::Difference;
use crate::findings;

/// Of the files beside an untouched test, so many have their changed lines shown.
const MAX_SHOWN_FILES: usize = 3;

impl Difference<'_> {
    pub(crate) fn describe(&self, effect: Effect, id: &TestId, lineage: Option<&Lineage>) -> Edited {
        let mut edited = Edited {
            effect,
            test: id.name.clone(),
            paths: Vec::new(),
            line: None,
            lines: String::new(),
            is_looser: false,
            is_command: false,
        };
        if let Some(lineage) = lineage.filter(|lineage| lineage.is_edited()) {
            let later: Vec<&str> = lineage.successors.iter().map(|test| test.text.as_str()).collect();
            edited.paths.push(lineage.successors.first().unwrap_or(&lineage.old).path.clone());
            edited.line = lineage.successors.first().map(|test| test.line);
            edited.lines = counterfoil_syntax::changed_lines(&lineage.old.text, &later.join("\n"));
            edited.is_looser = lineage.is_looser();
            return edited;
        }
        let is_for_tests = |path: &str| self.is_test(path) || id.file.as_deref() == Some(path);
        let mut beside: Vec<_> = self.edits.iter().filter(|edit| is_for_tests(&edit.path)).collect();
        if beside.iter().any(|edit| edit.before.is_some()) {
            beside.retain(|edit| edit.before.is_some());
        }
        beside.sort_by_key(|edit| id.file.as_deref() != Some(&edit.path));
        edited.paths = beside.iter().map(|edit| edit.path.clone()).collect();
        for edit in beside.into_iter().take(MAX_SHOWN_FILES) {
            let [before, after] = [&edit.before, &edit.after]
                .map(|side| String::from_utf8_lossy(side.as_deref().unwrap_or_default()));
            edited.lines += &counterfoil_syntax::changed_lines(&before, &after);
        }
        edited
    }

    /// The tests that ran in `before`, and that `now` skips.
    pub(crate) fn newly_skipped(&self, before: &Results, now: &Results) -> Vec<Edited> {
        let added = self.tests.added();
        let ran = before.passed().chain(before.red());
        let skipped = ran.filter(|id| {
            now.status(id) == Some(TestStatus::Skipped) && !added.iter().any(|test| test.matches(id))
        });
        skipped.map(|id| self.describe(Effect::Skipped, id, self.tests.lineage_of(id).as_ref())).collect()
    }

    /// Whether the order allows nothing but tests to change.
    pub(crate) fn is_for_tests_only(&self) -> bool {
        let is_test = |pattern: &String| {
            let example = pattern.trim_end_matches('/').replace("**", "x").replace(['*', '?'], "x");
            counterfoil_syntax::test_files::is_test_file(&example)
                || counterfoil_syntax::test_files::is_test_file(&format!("{example}/x"))
        };
        !self.work.spec.is_research() && self.work.spec.files.iter().all(is_test)
    }

    /// `passed` holds the tests that were seen to pass, and `replaced` those that others took over from.
    /// With `is_advisory`, nobody can be asked
    /// whether an old expectation was wrong, so a changed one is a note.
    pub(crate) fn judge_edits(
        &self,
        verdict: &mut Judgement,
        mut edited: Vec<Edited>,
        (passed, replaced): (&[&TestId], &[&Test]),
        is_advisory: bool,
    ) {
        let mut seen = HashSet::new();
        edited.sort_by_key(|test| test.effect);
        edited.retain(|test| seen.insert((test.test.clone(), test.paths.first().cloned())));
        let is_reviewed = self.work.spec.review.is_some();
        let by_author = !self.work.is_self_written;
        let is_named = |path: &String| by_author && self.is_test(path) && self.files.names_exactly(path);

        let mut groups: BTreeMap<(bool, Effect, Option<String>), Vec<&Edited>> = BTreeMap::new();
        for test in &edited {
            let are_named = !test.paths.is_empty() && test.paths.iter().all(is_named);
            let (effect, is_note) = match test.effect {
                Effect::Repinned => (
                    Effect::Repinned,
                    is_advisory || is_reviewed || are_named || by_author && self.is_for_tests_only(),
                ),
                Effect::Bent if self.is_for_tests_only() && !test.is_looser => {
                    (Effect::Repinned, by_author || is_reviewed)
                }
                // The script is the check itself, which its author has given leave to change.
                Effect::Bent if test.is_command && are_named => (Effect::Repinned, true),
                effect => (effect, false),
            };
            groups.entry((is_note, effect, test.paths.first().cloned())).or_default().push(test);
        }
        for ((is_note, effect, _), tests) in groups {
            let finding = findings::edited(effect, &tests);
            if is_note {
                verdict.notes.push(findings::as_note(finding))
            } else {
                verdict.findings.push(finding)
            }
        }

        let is_told = |lost: &Weakened| edited.iter().any(|test| test.test == lost.test);
        let still_runs = |lost: &Weakened| {
            passed
                .iter()
                .any(|id| id.name == lost.test && id.file.as_ref().is_none_or(|file| *file == lost.path))
        };
        let (mild, serious): (Vec<Weakened>, Vec<Weakened>) =
            self.tests.weakened(replaced).into_iter().filter(|lost| !is_told(lost)).partition(|lost| {
                match lost.how {
                    Weakening::Retired | Weakening::Replaced => true,
                    Weakening::SometimesSkipped => still_runs(lost),
                    Weakening::Deleted | Weakening::Skipped => false,
                }
            });
        verdict.findings.extend((!serious.is_empty()).then(|| findings::weakened(&serious)));
        verdict.notes.extend((!mild.is_empty()).then(|| findings::tests_removed(&mild)));
    }
}
