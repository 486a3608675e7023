//! Determines the line at which each hunk starts.

use std::cell::OnceCell;

use file_manager_common::text::format_nearest_lines;
use file_manager_sdk::prelude::*;

use super::Lines;
use super::anchors::ForwardSearch;
use super::occurrences::{Occurrences, find_occurrences};
use crate::patch::{Hunk, Location};

/// Builds each index on first use, so that a diff with correct line numbers needs none.
pub struct Locator<'a> {
    lines: &'a Lines<'a>,
    hunks: &'a [Hunk<'a>],
    occurrences: OnceCell<Vec<Option<Occurrences>>>,
    forward_search: OnceCell<ForwardSearch<'a>>,
}

impl<'a> Locator<'a> {
    pub fn new(lines: &'a Lines<'a>, hunks: &'a [Hunk<'a>]) -> Self {
        Self { lines, hunks, occurrences: OnceCell::new(), forward_search: OnceCell::new() }
    }

    /// Returns the index of the hunk's first old line. `previous_end` is the index of the line
    /// after the last change of the previous hunk.
    pub fn locate_hunk(&self, hunk_index: usize, previous_end: usize) -> Result<usize> {
        let hunk = &self.hunks[hunk_index];
        if hunk.is_at_end {
            return self.locate_at_end(hunk);
        }
        match &hunk.location {
            Location::LineIndex(stated_index) => self.locate_by_index(hunk_index, *stated_index),
            Location::Anchors(anchors) => self.locate_by_anchors(hunk_index, anchors, previous_end),
        }
    }

    fn locate_at_end(&self, hunk: &Hunk) -> Result<usize> {
        let start = self.lines.len().saturating_sub(hunk.count_old_lines());
        ensure!(
            self.matches_at(hunk, start),
            "its context and removed lines were not found at the end of the file.{}",
            self.format_suggestion(hunk)
        );
        ensure!(
            !hunk.old_lacks_final_newline || self.lines.lacks_final_newline(),
            "it expects no newline at the end of the file, but there is one."
        );
        Ok(start)
    }

    fn locate_by_index(&self, hunk_index: usize, stated_index: Option<usize>) -> Result<usize> {
        let hunk = &self.hunks[hunk_index];
        if let Some(start) = stated_index
            && self.matches_at(hunk, start)
        {
            return Ok(start);
        }
        if hunk.count_old_lines() == 0 {
            ensure!(
                self.lines.text.is_empty(),
                "it has no context, and its header gives no valid position. Add context lines."
            );
            return Ok(0);
        }
        self.get_occurrences(hunk_index)?.require_unique()
    }

    fn locate_by_anchors(
        &self,
        hunk_index: usize,
        anchors: &[&str],
        previous_end: usize,
    ) -> Result<usize> {
        let hunk = &self.hunks[hunk_index];
        let is_insertion = hunk.count_old_lines() == 0;
        if is_insertion && anchors.is_empty() {
            return Ok(self.lines.len());
        }
        let search = self.forward_search.get_or_init(|| ForwardSearch::new(self.lines));
        let scope = search.find_scope(anchors, previous_end)?;
        if is_insertion {
            ensure!(
                scope.is_unique,
                "it has no context, and its `@@` line is ambiguous. Add context lines."
            );
            return Ok(scope.start + 1);
        }
        let occurrences = self.get_occurrences(hunk_index)?;
        if occurrences.last < scope.start && anchors.is_empty() {
            return occurrences.require_unique();
        }
        let Some(first) = search.find_hunk(hunk, scope.start) else {
            bail!(
                "its context and removed lines occur only before line {}, where its `@@` line or \
                 the previous hunk is.",
                scope.start + 1
            );
        };
        if scope.is_unique {
            return Ok(first);
        }
        Occurrences { first, ..occurrences }.require_unique()
    }

    fn matches_at(&self, hunk: &Hunk, start: usize) -> bool {
        let mut old_lines = hunk.iter_old_lines().enumerate();
        start.saturating_add(hunk.count_old_lines()) <= self.lines.len()
            && old_lines.all(|(index, line)| self.lines.get_line(start + index) == line.as_bytes())
    }

    fn get_occurrences(&self, hunk_index: usize) -> Result<Occurrences> {
        let occurrences = self.occurrences.get_or_init(|| find_occurrences(self.lines, self.hunks));
        occurrences[hunk_index].with_context(|| {
            let suggestion = self.format_suggestion(&self.hunks[hunk_index]);
            format!("its context and removed lines were not found.{suggestion}")
        })
    }

    fn format_suggestion(&self, hunk: &Hunk) -> String {
        let old_text: String = hunk.iter_old_lines().flat_map(|line| [line, "\n"]).collect();
        format_nearest_lines(self.lines.text, &old_text)
    }
}
