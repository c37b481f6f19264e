//! Python's source in the shared tree, and how to empty a function of it.

use tree_sitter::Node;

use crate::source::tree::{Expr, Form, Lowering, unquote};
use crate::source::{Grammar, Patch};
use crate::syntax::{Source, children};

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
