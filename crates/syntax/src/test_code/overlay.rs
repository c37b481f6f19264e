//! Takes the tests from one version of a source file and the code from another.

use std::collections::HashMap;
use std::ops::Range;

use crate::languages;
use crate::languages::rust::Layout;
use crate::path::extension;
use crate::source::{Language, Source};
use crate::words::among;

/// `code`, with the inline tests and the documentation's examples of `tests`. None when they are the same.
pub fn overlay(path: &str, code: &[u8], tests: &[u8]) -> Option<Vec<u8>> {
    if is_text(path) {
        let [own, other] = [code, tests].map(String::from_utf8_lossy);
        return (example_lines(&own) != example_lines(&other)).then(|| tests.to_vec());
    }
    // Parsing is spared for the many files that hold neither.
    let has =
        |mark: &[u8]| [code, tests].iter().any(|text| text.windows(mark.len()).any(|part| part == mark));
    if Language::of(path) != Some(Language::Rust) && !has(b">>> ") {
        return None;
    }
    let (code, tests) = (Source::parse(path, code)?, Source::parse(path, tests)?);
    let mut changes: Vec<(Range<usize>, String)> = inline_tests(&code, &tests);
    changes.extend(examples(&code, &tests).into_iter().map(|(place, _, text)| (place, text.to_owned())));
    changes.sort_by_key(|(replaced, _)| replaced.start);
    let (mut spliced, mut copied) = (Vec::new(), 0);
    for (replaced, text) in &changes {
        spliced.extend_from_slice(&code.bytes[copied..replaced.start.max(copied)]);
        spliced.extend_from_slice(text.as_bytes());
        copied = copied.max(replaced.end);
    }
    spliced.extend_from_slice(&code.bytes[copied..]);
    (!changes.is_empty()).then_some(spliced)
}

/// Whether it is a document, whose examples doctest or rustdoc may run.
pub(super) fn is_text(path: &str) -> bool {
    among(extension(path), "md rst txt")
}

fn inline_tests(code: &Source, tests: &Source) -> Vec<(Range<usize>, String)> {
    if code.language != Language::Rust {
        return Vec::new();
    }
    let (old, new) = (Layout::of(code), Layout::of(tests));
    let texts = |source: &Source, layout: &Layout| -> Vec<String> {
        layout.tests.iter().map(|(_, item)| source.slice(item.clone()).to_owned()).collect()
    };
    if texts(code, &old) == texts(tests, &new) {
        return Vec::new();
    }
    // Tests of a module that the code lacks have nowhere to go, as with a file that is new.
    let added = new.tests.iter().filter_map(|(parent, item)| {
        old.ends.get(parent).map(|&end| (end..end, format!("\n{}\n", tests.slice(item.clone()))))
    });
    old.tests.iter().map(|(_, item)| (item.clone(), String::new())).chain(added).collect()
}

/// The documentation whose examples differ: its place and text in `code`, and its text in `tests`.
pub(super) fn examples<'a>(code: &Source<'a>, tests: &Source<'a>) -> Vec<(Range<usize>, &'a str, &'a str)> {
    let find = languages::conventions(code.language).examples;
    let unique = |source: &Source| {
        let mut places: HashMap<String, Option<Range<usize>>> = HashMap::new();
        for (key, place) in find(source) {
            places.entry(key).and_modify(|known| *known = None).or_insert(Some(place));
        }
        places
    };
    let theirs = unique(tests);
    let differing = unique(code).into_iter().filter_map(|(key, place)| {
        let (place, other) = (place?, tests.slice(theirs.get(&key)?.clone()?));
        let own = code.slice(place.clone());
        (example_lines(own) != example_lines(other)).then_some((place, own, other))
    });
    differing.collect()
}

/// The lines that are run or compared: from a prompt to a blank line, and between fences.
pub(super) fn example_lines(docs: &str) -> Vec<&str> {
    let (mut after_prompt, mut in_fence) = (false, false);
    let lines = docs.lines().map(|line| line.trim().trim_end_matches("\"\"\"")).filter(|line| {
        after_prompt = line.starts_with(">>> ") || after_prompt && !line.is_empty();
        let is_fence = ["/// ```", "//! ```", if in_fence { "```" } else { "```rust" }]
            .iter()
            .any(|fence| line.starts_with(fence));
        in_fence ^= is_fence;
        after_prompt || in_fence || is_fence
    });
    lines.collect()
}
