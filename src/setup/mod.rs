//! Installing hooks and the MCP server in a host's settings, and taking them out again.
//!
//! Every file is planned before any is written, so one that cannot be read changes nothing.

mod codex;
mod file;
mod json;
mod probe;

use std::path::{Path, PathBuf};
use std::time::Duration;

use counterfoil_model::duration;
use counterfoil_model::error::Result;
use counterfoil_model::text::shell_word;

pub use self::codex::trust;
use self::file::Settings;
use self::json::Hook;
pub use self::probe::diagnose;
use crate::host::Host;

/// Enough for a first read of a very long transcript. A hook that proves gets this on top of its budget.
const TIMEOUT: Duration = Duration::from_secs(30);

/// What the settings should hold.
#[derive(Debug, Clone, Default)]
pub struct Wanted {
    pub events: Vec<&'static str>,
    /// The time budget for proving each turn's change.
    pub prove: Option<Duration>,
    pub has_mcp: bool,
    /// A folder that the host's sandbox has to let its agent write.
    pub ledger: Option<PathBuf>,
}

/// Brings a host's settings to what is wanted, for one project or with None for the user. Returns the
/// files that changed. Wanting nothing takes Counterfoil out.
pub fn apply(host: Host, project: Option<&Path>, wanted: &Wanted) -> Result<Vec<PathBuf>> {
    let folder = project.map_or_else(|| host.user_folder(), |root| host.project_folder(root));
    let program = program();
    let server = wanted.has_mcp.then_some(&*program);
    let mut hooks = Settings::read(folder.join(host.settings()[0]))?;
    let entries: Vec<Hook> =
        wanted.events.iter().map(|event| hook(host, &program, event, wanted.prove)).collect();
    hooks.edit(|text| json::with_hooks(text, &entries))?;
    let mut files = vec![hooks];
    match (host, project) {
        (Host::Codex, _) => files.push(Settings::read(folder.join("config.toml"))?),
        (Host::Claude, Some(root)) => files.push(Settings::read(root.join(".mcp.json"))?),
        // The user's own list of servers is in a file that Claude Code rewrites as it runs.
        (Host::Claude, None) | (Host::Gemini, _) => {}
    }
    // A server of that name that the user wrote is theirs, and is neither changed nor taken out.
    match (host, files.last_mut()) {
        (Host::Codex, Some(file)) if !codex::has_own_server(&file.original()) => {
            file.edit(|text| codex::with_server(text, server, wanted.ledger.as_deref()))?;
        }
        (Host::Codex, _) | (_, None) => {}
        (Host::Claude, _) if project.is_none() => {}
        (_, Some(file)) if json::has_own_server(&file.original()) => {}
        (_, Some(file)) => file.edit(|text| json::with_server(text, server))?,
    }
    let is_removal = wanted.events.is_empty();
    files.into_iter().filter_map(|file| file.write(is_removal).transpose()).collect()
}

/// Only a turn's two ends are told to prove, so every other call costs what it does without.
fn hook(host: Host, program: &str, event: &str, prove: Option<Duration>) -> Hook {
    let prove = prove.filter(|_| [host.stop_event(), host.prompt_event()].contains(&event));
    let flag = prove.map(|budget| format!(" --prove={}", duration::show(budget))).unwrap_or_default();
    let time = TIMEOUT + prove.filter(|_| event == host.stop_event()).unwrap_or_default();
    Hook {
        event: event.into(),
        command: format!("{} hook {host}{flag}", shell_word(program)),
        timeout: Some(time.as_secs() * 1000 / host.timeout_unit_ms()),
        matcher: None,
    }
}

/// Whether a host's settings, for one project or with None for the user, have each turn's change proved.
pub fn proves(host: Host, project: Option<&Path>) -> bool {
    let folder = project.map_or_else(|| host.user_folder(), |root| host.project_folder(root));
    let text = file::exact_text(&folder.join(host.settings()[0])).unwrap_or_default();
    json::value(&text).is_ok_and(|settings| json::ours(&settings).iter().any(|hook| hook.budget().is_some()))
}

/// `foil` if that finds this very program, which suits settings that are committed, and else its path.
fn program() -> String {
    let Ok(this) = std::env::current_exe().and_then(|path| path.canonicalize()) else { return "foil".into() };
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).find_map(|folder| folder.join("foil").canonicalize().ok());
    if found.as_ref() == Some(&this) { "foil".into() } else { this.to_string_lossy().into_owned() }
}
