//! The list of hosts, and the look-ups that span all of them.
//!
//! Hosts copy each other's names for tools and events, and some run each other's hooks. So a name is looked
//! up in every host's table, whichever host it came from.

use std::path::{Path, PathBuf};

use crate::host::Host;
use crate::tool::ToolKind;
use crate::{claude, codex, gemini};

/// Every supported host, in the order in which users see them.
pub static HOSTS: &[&Host] = &[&claude::HOST, &codex::HOST, &gemini::HOST];

/// The host of that name, in any letter case.
pub fn find(name: &str) -> Option<&'static Host> {
    HOSTS.iter().copied().find(|host| host.name.eq_ignore_ascii_case(name))
}

/// Joins names for a message: "claude, codex or gemini".
pub fn alternatives(names: impl IntoIterator<Item = &'static str>) -> String {
    match Vec::from_iter(names).as_slice() {
        [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        names => names.concat(),
    }
}

/// The variables that show that a command was started by an agent.
pub fn markers() -> impl Iterator<Item = &'static str> {
    HOSTS.iter().flat_map(|host| host.markers).copied()
}

pub fn tool_kind(name: &str) -> ToolKind {
    let mut tools = HOSTS.iter().flat_map(|host| host.tools);
    tools.find(|(_, names)| names.contains(&name)).map_or(ToolKind::Other, |(kind, _)| *kind)
}

/// Where the transcripts of a session's subagents may be, given the session's own.
pub fn subagent_folders(transcript: &Path) -> impl Iterator<Item = PathBuf> {
    HOSTS.iter().filter_map(|host| Some(host.transcripts.as_ref()?.subagent_folder?(transcript)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sandbox_hides_every_hosts_folder() {
        for host in HOSTS {
            assert!(
                counterfoil_sandbox::CREDENTIALS.contains(&host.folder),
                "add {} to that list",
                host.folder
            );
        }
    }

    #[test]
    fn a_tool_or_event_name_means_the_same_in_every_host() {
        for (kind, names) in HOSTS.iter().flat_map(|host| host.tools) {
            names.iter().for_each(|name| assert_eq!(tool_kind(name), *kind, "{name}"));
        }
        let events = || HOSTS.iter().flat_map(|host| host.hooks.events);
        for (name, event) in events() {
            assert!(events().all(|other| other.0 != *name || other.1 == *event), "{name}");
        }
    }
}
