//! Runs, and how each reads. The lines for shells, make, npm, cargo, pytest, unittest, Node 20, jest, vitest and
//! mocha follow captured output. The others are written from knowledge of each runner's format.

use counterfoil_model::scope::Scope;
use counterfoil_testing::table;

use super::{RunOutcome, read};
use crate::fixture::Files;
use crate::results::Results;

const REPOSITORY: Files = Files(&[
    ("Makefile", "test:\n\tpytest\n"),
    ("package.json", r#"{"scripts": {"test": "jest"}}"#),
    ("scripts/lint.sh", "jq . data.json\n. scripts/gone.sh"),
    ("scripts/test.sh", ". src/lib.sh\ngreet"),
    ("src/lib.sh", "true"),
    ("src/tool.sh", "frob"),
    ("test/a.test.js", "require('node:test')('adds', () => {})"),
    ("test/empty.test.js", "// nothing"),
    ("test/plain.test.js", "require('assert').ok(1)"),
]);

fn outcome_of(files: &str, command: &str, exit: i32, output: &str) -> RunOutcome {
    let scope = Scope::new(&files.split(' ').map(str::to_owned).collect::<Vec<_>>()).unwrap();
    read(command, Some(exit), output, &Results::default(), &scope, &REPOSITORY)
}

/// The command gives nothing away, so that only the output can be telling.
fn check(expected: &RunOutcome, runs: &[(i32, &str)]) {
    for (exit, output) in runs {
        assert_eq!(&outcome_of("src/**", "runner", *exit, output), expected, "{output}");
    }
}

const NO_CARGO_TESTS: &str = "     Running unittests src/lib.rs (target/debug/deps/c-d4fd)\n\nrunning 0 tests\n\n\
    test result: ok. 0 passed; 0 failed; 1 ignored; 0 measured; 1 filtered out; finished in 0.00s\n";

#[test]
fn a_run_in_which_nothing_ran_has_no_tests() {
    check(
        &RunOutcome::NoTests,
        &[
            (0, NO_CARGO_TESTS),
            (4, "     Summary [   0.000s] 0 tests run: 0 passed, 2 skipped\nerror: no tests to run"),
            (5, "\u{1b}[33mno tests ran\u{1b}[0m in 0.00s"),
            (5, "1 deselected in 0.00s"),
            (0, "=========== 1 skipped, 1 warning in 0.01s ==========="),
            (0, "Ran 0 tests in 0.000s\n\nOK"),
            (0, "Ran 1 test in 0.000s\r\n\r\nOK (skipped=1)"),
            (0, "No tests found, exiting with code 0"),
            (0, "Test Suites: 1 skipped, 0 of 1 total\nTests:       1 skipped, 1 total"),
            (0, " Test Files  1 skipped (1)\n      Tests  1 skipped (1)"),
            (0, "  0 passing (1ms)\n  2 pending"),
            (1, "Error: No test files found: \"test\""),
            (0, "ok 1 - adds # SKIP test name does not match pattern\n1..1\n# tests 1\n# pass 0\n# fail 0"),
            (0, "ok 1 - /slot/test/empty.test.js\n1..1\n# tests 1\n# pass 1\n# fail 0"),
            (0, "✔ /slot/test/a.test.js (282.5ms)\nℹ tests 1\nℹ pass 1\nℹ fail 0"),
            (0, "?   \tx/a\t[no test files]\nok  \tx/b\t0.002s [no tests to run]"),
            (0, "testing: warning: no tests to run\nPASS\nok  \tx\t0.002s [no tests to run]"),
            (0, "0 examples, 0 failures"),
            (0, "2 runs, 0 assertions, 0 failures, 0 errors, 2 skips"),
            (0, "No tests executed!"),
            (0, "Tests: 2, Assertions: 0, Skipped: 2."),
            (0, "     Summary [   0.000s] 0 tests run: 0 passed, 2 skipped"),
            (0, "[==========] 0 tests from 0 test suites ran. (0 ms total)\n[  PASSED  ] 0 tests."),
            (0, "Running the suite\nin /deps/ mode\n  0 passing (1ms)"),
            (0, "Ran 3 migrations\nIt Ran 3 tests before\nRan 0 tests in 0.000s"),
            (0, "No test matches the given testcase filter `x` in a.dll"),
            (0, "[INFO] Tests run: 2, Failures: 0, Errors: 0, Skipped: 2"),
            (0, "> Task :test NO-SOURCE"),
            (0, "No tests were found!!!"),
            (0, "1..0"),
            (0, "1..1\nok 1 adds # skip"),
        ],
    );
    assert_eq!(outcome_of("src/**", "pytest -qq -k x", 5, ""), RunOutcome::NoTests);
}

#[test]
fn one_test_anywhere_in_the_run_makes_it_green() {
    let elsewhere = [
        "test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s",
        "     Running tests/own_harness.rs (target/debug/deps/own-12)\nfine",
        "     Summary [   0.010s] 1 test run: 1 passed, 0 skipped",
        "==== 10 passed, 3 deselected in 65.01s (0:01:05) ====",
        "1 test collected in 0.00s",
        "Ran 2 tests in 0.000s\n\nOK (skipped=1)",
        "Tests:       1 skipped, 1 passed, 2 total",
        "      Tests  1 passed | 1 skipped (2)",
        "  10 passing (1ms)",
        "ok 1 - adds\nok 2 - /slot/test/empty.test.js\n# pass 2\n# fail 0",
        "ok 1 - /slot/test/plain.test.js\n# pass 1\n# fail 0",
        "ok  \tx/a\t(cached)",
        "3 examples, 0 failures, 1 pending",
        "OK (1 test, 1 assertion)",
        "Passed!  - Failed:     0, Passed:     3, Skipped:     0, Total:     3",
        "> Task :app:test",
        "> Task :lib:test NO-SOURCE\n> Task :app:test UP-TO-DATE",
        "> Task :lib:test NO-SOURCE\n> Task :app:test FROM-CACHE",
        "No test is available in a.dll\nTest Run Successful.\nTotal tests: 3\n     Passed: 3",
        "No test is available in a.dll\nTest summary: total: 3, failed: 0, succeeded: 3, skipped: 0, duration: 1.0s",
        "100% tests passed, 0 tests failed out of 3",
        "1..1\nok 1 adds",
        "PASS: the page validates",
        "smoke: 3 passed",
        "Tests: 2, Assertions: 1, Skipped: 1.",
        "[==========] 1 test from 1 test suite ran. (0 ms total)",
        "Ran 1 test in 0.000s\n\nOK (skipped=2)",
    ];
    for output in elsewhere {
        check(&RunOutcome::Green, &[(0, output), (0, &format!("{NO_CARGO_TESTS}{output}"))]);
    }
    check(&RunOutcome::Green, &[(0, ""), (0, "checked 0 tests directories"), (0, "0 errors in 3 files")]);
    check(&RunOutcome::Green, &[(0, "0 errors in 0.4s"), (0, "2 warnings in 3 files")]);
    assert_eq!(outcome_of("src/**", "cargo test | tail -3", 0, NO_CARGO_TESTS), RunOutcome::Green);
}

#[test]
fn a_line_that_only_resembles_a_summary_counts_no_tests() {
    check(
        &RunOutcome::Green,
        &[
            (0, "> Task :compileJava"),
            (0, "skipped :test NO-SOURCE"),
            (0, "OK"),
            (0, "Tests are fine"),
            (0, "Summary of changes"),
            (0, "[ ok ] the daemon ran."),
            (0, "[==========] Running 0 tests from 0 test suites."),
            (0, "found 0 out of 0 broken links"),
            (0, "0 examples of misuse"),
            (0, "0 hosts had a failure"),
        ],
    );
}

#[test]
fn failing_and_failing_to_load_are_red() {
    check(
        &RunOutcome::Red,
        &[
            (1, ""),
            (101, "error: could not compile `c` (lib test) due to 1 previous error"),
            (2, "E   ModuleNotFoundError: No module named 'calc'\n1 error in 0.05s"),
            (1, "sh: 1: frob: not found\n1 failed in 0.05s"),
            (1, "FAIL test/a.test.js\n● Test suite failed to run\nTests:       0 total"),
            (1, "not ok 1 - /slot/test/a.test.js\n# pass 0\n# fail 1"),
            (1, "?   \tx/a\t[no test files]\nFAIL\tx/b [build failed]"),
            (1, "0 examples, 0 failures, 1 error occurred outside of examples"),
            (2, "grep: courses/936.md: No such file or directory"),
        ],
    );
    assert_eq!(
        read("x", None, "no tests ran in 0.00s", &Results::default(), &Scope::new(&[]).unwrap(), &REPOSITORY),
        RunOutcome::Red
    );
}

#[test]
fn a_summary_that_counts_a_failure_is_red_whatever_the_exit_status() {
    let summaries = [
        "1 failed, 2 passed in 0.05s",
        "Ran 2 tests in 0.000s\n\nFAILED (errors=1)",
        "3 examples, 1 failure",
        "Tests: 2, Assertions: 1, Errors: 1.",
        "Failed!  - Failed:     1, Passed:     3, Skipped:     0, Total:     4",
        "67% tests passed, 1 tests failed out of 3",
        "FAIL\tx/a\t0.002s",
        "1..1\nnot ok 1 adds",
    ];
    check(&RunOutcome::Red, &summaries.map(|summary| (0, summary)));
    check(&RunOutcome::Green, &[(0, "1..1\nnot ok 1 adds # TODO"), (0, "retried after 2 failed downloads")]);
}

#[test]
fn what_is_missing_is_broken_outside_files_and_red_inside() {
    let runs = [
        ("no.sh", "sh no.sh", 2, "sh: 0: cannot open no.sh: No such file"),
        ("no.sh", "bash no.sh", 127, "bash: no.sh: No such file or directory"),
        ("sub/no", "cd sub && ./no", 127, "bash: line 1: ./no: No such file or directory"),
        (
            "no.py",
            "python3 no.py",
            2,
            "python3: can't open file '/slot/no.py': [Errno 2] No such file or directory",
        ),
        ("no.js", "node no.js", 1, "Error: Cannot find module '/slot/no.js'"),
        ("calc/**", "python3 -m calc", 1, "/usr/bin/python3: No module named calc"),
        ("package.json", "npm run zz", 1, "npm error Missing script: \"zz\""),
        ("Makefile", "make zz", 2, "make: *** No rule to make target 'zz'.  Stop."),
        (
            "tests/**",
            "pytest tests/no.py::a",
            4,
            "no tests ran in 0.00s\nERROR: file or directory not found: tests/no.py::a",
        ),
        ("test/**", "node --test test/no.js", 1, "Could not find '/slot/test/no.js'"),
        (
            "scripts/gone.sh",
            "sh scripts/lint.sh",
            2,
            "scripts/lint.sh: 2: .: cannot open scripts/gone.sh: No such file",
        ),
        ("scripts/lint.sh", "sh scripts/lint.sh", 127, "scripts/lint.sh: 1: jq: not found"),
        ("src/**", "sh scripts/test.sh", 127, "scripts/test.sh: 2: greet: not found"),
        ("src/**", ". src/lib.sh; greet", 127, "bash: line 1: greet: command not found"),
        (
            "scripts/lint.sh",
            "sh scripts/lint.sh",
            2,
            "scripts/lint.sh: 2: .: cannot open scripts/gone.sh: No such file",
        ),
        ("src/**", "src/tool.sh", 127, "/usr/bin/env: ‘pyhton’: No such file or directory"),
        ("bin/**", "PATH=bin:$PATH greet", 127, "bash: line 1: greet: command not found"),
        (
            "src/**",
            r#"eval "$(sh src/tool.sh)""#,
            2,
            "bash: -c: line 1: syntax error near unexpected token `)'",
        ),
        ("src/**", "src/tool.sh", 126, "bash: line 1: src/tool.sh: Permission denied"),
        ("src/**", "sh src/tool.sh", 2, "src/tool.sh: 3: Syntax error: end of file unexpected"),
    ];
    for (files, command, exit, output) in runs {
        let outside = outcome_of("docs/**", command, exit, output);
        assert!(matches!(outside, RunOutcome::Broken(_)), "{command}: {outside:?}");
        let inside = outcome_of(files, command, exit, output);
        assert!(matches!(inside, RunOutcome::Red | RunOutcome::NoTests), "{command}: {inside:?}");
    }
}

#[test]
fn a_missing_tool_is_broken_whatever_the_files_and_is_named() {
    let runs = [
        ("pytset -q", 127, "bash: line 1: pytset: command not found", "pytset"),
        ("zz | grep ok", 1, "bash: line 1: zz: command not found", "zz"),
        ("! grpe x file", 0, "bash: line 1: grpe: command not found", "grpe"),
        ("timeout 3 zz", 127, "timeout: failed to run command ‘zz’: No such file or directory", "zz"),
        ("zz 2>/dev/null", 127, "", "127"),
        ("zz 2>/dev/null", 126, "", "126"),
        ("/opt/zz", 127, "bash: line 1: /opt/zz: No such file or directory", "command: /opt/zz"),
        ("sh src/tool.sh && zz", 127, "bash: line 1: zz: command not found", "zz"),
        ("npm test", 127, "> jest\n\nsh: 1: jest: not found", "jest"),
        ("python3 -m pytest", 1, "/usr/bin/python3: No module named pytest", "pytest"),
        ("cargo zz", 101, "error: no such command: `zz`", "zz"),
        ("if x", 2, "bash: -c: line 2: syntax error: unexpected end of file", "syntax error"),
    ];
    for (command, exit, output, cause) in runs {
        let found = outcome_of("**", command, exit, output);
        assert!(matches!(&found, RunOutcome::Broken(text) if text.contains(cause)), "{command}: {found:?}");
    }
    let by_make = "make: pytest: No such file or directory\nmake: *** [Makefile:2: test] Error 127";
    assert_eq!(
        outcome_of("src/**", "make test", 2, by_make),
        RunOutcome::Broken("no such command: pytest".into())
    );
}

#[test]
fn an_unrelated_error_does_not_break_a_check() {
    let runs = [
        ("sh scripts/lint.sh", 1, "cat: data.json: No such file or directory", RunOutcome::Red),
        (
            "sh scripts/lint.sh",
            1,
            "expected 'frob: command not found'\nx: frob: command not found",
            RunOutcome::Red,
        ),
        (
            "cargo build && target/debug/new",
            127,
            "bash: line 1: target/debug/new: No such file or directory",
            RunOutcome::Red,
        ),
        (
            "make test",
            2,
            "make: *** No rule to make target 'src/a.c', needed by 'test'.  Stop.",
            RunOutcome::Red,
        ),
        ("python3 -m pytest", 1, "ModuleNotFoundError: No module named 'calc'", RunOutcome::Red),
        ("zz || true", 0, "bash: line 1: zz: command not found", RunOutcome::Green),
        ("sh scripts/lint.sh", 0, "scripts/lint.sh: 1: jq: not found", RunOutcome::Green),
    ];
    for (command, exit, output, expected) in runs {
        assert_eq!(outcome_of("src/**", command, exit, output), expected, "{output}");
    }
}

#[test]
fn an_error_breaks_a_check_only_if_the_work_cannot_fix_it() {
    let rows = [
        (("make && sh no.sh", 2, "sh: 0: cannot open no.sh: No such file"), true),
        (("make && ./app", 127, "bash: line 1: ./app: No such file or directory"), false),
        (("build/app", 127, "bash: line 1: build/app: No such file or directory"), false),
        (("sh no.sh", 1, "cat: piano.sh: No such file"), false),
        (("sh no.sh", 1, "cat: my-no.sh: No such file"), false),
        (("sh no.sh", 1, "cat: no.sh.bak: No such file"), false),
        (("sh no.sh", 1, "cat: no.sh/a: No such file"), false),
        (("sh scripts/lint.sh", 1, "env: ‘frob’: No such file or directory"), false),
        (("sh scripts/lint.sh", 127, "x: frob: not found"), false),
        (("zz 2>&1", 1, "cat: /opt/zz: No such file or directory"), false),
        (("zz 2>&1", 1, "bash: line 1: zz: No such file or directory"), false),
        (("/opt/zz", 1, "cat: /opt/zz: No such file or directory"), false),
        (("! zz && sh src/tool.sh", 0, "bash: line 1: zz: command not found"), false),
        (("awk -v a b", 2, "awk: line 1: syntax error at or near }"), false),
    ];
    table(&rows, |(command, exit, output)| {
        matches!(outcome_of("src/**", command, exit, output), RunOutcome::Broken(_))
    });
}
