//! Python: the grammar, and tests as pytest, unittest and doctest find them.

use std::collections::HashMap;
use std::ops::Range;

use tree_sitter::Node;

use crate::declaration::{Conventions, Declared, Runs, Within, skips, statements};
use crate::edit::Patch;
use crate::expr::{Expr, Form};
use crate::literal::unquote;
use crate::lowering::{Grammar, Lowering};
use crate::source::{Source, children};
use crate::walk;
use crate::words::among;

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
        ("pair", Form::Pair, "key value"),
        ("keyword_argument", Form::Pair, "'name value"),
        ("binary_operator boolean_operator", Form::Binary, "=operator left right"),
        ("not_operator unary_operator", Form::Unary, ""),
        ("match_statement", Form::Switch, "subject body*"),
        ("union_pattern", Form::Either, "*"),
        ("module block", Form::Block, "*"),
        ("return_statement", Form::Return, "*"),
        ("break_statement", Form::Break, ""),
        ("raise_statement", Form::Throw, "*"),
        ("assert_statement", Form::Assert, "*"),
        ("assignment", Form::Assign, "left right"),
        ("named_expression", Form::Assign, "name value"),
        ("augmented_assignment", Form::Update, "left right"),
        ("for_statement", Form::Loop, "left right body alternative"),
        ("while_statement", Form::Loop, "_ _ condition body"),
        ("function_definition lambda", Form::Function, ""),
        ("import_statement import_from_statement", Form::Import, ""),
    ],
    wrappers: "expression_statement parenthesized_expression else_clause await interpolation case_pattern \
               dotted_name decorator if_clause list_splat",
    lower,
    gut,
    documented: Some(documented),
    never: "False and",
    no_statement: "pass",
    test_run_marks: &[
        "PYTEST_CURRENT_TEST",
        "PYTEST_VERSION",
        "PYTEST_XDIST_WORKER",
        "pytest modules",
        "_pytest modules",
        "unittest modules",
        "pytest argv",
        "unittest argv",
    ],
    stack_marks: "stack _getframe currentframe extract_stack format_stack f_back",
    silencers: &[
        "noqa",
        "type: ignore",
        "pyright: ignore",
        "ty: ignore",
        "mypy: ignore-errors",
        "pylint: disable",
        "pragma: no cover",
        "pragma: no branch",
        "nosec",
    ],
};

fn lower(to: &Lowering, node: Node) -> Option<Expr> {
    let parts = || children(node);
    Some(match node.kind() {
        "string" if parts().iter().any(|part| part.kind() == "interpolation") => {
            let pieces = parts().into_iter().filter_map(|part| match part.kind() {
                "interpolation" => Some(to.lower(part)),
                "string_content" => Some(to.named(part, Form::Text, to.source.text(part), Vec::new())),
                _ => None,
            });
            to.make(node, Form::Other, pieces.collect())
        }
        "concatenated_string" => {
            let text: String = parts().into_iter().map(|part| unquote(to.source.text(part))).collect();
            to.named(node, Form::Text, &text, Vec::new())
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
            // Each `elif` leads to the next clause, as an `else if` would.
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
            let head = [names, to.field(*loops.first()?, "right")];
            to.make(
                node,
                Form::Loop,
                head.into_iter().chain(rest.into_iter().map(|part| to.lower(part))).collect(),
            )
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

fn gut(source: &Source, function: Node) -> Option<Vec<Patch>> {
    let body = function.child_by_field_name("body")?;
    if function.kind() == "lambda" {
        return Some(vec![Patch::replace(body.byte_range(), "None")]);
    }
    // The docstring stays first, since it may hold tests.
    let is_text = |statement: &Node| {
        statement.kind() == "expression_statement"
            && statement.child(0).is_some_and(|value| value.kind() == "string")
    };
    let Some(first) = children(body).into_iter().find(|statement| !is_text(statement)) else {
        return Some(Vec::new());
    };
    let start = first.start_byte();
    let indent = source.slice(start - first.start_position().column..start);
    let then = if indent.trim().is_empty() { format!("\n{indent}") } else { "; ".to_owned() };
    Some(vec![Patch::insert(start, format!("return{then}"))])
}

fn documented(text: &str) -> String {
    let lines = || text.lines().map(str::trim);
    let examples = lines().zip(lines().skip(1)).filter_map(|(line, next)| {
        let code = line.strip_prefix(">>> ")?;
        let has_output = !next.is_empty()
            && ![">>>", "...", "\"\"\"", "'''", "Traceback", "<"].iter().any(|start| next.starts_with(start));
        Some(if has_output { format!("assert {code} == {next}\n") } else { format!("{code}\n") })
    });
    examples.collect()
}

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
