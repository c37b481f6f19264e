//! One small tree for every language, so that a rule about source is written once.
//!
//! Each ecosystem's [`Grammar`] says which of its nodes take which [`Form`]. Types are dropped.

use std::cell::Cell;
use std::collections::HashMap;
use std::ops::Range;

use tree_sitter::Node;

use super::Grammar;
use crate::among;
use crate::syntax::{Source, children, walk};

/// What is nested deeper is left out, which bounds every recursion over the tree.
pub(crate) const MAX_DEPTH: usize = 96;

/// The comment on each gives its parts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    Number,
    Text,
    /// `true`, `false` or `null`, however the language spells them.
    Keyword,
    Name,
    /// The object. The text is the member's name.
    Member,
    /// The callee, then the arguments.
    Call,
    /// The object and the key.
    Index,
    List,
    /// Pairs.
    Map,
    Pair,
    /// Two operands. The text is the operator.
    Binary,
    /// One operand. A sign or a reference is folded into its operand instead.
    Unary,
    /// The condition, then one or two branches.
    If,
    /// The subject, then arms.
    Switch,
    /// The body, then patterns. One with a guard is a `Binary` whose operator is `if`.
    Arm,
    /// Alternative patterns.
    Either,
    Block,
    Return,
    Break,
    Throw,
    Assert,
    /// The target and the value.
    Assign,
    /// The target, then whatever changes it.
    Update,
    /// The pattern, what it ranges over, then the rest.
    Loop,
    /// A list of parameters, the body, then decorators. The text is the name.
    Function,
    Import,
    /// What is compiled only for tests.
    Tests,
    /// A part that is absent.
    Nothing,
    Other,
}

#[derive(Debug, Clone)]
pub(crate) struct Expr {
    pub form: Form,
    pub text: String,
    pub parts: Vec<Expr>,
    pub range: Range<usize>,
    pub line: u32,
}

static NOTHING: Expr =
    Expr { form: Form::Nothing, text: String::new(), parts: Vec::new(), range: 0..0, line: 0 };

impl Expr {
    pub fn part(&self, at: usize) -> &Self {
        self.parts.get(at).unwrap_or(&NOTHING)
    }

    pub fn parts_from(&self, at: usize) -> &[Self] {
        self.parts.get(at..).unwrap_or_default()
    }

    /// The last name of what a call calls.
    pub fn callee(&self) -> &str {
        if self.form == Form::Call { &self.part(0).text } else { "" }
    }

    /// Visits this and what lies in it. `visit` says whether to go into an expression.
    pub fn walk<'e>(&'e self, visit: &mut impl FnMut(&'e Self) -> bool) {
        if visit(self) {
            self.parts.iter().for_each(|part| part.walk(visit));
        }
    }

    pub fn any(&self, holds: &impl Fn(&Self) -> bool) -> bool {
        holds(self) || self.parts.iter().any(|part| part.any(holds))
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.any(&|part| matches!(part.form, Form::Name | Form::Member) && part.text == name)
    }

    /// Its names, values and operators in order. Layout and comments make no difference.
    pub fn tokens(&self) -> Vec<&str> {
        let mut tokens = Vec::new();
        self.walk(&mut |part| {
            tokens.extend(Some(part.text.as_str()).filter(|text| !text.is_empty()));
            true
        });
        tokens
    }
}

/// None for a language with no [`Grammar`].
pub(crate) fn lower(source: &Source) -> Option<Expr> {
    let grammar = Grammar::of(source.language)?;
    let forms = grammar.forms.iter().flat_map(|&(kinds, form, parts)| {
        kinds.split_ascii_whitespace().map(move |kind| (kind, (form, parts)))
    });
    Some(Lowering { source, grammar, forms: forms.collect(), depth: Cell::new(0) }.lower(source.root()))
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

/// One spelling for each value: `1_000u32`, `1e3` and `0x3E8` are all `1000`.
pub(crate) fn number(literal: &str) -> String {
    let plain = literal.replace('_', "").to_ascii_lowercase();
    let digits = plain.split(['u', 'i', 'l', 'n']).next().unwrap_or_default();
    let in_radix = [("0x", 16), ("0o", 8), ("0b", 2), ("", 10)]
        .iter()
        .find_map(|(prefix, radix)| i128::from_str_radix(digits.strip_prefix(prefix)?, *radix).ok());
    let float = || digits.split(['f', 'd']).next()?.parse::<f64>().ok().map(|float| float.to_string());
    in_radix.map(|whole| whole.to_string()).or_else(float).unwrap_or(plain)
}

/// The content of a string literal.
pub(crate) fn unquote(literal: &str) -> String {
    let Some(start) = literal.find(['"', '\'', '`']) else { return literal.to_owned() };
    let (prefix, quoted) = literal.split_at(start);
    let quoted = quoted.trim_end_matches('#');
    let width =
        if quoted.len() >= 6 && (quoted.starts_with("\"\"\"") || quoted.starts_with("'''")) { 3 } else { 1 };
    let content = quoted.get(width..quoted.len().saturating_sub(width)).unwrap_or_default();
    if prefix.contains(['r', 'R']) {
        return content.to_owned();
    }
    unescape(content)
}

pub(crate) fn unescape(content: &str) -> String {
    let (mut text, mut rest) = (String::new(), content.chars());
    while let Some(next) = rest.next() {
        text.push(match (next == '\\').then(|| rest.next()).flatten() {
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some(kind @ ('x' | 'u')) => {
                let code: String = if rest.as_str().starts_with('{') {
                    rest.by_ref().skip(1).take_while(|&digit| digit != '}').collect()
                } else {
                    rest.by_ref().take(if kind == 'x' { 2 } else { 4 }).collect()
                };
                u32::from_str_radix(&code, 16)
                    .ok()
                    .and_then(char::from_u32)
                    .unwrap_or(char::REPLACEMENT_CHARACTER)
            }
            Some(escaped) => escaped,
            None => next,
        });
    }
    text
}
