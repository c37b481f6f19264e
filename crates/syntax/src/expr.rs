//! A small expression tree shared by all languages, so that each analysis is written once. Types are omitted.

use std::ops::Range;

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

pub(crate) static NOTHING: Expr =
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
