//! Gives a worktree the agent that its hooks act as.

use std::fs;

use counterfoil_core::members;
use counterfoil_ledger::Session;
use counterfoil_local::StateKind;
use counterfoil_local::io_error::IoContext;
use counterfoil_local::paths::EXCEPT_AT_TERMINAL;
use counterfoil_model::error::Result;
use counterfoil_model::id::sha256;
use counterfoil_model::team::{Member, Role};

/// Binds this worktree to an agent, except for a person at a terminal.
pub fn name_worktree(session: &Session, name: &str) -> Result<()> {
    let (member, file) = (members::bind(session, Some(name))?, session.paths.here.binding_file());
    member.map_or(Ok(()), |member| {
        fs::write(&file, format!("{}{EXCEPT_AT_TERMINAL}", member.name)).at("write", &file)
    })
}

/// Gives this worktree a new agent of its own, named after the host and the folder.
pub fn enrol_worktree(session: &Session, host: &str) -> Result<Member> {
    let _lock = session.local.begin(StateKind::Lock, "enrol")?;
    session.refresh()?;
    let (team, here) = (session.team()?, &session.paths.here);
    if let Some(member) = here.bound_agent().and_then(|name| team.member(&name)) {
        return Ok(member.clone());
    }
    let folder = here.root.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words: Vec<&str> =
        folder.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut stem = [&[host][..], if *here == session.paths.main() { &[] } else { &words }].concat().join("-");
    stem.truncate(32);
    let stem = stem.trim_end_matches('-');
    let mut names = (1..).map(|n| if n == 1 { stem.into() } else { format!("{stem}-{n}") });
    let name = names.find(|name| team.member(name).is_none()).unwrap_or_else(|| sha256(stem.as_bytes()));
    let member = members::enrol(session, &name, Role::Agent, None)?;
    name_worktree(session, &member.name).map(|()| member)
}
