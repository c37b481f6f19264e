//! Claude Code keeps a subscription in `.credentials.json` or the macOS keychain, and a key in
//! `.claude.json` or the keychain.

use counterfoil_model::error::Result;
use counterfoil_model::id::sha256;

use super::{Reader, pick, read_json};
use crate::engines::login::{KeychainItem, Store};

const VARIABLES: &str = "ANTHROPIC_* API_TIMEOUT_MS CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CODE_USE_* CLAUDE_CODE_SKIP_* \
                         CLAUDE_CODE_DISABLE_* CLAUDE_CODE_MAX_* CLAUDE_CODE_CLIENT_* CLAUDE_CODE_CERT_STORE \
                         CLAUDE_CODE_PROXY_RESOLVES_HOSTS CLAUDE_CODE_SUBAGENT_MODEL CLAUDE_CODE_EFFORT_LEVEL \
                         DISABLE_AUTOUPDATER DISABLE_BUG_COMMAND DISABLE_ERROR_REPORTING DISABLE_FEEDBACK_COMMAND \
                         DISABLE_NON_ESSENTIAL_MODEL_CALLS DISABLE_PROMPT_CACHING* DISABLE_TELEMETRY \
                         MAX_THINKING_TOKENS";
const SETTINGS: &str = "model modelOverrides effortLevel alwaysThinkingEnabled forceLoginMethod forceLoginOrgUUID \
                        apiKeyHelper awsCredentialExport permissions.deny skipWebFetchPreflight";
const STATE: &str = "primaryApiKey oauthAccount customApiKeyResponses hasCompletedOnboarding";

impl Reader {
    pub(super) fn claude(&mut self) -> Result<()> {
        let moved = self.path("CLAUDE_CONFIG_DIR");
        let folder = moved.clone().unwrap_or_else(|| self.home.join(".claude"));
        let state = read_json(&moved.as_ref().unwrap_or(&self.home).join(".claude.json"))?;
        let settings = read_json(&folder.join("settings.json"))?;
        for (name, value) in
            [&state, &settings].into_iter().filter_map(|file| file["env"].as_object()).flatten()
        {
            self.environment
                .insert(name.clone(), value.as_str().map_or_else(|| value.to_string(), Into::into));
        }
        // Left alone, it tries a dead key for three minutes.
        self.settings.variables.insert("CLAUDE_CODE_MAX_RETRIES".into(), "2".into());
        self.pass(VARIABLES);
        if ["BEDROCK", "MANTLE", "ANTHROPIC_AWS"]
            .iter()
            .any(|way| self.is_on(&format!("CLAUDE_CODE_USE_{way}")))
        {
            self.aws(None)?;
        }
        if self.is_on("CLAUDE_CODE_USE_VERTEX") {
            self.pass("CLOUD_ML_REGION VERTEX_REGION_*");
            self.google_cloud();
        }
        if self.is_on("CLAUDE_CODE_USE_FOUNDRY") && self.variable("ANTHROPIC_FOUNDRY_API_KEY").is_none() {
            self.pass("AZURE_AUTHORITY_HOST AZURE_CLIENT_* AZURE_FEDERATED_TOKEN_FILE AZURE_TENANT_ID");
        }

        let apart = self.path("CLAUDE_SECURESTORAGE_CONFIG_DIR");
        let named = self.variable("CLAUDE_SECURESTORAGE_CONFIG_DIR").or(self.variable("CLAUDE_CONFIG_DIR"));
        let item = |kind| KeychainItem::find(&keychain_service(kind, named), self.variable("USER")?);
        let mut state = pick(&state, STATE);
        if let Some(key) = item("").and_then(|item| item.read()) {
            state["primaryApiKey"] = key.into();
        }
        let file = || Store::File(apart.unwrap_or(folder).join(".credentials.json"));
        let login = item("-credentials").map_or_else(file, Store::Keychain);
        self.settings.logins.push((".credentials.json".into(), login));
        self.add_file(".claude.json", state);
        self.add_file("settings.json", pick(&settings, SETTINGS));
        Ok(())
    }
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
