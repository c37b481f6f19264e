//! Tests in shell scripts, as Bats and shUnit declare them.

use tree_sitter::Node;

use crate::declaration::{Conventions, Declared, Runs, Within, skips, statements};
use crate::source::Source;
use crate::words::among;

pub(super) const CONVENTIONS: Conventions = Conventions {
    is_test_name: |stem| {
        ["test_", "test-"].iter().any(|start| stem.starts_with(start))
            || ["_test", "-test", ".test"].iter().any(|end| stem.ends_with(end))
    },
    find,
    examples: |_| Vec::new(),
};

fn find(original: &Source) -> Vec<Declared> {
    let rewritten = as_functions(original.bytes);
    let Some(source) = Source::parse(original.path, &rewritten) else { return Vec::new() };
    let is_skip =
        |node: Node| node.kind() == "command" && among(source.field(node, "name"), "skip startSkipping");
    let (mut found, mut shared) = (Vec::new(), Runs::Always);
    for node in statements(source.root()).into_iter().filter(|node| node.kind() == "function_definition") {
        let Some(body) = node.child_by_field_name("body") else { continue };
        let title = original.slice(node.start_byte()..body.start_byte()).strip_prefix("@test");
        let (name, runs) = (source.field(node, "name"), skips(&source, body, is_skip));
        if name.starts_with("test") {
            let name = title.map_or(name, str::trim);
            found.push(Within::default().test(name, runs, node.byte_range(), body.byte_range()));
        } else if name.starts_with("setup") {
            shared = shared.max(runs);
        }
    }
    found.into_iter().map(|test| Declared { runs: test.runs.max(shared), ..test }).collect()
}

/// Bats' `@test "title" {` is no shell. It becomes a function's header of the same length.
fn as_functions(script: &[u8]) -> Vec<u8> {
    const HEADER: &[u8] = b"test()";
    let rewrite = |line: &[u8]| {
        let mut line = line.to_vec();
        let brace = line.iter().rposition(|&byte| byte == b'{').filter(|_| line.starts_with(b"@test "));
        if let Some(brace) = brace {
            line[..brace].fill(b' ');
            line[..HEADER.len()].copy_from_slice(HEADER);
        }
        line
    };
    script.split_inclusive(|&byte| byte == b'\n').flat_map(rewrite).collect()
}

/// Whether a script leaves successfully, at its top level, before its end.
pub(crate) fn exits_early(source: &Source) -> bool {
    let statements = statements(source.root());
    statements.iter().rev().skip(1).any(|&node| matches!(source.text(node), "exit 0" | "exit 77"))
}
