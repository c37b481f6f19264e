//! The JSON that a host gives a hook. Hosts share most of its fields, so one type reads them all.

use std::path::{Path, PathBuf};

use counterfoil_model::text::shell_word;
use counterfoil_syntax::words::starts_with_any;
use serde::Deserialize;
use serde_json::Value;

use crate::hook::{FEEDBACK_PREFIX, HookEvent};
use crate::host::Host;
use crate::registry::{HOSTS, tool_kind};
use crate::tool::ToolKind;

#[derive(Debug, Deserialize)]
pub struct HookInput {
    pub hook_event_name: String,
    session_id: Option<String>,
    transcript_path: Option<PathBuf>,
    pub cwd: Option<PathBuf>,
    stop_hook_active: Option<bool>,
    last_assistant_message: Option<String>,
    prompt_response: Option<String>,
    agent_id: Option<String>,
    agent_type: Option<String>,
    agent_transcript_path: Option<PathBuf>,
    pub tool_name: Option<String>,
    #[serde(default)]
    tool_input: Value,
    pub tool_use_id: Option<String>,
    #[serde(default)]
    mcp_context: Value,
    #[serde(default)]
    prompt: Value,
}

/// A tool call that is about to run.
#[derive(Debug)]
pub struct ToolRequest<'a> {
    /// For an MCP tool, `mcp__SERVER__TOOL`.
    pub name: String,
    pub arguments: &'a Value,
    /// Where its relative paths start.
    pub folder: PathBuf,
    pub action: ToolAction,
}

#[derive(Debug)]
pub enum ToolAction {
    /// A shell command, and the files of any patch that it applies.
    Run {
        command: String,
        patched: Vec<String>,
    },
    Edit(Vec<String>),
    Read(Vec<String>),
}

impl HookInput {
    /// JavaScript hosts can cut a string between the halves of a surrogate pair, which JSON parsers reject.
    pub fn parse(input: &[u8]) -> serde_json::Result<Self> {
        let text = String::from_utf8_lossy(input);
        let text = text.trim_start_matches('\u{feff}');
        serde_json::from_str(text).or_else(|error| {
            let halves = ["\\ud8", "\\ud9", "\\uda", "\\udb", "\\udc", "\\udd", "\\ude", "\\udf"];
            let repaired = halves.iter().fold(text.to_owned(), |text, half| text.replace(half, "\\u26"));
            serde_json::from_str(&repaired).map_err(|_| error)
        })
    }

    pub fn event(&self) -> HookEvent {
        match HOSTS.iter().flat_map(|host| host.hooks.events).find(|(name, _)| *name == self.hook_event_name)
        {
            // The summariser that compacts a conversation stops as a nameless subagent. It claims nothing new.
            Some((_, HookEvent::SubagentStop)) if self.agent_type.as_deref() == Some("") => HookEvent::Other,
            known => known.map_or(HookEvent::Other, |(_, event)| *event),
        }
    }

    pub fn reply(&self) -> &str {
        self.last_assistant_message.as_deref().or(self.prompt_response.as_deref()).unwrap_or("")
    }

    /// Whether a stop hook has already blocked this turn.
    pub fn is_retry(&self) -> bool {
        self.stop_hook_active == Some(true)
    }

    /// Hosts also pass a subagent's result, or a hook's own feedback, as a prompt.
    pub fn is_user_prompt(&self) -> bool {
        const INJECTED: [&str; 5] =
            [FEEDBACK_PREFIX, "<task-notification", "<agent-message", "<teammate-message", "<hook_prompt"];
        let mut first_lines = self.prompt.as_str().unwrap_or("").trim_start().lines().take(3);
        !first_lines.any(|line| starts_with_any(line, &INJECTED))
    }

    pub fn is_from_subagent(&self) -> bool {
        self.agent_id.is_some() || self.hook_event_name == "SubagentStop"
    }

    /// The transcript of the agent or subagent that the event is about. It may not exist yet, or at all.
    pub fn transcript(&self, host: &Host) -> PathBuf {
        let locate = host.hooks.subagent_transcript;
        match (&self.agent_transcript_path, &self.transcript_path, &self.agent_id, locate) {
            (Some(own), ..) => own.clone(),
            (None, Some(named), Some(id), Some(locate)) => locate(id, named),
            (None, named, ..) => named.clone().unwrap_or_default(),
        }
    }

    /// A key that is unique to that agent's conversation.
    pub fn conversation(&self, host: &Host) -> String {
        format!("{}\0{}", self.session_id.as_deref().unwrap_or(""), self.transcript(host).display())
    }

    /// What the tool call would do, where `folder` is the agent's working folder.
    pub fn tool_request(&self, folder: &Path) -> ToolRequest<'_> {
        let (name, arguments) = (self.tool_name.as_deref().unwrap_or(""), &self.tool_input);
        let fields = |keys: &[&str]| -> Vec<String> {
            keys.iter().filter_map(|key| arguments[*key].as_str()).map(Into::into).collect()
        };
        let folder = fields(&["workdir", "dir_path", "directory"])
            .first()
            .map_or(folder.into(), |dir| folder.join(dir));
        let paths = fields(&["file_path", "notebook_path", "absolute_path", "path"]);
        let text = match (&arguments["command"], arguments) {
            (Value::Array(words), _) => {
                words.iter().filter_map(Value::as_str).map(shell_word).collect::<Vec<_>>().join(" ")
            }
            (_, Value::String(text)) => text.clone(),
            _ => fields(&["command", "cmd", "input", "patch"]).concat(),
        };
        let action = match tool_kind(name) {
            ToolKind::Patch => ToolAction::Edit(patched_files(&text)),
            ToolKind::Shell | ToolKind::Monitor => {
                let patched = if text.contains("apply_patch") { patched_files(&text) } else { Vec::new() };
                ToolAction::Run { command: text, patched }
            }
            // MCP tools that write files are named much like the hosts' own.
            _ if ["write", "edit", "replace"].iter().any(|verb| name.to_lowercase().contains(verb)) => {
                ToolAction::Edit(paths)
            }
            ToolKind::Search if paths.is_empty() => ToolAction::Read(vec![".".into()]),
            _ => ToolAction::Read(paths),
        };
        // A host that sends this context joins the two names in a way that cannot be split again.
        let name = match ["server_name", "tool_name"].map(|key| self.mcp_context[key].as_str()) {
            [Some(server), Some(tool)] => format!("mcp__{server}__{tool}"),
            _ => name.into(),
        };
        ToolRequest { name, arguments, folder, action }
    }
}

fn patched_files(patch: &str) -> Vec<String> {
    let headers = ["*** Add File:", "*** Update File:", "*** Move to:", "*** Delete File:"];
    let path = |line: &str| {
        Some(headers.iter().find_map(|header| line.trim_start().strip_prefix(header))?.trim().into())
    };
    patch.lines().filter_map(path).collect()
}
