//! Finds the stages that feed a pipe, exactly enough for the text to be rewritten around them.

use std::ops::Range;

use tree_sitter::Node;

use super::grammar::{self, child, walk};
use crate::among;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PipeStage {
    /// From its first byte up to the `|`.
    pub range: Range<usize>,
    /// It is a block, a loop or a branch.
    pub is_compound: bool,
}

/// None for text that the grammar cannot parse to its end. Backticks and here-documents are not searched.
pub fn piped_stages(text: &str) -> Option<Vec<PipeStage>> {
    if !text.contains('|') {
        return Some(Vec::new());
    }
    let (tree, _) = grammar::parse(text).filter(|(_, is_valid)| *is_valid)?;
    let source = |node: Node| text.get(node.byte_range()).unwrap_or_default().trim_start();
    let (mut stages, mut is_parsed) = (Vec::new(), true);
    let mut add = |before: Node, bar: Node| {
        let last = last_command(before);
        let range = last.start_byte()..bar.start_byte();
        stages.push(PipeStage { range, is_compound: last.kind() != "command" });
    };
    walk(tree.root_node(), |node| {
        match node.kind() {
            // The grammar mistakes these for programs where it does not expect them.
            "command_name" => is_parsed &= !among(source(node), "coproc then elif else fi do done esac }"),
            // It also joins a line that starts with a backslash to the one before.
            "word" => is_parsed &= text.as_bytes().get(node.start_byte()) != Some(&b'\n'),
            "pipeline" => {
                let mut cursor = node.walk();
                let parts: Vec<Node> = node.children(&mut cursor).filter(|part| !part.is_extra()).collect();
                parts.windows(2).filter(|pair| !pair[1].is_named()).for_each(|pair| add(pair[0], pair[1]));
            }
            // In `cat <<END | b`, the pipe is part of the redirection.
            "redirected_statement" => {
                if let Some(pipe) = child(node, "heredoc_redirect").and_then(|here| child(here, "pipeline")) {
                    add(node, pipe);
                }
            }
            "command_substitution" => return !source(node).starts_with('`'),
            "heredoc_body" | "expansion" => return false,
            _ => {}
        }
        true
    });
    is_parsed.then_some(stages)
}

/// The grammar reads `a && b 2>&1 | c` as if all of `a && b` were piped.
fn last_command(mut node: Node) -> Node {
    loop {
        let inner = match node.kind() {
            "redirected_statement" => node.child_by_field_name("body"),
            "list" | "pipeline" | "negated_command" => node.child(node.child_count().saturating_sub(1)),
            _ => None,
        };
        match inner {
            Some(inner) => node = inner,
            None => return node,
        }
    }
}
