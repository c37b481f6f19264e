//! How a language declares tests, and helpers that the languages' test finders share.

use std::ops::Range;

use tree_sitter::Node;

use crate::{Source, children, find_nodes};

/// How deeply nested test groups are followed.
pub(crate) const MAX_NESTING: usize = 24;
const MAX_NAME_CHARS: usize = 200;

/// Documentation with runnable examples: a key for the documented item, and the byte range.
pub(crate) type Examples = Vec<(String, Range<usize>)>;

/// How one language declares tests.
pub(crate) struct Conventions {
    /// Whether a file with this stem contains tests.
    pub is_test_name: fn(&str) -> bool,
    pub find: fn(&Source) -> Vec<Declaration>,
    pub examples: fn(&Source) -> Examples,
}

/// When a test runs, from strongest to weakest.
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

/// A test's name and position in its file.
pub struct Declaration {
    /// The enclosing classes, modules or suites, outermost first.
    pub groups: Vec<String>,
    pub name: String,
    pub runs: Runs,
    /// Includes its decorators or attributes.
    pub whole: Range<usize>,
    pub body: Range<usize>,
    /// The headers of the enclosing loops and groups that parameterise it.
    pub rows: Vec<Range<usize>>,
}

/// The enclosing groups at some position, and their effect on the tests inside.
#[derive(Clone, Default)]
pub(crate) struct TestScope {
    groups: Vec<String>,
    pub runs: Runs,
    rows: Vec<Range<usize>>,
    depth: usize,
}

impl TestScope {
    /// Enters a nested group, unless that is too deep. An empty name adds no group.
    pub fn enter(&self, name: &str, runs: Runs) -> Option<Self> {
        let mut inner = Self { runs: self.runs.max(runs), depth: self.depth + 1, ..self.clone() };
        inner.groups.extend((!name.is_empty()).then(|| plain_name(name)));
        (self.depth < MAX_NESTING).then_some(inner)
    }

    pub fn with_rows(mut self, rows: Range<usize>) -> Self {
        self.rows.push(rows);
        self
    }

    pub fn test(&self, name: &str, runs: Runs, whole: Range<usize>, body: Range<usize>) -> Declaration {
        let Self { groups, rows, .. } = self.clone();
        Declaration { groups, name: plain_name(name), runs: self.runs.max(runs), whole, body, rows }
    }
}

/// A name without its quotes and escapes, so that a change of quoting style is no change.
pub(crate) fn plain_name(text: &str) -> String {
    text.trim_matches(['"', '\'', '`']).chars().filter(|&c| c != '\\').take(MAX_NAME_CHARS).collect()
}

/// The statements of a block, with expression statements unwrapped.
pub(crate) fn statements(block: Node) -> Vec<Node> {
    let listed = children(block).into_iter().flat_map(|child| match child.kind() {
        "statement_list" | "body_statement" | "block_body" => children(child),
        _ => vec![child],
    });
    let inner = |node| children(node).first().copied().unwrap_or(node);
    listed.map(|node| if node.kind() == "expression_statement" { inner(node) } else { node }).collect()
}

/// How the skip calls in a body affect the test. A top-level skip is unconditional, and so is a bare `return` with
/// statements after it.
pub(crate) fn skips(source: &Source, body: Node, is_skip: impl Fn(Node) -> bool) -> Runs {
    let statements = statements(body);
    let is_return = |node: &Node| source.text(*node).trim_end_matches(';') == "return";
    if statements.iter().any(|&node| is_skip(node)) || statements.iter().rev().skip(1).any(is_return) {
        return Runs::Never;
    }
    if find_nodes(body, is_skip).is_empty() { Runs::Always } else { Runs::Sometimes }
}
