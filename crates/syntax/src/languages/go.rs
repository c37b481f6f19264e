//! Go: the grammar, and tests as `go test` finds them.

use tree_sitter::Node;

use crate::declaration::{Conventions, TestScope, skips};
use crate::edit::Patch;
use crate::expr::{Expr, Form};
use crate::lowering::{Grammar, Lowering};
use crate::words::{among, starts_with_any};
use crate::{Declaration, Runs, Source, children};

pub(super) static GRAMMAR: Grammar = Grammar {
    forms: &[
        ("int_literal float_literal", Form::Number, ""),
        ("interpreted_string_literal raw_string_literal rune_literal", Form::Text, ""),
        ("identifier true false nil", Form::Name, ""),
        ("selector_expression", Form::Member, "=field operand"),
        ("index_expression", Form::Index, "operand index"),
        ("expression_list", Form::List, "*"),
        ("keyed_element", Form::Pair, "key value"),
        ("source_file statement_list var_declaration var_spec_list const_declaration", Form::Block, "*"),
        ("short_var_declaration assignment_statement", Form::Assign, "left right"),
        ("var_spec const_spec", Form::Assign, "name value"),
        ("inc_statement dec_statement", Form::Update, "*"),
        ("for_statement", Form::Loop, "_ _ *"),
        ("function_declaration method_declaration func_literal", Form::Function, ""),
        ("type_declaration", Form::Nothing, ""),
    ],
    wrappers: "expression_statement parenthesized_expression literal_element block",
    lower,
    stub,
    doc_examples: None,
    never: "false &&",
    empty_statement: "",
    test_markers: "testing+Testing Lookup+test.v Lookup+test.run Args+.test Args+-test.",
    stack_readers: "Caller Callers Stack",
    suppressions: "nolint, lint:ignore, lint:file-ignore, nosec, revive:disable",
};

fn lower(to: &Lowering, node: Node) -> Option<Expr> {
    let after_initializer = |statement| match node.child_by_field_name("initializer") {
        Some(initializer) => to.make(node, Form::Block, vec![to.lower(initializer), statement]),
        None => statement,
    };
    let fields = |names: &[&str]| names.iter().map(|name| to.field(node, name)).collect();
    Some(match node.kind() {
        "expression_list" if let [only] = children(node)[..] => to.lower(only),
        "block" if children(node).is_empty() => to.make(node, Form::Block, Vec::new()),
        "composite_literal" => to.field(node, "body"),
        "type_conversion_expression" => to.field(node, "operand"),
        "literal_value" => {
            let is_keyed = children(node).iter().any(|element| element.kind() == "keyed_element");
            to.make(node, if is_keyed { Form::Map } else { Form::List }, to.all(node))
        }
        "assignment_statement" if to.source.field(node, "operator") != "=" => {
            to.make(node, Form::Update, fields(&["left", "right"]))
        }
        "if_statement" => {
            after_initializer(to.make(node, Form::If, fields(&["condition", "consequence", "alternative"])))
        }
        "expression_switch_statement" => {
            let arms = children(node).into_iter().filter(|arm| arm.kind().ends_with("_case")).map(|arm| {
                let body = children(arm).into_iter().find(|part| part.kind() == "statement_list");
                let body =
                    body.map_or_else(|| to.make(arm, Form::Nothing, Vec::new()), |body| to.lower(body));
                let patterns = arm.child_by_field_name("value").map(|list| to.all(list)).unwrap_or_default();
                to.headed(arm, Form::Arm, body, patterns)
            });
            after_initializer(to.headed(node, Form::Switch, to.field(node, "value"), arms))
        }
        "for_statement" => {
            let range = children(node).into_iter().find(|clause| clause.kind() == "range_clause")?;
            let parts = vec![to.field(range, "left"), to.field(range, "right"), to.field(node, "body")];
            to.make(node, Form::Loop, parts)
        }
        _ => return None,
    })
}

/// Once the results are named, a bare `return` yields zero values of any type. The old body is kept, so that its
/// imports are still used.
fn stub(_: &Source, function: Node) -> Option<Vec<Patch>> {
    let body = function.child_by_field_name("body")?;
    let mut patches = Vec::new();
    match function.child_by_field_name("result") {
        Some(list) if list.kind() == "parameter_list" => {
            let unnamed =
                children(list).into_iter().filter(|result| result.child_by_field_name("name").is_none());
            patches.extend(unnamed.map(|result| Patch::insert(result.start_byte(), "_ ")));
        }
        Some(only) => {
            patches.extend([Patch::insert(only.start_byte(), "(_ "), Patch::insert(only.end_byte(), ")")])
        }
        None => {}
    }
    patches.push(Patch::insert(body.start_byte() + 1, " if true { return };"));
    Some(patches)
}

pub(super) const CONVENTIONS: Conventions =
    Conventions { is_test_name: |stem| stem.ends_with("_test"), find, examples: |_| Vec::new() };

fn find(source: &Source) -> Vec<Declaration> {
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
        let is_test = name != "TestMain" && starts_with_any(name, &["Test", "Fuzz", "Example"]);
        // An example is only compiled, unless a comment gives its output.
        let is_compile_only =
            name.starts_with("Example") && !source.text(body).to_lowercase().contains("output:");
        let runs = if is_compile_only { Runs::Never } else { built.max(skips(source, body, is_skip)) };
        is_test.then(|| TestScope::default().test(name, runs, node.byte_range(), body.byte_range()))
    };
    children(source.root()).into_iter().filter_map(test).collect()
}
