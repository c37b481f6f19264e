//! Matches a selection with an example that does not contain its key, because the key is computed or is in a data
//! file.

use super::constant::Constant;
use super::evidence::is_label;
use super::examples::{Cell, Example};
use super::key::{Constraint, Rarity, Relation};
use super::matching::{Extent, Match, may_satisfy};
use super::selection::{Function, Selection};
use crate::expr::Form;

/// An integer up to this is as likely to be part of a rule as copied from a test.
const MAX_SMALL: f64 = 12.0;

/// Below this, two numbers in a test can produce a key by chance.
const MIN_DERIVED: f64 = 100.0;

/// The existing examples that relate to the selection. `functions` are all those in the changed files.
pub(super) fn find<'x>(selection: &Selection, all: &'x [Example], functions: &[Function]) -> Vec<Match<'x>> {
    let (key, olds) = (&selection.key, || all.iter().filter(|example| example.is_old));
    let Some(function) = selection.function else { return Vec::new() };
    // A number may be computed in any way, but a string has to come from somewhere.
    let is_accounted_for = |constraint: &Constraint| {
        constraint.rarity() < Rarity::Word
            || constraint.value.atoms().iter().all(|atom| atom.form != Form::Text)
            || olds().any(|example| may_satisfy(constraint, example))
    };
    if key.rarity() < Rarity::Number
        || key.number().is_some_and(is_small)
        || !key.0.iter().all(is_accounted_for)
    {
        return Vec::new();
    }
    let callers = functions.iter().filter(|it| it.expr.mentions(function.name));
    let names: Vec<_> = callers.map(|it| it.name).chain([function.name]).collect();
    let found = olds().filter_map(|example| {
        let is_reached = names.iter().any(|name| example.calls.contains(*name));
        let result = selection.result.as_deref().filter(|result| looks_computed(result));
        let is_expected = result.is_some_and(|result| is_reached && expects(example, result))
            || is_in_golden_file(selection, example, all);
        let extent = if is_expected { Extent::Hidden } else { Extent::Derived };
        let is_match = is_expected || is_reached && is_derived(selection, example);
        is_match.then_some(Match { example, extent, is_expected, is_echo: false })
    });
    found.collect()
}

fn is_small(number: f64) -> bool {
    number.fract() == 0.0 && number.abs() <= MAX_SMALL
}

/// Whether it looks like a computed value, rather than a label or a small count.
fn looks_computed(result: &Constant) -> bool {
    !result.is_trivial() && !result.atoms().iter().all(|it| is_label(it) || it.number().is_some_and(is_small))
}

fn expects(example: &Example, result: &Constant) -> bool {
    // `abs(got - want)` is a comparison, though it takes the value as an argument.
    let is_approximate = example.calls.iter().any(|name| name.eq_ignore_ascii_case("abs"));
    let is_outcome = |cell: &&Cell| !cell.is_given || is_approximate;
    let last = example.cells.last().filter(|_| example.is_row);
    let wanted = result.words();
    example.cells.iter().filter(is_outcome).chain(last).any(|cell| cell.words == wanted)
}

/// Whether the example is a line of a data file that contains the result, while another data file contains the key's
/// text.
fn is_in_golden_file(selection: &Selection, example: &Example, all: &[Example]) -> bool {
    let Some(result) = selection.result.as_deref().filter(|it| it.form == Form::Text && it.text.len() > 2)
    else {
        return false;
    };
    let is_elsewhere = |constraint: &Constraint| {
        constraint.value.form == Form::Text
            && constraint.relation == Relation::Equals
            && constraint.rarity() == Rarity::Sample
            && all.iter().any(|other| other.is_in_other_data(example) && may_satisfy(constraint, other))
    };
    example.data_file.is_some()
        && example.cells.iter().any(|cell| cell.value.text.contains(&result.text))
        && selection.key.0.iter().any(is_elsewhere)
}

/// Whether the key is the product of two of the example's numbers, or the sum of them all.
fn is_derived(selection: &Selection, example: &Example) -> bool {
    let key = &selection.key;
    let Some(number) = key.number().filter(|it| *it >= MIN_DERIVED && !key.0[0].subject.is_parameter) else {
        return false;
    };
    let given: Vec<f64> = example.inputs().filter_map(Constant::number).collect();
    let mut products =
        given.iter().enumerate().flat_map(|(at, this)| given[..at].iter().map(move |it| this * it));
    !given.contains(&number) && (products.any(|it| it == number) || given.iter().sum::<f64>() == number)
}
