//! How to start Claude Code, Codex and Gemini CLI with nobody there to answer them.

use counterfoil_model::engine::Preset;

/// The program, and its arguments.
///
/// `is_confined` says that our sandbox works. Codex's own cannot be relied on to start inside it.
pub(super) fn command_line(preset: Preset, is_confined: bool, is_read_only: bool) -> Vec<&'static str> {
    let line = match preset {
        Preset::Claude => {
            "claude -p --output-format stream-json --verbose --permission-mode acceptEdits --allowedTools Bash"
        }
        Preset::Codex => "codex exec --json --skip-git-repo-check --sandbox",
        Preset::Gemini => "gemini --output-format json --skip-trust --approval-mode yolo",
    };
    let sandbox = match (is_confined, is_read_only) {
        (true, _) => "danger-full-access",
        (false, true) => "read-only",
        (false, false) => "workspace-write",
    };
    line.split(' ').chain((preset == Preset::Codex).then_some(sandbox)).collect()
}

/// The variable that moves the CLI's settings folder.
pub(super) fn folder_variable(preset: Preset) -> &'static str {
    match preset {
        Preset::Claude => "CLAUDE_CONFIG_DIR",
        Preset::Codex => "CODEX_HOME",
        Preset::Gemini => "GEMINI_CLI_HOME",
    }
}
