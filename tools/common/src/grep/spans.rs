//! Finds the matches of a `multiline` search. A large file is searched in overlapping windows.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memrchr;
use regex_automata::Input;

use super::Matcher;
use super::matcher::{Engine, skip_line_ending};
use super::searcher::Sink;
use crate::fs;
use crate::text::{Block, NormalizedText, TextReader, count_line_feeds};

pub(super) const WINDOW_BYTES: usize = 8 << 20;
/// A match whose lines are no longer than this together is always inside one window.
const OVERLAP_BYTES: usize = 1 << 20;

/// Which ends of a window are those of the file, where `\A` and `\z` match.
#[derive(Clone, Copy)]
pub(super) struct WindowEdges {
    pub is_first: bool,
    pub is_last: bool,
}

/// Returns the overlap for a window of `length` bytes. It leaves at least half of them to consume.
pub(super) fn get_overlap_bytes(length: usize) -> usize {
    OVERLAP_BYTES.min(length / 2)
}

/// Reads about [`WINDOW_BYTES`] of whole lines from `offset`.
pub(super) fn read_window(reader: &TextReader, offset: u64) -> fs::Result<Block<'_>> {
    let mut raw = reader.read_at(offset, WINDOW_BYTES)?;
    if raw.len() < WINDOW_BYTES {
        return Ok(Block { raw, is_last: true });
    }
    let Some(last_line_end) = reader.newline_encoding().find_line_ends(&raw).next_back() else {
        return reader.read_block(offset);
    };
    raw.to_mut().truncate(last_line_end);
    Ok(Block { raw, is_last: false })
}

/// Passes `text` to `sink`, except for the overlap with the next window. Returns the number of
/// line breaks that it passed.
pub(super) fn consume_window(
    matcher: &Matcher,
    text: &[u8],
    edges: WindowEdges,
    sink: &mut impl Sink,
) -> usize {
    let text = NormalizedText::new(text, matcher.has_literal_cr());
    let text = text.as_bytes();
    let mut spans = matcher.find_spans(text, edges);
    let mut end = text.len();
    if !edges.is_last {
        end = skip_line_ending(text, end - get_overlap_bytes(end));
        spans.retain(|span| span.start < end);
        if let Some(last_span) = spans.last() {
            end = end.max(skip_line_ending(text, last_span.end));
        }
    }
    sink.consume_block(&text[..end], spans.into_iter());
    count_line_feeds(&text[..end])
}

impl Matcher {
    /// Returns the range of the whole lines of each match, excluding the last line ending. Matches
    /// that share a line form one span.
    pub(super) fn find_spans(&self, text: &[u8], edges: WindowEdges) -> Vec<Range<usize>> {
        // Padding outside the searched range keeps `\A` and `\z` from matching at an inner edge.
        let get_padding = |is_file_edge: bool| -> &[u8] {
            if self.has_text_anchor && !is_file_edge { b"\n" } else { b"" }
        };
        let prefix = get_padding(edges.is_first);
        let mut haystack = Cow::Borrowed(text);
        if self.has_text_anchor {
            haystack = [prefix, text, get_padding(edges.is_last)].concat().into();
        }
        let input = Input::new(&*haystack).range(prefix.len()..prefix.len() + text.len());
        match &self.engine {
            Engine::Literal(finder) => {
                let length = finder.needle().len();
                expand_to_lines(text, finder.find_iter(text).map(|start| start..start + length))
            }
            Engine::Regex(regex) => {
                let matches = regex.find_iter(input);
                let shift = prefix.len();
                expand_to_lines(
                    text,
                    matches.map(|found| found.start() - shift..found.end() - shift),
                )
            }
        }
    }
}

fn expand_to_lines(text: &[u8], matches: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    // The start of the first line after the last span.
    let mut next_line_start = 0;
    for found in matches {
        // A final LF belongs to the line that it ends.
        let last_offset = found.end.saturating_sub(1).max(found.start);
        if last_offset < next_line_start {
            continue;
        }
        let mut start = memrchr(b'\n', &text[..found.start]).map_or(0, |index| index + 1);
        // An empty match after the final line break is in no line.
        if start == text.len() {
            break;
        }
        if start < next_line_start
            && let Some(previous) = spans.pop()
        {
            start = previous.start;
        }
        next_line_start = skip_line_ending(text, last_offset);
        let lines = text[start..next_line_start].trim_suffix(b"\n").trim_suffix(b"\r");
        spans.push(start..start + lines.len());
    }
    spans
}
