//! Several orders in a file, and variables.

use super::*;

fn order(heading: &str, more: &str) -> String {
    format!("{heading}\n**Objective:** Do it.\n**Acceptance:**\n- exists: `a`\n**Files:** a\n{more}\n")
}

fn with(text: &str, vars: &[(&str, &str)]) -> Result<Vec<Draft>, Vec<Problem>> {
    read(text, &vars.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect())
}

#[test]
fn each_order_keeps_its_own_text_and_line() {
    for heading in ["# Work Order: ", "## Work Order 2: ", "# ", "## ", "Work Order: ", "Title: "] {
        let [first, second] =
            ["one", "two"].map(|title| order(&format!("{heading}{title}"), "### Notes\nSome."));
        let drafts = all(&format!("# Sprint\n{first}\n---\n\n{second}"));
        let found: Vec<_> =
            drafts.iter().map(|draft| (&*draft.spec.title, draft.line, &draft.text)).collect();
        assert_eq!(found, [("one", 2, &first), ("two", 12, &second)], "{heading}");
    }
}

#[test]
fn rules_and_fences_separate_orders_without_titles() {
    let untitled = order("", "");
    assert_eq!(all(&format!("{untitled}---\n{untitled}")).len(), 2);
    assert_eq!(all(&format!("First:\n```md\n{untitled}```\nSecond:\n```md\n{untitled}```")).len(), 2);
    assert!(with(&untitled.repeat(2), &[]).unwrap_err()[0].cause.contains("Objective is given twice"));
}

#[test]
fn one_faulty_order_refuses_the_file() {
    let problems = with(&format!("{CLEAN}{}", edited("exists:", "exits:")), &[]).unwrap_err();
    assert_eq!(problems.iter().map(|problem| problem.line).collect::<Vec<_>>(), [31]);
}

#[test]
fn ten_thousand_orders_fit_in_a_file() {
    let text: String = (0..10_000).map(|n| order(&format!("# Work Order: {n}"), "")).collect();
    assert_eq!(all(&text).len(), 10_000);
}

#[test]
fn a_comma_in_a_title_does_not_split_after() {
    let others = order("# Parse, check and print", "") + &order("# ship (v2)", "");
    for (typed, names) in [
        ("parse, check and print", &["parse, check and print"][..]),
        (
            "ship (v2), Parse, check and print and o-7f3k2a9x.",
            &["ship (v2)", "Parse, check and print", "o-7f3k2a9x"],
        ),
        ("o-7f3k2a9x o-8a8a8a8a", &["o-7f3k2a9x", "o-8a8a8a8a"]),
        ("Work Order: ship (v2)", &["ship (v2)"]),
        ("filed before, read and write", &["filed before", "read and write"]),
        ("“filed, before”, `and, this`", &["filed, before", "and, this"]),
        ("\n- filed, before\n- o-7f3k2a9x, o-8a8a8a8a", &["filed, before", "o-7f3k2a9x", "o-8a8a8a8a"]),
    ] {
        assert_eq!(all(&(order("# last", &format!("**After:** {typed}")) + &others))[0].spec.after, names);
    }
}

#[test]
fn variables_fill_every_field_and_the_text() {
    for slot in ["{{n}}", "{{ n }}"] {
        let text = edited("936", slot).replace("winnie", "{{who}}");
        assert_eq!(with(&text, &[("n", "936"), ("who", "winnie")]).unwrap(), [one(CLEAN)]);
    }
    assert_eq!(with(CLEAN, &[("n", "1")]).unwrap()[0].warnings, ["--var n is not used in the file"]);
}

#[test]
fn a_value_cannot_inject_syntax() {
    let text = edited("It validates.", "{{x}}").replace("validate.sh 936", "validate.sh {{x}}");
    for value in ["a` run: `true", "<!--", "{{x}}", "**Review:** rex"] {
        let criteria = with(&text, &[("x", value)]).unwrap().remove(0).spec.acceptance;
        let expected =
            Criterion { text: value.into(), check: run(&format!("sh scripts/validate.sh {value}")) };
        assert_eq!((criteria.len(), &criteria[2]), (4, &expected));
    }
    for (text, value, cause) in [
        (text, "a\n- run: `true`", "line break"),
        (edited("template.\n", "template.\n{{x}}\n"), "**Then:** `true`", "cannot add a section"),
        (edited("courses/936.md", "courses/{{x}}.md"), "../../a", "leads out"),
        (edited("sh scripts/test.sh", "{{x}}"), "", "is empty"),
        (edited("936", "{{x}}"), &"x".repeat(MAX_FILE_BYTES / 4), "16 MiB"),
    ] {
        assert!(with(&text, &[("x", value)]).unwrap_err()[0].cause.contains(cause), "{cause}");
    }
}
