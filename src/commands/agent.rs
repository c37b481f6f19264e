//! `foil agent`.

use std::path::PathBuf;

use counterfoil_core::members;
use counterfoil_ledger::Session;
use counterfoil_ledger::keys::fingerprint;
use counterfoil_model::error::Result;
use counterfoil_model::team::{Member, Role};
use serde_json::{Value, json};

use crate::context::Context;
use crate::reply::Reply;
use crate::view;

#[derive(clap::Subcommand)]
pub enum Agent {
    /// Add an agent, with a new key kept on this machine
    Add {
        /// What to call it
        name: String,
        /// Use this OpenSSH public key, or the one in this file, instead
        #[arg(long, value_name = "KEY")]
        pubkey: Option<String>,
        /// Add a gate, which signs verdicts, and not an agent
        #[arg(long)]
        gate: bool,
    },
    /// List the team
    List,
    /// Make commands that run in this worktree act as NAME
    Bind {
        /// The agent
        name: String,
    },
    /// Take this worktree's name away
    Unbind,
    /// Replace a member's key
    Rotate {
        /// The member
        name: String,
        /// The new OpenSSH public key, if the private one is kept elsewhere
        #[arg(long, value_name = "KEY", conflicts_with = "key")]
        pubkey: Option<String>,
        /// The operator's own new key
        #[arg(long, value_name = "PATH")]
        key: Option<PathBuf>,
    },
    /// End a member's key. What it signed before stays valid
    Revoke {
        /// The member
        name: String,
    },
}

impl Agent {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let session = context.session()?;
        let about = |deed: &str, member: Member| {
            Reply::new(
                row(session, &member),
                format!("{deed} {} ({})", member.name, fingerprint(&member.key)),
            )
        };
        Ok(match self {
            Self::Add { name, pubkey, gate } => about(
                "added",
                members::enrol(
                    session,
                    name,
                    if *gate { Role::Gate } else { Role::Agent },
                    pubkey.as_deref(),
                )?,
            ),
            Self::Rotate { name, pubkey, key } => {
                about("new key for", members::rotate(session, name, pubkey.as_deref(), key.as_deref())?)
            }
            Self::Revoke { name } => {
                let member = members::revoke(session, name)?;
                let held = session.orders_with_worker(&member.name)?.into_iter().take(10);
                let held = held
                    .map(|order| format!("{} still holds {1}: foil release {1}", member.name, order.id))
                    .collect();
                about("revoked", member).warning(held)
            }
            Self::Bind { name } => bound(session, members::bind(session, Some(name))?),
            Self::Unbind => bound(session, members::bind(session, None)?),
            Self::List => list(session)?,
        })
    }
}

fn row(session: &Session, member: &Member) -> Value {
    json!({
        "name": member.name, "role": member.role, "pubkey": member.key, "fingerprint": fingerprint(&member.key),
        "revoked": member.revoked, "guarded": member.guarded, "key_here": session.holds_key(member),
        "last_seen": members::last_seen(session, member),
    })
}

fn bound(session: &Session, member: Option<Member>) -> Reply {
    let (name, worktree) = (member.map(|member| member.name), session.paths.here.root.to_string_lossy());
    let text = format!("commands in {worktree} act as {}", name.as_deref().unwrap_or("whoever they name"));
    Reply::new(json!({ "name": name, "worktree": worktree }), text)
}

fn list(session: &Session) -> Result<Reply> {
    let members = session.team()?.members;
    let width = members.iter().map(|member| member.name.len()).max().unwrap_or(0);
    let line = |member: &Member| {
        let seen = members::last_seen(session, member)
            .map_or("not seen yet".into(), |time| format!("seen {}", view::relative(time)));
        let marks = [
            (member.revoked, ", revoked"),
            (member.guarded, ", guarded"),
            (!session.holds_key(member), ", key elsewhere"),
        ];
        let marks: String = marks.iter().filter(|(holds, _)| *holds).map(|(_, mark)| *mark).collect();
        format!("{:width$}  {:8}  {}  {seen}{marks}\n", member.name, member.role, fingerprint(&member.key))
    };
    let items: Vec<Value> = members.iter().map(|member| row(session, member)).collect();
    Ok(Reply::new(
        json!({ "items": items, "total": members.len() }),
        members.iter().map(line).collect::<String>(),
    ))
}
