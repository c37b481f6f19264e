//! What core does for an agent that runs inside a host with hooks: naming it, telling it of mail,
//! guarding its tool calls, and testifying about what it says.
//!
//! This crate is internal to the `foil` command. Its items may change in any release.

mod approvals;
mod guard;
mod losses;
mod others;
mod sealed;
mod testimony;

use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use counterfoil_core::alarms::{Freshness, LONG};
use counterfoil_core::{members, status};
use counterfoil_ledger::{Ledger, Session};
use counterfoil_local::io_error::IoContext;
use counterfoil_local::paths::SPARES_TERMINALS;
use counterfoil_model::error::Result;
use counterfoil_model::id::{Id, sha256};
use counterfoil_model::item::Item;
use counterfoil_model::order::OrderState;
use counterfoil_model::team::{Member, MemberName, Role};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::approvals::ToolCall;
pub use self::guard::{Deed, Denial, permit};
pub use self::testimony::{Said, Testimony, testify};

const MOST: usize = 200;
const BURST: Duration = Duration::from_millis(500);

/// What one session has been told.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Told {
    position: i64,
    fresh: BTreeSet<Id>,
}

#[derive(Debug, Default)]
pub struct Briefing {
    /// What has come, or moved, since the session was last told.
    pub news: Vec<Item>,
    /// An order was submitted where no gate could judge it, as from inside a host's sandbox.
    pub needs_gate: bool,
}

/// Binds this worktree to an agent, except for a person at a terminal.
pub fn name_worktree(session: &Session, name: &str) -> Result<()> {
    let (member, file) = (members::bind(session, Some(name))?, session.paths.here.binding_file());
    member.map_or(Ok(()), |member| {
        fs::write(&file, format!("{}{SPARES_TERMINALS}", member.name)).at("write", &file)
    })
}

/// Gives this worktree a new agent of its own, named after the host and the folder.
pub fn enrol_worktree(session: &Session, host: &str) -> Result<Member> {
    let _alone = session.local.begin("lock", "enrol")?;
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

/// It leaves `wait` as it was: an agent that is told of mail is still woken by it.
pub fn brief(ledger: &Ledger, agent: &MemberName, told: &mut Told) -> Result<Briefing> {
    let position = ledger.index().head()?.position;
    if position == told.position {
        return Ok(Briefing::default());
    }
    let mut news = ledger.index().fresh(agent, MOST)?;
    let fresh = news.iter().map(|item| item.id().clone()).collect();
    news.retain(|item| !told.fresh.contains(item.id()));
    let since = if told.position == 0 { position } else { told.position };
    for (id, _) in ledger.index().news(agent, agent, since)?.into_iter().take(MOST) {
        news.extend(Some(ledger.item(&id)?).filter(|item| !item.is_fresh()));
    }
    *told = Told { position, fresh };
    let submitted = ledger.index().orders_in(OrderState::Submitted, MOST)?;
    let needs_gate = submitted
        .iter()
        .any(|order| order.worker() == Some(agent) && !ledger.local.is_busy("gate", order.id.as_str()));
    Ok(Briefing { news, needs_gate })
}

/// Brings STATUS.md up to date. Hooks come in bursts, and one look at the alarms serves a whole burst.
pub fn keep_status_fresh(session: &Session) -> Result<()> {
    let (now, last) = (Timestamp::now(), session.local.last("notes", "status"));
    if session.has_written() || !last.is_some_and(|last| (last..last + BURST).contains(&now)) {
        session.local.touch("notes", "status");
        status::publish_status(session, Freshness::Recent)?;
    }
    Ok(())
}

/// Notes that an agent's shell command has begun, or with `false` that none is running.
pub fn note_command(ledger: &Ledger, agent: &MemberName, is_running: bool) {
    if is_running {
        return ledger.local.touch("command", agent);
    }
    if ledger.local.last("command", agent).is_some_and(|start| start + LONG <= Timestamp::now()) {
        ledger.local.touch("long-command", agent);
    }
    let _ = fs::remove_file(ledger.local.path("command", agent));
}
