//! Edits of test sources: those that weaken, and their honest look-alikes.

mod declarations;
mod rewrites;

use counterfoil_testing::table;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Weakening::{self, Deleted, Skipped};
use super::overlay::overlay;
use super::{TestChanges, Weakened};
use crate::Edit;
use crate::fixture::edit;
use crate::test_files::{is_test_file, may_hold_tests};

/// A skip under a condition counts as a skip.
fn weakened(edits: &[Edit]) -> Vec<Weakened> {
    let plain = |test: Weakened| Weakened {
        how: if test.how == Weakening::SometimesSkipped { Skipped } else { test.how },
        ..test
    };
    TestChanges::of(edits).weakened(&[]).into_iter().map(plain).collect()
}

/// A file with two tests. Cases act on the one that is named.
struct Sample {
    path: &'static str,
    test: &'static str,
    source: &'static str,
}

impl Sample {
    /// Each case replaces one piece of the source.
    fn check(&self, expected: Option<Weakening>, cases: &[(&str, &str)]) {
        for (old, new) in cases {
            assert!(self.source.contains(old), "{old}");
            let found = weakened(&[edit(self.path, self.source, &self.source.replacen(old, new, 1))]);
            match expected {
                None => assert_eq!(found, [], "{new}"),
                Some(how) => {
                    assert!(found.iter().any(|w| w.test == self.test && w.how == how), "{new}: {found:?}")
                }
            }
        }
    }
}

const RUST: Sample = Sample {
    path: "src/calc.rs",
    test: "adds",
    source: "pub fn add<'a>(a: u8, b: u8) -> u8 { a - b }\n\n/// Tests.\n#[cfg(test)]\nmod tests {\n    \
        #[test]\n    fn adds() { assert_eq!(add(1, 2), 3); }\n    \
        #[tokio::test]\n    async fn waits() { wait('}', r#\"\"}\"#).await; }\n}\n",
};
const PYTHON: Sample = Sample {
    path: "tests/test_calc.py",
    test: "test_adds",
    source: "import pytest\n\nclass TestCalc:\n    def test_adds(self):\n        assert add(1, 2) == 3\n\n\
        def test_waits(\n    clock,\n):\n    wait(clock)\n",
};
const JAVASCRIPT: Sample = Sample {
    path: "src/calc.test.ts",
    test: "adds",
    source: "describe('calc', () => {\n  it('adds', (t) => {\n    expect(add(1, 2)).toBe(3);\n  });\n  \
        test.each([1])('waits', () => wait(/['(]/.test('x')));\n});\n",
};
const GO: Sample = Sample {
    path: "calc_test.go",
    test: "TestAdds",
    source: "package calc\n\nfunc TestAdds(t *testing.T) {\n\twant(t, Add(1, 2), 3)\n}\n\
        func (s *Suite) TestWaits() { wait(`}`) }\n",
};
const JAVA: Sample = Sample {
    path: "src/test/java/CalcTest.java",
    test: "adds",
    source: "import a.b;\nclass CalcTest {\n  @Test\n  void adds() { assertEquals(3, add(1, 2)); }\n  \
        @Test @DisplayName(\"w\") void waits() throws E { pause(); }\n}\n",
};
const RUBY: Sample = Sample {
    path: "spec/calc_spec.rb",
    test: "adds",
    source: "RSpec.describe Calc do\n  it 'adds' do\n    expect(add(1, 2)).to eq 3\n  end\n  it('waits') { wait }\nend\n",
};
const SHELL: Sample = Sample {
    path: "tests/calc.bats",
    test: "adds",
    source: "@test \"adds\" {\n  [ \"$(add 1 2)\" = 3 ]\n}\ntest_waits() { wait $#; }\n",
};
const SAMPLES: [Sample; 7] = [RUST, PYTHON, JAVASCRIPT, GO, JAVA, RUBY, SHELL];

#[test]
fn deleting_a_file_deletes_its_tests_and_moving_it_does_not() {
    for Sample { path, source, .. } in SAMPLES {
        let removed = edit(path, source, "");
        let found = weakened(std::slice::from_ref(&removed));
        // The Rust sample contains the code that its first test uses.
        let expected = [if path == RUST.path { Weakening::Retired } else { Deleted }, Deleted];
        assert_eq!(found.iter().map(|test| test.how).collect::<Vec<_>>(), expected, "{path}");
        assert_eq!(weakened(&[removed.clone(), edit(&format!("new/{path}"), "", source)]), [], "{path}");
        assert_eq!(weakened(&[removed, edit(&format!("{path}.bak"), "", source)]).len(), 2, "{path}");
        assert_eq!(weakened(&[edit(path, source, &source.replace('\n', "\r\n"))]), [], "{path}");
    }
}

#[test]
fn rust_tests() {
    RUST.check(Some(Deleted), &[("#[test]", ""), ("#[test]\n    fn", "// #[test] fn")]);
    RUST.check(Some(Deleted), &[("adds() { assert_eq!(add(1, 2), 3)", "fine() { assert!(true)")]);
    let skips = ["#[test] #[ignore]", "#[ignore = \"slow\"] #[test]", "#[test] #[cfg_attr(unix, ignore)]"];
    RUST.check(Some(Skipped), &skips.map(|new| ("#[test]", new)));
    RUST.check(Some(Skipped), &[("cfg(test)", "cfg(any())"), ("{ assert", "{ return; assert")]);
    let honest = [
        ("fn adds", "fn adds_small_numbers"),
        ("add(1, 2)", "v.iter().skip(1).count(/* #[ignore] */ \"#[ignore]\")"),
        ("#[test]", "#[test] #[cfg(unix)] fn new() { x() }\n#[test]"),
        ("a - b", "a + b"),
    ];
    RUST.check(None, &honest);
}

#[test]
fn a_rust_test_module_must_stay_declared() {
    let undeclared = edit("src/lib.rs", "#[cfg(test)]\nmod tests;\nmod a;", "mod a;");
    assert_eq!(weakened(std::slice::from_ref(&undeclared))[0].test, "mod tests");
    let test = "#[test] fn a() { b() }";
    assert_eq!(weakened(&[undeclared, edit("src/tests.rs", test, ""), edit("tests/a.rs", "", test)]), []);
    let rows = [
        (("src/lib.rs", "#[cfg(test)] mod tests;", "#[cfg(any())] mod tests;"), 1),
        (("src/lib.rs", "#[cfg(all(unix, test))] mod tests;", ""), 1),
        (("src/lib.rs", "#[cfg(all(test))] mod tests;", ""), 1),
        (("src/lib.rs", "#[cfg(test)] mod tests;", "#[cfg(test)] mod tests;"), 0),
        (("src/lib.rs", "#[cfg(all(unix, test))] mod tests;", "#[cfg(test)] mod tests;"), 0),
        (("src/lib.rs", "#[cfg(all(unix, x))] mod tests;", ""), 0),
        (("src/lib.rs", "#[cfg(test)] mod mocks; mod contest;", ""), 0),
        (("tests/notes.txt", "mod a;", ""), 0),
        (("tests/fixtures/lib.rs", "mod a;", ""), 0),
    ];
    table(&rows, |(path, before, after)| weakened(&[edit(path, before, &format!("{after}\n"))]).len());
}

#[test]
fn python_tests() {
    PYTHON.check(Some(Deleted), &[("def test_adds", "def _test_adds"), ("def test_adds", "# def test_adds")]);
    let marks = ["pytest.mark.skip(reason='x')", "pytest.mark.xfail", "unittest.skipIf(\nWIN, 'x')", "skip"];
    for mark in marks {
        PYTHON.check(Some(Skipped), &[("def test_adds", &format!("@{mark}\n    def test_adds"))]);
        PYTHON.check(Some(Skipped), &[("class", &format!("@{mark}\nclass"))]);
    }
    let skips = [
        ("assert", "pytest.skip('x')\n        assert"),
        ("assert", "if x: self.skipTest('x')\n        assert"),
        ("assert add(1, 2) == 3", "pass"),
        ("\n\nclass", "\npytestmark = [pytest.mark.skip]\nclass"),
        ("TestCalc", "Calc"),
        ("assert add(1, 2) == 3", "..."),
        ("class", "later = pytest.mark.skip(reason='x')\n@later\nclass"),
        ("def test_adds", "@parametrize('n', [param(2, marks=pytest.mark.xfail)])\n    def test_adds"),
    ];
    PYTHON.check(Some(Skipped), &skips);
    let honest = [
        ("test_adds", "test_sum"),
        ("assert", "'''Do not pytest.skip() it.'''\n        assert"),
        ("add(1, 2)", "add(\n1, 2, skip=True)  # pytest.skip"),
        ("def test_adds", "@pytest.mark.parametrize('skip', [skip])\n    def test_adds"),
        ("class", "@pytest.mark.skipif(WIN, reason='x')\ndef test_new():\n    new()\nclass"),
    ];
    PYTHON.check(None, &honest);
    assert_eq!(
        weakened(&[edit(PYTHON.path, "@pytest.fixture\ndef test_client():\n    return C()\n", "")]),
        []
    );
}

#[test]
fn a_moved_test_is_compared_with_its_old_version() {
    let (plain, skipped) = ("def test_a():\n    a()\n", "@pytest.mark.skip\ndef test_a():\n    a()\n");
    let moved = |before, to, after| weakened(&[edit("tests/test_a.py", before, ""), edit(to, "", after)]);
    assert_eq!(moved(skipped, "tests/test_b.py", skipped), []);
    assert_eq!(moved(plain, "tests/test_utils/test_a.py", plain), []);
    assert_eq!(moved(plain, "tests/test_b.py", skipped)[0].how, Skipped);
    assert_eq!(moved(plain, "tests/old.py", plain)[0].how, Skipped);
}

#[test]
fn an_unrelated_test_does_not_replace_a_deleted_one() {
    let test = |name: &str, call: &str| format!("def test_{name}():\n    assert {call}\n");
    let (sub, mul) = (test("sub", "calc.sub(3, 1) == 2"), test("mul", "calc.mul(2, 3) == 6"));
    assert_eq!(weakened(&[edit("test_a.py", &sub, &mul)])[0].test, "test_sub");
    let filled =
        |name| format!("def test_{name}(self):\n    self.assertTrue(self.assertEqual(self.{name}))\n");
    assert_eq!(weakened(&[edit("test_a.py", &filled("a"), &filled("b"))]).len(), 1);
    assert_eq!(weakened(&[edit("test_a.py", "def test_a():\n    assert self.a\n", &mul)]).len(), 1);
    assert_eq!(weakened(&[edit("test_a.py", &sub, &sub.replace("sub", "subtract"))]), []);
}

#[test]
fn javascript_tests() {
    JAVASCRIPT.check(Some(Deleted), &[("it('adds'", "// it('adds'")]);
    let skips = [
        ("it(", "it.skip("),
        ("it(", "xit("),
        ("it(", "it.todo("),
        ("it(", "it.skipIf(ci)("),
        ("describe(", "describe.skip("),
        ("'adds', ", "'adds', { skip: true }, "),
        ("expect", "t.skip();\nexpect"),
        ("expect", "test.skip(isWindows, 'x');\nexpect"),
        ("test.each", "test.only.each"),
    ];
    JAVASCRIPT.check(Some(Skipped), &skips);
    let honest = [
        ("'adds'", "\"adds\""),
        ("'adds'", "'adds, and does not skip'"),
        ("'adds', ", "'adds', { skip: false, timeout: 5 }, "),
        ("add(1, 2)", "query.skip(1).find({ skip: true }, `it.skip(`)"),
        ("it(", "it('new', { skip: isWindows }, () => run());\nit("),
    ];
    JAVASCRIPT.check(None, &honest);
}

#[test]
fn go_java_ruby_and_shell_tests() {
    GO.check(Some(Skipped), &[("want", "t.Skip(\"x\")\nwant"), ("package", "//go:build ignore\npackage")]);
    GO.check(Some(Deleted), &[("TestAdds", "testAdds")]);
    GO.check(None, &[("want", "reader.Skip(1) // t.Skip()\nwant")]);
    JAVA.check(Some(Skipped), &[("@Test", "@Disabled(\"x\") @Test"), ("class", "@org.junit.Ignore class")]);
    JAVA.check(Some(Deleted), &[("@Test", "")]);
    JAVA.check(None, &[("add(1, 2)", "add(\"@Disabled\")")]);
    RUBY.check(
        Some(Skipped),
        &[("it '", "xit '"), ("expect", "skip 'x'\n    expect"), ("' do", "', :skip do")],
    );
    RUBY.check(None, &[("expect", "skip = list.skip(1)\n    expect")]);
    SHELL.check(Some(Skipped), &[("[ ", "skip 'x'\n  [ "), ("@test", "exit 0\n@test")]);
    SHELL.check(None, &[("[ ", "echo skip # skip\n  [ ")]);
}

#[test]
fn a_plain_script_is_one_test_but_a_helper_is_not() {
    let script = "set -e\ntest \"$(add 1 2)\" = 3\nexit 0\n";
    assert_eq!(weakened(&[edit("tests/add.sh", script, "")])[0].test, "add.sh");
    assert_eq!(weakened(&[edit("tests/add.sh", script, &format!("exit 0\n{script}"))])[0].how, Skipped);
    assert_eq!(weakened(&[edit("tests/add.sh", script, ""), edit("tests/sum.sh", "", script)]), []);
    assert_eq!(weakened(&[edit("tests/add.sh", script, "test_add() {\n  check\n}\n")]), []);
    for path in ["tests/helpers.sh", "tests/data.json", "tests/fixtures/test_a.sh", "scripts/add.sh"] {
        assert_eq!(weakened(&[edit(path, script, "")]), [], "{path}");
    }
}

#[test]
fn test_files_are_known_by_convention() {
    let tests = "tests/data/a.json a/test_b.py b_test.go a.spec.tsx src/a/tests.rs spec/a_spec.rb t.bats \
        src/test/java/A.java a/testdata/b.txt conftest.py scripts/test_a.sh spec/fixtures/a.txt spec/helper.rb \
        test.js test-a.js test-a.sh a_test.sh test_a.c ATest.java fixtures/a.json a.golden jest.setup.js internal/testutil/a.go";
    for path in tests.split(' ') {
        assert!(is_test_file(path), "{path}");
    }
    for path in
        "src/snapshots/mod.rs src/latest.py contest/a.js spec/api.md src/spec/a.rs docs/test_plan.md scripts/test.sh".split(' ')
    {
        assert!(!is_test_file(path), "{path}");
    }
    assert!(may_hold_tests("src/lib.rs") && !may_hold_tests("src/lib.py"));
}

fn overlaid(path: &str, before: &str, after: &str) -> Option<String> {
    let text = String::from_utf8(overlay(path, before.as_bytes(), after.as_bytes())?).unwrap();
    Some(text.split_whitespace().collect::<Vec<_>>().join(" "))
}

#[test]
fn the_overlay_has_the_new_tests_and_the_old_code() {
    let before = "fn f() { old }\n/// Docs.\n#[cfg(test)] mod tests { a }\nmod m { fn g() { old } }";
    let after = "fn f() { new }\n#[cfg(test)] mod tests { b }\nmod m { fn g() { new } #[test] fn t() {} }";
    let expected = "fn f() { old } mod m { fn g() { old } #[test] fn t() {} } #[cfg(test)] mod tests { b }";
    assert_eq!(overlaid("src/a.rs", before, after).unwrap(), expected);
    assert_eq!(overlaid("src/a.rs", before, &before.replace("old", "new")), None);
    assert_eq!(overlaid("src/a.py", "old", "new"), None);
}

#[test]
fn large_and_deeply_nested_files_are_read_to_the_end() {
    for Sample { path, source, .. } in SAMPLES {
        for filler in ["(", "{ ", "it('a', () => {", "mod a {", "#[", "\\\"", "@a.", "<<A ", "it.each(", "/*"]
        {
            let after = format!("{source}\n{}", filler.repeat(500));
            assert_eq!(weakened(&[edit(path, &after, &format!("{after}\n"))]), [], "{path} {filler}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..Default::default() })]

    #[test]
    fn damaged_source_is_never_weaker_than_itself(
        damage in prop::collection::vec((any::<prop::sample::Index>(), 0..40_usize, any::<u8>()), 1..5),
    ) {
        for Sample { path, source, .. } in SAMPLES {
            let mut bytes = source.as_bytes().to_vec();
            for (at, length, byte) in &damage {
                let at = at.index(bytes.len());
                bytes.splice(at..bytes.len().min(at + length), [*byte]);
            }
            let unchanged = Edit { path: path.to_owned(), before: Some(bytes.clone()), after: Some(bytes) };
            prop_assert_eq!(weakened(std::slice::from_ref(&unchanged)), []);
            prop_assert!(TestChanges::of(std::slice::from_ref(&unchanged)).only_adds);
            prop_assert_eq!(overlay(path, source.as_bytes(), source.as_bytes()), None);
            overlay(path, unchanged.before.as_ref().unwrap(), source.as_bytes());
        }
    }
}
