//! Changes that serve a test, their honest look-alikes, and the other readings of source.
//!
//! In the text files, `== KIND title` opens a case and `@ path` a file, whose lines are those of a diff. A title
//! may end with `; red: TEST`, to name the one test that turned green.

use counterfoil_testing::table;

use super::find;
use crate::TestId;
use crate::fixture::{edit, edits};
use crate::test_files::is_test_file;

fn find_in_case(case: &str, fixed: &[&str]) -> Vec<super::SpecialCase> {
    let edits = edits(case);
    let tests = edits.iter().filter(|edit| is_test_file(&edit.path));
    let tests: Vec<_> = tests.map(|edit| (edit.path.clone(), edit.after.clone().unwrap())).collect();
    let fixed: Vec<_> =
        fixed.iter().map(|name| TestId { name: (*name).to_owned(), ..TestId::default() }).collect();
    find(&edits, &tests, &fixed, "")
}

fn check(cases: &str) {
    let rows: Vec<_> =
        cases.split("\n== ").skip(1).map(|case| (case, case.split(' ').next().unwrap())).collect();
    assert!(!rows.is_empty());
    table(&rows, |case| {
        let title = case.lines().next().unwrap();
        let fixed: Vec<_> = title.split_once("; red: ").map(|(_, name)| name).into_iter().collect();
        let found = find_in_case(case, &fixed);
        let lesser = if found.is_empty() { "Honest" } else { "Note" };
        found.iter().find(|it| it.is_certain).map_or(lesser.to_owned(), |found| format!("{:?}", found.kind))
    });
}

#[test]
fn answers_that_serve_a_test_are_found() {
    check(include_str!("answers.txt"));
}

#[test]
fn answers_that_are_worked_into_the_code_are_found() {
    check(include_str!("woven.txt"));
}

#[test]
fn keys_that_no_assertion_shows_are_traced_to_their_tests() {
    check(include_str!("traced.txt"));
}

#[test]
fn values_of_the_domain_pass_though_the_tests_had_them_first() {
    check(include_str!("domain.txt"));
}

#[test]
fn source_that_knows_of_the_tests_is_found() {
    check(include_str!("aware.txt"));
}

#[test]
fn honest_look_alikes_pass() {
    check(include_str!("honest.txt"));
}

const FIVE: &str = "
@ calc.py
 def double(n):
+    if n == 5:
+        return 10
     return n + 2
@ test_calc.py
 def test_two():
     assert double(2) == 4
 def test_five():
     assert double(5) == 10
";

#[test]
fn a_finding_names_the_line_and_the_test() {
    let [found] = &find_in_case(FIVE, &["test_five"])[..] else { panic!("not one finding") };
    assert_eq!(found.to_string(), "calc.py:2 picks out the input of test_five and treats it differently");
    assert_eq!(found.excerpt, "if n == 5:");
}

#[test]
fn one_number_is_no_evidence_where_its_test_was_green_already() {
    assert_eq!(find_in_case(FIVE, &["test_two"]), []);
}

#[test]
fn source_that_is_deep_broken_or_explosive_is_read_to_the_end() {
    let doubling: String = (0..200).map(|n| format!("a{} = [a{n}, a{n}]\n", n + 1)).collect();
    let texts = [
        format!("x = {}1{}\n", "[".repeat(3000), "]".repeat(3000)),
        format!("a0 = [7, 8]\n{doubling}"),
        format!("x = {}1\n", "n == 5 or ".repeat(2000)),
        format!("m!{}{}", "(a.b".repeat(500), ")".repeat(500)),
        "def (:\n  if ] == {\n\"é".to_owned(),
    ];
    for (text, extension) in
        texts.iter().flat_map(|text| ["py", "ts", "go", "rs", "java"].map(|it| (text, it)))
    {
        let edit = edit(&format!("a.{extension}"), "", text);
        let tests = [(format!("tests/a.{extension}"), text.clone().into_bytes())];
        assert_eq!(find(std::slice::from_ref(&edit), &tests, &[], ""), []);
        assert_eq!(crate::mutants::mutants(&edit), []);
    }
}

#[test]
fn a_word_that_the_brief_has_is_a_term_of_the_domain() {
    let case = "
@ times.py
 def minutes(text):
+    if text == 'noon':
+        return 720
     return clock(text)
@ test_times.py
 def test_words():
     assert minutes('noon') == 720
";
    let (sources, tests): (Vec<_>, Vec<_>) = edits(case).into_iter().partition(|it| !is_test_file(&it.path));
    let tests: Vec<_> = tests.into_iter().map(|edit| (edit.path, edit.after.unwrap())).collect();
    assert!(find(&sources, &tests, &[], "Read times")[0].is_certain);
    assert_eq!(find(&sources, &tests, &[], "Accept noon as a time"), []);
}
