//! Reads one file, and determines its kind and its grams.

use std::io;
use std::time::SystemTime;

use file_manager_policy::FileKind;

use super::grams::GramSet;
use super::inputs::{Conversion, Inputs};
use super::segment::{ContentKind, Document};
use crate::fs::{Entry, File, OpenMode};

const MAX_FILE_BYTES: u64 = 64 << 20;
const CHUNK_BYTES: u64 = 64 << 10;

/// Encoded data has more, and would take more space in the index than on disk.
const MAX_GRAM_COUNT: usize = 250_000;

/// As the `index` import specifies.
const BINARY_SAMPLE_BYTES: usize = 256;

/// Leaves the grams of the file in `grams`. Returns `None` if it cannot be indexed yet.
pub fn read_document(
    entry: &Entry,
    name: &str,
    inputs: &Inputs,
    grams: &mut GramSet,
) -> io::Result<Option<Document>> {
    if entry.stat()?.is_none_or(|stat| stat.kind != FileKind::File) {
        return Ok(None);
    }
    let file = entry.open_file(OpenMode::Read)?;
    let version = file.get_version()?;
    // Checked before the first read, so that any later write results in another key.
    if !version.is_settled_at(SystemTime::now()) || file.has_writers() {
        return Ok(None);
    }
    grams.start_text();
    let kind = match inputs.conversions.find_conversion(name, &file)? {
        Conversion::None => read_text(&file, version.size, grams)?,
        Conversion::Text(text) => add_converted_text(&text, grams),
        Conversion::Incomplete => ContentKind::Opaque,
        Conversion::NotCached => return Ok(None),
    };
    if matches!(kind, ContentKind::Binary | ContentKind::Opaque) {
        grams.start_text();
    }
    let is_unchanged = file.get_version()? == version;
    Ok(is_unchanged.then(|| Document { key: inputs.compute_key(name, &version), kind }))
}

/// Text in any encoding but UTF-8 is opaque, since a search may decode it in several ways.
fn read_text(file: &File, size: u64, grams: &mut GramSet) -> io::Result<ContentKind> {
    let mut offset = 0;
    while offset < size {
        let chunk = file.read_at(offset, CHUNK_BYTES.min(size - offset))?;
        if offset == 0 && has_binary_header(&chunk) {
            return Ok(ContentKind::Binary);
        }
        // A character that the chunk cuts is read again with the next one.
        let text = match str::from_utf8(&chunk) {
            Ok(text) => text,
            Err(_) => chunk.utf8_chunks().next().map_or("", |part| part.valid()),
        };
        if text.is_empty() || size > MAX_FILE_BYTES || grams.len() > MAX_GRAM_COUNT {
            return Ok(ContentKind::Opaque);
        }
        grams.add_part(text);
        offset += text.len() as u64;
    }
    Ok(ContentKind::Text)
}

fn has_binary_header(head: &[u8]) -> bool {
    let is_utf16 = encoding_rs::Encoding::for_bom(head).is_some_and(|(_, length)| length == 2);
    !is_utf16 && head[..head.len().min(BINARY_SAMPLE_BYTES)].contains(&0)
}

fn add_converted_text(text: &[u8], grams: &mut GramSet) -> ContentKind {
    let Ok(mut text) = str::from_utf8(text) else { return ContentKind::Opaque };
    while !text.is_empty() {
        if grams.len() > MAX_GRAM_COUNT {
            return ContentKind::Opaque;
        }
        let (part, rest) = text.split_at(text.floor_char_boundary(CHUNK_BYTES as usize));
        grams.add_part(part);
        text = rest;
    }
    ContentKind::Converted
}
