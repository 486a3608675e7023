//! Reads one file block by block, and passes the matching lines to a [`Sink`].

use std::ops::Range;

use super::Matcher;
use super::spans::{self, WindowEdges};
use crate::fs;
use crate::search::{Deadline, FilePosition};
use crate::text::{FileEncoding, TextReader};

// Costs are in the unit of `JobResult::cost`.
const BLOCK_COST: u64 = 4;
const BYTES_PER_COST_UNIT: u64 = 4096;

/// Consumes the search results of one file.
pub(super) trait Sink {
    /// Announces each block before it is read, including blocks that the prefilter then rejects.
    fn start_block(&mut self, _position: FilePosition) {}

    /// Whether the sink needs the current block even though it contains no match.
    fn needs_unmatched_block(&self, _is_last_block: bool) -> bool {
        false
    }

    /// Receives the current block as UTF-8. `matching_lines` is lazy, and yields ranges of `text`.
    /// In a `multiline` search, a range can cover several lines.
    fn consume_block(&mut self, text: &[u8], matching_lines: impl Iterator<Item = Range<usize>>);

    /// Whether the search of this file can stop.
    fn is_finished(&self) -> bool;
}

pub(super) enum SearchOutcome {
    /// The file ended, or the sink finished.
    Complete,
    /// The file is binary. The sink received no match.
    Binary,
    /// The deadline expired before `next_block`, which was announced but not read.
    TimedOut { next_block: FilePosition },
}

pub(super) struct Searcher<'a> {
    matcher: &'a Matcher,
    deadline: &'a Deadline,
    pub reader: &'a TextReader,
    /// `None` until a block has been decoded in a known encoding.
    pub detected_encoding: Option<FileEncoding>,
    /// The cost of all blocks read so far.
    pub cost: u64,
}

impl<'a> Searcher<'a> {
    pub fn new(matcher: &'a Matcher, deadline: &'a Deadline, reader: &'a TextReader) -> Self {
        Self { matcher, deadline, reader, detected_encoding: None, cost: 0 }
    }

    /// Searches the file from `resume_at`, or else from its start. Always reads at least
    /// one block. Fails if the file cannot be read, possibly after `sink` has received matches.
    pub fn search_file(
        &mut self,
        resume_at: Option<FilePosition>,
        sink: &mut impl Sink,
    ) -> fs::Result<SearchOutcome> {
        let reader = self.reader;
        let start =
            FilePosition { offset: reader.text_start(), line_number: 1, last_reported_line: 0 };
        let mut position = resume_at.unwrap_or(start);
        sink.start_block(position);
        loop {
            let finds_spans = self.matcher.finds_spans;
            let block = if finds_spans && !reader.has_binary_header() {
                spans::read_window(reader, position.offset)?
            } else {
                reader.read_block(position.offset)?
            };
            self.cost += BLOCK_COST + block.raw.len() as u64 / BYTES_PER_COST_UNIT;
            // The prefilter looks for ASCII bytes, so it does not apply to UTF-16.
            // The literal of a match that starts in this window may be in the next one.
            let may_match = reader.newline_encoding().is_utf16()
                || (finds_spans && !block.is_last)
                || self.matcher.may_match(&block.raw);
            // The full binary check is paid for only when it can affect the hits.
            if reader.has_binary_header() || (may_match && reader.is_binary()) {
                return Ok(SearchOutcome::Binary);
            }
            let mut consumed = &*block.raw;
            if may_match || sink.needs_unmatched_block(block.is_last) {
                let encoding = reader.resolve_encoding(&block.raw, position.offset)?;
                self.detected_encoding = reader.detected_encoding();
                let text = encoding.decode_to_bytes(&block.raw);
                if finds_spans {
                    let is_first = position.offset == reader.text_start();
                    let edges = WindowEdges { is_first, is_last: block.is_last };
                    let line_count = spans::consume_window(self.matcher, &text, edges, sink);
                    let consumed_end = encoding.find_line_ends(consumed).take(line_count).last();
                    consumed = &consumed[..consumed_end.unwrap_or(consumed.len())];
                } else {
                    sink.consume_block(&text, self.matcher.find_lines(&text));
                }
            }
            if block.is_last || sink.is_finished() {
                return Ok(SearchOutcome::Complete);
            }
            position.offset += consumed.len() as u64;
            position.line_number += reader.newline_encoding().count_line_ends(consumed);
            sink.start_block(position);
            if self.deadline.is_expired() {
                return Ok(SearchOutcome::TimedOut { next_block: position });
            }
        }
    }
}
