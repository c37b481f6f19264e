//! `foil setup`.

use std::path::PathBuf;
use std::time::Duration;

use counterfoil_hooks::setup::{self, SetupPlan};
use counterfoil_hooks::{DEFAULT_BUDGET, assign_agent, project_root, remove_hooks};
use counterfoil_hosts::{HOSTS, Host};
use counterfoil_local::RepoPaths;
use counterfoil_model::duration;

use super::prelude::*;
use crate::host::host_parser;

#[derive(clap::Args)]
pub struct Setup {
    /// The agent's host
    #[arg(value_parser = host_parser())]
    host: &'static Host,
    /// Set up all your projects, rather than this one
    #[arg(long)]
    global: bool,
    /// Install only the hook that checks each reply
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
    /// Remove the hooks and the MCP server
    #[arg(long, conflicts_with = "agent")]
    remove: bool,
}

fn budget(typed: &str) -> Result<Duration, String> {
    let budget = duration::parse(typed).map_err(|error| error.to_string())?;
    let is_usable = (Duration::from_secs(1)..=Duration::from_secs(3600)).contains(&budget);
    is_usable.then_some(budget).ok_or_else(|| "give from 1s to 1h".into())
}

#[derive(Serialize, JsonSchema)]
pub struct Changes {
    #[schemars(extend("examples" = Vec::from_iter(HOSTS.iter().map(|host| host.name))))]
    host: &'static str,
    /// The files that changed
    files: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Installed {
    #[serde(flatten)]
    changes: Changes,
    agent: Option<MemberName>,
    /// The events that have a hook
    events: Vec<&'static str>,
    /// The time budget of --prove, such as 5m
    prove: Option<String>,
}

impl Setup {
    pub fn run(&self, context: &Context) -> Result<Reply<Either<Warned<Installed>, Changes>>> {
        let (host, root) = (self.host, project_root(&context.dir));
        let project = Some(&*root).filter(|_| !self.global);
        if self.remove {
            let files = remove_hooks(host, project, &context.caller)?;
            let verb = if files.is_empty() { "Counterfoil was not in" } else { "removed Counterfoil from" };
            return Ok(reply(&format!("{verb} the settings of {host}"), host, &files).map(Either::Right));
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
        let assign = |session| assign_agent(session, host.name, self.agent.as_deref(), &mut warnings);
        let agent = session.map(assign).transpose()?.flatten();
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
            no_ledger.then(|| {
                field("ledger", "none; for mail and orders, run foil init and then foil setup again")
            }),
        );
        if session.is_some() && project.is_some() && !files.is_empty() {
            reply.text += &field("git", "commit or ignore these files now, so that no order picks them up");
        }
        let reply = reply.map(|changes| Installed { changes, agent, events: plan.events, prove: within });
        Ok(reply.line(format!("next: {next}")).warn(warnings).map(Either::Left))
    }
}

fn reply(heading: &str, host: &Host, files: &[PathBuf]) -> Reply<Changes> {
    let files: Vec<_> = files.iter().map(view::path).collect();
    let changed: String = files.iter().map(|file| field("changed", file)).collect();
    Reply::new(Changes { host: host.name, files }, format!("{heading}\n{changed}"))
}
