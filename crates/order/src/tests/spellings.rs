//! The ways of typing an order that must read the same, and the look-alikes that must not.

use strum::VariantArray;

use super::*;

/// Runs every case before failing, since one change to the reader can move several.
fn assert_same(texts: impl IntoIterator<Item = String>) {
    let clean = one(CLEAN).spec;
    let wrong: Vec<_> = texts
        .into_iter()
        .filter_map(|text| match read(&text, &BTreeMap::new()) {
            Ok(drafts) if drafts.len() == 1 && drafts[0].spec == clean => None,
            other => {
                let changed: Vec<_> =
                    text.lines().filter(|line| !CLEAN.lines().any(|old| old == *line)).collect();
                Some(format!("{changed:?}\n  {:?}", other.map(|drafts| render(&drafts[0].spec))))
            }
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn assert_same_for(old: &str, spellings: &[&str]) {
    assert_same(spellings.iter().map(|new| edited(old, new)));
}

fn relabelled(shape: &str) -> String {
    label::Section::VARIANTS.iter().fold(CLEAN.to_owned(), |text, section| {
        text.replace(&format!("**{section:?}:**"), &shape.replace('@', &format!("{section:?}")))
    })
}

#[test]
fn labels_take_any_form() {
    let shapes = [
        "**@**:",
        "@:",
        "__@:__",
        "*@:*",
        "**@**",
        "**@** —",
        "## @\n",
        "### @:",
        "##@\n\n",
        "## **@**\n",
        "# @\n",
        "## 1. @\n",
        "## 🎯 @\n",
        "## @ ##\n",
        "@\n---\n",
        "@\n===\n",
        "**@ (required):**",
        "**@** (required):",
        "@：",
        "**@ :**",
        "  **@:**",
    ];
    assert_same(shapes.map(relabelled));
    assert_same([relabelled("- **@:**").replace("\n- ", "\n  - ").replace("  - **", "- **")]);
    assert_same_for(
        "**Acceptance:**",
        &["### Acceptance Criteria", "ACCEPTANCE:", "**acceptance criteria**", "## Definition of Done"],
    );
    assert_same_for(
        "**Review:** winnie\n",
        &["**Review: winnie**\n", "- **Reviewer:** winnie\n", "**Review:** winnie | "],
    );
}

#[test]
fn titles_take_any_form() {
    let titles = [
        "# @",
        "## WORK ORDER - @",
        "# Work Order #3: @",
        "Work Order: @",
        "**Work Order:** @",
        "**Work Order: @**",
        "# **Work Order: @**",
        "# 📋 Work order — @",
        "Title: @",
        "# Work Order\n\n**Title:** @",
        "@\n=====",
        "---\ntitle: \"@\"\ntags: [a]\n---",
        "# Sprint 4\n\n## @",
        "# @\n\n## Context\nOld pages.",
        "# Work Order\n## @",
    ];
    assert_same(titles.map(|shape| {
        edited("# Work Order: regenerate course 936", &shape.replace('@', "regenerate course 936"))
    }));
    let title = |heading| one(&edited("# Work Order: regenerate course 936", heading)).spec.title;
    assert_eq!(title(""), "Course 936 uses the new lesson template");
    assert_eq!(title("# Review: the login flow"), "Review: the login flow");
    assert_eq!(title("# Work Order: port to C#"), "port to C#");
}

#[test]
fn bullets_take_any_form() {
    let markers = [
        "* ", "+ ", "1. ", "12) ", "- [ ] ", "* [x] ", "1. [ ] ", "[ ] ", "• ", "– ", "-", "  - ", "\t-\t",
        "    - ", "", "\n- ",
    ];
    assert_same(
        markers
            .map(|marker| edited("\n- ", &format!("\n{marker}")))
            .into_iter()
            .filter(|text| !text.is_empty()),
    );
}

#[test]
fn wrappers_and_comments_are_removed() {
    let indented = |margin| CLEAN.lines().map(|line| format!("{margin}{line}\n")).collect();
    let fenced_run = edited(RUN, "run:\n```\nsh scripts/validate.sh 936\n```");
    assert_same([
        format!("\u{feff}{}", edited("\n", "\r\n")),
        edited("\n", "\r"),
        edited("\n", "  \n"),
        edited("\n\n", "\n"),
        edited("\n", "\n\n"),
        edited(" ", "\u{a0}"),
        edited("\n\n", "\n\n---\n\n"),
        indented("    "),
        indented("> "),
        indented("\x1b[1m"),
        edited("**Acceptance:**", "**Acceptance:**\n```").replace("\n**Files", "```\n**Files"),
        format!("Hi Rex,\n\nObjective: a good week.\nWork order: below.\n\n{CLEAN}\nThanks!\n"),
        format!("---\nauthor: winnie\n---\n{CLEAN}"),
        format!("Here it is:\n\n```markdown\n{CLEAN}```\n\nShall I file it?\n"),
        format!("```\n{fenced_run}```"),
        format!("````md\n{fenced_run}````"),
        edited(
            "- It validates.",
            "<!--\n- Old. run: `false`\n\n**Files:** x\n-->\n- It <!-- really --> validates.",
        ),
    ]);
}

#[test]
fn extra_sections_stay_in_the_text() {
    for extra in [
        "## Context\nThe old pages are slow.\n- one\n- two",
        "**Notes:** see the wiki.\nThen: we all go home.",
        "**Fixes:** the slow pages\n**When:** today",
        "## Scope\nOnly this course.",
        "## Example\n```markdown\n# Work Order: other\n**Objective:** x\n**Files:** y\n```",
        "## Plan\n~~~\n# a comment\nFiles: {{ name }}\n~~~\nTo reproduce, run: `make`",
    ] {
        let texts =
            [format!("{CLEAN}\n{extra}\n"), edited("**Acceptance", &format!("{extra}\n\n**Acceptance"))];
        assert!(texts.iter().all(|text| one(text).text.contains(extra)));
        assert_same(texts);
    }
}

#[test]
fn checks_take_any_form() {
    let shapes = [
        "RUN: `@`",
        "Run:`@`",
        "**run:** `@`",
        "**run**: `@`",
        "run : `@`",
        "run: `@`.",
        "(run: `@`)",
        "— run: `@`",
        "`run: @`",
        "`run:` `@`",
        "run: @",
        "run: @.",
        "run: \"@\"",
        "run: “@”",
        "run: `` @ ``",
        "run: ```@```",
        "\n  run: `@`",
        "\nrun: `@`",
        "\n  - run: `@`",
        "\n\n  run: `@`",
        "run:\n  `@`",
        "run:\n  - `@`",
        "run:\n  ```sh\n  @\n  ```",
        "run:\n\n```console\n$ @\n```",
        "run: ```bash\n  @\n  ```",
        "run: `sh scripts/validate.sh\n  936`",
        "run: `sh scripts/validate.sh \\\n  936`",
    ];
    assert_same(shapes.map(|shape| edited(RUN, &shape.replace('@', "sh scripts/validate.sh 936"))));
    assert_same_for(
        "`courses/936.md` `template: v2`",
        &[
            "`./courses//936.md`, `template: v2`",
            "`courses/936.md` “template: v2”",
            "courses/936.md \"template: v2\"",
            "courses/936.md `template: v2`",
            "courses/936.md template: v2",
        ],
    );
    assert_same_for("exists: `courses/936.md`", &["exists: courses/936.md", r"exists: `courses\936.md`"]);
    assert_same_for("It names the", &["It names\n  the", "It names\nthe"]);
    assert_same_for(
        "\n- It validates.",
        &[
            " and It validates.",
            "\n\n**Regression:**\n- It validates.",
            "\n\nNote: these are slow.\n\n- It validates.",
        ],
    );
    assert_same_for(
        "**Acceptance:**",
        &[
            "**Acceptance:** all of these:",
            "## Acceptance\n### Pages",
            "**Acceptance:**\n(run from the root)",
        ],
    );
    let rows =
        CLEAN.lines().map(|line| match line.strip_prefix("- ").and_then(|rest| rest.split_once(". ")) {
            Some((words, check)) => format!("| {words}. | {check} |\n"),
            None => format!("{line}\n"),
        });
    assert_same([rows
        .collect::<String>()
        .replace("**Acceptance:**", "**Acceptance:**\n| What | Check |\n|---|---|")]);
}

#[test]
fn files_take_any_form() {
    let shapes = [
        " A, B",
        " `A`, `B`",
        " `A` and `B`.",
        " A B",
        " A; B",
        " [A, B]",
        " A,\n  B",
        "\nA\nB",
        "\n```\nA\nB\n```",
        "\n- `A` (new)\n- B (images, if any)",
        "\n- A — the page\n- `B`: its images",
        "\n- A # page\n- B - images",
        "\n- A: the page\n- B for images",
        "\n(only these)\n- A\n- B\n- (nothing else)",
        " (only these)\n- A\n- B\n[no others]",
        "\n- A\n- B\n\n_(anything else is out of\nscope)_",
        "\n- A\n- B\n\nDo not touch anything else.",
        "\n- A\n  - rewrite the intro\n- B",
        "\n- Create: `A`\n- **Modify:** B",
        "\n- **A**\n- \"B\"",
        "\n- [A](A)\n- B\n- ./A",
        "\n- A\n- B\n\nDo not touch:\n- scripts/",
        "\n**New:**\n- A\n\n**Changed:**\n- B",
        "\n- A\n- B\n- not `scripts/`",
        "\n| Path | Why |\n|--|--|\n| `A` | page |\n| B | images |",
        "\n- /A\n- B/",
    ];
    let spell = |shape: &str| shape.replace('A', "courses/936.md").replace('B', "courses/assets/936/**");
    assert_same(shapes.map(|shape| edited(FILES, &spell(shape))));
}

#[test]
fn odd_paths_survive() {
    for path in [
        "**/*.rs",
        "**",
        "*.md",
        "**/tests/**",
        "src/__init__.py",
        "app/(auth)/[id]/page.tsx",
        "(auth)/page.tsx",
        "src/{a,b}.rs",
        "docs/User Guide.md",
        "Makefile",
        ".gitignore",
        "review",
        "none.md",
        "docs/日本語.md",
        ".",
    ] {
        for typed in [format!("\n- {path}"), format!(" {path}"), format!(" `{path}` (new)")] {
            assert_eq!(one(&edited(FILES, &typed)).spec.files, [path], "{typed}");
        }
    }
}

#[test]
fn single_values_take_any_form() {
    assert_same_for(
        " winnie",
        &[
            " @winnie",
            " `winnie`",
            " winnie (for tone)",
            " **winnie**.",
            "\n- winnie",
            " winnie\nPriority: high",
        ],
    );
    assert_same_for(
        " o-7f3k2a9x",
        &[
            " `o-7f3k2a9x`",
            " o-7f3k2a9x (the template, v2)",
            "\n- o-7f3k2a9x — the template",
            " [o-7f3k2a9x]",
        ],
    );
    assert_same_for(
        " `sh scripts/publish.sh 936`",
        &[
            " sh scripts/publish.sh 936",
            " run: `sh scripts/publish.sh 936` (once)",
            "\n```sh\nsh scripts/publish.sh 936\n```",
        ],
    );
    assert_same_for(" Course 936 uses", &["\nCourse 936\nuses", "\n\n- Course 936 uses"]);
}

#[test]
fn none_means_none() {
    for none in [
        "none",
        "None.",
        "`none`",
        "(none)",
        "N/A",
        "none (research)",
        "none — research only",
        "-",
        "\n- none",
    ] {
        let text = [
            FILES,
            "\n- specs/template.md",
            "o-7f3k2a9x",
            "winnie",
            "content",
            "`sh scripts/publish.sh 936`",
        ]
        .iter()
        .fold(CLEAN.to_owned(), |text, value| text.replace(value, &format!(" {none}")));
        let spec = one(&text).spec;
        assert!(spec.is_research() && spec.inputs.is_empty() && spec.after.is_empty(), "{none}");
        assert_eq!([spec.review, spec.domain, spec.then], [None, None, None]);
    }
}

#[test]
fn a_name_under_a_folder_is_inside_it() {
    let files = one(&edited(FILES, "\n- src/\n  - a.rs\n  - src/b.rs\n- c.rs\n  - `parse`")).spec.files;
    assert_eq!(files, ["src", "src/a.rs", "src/b.rs", "c.rs"]);
}

#[test]
fn an_objective_may_have_parts_and_mention_sections() {
    let objective =
        |typed| one(&edited("**Objective:** Course 936 uses the new lesson template.", typed)).spec.objective;
    assert_eq!(objective("## Objective\n### Problem\nSlow.\n### Fix\nCache."), "Slow.\n\nCache.");
    assert_eq!(objective("**Objective:** Explain **Files:** well."), "Explain **Files:** well.");
    assert_eq!(
        objective("**Objective:** Steps:\n1. Review: the code\n2. Then: fix it"),
        "Steps:\n1. Review: the code\n2. Then: fix it"
    );
}
