//! Literal values in source, tests or data files.
//!
//! They are compared word by word, so that `(2, 3)`, `[2, 3]` and the key `"2,3"` match.

use std::rc::Rc;

use crate::expr::{Expr, Form, MAX_DEPTH};
use crate::languages::parse_expr;
use crate::literal::{self, fields};
use crate::path::extension;
use crate::words::among;

/// The most atoms in one constant. Through names, a constant can grow exponentially.
const MAX_SIZE: usize = 100_000;

/// A file index and a line number.
pub(super) type Position = (usize, u32);

#[derive(Debug)]
pub(super) struct Constant {
    /// `Number`, `Text`, `Keyword`, `List`, `Map` or `Pair`. A `Name` is a symbol, such as an enum's variant.
    pub form: Form,
    pub text: String,
    pub parts: Vec<Rc<Constant>>,
    pub pos: Position,
    size: usize,
    depth: usize,
}

impl Constant {
    pub fn atom(form: Form, text: &str, pos: Position) -> Rc<Self> {
        Rc::new(Self { form, text: text.to_owned(), parts: Vec::new(), pos, size: 1, depth: 0 })
    }

    /// None if it is too large.
    pub fn group(form: Form, parts: Vec<Rc<Self>>, pos: Position) -> Option<Rc<Self>> {
        let size = 1 + parts.iter().map(|part| part.size).sum::<usize>();
        let depth = 1 + parts.iter().map(|part| part.depth).max().unwrap_or(0);
        (size <= MAX_SIZE && depth <= MAX_DEPTH)
            .then(|| Rc::new(Self { form, text: String::new(), parts, pos, size, depth }))
    }

    /// None unless the expression consists only of literals.
    pub fn of(expr: &Expr, file: usize) -> Option<Rc<Self>> {
        let pos = (file, expr.line);
        match expr.form {
            Form::Number | Form::Text | Form::Keyword => Some(Self::atom(expr.form, &expr.text, pos)),
            Form::List | Form::Map | Form::Pair => {
                let parts = expr.parts.iter().map(|part| Self::of(part, file));
                Self::group(expr.form, parts.collect::<Option<_>>()?, pos)
            }
            _ => None,
        }
    }

    /// The records of a data file: JSON, JSON lines, or lines of delimited fields.
    pub fn of_data(path: &str, bytes: &[u8], file: usize) -> Option<Rc<Self>> {
        let rows: Vec<_> = if among(extension(path), "json jsonl ndjson") {
            // Python's grammar reads both, and unlike a JSON parser it keeps the lines.
            let values = parse_expr("data.py", bytes)?.parts;
            let values: Vec<_> = values.iter().filter_map(|value| Self::of(value, file)).collect();
            if let [only] = &values[..] {
                return Some(only.clone());
            }
            values
        } else {
            let lines = str::from_utf8(bytes).ok()?.lines().zip(1..).take(MAX_SIZE / 10);
            let rows = lines.filter(|(line, _)| !line.trim().is_empty()).filter_map(|(line, number)| {
                let cells = fields(line).map(|(form, text)| Self::atom(form, &text, (file, number)));
                Self::group(Form::List, cells.collect(), (file, number))
            });
            rows.collect()
        };
        Self::group(Form::List, rows, (file, 1))
    }

    pub fn is_group(&self) -> bool {
        matches!(self.form, Form::List | Form::Map | Form::Pair | Form::Either)
    }

    pub fn is_table(&self) -> bool {
        self.form != Form::Pair && !self.parts.is_empty() && self.parts.iter().all(|row| row.parts.len() > 1)
    }

    pub fn number(&self) -> Option<f64> {
        self.text.parse().ok().filter(|_| self.form == Form::Number)
    }

    /// Its scalar values, without field names.
    pub fn atoms(&self) -> Vec<&Self> {
        match &self.parts[..] {
            [name, value] if self.form == Form::Pair && name.form == Form::Text => value.atoms(),
            _ if self.is_group() => self.parts.iter().flat_map(|part| part.atoms()).collect(),
            _ => vec![self],
        }
    }

    pub fn words(&self) -> Vec<String> {
        let values = self.atoms().into_iter().filter(|atom| atom.form != Form::Name);
        values.flat_map(|atom| words(&atom.text)).collect()
    }

    /// Its words, including field names.
    pub fn all_words(&self) -> Vec<String> {
        words(&self.text).into_iter().chain(self.parts.iter().flat_map(|part| part.all_words())).collect()
    }

    /// Whether it is just a boolean, null, 0, ±1, an empty string or a symbol, which any code might return.
    pub fn is_trivial(&self) -> bool {
        let atoms = self.atoms();
        let mut plain = atoms.iter().filter(|atom| !matches!(atom.form, Form::Keyword | Form::Name));
        plain.next().is_none_or(|first| first.text.is_empty() || among(&first.text, "0 1 -1"))
            && plain.next().is_none()
    }

    /// Its rows as key-value pairs. A list of scalars is keyed by position.
    pub fn rows(&self) -> Vec<(Rc<Self>, Rc<Self>)> {
        let rows = self.parts.iter().enumerate().filter_map(|(at, row)| match (row.form, &row.parts[..]) {
            (Form::Map, [key @ .., value]) if !key.is_empty() => {
                let key = key.iter().filter_map(|pair| pair.parts.last().cloned()).collect();
                Some((Self::joined(key, row.pos)?, value.parts.last()?.clone()))
            }
            (_, [key @ .., value]) if !key.is_empty() => {
                Some((Self::joined(key.to_vec(), row.pos)?, value.clone()))
            }
            _ => Some((Self::atom(Form::Number, &at.to_string(), row.pos), row.clone())),
        });
        rows.collect()
    }

    /// A single constant unchanged, or several as a list.
    pub fn joined(mut parts: Vec<Rc<Self>>, pos: Position) -> Option<Rc<Self>> {
        if parts.len() == 1 { parts.pop() } else { Self::group(Form::List, parts, pos) }
    }
}

/// The words and numbers in a text, lower-cased and unsigned. A text with none is a single word.
pub(super) fn words(text: &str) -> Vec<String> {
    // In a printed list, such as from `repr` or JSON, each quoted string is handled separately.
    let quote = text.chars().find(|c| matches!(c, '"' | '\'')).filter(|_| text.starts_with(['(', '[', '{']));
    let Some(quote) = quote else { return plain_words(text) };
    let pieces = text.split(quote).enumerate();
    let pieces = pieces.filter(|(at, piece)| at % 2 == 1 || piece.contains(char::is_alphanumeric));
    pieces.flat_map(|(_, piece)| plain_words(&literal::unescape(piece))).collect()
}

fn plain_words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for run in text.split(|c: char| !c.is_alphanumeric() && c != '.') {
        if run.starts_with(|c: char| c.is_ascii_digit()) && run.parse::<f64>().is_ok() {
            words.push(literal::number(run));
        } else {
            let pieces = run.split('.').filter(|piece| !piece.is_empty());
            words.extend(pieces.map(|piece| if piece == "None" { "null" } else { piece }.to_lowercase()));
        }
    }
    if words.is_empty() && !text.is_empty() {
        words.push(text.to_owned());
    }
    words
}
