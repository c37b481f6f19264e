use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn scope(pattern: &str) -> Scope {
    Scope::new(&[pattern.to_owned()]).unwrap()
}

fn shared(a: &str, b: &str) -> Option<(String, String)> {
    overlap(&[normalize(a).unwrap()], &[normalize(b).unwrap()])
}

#[test]
fn a_pattern_matches_its_paths_and_not_their_neighbours() {
    for (pattern, inside, outside) in [
        ("courses/936.md", "courses/936.md", "courses/936.md.bak"),
        ("a.rs", "a.rs", "src/a.rs"),
        ("src", "src/a/b.rs", "src2/a.rs"),
        ("./src/", "src/.hidden", "lib/src/a.rs"),
        ("*.md", "README.md", "docs/a.md"),
        ("src/*", "src/a.rs", "src/a/b.rs"),
        ("src/*/", "src/a/b/c.rs", "src/a.rs"),
        ("src/**", "src/a/b.rs", "srcs/a"),
        ("**/*.rs", "a.rs", "a.rs/b"),
        ("src/**.rs", "src/a/b.rs", "src/a/b.py"),
        ("crates/*/src", "crates/a/src/b/c.rs", "crates/a/b/src/c.rs"),
        ("{src,tests/{a, b}}", "tests/b/x.rs", "tests/c/x.rs"),
        ("*.{ts,tsx}", "a.tsx", "a.js"),
        ("v[0-9].txt", "v1.txt", "vx.txt"),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", "app/id/page.tsx"),
        ("app/[user-id]/**", "app/[user-id]/a/b.tsx", "app/u/b.tsx"),
        ("app/[[...slug]]/*.tsx", "app/[[...slug]]/a.tsx", "app/x/a.tsx"),
        ("{{name}}/*.py", "{{name}}/a.py", "name/a.py"),
    ] {
        assert!(scope(pattern).contains(inside), "{pattern} should hold {inside}");
        assert!(!scope(pattern).contains(outside), "{pattern} should not hold {outside}");
    }
    assert!(scope(".").contains("any/thing"));
    assert!(!Scope::new(&[]).unwrap().contains("a"));
}

#[test]
fn only_a_name_is_exact() {
    for pattern in ["./ci/test.sh", "ci/{test,lint}.sh"] {
        assert!(scope(pattern).names_exactly("ci/test.sh"));
    }
    for pattern in ["ci", "ci/*.sh", "**", "."] {
        assert!(!scope(pattern).names_exactly("ci/test.sh"));
    }
}

#[test]
fn spellings_of_a_path_become_one() {
    for typed in ["a/b", "./a/b", "a//b/", "/a/b", r".\a\b", r"./a\b", " a/./c/../b "] {
        assert_eq!(normalize(typed).as_deref(), Ok("a/b"));
    }
    assert_eq!(normalize(r"app/\[id\]/a..b").as_deref(), Ok("app/[id]/a..b"));
    assert_eq!(normalize("./").as_deref(), Ok("."));
}

#[test]
fn what_names_nothing_in_a_repository_is_refused() {
    for (typed, cause) in [
        ("../a", "leads out"),
        ("a/../../b", "leads out"),
        ("{a,..}/b", "leads out"),
        (r"C:\a", "absolute"),
        ("~/a", "absolute"),
        ("https://example.test/a", "URL"),
        ("!src/a.rs", "exclusion"),
        (" ", "empty"),
        ("a\nb", "control"),
        (&"{a,b}".repeat(40), "256 alternatives"),
        (&"a".repeat(2000), "1,024 bytes"),
    ] {
        assert!(normalize(typed).unwrap_err().cause.contains(cause), "{typed}");
    }
}

#[test]
fn a_pattern_may_reach_each_limit_and_not_pass_it() {
    let alternatives = |count: usize| format!("{{{}}}", vec!["a"; count].join(","));
    for (most, more) in [("a".repeat(1024), "a".repeat(1025)), (alternatives(256), alternatives(257))] {
        assert!(normalize(&most).is_ok() && normalize(&more).is_err(), "{most}");
    }
}

#[test]
fn overlap_needs_a_path_in_common() {
    for (a, overlaps, misses) in [
        ("src", "src/a.rs", "src2"),
        ("src/a.rs", "src/*.rs", "src/*.py"),
        ("**/*.rs", "src", "README.md"),
        ("src/**/*.rs", "src/a/**", "src/**/*.py"),
        ("src/a*", "src/*b", "src/b*"),
        ("src/*", "src/a", "src/a/b.rs"),
        ("conf.d", "conf.d/*.x", "conf.e/*.x"),
        ("v[0-4]", "v[!0-3]", "v[5-9]"),
        ("{a,b}/x", "b", "c"),
        (".github", "**/*.yml", ".gitlab"),
        ("v[]a]", "v]", "vb"),
        ("v[a-]", "v-", "v_"),
        ("app/[id]/a.ts", "app/[id]/**", "app/[key]/**"),
    ] {
        assert_eq!(shared(a, overlaps), Some((a.to_owned(), overlaps.to_owned())));
        assert!(shared(overlaps, a).is_some(), "{overlaps} and {a}");
        assert_eq!(shared(a, misses), None);
    }
}

#[test]
fn the_root_overlaps_everything() {
    assert!(shared(".", "a.rs").is_some() && shared("a.rs", ".").is_some());
}

proptest! {
    #![proptest_config(Config {
        cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn scopes_that_share_a_path_overlap(
        patterns in prop::array::uniform2(r"(a|b|\*|\?|\[ab\]|\{a,b\}){1,2}(/(a|b|\*|\*\*|a\*)){0,2}"),
    ) {
        let [a, b] = patterns.each_ref().map(|pattern| scope(pattern));
        let names = ["a", "b", "aa", "ab", "ba", "bb"];
        let mut paths = names.iter().flat_map(|x| names.map(|y| [x.to_string(), format!("{x}/{y}"), format!("{x}/{y}/a")]));
        if paths.any(|paths| paths.iter().any(|path| a.contains(path) && b.contains(path))) {
            prop_assert!(shared(&patterns[0], &patterns[1]).is_some());
        }
    }
}
