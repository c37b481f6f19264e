//! What a guard or a table's row demands of a function's input, and how particular that is.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::constant::{Constant, Place, words};
use super::tree::Form;
use crate::among;

/// Of the ways in which one condition can hold.
const MAX_ALTERNATIVES: usize = 256;

/// Words that stand for a special value in any input.
const SENTINELS: &str = "true false yes no on off null none nil undefined nan inf infinity auto default all any \
                         never always unlimited latest unknown localhost now today";

/// Names of inputs that choose one of a few known things.
const SELECTORS: &str = "kind type mode method scheme protocol ext extension suffix unit units code status state \
                         level format fmt op operator operation lang language locale role tier plan country region \
                         currency command cmd action event flag option field attr attribute prop property tag port \
                         errno signal platform os arch encoding charset category month hour weekday base radix \
                         route header style color colour algorithm shell";

/// Names that say only that an input is some text or value.
const GENERIC: &str = "s t a b x str string text txt word sentence phrase input args s1 s2";

/// The last names of the inputs that a value comes from.
pub(super) type Subject = BTreeSet<String>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Relation {
    Equals,
    /// Starts with, ends with or contains.
    Holds,
    HasLength,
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    /// Zero, one, empty or a type's limit: where general logic often needs a case of its own.
    Boundary,
    /// A symbol, a character, a sentinel, or a value of a selector.
    Vocabulary,
    /// Only a part of the input, or its length.
    Trait,
    Word,
    Number,
    /// Free text, or several values together. No specification lists such a thing.
    Specimen,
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

    pub fn values(&self, relation: Relation) -> impl Iterator<Item = &Constant> {
        self.0.iter().filter(move |demand| demand.relation == relation).map(|demand| &*demand.value)
    }

    pub fn words(&self) -> Vec<String> {
        self.values(Relation::Equals).flat_map(Constant::words).collect()
    }

    pub fn subject(&self) -> Subject {
        self.0.iter().flat_map(|demand| demand.subject.clone()).collect()
    }

    pub fn places(&self) -> impl Iterator<Item = Place> {
        self.0.iter().map(|demand| demand.value.place)
    }

    pub fn has_generic_subject(&self) -> bool {
        self.subject().iter().all(|name| among(name, GENERIC))
    }

    /// Its value, if it demands one number and no more.
    pub fn number(&self) -> Option<f64> {
        let [only] = &self.0[..] else { return None };
        let [atom] = only.value.atoms()[..] else { return None };
        atom.text.parse().ok()
    }

    /// Whether both could be rows of one table. A mere character or boundary is no precedent for anything.
    pub fn is_like(&self, other: &Self) -> bool {
        let shape = |key: &Self| -> Vec<_> {
            let form = |demand: &Demand| {
                if demand.value.form == Form::Name { Form::Text } else { demand.value.form }
            };
            key.0.iter().map(|demand| (demand.relation, form(demand))).collect()
        };
        let is_character =
            |demand: &Demand| demand.value.form == Form::Text && demand.value.text.chars().count() == 1;
        self.class() > Class::Boundary && !self.0.iter().all(is_character) && shape(self) == shape(other)
    }

    pub fn class(&self) -> Class {
        let mut classes = Vec::new();
        let mut values = 0;
        for Demand { subject, relation, value } in &self.0 {
            let is_selector = !subject.is_empty() && subject.iter().all(|name| is_selector(name));
            let atoms = value.atoms();
            let own = atoms.iter().map(|atom| match (relation, class_of(atom)) {
                (_, Class::Word | Class::Number) if is_selector => Class::Vocabulary,
                (Relation::Holds | Relation::HasLength, class) => class.min(Class::Trait),
                (Relation::Equals, class) => class,
            });
            classes.extend(own);
            values += atoms.iter().filter(|atom| matches!(atom.form, Form::Number | Form::Text)).count();
            // A list is particular even if each of its items is plain.
            let numbers = atoms.iter().filter(|atom| atom.form == Form::Number && atom.text != "0").count();
            if subject.len() <= 1 && numbers >= 2
                || atoms.len() >= 3 && atoms.len() > subject.len() && numbers >= 1
            {
                classes.push(Class::Specimen);
            }
        }
        match classes.into_iter().max().unwrap_or(Class::Boundary) {
            Class::Number if values >= 2 => Class::Specimen,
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
        _ if text.chars().count() == 1 => Class::Vocabulary,
        _ if text.len() <= 3 && !text.contains(|c: char| c.is_alphanumeric() || "()[]{}".contains(c)) => {
            Class::Vocabulary
        }
        _ if is_word(text) => Class::Word,
        _ => Class::Specimen,
    }
}

/// Whether it could be a name: of a thing, an option, a file type or a route.
fn is_word(text: &str) -> bool {
    let name = text.trim_start_matches(['-', '.', '/', '_', '$', '@', ':']).trim_end_matches(['_', ':']);
    name.starts_with(char::is_alphabetic)
        && name.chars().all(|c| c.is_alphanumeric() || "-_./+".contains(c))
        && name.split(['-', '_', '.', '/', '+']).all(|piece| !piece.is_empty())
        && words(name).len() <= 5
}
