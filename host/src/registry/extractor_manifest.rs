//! Validates the result of an extractor's `describe` export.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::manifest::{MAX_QUOTED_NAME_BYTES, ManifestError, check_identity, check_length};
use crate::runtime::{self, Format, FormatKind, Import, SIGNATURE_WINDOW_BYTES, Signature};
use crate::text;

/// Every search copies the formats, and compares each file with them.
const MAX_TOTAL_FORMAT_BYTES: usize = 16 * 1024;

#[derive(Serialize, Deserialize)]
pub struct ExtractorManifest {
    pub name: String,
    pub version: String,
    pub description: String,
    pub formats: Vec<Format>,
    pub imports: Vec<Import>,
}

impl ExtractorManifest {
    pub(super) fn from_raw(
        raw: runtime::ExtractorManifest,
        imports: Vec<Import>,
    ) -> Result<Self, ManifestError> {
        let runtime::ExtractorManifest { name, version, description, formats } = raw;
        check_identity(&name, &version, &description)?;
        let format_bytes = formats.iter().map(measure_format).sum();
        check_length("list of formats", format_bytes, MAX_TOTAL_FORMAT_BYTES)?;
        if formats.iter().all(|format| format.extensions.is_empty() && format.signatures.is_empty())
        {
            return Err(ManifestError::NoFormat);
        }
        for format in &formats {
            format.extensions.iter().try_for_each(|extension| check_extension(extension))?;
            format.signatures.iter().try_for_each(check_signature)?;
        }
        Ok(Self { name, version, description, formats, imports })
    }

    /// Returns what a grant pins. This is a stored format, and `formats` is part of `inspect --json`.
    pub fn to_pinned_json(&self) -> Value {
        let formats: Vec<_> = self.formats.iter().map(build_format_json).collect();
        json!({ "version": self.version, "description": self.description, "formats": formats })
    }
}

fn build_format_json(format: &Format) -> Value {
    let build_signature_json = |signature: &Signature| json!({ "offset": signature.offset, "hex": hex::encode(&signature.bytes) });
    json!({
        "kind": get_kind_name(format.kind),
        "extensions": format.extensions,
        "signatures": Vec::from_iter(format.signatures.iter().map(build_signature_json)),
    })
}

pub fn get_kind_name(kind: FormatKind) -> &'static str {
    match kind {
        FormatKind::Document => "document",
        FormatKind::Compressed => "compressed",
        FormatKind::Archive => "archive",
        FormatKind::Image => "image",
    }
}

fn measure_format(format: &Format) -> usize {
    let extensions = format.extensions.iter().map(|text| size_of::<String>() + text.len());
    let signatures = format.signatures.iter().map(|item| size_of::<Signature>() + item.bytes.len());
    size_of::<Format>() + extensions.chain(signatures).sum::<usize>()
}

fn check_extension(extension: &str) -> Result<(), ManifestError> {
    let is_valid_byte = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'+');
    if extension.split('.').all(|part| !part.is_empty() && part.bytes().all(is_valid_byte)) {
        return Ok(());
    }
    let extension = text::truncate(extension, MAX_QUOTED_NAME_BYTES).into();
    Err(ManifestError::InvalidExtension { extension })
}

fn check_signature(Signature { offset, bytes }: &Signature) -> Result<(), ManifestError> {
    if bytes.is_empty() || *offset as usize + bytes.len() > SIGNATURE_WINDOW_BYTES {
        return Err(ManifestError::InvalidSignature { offset: *offset });
    }
    Ok(())
}
