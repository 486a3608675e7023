mod media;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use file_manager_common::documents::{OpenOptions, OpenedFile};
use file_manager_common::fs::File;
use file_manager_common::pagination;
use file_manager_common::text::pager::{self, PageOptions, ReadCursor};
use file_manager_common::text::{Encoding, TextReader};
use file_manager_sdk::extractor::FormatKind;
use file_manager_sdk::prelude::*;

const DEFAULT_LINE_LIMIT: u32 = 2000;

/// Read a file of any size or encoding, a page at a time. Returns PDF, Word, Excel and PowerPoint as
/// Markdown, decompresses .gz and the like, lists archives, and shows images and audio.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// The file's path.
    filename: SandboxPath,
    /// First line to read, from 1.
    offset: Option<u64>,
    /// Max lines. Default 2000.
    limit: Option<u32>,
    /// Read only the last N lines.
    tail: Option<u32>,
    /// Number the lines.
    #[serde(default)]
    line_numbers: bool,
    /// E.g. windows-1252, utf-16le. Default: detected.
    encoding: Option<String>,
    /// Do not convert, decompress or scale.
    #[serde(default)]
    raw: bool,
    /// Return raw bytes as base64.
    #[serde(default)]
    base64: bool,
    /// From the previous page.
    cursor: Option<String>,
}

fn read_file(args: Args) -> Result<Reply> {
    if args.base64 {
        return read_base64(&args);
    }
    let encoding = Encoding::from_argument(args.encoding.as_deref())?;
    if let Some(cursor) = pagination::decode_cursor::<ReadCursor>(args.cursor.as_deref())? {
        let reader = cursor.reopen_file(&args.filename, encoding)?;
        return read_text(&reader, &cursor, &args, None);
    }
    let options = OpenOptions { raw: args.raw, encoding };
    let original = TextReader::open(&args.filename)?;
    let opened = match options.select_format(&original) {
        Some(FormatKind::Image) => match media::read_image(&args.filename) {
            Ok(reply) => return Ok(reply),
            Err(error) => options.fall_back_to_text(original, error),
        },
        kind => options.open_text(original, kind),
    };
    let OpenedFile { reader, fallback_remark } = opened?;
    if let Some(cause) = reader.find_binary_cause() {
        return media::read_binary(&reader, cause);
    }
    read_text(&reader, &find_start(&reader, &args)?, &args, fallback_remark)
}

/// Returns the start of the first page, as selected by `offset` or `tail`.
fn find_start(reader: &TextReader, args: &Args) -> Result<ReadCursor> {
    // Models fill in unused arguments, so an `offset` of 0 or 1 and a `tail` of 0 mean "not set".
    let line_number = args.offset.unwrap_or(1);
    let tail_line_count = args.tail.unwrap_or(0);
    if line_number > 1 {
        ensure!(tail_line_count == 0, "Specify offset or tail, not both.");
        return seek_to_line(reader, line_number);
    }
    if tail_line_count == 0 {
        return Ok(ReadCursor::at_start(reader)?);
    }
    let offset = reader.find_tail_start(tail_line_count.into())?;
    // The line number costs a scan of the whole file, so it is computed only on request.
    let line_number =
        if args.line_numbers { Some(reader.compute_line_number(offset)?) } else { None };
    Ok(ReadCursor::new(reader, offset, line_number)?)
}

fn seek_to_line(reader: &TextReader, line_number: u64) -> Result<ReadCursor> {
    let skipped = reader.skip_lines(reader.text_start(), line_number - 1)?;
    let is_at_eof = reader.read_at(skipped.end_offset, 1)?.is_empty();
    if is_at_eof {
        let line_count = skipped.line_break_count + u64::from(reader.has_unterminated_last_line()?);
        bail!("offset {line_number} is past the end: the file has {line_count} line(s).");
    }
    Ok(ReadCursor::new(reader, skipped.end_offset, Some(line_number))?)
}

fn read_text(
    reader: &TextReader,
    cursor: &ReadCursor,
    args: &Args,
    fallback_remark: Option<String>,
) -> Result<Reply> {
    let default_limit = args.tail.unwrap_or(0).max(DEFAULT_LINE_LIMIT);
    let options = PageOptions {
        max_line_count: pagination::resolve_limit(args.limit, default_limit)?,
        max_bytes: pagination::get_file_budget() - fallback_remark.as_ref().map_or(0, String::len),
        line_numbers: args.line_numbers,
    };
    let page = pager::read_page(reader, cursor, &options)?;
    let mut remarks = Vec::new();
    if page.text.is_empty() {
        let is_converted = reader.converted_kind().is_some();
        remarks.push(if is_converted { "It has no text." } else { "The file is empty." }.into());
    }
    remarks.extend(fallback_remark);
    remarks.extend(page.conversion_remark);
    remarks.extend(page.encoding_remark);
    if let Some(next_cursor) = page.next_cursor {
        let reason = match next_cursor.line_number {
            Some(line_number) => format!("The file continues from line {line_number}."),
            None => "The file continues.".into(),
        };
        remarks.push(pagination::format_continuation(&reason, &next_cursor)?);
    }
    Ok(Reply::text(page.text).remarks(remarks))
}

fn read_base64(args: &Args) -> Result<Reply> {
    ensure!(
        args.tail.is_none() && args.offset.unwrap_or(1) <= 1,
        "offset and tail count lines, so they cannot be combined with base64."
    );
    let offset: u64 = pagination::decode_cursor(args.cursor.as_deref())?.unwrap_or(0);
    // A multiple of 3, so that the base64 pages can be concatenated and then decoded.
    let raw_page_bytes = pagination::get_file_budget() / 4 * 3;
    // The extra byte shows whether the file continues.
    let bytes = File::open(&args.filename)?.read_at(offset, raw_page_bytes + 1)?;
    if bytes.len() <= raw_page_bytes {
        return Ok(Reply::text(BASE64_STANDARD.encode(bytes)));
    }
    let next_offset = offset + raw_page_bytes as u64;
    let continuation = pagination::format_continuation("The file continues.", &next_offset)?;
    Ok(Reply::text(BASE64_STANDARD.encode(&bytes[..raw_page_bytes])).remarks([continuation]))
}

tool!(read_file, needs: [Read]);
