//! Parses the text of a patch.
//!
//! diffy parses the file headers of a unified diff. It rejects a hunk whose counts are wrong, so
//! hunks are parsed here.

mod begin_patch;
mod file_header;
mod hunk;
mod unified;

use file_manager_common::format::truncate;
use file_manager_sdk::prelude::*;

use crate::patch::{Commit, format_path};

const MAX_QUOTED_LINE_BYTES: usize = 200;

/// Converts a patch whose own headers end in CRLF to LF. In any other patch, a CR is file content.
pub fn normalize_line_endings(text: String) -> String {
    let uses_crlf = find_first_header(&text).is_some_and(|line| line.ends_with('\r'));
    if uses_crlf { text.replace("\r\n", "\n") } else { text }
}

pub fn parse_patch(text: &str) -> Result<Vec<Commit<'_>>> {
    let lines: Vec<_> = text.split_terminator('\n').collect();
    let cursor = Cursor { lines: &lines, index: 0 };
    let commits = if find_first_header(text).is_some_and(begin_patch::is_start_marker) {
        begin_patch::parse_commits(cursor)?
    } else {
        unified::parse_commits(cursor)?
    };
    ensure!(
        !commits.is_empty(),
        "patch names no file. Start each file with `--- a/PATH` and `+++ b/PATH`, with \
         `diff --git`, or with `*** Update File: PATH` after `*** Begin Patch`."
    );
    Ok(commits)
}

fn find_first_header(text: &str) -> Option<&str> {
    text.split('\n').find(|line| {
        begin_patch::is_start_marker(line)
            || line.starts_with(file_header::GIT_HEADER_PREFIX)
            || line.starts_with("--- ")
    })
}

/// A position in the lines of the patch.
struct Cursor<'lines, 'text> {
    lines: &'lines [&'text str],
    index: usize,
}

impl<'lines, 'text> Cursor<'lines, 'text> {
    fn remaining_lines(&self) -> &'lines [&'text str] {
        &self.lines[self.index..]
    }

    fn peek_line(&self) -> Option<&'text str> {
        self.lines.get(self.index).copied()
    }

    /// Consumes the current line if it starts with `prefix`, and returns the remainder of it.
    fn take_prefixed_line(&mut self, prefix: &str) -> Option<&'text str> {
        let remainder = self.peek_line()?.strip_prefix(prefix)?;
        self.index += 1;
        Some(remainder)
    }

    /// Formats the number and the text of the current line, for an error.
    fn format_position(&self) -> String {
        let line = truncate(self.peek_line().unwrap_or_default(), MAX_QUOTED_LINE_BYTES);
        format!("line {} of the patch ({line:?})", self.index + 1)
    }
}

/// Removes empty and `.` components. The host resolves `..` and symlinks.
fn normalize_path(path: &str) -> Result<String> {
    ensure!(
        !path.starts_with('/'),
        "{} is absolute. Paths in a patch must be relative to the root.",
        format_path(path)
    );
    let names: Vec<_> = path.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
    ensure!(
        !names.is_empty() && !path.ends_with('/') && !path.contains('\0'),
        "`{}` is not the path of a file.",
        format_path(path)
    );
    Ok(names.join("/"))
}
