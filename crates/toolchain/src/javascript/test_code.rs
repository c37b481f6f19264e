//! Tests as Jest, Vitest, Mocha, node:test and their like declare them.

use std::ops::Range;

use tree_sitter::Node;

use crate::among;
use crate::syntax::{Source, children, walk};
use crate::tests::declared::{Conventions, Declared, MAX_NESTING, Runs, Within, skips, statements};

pub(super) const CONVENTIONS: Conventions = Conventions {
    is_test_name: |stem| {
        let endings = [".test", ".spec", "_test", "-test", ".cy"];
        stem == "test" || stem.starts_with("test-") || endings.iter().any(|ending| stem.ends_with(ending))
    },
    find,
    examples: |_| Vec::new(),
};

/// A call such as `it.skip("name", …)` or `describe.each(rows)("name", …)`.
struct Call<'t> {
    is_group: bool,
    is_focused: bool,
    runs: Runs,
    title: Node<'t>,
    /// The function's body, or whatever is given in place of a function.
    body: Option<Node<'t>>,
}

/// `["it", "each"]`, of `it.each(rows)`. None for a longer chain than any runner has.
fn chain<'a>(source: &Source<'a>, mut callee: Node) -> Option<Vec<&'a str>> {
    let mut names = Vec::new();
    for _ in 0..8 {
        callee = match callee.kind() {
            "call_expression" => callee.child_by_field_name("function")?,
            "member_expression" => {
                names.insert(0, source.field(callee, "property"));
                callee.child_by_field_name("object")?
            }
            _ => return Some([vec![source.text(callee)], names].concat()),
        };
    }
    None
}

fn call<'t>(source: &Source, node: Node<'t>) -> Option<Call<'t>> {
    let callee = node.child_by_field_name("function").filter(|_| node.kind() == "call_expression")?;
    let names = chain(source, callee)?;
    let names = if among(names[0], "t Deno") { &names[1..] } else { &names[..] };
    let (mut is_group, mut is_focused, mut runs) = match *names.first()? {
        "it" | "test" | "specify" => (false, false, Runs::Always),
        "xit" | "xtest" | "xspecify" => (false, false, Runs::Never),
        "fit" => (false, true, Runs::Always),
        "describe" | "suite" | "context" => (true, false, Runs::Always),
        "xdescribe" | "xcontext" => (true, false, Runs::Never),
        "fdescribe" => (true, true, Runs::Always),
        _ => return None,
    };
    for &modifier in &names[1..] {
        match modifier {
            "skip" | "todo" | "fixme" | "failing" | "fails" | "ignore" => runs = Runs::Never,
            "skipIf" | "runIf" => runs = runs.max(Runs::Sometimes),
            "only" => is_focused = true,
            "describe" => is_group = true,
            "each" | "for" | "concurrent" | "serial" | "sequential" | "parallel" => {}
            _ => return None,
        }
    }
    let arguments = children(node.child_by_field_name("arguments")?);
    let title = *arguments.first()?;
    let function = arguments.iter().find_map(|argument| argument.child_by_field_name("body"));
    if function.is_none() && !matches!(title.kind(), "string" | "template_string") {
        return None;
    }
    let options = arguments.iter().filter(|argument| argument.kind() == "object");
    for option in options.flat_map(|object| children(*object)) {
        let value = option.child_by_field_name("value").map_or("", |value| value.kind());
        match source.field(option, "key") {
            _ if value == "false" => {}
            "skip" | "todo" => runs = runs.max(Runs::skipped(among(value, "true string"))),
            "only" => is_focused = true,
            _ => {}
        }
    }
    let given = arguments[1..].iter().copied().find(|argument| argument.kind() != "object");
    Some(Call { is_group, is_focused, runs, title, body: function.or(given) })
}

fn is_skip(source: &Source, node: Node) -> bool {
    let (object, method) = source.field(node, "function").split_once('.').unwrap_or_default();
    among(method, "skip todo") && among(object, "t this ctx context test") && call(source, node).is_none()
}

/// What a `for` or a `forEach` goes through.
fn loop_header(source: &Source, node: Node) -> Option<Range<usize>> {
    let rows = match node.kind() {
        "for_in_statement" => node.child_by_field_name("right"),
        "call_expression" => {
            let callee = node.child_by_field_name("function")?;
            callee
                .child_by_field_name("object")
                .filter(|_| matches!(source.field(callee, "property"), "forEach" | "map"))
        }
        _ => None,
    };
    rows.map(|rows| rows.byte_range())
}

fn find(source: &Source) -> Vec<Declared> {
    let mut found: Vec<(Declared, bool)> = Vec::new();
    // Each call that is still open: where it ends, what it is to the calls in it, and whether it is focused.
    let mut open: Vec<(usize, Within, bool)> = vec![(usize::MAX, Within::default(), false)];
    let mut any_focused = false;
    walk(source.root(), |node| {
        let (call, rows) = (call(source, node), loop_header(source, node));
        if call.is_none() && rows.is_none() {
            return true;
        }
        while open.pop_if(|(end, ..)| *end <= node.start_byte()).is_some() {}
        let Some((_, within, in_focus)) = open.last().filter(|_| open.len() <= MAX_NESTING) else {
            return false;
        };
        let Some(call) = call else {
            let inner = within.enter("", Runs::Always).zip(rows).map(|(inner, rows)| inner.fed_by(rows));
            open.extend(inner.map(|inner| (node.end_byte(), inner, *in_focus)));
            return true;
        };
        let (title, is_focused) = (source.text(call.title), call.is_focused || *in_focus);
        any_focused |= is_focused;
        let mut runs = call.runs;
        if !call.is_group {
            let skipped =
                call.body.map_or(Runs::Never, |body| skips(source, body, |node| is_skip(source, node)));
            let body = call.body.map_or(node.end_byte()..node.end_byte(), |body| body.byte_range());
            found.push((within.test(title, runs.max(skipped), node.byte_range(), body), is_focused));
        } else if call.body.into_iter().flat_map(statements).any(|node| is_skip(source, node)) {
            runs = Runs::Never;
        }
        open.extend(within.enter(title, runs).map(|inner| {
            (node.end_byte(), inner.fed_by(node.start_byte()..call.title.start_byte()), is_focused)
        }));
        true
    });
    // One `.only` switches off every test of its file that is outside it.
    let settle = |(test, is_focused): (Declared, bool)| {
        if any_focused && !is_focused { Declared { runs: Runs::Never, ..test } } else { test }
    };
    found.into_iter().map(settle).collect()
}
