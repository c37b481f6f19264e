//! Commands, and the scripts that decide their result.

use counterfoil_shell::trace::{CommandInputs, Reach};
use counterfoil_testing::table;

use super::executed;
use crate::fixture::Files;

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
            "sh */../scripts/a.sh",
            "ls | xargs -n 1 sh scripts/a.sh",
            "command sh scripts/a.sh",
            "eval sh scripts/a.sh",
            "npm exec sh scripts/a.sh",
            "echo `sh scripts/a.sh`",
            "sh \\\n  scripts/a\\.sh",
            "echo \"it's\"; sh scripts/a.sh",
            "# it's a comment\nsh scripts/a.sh",
            "cat <<END\nsh scripts/b.sh\nsh scripts/b.sh\nEND\nsh scripts/a.sh",
            "files=(./scripts/b.sh); A= sh scripts/a.sh",
            "2>/dev/null sh scripts/a.sh",
            "echo case; (sh scripts/a.sh)",
            "case x in y) echo esac;; ./scripts/b.sh) ;; esac; (sh scripts/a.sh)",
            "cd sub; sh $(git rev-parse --show-toplevel)/scripts/a.sh",
            "D=$PWD; cd sub; sh $D/scripts/a.sh",
            "S=$(realpath scripts/a.sh); cd sub; sh $S",
            "sh $(dirname here)/scripts/a.sh",
        ],
    );
    check(
        "tools/check.py",
        &["python3.12 -u tools/check.py", "uv run tools/check.py", "uv run --with x python -m tools.check"],
    );
    check("tools/run.js", &["node --no-warnings tools/run.js", "npx -y tsx tools/run.js", "yarn unit"]);
    check("src/validate.py", &["python src/validate.py"]);
    check("grade", &["./grade", "node grade"]);
    let interpreters = ["ruby -I lib", "php -d a=1", "awk -f", "deno run", "bun", "bun run"];
    interpreters.iter().for_each(|program| check("tools/run.js", &[&format!("{program} tools/run.js")]));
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
            "npm unit",
            "bun test",
            "go run tools/run.js",
            "perl -c tools/run.js",
            "sh /scripts/a.sh",
            "sh $ELSEWHERE/../scripts/a.sh",
            "sh $(git rev-parse --git-dir)/scripts/a.sh",
            "sh $(dirname $ELSEWHERE)/scripts/a.sh",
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
    check("Makefile scripts/a.sh", &["make", "make -j 2 V=1 one", "make -j 2", "make V=1"]);
    check("Makefile scripts/a.sh tools/check.py", &["make two"]);
    check("Makefile grade", &["make three"]);
    check("Makefile sub/Makefile sub/check.sh", &["make nested"]);
    check("justfile scripts/a.sh scripts/b.sh", &["just lint"]);
}

#[test]
fn the_program_under_test_is_not_a_checker() {
    check("scripts/product.sh tests/test_a.sh", &["sh scripts/product.sh"]);
    check("", &["node src/cli.js --version | grep 2", "npm start"]);
}

#[test]
fn unbounded_expansion_and_nesting_are_truncated() {
    let doubling = format!("a=x; {} sh scripts/a.sh", "a=$a$a; ".repeat(80));
    let nested = format!("sh scripts/a.sh {}", "$(".repeat(5_000));
    let wrapped = format!("sh scripts/a.sh; {}", "env eval ".repeat(5_000));
    check("scripts/a.sh", &[&doubling, &nested, &wrapped]);
}

/// What `command` executes among these files.
fn among(files: &[(&str, &str)], command: &str) -> String {
    executed(command, &Files(files)).join(" ")
}

#[test]
fn a_name_is_read_as_its_runner_reads_it() {
    let files = [
        ("package.json", r#"{"scripts": {"a.b": "sh check.sh", "unit": "sh check.sh"}}"#),
        ("Makefile", "one two:\n\tsh check.sh"),
        ("justfile", "one two:\n    sh check.sh"),
        ("check.sh", ""),
        ("check.go", ""),
        ("check.py", ""),
        ("check.ts", ""),
        ("check.ts.js", ""),
        ("env.sh", "cd sub; NAME=check"),
        ("sub/check.sh", ""),
    ];
    let rows = [
        ("yarn a.b", "check.sh"),
        ("bun unit", "check.sh"),
        ("make two", "Makefile check.sh"),
        ("just two", "justfile"),
        ("go run check.go", "check.go"),
        ("uv run check.py", "check.py"),
        ("node check.ts", "check.ts"),
        (". env.sh; sh $NAME.sh", "env.sh sub/check.sh"),
    ];
    table(&rows, |command| among(&files, command));
}

#[test]
fn a_root_script_is_a_checker_if_a_task_runs_it_or_it_is_a_library() {
    let files = [
        ("check.sh", ". lib.sh; sh greet.sh"),
        ("Makefile", "all:\n\tsh greet.sh"),
        ("lib.sh", ""),
        ("greet.sh", ""),
    ];
    table(&[("sh check.sh", "check.sh lib.sh"), ("make", "Makefile greet.sh")], |command| {
        among(&files, command)
    });
}

/// Whether the script is still found after each of these.
fn is_followed_after(files: &[(&str, &str)], rows: &[(&str, bool)]) {
    let files = [files, &[("check.py", "")]].concat();
    table(rows, |before| among(&files, &format!("{before}python check.py")).contains("check.py"));
}

#[test]
fn wrappers_are_followed_to_a_depth_and_no_deeper() {
    let rows =
        [(&*"env sh -c true; ".repeat(20), true), (&"env ".repeat(14), true), (&"env ".repeat(15), false)];
    is_followed_after(&[], &rows);
}

#[test]
fn only_so_many_commands_are_followed() {
    is_followed_after(&[], &[(&"( ".repeat(19_000), true), (&"( ".repeat(20_000), false)]);
    assert_eq!(among(&[("check.sh", "")], &format!("{}. check.sh", "( ".repeat(20_000))), "");
}

#[test]
fn only_so_many_files_and_so_much_text_are_read() {
    let many_files: String = (0..500).map(|n| format!("python {n}.py; ")).collect();
    is_followed_after(&[], &[(&many_files, false)]);
    let large = "#".repeat(8 << 20);
    is_followed_after(&[("large", &large)], &[("make -f large; ", false), ("sh large; ", false)]);
    is_followed_after(&[("large", &large[..1 << 20])], &[("make -f large; ", true)]);
}

#[test]
fn a_long_path_may_be_put_together_from_variables() {
    let folder = "x".repeat(200);
    is_followed_after(&[], &[(&format!("A={folder}/..; cd ./{folder}/../$A; "), true)]);
}

const UNNAMED: [(&str, &str); 9] = [
    ("Makefile", "include mk/*.mk"),
    ("mk/a.mk", "all:\n\tsh hack/a.sh\nlate: hack/a.sh\n\tsh $<"),
    ("hack/a.sh", ". hack/lib"),
    ("hack/lib", ""),
    ("docs/page.md", ""),
    ("examples/a.sh", ""),
    ("src/a.sh", ""),
    ("tests/a.sh", ""),
    ("tool.py", ""),
];

#[test]
fn globs_and_pipes_reach_checkers_but_not_tests_or_data() {
    let rows = [
        ("for f in hack/*.sh; do sh $f || exit 1; done", "hack/a.sh hack/lib"),
        ("for n in a b; do ./hack/$n.sh; done", "hack/a.sh hack/lib"),
        ("cat hack/a.sh | sh", "hack/a.sh hack/lib"),
        ("ls hack/*.sh | sort | xargs -n 1 sh", "hack/a.sh hack/lib"),
        ("find hack -name a.sh -exec sh {} \\;", "hack/a.sh hack/lib"),
        ("make", "Makefile hack/a.sh hack/lib mk/a.mk"),
        ("for f in tests/*.sh examples/*.sh src/*.sh; do sh $f; done", ""),
        ("for f in hack/*.sh; do sh -n $f; done", ""),
        ("cat hack/a.sh | grep x; $TOOL hack/a.sh", ""),
    ];
    table(&rows, |command| among(&UNNAMED, command));
}

#[test]
fn all_that_a_then_mentions_counts_only_if_it_starts_something_unknown() {
    let rows = [
        ("for f in tests/*.sh; do sh $f; done; cp -r docs /srv", "tests/a.sh"),
        ("$PYTHON tool.py", "tool.py"),
        ("python3 < tool.py", "tool.py"),
        ("eval \"$(cat hack/a.sh)\"", "hack/a.sh hack/lib"),
        ("for f in $(ls src); do sh src/$f; done", "src/a.sh"),
        ("all=(src/*.sh); sh ${all[0]}", "src/a.sh"),
        ("cd $WHERE && python3 tool.py", "tool.py"),
        ("sudo sh src/a.sh", "src/a.sh"),
        ("make late", "Makefile hack/a.sh hack/lib mk/a.mk"),
        ("$HOME/bin/publish docs $FOIL_COMMIT", ""),
        ("cp -r docs /srv && cd /srv && make && sh a.sh", ""),
    ];
    table(&rows, |command| {
        let mut inputs = CommandInputs::default();
        inputs.follow(command, &[], Reach::Mentioned, &Files(&UNNAMED));
        inputs.files.retain(|path| UNNAMED.iter().any(|(name, _)| name == path));
        Vec::from_iter(inputs.files).join(" ")
    });
}
