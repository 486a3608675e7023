//! Splits a text file into pages.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hasher};

use file_manager_sdk::prelude::*;

use super::offset_map::{MAX_CHARACTER_BYTES, floor_char_boundary};
use super::{Encoding, FileEncoding, TextReader};
use crate::documents::{CONVERSION_REMARK_BYTES, format_conversion_remark};
use crate::format::escape_path;
use crate::fs;

/// The number of bytes before a cursor's offset that its checksum covers.
const CHECKSUM_BYTES: u64 = 64;

/// Holds a line number and one character.
const MIN_PAGE_BYTES: usize = 64;

/// The start of a page.
#[derive(Serialize, Deserialize)]
pub struct ReadCursor {
    offset: u64,
    /// `None` after a seek to the tail without line numbers.
    pub line_number: Option<u64>,
    /// A hash of the bytes before `offset`, which detects content that has shifted.
    checksum: u16,
    encoding: Option<FileEncoding>,
    /// Whether `offset` is in the output of an extractor.
    is_converted: bool,
}

impl ReadCursor {
    pub fn new(reader: &TextReader, offset: u64, line_number: Option<u64>) -> fs::Result<Self> {
        let checksum = compute_checksum(reader, offset)?;
        let encoding = reader.detected_encoding();
        let is_converted = reader.converted_kind().is_some();
        Ok(Self { offset, line_number, checksum, encoding, is_converted })
    }

    pub fn at_start(reader: &TextReader) -> fs::Result<Self> {
        Self::new(reader, reader.text_start(), Some(1))
    }

    /// Opens `path` to continue at this cursor. Fails if the checksum no longer matches.
    pub fn reopen_file(
        &self,
        path: &str,
        requested_encoding: Option<Encoding>,
    ) -> Result<TextReader> {
        let reader = if self.is_converted {
            TextReader::reopen_converted(path, self.encoding, requested_encoding)?
        } else {
            TextReader::reopen(path, self.encoding)?.with_encoding(requested_encoding)
        };
        ensure!(
            compute_checksum(&reader, self.offset)? == self.checksum,
            "{} has changed since this cursor was returned. Read it again without the cursor.",
            escape_path(path)
        );
        Ok(reader)
    }
}

fn compute_checksum(reader: &TextReader, offset: u64) -> fs::Result<u16> {
    let length = offset.min(CHECKSUM_BYTES);
    let mut hasher = DefaultHasher::new();
    hasher.write(&reader.read_at(offset - length, length as usize)?);
    Ok(hasher.finish() as u16)
}

#[derive(Default)]
pub struct Page {
    pub text: String,
    /// Set if the text is not the file's own. It counts towards `PageOptions::max_bytes`.
    pub conversion_remark: Option<String>,
    /// Set if the file is not valid UTF-8.
    pub encoding_remark: Option<String>,
    /// `None` on the last page.
    pub next_cursor: Option<ReadCursor>,
}

pub struct PageOptions {
    /// Must be at least 1.
    pub max_line_count: u32,
    /// Must be at least `MIN_PAGE_BYTES`.
    pub max_bytes: usize,
    pub line_numbers: bool,
}

/// Reads as many whole lines from `cursor` as `options` allow, or a prefix of one oversized line.
pub fn read_page(reader: &TextReader, cursor: &ReadCursor, options: &PageOptions) -> Result<Page> {
    let newline_encoding = reader.newline_encoding();
    let mut max_bytes = options.max_bytes;
    if reader.converted_kind().is_some() {
        max_bytes = max_bytes.saturating_sub(CONVERSION_REMARK_BYTES).max(MIN_PAGE_BYTES);
    }
    let mut max_raw_bytes = max_bytes * newline_encoding.code_unit_size();
    // The extra bytes show whether the file continues, and complete a character at the limit.
    let raw = reader.read_at(cursor.offset, max_raw_bytes + MAX_CHARACTER_BYTES)?;
    let line_limit_offset = find_line_limit(newline_encoding, &raw, options.max_line_count);
    let encoding = reader.resolve_encoding(&raw[..line_limit_offset], cursor.offset)?;

    // Decoding and line numbers can expand the text, so shrink the raw range until the text fits.
    let (page_end, text) = loop {
        let page_end = if line_limit_offset <= max_raw_bytes {
            line_limit_offset
        } else {
            find_page_break(encoding, &raw, max_raw_bytes)
        };
        let decoded = encoding.decode(&raw[..page_end]);
        let text = match cursor.line_number {
            Some(line_number) if options.line_numbers => add_line_numbers(&decoded, line_number),
            _ => decoded.into_owned(),
        };
        if text.len() <= max_bytes {
            break (page_end, text);
        }
        max_raw_bytes = (page_end as u64 * max_bytes as u64 / text.len() as u64) as usize;
    };

    let raw_page = &raw[..page_end];
    let mut next_cursor = None;
    if page_end < raw.len() {
        let line_number =
            cursor.line_number.map(|first| first + encoding.count_line_ends(raw_page));
        next_cursor = Some(ReadCursor::new(reader, cursor.offset + page_end as u64, line_number)?);
    }
    Ok(Page {
        text,
        conversion_remark: format_conversion_remark(reader),
        encoding_remark: describe_encoding(reader, raw_page),
        next_cursor,
    })
}

/// Returns the offset after `max_line_count` lines, or the length of `raw` if it has fewer.
fn find_line_limit(encoding: Encoding, raw: &[u8], max_line_count: u32) -> usize {
    // Counting line ends is much faster than iterating over them.
    if encoding.count_line_ends(raw) < max_line_count.into() {
        return raw.len();
    }
    encoding.find_line_ends(raw).nth(max_line_count as usize - 1).unwrap_or(raw.len())
}

/// Returns the last line end at or before `limit`, or else the last character boundary.
fn find_page_break(encoding: Encoding, raw: &[u8], limit: usize) -> usize {
    match encoding.find_line_ends(&raw[..limit]).next_back() {
        Some(line_end) => line_end,
        None => floor_char_boundary(encoding, raw, limit),
    }
}

fn add_line_numbers(text: &str, first_line_number: u64) -> String {
    let mut output = String::new();
    for (line_number, line) in (first_line_number..).zip(text.split_inclusive('\n')) {
        _ = write!(output, "{line_number}\t{line}");
    }
    output
}

fn describe_encoding(reader: &TextReader, raw_page: &[u8]) -> Option<String> {
    if let Some(remark) = reader.format_encoding_remark() {
        return Some(remark);
    }
    if reader.detected_encoding()?.encoding == Encoding::UTF_8 && str::from_utf8(raw_page).is_err()
    {
        return Some("Bytes that are not valid UTF-8 are shown as \u{FFFD}.".into());
    }
    None
}

/// Formats the text that a reply shows in place of a binary file's content.
pub fn describe_binary_file(reader: &TextReader) -> fs::Result<String> {
    // The size would require decompressing the whole file.
    if reader.converted_kind().is_some() {
        return Ok(format!("Binary file: compressed {}", reader.detect_mime_type()));
    }
    Ok(format!("Binary file: {}, {} bytes", reader.detect_mime_type(), reader.read_size()?))
}
