//! What a host tells its hook, with the three hosts' words for the same things made one.

use std::path::{Path, PathBuf};

use counterfoil_hooks::{Deed, ToolCall};
use serde::Deserialize;
use serde_json::Value;

use crate::host::Host;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Start,
    Prompt,
    BeforeTool,
    AfterTool,
    Stop,
    /// Only a sign of life.
    Other,
}

#[derive(Debug, Deserialize)]
pub struct Event {
    pub hook_event_name: String,
    session_id: Option<String>,
    transcript_path: Option<PathBuf>,
    pub cwd: Option<PathBuf>,
    pub stop_hook_active: Option<bool>,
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

impl Event {
    pub fn moment(&self) -> Moment {
        match &*self.hook_event_name {
            "SessionStart" => Moment::Start,
            "UserPromptSubmit" | "BeforeAgent" => Moment::Prompt,
            "PreToolUse" | "BeforeTool" => Moment::BeforeTool,
            "PostToolUse" | "PostToolUseFailure" | "AfterTool" => Moment::AfterTool,
            // The summariser that compacts a conversation stops as a nameless helper, and only retells.
            "SubagentStop" if self.agent_type.as_deref() == Some("") => Moment::Other,
            "Stop" | "SubagentStop" | "AfterAgent" => Moment::Stop,
            _ => Moment::Other,
        }
    }

    pub fn reply(&self) -> Option<&str> {
        self.last_assistant_message.as_deref().or(self.prompt_response.as_deref())
    }

    /// Hosts also pass a subagent's result, or a hook's own feedback, as a prompt.
    pub fn is_persons_prompt(&self) -> bool {
        const DELIVERIES: [&str; 4] =
            ["<task-notification", "<agent-message", "<teammate-message", "<hook_prompt"];
        let mut opening = self.prompt.as_str().unwrap_or("").trim_start().lines().take(3);
        !opening.any(|line| {
            line.starts_with(super::prove::OPENING) || DELIVERIES.iter().any(|tag| line.starts_with(tag))
        })
    }

    pub fn is_helpers(&self) -> bool {
        self.agent_id.is_some() || self.hook_event_name == "SubagentStop"
    }

    /// The speaker's own transcript. It may not exist yet, or at all.
    pub fn transcript(&self, host: Host) -> PathBuf {
        let main = self.transcript_path.clone().unwrap_or_default();
        match (&self.agent_transcript_path, &self.agent_id) {
            (Some(own), _) => own.clone(),
            // A helper's events may name its own file, or the lead's.
            (None, Some(id))
                if host == Host::Claude
                    && self.transcript_path.is_some()
                    && !main.parent().is_some_and(|folder| folder.ends_with("subagents")) =>
            {
                main.with_extension("").join(format!("subagents/agent-{id}.jsonl"))
            }
            _ => main,
        }
    }

    /// Tells this speaker's conversation from every other.
    pub fn conversation(&self, host: Host) -> String {
        format!("{}\0{}", self.session_id.as_deref().unwrap_or(""), self.transcript(host).display())
    }

    /// What the tool call would do.
    pub fn deed(&self, folder: &Path) -> Deed {
        let (name, input) = (self.tool_name.as_deref().unwrap_or(""), &self.tool_input);
        let field = |keys: &[&str]| keys.iter().filter_map(|key| input[*key].as_str()).collect::<Vec<_>>();
        let folder = field(&["workdir", "dir_path", "directory"])
            .first()
            .map_or(folder.into(), |dir| folder.join(dir));
        let paths = field(&["file_path", "notebook_path", "absolute_path", "path"]);
        let text = match (&input["command"], input) {
            (Value::Array(words), _) => {
                let words = words.iter().filter_map(Value::as_str).map(counterfoil_model::text::shell_word);
                words.collect::<Vec<_>>().join(" ")
            }
            (_, Value::String(text)) => text.clone(),
            _ => field(&["command", "cmd", "input", "patch"]).concat(),
        };
        let deed = match name {
            "apply_patch" => Deed::editing(&folder, &patched(&text)),
            "Bash" | "Monitor" | "shell" | "shell_command" | "local_shell" | "exec_command"
            | "run_shell_command" => {
                let patch = if text.contains("apply_patch") { patched(&text) } else { Vec::new() };
                return Deed::running(&folder, &text).and(Deed::editing(&folder, &patch));
            }
            // Other servers' tools that write files are named much like the hosts' own.
            _ if ["write", "edit", "replace"].iter().any(|verb| name.to_lowercase().contains(verb)) => {
                Deed::editing(&folder, &paths)
            }
            "Grep" | "grep_search" | "search_file_content" if paths.is_empty() => {
                Deed::reading(&folder, &["."])
            }
            _ => Deed::reading(&folder, &paths),
        };
        // In Gemini's name for an MCP tool, nothing shows where the server's name ends.
        let name = match ["server_name", "tool_name"].map(|key| self.mcp_context[key].as_str()) {
            [Some(server), Some(tool)] => format!("mcp__{server}__{tool}"),
            _ => name.into(),
        };
        deed.by(ToolCall { name, arguments: input.clone() })
    }
}

/// The files that a patch in Codex's format touches.
fn patched(patch: &str) -> Vec<&str> {
    let marks = ["*** Add File:", "*** Update File:", "*** Move to:", "*** Delete File:"];
    patch
        .lines()
        .filter_map(|line| marks.iter().find_map(|mark| line.trim_start().strip_prefix(mark)))
        .map(str::trim)
        .collect()
}
