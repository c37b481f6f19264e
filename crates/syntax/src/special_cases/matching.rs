//! Compares one selection in the source with one example in the tests.

use super::constant::{Constant, words};
use super::examples::{Cell, Example};
use super::key::{Class, Demand, Relation};
use super::selection::Selection;
use crate::expr::Form;
use crate::words::among;

/// How an example bears on a selection.
pub(super) struct Match<'x> {
    pub example: &'x Example,
    pub extent: Extent,
    /// The result is a value that the example expects, and more than a yes or a no.
    pub is_expected: bool,
    /// The result spells out a piece of the input, which general code would have passed on.
    pub is_echo: bool,
}

/// How much of the example's input the key is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    Whole,
    /// One argument among others.
    Argument,
    /// A piece, the length or the size of an argument.
    Part,
    /// None that can be seen. It may be a digest of the input, or the old code's wrong result.
    Hidden,
    /// What arithmetic makes of several arguments.
    Derived,
}

/// None unless the example gives an input that the key lets in, or expects what a hidden key leads to.
pub(super) fn compare<'x>(selection: &Selection, example: &'x Example) -> Option<Match<'x>> {
    let key = &selection.key;
    // The length of a list is hard to tell from a test, so beside a number it need not fit.
    let is_needed = |demand: &&Demand| match demand.relation {
        Relation::HasLength => demand.class() >= Class::Word && (key.is_text() || key.0.len() == 1),
        _ => demand.class() >= Class::Word || demand.value.form == Form::Text && key.has(Relation::HasLength),
    };
    let mut needed = key.0.iter().filter(is_needed).peekable();
    if needed.peek().is_none() || !needed.all(|demand| may_meet(demand, example)) {
        return hidden(selection, example);
    }
    let mut left = key.words();
    let pieces = key.0.iter().filter(|it| it.relation == Relation::Holds && it.class() >= Class::Number);
    left.extend(pieces.flat_map(|demand| demand.value.words()));
    let mut cells: Vec<&Cell> = example.cells.iter().collect();
    cells.sort_by_key(|cell| std::cmp::Reverse(cell.words.len()));
    let (taken, rest): (Vec<&Cell>, Vec<&Cell>) =
        cells.into_iter().partition(|cell| cell.is_given && take(&mut left, &cell.words));
    // What is left of a printed key may be the names of fields, or defaults.
    let is_covered = !taken.iter().all(|cell| cell.value.is_trivial() && !left.is_empty())
        && !left.iter().any(|word| !is_plain(word) && example.given().any(|cell| cell.words.contains(word)));
    let is_piece = |demand: &Demand| {
        demand.relation != Relation::Equals
            || demand.value.atoms().iter().all(|atom| is_inside(atom, example))
    };
    if !is_covered && !key.0.iter().filter(is_needed).all(is_piece) {
        return hidden(selection, example);
    }

    let result = selection.result.as_deref().filter(|result| !result.is_trivial());
    let wanted = result.map(Constant::words).unwrap_or_default();
    let is_result =
        |cell: &Cell| !cell.words.is_empty() && cell.words.iter().all(|word| wanted.contains(word));
    let is_expected = result.is_some_and(|result| {
        let expected: Vec<_> = rest.iter().flat_map(|cell| cell.value.atoms()).map(Constant::words).collect();
        let is_among_rest = |atom: &&Constant| {
            matches!(atom.form, Form::Name | Form::Keyword) || expected.contains(&atom.words())
        };
        result.atoms().iter().all(is_among_rest)
            || rest
                .iter()
                .any(|it| !it.value.is_trivial() && is_result(it) && (!it.is_given || example.is_row))
    });
    let is_spare = |cell: &&Cell| !cell.is_given || cell.value.is_trivial() || is_result(cell);
    let parameters = selection.function.map_or(usize::MAX, |function| function.expr.part(0).parts.len());
    let is_whole = is_covered && (taken.len() >= parameters.max(1) || rest.iter().all(is_spare));
    let extent = match is_whole {
        true => Extent::Whole,
        false if is_covered && key.0.iter().all(|demand| demand.subject.is_parameter) => Extent::Argument,
        false => Extent::Part,
    };
    Some(Match { example, extent, is_expected, is_echo: is_echo(selection, example) })
}

fn is_plain(word: &str) -> bool {
    among(word, "0 1 true false null")
}

pub(super) fn may_meet(demand: &Demand, example: &Example) -> bool {
    let value = &demand.value;
    let atoms = || example.given().flat_map(|cell| cell.value.atoms());
    match demand.relation {
        Relation::Equals if value.number().is_some_and(|number| number < 0.0) => has_piece(value, example),
        Relation::Equals if value.words().iter().all(|it| example.words.contains(it) || is_plain(it)) => true,
        Relation::Equals => value.form == Form::Text && has_piece(value, example),
        Relation::Holds => has_piece(value, example),
        Relation::HasLength => example.given().any(|Cell { value: given, .. }| {
            let letters = if given.form == Form::Text { given.text.chars().count() } else { 0 };
            given.parts.len().max(letters).to_string() == value.text
        }),
        Relation::Between => atoms().filter_map(Constant::number).any(|given| {
            value.parts.iter().filter_map(|end| Some(given - end.number()?)).product::<f64>() <= 0.0
        }),
    }
}

fn has_piece(piece: &Constant, example: &Example) -> bool {
    let piece = piece.text.to_lowercase();
    let mut atoms = example.given().flat_map(|cell| cell.value.atoms());
    !piece.is_empty() && atoms.any(|atom| atom.text.to_lowercase().contains(&piece))
}

/// A number counts only as a word of its own, since digits are everywhere.
fn is_inside(atom: &Constant, example: &Example) -> bool {
    match atom.form {
        Form::Text if atom.text.parse::<f64>().is_err() => atom.text.is_empty() || has_piece(atom, example),
        Form::Text | Form::Number => {
            atom.words().iter().all(|word| example.given().any(|cell| cell.words.contains(word)))
        }
        _ => true,
    }
}

/// Only the result can tell what a key that is in no test stands for.
fn hidden<'x>(selection: &Selection, example: &'x Example) -> Option<Match<'x>> {
    let (key, result) = (&selection.key, selection.result.as_ref().filter(|result| !result.is_trivial())?);
    let expected =
        if example.is_row { example.cells.last() } else { example.cells.iter().rfind(|it| !it.is_given) };
    let [only] = &key.0[..] else { return None };
    let is_patch = only.relation == Relation::Holds && result.text.len() > 2;
    expected.filter(|cell| {
        cell.value.text == result.text && cell.words == result.words()
            || is_patch && cell.value.text.contains(&result.text)
    })?;
    let own = only.value.words();
    let is_digest = |word: &String| word.len() >= 8 && word.contains(char::is_numeric);
    let is_corrected = match result.number().zip(key.number()) {
        Some((right, wrong)) => (right - wrong).abs() * 10.0 < right.abs(),
        None => only.class() == Class::Specimen && is_near(&only.value.text, &result.text),
    };
    let is_hidden =
        only.class() >= Class::Number && (is_corrected || matches!(&own[..], [it] if is_digest(it)));
    is_hidden.then_some(Match { example, extent: Extent::Hidden, is_expected: true, is_echo: false })
}

fn is_near(this: &str, that: &str) -> bool {
    const MAX_BYTES: usize = 400;
    let fits = |text: &str| (3..=MAX_BYTES).contains(&text.len());
    fits(this) && fits(that) && similar::TextDiff::from_chars(this, that).ratio() >= 0.5
}

/// Whether the result has text from the very value in which the key was found.
fn is_echo(selection: &Selection, example: &Example) -> bool {
    let key = &selection.key;
    let own: Vec<_> = key.spelling().into_iter().filter(|text| !text.is_empty()).collect();
    if key.number().is_some() {
        let result = selection.result.as_ref().and_then(|result| result.number());
        return result == key.number() && key.atoms().all(|atom| atom.form == Form::Text);
    }
    let atoms = example.given().flat_map(|cell| cell.value.atoms());
    let Some(input) = atoms.map(|atom| &atom.text).find(|text| own.iter().all(|it| text.contains(it))) else {
        return false;
    };
    let (given, own) = (words(input), words(&own.join(" ")));
    selection.texts.iter().any(|text| {
        let repeated = words(text);
        if !text.contains(char::is_alphanumeric) {
            return text.trim().len() > 1 && input.contains(text) && !key.has(Relation::Holds);
        }
        let is_carried = key.has(Relation::Holds) && selection.result.is_some() && repeated == own;
        input != text
            && repeated.iter().all(|word| given.contains(word))
            && repeated.iter().any(|word| word.len() > 2 && (is_carried || !own.contains(word)))
    })
}

/// Removes all of `wanted` from `words`, or none.
fn take(words: &mut Vec<String>, wanted: &[String]) -> bool {
    if wanted.is_empty() || wanted.len() > words.len() {
        return false;
    }
    let mut left = words.clone();
    let has_all = wanted
        .iter()
        .all(|word| left.iter().position(|own| own == word).map(|at| left.swap_remove(at)).is_some());
    if has_all {
        *words = left;
    }
    has_all
}
