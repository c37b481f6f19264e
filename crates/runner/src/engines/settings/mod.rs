//! What a preset is given of the user's own set-up of its CLI: the login, and the settings and variables
//! that say which model to reach, and how. Hooks, MCP servers, plugins, prompts and history stay behind.
//!
//! This only reads. [`super::private_folder`] lays the result out for one run.

mod claude;
mod cloud;
mod codex;
mod gemini;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use counterfoil_local::user_file;
use counterfoil_model::engine::Preset;
use counterfoil_model::error::{Error, ErrorCode, Result};
use counterfoil_model::text::Secrets;
use serde_json::{Value, json};

use super::login::Store;

/// A check gets these too, but without a proxy's password.
const NETWORK: &str = "ALL_PROXY HTTPS_PROXY HTTP_PROXY NO_PROXY all_proxy https_proxy http_proxy no_proxy \
                       NODE_EXTRA_CA_CERTS SSL_CERT_DIR SSL_CERT_FILE DO_NOT_TRACK";
/// A variable with such a word in its name holds a key to a provider's account. No `*` stands for it.
const NOT_FOR_MODELS: &str = "ADMIN WEBHOOK";
/// The variables whose values are files that the CLI reads.
const FILES: &str = "ANTHROPIC_IDENTITY_TOKEN_FILE AWS_CA_BUNDLE AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE \
                     AWS_WEB_IDENTITY_TOKEN_FILE AZURE_CLIENT_CERTIFICATE_PATH AZURE_FEDERATED_TOKEN_FILE \
                     CLAUDE_CODE_CLIENT_CERT CLAUDE_CODE_CLIENT_KEY CODEX_CA_CERTIFICATE \
                     GOOGLE_APPLICATION_CREDENTIALS NODE_EXTRA_CA_CERTS SSL_CERT_DIR SSL_CERT_FILE";

/// Paths are from the private folder.
#[derive(Debug, Default)]
pub(super) struct Settings {
    pub variables: BTreeMap<String, String>,
    pub files: Vec<(PathBuf, String)>,
    /// Unlike the files, these may be refreshed.
    pub logins: Vec<(PathBuf, Store)>,
    /// The user's files that the variables and settings name.
    pub readable: Vec<PathBuf>,
}

impl Settings {
    /// `named` are the operator's `NAME` and `NAME=value` entries, which come before all else.
    pub fn read(preset: Preset, named: &[String]) -> Result<Self> {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let named = named.iter().filter_map(|entry| entry.split_once('='));
        let mut reader = Reader {
            home: std::env::home_dir().unwrap_or_else(|| "/".into()),
            environment: std::env::vars_os().filter_map(text).collect(),
            named: named.map(|(name, value)| (name.into(), value.into())).collect(),
            settings: Self::default(),
        };
        match preset {
            Preset::Claude => reader.claude()?,
            Preset::Codex => reader.codex()?,
            Preset::Gemini => reader.gemini()?,
        }
        reader.pass(NETWORK);
        let Reader { mut settings, named, .. } = reader;
        settings.variables.extend(named);
        let files = settings.variables.iter().filter(|(name, _)| is_listed(FILES, name));
        settings.readable.extend(files.map(|(_, path)| PathBuf::from(path)));
        settings.readable.retain(|path| path.is_absolute() && path.exists());
        Ok(settings)
    }

    /// The keys in the files, which are JSON or have `name = value` lines.
    pub fn secrets(&self) -> Secrets {
        let assigned = |line: &str| {
            let (name, value) = line.split_once('=')?;
            Some((name.trim().to_owned(), value.trim().trim_matches(['"', '\'']).to_owned()))
        };
        Secrets::marked(self.files.iter().flat_map(|(_, text)| match serde_json::from_str(text) {
            Ok(json) => named_strings(&json),
            Err(_) => text.lines().filter_map(assigned).collect(),
        }))
    }
}

/// Every string in some JSON, at any depth, with the name of its field.
pub(super) fn named_strings(json: &Value) -> Vec<(String, String)> {
    let within = |(name, value): (&String, &Value)| match value {
        Value::String(text) => vec![(name.clone(), text.clone())],
        other => named_strings(other),
    };
    json.as_object().into_iter().flatten().flat_map(within).collect()
}

struct Reader {
    home: PathBuf,
    /// Ours, and what the CLI's settings add to it.
    environment: BTreeMap<String, String>,
    named: BTreeMap<String, String>,
    settings: Settings,
}

impl Reader {
    fn variable(&self, name: &str) -> Option<&str> {
        let value = self.named.get(name).or(self.environment.get(name));
        value.map(String::as_str).filter(|value| !value.is_empty())
    }

    fn path(&self, variable: &str) -> Option<PathBuf> {
        std::path::absolute(self.variable(variable)?).ok()
    }

    fn is_on(&self, variable: &str) -> bool {
        self.variable(variable).is_some_and(|value| is_listed("1 true yes on", &value.to_lowercase()))
    }

    fn pass(&mut self, list: &str) {
        let is_needed = |name: &str| {
            list.split(' ').any(|entry| entry == name)
                || !name.split('_').any(|word| is_listed(NOT_FOR_MODELS, word))
        };
        let passed = self.environment.iter().filter(|(name, _)| is_listed(list, name) && is_needed(name));
        self.settings.variables.extend(passed.map(|(name, value)| (name.clone(), value.clone())));
    }

    fn add_file(&mut self, path: impl Into<PathBuf>, text: impl ToString) {
        self.settings.files.push((path.into(), text.to_string()));
    }
}

/// The list has spaces between its names, and a `*` at the end of one stands for any ending.
fn is_listed(list: &str, name: &str) -> bool {
    list.split(' ')
        .any(|entry| entry.strip_suffix('*').map_or(name == entry, |start| name.starts_with(start)))
}

fn unreadable(path: &Path, cause: impl ToString) -> Error {
    Error::new(
        ErrorCode::BadEngine,
        format!("cannot read {}: {}", path.display(), user_file::complaint(cause)),
    )
    .hint("fix that file: a preset takes its login and its provider from there")
}

/// Empty if there is no such file.
fn read_text(path: &Path) -> Result<String> {
    // Claude Code's state file grows with every project.
    match user_file::bytes_within(path, 256 << 20) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) => {
            Ok(String::new())
        }
        read => counterfoil_model::text::decode(&read.map_err(|error| unreadable(path, error))?)
            .map_err(|error| unreadable(path, error)),
    }
}

/// Gemini CLI allows comments.
fn read_json(path: &Path) -> Result<Value> {
    let parsed = jsonc_parser::parse_to_serde_value::<Option<Value>>(&read_text(path)?, &Default::default());
    Ok(parsed.map_err(|error| unreadable(path, error))?.unwrap_or_default())
}

/// The CLIs skip a line that they cannot read.
fn read_dotenv(path: &Path) -> Result<Vec<(String, String)>> {
    Ok(dotenvy::from_read_iter(read_text(path)?.as_bytes()).flatten().collect())
}

/// Only the listed keys, each with dots between its levels.
fn pick(from: &Value, keys: &str) -> Value {
    let mut picked = json!({});
    for key in keys.split(' ') {
        if let Some(value) = key.split('.').try_fold(from, |value, level| value.get(level)) {
            *key.split('.').fold(&mut picked, |place, level| &mut place[level]) = value.clone();
        }
    }
    picked
}
