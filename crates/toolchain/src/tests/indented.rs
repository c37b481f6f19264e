//! Finds the tests in Python, Ruby and shell source, where indentation shows how far a test reaches.

use std::collections::HashMap;
use std::ops::Range;

use super::found::{Case, MAX_NESTING, Runs};
use super::tokens::{Kind, Tokens};
use crate::among;

/// A line, and the lines indented under it.
struct Block {
    line: Range<usize>,
    body: Range<usize>,
}

fn blocks(tokens: &Tokens, range: Range<usize>) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut at = range.start;
    while at < range.end {
        let indent = tokens.indent(at).unwrap_or(0);
        let line_end = (at + 1..range.end).find(|&at| tokens.indent(at).is_some()).unwrap_or(range.end);
        let end = (line_end..range.end).find(|&at| tokens.indent(at).is_some_and(|next| next <= indent));
        let end = end.unwrap_or(range.end);
        blocks.push(Block { line: at..line_end, body: line_end..end });
        at = end;
    }
    blocks
}

/// What the skipping calls in a body do to it. One that opens a line of the body's own level always happens.
fn skips(tokens: &Tokens, body: Range<usize>, is_skip: impl Fn(usize) -> Option<usize>) -> Runs {
    let level = tokens.indent(body.start);
    let found =
        body.filter_map(is_skip).map(|start| Runs::skipped(level.is_some() && tokens.indent(start) == level));
    found.max().unwrap_or(Runs::Always)
}

/// Where a test stands: in what group, under what marks, and how deep.
#[derive(Clone, Copy)]
struct Within<'a> {
    group: &'a str,
    runs: Runs,
    depth: usize,
}

const TOP: Within = Within { group: "", runs: Runs::Always, depth: 0 };

pub fn python(tokens: &Tokens) -> Vec<Case> {
    let mut cases = Vec::new();
    let assignments =
        (0..tokens.len()).filter(|&at| tokens.indent(at) == Some(0) && tokens.text(at + 1) == "=");
    let aliases = assignments.filter(|&at| among(tokens.text(at + 2), "pytest unittest")).map(|at| {
        let end = (at + 1..tokens.len()).find(|&at| tokens.indent(at).is_some()).unwrap_or(tokens.len());
        (tokens.text(at), python_mark(tokens, at + 2..end))
    });
    python_suite(tokens, 0..tokens.len(), TOP, &aliases.collect(), &mut cases);
    cases
}

/// `aliases` are the marks that the module has given names of its own.
fn python_suite(
    tokens: &Tokens,
    range: Range<usize>,
    within: Within,
    aliases: &HashMap<&str, Runs>,
    cases: &mut Vec<Case>,
) {
    let blocks = blocks(tokens, range);
    let shared = blocks.iter().map(|block| python_suite_mark(tokens, block)).fold(within.runs, Runs::max);
    let (mut marks, mut is_fixture) = (shared, false);
    for Block { line, body } in blocks {
        if tokens.text(line.start) == "@" {
            let alias = aliases.get(tokens.text(line.start + 1)).copied().unwrap_or(Runs::Always);
            is_fixture |= tokens.level(line.clone()).any(|at| tokens.text(at) == "fixture");
            marks = marks.max(alias).max(python_mark(tokens, line));
            continue;
        }
        let runs = std::mem::replace(&mut marks, shared);
        if std::mem::take(&mut is_fixture) {
            continue;
        }
        let keyword = line.start + usize::from(tokens.text(line.start) == "async");
        let name = tokens.text(keyword + 1);
        let inner = Within { depth: within.depth + 1, ..within };
        match tokens.text(keyword) {
            "def" if name.starts_with("test") => {
                let colon = tokens.level(line.clone()).find(|&at| tokens.text(at) == ":").unwrap_or(line.end);
                let start = colon + 1 + usize::from(tokens.is(colon + 1, Kind::String));
                let runs = runs.max(python_calls(tokens, start..body.end));
                cases.push(Case::new(within.group, name, runs, tokens, start..body.end));
            }
            _ if within.depth >= MAX_NESTING => {}
            "class" => {
                let collected =
                    name.contains("Test") || name.contains("Mixin") || tokens.text(keyword + 2) == "(";
                let runs = if collected { runs } else { Runs::Never };
                python_suite(tokens, body, Within { group: name, runs, ..inner }, aliases, cases);
            }
            "if" | "else" | "elif" | "try" | "with" => {
                let never = among(name, "False 0");
                python_suite(
                    tokens,
                    body,
                    Within { runs: runs.max(Runs::skipped(never)), ..inner },
                    aliases,
                    cases,
                );
            }
            _ => {}
        }
    }
}

/// What a statement does to all the tests of its module or class.
fn python_suite_mark(tokens: &Tokens, block: &Block) -> Runs {
    let start = block.line.start;
    match tokens.text(start) {
        "pytestmark" => python_mark(tokens, block.line.clone()),
        "__test__" if tokens.text(start + 2) == "False" => Runs::Never,
        "def"
            if among(
                tokens.text(start + 1),
                "setUp setUpClass setUpModule setup_method setup_class setup_module",
            ) =>
        {
            python_calls(tokens, block.body.clone())
        }
        "def" | "async" | "class" | "@" => Runs::Always,
        _ => python_calls(tokens, start..block.body.end),
    }
}

fn python_mark(tokens: &Tokens, line: Range<usize>) -> Runs {
    let marks = tokens
        .level(line.clone())
        .chain(line.filter(|&at| tokens.before(at) == "." && tokens.before(at - 1) == "mark"));
    let runs = marks.map(|at| match tokens.text(at) {
        // A mark on one row of parameters leaves the other rows running.
        "skip" | "xfail" if tokens.reads(at.saturating_sub(6), &["marks", "="]) => Runs::Sometimes,
        "skip" | "xfail" | "expectedFailure" => Runs::Never,
        "skipif" | "skipIf" => Runs::skipped(tokens.text(at + 2) == "True"),
        "skipUnless" => Runs::skipped(tokens.text(at + 2) == "False"),
        _ => Runs::Always,
    });
    runs.max().unwrap_or(Runs::Always)
}

fn python_calls(tokens: &Tokens, body: Range<usize>) -> Runs {
    skips(tokens, body, |at| match (tokens.text(at), tokens.text(at + 1), tokens.text(at + 2)) {
        ("pytest", ".", "skip" | "xfail") | ("self", ".", "skipTest") => Some(at),
        ("raise", "SkipTest", _) => Some(at),
        ("raise", "unittest", ".") if tokens.text(at + 3) == "SkipTest" => Some(at),
        ("pytest", ".", "importorskip") => Some(at + 2),
        _ => None,
    })
}

pub fn ruby(tokens: &Tokens) -> Vec<Case> {
    let mut cases = Vec::new();
    ruby_group(tokens, 0..tokens.len(), TOP, &mut cases);
    cases
}

fn ruby_group(tokens: &Tokens, range: Range<usize>, within: Within, cases: &mut Vec<Case>) {
    for Block { line, body } in blocks(tokens, range) {
        let first = line.start + if tokens.reads(line.start, &["RSpec", "."]) { 2 } else { 0 };
        let word = tokens.text(first);
        let named = first + 1 + usize::from(tokens.text(first + 1) == "(");
        let name = tokens.text(named);
        let opener = line.clone().find(|&at| among(tokens.text(at), "do {"));
        let tagged = (first..opener.unwrap_or(line.end))
            .any(|at| among(tokens.text(at), "skip pending") && among(tokens.before(at), ": ,"));
        let off = tagged || among(word, "xit xspecify xexample xscenario xdescribe xcontext");
        let runs = if off { Runs::Never } else { within.runs };
        let is_example = among(word.trim_start_matches('x'), "it specify example scenario test")
            && (opener.is_some() || tokens.is(named, Kind::String));
        if is_example || (word == "def" && name.starts_with("test_")) {
            let body = opener.map_or(body.start, |opener| opener + 1)..body.end;
            let runs = runs.max(skip_statements(tokens, body.clone(), "skip pending omit"));
            cases.push(Case::new(within.group, name, runs, tokens, body));
        } else if word != "def" && within.depth < MAX_NESTING {
            ruby_group(tokens, body, Within { group: name, runs, depth: within.depth + 1 }, cases);
        }
    }
}

/// For languages in which skipping is a bare word that starts a statement.
fn skip_statements(tokens: &Tokens, body: Range<usize>, words: &str) -> Runs {
    let first = body.start;
    skips(tokens, body, |at| {
        let starts = at == first || tokens.indent(at).is_some() || among(tokens.before(at), "; & | then");
        let is_call = starts && among(tokens.text(at), words) && !among(tokens.text(at + 1), "= . + -");
        // A trailing condition is not at the start of its line, so it reads as conditional.
        is_call.then(|| {
            tokens
                .level(at + 1..tokens.len())
                .take(2)
                .take_while(|&next| tokens.indent(next).is_none())
                .find(|&next| among(tokens.text(next), "if unless"))
                .unwrap_or(at)
        })
    })
}

pub fn shell(tokens: &Tokens) -> Vec<Case> {
    let blocks = blocks(tokens, 0..tokens.len());
    let mut shared = Runs::Always;
    let mut cases = Vec::new();
    for Block { line, body } in blocks {
        let named = line.start + usize::from(tokens.text(line.start) == "function");
        let brace = line.clone().find(|&at| tokens.text(at) == "{");
        let is_function = named > line.start || tokens.reads(named + 1, &["(", ")"]);
        let body = match brace.or(Some(line.end).filter(|&at| tokens.text(at) == "{")) {
            Some(brace) if brace < line.end && !body.is_empty() => brace + 1..body.end,
            Some(brace) => tokens.inside(brace),
            None => body,
        };
        let name = match tokens.text(named) {
            "@" if tokens.text(named + 1) == "test" => tokens.text(named + 2),
            name if is_function && (name.starts_with("test") || name.starts_with("setup")) => name,
            _ => continue,
        };
        let body = body.start..body.end.min(body.start.saturating_add(MAX_SHELL_BODY_TOKENS));
        let runs = skip_statements(tokens, body.clone(), "skip startSkipping");
        if name.starts_with("setup") {
            shared = shared.max(runs);
        } else {
            cases.push(Case::new("", name, runs, tokens, body));
        }
    }
    cases.iter_mut().for_each(|case| case.runs = case.runs.max(shared));
    cases
}

/// Braces do not always pair up in shell, so one body could seem to hold all the later ones.
const MAX_SHELL_BODY_TOKENS: usize = 2_000;

/// Whether a shell script leaves successfully, at its top level, before its end.
pub fn exits_early(tokens: &Tokens) -> bool {
    (0..tokens.len()).any(|at| {
        tokens.indent(at) == Some(0)
            && tokens.text(at) == "exit"
            && among(tokens.text(at + 1), "0 77")
            && tokens.indent(at + 2) == Some(0)
            && !among(tokens.text(at + 2), "fi } done else esac")
    })
}
