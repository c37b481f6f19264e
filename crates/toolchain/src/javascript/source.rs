//! The source of JavaScript and TypeScript in the shared tree, and how to empty a function of it.

use tree_sitter::Node;

use crate::extension;
use crate::source::tree::{Expr, Form, Lowering};
use crate::source::{Grammar, Patch};
use crate::syntax::{Source, children};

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
