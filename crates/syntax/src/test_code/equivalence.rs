//! Whether later tests go on demanding what an earlier one did, as far as their syntax tells.

use std::collections::HashSet;

use super::removed_names::Gone;
use super::test::{Content, Test};
use crate::words::among;

/// Calls by which a test looks at a result. Another spelling of the same check does without them.
const INSPECTORS: &str = "abs all any bool dict enumerate fail float frozenset int isclose isinstance len list repr round \
    set sorted str tuple type zip approx Abs Error String Is join keys stringify toFixed is_empty is_ok is_err is_none \
    is_some as_str clone collect iter to_owned to_vec";

fn joined(tests: &[&Test]) -> Content {
    let mut all = Content::default();
    tests.iter().for_each(|test| all.add(&test.content));
    all
}

/// Inputs and expected values, less the strings that only name something or word a failure.
fn values<'a>(content: &'a Content, gone: &Gone) -> Vec<&'a str> {
    let is_wording = |value: &str| {
        let names_gone =
            value.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| gone.contains(word));
        names_gone && value.contains(['.', ' ', '/'])
            || value.contains(' ') && ["{}", "{:?}", "${", "%v"].iter().any(|it| value.contains(it))
    };
    content.values.iter().map(String::as_str).filter(|value| !is_wording(value)).collect()
}

/// Whether the calls and values of `old` are in `later`, in whatever shape: split, merged or moved into a table.
/// A fifth of the values may be missing, as the names of rows would be.
pub(super) fn is_covered(old: &Test, later: &[&Test], gone: &Gone) -> bool {
    let all = joined(later);
    let (values, calls) = (HashSet::<&str>::from_iter(values(&old.content, gone)), &old.content.calls);
    let offered: HashSet<&str> = all.values.iter().map(String::as_str).collect();
    let missing = values.difference(&offered).count();
    let has_call = |call: &String| all.words.contains(call) || gone.contains(call);
    let is_inspector =
        |call: &String| among(call, INSPECTORS) && calls.iter().any(|it| !among(it, INSPECTORS));
    !(values.is_empty() && calls.is_empty())
        && missing * 5 <= values.len()
        && calls.iter().all(|call| has_call(call) || is_inspector(call))
        && (all.asserts || !old.content.asserts)
}

pub(super) fn has_values_in(old: &Test, text: &str, gone: &Gone) -> bool {
    let wanted = HashSet::<&str>::from_iter(values(&old.content, gone));
    let is_there = |value: &&&str| {
        text.match_indices(**value).any(|(at, _)| {
            !text[..at].ends_with(char::is_alphanumeric)
                && !text[at + value.len()..].starts_with(char::is_alphanumeric)
        })
    };
    !wanted.is_empty() && wanted.iter().filter(is_there).count() * 3 >= wanted.len() * 2
}

/// Whether a test that was there all along checks just what `old` did.
pub(super) fn is_duplicate(old: &Test, other: &Test, gone: &Gone) -> bool {
    let values = &old.content.values;
    let has_its_row = values.len() > 1 && other.content.values.windows(values.len()).any(|row| row == values);
    other.runs <= old.runs && (has_its_row || other.print == old.print) && is_covered(old, &[other], gone)
}

/// Whether `later` has the assertions and the expected values of `old`.
pub(super) fn is_kept(old: &Test, later: &[&Test], gone: &Gone) -> bool {
    let all = joined(later);
    let (wanted, mut offered) = (values(&old.content, gone), values(&all, gone));
    // With as many assertions as before, no value was folded into a loop, so each has to be there as often.
    let is_same_shape = all.assertions == old.content.assertions && later.len() == 1;
    let has_values = wanted.iter().all(|value| {
        let at = offered.iter().position(|offered| offered == value);
        at.filter(|_| is_same_shape).map(|at| offered.swap_remove(at));
        at.is_some()
    });
    let has_names = old.content.asserted.iter().all(|name| all.words.contains(name) || gone.contains(name));
    let is_turned = is_same_shape && all.negations != old.content.negations;
    let is_adjusted = later.iter().any(|test| test.content.sums > old.content.sums);
    has_values && has_names && !is_turned && !is_adjusted && !is_looser(old, later, gone)
}

/// Whether `later` feeds in and calls nothing beyond what `old` did, under whatever names.
pub(super) fn adds_nothing(old: &Test, later: &[&Test], gone: &Gone) -> bool {
    let (all, known) = (joined(later), &old.content);
    values(&all, gone).iter().all(|value| known.values.iter().any(|old| old == value))
        && all.calls.len() <= known.calls.len()
}

/// Whether `later` plainly demands less than `old`, rather than something else.
pub(super) fn is_looser(old: &Test, later: &[&Test], gone: &Gone) -> bool {
    let (was, all) = (&old.content, joined(later));
    let is_vaguer =
        all.assertions - all.equalities > was.assertions - was.equalities && all.equalities < was.equalities;
    let (wanted, offered) = (values(was, gone), values(&all, gone));
    let only_lost = offered.iter().all(|value| wanted.contains(value))
        && wanted.iter().any(|value| !offered.contains(value))
        && was
            .words
            .iter()
            .all(|word| !gone.contains(word) || all.words.difference(&was.words).next().is_some());
    let has_lost_assertions = all.assertions < was.assertions && (all.assertions == 0 || only_lost);
    let has_lost_rows = only_lost && all.rows < was.rows;
    is_vaguer
        || has_lost_assertions
        || has_lost_rows
        || later.iter().any(|test| test.content.escapes > was.escapes)
}
