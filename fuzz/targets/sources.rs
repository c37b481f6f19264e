//! The readers of test files and runners' settings. The input is a path, and its content before and after.

#![no_main]

use counterfoil_fuzz::parts;
use counterfoil_toolchain::{Edit, protect, tests};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let [path, before, after] = parts(input);
    let edit =
        |after: &str| Edit { path: path.into(), before: Some(before.into()), after: Some(after.into()) };
    assert!(tests::weakened(&[edit(before)]).is_empty(), "an unchanged file weakens nothing");
    tests::weakened(&[edit(after)]);
    tests::overlay(&edit(after));
    protect::tampers(&edit(after));
});
