//! This machine's engines: the file that lists them, and running one in a sandbox.

mod assign;
mod config;
pub mod isolation;
mod launch;
mod login;
pub(crate) mod output;
mod private_folder;
mod probe;
mod sandbox;

use std::fs;
use std::path::{Path, PathBuf};

use counterfoil_local::io_error::IoContext;
use counterfoil_local::{Home, disk, user_file};
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::text;
use toml_edit::{Array, DocumentMut, Item, Table, value};

pub use self::assign::assign_member;
pub use self::config::{Engine, EngineConfig};
pub use self::launch::{EngineRun, SelfTest};
pub(crate) use self::probe::Probe;
pub(crate) use self::sandbox::LaunchOptions;
pub use self::sandbox::{EngineLimits, engine_limits};
use crate::files;

const NEW_FILE: &str = r#"# The engines of this machine. Counterfoil never syncs this file.
#
# [engines.NAME] takes:
#   command = "…"            any executable: instruction on stdin, report on stdout
#   preset = "claude"        or that, codex or gemini, with further args = ["--model", "…"]
#   provider, credential     engines with one credential label (default: the provider) fail together
#   domains = ["code"]       it comes first for orders with such a Domain, and last for the rest
#   rate = "10/min"          how often it may start
#   jobs = 2                 how many may run at once
#   timeout = "1h"           the time limit of one attempt
#   env = ["MY_API_KEY"]     variables that it gets, as NAME or NAME=value
#   readable = ["/…"]        files and folders that it may read, besides its script and toolchains
#   writable = ["/…"]        folders that it may write, besides its workspace

# One line for each agent: its engine, and then its fallbacks.
[agents]
"#;

/// The engines file. It needs no ledger.
#[derive(Debug, Clone)]
pub struct Engines {
    home: Home,
    pub config: EngineConfig,
}

impl Engines {
    pub fn load() -> Result<Self> {
        let mut engines = Self { home: Home::from_environment()?, config: EngineConfig::default() };
        engines.config = engines.parse(&engines.text()?)?;
        Ok(engines)
    }

    pub fn file(&self) -> PathBuf {
        self.home.engines_file()
    }

    fn text(&self) -> Result<String> {
        match user_file::text(&self.file()) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(NEW_FILE.into()),
            Err(error) if error.kind() == std::io::ErrorKind::InvalidData => {
                Err(self.unreadable(&error.to_string()))
            }
            read => read.at("read", &self.file()),
        }
    }

    fn unreadable(&self, cause: &str) -> Error {
        let cause = user_file::parse_error(cause);
        Error::new(ErrorCode::BadEnginesFile, format!("cannot read {}: {cause}", self.file().display()))
    }

    fn parse(&self, text: &str) -> Result<EngineConfig> {
        let config: EngineConfig =
            toml_edit::de::from_str(text).map_err(|error| self.unreadable(&error.to_string()))?;
        config.checked().map_err(|no| self.unreadable(&no.message).hint(no.hint))
    }

    /// Changes the file, keeping its comments. `change` sees the configuration as it is under the lock.
    fn edit(&mut self, change: impl FnOnce(&EngineConfig, &mut DocumentMut) -> Result<()>) -> Result<()> {
        Home::make_private(&self.home.dir)?;
        let (file, lock) = (self.file(), self.file().with_extension("lock"));
        let _lock = disk::lock(&lock).at("lock", &lock)?;
        let text = self.text()?;
        let mut document: DocumentMut =
            text.parse().map_err(|error: toml_edit::TomlError| self.unreadable(&error.to_string()))?;
        change(&self.parse(&text)?, &mut document)?;
        self.config = self.parse(&document.to_string())?;
        let (file, next) = (file.canonicalize().unwrap_or(file), self.file().with_extension("next"));
        files::remove_file(&next);
        disk::create_secret(&next, document.to_string().as_bytes())
            .and_then(|()| fs::rename(&next, &file))
            .at("write", &file)
    }

    /// Adds an engine, or replaces the one of its name. A script that is named from `dir` gets its full path.
    pub fn add(&mut self, mut engine: Engine, dir: &Path) -> Result<Engine> {
        engine.name = engine.name.trim().to_lowercase();
        engine.command = engine.command.map(|command| with_absolute_script(&command, dir));
        engine.check()?;
        let fields = toml_edit::ser::to_document(&engine)
            .map_err(|error| Error::new(ErrorCode::BadEngine, error.to_string()))?;
        self.edit(|_, document| {
            let engines = table(document, "engines");
            let key = existing_key(engines, &engine.name);
            engines[&key] =
                Item::Table(fields.as_table().iter().map(|(key, item)| (key, item.clone())).collect());
            Ok(())
        })?;
        Ok(engine)
    }

    pub fn remove(&mut self, name: &str) -> Result<()> {
        self.edit(|config, document| {
            let name = &config.find(name)?.name;
            if let Some((agent, _)) = config.agents.iter().find(|(_, names)| names.contains(name)) {
                return Err(Error::new(ErrorCode::EngineInUse, format!("{agent} runs on {name}")).hint(
                    format!("first: foil engine assign {agent} ANOTHER, or foil engine unassign {agent}"),
                ));
            }
            let engines = table(document, "engines");
            let key = existing_key(engines, name);
            engines.as_table_like_mut().map(|engines| engines.remove(&key));
            Ok(())
        })
    }

    /// With no engines, `foil run` ignores the agent.
    pub fn assign(&mut self, agent: &str, engines: &[String]) -> Result<()> {
        self.edit(|config, document| {
            let names =
                engines.iter().map(|name| Ok(&*config.find(name)?.name)).collect::<Result<Array>>()?;
            let agents = table(document, "agents");
            let key = existing_key(agents, agent);
            if names.is_empty() {
                agents.as_table_like_mut().map(|agents| agents.remove(&key));
            } else {
                agents[&key] = value(names);
            }
            Ok(())
        })
    }
}

fn table<'a>(document: &'a mut DocumentMut, key: &str) -> &'a mut Item {
    let mut new = Table::new();
    new.set_implicit(true);
    document.entry(key).or_insert(Item::Table(new))
}

/// The key that matches `name` in any letter case, or else `name`.
fn existing_key(table: &Item, name: &str) -> String {
    let mut keys = table.as_table_like().into_iter().flat_map(|table| table.iter()).map(|(key, _)| key);
    keys.find(|key| key.eq_ignore_ascii_case(name)).unwrap_or(name).to_owned()
}

/// An engine runs in a workspace, where a relative path would name the worker's own copy, or nothing.
fn with_absolute_script(command: &str, dir: &Path) -> String {
    let full = |(at, word): (usize, &str)| {
        let is_script = at < 2 && word.contains(['/', '.']) && !word.starts_with('/');
        let file = dir.join(word).canonicalize().ok().filter(|file| is_script && file.is_file());
        file.map_or(word.into(), |file| text::shell_word(&file.to_string_lossy()))
    };
    command.splitn(3, ' ').enumerate().map(full).collect::<Vec<_>>().join(" ")
}
