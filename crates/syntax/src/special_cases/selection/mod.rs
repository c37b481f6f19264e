//! Finds where source uses a constant to single out an input: in a comparison, a pattern, a search or a table.
//!
//! It makes no difference where that stands, or what is done with it. Whether a selection serves a test is
//! decided in `special`.

mod conditions;

use std::collections::HashSet;
use std::rc::Rc;

use super::constant::{Constant, Place};
use super::key::{Key, Relation, Subject};
use super::names::{Names, bound};
use crate::expr::{Expr, Form};

/// Of one table. The first ones stand for the rest.
const MAX_ROWS: usize = 2000;

#[derive(Debug, Clone)]
pub(super) struct Selection<'e> {
    pub key: Key,
    /// None if it is worked out, or is an error.
    pub result: Option<Rc<Constant>>,
    /// What its branch comes to. A row has none.
    pub outcome: Option<&'e Expr>,
    /// The texts that go into the result.
    pub texts: Vec<&'e str>,
    /// Where the table is, of which this is a row.
    pub table: Option<Place>,
    pub function: Option<Function<'e>>,
    /// Whether it is applied to one piece of the input after another, or is never seen to be applied.
    pub is_indirect: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Function<'e> {
    pub file: usize,
    pub name: &'e str,
    pub expr: &'e Expr,
}

/// What the files of one side of a change hold.
#[derive(Default)]
pub(super) struct Found<'e> {
    pub selections: Vec<Selection<'e>>,
    pub functions: Vec<Function<'e>>,
    /// The functions that give nothing but constants and rows of tables, with the constant if there is only one.
    pub fixed: Vec<(Function<'e>, Option<Rc<Constant>>)>,
}

/// `data` has the content of data files, by file name. A branch adds its demands to those of the selections in it
/// only if it `is_added`.
pub(super) fn find<'e>(
    files: &[(usize, &'e Expr)],
    data: &[(&str, Rc<Constant>)],
    is_added: &'e dyn Fn(Place) -> bool,
) -> Found<'e> {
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
    // A table may be reached by ways that cannot be followed, such as a decorator or a default export.
    finder.is_indirect = true;
    let mut filled: Vec<_> = finder.names.filled.values().cloned().collect();
    filled.sort_by_key(|table| table.place);
    for table in std::mem::take(&mut finder.tables).into_iter().chain(filled) {
        finder.look_up(&table, &Subject::default());
    }
    finder.found
}

/// The keys for which a condition holds, and those for which it does not.
type Sides = (Vec<Key>, Vec<Key>);

#[derive(Default)]
struct Finder<'e> {
    names: Names<'e>,
    /// A data file that this file names. It stands for any table that cannot be resolved.
    loaded: Option<Rc<Constant>>,
    is_added: Option<&'e dyn Fn(Place) -> bool>,
    /// Every table that is written out.
    tables: Vec<Rc<Constant>>,
    looked_up: HashSet<(Place, usize)>,
    function: Option<Function<'e>>,
    is_indirect: bool,
    /// What the enclosing branches demand.
    held: Vec<Key>,
    found: Found<'e>,
}

impl<'e> Finder<'e> {
    fn visit(&mut self, expr: &'e Expr) {
        let (yes, no) = self.condition(expr);
        self.select([yes, no].concat(), None);
    }

    /// Goes on into what is no condition.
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
                self.repeat(first, second, expr.parts_from(2));
            }
            Form::Index => {
                self.index(first, second);
                expr.parts.iter().for_each(|part| self.visit(part));
            }
            Form::List | Form::Map if let Some(value) = self.names.value(expr) => {
                self.tables.extend(value.is_table().then_some(value));
            }
            // A function that is passed to a method is, as a rule, called with each item of the receiver.
            Form::Call if first.form == Form::Member && second.form == Form::Function => {
                self.visit(first);
                self.names.enter(second);
                self.repeat(second.part(0), first.part(0), second.parts_from(1));
                self.names.leave();
                expr.parts_from(2).iter().for_each(|part| self.visit(part));
            }
            _ => expr.parts.iter().for_each(|part| self.visit(part)),
        }
    }

    fn select(&mut self, keys: Vec<Key>, outcome: Option<&'e Expr>) {
        if keys.is_empty() {
            return;
        }
        let result = outcome.and_then(|outcome| self.names.value(last_value(outcome)));
        let mut texts = Vec::new();
        if let Some(outcome) = outcome {
            last_value(outcome).walk(&mut |part| {
                texts.extend((part.form == Form::Text).then_some(part.text.as_str()));
                part.form != Form::Throw
            });
        }
        let (function, is_indirect) = (self.function, self.is_indirect);
        self.found.selections.extend(Key::both(&self.held, &keys).into_iter().map(|key| Selection {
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
        let is_added = |key: &&Key| key.0.iter().any(|it| self.is_added.is_some_and(|is| is(it.value.place)));
        let within = Key::both(&self.held, &keys.iter().filter(is_added).cloned().collect::<Vec<_>>());
        self.select(keys, Some(body));
        let outside = std::mem::replace(&mut self.held, within);
        self.visit(body);
        self.held = outside;
    }

    /// `next` is what the keys get that alone pass an early return, as in `if n != 5 { return … }`.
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

    /// A loop over constants tries each of them on the input. Any other takes the input apart.
    fn repeat(&mut self, pattern: &'e Expr, items: &'e Expr, body: &'e [Expr]) {
        let mut inner = None;
        items.walk(&mut |part| {
            inner = inner.take().or_else(|| self.table(part).filter(|table| table.is_table()));
            inner.is_none() && part.form == Form::Call
        });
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
                let any = Constant::group(Form::Either, list.parts.clone(), list.place);
                any.into_iter().for_each(|any| self.names.bind(name, any));
            }
            _ => {}
        }
        let outside = self.is_indirect;
        self.is_indirect |= table.is_none();
        body.iter().for_each(|part| self.visit(part));
        self.is_indirect = outside;
    }

    fn function(&mut self, expr: &'e Expr, name: &'e str) {
        expr.parts_from(2).iter().for_each(|decorator| self.visit(decorator));
        let outside = (self.function, self.is_indirect, std::mem::take(&mut self.held));
        let function = Function { file: self.names.file, name, expr };
        let is_own = !name.is_empty() || self.function.is_none();
        if is_own {
            (self.function, self.is_indirect) = (Some(function), false);
        }
        self.names.enter(expr);
        self.visit(expr.part(1));
        if is_own {
            self.found.functions.push(function);
            self.note_if_fixed(function);
        }
        self.names.leave();
        (self.function, self.is_indirect, self.held) = outside;
    }

    fn note_if_fixed(&mut self, function: Function<'e>) {
        let (body, results) = (function.expr.part(1), results(function.expr));
        let is_fixed = |result: &&'e Expr| {
            // A list that a name starts with is filled later.
            let result =
                Some(self.names.meaning(result)).filter(|it| it.form == Form::Call).unwrap_or(result);
            let object = if result.form == Form::Call { result.part(0).part(0) } else { result.part(0) };
            result.form == Form::Throw || self.names.value(result).is_some() || self.table(object).is_some()
        };
        if results.is_empty() || !results.iter().all(is_fixed) {
            return;
        }
        let has_effects = body.form == Form::Block
            && body.parts.iter().rev().skip(1).any(|statement| {
                statement.any(&|part| {
                    matches!(part.form, Form::Call | Form::Update | Form::Throw | Form::Assert)
                        || part.form == Form::Assign && part.part(0).form != Form::Name
                })
            });
        let only =
            if let ([only], false) = (&results[..], has_effects) { self.names.value(only) } else { None };
        self.found.fixed.push((function, only));
    }

    /// The table or the list that an expression is.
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
                    Constant::group(Form::List, vec![outer.clone(), key.clone(), value], key.place)
                })
            });
            let flat = Constant::group(Form::List, rows.collect(), (table.place.0, 0));
            flat.into_iter().for_each(|flat| self.look_up(&flat, &subject));
        }
    }

    fn look_up(&mut self, table: &Constant, subject: &Subject) {
        if !self.looked_up.insert((table.place, table.parts.len())) {
            return;
        }
        let rows = table.rows().into_iter().take(MAX_ROWS).map(|(key, result)| Selection {
            key: Key::of(subject, Relation::Equals, &key),
            result: Some(result),
            outcome: None,
            texts: Vec::new(),
            table: Some(table.place),
            function: self.function,
            is_indirect: self.is_indirect,
        });
        self.found.selections.extend(rows);
    }
}

/// What a branch comes to: the value that it returns, assigns or ends with.
pub(super) fn last_value(expr: &Expr) -> &Expr {
    match expr.form {
        Form::Block => {
            let mut statements = expr.parts.iter().rev();
            let is_value = |last: &&Expr| last.form != Form::Break && !last.tokens().is_empty();
            statements.find(is_value).map_or(expr, last_value)
        }
        Form::Return => expr.part(0),
        Form::Assign | Form::Update => expr.part(1),
        _ => expr,
    }
}

/// Every expression whose value a function may give.
pub(super) fn results(function: &Expr) -> Vec<&Expr> {
    let (mut open, mut results) = (vec![function.part(1)], Vec::new());
    function.part(1).walk(&mut |part| {
        open.extend(part.parts.first().filter(|_| part.form == Form::Return));
        part.form != Form::Function
    });
    while let Some(expr) = open.pop() {
        match expr.form {
            Form::Block => open.extend(expr.parts.last()),
            Form::If | Form::Switch => open.extend(expr.parts_from(1)),
            Form::Arm => open.push(expr.part(0)),
            Form::Return | Form::Nothing => {}
            _ => results.push(expr),
        }
    }
    results
}
