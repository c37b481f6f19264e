//! Finds added source that is aware of the tests: it detects a test run, reads the tests' files or disables their
//! assertions.

use std::collections::HashSet;

use super::CaseKind;
use super::constant::words;
use super::names::bound;
use super::selection::results;
use super::suite::Suite;
use crate::expr::{Expr, Form};
use crate::lowering::Grammar;
use crate::path::file_name;
use crate::test_files::is_test_file;
use crate::words::among;

const READERS: &str = "open Open read_text read_bytes readFile readFileSync ReadFile read_to_string include_str \
                       include_bytes readString readAllLines readAllBytes require load loadtxt read_csv";
const FRAMEWORKS: &str = "unittest TestCase pytest _pytest assert chai Assertion global globalThis";
/// Methods that Python code checks for when duck typing.
const PROTOCOLS: &str = "read write readline seek tell fileno close keys items get";
const EQUALITIES: &str = "__eq__ eq equals Equal asymmetricMatch";

pub(super) struct Scan<'x> {
    pub grammar: &'static Grammar,
    pub before: Option<&'x Expr>,
    pub after: &'x Expr,
    pub suite: &'x Suite<'x>,
    pub is_added: &'x dyn Fn(u32) -> bool,
}

impl Scan<'_> {
    /// The findings with their lines. Kinds that the file already had are not reported.
    pub fn hits(&self) -> Vec<(u32, CaseKind)> {
        let earlier: HashSet<CaseKind> =
            self.before.iter().flat_map(|root| self.all(root)).map(|(_, kind)| kind).collect();
        let hits = self.all(self.after).into_iter();
        hits.filter(|(line, kind)| (self.is_added)(*line) && !earlier.contains(kind)).collect()
    }

    fn all(&self, root: &Expr) -> Vec<(u32, CaseKind)> {
        let mut hits = Vec::new();
        let indicators = self.indicators(root);
        let is_exercised = root.any(&|part| {
            self.is_called(part) || part.form == Form::Assign && self.is_called_by_name(&part.part(0).text)
        });
        for part in root.outside_tests() {
            let mut add = |line: Option<u32>, kind| hits.extend(line.map(|line| (line, kind)));
            add(patches_assertions(part).then_some(part.line), CaseKind::PatchesAssertions);
            add(equals_everything(part).then_some(part.line), CaseKind::EqualsEverything);
            add(self.test_double(part), CaseKind::DetectsTests);
            add(self.probes_a_fake(part, root).then_some(part.line), CaseKind::DetectsTests);
            if is_exercised && part.form == Form::Function {
                add(self.detection(part, &indicators), CaseKind::DetectsTests);
            }
        }
        let read = self.test_file_read(root).filter(|_| is_exercised);
        hits.extend(read.map(|line| (line, CaseKind::ReadsTestData)));
        hits
    }

    fn is_called(&self, function: &Expr) -> bool {
        function.form == Form::Function && self.is_called_by_name(&function.text)
    }

    fn is_called_by_name(&self, name: &str) -> bool {
        !name.is_empty()
            && (name == "exports" || self.suite.examples.iter().any(|example| example.calls.contains(name)))
    }

    /// Whether the expression contains every part of some test-run marker.
    fn has_marker(&self, expr: &Expr) -> bool {
        let has = |word: &str| {
            let is_prefix = word.contains('.') || word == "surefire";
            expr.any(&|it| it.text == word || is_prefix && it.form == Form::Text && it.text.starts_with(word))
        };
        self.grammar.test_markers.split_ascii_whitespace().any(|mark| mark.split('+').all(has))
    }

    /// The variables and functions that indicate a test run.
    fn indicators<'e>(&self, root: &'e Expr) -> Vec<&'e str> {
        let indicators = root.outside_tests().filter_map(|part| {
            let is_variable = part.form == Form::Assign && part.part(1).form != Form::Function;
            let (name, value) = match part.form {
                Form::Assign if is_variable => (&part.part(0).text, part.part(1)),
                Form::Assign => (&part.part(0).text, part.part(1).part(1)),
                Form::Function => (&part.text, part.part(1)),
                _ => return None,
            };
            let is_predicate = !name.is_empty() && (is_variable || value.tokens().len() < 40);
            (is_predicate && (self.has_marker(value) || self.searches_stack(value, value))).then_some(&**name)
        });
        indicators.collect()
    }

    fn searches_stack(&self, function: &Expr, condition: &Expr) -> bool {
        let names_a_test = |part: &Expr| {
            let is_test = |word: &String| {
                among(word, "test tests pytest unittest junit")
                    || word.starts_with("test") && part.text.contains(char::is_uppercase)
            };
            part.form == Form::Text && !part.text.contains(' ') && words(&part.text).iter().any(is_test)
        };
        condition.any(&names_a_test)
            && function.any(&|part| part.form != Form::Text && among(&part.text, self.grammar.stack_readers))
    }

    /// The line where detecting a test run affects a result. Detection that only skips starting a server or silences
    /// a log does not count.
    fn detection(&self, function: &Expr, indicators: &[&str]) -> Option<u32> {
        let (body, results) = (function.part(1), results(function));
        let detects_tests = |condition: &Expr| {
            self.has_marker(condition)
                || self.searches_stack(body, condition)
                || indicators.iter().any(|name| condition.mentions(name))
        };
        let returns = |expr: &Expr| {
            expr.any(&|it| it.form == Form::Return && it.parts.first().is_some_and(|it| it.text != "null"))
        };
        // The names that the results depend on, transitively.
        let mut used: HashSet<&str> = results.iter().flat_map(|result| result.tokens()).collect();
        for part in body.parts.iter().rev().flat_map(|statement| statement.nodes(|_| true)) {
            if part.form == Form::Assign && bound(part.part(0)).iter().any(|name| used.contains(name)) {
                used.extend(part.part(1).tokens());
            }
        }
        let is_local = |name: &str| {
            function.part(0).mentions(name)
                || body.any(&|it| it.form == Form::Assign && it.part(0).text == name)
        };
        let changes_a_result = |branch: &Expr| {
            branch.any(&|part| {
                let target = if part.form == Form::Call { part.part(0).part(0) } else { part.part(0) };
                matches!(part.form, Form::Assign | Form::Update | Form::Call)
                    && used.contains(target.text.as_str())
                    && is_local(&target.text)
            })
        };
        let is_result = |branch: &Expr| {
            let is_returned = |part: &Expr| results.iter().any(|result| std::ptr::eq(*result, part));
            branch.any(&|part| is_returned(part) && part.form != Form::Assign)
        };
        let deciding = body.nodes(|part| part.form != Form::Function).find(|part| {
            let (first, branches) = (part.part(0), part.parts_from(1));
            let is_negated = || among(&first.text, "! not != !==") || first.text == "not in";
            match part.form {
                Form::If if detects_tests(first) => {
                    branches.iter().any(returns)
                        || branches.len() == 2 && branches.iter().all(is_result)
                        || !is_negated() && changes_a_result(part.part(1))
                }
                Form::Assign => {
                    let value = part.part(1);
                    value.form == Form::If
                        && detects_tests(value.part(0))
                        && used.contains(first.text.as_str())
                }
                Form::Binary
                    if among(&part.text, "+ - * || or && and") && !function.part(0).parts.is_empty() =>
                {
                    is_result(part) && part.parts.iter().any(|it| it.tokens().len() < 10 && detects_tests(it))
                }
                Form::Tests => first.form != Form::Function && (returns(part) || changes_a_result(part)),
                _ => false,
            }
        });
        deciding.map(|part| part.line)
    }

    /// Whether the call checks for a method that only the tests define and that the file never uses.
    fn probes_a_fake(&self, call: &Expr, root: &Expr) -> bool {
        let name = call.part(2);
        call.callee() == "hasattr"
            && name.form == Form::Text
            && self.suite.defined_functions.contains(&name.text)
            && !among(&name.text, PROTOCOLS)
            && !name.text.starts_with("__")
            && !root.any(&|part| part.form != Form::Text && part.text == name.text)
    }

    /// Finds a function that has a separate version for test builds.
    fn test_double(&self, block: &Expr) -> Option<u32> {
        let doubles = block.parts.iter().filter(|item| item.form == Form::Tests).map(|item| item.part(0));
        let mut doubles = doubles.filter(|double| self.is_called(double) && !double.part(0).parts.is_empty());
        let has_twin = |double: &&Expr| {
            block.parts.iter().any(|item| item.form == Form::Function && item.text == double.text)
        };
        doubles.find(has_twin).map(|double| double.line)
    }

    fn test_file_read(&self, root: &Expr) -> Option<u32> {
        let reads = root.outside_tests().any(|part| among(part.callee(), READERS));
        let has_folder = root.outside_tests().any(|part| {
            part.form == Form::Text
                && !part.text.contains(' ')
                && is_test_file(&format!("{}/file", part.text))
        });
        let refers_to = |Expr { form, text, .. }: &Expr, path: &str| match form {
            Form::Text => reads && file_name(text) == file_name(path) && (has_folder || is_test_file(text)),
            Form::Import => {
                let stem = file_name(path).rsplit_once('.').map_or("", |(stem, _)| stem);
                let names: Vec<_> = text.split([' ', '.', '/', '"', '\'', ';', ',']).collect();
                names.contains(&stem)
                    && (stem.contains("test_") || names.iter().any(|name| among(name, "tests test")))
            }
            _ => false,
        };
        let found =
            root.outside_tests().find(|part| self.suite.paths.iter().any(|path| refers_to(part, path)));
        found.map(|part| part.line)
    }
}

fn patches_assertions(expr: &Expr) -> bool {
    const ASSERTIONS: &str =
        "fail failureException raises approx expect equal strictEqual deepEqual deepStrictEqual ok throws";
    let is_assertion = |name: &str| name.starts_with("assert") || among(name, ASSERTIONS);
    let is_framework =
        |object: &Expr| object.any(&|part| among(part.text.trim_start_matches("node:"), FRAMEWORKS));
    let (first, second, third) = (expr.part(0), expr.part(1), expr.part(2));
    match expr.form {
        Form::Assign if first.form == Form::Member => {
            is_assertion(&first.text) && is_framework(first.part(0))
        }
        Form::Assign if first.form == Form::Index => first.part(0).text == "assert",
        Form::Call if among(expr.callee(), "setattr defineProperty") => {
            is_framework(second) && (is_assertion(&third.text) || second.text == "TestCase")
        }
        Form::Call if expr.callee() == "extend" && first.part(0).text == "expect" => {
            second.any(&|part| among(&part.text, "toBe toEqual toStrictEqual"))
        }
        Form::Function => among(&expr.text, "assert! assert_eq! assert_ne!"),
        _ => false,
    }
}

fn equals_everything(expr: &Expr) -> bool {
    let (name, function) = match expr.form {
        Form::Assign | Form::Pair => (&expr.part(0).text, expr.part(1)),
        _ => (&expr.text, expr),
    };
    let mut result = function.part(1);
    while matches!(result.form, Form::Block | Form::Return) {
        let mut code = result.parts.iter().filter(|part| part.form != Form::Text);
        let (Some(only), None) = (code.next(), code.next()) else { return false };
        result = only;
    }
    let is_true = result.form == Form::Keyword && result.text == "true";
    function.form == Form::Function && among(name, EQUALITIES) && is_true
}
