//! Which commands judge a change.

use super::*;

#[test]
fn with_no_tests_it_says_what_it_looked_for() {
    let project = Project::repository();
    edit(&project, &[FIXED]);
    let ran = prove(&project, &[]).fails(3, "no-tests");
    assert!(
        ["pyproject.toml", "package.json", "go.mod", "Makefile", "--test"]
            .iter()
            .all(|sign| ran.stdout.contains(sign))
    );
    proven(prove(&project, &["--test", "grep -q 'n . 2' calc.py"]));
    prove(&project, &["--test", "no-such-runner"]).fails(3, "no-tests-ran");
}

#[test]
#[ignore = "needs python3"]
fn a_change_cannot_choose_its_own_command() {
    let project = calculator("main");
    let ci = (".github/workflows/ci.yml", "jobs: {test: {steps: [{run: python runtests.py}]}}\n");
    edit(&project, &[BROKEN, ci, ("runtests.py", ""), ("Makefile", "test:\n\ttrue\n")]);
    let ran = prove(&project, &[]).exits(1);
    assert_eq!(
        (ran.codes("findings"), &ran.json()["commands"]),
        (vec!["check-failed".into()], &json!(["python3 -m unittest"]))
    );
    assert!(
        ran.json()["remarks"][0].as_str().unwrap().contains("`python3 runtests.py` was not run"),
        "{ran:#?}"
    );
}

#[test]
#[ignore = "needs npm"]
fn a_change_cannot_rewrite_the_test_script_but_may_bring_the_first() {
    let package = |script: &str| format!(r#"{{"scripts": {{"test": "{script}"}}}}"#);
    let test = "require('node:test').test('doubles', () => require('node:assert').equal(require('./calc')(5), 10));\n";
    let project = Project::repository();
    let placeholder = package("echo 'Error: no test specified' && exit 1");
    project.commit(&[("package.json", &placeholder), ("calc.js", "module.exports = n => n + 2;\n")]);
    project.commit(&[
        ("package.json", &package("node --test")),
        ("calc.js", "module.exports = n => n * 2;\n"),
        ("calc.test.js", test),
    ]);
    proven(prove(&project, &["HEAD"]));
    edit(&project, &[("package.json", &package("node -e 0")), ("calc.js", "module.exports = n => n;\n")]);
    assert_eq!(prove(&project, &[]).exits(1).codes("findings"), ["check-tampered"]);
}

#[test]
#[ignore = "needs npm"]
fn first_tests_that_pass_on_the_old_code_prove_nothing() {
    let project = Project::repository();
    project.commit(&[("greeting.txt", "Hello\n"), ("calc.js", "module.exports = n => n * 2;\n")]);
    let test = "require('node:test').test('doubles', () => require('node:assert').equal(require('./calc')(5), 10));\n";
    edit(
        &project,
        &[
            ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
            ("calc.test.js", test),
            ("greeting.txt", "Hi\n"),
        ],
    );
    assert_eq!(prove(&project, &[]).ok().json()["proven"], false);
}

#[test]
#[ignore = "needs npm"]
fn a_first_dependency_that_the_change_adds_is_installed() {
    let test = |n: u8| {
        format!(
            "require('node:test').test('is {n}', () => require('node:assert').equal(require('./calc')({n}), {n} * 2));\n"
        )
    };
    let project = Project::repository();
    project.commit(&[
        (".npmrc", "offline=true\naudit=false\nfund=false\nupdate-notifier=false\n"),
        ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
        ("calc.js", "module.exports = n => n + 2;\n"),
        ("two.test.js", &test(2)),
    ]);
    edit(
        &project,
        &[
            (
                "package.json",
                r#"{"scripts": {"test": "node --test"}, "dependencies": {"twice": "file:twice"}}"#,
            ),
            ("twice/package.json", r#"{"name": "twice", "version": "1.0.0"}"#),
            ("twice/index.js", "module.exports = n => n * 2;\n"),
            ("calc.js", "module.exports = require('twice');\n"),
            ("five.test.js", &test(5)),
        ],
    );
    assert!(proven(prove(&project, &[])).text("setup").contains("npm install"));
}

#[test]
#[ignore = "needs python3"]
fn only_the_projects_that_a_change_touches_are_run() {
    let project = Project::repository();
    for folder in ["api", "jobs"] {
        for (path, content) in [BUGGY, OLD_TEST, ("pyproject.toml", "[project]\n")] {
            project.write(format!("{folder}/{path}"), content);
        }
    }
    project.commit(&[]);
    edit(&project, &[("api/calc.py", FIXED.1), ("api/test_more.py", NEW_TEST.1)]);
    let answer = proven(prove(&project, &[])).json();
    assert!(
        matches!(&answer["commands"].as_array().unwrap()[..], [only] if only.as_str().unwrap().starts_with("cd api"))
    );
    assert!(answer["remarks"][0].as_str().unwrap().starts_with("Python in jobs/ was not run"), "{answer}");
}

#[test]
#[ignore = "needs python3"]
fn a_failing_setup_is_the_changes_fault_only_if_it_works_on_the_base() {
    let project = calculator("main");
    edit(&project, &[FIXED, NEW_TEST]);
    let ran = prove(&project, &["--setup", "false"]).fails(3, "setup-failed");
    assert!(ran.stdout.contains("--setup") && !ran.stdout.contains("policy"), "{ran:#?}");
    assert_eq!(
        prove(&project, &["--setup", "test ! -e test_more.py"]).exits(1).codes("findings"),
        ["check-failed"]
    );
}

#[test]
#[ignore = "needs python3"]
fn tests_that_move_out_of_the_bases_command_need_a_new_one_named() {
    let project = calculator("main");
    project.git(&["rm", "-q", OLD_TEST.0]);
    edit(&project, &[FIXED]);
    assert!(prove(&project, &[]).exits(1).codes("findings").contains(&"tests-weakened".into()));

    edit(&project, &[("tests/test_calc.py", OLD_TEST.1), ("tests/test_more.py", NEW_TEST.1)]);
    let command = "python3 -m unittest discover -s tests";
    let ran = prove(&project, &[]).fails(3, "tests-moved");
    assert!(ran.stdout.contains(&format!("foil prove --test '{command}'")), "{ran:#?}");
    proven(prove(&project, &["--test", command]));
    assert_eq!(
        prove(&project, &["--test", "python3 -m unittest"]).exits(1).codes("findings"),
        ["check-broken"]
    );
}

#[test]
#[ignore = "needs python3"]
fn tests_that_only_move_with_their_settings_prove_nothing() {
    let project = calculator("main");
    project.commit(&[("folder.cfg", ".")]);
    project.git(&["rm", "-q", OLD_TEST.0]);
    edit(&project, &[("tests/test_calc.py", OLD_TEST.1), ("folder.cfg", "tests")]);
    let answer =
        prove(&project, &["--test", "python3 -m unittest discover -s $(cat folder.cfg)"]).ok().json();
    assert_eq!((&answer["proven"], &answer["tests"]["fixed"]), (&json!(false), &json!([])), "{answer}");
}

#[test]
#[ignore = "needs python3"]
fn added_tests_that_the_command_does_not_run_are_named() {
    let project = calculator("main");
    edit(&project, &[FIXED, NEW_TEST]);
    let answer = prove(&project, &["--test", "python3 -m unittest test_calc"]).ok().json();
    assert!(answer["remarks"][0].as_str().unwrap().starts_with("test_more.py was not run"), "{answer}");
    assert!(answer["hint"].as_str().unwrap().ends_with("--test"), "{answer}");

    edit(&project, &[(NEW_TEST.0, &NEW_TEST.1.replace("(5), 10", "(2), 4"))]);
    let answer = prove(&project, &[]).ok().json();
    assert_eq!(answer["remarks"], json!([]));
    assert!(answer["hint"].as_str().unwrap().contains("add a test"), "{answer}");
}
