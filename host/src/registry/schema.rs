//! A tool's input or output JSON Schema: checked when it is loaded, then used to validate values.

use std::sync::{Arc, OnceLock};

use jsonschema::{PatternOptions, ValidationError, Validator};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::references::{ReferenceError, inline_references};
use crate::text;

/// The schema keyword that marks a property as a path.
pub const PATH_KEYWORD: &str = "x-path";
/// The schema keyword that marks a property as a glob, which may start with a host path.
pub const GLOB_KEYWORD: &str = "x-glob";
/// The schema keyword that marks a string property as a number with an optional unit, like `10MB`.
pub const QUANTITY_KEYWORD: &str = "x-quantity";
const HOST_KEYWORDS: [&str; 3] = [PATH_KEYWORD, GLOB_KEYWORD, QUANTITY_KEYWORD];

const MAX_SOURCE_BYTES: usize = 32 * 1024;
const MAX_INLINED_BYTES: usize = 2 * MAX_SOURCE_BYTES;
const MAX_VIOLATION_COUNT: usize = 5;
const MAX_VIOLATION_BYTES: usize = 300;

/// The validator collects all violations before it yields one, so of a value that contains more
/// values than this, only the first violation is requested.
const MAX_FULLY_VALIDATED_VALUE_COUNT: usize = 1000;

/// Model APIs reject a whole request if any tool has one of these at the top of its input schema.
const COMPOSITION_KEYWORDS: [&str; 5] = ["oneOf", "anyOf", "allOf", "not", "enum"];

#[derive(Debug, thiserror::Error)]
pub enum SchemaError {
    #[error("it is longer than {MAX_SOURCE_BYTES} bytes")]
    TooLong,
    #[error("it is longer than {MAX_INLINED_BYTES} bytes with its $refs inlined")]
    TooLongInlined,
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Reference(#[from] ReferenceError),
    #[error("its type must be \"object\"")]
    NotAnObject,
    #[error("the schema of {name:?} must be an object")]
    InvalidProperty { name: String },
    #[error("{0}")]
    Compile(Box<ValidationError<'static>>),
}

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Schema {
    /// An object schema that contains no references.
    pub json: Value,
    #[serde(skip)]
    validator: OnceLock<Validator>,
    #[serde(skip)]
    client_schema: OnceLock<Arc<Map<String, Value>>>,
}

impl Schema {
    /// A schema that is not built in must also pass [`Self::check_compiles`] before it is used.
    pub fn parse(source: &str) -> Result<Self, SchemaError> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(SchemaError::TooLong);
        }
        let json = inline_references(&serde_json::from_str(source)?)?;
        if json["type"] != "object" {
            return Err(SchemaError::NotAnObject);
        }
        for (name, property) in json["properties"].as_object().into_iter().flatten() {
            if !property.is_object() {
                return Err(SchemaError::InvalidProperty { name: name.clone() });
            }
        }
        if json.to_string().len() > MAX_INLINED_BYTES {
            return Err(SchemaError::TooLongInlined);
        }
        Ok(Self { json, validator: OnceLock::new(), client_schema: OnceLock::new() })
    }

    /// Discards the validator, so that a tool uses no memory for it until it is called.
    pub fn check_compiles(&self) -> Result<(), SchemaError> {
        compile_validator(&self.json).map(drop)
    }

    /// Returns a top-level keyword that is valid in MCP, but that model APIs reject.
    pub fn find_composition_keyword(&self) -> Option<&'static str> {
        COMPOSITION_KEYWORDS.into_iter().find(|keyword| self.json.get(keyword).is_some())
    }

    /// Returns a message for each of the first few violations. No message quotes `value`.
    pub fn list_violations(&self, value: &Value) -> Vec<String> {
        let validator = self.validator.get_or_init(|| {
            compile_validator(&self.json).expect("the schema has passed `check_compiles`")
        });
        if validator.is_valid(value) {
            return Vec::new();
        }
        if count_values(value) > MAX_FULLY_VALIDATED_VALUE_COUNT {
            return validator.validate(value).err().iter().map(format_violation).collect();
        }
        validator
            .iter_errors(value)
            .take(MAX_VIOLATION_COUNT)
            .map(|error| format_violation(&error))
            .collect()
    }

    /// Returns the schema that clients see, which omits the keywords that only the host reads.
    pub fn get_client_schema(&self) -> Arc<Map<String, Value>> {
        let build = || {
            let mut json = self.json.clone();
            remove_path_keywords(&mut json);
            Arc::new(json.as_object_mut().map_or_default(std::mem::take))
        };
        self.client_schema.get_or_init(build).clone()
    }
}

fn compile_validator(schema: &Value) -> Result<Validator, SchemaError> {
    // The `regex` engine matches in linear time for every pattern.
    let options = jsonschema::options().with_pattern_options(PatternOptions::regex());
    options.build(schema).map_err(|error| SchemaError::Compile(Box::new(error)))
}

fn count_values(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(count_values).sum::<usize>(),
        Value::Object(members) => 1 + members.values().map(count_values).sum::<usize>(),
        _ => 1,
    }
}

fn format_violation(error: &ValidationError) -> String {
    let field = error.instance_path().as_str().trim_start_matches('/').replace('/', ".");
    let subject = if field.is_empty() { "the object".into() } else { format!("`{field}`") };
    text::truncate(&error.masked_with(subject).to_string(), MAX_VIOLATION_BYTES).into()
}

fn remove_path_keywords(schema: &mut Value) {
    match schema {
        Value::Object(members) => {
            // A non-boolean value is the schema of a property that has the same name.
            let is_keyword = |key: &str| HOST_KEYWORDS.contains(&key);
            members.retain(|key, value| !is_keyword(key) || !value.is_boolean());
            members.values_mut().for_each(remove_path_keywords);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_path_keywords),
        _ => {}
    }
}
