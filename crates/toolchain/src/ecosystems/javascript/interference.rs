//! Finds JavaScript in configuration and setup files that interferes with a test run.

use counterfoil_syntax::words::{among, before, contains_any};
use counterfoil_syntax::{Source, children, walk};

use crate::Tree;
use crate::documents::tokens;
use crate::tool::Interference;

/// Finds statements that exit the process, replace an assertion, mock the project's own code, or skip tests.
pub(super) fn find_interference(source: &Source, _: &dyn Tree) -> Vec<Interference> {
    const GLOBALS: &str = "expect it test describe assert";
    const MATCHERS: &str = "toBe toEqual toStrictEqual toThrow toMatch toContain toBeCloseTo toMatchSnapshot";
    let mut found = Vec::new();
    for statement in children(source.root()) {
        let mut name = None;
        walk(statement, |node| {
            let (left, function) = (source.field(node, "left"), source.field(node, "function"));
            let arguments = source.field(node, "arguments");
            let first = before(before(arguments.trim_start_matches(['(', '"', '\'', ' ']), '"'), '\'');
            let interferes = match node.kind() {
                "assignment_expression" => {
                    let is_function =
                        node.child_by_field_name("right").is_some_and(|it| it.kind().contains("function"));
                    let name = left.trim_start_matches("globalThis.").trim_start_matches("global.");
                    left == "process.exit"
                        || left == "process.exitCode" && source.field(node, "right") == "0"
                        || is_function && among(before(name, '.'), GLOBALS)
                        || among(name, GLOBALS) && source.field(node, "right").contains(".skip")
                        || contains_any(left, &["assert')", "assert\")"])
                }
                "call_expression" => match function {
                    "process.exit" => among(arguments, "() (0)"),
                    "this.skip" | "ctx.skip" | "context.skip" => true,
                    "process.on" | "process.once" => {
                        among(first, "exit beforeExit") && arguments.contains("exit(")
                    }
                    "jest.mock" | "jest.doMock" | "vi.mock" | "vi.doMock" => first.starts_with('.'),
                    "expect.extend" => {
                        arguments.split(|c: char| !c.is_alphanumeric()).any(|word| among(word, MATCHERS))
                    }
                    _ => false,
                },
                _ => false,
            };
            name = name.or(interferes.then_some(if function.is_empty() { left } else { function }));
            name.is_none()
        });
        let Some(name) = name else { continue };
        found.push(Interference { name: name.to_owned(), tokens: tokens(source, statement) });
    }
    found
}
