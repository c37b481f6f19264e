//! Our hooks' entries in a host's JSON settings.

use std::path::Path;

use counterfoil_shell::effects;
use jsonc_parser::cst::CstNode;
use jsonc_parser::json;
use serde_json::Value;

use crate::registry::HOSTS;
use crate::settings::{SettingsError, parse_json, parse_tree, render, wrong_type};

/// One hook of a settings file.
#[derive(Debug, Clone)]
pub struct HookEntry {
    pub event: String,
    pub command: String,
    /// In the host's own unit.
    pub timeout: Option<u64>,
    /// Limits it to some tools. None if it runs for all.
    pub matcher: Option<String>,
}

impl HookEntry {
    /// If it has `--prove`, the time budget that follows, or else `default`.
    pub fn prove_budget<'a>(&'a self, default: &'a str) -> Option<&'a str> {
        let rest = self.command.split_whitespace().find_map(|word| word.strip_prefix("--prove"))?;
        Some(rest.strip_prefix('=').unwrap_or(default))
    }

    pub fn proves(&self) -> bool {
        self.prove_budget("").is_some()
    }

    /// A time-out that the user has raised stays.
    fn satisfies(&self, wanted: &Self) -> bool {
        let has_time = self.timeout >= wanted.timeout || !wanted.proves();
        self.event == wanted.event && self.command == wanted.command && self.matcher.is_none() && has_time
    }
}

/// Whether a hook's command is `foil hook …`, wherever that foil is and whatever it is named.
fn is_ours(command: &str) -> bool {
    let calls = effects::calls(command, Path::new("/"), &|_| None);
    let is_hook = |words: &[String]| {
        let words =
            &words[..words.len() - usize::from(words.last().is_some_and(|last| last.starts_with("--prove")))];
        HOSTS.iter().any(|host| words.ends_with(&["hook".into(), host.name.into()]))
    };
    matches!(&calls[..], [call] if is_hook(&call.words) && call.words[0].contains("foil"))
}

/// Whether a settings file, of any format, has our hooks or our MCP server.
pub fn has_our_entries(text: &str) -> bool {
    HOSTS.iter().any(|host| (host.settings.mcp_format.has_server)(text))
        || parse_json(text).is_ok_and(|settings| !our_hooks(&settings).is_empty())
}

/// The hooks that run foil and nothing else.
pub fn our_hooks(settings: &Value) -> Vec<HookEntry> {
    all_hooks(settings).into_iter().filter(|hook| is_ours(&hook.command)).collect()
}

pub fn all_hooks(settings: &Value) -> Vec<HookEntry> {
    let mut found = Vec::new();
    for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
        for group in groups.as_array().into_iter().flatten() {
            let matcher = group["matcher"].as_str().filter(|matcher| !matches!(*matcher, "" | "*" | ".*"));
            found.extend(group["hooks"].as_array().into_iter().flatten().filter_map(|hook| {
                let (command, timeout) = (hook["command"].as_str()?.into(), hook["timeout"].as_u64());
                Some(HookEntry { event: event.clone(), command, timeout, matcher: matcher.map(Into::into) })
            }));
        }
    }
    found
}

/// Replaces our hooks with `wanted`.
pub fn set_hooks(text: &str, wanted: &[HookEntry]) -> Result<String, SettingsError> {
    let present = our_hooks(&parse_json(text)?);
    if present.len() == wanted.len()
        && wanted.iter().all(|wanted| present.iter().any(|hook| hook.satisfies(wanted)))
    {
        return Ok(text.into());
    }
    let (root, settings) = parse_tree(text)?;
    let all = settings.object_value_or_create("hooks").ok_or_else(|| wrong_type("\"hooks\"", "an object"))?;
    for event in all.properties() {
        let Some(groups) = event.array_value() else { continue };
        let was_used = !groups.elements().is_empty();
        groups.elements().into_iter().for_each(remove_our_hooks);
        if was_used && groups.elements().is_empty() {
            event.remove();
        }
    }
    for HookEntry { event, command, timeout, .. } in wanted {
        let (command, timeout) = (command.as_str(), timeout.unwrap_or_default());
        let groups = all
            .array_value_or_create(event)
            .ok_or_else(|| wrong_type(format!("\"hooks.{event}\""), "a list"))?;
        groups.append(json!({ "hooks": [{ "type": "command", "command": command, "timeout": timeout }] }));
    }
    Ok(render(&root, &settings, "hooks"))
}

/// Removes the group too, if it contains nothing else.
fn remove_our_hooks(group: CstNode) {
    let Some(entries) = group.as_object().and_then(|group| group.array_value("hooks")) else { return };
    let is_our_hook = |hook: &CstNode| {
        hook.to_serde_value().is_some_and(|hook| hook["command"].as_str().is_some_and(is_ours))
    };
    let (ours, others): (Vec<_>, Vec<_>) = entries.elements().into_iter().partition(is_our_hook);
    if others.is_empty() && !ours.is_empty() {
        group.remove()
    } else {
        ours.into_iter().for_each(CstNode::remove)
    }
}

/// Whether the settings turn all hooks off.
pub fn disables_hooks(settings: &Value) -> bool {
    let mut switches = HOSTS.iter().filter_map(|host| host.settings.off_switch);
    switches.any(|(pointer, off)| settings.pointer(pointer).is_some_and(|value| *value == off))
}
