//! Resolves names to constants, and evaluates expressions that do not depend on the input.
//!
//! The analysis ignores statement order: a local name has a value only if its function assigns it exactly once.

use std::collections::HashMap;
use std::rc::Rc;

use super::constant::Constant;
use super::key::Subject;
use crate::expr::{Expr, Form};
use crate::words::among;

/// Calls that only convert their arguments. Capitalised names, which are constructors, count too.
const CONVERSIONS: &str = "iter next frozenset set tuple list dict str string int float bytes date datetime compile from of new \
                           entry ofEntries asList freeze fromEntries vec format";
const INSERTS: &str = "insert put set setdefault";

/// How many local aliases are followed.
const MAX_ALIASES: usize = 4;

/// None for an expression that depends on the input.
type Value = Option<Rc<Constant>>;

#[derive(Clone)]
enum Local<'e> {
    Parameter,
    Once(&'e Expr),
    Constant(Rc<Constant>),
    Variable,
}

#[derive(Default)]
pub(super) struct Names<'e> {
    pub file: usize,
    globals: HashMap<&'e str, Rc<Constant>>,
    /// Tables that are filled by statements anywhere in the files.
    pub filled: HashMap<&'e str, Rc<Constant>>,
    /// One for each enclosing function, outermost first.
    scopes: Vec<HashMap<&'e str, Local<'e>>>,
}

impl<'e> Names<'e> {
    pub fn of(files: &[(usize, &'e Expr)]) -> Self {
        let mut names = Self::default();
        // A constant may be used before it is defined, or in another file.
        for &(file, root) in files.iter().chain(files) {
            names.file = file;
            let top_level = root.nodes(|part| !matches!(part.form, Form::Function | Form::Tests));
            for part in top_level.filter(|part| part.form == Form::Assign) {
                names.define(&part.part(0).text, part.part(1));
            }
        }
        let mut rows: HashMap<&str, Vec<Rc<Constant>>> = HashMap::new();
        for &(file, root) in files {
            names.file = file;
            for part in root.outside_tests() {
                let (first, second) = (part.part(0), part.part(1));
                let row = match part.form {
                    Form::Assign if first.form == Form::Index => Some((first.part(1), second)),
                    Form::Call if among(part.callee(), INSERTS) => Some((second, part.part(2))),
                    Form::Assign if first.form == Form::Member && second.form == Form::Map => {
                        names.define(&first.text, second);
                        None
                    }
                    _ => None,
                };
                if let Some(row) = row.and_then(|(key, value)| names.group(Form::Pair, [key, value], part)) {
                    rows.entry(&first.part(0).text).or_default().push(row);
                }
            }
        }
        for (name, rows) in rows.into_iter().filter(|(name, _)| !name.is_empty()) {
            let pos = rows[0].pos;
            let written = names.globals.get(name).into_iter().flat_map(|table| table.parts.clone());
            let table = Constant::group(Form::Map, written.chain(rows).collect(), pos);
            names.filled.extend(table.map(|table| (name, table)));
        }
        names
    }

    /// A global that starts as zero or empty is mutable state, not a constant.
    fn define(&mut self, name: &'e str, value: &Expr) {
        let value = self.value(value).filter(|value| !value.is_trivial() || !value.parts.is_empty());
        self.globals.extend(value.filter(|_| !name.is_empty()).map(|value| (name, value)));
    }

    pub fn enter(&mut self, function: &'e Expr) {
        let mut scope: HashMap<_, _> =
            function.part(0).parts.iter().map(|name| (name.text.as_str(), Local::Parameter)).collect();
        for part in function.part(1).nodes(|part| part.form != Form::Function) {
            let target = part.part(0);
            if part.form == Form::Assign && target.form == Form::Name {
                let local = match scope.get(target.text.as_str()) {
                    None => Local::Once(part.part(1)),
                    Some(Local::Parameter) => Local::Parameter,
                    Some(_) => Local::Variable,
                };
                scope.insert(&target.text, local);
            } else if matches!(part.form, Form::Assign | Form::Update | Form::Loop) {
                scope.extend(bound(target).into_iter().map(|name| (name, Local::Variable)));
            }
        }
        self.scopes.push(scope);
    }

    pub fn exit(&mut self) {
        self.scopes.pop();
    }

    fn local(&self, name: &str) -> Option<&Local<'e>> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name))
    }

    pub fn assign(&mut self, target: &'e Expr, value: &Expr) {
        if target.form == Form::Name && matches!(self.local(&target.text), Some(Local::Once(_))) {
            let value = self.value(value).filter(|value| !value.is_group() || !value.parts.is_empty());
            value.into_iter().for_each(|value| self.bind(&target.text, value));
        }
    }

    pub fn bind(&mut self, name: &'e str, value: Rc<Constant>) {
        if let Some(scope) = self.scopes.last_mut() {
            scope.insert(name, Local::Constant(value));
        }
    }

    /// Whether it is a module path such as `os.path`, which does not start at a local value.
    pub fn is_path(&self, expr: &Expr) -> bool {
        match expr.form {
            Form::Name => self.local(&expr.text).is_none() && !among(&expr.text, "self this"),
            Form::Member => self.is_path(expr.part(0)),
            _ => false,
        }
    }

    pub fn value(&self, expr: &Expr) -> Value {
        let pos = (self.file, expr.line);
        let global = || self.globals.get(expr.text.as_str()).cloned();
        let is_capital = expr.text.trim_start_matches('_').starts_with(char::is_uppercase);
        let symbol = || is_capital.then(|| Constant::atom(Form::Name, &expr.text, pos));
        match expr.form {
            Form::Number | Form::Text | Form::Keyword => Constant::of(expr, self.file),
            Form::Name => match self.local(&expr.text) {
                Some(Local::Constant(value)) => Some(value.clone()),
                Some(_) => None,
                None => global().or_else(symbol),
            },
            Form::Member if self.is_path(expr) => global().or_else(symbol),
            Form::Member if among(&expr.part(0).text, "self this") => {
                global().filter(|value| is_capital || value.is_group())
            }
            Form::Pair if expr.part(0).form == Form::Name => {
                let key = self.value(expr.part(0)).filter(|key| key.form != Form::Name);
                let key = key.unwrap_or_else(|| Constant::atom(Form::Text, &expr.part(0).text, pos));
                Constant::group(Form::Pair, vec![key, self.value(expr.part(1))?], pos)
            }
            Form::List | Form::Map | Form::Pair | Form::Either => self.group(expr.form, &expr.parts, expr),
            Form::Binary => self.fold(expr),
            Form::Call => self.converted(expr),
            _ => None,
        }
    }

    fn group<'p>(&self, form: Form, parts: impl IntoIterator<Item = &'p Expr>, at: &Expr) -> Value {
        let parts = parts.into_iter().map(|part| self.value(part)).collect::<Option<_>>()?;
        Constant::group(form, parts, (self.file, at.line))
    }

    fn fold(&self, expr: &Expr) -> Value {
        const MAX_TEXT_BYTES: usize = 4096;
        let (right, left) = (self.value(expr.part(1))?, self.value(expr.part(0))?);
        let pos = (self.file, expr.line);
        if (left.form, expr.text.as_str(), right.form) == (Form::Text, "+", Form::Text) {
            let text = format!("{}{}", left.text, right.text);
            return (text.len() <= MAX_TEXT_BYTES).then(|| Constant::atom(Form::Text, &text, pos));
        }
        // A unit, as in `90 * time.Second`, is dropped, since a test writes only the number.
        if (left.form, expr.text.as_str(), right.form) == (Form::Number, "*", Form::Name) {
            return Some(left);
        }
        let (left, right) = (left.number()?, right.number()?);
        let number = match expr.text.as_str() {
            "+" => left + right,
            "-" => left - right,
            "*" => left * right,
            "/" => left / right,
            "**" => left.powf(right),
            "<<" => left * right.exp2(),
            _ => return None,
        };
        Some(Constant::atom(Form::Number, &number.to_string(), pos))
    }

    fn converted(&self, call: &Expr) -> Value {
        let (callee, name) = (call.part(0), call.callee());
        let pos = (self.file, call.line);
        if call.parts.len() == 1 {
            // A method such as `to_string` or `iter`, or a function that contains a table.
            let value = self.value(if callee.form == Form::Member { callee.part(0) } else { callee });
            return value.filter(|value| value.form != Form::Name && !among(name, "len size length"));
        }
        let is_conversion = among(name, CONVERSIONS) || name.starts_with(char::is_uppercase);
        if !is_conversion || !self.is_path(callee) {
            return None;
        }
        if name == "of" && callee.part(0).text.ends_with("Map") {
            let rows = call.parts_from(1).chunks(2).map(|row| self.group(Form::Pair, row, &row[0]));
            return Constant::group(Form::Map, rows.collect::<Option<_>>()?, pos);
        }
        let values = call.parts_from(1).iter().map(|part| self.value(part)).collect::<Option<_>>()?;
        let value = Constant::joined(values, pos)?;
        // A list of pairs becomes a map only when it is converted to one.
        let makes_map =
            callee.any(&|part| part.text.ends_with("Map") || among(&part.text, "dict fromEntries"));
        let is_map = makes_map && value.is_table();
        if is_map { Constant::group(Form::Map, value.parts.clone(), pos) } else { Some(value) }
    }

    /// Follows local aliases to the expression behind a name.
    pub fn resolve(&self, mut expr: &'e Expr) -> &'e Expr {
        for _ in 0..MAX_ALIASES {
            match self.local(&expr.text) {
                Some(Local::Once(value)) if expr.form == Form::Name => expr = value,
                _ => break,
            }
        }
        expr
    }

    pub fn subject(&self, expr: &'e Expr) -> Subject {
        let resolve = self.resolve(expr);
        let (name, source) = (self.head(expr), self.head(resolve));
        let is_remainder = resolve.form == Form::Binary && among(&resolve.text, "% &");
        let is_parameter =
            resolve.form != Form::Binary && matches!(self.local(source), Some(Local::Parameter));
        Subject::new(name, &[source, resolve.callee()], is_remainder, is_parameter)
    }

    /// The name of the value that an expression converts or extracts from.
    fn head(&self, expr: &'e Expr) -> &'e str {
        let (first, second) = (expr.part(0), expr.part(1));
        match expr.form {
            Form::Name | Form::Member => &expr.text,
            Form::Index if second.form == Form::Text => &second.text,
            Form::Call if among(expr.callee(), "get Get") && second.form == Form::Text => &second.text,
            Form::Call if first.form == Form::Member && !self.is_path(first) => self.head(first.part(0)),
            Form::Call => self.head(if expr.parts.len() > 1 { second } else { first }),
            _ => expr.parts.first().map_or("", |part| self.head(part)),
        }
    }
}

/// The names that a pattern binds.
pub(super) fn bound(pattern: &Expr) -> Vec<&str> {
    let nodes = pattern.nodes(|part| !matches!(part.form, Form::Member | Form::Index));
    nodes.filter(|part| part.form == Form::Name).map(|part| part.text.as_str()).collect()
}
