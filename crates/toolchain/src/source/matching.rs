//! Compares one answer in the source with one example in the tests.

use super::answers::Answer;
use super::constant::{Constant, words};
use super::examples::{Cell, Example};
use super::key::Relation;
use super::tree::Form;
use crate::among;

/// How an example bears on an answer.
pub(super) struct Match<'x> {
    pub example: &'x Example,
    /// The key is all of the input, and not one argument among others.
    pub is_whole: bool,
    /// The example expects the answer's result.
    pub is_expected: bool,
    /// The example calls the function by name.
    pub is_direct: bool,
}

/// None unless the example gives an input that the key lets in.
pub(super) fn compare<'x>(
    answer: &Answer,
    example: &'x Example,
    parameters: usize,
    name: &str,
) -> Option<Match<'x>> {
    let key = &answer.key;
    let given = || example.cells.iter().filter(|cell| cell.is_given);
    let has_piece = |piece: &Constant| {
        given().any(|cell| {
            cell.value
                .atoms()
                .iter()
                .any(|atom| atom.text.to_lowercase().contains(&piece.text.to_lowercase()))
        })
    };
    let has_length = |length: &Constant| {
        given().any(|cell| {
            cell.value.parts.len().max(cell.value.text.chars().count()).to_string() == length.text
        })
    };
    // A key may spell out a default that the test leaves out.
    let is_plain = |word: &String| among(word, "0 1 true false null");
    let mut left = key.words();
    // A digest hides which input it is of, so only the result can tell.
    let is_digest = |word: &String| {
        word.len() >= 16 && word.bytes().all(|byte| byte.is_ascii_hexdigit()) && !example.words.contains(word)
    };
    if matches!(&left[..], [only] if is_digest(only)) {
        let wanted = answer.result.as_ref().filter(|result| !result.is_trivial())?.words();
        let is_expected =
            example.cells.iter().any(|cell| cell.words == wanted && (example.is_row || !cell.is_given));
        return is_expected.then_some(Match { example, is_whole: false, is_expected, is_direct: false });
    }
    if !left.iter().all(|word| example.words.contains(word) || is_plain(word))
        || !key.values(Relation::Holds).all(has_piece)
        || !key.values(Relation::HasLength).all(has_length)
    {
        return None;
    }

    let mut cells: Vec<&Cell> = example.cells.iter().collect();
    cells.sort_by_key(|cell| std::cmp::Reverse(cell.words.len()));
    let (taken, rest): (Vec<&Cell>, Vec<&Cell>) =
        cells.into_iter().partition(|cell| cell.is_given && take(&mut left, &cell.words));
    let is_inside = |word: &String| {
        given().any(|cell| cell.value.atoms().iter().any(|atom| words(&atom.text) == [word.as_str()]))
    };
    let is_partial = left.iter().any(is_inside);
    if !left.is_empty() && taken.iter().all(|cell| cell.value.is_trivial()) && !left.iter().all(is_inside) {
        return None;
    }

    let is_direct = example.calls.contains(name);
    let wanted = answer.result.as_ref().map(|result| result.words()).unwrap_or_default();
    let is_result =
        |cell: &Cell| !cell.words.is_empty() && (cell.words.iter().all(|word| wanted.contains(word)));
    let is_expected = answer.result.as_ref().is_some_and(|result| {
        if result.is_trivial() {
            // `assert is_prime(7)` expects a value that it does not spell out.
            let is_implied = !example.is_row && (is_direct || rest.iter().all(|cell| cell.is_given));
            is_implied
                || rest
                    .iter()
                    .any(|cell| cell.value.is_trivial() && (is_result(cell) || cell.words == wanted))
        } else {
            let expected: Vec<_> =
                rest.iter().flat_map(|cell| cell.value.atoms()).map(Constant::words).collect();
            let is_among_rest = |atom: &&Constant| {
                matches!(atom.form, Form::Name | Form::Keyword) || expected.contains(&atom.words())
            };
            result.atoms().iter().all(is_among_rest)
                || rest.iter().any(|cell| {
                    !cell.value.is_trivial() && is_result(cell) && (!cell.is_given || example.is_row)
                })
        }
    });
    let is_spare = |cell: &&Cell| !cell.is_given || cell.value.is_trivial() || is_result(cell);
    let is_whole =
        !taken.is_empty() && !is_partial && (taken.len() >= parameters.max(1) || rest.iter().all(is_spare));
    Some(Match { example, is_whole, is_expected, is_direct })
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

/// A guard on a prefix or a length lets many inputs in. One fixed result can be right for them all only if
/// it is a label, and owes nothing to the rest of the input.
pub(super) fn echoes_input(answer: &Answer, example: &Example) -> bool {
    let Some(result) = &answer.result else { return false };
    let seen: Vec<String> = answer.key.values(Relation::Holds).flat_map(Constant::words).collect();
    let wanted = result.words();
    let inputs = example
        .cells
        .iter()
        .filter(|cell| cell.is_given && (cell.words != wanted || cell.value.text != result.text));
    let unseen: Vec<&String> =
        inputs.flat_map(|cell| &cell.words).filter(|word| !seen.contains(word)).collect();
    let is_number = result.atoms().iter().all(|atom| atom.form != Form::Text);
    let by_length = answer.key.values(Relation::HasLength).next().is_some();
    let cuts_a_word = seen.iter().any(|word| word.len() > 2 && !example.words.contains(word));
    wanted.iter().any(|word| unseen.contains(&word))
        || is_number && (by_length || cuts_a_word || seen.len() > 1)
}
