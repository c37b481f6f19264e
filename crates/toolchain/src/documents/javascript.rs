//! Reads configuration written in JavaScript, from the values of its object literals.

use std::collections::HashMap;

use counterfoil_syntax::words::among;
use counterfoil_syntax::{Source, children, walk};
use tree_sitter::Node;

use super::Entry;

/// Constants that refer to each other can expand without bound.
const MAX_STEPS: usize = 100_000;

/// Both branches of a conditional count. A value that is not a literal is prefixed with NUL.
pub(crate) fn entries(path: &str, text: &str) -> Option<Vec<Entry>> {
    let source = Source::parse(path, text.as_bytes())?;
    let (mut constants, mut pending) = (HashMap::new(), Vec::new());
    walk(source.root(), |node| {
        // `config.test.exclude = […]` and `config.test.exclude.push(…)`
        let (target, value) = match node.kind() {
            "variable_declarator" => {
                let name = source.field(node, "name");
                constants.extend(node.child_by_field_name("value").map(|value| (name, value)));
                return true;
            }
            "object" => ("", Some(node)),
            "assignment_expression" => (source.field(node, "left"), node.child_by_field_name("right")),
            "call_expression" => match source.field(node, "function").strip_suffix(".push") {
                Some(list) => (list, node.child_by_field_name("arguments")),
                None => return true,
            },
            _ => return true,
        };
        let key = target.trim_start_matches("module.").split_once('.').map_or("", |(_, key)| key);
        pending.extend(value.map(|value| (key.to_owned(), value)));
        false
    });
    let mut entries = Vec::new();
    for _ in 0..MAX_STEPS {
        let Some((key, node)) = pending.pop() else {
            entries.reverse();
            return Some(entries);
        };
        let inner = |name: &str| if key.is_empty() { name.to_owned() } else { format!("{key}.{name}") };
        let text = source.text(node);
        match node.kind() {
            "pair" => {
                let name = source.field(node, "key").trim_matches(['"', '\'']);
                pending.extend(node.child_by_field_name("value").map(|value| (inner(name), value)));
            }
            "shorthand_property_identifier" => {
                pending.extend(constants.get(text).map(|it| (inner(text), *it)))
            }
            "string" | "template_string" => {
                let value = text.get(1..text.len().saturating_sub(1)).unwrap_or_default();
                let prefix = if value.contains("${") { "\0" } else { "" };
                entries.push(Entry::new(key, prefix.to_owned() + &value.replace(r"\\", r"\")));
            }
            "regex" => entries.push(Entry::new(key, source.field(node, "pattern"))),
            "true" | "false" | "number" | "unary_expression" => entries.push(Entry::new(key, text)),
            "identifier" if constants.contains_key(text) => pending.push((key, constants[text])),
            // The runner's own defaults exclude no test.
            "identifier" | "member_expression"
                if text.to_lowercase().contains("default") || among(text, "undefined __dirname") => {}
            "identifier" | "member_expression" | "subscript_expression" => {
                entries.push(Entry::new(key, format!("\0{text}")))
            }

            "call_expression" | "new_expression" => {
                let is_array = |node: &Node| node.kind() == "array";
                let callee = node.child_by_field_name("function");
                let receiver = callee.and_then(|callee| callee.child_by_field_name("object"));
                let list = receiver
                    .filter(|it| is_array(it) || constants.get(source.text(*it)).is_some_and(is_array));
                let parts = list.into_iter().chain(node.child_by_field_name("arguments"));
                pending.extend(parts.map(|part| (key.clone(), part)));
            }
            kind => {
                let values = children(node).into_iter().skip(usize::from(kind == "ternary_expression"));
                pending.extend(values.map(|child| (key.clone(), child)));
            }
        }
    }
    None
}
