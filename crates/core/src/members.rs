//! Changing the team's members and policy, and binding a worktree to an agent.

use std::fs;
use std::path::Path;

use counterfoil_ledger::keys::OwnKey;
use counterfoil_ledger::{Delivery, Ledger, Session, append, keys, ledger};
use counterfoil_local::io_error::IoContext;
use counterfoil_local::{StateKind, user_file};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::Action;
use counterfoil_model::team::{Member, MemberName, Role};
use counterfoil_model::{policy, team};
use serde::Serialize;
use serde_json::{Value, json};

use crate::target;

/// How well the operator's key is protected from agents.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyProtection {
    Open,
    Guarded,
}

impl KeyProtection {
    /// What this level prevents, and what it does not.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Open => {
                "open: stops fabrication and mistakes, but not a process that deliberately reads a key file"
            }
            Self::Guarded => {
                "guarded: no agent can act as the operator without the passphrase or the ssh-agent"
            }
        }
    }
}

pub fn key_protection(ledger: &Ledger) -> Result<KeyProtection> {
    let is_guarded = ledger.team()?.in_role(Role::Operator).all(|member| member.guarded);
    Ok(if is_guarded { KeyProtection::Guarded } else { KeyProtection::Open })
}

pub fn last_seen(ledger: &Ledger, member: &Member) -> Option<jiff::Timestamp> {
    let event = ledger.index().last_event(&member.name).ok().flatten();
    ledger.local.last(StateKind::Heartbeat, &member.name).max(event)
}

/// Adds an agent or a gate, with a new local key or with the public key of one that is kept elsewhere.
pub fn enrol(session: &Session, name: &str, role: Role, pubkey: Option<&str>) -> Result<Member> {
    let name = MemberName::from(name.trim().to_lowercase());
    team::check_name(&name)?;
    let given = pubkey.map(|input| public_key(session, input)).transpose()?;
    let action = |key| Action::Enrol { member: Member::new(&name, role, key) };
    append_with_key(session, &name, given.clone(), &json!(["enrol", name, role, given]), &action)
}

/// Replaces a member's key. What the old one signed stays valid.
pub fn rotate(session: &Session, name: &str, pubkey: Option<&str>, own: Option<&Path>) -> Result<Member> {
    let team = session.team()?;
    let (old, keys) = (team.find(name)?, session.keys(&team));
    let own = own.map(|path| OwnKey::read(&session.paths.dir.join(path))).transpose()?;
    if own.is_some() && old.role != Role::Operator {
        return Err(Error::new(ErrorCode::BadKey, "only the operator can use their own key file")
            .hint("use --pubkey, or neither"));
    }
    if old.role == Role::Operator && own.is_none() && (old.guarded || pubkey.is_some()) {
        return Err(Error::new(ErrorCode::BadKey, "the operator's new key must be given as a key file")
            .hint(format!("foil agent rotate {} --key PATH", old.name)));
    }
    own.as_ref().map_or(Ok(()), |own| keys.adopt(&old.name, own))?;
    let given = pubkey.map(|input| public_key(session, input)).transpose()?;
    let given = given.or(own.as_ref().map(|own| own.public.clone()));
    let guarded = own.is_some_and(|own| own.guarded);
    let action = |key| Action::Rotate { name: old.name.clone(), key, guarded };
    let new =
        append_with_key(session, &old.name, given.clone(), &json!(["rotate", old.name, given]), &action)?;
    if new.key != old.key {
        keys.discard(&old.name, &old.key);
    }
    Ok(new)
}

/// Records an action that needs a key. If none is given, generates one and discards it if it goes unused.
fn append_with_key(
    session: &Session,
    name: &MemberName,
    given: Option<String>,
    intent: &Value,
    action: &dyn Fn(String) -> Action,
) -> Result<Member> {
    let keys = session.keys(&session.team()?);
    let key = given.clone().map_or_else(|| keys.generate(name), Ok)?;
    let written =
        append::append_or_request(session, intent, &|_| Ok(action(key.clone()))).and_then(Delivery::recorded);
    let member = session.team()?.member(name).cloned();
    // After these errors the event may still take effect, so the key must be kept.
    let may_be_needed = written.as_ref().is_err_and(|error| {
        matches!(error.code, ErrorCode::NeedsOperator | ErrorCode::Io | ErrorCode::Unconfirmed)
    });
    if given.is_none() && !may_be_needed && member.as_ref().is_none_or(|member| member.key != key) {
        keys.discard(name, &key);
    }
    written.and_then(|_| member.ok_or_else(ledger::index_mismatch))
}

fn public_key(ledger: &Ledger, input: &str) -> Result<String> {
    let path = ledger.paths.dir.join(input);
    match user_file::text(&path) {
        Ok(text) => keys::normalize(&text),
        Err(error) if path.exists() => {
            Err(Error::caused_by(ErrorCode::BadKey, format!("cannot read {input}"), error))
        }
        Err(_) => keys::normalize(input),
    }
}

pub fn revoke(session: &Session, name: &str) -> Result<Member> {
    let name = session.team()?.find(name)?.name.clone();
    let action = Action::Revoke { name: name.clone() };
    append::append_or_request(session, &json!(["revoke", name]), &|_| Ok(action.clone()))?.recorded()?;
    Ok(session.team()?.find(&name)?.clone())
}

/// Makes commands in this worktree act as an agent. None removes the binding.
pub fn bind(session: &Session, name: Option<&str>) -> Result<Option<Member>> {
    let (team, file) = (session.team()?, session.paths.here.binding_file());
    let member = name.map(|name| team.recipient(name)).transpose()?;
    let pinned = session.caller.pinned.as_deref().map(|name| team.find(name)).transpose()?;
    let agent = member.filter(|member| member.role == Role::Agent);
    if let Some(error) = agent.and_then(|agent| session.key_elsewhere(agent)) {
        return Err(error);
    }
    match member {
        Some(Member { role: Role::Operator, .. }) => {
            return Err(Error::new(ErrorCode::NotYou, "a worktree can be bound only to an agent")
                .hint("the operator is recognised at a terminal, and scripts use --as"));
        }
        Some(other) if pinned.is_some_and(|pinned| pinned != other) => {
            let message = format!("FOIL_AGENT says that you are not {}", other.name);
            return Err(Error::new(ErrorCode::NotYou, message));
        }
        Some(agent) => fs::write(&file, format!("{}\n", agent.name)).at("write", &file)?,
        None if file.exists() => fs::remove_file(&file).at("remove", &file)?,
        None => {}
    }
    Ok(member.cloned())
}

/// Returns the key and the value as they are stored.
pub fn set_policy(session: &Session, setting: &policy::Setting, value: &str) -> Result<(String, String)> {
    let (key, value) = (setting.key.to_owned(), setting.normalize(value)?);
    let paths = &session.paths;
    if *setting == policy::TARGET && paths.head().1.is_some() && target::find_branch(paths, &value).is_none()
    {
        return Err(Error::new(ErrorCode::NoTarget, format!("there is no branch {value} to land on"))
            .hint("git branch lists them"));
    }
    let action = Action::Policy { key: key.clone(), value: value.clone() };
    append::append_or_request(session, &json!(["policy", key, value]), &|_| Ok(action.clone()))?
        .recorded()?;
    Ok((key, value))
}

pub fn has_operator_key(ledger: &Ledger) -> bool {
    ledger.team().is_ok_and(|team| team.in_role(Role::Operator).any(|member| ledger.holds_key(member)))
}

pub fn has_gate_key(ledger: &Ledger) -> bool {
    ledger.team().is_ok_and(|team| team.in_role(Role::Gate).any(|gate| ledger.holds_key(gate)))
}
