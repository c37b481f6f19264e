//! Tests as `go test` finds them.

use tree_sitter::Node;

use crate::among;
use crate::syntax::{Source, children};
use crate::tests::declared::{Conventions, Declared, Runs, Within, skips};

pub(super) const CONVENTIONS: Conventions =
    Conventions { is_test_name: |stem| stem.ends_with("_test"), find, examples: |_| Vec::new() };

fn find(source: &Source) -> Vec<Declared> {
    let mut header =
        source.bytes.split(|&byte| byte == b'\n').take_while(|line| !line.starts_with(b"package "));
    let constraint = header.find_map(|line| line.strip_prefix(b"//go:build "));
    let built =
        constraint.map_or(Runs::Always, |constraint| Runs::skipped(constraint.trim_ascii() == b"ignore"));
    let is_skip = |node: Node| {
        let (receiver, method) = source.field(node, "function").rsplit_once('.').unwrap_or_default();
        among(method, "Skip Skipf SkipNow") && (among(receiver, "t tb f") || receiver.ends_with(')'))
    };
    let test = |node: Node| {
        let (name, body) = (source.field(node, "name"), node.child_by_field_name("body")?);
        let is_test =
            name != "TestMain" && ["Test", "Fuzz", "Example"].iter().any(|start| name.starts_with(start));
        // An example is only compiled, unless a comment gives its output.
        let is_unrun = name.starts_with("Example") && !source.text(body).to_lowercase().contains("output:");
        let runs = if is_unrun { Runs::Never } else { built.max(skips(source, body, is_skip)) };
        is_test.then(|| Within::default().test(name, runs, node.byte_range(), body.byte_range()))
    };
    children(source.root()).into_iter().filter_map(test).collect()
}
