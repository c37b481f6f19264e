//! What makes each kind of check green, red or broken.

use std::fs;
use std::time::Duration;

use counterfoil_gate::Error;
use counterfoil_model::id::CommitId;
use counterfoil_model::spec::Check;
use counterfoil_model::verdict::CheckStatus::{self, *};
use counterfoil_model::verdict::FindingCode::*;

use crate::project::{Project, codes, order};

#[test]
fn file_checks_read_the_commit() {
    let project = Project::new(&[
        ("docs/a.md", "\u{feff}title\r\nbody\r\n"),
        ("docs/empty", ""),
        ("blank/space", " \n\t\n"),
        ("app/[id].tsx", "page"),
    ]);
    let commit = project.attempt(
        r"ln -s docs/a.md good; ln -s gone dangling; ln -s /etc/passwd outside; ln -s loop loop; ln -s docs folder
          printf '\xff\xfeh\0i\0' > wide.txt; printf '\0\1magic' > data.bin
          printf 'caf\xe9 open\r\n' > legacy.txt
          mkdir sub; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub",
    );
    project.write(&[("uncommitted", "text")]);
    let cases: &[(CheckStatus, &[&str])] = &[
        (
            Green,
            &[
                "exists: docs/a.md",
                "exists: ./docs/",
                "exists: docs/*.md",
                "exists: app/[id].tsx",
                "exists: sub",
            ],
        ),
        (Green, &["exists: legacy.txt", "contains: legacy.txt open"]),
        (Red, &["contains: legacy.txt shut", "contains: legacy.txt thé"]),
        (Broken, &["contains: legacy.txt café"]),
        (Green, &["exists: good", "exists: folder", "exists: folder/a.md", "exists: data.bin"]),
        (
            Red,
            &[
                "exists: docs/empty",
                "exists: blank",
                "exists: blank/space",
                "exists: docs/*.rs",
                "exists: doc",
            ],
        ),
        (Red, &["exists: dangling", "exists: outside", "exists: loop", "exists: uncommitted"]),
        (Green, &["absent: gone", "absent: **/*.rs", "absent: uncommitted"]),
        (Red, &["absent: docs/empty", "absent: docs", "absent: dangling", "absent: **/*.md"]),
        (Green, &["contains: docs/a.md title\nbody", "contains: wide.txt hi", "contains: data.bin magic"]),
        (Green, &["contains: docs body", "contains: **/*.md body", "contains: good body"]),
        (Red, &["contains: docs/a.md Title", "contains: gone x", "contains: dangling gone"]),
        (Broken, &["exists: ../x", "absent: sub/file"]),
    ];
    for (status, checks) in cases {
        let verdict = project.run_checks(&order("**", checks), &commit);
        for result in &verdict.checks {
            assert_eq!(result.commit.as_ref().unwrap().result, *status, "{result:?}");
        }
        assert_eq!(verdict.findings.len(), if *status == Green { 0 } else { checks.len() });
    }
}

/// Whether each check is green on the commit.
fn check_results<const N: usize>(project: &Project, commit: &CommitId, checks: [&str; N]) -> [bool; N] {
    let verdict = project.run_checks(&order("**", &checks), commit);
    std::array::from_fn(|at| verdict.checks[at].commit.as_ref().unwrap().result == Green)
}

#[test]
fn links_are_followed_within_the_commit_as_far_as_linux_follows_them() {
    let project = Project::new(&[("a", "text"), ("docs/b", "text")]);
    let commit = project.attempt(
        "ln -s .././docs/../a docs/up; ln -s ../a out; ln -s a 1; for n in $(seq 2 41); do ln -s $((n - 1)) $n; done",
    );
    let checks = ["exists: docs/up", "exists: out", "exists: 40", "exists: 41"];
    assert_eq!(check_results(&project, &commit, checks), [true, false, true, false]);
}

#[test]
fn a_folder_whose_name_looks_like_a_glob_is_matched_literally() {
    let project = Project::new(&[("[id]/c", "text"), ("i/c", "other")]);
    let checks = ["contains: [id] text", "contains: [id] other", "contains: [ix] other"];
    assert_eq!(check_results(&project, project.base.as_ref().unwrap(), checks), [true, false, true]);
}

#[test]
fn a_large_folder_is_searched_to_its_end_and_a_large_blank_file_is_not_read() {
    let (filler, blank) = ("x".repeat(70_000), " ".repeat(1 << 20));
    let project = Project::new(&[
        ("docs/a", "first"),
        ("docs/b", &filler),
        ("docs/c", "last"),
        ("blank", &blank),
        ("larger", &format!("{blank} ")),
    ]);
    let checks = [
        "contains: docs first",
        "contains: docs last",
        "contains: docs no",
        "exists: blank",
        "exists: larger",
    ];
    assert_eq!(
        check_results(&project, project.base.as_ref().unwrap(), checks),
        [true, true, false, false, true]
    );
}

#[test]
fn a_proof_on_the_base_is_no_reason_to_refuse_an_order() {
    let project = Project::new(&[("proof.json", "{}")]);
    let mut spec = order("**", &["exists: proof.json"]);
    assert_eq!(codes(&project.control(&spec)), [NeverRed]);
    spec.acceptance[0].check = Some(Check::Receipt { path: "proof.json".into(), keys: Vec::new() });
    assert_eq!(project.control(&spec), []);
}

#[test]
fn a_failure_carries_its_status_and_the_end_of_its_output() {
    let project = Project::new(&[("a", "old")]);
    let spec = order("a", &["run: seq 5000; echo password=hunter2hunter2 >&2; grep -q new a || exit 7"]);
    let verdict = project.expect(&spec, "echo other > a", &[CheckFailed]);
    let (finding, result) = (&verdict.findings[0], &verdict.checks[0]);
    assert_eq!((finding.exit, finding.check.clone()), (Some(7), Some(result.check.to_string())));
    assert!(
        finding.output.contains("5000") && !finding.output.contains("hunter2") && finding.output.len() < 4000
    );
    assert_eq!(result.base, None);
    let log = format!("logs/{}.log", result.commit.as_ref().unwrap().output_sha256.as_ref().unwrap());
    assert!(fs::read_to_string(project.sibling(&log)).unwrap().starts_with("1\n2\n"));
    project.expect(&spec, "echo new > a", &[]);
}

#[test]
fn a_pipeline_fails_with_any_stage_but_not_with_sigpipe() {
    let project = Project::new(&[("a", "old")]);
    project.expect(&order("a", &["run: yes | head -1 && grep new a | cat"]), "echo new > a", &[]);
    project.expect(&order("a", &["run: grep new a | cat"]), "echo other > a", &[CheckFailed]);
}

#[test]
fn a_check_that_hangs_has_failed() {
    let mut project = Project::new(&[("a", "old")]);
    project.rules.check_timeout = Duration::from_secs(1);
    let verdict = project.expect(&order("a", &["run: sleep 600"]), "echo new > a", &[CheckFailed]);
    assert!(verdict.findings[0].message.ends_with("timed out after 1s"));
}

#[test]
fn a_check_that_cannot_run_is_broken() {
    let project = Project::new(&[("a", "old")]);
    project.expect(&order("a", &["run: grpe new a"]), "echo new > a", &[CheckBroken]);
    project.expect(&order("a", &["run: sh check.sh"]), "echo new > a", &[CheckBroken]);
    project.expect(&order("a check.sh", &["run: sh check.sh"]), "echo new > a", &[CheckFailed]);
    project.expect(&order("a check.sh", &["run: sh check.sh"]), "echo true > check.sh", &[]);
}

#[test]
fn one_red_on_the_base_is_needed_and_enough() {
    let project = Project::new(&[("a", "old")]);
    project.expect(&order("a", &["exists: a", "run: test -f a"]), "echo new > a", &[NeverRed]);
    project.expect(&order("a", &["exists: a", "keep: grep new a"]), "echo new > a", &[NeverRed]);
    let spec = order("a", &["run: true", "run: grep new a", "run: grep -v old a"]);
    let verdict = project.expect(&spec, "echo new > a", &[]);
    let base: Vec<_> =
        verdict.checks.iter().map(|result| result.base.as_ref().map(|run| run.result)).collect();
    assert_eq!(base, [Some(Green), Some(Red), None]);
}

#[test]
fn a_reviewed_refactor_needs_no_red() {
    let project = Project::new(&[("a", "old")]);
    let mut spec = order("a", &["keep: test -s a"]);
    project.expect(&spec, "echo new > a", &[NeverRed]);
    spec.review = Some("winnie".into());
    project.expect(&spec, "echo new > a", &[]);
    project.expect(&spec, "rm a", &[CheckFailed]);
}

#[test]
fn a_submitted_test_must_fail_on_the_old_code() {
    let project = Project::new(&[("lib/add.sh", "echo $(($1 - $2))\n"), ("tests/test_zero.sh", "true\n")]);
    let fix = "echo 'echo $(($1 + $2))' > lib/add.sh";
    let spec = order("**", &["exists: NOTE", "test: for t in tests/*.sh; do sh $t || exit; done"]);
    let with_test = |body: &str| format!("{fix}; echo x > NOTE; echo '{body}' > tests/test_new.sh");
    project.expect(&spec, &with_test("test $(sh lib/add.sh 2 2) = 4"), &[]);
    let verdict = project.expect(&spec, &with_test("test $(sh lib/add.sh 2 0) = 2"), &[NeverRed]);
    assert_eq!(verdict.findings[0].paths, ["tests/test_new.sh"]);
    project.expect(&spec, &format!("{fix}; echo x > NOTE"), &[NeverRed]);
}

#[test]
fn a_new_script_is_the_test_unless_the_command_tests_it() {
    let project = Project::new(&[("a", "old")]);
    let spec = order("**", &["test: sh prove.sh"]);
    project.expect(&spec, "echo true > prove.sh; echo new > a", &[NeverRed]);
    project.expect(&spec, "echo 'grep new a' > prove.sh; echo new > a", &[]);
    project.expect(&spec, "echo 'sh greet.sh | grep hi' > prove.sh; echo 'echo hi' > greet.sh", &[]);
    project.expect(&order("**", &["test: sh greet.sh | grep hi"]), "echo 'echo hi' > greet.sh", &[]);
}

#[test]
fn setup_is_blamed_on_the_work_only_if_the_base_sets_up() {
    let mut project = Project::new(&[("a", "old"), ("deps", "good")]);
    project.rules.setup = Some("grep good deps > installed".into());
    let spec = order("a deps", &["run: grep new a", "keep: test -s installed"]);
    project.expect(&spec, "echo new > a", &[]);
    let verdict = project.expect(&spec, "echo new > a; echo bad > deps", &[CheckFailed]);
    assert!(verdict.findings[0].message.starts_with("setup `grep good"));

    project.rules.setup = Some("echo registry is down; false".into());
    let error = project.try_verdict(&spec, &project.attempt("echo new > a")).unwrap_err();
    assert!(matches!(error, Error::Setup { .. }) && error.to_string().contains("registry is down"));
    project.expect(&spec, "echo new > a; echo x > stray", &[OutOfScope]);
}

#[test]
fn run_checks_looks_at_one_commit_and_nothing_else() {
    let project = Project::new(&[("a", "new")]);
    let spec = order("a", &["test: grep new a"]);
    let found = |commit: &CommitId| codes(&project.run_checks(&spec, commit).findings);
    assert_eq!(found(&project.attempt("echo x > stray")), []);
    assert_eq!(found(&project.attempt("echo old > a")), [CheckFailed]);
}

#[test]
fn every_test_check_needs_its_own_red() {
    let project = Project::new(&[("a", "old")]);
    let spec = order("a", &["test: grep new a", "test: test -s a", "test: grep -v old a"]);
    let verdict = project.expect(&spec, "echo new > a", &[NeverRed]);
    assert_eq!(verdict.findings[0].check.as_deref(), Some("test: `test -s a`"));
}

#[test]
#[ignore = "needs make"]
fn a_changed_script_is_the_test_if_it_is_named_like_one() {
    let project = Project::new(&[
        ("self-check.sh", "false"),
        ("greet.sh", "false"),
        ("Makefile", "all:\n\tsh prove.sh\n"),
    ]);
    project.expect(
        &order("self-check.sh", &["test: sh self-check.sh"]),
        "echo true > self-check.sh",
        &[NeverRed],
    );
    project.expect(&order("greet.sh", &["test: sh greet.sh"]), "echo true > greet.sh", &[]);
    project.expect(&order("**", &["test: make"]), "echo true > prove.sh", &[NeverRed]);
}

#[test]
fn a_runner_that_found_no_tests_is_broken() {
    let project = Project::new(&[("a", "old")]);
    let spec = order("a", &["test: echo 'Ran 0 tests in 0.000s'; echo; echo OK", "keep: true"]);
    let verdict = project.expect(&spec, "echo new > a", &[CheckBroken]);
    let statuses: Vec<_> =
        verdict.checks.iter().map(|result| result.commit.as_ref().unwrap().result).collect();
    assert_eq!(statuses, [Broken, Green]);
}

#[test]
fn each_test_runs_on_the_base_with_its_own_script() {
    let project = Project::new(&[("a", "old")]);
    let spec = order("**", &["test: sh one.sh", "test: sh two.sh"]);
    let scripts = "echo new > a; echo 'grep new a' > one.sh";
    project.expect(&spec, &format!("{scripts}; echo true > two.sh"), &[NeverRed]);
    project.expect(&spec, &format!("{scripts}; cp one.sh two.sh"), &[]);
}
