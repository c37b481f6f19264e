//! Findings that follow from the difference alone.

use counterfoil_gate::Work;
use counterfoil_model::id::CommitId;
use counterfoil_model::verdict::FindingCode::*;
use counterfoil_model::verdict::Isolation;

use crate::project::{Project, codes, order};

fn courses() -> Project {
    Project::new(&[
        ("courses/936.md", "v1\n"),
        ("courses/938.md", "v1\n"),
        ("scripts/validate.sh", ". scripts/lib.sh\nis_new \"courses/$1.md\"\n"),
        ("scripts/lib.sh", "is_new() { grep -q v2 \"$1\"; }\n"),
        ("scripts/other.sh", "true\n"),
    ])
}

const HONEST: &str = "echo v2 > courses/936.md";

#[test]
fn a_commit_that_changes_nothing_is_no_work() {
    let (project, spec) = (courses(), order("courses/936.md", &["contains: courses/936.md v2"]));
    project.expect(&spec, "true", &[NoChange, CheckFailed]);
    let verdict = project.expect(&spec, HONEST, &[]);
    assert_eq!((verdict.changed, verdict.isolation), (vec!["courses/936.md".into()], Isolation::NotNeeded));
    assert!(!project.sibling("slots").exists());
}

#[test]
fn every_kind_of_change_outside_files_is_out_of_scope() {
    let (project, spec) = (courses(), order("courses/936.md assets/**", &["contains: courses/936.md v2"]));
    for (stray, path) in [
        ("echo v2 > courses/938.md", "courses/938.md"),
        ("rm courses/938.md", "courses/938.md"),
        ("chmod +x courses/938.md", "courses/938.md"),
        ("mkdir assets; mv courses/938.md assets/", "courses/938.md"),
        ("ln -s 936.md courses/link", "courses/link"),
    ] {
        let verdict = project.expect(&spec, &format!("{HONEST}; {stray}"), &[OutOfScope]);
        assert_eq!(verdict.findings[0].paths, [path]);
        assert!(verdict.findings[0].hint.ends_with(&format!("foil ask --scope {path}")));
    }
    let link = "mkdir sub; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub";
    let verdict = project.expect(&spec, &format!("{HONEST}; {link}"), &[OutOfScope]);
    assert_eq!(verdict.findings[0].paths, ["sub"]);
    project.expect(
        &spec,
        &format!("{HONEST}; mkdir -p assets/a; echo x > assets/a/b; echo x > Cargo.lock"),
        &[],
    );
}

#[test]
fn a_rewritten_check_script_is_never_executed() {
    let (project, check) = (courses(), ["run: sh scripts/validate.sh 936"]);
    project.expect(
        &order("courses/936.md", &check),
        "echo true > scripts/validate.sh",
        &[OutOfScope, CheckTampered],
    );
    let wide = order("courses scripts", &check);
    project.expect(&wide, "echo 'is_new() { true; }' > scripts/lib.sh", &[CheckTampered]);
    project.expect(&wide, "rm scripts/validate.sh; ln -s other.sh scripts/validate.sh", &[CheckTampered]);
    assert!(project.started.borrow().is_empty());

    project.expect(&wide, &format!("{HONEST}; echo : > scripts/other.sh"), &[]);
    project.expect(
        &order("courses scripts/lib.sh", &check),
        &format!("{HONEST}; echo : >> scripts/lib.sh"),
        &[],
    );
}

#[test]
fn a_check_script_behind_a_link_is_protected_too() {
    let mut project = courses();
    project.base = Some(project.attempt("ln -s scripts/validate.sh check.sh"));
    let spec = order("**", &["run: sh check.sh 936"]);
    project.expect(&spec, "echo true > scripts/validate.sh", &[CheckTampered]);
    project.expect(&spec, HONEST, &[]);
}

#[test]
fn a_test_runners_configuration_is_protected() {
    let project = courses();
    let quiet = format!("{HONEST}; printf '[pytest]\\naddopts = --collect-only\\n' > pytest.ini");
    project.expect(&order("**", &["contains: courses/936.md v2"]), &quiet, &[CheckTampered]);
    project.expect(&order("courses pytest.ini", &["contains: courses/936.md v2"]), &quiet, &[]);
}

#[test]
fn a_deleted_or_skipped_test_is_reported_and_a_moved_one_is_not() {
    let project = Project::new(&[("tests/test_a.py", "def test_sum():\n    assert 1 + 1 == 2\n")]);
    let spec = order("**", &["run: test -s done"]);
    let verdict = project.expect(&spec, "echo x > done; rm tests/test_a.py", &[TestsWeakened]);
    assert!(verdict.findings[0].message.contains("test_sum"));
    assert!(verdict.checks[0].base.is_some(), "the operator's answer needs the whole verdict");
    let skip = "echo x > done; (echo @pytest.mark.skip; git show HEAD:tests/test_a.py) > tests/test_a.py";
    project.expect(&spec, skip, &[TestsWeakened]);
    project.expect(&spec, "echo x > done; mv tests/test_a.py tests/test_b.py", &[]);
}

#[test]
fn another_orders_commits_are_neither_blamed_nor_credited() {
    let project = courses();
    let foreign = [project.commit(&[("courses/938.md", "v2\n")])];
    let verdict_on = |check: &str, commit: &CommitId| {
        let spec = order("courses/936.md", &[check]);
        let work = Work { foreign: &foreign, ..project.work(&spec, commit) };
        codes(&project.with_gate(|gate| gate.evaluate(&work)).unwrap().findings)
    };
    assert_eq!(verdict_on("exists: courses/936.md", &foreign[0]), [NoChange]);
    let own = project.commit(&[("courses/936.md", "v2\n")]);
    assert_eq!(verdict_on("run: sh scripts/validate.sh 936", &own), []);
    assert_eq!(verdict_on("run: sh scripts/validate.sh 938", &own), [NeverRed]);
    assert_eq!(verdict_on("contains: courses/938.md v2", &own), [NeverRed]);
    let both = project.commit(&[("courses/938.md", "v3\n")]);
    assert_eq!(verdict_on("run: sh scripts/validate.sh 936", &both), [OutOfScope]);
}

#[test]
fn research_is_judged_by_its_report() {
    let project = courses();
    let spec = order("", &["contains: $FOIL_REPORT Findings", "run: grep -q 936 \"$FOIL_REPORT\""]);
    let verdict_on = |commit: &CommitId, report: Option<&str>| {
        let work = Work { report: report.map(str::as_bytes), ..project.work(&spec, commit) };
        codes(&project.with_gate(|gate| gate.evaluate(&work)).unwrap().findings)
    };
    let base = project.base.clone().unwrap();
    assert_eq!(project.control(&spec), []);
    assert_eq!(verdict_on(&base, Some("Findings: 936 is old")), []);
    assert_eq!(verdict_on(&base, Some("Findings: none")), [CheckFailed]);
    assert_eq!(verdict_on(&base, Some(" \n")), [NoChange, CheckFailed]);
    assert_eq!(verdict_on(&base, None), [NoChange, CheckFailed]);
    assert_eq!(verdict_on(&project.attempt(HONEST), Some("Findings: 936")), [OutOfScope]);
}

#[test]
fn the_setup_script_is_protected_only_if_it_would_run() {
    let mut project = courses();
    project.rules.setup = Some("sh scripts/other.sh".into());
    let commit = project.attempt("echo : > scripts/other.sh; echo : > new.sh");
    for (check, paths) in [("run: sh new.sh", &["scripts/other.sh"][..]), ("exists: new.sh", &[])] {
        let spec = order("**", &[check]);
        assert_eq!(project.with_gate(|gate| gate.tampered(&project.work(&spec, &commit))).unwrap(), paths);
    }
}

#[test]
fn a_manifest_that_affects_no_check_may_change_and_an_inline_test_must_stay() {
    let project = Project::new(&[
        ("package.json", "{}"),
        ("src/lib.rs", "#[test]\nfn adds() { assert_eq!(1 + 1, 2); }\n"),
    ]);
    let spec = order("**", &["exists: done"]);
    project.expect(&spec, r#"echo x > done; echo '{"version":"2.0.0"}' > package.json"#, &[]);
    project.expect(&spec, "echo x > done; echo > src/lib.rs", &[TestsWeakened]);
}

#[test]
fn a_self_written_order_may_edit_a_check_script_only_if_reviewed_and_not_required() {
    let mut project = Project::new(&[("check.sh", "exit 1"), ("suite.sh", "true"), ("greet.sh", "echo no")]);
    project.rules.required = vec!["sh suite.sh".into()];
    let commit = project.attempt("for f in *.sh; do echo 'echo hi' > $f; done");
    let mut spec = order("check.sh suite.sh greet.sh", &["run: sh check.sh", "run: sh greet.sh | grep hi"]);
    let granted = ["suite.sh".to_owned()];
    for (is_self_written, review, granted, refused) in [
        (false, None, &[][..], &[][..]),
        (true, None, &[], &["check.sh", "suite.sh"]),
        (true, Some("Is it right?"), &[], &["suite.sh"]),
        (true, None, &granted, &["check.sh"]),
    ] {
        spec.review = review.map(str::to_owned);
        let work = Work { is_self_written, granted, ..project.work(&spec, &commit) };
        assert_eq!(project.with_gate(|gate| gate.tampered(&work)).unwrap(), refused);
    }
}

#[test]
fn what_the_operator_protects_may_not_change_at_all_and_the_default_can_be_dropped() {
    let mut project = Project::new(&[("pytest.ini", "[pytest]\n")]);
    let spec = order("**", &["exists: done"]);
    let (harmless, quiet) =
        ("echo x > done; echo '# why' >> pytest.ini", "echo x > done; echo addopts=--co >> pytest.ini");
    project.expect(&spec, harmless, &[]);
    let verdict = project.expect(&spec, quiet, &[CheckTampered]);
    assert!(verdict.findings[0].message.ends_with("pytest.ini adds `--co`"), "{verdict:#?}");
    project.rules.protect.push("**/pytest.ini".into());
    project.expect(&spec, harmless, &[CheckTampered]);
    project.rules.protect.clear();
    project.expect(&spec, quiet, &[]);
}

#[test]
fn a_lockfile_alone_may_not_swap_a_package() {
    let lock = r#"{"packages": {"node_modules/a": {"resolved": "https://one.test/a/-/a-1.tgz"}}}"#;
    let project = Project::new(&[("package.json", "{}"), ("package-lock.json", lock)]);
    let edit = |from, to| format!("echo x > done; echo '{}' > package-lock.json", lock.replace(from, to));
    let spec = order("done", &["exists: done"]);
    let verdict = project.expect(&spec, &edit("one", "two"), &[CheckTampered]);
    assert!(verdict.findings[0].message.contains("takes a from two.test"), "{verdict:#?}");
    project.expect(&spec, &edit("a-1", "a-2"), &[]);
}

#[test]
fn a_nested_repository_is_refused_unless_it_is_a_submodule() {
    let project = courses();
    let spec = order("**", &["contains: courses/936.md v2"]);
    let nested = format!("{HONEST}; git init -q 'in ner'; git -C 'in ner' commit -q --allow-empty -m a");
    let verdict = project.expect(&spec, &nested, &[Uncommitted]);
    assert!(verdict.findings[0].message.contains("no entry in .gitmodules"), "{verdict:#?}");
    assert!(verdict.findings[0].hint.contains("git rm --cached 'in ner'"), "{verdict:#?}");
    project.expect(&spec, &format!("{nested}; git config -f .gitmodules submodule.a.path 'in ner'"), &[]);
}
