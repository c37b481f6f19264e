//! Tests that are rows of an input and what it must give.

use std::fmt::Debug;

/// Runs every row before failing, since one change can move several.
#[track_caller]
pub fn table<I: Copy + Debug, E: Debug, O: PartialEq<E> + Debug>(rows: &[(I, E)], run: impl Fn(I) -> O) {
    let wrong = rows.iter().filter_map(|(input, expected)| {
        let found = run(*input);
        (found != *expected)
            .then(|| format!("{:.300}\n   gave {found:?}\n    not {expected:?}\n", format!("{input:?}")))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "\n{wrong}");
}
