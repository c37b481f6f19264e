//! How tests are named to a reader.

use std::collections::{HashMap, HashSet};

use counterfoil_syntax::test_code::Test;
use counterfoil_toolchain::results::TestId;

const SEPARATOR: &str = "::";

/// Each test's name. Namesakes get their class, their file or both before it: the least that tells them apart.
pub(crate) fn distinct<'t>(tests: impl IntoIterator<Item = &'t TestId>) -> Vec<String> {
    let tests: Vec<&TestId> = tests.into_iter().collect();
    let mut names: Vec<String> = tests.iter().map(ToString::to_string).collect();
    let mut namesakes: HashMap<String, Vec<usize>> = HashMap::new();
    names.iter().enumerate().for_each(|(at, name)| namesakes.entry(name.clone()).or_default().push(at));
    let places: [fn(&TestId) -> Vec<&String>; 3] = [
        |id| id.groups.last().into_iter().collect(),
        |id| id.file.iter().collect(),
        |id| id.file.iter().chain(&id.groups).collect(),
    ];
    for group in namesakes.into_values().filter(|group| group.len() > 1) {
        let count = |place: &fn(&TestId) -> Vec<&String>| {
            group.iter().map(|&at| place(tests[at])).collect::<HashSet<_>>().len()
        };
        let place = places.iter().find(|place| count(place) == group.len()).unwrap_or(&places[2]);
        for &at in &group {
            let parts: Vec<&str> =
                place(tests[at]).into_iter().chain([&names[at]]).map(String::as_str).collect();
            names[at] = parts.join(SEPARATOR);
        }
    }
    names
}

/// A test of the source, as a runner would report it.
pub(crate) fn id_of(test: &Test) -> TestId {
    TestId { file: Some(test.path.clone()), groups: test.groups.clone(), name: test.name.clone(), case: None }
}

/// Whether [`distinct`] may have given this name to the test.
pub(crate) fn is_name_of(name: &str, test: &TestId) -> bool {
    name.strip_suffix(&test.to_string()).is_some_and(|place| place.is_empty() || place.ends_with(SEPARATOR))
}
