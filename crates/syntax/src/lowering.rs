//! One small tree for every language, so that a rule about source is written once.
//!
//! Each ecosystem's [`Grammar`] says which of its nodes take which [`Form`]. Types are dropped.

use std::cell::Cell;
use std::collections::HashMap;

use tree_sitter::Node;

use crate::edit::Patch;
use crate::expr::{Expr, Form, MAX_DEPTH, NOTHING};
use crate::literal::{number, unquote};
use crate::source::{Source, children};
use crate::walk;
use crate::words::among;

pub(crate) struct Grammar {
    /// Kinds of node, their form, and their parts. A part is a field, `field*` for a field's children, `*` for
    /// all children, `'field` for a field's spelling as a text, or `_` for none. `=field` sets the node's text.
    pub forms: &'static [(&'static str, Form, &'static str)],
    /// Kinds of node that stand for their first child.
    pub wrappers: &'static str,
    /// For what `forms` cannot say. None leaves a node to them.
    pub lower: fn(&Lowering, Node) -> Option<Expr>,
    /// What makes a function return at once, in the order of the text. The file must still compile.
    pub gut: fn(&Source, Node) -> Option<Vec<Patch>>,
    /// The examples in a file's documentation, as code.
    pub documented: Option<fn(&str) -> String>,
    /// What to put before a condition so that it never holds.
    pub never: &'static str,
    pub no_statement: &'static str,
    /// Each has the names and texts that together ask whether a test is running.
    pub test_run_marks: &'static [&'static str],
    /// Names by which code looks at its callers.
    pub stack_marks: &'static str,
    /// How the comments and attributes begin that turn a checker off.
    pub silencers: &'static [&'static str],
}

impl Grammar {
    pub fn lower_source(&'static self, source: &Source) -> Expr {
        let forms = self.forms.iter().flat_map(|&(kinds, form, parts)| {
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

    /// An arm of a switch: the children that are patterns, and the others as its body.
    pub fn arm(&self, node: Node, is_pattern: impl Fn(Node) -> bool) -> Expr {
        let (patterns, body): (Vec<_>, Vec<_>) = children(node).into_iter().partition(|&n| is_pattern(n));
        let body = self.make(node, Form::Block, body.into_iter().map(|n| self.lower(n)).collect());
        self.make(
            node,
            Form::Arm,
            [body].into_iter().chain(patterns.into_iter().map(|n| self.lower(n))).collect(),
        )
    }

    fn by_table(&self, node: Node) -> Expr {
        let text = self.source.text(node);
        let leaf = |form, text: &str| self.named(node, form, text, Vec::new());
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

    /// See [`Grammar::forms`].
    fn with_parts(&self, node: Node, form: Form, parts: &str) -> Expr {
        let mut expr = self.make(node, form, Vec::new());
        for part in parts.split_ascii_whitespace() {
            if part == "*" {
                expr.parts.extend(self.all(node));
            } else if let Some(field) = part.strip_prefix('=') {
                expr.text = self.source.field(node, field).to_owned();
            } else if let Some(field) = part.strip_prefix('\'') {
                expr.parts.push(self.named(node, Form::Text, self.source.field(node, field), Vec::new()));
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
                defaults
                    .extend(["value", "right"].iter().filter_map(|field| part.child_by_field_name(field)));
                let text = self.source.text(part);
                if among(part.kind(), "identifier shorthand_property_identifier_pattern")
                    && !among(text, "self cls")
                {
                    names.push(self.named(part, Form::Name, text, Vec::new()));
                }
                part.kind() != "modifiers"
            });
        }
        let mut body = self.field(node, "body");
        // A receiver with a name of its own is `self` all the same.
        if let Some(receiver) = node.child_by_field_name("receiver").and_then(|list| list.named_child(0)) {
            let sides =
                vec![self.field(receiver, "name"), self.named(receiver, Form::Name, "self", Vec::new())];
            body.parts.insert(0, self.make(receiver, Form::Assign, sides));
        }
        let mut parts = vec![self.make(node, Form::List, names), body];
        let modifiers = children(node).into_iter().filter(|child| child.kind() == "modifiers");
        parts.extend(modifiers.flat_map(|modifiers| self.all(modifiers)));
        self.named(node, Form::Function, self.source.field(node, "name"), parts)
    }
}
