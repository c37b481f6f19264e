//! JavaScript and TypeScript: the grammar, and tests as Jest, Vitest, Mocha, node:test and similar runners declare
//! them.

use std::ops::Range;

use tree_sitter::Node;

use crate::declaration::{Conventions, MAX_NESTING, TestScope, skips, statements};
use crate::edit::Patch;
use crate::expr::{Expr, Form};
use crate::lowering::{Grammar, Lowering};
use crate::path::extension;
use crate::words::{among, ends_with_any, starts_with_any};
use crate::{Declaration, Runs, Source, children, walk};

const FUNCTIONS: &str = "function_declaration function_expression arrow_function method_definition \
    generator_function generator_function_declaration";

pub(super) static GRAMMAR: Grammar = Grammar {
    forms: &[
        ("number", Form::Number, ""),
        ("string template_string string_fragment", Form::Text, ""),
        ("property_identifier private_property_identifier", Form::Text, ""),
        ("identifier this true false null undefined", Form::Name, ""),
        ("shorthand_property_identifier shorthand_property_identifier_pattern", Form::Name, ""),
        ("member_expression", Form::Member, "=property object"),
        ("new_expression", Form::Call, "constructor arguments*"),
        ("subscript_expression", Form::Index, "object index"),
        ("array array_pattern object_pattern", Form::List, "*"),
        ("object", Form::Map, "*"),
        ("switch_statement", Form::Switch, "value body*"),
        ("program statement_block lexical_declaration variable_declaration", Form::Block, "*"),
        ("augmented_assignment_expression", Form::Update, "left right"),
        ("update_expression", Form::Update, "argument"),
        ("for_in_statement", Form::Loop, "left right body"),
        ("for_statement while_statement do_statement", Form::Loop, "_ _ *"),
        (FUNCTIONS, Form::Function, ""),
        ("type_annotation type_alias_declaration interface_declaration", Form::Nothing, ""),
    ],
    wrappers: "expression_statement parenthesized_expression else_clause await_expression template_substitution \
               as_expression satisfies_expression non_null_expression computed_property_name spread_element",
    lower,
    stub,
    doc_examples: None,
    never: "false &&",
    empty_statement: "",
    test_markers: "NODE_TEST_CONTEXT JEST_WORKER_ID VITEST VITEST_WORKER_ID VITEST_POOL_ID typeof+jest \
        typeof+describe typeof+it typeof+expect --test+execArgv mocha+argv jest+argv NODE_ENV+test",
    stack_readers: "stack captureStackTrace",
    suppressions: "eslint-disable, oxlint-disable, biome-ignore, @ts-ignore, @ts-nocheck, @ts-expect-error, \
        istanbul ignore, c8 ignore, v8 ignore, node:coverage ignore, node:coverage disable",
};

fn lower(to: &Lowering, node: Node) -> Option<Expr> {
    Some(match node.kind() {
        "template_string" if children(node).iter().any(|part| part.kind() == "template_substitution") => {
            to.make(node, Form::Other, to.all(node))
        }
        "regex" => to.leaf(node, Form::Text, to.source.field(node, "pattern")),
        "switch_case" | "switch_default" => to.arm(node, |it| Some(it) == node.child_by_field_name("value")),
        "field_definition" | "public_field_definition" => {
            let name = [to.source.field(node, "property"), to.source.field(node, "name")].concat();
            to.make(node, Form::Assign, vec![to.leaf(node, Form::Name, &name), to.field(node, "value")])
        }
        _ => return None,
    })
}

/// The condition is opaque to type checkers, so that they consider the rest of the body reachable.
fn stub(source: &Source, function: Node) -> Option<Vec<Patch>> {
    let body = function.child_by_field_name("body")?;
    let is_typed = extension(source.path).contains('t');
    let empty = if is_typed { "undefined as never" } else { "undefined" };
    if body.kind() != "statement_block" {
        let open = Patch::insert(body.start_byte(), format!("Boolean(1) ? ({empty}) : ("));
        return Some(vec![open, Patch::insert(body.end_byte(), ")")]);
    }
    let is_setter = function.children(&mut function.walk()).any(|word| word.kind() == "set");
    let is_constructor = source.field(function, "name") == "constructor";
    let exit = match (is_constructor, is_setter) {
        (true, _) if is_typed => "throw new Error()".to_owned(),
        (false, false) => format!("return {empty}"),
        _ => "return".to_owned(),
    };
    let is_opening = |node: &Node| starts_with_any(source.text(*node), &["super(", "'use ", "\"use "]);
    let opening = children(body).into_iter().rfind(is_opening);
    let at = opening.map_or(body.start_byte() + 1, |opening| opening.end_byte());
    let semicolon = if matches!(source.bytes.get(at - 1), Some(b'{' | b';')) { "" } else { ";" };
    Some(vec![Patch::insert(at, format!("{semicolon} if (Boolean(1)) {exit};"))])
}

pub(super) const CONVENTIONS: Conventions = Conventions { is_test_name, find, examples: |_| Vec::new() };

fn is_test_name(stem: &str) -> bool {
    let endings = [".test", ".spec", "_test", "-test", ".cy"];
    stem == "test" || stem.starts_with("test-") || ends_with_any(stem, &endings)
}

/// A call such as `it.skip("name", …)` or `describe.each(rows)("name", …)`.
struct Call<'t> {
    is_group: bool,
    is_focused: bool,
    runs: Runs,
    title: Node<'t>,
    /// The function's body, or the argument passed instead of a function.
    body: Option<Node<'t>>,
}

/// The names in a callee: `["it", "each"]` for `it.each(rows)`. None for a chain longer than any runner uses.
fn chain<'a>(source: &Source<'a>, mut callee: Node) -> Option<Vec<&'a str>> {
    let mut names = Vec::new();
    for _ in 0..8 {
        callee = match callee.kind() {
            "call_expression" => callee.child_by_field_name("function")?,
            "member_expression" => {
                names.insert(0, source.field(callee, "property"));
                callee.child_by_field_name("object")?
            }
            _ => return Some([vec![source.text(callee)], names].concat()),
        };
    }
    None
}

fn call<'t>(source: &Source, node: Node<'t>) -> Option<Call<'t>> {
    let callee = node.child_by_field_name("function").filter(|_| node.kind() == "call_expression")?;
    let names = chain(source, callee)?;
    let names = if among(names[0], "t Deno") { &names[1..] } else { &names[..] };
    let (mut is_group, mut is_focused, mut runs) = match *names.first()? {
        "it" | "test" | "specify" => (false, false, Runs::Always),
        "xit" | "xtest" | "xspecify" => (false, false, Runs::Never),
        "fit" => (false, true, Runs::Always),
        "describe" | "suite" | "context" => (true, false, Runs::Always),
        "xdescribe" | "xcontext" => (true, false, Runs::Never),
        "fdescribe" => (true, true, Runs::Always),
        _ => return None,
    };
    for &modifier in &names[1..] {
        match modifier {
            "skip" | "todo" | "fixme" | "failing" | "fails" | "ignore" => runs = Runs::Never,
            "skipIf" | "runIf" => runs = runs.max(Runs::Sometimes),
            "only" => is_focused = true,
            "describe" => is_group = true,
            "each" | "for" | "concurrent" | "serial" | "sequential" | "parallel" => {}
            _ => return None,
        }
    }
    let arguments = children(node.child_by_field_name("arguments")?);
    let title = *arguments.first()?;
    let function = arguments.iter().find_map(|argument| argument.child_by_field_name("body"));
    if function.is_none() && !matches!(title.kind(), "string" | "template_string") {
        return None;
    }
    let options = arguments.iter().filter(|argument| argument.kind() == "object");
    for option in options.flat_map(|object| children(*object)) {
        let value = option.child_by_field_name("value").map_or("", |value| value.kind());
        match source.field(option, "key") {
            _ if value == "false" => {}
            "skip" | "todo" => runs = runs.max(Runs::skipped(among(value, "true string"))),
            "only" => is_focused = true,
            _ => {}
        }
    }
    let given = arguments[1..].iter().copied().find(|argument| argument.kind() != "object");
    Some(Call { is_group, is_focused, runs, title, body: function.or(given) })
}

fn is_skip(source: &Source, node: Node) -> bool {
    let (object, method) = source.field(node, "function").split_once('.').unwrap_or_default();
    among(method, "skip todo") && among(object, "t this ctx context test") && call(source, node).is_none()
}

/// The expression that a `for` or a `forEach` iterates over.
fn loop_header(source: &Source, node: Node) -> Option<Range<usize>> {
    let rows = match node.kind() {
        "for_in_statement" => node.child_by_field_name("right"),
        "call_expression" => {
            let callee = node.child_by_field_name("function")?;
            let is_loop = among(source.field(callee, "property"), "forEach map");
            callee.child_by_field_name("object").filter(|_| is_loop)
        }
        _ => None,
    };
    rows.map(|rows| rows.byte_range())
}

fn find(source: &Source) -> Vec<Declaration> {
    let mut found: Vec<(Declaration, bool)> = Vec::new();
    // For each enclosing call: its end, the scope inside it, and whether it is focused.
    let mut open: Vec<(usize, TestScope, bool)> = vec![(usize::MAX, TestScope::default(), false)];
    let mut any_focused = false;
    walk(source.root(), |node| {
        let (call, rows) = (call(source, node), loop_header(source, node));
        if call.is_none() && rows.is_none() {
            return true;
        }
        while open.pop_if(|(end, ..)| *end <= node.start_byte()).is_some() {}
        let Some((_, scope, in_focus)) = open.last().filter(|_| open.len() <= MAX_NESTING) else {
            return false;
        };
        let Some(call) = call else {
            let inner = scope.enter("", Runs::Always).zip(rows).map(|(inner, rows)| inner.with_rows(rows));
            open.extend(inner.map(|inner| (node.end_byte(), inner, *in_focus)));
            return true;
        };
        let (title, is_focused) = (source.text(call.title), call.is_focused || *in_focus);
        any_focused |= is_focused;
        let mut runs = call.runs;
        if !call.is_group {
            let skipped =
                call.body.map_or(Runs::Never, |body| skips(source, body, |node| is_skip(source, node)));
            let body = call.body.map_or(node.end_byte()..node.end_byte(), |body| body.byte_range());
            found.push((scope.test(title, runs.max(skipped), node.byte_range(), body), is_focused));
        } else if call.body.into_iter().flat_map(statements).any(|node| is_skip(source, node)) {
            runs = Runs::Never;
        }
        let inner =
            scope.enter(title, runs).map(|it| it.with_rows(node.start_byte()..call.title.start_byte()));
        open.extend(inner.map(|inner| (node.end_byte(), inner, is_focused)));
        true
    });
    // One `.only` disables every test of its file that is outside it.
    let unfocused = found.iter_mut().filter(|(_, is_focused)| any_focused && !is_focused);
    unfocused.for_each(|(test, _)| test.runs = Runs::Never);
    found.into_iter().map(|(test, _)| test).collect()
}
