//! Combines the tests from one version of a source file with the code from another.

use std::collections::HashMap;
use std::ops::Range;

use crate::edit::Patch;
use crate::languages::rust::Layout;
use crate::path::extension;
use crate::words::{among, starts_with_any};
use crate::{Language, Source, languages};

/// `code` with the inline tests and doc examples of `tests`. None if those are already the same.
pub fn overlay(path: &str, code: &[u8], tests: &[u8]) -> Option<Vec<u8>> {
    if is_document(path) {
        let [own, other] = [code, tests].map(String::from_utf8_lossy);
        return (example_lines(&own) != example_lines(&other)).then(|| tests.to_vec());
    }
    // Most files have neither, and need not be parsed.
    let has =
        |mark: &[u8]| [code, tests].iter().any(|text| text.windows(mark.len()).any(|part| part == mark));
    if Language::of(path) != Some(Language::Rust) && !has(b">>> ") {
        return None;
    }
    let (code, tests) = (Source::parse(path, code)?, Source::parse(path, tests)?);
    let mut patches = inline_tests(&code, &tests);
    patches.extend(examples(&code, &tests).into_iter().map(|(range, _, text)| Patch::replace(range, text)));
    patches.sort_by_key(|patch| patch.range.start);
    (!patches.is_empty()).then(|| Patch::apply(code.bytes, &patches))
}

/// Whether it is a document, whose examples doctest or rustdoc may run.
pub(super) fn is_document(path: &str) -> bool {
    among(extension(path), "md rst txt")
}

fn inline_tests(code: &Source, tests: &Source) -> Vec<Patch> {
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
    // Tests of a module that `code` lacks are dropped, like those of a new file.
    let added = new.tests.iter().filter_map(|(parent, item)| {
        old.ends.get(parent).map(|&end| Patch::insert(end, format!("\n{}\n", tests.slice(item.clone()))))
    });
    old.tests.iter().map(|(_, item)| Patch::replace(item.clone(), "")).chain(added).collect()
}

/// The doc comments whose examples differ: the range and text in `code`, and the text in `tests`.
pub(super) fn examples<'a>(code: &Source<'a>, tests: &Source<'a>) -> Vec<(Range<usize>, &'a str, &'a str)> {
    let find = languages::conventions(code.language).examples;
    let unique = |source: &Source| {
        let mut ranges: HashMap<String, Option<Range<usize>>> = HashMap::new();
        for (key, range) in find(source) {
            ranges.entry(key).and_modify(|known| *known = None).or_insert(Some(range));
        }
        ranges
    };
    let theirs = unique(tests);
    let differing = unique(code).into_iter().filter_map(|(key, range)| {
        let (range, other) = (range?, tests.slice(theirs.get(&key)?.clone()?));
        let own = code.slice(range.clone());
        (example_lines(own) != example_lines(other)).then_some((range, own, other))
    });
    differing.collect()
}

/// The lines that are run or compared: from a prompt to a blank line, and between fences.
pub(super) fn example_lines(docs: &str) -> Vec<&str> {
    let (mut after_prompt, mut in_fence) = (false, false);
    let lines = docs.lines().map(|line| line.trim().trim_end_matches("\"\"\"")).filter(|line| {
        after_prompt = line.starts_with(">>> ") || after_prompt && !line.is_empty();
        let is_fence =
            starts_with_any(line, &["/// ```", "//! ```", if in_fence { "```" } else { "```rust" }]);
        in_fence ^= is_fence;
        after_prompt || in_fence || is_fence
    });
    lines.collect()
}
