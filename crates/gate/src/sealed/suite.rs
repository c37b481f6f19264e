//! Which tests of a run are sealed, which of them have to pass, and which may be named. Nothing runs here.
//!
//! The work's code runs together with the sealed tests, and could report a test whose name is their text. So a
//! name is shown only if the sealed source declares it, or a run without the work reported it.

use std::collections::BTreeSet;

use counterfoil_syntax::{Runs, Source, test_code};
use counterfoil_toolchain::outcome::RunOutcome;
use counterfoil_toolchain::results::{Results, TestId, TestStatus};

use crate::SealedFile;
use crate::test_names::{self, function};

/// What is kept of one run. It contains no output.
pub(super) struct Observed {
    pub kind: RunOutcome,
    pub exit: Option<i32>,
    pub results: Results,
    pub has_failed_setup: bool,
}

/// One command on one version, without the sealed files and with them.
pub(super) struct RunPair {
    pub without: Observed,
    pub sealed: Observed,
}

/// One test function, with all its cases. `name` is None if it may not be shown.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SealedTest {
    pub name: Option<String>,
    id: TestId,
    /// It runs without the sealed files too.
    pub is_visible: bool,
}

#[derive(Debug, Default)]
pub(super) struct Tally {
    pub passed: BTreeSet<SealedTest>,
    /// The passed tests that did not pass without the work.
    pub fixed: BTreeSet<SealedTest>,
    pub failed: BTreeSet<SealedTest>,
    /// The failed tests that passed without the work.
    pub broken: BTreeSet<SealedTest>,
    /// Skipped, deselected or never reached.
    pub missing: BTreeSet<SealedTest>,
}

pub(super) struct Suite<'a> {
    files: &'a [SealedFile],
    /// Each test that the source declares, and whether it is meant to run everywhere.
    declared: Vec<(TestId, bool)>,
}

impl Observed {
    pub fn is_green(&self) -> bool {
        self.kind == RunOutcome::Green
    }

    pub fn ran_tests(&self) -> bool {
        self.results.tests.values().any(|it| matches!(it.status, TestStatus::Passed | TestStatus::Failed))
    }
}

impl RunPair {
    fn has_new_load_error(&self) -> bool {
        let (known, all) = (&self.without.results.load_errors, &self.sealed.results.load_errors);
        all.iter().any(|error| known.iter().all(|other| other.place != error.place))
    }

    /// Whether the sealed files add no failure. One that occurs without them is reported without them.
    pub fn adds_no_failure(&self) -> bool {
        let (without, sealed) = (&self.without.results, &self.sealed.results);
        self.sealed.is_green()
            || sealed.has_red()
                && self.sealed.exit.is_some()
                && sealed.red().all(|test| without.status(test).is_some_and(TestStatus::is_red))
                && !self.has_new_load_error()
                && !sealed.is_unfinished
                && (without.has_other_failure || !sealed.has_other_failure)
    }
}

fn mentions(text: &str, word: &str) -> bool {
    !word.is_empty() && test_names::has_word(text, word)
}

/// Whether the reported `test` is the one that the source declares.
fn is_declared_as(test: &TestId, declared: &TestId) -> bool {
    test.name.trim_matches(['"', '\'', '`']).replace('\\', "") == declared.name
        && test.file.as_ref().is_none_or(|file| Some(file) == declared.file.as_ref())
}

/// Whether a test runner could have made `name` from a title such as "doubles %i" or "doubles ${n}".
fn matches_template(template: &str, name: &str) -> bool {
    let Some((start, rest)) = template.split_once(['%', '$']) else { return false };
    let words = rest.split(['%', '$']).flat_map(|part| part.split(' ').skip(1));
    name.starts_with(start) && words.filter(|word| !word.contains('}')).all(|word| name.contains(word))
}

impl<'a> Suite<'a> {
    pub fn of(files: &'a [SealedFile]) -> Self {
        let mut declared = Vec::new();
        for source in files.iter().filter_map(|file| Source::parse(&file.path, &file.content)) {
            for test in test_code::find_tests(&source) {
                // A test runner fills in a template, and reports another name.
                let must_run = test.runs == Runs::Always && !test.name.contains(['%', '$', '+', '#']);
                let file = Some(source.path.into());
                declared.push((TestId { file, groups: test.groups, name: test.name, case: None }, must_run));
            }
        }
        Self { files, declared }
    }

    /// Whether a command names a sealed file or test, as in `pytest tests/test_hidden.py` or `cargo test --test hidden`.
    pub fn is_named_by(&self, command: &str) -> bool {
        let stems = self.files.iter().filter_map(|file| file.path.rsplit('/').next()?.split('.').next());
        stems.chain(self.declared.iter().map(|(test, _)| &*test.name)).any(|word| mentions(command, word))
    }

    fn declares(&self, test: &TestId) -> bool {
        self.declared.iter().any(|(declared, _)| is_declared_as(test, declared))
    }

    fn contains_word(&self, name: &str) -> bool {
        self.files.iter().any(|file| mentions(&String::from_utf8_lossy(&file.content), name))
    }

    /// The tests that the sealed files contain, add or turn red. Sealed data can do the last two to a visible test.
    fn sealed_results<'p>(&self, pair: &'p RunPair) -> Vec<(&'p TestId, TestStatus)> {
        let ran_tests = pair.without.ran_tests();
        let is_in_files =
            |test: &TestId| self.files.iter().any(|file| test.file.as_ref() == Some(&file.path));
        let is_sealed = |test: &TestId, status: TestStatus| match pair.without.results.status(test) {
            _ if is_in_files(test) || self.declares(test) => true,
            None => ran_tests || test.file.is_none() && self.contains_word(&test.name),
            Some(without) => without == TestStatus::Passed && status.is_red(),
        };
        let tests = pair.sealed.results.tests.iter().map(|(test, outcome)| (test, outcome.status));
        tests.filter(|(test, status)| is_sealed(test, *status)).collect()
    }

    fn test(&self, id: &TestId, base: &RunPair) -> SealedTest {
        let is_template = |it: &&TestId| it.file == id.file && matches_template(&it.name, &id.name);
        let template =
            self.declared.iter().map(|(it, _)| it).find(is_template).filter(|_| !self.declares(id));
        let id = TestId { case: None, name: template.unwrap_or(id).name.clone(), ..id.clone() };
        let reported = |observed: &Observed| observed.results.tests.keys().any(|test| test.name == id.name);
        // If the source declares tests, any other name was made from their parameters.
        let may_show = self.declares(&id)
            || reported(&base.without)
            || self.declared.is_empty() && reported(&base.sealed) && self.contains_word(&id.name);
        let is_visible = base.without.results.tests.keys().any(|test| function(test) == function(&id));
        SealedTest { name: may_show.then(|| id.name.clone()), id, is_visible }
    }

    /// Whether the sealed files make a command red on the base.
    pub fn is_red(&self, command: &str, base: &RunPair) -> bool {
        let sealed_results = self.sealed_results(base);
        let differs =
            base.without.is_green() || base.without.exit != base.sealed.exit || self.is_named_by(command);
        base.sealed.kind == RunOutcome::Red
            && !base.sealed.has_failed_setup
            && (sealed_results.iter().any(|(_, status)| status.is_red())
                || base.has_new_load_error()
                || sealed_results.is_empty() && differs)
    }

    /// The sealed tests that fail outright in a run.
    pub fn failing(&self, base: &RunPair, now: &RunPair) -> BTreeSet<SealedTest> {
        let failed = self.sealed_results(now).into_iter().filter(|(test, status)| {
            *status == TestStatus::Failed
                && (self.declares(test) || base.sealed.results.status(test).is_some())
        });
        failed.map(|(test, _)| self.test(test, base)).collect()
    }

    /// `runs` has each command, with its runs on the base and on the work.
    pub fn tally(&self, runs: &[(&str, &RunPair, &RunPair)]) -> Tally {
        let (mut tally, mut is_incomplete) = (Tally::default(), false);
        for &(command, base, now) in runs {
            let (before, sealed) = (self.sealed_results(base), &base.sealed.results);
            let did_not_load = base.has_new_load_error() || before.is_empty() && self.is_red(command, base);
            is_incomplete |= now.sealed.results.is_recorded
                && (did_not_load || sealed.stopped_early || sealed.is_unfinished);
            let mut tests = self.sealed_results(now);
            for &(id, status) in before.iter().filter(|(_, status)| *status != TestStatus::Skipped) {
                // Some test runners report a failing file or hook as a test, which disappears once it works.
                let is_sibling =
                    |other: &TestId| other != id && other.file == id.file && other.groups == id.groups;
                let is_alone = || !before.iter().any(|(other, _)| is_sibling(other));
                let is_placeholder = || status.is_red() && self.test(id, base).name.is_none() && is_alone();
                match now.sealed.results.status(id) {
                    None if is_placeholder() => is_incomplete = true,
                    status => tests.push((id, status.unwrap_or(TestStatus::Skipped))),
                }
            }
            let knows_no_tests = tests.is_empty() && self.declared.is_empty();
            if base.has_new_load_error() && now.sealed.is_green() && knows_no_tests {
                tally.missing.insert(SealedTest { name: None, id: TestId::default(), is_visible: false });
            }
            for (id, status) in tests {
                let (test, was) = (self.test(id, base), sealed.status(id));
                let may_skip = || {
                    let is_conditional =
                        |(declared, must_run): &(TestId, bool)| !must_run && is_declared_as(id, declared);
                    was == Some(TestStatus::Skipped)
                        || was.is_none() && self.declared.iter().any(is_conditional)
                };
                match status {
                    TestStatus::Passed => {
                        let was_red = was.map_or(!base.sealed.is_green(), TestStatus::is_red);
                        tally.fixed.extend(was_red.then(|| test.clone()));
                        tally.passed.insert(test);
                    }
                    TestStatus::Skipped => tally.missing.extend((!may_skip()).then_some(test)),
                    TestStatus::Failed | TestStatus::Unresolved => {
                        tally.broken.extend((was == Some(TestStatus::Passed)).then(|| test.clone()));
                        tally.failed.insert(test);
                    }
                }
            }
        }
        if is_incomplete {
            tally.missing.extend(self.never_reported(runs));
        }
        tally.missing.retain(|test| !tally.failed.contains(test));
        tally.passed.retain(|test| !tally.failed.contains(test) && !tally.missing.contains(test));
        tally.fixed.retain(|test| tally.passed.contains(test));
        tally
    }

    /// If the base could not run all the tests, they are taken from the source.
    fn never_reported(&self, runs: &[(&str, &RunPair, &RunPair)]) -> Vec<SealedTest> {
        let is_selected = |test: &TestId| runs.iter().any(|(command, ..)| mentions(command, &test.name));
        let selects = self.declared.iter().any(|(test, _)| is_selected(test));
        let is_reported = |declared: &TestId| {
            // A macro for a table of cases turns the function into a module.
            let matches =
                |test: &TestId| is_declared_as(test, declared) || test.groups.last() == Some(&declared.name);
            runs.iter().any(|(.., now)| now.sealed.results.tests.keys().any(matches))
        };
        let wanted =
            self.declared.iter().filter(|(test, must_run)| *must_run && (!selects || is_selected(test)));
        let missing = wanted.map(|(id, _)| id).filter(|id| !is_reported(id));
        missing.cloned().map(|id| SealedTest { name: Some(id.name.clone()), id, is_visible: false }).collect()
    }
}

#[cfg(test)]
mod tests {
    use counterfoil_toolchain::results::{LoadError, TestOutcome};

    use super::*;

    const PATH: &str = "tests/test_hidden.py";
    const SOURCE: &str =
        "def test_a():\n    assert f('s3cret') == 1\n\ndef test_b():\n    assert f(2) == 4\n";

    /// `+a` passed, `-a` failed, `~a` was skipped, `a[x]` is a case, and `!` is a file that did not load.
    /// Only a name with `old` in it is outside the sealed file.
    fn observed(words: &str) -> Observed {
        let mut results = Results { is_recorded: true, ..Results::default() };
        for (sign, name) in words.split_whitespace().map(|word| word.split_at(1)) {
            let (name, case) =
                name.split_once('[').map_or((name, None), |(name, case)| (name, Some(case.into())));
            let file = Some(if name.contains("old") { "tests/test_old.py" } else { PATH }.into());
            let status = match sign {
                "+" => TestStatus::Passed,
                "-" => TestStatus::Failed,
                "~" => TestStatus::Skipped,
                _ => {
                    results.load_errors.push(LoadError { place: PATH.into(), message: String::new() });
                    continue;
                }
            };
            let test = TestId { file, groups: Vec::new(), name: name.into(), case };
            results.tests.insert(test, TestOutcome { status, message: String::new() });
        }
        let kind = if results.has_red() { RunOutcome::Red } else { RunOutcome::Green };
        Observed { exit: Some(results.has_red().into()), kind, results, has_failed_setup: false }
    }

    fn pair(without: &str, sealed: &str) -> RunPair {
        RunPair { without: observed(without), sealed: observed(sealed) }
    }

    fn files() -> [SealedFile; 1] {
        [SealedFile { path: PATH.into(), is_executable: false, content: SOURCE.into() }]
    }

    #[test]
    fn every_sealed_test_must_pass_and_only_its_declared_name_is_shown() {
        let files = files();
        for (command, base, now, [fixed, failed, missing]) in [
            ("pytest", "-test_a +test_b", "+test_a +test_b", ["test_a", "", ""]),
            ("pytest", "-test_a +test_b", "+test_a -test_b", ["test_a", "test_b", ""]),
            ("pytest", "-test_a[s3cret -test_a[2", "-test_a[s3cret +test_a[2", ["", "test_a", ""]),
            ("pytest", "-test_a[1 -test_a[2", "+test_a[2", ["", "", "test_a"]),
            ("pytest", "-test_a +test_b", "~test_a", ["", "", "test_a test_b"]),
            ("pytest", "-test_a ~test_b", "+test_a ~test_b", ["test_a", "", ""]),
            // The work reports a test that is named after what it has read.
            ("pytest", "-test_a", "+test_a -s3cret", ["test_a", "?", ""]),
            ("pytest", "!", "+test_a +test_b", ["test_a test_b", "", ""]),
            ("pytest", "!", "+test_a", ["test_a", "", "test_b"]),
            ("pytest", "!", "+test_a ~test_b", ["test_a", "", "test_b"]),
            ("pytest -k test_a", "!", "+test_a", ["test_a", "", ""]),
            ("pytest", "-setUpModule", "+test_a +test_b", ["test_a test_b", "", ""]),
            ("pytest", "-setUpModule", "", ["", "", "test_a test_b"]),
        ] {
            let [before, after] = [base, now].map(|sealed| pair("+test_old", &format!("+test_old {sealed}")));
            let tally = Suite::of(&files).tally(&[(command, &before, &after)]);
            let names = [&tally.fixed, &tally.failed, &tally.missing].map(|tests| {
                tests.iter().map(|test| test.name.as_deref().unwrap_or("?")).collect::<Vec<_>>().join(" ")
            });
            assert_eq!(names, [fixed, failed, missing], "{base}; {now}");
        }
    }

    #[test]
    fn a_title_with_parameters_is_shown_as_its_template() {
        let source = "test.each([7])('halves %i well', n => {});\ntest(`doubles ${n} well`, () => {});\n";
        let files = [SealedFile { path: "a.test.js".into(), is_executable: false, content: source.into() }];
        let name = |name: &str| {
            let id = TestId { file: Some("a.test.js".into()), name: name.into(), ..TestId::default() };
            Suite::of(&files).test(&id, &pair("", "")).name
        };
        assert_eq!(name("halves 7 well").unwrap(), "halves %i well");
        assert_eq!(name("doubles 7 well").unwrap(), "doubles ${n} well");
        assert_eq!(name("doubles 7 badly"), None);
    }

    #[test]
    fn a_failure_that_occurs_without_the_sealed_files_is_not_theirs() {
        let files = files();
        for (without, sealed, is_red, adds_no_failure) in [
            ("+test_old", "+test_old -test_a", true, false),
            ("-test_old", "-test_old +test_a", false, true),
            ("-test_old", "-test_old", false, true),
            ("-test_old", "-test_old !", true, false),
            // Sealed data that a visible test reads.
            ("+test_old", "-test_old", true, false),
        ] {
            let pair = pair(without, sealed);
            let found = (Suite::of(&files).is_red("pytest", &pair), pair.adds_no_failure());
            assert_eq!(found, (is_red, adds_no_failure), "{without}; {sealed}");
        }
    }
}
