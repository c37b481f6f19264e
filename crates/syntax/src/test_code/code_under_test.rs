//! The functions that a test is about.

use std::collections::HashSet;
use std::ops::Range;

use super::test::Test;
use super::tokens::{Kind, Tokens};
use crate::edit::Edit;
use crate::source::Source;

/// A source file as an edit that adds what these tests name, and what that names in turn. None if it defines
/// nothing of the kind.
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
    let (mut before, mut copied) = (Vec::new(), 0);
    for range in defining(&names) {
        before.extend_from_slice(&bytes[copied..range.start.max(copied)]);
        copied = copied.max(range.end);
    }
    before.extend_from_slice(&bytes[copied..]);
    (copied > 0).then(|| Edit { path: path.to_owned(), before: Some(before), after: Some(bytes.to_vec()) })
}
