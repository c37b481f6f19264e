//! Tests as pytest, unittest and doctest find them.

use std::collections::HashMap;
use std::ops::Range;

use tree_sitter::Node;

use crate::among;
use crate::syntax::{Source, children, walk};
use crate::tests::declared::{Conventions, Declared, Runs, Within, skips, statements};

pub(super) const CONVENTIONS: Conventions = Conventions {
    is_test_name: |stem| {
        among(stem, "test tests")
            || stem.starts_with("test_")
            || stem.ends_with("_test")
            || stem.ends_with("_tests")
    },
    find,
    examples,
};

const SET_UP: &str = "setUp setUpClass setUpModule setup_method setup_class setup_module";

fn find(source: &Source) -> Vec<Declared> {
    let mut finder = Finder { source, aliases: HashMap::new(), found: Vec::new() };
    for node in statements(source.root()).into_iter().filter(|node| node.kind() == "assignment") {
        let runs = node.child_by_field_name("right").map(|value| finder.mark(value)).unwrap_or_default();
        finder.aliases.insert(source.field(node, "left"), runs);
    }
    finder.suite(source.root(), &Within::default());
    finder.found
}

struct Finder<'a> {
    source: &'a Source<'a>,
    /// The marks that the module has given names of its own.
    aliases: HashMap<&'a str, Runs>,
    found: Vec<Declared>,
}

impl Finder<'_> {
    fn suite(&mut self, block: Node, within: &Within) {
        let statements = statements(block);
        let shared = statements.iter().map(|&node| self.suite_mark(node)).max().unwrap_or_default();
        for whole in statements {
            let node = definition(whole);
            let decorators = children(whole).into_iter().filter(|child| child.kind() == "decorator");
            let decorators: Vec<Node> = decorators.filter_map(|child| child.named_child(0)).collect();
            let runs = decorators.iter().map(|&mark| self.mark(mark)).fold(shared, Runs::max);
            let (name, body) = (self.source.field(node, "name"), node.child_by_field_name("body"));
            match (node.kind(), body) {
                ("function_definition", Some(body)) => {
                    let is_fixture = decorators.iter().any(|&mark| self.last_name(mark) == "fixture");
                    if name.starts_with("test") && !is_fixture {
                        let runs = runs.max(self.calls(body));
                        self.found.push(within.test(name, runs, whole.byte_range(), body.byte_range()));
                    }
                }
                ("class_definition", Some(body)) => {
                    let is_collected = name.contains("Test")
                        || name.contains("Mixin")
                        || node.child_by_field_name("superclasses").is_some();
                    let inner = within.enter(name, if is_collected { runs } else { Runs::Never });
                    self.enter(body, inner.map(|inner| inner.fed_by(whole.start_byte()..node.start_byte())));
                }
                ("block", _) => self.enter(node, within.enter("", runs)),
                ("if_statement" | "elif_clause" | "else_clause" | "try_statement" | "with_statement", _) => {
                    let never = among(self.source.field(node, "condition"), "False 0");
                    self.enter(node, within.enter("", runs.max(Runs::skipped(never))));
                }
                _ => {}
            }
        }
    }

    fn enter(&mut self, block: Node, within: Option<Within>) {
        within.inspect(|within| self.suite(block, within));
    }

    /// What a statement does to all the tests of its module or class.
    fn suite_mark(&self, statement: Node) -> Runs {
        let node = definition(statement);
        match (node.kind(), self.source.field(node, "left"), node.child_by_field_name("right")) {
            ("assignment", "pytestmark", Some(value)) if matches!(value.kind(), "list" | "tuple") => {
                children(value).into_iter().map(|mark| self.mark(mark)).max().unwrap_or_default()
            }
            ("assignment", "pytestmark", Some(value)) => self.mark(value),
            ("assignment", "__test__", Some(value)) if value.kind() == "false" => Runs::Never,
            ("function_definition", ..) if among(self.source.field(node, "name"), SET_UP) => {
                node.child_by_field_name("body").map(|body| self.calls(body)).unwrap_or_default()
            }
            ("function_definition" | "class_definition" | "block", ..) => Runs::Always,
            _ if self.is_skip(node) => Runs::Never,
            _ if children(node).iter().any(|child| self.source.text(*child).contains("def test")) => {
                Runs::Always
            }
            _ => self.calls(node).min(Runs::Sometimes),
        }
    }

    /// `skip`, of `pytest.mark.skip(reason=…)`.
    fn last_name(&self, node: Node) -> &str {
        let callee = node.child_by_field_name("function").unwrap_or(node);
        self.source.text(callee).rsplit('.').next().unwrap_or_default()
    }

    fn mark(&self, mark: Node) -> Runs {
        let first = mark.child_by_field_name("arguments").and_then(|arguments| arguments.named_child(0));
        let first = first.map_or("", |first| self.source.text(first));
        match self.last_name(mark) {
            "xfail" if !among(first, "True") && !first.is_empty() && !first.contains('=') => Runs::Sometimes,
            "skip" | "xfail" | "expectedFailure" => Runs::Never,
            "skipif" | "skipIf" => Runs::skipped(first == "True"),
            "skipUnless" => Runs::skipped(first == "False"),
            // A mark on one row of parameters leaves the other rows running.
            "parametrize"
                if ["mark.skip", "mark.xfail"].iter().any(|it| self.source.text(mark).contains(it)) =>
            {
                Runs::Sometimes
            }
            name => self.aliases.get(name).copied().unwrap_or_default(),
        }
    }

    fn is_skip(&self, node: Node) -> bool {
        match node.kind() {
            "call" => among(self.source.field(node, "function"), "pytest.skip pytest.xfail self.skipTest"),
            "raise_statement" => node.named_child(0).is_some_and(|error| self.last_name(error) == "SkipTest"),
            _ => false,
        }
    }

    fn calls(&self, body: Node) -> Runs {
        let mut needs_module = false;
        walk(body, |node| {
            needs_module |= node.kind() == "call" && self.last_name(node) == "importorskip";
            true
        });
        let least = if needs_module { Runs::Sometimes } else { Runs::Always };
        skips(self.source, body, |node| self.is_skip(node)).max(least)
    }
}

fn definition(node: Node) -> Node {
    node.child_by_field_name("definition").unwrap_or(node)
}

fn examples(source: &Source) -> Vec<(String, Range<usize>)> {
    let mut found = Vec::new();
    let mut pending = vec![(String::new(), source.root())];
    while let Some((key, block)) = pending.pop() {
        let statements = statements(block);
        let docs = statements.first().filter(|first| first.kind() == "string");
        found.extend(
            docs.filter(|docs| source.text(**docs).contains(">>> "))
                .map(|docs| (key.clone(), docs.byte_range())),
        );
        for node in statements.into_iter().map(definition) {
            if let ("function_definition" | "class_definition", Some(body)) =
                (node.kind(), node.child_by_field_name("body"))
            {
                pending.push((format!("{key}.{}", source.field(node, "name")), body));
            }
        }
    }
    found
}
