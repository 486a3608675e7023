//! Validates the result of a component's `describe` export before any client sees it.
//! The checks are strict, because one malformed schema makes Cursor hide all of a server's tools.

use file_manager_policy::{GlobError, RightSet};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::schema::{Schema, SchemaError};
use crate::runtime::{self, Import, SIGNATURE_WINDOW_BYTES};
use crate::text;

/// Cursor warns when the server name and the tool name together exceed 60 characters.
pub const MAX_NAME_BYTES: usize = 47;
const MAX_VERSION_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 4096;
const MAX_TOTAL_GLOB_BYTES: usize = 8 * 1024;
pub(super) const MAX_QUOTED_NAME_BYTES: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    #[error("its name {name:?} is not 1 to {MAX_NAME_BYTES} letters, digits, - and _")]
    InvalidName { name: String },
    #[error("its {field} is longer than {max_bytes} bytes")]
    TooLong { field: &'static str, max_bytes: usize },
    #[error("its description is empty")]
    EmptyDescription,
    #[error("its input schema is not valid: {0}")]
    InputSchema(SchemaError),
    #[error("its output schema is not valid: {0}")]
    OutputSchema(SchemaError),
    #[error("its rights are not valid: {0}")]
    InvalidRights(GlobError),
    #[error("it declares no extension and no signature")]
    NoFormat,
    #[error("its extension {extension:?} is not lower-case ASCII without a leading dot")]
    InvalidExtension { extension: String },
    #[error(
        "its signature at offset {offset} is empty, or ends after byte {SIGNATURE_WINDOW_BYTES}"
    )]
    InvalidSignature { offset: u32 },
}

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub description: String,
    #[serde(rename = "input")]
    pub input_schema: Schema,
    #[serde(rename = "output")]
    pub output_schema: Option<Schema>,
    #[serde(rename = "asked")]
    pub requested_rights: RightSet,
    pub imports: Vec<Import>,
}

impl Manifest {
    pub(super) fn from_raw(
        raw: runtime::Manifest,
        imports: Vec<Import>,
    ) -> Result<Self, ManifestError> {
        let runtime::Manifest { name, version, description, input_schema, output_schema, needs } =
            raw;
        check_identity(&name, &version, &description)?;
        // One extra byte per glob also bounds the number of empty globs.
        let glob_bytes = needs.iter().flat_map(|need| &need.paths).map(|glob| glob.len() + 1).sum();
        check_length("list of globs", glob_bytes, MAX_TOTAL_GLOB_BYTES)?;

        let input_schema = Schema::parse(&input_schema).map_err(ManifestError::InputSchema)?;
        let output_schema = output_schema
            .as_deref()
            .map(Schema::parse)
            .transpose()
            .map_err(ManifestError::OutputSchema)?;
        let requested_rights =
            RightSet::new(needs.into_iter().map(|need| (need.right.into(), need.paths)))
                .map_err(ManifestError::InvalidRights)?;
        Ok(Self {
            name,
            version,
            description,
            input_schema,
            output_schema,
            requested_rights,
            imports,
        })
    }

    /// Returns what a grant pins: all that the model receives, and the requested rights.
    /// This is a stored format.
    pub fn to_pinned_json(&self) -> Value {
        json!({
            "version": self.version,
            "description": self.description,
            "input_schema": self.input_schema.get_client_schema(),
            "output_schema": self.output_schema.as_ref().map(Schema::get_client_schema),
            "asked": self.requested_rights,
        })
    }

    /// Too slow for each start, so the tests do this for the built-in tools.
    pub(super) fn check_schemas(&self) -> Result<(), ManifestError> {
        self.input_schema.check_compiles().map_err(ManifestError::InputSchema)?;
        let Some(output_schema) = &self.output_schema else { return Ok(()) };
        output_schema.check_compiles().map_err(ManifestError::OutputSchema)
    }
}

/// Checks the fields that tools and extractors have in common.
pub(super) fn check_identity(
    name: &str,
    version: &str,
    description: &str,
) -> Result<(), ManifestError> {
    if !is_valid_name(name) {
        return Err(ManifestError::InvalidName {
            name: text::truncate(name, MAX_QUOTED_NAME_BYTES).into(),
        });
    }
    check_length("version", version.len(), MAX_VERSION_BYTES)?;
    if description.trim().is_empty() {
        return Err(ManifestError::EmptyDescription);
    }
    check_length("description", description.len(), MAX_DESCRIPTION_BYTES)
}

fn is_valid_name(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
}

pub(super) fn check_length(
    field: &'static str,
    bytes: usize,
    max_bytes: usize,
) -> Result<(), ManifestError> {
    if bytes > max_bytes {
        return Err(ManifestError::TooLong { field, max_bytes });
    }
    Ok(())
}
