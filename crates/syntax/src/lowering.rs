//! Lowers a tree-sitter syntax tree to the shared [`Expr`] tree, driven by the language's [`Grammar`].

use std::cell::Cell;
use std::collections::HashMap;

use tree_sitter::Node;

use crate::edit::Patch;
use crate::expr::{Expr, Form, MAX_DEPTH, NOTHING};
use crate::literal::{number, unquote};
use crate::words::among;
use crate::{Source, children, walk};

/// The node kinds that have the same name and shape in every grammar that has them.
const COMMON_FORMS: &[(&str, Form, &str)] = &[
    ("call_expression", Form::Call, "function arguments*"),
    ("binary_expression", Form::Binary, "=operator left right"),
    ("unary_expression", Form::Unary, ""),
    ("pair", Form::Pair, "key value"),
    ("if_statement ternary_expression", Form::If, "condition consequence alternative"),
    ("return_statement", Form::Return, "*"),
    ("break_statement", Form::Break, ""),
    ("throw_statement raise_statement", Form::Throw, "*"),
    ("assert_statement", Form::Assert, "*"),
    ("assignment_expression", Form::Assign, "left right"),
    ("variable_declarator", Form::Assign, "name value"),
    ("import_statement import_declaration", Form::Import, ""),
];

/// What the source analyses need to know about a language. Lists in a string are space-separated.
pub(crate) struct Grammar {
    /// Node kinds, their form, and their parts. A part is a field name, `field*` for a field's children, `*` for all
    /// children, `'field` for a field's source text as a string, or `_` for none. `=field` sets the node's text.
    pub forms: &'static [(&'static str, Form, &'static str)],
    /// Node kinds that are replaced by their first child.
    pub wrappers: &'static str,
    /// Lowers the nodes that `forms` cannot describe. None falls back to `forms`.
    pub lower: fn(&Lowering, Node) -> Option<Expr>,
    /// The patches, in source order, that make a function return immediately. The file must still compile.
    pub stub: fn(&Source, Node) -> Option<Vec<Patch>>,
    /// Extracts the examples from a file's documentation, as code.
    pub doc_examples: Option<fn(&str) -> String>,
    /// A prefix that makes any condition false.
    pub never: &'static str,
    pub empty_statement: &'static str,
    /// Markers of code that detects a test run. `a+b` requires both names or strings.
    pub test_markers: &'static str,
    /// Names by which code inspects its call stack.
    pub stack_readers: &'static str,
    /// Comma-separated prefixes of the comments and attributes that disable a linter, a type checker or coverage.
    pub suppressions: &'static str,
}

impl Grammar {
    pub fn lower_source(&'static self, source: &Source) -> Expr {
        let forms = COMMON_FORMS.iter().chain(self.forms).flat_map(|&(kinds, form, parts)| {
            kinds.split_ascii_whitespace().map(move |kind| (kind, (form, parts)))
        });
        Lowering { source, grammar: self, forms: forms.collect(), depth: Cell::new(0) }.lower(source.root())
    }
}

pub(crate) struct Lowering<'s> {
    pub source: &'s Source<'s>,
    grammar: &'static Grammar,
    forms: HashMap<&'static str, (Form, &'static str)>,
    depth: Cell<usize>,
}

impl Lowering<'_> {
    pub fn lower(&self, node: Node) -> Expr {
        if self.depth.get() >= MAX_DEPTH {
            return self.make(node, Form::Other, Vec::new());
        }
        self.depth.update(|depth| depth + 1);
        let expr = (self.grammar.lower)(self, node).unwrap_or_else(|| self.by_table(node));
        self.depth.update(|depth| depth - 1);
        expr
    }

    pub fn make(&self, node: Node, form: Form, parts: Vec<Expr>) -> Expr {
        self.named(node, form, "", parts)
    }

    /// An expression whose parts are `head` followed by `rest`.
    pub fn headed(&self, node: Node, form: Form, head: Expr, rest: impl IntoIterator<Item = Expr>) -> Expr {
        self.make(node, form, [head].into_iter().chain(rest).collect())
    }

    pub fn leaf(&self, node: Node, form: Form, text: &str) -> Expr {
        self.named(node, form, text, Vec::new())
    }

    pub fn named(&self, node: Node, form: Form, text: &str, parts: Vec<Expr>) -> Expr {
        let line = node.start_position().row as u32 + 1;
        Expr { form, text: text.to_owned(), parts, range: node.byte_range(), line }
    }

    pub fn field(&self, node: Node, name: &str) -> Expr {
        node.child_by_field_name(name).map_or_else(|| NOTHING.clone(), |child| self.lower(child))
    }

    pub fn all(&self, node: Node) -> Vec<Expr> {
        children(node).into_iter().map(|child| self.lower(child)).collect()
    }

    /// A switch arm. The children that are not patterns form its body.
    pub fn arm(&self, node: Node, is_pattern: impl Fn(Node) -> bool) -> Expr {
        let (patterns, body): (Vec<_>, Vec<_>) = children(node).into_iter().partition(|&n| is_pattern(n));
        let body = self.make(node, Form::Block, body.into_iter().map(|n| self.lower(n)).collect());
        self.headed(node, Form::Arm, body, patterns.into_iter().map(|n| self.lower(n)))
    }

    fn by_table(&self, node: Node) -> Expr {
        let text = self.source.text(node);
        let leaf = |form, text: &str| self.leaf(node, form, text);
        match self.forms.get(node.kind()) {
            Some((Form::Number, _)) => leaf(Form::Number, &number(text)),
            Some((Form::Text, _)) => leaf(Form::Text, &unquote(text)),
            Some((Form::Name | Form::Keyword, _)) => match text {
                "true" | "True" => leaf(Form::Keyword, "true"),
                "false" | "False" => leaf(Form::Keyword, "false"),
                "null" | "None" | "nil" | "undefined" => leaf(Form::Keyword, "null"),
                _ => leaf(Form::Name, text),
            },
            Some((Form::Import, _)) => leaf(Form::Import, text),
            Some((Form::Unary, _)) => self.unary(node),
            Some((Form::Function, _)) => self.function(node),
            Some(&(form, parts)) => self.with_parts(node, form, parts),
            None => match children(node)[..] {
                [first, ..] if among(node.kind(), self.grammar.wrappers) => self.lower(first),
                _ => self.make(node, Form::Other, self.all(node)),
            },
        }
    }

    fn with_parts(&self, node: Node, form: Form, parts: &str) -> Expr {
        let mut expr = self.make(node, form, Vec::new());
        for part in parts.split_ascii_whitespace() {
            if part == "*" {
                expr.parts.extend(self.all(node));
            } else if let Some(field) = part.strip_prefix('=') {
                expr.text = self.source.field(node, field).to_owned();
            } else if let Some(field) = part.strip_prefix('\'') {
                expr.parts.push(self.leaf(node, Form::Text, self.source.field(node, field)));
            } else if let Some(field) = part.strip_suffix('*') {
                expr.parts.extend(node.child_by_field_name(field).into_iter().flat_map(|n| self.all(n)));
            } else {
                expr.parts.push(self.field(node, part));
            }
        }
        expr
    }

    fn unary(&self, node: Node) -> Expr {
        let operator = node.child(0).map_or("", |first| self.source.text(first));
        let mut operand = children(node).pop().map_or_else(|| NOTHING.clone(), |last| self.lower(last));
        match operator {
            "-" if operand.form == Form::Number => {
                operand.text.insert(0, '-');
                Expr { range: node.byte_range(), ..operand }
            }
            "&" | "*" | "+" => operand,
            _ => self.named(node, Form::Unary, operator, vec![operand]),
        }
    }

    fn function(&self, node: Node) -> Expr {
        let mut names = Vec::new();
        if let Some(list) = node.child_by_field_name("parameters").or(node.child_by_field_name("parameter")) {
            let mut defaults = Vec::new();
            walk(list, |part| {
                if defaults.contains(&part) || part.kind().starts_with("type_") || part.kind() == "type" {
                    return false;
                }
                defaults.extend(["value", "right"].iter().filter_map(|it| part.child_by_field_name(it)));
                let text = self.source.text(part);
                let is_name = among(part.kind(), "identifier shorthand_property_identifier_pattern");
                if is_name && !among(text, "self cls") {
                    names.push(self.leaf(part, Form::Name, text));
                }
                part.kind() != "modifiers"
            });
        }
        let mut body = self.field(node, "body");
        // A named receiver is treated as `self`.
        if let Some(receiver) = node.child_by_field_name("receiver").and_then(|list| list.named_child(0)) {
            let sides = vec![self.field(receiver, "name"), self.leaf(receiver, Form::Name, "self")];
            body.parts.insert(0, self.make(receiver, Form::Assign, sides));
        }
        let mut parts = vec![self.make(node, Form::List, names), body];
        let modifiers = children(node).into_iter().filter(|child| child.kind() == "modifiers");
        parts.extend(modifiers.flat_map(|modifiers| self.all(modifiers)));
        self.named(node, Form::Function, self.source.field(node, "name"), parts)
    }
}
