//! Rust: its tests and test-only items.

mod grammar;

use std::collections::HashMap;
use std::ops::Range;

use tree_sitter::Node;

pub(super) use self::grammar::GRAMMAR;
use crate::declaration::{Conventions, MAX_NESTING, TestScope, skips};
use crate::words::{among, before};
use crate::{Declaration, Runs, Source, children};

pub(crate) const CONVENTIONS: Conventions = Conventions {
    is_test_name: |stem| stem == "tests" || stem.ends_with("_test") || stem.ends_with("_tests"),
    find: |source| find_in_module(source, source.root(), &TestScope::default()),
    examples: |source| Layout::of(source).examples,
};

/// An item with its attributes and doc comments.
struct Item<'t> {
    node: Node<'t>,
    /// Without brackets or white space, as in `cfg(test)`.
    attributes: Vec<String>,
    /// From its first doc comment or attribute.
    whole: Range<usize>,
    /// The first run of doc comments.
    docs: Range<usize>,
}

fn attribute(source: &Source, node: Node) -> String {
    node.named_child(0).map_or("", |inner| source.text(inner)).split_whitespace().collect()
}

fn items<'t>(source: &Source, block: Node<'t>) -> Vec<Item<'t>> {
    let (mut items, mut attributes, mut start, mut docs) = (Vec::new(), Vec::new(), None, 0..0);
    for node in block.named_children(&mut block.walk()) {
        match node.kind() {
            "attribute_item" => attributes.push(attribute(source, node)),
            "line_comment" | "block_comment" if node.child_by_field_name("outer").is_some() => {
                if attributes.is_empty() {
                    docs = start.unwrap_or(node.start_byte())..node.end_byte();
                }
            }
            "line_comment" | "block_comment" | "inner_attribute_item" => continue,
            _ => {
                let whole = start.take().unwrap_or(node.start_byte())..node.end_byte();
                let (attributes, docs) = (std::mem::take(&mut attributes), std::mem::take(&mut docs));
                items.push(Item { node, attributes, whole, docs });
                continue;
            }
        }
        start.get_or_insert(node.start_byte());
    }
    items
}

impl Item<'_> {
    fn is_test(&self) -> bool {
        self.attributes.iter().any(|attribute| {
            let name = before(attribute, '(').rsplit(':').next().unwrap_or_default();
            among(name, "test rstest test_case quickcheck wasm_bindgen_test")
        })
    }

    fn is_test_only(&self) -> bool {
        let requires_test = |attribute: &String| {
            let all = attribute.strip_prefix("cfg(all(").and_then(|all| all.strip_suffix("))"));
            attribute == "cfg(test)" || all.is_some_and(|all| all.split(',').any(|one| one == "test"))
        };
        self.is_test() || self.attributes.iter().any(requires_test)
    }

    fn runs(&self) -> Runs {
        self.attributes.iter().map(|attribute| runs(attribute)).max().unwrap_or_default()
    }
}

fn runs(attribute: &str) -> Runs {
    match attribute.split_once(['(', '=']).unwrap_or((attribute, "")) {
        ("ignore", _) => Runs::Never,
        ("cfg_attr", rest) if rest.contains(",ignore") => Runs::Sometimes,
        ("cfg", "test)") => Runs::Always,
        ("cfg", condition) => Runs::skipped(among(condition, "any()) false) FALSE) not(test))")),
        _ => Runs::Always,
    }
}

fn find_in_module(source: &Source, block: Node, scope: &TestScope) -> Vec<Declaration> {
    let mut found = Vec::new();
    let inner = children(block).into_iter().filter(|node| node.kind() == "inner_attribute_item");
    let shared = inner.map(|node| runs(&attribute(source, node))).max().unwrap_or_default();
    for item in items(source, block) {
        let (name, runs) = (source.field(item.node, "name"), shared.max(item.runs()));
        match (item.node.kind(), item.node.child_by_field_name("body")) {
            ("function_item", Some(body)) if item.is_test() => {
                let runs = runs.max(skips(source, body, |_| false));
                found.push(scope.test(name, runs, item.whole, body.byte_range()));
            }
            ("mod_item", Some(body)) => {
                found.extend(scope.enter(name, runs).iter().flat_map(|it| find_in_module(source, body, it)));
            }
            _ => found.extend(in_macro(source, &item, &scope.enter("", runs).unwrap_or_default())),
        }
    }
    found
}

/// The tests written inside a macro such as `proptest!`, or the test that a macro defined in this file generates.
fn in_macro(source: &Source, item: &Item, scope: &TestScope) -> Vec<Declaration> {
    let call =
        if item.node.kind() == "expression_statement" { item.node.named_child(0) } else { Some(item.node) };
    let Some(call) = call.filter(|call| call.kind() == "macro_invocation") else { return Vec::new() };
    let Some(arguments) = children(call).pop() else { return Vec::new() };
    let parts: Vec<Node> = arguments.children(&mut arguments.walk()).collect();
    let written = (0..parts.len()).filter(|&at| source.text(parts[at]) == "[test]").filter_map(|at| {
        let name = parts[at..].iter().skip_while(|part| source.text(**part) != "fn").nth(1)?;
        let body = parts[at..].iter().find(|part| source.text(**part).starts_with('{'))?;
        let whole = parts[at].start_byte()..body.end_byte();
        Some(scope.test(source.text(*name), Runs::Always, whole, body.byte_range()))
    });
    let written: Vec<Declaration> = written.collect();
    let text = source.slice(0..call.start_byte());
    let rules =
        text.split_once(&format!("macro_rules! {} ", source.field(call, "macro"))).map(|(_, rest)| rest);
    let function = rules.and_then(|rules| rules.split_once("fn "));
    let makes_tests =
        function.is_some_and(|(above, name)| above.contains("#[test]") && name.starts_with('$'));
    let name = parts.iter().find(|part| part.kind() == "identifier");
    let Some(name) = name.filter(|_| written.is_empty() && makes_tests) else { return written };
    vec![scope.test(source.text(*name), Runs::Always, item.whole.clone(), call.byte_range())]
}

/// The `mod NAME;` declarations: each name, whether it is test-only, and when it is compiled.
pub(crate) fn declared_modules<'a>(source: &Source<'a>) -> Vec<(&'a str, bool, Runs)> {
    let is_declaration =
        |item: &Item| item.node.kind() == "mod_item" && item.node.child_by_field_name("body").is_none();
    let declarations = items(source, source.root()).into_iter().filter(is_declaration);
    declarations.map(|it| (source.field(it.node, "name"), it.is_test_only(), it.runs())).collect()
}

/// A file's test-only items and its insertion points for more, keyed by the enclosing module or `impl`.
#[derive(Default)]
pub(crate) struct Layout {
    pub tests: Vec<(String, Range<usize>)>,
    pub ends: HashMap<String, usize>,
    examples: Vec<(String, Range<usize>)>,
}

impl Layout {
    pub fn of(source: &Source) -> Self {
        let mut layout = Self::default();
        layout.ends.insert(String::new(), source.bytes.len());
        let root = source.root();
        let is_inner_doc = |node: &Node| node.child_by_field_name("inner").is_some();
        let header = root.named_children(&mut root.walk()).take_while(is_inner_doc).last();
        let header = 0..header.map_or(0, |last| last.end_byte());
        layout.examples.extend(source.slice(header.clone()).contains("```").then(|| (String::new(), header)));
        layout.add(source, root, "", 0);
        layout
    }

    fn add(&mut self, source: &Source, block: Node, parent: &str, depth: usize) {
        for item in items(source, block) {
            if item.is_test_only() {
                self.tests.push((parent.to_owned(), item.whole));
                continue;
            }
            let key = ["trait", "type", "name"].map(|field| source.field(item.node, field)).join(" ");
            let key = format!("{parent}/{key}");
            if source.slice(item.docs.clone()).contains("```") {
                self.examples.push((key.clone(), item.docs));
            }
            let has_items = among(item.node.kind(), "mod_item impl_item trait_item") && depth < MAX_NESTING;
            if let Some(body) = item.node.child_by_field_name("body").filter(|_| has_items) {
                self.add(source, body, &key, depth + 1);
                self.ends.insert(key, body.end_byte().saturating_sub(1));
            }
        }
    }
}
