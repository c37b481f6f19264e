//! Cargo's packages and workspaces.

use counterfoil_syntax::path::is_within;

use crate::repository::commands::{arguments, option_values};
use crate::repository::{Folder, Project, Repository};

/// A crate with more source files than this is taken to have tests.
const MAX_FILES_READ: usize = 100;

pub(super) fn find(repository: &Repository) -> Vec<Project> {
    let folders = repository.folders_with(|name| name == "Cargo.toml").into_iter();
    let manifests: Vec<(Folder, toml::Value)> =
        folders.map(|folder| (folder, folder.toml("Cargo.toml"))).collect();
    let is_member = |folder: &Folder| {
        manifests.iter().any(|(outer, manifest)| {
            let (Some(workspace), Some(way)) = (manifest.get("workspace"), outer.way_to(folder)) else {
                return false;
            };
            let excluded = workspace.get("exclude").and_then(toml::Value::as_array).into_iter().flatten();
            !excluded.filter_map(toml::Value::as_str).any(|path| is_within(way, path.trim_end_matches('/')))
        })
    };
    let project = |(folder, manifest): &(Folder, toml::Value)| Project {
        cache: vec!["target".into()],
        missing: repository.lacks("cargo"),
        ..folder.project(Some("Cargo.toml"), has_tests(folder).then(|| command(folder, manifest)))
    };
    manifests
        .iter()
        .filter(|(folder, manifest)| manifest.get("workspace").is_some() || !is_member(folder))
        .map(project)
        .collect()
}

fn has_tests(folder: &Folder) -> bool {
    let sources: Vec<&str> = folder.own_files().filter(|path| path.ends_with(".rs")).collect();
    let holds_tests = |path: &&str| {
        let text = folder.text(path);
        ["#[test", "::test]", "::test(", "cfg(test)", "/// ```", "//! ```"]
            .iter()
            .any(|sign| text.contains(sign))
    };
    sources.len() > MAX_FILES_READ
        || sources.iter().any(|path| path.starts_with("tests/") || path.contains("/tests/"))
        || sources.iter().any(holds_tests)
}

fn command(folder: &Folder, manifest: &toml::Value) -> String {
    let is_test = |words: &&[String]| {
        words.len() > 1 && words[0] == "cargo" && (words[1] == "test" || words[1] == "nextest")
    };
    let runs: Vec<&[String]> = folder.ci_jobs().into_iter().flatten().filter(is_test).collect();
    let mut options = Vec::new();
    if manifest.get("workspace").is_some_and(|workspace| workspace.get("default-members").is_none()) {
        options.push("--workspace");
        let excluded = runs.first().map(|words| option_values(words, &["--exclude"])).unwrap_or_default();
        options.extend(excluded.into_iter().flat_map(|package| ["--exclude", package]));
    }
    // CI may turn on features that only a nightly compiler builds.
    let features =
        manifest.get("features").and_then(toml::Value::as_table).into_iter().flat_map(|table| table.keys());
    let is_stable = !features.into_iter().any(|name| name.contains("nightly") || name.contains("unstable"));
    if is_stable && runs.iter().any(|words| words.iter().any(|word| word == "--all-features")) {
        options.push("--all-features");
    }
    format!("cargo test{} --no-fail-fast", arguments(options))
}
