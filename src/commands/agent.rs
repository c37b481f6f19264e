//! `foil agent`.

use std::path::PathBuf;

use counterfoil_core::members;
use counterfoil_ledger::keys::fingerprint;
use counterfoil_model::team::{Member, Role};

use super::prelude::*;

commands! {
    Agent:

    /// Add an agent, with a new key kept on this machine
    Add(Add) => run,
    /// List the team
    List(NoArgs) => list,
    /// Make commands that run in this worktree act as NAME
    Bind(Named) => bind,
    /// Stop commands in this worktree from acting as an agent
    Unbind(NoArgs) => unbind,
    /// Replace a member's key
    Rotate(Rotate) => run,
    /// Revoke a member's key. What it signed before stays valid
    Revoke(Named) => revoke,
}

/// A member of the team.
#[derive(Serialize, JsonSchema)]
pub struct MemberRow {
    name: MemberName,
    role: Role,
    pubkey: String,
    fingerprint: String,
    revoked: bool,

    /// The key has a passphrase, or is in ssh-agent or hardware
    guarded: bool,
    /// This machine has the private key
    key_here: bool,
    last_seen: Option<Time>,
}

#[derive(Serialize, JsonSchema)]
pub struct Binding {
    name: Option<MemberName>,
    worktree: String,
}

#[derive(clap::Args)]
pub struct Add {
    /// Its name
    name: String,
    /// Use this OpenSSH public key, or the one in this file, instead
    #[arg(long, value_name = "KEY")]
    pubkey: Option<String>,
    /// Add a gate, which signs verdicts, instead of an agent
    #[arg(long)]
    gate: bool,
}

impl Add {
    fn run(&self, context: &Context) -> Result<Reply<MemberRow>> {
        let (session, role) = (context.session()?, if self.gate { Role::Gate } else { Role::Agent });
        Ok(changed(session, "added", &members::enrol(session, &self.name, role, self.pubkey.as_deref())?))
    }
}

#[derive(clap::Args)]
pub struct Rotate {
    /// The member
    name: String,
    /// The new OpenSSH public key, if the private one is kept elsewhere
    #[arg(long, value_name = "KEY", conflicts_with = "key")]
    pubkey: Option<String>,
    /// The operator's own new key
    #[arg(long, value_name = "PATH")]
    key: Option<PathBuf>,
}

impl Rotate {
    fn run(&self, context: &Context) -> Result<Reply<MemberRow>> {
        let session = context.session()?;
        let member = members::rotate(session, &self.name, self.pubkey.as_deref(), self.key.as_deref())?;
        Ok(changed(session, "new key for", &member))
    }
}

#[derive(clap::Args)]
pub struct Named {
    /// The member
    name: String,
}

impl Named {
    fn bind(&self, context: &Context) -> Result<Reply<Binding>> {
        bind(context.session()?, Some(&self.name))
    }

    fn revoke(&self, context: &Context) -> Result<Reply<Warned<MemberRow>>> {
        let session = context.session()?;
        let member = members::revoke(session, &self.name)?;
        let claimed = session.orders_with_worker(&member.name)?.into_iter().take(10);
        let warnings = claimed
            .map(|order| format!("{} still has a claim on {1}: foil release {1}", member.name, order.id));
        Ok(changed(session, "revoked", &member).warn(warnings))
    }
}

#[derive(clap::Args)]
pub struct NoArgs;

impl NoArgs {
    fn unbind(&self, context: &Context) -> Result<Reply<Binding>> {
        bind(context.session()?, None)
    }

    fn list(&self, context: &Context) -> Result<Reply<Page<MemberRow>>> {
        let session = context.session()?;
        let items = Vec::from_iter(session.team()?.members.iter().map(|member| row(session, member)));
        let width = items.iter().map(|row| row.name.len()).max().unwrap_or(0);
        let line = |row: &MemberRow| {
            let seen = row.last_seen.as_ref().map(|time| format!("seen {}", view::relative(time.0)));
            let seen = seen.unwrap_or("not seen yet".into());
            let flags =
                [(row.revoked, ", revoked"), (row.guarded, ", guarded"), (!row.key_here, ", key elsewhere")];
            let flags: String = flags.iter().filter_map(|(is_set, flag)| is_set.then_some(*flag)).collect();
            format!("{:width$}  {:8}  {}  {seen}{flags}\n", row.name, row.role, row.fingerprint)
        };
        let text: String = items.iter().map(line).collect();
        Ok(Reply::new(Page { total: items.len(), items }, text))
    }
}

fn row(session: &Session, member: &Member) -> MemberRow {
    MemberRow {
        name: member.name.clone(),
        role: member.role,
        pubkey: member.key.clone(),
        fingerprint: fingerprint(&member.key),
        revoked: member.revoked,
        guarded: member.guarded,
        key_here: session.holds_key(member),
        last_seen: members::last_seen(session, member).map(Time),
    }
}

fn changed(session: &Session, verb: &str, member: &Member) -> Reply<MemberRow> {
    Reply::new(row(session, member), format!("{verb} {} ({})", member.name, fingerprint(&member.key)))
}

fn bind(session: &Session, name: Option<&str>) -> Result<Reply<Binding>> {
    let name = members::bind(session, name)?.map(|member| member.name);
    let worktree = view::path(&session.paths.here.root);
    let text =
        format!("commands in {worktree} act as {}", name.as_deref().unwrap_or("the member named with --as"));
    Ok(Reply::new(Binding { name, worktree }, text))
}
