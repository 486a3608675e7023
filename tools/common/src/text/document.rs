//! Loads a whole text file for editing.

use std::borrow::Cow;
use std::ops::Range;

use file_manager_sdk::prelude::*;

use super::offset_map::get_raw_length;
use super::{Encoding, EncodingError, FileEncoding, TextReader};
use crate::format::escape_path;
use crate::fs::{self, File};

/// An edit holds several copies of the file, which must fit in an instance's default 256 MiB.
const MAX_DOCUMENT_BYTES: u64 = 64 << 20;

/// Replaces the bytes in `range` of a text with `new_text`.
pub struct Replacement {
    pub range: Range<usize>,
    pub new_text: Vec<u8>,
}

/// The raw content of a text file, including any BOM.
#[derive(Clone)]
pub struct Document {
    raw: Vec<u8>,
    bom_length: usize,
    encoding: Encoding,
    /// `None` for ASCII, which needs no detection.
    detected_encoding: Option<FileEncoding>,
}

impl Document {
    /// Creates an empty UTF-8 document.
    pub fn new_empty() -> Self {
        Self { raw: Vec::new(), bom_length: 0, encoding: Encoding::UTF_8, detected_encoding: None }
    }

    /// Reads the file at `path`. Fails if it is binary or larger than 64 MiB.
    pub fn load(path: &str) -> Result<Self> {
        Self::load_with_encoding(path, None)
    }

    /// Like [`Self::load`], but applies the `encoding` argument.
    pub fn load_with_encoding(path: &str, requested_encoding: Option<Encoding>) -> Result<Self> {
        let reader = TextReader::open(path)?.with_encoding(requested_encoding);
        let display_path = escape_path(path);
        let size = reader.read_size()?;
        reader.check_editable()?;
        ensure!(
            size <= MAX_DOCUMENT_BYTES,
            "{display_path} has {size} bytes; at most {} MiB can be edited.",
            MAX_DOCUMENT_BYTES >> 20
        );
        let raw = reader.read_at(0, size as usize)?.into_owned();
        let encoding = reader.resolve_encoding(&raw, 0)?;
        Ok(Self {
            raw,
            bom_length: reader.text_start() as usize,
            encoding,
            detected_encoding: reader.detected_encoding(),
        })
    }

    pub fn detected_encoding(&self) -> Option<FileEncoding> {
        self.detected_encoding
    }

    /// Makes any BOM the first character of the text, so that a replacement can remove it.
    #[must_use]
    pub fn with_bom_as_text(self) -> Self {
        Self { bom_length: 0, ..self }
    }

    pub fn into_raw(self) -> Vec<u8> {
        self.raw
    }

    pub fn save(&self, path: &str) -> fs::Result<()> {
        File::create(path, true)?.write_at(0, &self.raw)
    }

    /// Returns the content as UTF-8, without the BOM.
    pub fn decode_text(&self) -> Cow<'_, [u8]> {
        self.encoding.decode_to_bytes(&self.raw[self.bom_length..])
    }

    pub fn get_size(&self) -> u64 {
        self.raw.len() as u64
    }

    pub fn has_same_content(&self, other: &Self) -> bool {
        // `==` calls the `memcmp` of wasi-libc, which compares one byte at a time.
        memchr::arch::all::is_equal(&self.raw, &other.raw)
    }

    /// Returns a copy with `replacements` applied. Bytes outside their ranges are not re-encoded.
    ///
    /// The ranges index [`Self::decode_text`], and must be ascending and disjoint.
    pub fn apply_replacements(
        &self,
        replacements: impl Iterator<Item = Replacement>,
    ) -> Result<Self, EncodingError> {
        let (bom, mut remaining) = self.raw.split_at(self.bom_length);
        // The spare capacity avoids a reallocation when the edit grows the file slightly.
        let mut raw = Vec::with_capacity(self.raw.len() + self.raw.len() / 16);
        raw.extend(bom);
        // The text offset that corresponds to the start of `remaining`.
        let mut text_offset = 0;
        for Replacement { range, new_text } in replacements {
            let gap_length = get_raw_length(self.encoding, remaining, range.start - text_offset)?;
            raw.extend(&remaining[..gap_length]);
            remaining = &remaining[gap_length..];

            let replaced_length = get_raw_length(self.encoding, remaining, range.len())?;
            self.encoding.encode(&new_text, &mut raw)?;
            remaining = &remaining[replaced_length..];
            text_offset = range.end;
        }
        raw.extend(remaining);
        Ok(Self { raw, ..*self })
    }
}
