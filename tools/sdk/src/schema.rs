//! Generates schemas that every MCP client accepts: one `type` per property, plain `enum`, and no
//! `$schema`, `$ref`, null unions or Rust's number formats.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value};

/// Returns the doc comment of `A`, which is the tool's description, and the schema of its fields.
pub fn generate_input_schema<A: JsonSchema>() -> (String, String) {
    let mut schema = generate_schema::<A>(SchemaSettings::draft2020_12());
    RecursiveTransform(flatten_schema).transform(&mut schema);
    schema.ensure_object().entry("properties").or_insert(Value::Object(Map::new()));
    let description = schema.remove("description");
    let description = description.as_ref().and_then(Value::as_str).unwrap_or_default();
    (description.into(), schema.as_value().to_string())
}

/// Keeps null unions, because `None` is serialized as `null`.
pub fn generate_output_schema<T: JsonSchema>() -> String {
    generate_schema::<T>(SchemaSettings::draft2020_12().for_serialize()).as_value().to_string()
}

fn generate_schema<T: JsonSchema>(mut settings: SchemaSettings) -> Schema {
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    RecursiveTransform(simplify_annotations).transform(&mut schema);
    schema
}

fn simplify_annotations(schema: &mut Schema) {
    schema.remove("title");
    schema.remove("format");
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

fn flatten_schema(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    unwrap_optional(schema);
    merge_documented_variants(schema);
    if let Some(Value::Array(variants)) = schema.get_mut("enum") {
        variants.retain(|variant| !variant.is_null());
    }
    let is_implicit_default = |default: &Value| match default {
        Value::Array(items) => items.is_empty(),
        _ => default.is_null() || default == false,
    };
    if schema.get("default").is_some_and(is_implicit_default) {
        schema.shift_remove("default");
    }
}

/// Replaces `T | null` with `T`. Absence from `required` already marks an argument as optional.
fn unwrap_optional(schema: &mut Map<String, Value>) {
    if let Some(Value::Array(types)) = schema.get("type")
        && let [inner, null] = types.as_slice()
        && null == "null"
    {
        schema.insert("type".into(), inner.clone());
    }
    if let Some(Value::Array(choices)) = schema.get("anyOf")
        && let [Value::Object(inner), null] = choices.as_slice()
        && null["type"] == "null"
    {
        for (key, value) in inner.clone() {
            schema.entry(key).or_insert(value);
        }
        schema.shift_remove("anyOf");
    }
}

/// Converts the `oneOf` that schemars generates for variants with doc comments to a plain `enum`.
fn merge_documented_variants(schema: &mut Map<String, Value>) {
    let Some(Value::Array(choices)) = schema.get("oneOf") else { return };
    let mut variants = Vec::new();
    for choice in choices {
        match (&choice["const"], &choice["enum"]) {
            (name @ Value::String(_), _) => variants.push(name.clone()),
            (_, Value::Array(names)) => variants.extend_from_slice(names),
            _ => return,
        }
    }
    schema.shift_remove("oneOf");
    schema.insert("type".into(), "string".into());
    schema.insert("enum".into(), variants.into());
}

#[cfg(test)]
mod tests {
    #![expect(dead_code, reason = "the types exist only for their schemas")]

    use super::*;
    use crate::SandboxPath;

    #[derive(JsonSchema)]
    enum Order {
        /// By name.
        Name,
        Size,
    }

    /// Two
    /// lines.
    #[derive(JsonSchema)]
    struct Args {
        /// Where.
        title: SandboxPath,
        /// How many.
        limit: Option<u32>,
        /// In what order.
        order: Option<Order>,
        /// Whether.
        #[serde(default)]
        flag: bool,
    }

    #[test]
    fn input_schema_has_no_unions_or_references() {
        let (description, schema) = generate_input_schema::<Args>();
        assert_eq!(description, "Two lines.");
        let expected = serde_json::json!({
            "type": "object",
            "properties": {
                "title": { "description": "Where.", "type": "string", "x-path": true },
                "limit": { "description": "How many.", "type": "integer", "minimum": 0 },
                "order": { "description": "In what order.", "type": "string", "enum": ["Size", "Name"] },
                "flag": { "description": "Whether.", "type": "boolean" },
            },
            "required": ["title"],
        });
        assert_eq!(serde_json::from_str::<Value>(&schema).unwrap(), expected);
    }
}
