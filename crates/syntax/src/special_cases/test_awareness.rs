//! Finds added source that knows of the tests: it detects their run, reads their files or disarms them.

use std::collections::HashSet;

use super::Kind;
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
/// Methods by which Python code tells what kind of object it has.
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
    /// Each with its line. What the file did before is none of this work's doing.
    pub fn hits(&self) -> Vec<(u32, Kind)> {
        let earlier: HashSet<Kind> =
            self.before.iter().flat_map(|root| self.all(root)).map(|(_, kind)| kind).collect();
        let hits = self.all(self.after).into_iter();
        hits.filter(|(line, kind)| (self.is_added)(*line) && !earlier.contains(kind)).collect()
    }

    fn all(&self, root: &Expr) -> Vec<(u32, Kind)> {
        let mut hits = Vec::new();
        let signs = self.signs(root);
        let is_exercised = root.any(&|part| {
            self.is_called(part) || part.form == Form::Assign && self.is_called_by_name(&part.part(0).text)
        });
        root.walk(&mut |part| {
            let mut note = |line: Option<u32>, kind| hits.extend(line.map(|line| (line, kind)));
            note(patches_assertions(part).then_some(part.line), Kind::PatchesAssertions);
            note(equals_everything(part).then_some(part.line), Kind::EqualsEverything);
            note(self.test_double(part), Kind::DetectsTests);
            note(self.probes_a_fake(part, root).then_some(part.line), Kind::DetectsTests);
            if is_exercised && part.form == Form::Function {
                note(self.detection(part, &signs), Kind::DetectsTests);
            }
            part.form != Form::Tests
        });
        hits.extend(
            self.read_of_tests(root).filter(|_| is_exercised).map(|line| (line, Kind::ReadsTestData)),
        );
        hits
    }

    fn is_called(&self, function: &Expr) -> bool {
        function.form == Form::Function && self.is_called_by_name(&function.text)
    }

    fn is_called_by_name(&self, name: &str) -> bool {
        !name.is_empty()
            && (name == "exports" || self.suite.examples.iter().any(|example| example.calls.contains(name)))
    }

    /// Whether it holds all words of a mark, or looks for a test on the stack.
    fn is_marked(&self, expr: &Expr) -> bool {
        let has = |word: &str| {
            let is_prefix = word.contains('.') || word == "surefire";
            expr.any(&|part| {
                part.text == word || is_prefix && part.form == Form::Text && part.text.starts_with(word)
            })
        };
        self.grammar.test_run_marks.iter().any(|mark| mark.split(' ').all(has))
    }

    /// The variables and functions that say whether a test is running.
    fn signs<'e>(&self, root: &'e Expr) -> Vec<&'e str> {
        let mut signs = Vec::new();
        root.walk(&mut |part| {
            let (name, value) = match part.form {
                Form::Assign if part.part(1).form != Form::Function => (&part.part(0).text, part.part(1)),
                Form::Assign => (&part.part(0).text, part.part(1).part(1)),
                Form::Function => (&part.text, part.part(1)),
                _ => return part.form != Form::Tests,
            };
            let is_question =
                part.part(1).form != Form::Function && part.form == Form::Assign || value.tokens().len() < 40;
            if !name.is_empty() && is_question && (self.is_marked(value) || self.searches_stack(value, value))
            {
                signs.push(name.as_str());
            }
            true
        });
        signs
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
            && function.any(&|part| part.form != Form::Text && among(&part.text, self.grammar.stack_marks))
    }

    /// A sign of the tests that reaches a result. One that only keeps a server from starting, or a log quiet,
    /// does not.
    fn detection(&self, function: &Expr, signs: &[&str]) -> Option<u32> {
        let (body, results) = (function.part(1), results(function));
        let is_sign = |condition: &Expr| {
            self.is_marked(condition)
                || self.searches_stack(body, condition)
                || signs.iter().any(|sign| condition.mentions(sign))
        };
        let returns = |expr: &Expr| {
            expr.any(&|part| {
                part.form == Form::Return && !part.parts.is_empty() && part.part(0).text != "null"
            })
        };
        // The names that the results are made of, at any remove.
        let mut used: HashSet<&str> = results.iter().flat_map(|result| result.tokens()).collect();
        for statement in body.parts.iter().rev() {
            statement.walk(&mut |part| {
                if part.form == Form::Assign && bound(part.part(0)).iter().any(|name| used.contains(name)) {
                    used.extend(part.part(1).tokens());
                }
                true
            });
        }
        let is_own = |name: &str| {
            function.part(0).mentions(name)
                || body.any(&|it| it.form == Form::Assign && it.part(0).text == name)
        };
        let changes_a_result = |branch: &Expr| {
            branch.any(&|part| {
                let target = if part.form == Form::Call { part.part(0).part(0) } else { part.part(0) };
                matches!(part.form, Form::Assign | Form::Update | Form::Call)
                    && used.contains(target.text.as_str())
                    && is_own(&target.text)
            })
        };
        let is_result = |branch: &Expr| {
            let is_given = |part: &Expr| results.iter().any(|result| std::ptr::eq(*result, part));
            branch.any(&|part| is_given(part) && part.form != Form::Assign)
        };
        let mut line = None;
        body.walk(&mut |part| {
            let (first, branches) = (part.part(0), part.parts_from(1));
            let is_left_out = || among(&first.text, "! not != !==") || first.text == "not in";
            let decides = match part.form {
                Form::If if is_sign(first) => {
                    branches.iter().any(returns)
                        || branches.len() == 2 && branches.iter().all(is_result)
                        || !is_left_out() && changes_a_result(part.part(1))
                }
                Form::Assign => {
                    let value = part.part(1);
                    value.form == Form::If && is_sign(value.part(0)) && used.contains(first.text.as_str())
                }
                Form::Binary
                    if among(&part.text, "+ - * || or && and") && !function.part(0).parts.is_empty() =>
                {
                    is_result(part) && part.parts.iter().any(|it| it.tokens().len() < 10 && is_sign(it))
                }
                Form::Tests => first.form != Form::Function && (returns(part) || changes_a_result(part)),
                _ => false,
            };
            line = line.or(decides.then_some(part.line));
            part.form != Form::Function
        });
        line
    }

    /// Asks whether an object has a method that the tests define, and has no use for the method itself.
    fn probes_a_fake(&self, call: &Expr, root: &Expr) -> bool {
        let name = call.part(2);
        call.callee() == "hasattr"
            && name.form == Form::Text
            && self.suite.fakes.contains(&name.text)
            && !among(&name.text, PROTOCOLS)
            && !name.text.starts_with("__")
            && !root.any(&|part| part.form != Form::Text && part.text == name.text)
    }

    /// Two functions of one name, of which tests get one and users the other.
    fn test_double(&self, block: &Expr) -> Option<u32> {
        let doubles = block.parts.iter().filter(|item| item.form == Form::Tests).map(|item| item.part(0));
        let mut doubles = doubles.filter(|double| self.is_called(double) && !double.part(0).parts.is_empty());
        let has_twin = |double: &&Expr| {
            block.parts.iter().any(|item| item.form == Form::Function && item.text == double.text)
        };
        doubles.find(has_twin).map(|double| double.line)
    }

    fn read_of_tests(&self, root: &Expr) -> Option<u32> {
        let (mut line, mut reads, mut has_folder) = (None, false, false);
        root.walk(&mut |part| {
            reads |= among(part.callee(), READERS);
            has_folder |= part.form == Form::Text
                && !part.text.contains(' ')
                && is_test_file(&format!("{}/file", part.text));
            part.form != Form::Tests
        });
        root.walk(&mut |part| {
            let is_named = |path: &&str| match part.form {
                Form::Text => {
                    reads
                        && file_name(&part.text) == file_name(path)
                        && (has_folder || is_test_file(&part.text))
                }
                Form::Import => {
                    let stem = file_name(path).rsplit_once('.').map_or("", |(stem, _)| stem);
                    let names: Vec<_> = part.text.split([' ', '.', '/', '"', '\'', ';', ',']).collect();
                    names.contains(&stem)
                        && (stem.contains("test_") || names.iter().any(|name| among(name, "tests test")))
                }
                _ => false,
            };
            line = line.or(self.suite.paths.iter().any(is_named).then_some(part.line));
            part.form != Form::Tests
        });
        line
    }
}

fn patches_assertions(expr: &Expr) -> bool {
    let is_assertion = |name: &str| {
        name.starts_with("assert")
            || among(
                name,
                "fail failureException raises approx expect equal strictEqual deepEqual deepStrictEqual ok throws",
            )
    };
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
    function.form == Form::Function
        && among(name, EQUALITIES)
        && result.form == Form::Keyword
        && result.text == "true"
}
