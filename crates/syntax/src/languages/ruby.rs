//! Tests as RSpec and Minitest declare them.

use tree_sitter::Node;

use crate::declaration::{Conventions, TestScope, skips, statements};
use crate::words::{among, before};
use crate::{Declaration, Runs, Source, children};

pub(super) const CONVENTIONS: Conventions = Conventions {
    is_test_name: |stem| stem.starts_with("test_") || stem.ends_with("_test") || stem.ends_with("_spec"),
    find: |source| find_in_group(source, source.root(), &TestScope::default()),
    examples: |_| Vec::new(),
};

fn find_in_group(source: &Source, block: Node, scope: &TestScope) -> Vec<Declaration> {
    let mut found = Vec::new();
    for node in statements(block) {
        let method = source.field(node, "method");
        let arguments = node.child_by_field_name("arguments").map(children).unwrap_or_default();
        let title = arguments.first().map_or(source.field(node, "name"), |first| source.text(*first));
        let is_tag =
            |tag: &Node| among(before(source.text(*tag).trim_start_matches(':'), ':'), "skip pending");
        let is_skipped = arguments.iter().skip(1).any(is_tag)
            || among(method, "xit xspecify xexample xscenario xdescribe xcontext");
        let runs = if is_skipped { Runs::Never } else { Runs::Always };
        let block = node.child_by_field_name("block");
        let is_example = among(method.trim_start_matches('x'), "it specify example scenario test")
            && (block.is_some() || arguments.first().is_some_and(|first| first.kind() == "string"));
        let body = block.unwrap_or(node).child_by_field_name("body");
        if is_example || node.kind() == "method" && title.starts_with("test_") {
            let skipped = body.map_or(Runs::Never, |body| skips(source, body, |node| is_skip(source, node)));
            let body = body.map_or(node.end_byte()..node.end_byte(), |body| body.byte_range());
            found.push(scope.test(title, runs.max(skipped), node.byte_range(), body));
        } else if let Some(body) = body.filter(|_| node.kind() != "method") {
            found.extend(scope.enter(title, runs).iter().flat_map(|it| find_in_group(source, body, it)));
        }
    }
    found
}

fn is_skip(source: &Source, node: Node) -> bool {
    const WORDS: &str = "skip pending omit";
    match node.kind() {
        "call" => {
            among(source.field(node, "method"), WORDS) && node.child_by_field_name("receiver").is_none()
        }
        // Without arguments, only its position distinguishes a call from a variable.
        "identifier" => {
            let is_statement = |parent: Node| {
                among(parent.kind(), "body_statement block_body then else")
                    || parent.kind().ends_with("_modifier")
            };
            among(source.text(node), WORDS) && node.parent().is_some_and(is_statement)
        }
        _ => false,
    }
}
