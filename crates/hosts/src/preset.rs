//! A preset: a host that can run as an engine with no further configuration.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::engine::{
    EngineAccess, EngineSpec, PresetOutput, PresetSettings, SettingsReader, UnreadableSettings, is_listed,
};
use crate::host::Host;
use crate::registry::HOSTS;

/// It is displayed and stored as the host's name.
#[derive(Debug, Clone, Copy)]
pub struct Preset {
    host: &'static Host,
    spec: &'static EngineSpec,
}

impl Preset {
    pub fn all() -> impl Iterator<Item = Self> {
        HOSTS.iter().filter_map(|host| Some(Self { host, spec: host.engine.as_ref()? }))
    }

    pub fn find(name: &str) -> Option<Self> {
        Self::all().find(|preset| preset.name() == name)
    }

    pub fn name(self) -> &'static str {
        self.host.name
    }

    pub fn provider(self) -> &'static str {
        self.spec.provider
    }

    /// The program and its arguments.
    pub fn command_line(self, access: EngineAccess) -> Vec<&'static str> {
        self.spec.command.split(' ').chain((self.spec.sandbox_arguments)(access).iter().copied()).collect()
    }

    /// The variable that points the host at a private settings folder.
    pub fn folder_variable(self) -> &'static str {
        self.host.home_variable
    }

    /// Whether a `NAME` or `NAME=value` entry must not reach a preset.
    pub fn withholds(entry: &str) -> bool {
        Self::all().flat_map(|preset| preset.spec.withheld_variables).any(|name| entry.starts_with(name))
    }

    /// `overrides` are the operator's `NAME` and `NAME=value` entries.
    pub fn read_settings(self, overrides: &[String]) -> Result<PresetSettings, UnreadableSettings> {
        let mut reader = SettingsReader::new(overrides);
        (self.spec.read_settings)(&mut reader)?;
        Ok(reader.finish(|name| Self::all().any(|preset| is_listed(preset.spec.file_variables, name))))
    }

    pub fn parse_output(self, stdout: &str, stderr: &str, exit: Option<i32>) -> PresetOutput {
        (self.spec.parse_output)(stdout, stderr, exit).unwrap_or_default()
    }

    pub fn is_auth_failure(self, exit: i32) -> bool {
        self.spec.auth_failure_status == Some(exit)
    }

    /// The line of its output, if any, which shows that it keeps retrying a request that fails.
    pub fn futile_retry(self, output: &str) -> Option<&str> {
        let prefix = self.spec.futile_retry?;
        output.lines().find(|line| line.starts_with(prefix))
    }
}

impl PartialEq for Preset {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Preset {}

impl fmt::Display for Preset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for Preset {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Preset {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::find(&name).ok_or_else(|| {
            let known: Vec<_> = Self::all().map(|preset| format!("`{preset}`")).collect();
            de::Error::custom(format!("unknown variant `{name}`, expected one of {}", known.join(", ")))
        })
    }
}
