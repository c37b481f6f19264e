//! Runs tree-sitter's grammar for bash, within bounds.

use std::borrow::Cow;

use tree_sitter::{Node, Parser, Tree};

/// The grammar rereads a line for each expansion in it. After this many passes, the text appears to end.
const MAX_PASSES: usize = 64;
const CHUNK_BYTES: usize = 1024;
/// How many here-documents are rewritten in a text that the grammar cannot parse.
const MAX_REPAIRS: usize = 32;

/// The syntax tree, and whether it covers the whole text with no error.
pub(super) fn parse(text: &str) -> Option<(Tree, bool)> {
    // Tracing marks unknown text with control characters, and the grammar mistakes a NUL for the end.
    // It also mistakes an escaped space for one between words.
    let mut is_escaped = false;
    let masked = |byte: u8| {
        let is_masked = byte <= 3 || is_escaped && byte == b' ';
        is_escaped = byte == b'\\' && !is_escaped;
        if is_masked { b'_' } else { byte }
    };
    // It cannot parse a here-string after another redirection, so it gets an operator of the same length.
    let bytes: Vec<u8> = text.replace("<<<", "&>>").bytes().map(masked).collect();
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let mut chunks_left = (bytes.len() / CHUNK_BYTES + 1024) * MAX_PASSES;
    let mut read = |at: usize, _| {
        // Asking at the end costs nothing.
        chunks_left = chunks_left.saturating_sub(usize::from(at < bytes.len()));
        let end = text.ceil_char_boundary(at + CHUNK_BYTES);
        bytes.get(at..end).filter(|_| chunks_left > 0).unwrap_or_default()
    };
    let tree = parser.parse_with_options(&mut read, None, None)?;
    let is_valid = chunks_left > 0 && !tree.root_node().has_error();
    Some((tree, is_valid))
}

/// Like [`parse`], and also returns the text that was parsed.
///
/// The grammar fails after `<<END;`, `<<END >file | b` and `<<A <<B`, and would mistake the lines of the
/// document for commands. So if there is an error, here-documents are rewritten as here-strings.
pub(super) fn parse_leniently(text: &str) -> Option<(Tree, Cow<'_, str>)> {
    let mut text = Cow::Borrowed(text);
    let mut repairs = 0;
    loop {
        let (tree, is_valid) = parse(&text)?;
        let may_repair = !is_valid && repairs < MAX_REPAIRS;
        match may_repair.then(|| inline_here_document(&text, tree.root_node())).flatten() {
            Some(repaired) => text = Cow::Owned(repaired),
            None => return Some((tree, text)),
        }
        repairs += 1;
    }
}

fn inline_here_document(text: &str, root: Node) -> Option<String> {
    let mut start = None;
    walk(root, |node| {
        start = start.or((node.kind() == "heredoc_start").then(|| node.start_byte()));
        start.is_none()
    });
    let (before, rest) = text.split_at_checked(start?)?;
    let before = before.trim_end().trim_end_matches('-').strip_suffix("<<")?;
    let (line, below) = rest.trim_start().split_once('\n').unwrap_or((rest, ""));
    let (marker, line) =
        line.split_at(line.find([' ', '\t', ';', '&', '|', ')', '<', '>']).unwrap_or(line.len()));
    let marker = marker.replace(['\'', '"', '\\', '\r'], "");
    let length = below.split_inclusive('\n').take_while(|line| line.trim() != marker).map(str::len).sum();
    let (body, after) = below.split_at(length);
    let after = after.split_once('\n').map_or("", |(_, after)| after);
    Some(format!("{before} <<<'{}'{line}\n{after}", body.replace('\'', r"'\''")))
}

/// Visits a node and its descendants, in the order of the text. `visit` returns whether to descend.
/// It does not recurse, so no nesting is too deep.
pub fn walk<'t>(top: Node<'t>, mut visit: impl FnMut(Node<'t>) -> bool) {
    let mut cursor = top.walk();
    loop {
        if visit(cursor.node()) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}

pub(super) fn child<'t>(node: Node<'t>, kind: &str) -> Option<Node<'t>> {
    node.children(&mut node.walk()).find(|child| child.kind() == kind)
}
