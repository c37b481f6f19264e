//! `foil init` and `foil uninstall`.

use std::path::PathBuf;

use counterfoil_admin::{Leftover, Removal, UnlandedWork};
use counterfoil_core::init::InitOptions;
use counterfoil_core::members::KeyProtection;
use counterfoil_core::{init, members};
use counterfoil_local::RepoPaths;
use counterfoil_model::id::CommitId;
use counterfoil_model::team::Role;

use super::prelude::*;

#[derive(clap::Args)]
pub struct Init {
    /// Your name on the team [default: operator]
    #[arg(long, value_name = "NAME")]
    operator: Option<String>,
    /// The agents' names
    #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
    agents: Vec<String>,
    /// The branch that work lands on [default: the repository's main branch]
    #[arg(long, value_name = "BRANCH")]
    target: Option<String>,
    /// Your own Ed25519 SSH key. With a passphrase, or in ssh-agent, it keeps agents from acting as you
    #[arg(long, value_name = "PATH")]
    key: Option<PathBuf>,
    /// Do not look for a team's ledger on the repository's remote
    #[arg(long)]
    new: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Initialised {
    ledger: String,
    operator: MemberName,
    agents: Vec<String>,
    target: String,
    setup: Option<String>,
    required: Vec<String>,
    level: KeyProtection,
    /// The ledger's first commit
    root: Option<CommitId>,
}

impl Init {
    pub fn run(&self, context: &Context) -> Result<Reply<Initialised>> {
        let (operator, target, key) = (self.operator.as_deref(), self.target.as_deref(), self.key.as_deref());
        let options = InitOptions { operator, agents: &self.agents, target, key, ignore_remote: self.new };
        let (caller, console) = (context.caller.clone(), context.console.clone());
        let session = context.adopt(init::create_ledger(&context.dir, &options, caller, console)?);
        let (team, level) = (session.team()?, members::key_protection(session)?);
        let agents: Vec<String> = team.in_role(Role::Agent).map(|agent| agent.name.to_string()).collect();
        let setup = team.policy.setup();
        let mut text = format!("started a ledger in {}\n", session.paths.ledger().display());
        text += &field("operator", team.operator());
        text += &field(
            "agents",
            if agents.is_empty() { "none yet: foil agent add NAME".into() } else { agents.join(", ") },
        );
        text += &field("target", team.policy.target());
        text.extend(setup.map(|setup| {
            field("setup", format!("{setup}  (a guess; change it: foil policy set setup CMD)"))
        }));
        let required = team.policy.required();
        text.extend(required.iter().map(|command| field("required", command)));
        text.extend((!required.is_empty()).then(|| {
            field("", "(a guess that every order must keep green; foil doctor tries it; change it: foil policy set required CMD)")
        }));
        text += &field("keys", session.home.dir.as_path().display().to_string());
        text += &field("level", level.meaning());
        let output = Initialised {
            ledger: view::path(session.paths.ledger()),
            operator: team.operator().clone(),
            agents,
            target: team.policy.target().into(),
            setup: setup.map(Into::into),
            required,
            level,
            root: session.log(None, 1)?.items.into_iter().next().map(|entry| entry.commit),
        };
        Ok(Reply::new(output, text).line("next: foil order --template prints a work order to start from"))
    }
}

#[derive(clap::Args)]
pub struct Uninstall {
    /// Delete the ledger permanently, instead of moving it beside the keys
    #[arg(long)]
    purge: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Uninstalled {
    /// Where the ledger is kept
    archive: Option<String>,
    /// Those that stay, because they may contain work
    worktrees: Vec<String>,
    /// Work that has not landed, and its branch
    work: Vec<UnlandedWork>,
    /// What was not removed
    left: Vec<Leftover>,
}

impl Uninstall {
    pub fn run(&self, context: &Context) -> Result<Reply<Uninstalled>> {
        let (caller, console) = (context.caller.clone(), context.console.clone());
        let Removal { archive, work, left } =
            counterfoil_admin::uninstall(&context.dir, self.purge, caller, console)?;
        let archive = archive.map(view::path);
        let worktrees =
            left.iter().filter(|left| left.kind == "worktree").map(|left| left.place.clone()).collect();
        let mut text = "removed Counterfoil from this repository\n".to_owned();
        text.extend(archive.as_ref().map(|path| field("ledger", format!("kept in {path}"))));
        text.extend(work.iter().map(|work| {
            field("work", format!("{} has not landed, and is on the branch {}", work.order, work.branch))
        }));
        text.extend(
            left.iter().map(|left| field(left.kind, format!("left at {}: {}", left.place, left.reason))),
        );
        for worktree in RepoPaths::find(&context.dir)?.worktrees() {
            for host in counterfoil_hosts::HOSTS {
                // Settings that cannot be read do no harm, and the ledger is gone by now.
                let files = counterfoil_hooks::setup::apply(host, Some(&worktree.root), &Default::default());
                let files = files.or_log("remove the hooks");
                text.extend(files.iter().flatten().map(|file| field("changed", file.to_string_lossy())));
            }
        }
        Ok(Reply::new(Uninstalled { archive, worktrees, work, left }, text))
    }
}
