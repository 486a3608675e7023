//! Splits `git diff` output or a plain unified diff into files, and skips the text around them.

use file_manager_sdk::prelude::*;

use super::Cursor;
use super::file_header::{GIT_HEADER_PREFIX, parse_file_header, starts_file_header};
use super::hunk::{MAIL_SIGNATURE_SEPARATOR, parse_unified_hunk};
use crate::patch::{Commit, FilePatch, Operation, format_path};

/// The starts of a mail, of a commit in `git log`, and of a Markdown fence.
const COMMIT_SEPARATORS: [&str; 4] = ["From ", "commit ", "```", "~~~"];

pub fn parse_commits<'a>(mut cursor: Cursor<'_, 'a>) -> Result<Vec<Commit<'a>>> {
    let mut commits = Vec::new();
    let mut commit = Commit::new();
    while let Some(line) = cursor.peek_line() {
        if starts_file_header(cursor.remaining_lines()) {
            commit.push(parse_file(&mut cursor)?);
            continue;
        }
        ensure!(
            !line.starts_with("@@ -"),
            "The hunk at {} has no `--- a/PATH` and `+++ b/PATH` lines before it.",
            cursor.format_position()
        );
        ensure!(
            !(line.starts_with("Binary files ") && line.ends_with(" differ")),
            "A binary patch is not supported, at {}.",
            cursor.format_position()
        );
        if is_commit_separator(line) {
            commits.push(std::mem::take(&mut commit));
        }
        cursor.index += 1;
    }
    commits.push(commit);
    commits.retain(|commit| !commit.is_empty());
    Ok(commits)
}

fn is_commit_separator(line: &str) -> bool {
    COMMIT_SEPARATORS.iter().any(|prefix| line.starts_with(prefix))
}

fn parse_file<'a>(cursor: &mut Cursor<'_, 'a>) -> Result<FilePatch<'a>> {
    let is_git = cursor.peek_line().is_some_and(|line| line.starts_with(GIT_HEADER_PREFIX));
    let mut file = parse_file_header(cursor)?;
    let mut is_incomplete = false;
    while cursor.peek_line().is_some_and(|line| line.starts_with("@@")) {
        let parsed = parse_unified_hunk(cursor, is_git).with_context(|| {
            format!("{}: hunk {} is invalid", format_path(&file.path), file.hunks.len() + 1)
        })?;
        is_incomplete = parsed.has_fewer_lines_than_stated;
        file.hunks.push(parsed.hunk);
    }
    ensure!(
        !has_stray_content(cursor.remaining_lines(), is_incomplete),
        "{}: hunk {} is invalid: {} does not start with a space, `-`, `+` or `@@`.",
        format_path(&file.path),
        file.hunks.len().max(1),
        cursor.format_position()
    );
    let is_empty = file.hunks.is_empty() && file.is_executable.is_none();
    ensure!(
        !(is_empty && matches!(file.operation, Operation::Modify)),
        "{}: the patch has no hunk for this file. Start each hunk with `@@`.",
        format_path(&file.path)
    );
    Ok(file)
}

/// Whether the `lines` after a file's hunks continue them, so that skipping would lose a change.
/// After a hunk that `is_incomplete`, even prose may be a line that lost its marker.
fn has_stray_content(lines: &[&str], is_incomplete: bool) -> bool {
    for (index, &line) in lines.iter().enumerate() {
        let ends_file = starts_file_header(&lines[index..])
            || is_commit_separator(line)
            || line == MAIL_SIGNATURE_SEPARATOR
            || line.starts_with("diff ")
            || line.starts_with("Index: ");
        if ends_file {
            return false;
        }
        if line.starts_with(['+', '-']) || line.starts_with("@@") {
            return true;
        }
        if is_incomplete && !line.is_empty() {
            return true;
        }
    }
    false
}
