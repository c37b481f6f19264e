//! Finds the names that a change removes from the source. A test that used one had to change too.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::file::TestFile;
use super::tokens::defined_name;
use crate::path::file_name;
use crate::test_files::is_test_file;
use crate::words::before;
use crate::{Edit, Source, walk};

pub(super) type NameSet = HashSet<String>;

/// Returns the names that the changed source defines fewer times than before and that no changed test still uses,
/// and the names that it defines more times. `files` contains both sides of each edit, where they can contain tests.
pub(super) fn find(edits: &[Edit], files: &[[Option<TestFile>; 2]]) -> (NameSet, HashSet<String>) {
    let mut counts: HashMap<String, isize> = HashMap::new();
    for (edit, [old, new]) in edits.iter().zip(files).filter(|(edit, _)| !is_test_file(&edit.path)) {
        for (side, file, weight) in [(&edit.before, old, 1), (&edit.after, new, -1)] {
            let parse = || Source::parse(&edit.path, side.as_ref()?);
            let names = match file {
                Some(file) => defined(&file.source, &file.parts),
                None => parse().map_or(Vec::new(), |it| defined(&it, &[])),
            };
            names.into_iter().for_each(|name| *counts.entry(name.to_owned()).or_default() += weight);
        }
    }
    let new = counts.iter().filter(|(_, count)| **count < 0).map(|(name, _)| name.clone()).collect();
    let mut removed: NameSet =
        counts.into_iter().filter(|(_, count)| *count > 0).map(|(name, _)| name).collect();
    let tests = files.iter().filter_map(|[_, new]| new.as_ref());
    for token in tests.flat_map(TestFile::test_tokens) {
        removed.remove(&token.text);
    }
    (removed, new)
}

/// The module's own name, and whatever it defines that a test could use.
fn defined<'a>(source: &Source<'a>, for_tests: &[Range<usize>]) -> Vec<&'a str> {
    let mut names = vec![before(file_name(source.path), '.')];
    // The body of the enclosing function, whose definitions are local.
    let mut local = 0..0;
    walk(source.root(), |node| {
        let encloses =
            |range: &Range<usize>| range.start <= node.start_byte() && node.end_byte() <= range.end;
        if encloses(&local) || for_tests.iter().any(encloses) {
            return false;
        }
        if let Some(name) = defined_name(source, node) {
            names.push(name);
            let body = node.child_by_field_name("parameters").and(node.child_by_field_name("body"));
            local = body.map_or(local.clone(), |body| body.byte_range());
        }
        true
    });
    names
}
