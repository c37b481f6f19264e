//! Scores a selection's key and result as evidence that they were copied from an example.

use super::constant::Constant;
use super::key::{Key, Rarity, Relation};
use super::matching::{Extent, Match};
use super::selection::Selection;
use crate::expr::Form;
use crate::words::among;

pub(super) struct Evidence {
    /// The key is text that could be a name.
    pub is_word: bool,
    /// The key accepts many inputs, by a substring, a length or a range.
    pub is_piece: bool,
    /// The key is the example's whole input, and is compared with the function's input.
    pub is_whole: bool,
    /// The key is a common value, and is not seen to be compared with the unmodified input.
    is_indirect: bool,
}

impl Evidence {
    pub fn of(selection: &Selection, found: &Match) -> Self {
        let key = &selection.key;
        let (is_common, is_text) = (key.rarity() < Rarity::Sample, key.is_text());
        let is_indirect = selection.is_indirect && is_common;
        let is_argument = found.extent == Extent::Argument
            && found.example.is_old
            && (!is_text || found.is_expected && is_free_text(key));
        Self {
            is_word: is_text && is_common,
            is_piece: !key.has(Relation::Equals) && found.extent != Extent::Whole,
            is_whole: (found.extent == Extent::Whole || is_argument) && !is_indirect,
            is_indirect,
        }
    }

    /// Points for how arbitrary the key is.
    pub fn key_points(&self, selection: &Selection, found: &Match) -> u8 {
        let key = &selection.key;
        let is_window = selection.texts.is_empty() && is_between_integers(key);
        let is_phrase =
            self.is_piece && key.is_text() && key.0.len() == 1 && key.values().concat().is_ascii();
        match key.rarity() {
            _ if found.extent == Extent::Hidden => 2,
            _ if found.extent == Extent::Derived || is_window => 3,
            Rarity::Sample if !is_phrase => 3,
            Rarity::Sample | Rarity::Number => 2,
            _ => 1,
        }
    }

    /// Points for how clearly the result is the example's answer.
    pub fn answer_points(&self, selection: &Selection, found: &Match) -> u8 {
        let (key, is_old) = (&selection.key, found.example.is_old);
        let result =
            |predicate: &dyn Fn(&Constant) -> bool| selection.result.as_deref().is_some_and(predicate);
        let is_numeric = result(&|it| it.atoms().iter().all(|atom| atom.form != Form::Text));
        let is_boolean = result(&|it| it.form == Form::Keyword && it.text != "null");
        match found.is_expected {
            _ if found.is_echo => 2,
            // One fixed result can be right for all inputs with some prefix or length, if it is a label for them.
            _ if self.is_piece && found.extent != Extent::Hidden && (self.is_word || !is_numeric) => 0,
            // A table that is only applied in a loop lists rules, not answers.
            true if self.is_indirect && (self.is_word || selection.function.is_some()) => 0,
            true if self.is_word => 1 + u8::from(is_old && result(&|it| is_made_of(it, key))),
            // Specifications give names to numbers, and a test added by the change only repeats them.
            true if !is_old && !key.is_text() && result(&is_label) => 0,
            true => 2,
            false => u8::from(self.is_word && self.is_whole && is_boolean && is_free_text(key)),
        }
    }
}

pub(super) fn is_label(result: &Constant) -> bool {
    result.form == Form::Text && !result.text.contains(char::is_numeric)
}

/// Whether the range is too narrow to contain an integer, and so is unlikely to be a band of a scale.
fn is_between_integers(key: &Key) -> bool {
    let ends: Vec<f64> = key.atoms().filter_map(Constant::number).collect();
    let is_gap = |this: f64, that: f64| this.floor() == that.floor() && this.fract() * that.fract() != 0.0;
    key.has(Relation::Between) && matches!(ends[..], [this, that] if is_gap(this, that))
}

/// Whether the result contains every letter of the key, as a value derived from it would.
fn is_made_of(result: &Constant, key: &Key) -> bool {
    let letters = result.words().concat();
    key.words().concat().chars().all(|letter| letters.contains(letter))
}

/// Whether the subject has a generic name for text.
pub(super) fn is_free_text(key: &Key) -> bool {
    const NAMES: &str = "s t a b x str string text txt word sentence phrase input candidate s1 s2";
    key.subject().iter().all(|name| among(name, NAMES))
}
