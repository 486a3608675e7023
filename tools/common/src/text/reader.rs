//! Reads a text file of any size in blocks of whole lines.

use std::borrow::Cow;
use std::cell::Cell;

use file_manager_sdk::extractor::FormatKind;
use file_manager_sdk::prelude::*;

use super::detection::{SAMPLE_BYTES, detect_bom, find_sample_start, guess_encoding};
use super::{BinaryCause, Encoding, EncodingSource, FileEncoding};
use crate::documents::find_format;
use crate::format::escape_path;
use crate::fs::{self, ErrorKind, File, Source};

mod converted;

const BLOCK_BYTES: usize = 256 * 1024;
const REVERSE_BLOCK_BYTES: u64 = 64 * 1024;
const MAX_BOM_BYTES: usize = 4;
pub(crate) const MAX_LINE_BYTES: usize = 64 << 20;

/// A NUL byte within this prefix marks a file as binary, as in ripgrep.
const BINARY_SAMPLE_BYTES: usize = 64 * 1024;
const QUICK_BINARY_SAMPLE_BYTES: usize = 256;

/// The maximum prefix that is scanned for the first non-ASCII byte when reading at a later offset.
const MAX_ENCODING_SCAN_BYTES: u64 = 16 << 20;

const CONVERTED_TEXT_EXPLANATION: &str = "It has the signature or extension of a document, \
    compressed file or archive. The text that read-file shows is converted, and cannot be written \
    back. Write the new text to another file.";

/// An open text file. Its encoding is detected lazily, at the first non-ASCII byte.
pub struct TextReader {
    file: Source,
    /// Set if `file` is the text that an extractor made of a file of this kind.
    converted_kind: Option<FormatKind>,
    /// A cached prefix of the file. Most files fit in it.
    head: Vec<u8>,
    head_is_whole_file: bool,
    bom_length: u64,
    /// `None` while there is no BOM or argument, and only ASCII has been decoded.
    encoding: Cell<Option<FileEncoding>>,
    /// Set by the `encoding` argument, which overrides the classification as binary.
    is_declared_text: bool,
}

/// Consecutive whole lines, in the file's encoding.
pub struct Block<'a> {
    pub raw: Cow<'a, [u8]>,
    pub is_last: bool,
}

/// The result of [`TextReader::skip_lines`].
pub struct SkippedLines {
    /// The offset after the last requested line break, or the file size if there are too few.
    pub end_offset: u64,
    pub line_break_count: u64,
}

impl TextReader {
    pub fn open(path: &str) -> fs::Result<Self> {
        Self::open_with_head(path, BINARY_SAMPLE_BYTES)
    }

    /// Caches the first block, for a caller that reads the file with [`Self::read_block`].
    pub fn open_for_scan(path: &str) -> fs::Result<Self> {
        Self::open_with_head(path, MAX_BOM_BYTES + BLOCK_BYTES)
    }

    /// Reads only the BOM, for a file that is known to be text. A given `encoding` is the one that
    /// an earlier reader determined.
    pub fn reopen(path: &str, encoding: Option<FileEncoding>) -> fs::Result<Self> {
        let reader = Self::open_with_head(path, MAX_BOM_BYTES)?;
        if encoding.is_some() {
            reader.encoding.set(encoding);
        }
        Ok(reader)
    }

    fn open_with_head(path: &str, head_length: usize) -> fs::Result<Self> {
        Self::from_source(Source::File(File::open(path)?), head_length)
    }

    fn from_source(file: Source, head_length: usize) -> fs::Result<Self> {
        let head = file.read_at(0, head_length)?;
        let bom = detect_bom(&head);
        Ok(Self {
            file,
            converted_kind: None,
            head_is_whole_file: head.len() < head_length,
            head,
            bom_length: bom.map_or(0, |(_, length)| length as u64),
            encoding: Cell::new(bom.map(|(encoding, _)| encoding)),
            is_declared_text: false,
        })
    }

    /// Applies the `encoding` argument, if it is set.
    #[must_use]
    pub fn with_encoding(mut self, requested_encoding: Option<Encoding>) -> Self {
        let Some(encoding) = requested_encoding else { return self };
        self.is_declared_text = true;
        let current_encoding = self.newline_encoding();
        self.encoding.set(Some(if self.bom_length > 0 && current_encoding != encoding {
            FileEncoding { encoding: current_encoding, source: EncodingSource::BomOverArgument }
        } else {
            FileEncoding { encoding, source: EncodingSource::Argument }
        }));
        self
    }

    pub fn path(&self) -> &str {
        self.file.path()
    }

    /// The first bytes, including any BOM.
    pub fn head(&self) -> &[u8] {
        &self.head
    }

    /// The offset of the first byte after any BOM.
    pub fn text_start(&self) -> u64 {
        self.bom_length
    }

    pub fn read_size(&self) -> fs::Result<u64> {
        self.file.read_size()
    }

    pub fn is_binary(&self) -> bool {
        self.find_binary_cause().is_some()
    }

    pub fn find_binary_cause(&self) -> Option<BinaryCause> {
        if self.is_declared_text {
            return None;
        }
        if let Some(cause) = BinaryCause::from_signature(&self.head) {
            return Some(cause);
        }
        self.find_nul_in_prefix(BINARY_SAMPLE_BYTES).map(|offset| BinaryCause::NulByte { offset })
    }

    /// A cheaper test that implies [`Self::is_binary`] and detects nearly all binary files.
    pub fn has_binary_header(&self) -> bool {
        if self.is_declared_text {
            return false;
        }
        self.find_nul_in_prefix(QUICK_BINARY_SAMPLE_BYTES).is_some()
            || BinaryCause::from_signature(&self.head).is_some()
    }

    fn find_nul_in_prefix(&self, length: usize) -> Option<usize> {
        if self.newline_encoding().is_utf16() {
            return None;
        }
        memchr::memchr(0, &self.head[..self.head.len().min(length)])
    }

    /// Fails if the file is binary. The `encoding` argument does not override a signature or an
    /// extractor's format here, because a text edit invalidates their offsets and checksums.
    pub fn check_editable(&self) -> Result<()> {
        let signature_cause = BinaryCause::from_signature(&self.head);
        if signature_cause.is_none() && self.find_nul_in_prefix(BINARY_SAMPLE_BYTES).is_none() {
            return Ok(());
        }
        let explanation = match find_format(self.path(), &self.head) {
            Some(FormatKind::Image) | None => {
                let cause = signature_cause.or_else(|| self.find_binary_cause());
                let Some(cause) = cause else { return Ok(()) };
                cause.to_string()
            }
            Some(_) => CONVERTED_TEXT_EXPLANATION.into(),
        };
        bail!(
            "{} is a binary file ({}), so it cannot be edited. {explanation}",
            escape_path(self.file.path()),
            self.detect_mime_type()
        )
    }

    /// Detects the MIME type of a binary file from its magic number.
    pub fn detect_mime_type(&self) -> &'static str {
        infer::get(&self.head).map_or("application/octet-stream", |kind| kind.mime_type())
    }

    /// The detected encoding, or else UTF-8. It always locates line breaks correctly, because
    /// UTF-16 is never guessed and every other encoding represents LF as UTF-8 does.
    pub fn newline_encoding(&self) -> Encoding {
        self.encoding.get().map_or(Encoding::UTF_8, |known| known.encoding)
    }

    pub fn detected_encoding(&self) -> Option<FileEncoding> {
        self.encoding.get()
    }

    /// Names the encoding that has been used so far, if the reply must do so.
    pub fn format_encoding_remark(&self) -> Option<String> {
        self.encoding.get()?.format_remark()
    }

    /// Returns the encoding in which to decode `raw`, which was read at `offset`.
    ///
    /// Detection starts at the file's first non-ASCII byte, so that it does not depend on `offset`.
    pub fn resolve_encoding(&self, raw: &[u8], offset: u64) -> fs::Result<Encoding> {
        if self.encoding.get().is_none()
            && let Some(sample_start) = find_sample_start(raw)
        {
            self.detect_encoding_before(offset)?;
            if self.encoding.get().is_none() {
                self.detect_encoding_at(offset + sample_start as u64)?;
            }
        }
        Ok(self.newline_encoding())
    }

    /// Returns the encoding in which to write `text` to this file.
    pub fn resolve_encoding_for_write(&self, text: &str) -> fs::Result<Encoding> {
        // ASCII needs no guess: only UTF-16 encodes it differently, and that is never guessed.
        if text.is_ascii() {
            return Ok(self.newline_encoding());
        }
        let (tail, tail_offset) = self.read_tail(REVERSE_BLOCK_BYTES as usize)?;
        self.detect_encoding_before(tail_offset)?;
        self.resolve_encoding(&tail, tail_offset)
    }

    /// Detects the encoding from the first non-ASCII byte before `end`, if there is one.
    fn detect_encoding_before(&self, end: u64) -> fs::Result<()> {
        if let Some(fork) = self.fork_stream()? {
            fork.detect_encoding_before(end)?;
            self.encoding.set(fork.encoding.get());
            return Ok(());
        }
        let mut offset = 0;
        while self.encoding.get().is_none() && offset < end.min(MAX_ENCODING_SCAN_BYTES) {
            let raw = self.read_bounded(offset, end)?;
            if let Some(sample_start) = find_sample_start(&raw) {
                self.detect_encoding_at(offset + sample_start as u64)?;
            }
            offset += BLOCK_BYTES as u64;
        }
        Ok(())
    }

    fn detect_encoding_at(&self, offset: u64) -> fs::Result<()> {
        self.encoding.set(Some(guess_encoding(&self.read_at(offset, SAMPLE_BYTES)?)));
        Ok(())
    }

    /// Reads `length` bytes at `offset`. Returns fewer only at the end of the file.
    pub fn read_at(&self, offset: u64, length: usize) -> fs::Result<Cow<'_, [u8]>> {
        if let Ok(index) = usize::try_from(offset)
            && let Some(cached) = self.head.get(index..)
            && (self.head_is_whole_file || cached.len() >= length)
        {
            return Ok(cached[..cached.len().min(length)].into());
        }
        Ok(self.file.read_at(offset, length)?.into())
    }

    /// Reads at most [`BLOCK_BYTES`] of `offset..end`.
    fn read_bounded(&self, offset: u64, end: u64) -> fs::Result<Cow<'_, [u8]>> {
        self.read_at(offset, (end - offset).min(BLOCK_BYTES as u64) as usize)
    }

    /// Reads whole lines from `offset`. Fails with `LineTooLong` for a line of more than 64 MiB.
    pub fn read_block(&self, offset: u64) -> fs::Result<Block<'_>> {
        let mut raw = self.read_at(offset, BLOCK_BYTES)?;
        if raw.len() < BLOCK_BYTES {
            return Ok(Block { raw, is_last: true });
        }
        let Some(last_line_end) = self.newline_encoding().find_line_ends(&raw).next_back() else {
            return self.read_long_line(offset);
        };
        match &mut raw {
            Cow::Borrowed(bytes) => *bytes = &bytes[..last_line_end],
            Cow::Owned(bytes) => bytes.truncate(last_line_end),
        }
        Ok(Block { raw, is_last: false })
    }

    fn read_long_line(&self, offset: u64) -> fs::Result<Block<'_>> {
        // A decompression bomb can have a line of any length.
        let skipped = self.skip_lines_until(offset, 1, offset + MAX_LINE_BYTES as u64)?;
        let length = skipped.end_offset - offset;
        if length > MAX_LINE_BYTES as u64 {
            let kind = ErrorKind::LineTooLong { max_bytes: MAX_LINE_BYTES };
            return Err(fs::Error::new(self.file.path(), kind));
        }
        let raw = self.read_at(offset, length as usize)?;
        Ok(Block { raw, is_last: skipped.line_break_count == 0 })
    }

    /// Advances from `offset` past `line_count` line breaks, or to the end of the file.
    pub fn skip_lines(&self, offset: u64, line_count: u64) -> fs::Result<SkippedLines> {
        self.skip_lines_until(offset, line_count, u64::MAX)
    }

    /// Also stops after the first block that ends beyond `max_offset`.
    fn skip_lines_until(
        &self,
        mut offset: u64,
        line_count: u64,
        max_offset: u64,
    ) -> fs::Result<SkippedLines> {
        let encoding = self.newline_encoding();
        let mut skipped_count = 0;
        while skipped_count < line_count && offset <= max_offset {
            let raw = self.read_at(offset, BLOCK_BYTES)?;
            let remaining_count = line_count - skipped_count;
            let block_line_count = encoding.count_line_ends(&raw);
            if block_line_count >= remaining_count {
                let line_end = encoding.find_line_ends(&raw).nth(remaining_count as usize - 1);
                let end_offset = offset + line_end.unwrap_or(raw.len()) as u64;
                return Ok(SkippedLines { end_offset, line_break_count: line_count });
            }
            skipped_count += block_line_count;
            offset += raw.len() as u64;
            if raw.len() < BLOCK_BYTES {
                break;
            }
        }
        Ok(SkippedLines { end_offset: offset, line_break_count: skipped_count })
    }

    /// Returns the 1-based number of the line at `offset`. Reads the file up to `offset`.
    pub fn compute_line_number(&self, offset: u64) -> fs::Result<u64> {
        let mut line_number = 1;
        for block_offset in (0..offset).step_by(BLOCK_BYTES) {
            let raw = self.read_bounded(block_offset, offset)?;
            line_number += self.newline_encoding().count_line_ends(&raw);
        }
        Ok(line_number)
    }

    /// Reads the last `length` bytes, or one more for alignment. Returns them and their offset.
    pub fn read_tail(&self, length: usize) -> fs::Result<(Cow<'_, [u8]>, u64)> {
        let offset = self.seek_backward(self.read_size()?, length as u64);
        Ok((self.read_at(offset, length + 1)?, offset))
    }

    /// Whether there is text after the last line break.
    pub fn has_unterminated_last_line(&self) -> fs::Result<bool> {
        // Two bytes hold an LF in any encoding.
        let (tail, _) = self.read_tail(2)?;
        let last_line_end = self.newline_encoding().find_line_ends(&tail).next_back();
        Ok(last_line_end.unwrap_or(0) < tail.len())
    }

    /// Returns the offset at which the last `line_count` lines start. `line_count` must not be 0.
    pub fn find_tail_start(&self, line_count: u64) -> fs::Result<u64> {
        self.find_lines_start(self.read_size()?, line_count)
    }

    /// Like [`Self::find_tail_start`], for the text before the offset `end`.
    pub(crate) fn find_lines_start(&self, end: u64, line_count: u64) -> fs::Result<u64> {
        let mut remaining_count = line_count;
        let mut block_end = end;
        while block_end > self.bom_length {
            let block_start = self.seek_backward(block_end, REVERSE_BLOCK_BYTES);
            let raw = self.read_at(block_start, (block_end - block_start) as usize)?;
            for line_end in self.newline_encoding().find_line_ends(&raw).rev() {
                let line_start = block_start + line_end as u64;
                // A final line break starts no line.
                if line_start >= end {
                    continue;
                }
                remaining_count -= 1;
                if remaining_count == 0 {
                    return Ok(line_start);
                }
            }
            block_end = block_start;
        }
        Ok(self.bom_length)
    }

    /// Returns `offset - distance`, rounded down to an even offset to keep UTF-16 aligned, and
    /// clamped to the start of the text.
    pub(crate) fn seek_backward(&self, offset: u64, distance: u64) -> u64 {
        (offset.saturating_sub(distance) & !1).max(self.bom_length)
    }
}
