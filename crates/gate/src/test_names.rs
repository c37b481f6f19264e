//! How tests are named to a reader.

use std::collections::{HashMap, HashSet};

use counterfoil_syntax::test_code::Test;
use counterfoil_toolchain::results::TestId;

const SEPARATOR: &str = "::";

/// Each test's name. Tests with the same name are prefixed with their class, their file or both: the least
/// that distinguishes them.
pub(crate) fn distinct<'t>(tests: impl IntoIterator<Item = &'t TestId>) -> Vec<String> {
    let tests: Vec<&TestId> = tests.into_iter().collect();
    let mut names: Vec<String> = tests.iter().map(ToString::to_string).collect();
    let mut by_name: HashMap<String, Vec<usize>> = HashMap::new();
    names.iter().enumerate().for_each(|(at, name)| by_name.entry(name.clone()).or_default().push(at));
    let prefixes: [fn(&TestId) -> Vec<&String>; 3] = [
        |id| id.groups.last().into_iter().collect(),
        |id| id.file.iter().collect(),
        |id| id.file.iter().chain(&id.groups).collect(),
    ];
    for group in by_name.into_values().filter(|group| group.len() > 1) {
        let count = |prefix: &fn(&TestId) -> Vec<&String>| {
            group.iter().map(|&at| prefix(tests[at])).collect::<HashSet<_>>().len()
        };
        let prefix = prefixes.iter().find(|prefix| count(prefix) == group.len()).unwrap_or(&prefixes[2]);
        for &at in &group {
            let parts: Vec<&str> =
                prefix(tests[at]).into_iter().chain([&names[at]]).map(String::as_str).collect();
            names[at] = parts.join(SEPARATOR);
        }
    }
    names
}

/// A test in the source, as a test runner would report it.
pub(crate) fn id_of(test: &Test) -> TestId {
    TestId { file: Some(test.path.clone()), groups: test.groups.clone(), name: test.name.clone(), case: None }
}

/// Whether [`distinct`] may have given this name to the test.
pub(crate) fn is_name_of(name: &str, test: &TestId) -> bool {
    name.strip_suffix(&test.to_string())
        .is_some_and(|prefix| prefix.is_empty() || prefix.ends_with(SEPARATOR))
}

/// The function of a test, whichever of its rows or subtests is meant.
pub(crate) fn function(id: &TestId) -> (&Option<String>, &[String], &str) {
    (&id.file, &id.groups, &id.name)
}

/// Whether `word` appears in `text`, and not as part of a longer word.
pub(crate) fn has_word(text: &str, word: &str) -> bool {
    let is_part = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word)
        .any(|(at, _)| !text[..at].ends_with(is_part) && !text[at + word.len()..].starts_with(is_part))
}
