//! Tests that are lost with the line that brings their file into the build.

use std::collections::{HashMap, HashSet};

use super::file::{HELPER_WORDS, TestFile};
use super::{Weakened, Weakening};
use crate::declaration::Runs;
use crate::edit::Edit;
use crate::languages::rust;
use crate::source::Language;
use crate::test_files::{self, is_test_file};
use crate::words::among;

/// Rust test modules whose own file is untouched, but whose `mod` line is gone or switched off.
pub(super) fn modules(edits: &[Edit], files: &[[Option<TestFile>; 2]]) -> Vec<Weakened> {
    let sources = || {
        edits.iter().zip(files).filter(|(edit, _)| {
            Language::of(&edit.path) == Some(Language::Rust) && test_files::is_searched(&edit.path)
        })
    };
    let removed = sources().map(|(edit, _)| edit).filter(|edit| edit.after.is_none());
    let gone: HashSet<&str> =
        removed.flat_map(|edit| edit.path.trim_end_matches(".rs").rsplit('/').take(2)).collect();
    let mut found = Vec::new();
    for (edit, sides) in sources() {
        let [Some(before), Some(after)] = sides else { continue };
        let kept: HashMap<&str, Runs> =
            rust::declared_modules(&after.source).into_iter().map(|(name, _, runs)| (name, runs)).collect();
        for (name, only_for_tests, runs) in rust::declared_modules(&before.source) {
            let holds_tests = (only_for_tests && name.contains("test")) || is_test_file(&edit.path);
            let is_off = kept.get(name).map_or(!gone.contains(name), |&now| now > runs);
            if holds_tests && is_off && !among(name, HELPER_WORDS) {
                found.push(Weakened {
                    path: edit.path.clone(),
                    line: None,
                    test: format!("mod {name}"),
                    how: Weakening::Skipped,
                });
            }
        }
    }
    found
}
