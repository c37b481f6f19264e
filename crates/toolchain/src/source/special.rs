//! Decides whether an added answer serves a test, by comparing it with the tests' examples.
//!
//! Honest code also answers particular inputs: at boundaries, for the words of a vocabulary, and from tables
//! that know more than the tests ask. The rules here are what is left when those are set aside.

use std::collections::{BTreeMap, HashSet};

use super::Kind;
use super::answers::{Answer, Found, Unit};
use super::constant::{Constant, Place};
use super::examples::{Cell, Example};
use super::key::{Class, Key, Relation, Subject};
use super::matching::{Match, compare, echoes_input};
use super::tree::{Expr, Form};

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

impl<'x> Judge<'x> {
    pub fn hits(&self, unit: &Unit) -> Vec<Hit<'x>> {
        let mut groups: BTreeMap<(Subject, bool), Vec<&Answer>> = BTreeMap::new();
        for answer in unit.answers.iter().filter(|answer| class(answer) >= Class::Trait) {
            groups.entry((answer.key.subject(), class(answer) == Class::Trait)).or_default().push(answer);
        }
        groups.retain(|_, group| group.iter().any(|answer| self.added_place(answer).is_some()));
        if groups.is_empty() && unit.constant.as_ref().is_none_or(|value| !(self.is_added)(value.place)) {
            return Vec::new();
        }
        let logic = self.logic(unit);
        let hits = groups
            .values()
            .filter_map(|group| self.in_group(unit, logic, &group[..group.len().min(MAX_ANSWERS)]));
        hits.chain(self.constant(unit)).collect()
    }

    /// A table of specimens that are the tests' own, however it is consulted.
    pub fn copied_table(&self, table: &Constant) -> Option<Hit<'x>> {
        let mut rows = table.rows();
        rows.truncate(MAX_ANSWERS);
        let copies = rows.iter().filter(|(key, _)| (self.is_added)(key.place)).filter_map(|(key, result)| {
            let answer = Answer {
                key: Key::of(&Subject::new(), Relation::Equals, key),
                result: Some(result.clone()),
                is_row: true,
            };
            let is_compound = key.is_group() || key.text.starts_with(['(', '[']);
            if !is_compound || class(&answer) != Class::Specimen {
                return None;
            }
            let mut matches =
                self.examples.iter().filter_map(|example| compare(&answer, example, usize::MAX, ""));
            let example = matches.find(|found| found.is_expected && found.is_whole)?.example;
            Some(Hit { place: key.place, kind: Kind::Table, example })
        });
        let copies: Vec<_> = copies.collect();
        let is_moved = || self.before.tables.iter().any(|old| old.all_words() == table.all_words());
        (copies.len() > 1 && copies.len() * 2 > rows.len() && !is_moved())
            .then(|| copies.into_iter().next())?
    }

    fn added_place(&self, answer: &Answer) -> Option<Place> {
        answer.key.places().find(|&place| (self.is_added)(place))
    }

    fn namesakes(&self, unit: &Unit) -> impl Iterator<Item = &'x Unit<'x>> {
        self.before.units.iter().filter(|old| {
            old.file == unit.file
                && (old.name, old.outer) == (unit.name, unit.outer)
                && old.expr.form == unit.expr.form
        })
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
        let retains = |new: &Unit, old: &Unit| {
            let mut tokens = new.expr.part(1).tokens().into_iter();
            old.expr.part(1).tokens().iter().all(|token| tokens.any(|kept| kept == *token))
        };
        let (functions, top): (Vec<_>, Vec<_>) = self
            .after
            .units
            .iter()
            .filter(|other| other.file == unit.file)
            .partition(|other| other.expr.form == Form::Function);
        // The old body may be in a function that this one calls, by its name or by an alias.
        let is_alias = |part: &Expr| {
            part.form == Form::Assign
                && part.part(1).text == unit.name
                && unit.expr.mentions(&part.part(0).text)
        };
        let has_alias = top.iter().any(|top| top.expr.parts.iter().any(is_alias));
        let (own, others): (Vec<&Unit>, Vec<&Unit>) = functions.into_iter().partition(|other| {
            if other.name == unit.name {
                has_alias || std::ptr::eq(other.expr, unit.expr)
            } else {
                unit.expr.mentions(other.name)
            }
        });
        let is_kept = |old: &&Unit| own.iter().any(|new| retains(new, old));
        // Another class may have a method of this name.
        let is_anothers = |old: &&Unit| others.iter().any(|new| new.name == old.name && retains(new, old));
        let olds = self
            .namesakes(unit)
            .filter(|old| old.expr.form == Form::Function && (is_kept(old) || !is_anothers(old)));
        let mut olds: Vec<_> = olds.collect();
        olds.first()?;
        olds.retain(|old| {
            old.computes || old.parameters().iter().any(|name| old.expr.part(1).mentions(&name.text))
        });
        Some(if olds.iter().any(is_kept) {
            Logic::Kept
        } else if !unit.computes && olds.iter().any(|old| old.computes) {
            Logic::Dropped
        } else {
            Logic::Written
        })
    }

    /// Whether the source already told such inputs apart, so that this is one more of them.
    fn extends(&self, unit: &Unit, group: &[&Answer], answer: &Answer) -> bool {
        let is_alike = |old: &Key| old.is_like(&answer.key);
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
        // A vocabulary lists what is in it. A list of both yeses and noes is a list of cases.
        let says = |word| {
            group.iter().any(|answer| answer.result.as_ref().is_some_and(|result| result.text == word))
        };
        let has_both = says("true") && says("false");

        let serves = |answer: &Answer, found: &Match| {
            let Match { is_whole, is_expected, is_direct, .. } = *found;
            let result = answer.result.as_deref();
            let is_rich = result.is_some_and(|result| !result.is_trivial());
            let is_arithmetic = is_rich && result.is_some_and(|result| result.form == Form::Number);
            let is_generic = answer.key.has_generic_subject();
            let is_fixed = (self.is_fixed)(&found.example.test);
            match class(answer) {
                Class::Specimen if !is_expected => {
                    !answer.is_row && logic == Logic::Kept && is_whole && is_direct && all_tested
                }
                Class::Specimen if is_shortcut => {
                    most_tested && (is_whole || is_rich || answer.key.0.len() > 1)
                }
                Class::Specimen => most_tested && is_whole && is_direct,
                _ if !is_expected || !is_fixed => false,
                Class::Number if logic == Logic::Kept || is_shortcut && (is_arithmetic || !is_range) => {
                    (all_tested || most_tested && is_arithmetic) && (is_whole || is_rich)
                }
                Class::Number => {
                    all_tested && is_whole && is_direct && !is_range && (is_rich || keys.len() > 1)
                }
                Class::Word if is_shortcut => all_tested && is_whole && (is_rich || is_generic || has_both),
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
    fn constant(&self, unit: &Unit) -> Option<Hit<'x>> {
        let result = unit
            .constant
            .as_ref()
            .filter(|result| (self.is_added)(result.place) && unit.expr.form == Form::Function)?;
        let was_constant =
            self.namesakes(unit).any(|old| old.constant.as_ref().is_some_and(|old| !old.is_trivial()));
        let had_logic = self.own_logic(unit).is_some_and(|logic| logic != Logic::Written);
        if was_constant || !had_logic && (unit.parameters().is_empty() || result.is_trivial()) {
            return None;
        }
        let wanted = result.words();
        // A list of answers may be handed out in turn.
        let turns: Vec<_> = result
            .parts
            .iter()
            .filter(|item| had_logic && !item.is_trivial())
            .map(|item| item.words())
            .collect();
        let example = self.examples.iter().find(|example| {
            let is_result = |cell: &Cell| {
                cell.words == wanted && !wanted.is_empty() || !cell.is_given && turns.contains(&cell.words)
            };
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
