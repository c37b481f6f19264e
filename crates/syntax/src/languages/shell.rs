//! Tests in shell scripts, as Bats and shUnit declare them.

use tree_sitter::Node;

use crate::declaration::{Conventions, TestScope, skips, statements};
use crate::words::{among, ends_with_any, starts_with_any};
use crate::{Declaration, Runs, Source};

pub(super) const CONVENTIONS: Conventions = Conventions { is_test_name, find, examples: |_| Vec::new() };

fn is_test_name(stem: &str) -> bool {
    starts_with_any(stem, &["test_", "test-"]) || ends_with_any(stem, &["_test", "-test", ".test"])
}

fn find(original: &Source) -> Vec<Declaration> {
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
            found.push(TestScope::default().test(name, runs, node.byte_range(), body.byte_range()));
        } else if name.starts_with("setup") {
            shared = shared.max(runs);
        }
    }
    found.into_iter().map(|test| Declaration { runs: test.runs.max(shared), ..test }).collect()
}

/// Bats' `@test "title" {` is not valid shell, so it is rewritten as a function header of the same length.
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

/// Whether a script has a successful top-level `exit` before its last statement.
pub(crate) fn exits_early(source: &Source) -> bool {
    let statements = statements(source.root());
    statements.iter().rev().skip(1).any(|&node| matches!(source.text(node), "exit 0" | "exit 77"))
}
