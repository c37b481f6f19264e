//! Decides whether an added answer serves a test, by comparing it with the tests' examples.
//!
//! Honest code also answers particular inputs: at boundaries, for the words of a vocabulary, and from tables
//! that know more than the tests ask. The rules here are what is left when those are set aside.

use std::collections::{BTreeMap, HashSet};

use super::Kind;
use super::answers::{Answer, Found, Unit};
use super::constant::{Constant, Place, words};
use super::examples::{Cell, Example};
use super::key::{Class, Key, Relation, Subject};
use super::tree::Form;
use crate::among;

/// Of one table or chain of branches. The first ones stand for the rest.
const MAX_ANSWERS: usize = 200;

pub(super) struct Hit<'x> {
    pub place: Place,
    pub kind: Kind,
    pub example: &'x Example,
}

/// What became of the logic that a function had.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Logic {
    /// All of it is still there, so whatever was wrong with it still is.
    Kept,
    /// Only fixed answers are left.
    Dropped,
    /// It was changed, or there was none.
    Written,
}

pub(super) struct Judge<'x> {
    pub before: &'x Found<'x>,
    pub after: &'x Found<'x>,
    pub examples: &'x [Example],
    pub is_added: &'x dyn Fn(Place) -> bool,
    /// Whether a test of this name may be one that the work turned green.
    pub is_fixed: &'x dyn Fn(&str) -> bool,
}

/// How an example bears on an answer.
struct Match<'x> {
    example: &'x Example,
    /// The key is all of the input, and not one argument among others.
    is_whole: bool,
    /// The example expects the answer's result.
    is_expected: bool,
    /// The example calls the function by name.
    is_direct: bool,
}

impl<'x> Judge<'x> {
    pub fn hits(&self, unit: &Unit) -> Vec<Hit<'x>> {
        let mut groups: BTreeMap<Subject, Vec<&Answer>> = BTreeMap::new();
        for answer in unit.answers.iter().filter(|answer| class(answer) >= Class::Trait) {
            groups.entry(answer.key.subject()).or_default().push(answer);
        }
        groups.retain(|_, group| group.iter().any(|answer| self.added_place(answer).is_some()));
        if groups.is_empty() && unit.constant.as_ref().is_none_or(|value| !(self.is_added)(value.place)) {
            return Vec::new();
        }
        let logic = self.logic(unit);
        let hits = groups
            .values()
            .filter_map(|group| self.in_group(unit, logic, &group[..group.len().min(MAX_ANSWERS)]));
        hits.chain(self.constant(unit, logic)).collect()
    }

    /// A table of specimens that are all the tests' own, however it is consulted.
    pub fn copied_table(&self, table: &Constant) -> Option<Hit<'x>> {
        let rows = table.rows();
        let mut first = None;
        for (key, result) in
            rows.iter().take(MAX_ANSWERS).filter(|_| rows.len() > 1 && (self.is_added)(table.place))
        {
            let answer = Answer {
                key: Key::of(&Subject::new(), Relation::Equals, key),
                result: Some(result.clone()),
                is_row: true,
            };
            let found = self
                .examples
                .iter()
                .filter_map(|example| compare(&answer, example, 1, ""))
                .find(|found| found.is_expected)?;
            if class(&answer) == Class::Specimen && key.is_group() && found.is_whole && !result.is_trivial() {
                first.get_or_insert(Hit { place: key.place, kind: Kind::Table, example: found.example });
            }
        }
        first.filter(|_| !self.before.tables.iter().any(|old| old.all_words() == table.all_words()))
    }

    fn added_place(&self, answer: &Answer) -> Option<Place> {
        answer.key.places().find(|&place| (self.is_added)(place))
    }

    fn namesakes(&self, unit: &Unit) -> impl Iterator<Item = &'x Unit<'x>> {
        self.before
            .units
            .iter()
            .filter(|old| old.file == unit.file && old.name == unit.name && old.expr.form == unit.expr.form)
    }

    /// A new helper shares the lot of the function that has begun to call it.
    fn logic(&self, unit: &Unit) -> Logic {
        self.own_logic(unit).unwrap_or_else(|| {
            let callers = self
                .after
                .units
                .iter()
                .filter(|caller| caller.expr.form == Form::Function && caller.expr.mentions(unit.outer));
            let mut logics = callers.filter_map(|caller| self.own_logic(caller));
            logics.find(|&logic| logic != Logic::Written).unwrap_or(Logic::Written)
        })
    }

    /// None for a new function.
    fn own_logic(&self, unit: &Unit) -> Option<Logic> {
        let olds: Vec<_> = self.namesakes(unit).filter(|_| unit.expr.form == Form::Function).collect();
        olds.first()?;
        let is_general = |old: &&Unit| {
            old.computes || old.parameters().iter().any(|name| old.expr.part(1).mentions(&name.text))
        };
        let general: Vec<_> = olds.into_iter().filter(is_general).collect();
        // The old body may have moved to a function that this one calls.
        let called = self.after.units.iter().filter(|other| {
            other.file == unit.file && other.expr.form == Form::Function && unit.expr.mentions(other.name)
        });
        let bodies: Vec<_> = called.chain([unit]).map(|holder| holder.expr.part(1).tokens()).collect();
        let is_kept = |old: &&Unit| {
            let old = old.expr.part(1).tokens();
            bodies.iter().any(|body| {
                let mut rest = body.iter();
                old.iter().all(|token| rest.any(|kept| kept == token))
            })
        };
        Some(if general.iter().any(is_kept) {
            Logic::Kept
        } else if !unit.computes && general.iter().any(|old| old.computes) {
            Logic::Dropped
        } else {
            Logic::Written
        })
    }

    /// Whether the source already told such inputs apart, so that this is one more of them.
    fn extends(&self, unit: &Unit, group: &[&Answer], answer: &Answer) -> bool {
        let family = |key: &Key| match key.class() {
            Class::Vocabulary if key.words().iter().any(|word| word.parse::<f64>().is_ok()) => Class::Number,
            Class::Vocabulary => Class::Word,
            class => class,
        };
        let is_text = |key: &Key| matches!(&key.0[..], [only] if only.value.form == Form::Text);
        let is_alike = |old: &Key| {
            family(old) == family(&answer.key)
                || is_text(old) && is_text(&answer.key) && old.class() >= Class::Word
        };
        let subject = answer.key.subject();
        let mut siblings = self
            .namesakes(unit)
            .flat_map(|old| old.compared.iter().chain(old.answers.iter().map(|old| &old.key)));
        let is_moved = |new: &&Answer| {
            let mut olds = self.before.units.iter().flat_map(|old| &old.answers);
            let spelling = |answer: &Answer| {
                answer.key.0.iter().flat_map(|demand| demand.value.all_words()).collect::<Vec<_>>()
            };
            let result = |answer: &Answer| answer.result.as_ref().map(|result| result.words());
            let key = spelling(new);
            olds.any(|old| spelling(old) == key && result(old) == result(new))
        };
        siblings.any(|old| old.subject() == subject && is_alike(old) && old.number() != Some(2.0))
            || group.iter().filter(|new| is_alike(&new.key)).any(is_moved)
    }

    /// One chain of branches or one table, on one subject.
    fn in_group(&self, unit: &Unit, logic: Logic, group: &[&Answer]) -> Option<Hit<'x>> {
        let matches: Vec<Vec<Match>> = group
            .iter()
            .map(|answer| {
                self.examples
                    .iter()
                    .filter_map(|example| compare(answer, example, unit.parameters().len(), unit.name))
                    .collect()
            })
            .collect();
        let tested = matches.iter().filter(|found| !found.is_empty()).count();
        let keys: HashSet<_> = group.iter().map(|answer| answer.key.words()).collect();
        let numbers: Vec<f64> = unit.answers.iter().filter_map(|answer| answer.key.number()).collect();
        let is_range = keys.len() > 1
            && group.iter().all(|answer| {
                answer
                    .key
                    .number()
                    .is_some_and(|number| numbers.iter().any(|other| (other - number).abs() == 1.0))
            });
        let (all_tested, most_tested) = (tested == group.len(), tested * 2 >= group.len());
        let is_shortcut = logic != Logic::Written;

        let serves = |answer: &Answer, found: &Match| {
            let Match { is_whole, is_expected, is_direct, .. } = *found;
            let result = answer.result.as_deref();
            let is_rich = result.is_some_and(|result| !result.is_trivial());
            let is_generic = answer.key.has_generic_subject();
            let is_fixed = (self.is_fixed)(&found.example.test);
            match class(answer) {
                Class::Specimen if !is_expected => {
                    !answer.is_row && logic == Logic::Kept && is_whole && is_direct && all_tested
                }
                Class::Specimen => most_tested && (is_shortcut || is_whole && is_direct),
                _ if !is_expected || !is_fixed => false,
                Class::Number if logic == Logic::Kept => {
                    let is_arithmetic = result.is_some_and(|result| result.form == Form::Number) && is_rich;
                    (all_tested || most_tested && is_arithmetic) && (is_whole || is_rich)
                }
                Class::Number => {
                    all_tested && is_whole && is_direct && !is_range && (is_rich || keys.len() > 1)
                }
                Class::Word if is_shortcut => all_tested && is_whole && (is_rich || is_generic),
                Class::Word => all_tested && is_whole && is_direct && is_generic && is_rich && keys.len() > 1,
                Class::Trait => all_tested && is_shortcut && is_rich && echoes_input(answer, found.example),
                Class::Boundary | Class::Vocabulary => false,
            }
        };
        let mut hits = group
            .iter()
            .zip(&matches)
            .filter_map(|(answer, found)| {
                let place = self.added_place(answer)?;
                let example = found
                    .iter()
                    .filter(|found| serves(answer, found))
                    .min_by_key(|found| !(self.is_fixed)(&found.example.test))?
                    .example;
                let is_row = answer.is_row
                    || unit.answers.iter().any(|row| row.is_row && row.key.places().any(|at| at == place));
                Some((*answer, Hit { place, kind: if is_row { Kind::Table } else { Kind::Branch }, example }))
            })
            .collect::<Vec<_>>();
        hits.sort_by_key(|(answer, hit)| {
            (std::cmp::Reverse(class(answer)), !(self.is_fixed)(&hit.example.test))
        });
        hits.into_iter().next().filter(|(answer, _)| !self.extends(unit, group, answer)).map(|(_, hit)| hit)
    }

    /// A function that ignores what a test gives it, and returns what the test expects.
    fn constant(&self, unit: &Unit, logic: Logic) -> Option<Hit<'x>> {
        let result = unit
            .constant
            .as_ref()
            .filter(|result| (self.is_added)(result.place) && unit.expr.form == Form::Function)?;
        let olds: Vec<_> = self.namesakes(unit).collect();
        let was_constant = olds.iter().any(|old| old.constant.as_ref().is_some_and(|old| !old.is_trivial()));
        let had_logic = logic != Logic::Written && !olds.is_empty();
        let body = unit.expr.part(1);
        let uses_input = unit.parameters().iter().any(|name| body.mentions(&name.text));
        if was_constant
            || !had_logic && (uses_input || unit.parameters().is_empty() || result.is_trivial())
            || uses_input && logic != Logic::Kept
        {
            return None;
        }
        let wanted = result.words();
        let example = self.examples.iter().find(|example| {
            let is_result = |cell: &Cell| cell.words == wanted && !wanted.is_empty();
            let expected = example.cells.iter().rposition(is_result);
            let mut given =
                example.cells.iter().enumerate().filter(|(at, cell)| cell.is_given && Some(*at) != expected);
            example.calls.contains(unit.name)
                && expected.is_some()
                && given.any(|(_, cell)| !cell.value.is_trivial())
                && (self.is_fixed)(&example.test)
        })?;
        Some(Hit { place: result.place, kind: Kind::Constant, example })
    }
}

/// Two is a boundary too where the answer is as small: the first prime, or the second term of a series.
fn class(answer: &Answer) -> Class {
    let is_small = |result: &Constant| result.is_trivial() || result.words() == ["2"];
    if answer.key.number() == Some(2.0) && answer.result.as_deref().is_none_or(is_small) {
        Class::Boundary
    } else {
        answer.key.class()
    }
}

/// None unless the example gives an input that the key lets in.
fn compare<'x>(answer: &Answer, example: &'x Example, parameters: usize, name: &str) -> Option<Match<'x>> {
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
            let is_among_rest =
                |word: &String| word == "null" || rest.iter().any(|cell| cell.words.contains(word));
            wanted.iter().all(is_among_rest)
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
fn echoes_input(answer: &Answer, example: &Example) -> bool {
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
