//! Uncommitted work, snapshots and proposals: everything that looks at the user's own files.

use counterfoil_gate::{propose, snapshot, uncommitted};
use counterfoil_git::Git;

use crate::project::{Project, order};

#[test]
fn in_scope_work_left_out_of_the_commit_is_named() {
    let project = Project::new(&[("src/a", "old"), ("other", "old"), (".gitignore", "*.log\n")]);
    let spec = order("src out.log", &["exists: src/run.log", "absent: src/old.log"]);
    let cases: &[(&str, &[&str])] = &[
        ("true", &[]),
        ("echo new > src/a", &["src/a"]),
        ("rm src/a", &["src/a"]),
        ("git mv src/a src/b", &["src/a", "src/b"]),
        ("mkdir src/new; echo x > 'src/new/é b'", &["src/new/é b"]),
        ("echo x | tee out.log src/{run,old,debug}.log", &["out.log", "src/run.log"]),
        ("echo new > other; echo x > notes; touch src/a", &[]),
        (
            "mkdir src/{__pycache__,target}; touch src/{__pycache__/a.pyc,.a.swp,a~,.DS_Store,target/{CACHEDIR.TAG,x}}",
            &[],
        ),
    ];
    for (script, expected) in cases {
        project.sh(&format!("git reset -q --hard; git clean -qfdx; {script}"));
        let found = uncommitted(&project.git(), &spec, project.base.as_ref().unwrap()).unwrap();
        assert_eq!(found.map(|finding| finding.paths).unwrap_or_default(), *expected, "{script}");
    }
}

#[test]
fn git_add_is_forced_only_for_a_file_that_git_ignores() {
    let project = Project::new(&[(".gitignore", "*.log\n")]);
    for (name, hint) in [("a.txt", "commit what belongs"), ("a.log", "git ignores a.log")] {
        project.write(&[(name, "new")]);
        let found = uncommitted(&project.git(), &order(name, &[]), project.base.as_ref().unwrap()).unwrap();
        assert!(found.unwrap().hint.starts_with(hint), "{name}");
    }
}

#[test]
fn work_that_is_only_in_the_index_is_uncommitted() {
    let project = Project::new(&[("a", "old\n")]);
    project.sh("echo new > a; git add a; echo old > a");
    let found = uncommitted(&project.git(), &order("a", &[]), project.base.as_ref().unwrap()).unwrap();
    assert_eq!(found.unwrap().paths, ["a"]);
}

#[test]
fn edits_that_are_in_the_submitted_commit_are_not_uncommitted() {
    let (project, spec) = (Project::new(&[("src/a", "old")]), order("src", &[]));
    let commit = project.commit(&[("src/a", "new")]);
    project.sh("git reset -q HEAD~");
    let from_subfolder = Git::at(project.dir.join("src"));
    assert_eq!(uncommitted(&from_subfolder, &spec, &commit).unwrap(), None);
    project.write(&[("src/a", "newer")]);
    assert_eq!(uncommitted(&from_subfolder, &spec, &commit).unwrap().unwrap().paths, ["src/a"]);
}

#[test]
fn a_snapshot_contains_the_working_tree_and_changes_nothing() {
    let project = Project::new(&[("a", "old"), ("gone", "old"), ("sub/b", "old"), (".gitignore", "*.log\n")]);
    project.sh(
        "printf new > a; rm gone; touch staged new x.log a.pyc; git add staged; git worktree add -q inner",
    );
    let state = || project.sh("cksum .git/index; git for-each-ref; cat .git/HEAD");
    let before = state();
    let commit = snapshot(&Git::at(project.dir.join("sub"))).unwrap();
    assert_eq!(project.sh(&format!("git diff --name-only {commit}~ {commit} | xargs")), "a gone new staged");
    assert_eq!(state(), before);
}

#[test]
fn a_snapshot_needs_no_commit_and_no_identity() {
    let project = Project::initialised_with(
        "git init -q; git config user.useConfigOnly true; git config commit.gpgSign true",
        &[],
    );
    project.write(&[("a", "new")]);
    assert_eq!(project.sh(&format!("git show {}:a", snapshot(&project.git()).unwrap())), "new");
}

#[test]
#[ignore = "needs npm"]
fn policy_is_proposed_from_the_commit_and_not_from_the_disk() {
    let project =
        Project::new(&[("package.json", r#"{"scripts": {"test": "jest"}, "dependencies": {"a": "1"}}"#)]);
    project.write(&[("package-lock.json", "{}")]);
    let proposal = propose(&project.dir);
    assert_eq!(proposal.setup.as_deref(), Some("npm install --no-package-lock"));
    assert_eq!((proposal.required, proposal.cache), (vec!["npm test".into()], vec!["node_modules".into()]));
}
