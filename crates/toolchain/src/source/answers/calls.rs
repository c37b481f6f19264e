//! The operators and library calls that compare an input with a constant, or look it up in one.

use std::rc::Rc;

use super::{Reader, Value};
use crate::among;
use crate::source::constant::Constant;
use crate::source::key::{Key, Relation, Subject};
use crate::source::tree::{Expr, Form};

const EQUALS: &str = "equals Equal Equals DeepEqual EqualFold eq eq_ignore_ascii_case equalsIgnoreCase deepEquals \
                      contentEquals isEqual deepEqual isDeepStrictEqual is array_equal isclose allclose matches";
const CONTAINS: &str = "contains Contains includes has containsKey contains_key hasOwn hasOwnProperty";
const AFFIXES: &str = "startswith endswith startsWith endsWith starts_with ends_with HasPrefix HasSuffix";
const LOOKUPS: &str = "get getOrDefault pop";
const INSERTS: &str = "insert put set setdefault";
const FAILURES: &str = "panic todo unimplemented unreachable bail Err Errorf";
const EMPTY: &str = "new default make list dict set tuple of emptyList Map HashMap LinkedHashMap TreeMap";

/// Of a table that statements fill.
const MAX_INSERTS: usize = 1000;

impl<'e> Reader<'e> {
    pub(super) fn binary(&mut self, expr: &'e Expr) -> Value {
        if let Some(near) = self.nearness(expr) {
            return near;
        }
        let (left, right) = (self.eval(expr.part(0)), self.eval(expr.part(1)));
        let sides = |value| match value {
            Value::Condition(yes, no) => (yes, no),
            _ => Default::default(),
        };
        let not = |value| {
            let (yes, no) = sides(value);
            Value::Condition(no, yes)
        };
        match expr.text.as_str() {
            "==" | "===" | "is" | "=" => self.equal(&left, &right),
            "!=" | "!==" | "is not" => not(self.equal(&left, &right)),
            "in" => self.contains(&right, &left),
            "not in" => not(self.contains(&right, &left)),
            "&&" | "and" => {
                let (left, right) = (sides(left), sides(right));
                Value::Condition(Key::both(&left.0, &right.0), [left.1, right.1].concat())
            }
            "||" | "or" | "??"
                if matches!((&left, &right), (Value::Input(_) | Value::Found(..), Value::Constant(_))) =>
            {
                left
            }
            "||" | "or" => {
                let (left, right) = (sides(left), sides(right));
                Value::Condition([left.0, right.0].concat(), Key::both(&left.1, &right.1))
            }
            operator => {
                let is_constant = matches!((&left, &right), (Value::Constant(_), Value::Constant(_)));
                let has_text = expr.any(&|part| part.form == Form::Text);
                let joins = has_text && among(operator, "+ %");
                if let Some(unit) = self.open.last_mut() {
                    unit.computes |= !is_constant && !joins;
                }
                if is_constant || joins { self.combine(&[left, right], expr) } else { Value::Unknown }
            }
        }
    }

    /// `abs(x - 2.5) < 1e-9`, which is how floats are said to be equal.
    fn nearness(&mut self, expr: &'e Expr) -> Option<Value> {
        let (call, bound) = (expr.part(0), expr.part(1));
        let is_tight = bound.text.parse::<f64>().map_or(bound.form != Form::Number, |bound| bound < 0.1);
        if !(among(&expr.text, "< <=") && call.callee().eq_ignore_ascii_case("abs") && is_tight) {
            return None;
        }
        let difference = call.parts.get(1).unwrap_or(call.part(0).part(0));
        (difference.text == "-").then(|| {
            let (left, right) = (self.eval(difference.part(0)), self.eval(difference.part(1)));
            self.equal(&left, &right)
        })
    }

    pub(super) fn equal(&mut self, left: &Value, right: &Value) -> Value {
        fn alternatives(value: &Rc<Constant>) -> Vec<Rc<Constant>> {
            if value.form == Form::Either {
                value.parts.iter().flat_map(alternatives).collect()
            } else {
                vec![value.clone()]
            }
        }
        match (left, right) {
            (Value::Input(subject), Value::Constant(value))
            | (Value::Constant(value), Value::Input(subject)) => {
                self.compare(subject, Relation::Equals, &alternatives(value))
            }
            (Value::Length(subject), Value::Constant(value))
            | (Value::Constant(value), Value::Length(subject)) => {
                self.compare(subject, Relation::HasLength, &alternatives(value))
            }
            (Value::Input(subject), Value::Row(table)) | (Value::Row(table), Value::Input(subject)) => {
                if table.parts.iter().all(|row| row.is_group()) {
                    self.look_up(table, subject, &Key::default());
                    Value::Unknown
                } else {
                    self.compare(subject, Relation::Equals, &table.parts)
                }
            }
            _ => Value::Unknown,
        }
    }

    fn compare(&mut self, subject: &Subject, relation: Relation, values: &[Rc<Constant>]) -> Value {
        let keys: Vec<_> = values.iter().map(|value| Key::of(subject, relation, value)).collect();
        if let Some(unit) = self.open.last_mut() {
            unit.compared.extend(keys.iter().cloned());
        }
        Value::Condition(keys, Vec::new())
    }

    fn contains(&mut self, whole: &Value, part: &Value) -> Value {
        match (whole, part) {
            (Value::Constant(set), Value::Input(subject)) if set.form == Form::List => {
                self.compare(subject, Relation::Equals, &set.parts)
            }
            (Value::Constant(map), Value::Input(subject)) if map.form == Form::Map => {
                let keys: Vec<_> = map.rows().into_iter().map(|(key, _)| key).collect();
                self.compare(subject, Relation::Equals, &keys)
            }
            (Value::Input(subject), Value::Constant(piece)) if piece.form == Form::List => {
                self.compare(subject, Relation::Holds, &piece.parts)
            }
            (Value::Input(subject), Value::Constant(piece)) => {
                self.compare(subject, Relation::Holds, std::slice::from_ref(piece))
            }
            _ => Value::Unknown,
        }
    }

    /// What a loop or a callback gets in each round.
    pub(super) fn item(&self, items: &Value) -> Value {
        let table = matches!(items, Value::Constant(_)).then(|| self.table(items)).flatten();
        table.map_or(Value::Unknown, Value::Row)
    }

    /// The table that a value is. Where the file loads data, that is whatever cannot be resolved.
    fn table(&self, value: &Value) -> Option<Rc<Constant>> {
        match value {
            Value::Constant(table) if table.is_group() && table.parts.iter().any(|row| row.is_group()) => {
                Some(table.clone())
            }
            Value::Constant(list) if list.form == Form::List && self.loaded.is_none() => Some(list.clone()),
            Value::Row(_) | Value::Found(..) => None,
            _ => self.loaded.clone(),
        }
    }

    fn look_up(&mut self, table: &Constant, subject: &Subject, outer: &Key) {
        for (key, result) in table.rows() {
            let key = Key::of(subject, Relation::Equals, &key);
            if let Some(unit) = self.open.last_mut() {
                unit.compared.push(key.clone());
            }
            self.answer(&[Key([&outer.0[..], &key.0[..]].concat())], Some(result), true);
        }
    }

    fn get(&mut self, object: &Value, key: &Value) -> Option<Value> {
        let Value::Input(subject) = key else { return None };
        if let Value::Found(table, first) = object {
            for (key, inner) in table.rows() {
                self.look_up(&inner, subject, &Key::of(first, Relation::Equals, &key));
            }
            return Some(object.clone());
        }
        let table = self.table(object)?;
        self.look_up(&table, subject, &Key::default());
        Some(Value::Found(table, subject.clone()))
    }

    pub(super) fn index(&mut self, expr: &'e Expr) -> Value {
        let (object, key) = (self.eval(expr.part(0)), self.eval(expr.part(1)));
        self.get(&object, &key).unwrap_or_else(|| match (object, key) {
            (Value::Input(_), Value::Constant(field)) if field.form == Form::Text => {
                Value::Input([field.text.clone()].into())
            }
            (input @ Value::Input(_), Value::Constant(_)) => input,
            (Value::Constant(list), _) if list.is_group() => Value::Found(list, Subject::new()),
            (same @ (Value::Row(_) | Value::Found(..)), _) => same,
            _ => Value::Unknown,
        })
    }

    /// Adds a row to a table that a name holds.
    pub(super) fn insert(&mut self, table: &'e Expr, key: &Value, value: &Value) {
        let (Value::Constant(key), Value::Constant(value)) = (key, value) else { return };
        let rows = match self.name(table) {
            Value::Constant(map) if map.form == Form::Map && map.parts.len() < MAX_INSERTS => {
                map.parts.clone()
            }
            Value::Constant(other) if other.is_trivial() => Vec::new(),
            _ => return,
        };
        let row = Constant::group(Form::Pair, vec![key.clone(), value.clone()], key.place);
        let Some(grown) = Constant::group(Form::Map, rows.into_iter().chain(row).collect(), key.place) else {
            return;
        };
        match self.locals.get_mut(table.text.as_str()) {
            Some(local) => *local = Value::Constant(grown),
            None => drop(self.globals.insert(&table.text, grown)),
        }
    }

    pub(super) fn call(&mut self, expr: &'e Expr) -> Value {
        let (callee, name) = (expr.part(0), expr.callee());
        let object = Some(callee.part(0)).filter(|_| callee.form == Form::Member);
        let receiver = match object {
            Some(object) => Some(self.eval(object)),
            None if callee.form != Form::Name => Some(self.eval(callee)),
            None => self.globals.get(name).cloned().map(Value::Constant),
        };
        let arguments: Vec<_> =
            expr.parts_from(1).iter().map(|argument| self.argument(argument, receiver.as_ref())).collect();
        // In `strings.HasPrefix(s, "a")` the receiver is only a package.
        let is_package = object.is_some_and(|object| self.is_free(object));
        let skipped = usize::from(is_package && arguments.len() >= 2);
        let operands: Vec<&Value> = receiver.iter().chain(&arguments).skip(skipped).collect();
        match (&operands[..], &arguments[..]) {
            _ if among(name, FAILURES) => return Value::Thrown,
            _ if name == "range" => return Value::Unknown,
            ([Value::Input(subject)], _) if among(name, "len length size") => {
                return Value::Length(subject.clone());
            }
            ([left, right, ..], _) if among(name, EQUALS) => return self.equal(left, right),
            ([whole, part], _) if among(name, CONTAINS) || among(name, AFFIXES) => {
                return self.contains(whole, part);
            }
            (_, [key, ..])
                if among(name, LOOKUPS)
                    && let Some(found) = receiver.as_ref().and_then(|table| self.get(table, key)) =>
            {
                return found;
            }
            (_, [key, value])
                if among(name, INSERTS)
                    && let Some(table) = object =>
            {
                self.insert(table, key, value);
                return Value::Unknown;
            }
            (_, [_, _, ..]) if name == "of" && callee.part(0).text.ends_with("Map") => {
                return self.pairs(&arguments, expr);
            }
            ([Value::Constant(list), ..], _) if list.is_group() && among(name, "index indexOf") => {
                return Value::Found(list.clone(), Subject::new());
            }
            _ => {}
        }
        if arguments.is_empty() && among(name, EMPTY) || name == "make" {
            return Value::of(Constant::group(Form::List, Vec::new(), self.place(expr)));
        }
        // A method may change the collection that it is called on.
        if let (Some(object), Some(Value::Constant(_)), false) = (object, &receiver, arguments.is_empty())
            && self.locals.contains_key(object.text.as_str())
        {
            self.bind(object, &Value::Unknown);
        }
        let values: Vec<_> =
            receiver.filter(|_| !is_package || arguments.is_empty()).into_iter().chain(arguments).collect();
        if values.is_empty() { Value::Unknown } else { self.combine(&values, expr) }
    }

    /// A function that is passed to a method is, as a rule, called with each item of the receiver.
    fn argument(&mut self, expr: &'e Expr, receiver: Option<&Value>) -> Value {
        if expr.form != Form::Function || !self.is_in_function() || receiver.is_none() {
            return self.eval(expr);
        }
        let item = receiver.map_or(Value::Unknown, |items| self.item(items));
        let mark = self.shadowed.len();
        self.bind(expr.part(0), &item);
        self.eval(expr.part(1));
        self.restore(mark);
        receiver.filter(|items| matches!(items, Value::Input(_))).cloned().unwrap_or(item)
    }

    /// Keys and values in turn.
    fn pairs(&mut self, values: &[Value], at: &Expr) -> Value {
        let rows = values.chunks(2).map(|row| {
            let row: Vec<_> = row.iter().map(Value::constant).collect::<Option<_>>()?;
            let place = row.first()?.place;
            Constant::group(Form::Pair, row, place)
        });
        Value::of(
            rows.collect::<Option<_>>().and_then(|rows| Constant::group(Form::Map, rows, self.place(at))),
        )
    }
}
