//! Rules for the roster, policy, repairs and moves.

use super::{Changes, Result, Transaction, check_length, require};
use crate::error::{ErrorCode, Refusal};
use crate::event::Event;
use crate::macros::refusal;
use crate::policy::{Policy, Setting};
use crate::team::{self, Departure, Member, MemberName, Role, Team};
use crate::unknown::needs_upgrade;

pub(super) fn init(event: &Event, team: &Team, members: &[Member], policy: &Policy) -> Result<Changes> {
    require(team.members.is_empty(), || refusal!(NotAllowed, "a ledger starts only once"))?;
    let mut team = Team { ledger: event.id.as_str().into(), policy: policy.clone(), ..Team::default() };
    for member in members {
        add(&mut team, member)?;
    }
    require(*team.operator() == event.actor, || refusal!(NotAllowed, "the operator starts the ledger"))?;
    Ok(Changes { team: Some(team), ..Changes::default() })
}

fn add(team: &mut Team, member: &Member) -> Result {
    let name = &member.name;
    team::check_name(name)?;
    require(!matches!(member.role, Role::Unknown(_)), || needs_upgrade(format!("the role {}", member.role)))?;
    require(team.member(name).is_none(), || {
        refusal!(NameTaken, "the name {name} is taken", "a name is never used twice: pick another")
    })?;
    require(member.role != Role::Operator || team.operator().is_empty(), || {
        refusal!(NotAllowed, "a team has one operator")
    })?;
    require(name != "operator" || member.role == Role::Operator, || {
        refusal!(BadName, "only the operator can be named operator", "pick another name")
    })?;
    check_key_is_new(team, &member.key)?;
    team.members
        .push(Member { guarded: member.guarded, ..Member::new(name, member.role, member.key.clone()) });
    Ok(())
}

/// One key for two names would let either sign as the other.
fn check_key_is_new(team: &Team, key: &str) -> Result {
    let is_one_key = key.split(' ').count() == 2 && key.chars().all(|c| c == ' ' || c.is_ascii_graphic());
    require(is_one_key, || refusal!(BadKey, "a key is its type and its base64 text"))?;
    let owner = team.members.iter().find(|member| member.keys().any(|known| known == key));
    owner.map_or(Ok(()), |Member { name, .. }| {
        Err(refusal!(KeyTaken, "that key belongs to {name}", "make a new key"))
    })
}

impl Transaction<'_> {
    fn team_mut(&mut self) -> &mut Team {
        self.changes.team.get_or_insert_with(|| self.team.clone())
    }

    fn member_mut(&mut self, name: &MemberName) -> Result<&mut Member> {
        let found = self.team_mut().members.iter_mut().find(|member| member.name == *name && !member.revoked);
        found.ok_or_else(|| super::not_a_member(name))
    }

    pub(super) fn enrol(&mut self, member: &Member) -> Result {
        if !(member.role == Role::Agent && self.team.policy.auto_enrol()) {
            self.operator_only("add to the team")?;
        }
        add(self.team_mut(), member)
    }

    pub(super) fn rotate(&mut self, name: &MemberName, key: &str, guarded: bool) -> Result {
        if name != self.actor() {
            self.operator_only("replace another's key")?;
        }
        check_key_is_new(self.team, key)?;
        let member = self.member_mut(name)?;
        member.former_keys.push(std::mem::replace(&mut member.key, key.into()));
        member.guarded = guarded;
        Ok(())
    }

    pub(super) fn revoke(&mut self, name: &MemberName) -> Result {
        self.operator_only("revoke a key")?;
        let role = self.member_mut(name)?.role;
        require(role == Role::Agent || self.team.in_role(role).count() > 1, || {
            let hint = format!("replace its key instead: foil agent rotate {name}");
            Refusal::new(ErrorCode::NotAllowed, format!("{name} is the team's only {role}"), hint)
        })?;
        self.member_mut(name)?.revoked = true;
        Ok(())
    }

    /// Any key is accepted, so that a later version's settings do not damage the ledger for this one.
    pub(super) fn set_policy(&mut self, key: &str, value: &str) -> Result {
        self.operator_only("set policy")?;
        check_length(value)?;
        let is_known = || Setting::find(key).and_then(|setting| setting.normalize(value)).is_ok();
        require(!self.event.critical || is_known(), || needs_upgrade("that setting"))?;
        self.team_mut().policy.insert(key.into(), value.into());
        Ok(())
    }

    pub(super) fn relocate(&mut self, departure: Option<&Departure>) -> Result {
        self.operator_only("move the ledger")?;
        let mut names = departure.iter().flat_map(|to| to.to.iter().chain(&to.branch));
        names.try_for_each(|name| check_length(name))?;
        self.team_mut().left = departure.cloned();
        Ok(())
    }

    pub(super) fn repair(&mut self, commits: &[String]) -> Result {
        self.operator_only("repair the ledger")?;
        self.changes.repaired = commits.to_vec();
        Ok(())
    }
}
