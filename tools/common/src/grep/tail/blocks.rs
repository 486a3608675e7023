//! Reads a file backwards in blocks of whole lines, and passes the lines to a [`Collector`].

use std::borrow::Cow;
use std::iter;
use std::ops::Range;

use super::collector::Collector;
use crate::fs;
use crate::grep::Matcher;
use crate::grep::sink::{format_excerpt, format_match_excerpt};
use crate::grep::spans::{WINDOW_BYTES, WindowEdges, get_overlap_bytes};
use crate::text::{MAX_LINE_BYTES, NormalizedText, TextReader, count_line_feeds, get_first_line};

const BLOCK_BYTES: usize = 128 * 1024;
const SKIPPED_LINE_TEXT: &str = "…";

pub(super) struct ReverseScanner<'a> {
    reader: &'a TextReader,
    matcher: &'a Matcher,
    /// The lines from this raw offset on have been scanned.
    pub offset: u64,
    /// The number of lines that were too long to search.
    pub skipped_line_count: u64,
}

/// Consecutive whole lines that end at the scanner's offset.
struct ReverseBlock<'a> {
    start: u64,
    /// `None` for a single line of more than [`MAX_LINE_BYTES`].
    raw: Option<Cow<'a, [u8]>>,
}

impl<'a> ReverseScanner<'a> {
    pub fn new(reader: &'a TextReader, matcher: &'a Matcher, offset: u64) -> Self {
        Self { reader, matcher, offset, skipped_line_count: 0 }
    }

    pub fn is_exhausted(&self) -> bool {
        self.offset <= self.reader.text_start()
    }

    /// Scans at least one line.
    pub fn scan_block(&mut self, collector: &mut Collector) -> fs::Result<()> {
        let ReverseBlock { start, raw } = self.read_block()?;
        let Some(raw) = raw else {
            collector.consume_line(start..self.offset, 0, || SKIPPED_LINE_TEXT.into());
            self.skipped_line_count += 1;
            self.offset = start;
            return Ok(());
        };
        let encoding = self.reader.newline_encoding();
        let may_match =
            encoding.is_utf16() || self.matcher.finds_spans || self.matcher.may_match(&raw);
        if may_match {
            self.offset = self.scan_lines(&raw, start, collector)?;
            return Ok(());
        }
        let needed_line_count = collector.get_needed_line_count();
        let mut line_starts = iter::once(0).chain(encoding.find_line_ends(&raw));
        let needed_bytes = line_starts.nth(needed_line_count).unwrap_or(raw.len());
        let (needed, skipped) = raw.split_at(needed_bytes);
        if !skipped.is_empty() {
            // Without its last byte, the text has one line break fewer than it has lines.
            collector.skip_lines(encoding.count_line_ends(&skipped[..skipped.len() - 1]) + 1);
        }
        self.offset = self.scan_lines(needed, start, collector)?;
        Ok(())
    }

    fn read_block(&self) -> fs::Result<ReverseBlock<'a>> {
        let block_bytes = if self.matcher.finds_spans { WINDOW_BYTES } else { BLOCK_BYTES };
        let start = self.reader.seek_backward(self.offset, block_bytes as u64);
        let mut raw = self.reader.read_at(start, (self.offset - start) as usize)?;
        if start == self.reader.text_start() {
            return Ok(ReverseBlock { start, raw: Some(raw) });
        }
        let first_line_end = self.reader.newline_encoding().find_line_ends(&raw).next();
        if let Some(partial_bytes) = first_line_end.filter(|&end| end < raw.len()) {
            raw.to_mut().drain(..partial_bytes);
            return Ok(ReverseBlock { start: start + partial_bytes as u64, raw: Some(raw) });
        }
        let start = self.reader.find_lines_start(self.offset, 1)?;
        let length = self.offset - start;
        if length > MAX_LINE_BYTES as u64 {
            return Ok(ReverseBlock { start, raw: None });
        }
        Ok(ReverseBlock { start, raw: Some(self.reader.read_at(start, length as usize)?) })
    }

    /// Passes the lines of `raw`, which was read at `start`, to `collector` in reverse order.
    /// Returns the offset at which the next block ends.
    fn scan_lines(&self, raw: &[u8], start: u64, collector: &mut Collector) -> fs::Result<u64> {
        let encoding = self.reader.resolve_encoding(raw, start)?;
        let decoded = encoding.decode_to_bytes(raw);
        let keeps_crlf = !self.matcher.finds_spans || self.matcher.has_literal_cr();
        let text = NormalizedText::new(&decoded, keeps_crlf);
        let text = text.as_bytes();
        let is_first = start == self.reader.text_start();
        let mut overlap_bytes = 0;
        let mut spans = if self.matcher.finds_spans {
            overlap_bytes = if is_first { 0 } else { get_overlap_bytes(raw.len()) };
            let is_last = self.offset == self.reader.read_size()?;
            self.matcher.find_spans(text, WindowEdges { is_first, is_last })
        } else {
            self.matcher.find_lines(text).collect()
        };

        let mut raw_end = raw.len();
        let mut text_end = text.len();
        let mut span = 0..0;
        while raw_end > overlap_bytes && !collector.is_finished() {
            let raw_start = encoding.find_line_ends(&raw[..raw_end - 1]).next_back().unwrap_or(0);
            let lines_before = &text[..text_end.saturating_sub(1)];
            let text_start = memchr::memrchr(b'\n', lines_before).map_or(0, |index| index + 1);
            let mut match_line_count = 0;
            if let Some(next_span) = spans.pop_if(|span| span.end >= text_start) {
                span = next_span;
                match_line_count = count_line_feeds(&text[span.clone()]) + 1;
            }
            let range = start + raw_start as u64..start + raw_end as u64;
            let format_text = || self.format_line(text, text_start, &span);
            collector.consume_line(range, match_line_count, format_text);
            raw_end = raw_start;
            text_end = text_start;
        }
        Ok(start + raw_end as u64)
    }

    fn format_line(&self, text: &[u8], line_start: usize, span: &Range<usize>) -> String {
        if line_start == span.start && !span.is_empty() {
            return format_match_excerpt(self.matcher, &text[span.clone()]);
        }
        format_excerpt(get_first_line(&text[line_start..]), 0)
    }
}
