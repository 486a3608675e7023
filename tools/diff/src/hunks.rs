//! Compares two texts by lines. Only LF ends a line, as in git.

use std::fmt::Write;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag};

const CONTEXT_LINE_COUNT: usize = 3;

/// After this, the rest of the diff is still correct, but no longer minimal.
const MINIMAL_DIFF_TIMEOUT: Duration = Duration::from_secs(2);

pub struct LineDiff<'a> {
    old_lines: Vec<&'a str>,
    new_lines: Vec<&'a str>,
    operations: Vec<DiffOp>,
}

impl<'a> LineDiff<'a> {
    pub fn new(old: &'a str, new: &'a str) -> Self {
        let old_lines: Vec<_> = old.split_inclusive('\n').collect();
        let new_lines: Vec<_> = new.split_inclusive('\n').collect();
        let deadline = Some(Instant::now() + MINIMAL_DIFF_TIMEOUT);
        let operations = similar::capture_diff_slices_deadline(
            Algorithm::Myers,
            &old_lines,
            &new_lines,
            deadline,
        );
        Self { old_lines, new_lines, operations }
    }

    /// Formats the numbers of added and removed lines, such as `+3 -1`.
    pub fn format_counts(&self) -> String {
        let equal_operations =
            self.operations.iter().filter(|operation| operation.tag() == DiffTag::Equal);
        let equal_count: usize =
            equal_operations.map(|operation| operation.old_range().len()).sum();
        format!("+{} -{}", self.new_lines.len() - equal_count, self.old_lines.len() - equal_count)
    }

    pub fn format_hunks(self) -> String {
        let mut output = String::new();
        for hunk in similar::group_diff_ops(self.operations, CONTEXT_LINE_COUNT) {
            let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else { continue };
            let old_range = format_range(first.old_range().start..last.old_range().end);
            let new_range = format_range(first.new_range().start..last.new_range().end);
            _ = writeln!(output, "@@ -{old_range} +{new_range} @@");
            for operation in &hunk {
                if operation.tag() == DiffTag::Equal {
                    push_lines(&mut output, ' ', &self.old_lines[operation.old_range()]);
                } else {
                    push_lines(&mut output, '-', &self.old_lines[operation.old_range()]);
                    push_lines(&mut output, '+', &self.new_lines[operation.new_range()]);
                }
            }
        }
        output
    }
}

fn format_range(range: Range<usize>) -> String {
    match range.len() {
        // An empty range is named by the line before it.
        0 => format!("{},0", range.start),
        1 => range.end.to_string(),
        length => format!("{},{length}", range.start + 1),
    }
}

fn push_lines(output: &mut String, marker: char, lines: &[&str]) {
    for line in lines {
        output.push(marker);
        output.push_str(line);
        if !line.ends_with('\n') {
            output.push_str("\n\\ No newline at end of file\n");
        }
    }
}
