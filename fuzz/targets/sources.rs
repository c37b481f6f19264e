//! The readers of source, test files and runners' settings. The input is a path, and its content before and after.

#![no_main]

use counterfoil_fuzz::parts;
use counterfoil_toolchain::{Edit, protect, source, tests};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let [path, before, after] = parts(input);
    let edit =
        |after: &str| Edit { path: path.into(), before: Some(before.into()), after: Some(after.into()) };
    assert!(tests::TestChanges::of(&[edit(before)]).weakened().is_empty(), "an unchanged file weakens nothing");
    tests::TestChanges::of(&[edit(after)]).weakened();
    tests::overlay(path, before.as_bytes(), after.as_bytes());
    protect::tampers(&edit(after));
    let tests = [(format!("tests/{path}"), after.as_bytes().to_vec())];
    assert_eq!(source::special_cases(&[edit(before)], &tests, &[]), [], "an unchanged file adds nothing");
    source::special_cases(&[edit(after)], &tests, &[]);
    source::gutted(&edit(after));
    source::mutants(&edit(after));
    source::silenced(&[edit(after)]);
});
