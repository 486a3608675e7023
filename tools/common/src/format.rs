//! Formats paths, lists and timestamps for replies.

use std::borrow::Cow;
use std::time::{Duration, UNIX_EPOCH};

use crate::pagination;

/// The maximum length at which a reply repeats a path or a query from the arguments.
pub const MAX_ECHO_BYTES: usize = 1000;

const MAX_SUMMARY_ITEM_COUNT: usize = 20;
const MAX_SUMMARY_ITEM_BYTES: usize = 700;

/// The number of summaries that fit in one reply.
const SUMMARIES_PER_PAGE: usize = 3;

/// The start of the year 10000, which RFC 3339 cannot represent.
const TIMESTAMP_LIMIT_SECONDS: u64 = 253_402_300_800;

/// Formats `path` on a single line.
///
/// A path that contains a control character or starts with `"` becomes a JSON string literal, which
/// the model can pass back as an argument. Any other path is returned unchanged.
pub fn escape_path(path: &str) -> Cow<'_, str> {
    // The byte scan is the fast path: it avoids decoding characters.
    let is_printable_ascii = path.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    let is_printable = is_printable_ascii || !path.contains(is_control_or_line_separator);
    if is_printable && !path.starts_with('"') {
        return path.into();
    }
    let escaped: String = path.chars().map(escape_json_character).collect();
    format!("\"{escaped}\"").into()
}

fn is_control_or_line_separator(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}')
}

fn escape_json_character(character: char) -> String {
    if matches!(character, '"' | '\\' | '\n' | '\r' | '\t') {
        return character.escape_default().to_string();
    }
    if is_control_or_line_separator(character) {
        return format!("\\u{:04x}", u32::from(character));
    }
    character.into()
}

/// Truncates `text` to at most `max_bytes` at a character boundary, and then appends `…`.
/// Text that fits is returned unchanged.
pub fn truncate(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(max_bytes)]).into()
}

/// Like [`truncate`], and replaces each control character and line separator with a space.
pub fn format_single_line(text: &str, max_bytes: usize) -> String {
    truncate(text, max_bytes).replace(is_control_or_line_separator, " ")
}

/// Formats `heading`, the first few `items` one per line, and the count of omitted items.
pub fn format_summary(heading: String, items: impl ExactSizeIterator<Item = String>) -> String {
    let max_bytes = pagination::get_list_budget() / SUMMARIES_PER_PAGE;
    format_bounded_list(heading, items, MAX_SUMMARY_ITEM_COUNT, max_bytes)
}

/// Like [`format_summary`], but lists as many `items` as fit in a page.
pub fn format_list(heading: String, items: impl ExactSizeIterator<Item = String>) -> String {
    format_bounded_list(heading, items, usize::MAX, pagination::get_list_budget())
}

fn format_bounded_list(
    heading: String,
    items: impl ExactSizeIterator<Item = String>,
    max_item_count: usize,
    max_bytes: usize,
) -> String {
    let mut omitted_count = items.len();
    let mut summary_bytes = heading.len();
    let mut lines = vec![heading];
    for item in items.take(max_item_count) {
        let line = truncate(&item, MAX_SUMMARY_ITEM_BYTES);
        summary_bytes += line.len() + 1;
        if summary_bytes > max_bytes {
            break;
        }
        lines.push(line.into_owned());
        omitted_count -= 1;
    }
    if omitted_count > 0 {
        lines.push(format!("… and {omitted_count} more"));
    }
    lines.join("\n")
}

/// Formats the context of an error in the item at `index` of the list argument `list_name`.
pub fn format_item_failure(list_name: &str, index: usize, path: &str) -> String {
    let path = truncate(path, MAX_ECHO_BYTES);
    format!(
        "No file was changed. Item {} of {list_name} ({}) failed",
        index + 1,
        escape_path(&path)
    )
}

/// Formats a timestamp as RFC 3339, or as `unknown`. WASI reports none before the Unix epoch.
pub fn format_timestamp(since_epoch: Option<Duration>) -> String {
    match since_epoch {
        Some(duration) if duration.as_secs() < TIMESTAMP_LIMIT_SECONDS => {
            humantime::format_rfc3339_seconds(UNIX_EPOCH + duration).to_string()
        }
        _ => "unknown".into(),
    }
}

#[cfg(test)]
mod tests {
    proptest::proptest! {
        #![proptest_config(crate::build_proptest_config())]

        #[test]
        fn escaped_path_is_one_line_and_round_trips(path in "[a\"\\\\\n\r\u{1b}\u{85}\u{2028}界]{1,8}") {
            let escaped = super::escape_path(&path);
            assert!(!escaped.contains(['\n', '\r', '\u{1b}', '\u{85}', '\u{2028}']));
            let parsed = serde_json::from_str(&escaped).unwrap_or_else(|_| escaped.to_string());
            assert_eq!(parsed, path);
        }
    }
}
