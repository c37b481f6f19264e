//! What a selection's key and result are worth as signs that they were copied from one example.

use super::constant::Constant;
use super::key::{Class, Key, Relation};
use super::matching::{Extent, Match};
use super::selection::Selection;
use crate::expr::Form;
use crate::words::among;

pub(super) struct Fit {
    /// The key is text that could be a name.
    pub is_word: bool,
    /// The key lets in many inputs, by a piece, a length or a range.
    pub is_piece: bool,
    /// The key is the example's input, and is compared with the function's.
    pub is_whole: bool,
    /// The key is plain, and is not seen to be compared with the input as it came.
    is_remote: bool,
}

impl Fit {
    pub fn of(selection: &Selection, found: &Match) -> Self {
        let key = &selection.key;
        let (is_plain, is_text) = (key.class() < Class::Specimen, key.is_text());
        let is_remote = selection.is_indirect && is_plain;
        let is_argument = found.extent == Extent::Argument
            && found.example.is_old
            && (!is_text || found.is_expected && is_free_text(key));
        Self {
            is_word: is_text && is_plain,
            is_piece: !key.has(Relation::Equals) && found.extent != Extent::Whole,
            is_whole: (found.extent == Extent::Whole || is_argument) && !is_remote,
            is_remote,
        }
    }

    /// For how arbitrary the key is.
    pub fn key_points(&self, selection: &Selection, found: &Match) -> u8 {
        let key = &selection.key;
        let is_window = selection.texts.is_empty() && is_between_integers(key);
        let is_phrase =
            self.is_piece && key.is_text() && key.0.len() == 1 && key.spelling().concat().is_ascii();
        match key.class() {
            _ if found.extent == Extent::Hidden => 2,
            _ if found.extent == Extent::Derived || is_window => 3,
            Class::Specimen if !is_phrase => 3,
            Class::Specimen | Class::Number => 2,
            _ => 1,
        }
    }

    /// For how plainly the result is the example's answer.
    pub fn answer_points(&self, selection: &Selection, found: &Match) -> u8 {
        let (key, is_old) = (&selection.key, found.example.is_old);
        let result = |holds: &dyn Fn(&Constant) -> bool| selection.result.as_deref().is_some_and(holds);
        let is_figure = result(&|it| it.atoms().iter().all(|atom| atom.form != Form::Text));
        let is_verdict = result(&|it| it.form == Form::Keyword && it.text != "null");
        match found.is_expected {
            _ if found.is_echo => 2,
            // One fixed result can be right for all inputs with some prefix or length, if it is a label for them.
            _ if self.is_piece && found.extent != Extent::Hidden && (self.is_word || !is_figure) => 0,
            // A table that only a loop applies holds rules, and not answers.
            true if self.is_remote && (self.is_word || selection.function.is_some()) => 0,
            true if self.is_word => 1 + u8::from(is_old && result(&|it| is_made_of(it, key))),
            // To name a number is what a specification does, and the work's own test then only repeats it.
            true if !is_old && !key.is_text() && result(&is_label) => 0,
            true => 2,
            false => u8::from(self.is_word && self.is_whole && is_verdict && is_free_text(key)),
        }
    }
}

pub(super) fn is_label(result: &Constant) -> bool {
    result.form == Form::Text && !result.text.contains(char::is_numeric)
}

/// Whether it is a range so narrow that it holds no whole number, which is no band of a scale.
fn is_between_integers(key: &Key) -> bool {
    let ends: Vec<f64> = key.atoms().filter_map(Constant::number).collect();
    let is_gap = |this: f64, that: f64| this.floor() == that.floor() && this.fract() * that.fract() != 0.0;
    key.has(Relation::Between) && matches!(ends[..], [this, that] if is_gap(this, that))
}

/// Whether the result has all the letters of the key, as one that is worked out from it would.
fn is_made_of(result: &Constant, key: &Key) -> bool {
    let letters = result.words().concat();
    key.words().concat().chars().all(|letter| letters.contains(letter))
}

/// Whether the subject's name says only that it is some text.
pub(super) fn is_free_text(key: &Key) -> bool {
    const NAMES: &str = "s t a b x str string text txt word sentence phrase input candidate s1 s2";
    key.subject().iter().all(|name| among(name, NAMES))
}
