//! What a guard or a table's row demands of a function's input, and how particular that is.

use std::rc::Rc;

use super::constant::{Constant, Place, words};
use crate::expr::Form;
use crate::words::among;

/// Of the ways in which one condition can hold.
const MAX_ALTERNATIVES: usize = 256;

/// Words that stand for a special value in any input.
const SENTINELS: &str = "true false yes no on off null none nil undefined nan inf infinity auto default all any \
                         never always unlimited latest unknown localhost now today";

/// Names of inputs that choose one of a few known things.
const SELECTORS: &str = "kind type mode method scheme protocol ext extension suffix unit units code status state \
                         level format fmt op operator operation lang language locale role tier plan country region \
                         currency command cmd action event flag option field attr attribute prop property tag port \
                         errno signal platform os arch encoding charset category month day hour h percent hue weekday base radix \
                         route header style color colour algorithm shell";

/// Those selectors whose numbers are small, and the greatest that any of them has.
const SCALES: (&str, f64) = ("level month day hour h percent hue weekday base radix unit units", 360.0);

/// Words that people make up for an example.
const PLACEHOLDERS: &str = "foo baz qux quux foobar abc abcd abcde abcdef xyz asdf lorem alice bob";

/// Numbers at which a count carries over.
const CARRIES: &str = "10 12 24 60 100 180 255 256 360 1000 1024";

/// What is compared.
#[derive(Debug, Clone, Default)]
pub(super) struct Subject {
    pub name: String,
    /// Whether it has few values, each with a meaning: it selects, or is a remainder.
    is_closed: bool,
    /// Whether it is a parameter, at most converted, and not something worked out.
    pub is_parameter: bool,
}

impl Subject {
    /// `sources` are the names of what it comes from.
    pub fn new<const N: usize>(
        name: &str,
        sources: [&str; N],
        is_remainder: bool,
        is_parameter: bool,
    ) -> Self {
        let is_closed = is_remainder || is_selector(name) || sources.into_iter().any(is_selector);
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
    Holds,
    HasLength,
    /// Lies in a narrow range. The value is its two ends.
    Between,
}

#[derive(Debug, Clone)]
pub(super) struct Demand {
    pub subject: Subject,
    pub relation: Relation,
    pub value: Rc<Constant>,
}

/// Demands that all hold.
#[derive(Debug, Clone, Default)]
pub(super) struct Key(pub Vec<Demand>);

/// How unlikely it is that a specification names such a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    /// Zero, one, empty or a type's limit: where general logic often needs a case of its own.
    Boundary,
    /// A symbol, a character, a sentinel, or a value of a selector.
    Vocabulary,
    /// Also a length, a narrow range, and a number that rules often name.
    Word,
    Number,
    /// Free text, or several values together.
    Specimen,
}

impl Demand {
    pub fn class(&self) -> Class {
        let is_off_scale = among(&self.subject.name, SCALES.0) && self.value.number() > Some(SCALES.1);
        match self.open_class() {
            Class::Word | Class::Number if self.subject.is_closed && !is_off_scale => Class::Vocabulary,
            class => class,
        }
    }

    /// Whatever the subject is.
    fn open_class(&self) -> Class {
        let atoms = self.value.atoms();
        let class = atoms.iter().map(|atom| class_of(atom)).max().unwrap_or(Class::Boundary);
        let numbers = atoms.iter().filter(|atom| atom.form == Form::Number && atom.text != "0").count();
        let text = self.value.text.as_str();
        match self.relation {
            Relation::HasLength | Relation::Between => class.min(Class::Word),
            // A list is particular even if each of its items is plain.
            _ if numbers >= 2 || atoms.len() >= 3 && numbers >= 1 => Class::Specimen,
            _ if atoms.iter().filter(|atom| class_of(atom) >= Class::Word).count() >= 2 => Class::Specimen,
            _ if text == "2" || among(text, CARRIES) && !self.subject.is_parameter => Class::Word,
            Relation::Holds if text.len() <= 2 && text.is_ascii() => class.min(Class::Word),
            _ => class,
        }
    }
}

impl Key {
    pub fn of(subject: &Subject, relation: Relation, value: &Rc<Constant>) -> Self {
        Self(vec![Demand { subject: subject.clone(), relation, value: value.clone() }])
    }

    /// Each way for one of `these` and one of `those` to hold. An empty side demands nothing.
    pub fn both(these: &[Self], those: &[Self]) -> Vec<Self> {
        if these.is_empty() || those.is_empty() {
            return [these, those].concat();
        }
        let pairs = these.iter().flat_map(|this| those.iter().map(move |that| (this, that)));
        let pairs = pairs.take(MAX_ALTERNATIVES).filter(|(this, that)| this.0.len() + that.0.len() <= 32);
        pairs.map(|(this, that)| Self([&this.0[..], &that.0[..]].concat())).collect()
    }

    /// The words of the values that it demands in full.
    pub fn words(&self) -> Vec<String> {
        let exact = self.0.iter().filter(|demand| demand.relation == Relation::Equals);
        exact.flat_map(|demand| demand.value.words()).collect()
    }

    pub fn atoms(&self) -> impl Iterator<Item = &Constant> {
        self.0.iter().flat_map(|demand| demand.value.atoms())
    }

    pub fn spelling(&self) -> Vec<&str> {
        self.atoms().map(|atom| atom.text.as_str()).collect()
    }

    pub fn subject(&self) -> Vec<&str> {
        self.0.iter().map(|demand| demand.subject.name.as_str()).collect()
    }

    /// Where its particular values are written.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        let particular = self.0.iter().filter(|demand| demand.class() >= Class::Word);
        particular.map(|demand| demand.value.place)
    }

    /// Its value, if it demands one number and no more.
    pub fn number(&self) -> Option<f64> {
        let [only] = self.atoms().collect::<Vec<_>>()[..] else { return None };
        only.text.parse().ok()
    }

    pub fn has(&self, relation: Relation) -> bool {
        self.0.iter().any(|demand| demand.relation == relation && demand.class() >= Class::Word)
    }

    /// Whether all that is particular in it is text.
    pub fn is_text(&self) -> bool {
        let values = self.0.iter().filter(|demand| demand.relation != Relation::HasLength);
        self.atoms().any(|atom| atom.form == Form::Text)
            && values.flat_map(|demand| demand.value.atoms()).all(|atom| class_of(atom) != Class::Number)
    }

    /// Values that are demanded together are more particular than each is.
    pub fn class(&self) -> Class {
        let class = self.0.iter().map(Demand::class).max().unwrap_or(Class::Boundary);
        let count = |class: fn(&Demand) -> Class| self.0.iter().filter(|it| class(it) >= Class::Word).count();
        let is_letters =
            |it: &Demand| it.value.form == Form::Text && it.value.text.contains(char::is_lowercase);
        let is_long = |it: &Demand| it.relation == Relation::HasLength && it.value.number() > Some(2.0);
        match class {
            // A format has its length and its punctuation. One text has its length and its letters.
            _ if self.0.iter().any(is_long)
                && self.0.iter().any(|it| is_letters(it) && !it.subject.is_closed) =>
            {
                Class::Specimen
            }
            Class::Number if count(Demand::open_class) >= 2 => Class::Specimen,
            Class::Word if count(Demand::class) >= 2 => Class::Number,
            class => class,
        }
    }
}

fn is_selector(name: &str) -> bool {
    let last = name.rfind(|c: char| c.is_ascii_uppercase() || c == '_').unwrap_or(0);
    among(&name[last..].trim_start_matches('_').to_ascii_lowercase(), SELECTORS)
}

fn class_of(atom: &Constant) -> Class {
    let text = atom.text.as_str();
    match atom.form {
        Form::Name => Class::Vocabulary,
        Form::Keyword => Class::Boundary,
        _ if text.trim().is_empty() => Class::Boundary,
        _ if among(&text.trim_start_matches(['-', '+']).to_lowercase(), SENTINELS) => Class::Vocabulary,
        _ if let Ok(number) = text.parse::<f64>() => {
            let size = number.abs();
            let is_limit =
                [size, size + 1.0].iter().any(|size| among(&size.log2().to_string(), "15 16 31 32 53 63 64"));
            if size == 0.0 || size == 1.0 || is_limit { Class::Boundary } else { Class::Number }
        }
        _ if text.chars().count() == 1 && text.starts_with(is_accented) => Class::Specimen,
        _ if text.chars().count() == 1 => Class::Vocabulary,
        _ if !text.contains(|c: char| c.is_alphanumeric() || "()[]{}".contains(c)) => Class::Vocabulary,
        _ if text.len() <= 2 && !text.contains(char::is_alphanumeric) => Class::Vocabulary,
        _ if !text.contains(' ') && words(text).iter().all(|word| among(word, "0 1 24 127 255")) => {
            Class::Vocabulary
        }
        _ if is_escape(text) => Class::Vocabulary,
        _ if among(&text.to_lowercase(), PLACEHOLDERS) => Class::Specimen,
        _ if is_word(text) => Class::Word,
        _ => Class::Specimen,
    }
}

/// Another way to write one character, as in a URL or in HTML.
fn is_escape(text: &str) -> bool {
    text.starts_with('%') && text.chars().all(|c| c == '%' || c.is_ascii_hexdigit())
        || text.len() <= 8 && text.starts_with("&#") && text.ends_with(';')
}

/// Such a letter is one sample of a large class. Those with a rule of their own are not.
fn is_accented(letter: char) -> bool {
    ('À'..='ž').contains(&letter) && letter.is_alphabetic() && !"ßıİøØæÆœŒłŁđĐðÐþÞ".contains(letter)
}

/// Whether it could be a name: of a thing, an option, a file type or a route.
fn is_word(text: &str) -> bool {
    let name = text.trim_matches(|c: char| !c.is_alphanumeric() && c != '#');
    name.starts_with(char::is_alphabetic)
        && name.chars().all(|c| c.is_alphanumeric() || "-_./+'".contains(c))
        && name.split(['-', '_', '.', '/', '+']).all(|piece| !piece.is_empty())
        && words(name).len() <= 5
}
