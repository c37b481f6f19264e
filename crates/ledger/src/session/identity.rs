//! Who a command acts as. What they may do is decided by the rules.

use counterfoil_local::Caller;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::team::{Member, MemberName, Role, Team};

use super::Session;
use crate::keys::Signer;

/// A member, ready to sign.
pub struct SigningIdentity {
    pub name: MemberName,
    pub signer: Signer,
    pub unattended: bool,
}

impl Session {
    /// The member that the caller names or is bound to, before any check of the host.
    fn named(&self, team: &Team) -> Result<Option<Member>> {
        let Caller { pinned, acting_as, host, .. } = &self.caller;
        let unknown = |name: &str, error: Error| match self.keys(team).made_for(name).first() {
            Some(key) if self.is_shared() => {
                error.hint(format!("the operator has yet to run: foil agent add {name} --pubkey '{key}'"))
            }
            _ => error,
        };
        let find = |name: &Option<String>| {
            name.as_deref()
                .map(|name| team.find(name).map_err(|refusal| unknown(name, refusal.into())))
                .transpose()
        };
        let member = match (find(pinned)?, find(acting_as)?) {
            (Some(pinned), Some(other)) if pinned != other => {
                let message =
                    format!("FOIL_AGENT says you are {}, so you cannot act as {}", pinned.name, other.name);
                return Err(Error::new(ErrorCode::NotYou, message).hint("drop --as"));
            }
            (Some(member), _) | (_, Some(member)) => Some(member),
            (None, None) => {
                let (here, is_person) = (&self.paths.here, host.is_none() && self.console.is_terminal());
                find(&here.bound_agent().filter(|_| !(is_person && here.is_bound_except_at_terminal())))?
                    .or_else(|| team.member(team.operator()).filter(|_| is_person))
            }
        };
        match member {
            Some(Member { role: Role::Gate, name, .. }) => {
                let message = format!("cannot act as {name}: the gate's key signs only its own results");
                Err(Error::new(ErrorCode::NotYou, message).hint("submit work with foil submit"))
            }
            Some(Member { revoked: true, name, .. }) => {
                Err(Error::new(ErrorCode::Revoked, format!("{name} has been revoked"))
                    .hint("foil agent list"))
            }
            member => Ok(member.cloned()),
        }
    }

    /// The actor, if there is one. Inside an agent's host it is never the operator.
    pub fn maybe_actor(&self) -> Result<Option<Member>> {
        match (self.named(&self.team()?)?, self.caller.host) {
            (Some(Member { role: Role::Operator, name, .. }), Some(marker)) => {
                let message =
                    format!("cannot act as the operator, {name}, from an agent session ({marker} is set)");
                Err(Error::new(ErrorCode::NotYou, message)
                    .hint("act under your own name, and ask with: foil ask -m TEXT"))
            }
            (member, _) => Ok(member),
        }
    }

    /// The actor, for a caller that can do without one.
    pub fn known_actor(&self) -> Option<Member> {
        self.maybe_actor().ok().flatten()
    }

    pub fn actor(&self) -> Result<Member> {
        let Some(member) = self.maybe_actor()? else {
            let names = counterfoil_model::text::one_line(&self.team()?.name_list(), 1000);
            return Err(Error::new(ErrorCode::NoActor, format!("say who is acting: the team is {names}"))
                .hint("pass --as NAME, set FOIL_AGENT, or bind this worktree: foil agent bind NAME"));
        };
        Ok(member)
    }

    /// Inside a host, the agent that is calling, if it has a name.
    pub fn hosted_agent(&self) -> Result<Option<Member>> {
        Ok(self.named(&self.team()?)?.filter(|member| member.role == Role::Agent))
    }

    pub fn identity_of(&self, member: &Member) -> Result<SigningIdentity> {
        let signer = self.keys(&self.team()?).signer(member, &*self.console);
        let signer = signer.map_err(|error| self.key_elsewhere(member).unwrap_or(error))?;
        let unattended = member.role == Role::Operator && !self.console.is_terminal();
        Ok(SigningIdentity { name: member.name.clone(), signer, unattended })
    }

    /// On a shared ledger most keys are on other machines, and replacing one would lock its owner out.
    pub fn key_elsewhere(&self, member: &Member) -> Option<Error> {
        let team = self.team().ok().filter(|_| self.is_shared() && !self.holds_key(member))?;
        let agents = team.in_role(Role::Agent).filter(|agent| self.holds_key(agent));
        let here: Vec<&str> = agents.map(|agent| &*agent.name).collect();
        let hint = match here.first() {
            Some(first) => format!(
                "the keys here are those of {}: pass --as {first}, or foil agent bind {first}",
                here.join(", ")
            ),
            None => "an agent gets a key here with: foil join REMOTE --name NAME".into(),
        };
        let message = format!("the key of {} is not on this machine", member.name);
        Some(Error::new(ErrorCode::KeyMissing, message).hint(hint))
    }

    pub fn identity(&self) -> Result<SigningIdentity> {
        self.identity_of(&self.actor()?)
    }

    /// A gate whose key is readable here.
    pub fn gate_identity(&self) -> Result<SigningIdentity> {
        let team = self.team()?;
        let keys = self.keys(&team);
        let gate = team.in_role(Role::Gate).find(|gate| keys.contains(gate)).ok_or_else(|| {
            let if_lost = if self.is_shared() {
                ""
            } else {
                ". If the key is lost, the operator runs: foil agent rotate gate"
            };
            Error::new(ErrorCode::NoGateKey, "cannot read a gate key on this machine").hint(format!(
                "run foil gate on the machine that has the key; foil wait ID waits for the verdict{if_lost}"
            ))
        })?;
        self.identity_of(gate)
    }
}
