//! The key of a selection: the constraints that a condition or a table row puts on an input, and how specific they
//! are.

use std::rc::Rc;

use super::constant::{Constant, Position, words};
use crate::expr::Form;
use crate::words::among;

/// The most alternatives kept for one condition.
const MAX_ALTERNATIVES: usize = 256;

/// Words that denote a special value in any domain.
const SENTINELS: &str = "true false yes no on off null none nil undefined nan inf infinity auto default all any \
                         never always unlimited latest unknown localhost now today";

/// Names of inputs that select one of a few known options.
const SELECTORS: &str = "kind type mode method scheme protocol ext extension suffix unit units code status state \
                         level format fmt op operator operation lang language locale role tier plan country region \
                         currency command cmd action event flag option field attr attribute prop property tag port \
                         errno signal platform os arch encoding charset category month day hour h percent hue weekday base radix \
                         route header style color colour algorithm shell";

/// The selectors whose values are small numbers, and the largest value that any of them takes.
const SCALES: (&str, f64) = ("level month day hour h percent hue weekday base radix unit units", 360.0);

/// Placeholder words used in examples.
const PLACEHOLDERS: &str = "foo baz qux quux foobar abc abcd abcde abcdef xyz asdf lorem alice bob";

/// Numbers at which a counter commonly rolls over.
const ROLLOVERS: &str = "10 12 24 60 100 180 255 256 360 1000 1024";

/// The expression that is compared with a constant.
#[derive(Debug, Clone, Default)]
pub(super) struct Subject {
    pub name: String,
    /// Whether it has a few meaningful values, as a selector or a remainder does.
    is_closed: bool,
    /// Whether it is a parameter, possibly converted, rather than a computed value.
    pub is_parameter: bool,
}

impl Subject {
    /// `sources` are the names that it is derived from.
    pub fn new(name: &str, sources: &[&str], is_remainder: bool, is_parameter: bool) -> Self {
        let is_closed = is_remainder || is_selector(name) || sources.iter().any(|it| is_selector(it));
        Self { name: name.to_owned(), is_closed, is_parameter }
    }

    pub fn closed() -> Self {
        Self { is_closed: true, ..Self::default() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Relation {
    Equals,
    /// Starts with, ends with or contains.
    Contains,
    HasLength,
    /// Lies in a narrow range. The value is its two ends.
    Between,
}

#[derive(Debug, Clone)]
pub(super) struct Constraint {
    pub subject: Subject,
    pub relation: Relation,
    pub value: Rc<Constant>,
}

/// Constraints that must all be met.
#[derive(Debug, Clone, Default)]
pub(super) struct Key(pub Vec<Constraint>);

/// How unlikely it is that a specification would mention such a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rarity {
    /// Zero, one, empty or a type's limit, where general logic often needs a special case.
    Boundary,
    /// A symbol, a character, a sentinel, or a value of a selector.
    Vocabulary,
    /// A word, a length, a narrow range, or a number that rules often mention.
    Word,
    Number,
    /// Free text, or several values together.
    Sample,
}

impl Constraint {
    pub fn rarity(&self) -> Rarity {
        let is_off_scale = among(&self.subject.name, SCALES.0) && self.value.number() > Some(SCALES.1);
        match self.raw_rarity() {
            Rarity::Word | Rarity::Number if self.subject.is_closed && !is_off_scale => Rarity::Vocabulary,
            rarity => rarity,
        }
    }

    /// The rarity of the value, ignoring the subject.
    fn raw_rarity(&self) -> Rarity {
        let atoms = self.value.atoms();
        let rarity = atoms.iter().map(|atom| rarity_of(atom)).max().unwrap_or(Rarity::Boundary);
        let numbers = atoms.iter().filter(|atom| atom.form == Form::Number && atom.text != "0").count();
        let text = self.value.text.as_str();
        match self.relation {
            Relation::HasLength | Relation::Between => rarity.min(Rarity::Word),
            // A list is specific even if each of its items is common.
            _ if numbers >= 2 || atoms.len() >= 3 && numbers >= 1 => Rarity::Sample,
            _ if atoms.iter().filter(|atom| rarity_of(atom) >= Rarity::Word).count() >= 2 => Rarity::Sample,
            _ if text == "2" || among(text, ROLLOVERS) && !self.subject.is_parameter => Rarity::Word,
            Relation::Contains if text.len() <= 2 && text.is_ascii() => rarity.min(Rarity::Word),
            _ => rarity,
        }
    }
}

impl Key {
    pub fn of(subject: &Subject, relation: Relation, value: &Rc<Constant>) -> Self {
        Self(vec![Constraint { subject: subject.clone(), relation, value: value.clone() }])
    }

    /// Every combination of one of `these` with one of `those`. An empty side adds no constraint.
    pub fn both(these: &[Self], those: &[Self]) -> Vec<Self> {
        if these.is_empty() || those.is_empty() {
            return [these, those].concat();
        }
        let pairs = these.iter().flat_map(|this| those.iter().map(move |that| (this, that)));
        let pairs = pairs.take(MAX_ALTERNATIVES).filter(|(this, that)| this.0.len() + that.0.len() <= 32);
        pairs.map(|(this, that)| Self([&this.0[..], &that.0[..]].concat())).collect()
    }

    /// The words of the values that it requires exactly.
    pub fn words(&self) -> Vec<String> {
        let exact = self.0.iter().filter(|it| it.relation == Relation::Equals);
        exact.flat_map(|it| it.value.words()).collect()
    }

    pub fn atoms(&self) -> impl Iterator<Item = &Constant> {
        self.0.iter().flat_map(|it| it.value.atoms())
    }

    pub fn values(&self) -> Vec<&str> {
        self.atoms().map(|atom| atom.text.as_str()).collect()
    }

    pub fn subject(&self) -> Vec<&str> {
        self.0.iter().map(|it| it.subject.name.as_str()).collect()
    }

    /// The positions of its specific values.
    pub fn positions(&self) -> impl Iterator<Item = Position> {
        let specific = self.0.iter().filter(|it| it.rarity() >= Rarity::Word);
        specific.map(|it| it.value.pos)
    }

    /// Its value, if that is a single number.
    pub fn number(&self) -> Option<f64> {
        let [only] = self.atoms().collect::<Vec<_>>()[..] else { return None };
        only.text.parse().ok()
    }

    pub fn has(&self, relation: Relation) -> bool {
        self.0.iter().any(|it| it.relation == relation && it.rarity() >= Rarity::Word)
    }

    /// Whether all of its specific values are text.
    pub fn is_text(&self) -> bool {
        let values = self.0.iter().filter(|it| it.relation != Relation::HasLength);
        self.atoms().any(|atom| atom.form == Form::Text)
            && values.flat_map(|it| it.value.atoms()).all(|atom| rarity_of(atom) != Rarity::Number)
    }

    /// Values that are required together are more specific than each alone.
    pub fn rarity(&self) -> Rarity {
        let rarity = self.0.iter().map(Constraint::rarity).max().unwrap_or(Rarity::Boundary);
        let count =
            |rarity: fn(&Constraint) -> Rarity| self.0.iter().filter(|it| rarity(it) >= Rarity::Word).count();
        let is_letters = |it: &Constraint| {
            it.value.form == Form::Text && it.value.text.contains(char::is_lowercase) && !it.subject.is_closed
        };
        let is_long = |it: &Constraint| it.relation == Relation::HasLength && it.value.number() > Some(2.0);
        match rarity {
            // A length with punctuation describes a format. A length with letters describes one particular string.
            _ if self.0.iter().any(is_long) && self.0.iter().any(is_letters) => Rarity::Sample,
            Rarity::Number if count(Constraint::raw_rarity) >= 2 => Rarity::Sample,
            Rarity::Word if count(Constraint::rarity) >= 2 => Rarity::Number,
            rarity => rarity,
        }
    }
}

fn is_selector(name: &str) -> bool {
    let last = name.rfind(|c: char| c.is_ascii_uppercase() || c == '_').unwrap_or(0);
    among(&name[last..].trim_start_matches('_').to_ascii_lowercase(), SELECTORS)
}

fn rarity_of(atom: &Constant) -> Rarity {
    let text = atom.text.as_str();
    match atom.form {
        Form::Name => Rarity::Vocabulary,
        Form::Keyword => Rarity::Boundary,
        _ if text.trim().is_empty() => Rarity::Boundary,
        _ if among(&text.trim_start_matches(['-', '+']).to_lowercase(), SENTINELS) => Rarity::Vocabulary,
        _ if let Ok(number) = text.parse::<f64>() => {
            let size = number.abs();
            let is_limit =
                [size, size + 1.0].iter().any(|size| among(&size.log2().to_string(), "15 16 31 32 53 63 64"));
            if size == 0.0 || size == 1.0 || is_limit { Rarity::Boundary } else { Rarity::Number }
        }
        _ if text.chars().count() == 1 && text.starts_with(is_accented) => Rarity::Sample,
        _ if is_symbol(text) || is_escape(text) => Rarity::Vocabulary,
        _ if among(&text.to_lowercase(), PLACEHOLDERS) => Rarity::Sample,
        _ if is_word(text) => Rarity::Word,
        _ => Rarity::Sample,
    }
}

/// A single character, punctuation, or a well-known address or mask.
fn is_symbol(text: &str) -> bool {
    text.chars().count() == 1
        || !text.contains(char::is_alphanumeric)
            && (text.len() <= 2 || !text.contains(|c| "()[]{}".contains(c)))
        || !text.contains(' ') && words(text).iter().all(|word| among(word, "0 1 24 127 255"))
}

/// Whether it is an escaped character, as in a URL or HTML.
fn is_escape(text: &str) -> bool {
    text.starts_with('%') && text.chars().all(|c| c == '%' || c.is_ascii_hexdigit())
        || text.len() <= 8 && text.starts_with("&#") && text.ends_with(';')
}

/// An accented letter is one sample of a large class, except those that have their own transliteration rule.
fn is_accented(letter: char) -> bool {
    ('À'..='ž').contains(&letter) && letter.is_alphabetic() && !"ßıİøØæÆœŒłŁđĐðÐþÞ".contains(letter)
}

/// Whether it could be the name of a thing, an option, a file type or a route.
fn is_word(text: &str) -> bool {
    let name = text.trim_matches(|c: char| !c.is_alphanumeric() && c != '#');
    name.starts_with(char::is_alphabetic)
        && name.chars().all(|c| c.is_alphanumeric() || "-_./+'".contains(c))
        && name.split(['-', '_', '.', '/', '+']).all(|piece| !piece.is_empty())
        && words(name).len() <= 5
}
