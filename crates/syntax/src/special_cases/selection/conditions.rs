//! The operators, patterns and library calls that compare an input with a constant.

use std::rc::Rc;

use super::{Branches, Finder};
use crate::expr::{Expr, Form};
use crate::special_cases::constant::Constant;
use crate::special_cases::key::{Key, Relation, Subject};
use crate::words::among;

const EQUALS: &str = "== === is = equals Equal Equals DeepEqual EqualFold eq eq_ignore_ascii_case equalsIgnoreCase \
                      deepEquals contentEquals isEqual deepEqual isDeepStrictEqual array_equal isclose allclose";
const SEARCHES: &str = "contains Contains includes has containsKey contains_key hasOwn hasOwnProperty startswith \
                        endswith startsWith endsWith starts_with ends_with HasPrefix HasSuffix indexOf index Index \
                        find count Count";
const PATTERNS: &str = "test exec match matches search fullmatch MatchString is_match";
const REPLACES: &str = "replace replaceAll replacen Replace ReplaceAll sub";
const LOOKUPS: &str = "get getOrDefault pop";
const LENGTHS: &str = "len length size count";

/// A range counts as a single number if it lies at least this many times its width from zero.
const NARROWNESS: f64 = 10.0;

impl<'e> Finder<'e> {
    pub(super) fn condition(&mut self, expr: &'e Expr) -> Branches {
        let (left, right) = (expr.part(0), expr.part(1));
        let operator = expr.text.as_str();
        let (yes, no) = match expr.form {
            Form::Unary if operator == "!" || operator == "not" => {
                let (yes, no) = self.condition(left);
                return (no, yes);
            }
            Form::Binary if among(operator, "&& and") => {
                let (this, that) = (self.condition(left), self.condition(right));
                let yes = self.range(left, right).unwrap_or_else(|| Key::both(&this.0, &that.0));
                return (yes, [this.1, that.1].concat());
            }
            Form::Binary if among(operator, "|| or") => {
                let (this, that) = (self.condition(left), self.condition(right));
                return ([this.0, that.0].concat(), Key::both(&this.1, &that.1));
            }
            Form::Binary => match operator {
                "!=" | "!==" | "is not" => (Vec::new(), self.equal(left, right)),
                "in" => (self.search(right, left), Vec::new()),
                "not in" => (Vec::new(), self.search(right, left)),
                "=" => (self.pattern(right, left), Vec::new()),
                "<" | "<=" => (self.approx_equal(left, right), Vec::new()),
                _ if among(operator, EQUALS) => (self.equal(left, right), Vec::new()),
                _ => Branches::default(),
            },
            Form::Call => (self.call(expr), Vec::new()),
            _ => Branches::default(),
        };
        self.descend(expr);
        (yes, no)
    }

    pub(super) fn pattern(&mut self, subject: &'e Expr, pattern: &'e Expr) -> Vec<Key> {
        match pattern.form {
            _ if matches!(subject.form, Form::Nothing | Form::Keyword) => self.condition(pattern).0,
            Form::Binary if pattern.text == "if" => {
                Key::both(&self.pattern(subject, pattern.part(0)), &self.condition(pattern.part(1)).0)
            }
            Form::Either => pattern.parts.iter().flat_map(|part| self.pattern(subject, part)).collect(),
            _ if self.names.value(pattern).is_some() => self.equal(subject, pattern),
            Form::Pair => {
                let field = Subject::new(&pattern.part(0).text, &[], false, false);
                let value = self.names.value(pattern.part(1));
                value.map(|value| keys(&field, Relation::Equals, &value)).unwrap_or_default()
            }
            // A destructuring pattern binds some parts and constrains the others.
            _ => pattern.parts.iter().enumerate().fold(Vec::new(), |all, (at, part)| {
                let own = subject.parts.get(at).filter(|_| subject.form == Form::List).unwrap_or(subject);
                Key::both(&all, &self.pattern(own, part))
            }),
        }
    }

    fn equal(&self, left: &'e Expr, right: &'e Expr) -> Vec<Key> {
        let (input, value) = match (self.names.value(left), self.names.value(right)) {
            (None, Some(value)) => (left, value),
            (Some(value), None) => (right, value),
            _ => return Vec::new(),
        };
        self.equal_to(input, &value)
    }

    fn equal_to(&self, input: &'e Expr, value: &Rc<Constant>) -> Vec<Key> {
        let resolve = self.names.resolve(input);
        if (resolve.form, value.form) == (Form::List, Form::List) && resolve.parts.len() == value.parts.len()
        {
            let each = resolve.parts.iter().zip(&value.parts);
            return each.fold(Vec::new(), |all, (part, value)| Key::both(&all, &self.equal_to(part, value)));
        }
        let is_length = among(resolve.callee(), LENGTHS)
            || resolve.form == Form::Member && among(&resolve.text, "length size");
        match resolve.form {
            Form::Unary if resolve.text == "typeof" => Vec::new(),
            _ if is_length => keys(&self.names.subject(input), Relation::HasLength, value),
            _ => keys(&self.names.subject(input), Relation::Equals, value),
        }
    }

    /// A membership test: the input is one of some constants, or contains one.
    fn search(&mut self, whole: &'e Expr, part: &'e Expr) -> Vec<Key> {
        match (self.table(whole), self.names.value(part)) {
            (Some(set), None) if set.form != Form::Map => {
                self.looked_up.insert((set.pos, set.parts.len()));
                set.parts.iter().flat_map(|item| self.equal_to(part, item)).collect()
            }
            (Some(table), None) => {
                self.look_up(&table, &self.names.subject(part));
                table.rows().iter().flat_map(|(key, _)| self.equal_to(part, key)).collect()
            }
            (None, Some(piece)) => {
                let pieces = if piece.form == Form::List { &piece.parts[..] } else { &[piece] };
                let subject = self.names.subject(whole);
                pieces.iter().flat_map(|piece| keys(&subject, Relation::Contains, piece)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// An approximate comparison such as `abs(x - 2.5) < 1e-9`.
    fn approx_equal(&self, call: &'e Expr, bound: &Expr) -> Vec<Key> {
        let is_tight = bound.text.parse::<f64>().map_or(bound.form != Form::Number, |bound| bound < 0.1);
        let difference = call.parts.get(1).unwrap_or(call.part(0).part(0));
        if call.callee().eq_ignore_ascii_case("abs") && is_tight && difference.text == "-" {
            return self.equal(difference.part(0), difference.part(1));
        }
        Vec::new()
    }

    fn input_and_constant(&self, first: &'e Expr, second: &'e Expr) -> Option<(&'e Expr, Rc<Constant>)> {
        let swapped = || Some((second, self.names.value(first)?));
        self.names.value(second).map(|value| (first, value)).or_else(swapped)
    }

    fn range(&self, left: &'e Expr, right: &'e Expr) -> Option<Vec<Key>> {
        let end = |side: &'e Expr| {
            (side.form == Form::Binary && among(&side.text, "< <= > >=")).then_some(())?;
            self.input_and_constant(side.part(0), side.part(1))
        };
        let ((input, this), (other, that)) = (end(left)?, end(right)?);
        let width = (this.number()? - that.number()?).abs();
        let is_narrow = width * NARROWNESS <= this.number()?.abs() && input.tokens() == other.tokens();
        let pos = this.pos;
        let ends = Constant::group(Form::List, vec![this, that], pos).filter(|_| is_narrow)?;
        Some(vec![Key::of(&self.names.subject(input), Relation::Between, &ends)])
    }

    fn call(&mut self, call: &'e Expr) -> Vec<Key> {
        let (callee, name) = (call.part(0), call.callee());
        let receiver = Some(callee.part(0)).filter(|_| callee.form == Form::Member);
        // In `strings.HasPrefix(s, "a")` the receiver is only a package.
        let is_package =
            |it: &&Expr| call.parts.len() > 2 && self.names.is_path(it) && self.table(it).is_none();
        let operands: Vec<&Expr> =
            receiver.filter(|it| !is_package(it)).into_iter().chain(call.parts_from(1)).collect();
        match operands[..] {
            [subject, pattern] if name == "matches" && receiver.is_none() => self.pattern(subject, pattern),
            [left, right, ..] if among(name, EQUALS) => self.equal(left, right),
            [whole, part, ..] if among(name, SEARCHES) && part.form != Form::Function => {
                self.search(whole, part)
            }
            [first, second, ..] if among(name, PATTERNS) => {
                let sides = self.input_and_constant(first, second);
                sides
                    .map_or(Vec::new(), |(input, pattern)| literal_keys(&self.names.subject(input), &pattern))
            }
            [first, second, third, ..] if among(name, REPLACES) => {
                let (input, old, new) =
                    if name == "sub" { (third, first, second) } else { (first, second, third) };
                if let Some(old) = self.names.value(old) {
                    let subject = self.names.subject(input);
                    let found = literal_keys(&subject, &old);
                    let found =
                        if found.is_empty() { keys(&subject, Relation::Contains, &old) } else { found };
                    self.select(found, Some(new));
                }
                Vec::new()
            }
            [table, key, ..] if among(name, LOOKUPS) => {
                self.index(table, key);
                Vec::new()
            }
            _ => Vec::new(),
        }
    }
}

fn keys(subject: &Subject, relation: Relation, value: &Rc<Constant>) -> Vec<Key> {
    match value.form {
        Form::Either => value.parts.iter().flat_map(|part| keys(subject, relation, part)).collect(),
        _ => vec![Key::of(subject, relation, value)],
    }
}

/// The alternatives of a regular expression that only lists literal strings.
fn literal_keys(subject: &Subject, pattern: &Constant) -> Vec<Key> {
    let list = pattern.text.replace("\\b", "");
    let list = list.trim_start_matches(['^', '(']).trim_start_matches("?:").trim_end_matches(['$', ')']);
    let mut texts = vec![String::new()];
    let mut rest = list.chars();
    while let (Some(next), Some(text)) = (rest.next(), texts.last_mut()) {
        match next {
            '|' => texts.push(String::new()),
            '\\' if let Some(escaped) = rest.next().filter(char::is_ascii_punctuation) => text.push(escaped),
            _ if "\\[](){}*+?".contains(next) => return Vec::new(),
            _ => text.push(next),
        }
    }
    let texts = texts.iter().filter(|_| pattern.form == Form::Text);
    let values = texts.map(|text| Constant::atom(Form::Text, text, pattern.pos));
    values.map(|value| Key::of(subject, Relation::Contains, &value)).collect()
}

/// The other side of the first equality that involves a row.
pub(super) fn first_equality<'e>(expr: &'e Expr, is_row: &impl Fn(&Expr) -> bool) -> Option<&'e Expr> {
    let sides = match expr.form {
        Form::Binary if among(&expr.text, EQUALS) => Some((expr.part(0), expr.part(1))),
        Form::Call if !among(expr.callee(), EQUALS) => None,
        Form::Call if expr.parts.len() > 2 => Some((expr.part(1), expr.part(2))),
        Form::Call => Some((expr.part(0).part(0), expr.part(1))),
        _ => None,
    };
    let input = sides.filter(|(left, right)| is_row(left) != is_row(right));
    let input = input.map(|(left, right)| if is_row(left) { right } else { left });
    input.or_else(|| expr.parts.iter().find_map(|part| first_equality(part, is_row)))
}
