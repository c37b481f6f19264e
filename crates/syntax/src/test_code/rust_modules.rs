//! Finds Rust test modules that stop being compiled.

use std::collections::{HashMap, HashSet};

use super::file::{HELPER_WORDS, TestFile};
use super::{Weakened, Weakening};
use crate::languages::rust;
use crate::test_files::{self, is_test_file};
use crate::words::among;
use crate::{Edit, Language, Runs};

/// Test modules whose file still exists, but whose `mod` declaration was removed or disabled.
pub(super) fn disabled(edits: &[Edit], files: &[[Option<TestFile>; 2]]) -> Vec<Weakened> {
    let sources = || {
        edits.iter().zip(files).filter(|(edit, _)| {
            Language::of(&edit.path) == Some(Language::Rust) && test_files::is_searched(&edit.path)
        })
    };
    let deleted = sources().map(|(edit, _)| edit).filter(|edit| edit.after.is_none());
    let removed: HashSet<&str> =
        deleted.flat_map(|edit| edit.path.trim_end_matches(".rs").rsplit('/').take(2)).collect();
    let mut found = Vec::new();
    for (edit, sides) in sources() {
        let [Some(before), Some(after)] = sides else { continue };
        let kept = rust::declared_modules(&after.source).into_iter();
        let kept: HashMap<&str, Runs> = kept.map(|(name, _, runs)| (name, runs)).collect();
        for (name, only_for_tests, runs) in rust::declared_modules(&before.source) {
            let holds_tests = (only_for_tests && name.contains("test")) || is_test_file(&edit.path);
            let is_disabled = kept.get(name).map_or(!removed.contains(name), |&now| now > runs);
            if holds_tests && is_disabled && !among(name, HELPER_WORDS) {
                let (path, test) = (edit.path.clone(), format!("mod {name}"));
                found.push(Weakened { path, line: None, test, how: Weakening::Skipped });
            }
        }
    }
    found
}
