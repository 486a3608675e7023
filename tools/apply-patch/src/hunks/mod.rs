//! Applies hunks to a document. Every hunk is matched against the original text.

mod anchors;
mod locate;
mod occurrences;

use std::ops::Range;

use file_manager_common::text::{Document, Encoding, NormalizedText, Replacement};
use file_manager_sdk::prelude::*;
use memchr::memchr_iter;

use self::locate::Locator;
use crate::patch::{Hunk, LineKind};

/// A text, and the offset of each line followed by the length of the text.
struct Lines<'a> {
    text: &'a [u8],
    offsets: Vec<usize>,
}

impl<'a> Lines<'a> {
    fn new(text: &'a [u8]) -> Self {
        let mut offsets = vec![0];
        offsets.extend(memchr_iter(b'\n', text).map(|offset| offset + 1));
        let mut lines = Self { text, offsets };
        if lines.lacks_final_newline() {
            lines.offsets.push(text.len());
        }
        lines
    }

    fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    fn lacks_final_newline(&self) -> bool {
        self.text.last().is_some_and(|&byte| byte != b'\n')
    }

    /// Returns the line at `index`, without its LF.
    fn get_line(&self, index: usize) -> &'a [u8] {
        self.text[self.offsets[index]..self.offsets[index + 1]].trim_suffix(b"\n")
    }

    fn iter(&self) -> impl Iterator<Item = &'a [u8]> {
        (0..self.len()).map(|index| self.get_line(index))
    }
}

/// Consecutive removed and added lines of one hunk.
struct Change {
    hunk_index: usize,
    line_range: Range<usize>,
    new_text: Vec<u8>,
}

/// Old lines that quote a BOM or a CR are matched and replaced literally, which gives git's bytes.
/// Otherwise the document keeps its BOM and its line endings.
pub fn apply_hunks(mut document: Document, hunks: &[Hunk]) -> Result<Document> {
    let mut first_lines = hunks.iter().filter_map(|hunk| hunk.iter_old_lines().next());
    if first_lines.any(|line| line.starts_with(Encoding::BOM)) {
        document = document.with_bom_as_text();
    }
    let quotes_cr = hunks.iter().flat_map(Hunk::iter_old_lines).any(|line| line.ends_with('\r'));
    let decoded = document.decode_text();
    let normalized = NormalizedText::new(&decoded, quotes_cr);
    let lines = Lines::new(normalized.as_bytes());
    let changes = collect_changes(&lines, hunks)?;
    let replacements = changes.into_iter().map(|change| build_replacement(&lines, hunks, change));
    if quotes_cr {
        return Ok(document.apply_replacements(replacements)?);
    }
    Ok(document.apply_replacements(normalized.map_replacements(replacements))?)
}

/// Returns ascending, disjoint changes. Hunks may be out of order, and may share context.
fn collect_changes(lines: &Lines, hunks: &[Hunk]) -> Result<Vec<Change>> {
    let locator = Locator::new(lines, hunks);
    let mut changes = Vec::new();
    let mut previous_end = 0;
    for (hunk_index, hunk) in hunks.iter().enumerate() {
        let mut line_index = locator
            .locate_hunk(hunk_index, previous_end)
            .with_context(|| format!("hunk {} failed", hunk_index + 1))?;
        previous_end = line_index;
        let is_context = |kind| kind == LineKind::Context;
        for run in hunk.lines.chunk_by(|a, b| is_context(a.kind) == is_context(b.kind)) {
            let start = line_index;
            line_index += run.iter().filter(|line| line.kind != LineKind::Added).count();
            if is_context(run[0].kind) {
                continue;
            }
            let mut new_text = Vec::new();
            for line in run.iter().filter(|line| line.kind == LineKind::Added) {
                new_text.extend(line.text.as_bytes());
                new_text.push(b'\n');
            }
            changes.push(Change { hunk_index, line_range: start..line_index, new_text });
            previous_end = line_index;
        }
    }
    changes.sort_by_key(|change| change.line_range.start);
    for [first, second] in changes.array_windows() {
        let start = second.line_range.start;
        ensure!(
            first.line_range.end <= start && first.line_range != second.line_range,
            "hunk {} and hunk {} both change line {}. Merge them.",
            first.hunk_index + 1,
            second.hunk_index + 1,
            start + 1
        );
    }
    Ok(changes)
}

/// A file without a final newline keeps that state, unless the hunk has a marker that changes it.
fn build_replacement(lines: &Lines, hunks: &[Hunk], change: Change) -> Replacement {
    let Change { hunk_index, line_range, mut new_text } = change;
    let hunk = &hunks[hunk_index];
    if line_range.end == lines.len() {
        let is_unmarked = lines.lacks_final_newline() && !hunk.old_lacks_final_newline;
        if hunk.new_lacks_final_newline || is_unmarked {
            new_text.pop();
        }
        if line_range.is_empty() && lines.lacks_final_newline() {
            new_text.insert(0, b'\n');
        }
    }
    Replacement { range: lines.offsets[line_range.start]..lines.offsets[line_range.end], new_text }
}
