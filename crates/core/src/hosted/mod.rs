//! What core does for an agent that runs inside a host with hooks: naming it, telling it of mail,
//! guarding its tool calls, and testifying about what it says.

mod approvals;
mod guard;
mod losses;
mod others;
mod sealed;
mod testimony;

use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use counterfoil_model::id::{Id, sha256};
use counterfoil_model::item::Item;
use counterfoil_model::order::State;
use counterfoil_model::team::{Member, Role};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::approvals::ToolCall;
pub use self::guard::{Deed, Denial};
pub use self::testimony::{Said, Testimony};
use crate::alarms::{Clock, Look};
use crate::error::{At, Result};
use crate::session::Foil;
use crate::site::SPARES_TERMINALS;

const MOST: usize = 200;
const BURST: Duration = Duration::from_millis(500);
/// A command that runs for longer is taken for a build or a test run.
const LONG: Duration = Duration::from_secs(10);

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

impl Foil {
    /// Binds this worktree to an agent, except for a person at a terminal.
    pub fn name_worktree(&self, name: &str) -> Result<()> {
        let (member, file) = (self.bind(Some(name))?, self.site.here.binding_file());
        member.map_or(Ok(()), |member| {
            fs::write(&file, format!("{}{SPARES_TERMINALS}", member.name)).at("write", &file)
        })
    }

    /// Gives this worktree a new agent of its own, named after the host and the folder.
    pub fn enrol_worktree(&self, host: &str) -> Result<Member> {
        let _alone = self.live.begin("lock", "enrol")?;
        self.refresh()?;
        let (team, here) = (self.team()?, &self.site.here);
        if let Some(member) = here.bound_agent().and_then(|name| team.member(&name)) {
            return Ok(member.clone());
        }
        let folder = here.root.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let words: Vec<&str> =
            folder.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let mut stem = [&[host][..], if *here == self.site.main() { &[] } else { &words }].concat().join("-");
        stem.truncate(32);
        let stem = stem.trim_end_matches('-');
        let mut names = (1..).map(|n| if n == 1 { stem.into() } else { format!("{stem}-{n}") });
        let name = names.find(|name| team.member(name).is_none()).unwrap_or_else(|| sha256(stem.as_bytes()));
        let member = self.enrol(&name, Role::Agent, None)?;
        self.name_worktree(&member.name).map(|()| member)
    }

    /// It leaves `wait` as it was: an agent that is told of mail is still woken by it.
    pub fn brief(&self, agent: &str, told: &mut Told) -> Result<Briefing> {
        let position = self.index().head()?.position;
        if position == told.position {
            return Ok(Briefing::default());
        }
        let mut news = self.index().fresh(agent, MOST)?;
        let fresh = news.iter().map(|item| item.id().clone()).collect();
        news.retain(|item| !told.fresh.contains(item.id()));
        let since = if told.position == 0 { position } else { told.position };
        for (id, _) in self.index().news(agent, agent, since)?.into_iter().take(MOST) {
            news.extend(Some(self.item(&id)?).filter(|item| !item.is_fresh()));
        }
        *told = Told { position, fresh };
        let submitted = self.index().orders_in(State::Submitted, MOST)?;
        let needs_gate = submitted
            .iter()
            .any(|order| order.worker() == Some(agent) && !self.live.is_busy("gate", order.id.as_str()));
        Ok(Briefing { news, needs_gate })
    }

    /// Brings STATUS.md up to date. Hooks come in bursts, and one look at the alarms serves a whole burst.
    pub fn keep_status_fresh(&self) -> Result<()> {
        let (now, last) = (Timestamp::now(), self.live.last("notes", "status"));
        if self.has_written() || !last.is_some_and(|last| (last..last + BURST).contains(&now)) {
            self.live.touch("notes", "status");
            self.publish_status(Look::Recent)?;
        }
        Ok(())
    }

    /// Notes that an agent's shell command has begun, or with `false` that none is running.
    pub fn note_command(&self, agent: &str, is_running: bool) {
        if is_running {
            return self.live.touch("command", agent);
        }
        if self.live.last("command", agent).is_some_and(|start| start + LONG <= Timestamp::now()) {
            self.live.touch("long-command", agent);
        }
        let _ = fs::remove_file(self.live.path("command", agent));
    }

    /// A long command is progress while it runs. One that never ends counts for a check's time limit.
    pub(crate) fn last_long_command(&self, agent: &str, clock: &Clock) -> Option<Timestamp> {
        let limit = self.team().ok()?.policy.duration("check-timeout");
        let running = self
            .live
            .last("command", agent)
            .map(|start| clock.correct(start))
            .map(|start| start.checked_add(limit).unwrap_or(start).min(Timestamp::now()));
        running.max(self.live.last("long-command", agent).map(|end| clock.correct(end)))
    }
}
