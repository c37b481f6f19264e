//! What is refused or warned about, on which line, and why.

use super::*;

fn assert_refused(text: &str, line: usize, cause: &str) {
    let problems = read(text, &BTreeMap::new()).map(|drafts| panic!("{cause}: {drafts:#?}")).unwrap_err();
    let [problem] = &problems[..] else { panic!("{cause}: {problems:#?}") };
    assert!(problem.line == line && problem.cause.contains(cause), "{line} {cause}: {problem:?}");
    assert!(!problem.example.is_empty());
}

#[test]
fn a_faulty_section_is_named_with_its_line() {
    for (old, new, line, cause) in [
        ("**Acceptance:**", "**Acceptence:**", 5, "did you mean Acceptance"),
        ("**Acceptance:**", "## Acceptance Critera", 5, "did you mean Acceptance"),
        ("**Review:**", "Reveiw:", 19, "did you mean Review"),
        ("**After:**", "**Aftr:**", 18, "did you mean After"),
        ("**Inputs:**", "**Files:**", 15, "twice, first on line 11"),
        ("**Files:**", "**Notes:**", 1, "no Files section"),
        ("**Objective:** ", "", 1, "no Objective section"),
        (" Course 936 uses the new lesson template.", "", 3, "Objective is empty"),
        (FILES, "\n(to be decided)", 11, "Files lists no path"),
        ("- courses/936.md", "- none", 12, "also lists paths"),
        ("- courses/936.md", "- whatever is needed", 12, "is not a path"),
        ("- courses/936.md", "- run: `make`", 12, "move it to Acceptance"),
        ("**Inputs:**", "## Verification\n- run: `make`\n**Inputs:**", 16, "outside Acceptance"),
        ("winnie", "winnie, rex", 19, "one name"),
        ("winnie", "\n- winnie\n- rex", 21, "a second"),
        ("`sh scripts/publish.sh 936`", "tell the team about `publish.sh`", 21, "one command"),
        ("`sh scripts/publish.sh 936`", "`make` and `make install`", 21, "one command"),
        ("**Branching:**", "```\n**Branching:**", 23, "fence is never closed"),
        ("**Branching:**", "<!--\n**Branching:**", 23, "comment is never closed"),
    ] {
        assert_refused(&edited(old, new), line, cause);
    }
    for text in ["", " \n", "# Notes\nNothing to do."] {
        assert_refused(text, 1, "no work order");
    }
}

#[test]
fn a_faulty_check_is_refused_even_with_a_review() {
    for (check, cause) in [
        ("exits: `a.md`", "did you mean `exists:`"),
        ("exist: docs/a.md", "did you mean `exists:`"),
        ("contians: `a` `b`", "did you mean `contains:`"),
        ("runs: `make`", "did you mean `run:`"),
        ("cmd: `make`", "did you mean `run:`"),
        ("run: `make` kep: `make test`", "did you mean `keep:`"),
        ("run:", "has no command"),
        ("exists:", "has no path"),
        ("run: ` `", "empty argument"),
        ("contains: `a.md`", "the text to look for"),
        ("run: `make", "backtick is never closed"),
        ("run: `test `date` = x`", "one whole argument"),
        ("run: `a` or `b`", "one whole argument"),
        ("run: `a` or run: `b`", "one whole argument"),
        ("run: echo `date`", "put it in backticks"),
        ("run: make\n  and so on", "put it in backticks"),
        ("absent: `$FOIL_REPORT`", "never absent"),
        ("run: `make {{target}}`", "{{target}} has no value"),
    ] {
        assert_refused(&edited(RUN, check), 8, cause);
    }
}

#[test]
fn a_path_outside_the_repository_is_refused_in_every_section() {
    for (path, cause) in [
        ("/etc/passwd", "absolute"),
        ("/home/rex/repo/a.md", "absolute"),
        ("~/a.md", "absolute"),
        ("$HOME/a.md", "absolute"),
        (r"C:\repo\a.md", "absolute"),
        ("../a.md", "leads out"),
        ("docs/../../a.md", "leads out"),
    ] {
        assert_refused(&edited("exists: `courses/936.md`", &format!("exists: `{path}`")), 6, cause);
        assert_refused(&edited("- courses/936.md", &format!("- {path}")), 12, cause);
        assert_refused(&edited("specs/template.md", path), 16, cause);
    }
}

#[test]
fn prose_and_refactors_need_a_review() {
    let refactor = "Objective: tidy\nAcceptance:\n- keep: `make test`\nFiles: src\nReview: winnie";
    for (text, line, cause) in
        [(&*edited(RUN, ""), 8, "has no check"), (refactor, 2, "every check is `keep:`")]
    {
        assert_eq!(one(text).spec.review.as_deref(), Some("winnie"));
        assert_refused(&text.replace("winnie", "none"), line, cause);
    }
    assert_refused(&edited(RUN, "run `make`").replace("winnie", "none"), 8, "it has no colon");
}

#[test]
fn ignored_text_gets_a_warning() {
    for (old, new, warning) in [
        (RUN, "run: `a` `b` `c`", "line 5: Acceptance has 6 bullets"),
        (RUN, "run: `make` prints 42", "line 8: \"prints 42\" follows the check"),
        (RUN, "run: `make`\n  ```\n  rm -r out\n  ```", "line 8: \"`` rm -r out ``\" follows the check"),
        (RUN, "passes: `make`", "line 8: \"passes\" is not a check"),
        (RUN, "run: the usual suite", "line 8: `run:` is read as prose"),
        (
            "\n**Files:**",
            "\nIt must be fast too.\n**Files:**",
            "line 11: \"It must be fast too.\" is kept as a note",
        ),
        ("936/**", "936/** except logo.png", "line 13: \"except logo.png\" is read as a remark"),
        (
            "- courses/936.md",
            "- /courses/936.md",
            "line 12: \"/courses/936.md\" is read from the repository's root",
        ),
        ("**After:**", "**Dependencies:**", "use After"),
        ("**Inputs:**", "**Also:**", "its paths are not in Files"),
        ("**Inputs:**", "## Notes\n- run: `make`\n**Inputs:**", "line 16: this check is outside Acceptance"),
        ("# Work", "Review: rex\n# Work", "line 1: Review is above the title"),
        (" winnie", "", "line 19: Review is empty"),
    ] {
        let warnings = one(&edited(old, new)).warnings;
        assert!(matches!(&warnings[..], [only] if only.contains(warning)), "{warning}: {warnings:?}");
    }
    assert_eq!(
        one(order::MINIMAL_ORDER).warnings,
        ["line 3: Acceptance has 1 bullet; 3 to 5 usually work best"]
    );
}

#[test]
fn limits_are_stated() {
    let paths: String = (0..=MAX_ENTRIES).map(|n| format!("\n- f{n}")).collect();
    for (text, line, cause) in [
        (" ".repeat(MAX_FILE_BYTES + 1), 1, "16 MiB"),
        ("\n".repeat(MAX_FILE_LINES + 1), 1, "1000000 lines"),
        ("# Work Order: a\n".repeat(MAX_ORDERS + 1), MAX_ORDERS + 1, "20000 orders"),
        (edited("uses", &"x".repeat(MAX_ORDER_BYTES)), 3, "1 MiB"),
        (edited("uses", &format!("{}\n", "x".repeat(MAX_ORDER_BYTES / 2)).repeat(2)), 1, "1 MiB"),
        (edited(RUN, &"run: `a` ".repeat(MAX_CRITERIA + 1)), 8, "200 checks"),
        (edited("validates", &"x".repeat(MAX_BULLET_BYTES)), 8, "64 KiB"),
        (edited(RUN, &"run: `a`\n- ".repeat(MAX_CRITERIA)), 5, "limit of 200"),
        (edited(FILES, &paths), 11, "5000 entries"),
    ] {
        assert_refused(&text, line, cause);
    }
    assert_eq!(read(&"# Work Order: a\n".repeat(99), &BTreeMap::new()).unwrap_err().len(), MAX_PROBLEMS);
}

#[test]
fn a_problem_quotes_no_terminal_escape() {
    assert_refused(&edited("winnie", "a\x1b[2J b\u{202e} c"), 19, "not \"a b c\"");
}

#[test]
fn a_receipt_with_no_path_gets_a_receipt_example() {
    let problems = crate::read(&edited(RUN, "receipt:"), &Default::default()).unwrap_err();
    assert!(problems[0].example.contains("receipt: `"), "{problems:?}");
}
