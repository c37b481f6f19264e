//! Where a host keeps its settings, and the JSON form of them that most hosts use.
//!
//! Edits work on text, and leave all that is not ours as it was typed, comments included.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use jsonc_parser::{ParseOptions, json};
use serde_json::Value;

/// Why a settings file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Jsonc(#[from] jsonc_parser::errors::ParseError),
    #[error(transparent)]
    Toml(#[from] toml_edit::TomlError),
    #[error("it is not a JSON object")]
    NotAnObject,
    #[error("{key} is not {expected}")]
    WrongType { key: String, expected: &'static str },
}

pub(crate) fn wrong_type(key: impl Into<String>, expected: &'static str) -> SettingsError {
    SettingsError::WrongType { key: key.into(), expected }
}

#[derive(Debug)]
pub struct SettingsLayout {
    /// The files in a settings folder that can define hooks or disable them. Ours go in the first.
    pub files: &'static [&'static str],
    /// Without this, the host silently ignores a JSON file that has comments.
    pub(crate) allows_comments: bool,
    /// The JSON pointer of the setting that disables all hooks, and the value that does so.
    pub(crate) off_switch: Option<(&'static str, bool)>,
    /// The file that lists MCP servers, given the settings folder and the project, if there is one.
    pub mcp_file: fn(&Path, Option<&Path>) -> Option<PathBuf>,
    pub mcp_format: McpFormat,
    /// For a host that skips hooks until the user trusts them.
    pub check_trust: Option<TrustCheck>,
    /// What the user should do after `foil setup`.
    pub next_step: &'static str,
    /// What to do instead where there is no `mcp_file` for the user's settings.
    pub manual_mcp_step: Option<&'static str>,
}

/// Takes the hooks' file, the project, and the names of the events.
pub type TrustCheck = fn(&Path, &Path, &[&str]) -> Option<Untrusted>;

#[derive(Debug)]
pub struct Untrusted {
    pub message: String,
    pub hint: &'static str,
}

/// How our MCP server is written in a settings file.
#[derive(Debug)]
pub struct McpFormat {
    /// Whether the text has a server named foil.
    pub(crate) has_server: fn(&str) -> bool,
    /// Whether it has one that `foil setup` would not have written that way.
    pub has_custom_server: fn(&str) -> bool,
    /// Adds the server, or with None removes it. What the user added to its entry stays.
    pub set_server: fn(&str, Option<McpServer>) -> Result<String, SettingsError>,
}

#[derive(Debug, Clone, Copy)]
pub struct McpServer<'a> {
    pub program: &'a str,
    /// A folder that the host's sandbox has to let its agent write.
    pub ledger: Option<&'a Path>,
}

impl SettingsLayout {
    /// Parses a JSON settings file as strictly as the host does.
    pub fn parse(&self, text: &str) -> Result<Value, SettingsError> {
        if self.allows_comments {
            parse_json(text)
        } else {
            Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?)
        }
    }
}

/// An `mcpServers` object.
pub(crate) const JSON_MCP: McpFormat = McpFormat {
    has_server: |text| server_entry(text).is_object(),
    has_custom_server: |text| {
        let entry = server_entry(text);
        entry
            .as_object()
            .is_some_and(|fields| fields.len() != 2 || entry["args"] != serde_json::json!(["mcp"]))
    },
    set_server,
};

fn server_entry(text: &str) -> Value {
    parse_json(text).unwrap_or_default()["mcpServers"]["foil"].clone()
}

fn set_server(text: &str, server: Option<McpServer>) -> Result<String, SettingsError> {
    let program = server.map(|server| server.program);
    if parse_json(text)?["mcpServers"]["foil"]["command"].as_str() == program {
        return Ok(text.into());
    }
    let (root, settings) = parse_tree(text)?;
    let servers = settings
        .object_value_or_create("mcpServers")
        .ok_or_else(|| wrong_type("\"mcpServers\"", "an object"))?;
    match (program, servers.object_value("foil").and_then(|entry| entry.get("command"))) {
        (Some(program), Some(command)) => command.set_value(CstInputValue::String(program.into())),
        (program, _) => {
            servers.get("foil").into_iter().for_each(|entry| entry.remove());
            program.map(|program| servers.append("foil", json!({ "command": program, "args": ["mcp"] })));
        }
    }
    Ok(render(&root, &settings, "mcpServers"))
}

pub(crate) fn parse_tree(text: &str) -> Result<(CstRootNode, CstObject), SettingsError> {
    let strict = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let root = CstRootNode::parse(text, &strict)?;
    let object = root.object_value_or_create().ok_or(SettingsError::NotAnObject)?;
    Ok((root, object))
}

/// Parses JSON that may have comments.
pub fn parse_json(text: &str) -> Result<Value, SettingsError> {
    Ok(parse_tree(text.trim_start_matches('\u{feff}'))?.1.to_serde_value().unwrap_or_default())
}

/// The edited text, without `key` if its object is empty.
pub(crate) fn render(root: &CstRootNode, settings: &CstObject, key: &str) -> String {
    if settings.object_value(key).is_some_and(|object| object.properties().is_empty()) {
        settings.get(key).into_iter().for_each(|empty| empty.remove());
    }
    let text = root.to_string();
    if text.split_whitespace().collect::<String>() == "{}" { "{}\n".into() } else { text }
}

/// The bytes of a file, or none if there is no such file. It may be a pipe, so `limit` bounds the read.
pub(crate) fn read_optional(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 > limit => Err(io::Error::new(
            ErrorKind::InvalidData,
            format!("it is over the limit of {} MiB", limit >> 20),
        )),
        Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) => Err(error),
        _ => Ok(bytes),
    }
}
