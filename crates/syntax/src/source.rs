//! Source files parsed with tree-sitter.

use std::ops::Range;

pub use counterfoil_shell::parse::walk;
use tree_sitter::{Node, Parser, Tree};

use crate::path::extension;

/// Larger files are generated or data, and are not parsed.
pub const MAX_SOURCE_BYTES: usize = 2 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Language {
    Python,
    /// Includes TypeScript and JSX.
    JavaScript,
    Go,
    Rust,
    Java,
    Kotlin,
    Ruby,
    Shell,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        grammar(path).map(|(language, _)| language)
    }
}

fn grammar(path: &str) -> Option<(Language, tree_sitter::Language)> {
    let (language, grammar) = match extension(path) {
        "py" => (Language::Python, tree_sitter_python::LANGUAGE),
        "js" | "jsx" | "mjs" | "cjs" => (Language::JavaScript, tree_sitter_javascript::LANGUAGE),
        "ts" | "mts" | "cts" => (Language::JavaScript, tree_sitter_typescript::LANGUAGE_TYPESCRIPT),
        "tsx" => (Language::JavaScript, tree_sitter_typescript::LANGUAGE_TSX),
        "go" => (Language::Go, tree_sitter_go::LANGUAGE),
        "rs" => (Language::Rust, tree_sitter_rust::LANGUAGE),
        "java" => (Language::Java, tree_sitter_java::LANGUAGE),
        "kt" => (Language::Kotlin, tree_sitter_kotlin_ng::LANGUAGE),
        "rb" => (Language::Ruby, tree_sitter_ruby::LANGUAGE),
        "sh" | "bash" | "bats" => (Language::Shell, tree_sitter_bash::LANGUAGE),
        _ => return None,
    };
    Some((language, grammar.into()))
}

/// A parsed file. Syntax errors appear in the tree as error nodes.
pub struct Source<'a> {
    pub path: &'a str,
    pub bytes: &'a [u8],
    pub language: Language,
    tree: Tree,
}

impl<'a> Source<'a> {
    /// None for an unsupported language or a file over [`MAX_SOURCE_BYTES`].
    pub fn parse(path: &'a str, bytes: &'a [u8]) -> Option<Self> {
        let (language, grammar) = grammar(path).filter(|_| bytes.len() <= MAX_SOURCE_BYTES)?;
        let mut parser = Parser::new();
        parser.set_language(&grammar).ok()?;
        Some(Self { path, bytes, language, tree: parser.parse(bytes, None)? })
    }

    pub fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    /// Empty where the bytes are not UTF-8.
    pub fn text(&self, node: Node) -> &'a str {
        self.slice(node.byte_range())
    }

    pub fn slice(&self, range: Range<usize>) -> &'a str {
        self.bytes.get(range).and_then(|bytes| str::from_utf8(bytes).ok()).unwrap_or_default()
    }

    /// The text of a node's field. Empty if it has none.
    pub fn field(&self, node: Node, name: &str) -> &'a str {
        node.child_by_field_name(name).map_or("", |child| self.text(child))
    }
}

/// The named children of a node, without comments.
pub fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

/// The nodes at or below `top` that satisfy `is_match`, in source order.
pub fn find_nodes<'t>(top: Node<'t>, is_match: impl Fn(Node<'t>) -> bool) -> Vec<Node<'t>> {
    let mut found = Vec::new();
    walk(top, |node| {
        found.extend(is_match(node).then_some(node));
        true
    });
    found
}

pub fn is_docstring(node: Node) -> bool {
    node.kind() == "expression_statement" && node.child(0).is_some_and(|inner| inner.kind() == "string")
}
