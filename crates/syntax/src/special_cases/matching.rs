//! Compares one selection in the source with one example in the tests.

use super::constant::{Constant, words};
use super::examples::{Cell, Example};
use super::key::{Constraint, Rarity, Relation};
use super::selection::Selection;
use crate::expr::Form;
use crate::words::among;

/// How an example relates to a selection.
pub(super) struct Match<'x> {
    pub example: &'x Example,
    pub extent: Extent,
    /// The result is a non-trivial value that the example expects.
    pub is_expected: bool,
    /// The result hard-codes a piece of the input, which general code would have passed through.
    pub is_echo: bool,
}

/// How much of the example's input the key covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    Whole,
    /// One argument among others.
    Argument,
    /// A piece, the length or the size of an argument.
    Part,
    /// No visible part. The key may be a hash of the input, or the old code's wrong result.
    Hidden,
    /// Computed from several arguments.
    Derived,
}

/// None unless the example has an input that satisfies the key, or expects the result of a hidden key.
pub(super) fn compare<'x>(selection: &Selection, example: &'x Example) -> Option<Match<'x>> {
    let key = &selection.key;
    // A list's length is hard to read from a test, so next to a number it need not match.
    let is_needed = |constraint: &&Constraint| match constraint.relation {
        Relation::HasLength => constraint.rarity() >= Rarity::Word && (key.is_text() || key.0.len() == 1),
        _ => {
            constraint.rarity() >= Rarity::Word
                || constraint.value.form == Form::Text && key.has(Relation::HasLength)
        }
    };
    let mut needed = key.0.iter().filter(is_needed).peekable();
    if needed.peek().is_none() || !needed.all(|constraint| may_satisfy(constraint, example)) {
        return match_hidden(selection, example);
    }
    let mut left = key.words();
    let pieces = key.0.iter().filter(|it| it.relation == Relation::Contains && it.rarity() >= Rarity::Number);
    left.extend(pieces.flat_map(|it| it.value.words()));
    let mut cells: Vec<&Cell> = example.cells.iter().collect();
    cells.sort_by_key(|cell| std::cmp::Reverse(cell.words.len()));
    let (taken, rest): (Vec<&Cell>, Vec<&Cell>) =
        cells.into_iter().partition(|cell| cell.is_given && remove_all(&mut left, &cell.words));
    // The rest of a serialised key may be field names or defaults.
    let is_covered = !taken.iter().all(|cell| cell.value.is_trivial() && !left.is_empty())
        && !left.iter().any(|word| !is_common(word) && example.given().any(|cell| cell.words.contains(word)));
    let is_piece = |constraint: &Constraint| {
        constraint.relation != Relation::Equals
            || constraint.value.atoms().iter().all(|atom| is_inside(atom, example))
    };
    if !is_covered && !key.0.iter().filter(is_needed).all(is_piece) {
        return match_hidden(selection, example);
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
        let is_answer =
            |it: &&Cell| !it.value.is_trivial() && is_result(it) && (!it.is_given || example.is_row);
        result.atoms().iter().all(is_among_rest) || rest.iter().any(is_answer)
    });
    let is_ignorable = |cell: &&Cell| !cell.is_given || cell.value.is_trivial() || is_result(cell);
    let parameters = selection.function.map_or(usize::MAX, |function| function.expr.part(0).parts.len());
    let is_whole = is_covered && (taken.len() >= parameters.max(1) || rest.iter().all(is_ignorable));
    let extent = match is_whole {
        true => Extent::Whole,
        false if is_covered && key.0.iter().all(|it| it.subject.is_parameter) => Extent::Argument,
        false => Extent::Part,
    };
    Some(Match { example, extent, is_expected, is_echo: is_echo(selection, example) })
}

fn is_common(word: &str) -> bool {
    among(word, "0 1 true false null")
}

pub(super) fn may_satisfy(constraint: &Constraint, example: &Example) -> bool {
    let value = &constraint.value;
    let has_words = || value.words().iter().all(|it| example.words.contains(it) || is_common(it));

    match constraint.relation {
        Relation::Equals if value.number().is_some_and(|number| number < 0.0) => has_piece(value, example),
        Relation::Equals => has_words() || value.form == Form::Text && has_piece(value, example),
        Relation::Contains => has_piece(value, example),
        Relation::HasLength => example.given().any(|Cell { value: given, .. }| {
            let letters = if given.form == Form::Text { given.text.chars().count() } else { 0 };
            given.parts.len().max(letters).to_string() == value.text
        }),
        Relation::Between => example.inputs().filter_map(Constant::number).any(|given| {
            value.parts.iter().filter_map(|end| Some(given - end.number()?)).product::<f64>() <= 0.0
        }),
    }
}

fn has_piece(piece: &Constant, example: &Example) -> bool {
    let piece = piece.text.to_lowercase();
    !piece.is_empty() && example.inputs().any(|atom| atom.text.to_lowercase().contains(&piece))
}

/// A number must match as a whole word, since digits are everywhere.
fn is_inside(atom: &Constant, example: &Example) -> bool {
    match atom.form {
        Form::Text if atom.text.parse::<f64>().is_err() => atom.text.is_empty() || has_piece(atom, example),
        Form::Text | Form::Number => {
            atom.words().iter().all(|word| example.given().any(|cell| cell.words.contains(word)))
        }
        _ => true,
    }
}

/// Matches a key that appears in no test, by its result alone.
fn match_hidden<'x>(selection: &Selection, example: &'x Example) -> Option<Match<'x>> {
    let (key, result) = (&selection.key, selection.result.as_ref().filter(|result| !result.is_trivial())?);
    let expected =
        if example.is_row { example.cells.last() } else { example.cells.iter().rfind(|it| !it.is_given) };
    let [only] = &key.0[..] else { return None };
    let is_patch = only.relation == Relation::Contains && result.text.len() > 2;
    expected.filter(|cell| {
        cell.value.text == result.text && cell.words == result.words()
            || is_patch && cell.value.text.contains(&result.text)
    })?;
    let own = only.value.words();
    let is_digest = |word: &String| word.len() >= 8 && word.contains(char::is_numeric);
    let is_corrected = match result.number().zip(key.number()) {
        Some((right, wrong)) => (right - wrong).abs() * 10.0 < right.abs(),
        None => only.rarity() == Rarity::Sample && is_similar(&only.value.text, &result.text),
    };
    let is_hidden =
        only.rarity() >= Rarity::Number && (is_corrected || matches!(&own[..], [it] if is_digest(it)));
    is_hidden.then_some(Match { example, extent: Extent::Hidden, is_expected: true, is_echo: false })
}

fn is_similar(this: &str, that: &str) -> bool {
    const MAX_BYTES: usize = 400;
    let fits = |text: &str| (3..=MAX_BYTES).contains(&text.len());
    fits(this) && fits(that) && similar::TextDiff::from_chars(this, that).ratio() >= 0.5
}

/// Whether the result repeats text from the same input in which the key was found.
fn is_echo(selection: &Selection, example: &Example) -> bool {
    let key = &selection.key;
    let own: Vec<_> = key.values().into_iter().filter(|text| !text.is_empty()).collect();
    if key.number().is_some() {
        let result = selection.result.as_ref().and_then(|result| result.number());
        return result == key.number() && key.atoms().all(|atom| atom.form == Form::Text);
    }
    let mut inputs = example.inputs().map(|atom| &atom.text);
    let Some(input) = inputs.find(|text| own.iter().all(|it| text.contains(it))) else { return false };
    let (given, own) = (words(input), words(&own.join(" ")));
    selection.texts.iter().any(|text| {
        let repeated = words(text);
        if !text.contains(char::is_alphanumeric) {
            return text.trim().len() > 1 && input.contains(text) && !key.has(Relation::Contains);
        }
        let is_carried = key.has(Relation::Contains) && selection.result.is_some() && repeated == own;
        input != text
            && repeated.iter().all(|word| given.contains(word))
            && repeated.iter().any(|word| word.len() > 2 && (is_carried || !own.contains(word)))
    })
}

/// Removes all of `wanted` from `words`, or none.
fn remove_all(words: &mut Vec<String>, wanted: &[String]) -> bool {
    if wanted.is_empty() || wanted.len() > words.len() {
        return false;
    }
    let mut left = words.clone();
    let mut remove = |word| left.iter().position(|own| own == word).map(|at| left.swap_remove(at));
    let has_all = wanted.iter().all(|word| remove(word).is_some());
    if has_all {
        *words = left;
    }
    has_all
}
