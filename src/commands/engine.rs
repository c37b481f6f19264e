//! `foil engine`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use counterfoil_admin::Diagnosis;
use counterfoil_hosts::Preset;
use counterfoil_ledger::Session;
use counterfoil_model::duration::rough;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::team::Role;
use counterfoil_model::text::{one_line, scrub, tail};
use counterfoil_runner::engines::{EngineLimits, Engines, SelfTest};
use counterfoil_runner::{engines, run};
use serde_json::{Value, json};

use crate::context::Context;
use crate::host::preset_parser;
use crate::reply::Reply;
use crate::view::{self, field};

#[derive(clap::Subcommand)]
pub enum Engine {
    /// Add an engine to this machine, or replace the one of that name
    Add(Box<Add>),
    /// Give an agent its engine, and then its fallbacks
    Assign {
        /// The agent
        agent: String,
        /// The engines, in the order in which they are tried
        #[arg(required = true, value_name = "ENGINE")]
        engines: Vec<String>,
    },
    /// Leave an agent without an engine
    Unassign {
        /// The agent
        agent: String,
    },
    /// List the engines, who runs on them, and whom each credential would take down
    List,
    /// Have an engine create a file and report, in the real sandbox
    Test {
        /// The engine
        name: String,
    },
    /// Remove an engine that nobody runs on
    Remove {
        /// The engine
        name: String,
    },
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("how").required(true))]
pub struct Add {
    /// What to call it
    name: String,
    /// A shell command: instruction on stdin, report on stdout, the workspace as its folder
    #[arg(long, value_name = "CMD", group = "how")]
    command: Option<String>,
    /// An agent CLI, with its own login or API key
    #[arg(long, group = "how", value_parser = preset_parser())]
    preset: Option<Preset>,
    /// A further argument for a preset, such as --arg=--model=NAME
    #[arg(long = "arg", value_name = "ARG", allow_hyphen_values = true, conflicts_with = "command")]
    args: Vec<String>,
    /// Who serves it [default: the preset's maker, or the engine's name]
    #[arg(long, value_name = "P")]
    provider: Option<String>,
    /// Engines with one label fail together [default: the provider]
    #[arg(long, value_name = "LABEL")]
    credential: Option<String>,
    /// It comes first for orders with one of these Domains, and last for the rest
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
    /// A variable that it gets, as NAME or NAME=value
    #[arg(long, value_name = "NAME")]
    env: Vec<String>,
    /// A file or folder that it may read, besides its script and its toolchains
    #[arg(long, value_name = "PATH")]
    readable: Vec<PathBuf>,
    /// A folder that it may write, besides its workspace
    #[arg(long, value_name = "DIR")]
    writable: Vec<PathBuf>,
}

impl Engine {
    pub fn run(&self, context: &Context) -> Result<Reply> {
        let mut engines = Engines::load()?;
        let reply = match self {
            Self::Add(add) => add.run(context, &mut engines)?,
            Self::Assign { agent, engines: names } => assign(context.session()?, &mut engines, agent, names)?,
            Self::Unassign { agent } => assign(context.session()?, &mut engines, agent, &[])?,
            Self::List => list(context.session().ok(), &engines)?,
            Self::Test { name } => test(context, &engines, name)?,
            Self::Remove { name } => engines
                .remove(name)
                .map(|()| Reply::new(json!({ "name": name }), format!("removed {name}")))?,
        };
        Ok(reply.with("file", engines.file().to_string_lossy()))
    }
}

impl Add {
    fn run(&self, context: &Context, engines: &mut Engines) -> Result<Reply> {
        let folder = |path: &PathBuf| {
            let found = context.dir.join(path).canonicalize().map(|path| path.to_string_lossy().into_owned());
            found.map_err(|error| {
                Error::new(ErrorCode::BadFolder, format!("cannot use {}: {error}", path.display()))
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
        let deed = if engines.config.find(&new.name).is_ok() { "replaced" } else { "added" };
        let new = engines.add(new, &context.dir)?;
        let text = format!(
            "{deed} {0} in {1}\nnext: foil engine test {0}, and foil engine assign AGENT {0}",
            new.name,
            engines.file().display()
        );
        Ok(Reply::new(row(&new), text))
    }
}

fn row(engine: &engines::Engine) -> Value {
    json!({
        "name": engine.name, "command": engine.command.as_deref().map(scrub), "preset": engine.preset,
        "provider": engine.provider(), "credential": engine.credential(), "domains": engine.domains,
        "rate": engine.rate, "jobs": engine.jobs, "timeout": counterfoil_model::duration::show(engine.timeout()),
    })
}

fn assign(session: &Session, engines: &mut Engines, agent: &str, names: &[String]) -> Result<Reply> {
    let team = session.team()?;
    let member = team.find(agent)?;
    if !names.is_empty() && (member.role != Role::Agent || member.revoked) {
        let what = if member.revoked { "revoked".into() } else { format!("the {}", member.role) };
        return Err(Error::new(
            ErrorCode::NotAnAgent,
            format!("{} is {what}, and only an agent can have an engine", member.name),
        )
        .hint("no model has a say in a verdict or an approval"));
    }
    engines.assign(&member.name, names)?;
    let names = engines.config.agents.get(member.name.as_str()).cloned().unwrap_or_default();
    let text = format!(
        "{} runs on {}",
        member.name,
        if names.is_empty() { "nothing".into() } else { names.join(", then ") }
    );
    Ok(Reply::new(json!({ "agent": member.name, "engines": names }), text))
}

/// One credential, and who depends on it.
struct Exposure {
    label: String,
    agents: Vec<String>,
    stranded: Vec<String>,
    down: Option<String>,
}

impl Exposure {
    fn line(&self) -> String {
        let (count, names) = (view::count(self.agents.len(), "agent"), self.agents.join(", "));
        let stranded = if self.stranded.is_empty() {
            "all have a fallback".into()
        } else {
            format!("no fallback for {}", self.stranded.join(", "))
        };
        let verb =
            self.down.as_ref().map_or("would take down".into(), |cause| format!("is DOWN ({cause}) for"));
        format!("{} {verb} {count} ({names}); {stranded}", one_line(&self.label, 60))
    }
}

/// In a repository, only its own team counts.
fn staff(session: Option<&Session>, engines: &Engines) -> Result<Vec<String>> {
    let team = session.map(|session| session.team()).transpose()?;
    let is_here = |name: &&String| {
        team.as_ref().is_none_or(|team| team.in_role(Role::Agent).any(|member| member.name == **name))
    };
    Ok(engines.config.agents.keys().filter(is_here).cloned().collect())
}

fn exposures(session: Option<&Session>, engines: &Engines) -> Result<Vec<Exposure>> {
    let staff = staff(session, engines)?;
    let staff: Vec<&str> = staff.iter().map(String::as_str).collect();
    let labels: BTreeSet<&str> = engines.config.engines.values().map(engines::Engine::credential).collect();
    let exposure = |label: &str| {
        let (agents, stranded) = engines.config.dependants(label, &staff);
        let owned = |names: Vec<&str>| names.into_iter().map(Into::into).collect();
        let down = session
            .and_then(|session| run::breaker(session, label))
            .filter(|breaker| breaker.is_open)
            .map(|breaker| breaker.failure.to_string());
        Exposure { label: label.into(), agents: owned(agents), stranded: owned(stranded), down }
    };
    Ok(labels.into_iter().map(exposure).filter(|exposure| !exposure.agents.is_empty()).collect())
}

fn list(session: Option<&Session>, engines: &Engines) -> Result<Reply> {
    let (config, staff, exposures) =
        (&engines.config, staff(session, engines)?, exposures(session, engines)?);
    let mut text =
        format!("{} in {}\n", view::count(config.engines.len(), "engine"), engines.file().display());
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
        text +=
            &field(&engine.name, format!("{how}; credential {}{limits}", one_line(engine.credential(), 60)));
    }
    text += &format!("{} with an engine\n", view::count(staff.len(), "agent"));
    text.extend(staff.iter().map(|agent| field(agent, config.agents[agent].join(", then "))));
    text.extend(exposures.iter().map(|exposure| format!("credential {}\n", exposure.line())));
    let has_fallback = |agent: &String| exposures.iter().all(|exposure| !exposure.stranded.contains(agent));
    let agents = staff.iter().map(
        |agent| json!({ "name": agent, "engines": config.agents[agent], "has_fallback": has_fallback(agent) }),
    );
    let credentials = exposures.iter().map(|one| json!({ "label": one.label, "agents": one.agents, "no_fallback": one.stranded, "down": one.down.is_some() }));
    let json = json!({
        "items": config.engines.values().map(row).collect::<Vec<_>>(), "total": config.engines.len(),
        "agents": agents.collect::<Vec<_>>(), "credentials": credentials.collect::<Vec<_>>(),
    });
    let strangers: Vec<&str> =
        config.agents.keys().filter(|name| !staff.contains(name)).map(String::as_str).collect();
    let warning = format!(
        "these have a line in the file, and are not agents of this team: {}",
        one_line(&strangers.join(", "), 300)
    );
    Ok(Reply::new(json, text).warning(Some(warning).filter(|_| !strangers.is_empty()).into_iter().collect()))
}

/// For `doctor`: one line for each credential that this team's agents use.
pub fn diagnose(session: &Session) -> Vec<Diagnosis> {
    let of = |exposure: Exposure| match exposure {
        Exposure { down: Some(_), .. } => {
            Diagnosis::fail("engines", exposure.line(), "mend the credential; foil run probes it")
        }
        _ if exposure.stranded.is_empty() => Diagnosis::ok("engines", exposure.line()),
        _ => Diagnosis::warn("engines", exposure.line(), "foil engine assign AGENT ENGINE FALLBACK"),
    };
    match Engines::load().and_then(|engines| exposures(Some(session), &engines)) {
        Ok(exposures) => exposures.into_iter().map(of).collect(),
        Err(error) => vec![Diagnosis::fail("engines", error.message, error.hint)],
    }
}

fn test(context: &Context, engines: &Engines, name: &str) -> Result<Reply> {
    let engine = engines.config.find(name)?;
    let bounds =
        context.session().map_or(Ok(EngineLimits::default()), |session| engines::engine_limits(session))?;
    context
        .console
        .progress(counterfoil_gate::Progress::Started { what: &format!("engine {}", engine.name) });
    let exercise = engines.self_test(engine, &bounds);
    context.console.progress(counterfoil_gate::Progress::Finished);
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
    text +=
        &field("report", if has_reported { one_line(&scrub(&reading.report), 200) } else { "none".into() });
    text.extend((!ok).then(|| view::quoted(&scrub(&tail(&ran.stderr, 10, 2000)))));
    let json = json!({
        "name": engine.name, "ok": ok, "created_file": made_file, "report": scrub(&tail(&reading.report, 40, 4000)),
        "failure": reading.failure.as_ref().map(|(class, _)| class), "detail": reading.failure.as_ref().map(|(_, detail)| detail),
        "duration_ms": ran.duration.as_millis() as u64, "isolation": ran.isolation,
    });
    Ok(Reply::new(json, text).red_if(!ok))
}
