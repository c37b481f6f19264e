//! The examples in a change's tests, and which of them the change itself added.

use std::collections::HashSet;
use std::rc::Rc;

use super::examples::{self, Example};
use super::read_data;
use crate::expr::{Expr, Form};
use crate::languages::{grammar_for, parse_expr};
use crate::test_files::is_test_file;
use crate::{Edit, Language, TestId};

pub(super) struct Suite<'s> {
    pub examples: Vec<Example>,
    /// The paths of the test files and their data.
    pub paths: Vec<&'s str>,
    pub defined_functions: HashSet<String>,
    /// The names of the tests that the change fixed. Empty unless the source of at least one was found.
    fixed: HashSet<&'s str>,
}

impl<'s> Suite<'s> {
    /// `olds` and `news` are the trees of `source_edits`, which may contain tests too.
    pub fn of(
        tests: &'s [(String, Vec<u8>)],
        test_edits: &[&Edit],
        source_edits: &[&Edit],
        [olds, news]: [&[Option<Expr>]; 2],
        fixed: &'s [TestId],
    ) -> Self {
        let tests: Vec<_> = tests.iter().filter(|(path, _)| is_test_file(path)).collect();
        let trees: Vec<_> = tests.iter().map(|(path, bytes)| parse_expr(path, bytes)).collect();
        let names = Rc::new(trees.iter().flatten().flat_map(examples::names).collect());
        let mut all = Vec::new();
        for (at, ((path, bytes), tree)) in tests.iter().zip(&trees).enumerate() {
            let mut own = in_test_file(path, bytes, tree.as_ref(), &names);
            let data_file = Language::of(path).is_none().then_some(at);
            own.iter_mut().for_each(|example| example.data_file = data_file);
            if let Some(edit) = test_edits.iter().find(|edit| edit.path == *path) {
                let before = edit.before.as_deref().unwrap_or_default();
                mark_new(&mut own, &in_test_file(path, before, parse_expr(path, before).as_ref(), &names));
            }
            all.append(&mut own);
        }
        for ((edit, old), new) in source_edits.iter().zip(olds).zip(news) {
            let mut own = in_source(&edit.path, edit.after.as_deref(), new.as_ref());
            mark_new(&mut own, &in_source(&edit.path, edit.before.as_deref(), old.as_ref()));
            all.append(&mut own);
        }
        let nodes = trees.iter().flatten().flat_map(|tree| tree.nodes(|_| true));
        let defined_functions =
            nodes.filter(|it| it.form == Form::Function).map(|it| it.text.clone()).collect();
        let fixed = fixed.iter().flat_map(|test| [Some(&test.name), test.case.as_ref()]).flatten();
        let mut fixed: HashSet<&str> = fixed.map(String::as_str).collect();
        if !all.iter().any(|example| fixed.contains(example.test.as_str())) {
            fixed.clear();
        }
        let paths = tests.iter().map(|(path, _)| path.as_str()).collect();
        Self { examples: all, paths, defined_functions, fixed }
    }

    /// Whether the example is known to be in a test that already passed before the change.
    pub fn passed_before(&self, example: &Example) -> bool {
        !self.fixed.is_empty() && example.is_in_test && !self.fixed.contains(example.test.as_str())
    }
}

fn in_test_file(path: &str, bytes: &[u8], tree: Option<&Expr>, names: &Rc<HashSet<String>>) -> Vec<Example> {
    if Language::of(path).is_some() {
        return tree.map(|root| examples::in_code(root, true)).unwrap_or_default();
    }
    let rows = read_data(path, bytes, 0).map(|data| examples::in_data(&data, names)).unwrap_or_default();
    [rows, examples::in_text(str::from_utf8(bytes).unwrap_or_default())].concat()
}

/// The examples in inline tests and documentation.
fn in_source(path: &str, bytes: Option<&[u8]>, tree: Option<&Expr>) -> Vec<Example> {
    let doc_examples = || {
        let code = grammar_for(path)?.doc_examples?(str::from_utf8(bytes?).ok()?);
        Some(examples::in_code(&parse_expr(path, code.as_bytes())?, true))
    };
    tree.map(|root| examples::in_code(root, false)).into_iter().chain(doc_examples()).flatten().collect()
}

fn mark_new(examples: &mut [Example], earlier: &[Example]) {
    let earlier: HashSet<_> = earlier.iter().map(Example::values).collect();
    for example in examples {
        example.is_old = earlier.contains(&example.values());
    }
}
