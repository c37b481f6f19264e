//! Whole files: where an order starts, which line is its title, and which lines are labels.

use super::*;

const TWICE: &str = "!…is given twice…";

/// `@` is a whole order with bold labels, `%` one with second-level headings, `&` one with first-level headings,
/// and `$` what follows an Objective. An order is shown as its title and its optional sections.
#[track_caller]
fn assert_layouts(rows: &[(&str, &str)]) {
    let show = |spec: &Spec| {
        let lists = spec.inputs.iter().chain(&spec.after).chain(&spec.review).chain(&spec.then);
        lists.fold(spec.title.clone(), |shown, value| format!("{shown} +{value}"))
    };
    table(rows, |typed| {
        let headed = |marks| {
            format!("{marks} Objective\nDo it.\n{marks} Acceptance\n- exists: `a`\n{marks} Files\na\n")
        };
        let text = typed
            .replace('@', "**Objective:** Do it.\n$")
            .replace('$', "**Acceptance:**\n- exists: `a`\n**Files:** a\n");
        summary(&text.replace('%', &headed("##")).replace('&', &headed("#")), show)
    });
}

#[test]
fn a_heading_is_the_title_if_it_outranks_the_sections() {
    assert_layouts(&[
        ("# a\n&", "a"),
        ("## Intro\n%", "Do it"),
        ("# Notes page\n@", "Notes page"),
        ("# Notes page\n&", "Notes page"),
        ("## Notes\n@", "Do it"),
        ("# Review: the flow\n@", "Review: the flow"),
        ("## Review: rex\n@", "Do it +rex"),
        ("# Review: rex\n&", "Do it +rex"),
        ("# Review\nrex\n@", "Do it +rex"),
        ("# Work Order\nSome words.\n## a\n@", "a"),
        ("# Work Order: a\n# b\n@", "a"),
        ("Title:\n\na\n# b\n@", "a"),
        ("\na\n===\n@", "a"),
        ("x\na\n===\n@", "Do it"),
        ("a\n---\n@", "Do it"),
        ("a\n=b\n@", "Do it"),
    ]);
}

#[test]
fn delimiters_are_stripped_only_around_a_whole_title() {
    assert_layouts(&[
        ("# **a**\n@", "a"),
        ("# **a** and **b**\n@", "**a** and **b**"),
        ("# `a`\n@", "`a`"),
        ("# \"a\" and b\n@", "\"a\" and b"),
    ]);
}

#[test]
fn a_section_given_again_starts_an_order_only_after_a_title_or_a_rule() {
    assert_layouts(&[
        ("# a\n@# Notes page\n@", "a | Notes page"),
        ("# a\n&# Notes\n&", TWICE),
        ("# a\n@## Notes\n@", TWICE),
        ("# a\n@**Date:** today\n# Notes\n@", TWICE),
        ("## a\n@### b\n@", TWICE),
        ("@---\n**Files:** b", TWICE),
        ("**Objective:** x\n---\n@", TWICE),
        ("@**Note:** x\n@", TWICE),
        ("**Objective:** x\n**Acceptance:** exists: `a`\n# Files: a\n**Files:** b", TWICE),
        ("# Work Order: a\n@# Work Order\n", "a"),
        ("# Work Order: a\n@# Work Order: b", "!line 6: this order has no Objective section"),
        ("# Work Order: a\n@\nWork Order: b\n===", "!line 7: this order has no Objective section"),
        ("\nHello.\n# a\n@# b\n@", "a ?line 2: the text above the first title belongs to no order… | b"),
        ("Hello.\n# a\n@", "a"),
    ]);
}

#[test]
fn a_fence_is_a_wrapper_only_around_markdown_with_no_order_outside() {
    assert_layouts(&[("```yaml\n@```", "!…no work order…"), ("# a\n@## Example\n```md\n# b\n@```", "a")]);
}

#[test]
fn a_plain_label_in_prose_is_a_section_if_it_is_terse_or_the_others_are_plain_too() {
    let prose = "Do it… ?…is read as prose…";
    assert_layouts(&[
        ("**Objective:** Do it.\nThen: `sh a`\n$", "Do it +sh a"),
        ("**Objective:** Do it.\nInputs: a.md, b.md\n$", "Do it +a.md +b.md"),
        ("**Objective:** Do it.\nDepends on: o-aaaa\n$", "Do it +o-aaaa"),
        ("**Objective:** Do it.\nAcceptance: run: `a b`\nFiles: a", "Do it"),
        ("**Objective:** Do it.\n- **Then:** sh a b\n$", "Do it +sh a b"),
        ("**Objective:** Do it.\nFiles: the ones we have\n$", prose),
        ("**Objective:** Do it.\nThen: sh a b\n$", prose),
        ("@Then: sh a b", "Do it +sh a b"),
        ("@- Then: sh a b", "Do it +sh a b"),
        ("**Review:** rex\nObjective: Do it.\nThen: sh a b\n$", "Do it +rex +sh a b"),
        ("**Review:** rex\n## Context\nThen: sh a b\n@", "Do it +rex ?…is read as prose…"),
        ("# Work Order: a\n@# Work Order: b\nThen: sh a b\n@", "a | b +sh a b"),
        ("Objective: Do it\nNote: soon\n$", "Do it"),
        ("Objective: Do it\nSpeed: high\n$", "Do it Speed: high"),
        (
            "- **Objective:** Do it\n  - **Review:** rex\n- **Acceptance:**\n- exists: `a`\n- **Files:** a",
            "Do it",
        ),
    ]);
}

#[test]
fn an_unknown_label_that_resembles_a_section_gets_a_warning() {
    assert_layouts(&[
        ("@**Fils:** b", "Do it ?…Files is given elsewhere"),
        ("@**Scope:** b", "Do it ?…Files is given elsewhere"),
        ("@Scope: b", "Do it"),
        ("@**Goal:** b", "Do it"),
        ("@**Owner:** rex", "Do it ?…use --to"),
        ("%## Also\n- b.md", "Do it ?…its paths are not in Files"),
    ]);
    let objective =
        |typed| one(&edited("**Objective:** Course 936 uses the new lesson template.", typed)).spec.objective;
    assert_eq!(objective("## Objective\nSlow.\n### Fix\nCache."), "Slow.");
}

#[test]
fn an_order_that_needs_quoting_still_shows_plain_sentences_plainly() {
    let branching = ["Three plain words.", "two words", "a  b c", "a b c:", "1 b c"].map(String::from).into();
    let text = render(&Spec { branching, files: vec!["none".into()], ..one(CLEAN).spec });
    let quoted = "- Three plain words.\n- `` two words ``\n- `` a  b c ``\n- `` a b c: ``\n- `` 1 b c ``\n";
    assert!(text.ends_with(quoted) && text.contains("\n- `` none ``\n"), "{text}");
}
