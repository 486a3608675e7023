use file_manager_common::documents::{OpenOptions, OpenedFile};
use file_manager_common::format::{MAX_ECHO_BYTES, escape_path, truncate};
use file_manager_common::pagination::{self, InvalidCursor};
use file_manager_common::text::pager::{self, Page, PageOptions, ReadCursor};
use file_manager_common::text::{BinaryCause, FileEncoding, TextReader};
use file_manager_sdk::prelude::*;

/// Reserved for the remark in the header line of each file.
const HEADER_REMARK_BYTES: usize = 200;

/// With less space left for its content, the next file starts on the next page.
const MIN_CONTENT_BYTES: usize = 1250;

/// Follows a remark that advises `encoding`, which this tool does not have.
const ENCODING_ADVICE: &str = " To do so, use read-file.";

/// Read several text files or documents at once. One bad path does not fail the rest.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// The files' paths.
    filenames: Vec<SandboxPath>,
    /// Do not convert or decompress.
    #[serde(default)]
    raw: bool,
    /// From the previous page.
    cursor: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    /// An index into `filenames`.
    file_index: usize,
    /// `None` at the start of the file.
    read_cursor: Option<ReadCursor>,
}

fn read_multiple_files(args: Args) -> Result<Reply> {
    ensure!(!args.filenames.is_empty(), "filenames is empty. Specify at least one path.");
    let mut cursor: Cursor = pagination::decode_cursor(args.cursor.as_deref())?.unwrap_or_default();
    ensure!(cursor.file_index < args.filenames.len(), InvalidCursor);

    let mut text = String::new();
    while let Some(path) = args.filenames.get(cursor.file_index) {
        let title = format_title(path, cursor.read_cursor.is_some());
        let used_bytes = text.len() + title.len() + HEADER_REMARK_BYTES;
        let max_bytes = pagination::get_list_budget().saturating_sub(used_bytes);
        if max_bytes < MIN_CONTENT_BYTES && !text.is_empty() {
            return build_partial_reply(text, "There are more files.", &cursor);
        }
        let page = read_page(path, cursor.read_cursor.as_ref(), args.raw, max_bytes)
            .unwrap_or_else(|error| {
                build_message_page(truncate(&format!("Error: {error:#}"), max_bytes).into())
            });
        text += &title;
        for remark in page.conversion_remark.iter().chain(&page.encoding_remark) {
            text.extend([" ", remark]);
        }
        text.push('\n');
        text += &page.text;

        cursor.read_cursor = page.next_cursor;
        if cursor.read_cursor.is_some() {
            return build_partial_reply(text, "The last file continues.", &cursor);
        }
        if !text.ends_with('\n') {
            text.push('\n');
        }
        cursor.file_index += 1;
    }
    Ok(Reply::text(text))
}

fn read_page(path: &str, cursor: Option<&ReadCursor>, raw: bool, max_bytes: usize) -> Result<Page> {
    if let Some(cursor) = cursor {
        return read_text(&cursor.reopen_file(path, None)?, cursor, max_bytes);
    }
    let options = OpenOptions { raw, encoding: None };
    let original = TextReader::open(path)?;
    let kind = options.select_format(&original);
    let OpenedFile { reader, fallback_remark } = options.open_text(original, kind)?;
    let Some(cause) = reader.find_binary_cause() else {
        let max_bytes = max_bytes - fallback_remark.as_ref().map_or(0, String::len);
        let mut page = read_text(&reader, &ReadCursor::at_start(&reader)?, max_bytes)?;
        page.conversion_remark = page.conversion_remark.or(fallback_remark);
        return Ok(page);
    };
    let mut message = pager::describe_binary_file(&reader)?;
    if matches!(cause, BinaryCause::NulByte { .. }) {
        message += &format!("\n{cause}{ENCODING_ADVICE}");
    }
    Ok(build_message_page(message))
}

fn read_text(reader: &TextReader, cursor: &ReadCursor, max_bytes: usize) -> Result<Page> {
    let options = PageOptions { max_line_count: u32::MAX, max_bytes, line_numbers: false };
    let mut page = pager::read_page(reader, cursor, &options)?;
    if let Some(remark) = &mut page.encoding_remark
        && reader.detected_encoding().is_some_and(FileEncoding::is_legacy_guess)
    {
        *remark += ENCODING_ADVICE;
    }
    Ok(page)
}

/// Builds a page that shows `text` in place of the file's content.
fn build_message_page(text: String) -> Page {
    Page { text, ..Page::default() }
}

fn format_title(path: &str, is_continued: bool) -> String {
    let suffix = if is_continued { " (continued)" } else { "" };
    format!("==> {}{suffix} <==", truncate(&escape_path(path), MAX_ECHO_BYTES))
}

fn build_partial_reply(text: String, reason: &str, cursor: &Cursor) -> Result<Reply> {
    Ok(Reply::text(text).remarks([pagination::format_continuation(reason, cursor)?]))
}

tool!(read_multiple_files, needs: [Read]);
