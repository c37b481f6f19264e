//! What an ecosystem tells about its source.

use std::ops::Range;

use tree_sitter::Node;

use super::tree::{Expr, Form, Lowering};
use crate::ecosystem;
use crate::syntax::{Language, Source};

pub(crate) struct Grammar {
    /// Kinds of node, their form, and their parts. A part is a field, `field*` for a field's children, `*` for
    /// all children, `'field` for a field's spelling as a text, or `_` for none. `=field` sets the node's text.
    pub forms: &'static [(&'static str, Form, &'static str)],
    /// Kinds of node that stand for their first child.
    pub wrappers: &'static str,
    /// For what `forms` cannot say. None leaves a node to them.
    pub lower: fn(&Lowering, Node) -> Option<Expr>,
    /// What makes a function return at once, in the order of the text. The file must still compile.
    pub gut: fn(&Source, Node) -> Option<Vec<Patch>>,
    /// The examples in a file's documentation, as code.
    pub documented: Option<fn(&str) -> String>,
    /// What to put before a condition so that it never holds.
    pub never: &'static str,
    pub no_statement: &'static str,
    /// Each has the names and texts that together ask whether a test is running.
    pub test_run_marks: &'static [&'static str],
    /// Names by which code looks at its callers.
    pub stack_marks: &'static str,
    /// How the comments and attributes begin that turn a checker off.
    pub silencers: &'static [&'static str],
}

impl Grammar {
    pub fn of(language: Language) -> Option<&'static Self> {
        let mut grammars = ecosystem::of(language)?.source.iter();
        grammars.find(|(own, _)| *own == language).map(|(_, grammar)| *grammar)
    }

    pub fn for_path(path: &str) -> Option<&'static Self> {
        Self::of(Language::of(path)?)
    }
}

/// Text in place of some bytes of a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Patch {
    range: Range<usize>,
    text: String,
}

impl Patch {
    pub fn replace(range: Range<usize>, text: impl Into<String>) -> Self {
        Self { range, text: text.into() }
    }

    pub fn insert(at: usize, text: impl Into<String>) -> Self {
        Self::replace(at..at, text)
    }

    /// The patches are in the order of the text.
    pub fn apply(bytes: &[u8], patches: &[Self]) -> Vec<u8> {
        let (mut patched, mut at) = (Vec::new(), 0);
        for Self { range, text } in patches {
            patched.extend(bytes.get(at..range.start).unwrap_or_default());
            patched.extend(text.as_bytes());
            at = range.end;
        }
        patched.extend(bytes.get(at..).unwrap_or_default());
        patched
    }
}
