//! `foil start`: its forms, and errors that name what was typed.

use super::{Steps, reaches};
use crate::support::Project;

#[test]
fn a_refactor_with_no_reviewer_goes_to_the_operator() {
    let project = Project::new();
    let keep = ["start", "Tidy up", "--keep", "test -s README.md"];
    let refused = project.refuses("ada", &keep, 2, "own-review");
    assert!(refused.stdout.contains("--review AGENT"), "{refused:#?}");

    let id = project.by("rex", &keep).id();
    project.attempt(&[("README.md", "A tidy project.\n")]);
    reaches(project.submit(&id), "in-review");
    project.by("ada", &["show", &id]).ok();
    reaches(project.by("ada", &["review", &id, "--pass"]), "verified");

    let named = project.by("sam", &[&keep[..], &["--review", "winnie"]].concat()).id();
    let fix = project.by("sam", &[&keep[..], &["--run", "test -s b"]].concat()).id();
    assert!(project.show(&named)["reviewer"] == "winnie" && project.show(&fix)["reviewer"].is_null());
}

#[test]
fn with_no_check_the_required_commands_are_its_test() {
    let project = Project::new();
    assert!(project.refuses("rex", &["start", "Fix it"], 2, "usage").stdout.contains("--test"));
    for (required, check) in [
        ("sh test.sh", "test: `sh test.sh`"),
        ("cd a; sh test.sh\nsh lint.sh # all", "test: `(cd a; sh test.sh) && (sh lint.sh # all\n)`"),
    ] {
        project.by("ada", &["policy", "set", "required", required]).ok();
        let id = project.by("rex", &["start", "Fix it"]).id();
        assert_eq!(project.show(&id)["acceptance"][0]["check"], check);
    }
}

#[test]
fn an_error_names_the_flag_and_no_line() {
    let project = Project::new();
    let token = format!("echo {}{}", "ghp_", "Zx81Qm4Lp0Rt7Vb2Nc5Hs9Kd3Wf6Yg1Ja8Ue");
    for (flags, exit, code, words) in [
        (&["--test", " "][..], 2, "bad-order", "--test: "),
        (&["--test", "true", "--files", "../a"], 2, "bad-order", "--files: "),
        (&["--test", "true", "--review", "nobody-here"], 2, "unknown-name", "--review: "),
        (&["--test", "true", "--review", "rex"], 2, "own-review", "--review: "),
        (&["--test", "true", "--keep", &token], 2, "secret-found", "--keep: found"),
        (&["--run", "true"], 1, "never-red", "for a refactor, use --keep"),
        (&["--keep", "false"], 1, "check-failed", "--run"),
    ] {
        let said = project.refuses("rex", &[&["start", "Fix it"], flags].concat(), exit, code).stdout;
        assert!(said.contains(words) && !said.contains("line ") && !said.contains("**Files"), "{said}");
    }
}
