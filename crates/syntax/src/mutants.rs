//! Generates mutants: small, plausible bugs in the lines that an edit added.

use std::collections::HashSet;
use std::ops::Range;

use crate::edit::{Patch, added_lines, excerpt};
use crate::expr::{Expr, Form};
use crate::languages::grammar_for;
use crate::lowering::Grammar;
use crate::test_files::is_production_code;
use crate::words::among;
use crate::{Edit, Language, Source};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mutant {
    pub line: u32,
    /// Such as "`n < 0` becomes `n <= 0`".
    pub change: String,
    /// Describes the missing test that would catch it.
    pub hint: String,
    patch: Patch,
}

impl Mutant {
    /// Like [`mutants`], but allows several on one line.
    pub fn all(edit: &Edit) -> Vec<Self> {
        find(edit, true)
    }

    /// `submitted` must be the `after` of the edit that this mutant came from.
    pub fn apply(&self, submitted: &[u8]) -> Vec<u8> {
        Patch::apply(submitted, std::slice::from_ref(&self.patch))
    }
}

/// At most one mutant per line, in round-robin order across functions, each one's most informative first.
pub fn mutants(edit: &Edit) -> Vec<Mutant> {
    find(edit, false)
}

fn find(edit: &Edit, may_share_lines: bool) -> Vec<Mutant> {
    let after = edit.after.as_deref().filter(|_| is_production_code(&edit.path));
    let Some(source) = after.and_then(|bytes| Source::parse(&edit.path, bytes)) else { return Vec::new() };
    let Some(grammar) = grammar_for(&edit.path) else { return Vec::new() };
    let root = grammar.lower_source(&source);
    let mut mutator = Mutator { source: &source, grammar, found: Vec::new() };
    let lines = added_lines(edit.sides());
    let mut ordered = Vec::new();
    let outermost = root.nodes(|part| !matches!(part.form, Form::Function | Form::Tests));
    for function in outermost.filter(|part| part.form == Form::Function) {
        function.part(1).nodes(is_mutable).for_each(|expr| mutator.visit(expr));
        let mut found = std::mem::take(&mut mutator.found);
        found.sort_by_key(|(rank, _)| *rank);
        let mut seen = HashSet::new();
        found.retain(|(_, it)| lines.contains(&it.line) && (may_share_lines || seen.insert(it.line)));
        ordered.extend(found.into_iter().enumerate().map(|(turn, (rank, mutant))| (turn, rank, mutant)));
    }
    ordered.sort_by_key(|(turn, rank, _)| (*turn, *rank));
    ordered.into_iter().map(|(.., mutant)| mutant).collect()
}

/// Most informative first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Boundary,
    Branch,
    Operator,
    Statement,
}

struct Mutator<'s> {
    source: &'s Source<'s>,
    grammar: &'static Grammar,
    found: Vec<(Rank, Mutant)>,
}

impl Mutator<'_> {
    fn visit(&mut self, expr: &Expr) {
        match expr.form {
            Form::Binary => self.operator(expr),
            Form::If if !expr.part(0).any(&|part| part.text == "=") => self.branch(expr.part(0)),
            Form::Block => expr.parts.iter().for_each(|statement| self.statement(statement)),
            _ => {}
        }
    }

    fn shown(&self, range: &Range<usize>) -> String {
        excerpt(self.source.slice(range.clone()))
    }

    fn operator(&mut self, expr: &Expr) {
        const PAIRS: [(&str, &str, Rank, &str); 6] = [
            ("<", "<=", Rank::Boundary, "where the two sides are equal"),
            (">", ">=", Rank::Boundary, "where the two sides are equal"),
            ("&&", "||", Rank::Boundary, "where only one side is true"),
            ("and", "or", Rank::Boundary, "where only one side is true"),
            ("==", "!=", Rank::Operator, "that depends on this comparison"),
            ("===", "!==", Rank::Operator, "that depends on this comparison"),
        ];
        let operator = expr.text.as_str();
        let (rank, other, case) = match PAIRS.iter().find(|(a, b, ..)| operator == *a || operator == *b) {
            Some(&(a, b, rank, case)) => (rank, if operator == a { b } else { a }, case),
            None if expr.any(&|part| part.form == Form::Text) => return,
            None if operator == "+" => (Rank::Operator, "-", "that checks this value"),
            None if among(operator, "- *") => (Rank::Operator, "+", "that checks this value"),
            None if among(operator, "/ //") => (Rank::Operator, "*", "that checks this value"),
            None => return,
        };
        let gap = expr.part(0).range.end..expr.part(1).range.start;
        let Some(start) = self.source.slice(gap.clone()).find(&expr.text).map(|at| gap.start + at) else {
            return;
        };
        let end = start + expr.text.len();
        if !expr.range.contains(&start) {
            return;
        }
        let (left, right) =
            (self.source.slice(expr.range.start..start), self.source.slice(end..expr.range.end));
        let (old, new) = (self.shown(&expr.range), excerpt(&format!("{left}{other}{right}")));
        let line = expr.line + left.matches('\n').count() as u32;
        let change = format!("`{old}` becomes `{new}`");
        let hint = format!("no test distinguishes `{old}` from `{new}`: add one {case}");
        self.found.push((rank, Mutant { line, change, hint, patch: Patch::replace(start..end, other) }));
    }

    /// The condition is kept, so that the names in it are still used.
    fn branch(&mut self, condition: &Expr) {
        let (text, shown) = (self.source.slice(condition.range.clone()), self.shown(&condition.range));
        if !text.is_empty() {
            let patch = Patch::replace(condition.range.clone(), format!("({} ({text}))", self.grammar.never));
            let change = format!("the branch for `{shown}` is never taken");
            let hint = format!("no test depends on the branch for `{shown}`: add one where that is true");
            self.found.push((Rank::Branch, Mutant { line: condition.line, change, hint, patch }));
        }
    }

    fn statement(&mut self, statement: &Expr) {
        let is_effect = match statement.form {
            Form::Call => !is_diagnostic(statement),
            Form::Update => true,
            Form::Assign => matches!(statement.part(0).form, Form::Member | Form::Index),
            _ => false,
        };
        let Range { start, end } = statement.range;
        let (bytes, is_newline) = (self.source.bytes, |byte: &u8| *byte == b'\n');
        let lead = bytes[..start].rsplit(is_newline).next().unwrap_or_default().trim_ascii();
        let rest = bytes[end..].split(is_newline).next().unwrap_or_default().trim_ascii();
        // With no semicolon, it is the value of a Rust block.
        let is_whole_line =
            lead.is_empty() && (rest == b";" || rest.is_empty() && self.source.language != Language::Rust);
        if is_effect && is_whole_line {
            let shown = self.shown(&statement.range);
            let patch = Patch::replace(start..end, self.grammar.empty_statement);
            let change = format!("`{shown}` is removed");
            let hint = format!("no test depends on `{shown}`: add one that checks its effect");
            self.found.push((Rank::Statement, Mutant { line: statement.line, change, hint, patch }));
        }
    }
}

/// Error and log messages are not worth a test.
fn is_mutable(expr: &Expr) -> bool {
    !(matches!(expr.form, Form::Tests | Form::Throw | Form::Assert)
        || expr.form == Form::Call && is_diagnostic(expr))
}

fn is_diagnostic(call: &Expr) -> bool {
    let names =
        "log logger logging console debug trace warn warning panic assert assert_eq debug_assert super";
    call.part(0).any(&|part| among(&part.text.trim_start_matches('_').to_ascii_lowercase(), names))
}
