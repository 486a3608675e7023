//! Encodes the new content of a file, keeping the BOM and the encoding of the file that it replaces.

use file_manager_common::text::{BinaryCause, Encoding, LineEndings, TextReader};
use file_manager_sdk::prelude::*;

/// The prefix of the old and of the new text whose line endings are compared.
const SAMPLE_BYTES: usize = 32 * 1024;

/// The file that `overwrite` replaces.
pub enum ExistingFile {
    Missing,
    /// `read` is denied or fails, which does not prevent replacing the file.
    Unreadable,
    Readable(TextReader),
}

impl ExistingFile {
    pub fn open(path: &str) -> Self {
        TextReader::open(path).map_or(Self::Unreadable, Self::Readable)
    }
}

pub struct EncodedContent {
    pub bytes: Vec<u8>,
    pub remarks: Vec<String>,
}

/// Encodes `content` in `requested_encoding`, or else like `existing`, or else in UTF-8.
pub fn encode_content(
    content: String,
    requested_encoding: Option<Encoding>,
    existing: &ExistingFile,
) -> Result<EncodedContent> {
    let mut encoding = requested_encoding.unwrap_or(Encoding::UTF_8);
    // UTF-16 is not recognized as text without a BOM.
    let mut has_bom = encoding.is_utf16();
    let mut remarks = Vec::new();
    match existing {
        ExistingFile::Missing => {}
        ExistingFile::Unreadable => remarks.push(format!(
            "The old content could not be read, so its encoding and line endings are unknown. \
             The file is now in {}.",
            encoding.name()
        )),
        ExistingFile::Readable(reader) if reader.is_binary() => {
            // UTF-16 that had no BOM gets none.
            let has_nul = matches!(reader.find_binary_cause(), Some(BinaryCause::NulByte { .. }));
            has_bom &= !has_nul;
            if requested_encoding.is_none() {
                remarks.push("The old content was binary. The file is now in UTF-8.".into());
            }
        }
        ExistingFile::Readable(reader) => {
            let had_bom = reader.text_start() > 0;
            if requested_encoding.is_none() {
                encoding = reader.resolve_encoding_for_write(&content)?;
                has_bom = had_bom;
                remarks.extend(reader.format_encoding_remark());
            }
            if had_bom && !has_bom && !content.starts_with(Encoding::BOM) {
                remarks.push("The file no longer has a BOM, since encoding is set.".into());
            }
            remarks.extend(compare_line_endings(reader, &content)?);
        }
    }
    let bytes = encoding.encode_file(content, has_bom)?;
    Ok(EncodedContent { bytes, remarks })
}

/// Returns a remark if `content` has other line endings than the file of `reader`.
fn compare_line_endings(reader: &TextReader, content: &str) -> Result<Option<String>> {
    let old_raw = reader.read_at(reader.text_start(), SAMPLE_BYTES)?;
    let old_text = reader.newline_encoding().decode_to_bytes(&old_raw);
    let new_text = &content.as_bytes()[..content.len().min(SAMPLE_BYTES)];
    if let Some(old_endings) = LineEndings::detect(&old_text)
        && let Some(new_endings) = LineEndings::detect(new_text)
        && old_endings != new_endings
    {
        return Ok(Some(format!("The line endings changed from {old_endings} to {new_endings}.")));
    }
    Ok(None)
}
