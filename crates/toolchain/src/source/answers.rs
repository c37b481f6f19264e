//! Finds where source gives a particular answer for a particular input: in a branch, or from a table.
//!
//! It follows values through one function at a time, and knows only which are constants and which are the
//! function's input. Whether an answer serves a test is decided in `special`.

mod calls;
mod names;

use std::collections::HashMap;
use std::rc::Rc;

use super::constant::{Constant, Place};
use super::key::{Key, Subject};
use super::tree::{Expr, Form};

#[derive(Debug, Clone)]
pub(super) struct Answer {
    pub key: Key,
    /// None if it is worked out, or is an error.
    pub result: Option<Rc<Constant>>,
    pub is_row: bool,
}

/// A function, or the top level of a file.
pub(super) struct Unit<'e> {
    pub file: usize,
    pub name: &'e str,
    /// The name of the outermost function that it lies in, or its own.
    pub outer: &'e str,
    pub expr: &'e Expr,
    pub answers: Vec<Answer>,
    /// Every constant that it compares an input with.
    pub compared: Vec<Key>,
    /// Whether any result is worked out from the input.
    pub computes: bool,
    /// What it gives for every input, if it does nothing else.
    pub constant: Option<Rc<Constant>>,
}

impl Unit<'_> {
    pub fn parameters(&self) -> &[Expr] {
        if self.expr.form == Form::Function { &self.expr.part(0).parts } else { &[] }
    }
}

#[derive(Debug, Clone)]
enum Value {
    Constant(Rc<Constant>),
    /// An input, perhaps converted or joined with others.
    Input(Subject),
    Length(Subject),
    /// The keys for which it is true, and those for which it is false.
    Condition(Vec<Key>, Vec<Key>),
    /// Each row of a table in turn.
    Row(Rc<Constant>),
    /// What a table has for an input.
    Found(Rc<Constant>, Subject),
    /// Control leaves by an error.
    Thrown,
    Unknown,
}

impl Value {
    fn constant(&self) -> Option<Rc<Constant>> {
        match self {
            Self::Constant(constant) | Self::Found(constant, _) => Some(constant.clone()),
            _ => None,
        }
    }

    fn of(constant: Option<Rc<Constant>>) -> Self {
        constant.map_or(Self::Unknown, Self::Constant)
    }
}

/// What the files of one side of a change hold.
#[derive(Default)]
pub(super) struct Found<'e> {
    pub units: Vec<Unit<'e>>,
    /// Every table that is written out, whether or not a lookup was seen.
    pub tables: Vec<Rc<Constant>>,
}

/// `data` has the content of data files, by file name.
pub(super) fn find<'e>(files: &[(usize, &'e Expr)], data: &[(&str, Rc<Constant>)]) -> Found<'e> {
    let mut reader = Reader::default();
    // The first round learns the constants, which may be defined after their use or in another file.
    for _ in 0..2 {
        reader.found = Found::default();
        for &(file, root) in files {
            let is_named = |name: &str| {
                root.any(&|part| matches!(part.form, Form::Text | Form::Import) && part.text.contains(name))
            };
            reader.loaded = data.iter().find(|(name, _)| is_named(name)).map(|(_, table)| table.clone());
            reader.file = file;
            reader.unit(root, "", root);
        }
    }
    reader.found.tables.extend(data.iter().map(|(_, table)| table.clone()));
    reader.found
}

#[derive(Default)]
struct Reader<'e> {
    file: usize,
    globals: HashMap<&'e str, Rc<Constant>>,
    /// A data file that this file names. It stands for any table that cannot be resolved.
    loaded: Option<Rc<Constant>>,
    locals: HashMap<&'e str, Value>,
    /// Earlier values of locals, to be put back where a branch or a function ends.
    shadowed: Vec<(&'e str, Option<Value>)>,
    /// The units that are being read, outermost first.
    open: Vec<Unit<'e>>,
    /// What the enclosing branches demand.
    held: Vec<Key>,
    /// The name that a function without one is being given.
    target: &'e str,
    found: Found<'e>,
}

impl<'e> Reader<'e> {
    fn place(&self, expr: &Expr) -> Place {
        (self.file, expr.line)
    }

    fn is_in_function(&self) -> bool {
        self.open.len() > 1
    }

    fn eval(&mut self, expr: &'e Expr) -> Value {
        match expr.form {
            Form::Number | Form::Text | Form::Keyword => Value::of(Constant::of(expr, self.file)),
            Form::Name => self.name(expr),
            Form::Member => self.member(expr),
            Form::Call => self.call(expr),
            Form::Index => self.index(expr),
            Form::List | Form::Either | Form::Map | Form::Pair => self.group(expr),
            Form::Binary => self.binary(expr),
            Form::Unary => match self.eval(expr.part(0)) {
                Value::Condition(yes, no) => Value::Condition(no, yes),
                constant @ Value::Constant(_) => constant,
                _ => Value::Unknown,
            },
            Form::If => {
                self.conditional(expr);
                Value::Unknown
            }
            Form::Switch => self.switch(expr),
            Form::Block => self.block(&expr.parts),
            Form::Return => {
                let value = if expr.parts.is_empty() { Value::Unknown } else { self.eval(expr.part(0)) };
                self.give(expr.part(0), &value);
                value
            }
            Form::Throw => Value::Thrown,
            Form::Assign => self.assign(expr),
            Form::Update => {
                self.eval(expr.part(1));
                self.bind(expr.part(0), &Value::Unknown);
                Value::Unknown
            }
            Form::Loop => self.repeat(expr),
            Form::Function => self.function(expr),
            Form::Tests | Form::Import | Form::Nothing | Form::Break => Value::Unknown,
            Form::Arm | Form::Assert | Form::Other => {
                let values = self.each(&expr.parts);
                if values.is_empty() { Value::Unknown } else { self.combine(&values, expr) }
            }
        }
    }

    fn each(&mut self, exprs: &'e [Expr]) -> Vec<Value> {
        exprs.iter().map(|expr| self.eval(expr)).collect()
    }

    fn group(&mut self, expr: &'e Expr) -> Value {
        let values = match &expr.parts[..] {
            [key, value] if expr.form == Form::Pair => {
                let key_value = match self.eval(key) {
                    Value::Constant(known) => Value::Constant(known),
                    _ if key.form == Form::Name => {
                        Value::Constant(Constant::atom(Form::Text, &key.text, self.place(key)))
                    }
                    other => other,
                };
                self.target = &key.text;
                vec![key_value, self.eval(value)]
            }
            parts => self.each(parts),
        };
        let constants =
            values.iter().map(|value| value.constant().filter(|_| !matches!(value, Value::Found(..))));
        let Some(parts) = constants.collect() else { return self.combine(&values, expr) };
        let group = Constant::group(expr.form, parts, self.place(expr));
        let is_table = |group: &Rc<Constant>| {
            group.form != Form::Pair && group.parts.len() > 1 && group.parts.iter().all(|row| row.is_group())
        };
        self.found.tables.extend(group.clone().filter(is_table));
        Value::of(group)
    }

    /// What is made of several values, by a template, a conversion or a constructor.
    fn combine(&self, values: &[Value], at: &Expr) -> Value {
        let mut subject = Subject::new();
        for value in values {
            match value {
                Value::Input(names) => subject.extend(names.iter().cloned()),
                Value::Constant(_) => {}
                Value::Row(_) | Value::Found(..) => return value.clone(),
                _ => return Value::Unknown,
            }
        }
        if !subject.is_empty() {
            return Value::Input(subject);
        }
        Value::of(Constant::joined(values.iter().filter_map(Value::constant).collect(), self.place(at)))
    }

    /// Notes an answer for each key, within what the enclosing branches demand.
    fn answer(&mut self, keys: &[Key], result: Option<Rc<Constant>>, is_row: bool) {
        if let Some(unit) = self.open.last_mut().filter(|_| !keys.is_empty()) {
            // A lookup repeats what `if key in table` has demanded.
            let is_repeated = is_row && self.held.iter().any(|held| held.subject() == keys[0].subject());
            let keys = Key::both(if is_repeated { &[] } else { &self.held }, keys).into_iter();
            unit.answers.extend(keys.map(|key| Answer { key, result: result.clone(), is_row }));
        }
    }

    /// Notes a function's result. A condition that is returned answers yes or no for its keys.
    fn give(&mut self, expr: &Expr, value: &Value) {
        if let Value::Condition(yes, no) = value {
            for (keys, word) in [(yes, "true"), (no, "false")] {
                self.answer(keys, Some(Constant::atom(Form::Keyword, word, self.place(expr))), false);
            }
        }

        let is_fixed = matches!(value, Value::Constant(_) | Value::Found(..) | Value::Row(_) | Value::Thrown);
        let is_statement = matches!(expr.form, Form::If | Form::Switch | Form::Return | Form::Nothing);
        if let Some(unit) = self.open.last_mut() {
            let is_passed_on = matches!(value, Value::Input(_))
                && unit.parameters().iter().any(|name| expr.form == Form::Name && name.text == expr.text);
            unit.computes |= !is_passed_on && !is_fixed && !is_statement;
        }
    }

    fn branch(&mut self, keys: &[Key], body: &'e Expr) {
        let within = Key::both(&self.held, keys);
        let outside = std::mem::replace(&mut self.held, within);
        let mark = self.shadowed.len();
        let value = self.eval(body);
        self.held = outside;
        // Past the branch, a variable that it set may have either value.
        for (name, earlier) in self.shadowed.split_off(mark).into_iter().rev() {
            match earlier {
                Some(input @ Value::Input(_)) => self.locals.insert(name, input),
                Some(_) => self.locals.insert(name, Value::Unknown),
                None => self.locals.remove(name),
            };
        }
        self.answer(keys, value.constant(), false);
    }

    /// Gives the keys for which the condition is false.
    fn conditional(&mut self, expr: &'e Expr) -> Vec<Key> {
        let (yes, no) = match self.eval(expr.part(0)) {
            Value::Condition(yes, no) => (yes, no),
            _ => Default::default(),
        };
        for (keys, body) in [&yes, &no].into_iter().zip(expr.parts_from(1)) {
            if body.form != Form::Nothing {
                self.branch(keys, body);
            }
        }
        no
    }

    fn switch(&mut self, expr: &'e Expr) -> Value {
        let subject = self.eval(expr.part(0));
        let mut keys = Vec::new();
        for arm in expr.parts_from(1) {
            for pattern in arm.parts_from(1) {
                let condition = match self.eval(pattern) {
                    condition @ Value::Condition(..) => condition,
                    value => self.equal(&subject, &value),
                };
                if let Value::Condition(yes, _) = condition {
                    keys.extend(yes);
                }
            }
            let falls_through = arm.part(0).form == Form::Block && arm.part(0).parts.is_empty();
            if !falls_through {
                self.branch(&std::mem::take(&mut keys), arm.part(0));
            }
        }
        Value::Unknown
    }

    /// The value of the first `return`, or of the last statement.
    fn block(&mut self, statements: &'e [Expr]) -> Value {
        let mut value = Value::Unknown;
        // The keys that alone get past an early return, as in `if n != 5 { return … }`.
        let mut left = Vec::new();
        for statement in statements.iter().take_while(|statement| statement.form != Form::Break) {
            if statement.form == Form::If {
                let no = self.conditional(statement);
                value = Value::Unknown;
                let last = statement.part(1).parts.last().map(|last| last.form);
                let returns = statement.part(1).form == Form::Return || last == Some(Form::Return);
                left = if returns { no } else { Vec::new() };
                continue;
            }
            value = self.eval(statement);
            if let Value::Constant(result) = &value {
                self.answer(&left, Some(result.clone()), false);
            }
            left.clear();
            if statement.form == Form::Return {
                break;
            }
        }
        value
    }

    /// What a loop changes is a piece of the input at most, and never the input.
    fn repeat(&mut self, expr: &'e Expr) -> Value {
        let mut changed = Vec::new();
        expr.walk(&mut |part| {
            changed.extend(matches!(part.form, Form::Assign | Form::Update).then(|| part.part(0)));
            true
        });
        let items = self.eval(expr.part(1));
        let item = self.item(&items);
        changed.iter().for_each(|target| self.bind(target, &Value::Unknown));
        self.bind(expr.part(0), &item);
        self.each(expr.parts_from(2));
        changed.iter().for_each(|target| self.bind(target, &Value::Unknown));
        // A comprehension over the input converts it.
        if matches!(items, Value::Input(_)) { items } else { Value::Unknown }
    }

    /// A function with no parameters that gives a constant is that constant.
    fn function(&mut self, expr: &'e Expr) -> Value {
        let name = if expr.text.is_empty() { std::mem::take(&mut self.target) } else { &expr.text };
        self.each(expr.parts_from(2));
        let constant = self.unit(expr, name, expr.part(1)).filter(|_| expr.part(0).parts.is_empty());
        if let Some(table) = constant.clone().filter(|constant| constant.is_group() && !name.is_empty()) {
            self.globals.insert(name, table);
        }
        Value::of(constant)
    }

    fn unit(&mut self, expr: &'e Expr, name: &'e str, body: &'e Expr) -> Option<Rc<Constant>> {
        let outer = self.open.get(1).map_or(name, |unit| unit.name);
        let (answers, compared) = Default::default();
        self.open.push(Unit {
            file: self.file,
            name,
            outer,
            expr,
            answers,
            compared,
            computes: false,
            constant: None,
        });
        let (held, mark) = (std::mem::take(&mut self.held), self.shadowed.len());
        if expr.form == Form::Function {
            for parameter in &expr.part(0).parts {
                self.bind(parameter, &Value::Input([parameter.text.clone()].into()));
            }
        }
        let value = self.eval(body);
        let statements = if body.form == Form::Block { &body.parts[..] } else { std::slice::from_ref(body) };
        let end = statements.iter().position(|statement| statement.form == Form::Return);
        let (last, earlier) =
            statements[..end.map_or(statements.len(), |end| end + 1)].split_last().unwrap_or((body, &[]));
        self.give(last, &value);
        self.held = held;
        self.restore(mark);
        let mut unit = self.open.pop()?;
        let does = |holds: fn(&Expr) -> bool| earlier.iter().any(|statement| statement.any(&holds));
        let has_one_way =
            !does(|part| part.form == Form::Return) && !matches!(last.form, Form::Assign | Form::Update);
        let constant =
            if let (Value::Constant(constant), true) = (value, has_one_way) { Some(constant) } else { None };
        let has_effects = does(|part| {
            matches!(part.form, Form::Call | Form::Update | Form::Throw | Form::Assert)
                || part.form == Form::Assign && part.part(0).form != Form::Name
        });
        unit.constant = constant.clone().filter(|_| !has_effects);
        self.found.units.push(unit);
        constant
    }
}
