//! Rust's mapping to the shared expression tree, and how to stub a function.

use tree_sitter::Node;

use crate::edit::Patch;
use crate::expr::{Expr, Form, MAX_DEPTH};
use crate::lowering::{Grammar, Lowering};
use crate::words::{among, before};
use crate::{Source, children};

pub(crate) static GRAMMAR: Grammar = Grammar {
    forms: &[
        ("integer_literal float_literal", Form::Number, ""),
        ("string_literal raw_string_literal char_literal", Form::Text, ""),
        ("identifier self boolean_literal primitive_type", Form::Name, ""),
        ("field_expression", Form::Member, "=field value"),
        ("scoped_identifier", Form::Member, "=name path"),
        ("tuple_struct_pattern", Form::Call, "*"),
        ("index_expression", Form::Index, "*"),
        ("array_expression tuple_expression tuple_pattern slice_pattern unit_expression", Form::List, "*"),
        ("struct_expression", Form::Map, "body*"),
        ("field_initializer", Form::Pair, "'field value"),
        ("field_pattern", Form::Pair, "'name pattern"),
        ("reference_expression reference_pattern negative_literal", Form::Unary, ""),
        ("if_expression", Form::If, "condition consequence alternative"),
        ("match_expression", Form::Switch, "value body*"),
        ("or_pattern", Form::Either, "*"),
        ("return_expression", Form::Return, "*"),
        ("break_expression", Form::Break, ""),
        ("let_declaration", Form::Assign, "pattern value"),
        ("const_item static_item", Form::Assign, "name value"),
        ("compound_assignment_expr", Form::Update, "left right"),
        ("for_expression", Form::Loop, "pattern value body"),
        ("while_expression loop_expression", Form::Loop, "_ _ *"),
        ("function_item closure_expression", Form::Function, ""),
        ("use_declaration", Form::Import, ""),
        ("struct_item enum_item type_item range_pattern range_expression", Form::Nothing, ""),
    ],
    wrappers: "expression_statement parenthesized_expression else_clause await_expression try_expression \
               type_cast_expression generic_function unsafe_block",
    lower,
    stub,
    doc_examples: Some(doc_examples),
    never: "false &&",
    empty_statement: "",
    test_markers: "cfg+test RUST_TEST_THREADS var+NEXTEST CARGO_TARGET_TMPDIR",
    stack_readers: "Backtrace current caller current_exe",
    suppressions: "#[allow, #![allow, #[expect, #![expect, #[coverage(off), #[mutants::skip",
};

fn lower(to: &Lowering, node: Node) -> Option<Expr> {
    Some(match node.kind() {
        "source_file" | "declaration_list" | "block" => items(to, node),
        "macro_invocation" => invocation(to, to.field(node, "macro"), *children(node).last()?, 0),
        "attribute" => {
            invocation(to, to.lower(node.named_child(0)?), node.child_by_field_name("arguments")?, 0)
        }
        "macro_definition" => to.leaf(node, Form::Function, &format!("{}!", to.source.field(node, "name"))),
        "let_condition" => {
            to.named(node, Form::Binary, "=", vec![to.field(node, "pattern"), to.field(node, "value")])
        }
        "let_chain" => {
            let links = to.all(node).into_iter().take(MAX_DEPTH / 8);
            links.reduce(|left, right| to.named(node, Form::Binary, "&&", vec![left, right]))?
        }
        "match_arm" => {
            let guarded = to.named(node, Form::Binary, "if", to.all(node.child_by_field_name("pattern")?));
            to.make(node, Form::Arm, vec![to.field(node, "value"), guarded])
        }
        _ => return None,
    })
}

/// An attribute is a sibling of the item that it applies to.
fn items(to: &Lowering, node: Node) -> Expr {
    let (mut items, mut attributes) = (Vec::new(), Vec::new());
    let mut is_all_tests = false;
    for child in children(node) {
        match child.kind() {
            "attribute_item" => attributes.extend(child.named_child(0)),
            "inner_attribute_item" => {
                is_all_tests |= child.named_child(0).is_some_and(|inner| is_for_tests(to.source.text(inner)))
            }
            _ => {
                let mut item = to.lower(child);
                if attributes.iter().any(|attribute| is_for_tests(to.source.text(*attribute))) {
                    if item.form == Form::Function {
                        let cases = attributes.iter().map(|attribute| to.lower(*attribute));
                        item.parts.push(to.make(child, Form::List, cases.collect()));
                    }
                    item = to.make(child, Form::Tests, vec![item]);
                }
                attributes.clear();
                items.push(item);
            }
        }
    }
    to.make(node, if is_all_tests { Form::Tests } else { Form::Block }, items)
}

fn is_for_tests(attribute: &str) -> bool {
    let attribute: String = attribute.split_whitespace().collect();
    let path = before(&attribute, '(');
    among(path.rsplit(':').next().unwrap_or(path), "test rstest test_case bench")
        || attribute == "cfg(test)"
        || attribute.starts_with("cfg(all(test,")
}

/// tree-sitter leaves a macro's arguments as tokens. Most are comma-separated expressions.
fn invocation(to: &Lowering, callee: Expr, tree: Node, depth: usize) -> Expr {
    let arguments = token_tree(to, tree, depth);
    if arguments.form == Form::Map || to.source.text(tree).starts_with('[') {
        return arguments;
    }
    let range = callee.range.start..tree.end_byte();
    Expr { range, ..to.headed(tree, Form::Call, callee, arguments.parts) }
}

fn token_tree(to: &Lowering, tree: Node, depth: usize) -> Expr {
    let tokens: Vec<Node> = tree.children(&mut tree.walk()).filter(|token| !token.is_extra()).collect();
    let inner =
        tokens.get(1..tokens.len().saturating_sub(1)).filter(|_| depth < MAX_DEPTH / 8).unwrap_or_default();
    let groups = inner.split(|token| among(token.kind(), ", ;")).filter(|group| !group.is_empty());
    let parts: Vec<_> = groups.map(|group| expression(to, group, depth + 1)).collect();
    let is_map = to.source.text(tree).starts_with('{') && parts.iter().all(|part| part.form == Form::Pair);
    to.make(tree, if is_map { Form::Map } else { Form::List }, parts)
}

fn expression(to: &Lowering, tokens: &[Node], depth: usize) -> Expr {
    use Form::{Assign, Binary, Either, Pair};
    let splits = [("=", Assign), ("=>", Pair), (":", Pair), ("|", Either), ("==", Binary)];
    for (operator, form) in splits.into_iter().filter(|_| depth < MAX_DEPTH / 8) {
        let at = tokens.iter().position(|token| token.kind() == operator);
        if let Some(at) = at.filter(|at| (1..tokens.len() - 1).contains(at)) {
            let sides = [&tokens[..at], &tokens[at + 1..]].map(|side| expression(to, side, depth + 1));
            return to.named(tokens[0], form, if form == Form::Binary { operator } else { "" }, sides.into());
        }
    }
    let (mut parts, mut previous): (Vec<Expr>, &str) = (Vec::new(), "");
    for &token in tokens.iter().take(MAX_DEPTH / 4) {
        let part = match token.kind() {
            "token_tree" => match parts.pop_if(|last| {
                matches!(last.form, Form::Name | Form::Member) && among(previous, "identifier !")
            }) {
                Some(callee) if previous == "!" || !to.source.text(token).starts_with('[') => {
                    invocation(to, callee, token, depth)
                }
                Some(object) => to.make(token, Form::Index, vec![object, token_tree(to, token, depth)]),
                None => token_tree(to, token, depth),
            },
            "identifier"
                if among(previous, ". ::")
                    && let Some(object) = parts.pop() =>
            {
                to.named(token, Form::Member, to.source.text(token), vec![object])
            }
            _ if token.is_named() => to.lower(token),
            other => {
                previous = other;
                continue;
            }
        };
        previous = token.kind();
        parts.push(part);
    }
    if parts.len() == 1 { parts.remove(0) } else { to.make(tokens[0], Form::Other, parts) }
}

/// The early return is inside `if true`, so that nothing becomes unused or unreachable.
fn stub(source: &Source, function: Node) -> Option<Vec<Patch>> {
    let body = function.child_by_field_name("body").filter(|_| function.kind() == "function_item")?;
    let modifiers = children(function).into_iter().find(|part| part.kind() == "function_modifiers");
    let is_const = modifiers.is_some_and(|modifiers| source.text(modifiers).contains("const"));
    let exit = match function.child_by_field_name("return_type") {
        None => "return".to_owned(),
        Some(result) => empty_value(source, result, 0)
            .filter(|value| !is_const || !value.contains("Default"))
            .map_or("panic!()".to_owned(), |value| format!("return {value}")),
    };
    let opening = children(body).into_iter().rfind(|first| first.kind() == "inner_attribute_item");
    let at = opening.map_or(body.start_byte() + 1, |opening| opening.end_byte());
    Some(vec![Patch::insert(at, format!(" if true {{ {exit}; }}"))])
}

/// The empty value of a type, if it has an obvious one.
fn empty_value(source: &Source, type_node: Node, depth: usize) -> Option<String> {
    let inner = |node| empty_value(source, node, depth + 1);
    let text = source.text(type_node);
    let name = text.split('<').next()?.rsplit("::").next()?.trim();
    let first =
        type_node.child_by_field_name("type_arguments").and_then(|arguments| arguments.named_child(0));
    let value = match (type_node.kind(), name) {
        _ if depth > 8 => return None,
        ("unit_type", _) => "()",
        ("primitive_type", "bool") => "false",
        ("primitive_type", "char") => "'\\0'",
        ("primitive_type", "f32" | "f64") => "0.0",
        ("primitive_type", _) => "0",
        ("reference_type", _) if source.field(type_node, "type") == "str" && !text.contains("mut ") => "\"\"",
        ("tuple_type", _) => {
            let items: Option<Vec<_>> = children(type_node).into_iter().map(inner).collect();
            &format!("({},)", items?.join(", "))
        }
        ("generic_type", "Option") => "None",
        ("generic_type", "Result") => &format!("Ok({})", inner(first?)?),
        _ if text.ends_with("fmt::Result") && !text.contains(' ') => "Ok(())",
        ("type_identifier", "String") | ("generic_type", "Vec" | "VecDeque") => "Default::default()",
        ("generic_type", "BTreeMap" | "BTreeSet" | "HashMap" | "HashSet") => "Default::default()",
        _ => return None,
    };
    Some(value.to_owned())
}

fn doc_examples(text: &str) -> String {
    let docs =
        text.lines().map(str::trim).filter_map(|line| line.strip_prefix("///").or(line.strip_prefix("//!")));
    let docs: String = docs.map(|line| format!("{}\n", line.trim_start_matches(" # "))).collect();
    docs.split("```").skip(1).step_by(2).filter_map(|block| Some(block.split_once('\n')?.1)).collect()
}
