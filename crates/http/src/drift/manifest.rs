//! Reads the routes out of what a site tells agents: OpenAPI, `llms.txt` and `agents.json`.
//!
//! Links to other origins are dropped here, so nothing later can be led to probe them.

use std::collections::BTreeMap;

use counterfoil_model::text;
use counterfoil_proof::{METHODS, Route};
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::origin::{Origin, has_dot_segment};

const NOT_IN_PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`').add(b'\\');

/// Why a path has no readable manifest.
#[derive(Debug, thiserror::Error)]
pub(super) enum ManifestError {
    #[error("GET gave {0}")]
    Status(u16),
    #[error("it redirects to another origin")]
    OtherOrigin,
    #[error("the site gives this reply for any path")]
    CatchAll,
    #[error(transparent)]
    NotText(#[from] text::DecodeError),
    #[error("it is empty")]
    Empty,
    #[error("it is a web page")]
    WebPage,
    #[error("it is not valid JSON: {0}")]
    Json(#[from] serde_json::Error),
    #[error("it is not valid YAML: {}", text::one_line(&.0.to_string(), 120))]
    Yaml(#[from] Box<serde_saphyr::Error>),
    #[error("it is not an OpenAPI document")]
    NotOpenApi,
}

impl ManifestError {
    pub fn is_syntax_error(&self) -> bool {
        matches!(self, Self::Json(_) | Self::Yaml(_))
    }
}

/// What one manifest lists.
#[derive(Debug, Default)]
pub(super) struct Manifest {
    /// Each route, with a path that the manifest gives as an example of it.
    pub routes: BTreeMap<Route, Option<String>>,
    /// Links and servers on other origins.
    pub elsewhere: usize,
}

/// Whether a linked path is worth reading as a manifest of its own.
pub(super) fn has_manifest_name(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
    let is_data = [".json", ".yaml", ".yml"].iter().any(|end| name.ends_with(end));
    matches!(&*name, "llms.txt" | "agents.json")
        || is_data && (name.contains("openapi") || name.contains("swagger"))
}

/// The path that a link on the page at `from` leads to, if it stays on the origin.
pub(super) fn resolve(origin: &Origin, from: &str, link: &str) -> Option<String> {
    let link = link.split(['?', '#']).next().unwrap_or(link).trim_end_matches('{');
    let has_scheme = link.split('/').next().is_some_and(|first| first.contains(':'));
    let path = match link {
        _ if has_scheme => origin.target_of(link)?.to_owned(),
        _ if link.is_empty() || link.starts_with("//") => return None,
        _ if link.starts_with('/') => link.to_owned(),
        _ => format!("{}/{link}", from.rsplit_once('/').map_or("", |(folder, _)| folder)),
    };
    let mut segments = Vec::new();
    for segment in path.split('/').skip(1) {
        match segment.strip_prefix(':').or_else(|| segment.strip_prefix('<')?.strip_suffix('>')) {
            Some(name) => segments.push(format!("{{{name}}}")),
            None if segment == ".." => drop(segments.pop()),
            None if segment == "." => {}
            None => segments.push(segment.to_owned()),
        }
    }
    let path = utf8_percent_encode(&format!("/{}", segments.join("/")), NOT_IN_PATH).to_string();
    Some(path).filter(|path| !has_dot_segment(path))
}

struct Reader<'a> {
    origin: &'a Origin,
    path: &'a str,
    manifest: Manifest,
}

/// Reads the manifest that was served at `path`.
pub(super) fn read(origin: &Origin, path: &str, body: &[u8]) -> Result<Manifest, ManifestError> {
    let text = text::decode(body)?;
    let mut reader = Reader { origin, path, manifest: Manifest::default() };
    match text.trim_start().chars().next() {
        None => return Err(ManifestError::Empty),
        Some('<') if !text.trim_start().starts_with("<!--") => return Err(ManifestError::WebPage),
        _ if path.ends_with(".txt") => reader.read_llms_txt(&text),
        first => {
            let document: Value = match first {
                Some('{') => serde_json::from_str(&text)?,
                _ => serde_saphyr::from_str(&text).map_err(Box::new)?,
            };
            if ["openapi", "swagger"].iter().any(|key| document.get(key).is_some())
                && !path.ends_with("agents.json")
                || document["paths"].is_object()
            {
                reader.read_openapi(&document);
            } else if path.ends_with("agents.json") && document.is_object() {
                reader.read_agents_json(&document);
            } else {
                return Err(ManifestError::NotOpenApi);
            }
        }
    }
    Ok(reader.manifest)
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn parse_method(word: &str) -> Option<String> {
    Some(word.to_ascii_uppercase()).filter(|word| METHODS.contains(&word.as_str()))
}

/// Follows a reference within the document. One to another file is left as it is.
fn follow_ref<'a>(document: &'a Value, value: &'a Value) -> &'a Value {
    value["$ref"].as_str().and_then(|target| document.pointer(target.strip_prefix('#')?)).unwrap_or(value)
}

impl Reader<'_> {
    fn add(&mut self, method: Option<String>, link: &str) {
        match resolve(self.origin, self.path, link) {
            Some(path) => drop(self.manifest.routes.insert(Route { method, path }, None)),
            None => self.manifest.elsewhere += usize::from(link.contains("//")),
        }
    }

    /// Markdown links, bare URLs, `METHOD /path`, and a path that starts a bullet or is set as code.
    fn read_llms_txt(&mut self, text: &str) {
        for line in text.lines() {
            let spaced = line.replace("](", " ](");
            let words: Vec<_> = spaced.split_whitespace().collect();
            let mut named = None;
            for (at, word) in words.iter().enumerate() {
                let bare = word.trim_start_matches(['[', '(', '<', '`', '*', '"', '\'']);
                let bare = bare.trim_end_matches([']', ')', '`', '*', '"', '\'', '.', ',', ';', ':']);
                let bare = if word.starts_with('<') { bare.trim_end_matches('>') } else { bare };
                if let Some(link) = word.strip_prefix("](") {
                    self.add(None, link.split(')').next().unwrap_or(link).trim_matches(['<', '>']));
                } else if METHODS.contains(&bare) {
                    named = parse_method(bare);
                    continue;
                } else {
                    let is_marked =
                        named.is_some() || word.starts_with('`') || at == 1 && matches!(words[0], "-" | "*");
                    let is_url = bare.starts_with("http://") || bare.starts_with("https://");
                    if is_url || bare.starts_with('/') && is_marked {
                        self.add(named.clone(), bare);
                    }
                }
                named = None;
            }
        }
    }

    /// The format has no standard, so any member that is named like an address counts.
    fn read_agents_json(&mut self, value: &Value) {
        const ADDRESS_KEYS: &str =
            "entry_point endpoint endpoints path url href route routes api_documentation openapi tools";
        for (key, member) in members(value) {
            let texts = member.as_str().into_iter().chain(items(member).iter().filter_map(Value::as_str));
            for written in texts.filter(|_| ADDRESS_KEYS.split(' ').any(|name| name == key)) {
                let (named, link) =
                    written.split_once(' ').unwrap_or((value["method"].as_str().unwrap_or(""), written));
                if link.starts_with('/') || link.contains("://") {
                    self.add(parse_method(named), link);
                }
            }
            self.read_agents_json(member);
        }
        items(value).iter().for_each(|item| self.read_agents_json(item));
    }

    fn read_openapi(&mut self, document: &Value) {
        for (path, item) in members(&document["paths"]).filter(|(path, _)| path.starts_with('/')) {
            let item = follow_ref(document, item);
            for (name, operation) in members(item) {
                let Some(method) = parse_method(name) else { continue };
                let servers = [operation, item, document].map(|level| items(&level["servers"]));
                let servers = servers.into_iter().find(|servers| !servers.is_empty()).unwrap_or(&[]);
                let base = self.base_path(servers, document);
                let Some(path) = resolve(self.origin, "/", &format!("{base}{path}")) else { continue };
                let parameters = items(&operation["parameters"]).iter().chain(items(&item["parameters"]));
                let example = parameters.fold(path.clone(), |path, one| {
                    fill_parameter(path, document, follow_ref(document, one))
                });
                let example =
                    Some(example).filter(|example| !example.contains('{') && !has_dot_segment(example));
                self.manifest.routes.insert(Route { method: Some(method), path }, example);
            }
        }
    }

    /// A document often names its public address while it is served from another, behind a proxy or in
    /// CI. So where no server is on this origin, the first one's path is used here.
    fn base_path(&self, servers: &[Value], document: &Value) -> String {
        let url = |server: &Value| {
            let variables = members(&server["variables"]);
            variables.fold(server["url"].as_str().unwrap_or("/").to_owned(), |url, (name, variable)| {
                url.replace(&format!("{{{name}}}"), variable["default"].as_str().unwrap_or_default())
            })
        };
        let same_origin = servers.iter().find_map(|server| resolve(self.origin, self.path, &url(server)));
        let other_origin = || {
            let url = url(servers.first()?);
            Some(format!("/{}", url.split_once("//")?.1.split_once('/')?.1))
        };
        let swagger = || document["basePath"].as_str().map(str::to_owned);
        let base = same_origin.or_else(other_origin).or_else(swagger).unwrap_or_default();
        base.trim_end_matches('/').to_owned()
    }
}

/// Substitutes a path parameter's example into the path.
fn fill_parameter(path: String, document: &Value, parameter: &Value) -> String {
    let schema = follow_ref(document, &parameter["schema"]);
    let named = members(&parameter["examples"]).next().map_or(&Value::Null, |(_, example)| example);
    let candidates = [
        &parameter["example"],
        &named["value"],
        &schema["example"],
        &schema["examples"][0],
        &schema["default"],
        &schema["enum"][0],
    ];
    let example = candidates.into_iter().find_map(|value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    });
    const IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    match (example, parameter["name"].as_str()) {
        (Some(example), Some(name)) if parameter["in"] == "path" => {
            path.replace(&format!("{{{name}}}"), &utf8_percent_encode(&example, IN_SEGMENT).to_string())
        }
        _ => path,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(path: &str, text: &str) -> Result<Vec<String>, ManifestError> {
        let manifest = read(&Origin::parse("http://site.test").unwrap(), path, text.as_bytes())?;
        let shown = |(route, example): (Route, Option<String>)| match example
            .filter(|example| *example != route.path)
        {
            Some(example) => format!("{route} as {example}"),
            None => route.to_string(),
        };
        Ok(manifest.routes.into_iter().map(shown).collect())
    }

    #[test]
    fn openapi_is_read_with_servers_references_and_examples() {
        let yaml = "\u{feff}openapi: 3.1.0\r
servers: [{url: 'https://public.test/{v}/', variables: {v: {default: v2}}}]
paths:
  x-note: {get: {}}
  /users/{id}:
    parameters: [{$ref: '#/components/parameters/id'}]
    summary: One user
    get: {responses: {200: {description: ok}}}
  /ping:
    post: {servers: [{url: 'https://other.test/x'}, {url: /}]}
components: {parameters: {id: {name: id, in: path, example: a/b}}}
";
        assert_eq!(
            listed("/openapi.yaml", yaml).unwrap(),
            ["POST /ping", "GET /v2/users/{id} as /v2/users/a%2Fb"]
        );
        let swagger = r#"{"swagger":"2.0","basePath":"/v1","paths":{"/a":{"put":{}}}}"#;
        assert_eq!(listed("/swagger.json", swagger).unwrap(), ["PUT /v1/a"]);
    }

    #[test]
    fn llms_txt_gives_links_and_calls_but_not_prose_or_other_sites() {
        let text = "# Site\n> Fast and/or cheap, 5 /month.\n- [Guide](../é.md#top \"title\"): see <http://site.test/b>.\n\
            - [Them](https://other.test/x), [top](#top), [mail](mailto:a@b.test)\n- `POST /api/:name`: formats\n- /c: more";
        assert_eq!(listed("/docs/llms.txt", text).unwrap(), ["/%C3%A9.md", "POST /api/{name}", "/b", "/c"]);
    }

    #[test]
    fn agents_json_gives_actions_sections_and_tools() {
        let json = r#"{"site":{"capabilities":{"actions":[{"entry_point":"/a","method":"api_call"}]},
            "navigation":{"sections":[{"path":"/b","children":[{"path":"/b/c"}]}]},"description":"/not"},
            "services":{"tools":[{"endpoint":"/d","method":"post"},{"url":"https://other.test/e"},"GET /f"]}}"#;
        assert_eq!(
            listed("/.well-known/agents.json", json).unwrap(),
            ["/a", "/b", "/b/c", "POST /d", "GET /f"]
        );
    }

    #[test]
    fn an_invalid_manifest_is_rejected_with_its_cause() {
        for (text, cause) in
            [("<!doctype html>", "web page"), ("{\"openapi\":", "JSON"), ("a: [", "YAML"), ("{}", "OpenAPI")]
        {
            assert!(listed("/openapi.json", text).unwrap_err().to_string().contains(cause), "{text}");
        }
    }
}
