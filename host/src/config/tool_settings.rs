//! The free-form `[tools.NAME.settings]` table, which a tool receives as JSON.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Number, Value};

/// Converted when the config is loaded, so that a call only clones a pointer.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "toml::Table")]
pub struct ToolSettings(Option<Arc<str>>);

#[derive(Debug, thiserror::Error)]
#[error("`settings` contains {0}, which JSON cannot represent")]
pub struct NonFiniteNumber(f64);

impl ToolSettings {
    pub fn as_json(&self) -> &str {
        self.0.as_deref().unwrap_or("{}")
    }

    pub fn is_set(&self) -> bool {
        self.0.is_some()
    }
}

impl TryFrom<toml::Table> for ToolSettings {
    type Error = NonFiniteNumber;

    fn try_from(table: toml::Table) -> Result<Self, NonFiniteNumber> {
        Ok(Self(Some(convert_to_json(table.into())?.to_string().into())))
    }
}

/// Serializing `value` instead would expose the private wrapper that `toml` puts around a date.
pub(super) fn convert_to_json(value: toml::Value) -> Result<Value, NonFiniteNumber> {
    Ok(match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => {
            Number::from_f64(number).ok_or(NonFiniteNumber(number))?.into()
        }
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(datetime) => datetime.to_string().into(),
        toml::Value::Array(items) => {
            items.into_iter().map(convert_to_json).collect::<Result<_, _>>()?
        }
        toml::Value::Table(table) => {
            let entries = table.into_iter().map(|(key, value)| Ok((key, convert_to_json(value)?)));
            entries.collect::<Result<_, _>>()?
        }
    })
}
