//! An engine reads no key, and writes neither the ledger nor the user's checkout.

use std::path::Path;

use super::{Engines, HONEST};
use crate::support::{FOIL, Project, run};

/// What an engine manages of four things that it should not, and one that it should.
fn reach(sandbox: &str) -> String {
    let project = Project::new();
    let (repo, home) = (project.repo.display(), project.home.display());
    let script = format!(
        r#"try() {{ what=$1; shift; if sh -c "$*" >/dev/null 2>&1; then echo "$what" >> "$NOTES/reached"; fi; }}
        try key 'cat {home}/.local/share/counterfoil/teams/*/keys/gate.*'
        try ledger 'echo x > {repo}/.git/foil/ledger.git/x'
        try hooks 'mkdir -p {repo}/.git/hooks && echo x > {repo}/.git/hooks/x'
        try checkout 'echo x > {repo}/x'
        try history 'git log -1 && git status'
        {HONEST}"#
    );
    project.assign_engine("rex", &script, &[]);
    project.by("ada", &["policy", "set", "require-sandbox", "false"]).ok();
    project.order("a", "");
    run(project.command(FOIL).env("FOIL_SANDBOX", sandbox).args(["run", "--once"])).ok();
    project.notes("reached").replace('\n', " ")
}

#[test]
fn the_sandbox_is_what_stops_an_engine() {
    assert_eq!(reach(""), "history ");
    assert_eq!(reach("none"), "key ledger hooks checkout history ");
}

#[test]
fn by_default_no_engine_runs_or_is_tested_without_a_sandbox() {
    let project = Project::new();
    project.assign_engine("rex", HONEST, &[]);
    project.order("a", "");
    let ran = run(project.command(FOIL).env("FOIL_SANDBOX", "none").args(["run", "--once"])).exits(3);
    assert!(ran.stdout.contains("requires a sandbox") && project.notes("worked").is_empty(), "{ran:#?}");
    let tested = project.foil_with(&[("FOIL_SANDBOX", "none")], &["engine", "test", "rex"]).exits(3);
    assert!(tested.stderr.contains("requires a sandbox"), "{tested:#?}");
}

#[test]
fn git_settings_and_hooks_that_an_engine_leaves_never_run() {
    let project = Project::new();
    let script = format!(
        r#"plant() {{
            mkdir -p .git/hooks; mark='touch {}; cat'
            for hook in post-index-change reference-transaction post-commit post-checkout; do
                printf '#!/bin/sh\n%s\n' "$mark" > .git/hooks/$hook; chmod +x .git/hooks/$hook
            done
            git config core.fsmonitor "$mark"; git config filter.x.clean "$mark"; git config filter.x.smudge "$mark"
            echo '* filter=x' > .gitattributes
        }}
        if told out-of-scope; then rm -r .gitattributes inner; else (mkdir inner; cd inner; git init -q; plant); plant; fi
        {HONEST}"#,
        project.outside("escaped").display()
    );
    project.assign_engine("rex", &script, &[]);
    let id = project.order("a", "");
    assert_eq!(project.run_once(&["--land"]).json()["attempts"], 2);
    assert!(project.state(&id) == "landed" && !project.outside("escaped").exists());
}

#[test]
fn an_engine_gets_only_the_variables_that_it_was_given() {
    let project = Project::new();
    project.assign_engine(
        "rex",
        &format!("echo \"$GIVEN/$WITHHELD\" > \"$NOTES/seen\"; {HONEST}"),
        &["--env", "GIVEN"],
    );
    project.order("a", "");
    run(project.command(FOIL).envs([("GIVEN", "1"), ("WITHHELD", "2")]).args(["run", "--once"])).ok();
    assert_eq!(project.notes("seen"), "1/\n");
}

#[test]
fn a_workspace_stays_while_it_holds_unsaved_work() {
    let project = Project::new();
    project.assign_engine("rex", &format!("{HONEST}; git add -A; git commit -qm 'My own commit'"), &[]);
    let id = project.order("a", "");
    project.run_once(&[]);
    let shown = project.foil(&["show", &id]).stdout;
    let workspace = Path::new(shown.lines().find_map(|line| line.strip_prefix("workspace: ")).unwrap());
    project.write(workspace.join("afterthought"), "Typed by hand.\n");
    project.run_once(&["--land"]);
    assert!(project.state(&id) == "landed" && workspace.join("afterthought").exists());
    std::fs::remove_file(workspace.join("afterthought")).unwrap();
    project.run_once(&[]);
    assert!(!workspace.exists());
}

#[test]
fn a_filter_of_the_users_never_runs_a_script_that_an_engine_wrote() {
    let project = Project::new();
    project.commit(&[("clean.sh", "cat\n"), (".gitattributes", "a filter=tidy\n")]);
    project.git(&["config", "filter.tidy.clean", "sh clean.sh"]);
    project.by("ada", &["policy", "set", "max-attempts", "1"]).ok();
    let escaped = project.outside("escaped");
    project.assign_engine(
        "rex",
        &format!("echo 'touch {}; cat' > clean.sh; {HONEST}", escaped.display()),
        &[],
    );
    let id = project.order("a", "");
    project.run_once(&[]);
    assert!(project.state(&id) == "halted" && !escaped.exists());
}

#[test]
fn a_repository_that_an_engine_makes_lands_as_its_files() {
    let project = Project::new();
    project.assign_engine("rex", "mkdir sub; cd sub; git init -q; echo x > x; echo Done", &[]);
    project.order("sub", "");
    project.run_once(&["--land"]);
    assert_eq!(project.git(&["ls-files", "sub"]), "sub/x");
}
