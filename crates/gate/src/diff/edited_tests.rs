//! Describes how the work edited a test.

use counterfoil_syntax::Edit;
use counterfoil_syntax::test_code::Lineage;
use counterfoil_syntax::test_files::is_test_file;
use counterfoil_toolchain::results::{Results, TestId, TestStatus};

use super::Diff;

/// For an untouched test, the changed lines of this many related files are shown.
const MAX_SHOWN_FILES: usize = 3;

/// What an edit did to a test that does not pass with the work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effect {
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
pub(crate) struct EditedTest {
    pub(crate) effect: Effect,
    pub(crate) test: String,
    /// The test's own file if it was edited, or else the related files that changed.
    pub(crate) paths: Vec<String>,
    pub(crate) line: Option<u32>,
    /// The lines before and after.
    pub(crate) lines: String,
    /// It asserts less than it did, as far as its syntax shows.
    pub(crate) is_looser: bool,
    /// It is a whole command, which reports no tests.
    pub(crate) is_command: bool,
}

/// The lines that an edit removes and adds.
pub(crate) fn changed_lines(edit: &Edit) -> String {
    let text =
        |side: &Option<Vec<u8>>| String::from_utf8_lossy(side.as_deref().unwrap_or_default()).into_owned();
    counterfoil_syntax::changed_lines(&text(&edit.before), &text(&edit.after))
}

impl Diff<'_> {
    pub(crate) fn edited_test(&self, effect: Effect, id: &TestId, lineage: Option<&Lineage>) -> EditedTest {
        let mut edited = EditedTest { effect, test: id.name.clone(), ..EditedTest::default() };
        if let Some(lineage) = lineage.filter(|lineage| lineage.is_edited()) {
            let later: Vec<&str> = lineage.successors.iter().map(|test| test.text.as_str()).collect();
            edited.paths.push(lineage.successors.first().unwrap_or(&lineage.old).path.clone());
            edited.line = lineage.successors.first().map(|test| test.line);
            edited.lines = counterfoil_syntax::changed_lines(&lineage.old.text, &later.join("\n"));
            edited.is_looser = lineage.is_looser();
            return edited;
        }
        let is_for_tests = |path: &str| self.is_test(path) || id.file.as_deref() == Some(path);
        let mut related: Vec<_> = self.edits.iter().filter(|edit| is_for_tests(&edit.path)).collect();
        if related.iter().any(|edit| edit.before.is_some()) {
            related.retain(|edit| edit.before.is_some());
        }
        related.sort_by_key(|edit| id.file.as_deref() != Some(&edit.path));
        edited.paths = related.iter().map(|edit| edit.path.clone()).collect();
        edited.lines = related.into_iter().take(MAX_SHOWN_FILES).map(changed_lines).collect();
        edited
    }

    /// The tests that ran in `before`, and that `now` skips.
    pub(crate) fn newly_skipped(&self, before: &Results, now: &Results) -> Vec<EditedTest> {
        let added = self.tests.added();
        let is_skipped = |id: &&TestId| {
            now.status(id) == Some(TestStatus::Skipped) && !added.iter().any(|it| it.matches(id))
        };
        let skipped = before.passed().chain(before.red()).filter(is_skipped);
        skipped.map(|id| self.edited_test(Effect::Skipped, id, self.tests.lineage_of(id).as_ref())).collect()
    }

    /// Whether the order allows nothing but tests to change.
    pub(crate) fn is_for_tests_only(&self) -> bool {
        let is_test = |pattern: &String| {
            let example = pattern.trim_end_matches('/').replace("**", "x").replace(['*', '?'], "x");
            is_test_file(&example) || is_test_file(&format!("{example}/x"))
        };
        !self.work.spec.is_research() && self.work.spec.files.iter().all(is_test)
    }
}
