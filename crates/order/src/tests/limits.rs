//! Each stated limit may be reached, and not passed.

use super::*;

/// `order` makes a text of the given size, in the limit's own unit.
#[track_caller]
fn assert_limit(most: usize, cause: &str, order: impl Fn(usize) -> String) {
    let is_refused = |size| {
        let problems = read(&order(size), &BTreeMap::new()).err().unwrap_or_default();
        problems.iter().any(|problem| problem.cause.contains(cause))
    };
    assert_eq!([most, most + 1].map(is_refused), [false, true], "{cause}");
}

fn accepting(bullets: &str) -> String {
    format!("Objective: a\nFiles: a\nAcceptance:\n{bullets}")
}

#[test]
fn an_order_is_limited_to_200_criteria() {
    assert_limit(200, "limit of 200", |count| accepting(&"- run: `a`\n".repeat(count)));
    assert_limit(200, "200 checks", |count| accepting(&"run: `a` ".repeat(count)));
}

#[test]
fn an_entry_is_limited_to_64_kib() {
    assert_limit(65_536, "64 KiB", |bytes| {
        edited("halt-with-note if the course is already converted", &"a".repeat(bytes))
    });
}

#[test]
fn a_list_is_limited_to_5000_entries() {
    assert_limit(5_000, "5000 entries", |count| {
        edited("o-7f3k2a9x", &(0..count).map(|n| format!("\n- o-{n:04}")).collect::<String>())
    });
}

#[test]
fn an_order_is_limited_to_1_mib() {
    let code = |bytes: usize| format!("{CLEAN}# Data\n```\n{}\n```\n", " ".repeat(bytes));
    assert_limit(1 << 20, "1 MiB", |bytes| code(bytes - code(0).len()));
}

#[test]
fn a_file_is_limited_to_16_mib() {
    assert_limit(16 << 20, "16 MiB", |bytes| "a".repeat(bytes));
}

#[test]
fn a_file_is_limited_to_a_million_lines() {
    // The long line has it refused before all the others are read.
    assert_limit(1_000_000, "1000000 lines", |count| "a".repeat(MAX_ORDER_BYTES + 1) + &"\n".repeat(count));
}

#[test]
fn fifty_problems_and_warnings_are_reported_and_none_twice() {
    let problems = |text: &str| read(text, &BTreeMap::new()).unwrap_err().len();
    assert_eq!(problems(&"# Work Order: a\n".repeat(20)), 50);
    assert_eq!(problems(&edited("uses", "{{a}} {{a}}")), 1);
    assert_eq!(one(&format!("{CLEAN}{}", "**Owner:** rex\n".repeat(60))).warnings.len(), 50);
}
