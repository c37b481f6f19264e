//! Codex keeps a key or a subscription in `auth.json`, and its providers in `config.toml`.

use std::path::Path;

use counterfoil_model::error::Result;
use toml_edit::{DocumentMut, Item, TableLike};

use super::{Reader, is_listed, read_dotenv, read_text, unreadable};
use crate::engines::login::Store;

const VARIABLES: &str = "OPENAI_* CODEX_API_KEY CODEX_ACCESS_TOKEN CODEX_CA_CERTIFICATE CODEX_OSS_* CODEX_REFRESH_TOKEN_URL_OVERRIDE";
const SETTINGS: &str = "model model_provider model_providers model_catalog_json model_context_window model_auto_* \
                        model_reasoning_* model_supports_* model_verbosity review_model service_tier oss_provider \
                        openai_base_url chatgpt_base_url forced_* preferred_auth_method analytics feedback \
                        web_search shell_environment_policy profile profiles";

impl Reader {
    pub(super) fn codex(&mut self) -> Result<()> {
        let folder = self.path("CODEX_HOME").unwrap_or_else(|| self.home.join(".codex"));
        self.environment.extend(read_dotenv(&folder.join(".env"))?);
        self.pass(VARIABLES);
        let config = self.codex_config(&folder, "config.toml")?;
        // `--profile NAME` reads NAME.config.toml.
        let names = std::fs::read_dir(&folder).into_iter().flatten().flatten();
        for name in names.filter_map(|entry| entry.file_name().into_string().ok()) {
            if name.ends_with(".config.toml") {
                self.codex_config(&folder, &name)?;
            }
        }
        let chosen = config.get("model_provider").and_then(Item::as_str).unwrap_or("openai");
        let provider = |key| config.get("model_providers")?.get(chosen)?.get(key);
        let headers = provider("env_http_headers").and_then(Item::as_table_like);
        let names = headers.into_iter().flat_map(TableLike::iter).map(|(_, name)| name);
        names.chain(provider("env_key")).filter_map(Item::as_str).for_each(|name| self.pass(name));
        if chosen == "amazon-bedrock" {
            self.aws(provider("aws").and_then(|aws| aws.get("profile")?.as_str()))?;
        }
        self.settings.logins.push(("auth.json".into(), Store::File(folder.join("auth.json"))));
        Ok(())
    }

    fn codex_config(&mut self, folder: &Path, name: &str) -> Result<DocumentMut> {
        let file = folder.join(name);
        let mut config: DocumentMut = read_text(&file)?.parse().map_err(|error| unreadable(&file, error))?;
        keep_listed(config.as_table_mut());
        let profiles = config.get_mut("profiles").and_then(Item::as_table_like_mut);
        for (_, profile) in profiles.into_iter().flat_map(TableLike::iter_mut) {
            profile.as_table_like_mut().into_iter().for_each(keep_listed);
        }
        if let Some(catalog) = config.get("model_catalog_json").and_then(Item::as_str) {
            let path = catalog.strip_prefix("~/").map_or(folder.join(catalog), |rest| self.home.join(rest));
            config["model_catalog_json"] = toml_edit::value(&*path.to_string_lossy());
            self.settings.readable.push(path);
        }
        self.add_file(name, &config);
        Ok(config)
    }
}

fn keep_listed(table: &mut dyn TableLike) {
    let keys: Vec<String> = table.iter().map(|(key, _)| key.to_owned()).collect();
    for key in keys.iter().filter(|key| !is_listed(SETTINGS, key)) {
        table.remove(key);
    }
}
