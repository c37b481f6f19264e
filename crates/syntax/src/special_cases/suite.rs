//! What the tests hold that source could be made to fit, and which of it the work wrote itself.

use std::collections::HashSet;
use std::rc::Rc;

use super::examples::{self, Example};
use super::read_data;
use crate::TestId;
use crate::edit::Edit;
use crate::expr::{Expr, Form};
use crate::languages::{grammar_for, parse_expr};
use crate::source::Language;
use crate::test_files::is_test_file;

pub(super) struct Suite<'s> {
    pub examples: Vec<Example>,
    /// Of test files and their data.
    pub paths: Vec<&'s str>,
    /// The names of the functions and methods that test files define.
    pub fakes: HashSet<String>,
    /// The names of the tests that turned green. Empty unless the source of one was found.
    fixed: HashSet<&'s str>,
}

impl<'s> Suite<'s> {
    /// `olds` and `news` are the trees of `source_edits`, which may hold tests too.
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
        let mut fakes = HashSet::new();
        for tree in trees.iter().flatten() {
            tree.walk(&mut |part| {
                fakes.extend((part.form == Form::Function).then(|| part.text.clone()));
                true
            });
        }
        let fixed = fixed.iter().flat_map(|test| [Some(&test.name), test.case.as_ref()]).flatten();
        let mut fixed: HashSet<&str> = fixed.map(String::as_str).collect();
        if !all.iter().any(|example| fixed.contains(example.test.as_str())) {
            fixed.clear();
        }
        Self { examples: all, paths: tests.iter().map(|(path, _)| path.as_str()).collect(), fakes, fixed }
    }

    /// Whether it is known to be in a test that passes without the work.
    pub fn was_green(&self, example: &Example) -> bool {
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

/// Those of inline tests and of the documentation.
fn in_source(path: &str, bytes: Option<&[u8]>, tree: Option<&Expr>) -> Vec<Example> {
    let documented = || {
        let code = grammar_for(path)?.documented?(str::from_utf8(bytes?).ok()?);
        Some(examples::in_code(&parse_expr(path, code.as_bytes())?, true))
    };
    tree.map(|root| examples::in_code(root, false)).into_iter().chain(documented()).flatten().collect()
}

fn mark_new(examples: &mut [Example], earlier: &[Example]) {
    let earlier: HashSet<_> = earlier.iter().map(Example::spelling).collect();
    for example in examples {
        example.is_old = earlier.contains(&example.spelling());
    }
}
