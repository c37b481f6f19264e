//! Engines: any executable that takes an instruction on stdin and reports on stdout.
//!
//! This module parses and validates the engines file, and routes an order to one of an agent's engines.

use std::collections::BTreeMap;
use std::time::Duration;

use counterfoil_hosts::Preset;
use counterfoil_model::error::{ErrorCode, Refusal};
use counterfoil_model::{duration, text};
use serde::{Deserialize, Serialize};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Engine {
    #[serde(skip)]
    pub name: String,
    /// Run by `sh`.
    pub command: Option<String>,
    pub preset: Option<Preset>,
    /// Added to a preset's command line.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    pub provider: Option<String>,
    pub credential: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub domains: Vec<String>,
    pub rate: Option<String>,
    /// How many may run at once.
    pub jobs: Option<usize>,
    pub timeout: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<String>,
    /// Further files and folders that it may read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub readable: Vec<String>,
    /// Further folders that it may write.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub writable: Vec<String>,
}

impl Engine {
    pub fn provider(&self) -> &str {
        self.provider.as_deref().unwrap_or(self.preset.map_or(&self.name, |preset| preset.provider()))
    }

    /// Engines with one label fail together.
    pub fn credential(&self) -> &str {
        self.credential.as_deref().unwrap_or(self.provider())
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.as_deref().and_then(|typed| duration::parse(typed).ok()).unwrap_or(DEFAULT_TIMEOUT)
    }

    /// The most starts that are allowed within a period, and that period.
    pub fn rate(&self) -> Option<(usize, Duration)> {
        let (count, span) = self.rate.as_deref()?.split_once('/')?;
        let one = if span.trim().starts_with(|c: char| c.is_ascii_digit()) { "" } else { "1" };
        let span = duration::parse(&format!("{one}{}", span.trim())).ok()?;
        count.trim().parse().ok().filter(|count| *count > 0 && !span.is_zero()).map(|count| (count, span))
    }

    pub fn serves(&self, domain: &str) -> bool {
        self.domains.iter().any(|own| own.trim().eq_ignore_ascii_case(domain.trim()))
    }

    pub fn check(&self) -> Result<(), Refusal> {
        counterfoil_model::team::check_name(&self.name)?;
        let is_name = |entry: &String| {
            entry.split('=').next().is_some_and(|name| {
                !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            })
        };
        let has_command = self.command.as_ref().is_some_and(|command| !command.trim().is_empty());
        let bad_timeout =
            self.timeout.as_deref().is_some_and(|typed| duration::parse(typed).unwrap_or_default().is_zero());
        let is_relative = |paths: &[String]| paths.iter().any(|path| !path.starts_with('/'));
        let (cause, hint) = if has_command == self.preset.is_some() {
            ("needs either a command or a preset", r#"preset = "claude""#)
        } else if has_command && !self.args.is_empty() {
            ("has args, which only a preset takes", "put them in the command")
        } else if self.rate.is_some() && self.rate().is_none() {
            ("has a rate that cannot be read", r#"rate = "10/min""#)
        } else if bad_timeout {
            ("has a timeout that cannot be read", r#"timeout = "30m""#)
        } else if self.jobs == Some(0) {
            ("has jobs = 0, so it could never run", "jobs = 1")
        } else if !self.env.iter().all(is_name) {
            ("has an invalid variable name under env", r#"env = ["MY_API_KEY"]"#)
        } else if is_relative(&self.readable) {
            ("has a readable path that is not absolute", r#"readable = ["/srv/prompts"]"#)
        } else if is_relative(&self.writable) {
            ("has a writable path that is not absolute", r#"writable = ["/var/cache/model"]"#)
        } else {
            return Ok(());
        };
        Err(Refusal::new(ErrorCode::BadEngine, format!("engine {} {cause}", self.name), hint))
    }
}

/// The contents of the engines file.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EngineConfig {
    pub engines: BTreeMap<String, Engine>,
    /// Each agent's engine, and then its fallbacks.
    #[serde(deserialize_with = "one_or_many")]
    pub agents: BTreeMap<String, Vec<String>>,
}

fn one_or_many<'de, D: serde::Deserializer<'de>>(from: D) -> Result<BTreeMap<String, Vec<String>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "an engine's name, or a list of them")]
    enum Names {
        One(String),
        Many(Vec<String>),
    }
    let listed = |(agent, names): (String, Names)| match names {
        Names::One(name) => (agent, vec![name.to_lowercase()]),
        Names::Many(names) => (agent, names.iter().map(|name| name.to_lowercase()).collect()),
    };
    Ok(BTreeMap::<String, Names>::deserialize(from)?.into_iter().map(listed).collect())
}

fn in_lower_case<T>(named: BTreeMap<String, T>) -> Result<BTreeMap<String, T>, Refusal> {
    let mut lowered = BTreeMap::new();
    for (name, value) in named {
        if lowered.insert(name.to_lowercase(), value).is_some() {
            let message = format!("{} is listed twice, in different letter case", text::one_line(&name, 60));
            return Err(Refusal::new(ErrorCode::BadEngine, message, "keep one of them"));
        }
    }
    Ok(lowered)
}

impl EngineConfig {
    /// Normalises the names, and rejects an engine that could not run.
    pub fn checked(mut self) -> Result<Self, Refusal> {
        self.engines = in_lower_case(self.engines)?;
        self.agents = in_lower_case(self.agents)?;
        for (name, engine) in &mut self.engines {
            engine.name.clone_from(name);
            engine.check()?;
        }
        self.agents.retain(|_, names| !names.is_empty());
        self.agents.values().flatten().try_for_each(|name| self.find(name).map(drop))?;
        Ok(self)
    }

    pub fn find(&self, typed: &str) -> Result<&Engine, Refusal> {
        self.engines.get(&typed.to_lowercase()).ok_or_else(|| {
            let near = text::nearest(typed, self.engines.keys().map(String::as_str));
            let hint = near.map_or("see foil engine list".into(), |near| format!("did you mean {near}?"));
            let message = format!("there is no engine \"{}\"", text::one_line(typed, 60));
            Refusal::new(ErrorCode::UnknownEngine, message, hint)
        })
    }

    /// An agent's engines, best first: those for the domain, those for any, and as a last resort the rest.
    pub fn route(&self, agent: &str, domain: Option<&str>) -> Vec<&Engine> {
        let mut engines: Vec<&Engine> =
            self.agents.get(agent).into_iter().flatten().filter_map(|name| self.find(name).ok()).collect();
        engines.sort_by_key(|engine| {
            (!domain.is_some_and(|domain| engine.serves(domain)), !engine.domains.is_empty())
        });
        engines
    }

    /// The agents that use a credential, and those among them that have no fallback.
    pub fn dependants<'a>(&self, credential: &str, agents: &[&'a str]) -> (Vec<&'a str>, Vec<&'a str>) {
        let uses = |engine: &&Engine| engine.credential() == credential;
        let affected: Vec<&str> =
            agents.iter().copied().filter(|agent| self.route(agent, None).iter().any(uses)).collect();
        let stranded =
            affected.iter().copied().filter(|agent| self.route(agent, None).iter().all(uses)).collect();
        (affected, stranded)
    }
}

#[cfg(test)]
mod tests {
    use counterfoil_testing::table;

    use super::*;

    #[test]
    fn a_domain_picks_its_engine_and_the_others_stay_as_fallbacks() {
        let config: EngineConfig = serde_json::from_value(serde_json::json!({
            "engines": {
                "strong": { "command": "a", "domains": ["Code"], "credential": "paid" },
                "free": { "command": "b" },
                "spare": { "command": "c", "credential": "paid" },
            },
            "agents": { "rex": ["strong", "free", "spare"], "sam": "spare" },
        }))
        .unwrap();
        let config = config.checked().unwrap();
        let route =
            |domain| config.route("rex", domain).iter().map(|engine| &*engine.name).collect::<Vec<_>>();
        assert_eq!(route(Some("code")), ["strong", "free", "spare"]);
        assert_eq!(route(Some("prose")), ["free", "spare", "strong"]);
        assert_eq!(route(None), ["free", "spare", "strong"]);
        assert_eq!(config.dependants("paid", &["rex", "sam", "winnie"]), (vec!["rex", "sam"], vec!["sam"]));
    }

    #[test]
    fn rates_read_as_people_write_them() {
        let read = |typed: &str| {
            Engine { rate: Some(typed.into()), ..Engine::default() }
                .rate()
                .map(|(n, span)| (n, span.as_secs()))
        };
        assert_eq!(
            [read("10/min"), read("2 / s"), read("100/hour"), read("3/10s")],
            [(10, 60), (2, 1), (100, 3600), (3, 10)].map(Some)
        );
        assert_eq!([read("0/min"), read("10"), read("fast/min"), read("1/moon"), read("1/0s")], [None; 5]);
    }

    fn engine(fields: &str) -> Engine {
        Engine { name: "local".into(), ..toml_edit::de::from_str(fields).unwrap() }
    }

    #[test]
    fn an_engine_that_could_not_run_is_refused_with_the_cause() {
        let rows = [
            ("command = 'a'\nenv = ['MY_KEY', 'B2=c d']\nwritable = ['/a']\njobs = 1", ""),
            ("preset = 'codex'\nargs = ['-v']\nrate = '1/s'\ntimeout = '1m'", ""),
            ("command = ' '", "needs either a command or a preset"),
            ("command = 'a'\nargs = ['-v']", "has args, which only a preset takes"),
            ("command = 'a'\nrate = 'fast'", "has a rate that cannot be read"),
            ("command = 'a'\ntimeout = '0s'", "has a timeout that cannot be read"),
            ("command = 'a'\njobs = 0", "has jobs = 0, so it could never run"),
            ("command = 'a'\nenv = ['=a']", "has an invalid variable name under env"),
            ("command = 'a'\nenv = ['MY-KEY']", "has an invalid variable name under env"),
            ("command = 'a'\nwritable = ['a']", "has a writable path that is not absolute"),
        ];
        table(&rows, |fields| {
            engine(fields).check().err().map(|no| no.message.replace("engine local ", "")).unwrap_or_default()
        });
    }

    #[test]
    fn an_engine_has_a_provider_and_a_time_limit_by_default() {
        let rows =
            [("", "local 1h"), ("preset = 'codex'", "openai 1h"), ("provider = 'p'\ntimeout = '5m'", "p 5m")];
        table(&rows, |fields| {
            format!("{} {}", engine(fields).provider(), duration::show(engine(fields).timeout()))
        });
    }
}
