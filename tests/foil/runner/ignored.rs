//! A file within an order's Files is never lost for being ignored.

use std::path::Path;

use super::Engines;
use crate::support::Project;

const JUNK: &str = "mkdir -p out/__pycache__ node_modules/x target/debug; \
    for f in a out/1.csv out/log.txt out/__pycache__/x.csv node_modules/x/y target/debug/z target/CACHEDIR.TAG main.o .env; do echo 1 > $f; done; \
    echo Done";

/// The files that land, and those that are kept beside them.
fn outcome(files: &str, ignore: &str) -> [String; 2] {
    outcome_of(JUNK, files, ignore)
}

fn outcome_of(engine: &str, files: &str, ignore: &str) -> [String; 2] {
    let project = Project::new();
    project.commit(&[(".gitignore", &format!("node_modules\ntarget/\n*.o\n.env\n{ignore}\n"))]);
    let before = project.git(&["rev-parse", "main"]);
    project.assign_engine("rex", engine, &[]);
    let id = project
        .file(&format!("# A\nObjective: A.\nAcceptance:\n- exists: `a`\n\nFiles: {files}\n"), &[])
        .id();
    assert_eq!(project.run_once(&["--land"]).json()["landed"], 1);
    let shown = project.foil(&["show", &id]).stdout;
    assert!(!shown.contains("workspace: "), "{shown}");
    let kept = shown.lines().find_map(|line| line.strip_prefix("ignored files: ")).map(|folder| {
        let found =
            crate::support::run(project.command("find").arg(Path::new(folder)).args(["-type", "f"])).stdout;
        let mut names: Vec<&str> = found.lines().map(|path| &path[folder.len() + 1..]).collect();
        names.sort_unstable();
        names.join(" ")
    });
    [project.git(&["diff", "--name-only", &before, "main"]).replace('\n', " "), kept.unwrap_or_default()]
}

#[test]
fn an_ignored_file_that_the_order_asks_for_is_committed() {
    assert_eq!(outcome("a, out/1.csv", "out/"), ["a out/1.csv", ""]);
    assert_eq!(outcome("a, out/*.csv", "*.csv\n*.txt"), ["a out/1.csv", ""]);
    assert_eq!(outcome("a, out/", "out/"), ["a out/1.csv out/log.txt", ""]);
}

#[test]
fn under_a_broad_pattern_it_is_kept_apart_and_a_cache_is_not() {
    assert_eq!(outcome("`**`", "*.csv"), ["a out/log.txt", ".env main.o out/1.csv"]);
    assert_eq!(outcome("a, `out/**`", "*.csv"), ["a out/log.txt", "out/1.csv"]);
}

#[test]
fn a_file_that_a_check_names_is_committed_under_any_pattern() {
    assert_eq!(outcome("`**`", "/a\nout/"), ["a", ".env main.o out/1.csv out/log.txt"]);
}

#[test]
fn a_name_alone_does_not_make_a_file_a_tools() {
    let engine = "for d in build coverage dist env; do mkdir -p docs/$d; echo 1 > docs/$d/x.md; done; \
        echo 1 > a; touch docs/env/pyvenv.cfg docs/y.orig; echo Done";
    assert_eq!(
        outcome_of(engine, "a, `docs/**`", "build/\ncoverage/\ndist/\nenv/\n*.orig"),
        ["a", "docs/build/x.md docs/coverage/x.md docs/dist/x.md docs/y.orig"]
    );
}
