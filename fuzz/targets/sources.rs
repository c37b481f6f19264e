//! The readers of source, test files and runners' settings. The input is a path, and its content before and after.

#![no_main]

use counterfoil_fuzz::{Files, parts};
use counterfoil_syntax::{Edit, test_code};
use counterfoil_toolchain::config;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let [path, before, after] = parts(input);
    let edit =
        |after: &str| Edit { path: path.into(), before: Some(before.into()), after: Some(after.into()) };
    assert!(
        test_code::TestChanges::of(&[edit(before)]).weakened(&[]).is_empty(),
        "an unchanged file weakens nothing"
    );
    test_code::TestChanges::of(&[edit(after)]).weakened(&[]);
    test_code::overlay(path, before.as_bytes(), after.as_bytes());
    let [base, work] = [before, after].map(|text| format!("{path}\n{text}"));
    let (base, work) = (Files(&base), Files(&work));
    let change = config::ConfigChange::new(&base, &work, [path]);
    change.configuration(&[]);
    config::redirected_packages(&change);
    let tests = [(format!("tests/{path}"), after.as_bytes().to_vec())];
    assert_eq!(
        counterfoil_syntax::special_cases::find(&[edit(before)], &tests, &[], ""),
        [],
        "an unchanged file adds nothing"
    );
    counterfoil_syntax::special_cases::find(&[edit(after)], &tests, &[], "");
    counterfoil_syntax::stubs::stub_changed_functions(&edit(after));
    counterfoil_syntax::mutants::mutants(&edit(after));
    counterfoil_syntax::suppressions::added_suppressions(&[edit(after)]);
});
