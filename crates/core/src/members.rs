//! Changing the roster and the policy, and binding a worktree to an agent.

use std::fs;
use std::path::Path;

use counterfoil_ledger::keys::OwnKey;
use counterfoil_ledger::{Delivery, Ledger, Session, append, keys, ledger};
use counterfoil_local::io_error::IoContext;
use counterfoil_local::user_file;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::event::Action;
use counterfoil_model::policy;
use counterfoil_model::team::{self, Member, MemberName, Role};
use serde::Serialize;
use serde_json::{Value, json};

/// How well the operator's key is kept from agents.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum KeyProtection {
    Open,
    Guarded,
}

impl KeyProtection {
    /// What it stops, and what it does not.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Open => {
                "open: stops confabulation and mistakes, but not a process that sets out to read a key file"
            }
            Self::Guarded => {
                "guarded: no agent can act as the operator without the passphrase or the ssh-agent"
            }
        }
    }
}

pub fn key_protection(ledger: &Ledger) -> Result<KeyProtection> {
    Ok(if ledger.team()?.in_role(Role::Operator).all(|member| member.guarded) {
        KeyProtection::Guarded
    } else {
        KeyProtection::Open
    })
}

pub fn last_seen(ledger: &Ledger, member: &Member) -> Option<jiff::Timestamp> {
    ledger.local.last("beat", &member.name).max(ledger.index().last_event(&member.name).ok().flatten())
}

/// Adds an agent or a gate: with a new key kept here, or with the public half of one kept elsewhere.
pub fn enrol(session: &Session, name: &str, role: Role, pubkey: Option<&str>) -> Result<Member> {
    let name = MemberName::from(name.trim().to_lowercase());
    team::check_name(&name)?;
    let given = pubkey.map(|typed| public_key(session, typed)).transpose()?;
    with_key(session, &name, given.clone(), &json!(["enrol", name, role, given]), &|key| Action::Enrol {
        member: Member::new(&name, role, key),
    })
}

/// Replaces a member's key. What the old one signed stays valid.
pub fn rotate(session: &Session, name: &str, pubkey: Option<&str>, own: Option<&Path>) -> Result<Member> {
    let team = session.team()?;
    let (old, keys) = (team.find(name)?, session.keys(&team));
    let own = own.map(|path| OwnKey::read(&session.paths.dir.join(path))).transpose()?;
    if own.is_some() && old.role != Role::Operator {
        return Err(Error::new(ErrorCode::BadKey, "only the operator keeps a key of their own")
            .hint("use --pubkey, or neither"));
    }
    if old.role == Role::Operator && own.is_none() && (old.guarded || pubkey.is_some()) {
        return Err(Error::new(
            ErrorCode::BadKey,
            "the operator's new key has to be one that can be found again",
        )
        .hint(format!("foil agent rotate {} --key PATH", old.name)));
    }
    own.as_ref().map_or(Ok(()), |own| keys.adopt(&old.name, own))?;
    let given = pubkey
        .map(|typed| public_key(session, typed))
        .transpose()?
        .or(own.as_ref().map(|own| own.public.clone()));
    let guarded = own.is_some_and(|own| own.guarded);
    let new = with_key(session, &old.name, given.clone(), &json!(["rotate", old.name, given]), &|key| {
        Action::Rotate { name: old.name.clone(), key, guarded }
    })?;
    if new.key != old.key {
        keys.discard(&old.name, &old.key);
    }
    Ok(new)
}

/// Records an act that needs a key, making one if none is given and dropping it if it goes unused.
fn with_key(
    session: &Session,
    name: &MemberName,
    given: Option<String>,
    intent: &Value,
    act: &dyn Fn(String) -> Action,
) -> Result<Member> {
    let keys = session.keys(&session.team()?);
    let key = given.clone().map_or_else(|| keys.generate(name), Ok)?;
    let written =
        append::append_or_request(session, intent, &|_| Ok(act(key.clone()))).and_then(Delivery::recorded);
    let member = session.team()?.member(name).cloned();
    // After a failure of the disk it is unclear whether the event stands, and a key is never risked.
    let may_be_needed = written.as_ref().is_err_and(|error| {
        matches!(error.code, ErrorCode::NeedsOperator | ErrorCode::Io | ErrorCode::Unconfirmed)
    });
    if given.is_none() && !may_be_needed && member.as_ref().is_none_or(|member| member.key != key) {
        keys.discard(name, &key);
    }
    written.and_then(|_| member.ok_or_else(ledger::index_mismatch))
}

fn public_key(ledger: &Ledger, typed: &str) -> Result<String> {
    let path = ledger.paths.dir.join(typed);
    match user_file::text(&path) {
        Ok(text) => keys::normalize(&text),
        Err(error) if path.exists() => {
            Err(Error::new(ErrorCode::BadKey, format!("cannot read {typed}: {error}")))
        }
        Err(_) => keys::normalize(typed),
    }
}

pub fn revoke(session: &Session, name: &str) -> Result<Member> {
    let name = session.team()?.find(name)?.name.clone();
    append::append_or_request(session, &json!(["revoke", name]), &|_| {
        Ok(Action::Revoke { name: name.clone() })
    })?
    .recorded()?;
    Ok(session.team()?.find(&name)?.clone())
}

/// Makes commands that run in this worktree act as an agent, or with None as nobody.
pub fn bind(session: &Session, name: Option<&str>) -> Result<Option<Member>> {
    let (team, file) = (session.team()?, session.paths.here.binding_file());
    let member = name.map(|name| team.recipient(name)).transpose()?;
    let pinned = session.caller.pinned.as_deref().map(|name| team.find(name)).transpose()?;
    member
        .filter(|member| member.role == Role::Agent)
        .and_then(|agent| session.key_elsewhere(agent))
        .map_or(Ok(()), Err)?;
    match member {
        Some(Member { role: Role::Operator, .. }) => {
            return Err(Error::new(ErrorCode::NotYou, "a worktree can be bound only to an agent")
                .hint("the operator is recognised at a terminal, and scripts use --as"));
        }
        Some(other) if pinned.is_some_and(|pinned| pinned != other) => {
            return Err(Error::new(
                ErrorCode::NotYou,
                format!("FOIL_AGENT says that you are not {}", other.name),
            ));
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
    let exists = |under: &str| session.paths.resolve(&format!("refs/{under}/{value}")).is_some();
    if *setting == policy::TARGET
        && session.paths.head().1.is_some()
        && !exists("heads")
        && !exists("remotes/origin")
    {
        return Err(Error::new(ErrorCode::NoTarget, format!("there is no branch {value} to land on"))
            .hint("git branch lists them"));
    }
    append::append_or_request(session, &json!(["policy", key, value]), &|_| {
        Ok(Action::Policy { key: key.clone(), value: value.clone() })
    })?
    .recorded()?;
    Ok((key, value))
}

pub fn holds_operator(ledger: &Ledger) -> bool {
    ledger.team().is_ok_and(|team| team.in_role(Role::Operator).any(|member| ledger.holds_key(member)))
}
