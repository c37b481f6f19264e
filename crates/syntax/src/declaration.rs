//! What each language tells about its tests, and the helpers that their finders share.

use std::ops::Range;

use tree_sitter::Node;

use crate::source::{Source, children};
use crate::walk;

/// How deep groups of tests are followed into each other.
pub(crate) const MAX_NESTING: usize = 24;
const MAX_NAME_CHARS: usize = 200;

/// The documentation that holds runnable examples, each with a key for what it documents.
pub(crate) type Examples = Vec<(String, Range<usize>)>;

/// How one ecosystem writes tests.
pub(crate) struct Conventions {
    /// Whether a file with this name, less its extension, holds tests.
    pub is_test_name: fn(&str) -> bool,
    pub find: fn(&Source) -> Vec<Declared>,
    pub examples: fn(&Source) -> Examples,
}

/// Ordered from strongest to weakest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Runs {
    #[default]
    Always,
    Sometimes,
    Never,
}

impl Runs {
    pub(crate) fn skipped(unconditionally: bool) -> Self {
        if unconditionally { Self::Never } else { Self::Sometimes }
    }
}

/// Where one test stands in its file.
pub struct Declared {
    /// The classes, modules or suites around it, outermost first.
    pub groups: Vec<String>,
    pub name: String,
    pub runs: Runs,
    /// With its decorators or attributes.
    pub whole: Range<usize>,
    pub body: Range<usize>,
    /// The headers of the loops and groups around it that feed it rows.
    pub rows: Vec<Range<usize>>,
}

/// The groups around a place, and what they do to the tests in them.
#[derive(Clone, Default)]
pub(crate) struct Within {
    groups: Vec<String>,
    pub runs: Runs,
    rows: Vec<Range<usize>>,
    depth: usize,
}

impl Within {
    /// One level further in, if that is not too deep. An empty name opens no group.
    pub fn enter(&self, name: &str, runs: Runs) -> Option<Self> {
        let groups = self.groups.iter().cloned().chain((!name.is_empty()).then(|| label(name))).collect();
        (self.depth < MAX_NESTING).then(|| Self {
            groups,
            runs: self.runs.max(runs),
            rows: self.rows.clone(),
            depth: self.depth + 1,
        })
    }

    pub fn fed_by(mut self, rows: Range<usize>) -> Self {
        self.rows.push(rows);
        self
    }

    pub fn test(&self, name: &str, runs: Runs, whole: Range<usize>, body: Range<usize>) -> Declared {
        Declared {
            groups: self.groups.clone(),
            name: label(name),
            runs: self.runs.max(runs),
            whole,
            body,
            rows: self.rows.clone(),
        }
    }
}

/// A name without its quotes and escapes, so that a change of quoting style is no change.
pub(crate) fn label(text: &str) -> String {
    text.trim_matches(['"', '\'', '`']).chars().filter(|&c| c != '\\').take(MAX_NAME_CHARS).collect()
}

/// The statements of a block, each out of the node that only makes an expression a statement.
pub(crate) fn statements(block: Node) -> Vec<Node> {
    let listed = children(block).into_iter().flat_map(|child| match child.kind() {
        "statement_list" | "body_statement" | "block_body" => children(child),
        _ => vec![child],
    });
    let inner = |node| children(node).first().copied().unwrap_or(node);
    listed.map(|node| if node.kind() == "expression_statement" { inner(node) } else { node }).collect()
}

/// What the skipping calls in a body do to it. One that is a statement of the body itself always happens,
/// and so does a bare `return` with statements after it.
pub(crate) fn skips(source: &Source, body: Node, is_skip: impl Fn(Node) -> bool) -> Runs {
    let statements = statements(body);
    let is_return = |node: &Node| source.text(*node).trim_end_matches(';') == "return";
    if statements.iter().any(|&node| is_skip(node)) || statements.iter().rev().skip(1).any(is_return) {
        return Runs::Never;
    }
    let mut may_skip = false;
    walk(body, |node| {
        may_skip |= is_skip(node);
        !may_skip
    });
    if may_skip { Runs::Sometimes } else { Runs::Always }
}
