//! The part of a hook that needs a ledger: the agent's name, its mail, guards and alarms.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use counterfoil_audit::AuditFinding;
use counterfoil_core::alarms::{Freshness, LONG_COMMAND};
use counterfoil_core::{alarms, status, sync};
use counterfoil_hosts::hook::{HookDecision, HookEvent};
use counterfoil_ledger::Session;
use counterfoil_local::{Silent, StateKind};
use counterfoil_model::alarm::{Alarm, AlarmCode};
use counterfoil_model::error::{ErrorCode, Result};
use counterfoil_model::id::Id;
use counterfoil_model::log::OrLog;
use counterfoil_model::order::{Order, OrderState};
use counterfoil_model::team::MemberName;
use counterfoil_model::text::{one_line, shell_word};
use counterfoil_sandbox::process::Job;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::call::HookCall;
use crate::enrol::enrol_worktree;
use crate::guard::{self, Denial, ToolEffects};
use crate::response::Response;

/// How many new items are read, and how many of them are listed.
const MAX_ITEMS: usize = 200;
const MAX_LISTED: usize = 5;
/// Hooks come in bursts, and one update of the status page serves a whole burst.
const STATUS_INTERVAL: Duration = Duration::from_millis(500);

/// What a conversation has been told about the ledger.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Announced {
    position: i64,
    fresh: BTreeSet<Id>,
}

/// The saved form of [`Announced`], before and after this call.
pub(crate) type AnnouncedUpdate = (Vec<u8>, Vec<u8>);

pub(crate) struct TeamSession<'a> {
    call: &'a HookCall,
    session: Session,
    agent: Option<MemberName>,
}

impl<'a> TeamSession<'a> {
    /// None where there is no ledger, which is not an error.
    pub fn open(call: &'a HookCall, response: &mut Response) -> Option<Self> {
        use ErrorCode::{BadFolder, NoHome, NoLedger, NoRepository};
        let opened = sync::start_session(&call.ledger.dir, call.ledger.caller.clone(), Rc::new(Silent));
        let session = match opened {
            Err(error) if matches!(error.code, NoLedger | NoRepository | BadFolder | NoHome) => return None,
            opened => response.or_warn(opened)?,
        };
        let is_start = call.event == HookEvent::SessionStart;
        let mut agent =
            if is_start { response.or_warn(session.maybe_actor())? } else { session.known_actor() };
        if agent.is_none() && is_start && session.team().is_ok_and(|team| team.policy.auto_enrol()) {
            agent = response.or_warn(enrol_worktree(&session, call.host.name));
        }
        Some(Self { call, session, agent: agent.map(|member| member.name) })
    }

    pub fn check_tool_call(&self, effects: &ToolEffects) -> Result<Option<Denial>> {
        // An error would let the call through, so a damaged index is rebuilt at once.
        let denial = match guard::check_with_ledger(&self.session, effects) {
            Err(error) if error.code == ErrorCode::IndexCorrupt => {
                self.session.refresh().and_then(|()| guard::check_with_ledger(&self.session, effects))
            }
            denial => denial,
        }?;
        if let Some(agent) = self.agent.as_ref().filter(|_| denial.is_none() && effects.runs_work()) {
            self.session.local.touch(StateKind::Command, agent);
        }
        Ok(denial)
    }

    pub fn raise_fabrication(&self, finding: &AuditFinding, transcript: &Path) -> Result<()> {
        let (who, now) =
            (&self.agent.clone().unwrap_or_else(|| self.call.host.name.into()), Timestamp::now());
        let (claim, path) = (one_line(&finding.claim, 100), shell_word(&transcript.to_string_lossy()));
        let message = format!("{who} would not retract a {}: \"{claim}\"", finding.kind);
        let hint = format!("foil audit {path}; undo what was based on it, then foil ack");
        let alarm = Alarm::new(AlarmCode::Fabrication, who, &now.to_string(), now).waiting_on(who);
        alarms::raise(&self.session, alarm.with_message(message, hint))
    }

    /// A clause for each order that the agent has yet to finish.
    pub fn unfinished_orders(&self) -> Result<Vec<String>> {
        let orders =
            self.agent.as_ref().map_or(Ok(Vec::new()), |agent| self.session.orders_with_worker(agent))?;
        let clause = |order: &Order| match order.state {
            OrderState::Rejected => format!("order {} is rejected", order.id),
            _ => format!("order {} is not submitted", order.id),
        };
        Ok(orders.iter().map(clause).collect())
    }

    /// What every event ends with: news for the agent, a sync if one is due, and a fresh status page.
    pub fn finish_event(&self, response: &mut Response, update: &mut Option<AnnouncedUpdate>) -> Result<()> {
        let call = self.call;
        if let Some(agent) = self.agent.as_ref().filter(|_| call.event != HookEvent::BeforeTool) {
            self.record_command_end(agent);
        }
        let accepts_context = match call.event {
            HookEvent::SessionStart | HookEvent::Prompt | HookEvent::AfterTool => true,
            HookEvent::BeforeTool => {
                call.host.hooks.accepts_context_before_tool && response.decision.is_none()
            }
            HookEvent::Stop | HookEvent::SubagentStop | HookEvent::Other => false,
        };
        // Mail is for the main agent. Announcing it to a subagent would use the announcement up.
        if accepts_context && !call.input.is_from_subagent() {
            let news = self.news(update)?;
            let is_start = call.event == HookEvent::SessionStart;
            let context = if is_start { Some((call.views.primer)(&self.session)?) } else { news };
            response.decision = context.map(HookDecision::Context);
        }
        if sync::should_start_in_background(&self.session) {
            self.spawn("sync");
        }
        self.refresh_status()
    }

    fn record_command_end(&self, agent: &MemberName) {
        let local = &self.session.local;
        let Some(start) = local.last(StateKind::Command, agent) else { return };
        if start + LONG_COMMAND <= Timestamp::now() {
            local.touch(StateKind::LongCommand, agent);
        }
        std::fs::remove_file(local.path(StateKind::Command, agent)).or_log("record the end of a command");
    }

    fn refresh_status(&self) -> Result<()> {
        let session = &self.session;
        let (now, last) = (Timestamp::now(), session.local.last(StateKind::Notes, "status"));
        if session.has_written() || !last.is_some_and(|last| (last..last + STATUS_INTERVAL).contains(&now)) {
            session.local.touch(StateKind::Notes, "status");
            status::publish(session, Freshness::Recent)?;
        }
        Ok(())
    }

    /// Starts a foil command in the background. Hooks run outside the host's sandbox, where the gate can start
    /// its own, and the remote can be reached.
    fn spawn(&self, command: &str) {
        let Some(foil) = std::env::current_exe().or_log("find this program") else { return };
        let job = Job::new(foil, &self.session.paths.dir).arg(command).envs(std::env::vars_os());
        job.spawn_detached().or_log("start a background command");
    }

    /// What has arrived or changed since the last announcement. Announced mail still wakes `foil wait`.
    fn news(&self, update: &mut Option<AnnouncedUpdate>) -> Result<Option<String>> {
        let Some(agent) = self.agent.as_ref() else { return Ok(None) };
        let (ledger, saved) = (&self.session, self.call.state.load("told"));
        let announced: Announced = serde_json::from_slice(&saved).unwrap_or_default();
        let position = ledger.index().head()?.position;
        if position == announced.position {
            return Ok(None);
        }
        let mut items = ledger.index().fresh(agent, MAX_ITEMS)?;
        let fresh = items.iter().map(|item| item.id().clone()).collect();
        items.retain(|item| !announced.fresh.contains(item.id()));
        let since = if announced.position == 0 { position } else { announced.position };
        for (id, _) in ledger.index().news(agent, agent, since)?.into_iter().take(MAX_ITEMS) {
            items.extend(Some(ledger.item(&id)?).filter(|item| !item.is_fresh()));
        }
        // An order that was submitted from inside a host's sandbox has had no gate run on it.
        let submitted = ledger.index().orders_in(OrderState::Submitted, MAX_ITEMS)?;
        let needs_gate = submitted.iter().any(|order| {
            order.worker() == Some(agent) && !ledger.local.is_busy(StateKind::Gate, order.id.as_str())
        });
        if needs_gate {
            self.spawn("gate");
        }
        *update = Some((saved, serde_json::to_vec(&Announced { position, fresh })?));
        let lines: String =
            items.iter().take(MAX_LISTED).map(|item| (self.call.views.item)(item) + "\n").collect();
        let (count, plural) = (items.len(), if items.len() == 1 { "" } else { "s" });
        let heading =
            format!("Counterfoil has {count} new item{plural} for {agent} (foil read ID, foil inbox):");
        Ok((count > 0).then(|| format!("{heading}\n{lines}")))
    }
}
