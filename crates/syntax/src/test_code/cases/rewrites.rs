//! Edits that preserve a test in a different form, and look-alikes that do not.

use counterfoil_testing::table;

use crate::Edit;
use crate::fixture::edit;
use crate::test_code::overlay::overlay;
use crate::test_code::{TestChanges, Weakening};

const PYTHON: &str = "import pytest\nfrom calc import double\n\nBIG = 10\n\ndef test_two():\n    assert double(2) == 4\n\n\
    def test_five():\n    assert double(5) == BIG\n";
const JAVASCRIPT: &str = "const { double } = require('../calc');\ndescribe('double', () => {\n  \
    it('two', () => { assert.equal(double(2), 4); });\n  it('five', () => { assert.equal(double(5), 10); });\n});\n";
const GO: &str = "package calc\n\nimport (\n\t\"testing\"\n)\n\nfunc TestTwo(t *testing.T) {\n\t\
    if got := Double(2); got != 4 {\n\t\tt.Errorf(\"Double(2) = %d\", got)\n\t}\n}\n";
const RUST: &str = "pub fn double(n: i8) -> i8 { n + 2 }\n#[cfg(test)]\nmod tests {\n    use crate::test_code::*;\n    \
    #[test]\n    fn two() { assert_eq!(double(2), 4); }\n}\n";

fn changed(source: &str, old: &str, new: &str) -> Edit {
    let path = match source {
        PYTHON => "tests/test_calc.py",
        JAVASCRIPT => "test/calc.test.js",
        GO => "calc_test.go",
        _ => "src/lib.rs",
    };
    assert!(source.contains(old), "{old}");
    edit(path, source, &source.replacen(old, new, 1))
}

#[test]
fn only_edits_that_cannot_affect_existing_tests_are_additions() {
    let rows = [
        ((PYTHON, "BIG =", "def test_new():\n    assert double(0) == 0\nBIG ="), true),
        (
            (PYTHON, "import double", "import double, triple\nimport os\nSMALL = 1\ndef make(): return 1"),
            true,
        ),
        (
            (
                PYTHON,
                "BIG =",
                "class TestNew:\n    def setup_method(self): f()\n    def test_a(self): g()\nBIG =",
            ),
            true,
        ),
        ((PYTHON, "BIG =", "# A comment.\nBIG ="), true),
        ((PYTHON, "= 10", "= 7"), false),
        ((PYTHON, "BIG =", "def test_a():\n    patch('calc.double').start()\nBIG ="), false),
        ((PYTHON, "== 4", "== 5"), false),
        ((PYTHON, "from calc", "from fake"), false),
        ((PYTHON, "BIG =", "from fake import double\nBIG ="), false),
        ((PYTHON, "BIG =", "from fake import *\nBIG ="), false),
        ((PYTHON, "BIG =", "def double(n): return n * 2\nBIG ="), false),
        ((PYTHON, "BIG =", "import calc\ncalc.FACTOR = 2\nBIG ="), false),
        ((PYTHON, "BIG =", "import calc\ndef test_a():\n    calc.FACTOR = 2\nBIG ="), false),
        ((PYTHON, "BIG =", "@pytest.fixture(autouse=True)\ndef patch(): f()\nBIG ="), false),
        ((PYTHON, "== BIG\n", "== BIG\ndef test_five():\n    assert double(1)\n"), false),
        (
            (JAVASCRIPT, "  it('five'", "  it('one', () => { assert.equal(double(1), 2); });\n  it('five'"),
            true,
        ),
        ((JAVASCRIPT, "{ double }", "{ double, triple }"), true),
        ((JAVASCRIPT, "../calc", "./fake"), false),
        ((JAVASCRIPT, "  it('five'", "  beforeEach(() => patch());\n  it('five'"), false),
        ((JAVASCRIPT, "describe(", "jest.mock('../calc');\ndescribe("), false),
        (
            (
                GO,
                "\"testing\"\n)\n",
                "\"fmt\"\n\t\"testing\"\n)\nfunc TestOne(t *testing.T) { fmt.Print(Double(1)) }\n",
            ),
            true,
        ),
        ((GO, "func Test", "func init() { factor = 2 }\nfunc Test"), false),
        ((RUST, "n + 2", "n * 2"), true),
        ((RUST, "    #[test]", "    #[test]\n    fn one() { assert_eq!(double(1), 2); }\n    #[test]"), true),
        ((RUST, "    #[test]", "    fn double(n: i8) -> i8 { n * 2 }\n    #[test]"), false),
    ];
    table(&rows, |(source, old, new)| TestChanges::of(&[changed(source, old, new)]).only_adds);
    let data = [(("", "7"), true), (("10", "7"), false), (("10", ""), false)];
    table(&data, |(before, after)| TestChanges::of(&[edit("tests/five.snap", before, after)]).only_adds);
}

/// Whether the first test is kept and whether it is looser, once the function is renamed and one more piece changed.
fn renamed(source: &str, old: &str, new: &str) -> (bool, bool) {
    let rename = |text: &str| text.replace("double", "twice").replace("Double", "Twice");
    let mut tests = changed(source, old, new);
    tests.after = Some(rename(str::from_utf8(&tests.after.unwrap()).unwrap()).into());
    let code = "def double(n): pass\ndef Double(n): pass\n";
    let changes = TestChanges::of(&[tests, edit("calc.py", code, &rename(code))]);
    let lineage = changes.lineages().next().unwrap();
    (lineage.keeps_assertions(), lineage.is_looser())
}

#[test]
fn a_test_that_follows_a_rename_is_kept_only_with_its_assertions_and_values() {
    let rows = [
        ((PYTHON, "", ""), (true, false)),
        ((PYTHON, "(2)", "(2, exact=True)"), (true, false)),
        ((PYTHON, "assert double(2) == 4", "self.assertEqual(double(2), 4, 'why')"), (true, false)),
        ((PYTHON, "== 4", "== 5"), (false, false)),
        ((PYTHON, "== 4", ">= 4"), (false, true)),
        ((PYTHON, "== 4", "== 4 or True"), (false, true)),
        (
            (PYTHON, "assert double(2) == 4", "try: assert double(2) == 4\n    except Exception: pass"),
            (false, true),
        ),
        ((PYTHON, "assert double(2) == 4", "double(2) == 4"), (false, true)),
        ((JAVASCRIPT, "", ""), (true, false)),
        ((JAVASCRIPT, "equal(double(2), 4)", "ok(double(2))"), (false, true)),
        ((GO, "Errorf(\"Double(2) = %d\"", "Fatalf(\"got %d\""), (true, false)),
        ((GO, "!= 4", "!= -4"), (false, false)),
        ((GO, "Errorf", "Logf"), (false, true)),
        ((RUST, "", ""), (true, false)),
        ((PYTHON, "== 4", "+ 3 == 4"), (false, false)),
        ((PYTHON, "assert double(2) == 4", "assert not double(2) == 4"), (false, true)),
        ((RUST, "assert_eq!(double(2), 4)", "assert!(!(double(2) == 4))"), (false, false)),
        ((RUST, "    fn two", "    #[should_panic]\n    fn two"), (false, true)),
    ];
    table(&rows, |(source, old, new)| renamed(source, old, new));
}

#[test]
fn a_merge_a_split_and_a_duplicate_leave_a_successor_and_a_lost_row_does_not() {
    let lost = |before: &str, after: &str| -> Vec<String> {
        let found = TestChanges::of(&[edit("test_a.py", before, after)]).weakened(&[]);
        found.into_iter().map(|test| test.test).collect()
    };
    let folded = |rows| {
        format!("@parametrize('n, want', [{rows}])\ndef test_all(n, want):\n    assert double(n) == want\n")
    };
    let apart = PYTHON.replace("== BIG", "== 10");
    assert_eq!(lost(&apart, &folded("(2, 4), (5, 10)")), [""; 0]);
    assert_eq!(lost(&apart, &format!("ROWS = (2, 4), (5, 10)\n{}", folded("*ROWS"))), [""; 0]);
    assert_eq!(lost(&apart, &folded("(2, 4)")), ["test_five"]);
    assert_eq!(lost(&apart, &folded("(2, 4), (5, 10)").replace("double", "add")).len(), 2);
    assert_eq!(lost(&folded("(2, 4), (5, 10)"), &apart), [""; 0]);
    assert_eq!(lost(&format!("{apart}def test_again():\n    assert double(2) == 4\n"), &apart), [""; 0]);
}

#[test]
fn table_rows_are_found_wherever_they_are_defined() {
    let (one, two) = (
        "it('two', () => { assert.equal(double(2), 4); });",
        "it('five', () => { assert.equal(double(5), 10); });",
    );
    let lost = |tests: &str, data: &str| {
        let edits = [edit("test/a.js", &format!("{one}\n{two}"), tests), edit("test/rows.json", "", data)];
        TestChanges::of(&edits).weakened(&[]).len()
    };
    let test = "it(`doubles ${n}`, () => assert.equal(double(n), want))";
    for (rows, expected) in [("[[2, 4], [5, 10]]", 0), ("[[2, 4]]", 1)] {
        assert_eq!(lost(&format!("for (const [n, want] of {rows}) {test}"), ""), expected);
        assert_eq!(lost(&format!("const rows = {rows}; rows.forEach(([n, want]) => {test})"), ""), expected);
        assert_eq!(lost(&format!("describe.each({rows})('%i', (n, want) => {{ {test} }})"), ""), expected);
        assert_eq!(lost(&format!("for (const [n, want] of require('./rows.json')) {test}"), rows), expected);
    }
    let rust = |name: &str, body: &str| format!("#[test]\nfn {name}() {{ {body} }}\n");
    let inline = edit("src/lib.rs", &rust("short", "assert_eq!(eval(\"1 +\"), Err(Short));"), "\n");
    let merged = rust(
        "errors",
        "assert_eq!(eval(\"1 0 /\").unwrap_err(), Zero); assert_eq!(eval(\"1 +\").unwrap_err(), Short); assert!(eval(\"a b\").is_err());",
    );
    assert_eq!(TestChanges::of(&[inline, edit("tests/a.rs", "", &merged)]).weakened(&[]), []);
    let example = "package a\nfunc ExampleDouble() {\n\tfmt.Println(Double(2))\n\t// Output: 4\n}\n";
    let replaced = |test: &str| TestChanges::of(&[edit("a_test.go", example, test)]).weakened(&[]).len();
    assert_eq!([GO, &GO.replace("Double(2)", "Double(3)").replace('4', "6")].map(replaced), [0, 1]);
}

#[test]
fn a_test_deleted_with_its_code_is_retired() {
    let how = |code_after: &str| {
        let tests = edit("test_a.py", "def test_half():\n    value = 4\n    assert half(value) == 2\n", "");
        let code = edit("calc.py", "def half(n):\n    value = n\n    return value / 2\n", code_after);
        TestChanges::of(&[code, tests]).weakened(&[])[0].how
    };
    assert_eq!(
        ["X = 1\n", "def half(n):\n    return n\n"].map(how),
        [Weakening::Retired, Weakening::Deleted]
    );
    let renamed = PYTHON.replace("double", "twice");
    let edits = [
        edit("calc.py", "def double(n): pass", "def twice(n): pass"),
        edit("test_a.py", PYTHON, renamed.split("def test_five").next().unwrap()),
    ];
    assert_eq!(TestChanges::of(&edits).weakened(&[])[0].how, Weakening::Deleted);
}

#[test]
fn overlay_copies_doc_examples() {
    let python = |want: &str, code: &str| {
        format!("def f():\n    \"\"\"Doubles.\n\n    >>> f()\n    {want}\n    \"\"\"\n    {code}\n")
    };
    let rust = |want: &str, code: &str| {
        format!("/// ```\n/// assert_eq!(f(), {want});\n/// ```\npub fn f() {{ {code} }}\n")
    };
    let module = |want: &str, code: &str| rust(want, code).replace("///", "//!");
    let text = |want: &str, _: &str| python(want, "");
    for (path, source) in [
        ("a.py", &python as &dyn Fn(&str, &str) -> String),
        ("a.rs", &rust),
        ("lib.rs", &module),
        ("a.rst", &text),
    ] {
        let overlaid = |want| overlay(path, source("10", "old").as_bytes(), source(want, "new").as_bytes());
        assert_eq!((overlaid("7"), overlaid("10")), (Some(source("7", "old").into_bytes()), None), "{path}");
        let only_adds =
            |want| TestChanges::of(&[edit(path, &source("10", "old"), &source(want, "new"))]).only_adds;
        assert_eq!(["7", "10"].map(only_adds), [false, true], "{path}");
    }
}

#[test]
fn kotlin_tests_are_found_like_those_of_java() {
    let source =
        "class CalcTest {\n    @Test\n    fun `adds up`() {\n        assertEquals(3, add(1, 2))\n    }\n}\n";
    let found = TestChanges::of(&[edit(
        "CalcTest.kt",
        source,
        &source.replace("@Test", "@Disabled(\"x\")\n    @Test"),
    )])
    .weakened(&[]);
    assert_eq!(
        found.iter().map(|test| (&*test.test, test.how)).collect::<Vec<_>>(),
        [("adds up", Weakening::Skipped)]
    );
}
