//! Codex.

mod engine;
mod settings;
mod transcript;

use std::time::Duration;

use crate::hook::{HookEvent, HookProtocol, permission_denial};
use crate::host::Host;
use crate::settings::SettingsLayout;
use crate::tool::ToolKind;

pub(crate) static HOST: Host = Host {
    name: "codex",
    title: "Codex",
    markers: &["CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED", "CODEX_THREAD_ID", "CODEX_CI"],
    folder: ".codex",
    home_variable: "CODEX_HOME",
    home_variable_is_parent: false,
    tools: &[
        (ToolKind::Shell, &["shell", "shell_command", "local_shell", "exec_command"]),
        (ToolKind::Patch, &["apply_patch"]),
        (ToolKind::ReadOnly, &["view_image", "wait", "sleep", "request_user_input"]),
        (ToolKind::ReadOnly, &["collaborationwait_agent", "list_agents"]),
        (ToolKind::TodoList, &["update_plan"]),
        (ToolKind::Wait, &["wait_agent"]),
        (ToolKind::Message, &["send_message", "send_input", "followup_task"]),
    ],
    settings: SettingsLayout {
        files: &["hooks.json", "config.toml"],
        allows_comments: false,
        off_switch: None,
        mcp_file: |folder, _| Some(folder.join("config.toml")),
        mcp_format: settings::MCP,
        check_trust: Some(settings::check_trust),
        next_step: "start codex here, trust the project, and trust the hooks under /hooks; then foil doctor",
        manual_mcp_step: None,
    },
    hooks: HookProtocol {
        events: &[
            ("Stop", HookEvent::Stop),
            ("SubagentStop", HookEvent::SubagentStop),
            ("SessionStart", HookEvent::SessionStart),
            ("UserPromptSubmit", HookEvent::Prompt),
            ("PreToolUse", HookEvent::BeforeTool),
            ("PostToolUse", HookEvent::AfterTool),
        ],
        timeout_unit: Duration::from_secs(1),
        project_variable: None,
        reply_field: "last_assistant_message",
        reply_is_whole_turn: false,
        accepts_context_before_tool: false,
        deny: permission_denial,
        subagent_transcript: None,
    },
    transcripts: Some(transcript::FORMAT),
    engine: Some(engine::SPEC),
};
