//! What a preset gets from the user's own set-up of its host: the login, and the settings and variables that
//! say which model to use and how to reach it. Hooks, MCP servers, plugins, prompts and history are left out.
//!
//! This only reads. The runner copies the result into a private folder for each run.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use counterfoil_model::text::{self, Secrets};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::keychain::KeychainItem;
use crate::settings::{SettingsError, read_optional};

/// A check gets these too, but without a proxy's password.
const NETWORK: &str = "ALL_PROXY HTTPS_PROXY HTTP_PROXY NO_PROXY all_proxy https_proxy http_proxy no_proxy \
                       NODE_EXTRA_CA_CERTS SSL_CERT_DIR SSL_CERT_FILE DO_NOT_TRACK";
/// A variable with such a word in its name contains a key to a provider's account. A `*` never matches it.
const ACCOUNT_KEY_WORDS: &str = "ADMIN WEBHOOK";
/// Variables of the network and the clouds whose values are files that a host reads.
const FILES: &str = "AWS_CA_BUNDLE AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE AWS_WEB_IDENTITY_TOKEN_FILE \
                     AZURE_CLIENT_CERTIFICATE_PATH AZURE_FEDERATED_TOKEN_FILE GOOGLE_APPLICATION_CREDENTIALS \
                     NODE_EXTRA_CA_CERTS SSL_CERT_DIR SSL_CERT_FILE";
/// A host's state file can grow with every project.
const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {source}", path.display())]
pub struct UnreadableSettings {
    pub path: PathBuf,
    pub source: Box<SettingsError>,
}

/// Where the user's login is.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum LoginStore {
    File(PathBuf),
    Keychain(KeychainItem),
}

/// The paths of files and logins are relative to the private folder.
#[derive(Debug, Default)]
pub struct PresetSettings {
    pub variables: BTreeMap<String, String>,
    pub files: Vec<(PathBuf, String)>,
    /// Unlike the files, these may be refreshed.
    pub logins: Vec<(PathBuf, LoginStore)>,
    /// The user's files that the variables and settings name.
    pub readable: Vec<PathBuf>,
}

impl PresetSettings {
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
pub fn named_strings(json: &Value) -> Vec<(String, String)> {
    let within = |(name, value): (&String, &Value)| match value {
        Value::String(text) => vec![(name.clone(), text.clone())],
        other => named_strings(other),
    };
    json.as_object().into_iter().flatten().flat_map(within).collect()
}

pub(crate) struct SettingsReader {
    pub home: PathBuf,
    /// Ours, and what the host's settings add to it.
    pub environment: BTreeMap<String, String>,
    overrides: BTreeMap<String, String>,
    pub settings: PresetSettings,
}

impl SettingsReader {
    /// `overrides` are the operator's `NAME` and `NAME=value` entries, which take precedence.
    pub fn new(overrides: &[String]) -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let overrides = overrides.iter().filter_map(|entry| entry.split_once('='));
        Self {
            home: std::env::home_dir().unwrap_or_else(|| "/".into()),
            environment: std::env::vars_os().filter_map(text).collect(),
            overrides: overrides.map(|(name, value)| (name.into(), value.into())).collect(),
            settings: PresetSettings::default(),
        }
    }

    /// `names_file` says which of the hosts' own variables contain a path.
    pub fn finish(mut self, names_file: impl Fn(&str) -> bool) -> PresetSettings {
        self.pass(NETWORK);
        let Self { mut settings, overrides, .. } = self;
        settings.variables.extend(overrides);
        let files = settings.variables.iter().filter(|(name, _)| is_listed(FILES, name) || names_file(name));
        settings.readable.extend(files.map(|(_, path)| PathBuf::from(path)));
        settings.readable.retain(|path| path.is_absolute() && path.exists());
        settings
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        let value = self.overrides.get(name).or(self.environment.get(name));
        value.map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn path(&self, variable: &str) -> Option<PathBuf> {
        std::path::absolute(self.variable(variable)?).ok()
    }

    pub fn is_on(&self, variable: &str) -> bool {
        self.variable(variable).is_some_and(|value| is_listed("1 true yes on", &value.to_lowercase()))
    }

    /// Passes the listed variables on to the engine.
    pub fn pass(&mut self, list: &str) {
        let is_needed = |name: &str| {
            list.split(' ').any(|entry| entry == name)
                || !name.split('_').any(|word| is_listed(ACCOUNT_KEY_WORDS, word))
        };
        let passed = self.environment.iter().filter(|(name, _)| is_listed(list, name) && is_needed(name));
        self.settings.variables.extend(passed.map(|(name, value)| (name.clone(), value.clone())));
    }

    pub fn add_file(&mut self, path: impl Into<PathBuf>, text: impl ToString) {
        self.settings.files.push((path.into(), text.to_string()));
    }
}

/// The list has spaces between its names, and a `*` at the end of one matches any suffix.
pub(crate) fn is_listed(list: &str, name: &str) -> bool {
    list.split(' ')
        .any(|entry| entry.strip_suffix('*').map_or(name == entry, |start| name.starts_with(start)))
}

pub(crate) fn unreadable(path: &Path, cause: impl Into<SettingsError>) -> UnreadableSettings {
    UnreadableSettings { path: path.into(), source: Box::new(cause.into()) }
}

/// Empty if there is no such file.
pub(crate) fn read_text(path: &Path) -> Result<String, UnreadableSettings> {
    let text =
        read_optional(path, MAX_FILE_BYTES).and_then(|bytes| text::decode(&bytes).map_err(io::Error::other));
    text.map_err(|error| unreadable(path, error))
}

/// Comments are allowed.
pub(crate) fn read_json(path: &Path) -> Result<Value, UnreadableSettings> {
    let parsed = jsonc_parser::parse_to_serde_value::<Option<Value>>(&read_text(path)?, &Default::default());
    Ok(parsed.map_err(|error| unreadable(path, error))?.unwrap_or_default())
}

/// The CLIs skip a line that they cannot read.
pub(crate) fn read_dotenv(path: &Path) -> Result<Vec<(String, String)>, UnreadableSettings> {
    Ok(dotenvy::from_read_iter(read_text(path)?.as_bytes()).flatten().collect())
}

/// Only the listed keys, each with dots between its levels.
pub(crate) fn pick(from: &Value, keys: &str) -> Value {
    let mut picked = json!({});
    for key in keys.split(' ') {
        if let Some(value) = key.split('.').try_fold(from, |value, level| value.get(level)) {
            *key.split('.').fold(&mut picked, |place, level| &mut place[level]) = value.clone();
        }
    }
    picked
}
