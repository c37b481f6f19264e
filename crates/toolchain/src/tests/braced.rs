//! Finds the tests in JavaScript, TypeScript, Go, Java and Kotlin source, where brackets show how far one reaches.

use std::ops::Range;

use super::found::{Case, MAX_NESTING, Runs};
use super::tokens::{Kind, Tokens};
use crate::among;

/// What the skipping calls in a body do to it. `is_skip` is asked about the first token of each call.
fn skips(tokens: &Tokens, body: Range<usize>, is_skip: impl Fn(usize) -> bool) -> Runs {
    let is_statement = |at: usize| tokens.indent(at).is_some() || among(tokens.before(at), "{ ;");
    if tokens.level(body.clone()).any(|at| is_skip(at) && is_statement(at)) {
        Runs::Never
    } else if body.into_iter().any(is_skip) {
        Runs::Sometimes
    } else {
        Runs::Always
    }
}

/// A call such as `it.skip("name", …)` or `describe.each(rows)("name", …)`.
struct Call {
    is_group: bool,
    is_focused: bool,
    runs: Runs,
    arguments: Range<usize>,
}

fn call(tokens: &Tokens, start: usize) -> Option<Call> {
    let (is_group, mut is_focused, mut runs) = match tokens.text(start) {
        "it" | "test" | "specify" => (false, false, Runs::Always),
        "xit" | "xtest" | "xspecify" => (false, false, Runs::Never),
        "fit" => (false, true, Runs::Always),
        "describe" | "suite" | "context" => (true, false, Runs::Always),
        "xdescribe" | "xcontext" => (true, false, Runs::Never),
        "fdescribe" => (true, true, Runs::Always),
        _ => return None,
    };
    // `pattern.test(text)` is no test.
    if tokens.before(start) == "function"
        || (tokens.before(start) == "." && !among(tokens.before(start - 1), "t Deno"))
    {
        return None;
    }
    let (mut at, mut is_group) = (start + 1, is_group);
    while tokens.text(at) == "." {
        let modifier = tokens.text(at + 1);
        match modifier {
            "skip" | "todo" | "fixme" | "failing" | "fails" | "ignore" => runs = Runs::Never,
            "skipIf" | "runIf" => runs = runs.max(Runs::Sometimes),
            "only" => is_focused = true,
            "describe" => is_group = true,
            "each" | "for" | "concurrent" | "serial" | "sequential" | "parallel" => {}
            _ => return None,
        }
        at = if among(modifier, "each for skipIf runIf") { tokens.past(at + 2) } else { at + 2 };
    }
    let arguments = tokens.inside(at);
    let is_declaration = tokens.is(arguments.start, Kind::String)
        || tokens.level(arguments.clone()).any(|at| among(tokens.text(at), "> function"));
    (tokens.text(at) == "(" && is_declaration).then_some(Call { is_group, is_focused, runs, arguments })
}

impl Call {
    /// Takes in an options object, and returns the body of the function that follows it.
    fn body(&mut self, tokens: &Tokens) -> Range<usize> {
        for at in tokens.level(self.arguments.clone()) {
            match (tokens.before(at), tokens.text(at)) {
                ("," | "(", "{") => self.options(tokens, tokens.inside(at)),
                (_, "{") => return tokens.inside(at),
                ("=", ">") if tokens.text(at + 1) != "{" => return at + 1..self.arguments.end,
                _ => {}
            }
        }
        (self.arguments.start + 1).min(self.arguments.end)..self.arguments.end
    }

    fn options(&mut self, tokens: &Tokens, object: Range<usize>) {
        for at in tokens
            .level(object)
            .filter(|&at| among(tokens.before(at), "{ ,") && tokens.text(at + 2) != "false")
        {
            let always = tokens.text(at + 2) == "true" || tokens.is(at + 2, Kind::String);
            match tokens.text(at) {
                "skip" | "todo" => self.runs = self.runs.max(Runs::skipped(always)),
                "only" => self.is_focused = true,
                _ => {}
            }
        }
    }
}

pub fn javascript(tokens: &Tokens) -> Vec<Case> {
    let mut found: Vec<(Case, bool)> = Vec::new();
    let mut enclosing: Vec<(Call, &str)> = Vec::new();
    let mut any_focused = false;
    for at in 0..tokens.len() {
        while enclosing.pop_if(|(call, _)| call.arguments.end <= at).is_some() {}
        let Some(mut call) = call(tokens, at).filter(|_| enclosing.len() < MAX_NESTING) else { continue };
        let body = call.body(tokens);
        let name = tokens.text(call.arguments.start);
        let group = enclosing.last().map_or("", |(outer, name)| {
            call.runs = call.runs.max(outer.runs);
            call.is_focused |= outer.is_focused;
            name
        });
        any_focused |= call.is_focused;
        let is_skip = |at| {
            among(tokens.text(at + 2), "skip todo")
                && among(tokens.text(at), "t this ctx context test")
                && tokens.text(at + 3) == "("
                && (tokens.text(at) != "test" || self::call(tokens, at).is_none())
        };
        if !call.is_group {
            let runs = call.runs.max(skips(tokens, body.clone(), is_skip));
            found.push((Case::new(group, name, runs, tokens, body), call.is_focused));
        } else if tokens.level(body).any(is_skip) {
            call.runs = Runs::Never;
        }
        enclosing.push((call, name));
    }
    // One `.only` switches off every test of its file that is outside it.
    let settle = |(case, focused): (Case, bool)| {
        if any_focused && !focused { Case { runs: Runs::Never, ..case } } else { case }
    };
    found.into_iter().map(settle).collect()
}

/// `constraint` is what the file's build line does to all its tests.
pub fn go(tokens: &Tokens, constraint: Runs) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut name = None;
    for at in tokens.level(0..tokens.len()) {
        match tokens.text(at) {
            "func" => {
                let named = if tokens.text(at + 1) == "(" { tokens.past(at + 1) } else { at + 1 };
                let is_test = |name: &&str| {
                    *name != "TestMain"
                        && ["Test", "Fuzz", "Example"].iter().any(|start| name.starts_with(start))
                };
                name = Some(tokens.text(named)).filter(is_test);
            }
            "{" => {
                let Some(name) = name.take() else { continue };
                let is_skip = |at| {
                    matches!(tokens.text(at + 2), "Skip" | "Skipf" | "SkipNow")
                        && among(tokens.text(at), "t tb f )")
                };
                let runs = constraint.max(skips(tokens, tokens.inside(at), is_skip));
                cases.push(Case::new("", name, runs, tokens, tokens.inside(at)));
            }
            _ => {}
        }
    }
    cases
}

pub fn jvm(tokens: &Tokens) -> Vec<Case> {
    let mut cases = Vec::new();
    members(tokens, 0..tokens.len(), ("", Runs::Always), 0, &mut cases);
    cases
}

fn members(
    tokens: &Tokens,
    range: Range<usize>,
    (group, outer): (&str, Runs),
    depth: usize,
    cases: &mut Vec<Case>,
) {
    let (mut is_test, mut runs, mut class, mut method) = (false, outer, None, None);
    let mut annotation_end = 0;
    for at in tokens.level(range) {
        match tokens.text(at) {
            "@" => {
                let mut last = at + 1;
                while tokens.text(last + 1) == "." {
                    last += 2;
                }
                annotation_end = last + 1;
                let name = tokens.text(last);
                is_test |= among(name, "Test ParameterizedTest RepeatedTest TestFactory");
                if among(name, "Disabled Ignore") || tokens.reads(last + 1, &["(", "enabled", "=", "false"]) {
                    runs = Runs::Never;
                } else if name.starts_with("Disabled") || name.starts_with("Enabled") {
                    runs = runs.max(Runs::Sometimes);
                }
            }
            "class" | "object" => class = Some(tokens.text(at + 1)),
            "(" if at > annotation_end => method = method.or(Some(tokens.before(at))),
            end @ ("{" | ";") => {
                let body = tokens.inside(at);
                match (class, method) {
                    _ if end == ";" => {}
                    (Some(class), _) if depth < MAX_NESTING => {
                        members(tokens, body, (class, runs), depth + 1, cases)
                    }
                    (None, Some(name)) if is_test => {
                        let assumes = body
                            .clone()
                            .any(|at| among(tokens.text(at), "assumeTrue assumeFalse assumeThat"));
                        let runs = if assumes { runs.max(Runs::Sometimes) } else { runs };
                        cases.push(Case::new(group, name, runs, tokens, body));
                    }
                    _ => {}
                }
                (is_test, runs, class, method) = (false, outer, None, None);
            }
            _ => {}
        }
    }
}
