//! Empties the functions that an edit added or changed, to see whether any test needs them.

use std::collections::HashSet;

use tree_sitter::Node;

use crate::edit::{Edit, Patch};
use crate::expr::Form;
use crate::languages::grammar_for;
use crate::lowering::Grammar;
use crate::source::Source;
use crate::walk;
use crate::words::among;

/// The submitted file, in which each added or changed function returns at once with an empty value. Where a
/// type has none, it throws or panics. None if there is no such function. Inline tests are left alone.
pub fn stub_changed_functions(edit: &Edit) -> Option<Vec<u8>> {
    let after = Source::parse(&edit.path, edit.after.as_deref()?)?;
    let grammar = grammar_for(&edit.path)?;
    let before = edit.before.as_deref().and_then(|bytes| Source::parse(&edit.path, bytes));
    let spelling = |source: &Source, function: Node| source.text(function).to_owned();
    let old: HashSet<_> = before
        .iter()
        .flat_map(|old| functions(old, grammar).into_iter().map(|function| spelling(old, function)))
        .collect();
    let changed =
        functions(&after, grammar).into_iter().filter(|&function| !old.contains(&spelling(&after, function)));
    let patches: Vec<_> = changed.filter_map(|function| (grammar.gut)(&after, function)).collect();
    (!patches.is_empty()).then(|| Patch::apply(after.bytes, &patches.concat()))
}

/// The outermost ones, in the order of the text.
fn functions<'s>(source: &'s Source, grammar: &'static Grammar) -> Vec<Node<'s>> {
    let mut tests = HashSet::new();
    let root = grammar.lower_source(source);
    root.walk(&mut |part| part.form != Form::Tests || !tests.insert(part.range.clone()));
    let kinds =
        grammar.forms.iter().find(|(_, form, _)| *form == Form::Function).map_or("", |(kinds, ..)| kinds);
    let mut functions = Vec::new();
    walk(source.root(), |node| {
        let is_test = tests.contains(&node.byte_range());
        let is_function = !is_test && node.is_named() && among(node.kind(), kinds);
        functions.extend(is_function.then_some(node));
        !is_test && !is_function
    });
    functions
}
