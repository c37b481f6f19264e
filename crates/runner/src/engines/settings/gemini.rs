//! Gemini CLI keeps a Google login in `oauth_creds.json`, and a key in `.env` or an encrypted file.

use counterfoil_model::error::Result;

use super::{Reader, pick, read_dotenv, read_json, read_text};
use crate::engines::login::Store;

const VARIABLES: &str = "GEMINI_API_* GEMINI_MODEL GEMINI_DEFAULT_AUTH_TYPE GEMINI_CLI_CUSTOM_HEADERS \
                         GEMINI_CLI_USE_COMPUTE_ADC GEMINI_TELEMETRY_ENABLED GEMINI_TELEMETRY_LOG_PROMPTS \
                         CODE_ASSIST_* GOOGLE_API_KEY GOOGLE_CLOUD_LOCATION GOOGLE_CLOUD_PROJECT* \
                         GOOGLE_CLOUD_QUOTA_PROJECT GOOGLE_GEMINI_* GOOGLE_GENAI_* GOOGLE_VERTEX_*";
const SETTINGS: &str =
    "security.auth selectedAuthType model modelConfigs privacy usageStatisticsEnabled billing tools.exclude";
/// Holds a key that was typed at its prompt, where there is no keychain.
const TYPED_KEY: &str = ".gemini/gemini-credentials.json";

impl Reader {
    pub(super) fn gemini(&mut self) -> Result<()> {
        let home = self.path("GEMINI_CLI_HOME").unwrap_or_else(|| self.home.clone());
        let dotenv = [".gemini/.env", ".env"].iter().map(|name| home.join(name)).find(|file| file.is_file());
        for (name, value) in dotenv.map(|file| read_dotenv(&file)).transpose()?.unwrap_or_default() {
            self.environment.entry(name).or_insert(value);
        }
        self.pass(VARIABLES);
        let settings = pick(&read_json(&home.join(".gemini/settings.json"))?, SETTINGS);
        let method = settings["security"]["auth"]["selectedType"].as_str();
        if method == Some("vertex-ai") || self.is_on("GOOGLE_GENAI_USE_VERTEXAI") {
            self.google_cloud();
        } else if method == Some("oauth-personal") || self.is_on("GOOGLE_GENAI_USE_GCA") {
            self.pass("GOOGLE_APPLICATION_CREDENTIALS GOOGLE_CLOUD_ACCESS_TOKEN");
        } else if self.variable("GEMINI_API_KEY").is_none() && home.join(TYPED_KEY).is_file() {
            self.add_file(TYPED_KEY, read_text(&home.join(TYPED_KEY))?);
        }
        self.add_file(".gemini/settings.json", &settings);
        let login = ".gemini/oauth_creds.json";
        self.settings.logins.push((login.into(), Store::File(home.join(login))));
        Ok(())
    }
}
