//! Codex as an engine.
//!
//! It keeps a key or a subscription in `auth.json`, and its providers in `config.toml`.

use std::path::Path;

use toml_edit::{DocumentMut, Item, TableLike};

use crate::engine::{
    EngineSpec, LoginStore, PresetOutput, SettingsReader, UnreadableSettings, add_aws_login, is_listed,
    json_lines, read_dotenv, read_text, total_tokens, unreadable,
};

pub(super) const SPEC: EngineSpec = EngineSpec {
    provider: "openai",
    command: "codex exec --json --skip-git-repo-check --sandbox",
    sandbox_arguments: |access| match (access.is_confined, access.is_read_only) {
        // Its own sandbox cannot be relied on to start inside ours.
        (true, _) => &["danger-full-access"],
        (false, true) => &["read-only"],
        (false, false) => &["workspace-write"],
    },
    read_settings,
    file_variables: "CODEX_CA_CERTIFICATE",
    withheld_variables: &[],
    parse_output,
    auth_failure_status: None,
    futile_retry: None,
};

const VARIABLES: &str = "OPENAI_* CODEX_API_KEY CODEX_ACCESS_TOKEN CODEX_CA_CERTIFICATE CODEX_OSS_* CODEX_REFRESH_TOKEN_URL_OVERRIDE";
const SETTINGS: &str = "model model_provider model_providers model_catalog_json model_context_window model_auto_* \
                        model_reasoning_* model_supports_* model_verbosity review_model service_tier oss_provider \
                        openai_base_url chatgpt_base_url forced_* preferred_auth_method analytics feedback \
                        web_search shell_environment_policy profile profiles";

/// Warnings have the type `error` too, so only a failed turn counts.
fn parse_output(stdout: &str, _stderr: &str, _exit: Option<i32>) -> Option<PresetOutput> {
    let mut output = PresetOutput::default();
    for record in json_lines(stdout) {
        match (record["type"].as_str(), record["item"]["text"].as_str()) {
            (Some("item.completed"), Some(text)) if record["item"]["type"] == "agent_message" => {
                output.report = text.trim_end().into()
            }
            (Some("turn.completed"), _) => output.tokens = total_tokens(&record["usage"]),
            (Some("turn.failed"), _) => {
                output.error = Some(record["error"]["message"].as_str().unwrap_or("the turn failed").into())
            }
            _ => {}
        }
    }
    Some(output)
}

fn read_settings(reader: &mut SettingsReader) -> Result<(), UnreadableSettings> {
    let folder = reader.path("CODEX_HOME").unwrap_or_else(|| reader.home.join(".codex"));
    reader.environment.extend(read_dotenv(&folder.join(".env"))?);
    reader.pass(VARIABLES);
    let config = copy_config(reader, &folder, "config.toml")?;
    // `--profile NAME` reads NAME.config.toml.
    let names = std::fs::read_dir(&folder).into_iter().flatten().flatten();
    for name in names.filter_map(|entry| entry.file_name().into_string().ok()) {
        if name.ends_with(".config.toml") {
            copy_config(reader, &folder, &name)?;
        }
    }
    let chosen = config.get("model_provider").and_then(Item::as_str).unwrap_or("openai");
    let provider = |key| config.get("model_providers")?.get(chosen)?.get(key);
    let headers = provider("env_http_headers").and_then(Item::as_table_like);
    let names = headers.into_iter().flat_map(TableLike::iter).map(|(_, name)| name);
    names.chain(provider("env_key")).filter_map(Item::as_str).for_each(|name| reader.pass(name));
    if chosen == "amazon-bedrock" {
        add_aws_login(reader, provider("aws").and_then(|aws| aws.get("profile")?.as_str()))?;
    }
    reader.settings.logins.push(("auth.json".into(), LoginStore::File(folder.join("auth.json"))));
    Ok(())
}

fn copy_config(
    reader: &mut SettingsReader,
    folder: &Path,
    name: &str,
) -> Result<DocumentMut, UnreadableSettings> {
    let file = folder.join(name);
    let mut config = read_text(&file)?.parse::<DocumentMut>().map_err(|error| unreadable(&file, error))?;
    keep_listed(config.as_table_mut());
    let profiles = config.get_mut("profiles").and_then(Item::as_table_like_mut);
    for (_, profile) in profiles.into_iter().flat_map(TableLike::iter_mut) {
        profile.as_table_like_mut().into_iter().for_each(keep_listed);
    }
    if let Some(catalog) = config.get("model_catalog_json").and_then(Item::as_str) {
        let path = catalog.strip_prefix("~/").map_or(folder.join(catalog), |rest| reader.home.join(rest));
        config["model_catalog_json"] = toml_edit::value(&*path.to_string_lossy());
        reader.settings.readable.push(path);
    }
    reader.add_file(name, &config);
    Ok(config)
}

fn keep_listed(table: &mut dyn TableLike) {
    let keys: Vec<String> = table.iter().map(|(key, _)| key.to_owned()).collect();
    for key in keys.iter().filter(|key| !is_listed(SETTINGS, key)) {
        table.remove(key);
    }
}
