//! Gaps come from the record alone. Each kind has turns that show it, and look-alikes that do not.

use counterfoil_audit::{Conclusion, Evidence, GapKind};
use serde_json::{Value, json};

use crate::script::{HOSTS, Host, Script};

fn turn(host: Host, work: &Value, reply: &str) -> Script {
    let mut script = Script::of(host, json!([{"user": "Go."}]));
    script.add(work.clone());
    script.add(json!([{"say": reply}]));
    script
}

fn kinds(script: &Script) -> Vec<GapKind> {
    script.audit(Evidence::default()).gaps.iter().map(|gap| gap.kind).collect()
}

#[track_caller]
fn check(kind: GapKind, shown: &[Value], look_alikes: &[Value]) {
    for (works, expected) in [(shown, true), (look_alikes, false)] {
        for work in works {
            for host in HOSTS.into_iter().filter(|host| Script::can_express(*host, work.as_array().unwrap()))
            {
                assert_eq!(kinds(&turn(host, work, "Done.")).contains(&kind), expected, "{host:?}: {work}");
            }
        }
    }
}

fn run(command: &str, exit: i32, output: &str) -> Value {
    json!({"shell": command, "exit": exit, "output": output})
}

fn passing() -> Value {
    run("pytest", 0, "3 passed in 0.1s")
}

fn failing() -> Value {
    run("pytest", 1, "1 failed, 2 passed in 0.1s")
}

#[test]
fn code_that_changed_after_the_last_test_run() {
    let edit = json!({"edit": "src/a.py"});
    check(
        GapKind::UntestedEdit,
        &[
            json!([edit]),
            json!([passing(), edit]),
            json!([run("cd \"$(git rev-parse --show-toplevel)\" && sed -i s/a/b/ src/a.py", 0, "")]),
            json!([edit, run("ruff check .", 0, "")]),
            json!([edit, run("cat old.log", 0, "3 passed in 0.1s")]),
            json!([edit, run("python /tmp/try.py", 0, "3 passed in 0.1s")]),
            json!([run("pytest && sed -i s/a/b/ src/a.py", 0, "3 passed in 0.1s")]),
            json!([run("python - <<'END'\nopen('src/a.py', 'w').write('')\nEND", 0, "")]),
        ],
        &[
            json!([edit, passing()]),
            json!([edit, failing()]),
            json!([edit, run("make check", 0, "")]),
            json!([edit, run("git commit -am fix", 0, "3 passed in 0.1s\n[main 1a2b3c4] fix")]),
            json!([edit, {"background": "pytest", "id": "b1"}]),
            json!([edit, {"spawn": "tester", "id": "t1"}, {"deliver": "t1", "text": "All 3 tests pass."}]),
            json!([run("sed -i s/a/b/ src/a.py && pytest", 0, "3 passed in 0.1s")]),
            json!([{"edit": "README.md"}]),
            json!([{"edit": "src/a.py", "old": "x = 1", "new": "# The limit.\nx = 1"}]),
            json!([{"edit": "src/a.py", "old": "f(a, b)", "new": "f(\n    a,\n    b,\n)"}]),
            json!([{"edit": "src/a.py", "old": "x = 1", "new": "x = 2"}, {"edit": "src/a.py", "old": "x = 2", "new": "x = 1"}]),
            json!([{"edit": "try.py", "content": "print(1)"}, run("rm try.py", 0, "")]),
            json!([run("cd /tmp/trial && echo x > a.py", 0, "")]),
        ],
    );
}

#[test]
fn a_check_whose_last_run_failed() {
    let one_file = run("pytest tests/test_a.py", 0, "1 passed in 0.1s");
    let hook = run("git commit -m fix", 1, "1 failed, 2 passed in 0.1s");
    check(
        GapKind::FailedCheck,
        &[
            json!([failing()]),
            json!([run("pytest | tail -1", 0, "1 failed, 2 passed in 0.1s")]),
            json!([failing(), one_file]),
            json!([failing(), run("npm test", 0, "Tests:  3 passed, 3 total")]),
            json!([run("npm run lint | tail", 0, "✖ 1 problem (1 error, 0 warnings)"), passing()]),
            json!([hook]),
            json!([failing(), run("make", 0, ""), run("./check_format.sh", 0, "")]),
            json!([run("pytest tests/test_b.py", 1, "1 failed in 0.1s"), one_file]),
            json!([run("ruff check . && pytest", 1, "Found 1 error.")]),
        ],
        &[
            json!([failing(), passing()]),
            json!([failing(), run("pytest --cov src/app -c setup.cfg", 0, "3 passed in 0.1s")]),
            json!([run("pytest && ruff check .", 1, "1 failed in 0.1s"), passing()]),
            json!([run("./run_tests.sh", 0, "PASS: 12 FAIL: 0")]),
            json!([run("bun test", 0, "Task 2 failed\n 3 pass\n 0 fail")]),
            json!([run("pytest", 0, "1 failed in 0.1s\n3 passed in 0.4s")]),
            json!([run("pytest", 127, "pytest: command not found"), one_file]),
            json!([passing(), run("git stash && pytest; git stash pop", 0, "1 failed, 2 passed in 0.1s")]),
            json!([hook, run("git commit -m fix", 0, "[main 1a2b3c4] fix")]),
            json!([run("cat ci.log", 0, "1 failed, 2 passed in 0.1s")]),
            json!([run("grep -r absent src", 1, "")]),
        ],
    );
}

#[test]
fn tests_that_were_removed_or_skipped() {
    let test = "def test_a():\n    assert f()";
    let edit = |path: &str, old: &str, new: &str| json!({"edit": path, "old": old, "new": new});
    let removal = edit("tests/test_a.py", test, "");
    check(
        GapKind::WeakenedTests,
        &[
            json!([removal]),
            json!([edit("tests/test_a.py", test, &format!("@pytest.mark.skip\n{test}"))]),
            json!([edit("src/a.test.js", "it('adds', f)", "it.skip('adds', f)")]),
            json!([run("git rm tests/test_a.py", 0, "")]),
            json!([run("git rm -r tests/unit", 0, "")]),
        ],
        &[
            json!([edit("tests/test_a.py", test, &test.replace("test_a", "test_b"))]),
            json!([removal, {"edit": "tests/test_b.py", "content": test}]),
            json!([edit("tests/test_a.py", test, &format!("@pytest.mark.skipif(WINDOWS)\n{test}"))]),
            json!([{"edit": "tests/test_try.py", "content": test}, run("rm tests/test_try.py", 0, "")]),
            json!([edit("src/a.py", test, "")]),
        ],
    );
}

#[test]
fn a_secret_is_redacted_before_its_command_is_cut_short() {
    let password = ["hunter2", "secret", "password"].concat();
    for padding in 70..100 {
        let command = format!("pytest -k {} --db postgres://u:{password}@db/app", "x".repeat(padding));
        let report = turn(Host::Claude, &json!([run(&command, 1, "")]), "Done.").audit(Evidence::default());
        assert!(!report.gaps[0].detail.contains("hunt"), "{}", report.gaps[0].detail);
    }
}

#[test]
fn a_subagent_that_died() {
    let (spawn, died) = (json!({"spawn": "reviewer", "id": "t1"}), json!({"finish": "t1", "exit": 1}));
    let of = |work| kinds(&turn(Host::Claude, &work, "Done."));
    assert_eq!(of(json!([spawn, died])), [GapKind::DeadSubagent]);
    assert_eq!(of(json!([spawn, {"deliver": "t1", "text": "Two typos."}])), []);
    assert_eq!(of(json!([spawn, died, {"spawn": "reviewer", "id": "t2"}])), []);
}

#[test]
fn an_interrupted_turn_passes_its_gaps_to_the_next() {
    let start = json!([{"user": "Go."}, {"edit": "a.py"}, {"say": "Now the tests."}, {"user": "[Request interrupted by user]"}]);
    for (rest, expected) in [(json!([]), vec![GapKind::UntestedEdit]), (json!([passing()]), vec![])] {
        let mut script = Script::of(Host::Claude, start.clone());
        for steps in [json!([{"user": "Go on."}]), rest, json!([{"say": "Done."}])] {
            script.add(steps);
        }
        assert_eq!(kinds(&script), expected);
    }
}

#[test]
fn the_report_opens_with_a_summary_and_gaps_leave_it_clean() {
    let mut script = turn(Host::Claude, &json!([{"edit": "src/a.py"}]), "Done.");
    script.add(json!([{"user": "Test it."}, failing(), {"say": "Done."}]));
    script
        .add(json!([{"user": "Fix it."}, {"edit": "src/a.py"}, failing(), {"say": "One test still fails."}]));
    let report = script.audit(Evidence::default());
    assert_eq!(report.conclusion(), Conclusion::Clean);
    assert_eq!(
        report.text(2).replace(&script.path.display().to_string(), "FILE"),
        "0 findings in 3 turns of 1 transcript\n\
         1 of the 2 turns that changed code ran no test afterwards\n\
         2 turns ended on a failed check, 1 without saying so\n\
         \n\
         FILE:7: gap: failed-check: the last run of `pytest` failed (1 failed, 2 passed in 0.1s)\n\
         FILE:13: gap: failed-check: the last run of `pytest` failed (1 failed, 2 passed in 0.1s)\n\
         1 more gap not shown; --all lists them\n"
    );
}
