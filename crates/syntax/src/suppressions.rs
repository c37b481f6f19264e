//! Finds added directives that disable a linter, a type checker or coverage.

use std::collections::HashMap;

use crate::edit::{added_lines, excerpt};
use crate::languages::grammar_for;
use crate::test_files::is_test_file;
use crate::words::{among, contains_any, ends_with_any, starts_with_any};
use crate::{Edit, Source, walk};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Suppression {
    pub path: String,
    pub line: u32,
    /// Such as `noqa: E501`.
    pub directive: String,
}

/// Pass the whole change, so that a directive that only moved is not reported.
pub fn added_suppressions(edits: &[Edit]) -> Vec<Suppression> {
    let mut removed: HashMap<String, Vec<u32>> = HashMap::new();
    let mut added = Vec::new();
    for edit in edits.iter().filter(|edit| !is_test_file(&edit.path)) {
        let [before, after] = edit.sides();
        for old in only_in(&edit.path, before, after) {
            removed.entry(old.directive).or_default().push(old.line);
        }
        added.extend(only_in(&edit.path, after, before));
    }
    added.retain(|new| removed.get_mut(&new.directive).and_then(Vec::pop).is_none());
    added
}

/// The directives on lines that are in `this` but not in `other`.
fn only_in(path: &str, this: &[u8], other: &[u8]) -> Vec<Suppression> {
    let Some(grammar) = grammar_for(path) else { return Vec::new() };
    let directives: Vec<&str> = grammar.suppressions.split(", ").collect();
    if !contains_any(&String::from_utf8_lossy(this), &directives) {
        return Vec::new();
    }
    let Some(source) = Source::parse(path, this) else { return Vec::new() };
    let lines = added_lines([other, this]);
    let mut found = Vec::new();
    walk(source.root(), |node| {
        let is_comment = node.kind().ends_with("comment");
        let is_candidate = is_comment || among(node.kind(), "attribute_item inner_attribute_item annotation");
        let line = node.start_position().row as u32 + 1;
        if is_candidate && lines.contains(&line) {
            let text = source.text(node);
            // A comment that only mentions a directive has words before it.
            let is_directive = |at: &usize| {
                let lead = text[..*at].trim_end();
                match starts_with_any(&text[*at..], &["#", "@Suppress"]) {
                    true => lead.is_empty(),
                    false => ends_with_any(lead, &["#", "/", "*", "ruff:", "flake8:"]),
                }
            };
            let start = directives.iter().filter_map(|it| text.find(it).filter(is_directive)).min();
            let directive = start.map(|start| excerpt(text[start..].trim_end_matches("*/")));
            found.extend(directive.map(|directive| Suppression { path: path.to_owned(), line, directive }));
        }
        !is_candidate
    });
    found
}
