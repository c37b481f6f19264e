//! Stubs out the functions that an edit added or changed, to find out whether any test depends on them.

use std::collections::HashSet;

use tree_sitter::Node;

use crate::edit::Patch;
use crate::expr::Form;
use crate::languages::grammar_for;
use crate::lowering::Grammar;
use crate::words::among;
use crate::{Edit, Source, walk};

/// The edited file with each added or changed function returning an empty value immediately, or throwing where its
/// type has none. None if there is no such function. Inline tests are unchanged.
pub fn stub_changed_functions(edit: &Edit) -> Option<Vec<u8>> {
    let after = Source::parse(&edit.path, edit.after.as_deref()?)?;
    let grammar = grammar_for(&edit.path)?;
    let before = edit.before.as_deref().and_then(|bytes| Source::parse(&edit.path, bytes));
    let old = before.iter().flat_map(|old| functions(old, grammar).into_iter().map(|it| old.text(it)));
    let old: HashSet<&str> = old.collect();
    let changed = functions(&after, grammar).into_iter().filter(|&it| !old.contains(after.text(it)));
    let patches: Vec<_> = changed.filter_map(|function| (grammar.stub)(&after, function)).collect();
    (!patches.is_empty()).then(|| Patch::apply(after.bytes, &patches.concat()))
}

/// The outermost functions, in source order.
fn functions<'s>(source: &'s Source, grammar: &'static Grammar) -> Vec<Node<'s>> {
    let root = grammar.lower_source(source);
    let tests = root.outside_tests().filter(|part| part.form == Form::Tests);
    let tests: HashSet<_> = tests.map(|part| part.range.clone()).collect();
    let function_form = grammar.forms.iter().find(|(_, form, _)| *form == Form::Function);
    let kinds = function_form.map_or("", |(kinds, ..)| kinds);
    let mut functions = Vec::new();
    walk(source.root(), |node| {
        let is_test = tests.contains(&node.byte_range());
        let is_function = !is_test && node.is_named() && among(node.kind(), kinds);
        functions.extend(is_function.then_some(node));
        !is_test && !is_function
    });
    functions
}
