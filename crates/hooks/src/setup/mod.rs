//! Installing hooks and the MCP server in a host's settings, and removing them.
//!
//! Every file is planned before any is written, so one that cannot be read changes nothing.

mod doctor;
mod file;

use std::path::{Path, PathBuf};
use std::time::Duration;

use counterfoil_hosts::Host;
use counterfoil_hosts::hook::HookEvent;
use counterfoil_hosts::hook_settings::{self, HookEntry};
use counterfoil_hosts::settings::{McpServer, parse_json};
use counterfoil_model::duration;
use counterfoil_model::error::Result;
use counterfoil_model::text::shell_word;

pub use self::doctor::diagnose;
use self::file::SettingsFile;

/// Enough for a first read of a very long transcript. A hook that proves gets this on top of its budget.
const TIMEOUT: Duration = Duration::from_secs(30);

/// What the settings should contain.
#[derive(Debug, Clone, Default)]
pub struct SetupPlan {
    pub events: Vec<&'static str>,
    /// The time budget for proving each turn's change.
    pub prove: Option<Duration>,
    pub has_mcp: bool,
    /// A folder that the host's sandbox has to let its agent write.
    pub ledger: Option<PathBuf>,
}

/// The names of the events to hook. Even with `stop_only`, proving needs to see the prompt.
pub fn events(host: &Host, stop_only: bool, prove: bool) -> Vec<&'static str> {
    let is_wanted = |event: HookEvent| !stop_only || event.is_stop() || (prove && event == HookEvent::Prompt);
    host.hooks.events.iter().filter(|(_, event)| is_wanted(*event)).map(|(name, _)| *name).collect()
}

/// Updates a host's settings, for one project or with None for the user, and returns the files that changed.
/// The default plan removes Counterfoil.
pub fn apply(host: &Host, project: Option<&Path>, plan: &SetupPlan) -> Result<Vec<PathBuf>> {
    let (folder, program) = (host.settings_folder(project), program());
    let hooks_file = folder.join(host.settings.files[0]);
    let entries: Vec<_> =
        plan.events.iter().map(|event| hook_entry(host, &program, event, plan.prove)).collect();
    let mut files = vec![SettingsFile::read(hooks_file.clone())?];
    files[0].edit(|text| hook_settings::set_hooks(text, &entries))?;
    if let Some(path) = (host.settings.mcp_file)(&folder, project) {
        if path != hooks_file {
            files.push(SettingsFile::read(path)?);
        }
        let format = &host.settings.mcp_format;
        let server = plan.has_mcp.then_some(McpServer { program: &program, ledger: plan.ledger.as_deref() });
        // A server of that name that the user wrote is neither changed nor removed.
        if let Some(file) = files.last_mut().filter(|file| !(format.has_custom_server)(&file.original())) {
            file.edit(|text| (format.set_server)(text, server))?;
        }
    }
    files.into_iter().filter_map(|file| file.write(plan.events.is_empty(), &folder).transpose()).collect()
}

/// Only the start and the end of a turn get `--prove`, so that it slows no other call.
fn hook_entry(host: &Host, program: &str, event: &str, prove: Option<Duration>) -> HookEntry {
    let prove = prove.filter(|_| {
        [host.hooks.event_name(HookEvent::Stop), host.hooks.event_name(HookEvent::Prompt)].contains(&event)
    });
    let flag = prove.map(|budget| format!(" --prove={}", duration::show(budget))).unwrap_or_default();
    let time =
        TIMEOUT + prove.filter(|_| event == host.hooks.event_name(HookEvent::Stop)).unwrap_or_default();
    HookEntry {
        event: event.into(),
        command: format!("{} hook {host}{flag}", shell_word(program)),
        timeout: Some(time.as_secs() * 1000 / host.hooks.timeout_unit.as_millis() as u64),
        matcher: None,
    }
}

/// Whether a host's settings, for one project or with None for the user, have each turn's change proved.
pub fn proves(host: &Host, project: Option<&Path>) -> bool {
    let text =
        file::exact_text(&host.settings_folder(project).join(host.settings.files[0])).unwrap_or_default();
    parse_json(&text).is_ok_and(|settings| hook_settings::our_hooks(&settings).iter().any(HookEntry::proves))
}

/// `foil` if that resolves to this program, which suits settings that are committed. Otherwise its path.
fn program() -> String {
    let Ok(this) = std::env::current_exe().and_then(|path| path.canonicalize()) else { return "foil".into() };
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).find_map(|folder| folder.join("foil").canonicalize().ok());
    if found.as_ref() == Some(&this) { "foil".into() } else { this.to_string_lossy().into_owned() }
}
