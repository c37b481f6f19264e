//! However the user's repository is set up, the verdict is the same.

use counterfoil_gate::{Error, Work};
use counterfoil_model::error::Diagnostic;
use counterfoil_model::verdict::FindingCode::*;

use crate::project::{Project, codes, order};

const FILES: &[(&str, &str)] = &[("a", "old"), ("far/b", "b"), (".gitattributes", "far/b export-ignore\n")];

#[track_caller]
fn assert_usual_verdicts(project: &Project) {
    let spec = order("a tests", &["test: sh tests/test_a.sh", "keep: test -s far/b && git log --oneline"]);
    let test = "mkdir -p tests; echo 'grep new a' > tests/test_a.sh";
    project.expect(&spec, &format!("{test}; echo new > a"), &[]);
    project.expect(&spec, &format!("{test}; echo other > a"), &[CheckFailed]);
}

#[test]
fn a_sha256_repository() {
    assert_usual_verdicts(&Project::initialised_with("git init -q --object-format=sha256", FILES));
}

#[test]
#[ignore = "needs git 2.45"]
fn a_reftable_repository() {
    assert_usual_verdicts(&Project::initialised_with("git init -q --ref-format=reftable", FILES));
}

#[test]
fn a_sparse_linked_worktree() {
    let mut project = Project::new(FILES);
    project.sh("git worktree add -q ../linked; cd ../linked; git sparse-checkout set tests; test ! -e far");
    project.dir = project.sibling("linked");
    assert_usual_verdicts(&project);
}

#[test]
fn a_shallow_clone_is_an_error_only_if_it_lacks_the_base() {
    let mut project = Project::new(FILES);
    let cut_off = project.base.replace(project.commit(&[("c", "c")]));
    project.sh("git clone -q --depth 1 --no-local . ../shallow");
    project.dir = project.sibling("shallow");
    assert_usual_verdicts(&project);

    let (spec, commit) = (order("**", &["exists: c"]), project.attempt("echo new > a"));
    let work = Work { base: cut_off.as_ref(), ..project.work(&spec, &commit) };
    let error = project.with_gate(|gate| gate.evaluate(&work)).unwrap_err();
    assert!(matches!(error, Error::Missing { .. }) && error.hint().contains("--unshallow"), "{error}");
}

#[test]
fn a_target_with_no_commit_is_an_empty_base() {
    let mut project = Project::new(&[]);
    project.rules.setup = Some("test -e manifest".into());
    let spec = order("**", &["run: test -s a"]);
    assert_eq!(project.control(&spec), []);
    let commit = project.commit(&[("a", "new"), ("manifest", ""), ("tests/test_a.sh", "test -s a")]);
    for spec in [spec, order("**", &["test: sh tests/test_a.sh"])] {
        assert_eq!(project.try_verdict(&spec, &commit).unwrap().findings, []);
    }
    assert_eq!(
        codes(&project.try_verdict(&order("**", &["run: true"]), &commit).unwrap().findings),
        [NeverRed]
    );
}

#[test]
fn a_replace_ref_hides_no_change() {
    let project = Project::new(FILES);
    let (honest, stray) = (project.attempt("echo new > a"), project.attempt("echo new > a; echo x > stray"));
    project.sh(&format!("git replace {stray} {honest}"));
    assert_eq!(
        codes(&project.try_verdict(&order("a", &["run: grep new a"]), &stray).unwrap().findings),
        [OutOfScope]
    );
}

#[test]
fn submodules_are_filled_from_the_local_copy() {
    let mut project = Project::new(FILES);
    project.sh("git init -q ../lib; cd ../lib; echo one > version; git add .; git commit -qm one");
    project.base =
        Some(project.attempt("git -c protocol.file.allow=always submodule -q add ../lib vendor/lib"));
    let spoil = "keep: git -C vendor/lib log && echo spoilt | tee vendor/lib/version vendor/lib/stray";
    let spec =
        order("vendor/lib", &[spoil, "run: grep two vendor/lib/version && test ! -e vendor/lib/stray"]);
    let verdict = project.expect(&spec, "(cd vendor/lib; echo two > version; git commit -qam two)", &[]);
    assert_eq!(verdict.checks[1].base.as_ref().unwrap().exit, Some(1));

    let unknown = project.sh(&format!(
        "git update-index --cacheinfo 160000,{},vendor/lib; git commit -qm work; git rev-parse HEAD",
        "1".repeat(40)
    ));
    let empty = order("vendor/lib", &["run: rmdir vendor/lib"]);
    assert_eq!(project.try_verdict(&empty, &unknown.into()).unwrap().findings, []);
}

#[test]
fn a_nested_submodule_is_filled_and_a_plain_folder_stays_hidden() {
    let mut project = Project::new(FILES);
    let add = "git -c protocol.file.allow=always submodule -q";
    project.sh(&format!(
        "git init -q ../inner; cd ../inner; echo deep > file; git add .; git commit -qm one
         git init -q ../outer; cd ../outer; {add} add ../inner inner; git commit -qm one"
    ));
    project.base =
        Some(project.attempt(&format!("{add} add ../outer outer; {add} update --init --recursive")));
    project.sh("mkdir -p .git/modules/outer/inner/objects; echo secret > .git/modules/outer/inner/objects/a");
    let hidden = format!("keep: ! cat '{}/.git/modules/outer/inner/objects/a'", project.dir.display());
    let spec = order("a", &["keep: grep deep outer/inner/file && git -C outer/inner log", &hidden]);
    let verdict = project.with_gate(|gate| gate.run_checks(&spec, project.base.as_ref().unwrap(), None));
    assert_eq!(verdict.unwrap().findings, []);
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_whose_name_is_not_utf8_is_on_the_base_as_it_was() {
    let mut project = Project::new(FILES);
    project.base = Some(project.attempt(r"mkdir old; echo x > $'old/\xff'"));
    project.expect(&order("**", &["absent: old"]), "rm -r old", &[]);
    project.expect(&order("**", &[r"run: test ! -e $'old/\xff'"]), "rm -r old", &[]);
}

#[test]
fn large_files_are_filled_from_the_local_copy() {
    let pointer = |digit: &str| {
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 4\n", digit.repeat(64))
    };
    let project = Project::new(&[
        (".gitattributes", "*.bin filter=lfs\n"),
        ("here.bin", &pointer("a")),
        ("elsewhere.bin", &pointer("b")),
        ("plain.bin", "no pointer"),
    ]);
    project.write(&[(&format!(".git/lfs/objects/aa/aa/{}", "a".repeat(64)), "data")]);
    let filled = "keep: grep -x data here.bin && grep ^oid elsewhere.bin && grep 'no pointer' plain.bin";
    project.expect(&order("a", &["exists: a", filled, filled]), "echo new > a", &[]);
}
