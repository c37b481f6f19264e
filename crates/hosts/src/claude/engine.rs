//! Claude Code as an engine.
//!
//! It keeps a subscription in `.credentials.json` or the macOS keychain, and a key in
//! `.claude.json` or the keychain.

use counterfoil_model::id::sha256;
use counterfoil_model::text::one_line;

use crate::engine::{
    EngineSpec, KeychainItem, LoginStore, PresetOutput, SettingsReader, UnreadableSettings, add_aws_login,
    add_google_cloud_login, json_lines, pick, read_json, total_tokens,
};

pub(super) const SPEC: EngineSpec = EngineSpec {
    provider: "anthropic",
    command: "claude -p --output-format stream-json --verbose --permission-mode acceptEdits --allowedTools Bash",
    sandbox_arguments: |_| &[],
    read_settings,
    file_variables: "ANTHROPIC_IDENTITY_TOKEN_FILE CLAUDE_CODE_CLIENT_CERT CLAUDE_CODE_CLIENT_KEY",
    withheld_variables: &["CLAUDE_SECURESTORAGE_CONFIG_DIR"],
    parse_output,
    auth_failure_status: None,
    futile_retry: None,
};

const VARIABLES: &str = "ANTHROPIC_* API_TIMEOUT_MS CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CODE_USE_* CLAUDE_CODE_SKIP_* \
                         CLAUDE_CODE_DISABLE_* CLAUDE_CODE_MAX_* CLAUDE_CODE_CLIENT_* CLAUDE_CODE_CERT_STORE \
                         CLAUDE_CODE_PROXY_RESOLVES_HOSTS CLAUDE_CODE_SUBAGENT_MODEL CLAUDE_CODE_EFFORT_LEVEL \
                         DISABLE_AUTOUPDATER DISABLE_BUG_COMMAND DISABLE_ERROR_REPORTING DISABLE_FEEDBACK_COMMAND \
                         DISABLE_NON_ESSENTIAL_MODEL_CALLS DISABLE_PROMPT_CACHING* DISABLE_TELEMETRY \
                         MAX_THINKING_TOKENS";
const SETTINGS: &str = "model modelOverrides effortLevel alwaysThinkingEnabled forceLoginMethod forceLoginOrgUUID \
                        apiKeyHelper awsCredentialExport permissions.deny skipWebFetchPreflight";
const STATE: &str = "primaryApiKey oauthAccount customApiKeyResponses hasCompletedOnboarding";

/// The last record is the result. A failure can have `subtype: "success"`, so only `is_error` counts.
fn parse_output(stdout: &str, _stderr: &str, _exit: Option<i32>) -> Option<PresetOutput> {
    let result = json_lines(stdout).rfind(|record| record["type"] == "result")?;
    let text = result["result"].as_str().unwrap_or_default();
    let error = (result["is_error"] == true).then(|| {
        let text =
            Some(text).filter(|text| !text.is_empty()).or(result["subtype"].as_str()).unwrap_or_default();
        let status = result["api_error_status"].as_u64();
        status.map_or(text.into(), |status| format!("status {status}: {}", one_line(text, 1000)))
    });
    Some(PresetOutput {
        report: if error.is_none() { text.trim_end().into() } else { String::new() },
        error,
        cost_micro_usd: result["total_cost_usd"].as_f64().map(|cost| (cost * 1e6).round() as u64),
        tokens: total_tokens(&result["usage"]),
    })
}

fn read_settings(reader: &mut SettingsReader) -> Result<(), UnreadableSettings> {
    let moved = reader.path("CLAUDE_CONFIG_DIR");
    let folder = moved.clone().unwrap_or_else(|| reader.home.join(".claude"));
    let state = read_json(&moved.as_ref().unwrap_or(&reader.home).join(".claude.json"))?;
    let settings = read_json(&folder.join("settings.json"))?;
    for (name, value) in [&state, &settings].into_iter().filter_map(|file| file["env"].as_object()).flatten()
    {
        reader.environment.insert(name.clone(), value.as_str().map_or_else(|| value.to_string(), Into::into));
    }
    // By default it retries an invalid key for three minutes.
    reader.settings.variables.insert("CLAUDE_CODE_MAX_RETRIES".into(), "2".into());
    reader.pass(VARIABLES);
    let aws_services = ["BEDROCK", "MANTLE", "ANTHROPIC_AWS"];
    if aws_services.iter().any(|service| reader.is_on(&format!("CLAUDE_CODE_USE_{service}"))) {
        add_aws_login(reader, None)?;
    }
    if reader.is_on("CLAUDE_CODE_USE_VERTEX") {
        reader.pass("CLOUD_ML_REGION VERTEX_REGION_*");
        add_google_cloud_login(reader);
    }
    if reader.is_on("CLAUDE_CODE_USE_FOUNDRY") && reader.variable("ANTHROPIC_FOUNDRY_API_KEY").is_none() {
        reader.pass("AZURE_AUTHORITY_HOST AZURE_CLIENT_* AZURE_FEDERATED_TOKEN_FILE AZURE_TENANT_ID");
    }

    let storage_folder = reader.path("CLAUDE_SECURESTORAGE_CONFIG_DIR");
    let named = reader.variable("CLAUDE_SECURESTORAGE_CONFIG_DIR").or(reader.variable("CLAUDE_CONFIG_DIR"));
    let item = |kind| KeychainItem::find(&keychain_service(kind, named), reader.variable("USER")?);
    let mut state = pick(&state, STATE);
    if let Some(key) = item("").and_then(|item| item.read()) {
        state["primaryApiKey"] = key.into();
    }
    let file = || LoginStore::File(storage_folder.unwrap_or(folder).join(".credentials.json"));
    let login = item("-credentials").map_or_else(file, LoginStore::Keychain);
    reader.settings.logins.push((".credentials.json".into(), login));
    reader.add_file(".claude.json", state);
    reader.add_file("settings.json", pick(&settings, SETTINGS));
    Ok(())
}

/// A folder that is named at all, even the default one, has keychain items of its own.
fn keychain_service(kind: &str, named_folder: Option<&str>) -> String {
    let suffix = named_folder.map(|folder| format!("-{}", &sha256(folder.as_bytes())[..8]));
    format!("Claude Code{kind}{}", suffix.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_named_folder_changes_the_keychain_item() {
        assert_eq!(keychain_service("-credentials", None), "Claude Code-credentials");
        assert_eq!(keychain_service("-credentials", Some("abc")), "Claude Code-credentials-ba7816bf");
    }
}
