//! The size limit of a reply, and the cursor that continues a truncated one.

use std::fmt;
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use file_manager_sdk::host::settings;
use file_manager_sdk::prelude::*;
use serde::de::DeserializeOwned;

/// Holds the remarks about one file, and a cursor that contains no path.
const FILE_REMARK_BYTES: usize = 512;

/// Holds the remarks about skipped entries and guessed encodings, and the host's notes on denials.
const LIST_REMARK_BYTES: usize = 4096;

/// The limit on all text blocks of a reply together. The host guarantees at least 4 KiB.
static PAGE_BYTES: LazyLock<usize> = LazyLock::new(|| settings::get_page_bytes() as usize);

/// Returns the maximum size of a result that concerns one file.
pub fn get_file_budget() -> usize {
    *PAGE_BYTES - FILE_REMARK_BYTES
}

/// Returns the maximum size of a result that concerns many files.
pub fn get_list_budget() -> usize {
    *PAGE_BYTES - LIST_REMARK_BYTES.min(*PAGE_BYTES / 2)
}

/// Returns the size that a path of `path_bytes` adds to a cursor.
pub fn get_cursor_bytes(path_bytes: usize) -> usize {
    path_bytes.div_ceil(3) * 4
}

/// The `cursor` argument is malformed, or was returned for different arguments.
#[derive(Debug)]
pub struct InvalidCursor;

impl fmt::Display for InvalidCursor {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(
            "This cursor is invalid for these arguments. Pass it unchanged with the arguments of \
             the call that returned it, or omit it to start over.",
        )
    }
}

impl std::error::Error for InvalidCursor {}

/// Formats the last remark of a truncated reply: `reason`, then `position` encoded as a cursor.
pub fn format_continuation(reason: &str, position: &impl Serialize) -> Result<String> {
    let cursor = BASE64_URL_SAFE_NO_PAD.encode(postcard::to_vec(position)?);
    Ok(format!("{reason} Continue with {{\"cursor\": \"{cursor}\"}}"))
}

/// Decodes the position that [`format_continuation`] encoded.
///
/// Returns `None` for an absent or empty `cursor`, since models send `""` for the first page.
pub fn decode_cursor<T: DeserializeOwned>(
    cursor: Option<&str>,
) -> Result<Option<T>, InvalidCursor> {
    let cursor = cursor.unwrap_or_default();
    if cursor.is_empty() {
        return Ok(None);
    }
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(cursor).map_err(|_| InvalidCursor)?;
    match postcard::take_from_bytes(&bytes) {
        Ok((position, [])) => Ok(Some(position)),
        _ => Err(InvalidCursor),
    }
}

/// Returns the `limit` argument or `default`. Rejects 0, with which pagination cannot advance.
pub fn resolve_limit(limit: Option<u32>, default: u32) -> Result<u32> {
    ensure!(limit != Some(0), "limit must be at least 1. Omit it for the default, {default}.");
    Ok(limit.unwrap_or(default))
}

/// Returns the longest prefix of `lines` that fits in [`get_list_budget`], with line breaks and a
/// cursor for its last line. Takes the first line regardless of size, so that pagination advances.
pub fn take_page<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let max_bytes = get_list_budget();
    let mut page = Vec::new();
    let mut page_bytes = 0;
    for line in lines {
        page_bytes += line.len() + 1;
        if page_bytes + get_cursor_bytes(line.len()) > max_bytes && !page.is_empty() {
            break;
        }
        page.push(line);
    }
    page
}
