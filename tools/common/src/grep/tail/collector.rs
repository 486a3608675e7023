//! Selects the matches and the context of one page from lines that arrive in reverse order.

use std::collections::VecDeque;
use std::ops::Range;

use file_manager_sdk::prelude::*;

use super::TailSearch;
use crate::format::escape_path;
use crate::grep::ContextSize;
use crate::grep::sink::LineKind;
use crate::pagination;

/// Holds a line number, two separators and a line break.
const LINE_LABEL_BYTES: usize = 16;

/// The state from which a search continues towards the start of the file.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Progress {
    /// The lines from this raw offset on have been consumed.
    pub offset: u64,
    consumed_line_count: u64,
    remaining_match_count: u32,
    /// The unconsumed lines of the current match, which is multiline if there are any.
    pending_match_line_count: usize,
    pending_context_line_count: usize,
}

impl Progress {
    pub fn new(file_size: u64, match_count: u32) -> Self {
        Self {
            offset: file_size,
            consumed_line_count: 0,
            remaining_match_count: match_count,
            pending_match_line_count: 0,
            pending_context_line_count: 0,
        }
    }

    fn has_pending_lines(&self) -> bool {
        self.pending_match_line_count > 0 || self.pending_context_line_count > 0
    }
}

pub(super) struct TailLine {
    /// Raw offsets, including the line ending.
    pub range: Range<u64>,
    /// 1 for the last line of the file.
    pub distance: u64,
    pub kind: LineKind,
    pub text: String,
}

pub(super) struct Collector {
    /// The lines of the page, in reverse file order.
    pub lines: Vec<TailLine>,
    /// Whether a line did not fit on the page.
    pub is_full: bool,
    /// The state after the last line of `lines`.
    pub reported: Progress,
    consumed_line_count: u64,
    context: ContextSize,
    /// The latest unreported lines: the after-context of the next match.
    after_context: VecDeque<TailLine>,
    free_match_count: u32,
    free_bytes: usize,
    /// What each line needs in addition to its text.
    label_bytes: usize,
}

impl Collector {
    pub fn new(search: &TailSearch, start: Progress, part_prefix_bytes: usize) -> Self {
        let cursor_bytes = pagination::get_cursor_bytes(search.path.len());
        Self {
            lines: Vec::new(),
            is_full: false,
            reported: start,
            consumed_line_count: start.consumed_line_count,
            context: search.context,
            after_context: VecDeque::new(),
            free_match_count: search.limit,
            free_bytes: pagination::get_list_budget().saturating_sub(cursor_bytes),
            label_bytes: escape_path(search.path).len() + LINE_LABEL_BYTES + part_prefix_bytes,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.is_full
            || (self.reported.remaining_match_count == 0 && !self.reported.has_pending_lines())
    }

    /// Returns how many lines at the start of a block without a match can be reported.
    pub fn get_needed_line_count(&self) -> usize {
        if self.reported.has_pending_lines() { usize::MAX } else { self.context.after }
    }

    /// Consumes lines that are neither matches nor context.
    pub fn skip_lines(&mut self, line_count: u64) {
        self.consumed_line_count += line_count;
    }

    /// Consumes the line at `range`. `match_line_count` is the length of the match whose last line
    /// this is, or 0. `format_text` is called only if the line may be reported.
    pub fn consume_line(
        &mut self,
        range: Range<u64>,
        match_line_count: usize,
        format_text: impl FnOnce() -> String,
    ) {
        self.consumed_line_count += 1;
        let distance = self.consumed_line_count;
        let build_line = |kind| TailLine { range, distance, kind, text: format_text() };
        let mut next = self.reported;
        if next.pending_match_line_count > 0 {
            next.pending_match_line_count -= 1;
            self.report_line(build_line(LineKind::Match), next);
        } else if match_line_count > 0 && next.remaining_match_count > 0 {
            self.report_match(build_line(LineKind::Match), match_line_count);
        } else if next.pending_context_line_count > 0 {
            next.pending_context_line_count -= 1;
            self.report_line(build_line(LineKind::Context), next);
        } else if self.context.after > 0 {
            if self.after_context.len() == self.context.after {
                self.after_context.pop_front();
            }
            self.after_context.push_back(build_line(LineKind::Context));
        }
    }

    /// Returns the state for a page that continues at `offset`, moved to include buffered context.
    pub fn get_resume_progress(&self, offset: u64) -> Progress {
        let Some(line) = self.after_context.front() else {
            return Progress {
                offset,
                consumed_line_count: self.consumed_line_count,
                ..self.reported
            };
        };
        Progress { offset: line.range.end, consumed_line_count: line.distance - 1, ..self.reported }
    }

    fn report_match(&mut self, last_line: TailLine, line_count: usize) {
        if self.free_match_count == 0 {
            self.is_full = true;
            return;
        }
        self.free_match_count -= 1;
        while let Some(line) = self.after_context.pop_front() {
            self.report_line(line, self.reported);
        }
        let next = Progress {
            remaining_match_count: self.reported.remaining_match_count - 1,
            pending_match_line_count: line_count - 1,
            pending_context_line_count: self.context.before,
            ..self.reported
        };
        self.report_line(last_line, next);
    }

    /// Adds `line` and advances to `next`, if it fits. The first line always does.
    fn report_line(&mut self, line: TailLine, next: Progress) {
        let line_bytes = self.label_bytes + line.text.len();
        self.is_full |= line_bytes > self.free_bytes && !self.lines.is_empty();
        if self.is_full {
            return;
        }
        self.free_bytes = self.free_bytes.saturating_sub(line_bytes);
        self.reported =
            Progress { offset: line.range.start, consumed_line_count: line.distance, ..next };
        self.lines.push(line);
    }
}
