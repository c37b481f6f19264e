//! Gemini CLI.

mod engine;
mod transcript;

use std::time::Duration;

use serde_json::json;

use crate::hook::{HookEvent, HookProtocol};
use crate::host::Host;
use crate::settings::{JSON_MCP, SettingsLayout};
use crate::tool::ToolKind;

pub(crate) static HOST: Host = Host {
    name: "gemini",
    title: "Gemini CLI",
    markers: &["GEMINI_CLI"],
    folder: ".gemini",
    home_variable: "GEMINI_CLI_HOME",
    home_variable_is_parent: true,
    tools: &[
        (ToolKind::Shell, &["run_shell_command"]),
        (ToolKind::Search, &["grep_search", "search_file_content"]),
        (ToolKind::ReadOnly, &["read_file", "read_many_files", "list_directory", "glob"]),
        (ToolKind::ReadOnly, &["web_fetch", "google_web_search", "update_topic", "ask_user"]),
        (ToolKind::TodoList, &["write_todos"]),
        (ToolKind::Report, &["complete_task"]),
    ],
    settings: SettingsLayout {
        files: &["settings.json"],
        allows_comments: true,
        off_switch: Some(("/hooksConfig/enabled", false)),
        mcp_file: |folder, _| Some(folder.join("settings.json")),
        mcp_format: JSON_MCP,
        check_trust: None,
        next_step: "start gemini here and trust the folder; foil doctor proves that the hooks block",
        manual_mcp_step: None,
    },
    hooks: HookProtocol {
        events: &[
            ("AfterAgent", HookEvent::Stop),
            ("SessionStart", HookEvent::SessionStart),
            ("BeforeAgent", HookEvent::Prompt),
            ("BeforeTool", HookEvent::BeforeTool),
            ("AfterTool", HookEvent::AfterTool),
        ],
        timeout_unit: Duration::from_millis(1),
        project_variable: Some("GEMINI_PROJECT_DIR"),
        reply_field: "prompt_response",
        reply_is_whole_turn: true,
        accepts_context_before_tool: false,
        deny: |_, reason| json!({ "decision": "deny", "reason": reason }),
        subagent_transcript: None,
    },
    transcripts: Some(transcript::FORMAT),
    engine: Some(engine::SPEC),
};
