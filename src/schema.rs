//! JSON Schemas for the types that commands print, left open to fields and values that later releases add.

use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value};

/// None for `()`, the output of a command that prints no JSON of its own.
pub fn of<T: JsonSchema>() -> Option<Schema> {
    let generator = SchemaSettings::draft2020_12().for_serialize().with_transform(open).into_generator();
    (T::schema_id() != <()>::schema_id()).then(|| generator.into_root_schema_for::<T>())
}

fn open(schema: &mut Schema) {
    transform_subschemas(&mut open, schema);
    let Some(schema) = schema.as_object_mut() else { return };
    // These describe the Rust type, and are not part of the format.
    schema.retain(|keyword, rule| match keyword.as_str() {
        "default" | "minimum" | "maximum" => false,
        "format" => rule == "date-time",
        "additionalProperties" | "unevaluatedProperties" => rule != false,
        _ => true,
    });
    // An `Option` that is left out when it is `None` is never null.
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    for (name, property) in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten()
    {
        if property["type"][1] == "null" && !required.contains(&name.as_str().into()) {
            property["type"] = property["type"][0].take();
        }
    }
    if let Some(values) = schema.remove("enum") {
        schema.insert("examples".into(), values);
    }
    // A tagged enum, or a set of codes with a catch-all, becomes one schema that a new variant also fits.
    let is_string = |variant: &Value| variant["type"] == "string";
    let is_codes = schema.get("anyOf").and_then(Value::as_array).is_some_and(|all| all.iter().all(is_string));
    if let Some(Value::Array(variants)) = schema.remove(if is_codes { "anyOf" } else { "oneOf" }) {
        variants.iter().for_each(|variant| merge(schema, variant));
    }
}

/// Widens `schema` so that it also describes `variant`.
fn merge(schema: &mut Map<String, Value>, variant: &Value) {
    for (keyword, rule) in variant.as_object().into_iter().flatten() {
        let values = rule.as_array().map_or(std::slice::from_ref(rule), Vec::as_slice);
        match (keyword.as_str(), schema.get_mut(if keyword == "const" { "examples" } else { keyword })) {
            ("const" | "examples", Some(Value::Array(known))) => known.extend_from_slice(values),
            ("const", _) => drop(schema.insert("examples".into(), values.into())),
            ("required", Some(Value::Array(required))) => required.retain(|name| values.contains(name)),
            ("properties", _) => {
                let properties = schema.entry(keyword).or_insert(Map::new().into());
                for (name, property) in rule.as_object().into_iter().flatten() {
                    let mut merged = properties[name].as_object().cloned().unwrap_or_default();
                    merge(&mut merged, property);
                    properties[name] = merged.into();
                }
            }
            ("description", _) => {}
            _ => drop(schema.insert(keyword.clone(), rule.clone())),
        }
    }
}
