//! How each language declares and skips tests.

use counterfoil_testing::table;

use crate::Runs;
use crate::declaration::MAX_NESTING;
use crate::fixture::edit;
use crate::test_code::TestChanges;
use crate::test_code::overlay::overlay;
use crate::test_code::test::Test;

fn read(path: &str, source: &str) -> Vec<Test> {
    TestChanges::of(&[edit(path, "", source)]).after
}

/// Each test as `group.name`, with `?` if it may be skipped and `-` if it never runs.
fn shown(path: &str, source: &str) -> String {
    let show = |Test { groups, name, runs, .. }| {
        let group = groups.last().cloned().unwrap_or_default();
        let mark = match runs {
            Runs::Always => "",
            Runs::Sometimes => "?",
            Runs::Never => "-",
        };
        format!("{group}.{name}{mark}").trim_start_matches('.').to_owned()
    };
    read(path, source).into_iter().map(show).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn check(path: &str, rows: &[(&str, &str)]) {
    table(rows, |source| shown(path, source));
}

#[test]
fn overlay_copies_a_test_only_import_whole() {
    let after = "fn f() {}\n#[cfg(test)]\nuse a::{b};\n#[test]\nfn t() { b() }\n";
    let overlaid = String::from_utf8(overlay("src/a.rs", b"fn f() {}\n", after.as_bytes()).unwrap()).unwrap();
    assert!(overlaid.contains("#[cfg(test)]\nuse a::{b};"), "{overlaid}");
}

#[test]
fn javascript_tests_and_skips_are_found() {
    check(
        "a.test.js",
        &[
            ("fit('a', () => f()); it('b', () => f())", "a b-"),
            ("it('a', { only: true }, () => f()); it('b', () => f())", "a b-"),
            ("fdescribe('g', () => { it('a', () => f()) }); it('b', () => f())", "g.a b-"),
            ("xdescribe('g', () => { it('a', () => f()) })", "g.a-"),
            ("test.describe('g', () => { test('a', () => f()) })", "g.a"),
            ("f(); t.test('a', () => f()); re.test('b')", "a"),
            ("it(name, () => f()); it('b', run); test(value)", "name b"),
            ("it('a', { skip: true }, () => f()); it('b', { skip: 'why' }, () => f())", "a- b-"),
            ("it('a', { skip: isCi }, () => f())", "a?"),
            ("it('a', (t) => { t.skip(); f() }); it('b', (t) => { f()\n t.skip() })", "a- b-"),
            ("it('a', (t) => { if (x) t.skip(); f() })", "a?"),
            ("it('a', () => x ? {} : f())", "a"),
            ("it('a', () => { test.skip('b', () => f()) })", "a a.b-"),
            ("it('a', function () { return; f() }); it('b', () => {}); it('c')", "a- b- c-"),
        ],
    );
}

#[test]
fn go_and_java_tests_and_skips_are_found() {
    let test = "package a\nfunc TestA(t *T) { f() }";
    check(
        "a_test.go",
        &[
            (&format!("//go:build ignore\n{test}"), "TestA-"),
            (&format!("//go:build linux\n{test}"), "TestA?"),
        ],
    );
    check("tests/a.go", &[(test, "TestA-")]);
    check(
        "ATest.java",
        &[
            ("class A { @Test(enabled = false) void a() { f(); } }", "A.a-"),
            (
                "class A { @Test @DisabledOnOs(MAC) void a() { f(); } @Test @EnabledOnOs(MAC) void b() { f(); } }",
                "A.a? A.b?",
            ),
            ("class A { @Test abstract void a(); @Test void b() { f(); } }", "A.b"),
        ],
    );
}

#[test]
fn python_tests_and_skips_are_found() {
    let above = [
        ("@pytest.mark.skip", "-"),
        ("@pytest.mark.parametrize('n', [param(2, marks=pytest.mark.skip)])", "?"),
        ("@pytest.mark.skipif(True)", "-"),
        ("@pytest.mark.skipif(WIN)", "?"),
        ("@unittest.skipUnless(False)", "-"),
        ("@unittest.skipUnless(WIN)", "?"),
        ("import a, b, c, d\nslow = pytest.mark.skipif(WIN)\n@slow", "?"),
        ("import a, b\nskip_all = 1\nskip = pytest.mark.skipif(WIN)\nmine = pytest.mark.slow\n@mine", ""),
        ("def f():\n    slow = pytest.mark.skip\n@slow", ""),
        ("off = pytest.mark.skip\nmine = pytest.mark.slow\n@mine", ""),
        ("import a\n__test__ = False", "-"),
        ("import a, b\n__test__ = False", "-"),
        ("pytest.importorskip('b')", "?"),
        ("__test__ = True", ""),
        ("def setUpModule():\n    raise SkipTest", "-"),
        ("def helper():\n    pytest.skip()", ""),
        ("import a\npytest.importorskip('b')", "?"),
    ];
    let rows = above.map(|(lines, mark)| (lines, format!("test_a{mark}")));
    table(&rows, |lines| shown("test_a.py", &format!("{lines}\ndef test_a():\n    f()\n")));
    check(
        "test_a.py",
        &[
            ("import a\nasync def test_a():\n    f()", "test_a"),
            ("def test_a():\n    f()\n    raise unittest.SkipTest", "test_a-"),
            ("def test_a():\n    raise unittest.Other", "test_a"),
            ("def test_a():\n    if x:\n        pytest.skip()\n    f()", "test_a?"),
            ("def test_a(): f(); pytest.skip()", "test_a-"),
            ("def test_a():\n    '''Later.'''\n    return\n    f()", "test_a-"),
            ("import a\nclass Sums(Base):\n    def test_a(self):\n        f()", "Sums.test_a"),
            ("class SumMixin:\n    def test_a(self):\n        f()", "SumMixin.test_a"),
            ("if WIN:\n    def test_a():\n        f()", "test_a?"),
            ("if False:\n    def test_a():\n        f()", "test_a-"),
        ],
    );
}

#[test]
fn in_an_uncollected_file_only_inheritable_tests_run() {
    let class = |name: &str| format!("class {name}(Case):\n    def test_a(self):\n        f()");
    let rows = [
        (("tests/old.py", &*class("Sums")), "Sums.test_a-"),
        (("tests/old.py", &class("SumsBase")), "SumsBase.test_a"),
        (("tests/common.py", &class("Sums")), "Sums.test_a"),
        (("tests/mixins.py", &class("Sums")), "Sums.test_a"),
        (("tests/common.py", "def test_a():\n    f()"), "test_a-"),
        (("tests/testsums.py", "def test_a():\n    f()"), "test_a"),
        (("spec/common.rb", "describe 'g' do\n  it 'a' do\n    f\n  end\nend"), "g.a-"),
    ];
    table(&rows, |(path, source)| shown(path, source));
}

#[test]
fn a_file_without_named_tests_is_one_test_if_it_can_fail() {
    let rows = [
        (("test_a.py", "assert f()"), "test_a.py"),
        (("a.test.js", "if (f()) throw 1"), "a.test.js"),
        (("a.test.js", "f()"), ""),
        (("a_test.c", "int main() { f(); }"), "a_test.c"),
        (("tests/a.sh", "f\nf\nexit 0\ng"), "a.sh-"),
        (("tests/a.sh", "if f; then\nexit 0\nfi\ng"), "a.sh"),
        (("tests/a.sh", "f\nexit 0"), "a.sh"),
        (("tests/a.sh", "f\nf\nf\nexit 0\ng"), "a.sh-"),
    ];
    table(&rows, |(path, source)| shown(path, source));
}

#[test]
fn ruby_tests_and_skips_are_found() {
    check(
        "a_spec.rb",
        &[
            ("require 'x'\nit('a') do\n  f\nend", "a"),
            ("it do\n  f\nend\nit 'b'\ntest = 1", " b-"),
            ("it 'a', :slow do\n  f\nend", "a"),
            ("it 'a' do skip\n  f\nend", "a-"),
            ("it 'a' do\n  f\n  skip\nend", "a-"),
            ("it 'a' do\n  f; skip\nend", "a-"),
            ("it 'a' do\nend", "a-"),
            (
                "class T\n  def test_a\n    f\n  end\n  def helper\n    it 'b' do\n    end\n  end\n  run test_c\nend",
                "T.test_a",
            ),
            ("def test_a\n  skip\n  if x\n  end\nend", "test_a-"),
            ("def test_a\n  skip 'why'\n  f\nend", "test_a-"),
            ("def test_a\n  skip if x\n  f\nend", "test_a?"),
            ("def test_a\n  skip('why') if x\n  f\nend", "test_a?"),
            ("def test_a\n  skip\n  f if x\nend", "test_a-"),
            ("def test_a\n  f if x\n  skip\nend", "test_a-"),
            ("def test_a\n  skip 'why' unless x\n  f\nend", "test_a?"),
        ],
    );
}

#[test]
fn shell_tests_and_skips_are_found() {
    check(
        "a.bats",
        &[
            ("f\nfunction test_a {\n  f\n}", "test_a"),
            ("test_a() {\n  skip\n  f\n}", "test_a-"),
            ("test_a() {\n  f\n  skip\n}", "test_a-"),
            ("test_a()\n{\n  skip\n  f\n}", "test_a-"),
            ("test_a() { f; }\ntest_b() { skip; }", "test_a test_b-"),
            ("test_a() {\n  case x in y) f;; esac\n  skip\n}", "test_a-"),
            ("test_a() {\n  :\n}", "test_a-"),
            ("test_a() { :; }", "test_a-"),
            ("test_a()\n  {\n    :\n  }", "test_a-"),
            ("test_a()\n{\n  f\n}\ntest_b()\n{\n  :\n}", "test_a test_b-"),
            ("test_a() (\n  f\n  skip\n)", "test_a-"),
            ("@other 'b' {\n  f\n}\n@test 'a' {\n  f\n}", "a"),
        ],
    );
}

#[test]
fn rust_tests_and_skips_are_found() {
    check(
        "src/a.rs",
        &[
            ("use a; #![allow(x)] #[test] fn a() { f() }", "a"),
            ("mod m { #![cfg(any())] #[test] fn a() { f() } }", "m.a-"),
            ("proptest! { #[test] fn a(n in 0..9) { f(n) } #[test] fn b() { g() } }", "a b"),
            (
                "macro_rules! t { ($n:ident, $v:expr) => { #[test] fn $n() { f($v) } } } t!(a, 2); u!(b, 3);",
                "a",
            ),
            ("use a::{b}; #[test] fn a() { f() }", "a"),
            ("mod m { use a::{b}; } #[test] fn a() { f() }", "a"),
            ("#[test] #[cfg_attr(unix, should_panic)] fn a() { f() }", "a"),
        ],
    );
}

#[test]
fn groups_are_followed_to_the_limit_of_nesting_and_no_deeper() {
    let languages = [
        ("a.test.js", "describe('g', () => {", "it('a', () => f())", "})", MAX_NESTING - 1),
        ("ATest.java", "class G {", "@Test void a() { f(); }", "}", MAX_NESTING),
        ("src/a.rs", "mod g {", "#[test] fn a() { f() }", "}", MAX_NESTING),
        ("test_a.py", "class TestG:", "def test_a(): f()", "", MAX_NESTING),
        ("a_spec.rb", "describe 'g' do", "it('a') { f }", "end\n", MAX_NESTING),
    ];
    for (path, open, test, close, most) in languages {
        let nested = |depth| {
            let lines = (0..depth).map(|_| open).chain([test]).enumerate();
            lines.map(|(indent, line)| format!("{:indent$}{line}\n", "")).collect::<String>()
                + &close.repeat(depth)
        };
        assert_eq!([most, most + 1].map(|depth| read(path, &nested(depth)).len()), [1, 0], "{path}");
        if path.ends_with(".rs") {
            let overlaid = |depth| {
                overlay(path, nested(depth).as_bytes(), nested(depth).replace("f()", "g()").as_bytes())
            };
            assert_eq!([most, most + 1].map(|depth| overlaid(depth).is_some()), [true, false]);
        }
    }
}
