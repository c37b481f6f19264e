//! What the caller of `foil setup` is allowed to do.

use std::path::{Path, PathBuf};

use counterfoil_core::{members, sync};
use counterfoil_hosts::Host;
use counterfoil_ledger::Session;
use counterfoil_local::Caller;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::policy;
use counterfoil_model::team::{MemberName, Role};

use crate::enrol::{enrol_worktree, name_worktree};
use crate::setup::{self, SetupPlan};

/// An agent may not remove the hooks that watch it.
pub fn remove_hooks(host: &Host, project: Option<&Path>, caller: &Caller) -> Result<Vec<PathBuf>> {
    if let Some(marker) = caller.host {
        let message =
            format!("only a person can remove the hooks, and this is an agent's host ({marker} is set)");
        return Err(Error::new(ErrorCode::OperatorOnly, message));
    }
    setup::apply(host, project, &SetupPlan::default())
}

/// Gives this worktree the agent called `name`, or a new one, if the caller is allowed to.
pub fn assign_agent(
    session: &Session,
    host: &str,
    name: Option<&str>,
    warnings: &mut Vec<String>,
) -> Result<Option<MemberName>> {
    let (team, bound) = (session.team()?, session.paths.here.bound_agent());
    let is_operator = session.known_actor().is_some_and(|member| member.role == Role::Operator);
    // As an agent's host would enrol: with the gate's key, and only if policy allows it.
    let by_policy = || {
        let caller = Caller { host: Some("foil setup"), ..Caller::default() };
        sync::start_session(&session.paths.dir, caller, session.console.clone())
    };
    let is_open = team.policy.auto_enrol();
    if let Some(typed) = name {
        let name = match team.find(typed) {
            Ok(member) => member.name.clone(),
            Err(_) if is_open && !is_operator => {
                members::enrol(&by_policy()?, typed, Role::Agent, None)?.name
            }
            Err(_) if is_operator || session.caller.host.is_some() => {
                members::enrol(session, typed, Role::Agent, None)?.name
            }
            Err(unknown) => return Err(unknown.into()),
        };
        return name_worktree(session, &name).map(|()| Some(name));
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
        warnings.push("policy auto-enrol is now on, so that each worktree gets an agent of its own".into());
    }
    Ok(Some(enrol_worktree(&by_policy()?, host)?.name))
}
