//! One bullet at a time: what is a check, what is prose, and what gets a warning.

use super::*;

/// Each check as `words<kind argument>`, then `?` before each warning; or `!` and the fault.
#[track_caller]
fn assert_bullets(rows: &[(&str, &str)]) {
    let show = |found: &check::ParsedCheck| {
        let arguments: Vec<_> = found.arguments.iter().map(|span| &*span.content).collect();
        format!("{}<{} {}>", found.text, found.keyword, arguments.join("|"))
    };
    table(rows, |text| {
        Summary(match check::read(&text.replace('\n', "\r")) {
            Ok(bullet) => {
                let warnings = bullet.warnings.iter().map(|doubt| format!("?{doubt}"));
                bullet.checks.iter().map(show).chain(warnings).collect()
            }
            Err(fault) => format!("!{}", fault.cause),
        })
    });
}

#[test]
fn a_keyword_may_be_emphasised_and_its_argument_quoted() {
    assert_bullets(&[
        ("**run:** `a`", "<run a>"),
        ("_run:_ `a`", "<run a>"),
        ("run: 'a b'", "<run a b>"),
        ("run: «a b»", "<run a b>"),
        ("run::a/b", ""),
        ("run: \"a\" is what it says", "?…no argument in backticks follows it"),
        ("It can run: \"a\".", ""),
        ("run: .", "!`run:` has no command"),
    ]);
}

#[test]
fn a_check_inside_backticks_counts_only_where_it_ends_the_bullet() {
    assert_bullets(&[
        ("`contains: a.md hello`", "<contains a.md|hello>"),
        ("`contains: a.md hello` is the form", ""),
        ("`run: a` is the form", ""),
        ("`run:` is a word", ""),
        ("``run: a``", ""),
        ("run: `test: a`", "<run test: a>"),
        ("contains: `a`, `run: b`", "<contains a|run: b>"),
        ("run: `a`. Also, `run: b`", "<run a>Also<run b>"),
        ("A. `run: b`", "A.<run b>"),
    ]);
}

#[test]
fn text_after_a_check_is_not_part_of_its_argument() {
    assert_bullets(&[
        ("run: `a`. (slow)", "(slow)<run a>"),
        ("exists: `a`, `b` is gone", "…<exists a>?…follows the check…"),
        ("run: `a` `b` > c", "…<run a>?…follows the check…"),
        ("run: `a` or so", "or so<run a>?…follows the check…"),
        ("run: `a` with `b`", "…<run a>?…follows the check…"),
        ("contains: `a` `b` with `c`", "…<contains a|b>?…follows the check…"),
        ("contains: `a` `b`, `c` is gone", "…<contains a|b>?…follows the check…"),
        ("contains: `a` with `b`", "<contains a|b>"),
        ("run: `a` | run: `b`", "<run a><run b>"),
        ("`a.md` run: `b`", "`a.md`<run b>"),
        ("`a.md` contains: `b.md` `c`", "`a.md`<contains b.md|c>"),
    ]);
}

#[test]
fn an_argument_without_backticks_must_look_like_a_command_or_a_path() {
    let prose = "?…no argument in backticks follows it";
    assert_bullets(&[
        ("run: CI=1 tool", "<run CI=1 tool>"),
        ("run: tool -v", "<run tool -v>"),
        ("run: tool a.txt", "<run tool a.txt>"),
        ("run: tool quickly", prose),
        ("run: Tool -v", prose),
        ("run: the a.txt file", prose),
        ("exists: README", "<exists README>"),
        ("exists: some page", prose),
        ("contains: README", prose),
        ("contains: a.md", "!`contains:` needs a path, then the text to look for"),
        ("run: make, keep: make test", "<run make><keep make test>"),
        ("run: make\nkeep: make test", "<run make><keep make test>"),
        ("run: make\n(slow)", "(slow)<run make>"),
    ]);
}

#[test]
fn a_keyword_in_mid_sentence_needs_an_obvious_command() {
    let mention = "?…it is in the middle of a sentence";
    assert_bullets(&[
        ("It can run: nothing at all", ""),
        ("It does dry run: make", mention),
        ("Add a test: make check", mention),
        ("It can run: --fast", mention),
        ("It can run: a/b.sh", "It can<run a/b.sh>"),
        ("The page exists: a/b.md and is long", mention),
        ("It can run: `fast`", "It can<run fast>"),
        ("It can run: `fast` mode", mention),
    ]);
}

#[test]
fn a_misspelt_keyword_is_an_error_a_warning_or_prose_by_context() {
    let (refused, doubted) = ("!…did you mean…", "?…did you mean…");
    assert_bullets(&[
        ("rnu: make", refused),
        ("exist: A.md", refused),
        ("It exsits: `a`", refused),
        ("runs: `a` quickly", doubted),
        ("It runs: `a`", doubted),
        ("The cmd: `a`", doubted),
        ("exist: README", doubted),
        ("runs: quickly now", ""),
        ("check: a.md", ""),
        ("It exist: a.md", ""),
        ("passes: `a`.", "?\"passes\" is not a check…"),
        ("passes: `a` and more", ""),
        ("Passes: `a`", ""),
        ("It passes: `a`", ""),
        ("It can run `make`", ""),
        ("`a` run `b`", ""),
    ]);
}

#[test]
fn the_example_for_each_check_is_that_check() {
    for word in ["exists", "absent", "contains", "run", "test", "keep", "receipt"] {
        let spec = one(&edited(&format!("- It validates. {RUN}"), check::example(word))).spec;
        assert!(spec.acceptance[2].check.as_ref().unwrap().to_string().starts_with(word), "{word}");
    }
}

#[test]
fn list_markers_and_checkboxes_are_stripped() {
    let rows =
        [("-a", Some("a")), ("- [x] a", Some("a")), ("[ ] a", Some("a")), ("--a", None), ("[x]a", None)];
    table(&rows, inline::strip_bullet);
}

#[test]
fn code_keeps_its_backticks_and_only_literal_code_its_spaces() {
    for content in ["a`b", "a``b", " a"] {
        assert_eq!(inline::code_span(&inline::as_code(content, false)).unwrap().content, content);
    }
    table(&[("`` a  b ``", "a  b"), ("`a  b`", "`a b`"), ("``a`` b", "``a`` b")], inline::prose);
    let segments: Vec<_> = inline::segments("``abc`d`").collect();
    assert_eq!(segments, [(0, "``abc", false), (5, "`d`", true)]);
}
