//! The readers of test files and runners' settings. The input is a path, and its content before and after.

#![no_main]

use counterfoil_fuzz::parts;
use counterfoil_toolchain::{Edit, protect, tests};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let [path, before, after] = parts(input);
    let edit =
        |after: &str| Edit { path: path.into(), before: Some(before.into()), after: Some(after.into()) };
    assert!(tests::TestChanges::of(&[edit(before)]).weakened().is_empty(), "an unchanged file weakens nothing");
    tests::TestChanges::of(&[edit(after)]).weakened();
    tests::overlay(path, before.as_bytes(), after.as_bytes());
    protect::tampers(&edit(after));
});
