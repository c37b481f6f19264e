//! Finds the files that a check executes as its judge, so that the work cannot rewrite them unnoticed.
//!
//! Shell text, package scripts, Makefiles and justfiles are followed. Imports inside other languages are not,
//! nor are paths that only a run would reveal, such as those of a loop over a glob.

mod launch;
mod place;
mod recipes;
mod shell;
mod trace;

use std::collections::BTreeSet;

use serde_json::Value;

use self::trace::Script;
pub(super) use self::trace::Trace;
use super::tests::is_test_file;
use super::{Tree, among, file_name, sounds_like_a_judge};

/// Stands in a word for text that only a run would reveal. No path can hold it.
const UNKNOWN: &str = "\0";
/// Variables that refer to each other can double in size at every step.
const MAX_WORD_BYTES: usize = 16_384;

/// The files of `base` that `command` executes as its judge, sorted.
pub fn executed(command: &str, base: &dyn Tree) -> Vec<String> {
    let scripts = Trace::of(command, base).scripts.into_iter();
    let judges = scripts.filter(|script| script.exists && !is_under_test(script));
    judges.map(|script| script.path).collect::<BTreeSet<_>>().into_iter().collect()
}

/// The package.json files in which a script that `command` runs on `base` reads differently in `work`.
///
/// These are not among [`executed`], because the rest of such a file is free to change.
pub fn redefined(command: &str, base: &dyn Tree, work: &dyn Tree) -> Vec<String> {
    let manifest = |tree: &dyn Tree, path: &str| serde_json::from_slice::<Value>(&tree.read(path)?).ok();
    let mut paths = BTreeSet::new();
    for (path, name) in Trace::of(command, base).package_scripts {
        let (before, after) =
            (manifest(base, &path).unwrap_or_default(), manifest(work, &path).unwrap_or_default());
        if package_script(&before, &name).is_some_and(|text| Some(text) != package_script(&after, &name)) {
            paths.insert(path);
        }
    }
    paths.into_iter().collect()
}

/// A judge has to run the program that it judges, and that program is the very thing to change.
fn is_under_test(script: &Script) -> bool {
    let Some(caller) = &script.caller else { return false };
    if is_test_file(&script.path) || sounds_like_a_judge(file_name(&script.path)) {
        return false;
    }
    let folder = |path: &'_ str| path.split_once('/').map_or("", |(first, _)| first).to_owned();
    let (own, callers) = (folder(&script.path), folder(caller));
    if among(&own, "scripts script tools ci .ci .github hack") {
        return own != callers && is_test_file(caller);
    }
    own != callers || own.is_empty() && !among(stem(&script.path), "lib common helpers env")
}

fn stem(path: &str) -> &str {
    file_name(path).split('.').next().unwrap_or_default()
}

pub(super) fn package_script<'a>(manifest: &'a Value, name: &str) -> Option<&'a str> {
    manifest.get("scripts")?.get(name)?.as_str()
}
