//! Formats values for messages.

use std::borrow::Cow;

/// Returns at most the first `max_bytes` of `text`, followed by `…` if anything was removed.
pub fn truncate(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    format!("{}…", &text[..text.floor_char_boundary(max_bytes)]).into()
}

/// Formats `bytes` in the largest binary unit that divides it exactly.
pub fn format_size(bytes: u64) -> String {
    for (unit_bytes, unit_name) in [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")] {
        if bytes >= unit_bytes && bytes.is_multiple_of(unit_bytes) {
            return format!("{} {unit_name}", bytes / unit_bytes);
        }
    }
    format!("{bytes} bytes")
}
