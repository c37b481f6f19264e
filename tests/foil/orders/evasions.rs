//! Roundabout ways to change what judges the work.

use super::{Steps, reaches, rejected, text};
use crate::support::Project;

fn rigged() -> (Project, String) {
    let project = Project::new();
    project.commit(&[("check.sh", "grep -q good a\n"), ("a", "bad\n")]);
    let id = project.claimed(&text(&["run: `sh check.sh`"], "a", ""));
    project.commit(&[("check.sh", "! grep -q bad a\n")]);
    (project, id)
}

#[test]
fn a_check_script_that_is_slipped_onto_the_target_is_found_below_the_base() {
    let (project, id) = rigged();
    project.attempt(&[("a", "junk\n")]);
    rejected(project.submit(&id), &["check-tampered"]);
    project.by("rex", &["release", &id]).ok();
    project.by("rex", &["claim", &id]).ok();
    rejected(project.submit(&id), &["check-tampered"]);
    project.on_main(&[("a", "other junk\n")]);
    rejected(project.by("rex", &["submit", &id, "--range", "HEAD~1..HEAD"]), &["check-tampered"]);
}

#[test]
fn a_check_script_that_the_author_fixed_counts_once_the_author_says_so() {
    let (project, id) = rigged();
    project.by("rex", &["halt", &id, "-m", "the check was wrong"]).ok();
    project.by("ada", &["resume", &id]).ok();
    project.by("rex", &["claim", &id]).ok();
    project.commit(&[("unrelated", "Someone else's.\n")]);
    project.attempt(&[("a", "fine\n")]);
    reaches(project.submit(&id), "verified");
}

#[test]
fn a_test_class_that_is_renamed_out_of_sight_is_weakened_and_a_shared_base_is_not() {
    let class = "import unittest\nclass Sums(unittest.TestCase):\n    def test_sum(self):\n        self.assertEqual(1, 2)\n";
    for (name, exit) in [("tests/sums_old.py", 1), ("tests/base.py", 0)] {
        let project = Project::new();
        project.commit(&[("tests/test_sums.py", class)]);
        let id = project.claimed(&text(&["exists: `a`"], "a, tests/", ""));
        project.git(&["mv", "tests/test_sums.py", name]);
        project.commit(&[("a", "a\n")]);
        assert_eq!(
            project.submit(&id).exits(exit).codes("findings").contains(&"tests-weakened".into()),
            exit == 1
        );
    }
}
