//! Codex's `config.toml`: the MCP server, the sandbox's access to the ledger, and which hooks it trusts.

use std::path::Path;
use std::time::Duration;

use counterfoil_model::log::OrLog;
use counterfoil_sandbox::process::Job;
use serde_json::{Value, json};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, value};

use crate::engine::json_lines;
use crate::settings::{McpFormat, McpServer, SettingsError, Untrusted, read_optional, wrong_type};

pub(super) const MCP: McpFormat =
    McpFormat { has_server: |text| text.contains("mcp_servers.foil"), has_custom_server, set_server };

/// Codex passes a server almost none of its environment unless the variables are listed.
const PASSED_VARIABLES: [&str; 5] =
    ["FOIL_AGENT", "FOIL_HOME", "FOIL_CACHE", "XDG_DATA_HOME", "XDG_CACHE_HOME"];
/// `submit` runs an order's checks.
const TOOL_TIMEOUT_S: i64 = 3600;

fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Result<&'a mut dyn TableLike, SettingsError> {
    let mut new = Table::new();
    new.set_implicit(true);
    let item = parent.entry(key).or_insert(Item::Table(new));
    item.as_table_like_mut().ok_or_else(|| wrong_type(key, "a table"))
}

fn user_config() -> DocumentMut {
    let bytes = read_optional(&super::HOST.user_folder().join("config.toml"), 1 << 20)
        .or_log("read Codex's settings");
    bytes.and_then(|bytes| String::from_utf8(bytes).ok()?.parse().ok()).unwrap_or_default()
}

fn has_custom_server(text: &str) -> bool {
    let config: DocumentMut = text.parse().unwrap_or_default();
    let server = config.get("mcp_servers").and_then(|servers| servers.get("foil"));
    let variables = server.and_then(|server| server.get("env_vars")?.as_array());
    server.is_some() && variables.into_iter().flatten().all(|name| name.as_str() != Some(PASSED_VARIABLES[0]))
}

fn set_server(text: &str, server: Option<McpServer>) -> Result<String, SettingsError> {
    let (program, ledger) = (server.map(|server| server.program), server.and_then(|server| server.ledger));
    let mut config: DocumentMut = text.parse()?;
    let before = config.to_string();
    let servers = table(config.as_table_mut(), "mcp_servers")?;
    if let Some(program) = program {
        let server = table(servers, "foil")?;
        if server.get("command").and_then(Item::as_str) != Some(program) {
            server.insert("command", value(program));
        }
        server.entry("args").or_insert(value(Array::from_iter(["mcp"])));
        server.entry("env_vars").or_insert(value(Array::from_iter(PASSED_VARIABLES)));
        server.entry("default_tools_approval_mode").or_insert(value("approve"));
        server.entry("tool_timeout_sec").or_insert(value(TOOL_TIMEOUT_S));
    } else {
        servers.remove("foil");
    }
    // Codex's sandbox keeps `.git` read-only, and the ledger is in there.
    let store = ledger.map(|folder| folder.to_string_lossy());
    let sandbox = table(config.as_table_mut(), "sandbox_workspace_write")?;
    let had_roots = sandbox.get("writable_roots").and_then(Item::as_array).map(|roots| !roots.is_empty());
    // A project's list takes the place of the user's own, so it starts as a copy.
    let inherited = store.as_ref().and_then(|_| {
        user_config().get("sandbox_workspace_write")?.get("writable_roots")?.as_array().cloned()
    });
    let roots = sandbox.entry("writable_roots").or_insert(value(inherited.unwrap_or_default()));
    let roots = roots.as_array_mut().ok_or_else(|| wrong_type("writable_roots", "a list"))?;
    match (program, store) {
        (Some(_), Some(store)) if roots.iter().all(|root| root.as_str() != Some(&store)) => {
            roots.push(&*store)
        }
        (Some(_), _) => {}
        (None, _) => roots.retain(|root| !root.as_str().is_some_and(|root| root.ends_with(".git/foil"))),
    }
    if roots.is_empty() && had_roots != Some(false) {
        sandbox.remove("writable_roots");
        if sandbox.is_empty() && had_roots.is_some() {
            config.remove("sandbox_workspace_write");
        }
    }
    let after = config.to_string();
    Ok(match () {
        () if after == before => text.into(),
        () if text.contains("\r\n") => after.replace("\r\n", "\n").replace('\n', "\r\n"),
        () => after,
    })
}

/// Codex silently skips the hooks that nobody has trusted.
pub(super) fn check_trust(hooks_file: &Path, project: &Path, events: &[&str]) -> Option<Untrusted> {
    let trusted = query_trust(project).unwrap_or_else(recorded_trust);
    let normalise = |event: &str| event.replace('_', "").to_lowercase();
    let files = [Some(hooks_file.to_owned()), hooks_file.canonicalize().ok()];
    let is_trusted = |event: &str| {
        let mut rests = files.iter().flatten().flat_map(|file| {
            trusted.iter().filter_map(|key| key.strip_prefix(file.to_str()?)?.split(':').nth(1))
        });
        rests.any(|named| normalise(named) == normalise(event))
    };
    let skipped: Vec<&str> = events.iter().copied().filter(|event| !is_trusted(event)).collect();
    (!skipped.is_empty()).then(|| Untrusted {
        message: format!("untrusted: Codex skips {} until it is told to trust them", skipped.join(", ")),
        hint: "start codex here, trust the project, and trust them under /hooks",
    })
}

/// The keys of our hooks that Codex trusts as they are now. None if it is not installed.
fn query_trust(project: &Path) -> Option<Vec<String>> {
    let hello = json!({ "id": 1, "method": "initialize", "params": { "clientInfo": { "name": "foil", "version": "0" } } });
    let list = json!({ "id": 2, "method": "hooks/list", "params": { "cwds": [project.to_str()?] } });
    // The server exits when its input closes, even before it has answered, so the pipe stays open until the answer is in a file.
    let script = "command -v codex >/dev/null || exit; \
                  { cat; for _ in $(seq 100); do grep -qs '\"id\":2[,}]' \"$1\" && break; sleep 0.1; done; } \
                  | codex app-server >\"$1\"";
    let answers = tempfile::NamedTempFile::new().or_log("create a temporary file")?;
    let job =
        Job::new("sh", project).args(["-c", script, "sh"]).arg(answers.path()).envs(std::env::vars_os());
    job.stdin(format!("{hello}\n{list}\n"))
        .timeout(Duration::from_secs(15))
        .run()
        .or_log("ask Codex for its hooks")?;
    let answers = std::fs::read_to_string(answers.path()).or_log("read Codex's answer")?;
    let answer = json_lines(&answers).find(|answer| answer["id"] == 2)?;
    let hooks = answer["result"]["data"][0]["hooks"].as_array()?.iter();
    let is_active = |hook: &&Value| {
        matches!(hook["trustStatus"].as_str(), Some("trusted" | "managed"))
            && hook["enabled"] != false
            && hook["command"].as_str().is_none_or(|command| command.contains("hook codex"))
    };
    Some(hooks.filter(is_active).filter_map(|hook| hook["key"].as_str().map(Into::into)).collect())
}

/// The keys of the hooks that were trusted at some time.
fn recorded_trust() -> Vec<String> {
    let config = user_config();
    let states = config.get("hooks").and_then(|hooks| hooks.get("state")).and_then(Item::as_table_like);
    let trusted =
        states.into_iter().flat_map(TableLike::iter).filter(|(_, state)| state.get("trusted_hash").is_some());
    trusted.map(|(key, _)| key.into()).collect()
}
