//! Finds selections: places where source uses a constant to single out an input, in a comparison, a pattern, a
//! search or a table.
//!
//! Every selection is reported, wherever it is and however it is used. `scoring` decides which ones target a test.

mod conditions;

use std::collections::HashSet;
use std::rc::Rc;

use super::constant::{Constant, Position};
use super::key::{Key, Relation, Subject};
use super::names::{Names, bound};
use crate::expr::{Expr, Form};

/// How many rows of one table are examined.
const MAX_ROWS: usize = 2000;

#[derive(Debug, Clone)]
pub(super) struct Selection<'e> {
    pub key: Key,
    /// The constant result. None if it is computed, or is an error.
    pub result: Option<Rc<Constant>>,
    /// The expression that its branch evaluates to. None for a table row.
    pub outcome: Option<&'e Expr>,
    /// The string literals in the result.
    pub texts: Vec<&'e str>,
    /// The position of its table, if it is a row.
    pub table: Option<Position>,
    pub function: Option<Function<'e>>,
    /// Whether it is applied to each piece of the input in turn, or is never seen to be applied.
    pub is_indirect: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Function<'e> {
    pub file: usize,
    pub name: &'e str,
    pub expr: &'e Expr,
}

/// What was found in the files on one side of a change.
#[derive(Default)]
pub(super) struct Inventory<'e> {
    pub selections: Vec<Selection<'e>>,
    pub functions: Vec<Function<'e>>,
    /// The functions that return only constants or table rows, each with its constant if there is just one.
    pub fixed: Vec<(Function<'e>, Option<Rc<Constant>>)>,
}

/// `data` has the data files' values by file name. A branch adds its constraints to the selections inside it
/// only if it `is_added`.
pub(super) fn find<'e>(
    files: &[(usize, &'e Expr)],
    data: &[(&str, Rc<Constant>)],
    is_added: &'e dyn Fn(Position) -> bool,
) -> Inventory<'e> {
    let mut finder = Finder { names: Names::of(files), is_added: Some(is_added), ..Finder::default() };
    for &(file, root) in files {
        let is_named = |name: &str| {
            root.any(&|part| matches!(part.form, Form::Text | Form::Import) && part.text.contains(name))
        };
        finder.names.file = file;
        finder.loaded = data.iter().find(|(name, _)| is_named(name)).map(|(_, table)| table.clone());
        finder.tables.extend(finder.loaded.clone());
        finder.visit(root);
    }
    // A table may be used in ways that are not tracked, such as through a decorator or a default export.
    finder.is_indirect = true;
    let mut filled: Vec<_> = finder.names.filled.values().cloned().collect();
    filled.sort_by_key(|table| table.pos);
    for table in std::mem::take(&mut finder.tables).into_iter().chain(filled) {
        finder.look_up(&table, &Subject::default());
    }
    finder.found
}

/// The keys for which a condition is true, and those for which it is false.
type Branches = (Vec<Key>, Vec<Key>);

#[derive(Default)]
struct Finder<'e> {
    names: Names<'e>,
    /// A data file that this file mentions. It is assumed to be any table that cannot be resolved.
    loaded: Option<Rc<Constant>>,
    is_added: Option<&'e dyn Fn(Position) -> bool>,
    /// Every table literal.
    tables: Vec<Rc<Constant>>,
    looked_up: HashSet<(Position, usize)>,
    function: Option<Function<'e>>,
    is_indirect: bool,
    /// The constraints of the enclosing branches.
    enclosing: Vec<Key>,
    found: Inventory<'e>,
}

impl<'e> Finder<'e> {
    fn visit(&mut self, expr: &'e Expr) {
        let (yes, no) = self.condition(expr);
        self.select([yes, no].concat(), None);
    }

    fn visit_all(&mut self, all: &'e [Expr]) {
        all.iter().for_each(|expr| self.visit(expr));
    }

    /// Visits an expression that is not a condition.
    fn descend(&mut self, expr: &'e Expr) {
        let (first, second) = (expr.part(0), expr.part(1));
        match expr.form {
            Form::Tests | Form::Import | Form::Assert => {}
            Form::If => self.conditional(expr, None),
            Form::Switch => self.switch(expr),
            Form::Block => {
                for (at, statement) in expr.parts.iter().enumerate() {
                    match statement.form {
                        Form::If => self.conditional(statement, expr.parts.get(at + 1)),
                        _ => self.visit(statement),
                    }
                }
            }
            Form::Function => self.function(expr, &expr.text),
            Form::Assign | Form::Pair if second.form == Form::Function => self.function(second, &first.text),
            Form::Assign => {
                self.visit(second);
                self.names.assign(first, second);
            }
            Form::Loop => {
                self.visit(second);
                self.visit_loop(first, second, expr.parts_from(2));
            }
            Form::Index => {
                self.index(first, second);
                self.visit_all(&expr.parts);
            }
            Form::List | Form::Map if let Some(value) = self.names.value(expr) => {
                self.tables.extend(value.is_table().then_some(value));
            }
            // A function passed to a method is usually called with each item of the receiver.
            Form::Call if first.form == Form::Member && second.form == Form::Function => {
                self.visit(first);
                self.names.enter(second);
                self.visit_loop(second.part(0), first.part(0), second.parts_from(1));
                self.names.exit();
                self.visit_all(expr.parts_from(2));
            }
            _ => self.visit_all(&expr.parts),
        }
    }

    fn select(&mut self, keys: Vec<Key>, outcome: Option<&'e Expr>) {
        if keys.is_empty() {
            return;
        }
        let result = outcome.and_then(|outcome| self.names.value(last_value(outcome)));
        let nodes = outcome.into_iter().flat_map(|it| last_value(it).nodes(|part| part.form != Form::Throw));
        let texts: Vec<_> = nodes.filter(|part| part.form == Form::Text).map(|part| &*part.text).collect();
        let (function, is_indirect) = (self.function, self.is_indirect);
        self.found.selections.extend(Key::both(&self.enclosing, &keys).into_iter().map(|key| Selection {
            key,
            result: result.clone(),
            outcome: outcome.map(last_value),
            texts: texts.clone(),
            table: None,
            function,
            is_indirect,
        }));
    }

    fn branch(&mut self, keys: Vec<Key>, body: &'e Expr) {
        let is_added = |key: &&Key| key.0.iter().any(|it| self.is_added.is_some_and(|is| is(it.value.pos)));
        let within = Key::both(&self.enclosing, &keys.iter().filter(is_added).cloned().collect::<Vec<_>>());
        self.select(keys, Some(body));
        let outside = std::mem::replace(&mut self.enclosing, within);
        self.visit(body);
        self.enclosing = outside;
    }

    /// `next` is the result for the keys that get past an early return, as in `if n != 5 { return … }`.
    fn conditional(&mut self, expr: &'e Expr, next: Option<&'e Expr>) {
        let (yes, no) = self.condition(expr.part(0));
        self.branch(yes, expr.part(1));
        match expr.part(2).form {
            Form::Nothing => self.select(no, next.filter(|next| next.form != Form::If)),
            _ => self.branch(no, expr.part(2)),
        }
    }

    fn switch(&mut self, expr: &'e Expr) {
        self.visit(expr.part(0));
        let mut keys = Vec::new();
        for arm in expr.parts_from(1) {
            for pattern in arm.parts_from(1) {
                keys.extend(self.pattern(expr.part(0), pattern));
            }
            let falls_through = arm.part(0).form == Form::Block && arm.part(0).parts.is_empty();
            if !falls_through {
                self.branch(std::mem::take(&mut keys), arm.part(0));
            }
        }
    }

    /// A loop over constants tests the input against each of them. Any other loop iterates over pieces of the input.
    fn visit_loop(&mut self, pattern: &'e Expr, items: &'e Expr, body: &'e [Expr]) {
        let mut arguments = items.nodes(|part| part.form == Form::Call);
        let inner = arguments.find_map(|part| self.table(part).filter(|table| table.is_table()));
        let (names, table) = (bound(pattern), self.table(items).or(inner));
        match &table {
            Some(table) if table.is_table() => {
                let is_row = |side: &Expr| names.iter().any(|name| side.mentions(name));
                let sides = body.iter().find_map(|part| conditions::first_equality(part, &is_row));
                // With no equality the rows are steps or thresholds.
                let subject = sides.map_or_else(Subject::closed, |input| self.names.subject(input));
                self.look_up(table, &subject);
            }
            Some(list) if let [name] = names[..] => {
                let any = Constant::group(Form::Either, list.parts.clone(), list.pos);
                any.into_iter().for_each(|any| self.names.bind(name, any));
            }
            _ => {}
        }
        let outside = self.is_indirect;
        self.is_indirect |= table.is_none();
        self.visit_all(body);
        self.is_indirect = outside;
    }

    fn function(&mut self, expr: &'e Expr, name: &'e str) {
        self.visit_all(expr.parts_from(2));
        let outside = (self.function, self.is_indirect, std::mem::take(&mut self.enclosing));
        let function = Function { file: self.names.file, name, expr };
        let is_own = !name.is_empty() || self.function.is_none();
        if is_own {
            (self.function, self.is_indirect) = (Some(function), false);
        }
        self.names.enter(expr);
        self.visit(expr.part(1));
        if is_own {
            self.found.functions.push(function);
            self.record_if_fixed(function);
        }
        self.names.exit();
        (self.function, self.is_indirect, self.enclosing) = outside;
    }

    fn record_if_fixed(&mut self, function: Function<'e>) {
        let (body, results) = (function.expr.part(1), results(function.expr));
        let is_fixed = |result: &&'e Expr| {
            // A list that initialises a variable may be filled later.
            let result =
                Some(self.names.resolve(result)).filter(|it| it.form == Form::Call).unwrap_or(result);
            let object = if result.form == Form::Call { result.part(0).part(0) } else { result.part(0) };
            result.form == Form::Throw || self.names.value(result).is_some() || self.table(object).is_some()
        };
        if results.is_empty() || !results.iter().all(is_fixed) {
            return;
        }
        let is_effect = |part: &Expr| {
            matches!(part.form, Form::Call | Form::Update | Form::Throw | Form::Assert)
                || part.form == Form::Assign && part.part(0).form != Form::Name
        };
        let has_effects =
            body.form == Form::Block && body.parts.iter().rev().skip(1).any(|it| it.any(&is_effect));
        let only =
            if let ([only], false) = (&results[..], has_effects) { self.names.value(only) } else { None };
        self.found.fixed.push((function, only));
    }

    /// The table or list that an expression evaluates to.
    fn table(&self, expr: &Expr) -> Option<Rc<Constant>> {
        let filled = || self.names.filled.get(expr.text.as_str()).cloned();
        let loaded = || self.loaded.clone().filter(|_| self.names.is_path(expr));
        filled().or_else(|| self.names.value(expr).filter(|value| value.is_group())).or_else(loaded)
    }

    fn index(&mut self, object: &'e Expr, key: &'e Expr) {
        if self.names.value(key).is_some() || key.form == Form::Other && key.parts.is_empty() {
            return;
        }
        let subject = self.names.subject(key);
        if let Some(table) = self.table(object) {
            self.look_up(&table, &subject);
        } else if let Some(table) = self.table(object.part(0)).filter(|_| object.form == Form::Index) {
            let rows = table.rows().into_iter().flat_map(|(outer, inner)| {
                let rows = inner.rows().into_iter();
                rows.filter_map(move |(key, value)| {
                    Constant::group(Form::List, vec![outer.clone(), key.clone(), value], key.pos)
                })
            });
            let flat = Constant::group(Form::List, rows.collect(), (table.pos.0, 0));
            flat.into_iter().for_each(|flat| self.look_up(&flat, &subject));
        }
    }

    fn look_up(&mut self, table: &Constant, subject: &Subject) {
        if !self.looked_up.insert((table.pos, table.parts.len())) {
            return;
        }
        let rows = table.rows().into_iter().take(MAX_ROWS).map(|(key, result)| Selection {
            key: Key::of(subject, Relation::Equals, &key),
            result: Some(result),
            outcome: None,
            texts: Vec::new(),
            table: Some(table.pos),
            function: self.function,
            is_indirect: self.is_indirect,
        });
        self.found.selections.extend(rows);
    }
}

/// The value that a branch returns, assigns or ends with.
pub(super) fn last_value(expr: &Expr) -> &Expr {
    match expr.form {
        Form::Block => {
            let is_value = |last: &&Expr| last.form != Form::Break && !last.tokens().is_empty();
            expr.parts.iter().rfind(is_value).map_or(expr, last_value)
        }
        Form::Return => expr.part(0),
        Form::Assign | Form::Update => expr.part(1),
        _ => expr,
    }
}

/// Every expression that a function may return.
pub(super) fn results(function: &Expr) -> Vec<&Expr> {
    let (mut pending, mut results) = (vec![function.part(1)], Vec::new());
    let nodes = function.part(1).nodes(|part| part.form != Form::Function);
    pending.extend(nodes.filter(|part| part.form == Form::Return).filter_map(|part| part.parts.first()));
    while let Some(expr) = pending.pop() {
        match expr.form {
            Form::Block => pending.extend(expr.parts.last()),
            Form::If | Form::Switch => pending.extend(expr.parts_from(1)),
            Form::Arm => pending.push(expr.part(0)),
            Form::Return | Form::Nothing => {}
            _ => results.push(expr),
        }
    }
    results
}
