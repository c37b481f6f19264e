//! Holds every `--json` answer that a test sees against its schema.
//!
//! It is stricter than a validator, so that the schemas stay complete: a field that is not described is a
//! fault, and so is a word that is missing from `examples`. `.ci/schemas.py` runs a stock validator as well.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use serde_json::{Value, json};

use crate::support::FOIL;

/// By path under `schemas/`, without the ending.
static FILES: LazyLock<BTreeMap<String, Value>> = LazyLock::new(|| {
    let mut files = BTreeMap::new();
    for folder in ["", "parts/"] {
        for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("schemas").join(folder).read_dir().unwrap() {
            let entry = entry.unwrap();
            if let Some(name) = entry.file_name().to_str().unwrap().strip_suffix(".json") {
                let schema = serde_json::from_slice(&fs::read(entry.path()).unwrap()).expect(name);
                files.insert(format!("{folder}{name}"), schema);
            }
        }
    }
    files
});

/// The schema of what this command prints, if it is `foil --json`.
pub fn promised_by(command: &Command) -> Option<String> {
    let args: Vec<_> =
        command.get_args().map(|arg| arg.to_string_lossy()).take_while(|arg| arg != "--").collect();
    let has = |flag: &str| args.iter().any(|arg| arg == flag);
    if command.get_program() != FOIL || !has("--json") || has("--help") || has("-h") {
        return None;
    }
    let is_value = |at: usize| at > 0 && ["-C", "--as", "--idempotency-key"].contains(&&*args[at - 1]);
    let words = args.iter().enumerate().filter(|(at, arg)| !arg.starts_with('-') && !is_value(*at));
    let words: Vec<&str> = words.map(|(_, word)| &**word).take(2).collect();
    let first = words.first().copied().unwrap_or_default();
    let name = Some(words.join("-")).filter(|name| FILES.contains_key(name)).unwrap_or(first.into());
    Some(name).filter(|_| !["hook", "mcp", "help"].contains(&first))
}

/// Panics unless each line is what the schema, or that of errors or of queued events, describes.
#[track_caller]
pub fn hold(name: &str, stdout: &str) {
    for line in stdout.lines() {
        let answer: Value = serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"));
        let name = match answer.get("error") {
            Some(_) => "error",
            None if answer["state"] == "queued" => "queued",
            None => name,
        };
        if let Err(fault) = conforms(name, &answer) {
            panic!("schemas/{name}.json does not describe this answer: {fault}\n{answer:#}");
        }
        if let Some(path) = env::var_os("FOIL_TEST_ANSWERS") {
            let mut file = fs::File::options().create(true).append(true).open(path).unwrap();
            file.write_all(format!("{}\n", json!([name, answer])).as_bytes()).unwrap();
        }
    }
}

pub fn conforms(name: &str, answer: &Value) -> Result<(), String> {
    whole(FILES.get(name).ok_or("there is no such file")?, answer)
}

fn whole(schema: &Value, value: &Value) -> Result<(), String> {
    let described = fields(schema, value)?;
    let stray = value.as_object().and_then(|object| object.keys().find(|key| !described.contains(key)));
    stray.map_or(Ok(()), |key| Err(format!("{key} is not described")))
}

/// Checks a value, and returns those of its fields that the schema describes.
fn fields<'a>(schema: &Value, value: &'a Value) -> Result<BTreeSet<&'a String>, String> {
    let mut described = BTreeSet::new();
    for (keyword, rule) in schema.as_object().into_iter().flatten() {
        let list = rule.as_array().map_or(std::slice::from_ref(rule), Vec::as_slice);
        let holds = match &**keyword {
            "$schema" | "title" | "description" => true,
            "type" => list.iter().any(|kind| is_a(kind, value)),
            "const" => rule == value,
            "examples" => value.is_null() || list.contains(value),
            "format" if rule == "date-time" => {
                value.as_str().is_none_or(|time| time.parse::<jiff::Timestamp>().is_ok())
            }
            "required" => {
                let is_missing =
                    |key: &&Value| value.is_object() && value.get(key.as_str().unwrap()).is_none();
                list.iter().find(is_missing).map_or(Ok(true), |key| Err(format!("{key} is missing")))?
            }
            "items" => value
                .as_array()
                .into_iter()
                .flatten()
                .try_for_each(|item| whole(rule, item))
                .map(|()| true)?,
            "properties" | "additionalProperties" => {
                for (key, field) in value.as_object().into_iter().flatten() {
                    let named = schema["properties"].get(key);
                    let rule = if keyword == "properties" { named } else { named.is_none().then_some(rule) };
                    if let Some(rule) = rule {
                        if rule != true {
                            whole(rule, field).map_err(|fault| format!("{key}: {fault}"))?;
                        }
                        described.insert(key);
                    }
                }
                true
            }
            "$ref" => {
                let name = rule.as_str().unwrap().trim_start_matches("parts/").trim_end_matches(".json");
                described.extend(fields(&FILES[&format!("parts/{name}")], value)?);
                true
            }
            "allOf" => list
                .iter()
                .try_for_each(|one| fields(one, value).map(|more| described.extend(more)))
                .map(|()| true)?,
            "anyOf" => {
                let (fits, faults): (Vec<_>, Vec<_>) =
                    list.iter().map(|one| fields(one, value)).partition(Result::is_ok);
                if fits.is_empty() {
                    return Err(faults.into_iter().filter_map(Result::err).collect::<Vec<_>>().join("; or "));
                }
                described.extend(fits.into_iter().flatten().flatten());
                true
            }
            _ => panic!("{keyword} is not a keyword that these tests check"),
        };
        if !holds {
            return Err(format!("{value} is not within {keyword} {rule}"));
        }
    }
    Ok(described)
}

fn is_a(kind: &Value, value: &Value) -> bool {
    match value {
        Value::Null => kind == "null",
        Value::Bool(_) => kind == "boolean",
        Value::Number(number) => kind == "number" || (kind == "integer" && !number.is_f64()),
        Value::String(_) => kind == "string",
        Value::Array(_) => kind == "array",
        Value::Object(_) => kind == "object",
    }
}
