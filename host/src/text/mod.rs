//! Escaping and formatting of text for terminals, logs and replies.

mod escape;
mod format;
mod json_diff;

pub use self::escape::{escape_for_review, escape_json, escape_line, escape_multiline};
pub use self::format::{format_size, truncate};
pub use self::json_diff::{format_json_key, list_json_differences};
