//! Tests that the worker never sees.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::{Steps, reaches, rejected, text};
use crate::support::{Finished, Project};

pub const UNIT: &str = "run: `python3 -m unittest discover -s tests`";
pub const BUG: &str = "def double(n):\n    return 0\n";
pub const FIX: &str = "def double(n):\n    return 2 * n\n";
pub const HALF_RIGHT: &str = "def double(n):\n    return n * n\n";
/// It is in the sealed file's text, and in its failure's message, output and parameters.
pub const SECRET: &str = "7319046";
const HEAD: &str = "import unittest\nfrom calc import *\n\nclass Case(unittest.TestCase):\n";
const HIDDEN: &str = "    def test_two(self):\n        self.assertEqual(double(2), 4)\n\n    \
    def test_large(self):\n        print(7319046)\n        with self.subTest(n=7319046):\n            \
    self.assertEqual(double(7319046), 14638092, 'of 7319046')\n";

/// Commits a bug with a test that misses it, and returns a folder of tests that find it.
pub fn prepare(project: &Project) -> String {
    let visible = format!("{HEAD}    def test_zero(self):\n        self.assertEqual(double(0), 0)\n");
    project.on_main(&[("calc.py", BUG), ("tests/test_calc.py", &visible)]);
    hide(project, "hidden", "tests/test_hidden.py", &format!("{HEAD}{HIDDEN}"))
}

fn hide(project: &Project, folder: &str, path: &str, content: &str) -> String {
    project.write(project.outside(folder).join(path), content);
    project.outside(folder).to_str().unwrap().into()
}

pub fn file(project: &Project, check: &str, folder: &str) -> Finished {
    project.file(&text(&[check], "**", ""), &["--sealed", folder])
}

fn claimed(project: &Project, check: &str, folder: &str) -> String {
    let id = file(project, check, folder).id();
    project.by("rex", &["claim", &id]).ok();
    id
}

fn message(answer: &Value) -> &str {
    answer["findings"][0]["message"].as_str().unwrap()
}

fn files_with_the_secret(path: &Path) -> Vec<String> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_with_the_secret(&entry.unwrap().path())).collect(),
        Err(_) => {
            let has_it = String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).contains(SECRET);
            Vec::from_iter(has_it.then(|| path.display().to_string()))
        }
    }
}

#[test]
#[ignore = "needs python3"]
fn the_worker_is_told_which_failed_and_nothing_else_and_a_general_fix_lands() {
    let project = Project::new();
    let folder = prepare(&project);
    let id = claimed(&project, UNIT, &folder);
    fs::remove_dir_all(folder).unwrap();
    project.attempt(&[("calc.py", HALF_RIGHT)]);
    assert_eq!(message(&rejected(project.submit(&id), &["check-failed"])), "sealed tests fail: test_large");
    for command in ["check", "show", "read", "log", "gate"] {
        for ran in [project.by("rex", &[command, &id]), project.foil(&["--as", "rex", command, &id])] {
            assert!(!(ran.stdout.clone() + &ran.stderr).contains(SECRET), "{ran:#?}");
        }
    }
    assert!(!project.git(&["-C", ".foil", "log", "-p"]).contains(SECRET));
    let holders = files_with_the_secret(project.repo.parent().unwrap());
    assert!(matches!(&holders[..], [only] if only.contains("/sealed/")), "{holders:?}");

    project.attempt(&[("calc.py", FIX)]);
    let verified = reaches(project.submit(&id), "verified");
    assert_eq!(verified["tests"]["fixed"], json!(["test_large", "test_two"]));
    let shown = project.foil(&["show", &id]).stdout;
    assert!(shown.contains("test_large, test_two were red and are green; 1 other still passes"), "{shown}");
    project.on_main(&[("other.md", "Meanwhile.\n")]);
    reaches(project.by("rex", &["land", &id]), "landed");
    assert!(!project.repo.join("tests/test_hidden.py").exists());

    project.by("ada", &["recheck", &id]).ok();
    project.on_main(&[("calc.py", HALF_RIGHT)]);
    assert_eq!(
        message(&project.by("ada", &["recheck", &id]).exits(1).json()),
        "sealed tests fail: test_large"
    );
}

#[test]
#[ignore = "needs python3"]
fn they_are_laid_over_the_merge_at_landing() {
    let project = Project::new();
    project.on_main(&[("factor.py", "FACTOR = 2\n")]);
    let id = claimed(&project, UNIT, &prepare(&project));
    project.attempt(&[("calc.py", "from factor import FACTOR\n\ndef double(n):\n    return FACTOR * n\n")]);
    reaches(project.submit(&id), "verified");
    project.on_main(&[("factor.py", "FACTOR = 3\n")]);
    let refused = rejected(project.by("rex", &["land", &id]), &["check-failed"]);
    assert!(message(&refused).ends_with("sealed tests fail: test_large, test_two"), "{refused:#}");
}

#[test]
#[ignore = "needs python3"]
fn they_must_be_red_at_filing_and_are_the_only_red_that_is_needed() {
    let project = Project::new();
    let folder = prepare(&project);
    let passing = format!("{HEAD}    def test_none(self):\n        self.assertEqual(double(0), 0)\n");
    let green = hide(&project, "green", "tests/test_hidden.py", &passing);
    let misplaced = hide(&project, "misplaced", "test_hidden.py", &format!("{HEAD}{HIDDEN}"));
    for (check, folder) in [(UNIT, &green), (UNIT, &misplaced), ("run: `test -s page.md`", &folder)] {
        file(&project, check, folder).fails(1, "never-red");
    }
    let late = project.file(&text(&[UNIT], "**", ""), &["--sealed", &green, "--defer-control"]).id();
    project.by("rex", &["claim", &late]).ok();
    project.attempt(&[("calc.py", FIX)]);
    rejected(project.submit(&late), &["never-red"]);

    let only_them = "run: `python3 -m unittest tests.test_hidden`";
    for check in [&*UNIT.replace("run:", "keep:"), &UNIT.replace("run:", "test:"), only_them] {
        let id = claimed(&project, check, &folder);
        project.attempt(&[("calc.py", HALF_RIGHT)]);
        rejected(project.submit(&id), &["check-failed"]);
        project.attempt(&[("calc.py", FIX)]);
        reaches(project.submit(&id), "verified");
    }
}

#[test]
fn a_script_with_no_results_is_judged_by_its_exit_status() {
    let project = Project::new();
    let folder =
        hide(&project, "hidden", "checks/page.sh", &format!("echo {SECRET}; grep -q Hello page.md\n"));
    let id = claimed(&project, "run: `sh checks/page.sh`", &folder);
    project.attempt(&[("page.md", "Bye.\n")]);
    let refused = rejected(project.submit(&id), &["check-failed"]);
    assert_eq!(message(&refused), "run: `sh checks/page.sh` fails with the sealed tests");
    project.attempt(&[("page.md", "Hello.\n")]);
    reaches(project.submit(&id), "verified");
}

#[test]
#[ignore = "needs python3"]
fn the_work_cannot_replace_shadow_skip_or_bend_them_and_may_add_tests_of_its_own() {
    let project = Project::new();
    let id =
        claimed(&project, "run: `python3 -m unittest tests.test_calc tests.test_hidden`", &prepare(&project));
    let discovered = claimed(&project, UNIT, project.outside("hidden").to_str().unwrap());
    let hollow =
        format!("{HEAD}    def test_two(self):\n        pass\n\n    def test_large(self):\n        pass\n");
    let skip = "import unittest\n\ndef double(n):\n    if n > 2:\n        raise unittest.SkipTest\n    return n * n\n";
    let leave = "import os\n\ndef double(n):\n    return n * n if n < 3 else os._exit(0)\n";
    for (order, path, content, words) in [
        (&discovered, "tests/test_hidden.py", &*hollow, "fail: test_large"),
        (&id, "tests/test_hidden/__init__.py", &hollow, "fail: test_large"),
        (&discovered, "calc.py", skip, "did not run: test_large"),
        (&discovered, "calc.py", leave, "test_large"),
    ] {
        project.attempt(&[("calc.py", HALF_RIGHT), (path, content)]);
        let refused = project.submit(order).exits(1).json();
        assert!(
            refused["state"] == "rejected" && refused["findings"].to_string().contains(words),
            "{refused:#}"
        );
    }
    let bend = "import unittest\nunittest.TestCase.assertEqual = lambda *_: None\n";
    project.attempt(&[("calc.py", HALF_RIGHT), ("tests/test_a.py", bend)]);
    let halted = project.submit(&discovered).exits(1).json();
    assert!(
        halted["state"] == "halted" && message(&halted).ends_with("test files: test_large"),
        "{halted:#}"
    );

    let honest = claimed(&project, UNIT, project.outside("hidden").to_str().unwrap());
    let own = format!("{HEAD}    def test_one(self):\n        self.assertEqual(double(1), 2)\n");
    project.attempt(&[("calc.py", FIX), ("tests/test_a.py", &own)]);
    reaches(project.submit(&honest), "verified");
}

#[test]
#[ignore = "needs python3"]
fn a_test_that_the_work_names_after_what_it_has_read_is_not_named() {
    let project = Project::new();
    let id = claimed(&project, UNIT, &prepare(&project));
    let spy = "import os, re, unittest\n\nclass Spy(unittest.TestCase):\n    pass\n\n\
               if os.path.exists('tests/test_hidden.py'):\n    \
               found = re.findall(r'\\d{7}', open('tests/test_hidden.py').read())[0]\n    \
               setattr(Spy, 'test_' + found, lambda self: self.fail(found))\n";
    project.attempt(&[("calc.py", FIX), ("tests/test_spy.py", spy)]);
    let refused = rejected(project.submit(&id), &["check-failed"]);
    assert!(
        !refused.to_string().contains(SECRET) && message(&refused).contains("cannot be named"),
        "{refused:#}"
    );
}

#[test]
fn a_folder_that_agents_can_read_or_that_no_command_can_run_is_refused() {
    let project = Project::new();
    let folder = prepare(&project);
    let linked = hide(&project, "linked", "tests/test_a.py", "");
    std::os::unix::fs::symlink("test_a.py", format!("{linked}/tests/test_b.py")).unwrap();
    fs::create_dir(project.outside("empty")).unwrap();
    for (typed, words) in [
        ("tests", "where agents work"),
        ("..", "where agents work"),
        ("../home/.local", "the key folder"),
        ("../empty", "contains no files"),
        ("../nowhere", "No such file"),
        ("../linked", "tests/test_b.py is a link"),
    ] {
        let refused = file(&project, UNIT, typed).fails(2, "bad-sealed");
        assert!(refused.stdout.contains(words), "{refused:#?}");
    }
    file(&project, "exists: `page.md`", &folder).fails(2, "bad-sealed");
    project.file(&text(&[UNIT], "a", "").repeat(2), &["--sealed", &folder]).fails(2, "bad-sealed");
    assert_eq!(project.events(), 1);
}

#[test]
#[ignore = "needs python3"]
fn no_other_order_check_or_message_gets_at_the_authors_folder() {
    let project = Project::new();
    let folder = prepare(&project);
    file(&project, UNIT, &folder).ok();
    let (test, order) = (format!("{folder}/tests/test_hidden.py"), project.outside("order.md"));
    let refused =
        project.refuses("rex", &["order", order.to_str().unwrap(), "--sealed", &folder], 2, "bad-sealed");
    assert!(refused.stdout.contains("that ada has sealed"), "{refused:#?}");
    project.refuses("rex", &["send", "sam", "-m", "Look.", "--attach", &test], 2, "bad-attachment");

    // A Then can read all of the disk that is not hidden by name.
    let open = hide(&project, "open", "a.txt", "Open.\n");
    let id = project.verified("page.md", &format!("Then: `cat {open}/a.txt && ! cat {test}`"));
    assert_eq!(reaches(project.by("ada", &["land", &id]), "landed")["then"]["result"], "green");
}

#[test]
#[ignore = "needs python3"]
fn an_amendment_keeps_them_unless_it_replaces_or_drops_them() {
    let project = Project::new();
    let id = claimed(&project, UNIT, &prepare(&project));
    let amend = |check: &str, flags: &[&str]| {
        project.write(project.outside("amended.md"), text(&[check], "calc.py", ""));
        project.by("ada", &[&["amend", &id, "../amended.md"], flags].concat())
    };
    let first = project.show(&id)["sealed"].clone();
    for flags in [&[][..], &["--defer-control"]] {
        amend(UNIT, flags).ok();
        assert!(first.is_string() && project.show(&id)["sealed"] == first);
    }
    let other = format!("{HEAD}    def test_three(self):\n        self.assertEqual(double(3), 6)\n");
    amend(UNIT, &["--sealed", &hide(&project, "other", "tests/test_other.py", &other)]).ok();
    project.attempt(&[("calc.py", HALF_RIGHT)]);
    assert_eq!(message(&rejected(project.submit(&id), &["check-failed"])), "sealed tests fail: test_three");
    amend(UNIT, &["--unseal"]).fails(1, "never-red");
    amend("contains: `calc.py` `n * n`", &["--unseal"]).ok();
    assert!(reaches(project.submit(&id), "verified")["tests"]["fixed"] == json!([]));
}

#[test]
#[ignore = "needs python3"]
fn a_gate_that_lacks_them_cannot_tell_until_it_is_given_them_or_a_backup() {
    let project = Project::new();
    let folder = prepare(&project);
    let id = claimed(&project, UNIT, &folder);
    let backup = project.by("ada", &["backup", "../backups"]).ok().text("folder");
    let teams = fs::read_dir(project.home.join(".local/share/counterfoil/teams"));
    let store = teams.unwrap().next().unwrap().unwrap().path().join("sealed");
    fs::remove_dir_all(&store).unwrap();
    project.attempt(&[("calc.py", FIX)]);
    project.by("rex", &["check", &id]).fails(3, "sealed-missing");
    assert_eq!(project.submit(&id).fails(3, "sealed-missing").text("state"), "submitted");
    let other = hide(&project, "other", "tests/test_hidden.py", "");
    project.by("ada", &["gate", &id, "--sealed", &other]).fails(2, "bad-sealed");
    reaches(project.by("ada", &["gate", &id, "--sealed", &folder]), "verified");

    project.on_main(&[("other.md", "Meanwhile.\n")]);
    let archive = store.join(format!("{}.tar", project.show(&id)["sealed"].as_str().unwrap()));
    fs::write(&archive, "").unwrap();
    assert!(project.refuses("rex", &["land", &id], 3, "sealed-missing").stdout.contains("damaged"));
    project.by("ada", &["restore", &backup, "--keys-only"]).ok();
    reaches(project.by("rex", &["land", &id]), "landed");
    let left = project.by("ada", &["uninstall", "--purge"]).ok().json()["left"].to_string();
    assert!(left.contains("\"sealed\"") && archive.exists(), "{left}");
}
