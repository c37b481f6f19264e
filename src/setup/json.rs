//! Our entries in JSON settings. Everything else stays as it was typed, comments included.

use std::path::Path;

use counterfoil_shell::effects;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use jsonc_parser::{ParseOptions, json};
use serde_json::Value;

use crate::host::Host;

/// Enough for a first read of a very long transcript.
const TIMEOUT_S: u32 = 30;

fn parse(text: &str) -> Result<(CstRootNode, CstObject), String> {
    let strict = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let root = CstRootNode::parse(text, &strict).map_err(|error| error.to_string())?;
    let object = root.object_value_or_create().ok_or("it does not hold a JSON object")?;
    Ok((root, object))
}

pub fn value(text: &str) -> Result<Value, String> {
    Ok(parse(text.trim_start_matches('\u{feff}'))?.1.to_serde_value().unwrap_or_default())
}

/// Whether a hook's command is `foil hook …`, wherever that foil is and whatever it is named.
fn is_ours(command: &str) -> bool {
    let calls = effects::calls(command, Path::new("/"), &|_| None);
    let is_hook =
        |words: &[String]| Host::ALL.iter().any(|host| words.ends_with(&["hook".into(), host.name().into()]));
    matches!(&calls[..], [call] if is_hook(&call.words) && call.words[0].contains("foil"))
}

pub fn mentions_foil(text: &str) -> bool {
    text.contains("mcp_servers.foil")
        || value(text)
            .is_ok_and(|settings| !hooks(&settings).is_empty() || settings["mcpServers"]["foil"].is_object())
}

/// Each event that runs foil and nothing else, with its command.
fn hooks(settings: &Value) -> Vec<(String, String)> {
    commands(settings).into_iter().filter(|(_, command)| is_ours(command)).collect()
}

/// Every hook's event and command.
pub fn commands(settings: &Value) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
        let entries =
            groups.as_array().into_iter().flatten().flat_map(|group| group["hooks"].as_array()).flatten();
        let commands = entries.filter_map(|hook| hook["command"].as_str());
        found.extend(commands.map(|command| (event.clone(), command.to_owned())));
    }
    found
}

pub fn with_hooks(text: &str, host: Host, command: &str, events: &[&str]) -> Result<String, String> {
    let mut present = hooks(&value(text)?);
    let mut wanted: Vec<_> = events.iter().map(|event| ((*event).to_owned(), command.to_owned())).collect();
    present.sort();
    wanted.sort();
    if present == wanted {
        return Ok(text.into());
    }
    let (root, settings) = parse(text)?;
    let all = settings.object_value_or_create("hooks").ok_or("\"hooks\" is not an object")?;
    for event in all.properties() {
        let Some(groups) = event.array_value() else { continue };
        let was_used = !groups.elements().is_empty();
        groups.elements().into_iter().for_each(take_ours_out);
        if was_used && groups.elements().is_empty() {
            event.remove();
        }
    }
    let timeout = if host == Host::Gemini { TIMEOUT_S * 1000 } else { TIMEOUT_S };
    for event in events {
        let groups = all.array_value_or_create(event).ok_or(format!("\"hooks.{event}\" is not a list"))?;
        groups.append(json!({ "hooks": [{ "type": "command", "command": command, "timeout": timeout }] }));
    }
    Ok(finish(&root, &settings, "hooks"))
}

/// A group that held nothing else goes with them.
fn take_ours_out(group: CstNode) {
    let Some(entries) = group.as_object().and_then(|group| group.array_value("hooks")) else { return };
    let is_our = |hook: &CstNode| {
        hook.to_serde_value().is_some_and(|hook| hook["command"].as_str().is_some_and(is_ours))
    };
    let (ours, others): (Vec<_>, Vec<_>) = entries.elements().into_iter().partition(is_our);
    if others.is_empty() && !ours.is_empty() {
        group.remove()
    } else {
        ours.into_iter().for_each(CstNode::remove)
    }
}

/// Whether there is a server named foil that `setup` would not have written so.
pub fn has_own_server(text: &str) -> bool {
    let entry = value(text).unwrap_or_default()["mcpServers"]["foil"].clone();
    entry.as_object().is_some_and(|fields| fields.len() != 2 || entry["args"] != serde_json::json!(["mcp"]))
}

/// With `program`, the MCP server is there. What the user added to its entry stays.
pub fn with_server(text: &str, program: Option<&str>) -> Result<String, String> {
    if value(text)?["mcpServers"]["foil"]["command"].as_str() == program {
        return Ok(text.into());
    }
    let (root, settings) = parse(text)?;
    let servers = settings.object_value_or_create("mcpServers").ok_or("\"mcpServers\" is not an object")?;
    match (program, servers.object_value("foil").and_then(|entry| entry.get("command"))) {
        (Some(program), Some(command)) => command.set_value(CstInputValue::String(program.into())),
        (program, _) => {
            servers.get("foil").into_iter().for_each(|entry| entry.remove());
            program.map(|program| servers.append("foil", json!({ "command": program, "args": ["mcp"] })));
        }
    }
    Ok(finish(&root, &settings, "mcpServers"))
}

fn finish(root: &CstRootNode, settings: &CstObject, key: &str) -> String {
    if settings.object_value(key).is_some_and(|object| object.properties().is_empty()) {
        settings.get(key).into_iter().for_each(|empty| empty.remove());
    }
    let text = root.to_string();
    if text.split_whitespace().collect::<String>() == "{}" { "{}\n".into() } else { text }
}
