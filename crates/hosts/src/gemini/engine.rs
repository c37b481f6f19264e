//! Gemini CLI as an engine.
//!
//! It keeps a Google login in `oauth_creds.json`, and a key in `.env` or an encrypted file.

use counterfoil_model::text::one_line;
use serde_json::Value;

use crate::engine::{
    EngineSpec, LoginStore, PresetOutput, SettingsReader, UnreadableSettings, add_google_cloud_login, pick,
    read_dotenv, read_json, read_text,
};

pub(super) const SPEC: EngineSpec = EngineSpec {
    provider: "google",
    command: "gemini --output-format json --skip-trust --approval-mode yolo",
    sandbox_arguments: |_| &[],
    read_settings,
    file_variables: "",
    withheld_variables: &[],
    parse_output,
    auth_failure_status: Some(41),
    futile_retry: Some("Attempt 3 failed"),
};

const VARIABLES: &str = "GEMINI_API_* GEMINI_MODEL GEMINI_DEFAULT_AUTH_TYPE GEMINI_CLI_CUSTOM_HEADERS \
                         GEMINI_CLI_USE_COMPUTE_ADC GEMINI_TELEMETRY_ENABLED GEMINI_TELEMETRY_LOG_PROMPTS \
                         CODE_ASSIST_* GOOGLE_API_KEY GOOGLE_CLOUD_LOCATION GOOGLE_CLOUD_PROJECT* \
                         GOOGLE_CLOUD_QUOTA_PROJECT GOOGLE_GEMINI_* GOOGLE_GENAI_* GOOGLE_VERTEX_*";
const SETTINGS: &str =
    "security.auth selectedAuthType model modelConfigs privacy usageStatisticsEnabled billing tools.exclude";
/// Contains a key that was typed at its prompt, where there is no keychain.
const TYPED_KEY: &str = ".gemini/gemini-credentials.json";

/// The output is one document: on stdout, or after a stack trace on stderr.
fn parse_output(stdout: &str, stderr: &str, exit: Option<i32>) -> Option<PresetOutput> {
    let document = |text: &str| {
        let start = text.rfind("\n{\n").map(|at| at + 1).or_else(|| text.find('{'))?;
        serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>().next()?.ok()
    };
    let answer = document(stdout).or_else(|| document(stderr).filter(|_| exit != Some(0)))?;
    let models = answer["stats"]["models"].as_object().into_iter().flat_map(|models| models.values());
    let status = answer["error"]["code"].as_u64().map(|code| format!("status {code}: ")).unwrap_or_default();
    Some(PresetOutput {
        report: answer["response"].as_str().unwrap_or_default().trim_end().into(),
        error: answer["error"]["message"]
            .as_str()
            .map(|message| format!("{status}{}", one_line(message, 1000))),
        cost_micro_usd: None,
        tokens: models.filter_map(|model| model["tokens"]["total"].as_u64()).reduce(u64::saturating_add),
    })
}

fn read_settings(reader: &mut SettingsReader) -> Result<(), UnreadableSettings> {
    let home = reader.path("GEMINI_CLI_HOME").unwrap_or_else(|| reader.home.clone());
    let dotenv = [".gemini/.env", ".env"].iter().map(|name| home.join(name)).find(|file| file.is_file());
    for (name, value) in dotenv.map(|file| read_dotenv(&file)).transpose()?.unwrap_or_default() {
        reader.environment.entry(name).or_insert(value);
    }
    reader.pass(VARIABLES);
    let settings = pick(&read_json(&home.join(".gemini/settings.json"))?, SETTINGS);
    let method = settings["security"]["auth"]["selectedType"].as_str();
    if method == Some("vertex-ai") || reader.is_on("GOOGLE_GENAI_USE_VERTEXAI") {
        add_google_cloud_login(reader);
    } else if method == Some("oauth-personal") || reader.is_on("GOOGLE_GENAI_USE_GCA") {
        reader.pass("GOOGLE_APPLICATION_CREDENTIALS GOOGLE_CLOUD_ACCESS_TOKEN");
    } else if reader.variable("GEMINI_API_KEY").is_none() && home.join(TYPED_KEY).is_file() {
        reader.add_file(TYPED_KEY, read_text(&home.join(TYPED_KEY))?);
    }
    reader.add_file(".gemini/settings.json", &settings);
    let login = ".gemini/oauth_creds.json";
    reader.settings.logins.push((login.into(), LoginStore::File(home.join(login))));
    Ok(())
}
