mod directory;

use file_manager_common::documents;
use file_manager_common::format::{escape_path, format_single_line, format_timestamp};
use file_manager_common::fs::{self, File, FileKind};
use file_manager_common::pagination::{self, InvalidCursor};
use file_manager_common::search::Deadline;
use file_manager_sdk::extractor::FormatKind;
use file_manager_sdk::host::files;
use file_manager_sdk::prelude::*;

use crate::directory::measure_directory;

const MAX_METADATA_LINE_COUNT: usize = 12;
const MAX_METADATA_LINE_BYTES: usize = 200;

/// Show type, size, times and mode; a photo's capture time, dimensions and camera; a document's title
/// and page count; a directory's file count and total size.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// A file or directory.
    filename: Option<SandboxPath>,
    /// Several paths, instead of filename.
    #[serde(default)]
    filenames: Vec<SandboxPath>,
    /// From the previous page.
    cursor: Option<String>,
}

#[derive(Default)]
struct Description {
    /// Each is `key: value`.
    lines: Vec<String>,
    remarks: Vec<String>,
}

fn get_file_info(args: Args) -> Result<Reply> {
    let deadline = Deadline::from_budget();
    if let Some(path) = &args.filename {
        ensure!(args.filenames.is_empty(), "Specify either filename or filenames, not both.");
        let Description { lines, remarks } = describe_entry(path, &deadline)?;
        return Ok(Reply::text(lines.join("\n")).remarks(remarks));
    }
    ensure!(!args.filenames.is_empty(), "Specify filename, or at least one path in filenames.");
    let start_index: usize = pagination::decode_cursor(args.cursor.as_deref())?.unwrap_or(0);
    ensure!(start_index < args.filenames.len(), InvalidCursor);

    let mut text = format_block(&args.filenames[start_index], &deadline);
    for (index, path) in args.filenames.iter().enumerate().skip(start_index + 1) {
        if deadline.is_expired() {
            return build_partial_reply(text, index);
        }
        let block = format!("\n\n{}", format_block(path, &deadline));
        if text.len() + block.len() > pagination::get_list_budget() {
            return build_partial_reply(text, index);
        }
        text += &block;
    }
    Ok(Reply::text(text))
}

fn build_partial_reply(text: String, next_index: usize) -> Result<Reply> {
    let continuation = pagination::format_continuation("There are more files.", &next_index)?;
    Ok(Reply::text(text).remarks([continuation]))
}

/// Formats one item of `filenames`, with its remarks or its error.
fn format_block(path: &str, deadline: &Deadline) -> String {
    match describe_entry(path, deadline) {
        Ok(Description { mut lines, remarks }) => {
            lines.extend(remarks.iter().map(|remark| format!("note: {remark}")));
            lines.join("\n")
        }
        Err(error) => format!("path: {}\nerror: {error:#}", escape_path(path)),
    }
}

fn describe_entry(path: &str, deadline: &Deadline) -> Result<Description> {
    let metadata = fs::lstat(path)?;
    let mut lines = vec![format!("path: {}", escape_path(path))];
    let mut details = Description::default();
    match metadata.kind {
        FileKind::File => {
            lines.push("type: file".into());
            lines.push(format!("size: {} bytes", metadata.size));
            if metadata.size > 0 {
                details = describe_content(path);
            }
        }
        FileKind::Symlink => {
            lines.push("type: symlink".into());
            lines.push(format!("target: {}", escape_path(&fs::read_link(path)?)));
        }
        FileKind::Special => lines.push("type: special file (FIFO, socket or device)".into()),
        FileKind::Directory => {
            let totals = measure_directory(path, deadline)?;
            lines.push("type: directory".into());
            lines.push(format!("files: {}", totals.file_count));
            lines.push(format!("directories: {}", totals.directory_count));
            lines.push(format!("total size: {} bytes", totals.total_bytes));
            details.remarks = totals.remarks;
        }
    }
    if !fs::is_virtual_root(path) {
        lines.push(format!("modified: {}", format_timestamp(metadata.modified)));
        lines.push(format!("accessed: {}", format_timestamp(metadata.accessed)));
        lines.push(format!("created: {}", format_timestamp(metadata.created)));
        lines.push(format!("mode: {:04o}", fs::get_mode(path)?));
    }
    lines.extend(details.lines);
    Ok(Description { lines, remarks: details.remarks })
}

/// Returns the metadata of a document or an image. Only the name selects the format, so that any
/// other file is not opened.
fn describe_content(path: &str) -> Description {
    let mut description = Description::default();
    let kind = documents::find_format(path, &[]);
    if !matches!(kind, Some(FormatKind::Document | FormatKind::Image)) || files::is_protected(path)
    {
        return description;
    }
    let metadata = match documents::read_metadata(path) {
        Ok(metadata) => metadata,
        Err(error) => {
            // The host reports a denial.
            if File::open(path).is_ok() {
                description.remarks.push(format!("Its metadata is unavailable: {}.", error.kind));
            }
            return description;
        }
    };
    for (key, value) in metadata.iter().take(MAX_METADATA_LINE_COUNT) {
        let line = format_single_line(&format!("{key}: {value}"), MAX_METADATA_LINE_BYTES);
        description.lines.push(line);
    }
    if metadata.len() > MAX_METADATA_LINE_COUNT {
        let omitted_count = metadata.len() - MAX_METADATA_LINE_COUNT;
        description.remarks.push(format!("{omitted_count} more metadata key(s) are not shown."));
    }
    description
}

// `Read` is used only for the metadata of documents and images, and may be denied.
tool!(get_file_info, needs: [List, Read]);
