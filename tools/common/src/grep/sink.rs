//! The sinks for each output mode: formatted lines, a count, or whether there is a match.

use std::ops::Range;

use memchr::memchr_iter;

use super::Matcher;
use super::context::{ContextLine, ContextTracker};
use super::matcher::skip_line_ending;
use super::searcher::Sink;
use crate::documents::PartIndex;
use crate::format::escape_path;
use crate::search::{FilePosition, Hit, JobResult};
use crate::text::{count_line_feeds, get_first_line};

/// A longer line is truncated around its first match.
const MAX_EXCERPT_BYTES: usize = 400;
const EXCERPT_BYTES_BEFORE_MATCH: usize = MAX_EXCERPT_BYTES / 4;

/// Counts the matching lines, or the spans of a `multiline` search.
#[derive(Default)]
pub(super) struct CountSink {
    pub line_count: usize,
}

impl Sink for CountSink {
    fn consume_block(&mut self, _: &[u8], matching_lines: impl Iterator<Item = Range<usize>>) {
        self.line_count += matching_lines.count();
    }

    fn is_finished(&self) -> bool {
        false
    }
}

/// Stops at the first match.
#[derive(Default)]
pub(super) struct FirstMatchSink {
    pub has_match: bool,
}

impl Sink for FirstMatchSink {
    fn consume_block(&mut self, _: &[u8], mut matching_lines: impl Iterator<Item = Range<usize>>) {
        self.has_match = matching_lines.next().is_some();
    }

    fn is_finished(&self) -> bool {
        self.has_match
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LineKind {
    Match,
    /// A line of a multiline match, other than its first.
    Continuation,
    Context,
}

impl LineKind {
    pub fn get_separator(self) -> char {
        if self == Self::Context { '-' } else { ':' }
    }
}

/// Reports each match as `path:number:text`, and each context line as `path-number-text`.
/// In a document, `text` starts with the part, such as `[page 3]`.
pub(super) struct LineSink<'a> {
    pub matcher: &'a Matcher,
    pub path: &'a str,
    pub parts: PartIndex,
    pub context: ContextTracker,
    pub result: &'a mut JobResult,
}

impl Sink for LineSink<'_> {
    fn start_block(&mut self, position: FilePosition) {
        self.context.start_block(position);
    }

    fn needs_unmatched_block(&self, is_last_block: bool) -> bool {
        let may_hold_before_context = self.context.size.before > 0 && !is_last_block;
        self.context.has_unreported_after_context() || may_hold_before_context
    }

    fn consume_block(&mut self, text: &[u8], matching_lines: impl Iterator<Item = Range<usize>>) {
        // The start and the number of the first unprocessed line.
        let mut offset = 0;
        let mut line_number = self.context.block_line_number();
        for line in matching_lines {
            line_number = self.consume_unmatched_lines(&text[offset..line.start], line_number);
            line_number = self.report_match(line_number, &text[line.clone()]);
            if self.is_finished() {
                return;
            }
            self.context.record_match(line_number);
            line_number += 1;
            offset = skip_line_ending(text, line.end);
        }
        if self.context.size.get_radius() > 0 {
            self.consume_unmatched_lines(&text[offset..], line_number);
        }
    }

    fn is_finished(&self) -> bool {
        self.result.exceeds_page()
    }
}

impl LineSink<'_> {
    /// Reports the after-context at the start of `text`, and buffers the before-context at its end.
    /// `text` starts at `line_number`. Returns the number of the line after `text`.
    fn consume_unmatched_lines(&mut self, mut text: &[u8], mut line_number: u64) -> u64 {
        while self.context.is_after_context(line_number) && !text.is_empty() {
            let excerpt = format_excerpt(get_first_line(text), 0);
            self.report_line(line_number, LineKind::Context, &excerpt);
            text = &text[skip_line_ending(text, 0)..];
            line_number += 1;
        }
        let next_line_number = line_number + count_line_feeds(text) as u64;
        // Without a final LF, `text` is empty or ends the file, so it precedes no further match.
        let Some(lines) = text.strip_suffix(b"\n") else { return next_line_number };
        let last_lines: Vec<_> =
            lines.rsplit(|&byte| byte == b'\n').take(self.context.size.before).collect();
        let first_line_number = next_line_number - last_lines.len() as u64;
        for (line_number, line) in (first_line_number..).zip(last_lines.into_iter().rev()) {
            let text = format_excerpt(get_first_line(line), 0);
            self.context.push_before_context(ContextLine { line_number, text });
        }
        next_line_number
    }

    /// Reports the buffered before-context, and then the lines of `span`, which starts at
    /// `line_number`. Returns the number of its last line.
    fn report_match(&mut self, mut line_number: u64, span: &[u8]) -> u64 {
        while let Some(context_line) = self.context.pop_before_context() {
            self.report_line(context_line.line_number, LineKind::Context, &context_line.text);
        }
        if !self.context.is_reported(line_number) {
            let excerpt = format_match_excerpt(self.matcher, span);
            self.report_line(line_number, LineKind::Match, &excerpt);
        }
        for lf_offset in memchr_iter(b'\n', span) {
            line_number += 1;
            if !self.context.is_reported(line_number) && !self.is_finished() {
                let excerpt = format_excerpt(get_first_line(&span[lf_offset + 1..]), 0);
                self.report_line(line_number, LineKind::Continuation, &excerpt);
            }
        }
        line_number
    }

    fn report_line(&mut self, line_number: u64, kind: LineKind, text: &str) {
        if self.context.is_reported(line_number) {
            return;
        }
        self.context.mark_reported(line_number);
        let separator = kind.get_separator();
        let label = format!("{separator}{line_number}{separator}");
        self.result.add_hit(Hit {
            line_parts: &[
                &escape_path(self.path),
                &label,
                self.parts.get_prefix(line_number),
                text,
            ],
            counts_toward_limit: kind == LineKind::Match,
            path: self.path,
            file_position: self.context.get_resume_position(line_number),
        });
    }
}

/// Returns the excerpt of the first line of `span`, around the start of its match.
pub(super) fn format_match_excerpt(matcher: &Matcher, span: &[u8]) -> String {
    let line = get_first_line(span);
    let mut match_offset = 0;
    if line.len() > MAX_EXCERPT_BYTES {
        match_offset = matcher.find(span).map_or(0, |range| range.start);
    }
    format_excerpt(line, match_offset)
}

/// Returns about [`MAX_EXCERPT_BYTES`] of `line` around `match_offset`. `…` marks a truncated end.
pub(super) fn format_excerpt(line: &[u8], match_offset: usize) -> String {
    let max_start = line.len().saturating_sub(MAX_EXCERPT_BYTES);
    let start = match_offset.saturating_sub(EXCERPT_BYTES_BEFORE_MATCH).min(max_start);
    let end = line.len().min(start + MAX_EXCERPT_BYTES);
    let range = floor_utf8_boundary(line, start)..floor_utf8_boundary(line, end);
    let prefix = if range.start > 0 { "…" } else { "" };
    let suffix = if range.end < line.len() { "…" } else { "" };
    [prefix, &String::from_utf8_lossy(&line[range]), suffix].concat()
}

/// Like `str::floor_char_boundary`, for bytes that may be invalid UTF-8.
fn floor_utf8_boundary(bytes: &[u8], offset: usize) -> usize {
    const MAX_CONTINUATION_BYTES: usize = 3;
    let is_continuation = |index: usize| bytes.get(index).is_some_and(|byte| byte & 0xC0 == 0x80);
    let candidates = offset.saturating_sub(MAX_CONTINUATION_BYTES)..=offset;
    candidates.rev().find(|&index| !is_continuation(index)).unwrap_or(offset)
}
