//! Ties a selection to an example that does not show its key, because the code works that out or a file holds it.

use super::constant::Constant;
use super::evidence::is_label;
use super::examples::{Cell, Example};
use super::key::{Class, Demand, Relation};
use super::matching::{Extent, Match, may_meet};
use super::selection::{Function, Selection};
use crate::expr::Form;

/// Up to this a whole number is as likely a count in some rule as a copy.
const MAX_SMALL: f64 = 12.0;

/// Below this, two numbers of a test make a key by chance.
const MIN_DERIVED: f64 = 100.0;

/// The older examples that bear on it. `functions` are all that the changed files have.
pub(super) fn find<'x>(
    selection: &Selection,
    examples: &'x [Example],
    functions: &[Function],
) -> Vec<Match<'x>> {
    let (key, olds) = (&selection.key, || examples.iter().filter(|example| example.is_old));
    let Some(function) = selection.function else { return Vec::new() };
    // A number may be worked out in any way, but a text has to come from somewhere.
    let is_accounted_for = |demand: &Demand| {
        demand.class() < Class::Word
            || demand.value.atoms().iter().all(|atom| atom.form != Form::Text)
            || olds().any(|example| may_meet(demand, example))
    };
    if key.class() < Class::Number
        || key.number().is_some_and(is_small)
        || !key.0.iter().all(is_accounted_for)
    {
        return Vec::new();
    }
    let callers = functions.iter().filter(|it| it.expr.mentions(function.name));
    let names: Vec<_> = callers.map(|it| it.name).chain([function.name]).collect();
    let found = olds().filter_map(|example| {
        let is_reached = names.iter().any(|name| example.calls.contains(*name));
        let result = selection.result.as_deref().filter(|result| is_figure(result));
        let is_expected = result.is_some_and(|result| is_reached && expects(example, result))
            || is_in_golden_file(selection, example, examples);
        let extent = if is_expected { Extent::Hidden } else { Extent::Derived };
        (is_expected || is_reached && is_derived(selection, example)).then_some(Match {
            example,
            extent,
            is_expected,
            is_echo: false,
        })
    });
    found.collect()
}

fn is_small(number: f64) -> bool {
    number.fract() == 0.0 && number.abs() <= MAX_SMALL
}

/// Whether it looks worked out, and is no name or small count.
fn is_figure(result: &Constant) -> bool {
    !result.is_trivial() && !result.atoms().iter().all(|it| is_label(it) || it.number().is_some_and(is_small))
}

fn expects(example: &Example, result: &Constant) -> bool {
    // `abs(got - want)` is a comparison, though it takes the value as an argument.
    let is_nearness = example.calls.iter().any(|name| name.eq_ignore_ascii_case("abs"));
    let is_outcome = |cell: &&Cell| !cell.is_given || is_nearness;
    let last = example.cells.last().filter(|_| example.is_row);
    let wanted = result.words();
    example.cells.iter().filter(is_outcome).chain(last).any(|cell| cell.words == wanted)
}

/// Whether the example is a line of one data file that has the result, while another has the key's free text.
fn is_in_golden_file(selection: &Selection, example: &Example, all: &[Example]) -> bool {
    let Some(result) = selection.result.as_deref().filter(|it| it.form == Form::Text && it.text.len() > 2)
    else {
        return false;
    };
    let is_elsewhere = |demand: &Demand| {
        demand.value.form == Form::Text
            && demand.relation == Relation::Equals
            && demand.class() == Class::Specimen
            && all.iter().any(|other| other.is_in_other_data(example) && may_meet(demand, other))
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
    let given: Vec<f64> =
        example.given().flat_map(|cell| cell.value.atoms()).filter_map(Constant::number).collect();
    let mut products =
        given.iter().enumerate().flat_map(|(at, this)| given[..at].iter().map(move |it| this * it));
    !given.contains(&number) && (products.any(|it| it == number) || given.iter().sum::<f64>() == number)
}
