//! Parses the `*** Begin Patch` format.

use file_manager_sdk::prelude::*;

use super::hunk::{HunkHeader, build_hunk, is_body_line};
use super::{Cursor, normalize_path};
use crate::patch::{Commit, FilePatch, Hunk, Location, Operation, format_path};

const END_MARKER: &str = "*** End Patch";

pub fn is_start_marker(line: &str) -> bool {
    line.trim_end() == "*** Begin Patch"
}

/// Returns one commit for each file, since each applies to the result of the previous one.
pub fn parse_commits<'a>(mut cursor: Cursor<'_, 'a>) -> Result<Vec<Commit<'a>>> {
    let mut commits = Vec::new();
    while let Some(line) = cursor.peek_line() {
        ensure!(
            is_start_marker(line) || !(line.starts_with("*** ") || line.starts_with("@@")),
            "Expected `*** Begin Patch` before {}.",
            cursor.format_position()
        );
        cursor.index += 1;
        if !is_start_marker(line) {
            continue;
        }
        skip_empty_lines(&mut cursor);
        while cursor.take_prefixed_line(END_MARKER).is_none() {
            ensure!(cursor.peek_line().is_some(), "The patch does not end with `{END_MARKER}`.");
            commits.push(vec![parse_file(&mut cursor)?]);
        }
    }
    Ok(commits)
}

fn skip_empty_lines(cursor: &mut Cursor) {
    cursor.index += cursor.remaining_lines().iter().take_while(|line| line.is_empty()).count();
}

fn parse_file<'a>(cursor: &mut Cursor<'_, 'a>) -> Result<FilePatch<'a>> {
    let mut file = parse_file_header(cursor)?;
    while cursor.peek_line().is_some_and(|line| !line.starts_with("*** ")) {
        if cursor.peek_line() == Some("") && !has_body(cursor.remaining_lines()) {
            skip_empty_lines(cursor);
            continue;
        }
        let hunk = parse_hunk(cursor).with_context(|| {
            format!("{}: hunk {} is invalid", format_path(&file.path), file.hunks.len() + 1)
        })?;
        file.hunks.push(hunk);
    }
    ensure!(
        !(file.hunks.is_empty() && matches!(file.operation, Operation::Modify)),
        "{}: the patch has no hunk for this file.",
        format_path(&file.path)
    );
    Ok(file)
}

/// Whether the first of `lines` that is not empty is hunk content.
fn has_body(lines: &[&str]) -> bool {
    lines.iter().find(|line| !line.is_empty()).is_some_and(|line| is_body_line(line))
}

fn parse_file_header<'a>(cursor: &mut Cursor) -> Result<FilePatch<'a>> {
    let build_file = |operation, path: &str| {
        let path = normalize_path(path.trim())?;
        Ok(FilePatch { path, operation, is_executable: None, hunks: Vec::new() })
    };
    if let Some(path) = cursor.take_prefixed_line("*** Add File:") {
        return build_file(Operation::Create, path);
    }
    if let Some(path) = cursor.take_prefixed_line("*** Delete File:") {
        return build_file(Operation::Delete { lists_content: false }, path);
    }
    let Some(path) = cursor.take_prefixed_line("*** Update File:") else {
        bail!(
            "Expected `*** Add File:`, `*** Update File:`, `*** Delete File:` or `{END_MARKER}` \
             at {}.",
            cursor.format_position()
        );
    };
    let Some(destination) = cursor.take_prefixed_line("*** Move to:") else {
        return build_file(Operation::Modify, path);
    };
    build_file(Operation::Rename { source: normalize_path(path.trim())? }, destination)
}

fn parse_hunk<'a>(cursor: &mut Cursor<'_, 'a>) -> Result<Hunk<'a>> {
    let mut anchors = Vec::new();
    while let Some(text) = cursor.take_prefixed_line("@@") {
        let anchor = text.trim_end().trim_suffix("@@").trim_ascii();
        if !anchor.is_empty() && HunkHeader::parse(text).is_none() {
            anchors.push(anchor);
        }
    }
    let lines = cursor.remaining_lines();
    let mut body = &lines[..lines.iter().take_while(|line| is_body_line(line)).count()];
    cursor.index += body.len();
    ensure!(
        cursor.peek_line().is_none_or(|line| line.starts_with("@@") || line.starts_with("*** ")),
        "{} does not start with a space, `-`, `+` or `@@`.",
        cursor.format_position()
    );
    let is_at_end = cursor.take_prefixed_line("*** End of File").is_some();
    // Empty lines before the next header only separate it.
    while !is_at_end && let [preceding @ .., ""] = body {
        body = preceding;
    }
    let mut hunk = build_hunk(Location::Anchors(anchors), body)?;
    hunk.is_at_end |= is_at_end;
    Ok(hunk)
}
