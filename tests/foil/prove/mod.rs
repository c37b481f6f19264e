//! `foil prove`, and the commands that `init` proposes and `doctor` tries.

mod bases;
mod commands;
mod formats;
mod policy;

use serde_json::json;

use crate::support::{Finished, Project, run};

const BUGGY: (&str, &str) = ("calc.py", "def double(n):\n    return n + 2\n");
const FIXED: (&str, &str) = ("calc.py", "def double(n):\n    return n * 2\n");
const BROKEN: (&str, &str) = ("calc.py", "def double(n):\n    return n\n");
const OLD_TEST: (&str, &str) = (
    "test_calc.py",
    "import unittest\nimport calc\nclass T(unittest.TestCase):\n    def test_two(self):\n        self.assertEqual(calc.double(2), 4)\n",
);
const NEW_TEST: (&str, &str) = (
    "test_more.py",
    "import unittest\nimport calc\nclass T(unittest.TestCase):\n    def test_five(self):\n        self.assertEqual(calc.double(5), 10)\n",
);

/// A bug that its one test misses, on a branch of this name.
pub fn calculator(branch: &str) -> Project {
    let project = Project::empty();
    project.git(&["init", "-q", "-b", branch]);
    project.commit(&[BUGGY, OLD_TEST]);
    project
}

/// Commits the fix with its test.
pub fn fix(project: &Project) -> String {
    project.commit(&[FIXED, NEW_TEST])
}

fn edit(project: &Project, files: &[(&str, &str)]) {
    files.iter().for_each(|(path, content)| project.write(path, content));
}

fn prove(project: &Project, args: &[&str]) -> Finished {
    project.foil(&[&["--json", "prove"], args].concat())
}

#[track_caller]
fn proven(ran: Finished) -> Finished {
    let answer = ran.json();
    assert_eq!((&answer["ok"], &answer["proven"]), (&json!(true), &json!(true)), "{ran:#?}");
    ran.ok()
}

#[test]
#[ignore = "needs python3"]
fn a_fix_with_its_test_is_proven_by_name() {
    let project = calculator("main");
    edit(&project, &[FIXED, NEW_TEST]);
    let answer = proven(prove(&project, &[])).json();
    let fixed = answer["tests"]["fixed"].as_array().unwrap();
    assert!(matches!(&fixed[..], [name] if name.as_str().unwrap().ends_with("test_five")), "{answer}");
    assert_eq!((&answer["setup"], &answer["tests"]["added"]), (&json!(null), &answer["tests"]["fixed"]));
    let text = project.foil(&["prove"]).ok().stdout;
    let first = text.lines().next().unwrap();
    assert!(
        first.starts_with("proven: ") && first.contains("test_five was red and is green; 1 other"),
        "{text}"
    );
}

#[test]
#[ignore = "needs python3"]
fn a_change_that_no_test_notices_is_ok_and_not_proven() {
    let project = calculator("main");
    edit(&project, &[FIXED]);
    let answer = prove(&project, &[]).ok().json();
    assert_eq!((&answer["ok"], &answer["proven"]), (&json!(true), &json!(false)));
}

#[test]
#[ignore = "needs python3"]
fn a_change_that_breaks_a_test_fails_and_names_no_order() {
    let project = calculator("main");
    edit(&project, &[BROKEN]);
    assert_eq!(prove(&project, &[]).exits(1).codes("findings"), ["check-failed"]);
    let text = project.foil(&["prove"]).exits(1).stdout;
    assert!(text.starts_with("failed: ") && text.contains("test_two"), "{text}");
    assert!(
        !["foil policy", "foil halt", "order", "submit"].iter().any(|word| text.contains(word)),
        "{text}"
    );
}

#[test]
#[ignore = "needs python3"]
fn nothing_in_the_repository_is_written() {
    let project = calculator("main");
    project.write("staged/a.txt", "Staged.\n");
    project.git(&["add", "staged"]);
    edit(&project, &[FIXED, NEW_TEST]);
    let sh = |script: &str| run(project.command("sh").args(["-ec", script])).ok().stdout;
    let state = || sh("find . -type d | sort; find . -type f -exec cksum {} + | sort");
    let before = state();
    sh("chmod -R a-w .");
    let ran = prove(&project, &["-C", "staged"]);
    sh("chmod -R u+w .");
    proven(ran);
    assert_eq!(state(), before);
}

#[test]
fn a_hidden_path_is_named_with_the_flag_that_shows_it() {
    let project = calculator("main");
    project.write(project.home.join("data/numbers.txt"), "1\n");
    edit(&project, &[FIXED]);
    let test = ["--test", "cat ~/data/numbers.txt"];
    let ran = prove(&project, &test).fails(3, "no-tests-ran");
    assert!(ran.stdout.contains("foil prove --readable '~/data/numbers.txt'"), "{ran:#?}");
    prove(&project, &[&test[..], &["--readable", "~/data/numbers.txt"]].concat()).ok();
}

#[test]
#[ignore = "needs python3"]
fn with_no_sandbox_nothing_runs_until_a_flag_allows_it() {
    let project = calculator("main");
    edit(&project, &[FIXED, NEW_TEST]);
    let under = |sandbox, flags: &[&str]| {
        project.foil_with(&[("FOIL_SANDBOX", sandbox)], &[&["--json", "prove"], flags].concat())
    };
    assert!(under("none", &[]).fails(3, "no-sandbox").stdout.contains("foil prove --allow-unconfined"));
    assert_eq!(proven(under("none", &["--allow-unconfined"])).text("isolation"), "none");
    assert_eq!(proven(under("landlock", &["--allow-unconfined"])).text("isolation"), "landlock");
}

#[test]
fn bad_flags_are_refused() {
    let project = calculator("main");
    prove(&project, &["nowhere"]).fails(2, "unknown-revision");
    prove(&project, &["--base", "main..HEAD"]).fails(2, "unknown-revision");
    prove(&project, &["--test", " "]).fails(2, "usage");
    prove(&project, &["--set", "check-timeout"]).fails(2, "usage");
    prove(&project, &["--set", "check-timeout=soon"]).fails(2, "bad-policy");
    prove(&project, &["--readable", "missing"]).fails(2, "unreadable-file");
    prove(&Project::empty(), &[]).fails(2, "no-repository");
}
