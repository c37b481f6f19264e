//! Where a check starts and ends within its bullet.

use super::*;

#[test]
fn prose_that_uses_a_keyword_stays_prose() {
    for prose in [
        "A dry run: nothing is written.",
        "It has a dry run: `tool --dry-run`",
        "Add a regression test: `test_empty`",
        "Test: the login page works for admins.",
        "Keep: existing behaviour",
        "The workflow's `run:` step is quoted.",
        "It offers npm run:build and std::test::x.",
        "On failure it exits: `2`",
        "Re-run: `twice` changes nothing.",
        "The text: `hello` is shown.",
    ] {
        let spec = one(&edited(&format!("It validates. {RUN}"), prose)).spec;
        assert_eq!(spec.acceptance[2], Criterion { text: prose.into(), check: None });
    }
}

#[test]
fn commands_are_kept_as_typed() {
    for (typed, command) in [
        ("`` test `date +%Y` -gt 2000 ``", "test `date +%Y` -gt 2000"),
        ("`grep  -c '<!-- run: x -->' a.md`", "grep  -c '<!-- run: x -->' a.md"),
        ("`grep '${{ github.sha }}' ci.yml`", "grep '${{ github.sha }}' ci.yml"),
        ("`docker ps -f '{{range .}}{{.Id}}{{end}}'`", "docker ps -f '{{range .}}{{.Id}}{{end}}'"),
        (r"`grep '\{{name}}' a`", "grep '{{name}}' a"),
        ("`grep “a b” c`", "grep \"a b\" c"),
        ("`grep '“a”' c`", "grep '“a”' c"),
        ("\n  ```\n  # Files:\n  if a; then\n\n    b\n  fi\n  ```", "# Files:\nif a; then\n\n  b\nfi"),
    ] {
        assert_eq!(
            one(&edited("`sh scripts/validate.sh 936`", typed)).spec.acceptance[2].check,
            run(command)
        );
    }
}

#[test]
fn each_check_in_a_bullet_is_a_criterion() {
    for typed in [
        "run: `a` and run: `b`",
        "run: `a`, `b`",
        "run: `a`; run: `b`",
        "\n  - run: `a`\n  - run: `b`",
        "run:\n  - `a`\n  - `b`",
    ] {
        let criteria = one(&edited(RUN, typed)).spec.acceptance;
        let expected = [("It validates.", "a"), ("", "b")]
            .map(|(text, command)| Criterion { text: text.into(), check: run(command) });
        assert_eq!(criteria[2..4], expected, "{typed}");
    }
}

#[test]
fn a_report_can_be_checked() {
    for typed in ["`$FOIL_REPORT`", "`${FOIL_REPORT}`", "$FOIL_REPORT", "`\"$FOIL_REPORT\"`"] {
        let spec = one(&edited("`courses/936.md`", typed)).spec;
        assert_eq!(spec.acceptance[0].check, Some(Check::Exists { path: REPORT_PATH.into() }));
        assert_eq!(
            spec.acceptance[1].check,
            Some(Check::Contains { path: REPORT_PATH.into(), text: "template: v2".into() })
        );
    }
}

#[test]
fn a_check_can_end_a_sentence() {
    let page = || "a/b.md".to_owned();
    for (typed, check) in [
        ("It passes run: `make`", run("make")),
        ("It passes run: sh t.sh", run("sh t.sh")),
        ("It is right when you run: `./check` on it", run("./check")),
        ("The page exists: a/b.md", Some(Check::Exists { path: page() })),
        ("`a/b.md` contains: `v2`", Some(Check::Contains { path: page(), text: "v2".into() })),
    ] {
        assert_eq!(
            one(&edited(&format!("It validates. {RUN}"), typed)).spec.acceptance[2].check,
            check,
            "{typed}"
        );
    }
}
