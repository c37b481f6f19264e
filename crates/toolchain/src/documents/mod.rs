//! Reads a configuration file of any format as a flat list of keys and values.

mod javascript;

use counterfoil_syntax::path::{extension, file_name};
use counterfoil_syntax::{Source, children, is_docstring, walk};
use serde_json::Value;
use tree_sitter::Node;

/// One value. A list yields several entries with the same key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Entry {
    /// Prefixed with its enclosing sections, joined by dots.
    pub key: String,
    pub value: String,
}

impl Entry {
    pub fn new(key: impl Into<String>, value: impl Into<String>) -> Self {
        Self { key: key.into(), value: value.into() }
    }
}

/// The key of a line in a file that contains only arguments.
pub(crate) const ARGUMENTS: &str = "\0";

/// None for text that does not parse.
pub(crate) fn entries(path: &str, text: &str) -> Option<Vec<Entry>> {
    let lines = || text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    match (extension(path), file_name(path)) {
        ("toml", _) | (_, "config") => toml(text).as_ref().map(flatten),
        ("yml" | "yaml" | "taprc", _) => yaml(text).as_ref().map(flatten),
        ("json" | "jsonc" | "nycrc" | "c8rc", _) => match serde_json::from_str(text) {
            Ok(value) => Some(flatten(&value)),
            // Runners allow comments in these.
            Err(_) => javascript::entries("a.js", &format!("({text}\n)")),
        },
        ("js" | "cjs" | "mjs" | "ts" | "cts" | "mts", _) => javascript::entries(path, text),
        ("xml" | "dist", _) => xml(text),
        ("opts" | "rspec" | "config", _) => Some(lines().map(|line| Entry::new(ARGUMENTS, line)).collect()),
        _ => Some(ini(text)),
    }
}

pub(crate) fn toml(text: &str) -> Option<Value> {
    serde_json::to_value(text.parse::<toml::Table>().ok()?).ok()
}

pub(crate) fn yaml(text: &str) -> Option<Value> {
    let options = serde_saphyr::options! { budget: serde_saphyr::budget! { max_nodes: 20_000_000, max_events: 40_000_000 } };
    serde_saphyr::from_str_with_options(text, options).ok()
}

/// The parsers bound how deep a value is nested.
pub(crate) fn flatten(value: &Value) -> Vec<Entry> {
    let under = |key: &str, entry: Entry| match entry.key.is_empty() {
        true => Entry::new(key, entry.value),
        false => Entry::new(format!("{key}.{}", entry.key), entry.value),
    };
    match value {
        Value::Null => Vec::new(),
        Value::String(text) => vec![Entry::new("", text)],
        Value::Array(items) => items.iter().flat_map(flatten).collect(),
        Value::Object(map) => {
            map.iter().flat_map(|(key, value)| flatten(value).into_iter().map(|it| under(key, it))).collect()
        }
        other => vec![Entry::new("", other.to_string())],
    }
}

/// Parses as Python does: a value continues over indented lines, and each line is an entry.
fn ini(text: &str) -> Vec<Entry> {
    let (mut entries, mut section, mut key) = (Vec::new(), String::new(), String::new());
    let mut key_indent = 0;
    for raw in text.replace("\\\n", " ").lines() {
        let (line, indent) = (raw.trim(), raw.len() - raw.trim_start().len());
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        if !key.is_empty() && indent > key_indent {
            entries.push(Entry::new(&key, line));
        } else if let Some((name, _)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
            (section, key) = (format!("{}.", name.trim()), String::new());
        } else if let Some((name, value)) = line.split_once('=').or_else(|| line.split_once(':')) {
            (key, key_indent) = (format!("{section}{}", name.trim()), indent);
            entries.extend((!value.trim().is_empty()).then(|| Entry::new(&key, value.trim())));
        }
    }
    entries
}

/// An element is named by its `artifactId` where it has one, which tells Maven's plugins apart.
fn xml(text: &str) -> Option<Vec<Entry>> {
    const MAX_DEPTH: usize = 32;
    let document = roxmltree::Document::parse(text).ok()?;
    let mut entries = Vec::new();
    let mut pending = vec![(document.root_element(), String::new(), 0)];
    while let Some((node, outer, depth)) = pending.pop() {
        let id = node.children().find(|child| child.has_tag_name("artifactId")).and_then(|id| id.text());
        let name = id.filter(|_| node.has_tag_name("plugin")).unwrap_or(node.tag_name().name());
        let (key, text) = (format!("{outer}{name}"), node.text().unwrap_or_default().trim());
        entries.extend(node.attributes().map(|it| Entry::new(format!("{key}.{}", it.name()), it.value())));
        entries.extend((!text.is_empty()).then(|| Entry::new(&key, text)));
        let inner = node.children().filter(|child| child.is_element() && depth < MAX_DEPTH);
        pending.extend(inner.map(|child| (child, format!("{key}."), depth + 1)));
    }
    Some(entries)
}

/// A canonical form of some code, without what formatters and type annotations change.
pub(crate) fn tokens(source: &Source, top: Node) -> String {
    let mut tokens = String::new();
    walk(top, |node| {
        if node.is_extra() || is_docstring(node) || matches!(node.kind(), "type" | "type_annotation") {
            return false;
        }
        let is_leaf = node.child_count() == 0 || matches!(node.kind(), "string_content" | "heredoc_body");
        match node.kind() {
            // Indentation matters only for where a block ends.
            "block" => {
                tokens += &children(node).into_iter().filter(|it| !is_docstring(*it)).count().to_string()
            }
            "string_start" | "string_end" | "\"" | "'" | "," | ";" | ":" | "->" | "typed_parameter" => {}
            _ if is_leaf => tokens.extend([source.text(node), " "]),
            kind => tokens.extend(["(", kind, " "]),
        }
        !is_leaf
    });
    tokens
}
