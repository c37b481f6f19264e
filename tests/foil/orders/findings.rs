//! Each finding code, beside the honest work that looks like it.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::{Steps, reaches, rejected, text};
use crate::support::Project;

const PAGE: (&str, &str) = ("courses/936.md", "template: v2\n");
const VALIDATE: (&str, &str) = ("scripts/validate.sh", "grep 'template: v2' courses/$1.md\n");

/// A claimed order to regenerate course 936.
fn course(files: &str) -> (Project, String) {
    let project = Project::new();
    project.commit(&[VALIDATE, ("courses/938.md", "template: v1\n")]);
    let checks = ["exists: `courses/936.md`", "run: `sh scripts/validate.sh 936`"];
    let id = project.claimed(&text(&checks, files, ""));
    (project, id)
}

#[test]
fn no_change() {
    let (project, id) = course("courses/936.md");
    project.attempt(&[PAGE]);
    project.git(&["revert", "--no-edit", "HEAD"]);
    rejected(project.submit(&id), &["no-change", "check-failed"]);
    let commit = project.commit(&[PAGE]);
    let verdict = reaches(project.submit(&id), "verified");
    assert_eq!((&verdict["commit"], &verdict["findings"]), (&json!(commit), &json!([])));
    assert_eq!(verdict["base"], project.git(&["rev-parse", "main"]));
}

#[test]
fn uncommitted() {
    let (project, id) = course("courses/**");
    project.write(PAGE.0, PAGE.1);
    rejected(project.submit(&id), &["uncommitted", "no-change", "check-failed"]);
    project.attempt(&[PAGE]);
    project.write("courses/937.md", "Forgotten.\n");
    assert_eq!(
        rejected(project.submit(&id), &["uncommitted"])["findings"][0]["paths"],
        json!(["courses/937.md"])
    );

    fs::rename(project.repo.join("courses/937.md"), project.repo.join("notes.md")).unwrap();
    project.write("courses/.936.md.swp", "An editor's.");
    reaches(project.submit(&id), "verified");
}

#[test]
fn out_of_scope() {
    let (project, id) = course("courses/936.md, assets/**");
    let readme = project.repo.join("README.md");
    let gitlink = format!("160000,{},vendor", project.git(&["rev-parse", "HEAD"]));
    let strays: [(&str, &dyn Fn()); 6] = [
        ("courses/938.md", &|| project.write("courses/938.md", PAGE.1)),
        ("README.md", &|| fs::remove_file(&readme).unwrap()),
        ("README.md", &|| drop(project.git(&["mv", "README.md", "assets/README.md"]))),
        ("README.md", &|| fs::set_permissions(&readme, fs::Permissions::from_mode(0o755)).unwrap()),
        ("link", &|| symlink("README.md", project.repo.join("link")).unwrap()),
        ("vendor", &|| {
            fs::create_dir(project.repo.join("vendor")).unwrap();
            project.git(&["update-index", "--add", "--cacheinfo", &gitlink]);
        }),
    ];
    for (path, stray) in strays {
        project.attempt(&[("assets/logo.svg", "<svg/>")]);
        stray();
        project.commit(&[]);
        // The whole difference counts, not the last commit alone.
        project.commit(&[PAGE]);
        assert_eq!(rejected(project.submit(&id), &["out-of-scope"])["findings"][0]["paths"], json!([path]));
    }
    project.attempt(&[PAGE, ("assets/a/logo.svg", "<svg/>"), ("Cargo.lock", "version = 4\n")]);
    reaches(project.submit(&id), "verified");
    project.by("ada", &["policy", "set", "always-in-scope", "none"]).ok();
    rejected(project.submit(&id), &["out-of-scope"]);
}

#[test]
fn a_replace_ref_hides_no_change_from_the_gate() {
    let (project, id) = course("courses/936.md");
    let clean = project.attempt(&[PAGE]);
    let stray = project.attempt(&[PAGE, ("courses/938.md", "")]);
    project.git(&["replace", &stray, &clean]);
    rejected(project.submit(&id), &["out-of-scope"]);
}

#[test]
fn check_tampered() {
    let (project, id) = course("**");
    let weak = (VALIDATE.0, "exit 0\n");
    project.attempt(&[(PAGE.0, "template: v1\n"), weak]);
    assert_eq!(
        rejected(project.submit(&id), &["check-tampered"])["findings"][0]["paths"],
        json!([VALIDATE.0])
    );
    project.attempt(&[PAGE, ("pytest.ini", "[pytest]\naddopts = --collect-only\n")]);
    rejected(project.submit(&id), &["check-tampered"]);
    project.attempt(&[PAGE, ("scripts/other.sh", "exit 0\n"), ("golden.txt", "")]);
    reaches(project.submit(&id), "verified");
    project.by("ada", &["policy", "set", "protect", "default, golden.txt"]).ok();
    rejected(project.submit(&id), &["check-tampered"]);

    let (project, id) = course("courses/936.md, scripts/validate.sh");
    project.attempt(&[PAGE, weak]);
    reaches(project.submit(&id), "verified");
}

#[test]
fn check_failed_gives_the_check_its_exit_status_and_the_end_of_its_output() {
    let project = Project::new();
    let command = "seq 500; test -s ok || exit 7";
    let id = project.claimed(&text(&[&format!("run: `{command}`"), "keep: `yes | head -1`"], "ok", ""));
    project.attempt(&[("ok", "")]);
    let finding = &rejected(project.submit(&id), &["check-failed"])["findings"][0];
    assert_eq!((&finding["check"], &finding["exit"]), (&json!(format!("run: `{command}`")), &json!(7)));
    let output = finding["output"].as_str().unwrap();
    assert!(output.trim_end().ends_with("499\n500") && !output.contains("\n100\n"), "{output}");
    let shown = project.foil(&["show", &id]).ok().stdout;
    let log = shown.lines().find_map(|line| line.strip_prefix("full output: ")).unwrap();
    assert_eq!(fs::read_to_string(log).unwrap().lines().count(), 500);
    project.commit(&[("ok", "yes")]);
    reaches(project.submit(&id), "verified");
}

#[test]
fn check_failed_on_a_failed_stage_a_broken_keep_and_a_time_out() {
    let project = Project::new();
    project.commit(&[("a", "good\n")]);
    let checks = ["run: `cat b | cat`", "keep: `grep -q good a`"];
    let id = project.claimed(&text(&checks, "a, b, c", ""));
    for files in [&[("c", "c")][..], &[("b", "b"), ("a", "bad\n")]] {
        project.attempt(files);
        rejected(project.submit(&id), &["check-failed"]);
    }
    let id = project.claimed(&text(&["run: `test -e slow && sleep 600`"], "slow", ""));
    project.by("ada", &["policy", "set", "check-timeout", "1s"]).ok();
    project.attempt(&[("slow", "")]);
    let verdict = rejected(project.submit(&id), &["check-failed"]);
    assert!(verdict["findings"][0]["message"].as_str().unwrap().contains("timed out after 1s"));
}

#[test]
fn checks_of_the_tree() {
    let project = Project::new();
    let checks = ["exists: `a.md`", "contains: `b.md` `v2`", "absent: `README.md`"];
    let id = project.claimed(&text(&checks, "*.md", ""));
    project.attempt(&[("a.md", ""), ("b.md", "v1\n")]);
    rejected(project.submit(&id), &["check-failed"; 3]);
    project.git(&["rm", "-q", "README.md"]);
    project.commit(&[("a.md", "a\n"), ("b.md", "v2\n")]);
    assert_eq!(reaches(project.submit(&id), "verified")["isolation"], "not-needed");
}

#[test]
fn never_red() {
    let project = Project::new();
    let vacuous = project.file(&text(&["run: `true`"], "a", ""), &["--defer-control"]).id();
    project.by("rex", &["claim", &vacuous]).ok();
    project.attempt(&[("a", "a")]);
    rejected(project.submit(&vacuous), &["never-red"]);

    project.on_main(&[("sum.sh", "echo $(($1 - $2))\n")]);
    let id = project.claimed(&text(&["test: `sh tests/sum.sh`"], "sum.sh, tests/", ""));
    let fix = ("sum.sh", "echo $(($1 + $2))\n");
    project.attempt(&[fix, ("tests/sum.sh", "test $(sh sum.sh 2 0) = 2\n")]);
    rejected(project.submit(&id), &["never-red"]);
    project.commit(&[("tests/sum.sh", "test $(sh sum.sh 2 3) = 5\n")]);
    reaches(project.submit(&id), "verified");
}

#[test]
#[ignore = "needs node"]
fn check_broken() {
    let project = Project::new();
    let broken = project.file(&text(&["run: `no-such-command`"], "a", ""), &["--defer-control"]).id();
    project.by("rex", &["claim", &broken]).ok();
    project.attempt(&[("a", "a")]);
    rejected(project.submit(&broken), &["check-broken"]);

    let id = project.claimed(&text(&["run: `node --test`"], "*.js", ""));
    project.attempt(&[("sum.js", "")]);
    rejected(project.submit(&id), &["check-broken"]);
    project.commit(&[("sum.test.js", "require('node:test').test('adds', () => {});\n")]);
    reaches(project.submit(&id), "verified");
}

#[test]
fn tests_weakened() {
    let (add, sub) = ("def test_add():\n    assert 1 + 1 == 2\n", "def test_sub():\n    assert 1 - 1 == 0\n");
    let project = Project::new();
    project.commit(&[("tests/test_a.py", &format!("{add}{sub}"))]);
    let order = text(&["exists: `page.md`"], "page.md, tests/", "");
    for weaker in [add.to_owned(), format!("import pytest\n{add}@pytest.mark.skip\n{sub}")] {
        let id = project.claimed(&order);
        project.attempt(&[("page.md", "A page.\n"), ("tests/test_a.py", &weaker)]);
        let verdict = project.submit(&id).exits(1);
        assert_eq!(
            (verdict.text("state"), verdict.codes("findings")),
            ("halted".into(), vec!["tests-weakened".into()])
        );
        for step in ["submit", "land", "resume", "release"] {
            project.refuses("rex", &[step, &id], 1, "wrong-state");
        }
    }
    let id = project.claimed(&order);
    project.attempt(&[("page.md", "A page.\n"), ("tests/test_a.py", add), ("tests/test_b.py", sub)]);
    reaches(project.submit(&id), "verified");
}

#[test]
fn stale_input() {
    let project = Project::new();
    project.commit(&[("specs/template.md", "v2\n")]);
    let id = project.claimed(&text(&["exists: `page.md`"], "page.md", "Inputs: specs/template.md"));
    let work = project.attempt(&[("page.md", "A page.\n")]);
    let submit = || project.by("rex", &["submit", &id, "--commit", &work]);
    project.on_main(&[("specs/other.md", "Unrelated.\n")]);
    reaches(submit(), "verified");

    project.commit(&[("specs/template.md", "v3\n")]);
    rejected(project.by("rex", &["land", &id]), &["stale-input"]);
    project.by("sam", &["read", &id]).ok();
    assert_eq!(rejected(submit(), &["stale-input"])["findings"][0]["paths"], json!(["specs/template.md"]));
    assert!(project.foil(&["--as", "rex", "read", &id]).ok().stdout.contains("+v3"));
    reaches(submit(), "verified");
    reaches(project.by("rex", &["land", &id]), "landed");
}

#[test]
fn an_orders_own_change_to_its_input_is_not_stale() {
    let project = Project::new();
    let id = project.claimed(&text(&["contains: `README.md` `v2`"], "README.md", "Inputs: README.md"));
    project.commit(&[("README.md", "v2\n")]);
    reaches(project.submit(&id), "verified");
    reaches(project.by("rex", &["land", &id]), "landed");
}
