//! One section at a time: how its lines become entries, and which of them are only notes.

use super::label::Section::{self, *};
use super::*;

const NOTE: &str = "?…is kept as a note…";

/// Each row is what follows the section's label, which is on line 1, and the entries that it gives.
#[track_caller]
fn assert_section(section: Section, rows: &[(&str, &str)]) {
    let others = [(Objective, "Do it."), (Acceptance, "exists: `a`"), (Files, "a"), (Review, "rex")];
    let others = others.iter().filter(|(other, _)| *other != section);
    let others: String = others.map(|(other, value)| format!("\n**{other:?}:** {value}")).collect();
    let show = |spec: &Spec| match section {
        Objective => spec.objective.clone(),
        Acceptance => criteria(spec),
        Files => spec.files.join("|"),
        Inputs => spec.inputs.join("|"),
        After => spec.after.join("|"),
        Review => spec.review.clone().unwrap_or_default(),
        Domain => spec.domain.clone().unwrap_or_default(),
        Then => spec.then.clone().unwrap_or_default(),
        Branching => spec.branching.join("|"),
    };
    table(rows, |typed| summary(&format!("**{section:?}:** {typed}{others}"), show));
}

#[test]
fn an_objective_keeps_its_paragraphs_lists_and_code() {
    assert_section(
        Objective,
        &[
            ("a\n\nb", "a\n\nb"),
            ("\n- a\n- b", "- a\n- b"),
            ("a\n- b", "a\n- b"),
            ("a\n    # b", "a # b"),
            ("a\nNote: b", "a Note: b"),
            ("\n````\n```\n````", "```"),
            ("\n```\n```sh\n```", "```sh"),
            ("a\n> **Objective:** b", "a > **Objective:** b"),
        ],
    );
}

#[test]
fn a_comment_is_removed_if_its_paragraph_closes_it() {
    assert_section(
        Objective,
        &[
            ("a\n<!-- b -->\nc", "a c"),
            ("a\n<!--\n\n-->\nc", "a c"),
            ("a <!-- b\nc --> d", "a d"),
            ("a <!-- b\n\nc --> d", "a <!-- b\n\nc --> d"),
        ],
    );
}

#[test]
fn a_check_joins_the_description_above_it() {
    assert_section(
        Acceptance,
        &[
            ("\n- It works.\n\nrun: `a`", "It works.<run: `a`>"),
            ("\n- It works. run:\n\n`a`", "It works.<run: `a`>"),
            ("\n- It works.\n\n  Really.", "It works. Really."),
            ("\n- It works.\n\n`a` is fine.", &format!("It works. {NOTE}")),
            ("\n- It works so:\n\nwell.", &format!("It works so: {NOTE}")),
            ("\n- run: `a`\n  - it is fast", "<run: `a`>|it is fast"),
            ("\n- run: `a`\n  - (slow)", "(slow)<run: `a`>"),
            ("run: `a`\n  - `b`", "<run: `a`>|`b`"),
            ("All of these:\n- run: `a`\n\n(from the root)", "<run: `a`>"),
            ("\n```\na\nb\n```", "a\nb"),
        ],
    );
}

#[test]
fn a_label_among_the_checks_is_a_criterion_unless_it_is_a_note() {
    assert_section(
        Acceptance,
        &[
            ("run: `a`\nrun:\n  `b`", "<run: `a`>|<run: `b`>"),
            ("run: `a`\n**Speed:** run: `b`", "<run: `a`>|**Speed:**<run: `b`>"),
            ("run: `a`\n**Speed:** `b` is fast", "<run: `a`>|**Speed:** `b` is fast"),
            ("run: `a`\nSpeed: fast", "<run: `a`>|Speed: fast"),
            ("run: `a`\n**Speed:** fast", "<run: `a`>"),
            ("run: `a`\nNote: slow", "<run: `a`>"),
            ("run: `a`\n- **Domain:** is shown", "<run: `a`>|**Domain:** is shown"),
            (
                "run: `a`\n**Speed:** see below\n- it is fast",
                "<run: `a`> ?…its bullets are not in Acceptance",
            ),
            ("run: `a`\n**Notes:**\n- it is fast", "<run: `a`>"),
        ],
    );
}

#[test]
fn a_command_is_changed_only_where_an_editor_plainly_changed_it() {
    assert_section(
        Acceptance,
        &[
            ("run: `grep “a b`", "<run: `grep “a b`>"),
            ("run: `` grep \x1b[1m ``", "<run: `grep \x1b[1m`>"),
            ("run: `gr\u{200b}ep a`", "<run: `grep a`>"),
            ("\n- run: ```sh\n  a\n    b\n  ```", "<run: `a\n  b`>"),
        ],
    );
}

#[test]
fn braces_need_a_value_unless_they_are_another_languages() {
    let refused = "!…has no value…";
    assert_section(
        Objective,
        &[("{{1}}", "{{1}}"), ("{{_a}}", refused), ("{{end}}", refused), ("{{.A}} {{b}}", refused)],
    );
    assert_section(Then, &[("\n```\n{{a}}\n```", refused)]);
    let vars = BTreeMap::from([("n".into(), "936".into())]);
    assert_eq!(
        read(&edited("exists: `courses/936.md`", "exists: courses/{{ n }}.md"), &vars).unwrap()[0].spec,
        one(CLEAN).spec
    );
}

#[test]
fn remarks_beside_a_list_of_files_do_not_widen_the_scope() {
    assert_section(
        Files,
        &[
            ("a.md\nMakefile", "a.md|Makefile"),
            ("\n\nMakefile", "Makefile"),
            ("Makefile\n- a.md", "Makefile|a.md"),
            ("\n- a.md\n\n- Makefile", "a.md|Makefile"),
            ("a.md\n\nThanks", &format!("a.md {NOTE}")),
            ("none\n\nThanks", &format!(" {NOTE}")),
            ("these ones here\n- a.md", &format!("a.md {NOTE}")),
            ("a.md\nthese ones here", "!line 2…is not a path…"),
            ("\n- a.md\n  - none", "a.md"),
            ("none\n- a.md", "!…also lists paths"),
            ("a.md\nnone", "!…also lists paths"),
            ("``none``", "none"),
            ("\n- a.md\n  the page", "a.md"),
            ("\n```\n# pages\na.md\n```", "a.md"),
            ("a.md\n**Note:** also\n- b.md", "a.md ?…its paths are not in Files"),
            ("a.md\n**Notes:**\n- b.md", "a.md"),
            ("a.md\n**Also:** this\n- some words", "a.md"),
        ],
    );
}

#[test]
fn a_path_is_told_from_the_words_around_it() {
    assert_section(
        Files,
        &[
            ("a.md -> b.md", "a.md|b.md"),
            ("a.md -> see b.md", "a.md"),
            ("a.md -> renamed", "a.md"),
            ("`a.md` only", "a.md"),
            ("`a.md` e.g. intro", "a.md ?…is read as a remark…"),
            ("`a.md` `b.md` c.md", "a.md|b.md|c.md"),
            ("Edit: a.md", "a.md"),
            ("edit `a`", "a"),
            ("edit src/a", "src/a"),
            ("new file.md", "new file.md"),
            ("**`a.md`**", "a.md"),
            ("**src/**", "**src/**"),
            ("[guide](docs/a.md)", "docs/a.md"),
            ("[a.md](docs/a.md)", "docs/a.md"),
            ("[docs/a.md](https://example.test)", "docs/a.md"),
            ("a.md.", "a.md"),
            ("src/*.", "src/*"),
            ("a.md, etc", "a.md"),
            ("etc", "etc"),
            ("a.md, Makefile", "a.md|Makefile"),
            ("Makefile (new)", "Makefile"),
            ("Makefile - the build", "Makefile"),
            ("{a, b}.rs, c.rs", "{a,…b}.rs|c.rs"),
            ("{a,b}.rs for tests", "{a,b}.rs"),
            ("a.md c.md", "a.md|c.md"),
            ("a.md\tc.md", "a.md|c.md"),
            ("src/a src/b", "src/a|src/b"),
            ("src/a for tests", "src/a"),
            ("my big file.md", "my big file.md"),
            (&format!("docs/{}b.md", "x ".repeat(12)), "docs/x x…b.md"),
            ("`my\nfile.md`", "my file.md"),
        ],
    );
    let too_long = format!("docs/{}b.md", "x ".repeat(14));
    for words in ["TBD", "Help!", "a`b", "one two three four.md", "the file.md", "two words", &too_long] {
        assert_section(Files, &[(words, "!…is not a path…")]);
    }
    for remark in ["[see a.md]", "[draft]", "[a.md], [b.md]"] {
        assert_section(Files, &[(remark, "!…lists no path…")]);
    }
}

#[test]
fn only_a_bullet_indented_under_a_folders_bullet_is_inside_it() {
    assert_section(
        Files,
        &[
            ("\n- src/\n  - a.rs\n  - b.rs", "src|src/a.rs|src/b.rs"),
            ("\n  - src/\n\t- a.rs", "src|src/a.rs"),
            ("\n      - src/\n\t\t- a.rs", "src|src/a.rs"),
            ("src/\n  - a.rs", "src|a.rs"),
        ],
    );
}

#[test]
fn a_paragraph_under_after_names_no_order_unless_it_is_an_id() {
    assert_section(
        After,
        &[
            ("o-aaaa\n\nthen tell Sam", &format!("o-aaaa {NOTE}")),
            ("These:\n- o-aaaa", "o-aaaa"),
            ("\n\nsome title", "some title"),
            ("first\nsecond", "first|second"),
            ("`first one`\nsecond", "first one|second"),
            ("o-aaaa\n\no-bbbb", "o-aaaa|o-bbbb"),
            ("\n- first\n\n- second", "first|second"),
            ("o-aaaa, o-aaaa", "o-aaaa"),
            ("\n- Work Order: first", "first"),
        ],
    );
}

#[test]
fn a_second_name_is_refused_and_a_remark_is_not() {
    let (second, noted) = ("!…this is a second", format!("rex {NOTE}"));
    assert_section(
        Review,
        &[
            ("rex\nsam", second),
            ("rex\n`sam too`", second),
            ("rex\n\n- sam", second),
            ("rex\n\nsam", &noted),
            ("rex\nhe knows it", &noted),
            ("rex\n\nhe knows\nit", &noted),
            ("\n**Note:** later", " ?…Review is empty"),
        ],
    );
    let refused = "!…takes one name…";
    assert_section(
        Domain,
        &[
            ("`` a, b ``", "a, b"),
            ("`a, b`", refused),
            ("``a`` b", refused),
            ("a\x07b", refused),
            ("web (ui", "web (ui"),
        ],
    );
}

#[test]
fn then_runs_only_what_is_plainly_given_as_its_command() {
    let refused = "!…Then takes one command…";
    assert_section(
        Then,
        &[
            ("run: make", "make"),
            ("run `make`", "make"),
            ("\"a b\"", "a b"),
            ("\nFirst: `make`", "make"),
            ("\nNote: `make`", "make"),
            ("\n```\nrun: make\n```", "run: make"),
            ("test: make", refused),
            ("tell `make`", refused),
            ("`make` `", refused),
        ],
    );
}

#[test]
fn branching_is_its_bullets_or_else_its_first_paragraph() {
    assert_section(
        Branching,
        &[
            ("halt\n\nThanks", "halt"),
            ("\n\nhalt", "halt"),
            ("Some rules\n- halt", "halt"),
            ("\nif so, then:\n  halt", "if so, then: halt"),
            ("\nif so, then:\nhalt", "if so, then:|halt"),
            ("\nif so\n  halt", "if so|halt"),
            ("\n- halt\n  Domain: web", "halt Domain: web"),
            ("\n- halt\n  **Note:** web", "halt **Note:** web"),
            ("\n- halt\n  - **Domain:** web", "halt|**Domain:** web"),
            ("\n- halt\n  **Domain:** web", "halt"),
        ],
    );
}
