//! JavaScript and TypeScript: the grammar, and tests as Jest, Vitest, Mocha, node:test and their like declare them.

use std::ops::Range;

use tree_sitter::Node;

use crate::declaration::{Conventions, Declared, MAX_NESTING, Runs, Within, skips, statements};
use crate::edit::Patch;
use crate::expr::{Expr, Form};
use crate::lowering::{Grammar, Lowering};
use crate::path::extension;
use crate::source::{Source, children};
use crate::walk;
use crate::words::among;

pub(super) static GRAMMAR: Grammar = Grammar {
    forms: &[
        ("number", Form::Number, ""),
        (
            "string template_string string_fragment property_identifier private_property_identifier",
            Form::Text,
            "",
        ),
        (
            "identifier this true false null undefined shorthand_property_identifier shorthand_property_identifier_pattern",
            Form::Name,
            "",
        ),
        ("member_expression", Form::Member, "=property object"),
        ("call_expression", Form::Call, "function arguments*"),
        ("new_expression", Form::Call, "constructor arguments*"),
        ("subscript_expression", Form::Index, "object index"),
        ("array array_pattern object_pattern", Form::List, "*"),
        ("object", Form::Map, "*"),
        ("pair", Form::Pair, "key value"),
        ("binary_expression", Form::Binary, "=operator left right"),
        ("unary_expression", Form::Unary, ""),
        ("if_statement ternary_expression", Form::If, "condition consequence alternative"),
        ("switch_statement", Form::Switch, "value body*"),
        ("program statement_block lexical_declaration variable_declaration", Form::Block, "*"),
        ("return_statement", Form::Return, "*"),
        ("break_statement", Form::Break, ""),
        ("throw_statement", Form::Throw, "*"),
        ("assignment_expression", Form::Assign, "left right"),
        ("variable_declarator", Form::Assign, "name value"),
        ("augmented_assignment_expression", Form::Update, "left right"),
        ("update_expression", Form::Update, "argument"),
        ("for_in_statement", Form::Loop, "left right body"),
        ("for_statement while_statement do_statement", Form::Loop, "_ _ *"),
        (
            "function_declaration function_expression arrow_function method_definition generator_function generator_function_declaration",
            Form::Function,
            "",
        ),
        ("import_statement", Form::Import, ""),
        ("type_annotation type_alias_declaration interface_declaration", Form::Nothing, ""),
    ],
    wrappers: "expression_statement parenthesized_expression else_clause await_expression template_substitution \
               as_expression satisfies_expression non_null_expression computed_property_name spread_element",
    lower,
    gut,
    documented: None,
    never: "false &&",
    no_statement: "",
    test_run_marks: &[
        "NODE_TEST_CONTEXT",
        "JEST_WORKER_ID",
        "VITEST",
        "VITEST_WORKER_ID",
        "VITEST_POOL_ID",
        "typeof jest",
        "typeof describe",
        "typeof it",
        "typeof expect",
        "--test execArgv",
        "mocha argv",
        "jest argv",
        "NODE_ENV test",
    ],
    stack_marks: "stack captureStackTrace",
    silencers: &[
        "eslint-disable",
        "oxlint-disable",
        "biome-ignore",
        "@ts-ignore",
        "@ts-nocheck",
        "@ts-expect-error",
        "istanbul ignore",
        "c8 ignore",
        "v8 ignore",
        "node:coverage ignore",
        "node:coverage disable",
    ],
};

fn lower(to: &Lowering, node: Node) -> Option<Expr> {
    Some(match node.kind() {
        "template_string" if children(node).iter().any(|part| part.kind() == "template_substitution") => {
            to.make(node, Form::Other, to.all(node))
        }
        "regex" => to.named(node, Form::Text, to.source.field(node, "pattern"), Vec::new()),
        "switch_case" | "switch_default" => {
            to.arm(node, |part| Some(part) == node.child_by_field_name("value"))
        }
        "field_definition" | "public_field_definition" => {
            let name = [to.source.field(node, "property"), to.source.field(node, "name")].concat();
            to.make(
                node,
                Form::Assign,
                vec![to.named(node, Form::Name, &name, Vec::new()), to.field(node, "value")],
            )
        }
        _ => return None,
    })
}

/// The condition is one that a type checker cannot see through, so that what follows is still reachable.
fn gut(source: &Source, function: Node) -> Option<Vec<Patch>> {
    let body = function.child_by_field_name("body")?;
    let is_typed = extension(source.path).contains('t');
    let nothing = if is_typed { "undefined as never" } else { "undefined" };
    if body.kind() != "statement_block" {
        let open = Patch::insert(body.start_byte(), format!("Boolean(1) ? ({nothing}) : ("));
        return Some(vec![open, Patch::insert(body.end_byte(), ")")]);
    }
    let is_setter = function.children(&mut function.walk()).any(|word| word.kind() == "set");
    let is_constructor = source.field(function, "name") == "constructor";
    let leave = match (is_constructor, is_setter) {
        (true, _) if is_typed => "throw new Error()".to_owned(),
        (false, false) => format!("return {nothing}"),
        _ => "return".to_owned(),
    };
    let is_opening = |statement: &Node| {
        ["super(", "'use ", "\"use "].iter().any(|start| source.text(*statement).starts_with(start))
    };
    let at = children(body)
        .into_iter()
        .rfind(is_opening)
        .map_or(body.start_byte() + 1, |opening| opening.end_byte());
    let semicolon = if matches!(source.bytes.get(at - 1), Some(b'{' | b';')) { "" } else { ";" };
    Some(vec![Patch::insert(at, format!("{semicolon} if (Boolean(1)) {leave};"))])
}

pub(super) const CONVENTIONS: Conventions = Conventions {
    is_test_name: |stem| {
        let endings = [".test", ".spec", "_test", "-test", ".cy"];
        stem == "test" || stem.starts_with("test-") || endings.iter().any(|ending| stem.ends_with(ending))
    },
    find,
    examples: |_| Vec::new(),
};

/// A call such as `it.skip("name", …)` or `describe.each(rows)("name", …)`.
struct Call<'t> {
    is_group: bool,
    is_focused: bool,
    runs: Runs,
    title: Node<'t>,
    /// The function's body, or whatever is given in place of a function.
    body: Option<Node<'t>>,
}

/// `["it", "each"]`, of `it.each(rows)`. None for a longer chain than any runner has.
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

/// What a `for` or a `forEach` goes through.
fn loop_header(source: &Source, node: Node) -> Option<Range<usize>> {
    let rows = match node.kind() {
        "for_in_statement" => node.child_by_field_name("right"),
        "call_expression" => {
            let callee = node.child_by_field_name("function")?;
            callee
                .child_by_field_name("object")
                .filter(|_| matches!(source.field(callee, "property"), "forEach" | "map"))
        }
        _ => None,
    };
    rows.map(|rows| rows.byte_range())
}

fn find(source: &Source) -> Vec<Declared> {
    let mut found: Vec<(Declared, bool)> = Vec::new();
    // Each call that is still open: where it ends, what it is to the calls in it, and whether it is focused.
    let mut open: Vec<(usize, Within, bool)> = vec![(usize::MAX, Within::default(), false)];
    let mut any_focused = false;
    walk(source.root(), |node| {
        let (call, rows) = (call(source, node), loop_header(source, node));
        if call.is_none() && rows.is_none() {
            return true;
        }
        while open.pop_if(|(end, ..)| *end <= node.start_byte()).is_some() {}
        let Some((_, within, in_focus)) = open.last().filter(|_| open.len() <= MAX_NESTING) else {
            return false;
        };
        let Some(call) = call else {
            let inner = within.enter("", Runs::Always).zip(rows).map(|(inner, rows)| inner.fed_by(rows));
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
            found.push((within.test(title, runs.max(skipped), node.byte_range(), body), is_focused));
        } else if call.body.into_iter().flat_map(statements).any(|node| is_skip(source, node)) {
            runs = Runs::Never;
        }
        open.extend(within.enter(title, runs).map(|inner| {
            (node.end_byte(), inner.fed_by(node.start_byte()..call.title.start_byte()), is_focused)
        }));
        true
    });
    // One `.only` switches off every test of its file that is outside it.
    let settle = |(test, is_focused): (Declared, bool)| {
        if any_focused && !is_focused { Declared { runs: Runs::Never, ..test } } else { test }
    };
    found.into_iter().map(settle).collect()
}
