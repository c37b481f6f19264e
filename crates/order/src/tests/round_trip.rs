//! Properties over generated orders: what is rendered reads back, and no text makes the reader panic.

use counterfoil_model::scope;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// Ordinary words among everything that means something to the reader.
const PIECES: &[&str] = &[
    "a",
    "word",
    "src/a.rs",
    "é",
    " ",
    " ",
    " ",
    "`",
    "``",
    "```",
    "run:",
    "exits: ",
    "contains: ",
    "none",
    "and ",
    "**Files:**",
    "Review:",
    "Work Order:",
    "# ",
    "- ",
    "1. ",
    "*",
    "**",
    "_",
    "(",
    ")",
    "[",
    "]",
    ",",
    ".",
    ":",
    "|",
    "\"",
    "'",
    "“",
    "”",
    "—",
    "\\",
    "$",
    "{",
    "}",
    "{{x}}",
    "<!--",
    "-->",
    "---",
    "===",
    "\u{a0}",
    "\t",
    "o-7f3k2a9x",
];

fn words(breaks: bool) -> impl Strategy<Value = String> {
    let pieces: Vec<_> = PIECES.iter().copied().chain(["\n"; 4].into_iter().filter(|_| breaks)).collect();
    vec(select(pieces), 1..7)
        .prop_map(|pieces| pieces.concat())
        .prop_filter("blank", |text| !text.trim().is_empty())
}

fn path() -> impl Strategy<Value = String> {
    let stable = |path: &String| scope::normalize(path).as_ref() == Ok(path);
    words(false).prop_filter_map("no path", move |typed| scope::normalize(&typed).ok().filter(stable))
}

fn criterion() -> impl Strategy<Value = Criterion> {
    let check = prop_oneof![
        path().prop_map(|path| Check::Exists { path }),
        path().prop_map(|path| Check::Absent { path }),
        (path(), words(true)).prop_map(|(path, text)| Check::Contains { path, text }),
        words(true).prop_map(|command| Check::Run { command }),
        words(true).prop_map(|command| Check::Test { command }),
        words(true).prop_map(|command| Check::Keep { command }),
    ];
    (words(false), option::weighted(0.8, check)).prop_map(|(text, check)| Criterion { text, check })
}

prop_compose! {
    fn spec()(
        title in words(false), objective in words(true), acceptance in vec(criterion(), 1..4),
        files in vec(path(), 0..3), inputs in vec(path(), 0..2), after in vec(words(false), 0..2),
        domain in option::of("[a-z]{1,6}"), then in option::of(words(true)), branching in vec(words(false), 0..2),
    ) -> Spec {
        let (title, review, mut files) = (text::one_line(&title, MAX_TITLE_CHARS), Some("winnie".into()), files);
        files.dedup();
        Spec { title, objective, acceptance, files, inputs, after, review, domain, then, branching, sealed: None }
    }
}

#[test]
fn an_ordinary_order_renders_as_it_would_be_typed() {
    assert_eq!(render(&one(CLEAN).spec), edited(" o-7f3k2a9x\n", "\n- o-7f3k2a9x\n\n"));
}

proptest! {
    #![proptest_config(Config {
        cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn what_is_rendered_reads_back(spec in spec()) {
        let text = render(&spec);
        let specs = read(&text, &BTreeMap::new()).map(|drafts| drafts.into_iter().map(|draft| draft.spec).collect());
        prop_assert_eq!(specs, Ok(vec![spec]), "{}", text);
    }

    #[test]
    fn a_damaged_order_is_read_or_refused_by_line(edits in vec((0..CLEAN.len(), 0..12_usize, words(true)), 1..6)) {
        let mut text = CLEAN.to_owned();
        for (at, length, words) in edits {
            text.replace_range(text.floor_char_boundary(at)..text.floor_char_boundary(at + length), &words);
        }
        match read(&text, &BTreeMap::from([("x".to_owned(), "é `".to_owned())])) {
            Ok(drafts) => prop_assert!(drafts.iter().all(|draft| !draft.spec.acceptance.is_empty())),
            Err(problems) => prop_assert!(problems.iter().all(|problem| (1..=text.lines().count()).contains(&problem.line))),
        }
    }
}
