//! Tracks which lines around a match are still to be reported, across blocks and pages.

use std::collections::VecDeque;

use crate::search::FilePosition;

/// The number of lines to report on each side of a match.
#[derive(Clone, Copy, Default)]
pub struct ContextSize {
    pub before: usize,
    pub after: usize,
}

impl ContextSize {
    /// Returns the greater of the two.
    pub(super) fn get_radius(self) -> usize {
        self.before.max(self.after)
    }
}

pub(super) struct ContextLine {
    pub line_number: u64,
    pub text: String,
}

pub(super) struct ContextTracker {
    pub size: ContextSize,
    /// The last line that was reported, on this page or an earlier one.
    last_reported_line: u64,
    /// The last line of the after-context of the latest match.
    after_context_end: u64,
    /// At most `size.before` of the latest unmatched lines: the before-context of the next match.
    before_context: VecDeque<ContextLine>,
    current_block: Option<FilePosition>,
    /// The preceding blocks that context can extend into, oldest first.
    previous_blocks: VecDeque<FilePosition>,
}

impl ContextTracker {
    pub fn new(size: ContextSize) -> Self {
        Self {
            size,
            last_reported_line: 0,
            after_context_end: 0,
            before_context: VecDeque::new(),
            current_block: None,
            previous_blocks: VecDeque::new(),
        }
    }

    pub fn start_block(&mut self, position: FilePosition) {
        let Some(previous_block) = self.current_block.replace(position) else {
            self.last_reported_line = position.last_reported_line;
            return;
        };
        self.previous_blocks.push_back(previous_block);
        // A block has at least one line. A page can end one radius before a match, and
        // resumes a further radius back.
        if self.previous_blocks.len() > 2 * self.size.get_radius() {
            self.previous_blocks.pop_front();
        }
    }

    /// The number of the first line of the current block.
    pub fn block_line_number(&self) -> u64 {
        self.current_block.map_or(1, |block| block.line_number)
    }

    /// Returns the position from which a later page reproduces the output from `line_number` on:
    /// the latest block that includes any match whose after-context reaches that line.
    pub fn get_resume_position(&self, line_number: u64) -> Option<FilePosition> {
        let blocks = || self.previous_blocks.iter().chain(&self.current_block);
        let is_early_enough = |block: &&FilePosition| {
            block.line_number + self.size.get_radius() as u64 <= line_number
        };
        let block = blocks().rfind(is_early_enough).or(blocks().next())?;
        Some(FilePosition { last_reported_line: self.last_reported_line, ..*block })
    }

    pub fn is_reported(&self, line_number: u64) -> bool {
        line_number <= self.last_reported_line
    }

    pub fn mark_reported(&mut self, line_number: u64) {
        self.last_reported_line = line_number;
    }

    pub fn record_match(&mut self, line_number: u64) {
        self.after_context_end = line_number + self.size.after as u64;
    }

    pub fn is_after_context(&self, line_number: u64) -> bool {
        line_number <= self.after_context_end
    }

    pub fn has_unreported_after_context(&self) -> bool {
        self.after_context_end > self.last_reported_line
    }

    /// Buffers `line`, and evicts the oldest line beyond `size.before`.
    pub fn push_before_context(&mut self, line: ContextLine) {
        self.before_context.push_back(line);
        if self.before_context.len() > self.size.before {
            self.before_context.pop_front();
        }
    }

    /// Removes the oldest buffered line.
    pub fn pop_before_context(&mut self) -> Option<ContextLine> {
        self.before_context.pop_front()
    }
}
