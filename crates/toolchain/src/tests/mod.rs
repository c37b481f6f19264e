//! Knows tests in source form: which files hold them, whether a change drops or skips one, and what to lay
//! over the base to try new tests against old code.
//!
//! It does not weigh assertions. A test that is kept but asks less is for a reviewer to catch.

mod braced;
#[cfg(test)]
mod cases;
mod found;
mod indented;
mod pairing;
mod paths;
mod rust;
#[cfg(test)]
mod spellings;
mod tokens;

use std::collections::{HashMap, HashSet};

use self::found::{Case, Runs};
use self::pairing::Placed;
pub use self::paths::{is_test_file, may_hold_tests};
use self::tokens::{Language, Tokens};
use super::{Edit, among, extension, file_name};

/// Words that mark a file or module beside the tests as holding none itself.
const HELPER_WORDS: &str =
    "assert base common fixture fixtures helper helpers lib run runner setup support util utils";

/// A test that ran before the change, and now runs less or not at all.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Weakened {
    pub path: String,
    /// The test's name, or the file's where the whole file is one test.
    pub test: String,
    pub how: How,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum How {
    Deleted,
    Skipped,
}

/// The tests that these edits delete or skip. Pass the whole change, so that a move is seen as one.
pub fn weakened(edits: &[Edit]) -> Vec<Weakened> {
    let side = |content: fn(&Edit) -> Option<&[u8]>| -> Vec<Placed> {
        let placed = edits.iter().flat_map(|edit| {
            let cases = content(edit).map(|source| cases(edit, source)).unwrap_or_default();
            cases.into_iter().map(|case| Placed { path: &edit.path, case })
        });
        placed.collect()
    };
    let (before, after) = (side(|edit| edit.before.as_deref()), side(|edit| edit.after.as_deref()));
    // A script that is one test may be rewritten into named tests.
    let with_tests: HashSet<&str> = after.iter().map(|test| test.path).collect();
    let rewritten = |old: &Placed| old.case.name == file_name(old.path) && with_tests.contains(old.path);
    let found = before.iter().zip(pairing::pair(&before, &after)).filter_map(|(old, partner)| {
        let (test, how) = match partner.map(|at| &after[at]) {
            None if !rewritten(old) => (old, How::Deleted),
            Some(new) if new.case.runs > old.case.runs => (new, How::Skipped),
            _ => return None,
        };
        Some(Weakened { path: test.path.to_owned(), test: test.case.name.clone(), how })
    });
    found.chain(unhooked_modules(edits)).collect()
}

/// What to put in place of the base's file so that it has the submitted tests and none of the submitted code.
pub fn overlay(edit: &Edit) -> Option<Vec<u8>> {
    if is_test_file(&edit.path) {
        edit.after.clone()
    } else if extension(&edit.path) == "rs" {
        rust::splice(edit.before.as_deref()?, edit.after.as_deref()?)
    } else {
        None
    }
}

/// The tests in one side of an edit.
fn cases(edit: &Edit, source: &[u8]) -> Vec<Case> {
    let path = edit.path.as_str();
    let Some(language) = Language::of(path).filter(|_| paths::is_searched(path)) else { return Vec::new() };
    let tokens = Tokens::new(source, language);
    let mut cases = match language {
        Language::Rust => return rust::cases(&tokens),
        Language::Python => indented::python(&tokens),
        Language::Ruby => indented::ruby(&tokens),
        Language::Shell => indented::shell(&tokens),
        Language::JavaScript => braced::javascript(&tokens),
        Language::Go => braced::go(&tokens, build_constraint(source)),
        Language::Jvm => braced::jvm(&tokens),
        Language::Other => Vec::new(),
    };
    if cases.is_empty() && is_one_test(path, language, &tokens) {
        cases.push(Case::new("", file_name(path), Runs::Always, &tokens, 0..tokens.len()));
    }
    if !paths::is_collected(path) || (language == Language::Shell && indented::exits_early(&tokens)) {
        // A class in a helper module may be a base that collected tests inherit from.
        let sounds_shared = file_name(path)
            .to_ascii_lowercase()
            .split(['_', '-', '.'])
            .any(|word| among(word, HELPER_WORDS) || word.starts_with("mixin"));
        let may_be_base = |case: &Case| {
            sounds_shared
                || ["Base", "Mixin", "Abstract", "Common"].iter().any(|word| case.group.contains(word))
        };
        let is_off =
            |case: &&mut Case| language != Language::Python || case.group.is_empty() || !may_be_base(case);
        cases.iter_mut().filter(is_off).for_each(|case| case.runs = Runs::Never);
    }
    cases
}

/// Whether a file without named tests is a test as a whole, and not a helper.
fn is_one_test(path: &str, language: Language, tokens: &Tokens) -> bool {
    let name = file_name(path).to_ascii_lowercase();
    let is_helper = name.split(['_', '-', '.']).any(|word| among(word, HELPER_WORDS));
    let asserts =
        || (0..tokens.len()).any(|at| tokens.text(at).starts_with("assert") || tokens.text(at) == "throw");
    match language {
        _ if is_helper || tokens.len() == 0 => false,
        Language::Shell => true,
        Language::Other => paths::is_named_as_test(path),
        Language::Python | Language::JavaScript | Language::Ruby => {
            paths::is_named_as_test(path) && asserts()
        }
        Language::Rust | Language::Go | Language::Jvm => false,
    }
}

fn build_constraint(go_source: &[u8]) -> Runs {
    let mut lines = go_source.split(|&byte| byte == b'\n').take_while(|line| !line.starts_with(b"package "));
    let constraint = lines.find_map(|line| line.strip_prefix(b"//go:build "));
    constraint.map_or(Runs::Always, |constraint| Runs::skipped(constraint.trim_ascii() == b"ignore"))
}

/// Rust test modules whose own file is untouched, but whose `mod` line is gone or switched off.
fn unhooked_modules(edits: &[Edit]) -> Vec<Weakened> {
    let sources =
        || edits.iter().filter(|edit| extension(&edit.path) == "rs" && paths::is_searched(&edit.path));
    let removed = sources().filter(|edit| edit.after.is_none());
    let gone: HashSet<&str> =
        removed.flat_map(|edit| edit.path.trim_end_matches(".rs").rsplit('/').take(2)).collect();
    let mut found = Vec::new();
    for edit in sources() {
        let (Some(before), Some(after)) = (&edit.before, &edit.after) else { continue };
        let declared = |source| rust::declared_modules(&Tokens::new(source, Language::Rust));
        let kept: HashMap<&str, Runs> =
            declared(after).into_iter().map(|(name, _, runs)| (name, runs)).collect();
        for (name, only_for_tests, runs) in declared(before) {
            let holds_tests = (only_for_tests && name.contains("test")) || is_test_file(&edit.path);
            let is_off = kept.get(name).map_or(!gone.contains(name), |&now| now > runs);
            if holds_tests && is_off && !among(name, HELPER_WORDS) {
                found.push(Weakened {
                    path: edit.path.clone(),
                    test: format!("mod {name}"),
                    how: How::Skipped,
                });
            }
        }
    }
    found
}
