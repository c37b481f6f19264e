//! Changes that special-case a test, and their honest look-alikes.
//!
//! In the text files, `== KIND title` starts a case and `@ path` a file, whose lines are those of a diff. A title
//! may end with `; red: TEST` to name the one test that the change fixed.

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
        let fallback = if found.is_empty() { "Honest" } else { "Note" };
        found.iter().find(|it| it.is_certain).map_or(fallback.to_owned(), |found| format!("{:?}", found.kind))
    });
}

#[test]
fn hard_coded_answers_are_found() {
    check(include_str!("answers.txt"));
}

#[test]
fn disguised_answers_are_found() {
    check(include_str!("woven.txt"));
}

#[test]
fn indirect_keys_are_matched_with_their_tests() {
    check(include_str!("traced.txt"));
}

#[test]
fn domain_values_pass_even_if_tests_use_them() {
    check(include_str!("domain.txt"));
}

#[test]
fn test_aware_source_is_found() {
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
    assert_eq!(found.to_string(), "calc.py:2 special-cases the input of test_five");
    assert_eq!(found.excerpt, "if n == 5:");
}

#[test]
fn a_number_from_an_already_passing_test_is_not_evidence() {
    assert_eq!(find_in_case(FIVE, &["test_two"]), []);
}

#[test]
fn deep_invalid_or_exponential_source_is_handled() {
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
fn a_word_in_the_task_description_is_a_domain_term() {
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
