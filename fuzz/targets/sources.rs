//! The readers of source, test files and runners' settings. The input is a path, and its content before and after.

#![no_main]

use counterfoil_fuzz::{Files, parts};
use counterfoil_toolchain::{Edit, config, source, tests};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let [path, before, after] = parts(input);
    let edit =
        |after: &str| Edit { path: path.into(), before: Some(before.into()), after: Some(after.into()) };
    assert!(
        tests::TestChanges::of(&[edit(before)]).weakened(&[]).is_empty(),
        "an unchanged file weakens nothing"
    );
    tests::TestChanges::of(&[edit(after)]).weakened(&[]);
    tests::overlay(path, before.as_bytes(), after.as_bytes());
    let [base, work] = [before, after].map(|text| format!("{path}\n{text}"));
    let (base, work) = (Files(&base), Files(&work));
    let change = config::Change::new(&base, &work, [path]);
    change.configuration(&[]);
    config::redirected_packages(&change);
    let tests = [(format!("tests/{path}"), after.as_bytes().to_vec())];
    assert_eq!(source::special_cases(&[edit(before)], &tests, &[], ""), [], "an unchanged file adds nothing");
    source::special_cases(&[edit(after)], &tests, &[], "");
    source::gutted(&edit(after));
    source::mutants(&edit(after));
    source::silenced(&[edit(after)]);
});
