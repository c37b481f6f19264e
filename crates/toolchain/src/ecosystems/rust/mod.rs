//! Rust, and how Cargo's packages and workspaces are found.

mod config;
mod libtest;
mod results;

use counterfoil_syntax::Language;
use counterfoil_syntax::path::is_within;
use counterfoil_syntax::words::contains_any;
use serde_json::Value;

use super::{Caching, Ecosystem};
use crate::repository::{Folder, Project, Repository, arguments, option_values};
use crate::{json_members, json_strings};

pub(super) static ECOSYSTEM: Ecosystem = Ecosystem {
    name: "Rust",
    languages: &[Language::Rust],
    looks_for: "Cargo.toml, with a #[test] or a doctest",
    find_projects: find,
    tools: config::TOOLS,
    lockfiles: config::LOCKFILES,
    find_interference: |_, _| Vec::new(),
    recording: results::RECORDING,
    caching: Caching {
        manifests: "Cargo.toml Cargo.lock rust-toolchain rust-toolchain.toml",
        runners: "cargo test, cargo nextest run, cargo build, cargo check, cargo clippy",
        options: "-- -q -p -D --quiet --package --workspace --all --all-targets --all-features --features \
              --no-default-features --lib --bins --doc --test --tests --release --locked --offline --frozen \
              --no-fail-fast --exact --nocapture",
        compilers: "cargo",
        installers: "cargo",
        logins: "~/.cargo/credentials.toml ~/.cargo/credentials CARGO_REGISTRIES_*_TOKEN",
    },
};

/// A crate with more source files than this is taken to have tests.
const MAX_FILES_READ: usize = 100;

fn find(repository: &Repository) -> Vec<Project> {
    let folders = repository.folders_with(|name| name == "Cargo.toml").into_iter();
    let manifests: Vec<(Folder, Value)> = folders.map(|folder| (folder, folder.toml("Cargo.toml"))).collect();
    let is_member = |folder: &Folder| {
        manifests.iter().any(|(outer, manifest)| {
            let (workspace, inner) = (&manifest["workspace"], outer.path_to(folder));
            let excludes = |inner| {
                json_strings(&workspace["exclude"]).any(|path| is_within(inner, path.trim_end_matches('/')))
            };
            !workspace.is_null() && inner.is_some_and(|inner| !excludes(inner))
        })
    };
    let project = |(folder, manifest): &(Folder, Value)| Project {
        cache: vec!["target".into()],
        missing: repository.missing("cargo"),
        ..folder.project(Some("Cargo.toml"), has_tests(folder).then(|| command(folder, manifest)))
    };
    let roots = manifests.iter().filter(|(folder, it)| it.get("workspace").is_some() || !is_member(folder));
    roots.map(project).collect()
}

fn has_tests(folder: &Folder) -> bool {
    let sources: Vec<&str> = folder.own_files().filter(|path| path.ends_with(".rs")).collect();
    let markers = ["#[test", "::test]", "::test(", "cfg(test)", "/// ```", "//! ```"];
    sources.len() > MAX_FILES_READ
        || sources.iter().any(|path| path.starts_with("tests/") || path.contains("/tests/"))
        || sources.iter().any(|path| contains_any(&folder.text(path), &markers))
}

fn command(folder: &Folder, manifest: &Value) -> String {
    let runs = folder.ci_commands("cargo", "test nextest");
    let mut options = Vec::new();
    if manifest.get("workspace").is_some_and(|workspace| workspace.get("default-members").is_none()) {
        options.push("--workspace");
        let excluded = runs.first().map(|words| option_values(words, &["--exclude"])).unwrap_or_default();
        options.extend(excluded.into_iter().flat_map(|package| ["--exclude", package]));
    }
    // CI may turn on features that only a nightly compiler builds.
    let is_stable =
        !json_members(&manifest["features"]).any(|(name, _)| contains_any(name, &["nightly", "unstable"]));
    if is_stable && runs.iter().any(|words| words.iter().any(|word| word == "--all-features")) {
        options.push("--all-features");
    }
    format!("cargo test{} --no-fail-fast", arguments(options))
}
