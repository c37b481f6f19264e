//! Java and Kotlin: Java's grammar, and tests as JUnit and TestNG find them.

use tree_sitter::Node;

use crate::declaration::{Conventions, TestScope, skips};
use crate::edit::Patch;
use crate::expr::{Expr, Form};
use crate::literal::{fields, unquote};
use crate::lowering::{Grammar, Lowering};
use crate::words::{among, ends_with_any, last_name};
use crate::{Declaration, Runs, Source, children, find_nodes};

pub(super) static GRAMMAR: Grammar = Grammar {
    forms: &[
        ("decimal_integer_literal hex_integer_literal binary_integer_literal", Form::Number, ""),
        ("decimal_floating_point_literal", Form::Number, ""),
        ("string_literal character_literal", Form::Text, ""),
        ("identifier type_identifier this true false null_literal", Form::Name, ""),
        ("field_access", Form::Member, "=field object"),
        ("method_invocation annotation", Form::Call, "name arguments*"),
        ("object_creation_expression", Form::Call, "type arguments*"),
        ("array_access", Form::Index, "array index"),
        ("array_initializer element_value_array_initializer", Form::List, "*"),
        ("switch_expression", Form::Switch, "condition body*"),
        ("switch_label", Form::Either, "*"),
        ("program block constructor_body class_body", Form::Block, "*"),
        ("update_expression", Form::Update, "*"),
        ("enhanced_for_statement", Form::Loop, "name value body"),
        ("for_statement while_statement do_statement", Form::Loop, "_ _ *"),
        ("method_declaration constructor_declaration lambda_expression", Form::Function, ""),
    ],
    wrappers: "expression_statement parenthesized_expression generic_type yield_statement",
    lower,
    stub,
    doc_examples: None,
    never: "false &&",
    empty_statement: "",
    test_markers: "forName+org.junit getProperty+surefire getProperty+org.gradle.test.worker",
    stack_readers: "getStackTrace StackWalker",
    suppressions: "@SuppressWarnings, @SuppressFBWarnings, NOSONAR, NOPMD, CHECKSTYLE:OFF",
};

fn lower(to: &Lowering, node: Node) -> Option<Expr> {
    let name = to.source.field(node, "name");
    Some(match node.kind() {
        "method_invocation" if node.child_by_field_name("object").is_some() => {
            let method = to.named(node, Form::Member, name, vec![to.field(node, "object")]);
            to.headed(node, Form::Call, method, to.all(node.child_by_field_name("arguments")?))
        }
        "annotation" if name == "CsvSource" => {
            let mut rows = Vec::new();
            for part in find_nodes(node, |part| part.kind() == "string_literal") {
                for line in unquote(to.source.text(part)).lines() {
                    let cells = fields(line).map(|(form, text)| to.leaf(part, form, &text));
                    rows.push(to.make(part, Form::List, cells.collect()));
                }
            }
            to.make(node, Form::List, rows)
        }
        "switch_block_statement_group" | "switch_rule" => to.arm(node, |part| part.kind() == "switch_label"),
        "array_creation_expression" | "cast_expression" => to.field(node, "value"),
        "assignment_expression" if to.source.field(node, "operator") != "=" => {
            to.make(node, Form::Update, to.all(node))
        }
        _ => return None,
    })
}

/// Unlike a bare `return`, `if (true)` leaves what follows reachable.
fn stub(source: &Source, method: Node) -> Option<Vec<Patch>> {
    let body = method.child_by_field_name("body").filter(|_| method.kind() != "lambda_expression")?;
    let exit = match source.field(method, "type") {
        // A constructor that returned early would leave its final fields unset.
        "" => "throw new UnsupportedOperationException()",
        "void" => "return",
        "boolean" => "return false",
        "byte" | "short" | "char" | "int" | "long" | "float" | "double" => "return 0",
        _ => "return null",
    };
    let opening = children(body).into_iter().find(|first| first.kind() == "explicit_constructor_invocation");
    let at = opening.map_or(body.start_byte() + 1, |opening| opening.end_byte());
    Some(vec![Patch::insert(at, format!(" if (true) {exit};"))])
}

pub(super) const CONVENTIONS: Conventions = Conventions {
    is_test_name: |stem| stem.starts_with("test_") || ends_with_any(stem, &["Test", "Tests", "_test"]),
    find: |source| find_in_class(source, source.root(), &TestScope::default()),
    examples: |_| Vec::new(),
};

fn find_in_class(source: &Source, block: Node, scope: &TestScope) -> Vec<Declaration> {
    let mut found = Vec::new();
    for node in children(block) {
        let parts = children(node);
        let is_body = |part: &&Node| part.kind() == "block" || part.kind().ends_with("_body");
        let Some(&body) = parts.iter().find(is_body) else { continue };
        let modifiers =
            parts.iter().filter(|part| part.kind() == "modifiers").flat_map(|part| children(*part));
        let (mut is_test, mut runs) = (false, Runs::Always);
        for annotation in modifiers.filter_map(|modifier| source.text(modifier).strip_prefix('@')) {
            let (path, arguments) = annotation.split_once('(').unwrap_or((annotation, ""));
            let name = last_name(path).trim();
            is_test |= among(name, "Test ParameterizedTest RepeatedTest TestFactory");
            if among(name, "Disabled Ignore") || arguments.replace(' ', "").contains("enabled=false") {
                runs = Runs::Never;
            } else if name.starts_with("Disabled") || name.starts_with("Enabled") {
                runs = runs.max(Runs::Sometimes);
            }
        }
        let name = source.field(node, "name");
        if body.kind() == "class_body" {
            found.extend(scope.enter(name, runs).iter().flat_map(|inner| find_in_class(source, body, inner)));
        } else if is_test {
            let assumes = |node: Node| among(source.text(node), "assumeTrue assumeFalse assumeThat");
            let runs = runs.max(skips(source, body, assumes));
            found.push(scope.test(name, runs, node.byte_range(), body.byte_range()));
        }
    }
    found
}
