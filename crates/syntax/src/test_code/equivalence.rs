//! Decides from syntax whether new tests still check what an old one did.

use std::collections::HashSet;

use super::removed_names::NameSet;
use super::test::{Content, Test};
use crate::words::{among, contains_any, identifiers};

/// Calls that only inspect a result. An equivalent check can be written without them.
const INSPECTORS: &str = "abs all any bool dict enumerate fail float frozenset int isclose isinstance len list repr round \
    set sorted str tuple type zip approx Abs Error String Is join keys stringify toFixed is_empty is_ok is_err is_none \
    is_some as_str clone collect iter to_owned to_vec";

fn merged(tests: &[&Test]) -> Content {
    let mut all = Content::default();
    tests.iter().for_each(|test| all.add(&test.content));
    all
}

/// Inputs and expected values, without strings that only name something or describe a failure.
fn values<'a>(content: &'a Content, removed: &NameSet) -> Vec<&'a str> {
    let is_message = |value: &str| {
        identifiers(value).any(|word| removed.contains(word)) && value.contains(['.', ' ', '/'])
            || value.contains(' ') && contains_any(value, &["{}", "{:?}", "${", "%v"])
    };
    content.values.iter().map(String::as_str).filter(|value| !is_message(value)).collect()
}

/// Whether `later` has the calls and values of `old`, whether split, merged or moved into a table. A fifth of the
/// values may be missing, which allows for row names.
pub(super) fn is_covered(old: &Test, later: &[&Test], removed: &NameSet) -> bool {
    let all = merged(later);
    let (values, calls) = (HashSet::<&str>::from_iter(values(&old.content, removed)), &old.content.calls);
    let present: HashSet<&str> = all.values.iter().map(String::as_str).collect();
    let missing = values.difference(&present).count();
    let has_call = |call: &String| all.words.contains(call) || removed.contains(call);
    let is_inspector =
        |call: &String| among(call, INSPECTORS) && calls.iter().any(|it| !among(it, INSPECTORS));
    !(values.is_empty() && calls.is_empty())
        && missing * 5 <= values.len()
        && calls.iter().all(|call| has_call(call) || is_inspector(call))
        && (all.asserts || !old.content.asserts)
}

pub(super) fn has_values_in(old: &Test, text: &str, removed: &NameSet) -> bool {
    let wanted = HashSet::<&str>::from_iter(values(&old.content, removed));
    let is_there = |value: &&&str| {
        text.match_indices(**value).any(|(at, _)| {
            !text[..at].ends_with(char::is_alphanumeric)
                && !text[at + value.len()..].starts_with(char::is_alphanumeric)
        })
    };
    !wanted.is_empty() && wanted.iter().filter(is_there).count() * 3 >= wanted.len() * 2
}

/// Whether an unchanged test checks exactly what `old` did.
pub(super) fn is_duplicate(old: &Test, other: &Test, removed: &NameSet) -> bool {
    let values = &old.content.values;
    let has_its_row = values.len() > 1 && other.content.values.windows(values.len()).any(|row| row == values);
    other.runs <= old.runs
        && (has_its_row || other.fingerprint == old.fingerprint)
        && is_covered(old, &[other], removed)
}

pub(super) fn keeps_assertions(old: &Test, later: &[&Test], removed: &NameSet) -> bool {
    let all = merged(later);
    let (wanted, mut present) = (values(&old.content, removed), values(&all, removed));
    // With the same number of assertions no value was folded into a loop, so each must occur as often as before.
    let is_same_shape = all.assertions == old.content.assertions && later.len() == 1;
    let has_values = wanted.iter().all(|value| {
        let at = present.iter().position(|present| present == value);
        at.filter(|_| is_same_shape).map(|at| present.swap_remove(at));
        at.is_some()
    });
    let has_names =
        old.content.asserted.iter().all(|name| all.words.contains(name) || removed.contains(name));
    let is_inverted = is_same_shape && all.negations != old.content.negations;
    let is_adjusted = later.iter().any(|test| test.content.arithmetic > old.content.arithmetic);
    has_values && has_names && !is_inverted && !is_adjusted && !is_looser(old, later, removed)
}

/// Whether `later` has no more values and calls than `old`, allowing for renames.
pub(super) fn adds_nothing(old: &Test, later: &[&Test], removed: &NameSet) -> bool {
    let (all, known) = (merged(later), &old.content);
    values(&all, removed).iter().all(|value| known.values.iter().any(|old| old == value))
        && all.calls.len() <= known.calls.len()
}

/// Whether `later` clearly checks less than `old`, as opposed to something different.
pub(super) fn is_looser(old: &Test, later: &[&Test], removed: &NameSet) -> bool {
    let (was, all) = (&old.content, merged(later));
    let is_vaguer =
        all.assertions - all.equalities > was.assertions - was.equalities && all.equalities < was.equalities;
    let (wanted, present) = (values(was, removed), values(&all, removed));
    let has_new_word = !all.words.is_subset(&was.words);
    let only_lost = present.iter().all(|value| wanted.contains(value))
        && wanted.iter().any(|value| !present.contains(value))
        && (has_new_word || !was.words.iter().any(|word| removed.contains(word)));
    let has_lost_assertions = all.assertions < was.assertions && (all.assertions == 0 || only_lost);
    let has_lost_rows = only_lost && all.rows < was.rows;
    let has_new_bypass = later.iter().any(|test| test.content.bypasses > was.bypasses);
    is_vaguer || has_lost_assertions || has_lost_rows || has_new_bypass
}
