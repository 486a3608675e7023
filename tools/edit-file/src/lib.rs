mod diff;
mod edit;
mod lookalike;

use std::collections::BTreeMap;

use file_manager_common::format::{escape_path, format_item_failure, format_list};
use file_manager_common::pagination;
use file_manager_common::text::{Document, Encoding, EncodingGuesses, FileEncoding};
use file_manager_sdk::prelude::*;

use crate::diff::Diff;
use crate::edit::apply_edit;

const TRUNCATION_REMARK: &str = "The diff is too long, so it is truncated.";

/// Replace exact text in one or many files. Edits apply in order, all or none. Returns a diff, or
/// for many files a line each.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// The file, for edits that name none.
    filename: Option<SandboxPath>,
    /// The changes.
    edits: Vec<Edit>,
    /// Only show the diff.
    #[serde(default)]
    dry_run: bool,
    /// E.g. windows-1252, utf-16le. Default: detected.
    encoding: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Edit {
    /// This edit's file.
    filename: Option<SandboxPath>,
    /// Exact text that occurs once.
    old_text: String,
    /// The replacement.
    new_text: String,
    /// Replace every occurrence.
    #[serde(default)]
    replace_all: bool,
}

/// The edits of one file, as ascending indices into `Args::edits`. There is at least one.
struct FileEdits<'a> {
    path: &'a str,
    indices: Vec<usize>,
}

fn edit_file(args: Args) -> Result<Reply> {
    let encoding = Encoding::from_argument(args.encoding.as_deref())?;
    match group_by_file(&args)?.as_slice() {
        [] => {
            // An error about the file takes precedence.
            if let Some(path) = &args.filename {
                Document::load_with_encoding(path, encoding)?;
            }
            bail!("edits is empty. Specify at least one old_text and new_text.")
        }
        [file] => edit_one_file(&args, file, encoding),
        files => edit_many_files(&args, files, encoding),
    }
}

/// Returns the files in the order of their first edits.
fn group_by_file(args: &Args) -> Result<Vec<FileEdits<'_>>> {
    let mut indices_by_path = BTreeMap::<&str, Vec<usize>>::new();
    for (index, edit) in args.edits.iter().enumerate() {
        let Some(path) = edit.filename.as_ref().or(args.filename.as_ref()) else {
            bail!("Edit {} has no filename. Set it in the edit or at the top level.", index + 1);
        };
        indices_by_path.entry(path).or_default().push(index);
    }
    let mut files: Vec<_> =
        indices_by_path.into_iter().map(|(path, indices)| FileEdits { path, indices }).collect();
    files.sort_unstable_by_key(|file| file.indices[0]);
    Ok(files)
}

fn edit_one_file(args: &Args, file: &FileEdits, encoding: Option<Encoding>) -> Result<Reply> {
    let original = Document::load_with_encoding(file.path, encoding)?;
    let mut remarks = Vec::from_iter(format_encoding_remark(&original));
    let Some(edited) = apply_edits(args, file, &original)? else {
        let text = format!("No change: the edits leave {} as it is.", escape_path(file.path));
        return Ok(Reply::text(text).remarks(remarks));
    };
    if args.dry_run {
        remarks.push("Dry run: the file was not changed.".into());
    } else {
        edited.save(file.path)?;
    }
    let diff = format_diff(file.path, &original, &edited, pagination::get_file_budget());
    if diff.is_truncated {
        remarks.push(TRUNCATION_REMARK.into());
    }
    Ok(Reply::text(diff.text).remarks(remarks))
}

/// Holds one file in memory at a time. If a later file fails, the host rolls back the earlier ones.
fn edit_many_files(args: &Args, files: &[FileEdits], encoding: Option<Encoding>) -> Result<Reply> {
    let mut lines = Vec::new();
    let mut changed_file_count = 0;
    let mut preview = Diff::default();
    let mut guesses = EncodingGuesses::default();
    for file in files {
        let format_failure = || format_item_failure("edits", file.indices[0], file.path);
        let original =
            Document::load_with_encoding(file.path, encoding).with_context(format_failure)?;
        guesses.record_file(file.path, original.detected_encoding());
        let Some(edited) = apply_edits(args, file, &original).context("No file was changed")?
        else {
            lines.push(format!("{}: no change", escape_path(file.path)));
            continue;
        };
        changed_file_count += 1;
        lines.push(format!("{}: {} edit(s)", escape_path(file.path), file.indices.len()));
        if args.dry_run {
            let max_bytes = pagination::get_list_budget();
            preview.append(format_diff(file.path, &original, &edited, max_bytes), max_bytes);
        } else {
            edited.save(file.path).with_context(format_failure)?;
        }
    }

    let mut remarks = Vec::from_iter(guesses.format_remark("edit that file with encoding"));
    if args.dry_run {
        remarks.push(format!("Dry run: {changed_file_count} file(s) would be changed."));
    }
    if preview.is_truncated {
        remarks.push(TRUNCATION_REMARK.into());
    }
    if !preview.text.is_empty() {
        return Ok(Reply::text(preview.text).remarks(remarks));
    }
    let heading = format!("Edited {changed_file_count} file(s):");
    Ok(Reply::text(format_list(heading, lines.into_iter())).remarks(remarks))
}

/// Returns `None` if the edits leave the content as it is.
fn apply_edits(args: &Args, file: &FileEdits, original: &Document) -> Result<Option<Document>> {
    let mut edited = None;
    for &index in &file.indices {
        let current = edited.as_ref().unwrap_or(original);
        let next = apply_edit(current, &args.edits[index]).with_context(|| {
            let remark =
                format_encoding_remark(original).map_or_default(|remark| format!(" {remark}"));
            format!("{} is unchanged.{remark} Edit {} failed", escape_path(file.path), index + 1)
        })?;
        edited = Some(next);
    }
    Ok(edited.filter(|edited| !edited.has_same_content(original)))
}

fn format_encoding_remark(document: &Document) -> Option<String> {
    document.detected_encoding().and_then(FileEncoding::format_remark)
}

fn format_diff(path: &str, original: &Document, edited: &Document, max_bytes: usize) -> Diff {
    let old_text = original.decode_text();
    let new_text = edited.decode_text();
    diff::format_unified_diff(&escape_path(path), &old_text, &new_text, max_bytes)
}

tool!(edit_file, needs: [Read, Modify]);
