//! `FOIL_LOG`.

use std::fs;

use crate::support::{FOIL, Project, run};

#[test]
fn an_ignored_error_is_logged_only_when_asked() {
    let project = Project::new();
    let page = project.repo.join(".foil/STATUS.md").canonicalize().unwrap();
    fs::remove_file(&page).unwrap();
    fs::create_dir(&page).unwrap();

    let logged = project.foil_with(&[("FOIL_LOG", "debug")], &["--json", "status"]).ok().stderr;
    assert!(logged.contains("DEBUG cannot write STATUS.md: "), "{logged}");
    for quiet in [&[][..], &[("FOIL_LOG", "")], &[("FOIL_LOG", "warn")]] {
        assert_eq!(project.foil_with(quiet, &["status"]).ok().stderr, "");
    }
}

#[test]
fn a_logged_path_cannot_control_the_terminal_or_start_a_line() {
    let mut project = Project::new();
    let moved = project.outside("a\x1b[2J\nverified: b");
    fs::rename(&project.repo, &moved).unwrap();
    project.repo = moved;
    project.write(".claude/settings.json", "{");
    let logged = project.foil_with(&[("FOIL_LOG", "debug")], &["--as", "ada", "uninstall"]).ok().stderr;
    assert!(logged.contains("verified: b") && !logged.contains('\x1b'), "{logged}");
    assert!(logged.lines().all(|line| line.contains(" DEBUG ")), "{logged}");
}

#[test]
fn an_invalid_level_is_a_warning_on_the_hooks_fast_path_too() {
    let project = Project::new();
    for args in [&["status"][..], &["hook", "claude"]] {
        let stderr = run(project.command(FOIL).env("FOIL_LOG", "loud").args(args)).ok().stderr;
        assert!(stderr.starts_with("warning: invalid value \"loud\" for FOIL_LOG"), "{stderr}");
    }
}
