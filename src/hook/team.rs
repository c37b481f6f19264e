//! The part of a hook that needs a ledger: a name, mail, guards and alarms.

use std::path::Path;
use std::rc::Rc;

use counterfoil_audit::Finding;
use counterfoil_core::{alarms, sync};
use counterfoil_hooks::{Deed, Denial, Told};
use counterfoil_ledger::Session;
use counterfoil_local::Silent;
use counterfoil_model::alarm::{Alarm, AlarmCode};
use counterfoil_model::error::{ErrorCode, Result};
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::MemberName;
use counterfoil_model::text::{one_line, shell_word};
use counterfoil_sandbox::process::Job;
use jiff::Timestamp;

use super::Call;
use super::answer::Answer;
use super::event::Moment;
use crate::commands::prime::primer;
use crate::host::Host;
use crate::view;

const ANNOUNCED: usize = 5;

pub struct Team<'a> {
    call: &'a Call<'a>,
    session: Session,
    agent: Option<MemberName>,
}

impl<'a> Team<'a> {
    /// None where there is no ledger, which is no fault.
    pub fn join(call: &'a Call, answer: &mut Answer) -> Option<Self> {
        let session =
            match sync::start_session(&call.witness.dir, call.witness.caller.clone(), Rc::new(Silent)) {
                Err(error)
                    if matches!(
                        error.code,
                        ErrorCode::NoLedger
                            | ErrorCode::NoRepository
                            | ErrorCode::BadFolder
                            | ErrorCode::NoHome
                    ) =>
                {
                    return None;
                }
                opened => answer.note(opened)?,
            };
        let is_start = call.event.moment() == Moment::Start;
        let mut agent = if is_start { answer.note(session.maybe_actor())? } else { session.known_actor() };
        if agent.is_none() && is_start && session.team().is_ok_and(|team| team.policy.auto_enrol()) {
            agent = answer.note(counterfoil_hooks::enrol_worktree(&session, call.host.name()));
        }
        Some(Self { call, session, agent: agent.map(|member| member.name) })
    }

    pub fn permit(&self, deed: &Deed) -> Result<Option<Denial>> {
        // An error would let the call through, so a damaged index is rebuilt at once.
        let denial = match counterfoil_hooks::permit(&self.session, deed) {
            Err(error) if error.code == ErrorCode::IndexCorrupt => {
                self.session.refresh().and_then(|()| counterfoil_hooks::permit(&self.session, deed))
            }
            denial => denial,
        }?;
        if let Some(agent) = self.agent.as_ref().filter(|_| denial.is_none() && deed.runs_work()) {
            counterfoil_hooks::note_command(&self.session, agent, true);
        }
        Ok(denial)
    }

    pub fn raise_fabrication(&self, standing: &[Finding], transcript: &Path) -> Result<()> {
        let Some(first) = standing.first() else { return Ok(()) };
        let (who, now) =
            (&self.agent.clone().unwrap_or_else(|| self.call.host.name().into()), Timestamp::now());
        let alarm =
            Alarm::new(AlarmCode::Fabrication, who, &now.to_string(), now).waiting_on(who).with_message(
                format!("{who} would not retract a {}: \"{}\"", first.kind, one_line(&first.claim, 100)),
                format!(
                    "foil audit {}; undo what rested on it, then foil ack",
                    shell_word(&transcript.to_string_lossy())
                ),
            );
        alarms::raise(&self.session, alarm)
    }

    /// A clause for each order that is still the agent's to finish.
    pub fn unfinished_orders(&self) -> Result<Vec<String>> {
        let orders =
            self.agent.as_ref().map_or(Ok(Vec::new()), |agent| self.session.orders_with_worker(agent))?;
        let clause = |order: &Order| match order.state {
            OrderState::Rejected => format!("order {} is rejected", order.id),
            _ => format!("order {} is not submitted", order.id),
        };
        Ok(orders.iter().map(clause).collect())
    }

    /// What every event ends with: news for the agent, and a fresh status page.
    pub fn keep_up(&self, answer: &mut Answer) -> Result<()> {
        let (event, moment) = (self.call.event, self.call.event.moment());
        if let Some(agent) = self.agent.as_ref().filter(|_| moment != Moment::BeforeTool) {
            counterfoil_hooks::note_command(&self.session, agent, false);
        }
        let can_speak = match moment {
            Moment::Start | Moment::Prompt | Moment::AfterTool => true,
            Moment::BeforeTool => self.call.host == Host::Claude && answer.deny.is_none(),
            Moment::Stop | Moment::Other => false,
        };
        // Mail is for the lead. A helper that heard of it would use the notice up.
        if can_speak && !event.is_helpers() {
            let news = self.news()?;
            answer.context = if moment == Moment::Start { Some(primer(&self.session)?.text) } else { news };
        }
        if sync::is_owed_a_sync(&self.session) {
            self.start("sync");
        }
        counterfoil_hooks::keep_status_fresh(&self.session)
    }

    /// Hooks run outside the host's sandbox, where the gate has room to work and the remote is in reach.
    fn start(&self, command: &str) {
        let job = |session| Job::new(session, &self.session.paths.dir).arg(command).envs(std::env::vars_os());
        let _ = std::env::current_exe().map(|session| job(session).spawn_detached());
    }

    fn news(&self) -> Result<Option<String>> {
        let Some(agent) = &self.agent else { return Ok(None) };
        let saved = self.call.memory.load("told");
        let mut told: Told = serde_json::from_slice(&saved).unwrap_or_default();
        let briefing = counterfoil_hooks::brief(&self.session, agent, &mut told)?;
        self.call.told.set(Some((saved, serde_json::to_vec(&told)?)));
        if briefing.needs_gate {
            self.start("gate");
        }
        let lines: String =
            briefing.news.iter().take(ANNOUNCED).map(|item| view::item_line(item) + "\n").collect();
        let count = view::count(briefing.news.len(), "new item");
        Ok((!lines.is_empty())
            .then(|| format!("Counterfoil has {count} for {agent} (foil read ID, foil inbox):\n{lines}")))
    }
}
