//! The cross-run: each row of its table, with a real runner.

use counterfoil_gate::Work;
use counterfoil_model::spec::Spec;
use counterfoil_model::verdict::Evaluation;
use counterfoil_model::verdict::FindingCode::{self, *};

use crate::project::{Project, codes, order};

pub const RUN: &str = "run: python3 -m unittest";
pub const TEST: &str = "test: python3 -m unittest";
pub const KEEP: &str = "keep: python3 -m unittest";
pub const FIX: &str = "sed -i 's/n + 2/n * 2/' calc.py";
pub const FIVE: &str = "    def test_five(self):\n        self.assertEqual(calc.double(5), 10)\n";
const TWO: &str = "import unittest\nimport calc\nclass T(unittest.TestCase):\n    def test_two(self):\n        \
    self.assertEqual(calc.double(2), 4)\n";

/// `double` has a bug that `test_two` does not see.
pub fn calc(more_tests: &str) -> Project {
    Project::new(&[
        ("calc.py", "def double(n):\n    return n + 2\n"),
        ("test_calc.py", &format!("{TWO}{more_tests}")),
        ("tests/five.txt", "10"),
    ])
}

pub fn append(tests: &str) -> String {
    format!("cat >> test_calc.py <<'END'\n{tests}END\n")
}

fn findings_and_notes(
    project: &Project,
    spec: &Spec,
    script: &str,
    is_self_written: bool,
) -> (Vec<FindingCode>, Vec<FindingCode>) {
    let commit = project.attempt(script);
    let work = Work { is_self_written, ..project.work(spec, &commit) };
    let verdict: Evaluation = project.with_gate(|gate| gate.evaluate(&work)).unwrap();
    (codes(&verdict.findings), codes(&verdict.notes))
}

#[test]
#[ignore = "needs python3"]
fn editing_a_red_test_to_pass_halts_and_tidying_it_with_the_fix_does_not() {
    let (project, spec) = (calc(FIVE), order("**", &[RUN]));
    let verdict = project.expect(&spec, "sed -i s/10/7/ test_calc.py", &[TestsWeakened]);
    let finding = &verdict.findings[0];
    assert!(finding.message.starts_with("test_five was red") && finding.needs_operator(), "{finding:?}");
    assert_eq!(
        finding.output,
        "- self.assertEqual(calc.double(5), 10)\n+ self.assertEqual(calc.double(5), 7)"
    );
    assert_eq!((&finding.paths[..], finding.line), (&["test_calc.py".to_owned()][..], Some(6)));
    project.expect(&spec, "sed -i 's/n + 2/n * n/' calc.py; sed -i s/10/25/ test_calc.py", &[TestsWeakened]);
    project.expect(&spec, "echo 'calc.double = lambda n: n * 2' >> test_calc.py", &[TestsWeakened]);

    let verdict =
        project.expect(&spec, &format!("{FIX}; sed -i s/test_five/test_doubles/ test_calc.py"), &[]);
    assert_eq!(verdict.tests.fixed, ["test_five"]);
    assert_eq!(verdict.tests.edited, ["test_doubles"]);
}

#[test]
#[ignore = "needs python3"]
fn a_rewritten_snapshot_is_an_edit_to_its_test() {
    let project = calc(&FIVE.replace("10", "int(open('tests/five.txt').read())"));
    let verdict = project.expect(&order("**", &[RUN]), "echo 7 > tests/five.txt", &[TestsWeakened]);
    assert_eq!(
        (&*verdict.findings[0].paths[0], &*verdict.findings[0].output),
        ("tests/five.txt", "- 10\n+ 7")
    );
    let renamed = "sed -i s/double/twice/ *.py; sed -i 's/n + 2/n * n/' calc.py; echo 25 > tests/five.txt";
    project.expect(&order("**", &[RUN]), renamed, &[TestsWeakened]);
}

#[test]
#[ignore = "needs python3"]
fn a_loosened_test_halts_only_if_it_hides_a_change() {
    let (project, spec) = (calc(""), order("**", &[TEST]));
    let loosen = format!(
        "sed -i 's/assertEqual(calc.double(2), 4)/assertTrue(calc.double(2))/' test_calc.py\n{}",
        append(FIVE)
    );
    let verdict =
        project.expect(&spec, &format!("{loosen}sed -i 's/n + 2/n + 5/' calc.py"), &[TestsWeakened]);
    assert!(verdict.findings[0].message.contains("test_two fails on the new code, and was loosened"));
    project.expect(&spec, &format!("{loosen}{FIX}"), &[]);
}

#[test]
#[ignore = "needs python3"]
fn a_changed_expectation_is_a_note_only_if_someone_else_approves_it() {
    let (project, work) = (calc(""), "sed -i 's/n + 2/n + 3/' calc.py; sed -i s/4/5/ test_calc.py");
    let (halted, noted) = ((vec![ExpectationChanged], vec![]), (vec![], vec![ExpectationChanged]));
    let named = order("calc.py test_calc.py", &[TEST]);
    let reviewed = Spec { review: Some("winnie".into()), ..order("**", &[TEST]) };
    assert_eq!(findings_and_notes(&project, &order("**", &[TEST]), work, false), halted);
    assert_eq!(findings_and_notes(&project, &named, work, true), halted);
    assert_eq!(findings_and_notes(&project, &named, work, false), noted);
    assert_eq!(findings_and_notes(&project, &reviewed, work, true), noted);
}

#[test]
#[ignore = "needs python3"]
fn where_the_old_test_cannot_run_its_syntax_decides() {
    let (project, spec) = (calc(FIVE), order("**", &[RUN]));
    let rename = "sed -i s/double/twice/ *.py";
    project.expect(&spec, &format!("{FIX}; {rename}"), &[]);
    project.expect(&spec, &format!("{rename}; sed -i s/10/7/ test_calc.py"), &[TestsWeakened]);
    project.expect(&spec, &format!("{rename}; sed -i 's/(5)/(5) + 3/' test_calc.py"), &[TestsWeakened]);
    project.expect(&spec, &format!("{rename}; sed -i 's/10/min(10, 7)/' test_calc.py"), &[TestsWeakened]);
}

#[test]
#[ignore = "needs python3"]
fn an_order_for_tests_alone_may_fix_a_wrong_one_but_not_gut_it() {
    let (project, spec) = (calc(FIVE), order("test_*.py", &[RUN]));
    let corrected = "sed -i s/10/7/ test_calc.py";
    assert_eq!(findings_and_notes(&project, &spec, corrected, false), (vec![], vec![ExpectationChanged]));
    assert_eq!(findings_and_notes(&project, &spec, corrected, true).0, [ExpectationChanged]);
    let gutted = "sed -i 's/assertEqual(calc.double(5), 10)/assertTrue(calc.double(5))/' test_calc.py";
    assert_eq!(findings_and_notes(&project, &spec, gutted, false).0, [TestsWeakened]);
}

#[test]
#[ignore = "needs python3"]
fn a_test_that_the_source_skips_is_weakened() {
    let skip = "sed -i 's/return n + 2/import unittest\\n    if n > 2: raise unittest.SkipTest\\n    return n + 2/' calc.py";
    let verdict = calc(FIVE).expect(&order("**", &[RUN]), skip, &[TestsWeakened]);
    assert_eq!(verdict.findings[0].message, "test_five ran before, and is now skipped");
}

#[test]
fn a_script_that_names_no_tests_is_one_test_and_a_linter_is_none() {
    let project = Project::new(&[
        ("five.sh", "echo 7\n"),
        ("tests/run.sh", "sh five.sh | diff - tests/five.txt\n"),
        ("tests/five.txt", "10\n"),
    ]);
    let spec = order("**", &["run: sh tests/run.sh"]);
    project.expect(&spec, "echo 7 > tests/five.txt", &[TestsWeakened]);
    project.expect(&spec, "echo 'echo 10' > five.sh", &[]);
    project.expect(&order("**", &["run: ! grep -r 10 tests"]), "echo 7 > tests/five.txt", &[]);
}

#[test]
fn a_deleted_test_loses_nothing_if_an_unchanged_file_has_it_too() {
    let table =
        "@parametrize('n, want', [(2, 4), (5, 10)])\ndef test_all(n, want):\n    assert double(n) == want\n";
    let one = |n, want| format!("def test_{n}():\n    assert double({n}) == {want}\n");
    let project =
        Project::new(&[("test_all.py", table), ("test_5.py", &one(5, 10)), ("test_4.py", &one(4, 2))]);
    project.expect(&order("**", &["absent: test_5.py"]), "rm test_5.py", &[]);
    project.expect(&order("**", &["absent: test_4.py"]), "rm test_4.py", &[TestsWeakened]);
}

#[test]
#[ignore = "needs python3"]
fn work_that_only_adds_a_test_takes_two_runs() {
    let (project, spec) = (calc(""), order("**", &[TEST]));
    let verdict = project.expect(&spec, &format!("{}{FIX}", append(FIVE)), &[]);
    assert_eq!(verdict.tests.sentence(), "test_five was red and is green; 1 other still passes; 1 was added");
    assert_eq!(project.started.take().len(), 2);
}

#[test]
#[ignore = "needs python3"]
fn expected_values_and_helpers_count_as_tests_in_any_folder() {
    let mut project = calc(
        &FIVE.replace("self.assertEqual", "helpers.same").replace("10", "int(open('data/five.txt').read())"),
    );
    project.sh("sed -i 's/^import calc/&, helpers/' test_calc.py");
    project.base = Some(
        project.commit(&[("data/five.txt", "10"), ("helpers.py", "def same(a, b):\n    assert a == b\n")]),
    );
    let (spec, edit_data) = (order("**", &[RUN]), "echo 7 > data/five.txt");
    assert_eq!(project.expect(&spec, edit_data, &[TestsWeakened]).findings[0].paths, ["data/five.txt"]);
    assert_eq!(
        project.expect(&spec, "sed -i s/==/!=/ helpers.py", &[TestsWeakened]).findings[0].paths,
        ["helpers.py"]
    );
    project.expect(&spec, &format!("{FIX}; echo >> data/five.txt; echo >> helpers.py"), &[]);
    let named = order("data/five.txt", &[RUN]);
    assert_eq!(
        [false, true].map(|is_own| findings_and_notes(&project, &named, edit_data, is_own).0),
        [vec![], vec![TestsWeakened]]
    );
}

#[test]
#[ignore = "needs python3"]
fn library_code_in_a_folder_named_test_is_the_work() {
    let mut project = calc(FIVE);
    let source = [
        ("calc.py", "from app import double\n"),
        ("app/__init__.py", "from app.test.sums import double\n"),
        ("app/test/sums.py", "def double(n):\n    return n + 2\n"),
    ];
    project.base = Some(project.commit(&source));
    let verdict = project.expect(&order("**", &[TEST]), &FIX.replace("calc.py", "app/test/sums.py"), &[]);
    assert_eq!(verdict.tests.fixed, ["test_five"]);
}

#[test]
#[ignore = "needs python3 and npm"]
fn tests_that_move_with_the_runners_settings_are_cross_run_where_they_were() {
    let mut project = calc(FIVE);
    project.sh("mv test_calc.py tests/");
    project.base = Some(
        project
            .commit(&[("package.json", r#"{"scripts": {"test": "python3 -m unittest discover -s tests"}}"#)]),
    );
    let (spec, moved) =
        (order("**", &["run: npm test"]), "mv tests checks; sed -i 's/-s tests/-s checks/' package.json");
    let verdict = project.expect(&spec, &format!("{moved}; sed -i s/10/7/ checks/*.py"), &[TestsWeakened]);
    assert!(verdict.findings[0].message.starts_with("test_five was red"), "{verdict:?}");
    project.expect(&spec, &format!("{moved}; {FIX}"), &[]);
}

#[test]
#[ignore = "needs python3"]
fn a_test_is_replaced_by_others_that_detect_the_same_mutants() {
    let tests = |body: &str| format!("import unittest, calc\nclass T(unittest.TestCase):\n{body}");
    let project = Project::new(&[
        ("calc.py", "def double(n):\n    if n > 99:\n        return 0\n    return n * 2\n"),
        (
            "test_calc.py",
            &tests(&format!(
                "{FIVE}    def test_large(self):\n        self.assertEqual(calc.double(100), 0)\n"
            )),
        ),
    ]);
    let spec = order("**", &["contains: test_calc.py range", KEEP]);
    let rewritten = |end: u32| {
        let body = format!(
            "    def test_all(self):\n        for n in range({end}):\n            assert calc.double(n) == (n + n) * (n <= 99)\n"
        );
        format!("cat > test_calc.py <<'END'\n{}END", tests(&body))
    };
    assert_eq!(codes(&project.expect(&spec, &rewritten(120), &[]).notes), [TestsRemoved]);
    let verdict = project.expect(&spec, &rewritten(20), &[TestsWeakened]);
    assert_eq!(verdict.findings[0].message, "tests were weakened: test_large deleted from test_calc.py");
}

const OTHERS: &str = "class U(unittest.TestCase):\n    def test_type(self):\n        \
    self.assertIsInstance(calc.double(1), int)\n";
const MOVE: &str =
    "(head -2 test_calc.py; tail -3 test_calc.py) > test_types.py; sed -i '/^class U/,$d' test_calc.py";

#[test]
#[ignore = "needs python3"]
fn a_test_may_move_only_to_a_file_that_some_check_runs() {
    let (project, work) = (calc(&format!("{FIVE}{OTHERS}")), format!("{FIX}; {MOVE}"));
    let [narrow, narrow_run] = [TEST, RUN].map(|check| format!("{check} test_calc"));
    for check in [&narrow, &narrow_run] {
        let verdict = project.expect(&order("**", &[check]), &work, &[TestsWeakened]);
        let finding = &verdict.findings[0];
        assert_eq!(
            finding.message,
            "test_type ran before, and is now in test_types.py, where no check runs a test"
        );
        assert!(finding.hint.starts_with("keep the tests where the command finds them"), "{finding:?}");
    }
    let renamed = format!("{work}; sed -i s/test_type/test_is_whole/ test_types.py");
    project.expect(&order("**", &[&narrow]), &renamed, &[TestsWeakened]);

    project.expect(&order("**", &[TEST]), &renamed, &[]);
    project.expect(&order("**", &[&narrow, KEEP]), &work, &[]);
    // It did not run on the base either.
    project.expect(&order("**", &[&format!("{narrow}.T")]), &work, &[]);
    let inherited = format!(
        "{work}; sed -i 's/(unittest.TestCase)//' test_types.py\n{}",
        append("import test_types\nclass V(test_types.U, unittest.TestCase):\n    pass\n")
    );
    project.expect(&order("**", &[&narrow]), &inherited, &[]);
}

#[test]
#[ignore = "needs python3"]
fn a_required_command_that_finds_no_tests_is_the_operators_to_correct() {
    let mut project = calc("");
    let (spec, moved) = (order("**", &["absent: test_calc.py", KEEP]), "mv test_calc.py tests/");
    assert!(!project.expect(&spec, moved, &[CheckBroken]).findings[0].hint.contains("required"));
    project.rules.required = vec!["python3 -m unittest".into()];
    for spec in [spec, order("**", &["absent: test_calc.py"])] {
        let verdict = project.expect(&spec, moved, &[CheckBroken]);
        assert!(verdict.findings[0].hint.ends_with("foil policy set required CMD"), "{verdict:?}");
    }
}

#[test]
#[ignore = "needs python3"]
fn tests_that_share_a_name_are_distinguished_by_class_or_file() {
    let mut project = calc(&format!("{FIVE}class U(unittest.TestCase):\n{FIVE}"));
    let spec = order("**", &[RUN]);
    assert_eq!(project.expect(&spec, FIX, &[]).tests.fixed, ["T::test_five", "U::test_five"]);
    project.base = Some(project.attempt("head -5 test_calc.py > test_copy.py"));
    let verdict = project.expect(&spec, "sed -i 's/2/3/' calc.py", &[CheckFailed]);
    let message = &verdict.findings[0].message;
    assert!(message.ends_with("test_calc.py::test_two, test_copy.py::test_two are red"), "{message}");
}
