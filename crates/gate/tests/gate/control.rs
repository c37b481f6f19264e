//! The negative control at filing.

use counterfoil_model::verdict::FindingCode::{self, *};

use crate::project::{Project, codes, order};

#[test]
fn vacuous_and_misspelt_checks_are_refused_before_any_work() {
    let project = Project::new(&[("a", "old")]);
    let cases: &[(&[&str], &[FindingCode])] = &[
        (&["exists: a", "run: true"], &[NeverRed]),
        (&["exists: a", "run: grep new a"], &[]),
        (&["exists: b", "run: true"], &[]),
        (&["exists: b", "run: false", "run: grpe new a"], &[CheckBroken]),
        (&["run: sh missing.sh"], &[CheckBroken]),
        (&["run: sh planned.sh"], &[]),
        (&["exists: b", "keep: grep new a"], &[CheckFailed]),
        (&["exists: b", "keep: grep old a"], &[]),
        (&["keep: true"], &[NeverRed]),
        (&["exists: a", "test: true"], &[]),
        (&["exists: ../b"], &[CheckBroken]),
    ];
    for (checks, expected) in cases {
        assert_eq!(codes(&project.control(&order("a b planned.sh", checks))), *expected, "{checks:?}");
    }
}

#[test]
fn the_controls_result_is_reused_until_something_changes() {
    let mut project = Project::new(&[("a", "old")]);
    let spec = order("a", &["run: grep new a"]);
    assert_eq!(project.control(&spec), []);
    assert_eq!(project.started.take(), ["run: `grep new a` on the base"]);
    assert!(project.expect(&spec, "echo new > a", &[]).checks[0].base.is_some());
    assert_eq!(project.started.take(), ["run: `grep new a` on the commit"]);

    project.rules.env = vec!["MODE=other".into()];
    project.expect(&spec, "echo new > a", &[]);
    assert_eq!(project.started.take().len(), 2);
    project.base = Some(project.attempt("echo new > a"));
    project.expect(&spec, "echo newer > a", &[NeverRed]);
}

#[test]
fn a_result_is_reused_by_any_check_with_the_same_command() {
    let project = Project::new(&[("a", "old")]);
    project.control(&order("a", &["run: grep new a"]));
    for (checks, runs) in [
        (["run: grep new a", "keep: true"], 2),
        (["test: grep -v old a", "test: grep new a"], 2),
        (["test: grep -v old a", "test: grep new a"], 0),
    ] {
        project.started.take();
        project.expect(&order("a", &checks), "echo new > a", &[]);
        assert_eq!(project.started.take().len(), runs, "{checks:?}");
    }
}
