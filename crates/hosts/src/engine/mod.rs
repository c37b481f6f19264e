//! Running a host as an engine: its command line, its login and settings, and the form of its output.

mod cloud;
mod keychain;
mod settings;
pub mod tokens;

use serde_json::Value;

pub(crate) use self::cloud::{add_aws_login, add_google_cloud_login};
pub use self::keychain::KeychainItem;
pub use self::settings::{LoginStore, PresetSettings, UnreadableSettings, named_strings};
pub(crate) use self::settings::{
    SettingsReader, is_listed, pick, read_dotenv, read_json, read_text, unreadable,
};

/// Lists of variables have spaces between the names.
#[derive(Debug)]
pub(crate) struct EngineSpec {
    /// Who serves its models by default.
    pub provider: &'static str,
    /// The program and the arguments that make it run unattended, separated by spaces.
    pub command: &'static str,
    /// Further arguments, which depend on how it is confined.
    pub sandbox_arguments: fn(EngineAccess) -> &'static [&'static str],
    /// Collects the user's login, and the settings that choose the model.
    pub read_settings: fn(&mut SettingsReader) -> Result<(), UnreadableSettings>,
    /// Variables whose values are files that it reads.
    pub file_variables: &'static str,
    /// Variables that would lead it away from its private settings folder.
    pub withheld_variables: &'static [&'static str],
    /// Takes stdout, stderr and the exit status.
    pub parse_output: fn(&str, &str, Option<i32>) -> Option<PresetOutput>,
    /// The exit status that means that its login failed.
    pub auth_failure_status: Option<i32>,
    /// For a host that retries for minutes, the start of the line at which to stop it.
    pub futile_retry: Option<&'static str>,
}

#[derive(Debug, Clone, Copy)]
pub struct EngineAccess {
    /// It runs inside our sandbox.
    pub is_confined: bool,
    pub is_read_only: bool,
}

/// What a host's machine-readable output says of a run.
#[derive(Debug, Default)]
pub struct PresetOutput {
    pub report: String,
    pub error: Option<String>,
    pub cost_micro_usd: Option<u64>,
    pub tokens: Option<u64>,
}

pub(crate) fn json_lines(stdout: &str) -> impl DoubleEndedIterator<Item = Value> {
    stdout.lines().filter_map(|line| serde_json::from_str(line).ok())
}

pub(crate) fn total_tokens(usage: &Value) -> Option<u64> {
    Some(usage["input_tokens"].as_u64()?.saturating_add(usage["output_tokens"].as_u64()?))
}
