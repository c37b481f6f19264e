//! A small expression tree shared by all languages, so that each analysis is written once. Types are omitted.

use std::ops::Range;

/// Deeper nodes are dropped, which bounds every recursion over the tree.
pub(crate) const MAX_DEPTH: usize = 96;

/// The kind of an expression. Each variant's comment lists its parts.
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
    Either,
    Block,
    Return,
    Break,
    Throw,
    Assert,
    /// The target and the value.
    Assign,
    /// The target, then the operands of the update.
    Update,
    /// The pattern, the iterated value, then the body.
    Loop,
    /// A list of parameters, the body, then decorators. The text is the name.
    Function,
    Import,
    /// Code that is compiled only for tests.
    Tests,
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

pub(crate) static NOTHING: Expr =
    Expr { form: Form::Nothing, text: String::new(), parts: Vec::new(), range: 0..0, line: 0 };

impl Expr {
    pub fn part(&self, at: usize) -> &Self {
        self.parts.get(at).unwrap_or(&NOTHING)
    }

    pub fn parts_from(&self, at: usize) -> &[Self] {
        self.parts.get(at..).unwrap_or_default()
    }

    /// The name of the called function or method. Empty if this is not a call.
    pub fn callee(&self) -> &str {
        if self.form == Form::Call { &self.part(0).text } else { "" }
    }

    /// This expression and its parts in pre-order, descending only into those that satisfy `descend`.
    pub fn nodes(&self, descend: impl Fn(&Self) -> bool) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(if descend(next) { &next.parts[..] } else { &[] }.iter().rev());
            Some(next)
        })
    }

    /// All nodes, except the contents of inline tests.
    pub fn outside_tests(&self) -> impl Iterator<Item = &Self> {
        self.nodes(|node| node.form != Form::Tests)
    }

    pub fn any(&self, predicate: &impl Fn(&Self) -> bool) -> bool {
        predicate(self) || self.parts.iter().any(|part| part.any(predicate))
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.any(&|part| matches!(part.form, Form::Name | Form::Member) && part.text == name)
    }

    /// The names, values and operators in order, independent of layout and comments.
    pub fn tokens(&self) -> Vec<&str> {
        self.nodes(|_| true).map(|node| node.text.as_str()).filter(|text| !text.is_empty()).collect()
    }
}
