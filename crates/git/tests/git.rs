//! Real git, in temporary repositories.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use counterfoil_git::{Error, Git};
use counterfoil_model::id::CommitId;
use counterfoil_sandbox::process::Job;

struct Repo {
    git: Git,
    folder: tempfile::TempDir,
}

impl Repo {
    /// `None` when the installed git is too old for the options.
    fn with(options: &[&str]) -> Option<Self> {
        let folder = tempfile::tempdir().unwrap();
        let git = Git::at(folder.path())
            .with_env("GIT_CONFIG_GLOBAL", "/dev/null")
            .with_env("GIT_CONFIG_NOSYSTEM", "1")
            .with_config("user.name", "Test")
            .with_config("user.email", "test@example.com");
        git.run(&[&["init", "-b", "main"], options].concat()).ok().map(|_| Self { git, folder })
    }

    fn new() -> Self {
        Self::with(&[]).unwrap()
    }

    fn write(&self, path: &str, text: &str) {
        let file = self.folder.path().join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }

    fn script(&self, path: &str, text: &str) {
        self.write(path, text);
        fs::set_permissions(self.folder.path().join(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn commit(&self, files: &[(&str, &str)]) -> CommitId {
        files.iter().for_each(|(path, text)| self.write(path, text));
        self.git.run(&["add", "-A"]).unwrap();
        self.commit_index()
    }

    fn commit_index(&self) -> CommitId {
        self.git.run(&["commit", "--allow-empty", "-m", "work"]).unwrap();
        self.git.commit("HEAD").unwrap().unwrap()
    }

    fn changed(&self, base: Option<&str>, commit: &str) -> Vec<String> {
        self.git.changes(base, commit).unwrap().into_iter().map(|change| change.path).collect()
    }

    /// Git as a user would run it, to show that a trick is real.
    fn plain_git(&self, args: &[&str]) -> String {
        let job =
            Job::new("git", self.folder.path()).args(args).env("PATH", std::env::var_os("PATH").unwrap());
        String::from_utf8(job.run().unwrap().stdout).unwrap()
    }
}

#[test]
fn every_repository_format_gives_the_same_results() {
    let formats = [&[][..], &["--object-format=sha256"], &["--ref-format=reftable"]];
    for repo in formats.into_iter().filter_map(Repo::with) {
        let git = &repo.git;
        assert_eq!(git.commit("HEAD").unwrap(), None, "unborn");
        let first = repo.commit(&[("docs/a", "one")]);
        let second = repo.commit(&[("b", "two")]);
        assert_eq!(git.empty_tree().unwrap().len(), first.len());
        assert_eq!(repo.changed(None, &second), ["b", "docs/a"]);
        assert_eq!(repo.changed(Some(&first), &second), ["b"]);
        assert_eq!(git.merge_base(&first, &second).unwrap().as_ref(), Some(&first));
        assert!(git.is_ancestor(&first, &second).unwrap() && !git.is_ancestor(&second, &first).unwrap());
        assert_eq!(git.blob(&second, "docs/a").unwrap().unwrap(), b"one");
    }
}

#[test]
fn a_replace_ref_cannot_hide_a_changed_path() {
    let repo = Repo::new();
    let base = repo.commit(&[("a", "1")]);
    let innocent = repo.commit(&[("a", "2")]);
    repo.git.run(&["reset", "--hard", &base]).unwrap();
    let real = repo.commit(&[("a", "2"), ("smuggled", "x")]);
    repo.git.run(&["replace", &real, &innocent]).unwrap();
    repo.git.run(&["config", "core.useReplaceRefs", "true"]).unwrap();
    assert_eq!(repo.plain_git(&["diff", "--name-only", &base, &real]), "a\n");
    assert_eq!(repo.changed(Some(&base), &real), ["a", "smuggled"]);
}

#[test]
fn a_graft_cannot_invent_ancestry() {
    let repo = Repo::new();
    let first = repo.commit(&[("a", "1")]);
    repo.git.run(&["checkout", "--orphan", "other"]).unwrap();
    let unrelated = repo.commit(&[("a", "2")]);
    repo.write(".git/info/grafts", &format!("{unrelated} {first}\n"));
    assert_eq!(repo.plain_git(&["merge-base", &first, &unrelated]).trim(), first);
    assert_eq!(repo.git.merge_base(&first, &unrelated).unwrap(), None);
    assert_eq!(repo.git.run_unchecked(&["log"]).unwrap().stderr, b"");
}

#[test]
fn hooks_and_fsmonitor_do_not_run() {
    let repo = Repo::new();
    let ran = repo.folder.path().join(".git/ran");
    repo.script(".git/hooks/pre-commit", "#!/bin/sh\n: >.git/ran; exit 1\n");
    repo.git.run(&["config", "core.fsmonitor", ".git/hooks/pre-commit"]).unwrap();
    repo.commit(&[("a", "1")]);
    repo.git.run(&["status"]).unwrap();
    assert!(!ran.exists());
    repo.plain_git(&["status"]);
    assert!(ran.exists());
}

#[test]
fn renames_modes_links_and_submodules_show_regardless_of_configuration() {
    let repo = Repo::new();
    let modules = "[submodule \"sub\"]\npath = sub\nurl = ./sub\nignore = all\n";
    let base = repo.commit(&[("old", "same text"), ("tool", "x"), (".gitmodules", modules)]);
    repo.git.run(&["mv", "old", "new"]).unwrap();
    repo.script("tool", "x");
    symlink("new", repo.folder.path().join("link")).unwrap();
    repo.git.run(&["add", "-A"]).unwrap();
    repo.git.run(&["update-index", "--add", "--cacheinfo", &format!("160000,{base},sub")]).unwrap();
    let commit = repo.commit_index();
    repo.write("folder/untracked", "");
    let git = [("diff.renames", "copies"), ("diff.ignoreSubmodules", "all"), ("diff.relative", "true")]
        .iter()
        .fold(Git::at(repo.folder.path().join("folder")), |git, (key, value)| git.with_config(key, value));
    let changes = git.changes(Some(&base), &commit).unwrap();
    let modes: Vec<_> = changes
        .iter()
        .map(|change| {
            (&*change.path, [&change.old, &change.new].map(|side| side.as_ref().map(|entry| entry.mode)))
        })
        .collect();
    let expected = [
        ("link", [None, Some(0o120000)]),
        ("new", [None, Some(0o100644)]),
        ("old", [Some(0o100644), None]),
        ("sub", [None, Some(0o160000)]),
        ("tool", [Some(0o100644), Some(0o100755)]),
    ];
    assert_eq!(modes, expected);
    assert_eq!(git.blob(&commit, "sub").unwrap(), None);
    assert_eq!(git.blob(&commit, "link").unwrap().unwrap(), b"new");
}

#[test]
fn odd_names_are_taken_literally() {
    let repo = Repo::new();
    let names = [" lead ", "*", "-n", ":(top)x", "a\tb\nc", "q\"uote\\", "日本"];
    let commit = repo.commit(&names.map(|name| (name, name)));
    assert_eq!(repo.changed(None, &commit), names);
    for name in names {
        assert_eq!(repo.git.blob(&commit, name).unwrap().unwrap(), name.as_bytes());
    }
    assert_eq!(repo.git.object(&commit, "?n").unwrap(), None);
}

#[test]
fn a_missing_path_is_none_and_a_missing_commit_is_an_error() {
    let repo = Repo::new();
    let commit = repo.commit(&[("docs/a", "1")]);
    for absent in ["nope", "docs/a/b", "../docs", "/docs"] {
        assert_eq!(repo.git.object(&commit, absent).unwrap(), None, "{absent}");
    }
    let tree = repo.git.line(&["rev-parse", "HEAD:docs"]).unwrap();
    assert_eq!(repo.git.object(&commit, "./docs/").unwrap(), Some(tree));
    assert_eq!(repo.git.blob(&commit, "docs").unwrap(), None);
    assert!(matches!(repo.git.object(&"1".repeat(40), "docs"), Err(Error::Failed { .. })));
}

#[test]
fn only_a_commit_resolves_and_no_revision_is_an_option() {
    let repo = Repo::new();
    let commit = repo.commit(&[("a", "1")]);
    repo.git.run(&["tag", "-m", "tag", "v1"]).unwrap();
    assert_eq!(repo.git.commit("v1").unwrap().as_ref(), Some(&commit));
    for rev in ["", "--all", "^HEAD", "HEAD..HEAD", "HEAD^{tree}", "HEAD~9", "nope", &"1".repeat(40)] {
        assert_eq!(repo.git.commit(rev).unwrap(), None, "{rev}");
    }
    for rev in ["@{upstream}", "main@{u}", "nope@{u}", "HEAD@{9}"] {
        assert_eq!(repo.git.commit(rev).unwrap(), None, "{rev}");
    }
    assert!(matches!(repo.git.changes(Some("--output=x"), &commit), Err(Error::UnknownRevision(_))));
    let elsewhere = tempfile::tempdir().unwrap();
    let outside = Git::at(elsewhere.path()).with_env("GIT_DIR", elsewhere.path());
    assert!(matches!(outside.commit("HEAD"), Err(Error::Failed { .. })));
}

#[test]
fn a_shallow_clone_answers_from_what_it_has() {
    let origin = Repo::new();
    origin.commit(&[("a", "1")]);
    let tip = origin.commit(&[("b", "2")]);
    let clone = Repo::new();
    clone
        .git
        .run(&["fetch", "--depth=1", &format!("file://{}", origin.git.dir().display()), "main"])
        .unwrap();
    assert_eq!(clone.git.commit(&format!("{tip}^")).unwrap(), None);
    assert_eq!(clone.changed(None, &tip), ["a", "b"]);
}

#[test]
fn a_failure_names_the_command_and_the_cause_but_no_password() {
    let message =
        Repo::new().git.run(&["remote", "set-url", "nope", "https://me:hunter2@example.com/r"]).unwrap_err();
    let message = message.to_string();
    assert!(message.starts_with("`git remote set-url nope https://example.com/r` failed: "), "{message}");
    assert!(message.contains("No such remote") && !message.contains("hunter2"), "{message}");
}

/// The test runs itself with the variables that git gives a hook.
#[test]
fn inherited_variables_cannot_redirect_a_command() {
    let repo = Repo::new();
    let commit = repo.commit(&[("a", "1")]);
    assert_eq!(repo.changed(None, &commit), ["a"]);
    assert!(repo.folder.path().join(".git/index").exists());
    if std::env::var_os("GIT_DIR").is_none() {
        let variables = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"];
        let again = Job::new(std::env::current_exe().unwrap(), repo.folder.path())
            .arg("inherited_variables_cannot_redirect")
            .envs(variables.map(|name| (name, repo.folder.path().join("elsewhere"))))
            .env("PATH", std::env::var_os("PATH").unwrap());
        assert!(String::from_utf8_lossy(&again.run().unwrap().stdout).contains("1 passed"));
    }
}
