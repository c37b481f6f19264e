//! How to start Claude Code, Codex and Gemini CLI with nobody there to answer them.

use std::ffi::OsString;
use std::path::PathBuf;

use counterfoil_model::engine::Preset;

pub(super) struct Recipe {
    /// The program, and its arguments.
    pub words: Vec<&'static str>,
    /// Those of the user's variables that it needs, and settings of its own.
    pub env: Vec<(OsString, OsString)>,
    /// Where it keeps its login, which it refreshes.
    pub login: PathBuf,
    /// What in there would make the user's own sessions run something, and so stays read-only.
    pub fixed: Vec<PathBuf>,
}

/// `is_confined` says that our sandbox works. Codex's own cannot be relied on to start inside it.
pub(super) fn recipe(preset: Preset, is_confined: bool, is_read_only: bool) -> Recipe {
    let named = |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    let home = std::env::home_dir().unwrap_or_else(|| "/".into());
    let sandbox = match (is_confined, is_read_only) {
        (true, _) => "danger-full-access",
        (false, true) => "read-only",
        (false, false) => "workspace-write",
    };
    let (line, passed, fixed) = match preset {
        Preset::Claude => (
            "claude -p --output-format stream-json --verbose --permission-mode acceptEdits --allowedTools Bash",
            "ANTHROPIC_ CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CODE_USE_ CLAUDE_CODE_DISABLE_ CLAUDE_CODE_MAX_",
            "settings.json settings.local.json CLAUDE.md hooks plugins commands agents skills local",
        ),
        Preset::Codex => (
            "codex exec --json --skip-git-repo-check --sandbox",
            "OPENAI_ CODEX_API_KEY",
            "config.toml hooks.json AGENTS.md rules prompts",
        ),
        Preset::Gemini => (
            "gemini --output-format json --skip-trust --approval-mode yolo",
            "GEMINI_API_KEY GEMINI_MODEL GOOGLE_",
            "settings.json GEMINI.md trustedFolders.json extensions commands",
        ),
    };
    let (variable, folder) = match preset {
        Preset::Claude => ("CLAUDE_CONFIG_DIR", home.join(".claude")),
        Preset::Codex => ("CODEX_HOME", home.join(".codex")),
        Preset::Gemini => ("GEMINI_CLI_HOME", home),
    };
    let folder = named(variable).unwrap_or(folder);
    let login = if preset == Preset::Gemini { folder.join(".gemini") } else { folder.clone() };
    // Left alone, Claude Code tries a dead key for three minutes.
    let mut env = vec![(variable.into(), folder.into()), ("CLAUDE_CODE_MAX_RETRIES".into(), "2".into())];
    env.truncate(if preset == Preset::Claude { 2 } else { 1 });
    let is_passed = |name: &OsString| {
        passed.split(' ').any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
    };
    env.extend(std::env::vars_os().filter(|(name, _)| is_passed(name)));
    let words = line.split(' ').chain((preset == Preset::Codex).then_some(sandbox)).collect();
    Recipe { words, env, fixed: fixed.split(' ').map(|name| login.join(name)).collect(), login }
}

/// What a file that can hold hooks says when it has none.
pub(super) fn empty_settings(file: &std::path::Path) -> Option<&'static str> {
    match file.file_name()?.to_str()? {
        "settings.json" => Some("{}\n"),
        "hooks.json" => Some("{\"hooks\": {}}\n"),
        "config.toml" => Some(""),
        _ => None,
    }
}
