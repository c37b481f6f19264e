//! `foil setup`.

use std::time::Duration;

use counterfoil_core::{members, sync};
use counterfoil_hooks::setup::{self, SetupPlan};
use counterfoil_hooks::{DEFAULT_BUDGET, project_root};
use counterfoil_hosts::Host;
use counterfoil_ledger::Session;
use counterfoil_local::{Caller, RepoPaths};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::team::{MemberName, Role};
use counterfoil_model::{duration, policy};
use serde_json::json;

use crate::context::Context;
use crate::host::host_parser;
use crate::reply::Reply;
use crate::view::field;

#[derive(clap::Args)]
pub struct Setup {
    /// The agent's host
    #[arg(value_parser = host_parser())]
    host: &'static Host,
    /// For every project of yours, rather than this one
    #[arg(long)]
    global: bool,
    /// Only the hook that checks each reply
    #[arg(long, conflicts_with = "agent")]
    stop_only: bool,
    /// End each turn that changed code with `foil prove` on that change, and send back one that fails
    #[arg(long, conflicts_with = "remove")]
    prove: bool,
    /// How long that may take, up to an hour. Running out of time blocks nothing
    #[arg(long, value_name = "DURATION", requires = "prove", default_value = DEFAULT_BUDGET, value_parser = budget)]
    prove_timeout: Duration,
    /// The name that agents in this worktree act under [default: a new one]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Take the hooks and the MCP server out again
    #[arg(long, conflicts_with = "agent")]
    remove: bool,
}

fn budget(typed: &str) -> Result<Duration, String> {
    let budget = duration::parse(typed).map_err(|error| error.to_string())?;
    let is_usable = (Duration::from_secs(1)..=Duration::from_secs(3600)).contains(&budget);
    is_usable.then_some(budget).ok_or_else(|| "give from 1s to 1h".into())
}

impl Setup {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let (host, root) = (self.host, project_root(&context.dir));
        let project = Some(&*root).filter(|_| !self.global);
        if self.remove {
            if let Some(marker) = context.caller.host {
                let message = format!(
                    "only a person takes the hooks out, and this is an agent's host ({marker} is set)"
                );
                return Err(Error::new(ErrorCode::OperatorOnly, message));
            }
            let files = setup::apply(host, project, &SetupPlan::default())?;
            let deed = if files.is_empty() {
                "there was nothing of Counterfoil's in"
            } else {
                "took Counterfoil out of"
            };
            return Ok(reply(&format!("{deed} the settings of {host}"), host, &files));
        }
        let session = match context.session() {
            Err(error)
                if matches!(error.code, ErrorCode::NoLedger | ErrorCode::NoRepository)
                    && self.agent.is_none() =>
            {
                None
            }
            session => Some(session?).filter(|_| !self.stop_only),
        };
        let mut warnings = Vec::new();
        let agent = session.map(|session| self.name(context, session, &mut warnings)).transpose()?.flatten();
        let ledger = session.filter(|_| !self.global).map(|session| session.paths.store());
        let (events, prove) =
            (setup::events(host, self.stop_only, self.prove), self.prove.then_some(self.prove_timeout));
        if self.prove && !self.global && RepoPaths::find(&root).is_err() {
            warnings.push("--prove does nothing until this folder is a git repository".into());
        }
        if !self.prove && setup::proves(host, project) {
            warnings.push("turns are not proved any more; to keep that, set up again with --prove".into());
        }
        let plan = SetupPlan { events, prove, has_mcp: session.is_some(), ledger };
        let files = setup::apply(host, project, &plan)?;
        let mut reply = reply(
            &format!("{host} is set up{}", if files.is_empty() { " already" } else { "" }),
            host,
            &files,
        );
        reply.text += &field("hooks", plan.events.join(", "));
        let within = prove.map(duration::show);
        reply.text.extend(
            within.iter().map(|time| field("prove", format!("each turn's change to code, within {time}"))),
        );
        reply
            .text
            .extend(agent.as_ref().map(|name| field("agent", format!("{name}, in {}", root.display()))));
        let manual_step = host.settings.manual_mcp_step.filter(|_| self.global && plan.has_mcp);
        let next = manual_step.unwrap_or(host.settings.next_step);
        let no_ledger = session.is_none() && !self.stop_only;
        reply.text.extend(
            no_ledger.then(|| field("ledger", "none here; for mail and orders, foil init and set up again")),
        );
        if session.is_some() && project.is_some() && !files.is_empty() {
            reply.text += &field("git", "commit or ignore these files now, so that no order picks them up");
        }
        Ok(reply
            .line(format!("next: {next}"))
            .with("agent", agent)
            .with("events", plan.events)
            .with("prove", within)
            .warning(warnings))
    }

    /// Gives this worktree its agent, where that is in the caller's power.
    fn name(
        &self,
        context: &Context,
        session: &Session,
        warnings: &mut Vec<String>,
    ) -> Result<Option<MemberName>> {
        let (team, bound) = (session.team()?, session.paths.here.bound_agent());
        let is_operator = session.known_actor().is_some_and(|member| member.role == Role::Operator);
        // As an agent's host would enrol: with the gate's key, and only if policy allows it.
        let by_policy = || {
            let caller = Caller { host: Some("foil setup"), ..Caller::default() };
            sync::start_session(&context.dir, caller, context.console.clone())
        };
        let is_open = team.policy.auto_enrol();
        if let Some(typed) = &self.agent {
            let name = match team.find(typed) {
                Ok(member) => member.name.clone(),
                Err(_) if is_open && !is_operator => {
                    counterfoil_core::members::enrol(&by_policy()?, typed, Role::Agent, None)?.name
                }
                Err(_) if is_operator || context.caller.host.is_some() => {
                    members::enrol(session, typed, Role::Agent, None)?.name
                }
                Err(unknown) => return Err(unknown.into()),
            };
            return counterfoil_hooks::name_worktree(session, &name).map(|()| Some(name));
        }
        if bound.is_some() {
            return Ok(bound.map(MemberName::from));
        }
        if !is_open && !is_operator {
            let operator = team.operator();
            warnings.push(format!(
                "this worktree has no agent: pass --agent NAME, or have {operator} run this to enrol one"
            ));
            return Ok(None);
        }
        if !is_open {
            members::set_policy(session, &policy::AUTO_ENROL, "true")?;
            warnings
                .push("policy auto-enrol is now on, so that each worktree gets an agent of its own".into());
        }
        Ok(Some(counterfoil_hooks::enrol_worktree(&by_policy()?, self.host.name)?.name))
    }
}

fn reply(heading: &str, host: &Host, files: &[std::path::PathBuf]) -> Reply {
    let files: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
    let changed: String = files.iter().map(|file| field("changed", file)).collect();
    Reply::new(json!({ "host": host.name, "files": files }), format!("{heading}\n{changed}"))
}
