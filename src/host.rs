//! The agent CLIs that run hooks, and where each keeps its settings.

use std::fmt;
use std::path::{Path, PathBuf};

use counterfoil_audit::Homes;
use counterfoil_local::RepoPaths;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Host {
    Claude,
    Codex,
    Gemini,
}

impl Host {
    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Gemini];

    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }

    pub fn user_folder(self) -> PathBuf {
        let Homes { claude, codex, gemini } = homes();
        match self {
            Self::Claude => claude,
            Self::Codex => codex,
            Self::Gemini => gemini,
        }
    }

    pub fn project_folder(self, root: &Path) -> PathBuf {
        root.join(format!(".{self}"))
    }

    /// The files in such a folder that can hold hooks or switch them off. Ours go in the first.
    pub fn settings(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["settings.json", "settings.local.json"],
            Self::Codex => &["hooks.json", "config.toml"],
            Self::Gemini => &["settings.json"],
        }
    }

    pub fn stop_event(self) -> &'static str {
        if self == Self::Gemini { "AfterAgent" } else { "Stop" }
    }

    pub fn prompt_event(self) -> &'static str {
        if self == Self::Gemini { "BeforeAgent" } else { "UserPromptSubmit" }
    }

    /// The unit of a hook's `timeout`.
    pub fn timeout_unit_ms(self) -> u64 {
        if self == Self::Gemini { 1 } else { 1000 }
    }

    pub fn tool_event(self) -> &'static str {
        if self == Self::Gemini { "BeforeTool" } else { "PreToolUse" }
    }

    /// The events that `setup` hooks.
    pub fn events(self, stop_only: bool) -> &'static [&'static str] {
        const SHARED: &[&str] = &[
            "Stop",
            "SubagentStop",
            "SessionStart",
            "UserPromptSubmit",
            "PreToolUse",
            "PostToolUse",
            "PostToolUseFailure",
        ];
        match (self, stop_only) {
            (Self::Gemini, true) => &["AfterAgent"],
            (Self::Gemini, false) => {
                &["AfterAgent", "SessionStart", "BeforeAgent", "BeforeTool", "AfterTool"]
            }
            (_, true) => &SHARED[..2],
            (Self::Codex, false) => &SHARED[..6],
            (Self::Claude, false) => SHARED,
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

pub fn homes() -> Homes {
    let named = |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    let usual = Homes::under(&std::env::home_dir().unwrap_or_else(|| "/".into()));
    Homes {
        claude: named("CLAUDE_CONFIG_DIR").unwrap_or(usual.claude),
        codex: named("CODEX_HOME").unwrap_or(usual.codex),
        gemini: named("GEMINI_CLI_HOME").map_or(usual.gemini, |home| home.join(".gemini")),
    }
}

/// The checkout that holds `dir`, or `dir` itself where there is no git.
pub fn project_root(dir: &Path) -> PathBuf {
    let plain = || dir.canonicalize().unwrap_or_else(|_| dir.into());
    RepoPaths::find(dir).map_or_else(|_| plain(), |site| site.here.root)
}
