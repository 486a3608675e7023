//! Reads a whole file as one string, for a tool that does not need to stream it.

use super::{OpenOptions, OpenedFile, format_conversion_remark};
use crate::fs;
use crate::text::TextReader;

pub struct FileText {
    pub text: String,
    /// Name a guessed encoding, or the format that `text` was converted from and what it lacks.
    pub remarks: Vec<String>,
}

/// Returns the text that `read-file` shows: a text file in any encoding is decoded, and a document
/// or a compressed file is converted. Returns `None` for any other binary file.
pub fn read_text(path: &str) -> fs::Result<Option<FileText>> {
    let options = OpenOptions::default();
    let original = TextReader::open_for_scan(path)?;
    let kind = options.select_format(&original);
    let OpenedFile { reader, fallback_remark } = options.open_text(original, kind)?;
    if reader.is_binary() {
        return Ok(None);
    }
    let mut text = String::new();
    let mut offset = reader.text_start();
    loop {
        let block = reader.read_block(offset)?;
        text += &reader.resolve_encoding(&block.raw, offset)?.decode(&block.raw);
        offset += block.raw.len() as u64;
        if block.is_last {
            break;
        }
    }
    let remarks =
        [fallback_remark, format_conversion_remark(&reader), reader.format_encoding_remark()];
    Ok(Some(FileText { text, remarks: remarks.into_iter().flatten().collect() }))
}
