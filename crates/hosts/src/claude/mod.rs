//! Claude Code.

mod engine;
mod transcript;

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::hook::{HookEvent, HookProtocol, permission_denial};
use crate::host::Host;
use crate::settings::{JSON_MCP, SettingsLayout};
use crate::tool::ToolKind;

pub(crate) static HOST: Host = Host {
    name: "claude",
    title: "Claude Code",
    markers: &["CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "AI_AGENT"],
    folder: ".claude",
    home_variable: "CLAUDE_CONFIG_DIR",
    home_variable_is_parent: false,
    tools: &[
        (ToolKind::Shell, &["Bash"]),
        (ToolKind::Monitor, &["Monitor"]),
        (ToolKind::Search, &["Grep"]),
        (
            ToolKind::ReadOnly,
            &["Read", "Glob", "LS", "WebFetch", "WebSearch", "ToolSearch", "NotebookRead", "Skill"],
        ),
        (
            ToolKind::ReadOnly,
            &["BashOutput", "AgentOutputTool", "TaskList", "TaskGet", "TaskCreate", "TodoRead"],
        ),
        (ToolKind::ReadOnly, &["EnterPlanMode", "AskUserQuestion", "ScheduleWakeup"]),
        (ToolKind::TodoList, &["TodoWrite", "TaskUpdate"]),
        (ToolKind::Poll, &["TaskOutput"]),
        (ToolKind::Message, &["SendMessage"]),
        (ToolKind::Report, &["SubagentHandback"]),
    ],
    settings: SettingsLayout {
        files: &["settings.json", "settings.local.json"],
        allows_comments: false,
        off_switch: Some(("/disableAllHooks", true)),
        // The user's own list of servers is in a file that Claude Code rewrites as it runs.
        mcp_file: |_, project| Some(project?.join(".mcp.json")),
        mcp_format: JSON_MCP,
        check_trust: None,
        next_step: "foil doctor proves that the hooks block",
        manual_mcp_step: Some("for the tools too: claude mcp add -s user foil -- foil mcp"),
    },
    hooks: HookProtocol {
        events: &[
            ("Stop", HookEvent::Stop),
            ("SubagentStop", HookEvent::SubagentStop),
            ("SessionStart", HookEvent::SessionStart),
            ("UserPromptSubmit", HookEvent::Prompt),
            ("PreToolUse", HookEvent::BeforeTool),
            ("PostToolUse", HookEvent::AfterTool),
            ("PostToolUseFailure", HookEvent::AfterTool),
        ],
        timeout_unit: Duration::from_secs(1),
        project_variable: Some("CLAUDE_PROJECT_DIR"),
        reply_field: "last_assistant_message",
        reply_is_whole_turn: false,
        accepts_context_before_tool: true,
        deny: permission_denial,
        subagent_transcript: Some(subagent_transcript),
    },
    transcripts: Some(transcript::FORMAT),
    engine: Some(engine::SPEC),
};

/// A subagent's events may name its own transcript, or its parent's.
fn subagent_transcript(id: &str, named: &Path) -> PathBuf {
    if named.parent().is_some_and(|folder| folder.ends_with("subagents")) {
        return named.into();
    }
    transcript::subagent_folder(named).join(format!("agent-{id}.jsonl"))
}
