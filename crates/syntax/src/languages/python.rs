//! Python: the grammar, and tests as pytest, unittest and doctest find them.

use std::collections::HashMap;
use std::ops::Range;

use tree_sitter::Node;

use crate::declaration::{Conventions, TestScope, skips, statements};
use crate::edit::Patch;
use crate::expr::{Expr, Form};
use crate::literal::unquote;
use crate::lowering::{Grammar, Lowering};
use crate::words::{among, contains_any, ends_with_any, last_name, starts_with_any};
use crate::{Declaration, Runs, Source, children, find_nodes, is_docstring};

pub(super) static GRAMMAR: Grammar = Grammar {
    forms: &[
        ("integer float", Form::Number, ""),
        ("string", Form::Text, ""),
        ("identifier true false none", Form::Name, ""),
        ("attribute", Form::Member, "=attribute object"),
        ("call", Form::Call, "function arguments*"),
        ("class_pattern", Form::Call, "*"),
        ("subscript", Form::Index, "value subscript"),
        ("list tuple set expression_list pattern_list tuple_pattern list_pattern", Form::List, "*"),
        ("dictionary", Form::Map, "*"),
        ("keyword_argument", Form::Pair, "'name value"),
        ("binary_operator boolean_operator", Form::Binary, "=operator left right"),
        ("not_operator unary_operator", Form::Unary, ""),
        ("match_statement", Form::Switch, "subject body*"),
        ("union_pattern", Form::Either, "*"),
        ("module block", Form::Block, "*"),
        ("assignment", Form::Assign, "left right"),
        ("named_expression", Form::Assign, "name value"),
        ("augmented_assignment", Form::Update, "left right"),
        ("for_statement", Form::Loop, "left right body alternative"),
        ("while_statement", Form::Loop, "_ _ condition body"),
        ("function_definition lambda", Form::Function, ""),
        ("import_from_statement", Form::Import, ""),
    ],
    wrappers: "expression_statement parenthesized_expression else_clause await interpolation case_pattern \
               dotted_name decorator if_clause list_splat",
    lower,
    stub,
    doc_examples: Some(doc_examples),
    never: "False and",
    empty_statement: "pass",
    test_markers: "PYTEST_CURRENT_TEST PYTEST_VERSION PYTEST_XDIST_WORKER pytest+modules _pytest+modules \
        unittest+modules pytest+argv unittest+argv",
    stack_readers: "stack _getframe currentframe extract_stack format_stack f_back",
    suppressions: "noqa, type: ignore, pyright: ignore, ty: ignore, mypy: ignore-errors, pylint: disable, \
        pragma: no cover, pragma: no branch, nosec",
};

fn lower(to: &Lowering, node: Node) -> Option<Expr> {
    let parts = || children(node);
    Some(match node.kind() {
        "string" if parts().iter().any(|part| part.kind() == "interpolation") => {
            let pieces = parts().into_iter().filter_map(|part| match part.kind() {
                "interpolation" => Some(to.lower(part)),
                "string_content" => Some(to.leaf(part, Form::Text, to.source.text(part))),
                _ => None,
            });
            to.make(node, Form::Other, pieces.collect())
        }
        "concatenated_string" => {
            let text: String = parts().into_iter().map(|part| unquote(to.source.text(part))).collect();
            to.leaf(node, Form::Text, &text)
        }
        "comparison_operator" if parts().len() == 2 => {
            to.named(node, Form::Binary, to.source.field(node, "operators"), to.all(node))
        }
        "comparison_operator" if let [low, middle, high] = &to.all(node)[..] => {
            let operator = to.source.field(node, "operators");
            let sides = [[low, middle], [middle, high]]
                .map(|pair| to.named(node, Form::Binary, operator, pair.map(Expr::clone).into()));
            to.named(node, Form::Binary, "and", sides.into())
        }
        "conditional_expression" if parts().len() == 3 => {
            let mut parts = to.all(node);
            parts.swap(0, 1);
            to.make(node, Form::If, parts)
        }
        "if_statement" | "elif_clause" => {
            // Each `elif` nests the next clause, like `else if`.
            let rest = if node.kind() == "if_statement" {
                node.child_by_field_name("alternative")
            } else {
                std::iter::successors(node.next_named_sibling(), Node::next_named_sibling)
                    .find(|next| !next.is_extra())
            };
            let own = [to.field(node, "condition"), to.field(node, "consequence")];
            to.make(node, Form::If, own.into_iter().chain(rest.map(|rest| to.lower(rest))).collect())
        }
        "subscript" if parts().len() > 2 => {
            let mut object = to.all(node);
            let key = to.make(node, Form::List, object.split_off(1));
            to.make(node, Form::Index, object.into_iter().chain([key]).collect())
        }
        "case_clause" => {
            let patterns = parts().into_iter().filter(|part| part.kind() == "case_pattern");
            let mut patterns: Vec<_> = patterns.map(|part| to.lower(part)).collect();
            let pattern =
                if patterns.len() == 1 { patterns.pop()? } else { to.make(node, Form::List, patterns) };
            let guarded = to.named(node, Form::Binary, "if", vec![pattern, to.field(node, "guard")]);
            to.make(node, Form::Arm, vec![to.field(node, "consequence"), guarded])
        }
        "call" if node.child_by_field_name("arguments")?.kind() == "generator_expression" => {
            to.make(node, Form::Call, to.all(node))
        }
        "list_comprehension" | "set_comprehension" | "dictionary_comprehension" | "generator_expression" => {
            let (loops, rest): (Vec<_>, Vec<_>) =
                parts().into_iter().partition(|part| part.kind() == "for_in_clause");
            let names = to.make(node, Form::List, loops.iter().map(|&each| to.field(each, "left")).collect());
            let items = [to.field(*loops.first()?, "right")];
            let body = rest.into_iter().map(|part| to.lower(part));
            to.headed(node, Form::Loop, names, items.into_iter().chain(body))
        }
        "decorated_definition" => {
            let mut decorators = to.all(node);
            let mut definition = decorators.pop()?;
            definition.parts.extend(decorators);
            definition
        }
        _ => return None,
    })
}

fn stub(source: &Source, function: Node) -> Option<Vec<Patch>> {
    let body = function.child_by_field_name("body")?;
    if function.kind() == "lambda" {
        return Some(vec![Patch::replace(body.byte_range(), "None")]);
    }
    // The docstring stays first, since it may contain tests.

    let Some(first) = children(body).into_iter().find(|statement| !is_docstring(*statement)) else {
        return Some(Vec::new());
    };
    let start = first.start_byte();
    let indent = source.slice(start - first.start_position().column..start);
    let then = if indent.trim().is_empty() { format!("\n{indent}") } else { "; ".to_owned() };
    Some(vec![Patch::insert(start, format!("return{then}"))])
}

fn doc_examples(text: &str) -> String {
    let lines = || text.lines().map(str::trim);
    let examples = lines().zip(lines().skip(1)).filter_map(|(line, next)| {
        let code = line.strip_prefix(">>> ")?;
        let has_output =
            !next.is_empty() && !starts_with_any(next, &[">>>", "...", "\"\"\"", "'''", "Traceback", "<"]);
        Some(if has_output { format!("assert {code} == {next}\n") } else { format!("{code}\n") })
    });
    examples.collect()
}

pub(super) const CONVENTIONS: Conventions = Conventions { is_test_name, find, examples };

fn is_test_name(stem: &str) -> bool {
    among(stem, "test tests") || stem.starts_with("test_") || ends_with_any(stem, &["_test", "_tests"])
}

const SETUP_FUNCTIONS: &str = "setUp setUpClass setUpModule setup_method setup_class setup_module";

fn find(source: &Source) -> Vec<Declaration> {
    let mut finder = Finder { source, aliases: HashMap::new(), found: Vec::new() };
    for node in statements(source.root()).into_iter().filter(|node| node.kind() == "assignment") {
        let runs = node.child_by_field_name("right").map(|value| finder.mark(value)).unwrap_or_default();
        finder.aliases.insert(source.field(node, "left"), runs);
    }
    finder.suite(source.root(), &TestScope::default());
    finder.found
}

struct Finder<'a> {
    source: &'a Source<'a>,
    /// Marks that the module assigns to variables.
    aliases: HashMap<&'a str, Runs>,
    found: Vec<Declaration>,
}

impl Finder<'_> {
    fn suite(&mut self, block: Node, scope: &TestScope) {
        let statements = statements(block);
        let shared = statements.iter().map(|&node| self.suite_runs(node)).max().unwrap_or_default();
        for whole in statements {
            let node = definition(whole);
            let decorators = children(whole).into_iter().filter(|child| child.kind() == "decorator");
            let decorators: Vec<Node> = decorators.filter_map(|child| child.named_child(0)).collect();
            let runs = decorators.iter().map(|&mark| self.mark(mark)).fold(shared, Runs::max);
            let (name, body) = (self.source.field(node, "name"), node.child_by_field_name("body"));
            match (node.kind(), body) {
                ("function_definition", Some(body)) => {
                    let is_fixture = decorators.iter().any(|&mark| self.called_name(mark) == "fixture");
                    if name.starts_with("test") && !is_fixture {
                        let runs = runs.max(self.body_runs(body));
                        self.found.push(scope.test(name, runs, whole.byte_range(), body.byte_range()));
                    }
                }
                ("class_definition", Some(body)) => {
                    let is_collected = name.contains("Test")
                        || name.contains("Mixin")
                        || node.child_by_field_name("superclasses").is_some();
                    let inner = scope.enter(name, if is_collected { runs } else { Runs::Never });
                    let decorators = whole.start_byte()..node.start_byte();
                    self.enter(body, inner.map(|inner| inner.with_rows(decorators)));
                }
                ("block", _) => self.enter(node, scope.enter("", runs)),
                ("if_statement" | "elif_clause" | "else_clause" | "try_statement" | "with_statement", _) => {
                    let never = among(self.source.field(node, "condition"), "False 0");
                    self.enter(node, scope.enter("", runs.max(Runs::skipped(never))));
                }
                _ => {}
            }
        }
    }

    fn enter(&mut self, block: Node, scope: Option<TestScope>) {
        scope.inspect(|scope| self.suite(block, scope));
    }

    /// How a statement affects all the tests of its module or class.
    fn suite_runs(&self, statement: Node) -> Runs {
        let node = definition(statement);
        match (node.kind(), self.source.field(node, "left"), node.child_by_field_name("right")) {
            ("assignment", "pytestmark", Some(value)) if matches!(value.kind(), "list" | "tuple") => {
                children(value).into_iter().map(|mark| self.mark(mark)).max().unwrap_or_default()
            }
            ("assignment", "pytestmark", Some(value)) => self.mark(value),
            ("assignment", "__test__", Some(value)) if value.kind() == "false" => Runs::Never,
            ("function_definition", ..) if among(self.source.field(node, "name"), SETUP_FUNCTIONS) => {
                node.child_by_field_name("body").map(|body| self.body_runs(body)).unwrap_or_default()
            }
            ("function_definition" | "class_definition" | "block", ..) => Runs::Always,
            _ if self.is_skip(node) => Runs::Never,
            _ if children(node).iter().any(|it| self.source.text(*it).contains("def test")) => Runs::Always,
            _ => self.body_runs(node).min(Runs::Sometimes),
        }
    }

    /// The last name of a callee: `skip` for `pytest.mark.skip(reason=…)`.
    fn called_name(&self, node: Node) -> &str {
        let callee = node.child_by_field_name("function").unwrap_or(node);
        last_name(self.source.text(callee))
    }

    fn mark(&self, mark: Node) -> Runs {
        let first = mark.child_by_field_name("arguments").and_then(|arguments| arguments.named_child(0));
        let first = first.map_or("", |first| self.source.text(first));
        match self.called_name(mark) {
            "xfail" if !among(first, "True") && !first.is_empty() && !first.contains('=') => Runs::Sometimes,
            "skip" | "xfail" | "expectedFailure" => Runs::Never,
            "skipif" | "skipIf" => Runs::skipped(first == "True"),
            "skipUnless" => Runs::skipped(first == "False"),
            // A mark on one row of parameters leaves the other rows running.
            "parametrize" if contains_any(self.source.text(mark), &["mark.skip", "mark.xfail"]) => {
                Runs::Sometimes
            }
            name => self.aliases.get(name).copied().unwrap_or_default(),
        }
    }

    fn is_skip(&self, node: Node) -> bool {
        match node.kind() {
            "call" => among(self.source.field(node, "function"), "pytest.skip pytest.xfail self.skipTest"),
            "raise_statement" => node.named_child(0).is_some_and(|it| self.called_name(it) == "SkipTest"),
            _ => false,
        }
    }

    fn body_runs(&self, body: Node) -> Runs {
        let imports = find_nodes(body, |it| it.kind() == "call" && self.called_name(it) == "importorskip");
        let least = if imports.is_empty() { Runs::Always } else { Runs::Sometimes };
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
        let docs =
            statements.first().filter(|it| it.kind() == "string" && source.text(**it).contains(">>> "));
        found.extend(docs.map(|docs| (key.clone(), docs.byte_range())));
        for node in statements.into_iter().map(definition) {
            let is_definition = among(node.kind(), "function_definition class_definition");
            let body = node.child_by_field_name("body").filter(|_| is_definition);
            pending.extend(body.map(|body| (format!("{key}.{}", source.field(node, "name")), body)));
        }
    }
    found
}
