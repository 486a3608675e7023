use file_manager_common::format::escape_path;
use file_manager_common::fs::{self, ErrorKind, File};
use file_manager_common::text::{Encoding, TextReader, convert_to_crlf};
use file_manager_sdk::prelude::*;

/// The number of bytes at each end of the file that are examined for its line ending.
const SAMPLE_BYTES: usize = 16 * 1024;

/// Add text to the end of a file, creating it if missing. Adds no newline of its own.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// The file's path.
    filename: SandboxPath,
    /// The text to add.
    content: String,
    /// E.g. windows-1252, utf-16le. Default: detected.
    encoding: Option<String>,
}

fn append_file(args: Args) -> Result<Reply> {
    let path = &*args.filename;
    let display_path = escape_path(path);
    let encoding = Encoding::from_argument(args.encoding.as_deref())?;
    let reader = match TextReader::open(path) {
        Ok(reader) => Some(reader.with_encoding(encoding)),
        Err(error) if error.kind == ErrorKind::NotFound => None,
        Err(error) => bail!(error),
    };
    let mut remarks = Vec::new();
    let bytes = if let Some(reader) = reader
        && !reader.read_at(0, 1)?.is_empty()
    {
        reader.check_editable()?;
        let bytes =
            encode_for_file(&reader, &args.content).with_context(|| display_path.to_string())?;
        if reader.has_unterminated_last_line()? && !args.content.starts_with(['\r', '\n']) {
            remarks.push(
                "The file did not end in a newline, so the text continues its last line.".into(),
            );
        }
        remarks.extend(reader.format_encoding_remark());
        bytes
    } else {
        let encoding = encoding.unwrap_or(Encoding::UTF_8);
        encoding
            .encode_file(args.content, encoding.is_utf16())
            .with_context(|| display_path.to_string())?
    };
    fs::create_with_parents(path, || File::append(path, &bytes))?;
    let text = format!("Appended {} byte(s) to {display_path}", bytes.len());
    Ok(Reply::text(text).remarks(remarks))
}

/// Converts `content` to the file's encoding and to the ending of its last terminated line.
fn encode_for_file(reader: &TextReader, content: &str) -> Result<Vec<u8>> {
    let (tail, _) = reader.read_tail(SAMPLE_BYTES)?;
    // The head is the fallback for a last line that is longer than the sample.
    let head = reader.read_at(reader.text_start(), SAMPLE_BYTES)?;
    let uses_crlf = detect_crlf(reader.newline_encoding(), &tail)
        .or_else(|| detect_crlf(reader.newline_encoding(), &head))
        .unwrap_or(false);
    let encoding = reader.resolve_encoding_for_write(content)?;
    let mut bytes = Vec::new();
    encoding.encode(&convert_to_crlf(content.as_bytes(), || uses_crlf), &mut bytes)?;
    Ok(bytes)
}

/// Returns whether the last line break in `raw` is CRLF, or `None` if it has no line break.
fn detect_crlf(encoding: Encoding, raw: &[u8]) -> Option<bool> {
    let text = encoding.decode_to_bytes(raw);
    let last_lf = text.iter().rposition(|&byte| byte == b'\n')?;
    Some(text[..last_lf].ends_with(b"\r"))
}

tool!(append_file, needs: [Read, Create, Modify]);
