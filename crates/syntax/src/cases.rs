//! Stubs, mutants and suppressions.

use counterfoil_testing::table;

use crate::fixture::{edit, edits};
use crate::mutants::mutants;
use crate::stubs::stub_changed_functions;
use crate::suppressions::added_suppressions;

#[test]
fn a_stubbed_function_returns_an_empty_value_immediately() {
    table(
        &[
            (
                ("a.py", "def f(n):\n    \"doc\"\n    if n:\n        return 1\n"),
                "def f(n):\n    \"doc\"\n    return\n    if n:\n        return 1\n",
            ),
            (("a.py", "def f(): return 1\ng = lambda: 2\n"), "def f(): return; return 1\ng = lambda: None\n"),
            (
                ("a.js", "function f() { return 1 }"),
                "function f() { if (Boolean(1)) return undefined; return 1 }",
            ),
            (
                ("a.ts", "const f = (): number => 1"),
                "const f = (): number => Boolean(1) ? (undefined as never) : (1)",
            ),
            (
                ("a.js", "class A extends B { constructor() { super() } }"),
                "class A extends B { constructor() { super(); if (Boolean(1)) return; } }",
            ),
            (
                ("a.go", "func F(url string) (*url.URL, error) { g() }"),
                "func F(url string) (_ *url.URL, _ error) { if true { return }; g() }",
            ),
            (("a.go", "func F() int { g() }"), "func F() (_ int) { if true { return }; g() }"),
            (
                ("a.rs", "fn f() -> io::Result<(u8, Option<T>)> { g() }"),
                "fn f() -> io::Result<(u8, Option<T>)> { if true { return Ok((0, None,)); } g() }",
            ),
            (("a.rs", "fn f() -> impl Sized { 1 }"), "fn f() -> impl Sized { if true { panic!(); } 1 }"),
            (
                ("a.rs", "const fn f() -> Vec<u8> { g() }"),
                "const fn f() -> Vec<u8> { if true { panic!(); } g() }",
            ),
            (
                ("A.java", "class A { long f() { return 1; } }"),
                "class A { long f() { if (true) return 0; return 1; } }",
            ),
        ],
        |(path, text)| String::from_utf8(stub_changed_functions(&edit(path, "", text)).unwrap()).unwrap(),
    );
}

#[test]
fn unchanged_functions_and_inline_tests_are_not_stubbed() {
    let (old, tests) =
        ("fn old() { a() }\n", "#[cfg(test)]\nmod t { fn help() { b() } }\n#[test]\nfn t() { c() }\n");
    assert_eq!(stub_changed_functions(&edit("a.rs", old, &format!("const N: u8 = 1;\n{old}{tests}"))), None);
    let found =
        stub_changed_functions(&edit("a.rs", old, &format!("{old}fn new() {{ d() }}\n{tests}"))).unwrap();
    assert_eq!(
        String::from_utf8(found).unwrap(),
        format!("{old}fn new() {{ if true {{ return; }} d() }}\n{tests}")
    );
}

#[test]
fn only_added_lines_are_mutated_and_functions_take_turns() {
    let case = "
@ a.py
 def f(n):
     if n > 9:
         return 9
+    seen.append(n)
+    log.debug(n + 1)
+    return n < 0
+def g(s):
+    if s.isdigit():
+        raise ValueError(len(s) - 1)
";
    let edit = &edits(case)[0];
    let found = mutants(edit);
    let mutated_line = |mutant: &crate::mutants::Mutant| {
        let text = String::from_utf8(mutant.apply(edit.after.as_deref().unwrap())).unwrap();
        text.lines().nth(mutant.line as usize - 1).unwrap().trim().to_owned()
    };
    assert_eq!(
        found.iter().map(mutated_line).collect::<Vec<_>>(),
        ["return n <= 0", "if (False and (s.isdigit())):", "pass"]
    );
    assert_eq!(
        found[0].hint,
        "no test distinguishes `n < 0` from `n <= 0`: add one where the two sides are equal"
    );
}

#[test]
fn tests_are_not_mutated() {
    assert_eq!(mutants(&edit("a.rs", "", "#[test]\nfn t() { if 1 < 2 { f(); } }\n")), []);
    assert_eq!(mutants(&edit("test_a.py", "", "def test_a():\n    return 1 < 2\n")), []);
}

#[test]
fn new_suppressions_are_found_but_moved_or_quoted_ones_are_not() {
    table(
        &[
            ("\n@ a.py\n x = 1\n+import os  # noqa: F401\n", "a.py:2 noqa: F401"),
            (
                "\n@ a.ts\n+/* eslint-disable no-eval */\n+// @ts-ignore\n",
                "a.ts:1 eslint-disable no-eval, a.ts:2 @ts-ignore",
            ),
            ("\n@ a.go\n+var x = f() //nolint:errcheck\n", "a.go:1 nolint:errcheck"),
            ("\n@ a.rs\n+#[allow(dead_code)]\n fn f() {}\n", "a.rs:1 #[allow(dead_code)]"),
            ("\n@ A.java\n+@SuppressWarnings(\"all\")\n class A {}\n", "A.java:1 @SuppressWarnings(\"all\")"),
            ("\n@ a.py\n-f(1)  # type: ignore\n+f(2)  # type: ignore\n", ""),
            ("\n@ a.py\n-f()  # noqa\n@ b.py\n+f()  # noqa\n+g()  # noqa\n", "b.py:2 noqa"),
            ("\n@ a.py\n+text = '# noqa'  # we never write noqa\n", ""),
        ],
        |case| {
            let found = added_suppressions(&edits(case))
                .into_iter()
                .map(|it| format!("{}:{} {}", it.path, it.line, it.directive));
            found.collect::<Vec<_>>().join(", ")
        },
    );
}
