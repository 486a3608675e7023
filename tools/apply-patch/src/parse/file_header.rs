//! Interprets the header of one file in a unified diff: its operation, paths and mode.

use diffy::patch_set::{FileMode, FileOperation, ParseOptions, PatchSet};
use file_manager_common::fs;
use file_manager_sdk::prelude::*;

use super::{Cursor, normalize_path};
use crate::patch::{FilePatch, Operation, format_path};

pub const GIT_HEADER_PREFIX: &str = "diff --git ";

const EXTENDED_HEADER_PREFIXES: [&str; 11] = [
    "old mode ",
    "new mode ",
    "new file mode ",
    "deleted file mode ",
    "rename ",
    "copy ",
    "similarity index ",
    "dissimilarity index ",
    "index ",
    "Binary files ",
    "GIT binary patch",
];

/// Holds two paths of 4 KiB. diffy takes quadratic time in the length of a `diff --git` line.
const MAX_FIRST_LINE_BYTES: usize = 9000;

const SYMLINK_AND_SUBMODULE_MODES: [&str; 2] = [" 120000", " 160000"];

/// `diff -N` marks a missing file with the Unix epoch, in the local time zone.
const EPOCH_DATES: [&str; 2] = ["\t1970-01-01 ", "\t1969-12-31 "];

pub fn starts_file_header(lines: &[&str]) -> bool {
    lines.first().is_some_and(|line| line.starts_with(GIT_HEADER_PREFIX)) || starts_name_pair(lines)
}

pub fn starts_name_pair(lines: &[&str]) -> bool {
    matches!(lines, [old, new, ..] if old.starts_with("--- ") && new.starts_with("+++ "))
}

/// Consumes the header at `cursor`, and returns a patch without hunks.
pub fn parse_file_header<'a>(cursor: &mut Cursor) -> Result<FilePatch<'a>> {
    let lines = cursor.remaining_lines();
    let (header, following_lines) = lines.split_at(count_header_lines(lines));
    let file = interpret_header(header, following_lines.first().unwrap_or(&""))
        .with_context(|| format!("Cannot apply the file at {}", cursor.format_position()))?;
    cursor.index += header.len();
    Ok(file)
}

fn count_header_lines(lines: &[&str]) -> usize {
    let mut line_count = 0;
    if lines[0].starts_with(GIT_HEADER_PREFIX) {
        let is_extended_header =
            |line: &&&str| EXTENDED_HEADER_PREFIXES.iter().any(|prefix| line.starts_with(prefix));
        line_count = 1 + lines[1..].iter().take_while(is_extended_header).count();
    }
    if starts_name_pair(&lines[line_count..]) { line_count + 2 } else { line_count }
}

fn interpret_header<'a>(header: &[&str], hunk_header: &str) -> Result<FilePatch<'a>> {
    ensure!(header[0].len() <= MAX_FIRST_LINE_BYTES, "the line is too long.");
    check_regular_text_file(header)?;
    let git_names = header[0].strip_prefix(GIT_HEADER_PREFIX);
    let options =
        if git_names.is_some() { ParseOptions::gitdiff() } else { ParseOptions::unidiff() };
    let text = header.join("\n") + "\n";
    let parsed = PatchSet::parse(&text, options).next().context("the header is empty.")??;

    let deletion = Operation::Delete { lists_content: true };
    let (operation, path) = match parsed.operation() {
        FileOperation::Create(name) => (Operation::Create, strip_name_prefix(name, git_names)),
        FileOperation::Delete(name) => (deletion, strip_name_prefix(name, git_names)),
        FileOperation::Modify { original, modified } => {
            let operation = detect_missing_side(header, hunk_header).unwrap_or(Operation::Modify);
            (operation, choose_path(original, modified))
        }
        FileOperation::Rename { from, to } => {
            (Operation::Rename { source: normalize_path(from)? }, &**to)
        }
        FileOperation::Copy { from, to } => {
            (Operation::Copy { source: normalize_path(from)? }, &**to)
        }
    };
    let mut is_executable = parsed.new_mode().map(|mode| *mode == FileMode::Executable);
    if matches!(operation, Operation::Create) && is_executable == Some(false) {
        is_executable = None;
    }
    Ok(FilePatch { path: normalize_path(path)?, operation, is_executable, hunks: Vec::new() })
}

fn check_regular_text_file(header: &[&str]) -> Result<()> {
    for line in header {
        ensure!(
            !line.starts_with("Binary files ") && *line != "GIT binary patch",
            "a binary patch is not supported. Use create-file with base64, or delete-file."
        );
        // diffy ignores the mode on an `index` line.
        let has_mode =
            ["index ", "old ", "new ", "deleted "].iter().any(|prefix| line.starts_with(prefix));
        ensure!(
            !(has_mode && SYMLINK_AND_SUBMODULE_MODES.iter().any(|mode| line.ends_with(mode))),
            "a patch of a symlink or a submodule is not supported ({}).",
            format_path(line)
        );
    }
    Ok(())
}

/// Recognizes a file that `diff -N` shows as created or deleted.
fn detect_missing_side(header: &[&str], hunk_header: &str) -> Option<Operation> {
    let [old_line, new_line] = header else { return None };
    let has_epoch = |line: &str| EPOCH_DATES.iter().any(|date| line.contains(date));
    if has_epoch(old_line) && hunk_header.starts_with("@@ -0,0 ") {
        return Some(Operation::Create);
    }
    if has_epoch(new_line) && hunk_header.ends_with(" +0,0 @@") {
        return Some(Operation::Delete { lists_content: true });
    }
    None
}

/// Removes a prefix such as `b/` from the only `name` of a created or deleted file. `git_names` is
/// the remainder of the `diff --git` line.
fn strip_name_prefix<'a>(name: &'a str, git_names: Option<&str>) -> &'a str {
    let Some((prefix, path)) = name.split_once('/') else { return name };
    let is_default_prefix = matches!(prefix, "a" | "b");
    let Some(git_names) = git_names else {
        return if is_default_prefix { path } else { name };
    };
    // With `--no-prefix`, the line repeats one name.
    let (first_half, second_half) = git_names.as_bytes().split_at(git_names.len() / 2);
    if second_half.strip_prefix(b" ") == Some(first_half) {
        return name;
    }
    let omits_prefix = !is_default_prefix && git_names.ends_with(&format!("/{name}"));
    if omits_prefix || prefix.is_empty() { name } else { path }
}

/// Returns the path of a modified file. Of different names, such as `x.orig` and `x`, it is the
/// first that exists.
fn choose_path<'a>(old_name: &'a str, new_name: &'a str) -> &'a str {
    if old_name == new_name {
        return new_name;
    }
    let candidates = match (old_name.split_once('/'), new_name.split_once('/')) {
        (Some(("a", old_path)), Some(("b", new_path))) => {
            if old_path == new_path {
                return new_path;
            }
            vec![new_path, old_path]
        }
        (Some((_, old_path)), Some((_, new_path))) if old_path == new_path => {
            vec![new_path, new_name, old_name]
        }
        _ => vec![new_name, old_name],
    };
    candidates.iter().find(|path| fs::lstat(path).is_ok()).unwrap_or(&candidates[0])
}
