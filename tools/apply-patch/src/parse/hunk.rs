//! Parses one hunk. Its lines determine its end; the counts in its header only resolve ambiguity.

use file_manager_sdk::prelude::*;

use super::Cursor;
use super::file_header::{GIT_HEADER_PREFIX, starts_name_pair};
use crate::patch::{Hunk, Line, LineKind, Location};

pub const MAIL_SIGNATURE_SEPARATOR: &str = "-- ";

pub struct ParsedHunk<'a> {
    pub hunk: Hunk<'a>,
    pub has_fewer_lines_than_stated: bool,
}

/// The numbers in `@@ -old_start,old_count +_,new_count @@`.
pub struct HunkHeader {
    old_start: usize,
    counts: LineCounts,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct LineCounts {
    old: usize,
    new: usize,
}

impl HunkHeader {
    /// Parses the text after `@@`. Returns `None` if it has no line numbers.
    pub fn parse(text: &str) -> Option<Self> {
        let mut ranges = text.split_whitespace();
        let (old_start, old) = split_range(ranges.next()?.strip_prefix('-')?);
        let (_, new) = split_range(ranges.next()?.strip_prefix('+')?);
        let counts = LineCounts { old: old.parse().ok()?, new: new.parse().ok()? };
        Some(Self { old_start: old_start.parse().ok()?, counts })
    }

    /// An empty range states the line before it. If the header and the hunk disagree on whether the
    /// range is empty, the number is unusable.
    fn get_line_index(&self, old_line_count: usize) -> Option<usize> {
        match (self.counts.old, old_line_count) {
            (0, 0) => Some(self.old_start),
            (0, _) | (_, 0) => None,
            _ => self.old_start.checked_sub(1),
        }
    }
}

fn split_range(range: &str) -> (&str, &str) {
    range.split_once(',').unwrap_or((range, "1"))
}

/// Consumes the `@@` line at `cursor` and the lines of its hunk.
pub fn parse_unified_hunk<'a>(cursor: &mut Cursor<'_, 'a>, is_git: bool) -> Result<ParsedHunk<'a>> {
    let header = cursor.take_prefixed_line("@@").and_then(HunkHeader::parse);
    let stated_counts = header.as_ref().map(|header| header.counts);
    let lines = cursor.remaining_lines();

    let mut counts = LineCounts::default();
    let mut scanned_line_count = 0;
    // Excludes the empty lines at the end, unless the stated counts include them.
    let mut body_line_count = 0;
    for (index, &text) in lines.iter().enumerate() {
        if !is_body_line(text) || ends_hunk(&lines[index..], stated_counts, counts, is_git) {
            break;
        }
        if let Some(line) = Line::parse(text) {
            counts.old += usize::from(line.kind != LineKind::Added);
            counts.new += usize::from(line.kind != LineKind::Removed);
        }
        scanned_line_count = index + 1;
        if !text.is_empty() || Some(counts) == stated_counts {
            body_line_count = scanned_line_count;
        }
    }
    cursor.index += scanned_line_count;

    let mut hunk = build_hunk(Location::LineIndex(None), &lines[..body_line_count])?;
    if let Some(header) = header {
        hunk.location = Location::LineIndex(header.get_line_index(hunk.count_old_lines()));
    }
    let has_fewer_lines_than_stated =
        stated_counts.is_none_or(|stated| counts.old < stated.old || counts.new < stated.new);
    Ok(ParsedHunk { hunk, has_fewer_lines_than_stated })
}

/// Whether `line` is hunk content or a `\ No newline at end of file` marker.
pub fn is_body_line(line: &str) -> bool {
    Line::parse(line).is_some() || line.starts_with("\\ ")
}

/// Whether `lines` start with a file header or a mail signature. Both resemble a removed line.
fn ends_hunk(lines: &[&str], stated: Option<LineCounts>, counts: LineCounts, is_git: bool) -> bool {
    let is_complete = stated == Some(counts);
    if starts_name_pair(lines) {
        let precedes_hunk = lines.get(2).is_some_and(|line| line.starts_with("@@"));
        let pair_completes_hunk =
            stated == Some(LineCounts { old: counts.old + 1, new: counts.new + 1 });
        return is_complete || (precedes_hunk && !(is_git && pair_completes_hunk));
    }
    let [MAIL_SIGNATURE_SEPARATOR, next, ..] = lines else { return false };
    let continues_diff =
        is_body_line(next) || next.starts_with("@@") || next.starts_with(GIT_HEADER_PREFIX);
    is_complete && !continues_diff
}

/// Builds a hunk from `body`, all of whose lines satisfy [`is_body_line`].
pub fn build_hunk<'a>(location: Location<'a>, body: &[&'a str]) -> Result<Hunk<'a>> {
    let mut lines = Vec::<Line>::with_capacity(body.len());
    let mut old_lacks_final_newline = false;
    let mut new_lacks_final_newline = false;
    for text in body {
        let Some(line) = Line::parse(text) else {
            let previous = lines.last().context("it starts with a `\\` line.")?;
            old_lacks_final_newline |= previous.kind != LineKind::Added;
            new_lacks_final_newline |= previous.kind != LineKind::Removed;
            continue;
        };
        let follows_last_line = (old_lacks_final_newline && line.kind != LineKind::Added)
            || (new_lacks_final_newline && line.kind != LineKind::Removed);
        ensure!(!follows_last_line, "it continues after `\\ No newline at end of file`.");
        lines.push(line);
    }
    ensure!(!lines.is_empty(), "it has no lines. Start each with a space, `-` or `+`.");
    let is_at_end = old_lacks_final_newline || new_lacks_final_newline;
    Ok(Hunk { location, lines, is_at_end, old_lacks_final_newline, new_lacks_final_newline })
}
