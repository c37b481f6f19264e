//! What a tool call would read, write and run.

use std::path::{Path, PathBuf};

use counterfoil_hosts::{ToolAction, ToolRequest};
use counterfoil_shell::effects::{self, ShellCall};
use serde_json::Value;

/// The extensions of scratch files, which a shell may write anywhere.
const SCRATCH: [&str; 5] = ["log", "out", "err", "tmp", "pid"];
const MAX_MATCHES: usize = 1000;

/// Its paths are absolute, with links resolved.
#[derive(Debug, Default)]
pub(crate) struct ToolEffects {
    pub edits: Vec<PathBuf>,
    pub reads: Vec<PathBuf>,
    /// For the shell, the command line and the commands in it.
    pub command: String,
    pub calls: Vec<ShellCall>,
    /// For any other tool.
    pub tool: Option<ToolCall>,
}

#[derive(Debug)]
pub(crate) struct ToolCall {
    /// For an MCP tool, `mcp__SERVER__TOOL`.
    pub name: String,
    pub arguments: Value,
}

/// Why a call may not go ahead, in words for the model.
#[derive(Debug)]
pub(crate) struct Denial(pub String);

pub(crate) fn env_variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// Resolves the links in as much of the path as exists.
pub(crate) fn resolve_links(path: &Path) -> PathBuf {
    let resolved = |known: &Path| {
        Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?).components().collect())
    };
    path.ancestors().find_map(resolved).unwrap_or_else(|| path.into())
}

/// The files that a `*` in the last part of a path matches.
fn expand_glob(path: &Path) -> Vec<PathBuf> {
    let Some(pattern) = path.file_name().and_then(|name| name.to_str()).filter(|name| name.contains('*'))
    else {
        return vec![resolve_links(path)];
    };
    let fits =
        |name: &str| effects::glob(pattern, name) && (pattern.starts_with('.') || !name.starts_with('.'));
    let entries = path.parent().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    let found = entries.filter(|entry| fits(&entry.file_name().to_string_lossy()));
    found.take(MAX_MATCHES).map(|entry| resolve_links(&entry.path())).collect()
}

pub(crate) fn asks_for_help(call: &ShellCall) -> bool {
    call.words.last().is_some_and(|word| word == "--help")
}

fn shell_calls(command: &str, folder: &Path) -> Vec<ShellCall> {
    let mut calls = effects::calls(command, folder, &env_variable);
    for call in &mut calls {
        for paths in [&mut call.writes, &mut call.sources, &mut call.removes] {
            *paths = paths.iter().flat_map(|path| expand_glob(path)).collect();
        }
        if let [folder] = &call.writes[..]
            && folder.is_dir()
            && !call.sources.is_empty()
        {
            let names = call.sources.iter().filter_map(|source| source.file_name());
            call.writes = names.map(|name| folder.join(name)).collect();
        }
    }
    calls
}

impl ToolEffects {
    pub fn of(ToolRequest { name, arguments, folder, action }: ToolRequest) -> Self {
        let resolve = |paths: Vec<String>| {
            paths.iter().map(|path| resolve_links(&effects::absolute(&folder, path))).collect()
        };
        let tool = || Some(ToolCall { name, arguments: arguments.clone() });
        match action {
            ToolAction::Run { command, patched } => Self {
                calls: shell_calls(&command, &folder),
                command,
                edits: resolve(patched),
                ..Self::default()
            },
            ToolAction::Edit(paths) => Self { edits: resolve(paths), tool: tool(), ..Self::default() },
            ToolAction::Read(paths) => Self { reads: resolve(paths), tool: tool(), ..Self::default() },
        }
    }

    /// The paths that it changes, each with whether it is removed.
    pub fn changes(&self) -> Vec<(&PathBuf, bool)> {
        let is_work = |path: &&PathBuf| {
            !path.is_dir() && !path.extension().is_some_and(|end| SCRATCH.iter().any(|s| end == *s))
        };
        let written =
            self.edits.iter().chain(self.calls.iter().flat_map(|call| &call.writes).filter(is_work));
        let removed = self.calls.iter().flat_map(|call| &call.removes);
        written.map(|path| (path, false)).chain(removed.map(|path| (path, true))).take(100).collect()
    }

    /// Whether it runs a program that may take a while, other than `sleep`.
    pub fn runs_work(&self) -> bool {
        self.calls.iter().any(|call| !call.is_understood && call.words[0] != "sleep")
    }
}
