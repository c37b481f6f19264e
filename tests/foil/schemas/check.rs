//! Validates every `--json` output that a test sees against the schema that `foil schema` prints.
//!
//! It is stricter than a validator, so that the schemas stay complete: a field that is not described is a
//! fault, and so is a word that is missing from `examples`. `.ci/schemas.py` runs a stock validator as well.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::process::Command;
use std::sync::{LazyLock, OnceLock};
use std::{env, fs};

use serde_json::{Value, json};

use crate::support::FOIL;

/// By name, such as `agent-add`. Each is fetched when it is first needed.
static SCHEMAS: LazyLock<BTreeMap<String, OnceLock<Value>>> = LazyLock::new(|| {
    let names: Vec<String> = serde_json::from_value(foil_schema(None)["items"].take()).unwrap();
    names.iter().map(|name| (name.replace(' ', "-"), OnceLock::new())).collect()
});

fn foil_schema(name: Option<&str>) -> Value {
    let output = Command::new(FOIL).env_clear().args(["--json", "schema"]).args(name).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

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
    let name = Some(words.join("-")).filter(|name| SCHEMAS.contains_key(name)).unwrap_or(first.into());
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
            panic!("the schema of {name} does not describe this answer: {fault}\n{answer:#}");
        }
        if let Some(path) = env::var_os("FOIL_TEST_ANSWERS") {
            let mut file = fs::File::options().create(true).append(true).open(path).unwrap();
            file.write_all(format!("{}\n", json!([name, answer])).as_bytes()).unwrap();
        }
    }
}

pub fn conforms(name: &str, answer: &Value) -> Result<(), String> {
    let root = SCHEMAS.get(name).ok_or("there is no such schema")?.get_or_init(|| foil_schema(Some(name)));
    whole(root, root, answer)
}

fn whole(root: &Value, schema: &Value, value: &Value) -> Result<(), String> {
    let described = fields(root, schema, value)?;
    let stray = value.as_object().and_then(|object| object.keys().find(|key| !described.contains(key)));
    stray.map_or(Ok(()), |key| Err(format!("{key} is not described")))
}

/// Checks a value, and returns those of its fields that the schema describes.
fn fields<'a>(root: &Value, schema: &Value, value: &'a Value) -> Result<BTreeSet<&'a String>, String> {
    let mut described = BTreeSet::new();
    for (keyword, rule) in schema.as_object().into_iter().flatten() {
        let list = rule.as_array().map_or(std::slice::from_ref(rule), Vec::as_slice);
        let holds = match &**keyword {
            "$schema" | "$defs" | "title" | "description" => true,
            "type" => list.iter().any(|kind| is_a(kind, value)),
            "const" => rule == value,
            "examples" => value.is_null() || list.contains(value),
            "minItems" => value.as_array().is_none_or(|items| rule.as_u64() <= Some(items.len() as u64)),
            "maxItems" => value.as_array().is_none_or(|items| rule.as_u64() >= Some(items.len() as u64)),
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
                .try_for_each(|item| whole(root, rule, item))
                .map(|()| true)?,
            "properties" | "additionalProperties" => {
                for (key, field) in value.as_object().into_iter().flatten() {
                    let named = schema["properties"].get(key);
                    let rule = if keyword == "properties" { named } else { named.is_none().then_some(rule) };
                    if let Some(rule) = rule {
                        if rule != true {
                            whole(root, rule, field).map_err(|fault| format!("{key}: {fault}"))?;
                        }
                        described.insert(key);
                    }
                }
                true
            }
            "$ref" => {
                let target = root.pointer(&rule.as_str().unwrap()[1..]).unwrap();
                described.extend(fields(root, target, value)?);
                true
            }
            "allOf" => list
                .iter()
                .try_for_each(|one| fields(root, one, value).map(|more| described.extend(more)))
                .map(|()| true)?,
            "anyOf" => {
                let (fits, faults): (Vec<_>, Vec<_>) =
                    list.iter().map(|one| fields(root, one, value)).partition(Result::is_ok);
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
