//! Commands, and the files that they execute as their judge.

use super::{executed, redefined};
use crate::judge::fixture::Files;

const PACKAGE: &str = r#"{"scripts": {"pretest": "sh scripts/a.sh", "test": "npm run unit -- --bail",
    "unit": "node tools/run", "loop": "npm run loop", "start": "node src/cli.js"}}"#;
const MAKEFILE: &str = "PY ?= python3\n.PHONY: all\nall: one\none:\n\t@sh scripts/a.sh\ntwo: one # both\n\
    \t$(PY) \\\n\t  tools/check.py $$HOME\nthree: ; ./grade\nnested:\n\t$(MAKE) -C sub\n";
const REPOSITORY: Files = Files(&[
    ("Makefile", MAKEFILE),
    (
        "justfile",
        "dir := \"scripts\"\nlint level='1': prep\n    sh {{ dir }}/b.sh\n@prep:\n    sh scripts/a.sh\n",
    ),
    ("package.json", PACKAGE),
    ("courses/936.md", "text"),
    ("grade", "#!/usr/bin/env python3\nsh scripts/a.sh"),
    ("greet.sh", "echo hello"),
    ("lib/math.sh", "add() { :; }"),
    ("scripts/a.sh", "true"),
    ("scripts/b.sh", "true"),
    ("scripts/beside.sh", "#!/bin/sh\n. \"$(dirname \"$0\")/a.sh\""),
    ("scripts/rooted.sh", "R=\"$(cd \"$(dirname \"${BASH_SOURCE[0]}\")/..\" && pwd)\"\n\"$R/scripts/a.sh\""),
    ("scripts/moved.sh", "cd \"${0%/*}\"\ncase $1 in\n x) sh a.sh;;\n ./b.sh) ;;\nesac"),
    ("scripts/quiet.sh", "# sh scripts/a.sh\ncat <<'END'\nsh scripts/b.sh\nEND\necho 'sh scripts/a.sh'"),
    ("scripts/loop.sh", "sh scripts/loop.sh; sh scripts/loop.sh"),
    ("scripts/product.sh", ". lib/math.sh; sh greet.sh; node src/cli.js; sh tests/test_a.sh"),
    ("src/cli.js", "1"),
    ("src/validate.py", "1"),
    ("sub/Makefile", "all:\n\tsh check.sh\n"),
    ("sub/check.sh", "true"),
    ("tests/test_a.py", "1"),
    ("tests/test_a.sh", "sh scripts/b.sh"),
    ("tools/check.py", "1"),
    ("tools/run.js", "1"),
]);

fn check(expected: &str, commands: &[&str]) {
    for command in commands {
        assert_eq!(executed(command, &REPOSITORY).join(" "), expected, "{command}");
    }
}

#[test]
fn a_script_is_found_however_it_is_started() {
    check(
        "scripts/a.sh",
        &[
            "sh scripts/a.sh courses/936.md",
            "./scripts/a.sh",
            "/bin/bash -euo pipefail 'scripts/a.sh'",
            "bash -lc 'sh scripts/a.sh'",
            "source scripts/a.sh && run",
            "cd scripts && sh ./a.sh",
            "(cd sub; true) && sh scripts/a.sh",
            "cd sub; sh ../scripts/a.sh",
            "A=1 B='x y' timeout -s KILL 5 env C=2 sh scripts/a.sh",
            "cat courses/936.md | sh scripts/a.sh 2>&1 | grep ok > scripts/b.sh",
            "if ! sh scripts/a.sh; then exit 1; fi",
            "test \"$(sh scripts/a.sh)\" = ok",
            "S=scripts; sh $S/a.sh",
            "sh < scripts/a.sh",
            "ls | xargs -n 1 sh scripts/a.sh",
        ],
    );
    check(
        "tools/check.py",
        &["python3.12 -u tools/check.py", "uv run tools/check.py", "uv run --with x python -m tools.check"],
    );
    check("tools/run.js", &["node --no-warnings tools/run.js", "npx -y tsx tools/run.js", "yarn unit"]);
    check("src/validate.py", &["python src/validate.py"]);
    check("grade", &["./grade"]);
}

#[test]
fn data_is_not_executed() {
    check(
        "",
        &[
            "grep x scripts/a.sh",
            "sh -n scripts/a.sh",
            "shellcheck scripts/a.sh",
            "test -x ./scripts/a.sh",
            "command -v ./scripts/a.sh",
            "echo 'sh scripts/a.sh'",
            "pytest tests/test_a.py",
            "python -m pytest tests/test_a.py",
            "python -c 'print(1)' tools/check.py",
            "node --test tools/run.js",
            "node --check tools/run.js",
            "sh scripts/missing.sh",
            "sh ../scripts/a.sh",
            "cd $ELSEWHERE && sh scripts/a.sh",
            "npm run loop",
        ],
    );
    check("scripts/quiet.sh", &["sh scripts/quiet.sh"]);
}

#[test]
fn scripts_are_followed_into_the_scripts_they_call() {
    check("scripts/a.sh scripts/beside.sh", &["scripts/beside.sh"]);
    check("scripts/a.sh scripts/rooted.sh", &["cd sub && bash ../scripts/rooted.sh"]);
    check("scripts/a.sh scripts/moved.sh", &["sh scripts/moved.sh x"]);
    check("scripts/loop.sh", &["sh scripts/loop.sh"]);
}

#[test]
fn task_runners_are_followed_for_the_named_target_only() {
    check("scripts/a.sh tools/run.js", &["npm test", "npm run -s test", "pnpm test", "cd sub && npm t"]);
    check("Makefile scripts/a.sh", &["make", "make -j 2 V=1 one"]);
    check("Makefile scripts/a.sh tools/check.py", &["make two"]);
    check("Makefile grade", &["make three"]);
    check("Makefile sub/Makefile sub/check.sh", &["make nested"]);
    check("justfile scripts/a.sh scripts/b.sh", &["just lint"]);
}

#[test]
fn the_program_under_test_is_not_its_own_judge() {
    check("scripts/product.sh tests/test_a.sh", &["sh scripts/product.sh"]);
    check("", &["node src/cli.js --version | grep 2", "npm start"]);
}

#[test]
fn a_package_script_is_redefined_only_for_the_checks_that_run_it() {
    let edited = PACKAGE.replace("node src/cli.js", "true");
    let work = [("package.json", edited.as_str())];
    assert_eq!(redefined("npm start", &REPOSITORY, &Files(&work)), ["package.json"]);
    assert!(redefined("npm test", &REPOSITORY, &Files(&work)).is_empty());
}

#[test]
fn text_that_grows_or_nests_without_end_is_cut_short() {
    let doubling = format!("a=x; {} sh scripts/a.sh", "a=$a$a; ".repeat(80));
    let nested = format!("sh scripts/a.sh {}", "$(".repeat(5_000));
    let wrapped = format!("sh scripts/a.sh; {}", "env eval ".repeat(5_000));
    check("scripts/a.sh", &[&doubling, &nested, &wrapped]);
}
