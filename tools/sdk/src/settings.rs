use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use crate::host::settings;

/// Deserializes the tool's `[tools.NAME.settings]` table, which is empty if the user has set nothing.
pub fn load_settings<T: DeserializeOwned>() -> Result<T> {
    serde_json::from_str(&settings::get_json())
        .context("The tool's `settings` table in config.toml is invalid")
}
