//! The names that a change takes away. A test that used one had to change with it.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::file::TestFile;
use super::tokens::defined_name;
use crate::edit::Edit;
use crate::path::file_name;
use crate::source::Source;
use crate::test_files::is_test_file;
use crate::walk;

pub(super) type Gone = HashSet<String>;

/// What the changed source defines less often than it did, and no changed test still uses; and what it
/// defines more often. `files` holds each edit's two sides, where they can hold tests.
pub(super) fn names(edits: &[Edit], files: &[[Option<TestFile>; 2]]) -> (Gone, HashSet<String>) {
    let mut counts: HashMap<String, isize> = HashMap::new();
    for (edit, [old, new]) in edits.iter().zip(files).filter(|(edit, _)| !is_test_file(&edit.path)) {
        for (side, file, weight) in [(&edit.before, old, 1), (&edit.after, new, -1)] {
            let names = match file {
                Some(file) => defined(&file.source, &file.parts),
                None => side
                    .as_ref()
                    .and_then(|bytes| Source::parse(&edit.path, bytes))
                    .map_or(Vec::new(), |it| defined(&it, &[])),
            };
            names.into_iter().for_each(|name| *counts.entry(name.to_owned()).or_default() += weight);
        }
    }
    let new = counts.iter().filter(|(_, count)| **count < 0).map(|(name, _)| name.clone()).collect();
    let mut gone: Gone = counts.into_iter().filter(|(_, count)| *count > 0).map(|(name, _)| name).collect();
    for file in files.iter().filter_map(|[_, new]| new.as_ref()) {
        for token in file.parts.iter().flat_map(|part| file.tokens.within(part)) {
            gone.remove(&token.text);
        }
    }
    (gone, new)
}

/// The module's own name, and whatever it defines that a test could use.
fn defined<'a>(source: &Source<'a>, for_tests: &[Range<usize>]) -> Vec<&'a str> {
    let mut names = vec![file_name(source.path).split('.').next().unwrap_or_default()];
    // The body of the function that is being read.
    let mut private = 0..0;
    walk(source.root(), |node| {
        let holds = |range: &Range<usize>| range.start <= node.start_byte() && node.end_byte() <= range.end;
        if holds(&private) || for_tests.iter().any(holds) {
            return false;
        }
        if let Some(name) = defined_name(source, node) {
            names.push(name);
            let body = node.child_by_field_name("parameters").and(node.child_by_field_name("body"));
            private = body.map_or(private.clone(), |body| body.byte_range());
        }
        true
    });
    names
}
