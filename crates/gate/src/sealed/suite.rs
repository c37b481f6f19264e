//! Which of a run's tests are sealed, which of them have to pass, and what may be said of them. Nothing runs here.
//!
//! The work's code runs beside the sealed tests, and could report a test whose name is their text. So no name is
//! shown unless the sealed source declares it, or a run without the work reported it.

use std::collections::BTreeSet;

use counterfoil_syntax::{Runs, Source, test_code};
use counterfoil_toolchain::outcome::RunOutcome;
use counterfoil_toolchain::results::{Results, TestId, TestStatus};

use crate::SealedFile;
use crate::red::function;

/// What is kept of one run. It holds no output.
pub(super) struct Seen {
    pub reading: RunOutcome,
    pub exit: Option<i32>,
    pub results: Results,
    pub has_failed_setup: bool,
}

/// One command on one version, without the sealed files and with them.
pub(super) struct Pair {
    pub plain: Seen,
    pub laid: Seen,
}

/// One test function, with all its cases. `name` is None where it may not be shown.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Test {
    pub name: Option<String>,
    id: TestId,
    /// It runs without the sealed files too.
    pub is_visible: bool,
}

#[derive(Debug, Default)]
pub(super) struct Tally {
    pub passed: BTreeSet<Test>,
    /// Of the passed, those that did not pass without the work.
    pub fixed: BTreeSet<Test>,
    pub failed: BTreeSet<Test>,
    /// Of the failed, those that passed without the work.
    pub broken: BTreeSet<Test>,
    /// Skipped, deselected or never reached.
    pub unseen: BTreeSet<Test>,
}

pub(super) struct Suite<'a> {
    files: &'a [SealedFile],
    /// Each test that the source declares, and whether it is meant to run everywhere.
    declared: Vec<(TestId, bool)>,
}

impl Seen {
    pub fn is_green(&self) -> bool {
        self.reading == RunOutcome::Green
    }

    pub fn ran_tests(&self) -> bool {
        self.results
            .tests
            .values()
            .any(|outcome| matches!(outcome.status, TestStatus::Passed | TestStatus::Failed))
    }
}

impl Pair {
    fn has_new_load_error(&self) -> bool {
        let known = &self.plain.results.load_errors;
        self.laid.results.load_errors.iter().any(|error| known.iter().all(|other| other.place != error.place))
    }

    /// Whether the sealed files add no failure. One that is there without them is judged without them.
    pub fn adds_no_failure(&self) -> bool {
        let (plain, laid) = (&self.plain.results, &self.laid.results);
        self.laid.is_green()
            || laid.has_red()
                && self.laid.exit.is_some()
                && laid.red().all(|test| plain.status(test).is_some_and(TestStatus::is_red))
                && !self.has_new_load_error()
                && !laid.is_unfinished
                && (plain.has_other_failure || !laid.has_other_failure)
    }
}

fn has_word(command: &str, word: &str) -> bool {
    let is_part = |c: char| c.is_alphanumeric() || c == '_';
    let stands_alone =
        |(at, _)| !command[..at].ends_with(is_part) && !command[at + word.len()..].starts_with(is_part);
    !word.is_empty() && command.match_indices(word).any(stands_alone)
}

/// Whether a runner's `test` is the one that the source declares.
fn is_declared_as(test: &TestId, declared: &TestId) -> bool {
    let plain = |name: &str| name.trim_matches(['"', '\'', '`']).replace('\\', "");
    plain(&test.name) == declared.name
        && test.file.as_ref().is_none_or(|file| Some(file) == declared.file.as_ref())
}

/// Whether a runner could have made `name` from a title such as "doubles %i" or "doubles ${n}".
fn fills(template: &str, name: &str) -> bool {
    let Some((start, rest)) = template.split_once(['%', '$']) else { return false };
    let words = rest.split(['%', '$']).flat_map(|part| part.split(' ').skip(1));
    name.starts_with(start) && words.filter(|word| !word.contains('}')).all(|word| name.contains(word))
}

impl<'a> Suite<'a> {
    pub fn of(files: &'a [SealedFile]) -> Self {
        let mut declared = Vec::new();
        for source in files.iter().filter_map(|file| Source::parse(&file.path, &file.content)) {
            declared.extend(test_code::find_tests(&source).into_iter().map(|test| {
                // A runner fills a template in, and reports another name.
                let must_run = test.runs == Runs::Always && !test.name.contains(['%', '$', '+', '#']);
                (
                    TestId {
                        file: Some(source.path.into()),
                        groups: test.groups,
                        name: test.name,
                        case: None,
                    },
                    must_run,
                )
            }));
        }
        Self { files, declared }
    }

    /// Whether a command names a sealed file or test, as in `pytest tests/test_hidden.py` or `cargo test --test hidden`.
    pub fn is_named_by(&self, command: &str) -> bool {
        let stems = self.files.iter().filter_map(|file| file.path.rsplit('/').next()?.split('.').next());
        stems.chain(self.declared.iter().map(|(test, _)| &*test.name)).any(|word| has_word(command, word))
    }

    fn declares(&self, test: &TestId) -> bool {
        self.declared.iter().any(|(declared, _)| is_declared_as(test, declared))
    }

    fn spells(&self, name: &str) -> bool {
        self.files.iter().any(|file| has_word(&String::from_utf8_lossy(&file.content), name))
    }

    /// The tests that the sealed files hold, add or turn red. Sealed data can do the last two to a test that all can see.
    fn owned<'p>(&self, pair: &'p Pair) -> Vec<(&'p TestId, TestStatus)> {
        let ran_tests = pair.plain.ran_tests();
        let is_owned = |test: &TestId, status: TestStatus| match pair.plain.results.status(test) {
            _ if self.files.iter().any(|file| test.file.as_ref() == Some(&file.path))
                || self.declares(test) =>
            {
                true
            }
            None => ran_tests || test.file.is_none() && self.spells(&test.name),
            Some(plain) => plain == TestStatus::Passed && status.is_red(),
        };
        let tests = pair.laid.results.tests.iter().map(|(test, outcome)| (test, outcome.status));
        tests.filter(|(test, status)| is_owned(test, *status)).collect()
    }

    fn test(&self, id: &TestId, base: &Pair) -> Test {
        let mut declared = self.declared.iter().map(|(declared, _)| declared);
        let template = declared
            .find(|it| it.file == id.file && fills(&it.name, &id.name))
            .filter(|_| !self.declares(id));
        let id = TestId { case: None, name: template.unwrap_or(id).name.clone(), ..id.clone() };
        let reported = |seen: &Seen| seen.results.tests.keys().any(|test| test.name == id.name);
        // Where the source declares tests, any other name was made from their parameters.
        let may_show = self.declares(&id)
            || reported(&base.plain)
            || self.declared.is_empty() && reported(&base.laid) && self.spells(&id.name);
        let is_visible = base.plain.results.tests.keys().any(|test| function(test) == function(&id));
        Test { name: may_show.then(|| id.name.clone()), id, is_visible }
    }

    /// Whether the sealed files make a command red on the base.
    pub fn is_red(&self, command: &str, base: &Pair) -> bool {
        let owned = self.owned(base);
        let differs = base.plain.is_green() || base.plain.exit != base.laid.exit || self.is_named_by(command);
        base.laid.reading == RunOutcome::Red
            && !base.laid.has_failed_setup
            && (owned.iter().any(|(_, status)| status.is_red())
                || base.has_new_load_error()
                || owned.is_empty() && differs)
    }

    /// The sealed tests that fail outright in a run.
    pub fn failing(&self, base: &Pair, now: &Pair) -> BTreeSet<Test> {
        let failed = self.owned(now).into_iter().filter(|(test, status)| {
            *status == TestStatus::Failed && (self.declares(test) || base.laid.results.status(test).is_some())
        });
        failed.map(|(test, _)| self.test(test, base)).collect()
    }

    /// `runs` holds each command, on the base and on the work.
    pub fn tally(&self, runs: &[(&str, &Pair, &Pair)]) -> Tally {
        let (mut tally, mut is_incomplete) = (Tally::default(), false);
        for &(command, base, now) in runs {
            let (before, laid) = (self.owned(base), &base.laid.results);
            let did_not_load = base.has_new_load_error() || before.is_empty() && self.is_red(command, base);
            is_incomplete |=
                now.laid.results.is_recorded && (did_not_load || laid.stopped_early || laid.is_unfinished);
            let mut tests = self.owned(now);
            for &(id, status) in before.iter().filter(|(_, status)| *status != TestStatus::Skipped) {
                // Some runners report a file or a hook that fails as a test, and it is gone once that works.
                let is_stand_in = || {
                    status.is_red()
                        && self.test(id, base).name.is_none()
                        && before.iter().all(|(other, _)| {
                            *other == id || (&other.file, &other.groups) != (&id.file, &id.groups)
                        })
                };
                match now.laid.results.status(id) {
                    None if is_stand_in() => is_incomplete = true,
                    status => tests.push((id, status.unwrap_or(TestStatus::Skipped))),
                }
            }
            if base.has_new_load_error()
                && now.laid.is_green()
                && tests.is_empty()
                && self.declared.is_empty()
            {
                tally.unseen.insert(Test { name: None, id: TestId::default(), is_visible: false });
            }
            for (id, status) in tests {
                let (test, was) = (self.test(id, base), laid.status(id));
                let may_skip = || {
                    let is_conditional =
                        |(declared, must_run): &(TestId, bool)| !must_run && is_declared_as(id, declared);
                    was.map_or_else(
                        || self.declared.iter().any(is_conditional),
                        |was| was == TestStatus::Skipped,
                    )
                };
                match status {
                    TestStatus::Passed => {
                        tally.fixed.extend(
                            was.map_or(!base.laid.is_green(), TestStatus::is_red).then(|| test.clone()),
                        );
                        tally.passed.insert(test);
                    }
                    TestStatus::Skipped => tally.unseen.extend((!may_skip()).then_some(test)),
                    TestStatus::Failed | TestStatus::Unresolved => {
                        tally.broken.extend((was == Some(TestStatus::Passed)).then(|| test.clone()));
                        tally.failed.insert(test);
                    }
                }
            }
        }
        if is_incomplete {
            tally.unseen.extend(self.never_reported(runs));
        }
        tally.unseen.retain(|test| !tally.failed.contains(test));
        tally.passed.retain(|test| !tally.failed.contains(test) && !tally.unseen.contains(test));
        tally.fixed.retain(|test| tally.passed.contains(test));
        tally
    }

    /// Where the base could not run them all, the source says which tests there are.
    fn never_reported(&self, runs: &[(&str, &Pair, &Pair)]) -> Vec<Test> {
        let is_selected = |test: &TestId| runs.iter().any(|(command, ..)| has_word(command, &test.name));
        let selects = self.declared.iter().any(|(test, _)| is_selected(test));
        let is_reported = |declared: &TestId| {
            // A macro for a table of cases makes a module of the function.
            let is_it =
                |test: &TestId| is_declared_as(test, declared) || test.groups.last() == Some(&declared.name);
            runs.iter().any(|(.., now)| now.laid.results.tests.keys().any(is_it))
        };
        let wanted =
            self.declared.iter().filter(|(test, must_run)| *must_run && (!selects || is_selected(test)));
        let missing = wanted.map(|(test, _)| test).filter(|test| !is_reported(test));
        missing
            .map(|test| Test { name: Some(test.name.clone()), id: test.clone(), is_visible: false })
            .collect()
    }
}

#[cfg(test)]
mod cases {
    use counterfoil_toolchain::results::{LoadError, TestOutcome};

    use super::*;

    const PATH: &str = "tests/test_hidden.py";
    const SOURCE: &str =
        "def test_a():\n    assert f('s3cret') == 1\n\ndef test_b():\n    assert f(2) == 4\n";

    /// `+a` passed, `-a` failed, `~a` was skipped, `a[x]` is a case, and `!` is a file that did not load.
    /// Only a name with `old` in it is outside the sealed file.
    fn seen(words: &str) -> Seen {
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
        let reading = if results.has_red() { RunOutcome::Red } else { RunOutcome::Green };
        Seen { exit: Some(results.has_red().into()), reading, results, has_failed_setup: false }
    }

    fn pair(plain: &str, laid: &str) -> Pair {
        Pair { plain: seen(plain), laid: seen(laid) }
    }

    fn files() -> [SealedFile; 1] {
        [SealedFile { path: PATH.into(), is_executable: false, content: SOURCE.into() }]
    }

    #[test]
    fn every_sealed_test_must_be_seen_to_pass_and_only_its_own_name_is_told() {
        let files = files();
        for (command, base, now, [fixed, failed, unseen]) in [
            ("pytest", "-test_a +test_b", "+test_a +test_b", ["test_a", "", ""]),
            ("pytest", "-test_a +test_b", "+test_a -test_b", ["test_a", "test_b", ""]),
            ("pytest", "-test_a[s3cret -test_a[2", "-test_a[s3cret +test_a[2", ["", "test_a", ""]),
            ("pytest", "-test_a[1 -test_a[2", "+test_a[2", ["", "", "test_a"]),
            ("pytest", "-test_a +test_b", "~test_a", ["", "", "test_a test_b"]),
            ("pytest", "-test_a ~test_b", "+test_a ~test_b", ["test_a", "", ""]),
            // The work reports a test that is named for what it has read.
            ("pytest", "-test_a", "+test_a -s3cret", ["test_a", "?", ""]),
            ("pytest", "!", "+test_a +test_b", ["test_a test_b", "", ""]),
            ("pytest", "!", "+test_a", ["test_a", "", "test_b"]),
            ("pytest", "!", "+test_a ~test_b", ["test_a", "", "test_b"]),
            ("pytest -k test_a", "!", "+test_a", ["test_a", "", ""]),
            ("pytest", "-setUpModule", "+test_a +test_b", ["test_a test_b", "", ""]),
            ("pytest", "-setUpModule", "", ["", "", "test_a test_b"]),
        ] {
            let [before, after] = [base, now].map(|laid| pair("+test_old", &format!("+test_old {laid}")));
            let tally = Suite::of(&files).tally(&[(command, &before, &after)]);
            let names = [&tally.fixed, &tally.failed, &tally.unseen].map(|tests| {
                tests.iter().map(|test| test.name.as_deref().unwrap_or("?")).collect::<Vec<_>>().join(" ")
            });
            assert_eq!(names, [fixed, failed, unseen], "{base}; {now}");
        }
    }

    #[test]
    fn a_title_that_holds_parameters_is_told_as_its_source_has_it() {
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
    fn a_failure_that_is_there_without_them_is_not_theirs() {
        let files = files();
        for (plain, laid, is_red, adds_no_failure) in [
            ("+test_old", "+test_old -test_a", true, false),
            ("-test_old", "-test_old +test_a", false, true),
            ("-test_old", "-test_old", false, true),
            ("-test_old", "-test_old !", true, false),
            // Sealed data, which a test that all can see reads.
            ("+test_old", "-test_old", true, false),
        ] {
            let pair = pair(plain, laid);
            let found = (Suite::of(&files).is_red("pytest", &pair), pair.adds_no_failure());
            assert_eq!(found, (is_red, adds_no_failure), "{plain}; {laid}");
        }
    }
}
