//! Our entries in JSON settings. Everything else stays as it was typed, comments included.

use std::path::Path;

use counterfoil_shell::effects;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use jsonc_parser::{ParseOptions, json};
use serde_json::Value;

use crate::host::Host;

/// One hook of a settings file.
#[derive(Debug, Clone)]
pub struct Hook {
    pub event: String,
    pub command: String,
    /// In the host's own unit.
    pub timeout: Option<u64>,
    /// What narrows it to some tools. None where it runs for all.
    pub matcher: Option<String>,
}

impl Hook {
    /// What follows its `--prove`, if it has that flag.
    pub fn budget(&self) -> Option<&str> {
        let rest = self.command.split_whitespace().find_map(|word| word.strip_prefix("--prove"))?;
        Some(rest.strip_prefix('=').unwrap_or(crate::hook::DEFAULT_BUDGET))
    }

    /// A time-out that the user has raised stays.
    fn serves_as(&self, wanted: &Self) -> bool {
        let has_time = self.timeout >= wanted.timeout || wanted.budget().is_none();
        self.event == wanted.event && self.command == wanted.command && self.matcher.is_none() && has_time
    }
}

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
    let is_hook = |words: &[String]| {
        let words =
            &words[..words.len() - usize::from(words.last().is_some_and(|last| last.starts_with("--prove")))];
        Host::ALL.iter().any(|host| words.ends_with(&["hook".into(), host.name().into()]))
    };
    matches!(&calls[..], [call] if is_hook(&call.words) && call.words[0].contains("foil"))
}

pub fn mentions_foil(text: &str) -> bool {
    text.contains("mcp_servers.foil")
        || value(text)
            .is_ok_and(|settings| !ours(&settings).is_empty() || settings["mcpServers"]["foil"].is_object())
}

/// The hooks that run foil and nothing else.
pub fn ours(settings: &Value) -> Vec<Hook> {
    hooks(settings).into_iter().filter(|hook| is_ours(&hook.command)).collect()
}

pub fn hooks(settings: &Value) -> Vec<Hook> {
    let mut found = Vec::new();
    for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
        for group in groups.as_array().into_iter().flatten() {
            let matcher = group["matcher"].as_str().filter(|matcher| !matches!(*matcher, "" | "*" | ".*"));
            found.extend(group["hooks"].as_array().into_iter().flatten().filter_map(|hook| {
                let (command, timeout) = (hook["command"].as_str()?.into(), hook["timeout"].as_u64());
                Some(Hook { event: event.clone(), command, timeout, matcher: matcher.map(Into::into) })
            }));
        }
    }
    found
}

pub fn with_hooks(text: &str, wanted: &[Hook]) -> Result<String, String> {
    let present = ours(&value(text)?);
    if present.len() == wanted.len()
        && wanted.iter().all(|wanted| present.iter().any(|hook| hook.serves_as(wanted)))
    {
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
    for Hook { event, command, timeout, .. } in wanted {
        let (command, timeout) = (command.as_str(), timeout.unwrap_or_default());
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
