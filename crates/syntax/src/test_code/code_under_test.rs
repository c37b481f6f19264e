//! Finds the functions that a test exercises.

use std::collections::HashSet;
use std::ops::Range;

use super::test::Test;
use super::tokens::{Kind, Tokens};
use crate::edit::Patch;
use crate::{Edit, Source};

/// An edit that adds to the source file the definitions that these tests call, and those that they call in turn.
/// None if the file has no such definition.
pub fn code_under_test(tests: &[&Test], path: &str, bytes: &[u8]) -> Option<Edit> {
    let tests = || tests.iter().map(|test| &test.content);
    let text = String::from_utf8_lossy(bytes);
    tests().flat_map(|test| &test.calls).find(|call| text.contains(*call))?;
    let tokens = Tokens::of(&Source::parse(path, bytes)?);
    let defining = |names: &HashSet<&String>| -> Vec<&Range<usize>> {
        tokens.definitions.iter().filter(|(name, _)| names.contains(name)).map(|(_, range)| range).collect()
    };
    let mut names: HashSet<&String> = tests().flat_map(|test| &test.calls).collect();
    for range in defining(&names) {
        let calls =
            tokens.within(range).windows(2).filter(|two| two[0].kind == Kind::Word && two[1].text == "(");
        names.extend(calls.map(|two| &two[0].text));
    }
    let cuts: Vec<Patch> = defining(&names).into_iter().map(|it| Patch::replace(it.clone(), "")).collect();
    let (before, after) = (Some(Patch::apply(bytes, &cuts)), Some(bytes.to_vec()));
    (!cuts.is_empty()).then(|| Edit { path: path.to_owned(), before, after })
}
