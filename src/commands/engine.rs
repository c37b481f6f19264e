//! `foil engine`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use counterfoil_admin::Diagnosis;
use counterfoil_hosts::Preset;
use counterfoil_local::Progress;
use counterfoil_model::attempt::Failure;
use counterfoil_model::duration::rough;
use counterfoil_model::team::Role;
use counterfoil_model::text::{scrub, tail};
use counterfoil_runner::engines::{EngineLimits, Engines, SelfTest};
use counterfoil_runner::{engines, run};

use super::prelude::*;
use crate::host::preset_parser;

commands! {
    Engine:

    /// Add an engine to this machine, or replace the one with that name
    Add(Add) => run,
    /// Give an agent its engine and its fallbacks
    Assign(Assign) => run,
    /// Remove an agent's engines
    Unassign(Unassign) => run,
    /// List the engines, who runs on them, and who depends on each credential
    List(List) => run,
    /// Have an engine create a file and report, in the real sandbox
    Test(Named) => test,
    /// Remove an engine that nobody runs on
    Remove(Named) => remove,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct InFile<T> {
    #[serde(flatten)]
    output: T,
    /// This machine's file of engines
    file: String,
}

fn in_file<T>(engines: &Engines, output: T, text: String) -> Reply<InFile<T>> {
    Reply::new(InFile { output, file: view::path(engines.file()) }, text)
}

/// An engine on this machine.
#[derive(Serialize, JsonSchema)]
pub struct EngineRow {
    name: String,
    /// With secrets scrubbed
    command: Option<String>,
    #[schemars(extend("examples" = Vec::from_iter(Preset::all().map(Preset::name))))]
    preset: Option<&'static str>,
    provider: String,
    credential: String,
    domains: Vec<String>,
    rate: Option<String>,
    jobs: Option<usize>,
    timeout: String,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("how").required(true))]
pub struct Add {
    /// Its name
    name: String,
    /// A shell command: instruction on stdin, report on stdout, the workspace as its folder
    #[arg(long, value_name = "CMD", group = "how")]
    command: Option<String>,
    /// An agent CLI, with its own login or API key
    #[arg(long, group = "how", value_parser = preset_parser())]
    preset: Option<Preset>,
    /// An extra argument for a preset, such as --arg=--model=NAME
    #[arg(long = "arg", value_name = "ARG", allow_hyphen_values = true, conflicts_with = "command")]
    args: Vec<String>,
    /// Its provider [default: the preset's maker, or the engine's name]
    #[arg(long, value_name = "P")]
    provider: Option<String>,
    /// Engines that share a credential label fail together [default: the provider]
    #[arg(long, value_name = "LABEL")]
    credential: Option<String>,
    /// Prefer it for orders with one of these Domains, and try it last for the rest
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    domains: Vec<String>,
    /// How often it may start
    #[arg(long, value_name = "N/min")]
    rate: Option<String>,
    /// How many may run at once
    #[arg(long, value_name = "N")]
    jobs: Option<usize>,
    /// The time limit of one attempt [default: 1h]
    #[arg(long, value_name = "D")]
    timeout: Option<String>,
    /// An environment variable to pass to it, as NAME or NAME=value
    #[arg(long, value_name = "NAME")]
    env: Vec<String>,
    /// A file or folder that it may read, besides its script and its toolchains
    #[arg(long, value_name = "PATH")]
    readable: Vec<PathBuf>,
    /// A folder that it may write, besides its workspace
    #[arg(long, value_name = "DIR")]
    writable: Vec<PathBuf>,
}

impl Add {
    fn run(&self, context: &Context) -> Result<Reply<InFile<EngineRow>>> {
        let mut engines = Engines::load()?;
        let folder = |path: &PathBuf| {
            let found = context.dir.join(path).canonicalize().map(view::path);
            found.map_err(|error| {
                Error::caused_by(ErrorCode::BadFolder, format!("cannot use {}", path.display()), error)
            })
        };
        let new = engines::Engine {
            name: self.name.clone(),
            command: self.command.clone(),
            preset: self.preset,
            args: self.args.clone(),
            provider: self.provider.clone(),
            credential: self.credential.clone(),
            domains: self
                .domains
                .iter()
                .map(|domain| domain.trim().into())
                .filter(|domain: &String| !domain.is_empty())
                .collect(),
            rate: self.rate.clone(),
            jobs: self.jobs,
            timeout: self.timeout.clone(),
            env: self.env.clone(),
            readable: self.readable.iter().map(folder).collect::<Result<_>>()?,
            writable: self.writable.iter().map(folder).collect::<Result<_>>()?,
        };
        let verb = if engines.config.find(&new.name).is_ok() { "replaced" } else { "added" };
        let new = engines.add(new, &context.dir)?;
        let text = format!(
            "{verb} {0} in {1}\nnext: foil engine test {0}, and foil engine assign AGENT {0}",
            new.name,
            engines.file().display()
        );
        Ok(in_file(&engines, row(&new), text))
    }
}

fn row(engine: &engines::Engine) -> EngineRow {
    EngineRow {
        name: engine.name.clone(),
        command: engine.command.as_deref().map(scrub),
        preset: engine.preset.map(Preset::name),
        provider: engine.provider().into(),
        credential: engine.credential().into(),
        domains: engine.domains.clone(),
        rate: engine.rate.clone(),
        jobs: engine.jobs,
        timeout: counterfoil_model::duration::show(engine.timeout()),
    }
}

#[derive(clap::Args)]
pub struct Assign {
    /// The agent
    agent: String,
    /// The engines, in the order in which they are tried
    #[arg(required = true, value_name = "ENGINE")]
    engines: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Assignment {
    agent: MemberName,
    engines: Vec<String>,
}

impl Assign {
    fn run(&self, context: &Context) -> Result<Reply<InFile<Assignment>>> {
        let mut engines = Engines::load()?;
        let agent = engines::assign_member(context.session()?, &mut engines, &self.agent, &self.engines)?;
        let names = engines.config.agents.get(agent.as_str()).cloned().unwrap_or_default();
        let list = if names.is_empty() { "nothing".into() } else { names.join(", then ") };
        let text = format!("{agent} runs on {list}");
        Ok(in_file(&engines, Assignment { agent, engines: names }, text))
    }
}

#[derive(clap::Args)]
pub struct Unassign {
    /// The agent
    agent: String,
}

impl Unassign {
    fn run(&self, context: &Context) -> Result<Reply<InFile<Assignment>>> {
        Assign { agent: self.agent.clone(), engines: Vec::new() }.run(context)
    }
}

/// One credential, and who depends on it.
#[derive(Serialize, JsonSchema)]
struct Credential {
    label: String,
    agents: Vec<String>,
    no_fallback: Vec<String>,
    down: bool,
    #[serde(skip)]
    failure: Option<Failure>,
}

impl Credential {
    fn line(&self) -> String {
        let (agents, names) = (count(self.agents.len(), "agent"), self.agents.join(", "));
        let fallback = match &self.no_fallback[..] {
            [] => "all have a fallback".into(),
            agents => format!("no fallback for {}", agents.join(", ")),
        };
        let verb = self.failure.map_or("would take down".into(), |cause| format!("is DOWN ({cause}) for"));
        format!("{} {verb} {agents} ({names}); {fallback}", one_line(&self.label, 60))
    }
}

/// In a repository, only its own team counts.
fn assigned_agents(session: Option<&Session>, engines: &Engines) -> Result<Vec<String>> {
    let team = session.map(|session| session.team()).transpose()?;
    let is_here = |name: &&String| {
        team.as_ref().is_none_or(|team| team.in_role(Role::Agent).any(|member| member.name == **name))
    };
    Ok(engines.config.agents.keys().filter(is_here).cloned().collect())
}

fn credentials(session: Option<&Session>, engines: &Engines) -> Result<Vec<Credential>> {
    let assigned = assigned_agents(session, engines)?;
    let assigned: Vec<&str> = assigned.iter().map(String::as_str).collect();
    let labels: BTreeSet<&str> = engines.config.engines.values().map(engines::Engine::credential).collect();
    let credential = |label: &str| {
        let (agents, no_fallback) = engines.config.dependants(label, &assigned);
        let owned = |names: Vec<&str>| names.into_iter().map(Into::into).collect();
        let breaker =
            session.and_then(|session| run::breaker(session, label)).filter(|breaker| breaker.is_open);
        let (down, failure) = (breaker.is_some(), breaker.map(|breaker| breaker.failure));
        Credential {
            label: label.into(),
            agents: owned(agents),
            no_fallback: owned(no_fallback),
            down,
            failure,
        }
    };
    Ok(labels.into_iter().map(credential).filter(|credential| !credential.agents.is_empty()).collect())
}

#[derive(clap::Args)]
pub struct List;

#[derive(Serialize, JsonSchema)]
pub struct EngineList {
    #[serde(flatten)]
    engines: Page<EngineRow>,
    agents: Vec<AgentEngines>,
    credentials: Vec<Credential>,
}

#[derive(Serialize, JsonSchema)]
struct AgentEngines {
    name: String,
    engines: Vec<String>,
    has_fallback: bool,
}

impl List {
    fn run(&self, context: &Context) -> Result<Reply<Warned<InFile<EngineList>>>> {
        let (engines, session) = (&Engines::load()?, context.session().ok());
        let (config, assigned, credentials) =
            (&engines.config, assigned_agents(session, engines)?, credentials(session, engines)?);
        let mut text = format!("{} in {}\n", count(config.engines.len(), "engine"), engines.file().display());
        for engine in config.engines.values() {
            let how = engine.preset.map_or_else(
                || one_line(&scrub(engine.command.as_deref().unwrap_or("")), 60),
                |preset| format!("preset {preset}"),
            );
            let limits = [
                engine.rate.clone(),
                engine.jobs.map(|jobs| format!("{jobs} at once")),
                Some(engine.domains.join(",")).filter(|list| !list.is_empty()),
            ];
            let limits: String =
                limits.into_iter().flatten().map(|limit| format!("; {}", one_line(&limit, 100))).collect();
            text += &field(
                &engine.name,
                format!("{how}; credential {}{limits}", one_line(engine.credential(), 60)),
            );
        }
        text += &format!("{} with an engine\n", count(assigned.len(), "agent"));
        text.extend(assigned.iter().map(|agent| field(agent, config.agents[agent].join(", then "))));
        text.extend(credentials.iter().map(|credential| format!("credential {}\n", credential.line())));
        let has_fallback =
            |agent: &String| credentials.iter().all(|credential| !credential.no_fallback.contains(agent));
        let agents = assigned.iter().map(|name| AgentEngines {
            name: name.clone(),
            engines: config.agents[name].clone(),
            has_fallback: has_fallback(name),
        });
        let page = Page { items: config.engines.values().map(row).collect(), total: config.engines.len() };
        let output = EngineList { engines: page, agents: agents.collect(), credentials };
        let unknown: Vec<&str> =
            config.agents.keys().filter(|name| !assigned.contains(name)).map(String::as_str).collect();
        let warning = format!(
            "these are listed in the file, but are not agents of this team: {}",
            one_line(&unknown.join(", "), 300)
        );
        Ok(in_file(engines, output, text).warn((!unknown.is_empty()).then_some(warning)))
    }
}

/// For `doctor`: one line for each credential that this team's agents use.
pub fn diagnose(session: &Session) -> Vec<Diagnosis> {
    let of = |credential: Credential| match credential {
        Credential { down: true, .. } => {
            Diagnosis::fail("engines", credential.line(), "fix the credential; foil run probes it")
        }
        _ if credential.no_fallback.is_empty() => Diagnosis::ok("engines", credential.line()),
        _ => Diagnosis::warn("engines", credential.line(), "foil engine assign AGENT ENGINE FALLBACK"),
    };
    match Engines::load().and_then(|engines| credentials(Some(session), &engines)) {
        Ok(credentials) => credentials.into_iter().map(of).collect(),
        Err(error) => vec![Diagnosis::fail("engines", error.message, error.hint)],
    }
}

#[derive(clap::Args)]
pub struct Named {
    /// The engine
    name: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Removed {
    name: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Tested {
    name: String,
    ok: bool,
    created_file: bool,
    report: String,
    failure: Option<Failure>,
    detail: Option<String>,
    duration_ms: u64,
    #[schemars(with = "Isolation")]
    isolation: &'static str,
}

impl Named {
    fn remove(&self, _: &Context) -> Result<Reply<InFile<Removed>>> {
        let mut engines = Engines::load()?;
        engines.remove(&self.name)?;
        Ok(in_file(&engines, Removed { name: self.name.clone() }, format!("removed {}", self.name)))
    }

    fn test(&self, context: &Context) -> Result<Reply<InFile<Tested>>> {
        let engines = Engines::load()?;
        let engine = engines.config.find(&self.name)?;
        let bounds = context
            .session()
            .map_or(Ok(EngineLimits::default()), |session| engines::engine_limits(session))?;
        context.console.progress(Progress::Started { what: &format!("engine {}", engine.name) });
        let exercise = engines.self_test(engine, &bounds);
        context.console.progress(Progress::Finished);
        let SelfTest { run: ran, made_file } = exercise?;
        let (reading, has_reported) = (&ran.output, !ran.output.report.trim().is_empty());
        let ok = made_file && has_reported && reading.failure.is_none();
        let mut text = format!(
            "{}: {}, in {} with sandbox {}\n",
            if ok { "ok" } else { "failed" },
            engine.name,
            rough(ran.duration),
            ran.isolation
        );
        text.extend(reading.failure.as_ref().map(|(class, detail)| field(&class.to_string(), detail)));
        text += &field("file", if made_file { "created as asked" } else { "not created as asked" });
        text += &field(
            "report",
            if has_reported { one_line(&scrub(&reading.report), 200) } else { "none".into() },
        );
        text.extend((!ok).then(|| view::quoted(&scrub(&tail(&ran.stderr, 10, 2000)))));
        let (failure, detail) = reading.failure.clone().unzip();
        let output = Tested {
            name: engine.name.clone(),
            ok,
            created_file: made_file,
            report: scrub(&tail(&reading.report, 40, 4000)),
            failure,
            detail,
            duration_ms: ran.duration.as_millis() as u64,
            isolation: ran.isolation,
        };
        Ok(in_file(&engines, output, text).red_if(!ok))
    }
}
