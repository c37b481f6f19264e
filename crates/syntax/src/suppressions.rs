//! Finds the directives by which added lines turn off a linter, a type checker or coverage.

use std::collections::HashMap;

use crate::edit::{Edit, added_lines, excerpt};
use crate::languages::grammar_for;
use crate::source::Source;
use crate::test_files::is_test_file;
use crate::walk;
use crate::words::among;

/// A checker that an added line turns off.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Suppression {
    pub path: String,
    pub line: u32,
    /// The directive, such as `noqa: E501`.
    pub what: String,
}

/// Pass the whole change, so that a directive which only moved is seen as old.
pub fn added_suppressions(edits: &[Edit]) -> Vec<Suppression> {
    let mut removed: HashMap<String, usize> = HashMap::new();
    let mut added = Vec::new();
    for edit in edits.iter().filter(|edit| !is_test_file(&edit.path)) {
        let (before, after) =
            (edit.before.as_deref().unwrap_or_default(), edit.after.as_deref().unwrap_or_default());
        for gone in only_in(&edit.path, before, after) {
            *removed.entry(gone.what).or_default() += 1;
        }
        added.extend(only_in(&edit.path, after, before));
    }
    added.retain(|new| {
        removed.get_mut(&new.what).filter(|count| **count > 0).map(|count| *count -= 1).is_none()
    });
    added
}

/// The directives on the lines of `this` that `other` lacks.
fn only_in(path: &str, this: &[u8], other: &[u8]) -> Vec<Suppression> {
    let Some(grammar) = grammar_for(path) else { return Vec::new() };
    let text = String::from_utf8_lossy(this);
    let is_worth_parsing = grammar.silencers.iter().any(|directive| text.contains(directive));
    let Some(source) = is_worth_parsing.then(|| Source::parse(path, this)).flatten() else {
        return Vec::new();
    };
    let lines = added_lines(other, this);
    let mut found = Vec::new();
    walk(source.root(), |node| {
        let is_comment = node.kind().ends_with("comment");
        let may_hold_one = is_comment || among(node.kind(), "attribute_item inner_attribute_item annotation");
        let line = node.start_position().row as u32 + 1;
        if may_hold_one && lines.contains(&line) {
            let text = source.text(node);
            // A comment that merely speaks of a directive has words before it.
            let opens = |at: &usize| {
                let lead = text[..*at].trim_end();
                let is_code = text[*at..].starts_with(['#']) || text[*at..].starts_with("@Suppress");
                if is_code {
                    lead.is_empty()
                } else {
                    lead.ends_with(['#', '/', '*']) || lead.ends_with("ruff:") || lead.ends_with("flake8:")
                }
            };
            let start =
                grammar.silencers.iter().filter_map(|directive| text.find(directive).filter(opens)).min();
            let what = start.map(|start| excerpt(text[start..].trim_end_matches("*/")));
            found.extend(what.map(|what| Suppression { path: path.to_owned(), line, what }));
        }
        !may_hold_one
    });
    found
}
