//! Coerces unambiguous type errors in a call's arguments, such as `"5"` for `5`, and validates
//! the result against the tool's input schema.

use std::fmt;

use serde_json::{Map, Number, Value};

use super::aliases::rename_aliases;
use super::json_limit::{MAX_VALUE_COUNT, TooManyValues, count_values};
use super::suggestions::find_similar;
use crate::registry::{QUANTITY_KEYWORD, Schema};
use crate::text;

/// Bounds the work spent on suggestions for unknown arguments.
const MAX_COLLECTED_VIOLATION_COUNT: usize = 20;
const MAX_REPORTED_VIOLATION_COUNT: usize = 5;
const MAX_QUOTED_NAME_BYTES: usize = 100;

/// Above this magnitude, an `f64` does not represent every integer.
const MAX_EXACT_INTEGER: f64 = (1_u64 << 53) as f64;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub struct ArgumentError {
    pub violations: Vec<Violation>,
    /// A summary of the tool's arguments. `None` if it takes none.
    pub usage: Option<String>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    #[error(
        "`{name}` is not an argument{}",
        suggestion.as_ref().map_or_default(|name| format!(" (did you mean `{name}`?)"))
    )]
    UnknownArgument { name: String, suggestion: Option<String> },
    #[error("{message}")]
    SchemaMismatch { message: String },
    #[error(transparent)]
    TooManyValues(TooManyValues),
}

#[derive(Default)]
struct CoercionState {
    violations: Vec<Violation>,
    /// The number of values in all the JSON strings that have been considered for decoding.
    embedded_value_count: usize,
}

impl fmt::Display for ArgumentError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let violations: Vec<_> = self.violations.iter().map(Violation::to_string).collect();
        write!(formatter, "Invalid arguments: {}. ", violations.join("; "))?;
        match &self.usage {
            Some(usage) => write!(formatter, "The arguments are (* is required): {usage}."),
            None => formatter.write_str("This tool takes none."),
        }
    }
}

/// Returns arguments that satisfy `schema`. Coercing them again leaves them unchanged.
pub fn coerce_arguments(
    schema: &Schema,
    arguments: Map<String, Value>,
) -> Result<Value, ArgumentError> {
    let mut arguments = Value::Object(arguments);
    let mut state = CoercionState::default();
    coerce_value(&schema.json, &mut arguments, &mut state);
    let mut violations = state.violations;
    if state.embedded_value_count > MAX_VALUE_COUNT {
        violations = vec![Violation::TooManyValues(TooManyValues)];
    }
    if violations.is_empty() {
        let messages = schema.list_violations(&arguments);
        violations
            .extend(messages.into_iter().map(|message| Violation::SchemaMismatch { message }));
    }
    if violations.is_empty() {
        return Ok(arguments);
    }
    violations.dedup();
    violations.truncate(MAX_REPORTED_VIOLATION_COUNT);
    Err(ArgumentError { violations, usage: format_usage(&schema.json) })
}

fn iter_properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

/// The depth of `schema` bounds the recursion.
fn coerce_value(schema: &Value, value: &mut Value, state: &mut CoercionState) {
    if let Some(expected_type) = schema["type"].as_str()
        && let Some(converted) = convert_type(expected_type, value, state)
    {
        *value = converted;
    }
    match value {
        Value::Number(number) if schema[QUANTITY_KEYWORD] == true => {
            *value = number.to_string().into();
        }
        Value::Array(items) if schema["items"].is_object() => {
            for item in items {
                coerce_value(&schema["items"], item, state);
            }
        }
        Value::Object(members) if schema["properties"].is_object() => {
            coerce_members(schema, members, state)
        }
        _ => {}
    }
}

fn coerce_members(schema: &Value, members: &mut Map<String, Value>, state: &mut CoercionState) {
    let properties = &schema["properties"];
    // A null for a property that is not nullable means that the argument is omitted.
    members.retain(|name, value| !value.is_null() || is_nullable(&properties[name]));
    let allows_unknown = schema.get("additionalProperties").is_some_and(|value| *value != false)
        || schema.get("patternProperties").is_some();
    if let Some(properties) = properties.as_object() {
        rename_aliases(properties, members, allows_unknown);
    }
    for (name, member) in members {
        if let Some(property) = properties.get(name) {
            coerce_value(property, member, state);
        } else if !allows_unknown && state.violations.len() <= MAX_COLLECTED_VIOLATION_COUNT {
            state.violations.push(describe_unknown_argument(name, schema));
        }
    }
}

fn is_nullable(schema: &Value) -> bool {
    schema["type"].as_array().is_some_and(|types| types.iter().any(|name| name == "null"))
}

/// Returns the replacement for `value`, or `None` to keep it. A value whose `expected_type` is
/// `string` is never converted.
fn convert_type(
    expected_type: &str,
    value: &mut Value,
    state: &mut CoercionState,
) -> Option<Value> {
    match (expected_type, &*value) {
        ("integer", Value::Number(number)) => convert_to_integer(number),
        ("integer", _) => convert_to_integer(parse_embedded_json(value, state)?.as_number()?),
        ("number", _) => parse_embedded_json(value, state).filter(Value::is_number),
        ("boolean", Value::String(text)) => text.to_ascii_lowercase().parse().ok().map(Value::Bool),
        ("object", _) => parse_embedded_json(value, state).filter(Value::is_object),
        ("array", Value::Array(_)) => None,
        ("array", _) => match parse_embedded_json(value, state) {
            Some(array @ Value::Array(_)) => Some(array),
            _ => Some(Value::Array(vec![value.take()])),
        },
        _ => None,
    }
}

fn parse_embedded_json(value: &Value, state: &mut CoercionState) -> Option<Value> {
    let json = value.as_str()?;
    state.embedded_value_count += count_values(json.as_bytes()).unwrap_or(MAX_VALUE_COUNT + 1);
    if state.embedded_value_count > MAX_VALUE_COUNT {
        return None;
    }
    serde_json::from_str(json).ok()
}

fn convert_to_integer(number: &Number) -> Option<Value> {
    if !number.is_f64() {
        return Some(number.clone().into());
    }
    let float = number.as_f64()?;
    let is_exact_integer = float.fract() == 0.0 && float.abs() <= MAX_EXACT_INTEGER;
    is_exact_integer.then(|| (float as i64).into())
}

fn describe_unknown_argument(name: &str, schema: &Value) -> Violation {
    // The first letter must match, or `exclude` would be suggested for `include`.
    let get_initial = |name: &str| name.bytes().next().map(|byte| byte.to_ascii_lowercase());
    let candidates = iter_properties(schema)
        .map(|(candidate, _)| candidate)
        .filter(|candidate| get_initial(candidate) == get_initial(name));
    Violation::UnknownArgument {
        name: text::escape_line(&text::truncate(name, MAX_QUOTED_NAME_BYTES)).into(),
        suggestion: find_similar(name, candidates).into_iter().next().cloned(),
    }
}

/// Returns a summary such as `filename*, edits* (each old_text*, new_text*), dry_run`.
fn format_usage(schema: &Value) -> Option<String> {
    let mut parts = Vec::new();
    for (name, property) in iter_properties(schema) {
        let mut part = name.clone();
        if schema["required"]
            .as_array()
            .is_some_and(|names| names.iter().any(|required| required == name))
        {
            part.push('*');
        }
        if let Some(variants) = property["enum"].as_array() {
            let variants: Vec<_> = variants.iter().map(Value::to_string).collect();
            part += &format!(" ({})", variants.join(" | "));
        } else if let Some(item_usage) = format_usage(&property["items"]) {
            part += &format!(" (each {item_usage})");
        }
        parts.push(part);
    }
    (!parts.is_empty()).then(|| parts.join(", "))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn coerce(arguments: Value) -> Result<Value, ArgumentError> {
        let schema = json!({ "type": "object", "properties": {
            "file": { "type": "string", "x-path": true },
            "count": { "type": "integer" },
            "flag": { "type": "boolean" },
            "words": { "type": "array", "items": { "type": "string" } },
        }});
        let schema = Schema::parse(&schema.to_string()).unwrap();
        coerce_arguments(&schema, serde_json::from_value(arguments).unwrap())
    }

    proptest! {
        #![proptest_config(crate::build_proptest_config(64))]

        #[test]
        fn stringified_values_are_coerced(count: i32, flag: bool, words: Vec<String>) {
            let expected = json!({ "count": count, "flag": flag, "words": words });
            let stringified = json!({
                "count": count.to_string(),
                "flag": flag.to_string(),
                "words": json!(words).to_string(),
            });
            assert_eq!(coerce(stringified).unwrap(), expected);
            assert_eq!(coerce(expected.clone()).unwrap(), expected);
        }

        #[test]
        fn string_argument_is_never_converted(text in r#"null|true|5|\[1\]|\{\}|"a"|\PC*"#) {
            assert_eq!(coerce(json!({ "path": text })).unwrap(), json!({ "file": text }));
        }
    }

    #[test]
    fn ambiguous_arguments_are_rejected() {
        for (arguments, expected) in [
            (json!({ "count": 5.5 }), "`count` is not of type"),
            (json!({ "file": 5 }), "`file` is not of type"),
            (json!({ "file": "a", "path": "b" }), "`path` is not an argument"),
        ] {
            let message = coerce(arguments).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
