//! The JSON Schemas of `schemas/`, each joined with the parts that it refers to.

use std::sync::LazyLock;

use serde_json::{Map, Value};

static FILES: LazyLock<Map<String, Value>> = LazyLock::new(|| {
    serde_json::from_str(include_str!(concat!(env!("OUT_DIR"), "/schemas.json"))).unwrap_or_default()
});

/// `error`, `queued`, and the commands that print JSON, such as `agent add`.
pub fn names() -> Vec<String> {
    let root = super::commands();
    let commands = super::tree(&root).into_iter().map(|(words, _)| words).filter(|words| exists(words));
    commands.chain(["error".into(), "queued".into()]).collect()
}

pub fn exists(command: &str) -> bool {
    file(command).is_some()
}

fn file(command: &str) -> Option<&'static Value> {
    FILES.get(&command.replace(' ', "-")).filter(|_| !command.contains('/'))
}

/// A schema that stands alone.
pub fn of(command: &str) -> Option<Value> {
    let (mut schema, mut parts) = (file(command)?.clone(), Map::new());
    gather(&mut schema, &mut parts);
    if !parts.is_empty() {
        schema["$defs"] = parts.into();
    }
    Some(schema)
}

fn gather(schema: &mut Value, parts: &mut Map<String, Value>) {
    if let Some(Value::String(target)) = schema.get_mut("$ref") {
        let name = target.trim_start_matches("parts/").trim_end_matches(".json").to_owned();
        *target = format!("#/$defs/{name}");
        if !parts.contains_key(&name) {
            let mut part = FILES.get(&format!("parts/{name}")).cloned().unwrap_or_default();
            part.as_object_mut().map(|part| part.remove("$schema"));
            gather(&mut part, parts);
            parts.insert(name, part);
        }
    }
    match schema {
        Value::Object(fields) => fields.values_mut().for_each(|value| gather(value, parts)),
        Value::Array(values) => values.iter_mut().for_each(|value| gather(value, parts)),
        _ => {}
    }
}
